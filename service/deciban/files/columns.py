"""A table's columns, and what their names and first cells suggest."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from deciban.files.cells import Faces, folded, is_moment, is_number, most, whole
from deciban.inference.errors import shown


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split(", "))


DIE = _names("die, dice, die id, dice id, die name, dice name, coin, coin id, name, id")
"""The likeliest first."""
FACE = _names(
    "face, faces, result, results, outcome, value, val, side, pips, score, rolled, face value, "
    "roll, rolls, throw, throws, toss, tosses, flip, flips"
)
COUNT = _names("count, counts, n, frequency, freq, tally, times, occurrences, observed")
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
