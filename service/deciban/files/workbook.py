"""The sheet of a workbook that holds the throws."""

import io
import warnings
from collections.abc import Callable, Iterator
from typing import IO

from python_calamine import CalamineError, CalamineWorkbook

from deciban.errors import shown
from deciban.files.cells import folded
from deciban.files.input_file import InputFile
from deciban.files.rows import Numbered, Table, chunked
from deciban.words import listed


def sheet(stream: IO[bytes], infile: InputFile, has_faces: Callable[[Table], bool]) -> Table:
    infile.unit = "row"
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(stream.read()))
        tables = {
            name: Table(f"sheet {shown(name)}", chunked(_rows(book, name)))
            for name in _wanted(book.sheet_names, infile)
        }
    except CalamineError as error:
        raise infile.error(
            f"this is not a workbook that can be read ({error}). "
            "Unpack it if it is an archive, or save it again as xlsx or CSV."
        ) from None
    filled = [name for name, table in tables.items() if table.sample]
    likely = [name for name in filled if has_faces(tables[name])] or filled or list(tables)[:1]
    if len(likely) != 1:
        raise infile.error(
            f"the sheets {listed(map(shown, likely))} could each hold the throws. "
            "Choose one with --sheet."
        )
    if others := [name for name in filled if name not in likely]:
        infile.note(f"ignored the sheets without faces: {listed(map(shown, others))}.")
    return tables[likely[0]]


def _wanted(names: list[str], infile: InputFile) -> list[str]:
    asked = infile.options.sheet
    wanted = [name for name in names if asked is None or folded(name) == folded(asked)]
    if not wanted:
        raise infile.error(
            f"--sheet: there is no {shown(asked)}, only {listed(map(shown, names))}."
        )
    return wanted


def _rows(book: CalamineWorkbook, name: str) -> Iterator[Numbered]:
    # The library warns of a coming change to merged cells, which are not used here.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        rows = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
    for number, row in enumerate(rows, 1):
        yield number, [_text(cell) for cell in row]


def _text(cell: object) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
