"""What a table's cell can be: a face, a number, a moment, a name."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain

from deciban.inference.labels import spelling
from deciban.inference.models.model import Model
from deciban.sources.files.numbers import is_amount

Row = Sequence[str]

_ANSWERS = dict.fromkeys(("yes", "y", "true", "1", "1.0"), True)
_ANSWERS |= dict.fromkeys(("no", "n", "false", "0", "0.0"), False)
_NUMBER = re.compile(r"[+-]?\d+([.,]\d*)?(e[+-]?\d{1,2})?", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d\d?")
_BETWEEN = re.compile(r"[\s,;\[\]\"']+|(?<=\d)-(?=\d)")
_THOUSANDS = re.compile(r"\d{1,3}[.,]\d{3}")
_MISSING = re.compile(r"n/?a|nan|-?inf(inity)?|null|\?+|-+|#N/A|#[A-Z/0]+[!?]", re.IGNORECASE)
_MOMENT = re.compile(
    r"\d[-/.]\d\d?[-/.]\d|\d:\d\d|\d(st|nd|rd|th|\.)?[- /]?[a-z]{3,9}[- ,./]+\d\d"
    r"|[a-z]{3,9}\.? \d\d?(st|nd|rd|th)?,? \d{4}|^20\d\d(0[1-9]|1[0-2])[0-3]\d(T\d+Z?|\d{6})?$"
    r"|^1\d{15}(\d{3})?$",
    re.IGNORECASE,
)


def folded(cell: str) -> str:
    """A name without its letter case, stray spaces or way of storing accents."""
    return " ".join(unicodedata.normalize("NFKC", cell).casefold().split())


def plain(cell: str) -> str:
    """A number without the forms that spreadsheets give it, such as `6,0` and `6E+00`."""
    text = unicodedata.normalize("NFKC", cell).strip()
    if _DECIMAL_COMMA.fullmatch(text):
        return text.replace(",", ".")
    if "e" in text.lower() and _NUMBER.fullmatch(text):
        return str(float(text.replace(",", ".")))
    return text


def whole(cell: str) -> int | None:
    """The number from 0 up that a cell surely holds. `1.000` might be one or a thousand."""
    digits = spelling(plain(cell)) or ""
    if digits.isascii() and digits.isdigit() and len(digits) < 19:
        return None if _THOUSANDS.fullmatch(cell.strip()) else int(digits)
    return None


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))


def is_missing(cell: str) -> bool:
    """Whether a cell stands for a value that is not there."""
    return bool(_MISSING.fullmatch(cell.strip()))


def is_moment(cell: str) -> bool:
    return bool(_MOMENT.search(cell))


def is_blank(row: Row) -> bool:
    return not any(map(str.strip, row))


def extent(row: Row) -> int:
    """A row's length without the empty cells at its end."""
    return next((place for place in range(len(row), 0, -1) if row[place - 1].strip()), 0)


def most(answers: Iterable[bool]) -> bool:
    votes = list(answers)
    return 2 * sum(votes) > len(votes)


def answer_in(cell: str) -> bool | None:
    return _ANSWERS.get(folded(cell))


def as_face(cell: str, model: Model) -> str:
    """The cell as it is, unless only its plain form is a face, or it is a yes or a no."""
    if model.faces.find(cell) is None and model.faces.find(plain(cell)) is not None:
        return plain(cell)
    if model.faces.find(cell) is None and (answer := answer_in(cell)) is not None:
        names = model.faces.names if len(model.faces) == 2 else ()
        return next((name for name in names if answer_in(name) is answer), cell.strip())
    return cell.strip()


class KnownFaces:
    """Recognises the faces of some models."""

    def __init__(self, models: Sequence[Model]) -> None:
        self.models, self.size = models, len(models[0].faces)
        self.place = lru_cache(maxsize=10_000)(self._place)
        names = models[0].faces.names
        letters = (
            name for name in (*names, *models[0].definition.get("aliases", ())) if len(name) == 1
        )
        self._have_letters = len(set(map(models[0].faces.find, letters))) == len(names)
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
        if self.models[0].takes_numbers:
            return 0 if is_amount(cell) else None
        places = (model.faces.find(as_face(cell, model)) for model in self.models)
        return next((place for place in places if place is not None), None)
