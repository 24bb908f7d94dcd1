"""What each column of a table means, and how to say so."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from deciban.errors import shown
from deciban.files.columns import Column
from deciban.files.options import Shape
from deciban.words import listed


@dataclass(frozen=True)
class Layout:
    shape: Shape
    columns: Sequence[Column]
    """A row may hold nothing past these, unless faces run along it."""
    faces: Sequence[Column]
    """Where the faces are. Empty for a tally whose header holds them."""
    dice: Sequence[Column] = ()
    model: Column | None = None
    counts: Sequence[Column] = ()
    unseparated: bool = False
    """Whether each letter is a face."""

    @property
    def ignored(self) -> list[Column]:
        used = {*self.faces, *self.dice, self.model, *self.counts}
        return [each for each in self.columns if each not in used and (each.name or each.filled)]

    def statement(self, die: str) -> str:
        """How the table was read. `die` is the name of a die that the table does not name."""
        text = "; ".join(self._clauses(die)) + "."
        groups = [each for each in self.ignored if each.is_words and each.repeats]
        if groups and self.shape is Shape.ROWS:
            both = " ".join(f"--die-column {each.argument}" for each in (groups[0], *self.dice))
            text += f" If {groups[0]} tells dice apart, add {both}."
        return text

    def _clauses(self, die: str) -> Iterator[str]:
        faces, counts = listed(map(str, self.faces)), listed(map(str, self.counts))
        if self.shape is Shape.COLUMNS:
            yield f"a die in each of {faces}"
        elif self.shape is Shape.FACES:
            yield "faces along each line" + (", a letter each" if self.unseparated else "")
        elif self.shape is Shape.ROWS:
            named = len(self.columns) > 1 or self.faces[0].name
            yield f"a throw a row; face from {faces}" if named else "one face a line"
        elif self.faces:
            yield f"a tally, judged once on its totals; face from {faces}; count from {counts}"
        else:
            yield "a tally, judged once on its totals; a column of counts for each face"
        if self.dice:
            yield f"die from {listed(map(str, self.dice))}"
        elif self.faces and len(self.counts) > 1:
            yield "a die for each count"
        elif self.shape is not Shape.COLUMNS:
            yield f"one die, {shown(die)}"
        if self.model:
            yield f"model from {self.model}"
        if self.ignored:
            yield f"ignored {listed(map(str, self.ignored))}"
