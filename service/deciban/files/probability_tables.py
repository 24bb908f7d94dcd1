"""Reads a table of probabilities: one column for each variable, and a last column `p`."""

import codecs
import csv
import io
import itertools
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from deciban.errors import InputError, shown
from deciban.inference.bayesnet.joint import Factor
from deciban.inference.definition import number
from deciban.inference.labels import spelling

MAX_BYTES = 16 * 2**20
SEPARATORS = ",;\t "
TITLE_ROWS = 50

_HEADING = re.compile(r"(?i)p|pr|prob|probability|p ?\(.*\)")
_spelling = lru_cache(maxsize=4096)(spelling)

Row = tuple[int, list[str]]
"""A line's number, and its cells up to the last that is not empty."""


def read_table(path: Path, encoding: str | None = None) -> Factor:
    """Titles, comments, empty rows and columns, and the choice of separator do not matter."""
    try:
        return _table(str(path), _text(path, encoding))
    except InputError as error:
        raise InputError(f"{path}{error}") from None


def _text(path: Path, encoding: str | None) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f": the table cannot be read: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise InputError(f": a table is limited to {MAX_BYTES >> 20} MiB. Split it into factors.")
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(": this is a workbook. Save the sheet as CSV.")
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    encoding = encoding or ("utf-16" if wide else "utf-8")
    try:
        return data.decode(encoding).removeprefix("\N{BYTE ORDER MARK}")
    except LookupError:
        raise InputError(f": {shown(encoding)} is not an encoding. Try utf-8 or cp1252.") from None
    except UnicodeError:
        raise InputError(
            f": the text is not {encoding}. Name its encoding, as in --encoding cp1252."
        ) from None


def _table(name: str, text: str) -> Factor:
    separator, (header_line, header) = _header(text)
    columns = [place for place, cell in enumerate(header[:-1]) if cell]
    variables = tuple(header[place] for place in columns)
    if len({*map(spelling, variables)}) < len(variables):
        raise InputError(f", line {header_line}: two columns have the same name. Rename one.")

    rows: dict[tuple[str, ...], float] = {}
    lines: dict[tuple[str | None, ...], int] = {}
    for line, cells in _rows(text, separator):
        if line <= header_line or _is_comment(cells, header):
            continue
        if len(cells) != len(header) or not all(cells[place] for place in columns):
            raise InputError(
                f", line {line}: expected a value for each of {shown(variables)} and then p, "
                f"but found {shown(cells)}. Mend the row, or remove it."
            )
        values = tuple(cells[place] for place in columns)
        if (first := lines.setdefault(tuple(map(_spelling, values)), line)) != line:
            raise InputError(f", line {line}: line {first} has the same values. Keep one of them.")
        rows[values] = _probability(line, cells[-1])
    if not rows:
        raise InputError(": the table has a header but no rows. Add one for each case.")
    return Factor(name, variables, rows)


def _header(text: str) -> tuple[str, Row]:
    """The separator, and the header: the last row that ends in `p`, since a title may too."""
    found = [
        (line, -rank, cells)
        for rank, separator in enumerate(SEPARATORS)
        for line, cells in itertools.islice(_rows(text, separator), TITLE_ROWS)
        if any(cells[:-1]) and _HEADING.fullmatch(cells[-1])
    ]
    if not found:
        raise InputError(
            ": no header was found. It names the variables and then p, as in: burglary,alarm,p"
        )
    line, rank, cells = max(found, key=lambda each: (not each[2][0].startswith("#"), *each[:2]))
    return SEPARATORS[-rank], (line, cells)


def _rows(text: str, separator: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f", line {reader.line_num}: this is not CSV: {error}.") from None


def _is_comment(cells: list[str], header: list[str]) -> bool:
    """`#1` may be a value, but `# 1` is not."""
    if not cells[0].startswith("#"):
        return False
    whole = len(cells) == len(header) and cells[-1].rstrip("% ")[-1:].isdigit()
    return not whole or cells[0].startswith("# ")


def _probability(line: int, cell: str) -> float:
    """From 0.25, 0,25, 1/4 or 25%."""
    text = cell.replace(",", ".")
    try:
        return number("p", float(text[:-1]) / 100 if text.endswith("%") else text)
    except ValueError:
        raise InputError(
            f", line {line}: {shown(cell)} is not a probability. Write it like 0.25, 1/4 or 25%."
        ) from None
