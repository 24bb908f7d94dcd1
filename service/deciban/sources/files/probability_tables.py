"""Reads a table of probabilities: one column for each variable, and one named `p`."""

import re
from collections.abc import Callable
from functools import lru_cache

from deciban.errors import shown
from deciban.inference.bayesnet.joint import Factor
from deciban.inference.definition import chance
from deciban.inference.labels import spelling
from deciban.sources.files.cells import Row, extent, is_number
from deciban.sources.files.formats.content import label_of, opened, unpacked
from deciban.sources.files.formats.delimited import delimited
from deciban.sources.files.formats.rows import Table
from deciban.sources.files.formats.text import Text
from deciban.sources.files.input_file import InputFile
from deciban.sources.files.options import Options

MAX_CHARACTERS = 16 * 2**20
TITLE_ROWS = 50

_HEADING = re.compile(r"(?i) *(p|pr|prob|probability|p ?\(.*\)) *")
_REMARKS = re.compile(r"(?i)(notes?|remarks?|comments?|source)")
_TOTAL = re.compile(r"(?i)(grand )?(totals?|sum):?")
_spelling = lru_cache(maxsize=4096)(spelling)


def read_table(path: str, options: Options, say: Callable[[str], None]) -> Factor:
    infile = InputFile(label_of(path), options, say)
    with opened(path) as stream, unpacked(stream, infile, _is_p) as content:
        tables = (
            [delimited(content, infile, _is_p)] if isinstance(content, Text) else content.values()
        )
        return _factor(next(iter(tables), Table("", iter(()))), infile)


def _is_p(cell: str) -> bool:
    return bool(_HEADING.fullmatch(cell)) or is_number(cell.rstrip("% ").replace("/", ""))


def _factor(table: Table, infile: InputFile) -> Factor:
    start, header, last = _header(table, infile)
    after = [at for at in range(last + 1, extent(header)) if _REMARKS.fullmatch(header[at])]
    columns = [at for at, name in enumerate(header) if name and at != last and at not in after]
    variables = tuple(header[place] for place in columns)
    if len({*map(spelling, variables)}) < len(variables):
        raise infile.error("two columns have the same name. Rename one.", table.sample[start][0])
    if after:
        infile.note(f"ignored {shown(header[after[0]])}.")

    rows: dict[tuple[str, ...], float] = {}
    lines: dict[tuple[str | None, ...], int] = {}
    size = 0
    for line, row in (each for chunk, _ in table.chunks(start + 1) for each in chunk.rows):
        cells = [*map(str.strip, row), *[""] * len(header)]
        if (size := size + sum(map(len, row)) + len(row)) > MAX_CHARACTERS:
            raise infile.error(f"a table is limited to {MAX_CHARACTERS >> 20} MiB. Split it.")
        if _TOTAL.fullmatch("".join(cells[place] for place in columns)):
            infile.note(f"ignored the total on {infile.unit} {line}.")
            continue
        if extent(row) > extent(header) or not all(cells[place] for place in (*columns, last)):
            raise infile.error(
                f"expected a value for each of {shown(variables)} and for p, but found "
                f"{shown(row[: extent(row)])}. Mend the row, or remove it.",
                line,
            )
        values = tuple(cells[place] for place in columns)
        if (first := lines.setdefault(tuple(map(_spelling, values)), line)) != line:
            raise infile.error(
                f"{infile.unit} {first} has the same values. Keep one of them.", line
            )
        rows[values] = _probability(cells[last], infile, line)
    if not rows:
        raise infile.error("the table has a header but no rows. Add one for each case.")
    return Factor(infile.label, variables, rows)


def _header(table: Table, infile: InputFile) -> tuple[int, Row, int]:
    """Its place, its names and the place of `p`. A title's `p` stands over no number."""
    rows = [[cell.strip() for cell in row] for _, row in table.sample[: TITLE_ROWS + 1]]
    found = [
        (at + 1 < len(rows) and _has_number(rows[at + 1], place), -at, place)
        for at, row in enumerate(rows)
        for place, cell in enumerate(row)
        if _HEADING.fullmatch(cell) and sum(map(bool, row)) > 1
    ]
    if not found:
        raise infile.error("no header was found. It names the variables and p: burglary,alarm,p")
    _, earliness, place = max(found)
    return -earliness, rows[-earliness], place


def _has_number(row: Row, place: int) -> bool:
    return place < len(row) and _is_p(row[place]) and not _HEADING.fullmatch(row[place])


def _probability(cell: str, infile: InputFile, line: int) -> float:
    """From 0.25, 0,25, 1/4 or 25%."""
    text = cell.replace(",", ".")
    try:
        return chance("p", float(text[:-1]) / 100 if text.endswith("%") else text)
    except ValueError:
        way = "Write it like 0.25, 1/4 or 25%."
        raise infile.error(f"{shown(cell)} is not a probability. {way}", line) from None
