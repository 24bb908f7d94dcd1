"""A table's columns, and what their names and first cells suggest."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from deciban.errors import shown
from deciban.files.cells import Faces, folded, is_moment, is_number, most, whole


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split(", "))


DIE = _names("die, dice, die id, dice id, die name, dice name, coin, coin id, name, id")
"""The likeliest first."""
FACE = _names(
    "face, faces, result, results, outcome, value, val, side, pips, score, rolled, face value, "
    "roll, rolls, throw, throws, toss, tosses, flip, flips"
)
COUNT = _names("count, counts, n, frequency, freq, tally, times, occurrences, observed")
AMOUNTS = _names("rolls, throws, tosses, flips, rolled, results")
"""Names of faces that people also give to a tally's counts."""
TOTAL = _names("total, sum")
SETTINGS = _names("sides, seed")
"""Not throws, if they are the same in every row."""
TIME = _names("time, timestamp, datetime, date time")
NUMBERING = _names(
    ", #, no, nr, num, number, n, i, id, index, row, line, obs, seq, trial, attempt, roll, rolls, "
    "throw, throws, toss, flip, count, roll #, roll no, roll number, throw #, throw no, "
    "throw number, unnamed 0"
)
ASIDE = (
    *TIME,
    *_names("date, day, month, year, session, round, turn, game, seq, total, sum, modifier"),
)
"""Their numbers are not faces, however much they look it."""
KNOWN = {*DIE, *FACE, *COUNT, *TIME, "date", "model"}

_COUNTED = re.compile(r"\b(counts?|freq(uency)?|tally|times|occurrences|how (many|often)|qty)\b")
_MARKS = re.compile(r"([|/\\ilx*#])(\1|[ /])*", re.IGNORECASE)


def key(name: str) -> str:
    """A column's name as it is compared: `Die_ID` and `die id` are the same."""
    return " ".join(re.sub(r"[_.:-]", " ", folded(name)).split())


@dataclass(eq=False)
class Column:
    place: int
    name: str
    """Empty if it has none."""
    cells: list[str]
    """In the table's first rows."""

    def __str__(self) -> str:
        return shown(self.name) if self.name else f"column {self.place + 1}"

    @property
    def argument(self) -> str:
        """How an option would name it."""
        if self.name.isalnum():
            return self.name
        return str(self) if self.name else str(self.place + 1)

    @cached_property
    def key(self) -> str:
        return key(self.name)

    @cached_property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @cached_property
    def is_numeric(self) -> bool:
        return most(map(is_number, self.filled))

    @property
    def is_words(self) -> bool:
        return bool(self.filled) and not self.is_numeric and not most(map(is_moment, self.filled))

    @property
    def could_count(self) -> bool:
        """Whether it holds whole numbers, and not ones as large as Unix times."""
        return most(number is not None and number < 10**9 for number in map(whole, self.filled))

    @property
    def repeats(self) -> bool:
        return len(set(self.filled)) < len(self.filled)

    @property
    def sounds_counted(self) -> bool:
        """Whether its name speaks of counts, as `Times rolled` does."""
        return bool(_COUNTED.search(self.key))

    @property
    def is_setting(self) -> bool:
        return self.key in SETTINGS and len(set(self.filled)) == 1

    @property
    def is_marks(self) -> bool:
        """Whether it holds strokes, such as `||||`."""
        strokes = most(bool(_MARKS.fullmatch(cell)) for cell in self.filled)
        return strokes and self.key not in DIE and max(map(len, self.filled)) > 1

    def fit(self, faces: Faces) -> float:
        """The share of its cells that are faces."""
        return sum(cell in faces for cell in self.filled) / max(len(self.filled), 1)

    def lists_all(self, faces: Faces, dice: Sequence["Column"] = ()) -> bool:
        """Whether it gives every face once for each die, and nothing else."""
        size = len(faces.models[0].faces)
        return self.holds_only(faces) and all(
            len(group) == size == len(set(map(faces.place, group))) for group in self.by_die(dice)
        )

    def holds(self, faces: Faces) -> bool:
        return most(cell in faces for cell in self.filled)

    def holds_only(self, faces: Faces) -> bool:
        return bool(self.filled) and all(cell in faces for cell in self.filled)

    def by_die(self, dice: Sequence["Column"]) -> list[list[str]]:
        groups = defaultdict(list)
        for row, cell in enumerate(self.cells):
            if cell:
                groups[tuple(folded(die.cells[row]) for die in dice)].append(cell)
        return list(groups.values())

    def numbers_rows(self, dice: Sequence["Column"] = ()) -> bool:
        """Whether it counts up, through the table or die by die, as throws hardly would."""
        return self._counts_up([self.filled]) or (bool(dice) and self._counts_up(self.by_die(dice)))

    def _counts_up(self, groups: list[list[str]]) -> bool:
        steps = []
        for group in groups:
            numbers = [
                number for cell in group if (number := whole(cell.rstrip(".:)"))) is not None
            ]
            if len(numbers) < len(group) - 1:
                return False
            steps += [after - before for before, after in pairwise(numbers)]
        if len(steps) >= 20 and steps.count(1) >= 0.8 * len(steps):
            return True  # It may start again at each session.
        if len(steps) >= 7:
            return min(steps) > 0
        from_one = all(whole(group[0].rstrip(".:)")) in (0, 1) for group in groups if group)
        return from_one and set(steps) <= {1} and len(steps) >= (0 if self.is_counter else 2)

    @property
    def is_counter(self) -> bool:
        """Whether it has a name that people give to row numbers."""
        return bool(self.name) and self.key in NUMBERING
