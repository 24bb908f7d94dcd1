"""What a table's cell can be: a face, a number, a moment, a name."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from deciban.inference.models.model import Model
from deciban.sources.files.numbers import amounts_in, numbers_in
from deciban.sources.files.units import measure_in

Row = Sequence[str]

ANSWERS = dict.fromkeys(("yes", "y", "true", "1", "1.0"), True)
ANSWERS |= dict.fromkeys(("no", "n", "false", "0", "0.0"), False)
FLAGS = ANSWERS | {"t": True, "f": False}
"""Only under a name that says what is true, since T may be tails."""
STATUSES = {str(code): code >= 500 for code in (*range(100, 400), *range(500, 600))}
"""Whether an HTTP request has failed. Only the model's aliases can say so of a 4xx."""
_BETWEEN = re.compile(r"[\s,;\[\]\"']+|(?<=\d)-(?=\d)")
_MISSING = re.compile(r"(?i) *(n/?a|nan|-?inf(inity)?|null|\?+|-+|#N/A|#[A-Z/0]+[!?]) *")
_MOMENT = re.compile(
    r"(?i)\d[-/.]\d\d?[-/.]\d|\d:\d\d|\d(st|nd|rd|th|\.)?[- /]?[a-z]{3,9}[- ,./]+\d\d"
    r"|[a-z]{3,9}\.? \d\d?(st|nd|rd|th)?,? \d{4}|^20\d\d(0[1-9]|1[0-2])[0-3]\d(T\d+Z?|\d{6})?$"
    r"|^1\d{15}(\d{3})?$"
)


def folded(cell: str) -> str:
    """A name without its letter case, stray spaces or way of storing accents."""
    return " ".join(unicodedata.normalize("NFKC", cell).casefold().split())


def plain(cell: str) -> str:
    """A number without the forms that spreadsheets give it, such as `6,0` and `6E+00`."""
    numbers = set(numbers_in(cell).values())
    return str(numbers.pop()) if len(numbers) == 1 else folded(cell)


def is_number(cell: str) -> bool:
    return bool(numbers_in(cell))


def is_missing(cell: str) -> bool:
    """Whether a cell stands for a value that is not there."""
    return bool(_MISSING.fullmatch(cell))


def is_moment(cell: str) -> bool:
    return bool(_MOMENT.search(cell))


def extent(row: Row) -> int:
    """A row's length without the empty cells at its end."""
    return next((place for place in range(len(row), 0, -1) if row[place - 1].strip()), 0)


def most(answers: Iterable[bool]) -> bool:
    votes = list(answers)
    return 2 * sum(votes) > len(votes)


def face_in(cell: str, model: Model) -> int | None:
    """Its place: as the cell stands, or in its plain form, or as a yes or a no."""
    places = [model.faces.find(cell), model.faces.find(plain(cell))]
    if len(model.faces) == 2 and (answer := ANSWERS.get(folded(cell))) is not None:
        places += [at for at in (0, 1) if ANSWERS.get(folded(model.faces.names[at])) is answer]
    return next((place for place in places if place is not None), None)


class Flag(NamedTuple):
    """Of a column of true and false, or the like."""

    face: str
    """The one that true means."""
    answers: Mapping[str, bool] = FLAGS

    def __str__(self) -> str:
        return f"{'5xx' if self.answers is STATUSES else 'true'} is {self.face}"

    def leaves_open(self, cell: str) -> bool:
        return self.answers is STATUSES and bool(re.fullmatch(r"4\d\d", cell))

    def place(self, cell: str, model: Model) -> int | None:
        if (answer := self.answers.get(folded(cell))) is None:
            own = face_in(cell, model)
            return model.faces.find("4xx") if own is None and self.leaves_open(cell) else own
        place = model.faces.names.index(self.face)
        return place if answer else 1 - place


class KnownFaces:
    """Recognises the faces of some models."""

    def __init__(self, models: Sequence[Model]) -> None:
        self._models, self.model, self.size = models, models[0], len(models[0].faces)
        self.place = lru_cache(maxsize=10_000)(self._place)
        names, aliases = self.model.faces.names, self.model.definition.get("aliases", ())
        letters = [name for name in (*names, *aliases) if len(name) == 1]
        self._have_letters = len(set(map(self.model.faces.find, letters))) == len(names)
        self._longer = [name for name in names if len(name) > 1]

    def __contains__(self, cell: str) -> bool:
        return len(cell) < 1_000 and self.place(cell) is not None

    def is_run(self, cell: str, shortest: int = 4) -> bool:
        """Whether a cell is faces with nothing between them, allowing for a typo."""
        cell = cell.strip()[:200]
        return (
            self._have_letters
            and len(cell) >= (shortest if cell.isdigit() else 2)
            and not any(name in cell for name in self._longer)
            and (cell.isdigit() or cell not in self)
            and sum(letter in self for letter in cell) >= 0.8 * len(cell)
        )

    def is_thrown(self, cell: str) -> bool:
        return cell in self or self.is_run(cell)

    def are_in(self, cell: str) -> bool:
        """Whether a cell is one face or several."""
        parts = self.split([cell[:200]])
        return self.is_run(cell, 3) or (bool(parts) and all(part in self for part in parts[:20]))

    def split(self, cells: Iterable[str]) -> list[str]:
        """The faces of some cells, each of which may hold several."""
        parts = ([cell] if cell in self else _BETWEEN.split(cell) for cell in cells)
        return list(filter(None, chain.from_iterable(parts)))

    def _place(self, cell: str) -> int | None:
        if self.model.takes_numbers:
            return 0 if amounts_in(measure_in(cell, self.model)[0]) else None
        places = (face_in(cell, model) for model in self._models)
        return next((place for place in places if place is not None), None)
