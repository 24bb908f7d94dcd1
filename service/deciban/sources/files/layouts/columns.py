"""What a column's first cells are like."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

from deciban.errors import shown
from deciban.sources.files.cells import (
    FLAGS,
    STATUSES,
    Flag,
    KnownFaces,
    folded,
    is_moment,
    is_number,
    most,
)
from deciban.sources.files.layouts.names import (
    Hint,
    Role,
    face_meant_by,
    key,
    role_of,
    sides_in,
    sounds_counted,
)
from deciban.sources.files.numbers import numbers_in, whole

_FORMULA = re.compile(
    r"(?i)\d{0,3}d\d{1,3}((k[hl]?|d[hl]|ro?|!)\d*)?( ?[+-] ?\w+)*|(dis)?advantage|damage"
)
_NO = {"no", "n", "none", "normal", "false", "0"}


class Column:
    def __init__(
        self, place: int, name: str, cells: list[str], known: KnownFaces, *, is_unique: bool
    ) -> None:
        self.place, self.name, self.cells, self._known = place, name, cells, known
        self.is_unique = is_unique
        """Whether no other column has its name."""
        self.filled = list(filter(None, cells))
        self.distinct = set(self.filled)
        self.repeats = len(self.distinct) < len(self.filled)
        self.is_answers = bool(self.filled) and all(folded(e) in FLAGS for e in self.distinct)
        """Whether it holds only yes and no, or the like."""
        is_a_flag = self.is_answers and not (sounds_counted(name) or Hint.OUT_OF.fits(name))
        self.is_statuses = Hint.STATUS.fits(name) and most(e in STATUSES for e in self.filled)
        self.is_statuses &= not any(cell in known for cell in self.distinct & STATUSES.keys())
        meant = "error" if self.is_statuses else name if is_a_flag else ""
        face = face_meant_by(meant, known) if meant else None
        self.flag = Flag(face, STATUSES if self.is_statuses else FLAGS) if face else None
        self.role = role_of(name)
        if self.flag and self.role is Role.ASIDE:  # Such as `is_error`.
            self.role = Role.UNKNOWN
        self._places = {cell: self._place_of(cell) for cell in self.distinct}
        self.faces_shown = len(set(self._places.values()) - {None})
        self.holds_faces = most(self._places[cell] is not None for cell in self.filled)
        self.holds_only_faces = self.holds_faces and None not in self._places.values()

    def __str__(self) -> str:
        return shown(self.name) if self.name and self.is_unique else f"column {self.place + 1}"

    @property
    def argument(self) -> str:
        """How an option names it."""
        usable = self.name[:1].isalnum() and self.name.isprintable() and len(self.name) < 40
        return self.name if usable and self.is_unique else str(self.place + 1)

    @cached_property
    def is_moments(self) -> bool:
        return most(is_moment(cell) or 10**9 <= (whole(cell) or 0) < 2e12 for cell in self.filled)

    @property
    def is_period(self) -> bool:
        """Whether it says when, by its name or its cells."""
        return self.role is Role.TIME or self.is_moments or Hint.PERIOD.fits(self.name)

    @cached_property
    def could_count(self) -> bool:
        """Whether it holds whole numbers, even ones such as `1,000` that a count may not be."""
        are_whole = (any(n % 1 == 0 for n in numbers_in(cell).values()) for cell in self.filled)
        return most(are_whole) and not self.is_moments

    @cached_property
    def is_words(self) -> bool:
        """Whether nothing in it could be a throw or a count."""
        thrown = (is_number(cell) or self._known.are_in(cell) for cell in self.distinct)
        return bool(self.filled) and not (any(thrown) or self.is_moments or self.flag)

    @property
    def is_packed(self) -> bool:
        """Whether its cells hold several faces each."""
        return not self.holds_faces and most(map(self._known.are_in, self.filled))

    @property
    def is_narrow(self) -> bool:
        """Whether it shows too few of the faces to look like throws, as a flag does."""
        return 0 < 3 * self.faces_shown <= min(self._known.size, len(self.filled) / 3)

    @cached_property
    def only_rises(self) -> bool:
        """Or only falls; as a running total does, and neither throws nor counts would."""
        numbers = [number for number in map(whole, self.filled) if number is not None]
        is_steady = len(numbers) > 11 and sorted(numbers) in (numbers, numbers[::-1])
        return is_steady and len(numbers) == len(self.filled) and len(self.distinct) > 3

    @cached_property
    def other_kinds(self) -> list[str]:
        """Its cells that speak of other dice than the model's."""
        size, cells = self._known.size, sorted(self.distinct)
        if self.role is Role.SIDES:
            return [cell for cell in cells if whole(cell) != size]
        if self.role is Role.ADVANTAGE:
            return [cell for cell in cells if folded(cell) not in _NO]
        kinds = list(filter(_FORMULA.fullmatch, cells))
        if {"d0", "d1"} & set(map(folded, kinds)):  # These are ids.
            return []
        if self.role in (Role.DIE, Role.LABEL):
            kinds = [cell for cell in cells if cell in kinds or sides_in(cell) not in (None, size)]
        plain = key(self._known.model.name), f"d {size}", f"1d {size}"
        return [cell for cell in kinds if key(cell) not in plain]

    def grouped(self, *by: "Column") -> list[list[str]]:
        groups = defaultdict(list)
        for row, cell in enumerate(self.cells):
            if cell:
                groups[tuple(folded(other.cells[row]) for other in by)].append(cell)
        return list(groups.values())

    def lists_faces(self, *by: "Column") -> bool:
        """Whether it gives no face twice in a group of rows, as a tally does."""
        groups = [list(map(self._places.get, group)) for group in self.grouped(*by)]
        is_grouped = 0 < 3 * len(groups) <= 2 * len(self.filled)
        return is_grouped and self.holds_faces and all(len({*g}) == len(g) for g in groups)

    def decides(self, other: "Column") -> bool:
        """Whether each of its values has one value of the other, as an item has its rarity."""
        groups = other.grouped(self)
        enough = len(other.filled) - len(groups) >= 8 and len(other.distinct) > 1
        return enough and all(len(set(map(folded, group))) == 1 for group in groups)

    def counts_up(self, *by: "Column") -> bool:
        """Through the table, or die by die, as throws hardly would."""
        return _counts_up([self.filled]) or (bool(by) and _counts_up(self.grouped(*by)))

    def _place_of(self, cell: str) -> int | None:
        if self.flag is None:
            return self._known.place(cell)
        return self.flag.place(cell, self._known.model)


def are_sorted(columns: Sequence[Column]) -> bool:
    """Whether each row is in order of size, as a lottery's is. Its columns are then no dice."""
    rows = zip(*([whole(cell) for cell in each.cells] for each in columns[:8]), strict=True)
    full = [[number or 0 for number in row] for row in rows if None not in row]
    steps = [after - before for row in full for before, after in pairwise(row) if after != before]
    are_thrown = all(each.holds_only_faces for each in columns[:8])
    return are_thrown and len(steps) >= 12 and (min(steps) > 0 or max(steps) < 0)


def _counts_up(groups: list[list[str]]) -> bool:
    steps, firsts = [], set()
    for group in filter(None, groups):
        numbers = [number for cell in group if (number := whole(cell.rstrip(".:)"))) is not None]
        if len(numbers) < max(1, len(group) - 1):
            return False
        steps += [after - before for before, after in pairwise(numbers)]
        firsts.add(numbers[0])
    if len(steps) >= 20 and steps.count(1) >= 0.8 * len(steps):
        return True  # It may start again at each session.
    return min(steps) > 0 if len(steps) >= 7 else set(steps) == {1} and firsts <= {0, 1}
