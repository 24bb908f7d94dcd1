"""A column of numbers, whichever mark it has for decimals and for thousands."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress

from deciban.errors import InputError, shown
from deciban.protocol.checks import MAX_COUNT
from deciban.sources.files.input_file import InputFile
from deciban.sources.files.options import Doubt, Mark, Way

_NUMBER = re.compile(r"[+-]?[$€£¥]?(\d[\d.,' ]*|[.,]\d+)(e[+-]?\d+)? ?[$€£¥]?", re.IGNORECASE)
_IN_ACCOUNTS = re.compile(r"\(([$€£¥].+|.+[$€£¥]|[\d,]+\.\d\d)\)")
"""A loss, as in ($20.00)."""
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = {
    Mark.POINT: re.compile(r"[+-]?(\d{1,3}([,' ]\d{2,3})*[,' ]\d{3}|\d*)(\.\d*)?(e[+-]?\d+)?"),
    Mark.COMMA: re.compile(r"[+-]?(\d{1,3}([.' ]\d{3})+|\d*)(,\d*)?(e[+-]?\d+)?"),
}


def is_amount(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(_normal(cell)))


def marks_that_fit(cells: Iterable[str]) -> list[Mark]:
    """One if the cells settle it, or it makes no difference; both if `2,742` could be either."""
    texts = [_bare(cell) for cell in cells if is_amount(cell)]
    if not any("," in text for text in texts):
        is_grouped = any(text.count(".") > 1 for text in texts)
        return [Mark.COMMA if is_grouped else Mark.POINT]
    fitting = [mark for mark in Mark if all(_GROUPED[mark].fullmatch(text) for text in texts)]
    if len(fitting) > 1 and not all(_EITHER.fullmatch(text) for text in texts if "," in text):
        return [Mark.COMMA]
    return fitting or [Mark.POINT]


def amount_in(cell: str, mark: Mark) -> float:
    text = _bare(cell)
    if not (is_amount(cell) and _GROUPED[mark].fullmatch(text)):
        what = f"{shown(cell)} is not a number" if text else "the value is empty"
        raise InputError(f"{what}{f' with a decimal {mark}' if is_amount(cell) else ''}.")
    plain = re.sub("[,' ]" if mark is Mark.POINT else "[.' ]", "", text)
    return float(plain.replace(",", "."))


def _normal(cell: str) -> str:
    text = unicodedata.normalize("NFKC", cell).strip()
    if _IN_ACCOUNTS.fullmatch(text):
        text = f"-{text[1:-1]}"
    return text.replace("\N{MINUS SIGN}", "-").replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")


def _bare(cell: str) -> str:
    return re.sub("[$€£¥]", "", _normal(cell)).strip().lower()


def amounts_in(cells: list[str], mark: Mark, scale: float) -> list[float]:
    if mark is Mark.POINT and "_" not in "".join(cells):
        with suppress(ValueError):
            return [scale * each for each in map(float, cells)]
    return [scale * amount_in(cell, mark) for cell in cells]


def count_in(cell: str, infile: InputFile) -> int:
    """An empty one is 0. A file between commas does not have them for decimals too."""
    if cell.isascii() and cell.isdigit() and len(cell) < 19:
        return int(cell)
    text, options = _normal(cell), infile.options
    if not text:
        return 0
    if not is_amount(text) or _bare(text) != text.lower() or text.startswith("-"):
        raise InputError(f"{shown(cell)} is not a count.")
    mark, rounded = options.decimal or marks_that_fit([text])[0], Way("rounded", {"round": True})
    if _EITHER.fullmatch(text) and not options.decimal:
        own, other = (Mark.COMMA, Mark.POINT) if "," in text else (Mark.POINT, Mark.COMMA)
        mark = Mark.POINT if own is Mark.COMMA and infile.separator == "," else own
        if mark is own and not options.round:
            ways = [Way(f"thousands after a {own}", {"decimal": other}), rounded]
            raise Doubt(f"{shown(cell)} is not a count, unless its {own} marks thousands.", ways)
    if (number := amount_in(text, mark)) > MAX_COUNT:
        raise InputError(f"{shown(cell)} is past the limit of a million million.")
    if number % 1 and not options.round:
        raise Doubt(f"{shown(cell)} is not a count: it has a fraction.", [rounded])
    return round(number)
