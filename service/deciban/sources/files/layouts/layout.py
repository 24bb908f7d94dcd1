"""What each column of a table means, and how to say so."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from deciban.errors import shown
from deciban.sources.files.cells import KnownFaces, Row
from deciban.sources.files.layouts.columns import Column
from deciban.sources.files.options import Mark, Shape
from deciban.words import listed


@dataclass(frozen=True)
class Layout:
    shape: Shape
    known: KnownFaces
    columns: Sequence[Column]
    faces: Sequence[Column]
    """Where the faces are. Empty for a tally whose columns each count one face."""
    dice: Sequence[Column] = ()
    model: Column | None = None
    counts: Mapping[Column, str] = field(default_factory=dict)
    """With the face that each counts, if no column gives that."""
    total: Column | None = None
    """What the counts leave of this goes to the one face that has no column."""
    unseparated: bool = False
    """Whether each letter is a face."""
    open_ended: bool = False
    """Whether faces may run on past the last column."""
    one_die: bool = False
    arm: Column | None = None
    periods: Sequence[Column] = ()
    """What tells a tally's minutes, or the like, apart."""
    exposure: Column | None = None
    decimal: Mark | None = None
    """Only of numbers."""
    scale: float = 1
    """From their unit to the model's."""
    clock: Sequence[Column] = ()
    """Together they give each row's time."""
    unit: Column | None = None
    """It names the user or the item that a row is of."""
    sources: Sequence[Column] = ()
    """They tell apart the senders of a tally's rows."""
    flag: str | None = None
    """The face that true means, in a column of true and false."""
    by_sides: bool = False
    """Whether each column follows the preset that its name gives."""

    def time_in(self, row: Row) -> str:
        if len(self.clock) == 1:
            return row[self.clock[0].place].strip()
        return " ".join(row[each.place].strip() for each in self.clock).strip()

    @cached_property
    def ignored(self) -> list[Column]:
        used = {
            *self.faces,
            *self.dice,
            self.model,
            *self.counts,
            self.total,
            self.arm,
            self.exposure,
            *self.periods,
            *self.clock,
        }
        return [each for each in self.columns if each not in used and (each.name or each.filled)]

    @property
    def column_dice(self) -> Sequence[Column]:
        """The columns that each have a die to themselves."""
        if self.shape is Shape.COLUMNS:
            return () if self.one_die else self.faces
        return list(self.counts) if self.faces and len(self.counts) > 1 and not self.one_die else ()

    def statement(self, die: str) -> str:
        """How the table is read. `die` is the name of a die that the table does not name."""
        return "; ".join(self._clauses(die))

    @property
    def _each(self) -> str:
        return "an arm" if self.known.models[0].arms and not self.arm else "a die"

    def _name(self, face: str) -> str:
        place = self.known.place(face)
        return (
            "a face that the model lacks"
            if place is None
            else self.known.models[0].faces.names[place]
        )

    def _clauses(self, die: str) -> Iterator[str]:
        faces, counts = listed(map(str, self.faces)), listed(map(str, self.counts))
        if self.shape is Shape.TALLY:
            by = listed(map(str, self.periods))
            yield f"a tally, judged after each {by}" if by else "a tally, judged once on its totals"
            if self.faces:
                yield f"face from {faces}; count from {counts}"
            else:
                yield listed(f"{self._name(face)} from {at}" for at, face in self.counts.items())
            if self.total:
                yield f"out of {self.total}"
        elif self.column_dice:
            yield f"{self._each} in each of {faces}" + ", under its own preset" * self.by_sides
        elif self.shape is Shape.ROWS:
            named = len(self.columns) > 1 or self.faces[0].name
            one, throw = ("value", "value") if self.decimal else ("face", "throw")
            yield f"a {throw} a row; {one} from {faces}" if named else f"one {one} a line"
        else:
            where = "along each line" if self.open_ended else f"from {faces}, row by row"
            yield f"faces {where}" + ", a letter each" * self.unseparated
        if self.flag:
            yield f"true is {self.flag}"
        if self.decimal and self.counts:
            yield f"each as often as {counts} says"
        if self.clock and self.shape is not Shape.TALLY:
            yield f"time from {listed(map(str, self.clock))}"
        if self.exposure:
            yield f"exposure from {self.exposure}"
        if self.scale != 1:
            yield f"times {self.scale:g}, to be in {self.known.models[0].definition['unit']}"
        if self.decimal is Mark.COMMA:
            yield "decimals after a comma"
        if self.dice:
            yield f"die from {listed(map(str, self.dice))}"
        elif not self.column_dice or self._each == "an arm":
            yield f"one die, {shown(die)}"
        elif self.counts:
            yield "a die for each count"
        if self.arm:
            yield f"arm from {self.arm}"
        if self.model:
            yield f"model from {self.model}"
        if self.ignored:
            yield f"ignored {listed(map(str, self.ignored))}"
