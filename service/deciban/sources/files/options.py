"""What the user can say about a file, and the doubt that asks for more of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

from deciban.errors import InputError


class Shape(StrEnum):
    ROWS = "rows"
    """A throw a row."""
    COLUMNS = "columns"
    """A column a die."""
    FACES = "faces"
    """Faces along each line, in reading order."""
    TALLY = "tally"
    """How often each face came up."""


class Mark(StrEnum):
    """For decimals."""

    POINT = "point"
    COMMA = "comma"


@dataclass(frozen=True)
class Options:
    """Named as the command's are. A column is given by its name, or by its number from 1."""

    die_column: Sequence[str] = ()
    face_column: Sequence[str] = ()
    count_column: Sequence[str] = ()
    total_column: str | None = None
    value_column: Sequence[str] = ()
    exposure_column: str | None = None
    decimal: Mark | None = None
    model_column: str | None = None
    arm_column: str | None = None
    unit_column: str | None = None
    where: Sequence[str] = ()
    arm: Sequence[str] = ()
    """Each is NAME=FILE, or NAME=SHEET."""
    totals: bool = False
    round: bool = False
    day_first: bool = False
    month_first: bool = False
    layout: Shape | None = None
    header: bool | None = None
    one_die: bool = False
    unordered: bool = False
    in_order: bool = False
    as_is: bool = False
    sheet: Sequence[str] = ()
    encoding: str | None = None
    prefix: str | None = None
    """The first level of the topics in a capture."""
    skip_invalid: bool = False

    def __post_init__(self) -> None:
        if self.count_column and self.layout not in (None, Shape.TALLY):
            raise InputError(f"--count-column reads a tally; leave out --layout {self.layout}.")
        if self.total_column and not self.count_column:
            raise InputError("--total-column needs a --count-column.")
        if self.day_first and self.month_first:
            raise InputError("give --day-first or --month-first, not both.")
        if self.one_die and self.die_column:
            raise InputError("give --one-die or --die-column, not both.")
        if not all(self.by_arm.values()) or len({*self.by_arm.values()}) < len(self.arm):
            raise InputError("give each --arm its own name and file or sheet: --arm NAME=FILE.")

    @property
    def by_arm(self) -> dict[str, str]:
        return dict(each.partition("=")[::2] for each in self.arm)

    @property
    def columns(self) -> list[str]:
        single = self.model_column, self.arm_column, self.total_column, self.exposure_column
        several = *self.die_column, *self.face_column, *self.value_column, *self.count_column
        return [*several, *filter(None, (*single, self.unit_column))]


class Way(NamedTuple):
    """One possible reading of a file, and the further options that choose it."""

    meaning: str
    options: dict[str, Any]

    @property
    def flags(self) -> list[str]:
        words = []
        for name, given in self.options.items():
            for value in given if isinstance(given, list) else [given]:
                flag = f"--{name.replace('_', '-')}"
                words += [flag] if value is True else [flag, str(value)]
        return words


UNORDERED = Way("judged on its totals, which misleads if the rates have moved", {"unordered": True})


class Doubt(InputError):
    """A file that could be read in several ways, or that does not bear out its names."""

    def __init__(self, reason: str, *ways: Way, cells: Sequence[str] = ()) -> None:
        super().__init__(reason)
        self.ways, self.cells = list(ways), cells
        """`cells` has a line for each column, with its first few."""
