"""Reads a table of probabilities: one column for each variable, and one named `p`."""

import re
from collections.abc import Callable
from functools import lru_cache

from deciban.errors import InputError, shown
from deciban.inference.bayesnet.joint import Factor
from deciban.inference.definition import chance
from deciban.inference.labels import spelling
from deciban.sources.files.cells import Row, extent
from deciban.sources.files.formats.content import Text, label_of, opened, unpacked
from deciban.sources.files.formats.delimited import delimited
from deciban.sources.files.formats.rows import Table
from deciban.sources.files.input_file import InputFile
from deciban.sources.files.layouts.names import Hint, Role, role_of
from deciban.sources.files.options import Options

MAX_CHARACTERS = 16 * 2**20
_HEADING = re.compile(r"(?i) *(p|pr|prob|probability|p ?\(.*\)) *")
_CHANCE = re.compile(r"(?i) *[+-]?[.,]?\d[\d.,/]*(e[+-]?\d+)?[% ]*")
_spelling = lru_cache(maxsize=4096)(spelling)


def read_table(path: str, options: Options, say: Callable[[str], None]) -> Factor:
    infile = InputFile(label_of(path), options, say)
    with opened(path) as stream, infile.named_in_errors(), unpacked(stream, infile, _is_p) as held:
        tables = [delimited(held, infile, _is_p)] if isinstance(held, Text) else held.values()
        return _factor(next(iter(tables), Table("", iter(()))), infile)


def _is_p(cell: str) -> bool:
    return bool(_HEADING.fullmatch(cell) or _CHANCE.fullmatch(cell))


def _factor(table: Table, infile: InputFile) -> Factor:
    start, last = _place_of_p([row for _, row in table.sample[:50]])
    header = [name.strip() for name in table.sample[start][1]]
    remarks = [at for at in range(last + 1, len(header)) if Hint.ANNOTATION.fits(header[at])]
    columns = [at for at, name in enumerate(header) if name and at not in (last, *remarks)]
    variables = tuple(header[place] for place in columns)
    if len({*map(spelling, variables)}) < len(variables):
        raise infile.at(table.sample[start][0], "two columns have the same name. Rename one.")
    for place in remarks:
        infile.note(f"ignored {shown(header[place])}.")

    chances, lines, size = dict[tuple[str, ...], float](), dict[object, int](), 0
    for line, row in (each for chunk in table.chunks(start + 1) for each in chunk.rows):
        cells = [*map(str.strip, row), *[""] * len(header)]
        values = tuple(cells[place] for place in columns)
        if (size := size + sum(map(len, row)) + len(row)) > MAX_CHARACTERS:
            raise InputError(f"a table is limited to {MAX_CHARACTERS >> 20} MiB. Split it.")
        if role_of("".join(values)) is Role.TOTAL:
            infile.note(f"ignored the total on {infile.unit} {line}.")
        elif extent(row) > extent(header) or not all([*values, cells[last]]):
            expected = f"expected a value for each of {shown(variables)} and for p"
            found = shown(row[: extent(row)])
            raise infile.at(line, f"{expected}, but found {found}. Mend the row, or remove it.")
        elif (first := lines.setdefault(tuple(map(_spelling, values)), line)) != line:
            raise infile.at(line, f"{infile.unit} {first} has the same values. Keep one of them.")
        else:
            chances[values] = _probability(cells[last], infile, line)
    if not chances:
        raise InputError("the table has a header but no rows. Add one for each case.")
    return Factor(infile.label, variables, chances)


def _place_of_p(rows: list[Row]) -> tuple[int, int]:
    """Its row and its column. A title's `p` stands over no number."""
    found, over_numbers = [], []
    for at, (row, below) in enumerate(zip(rows, [*rows[1:], ()], strict=False)):
        for place in reversed(range(len(row))):
            if _HEADING.fullmatch(row[place]) and sum(map(bool, row)) > 1:
                found.append((at, place))
                if place < len(below) and _CHANCE.fullmatch(below[place]):
                    over_numbers.append((at, place))
    if not found:
        raise InputError("no header was found. It names the variables and p: burglary,alarm,p")
    return (over_numbers or found)[0]


def _probability(cell: str, infile: InputFile, line: int) -> float:
    text = cell.replace(",", ".")
    try:
        return chance("p", float(text[:-1]) / 100 if text.endswith("%") else text)
    except ValueError:
        way = "Write it like 0.25, 1/4 or 25%."
        raise infile.at(line, f"{shown(cell)} is not a probability. {way}") from None
