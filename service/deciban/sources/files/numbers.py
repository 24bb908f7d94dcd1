"""Numbers, whichever mark they have for decimals and for thousands."""

import re
import unicodedata
from contextlib import suppress
from functools import lru_cache

from deciban.errors import InputError, shown
from deciban.protocol.checks import MAX_COUNT
from deciban.sources.files.input_file import InputFile
from deciban.sources.files.options import Doubt, Mark, Way

EMPTY = "the value is empty. If that means 0, write 0."
_SHAPES = {
    Mark.POINT: r"(?=\.?\d)([1-9]\d{0,2}([,' ]\d\d\d?)*[,' ]\d{3}|\d*)(\.\d*)?",
    Mark.COMMA: r"(?=,?\d)([1-9]\d{0,2}([.' ]\d{3})+|\d*)(,\d*)?",
}
_SCIENTIFIC = {Mark.POINT: r"(\d+\.?\d*|\.\d+)", Mark.COMMA: r"\d+,?\d*"}
_IN_ACCOUNTS = re.compile(r"\(([$€£¥].+|.+[$€£¥]|[\d,]+\.\d\d)\)")
"""A loss, as in ($20.00)."""
_SIGNS = str.maketrans("\N{MINUS SIGN}\N{RIGHT SINGLE QUOTATION MARK}", "-'")


@lru_cache(maxsize=10_000)
def numbers_in(cell: str) -> dict[Mark, float]:
    """What it is, under each decimal mark that makes it a number: `2,742` is one under both."""
    text, found = unicodedata.normalize("NFKC", cell[:400]).strip().translate(_SIGNS), {}
    for mark, shape in _SHAPES.items():
        if re.fullmatch(rf"[+-]?({shape}|{_SCIENTIFIC[mark]}[eE][+-]?\d\d?)", text):
            bare = re.sub("[,' ]" if mark is Mark.POINT else "[.' ]", "", text)
            found[mark] = float(bare.replace(",", "."))
    return found


def amounts_in(cell: str) -> dict[Mark, float]:
    """The same, of what may be money."""
    text = f"-{cell.strip()[1:-1]}" if _IN_ACCOUNTS.fullmatch(cell.strip()) else cell
    return numbers_in(re.sub("[$€£¥]", "", text))


def whole(cell: str) -> int | None:
    """The number from 0 up that a cell surely holds. `1.000` might be one or a thousand."""
    number, *others = set(numbers_in(cell).values()) or [-1]
    return int(number) if not others and 0 <= number < 2**63 and number % 1 == 0 else None


def values_in(cells: list[str], mark: Mark) -> list[float]:
    if mark is Mark.POINT and "_" not in "".join(cells):
        with suppress(ValueError):
            return list(map(float, cells))
    values = []
    for cell in cells:
        if mark not in (amounts := amounts_in(cell)):
            how = f" with a decimal {mark}" if amounts else ""
            raise InputError(f"{shown(cell)} is not a number{how}." if cell.strip() else EMPTY)
        values.append(amounts[mark])
    return values


def count_in(cell: str, infile: InputFile) -> int:
    """An empty one is 0. A file between commas does not have them for decimals too."""
    if cell.isascii() and cell.isdigit() and len(cell) < 13:
        return int(cell)
    options, numbers = infile.options, numbers_in(cell.strip() or "0")
    own, other = (Mark.COMMA, Mark.POINT) if "," in cell else (Mark.POINT, Mark.COMMA)
    mark, rounded = options.decimal or next(iter(numbers), own), Way("rounded", {"round": True})
    if len(set(numbers.values())) > 1 and not options.decimal:
        mark = Mark.POINT if own is Mark.COMMA and infile.separator == "," else own
        if mark is own and not options.round:
            reason = f"{shown(cell)} is not a count, unless its {own} marks thousands."
            thousands = Way(f"{shown(cell)} is {numbers[other]:.0f}", {"decimal": other})
            rounded = Way(f"{shown(cell)} is rounded to {numbers[own]:.0f}", {"round": True})
            raise Doubt(reason, thousands, rounded)
    if (number := numbers.get(mark, -1)) < 0:
        raise InputError(f"{shown(cell)} is not a count.")
    if number > MAX_COUNT:
        raise InputError(f"{shown(cell)} is past the limit of a million million.")
    if number % 1 and not options.round:
        raise Doubt(f"{shown(cell)} is not a count: it has a fraction.", rounded)
    return round(number)
