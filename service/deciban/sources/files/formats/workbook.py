"""The sheets of a workbook that hold the throws."""

import io
import zipfile
from collections.abc import Callable
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from deciban.errors import InputError, shown
from deciban.sources.files.cells import folded
from deciban.sources.files.formats.rows import Table, typed
from deciban.sources.files.input_file import InputFile
from deciban.sources.files.options import Doubt, Way
from deciban.words import listed

MAX_BYTES = 100 * 2**20
"""Unpacked. A workbook is held in memory."""


def sheets(
    stream: io.BufferedIOBase, infile: InputFile, is_value: Callable[[str], bool]
) -> dict[str, Table]:
    asked = [*infile.options.by_arm.values()] or [*infile.options.sheet]
    try:
        tables = _tables(stream.read(MAX_BYTES + 1), asked)
    except (CalamineError, zipfile.BadZipFile) as error:
        way = "Unpack it if it is an archive, or save it again as xlsx or CSV."
        raise InputError(f"this is not a workbook that can be read ({error}). {way}") from None
    if asked:
        return tables
    filled = [name for name, table in tables.items() if table.sample]
    likely = [n for n in filled if any(any(map(is_value, row)) for _, row in tables[n].sample)]
    likely = likely or filled
    if len(likely) > 1 and not infile.are_arms(likely):
        ways = [Way(f"the sheet {shown(name)} alone", {"sheet": [name]}) for name in likely[:12]]
        if infile.die:  # `ask` reads one table from a file.
            ways.insert(0, Way("all of those sheets", {"sheet": likely}))
        raise Doubt(f"the sheets {listed(map(shown, likely))} could each be the one.", *ways)
    if others := [name for name in filled if name not in likely]:
        infile.note(f"ignored the sheets without faces: {listed(map(shown, others))}.")
    return {name: tables[name] for name in likely}


def _tables(data: bytes, asked: list[str]) -> dict[str, Table]:
    size = len(data)
    if data.startswith(b"PK") and size <= MAX_BYTES:
        size = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
    if size > MAX_BYTES:
        raise InputError(f"a workbook is limited to {MAX_BYTES >> 20} MiB unpacked. Use CSV.")
    book, tables = CalamineWorkbook.from_filelike(io.BytesIO(data)), {}
    known = {folded(name): name for name in book.sheet_names}
    for wanted in asked or book.sheet_names:
        if not (name := known.get(folded(wanted))):
            only = listed(map(shown, book.sheet_names))
            raise InputError(f"there is no sheet {shown(wanted)}, only {only}.")
        rows = _rows(book, name, knows_merges=b"opendocument" not in data[:100])
        tables[name] = Table(f"sheet {shown(name)}", typed(rows))
    return tables


def _rows(book: CalamineWorkbook, name: str, *, knows_merges: bool) -> list[list[Any]]:
    """A label that is merged down over several rows is in each of them. A number stands once."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=knows_merges)
    rows: list[list[Any]] = sheet.to_python(False, preserve_errors=True)
    for (top, place), (bottom, _) in sheet.merged_cell_ranges if knows_merges else ():
        for row in rows[top + 1 : bottom + 1]:
            if place < len(row) and not isinstance(rows[top][place], int | float):
                row[place] = rows[top][place]
    return rows
