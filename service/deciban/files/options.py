"""What the user can say about a file, where its content leaves a choice."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum


class Shape(StrEnum):
    ROWS = "rows"
    """A throw a row."""
    COLUMNS = "columns"
    """A column a die."""
    FACES = "faces"
    """Faces along each line, in reading order."""
    TALLY = "tally"
    """How often each face came up."""


@dataclass(frozen=True)
class Options:
    """A column is given by its name, or by its number from 1."""

    die_columns: Sequence[str] = ()
    face_column: str | None = None
    model_column: str | None = None
    count_columns: Sequence[str] = ()
    shape: Shape | None = None
    header: bool | None = None
    sheet: str | None = None
    encoding: str = "utf-8"
    prefix: str | None = None
    """The first level of the topics in a capture."""
    skip_invalid: bool = False

    @property
    def columns(self) -> list[str]:
        given = (*self.die_columns, self.face_column, self.model_column, *self.count_columns)
        return [column for column in given if column is not None]
