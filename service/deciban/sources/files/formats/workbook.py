"""The sheets of a workbook that hold the throws."""

import io
import warnings
import zipfile
from collections.abc import Callable
from typing import IO

from python_calamine import CalamineError, CalamineWorkbook

from deciban.errors import shown
from deciban.sources.files.cells import folded
from deciban.sources.files.formats.rows import Table, typed
from deciban.sources.files.input_file import InputFile
from deciban.sources.files.options import Doubt, Way
from deciban.words import listed

MAX_BYTES = 100 * 2**20
"""Unpacked. A workbook is held in memory."""


def sheets(
    stream: IO[bytes], infile: InputFile, is_value: Callable[[str], bool]
) -> dict[str, Table]:
    infile.unit = "row"
    try:
        book = CalamineWorkbook.from_filelike(_whole(stream, infile))
        tables = {name: _table(book, name) for name in _wanted(book.sheet_names, infile)}
    except (CalamineError, zipfile.BadZipFile) as error:
        raise infile.error(
            f"this is not a workbook that can be read ({error}). "
            "Unpack it if it is an archive, or save it again as xlsx or CSV."
        ) from None
    if _asked(infile):
        return tables
    filled = [name for name, table in tables.items() if table.sample]
    likely = [n for n in filled if any(any(map(is_value, row)) for _, row in tables[n].sample)]
    likely = likely or filled
    if infile.are_arms(likely):
        return {name: tables[name] for name in likely}
    if len(likely) > 1:
        ways = [Way(f"the sheet {shown(name)} alone", {"sheet": [name]}) for name in likely[:12]]
        if infile.die:  # `ask` reads one table from a file.
            ways.insert(0, Way("all of those sheets", {"sheet": likely}))
        reason = f"the sheets {listed(map(shown, likely))} could each be the one."
        raise Doubt(str(infile.error(reason)), ways)
    if others := [name for name in filled if name not in likely]:
        infile.note(f"ignored the sheets without faces: {listed(map(shown, others))}.")
    return {name: tables[name] for name in likely}


def _whole(stream: IO[bytes], infile: InputFile) -> io.BytesIO:
    data = stream.read(MAX_BYTES + 1)
    size = len(data)
    if data.startswith(b"PK") and size <= MAX_BYTES:
        size = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
    if size > MAX_BYTES:
        raise infile.error(
            f"a workbook is limited to {MAX_BYTES >> 20} MiB unpacked. Save it as CSV."
        )
    return io.BytesIO(data)


def _asked(infile: InputFile) -> list[str]:
    return [each.partition("=")[2] for each in infile.options.arm] or [*infile.options.sheet]


def _wanted(names: list[str], infile: InputFile) -> list[str]:
    known = {folded(name): name for name in names}
    for asked in _asked(infile):
        if folded(asked) not in known:
            raise infile.error(
                f"there is no sheet {shown(asked)}, only {listed(map(shown, names))}."
            )
    return [known[folded(asked)] for asked in _asked(infile)] or names


def _table(book: CalamineWorkbook, name: str) -> Table:
    # The library warns of a coming change to merged cells, which are not used here.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        sheet = book.get_sheet_by_name(name)
    return Table(f"sheet {shown(name)}", typed(sheet.to_python(False, preserve_errors=True)))
