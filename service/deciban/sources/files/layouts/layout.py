"""One reading of a table: what each column means, the options that choose it, and its words."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from deciban.errors import shown
from deciban.sources.files.cells import Flag, KnownFaces
from deciban.sources.files.layouts.columns import Column
from deciban.sources.files.options import Mark, Shape
from deciban.words import listed

MOST_NAMED = 12


@dataclass(frozen=True)
class Layout:
    known: KnownFaces
    columns: Sequence[Column]
    shape: Shape = Shape.ROWS
    faces: Sequence[Column] = ()
    """Where the faces or values are. Empty for a tally whose columns each count one face."""
    counts: Mapping[Column, str] = field(default_factory=dict)
    """With the face that each counts, if no column gives that."""
    total: Column | None = None
    """What the counts leave of this goes to the one face that has no column."""
    exposure: Column | None = None
    dice: Sequence[Column] = ()
    one_die: bool = False
    model: Column | None = None
    arm: Column | None = None
    unit: Column | None = None
    """It names the user or the item that a row is of."""
    clock: Sequence[Column] = ()
    """Together they give each row's time."""
    periods: Sequence[Column] = ()
    """What else tells a tally's minutes, or the like, apart."""
    by_sides: bool = False
    """Whether each column follows the preset that its name gives."""
    unseparated: bool = False
    """Whether each letter is a face."""
    open_ended: bool = False
    """Whether faces may run on past the last column."""
    decimal: Mark | None = None
    """Only of numbers."""
    scale: float = 1
    """From their unit to the model's."""
    doubt: str = ""
    """Why it is not taken unasked, even if no other reading fits."""

    @cached_property
    def ignored(self) -> list[Column]:
        used = {*self.faces, *self.counts, *self.dice, *self.clock, *self.periods}
        used.update(filter(None, [self.total, self.exposure, self.model, self.arm]))
        return [each for each in self.columns if each not in used and (each.name or each.filled)]

    @property
    def flag(self) -> Flag | None:
        return self.faces[0].flag if len(self.faces) == 1 else None

    @property
    def column_dice(self) -> Sequence[Column]:
        """The columns that each have a die, or an arm, to themselves."""
        if self.one_die:
            return ()
        if self.shape is Shape.COLUMNS:
            return self.faces
        return list(self.counts) if self.faces and len(self.counts) > 1 else ()

    def options(self) -> dict[str, Any]:
        """Those that choose it, and some that are empty."""
        is_of_numbers, faces = self.known.model.takes_numbers, _arguments(self.faces)
        is_named = len(faces) <= MOST_NAMED and not self.open_ended
        counts = [f"{face}={c.argument}" if face else c.argument for c, face in self.counts.items()]
        return {
            "layout": None if self.total or (is_of_numbers and not faces[1:]) else self.shape,
            "value_column" if is_of_numbers else "face_column": faces if is_named else [],
            "count_column": counts if self.faces or self.total else [],
            "total_column": self.total and self.total.argument,
            "exposure_column": self.exposure and self.exposure.argument,
            "model_column": self.model and self.model.argument,
            "die_column": _arguments(self.dice),
            "one_die": self.one_die,
        }

    def clauses(self, die: str) -> Iterator[str]:
        """How the table is read. `die` is the name of a die that the table does not name."""
        faces, counts, model = _listed(self.faces), _listed([*self.counts]), self.known.model
        when, are_arms = _listed([*self.clock, *self.periods]), model.arms and not self.arm
        if self.shape is Shape.TALLY:
            yield f"a tally, judged {f'after each {when}' if when else 'once on its totals'}"
            own = (f"{self._name(face)} from {each}" for each, face in self.counts.items())
            yield f"face from {faces}; count from {counts}" if faces else listed(own)
        elif self.column_dice:
            yield f"{'an arm' if are_arms else 'a die'} in each of {faces}"
        elif self.shape is Shape.ROWS:
            one, throw = ("value", "value") if self.decimal else ("face", "throw")
            is_bare = len(self.columns) == 1 and not self.faces[0].name
            yield f"one {one} a line" if is_bare else f"a {throw} a row; {one} from {faces}"
        else:
            yield "faces along each line" if self.open_ended else f"faces from {faces}, row by row"
        details = {
            "each under its own preset": self.by_sides,
            "a letter each": self.unseparated,
            f"out of {self.total}": self.total,
            str(self.flag): self.flag,
            f"each as often as {counts} says": self.decimal and counts,
            f"time from {when}": when and self.shape is not Shape.TALLY,
            f"exposure from {self.exposure}": self.exposure,
            f"times {self.scale:g}, to be in {model.definition.get('unit')}": self.scale != 1,
            "decimals after a comma": self.decimal is Mark.COMMA,
            f"die from {_listed(self.dice)}": self.dice,
            f"one die, {shown(die)}": not self.dice and (are_arms or not self.column_dice),
            "a die for each count": self.column_dice and self.counts and not are_arms,
            f"arm from {self.arm}": self.arm,
            f"model from {self.model}": self.model,
            f"ignored {_listed(self.ignored)}": self.ignored,
        }
        yield from (text for text, holds in details.items() if holds)

    def _name(self, face: str) -> str:
        place = self.known.place(face)
        return "an unknown face" if place is None else self.known.model.faces.names[place]


def _arguments(columns: Sequence[Column]) -> list[str]:
    return [each.argument for each in columns]


def _listed(columns: Sequence[Column]) -> str:
    return listed(map(str, columns))
