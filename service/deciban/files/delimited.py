"""Text in which commas, semicolons, tabs or spaces separate the cells."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain, islice

from deciban.files.cells import Faces, is_missing, most
from deciban.files.input_file import InputFile
from deciban.files.rows import CHUNK, Chunk, Table
from deciban.files.text import Text

NOTHING = "\x1f"
"""A separator that no file uses, for a file with one column."""

_FORMS = {
    "\t": "cells between tabs",
    ";": "cells between semicolons",
    ",": "cells between commas",
    "|": "cells between bars",
}
_DECLARED = re.compile(r'"?sep=(.)"?\n', re.IGNORECASE)
_MARKED = re.compile(r"^ *(?:#|//|```|\|[ :]*---).*", re.MULTILINE)
_LABEL = re.compile(r"^( *[^ \n:]+): ", re.MULTILINE)
_STROKES = re.compile(r"[^|]+\|[| /]*")
_REMARK = re.compile(r" #(?: .*)?$", re.MULTILINE)


def delimited(text: Text, infile: InputFile, faces: Faces) -> Table:
    if declared := _DECLARED.match(text.head):
        separator, text.head = declared[1], text.head[declared.end() - 1 :]
    else:
        separator = _separator(text.head, faces)
    form = {**_FORMS, " ": "cells between spaces"}.get(separator, "text")
    return Table(form, _chunks(text, separator, infile), spaced=separator == " ")


def _separator(head: str, faces: Faces) -> str:
    """The one that lays bare the most faces. Spaces occur inside cells too, so they count less."""
    lines = [line[:2_000] for line in head.split("\n", 2_000)[:2_000] if line.strip()]
    lines = [line for line in lines if not _MARKED.match(line)][:200] or lines[:200]

    def score(separator: str) -> tuple[int, int]:
        rows = [cells for line in lines if len(cells := _split(line, separator)) > 1]
        return sum(cell in faces or faces.is_run(cell) for cell in chain(*rows)), len(rows)

    alone = sum(cell in faces or faces.is_run(cell) for cell in (x.strip('" ') for x in lines))
    # In `6 ||||` the bars are tally marks: nothing stands between them.
    strokes = [line.count("|") for line in lines if _STROKES.fullmatch(line)]
    marked = 2 * len(strokes) > len(lines) and (len(set(strokes)) > 1 or strokes[0] > 1)
    best = max((each for each in _FORMS if each != "|" or not marked), key=score)
    found, spaced = score(best)[0], score(" ")[0]
    if found and found >= alone and 2 * found >= spaced:
        return best
    if not alone and most(best in line for line in lines):
        return best
    return " " if spaced > alone else NOTHING


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = _LABEL.sub(r"\1 ", line)
    return next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True))


def _chunks(text: Text, separator: str, infile: InputFile) -> Iterator[Chunk]:
    blocks = (_without_comments(block, separator) for block in text.whole_lines())
    csv.field_size_limit(2**31 - 1)  # A line of faces without separators is one cell.
    reader = csv.reader(
        chain.from_iterable(map(io.StringIO, blocks)),
        delimiter=separator,
        skipinitialspace=True,
        strict=True,  # Or a stray quote would swallow the rows after it.
    )
    while True:
        rows: list[list[str]] = []
        first = reader.line_num + 1
        try:
            rows.extend(islice(reader, CHUNK))
        except csv.Error:
            line = first + sum(1 + "".join(row).count("\n") for row in rows)
            reason = 'a cell opens with a quote (") but does not end with one. Mend or remove it.'
            raise infile.error(reason, line) from None
        if not rows:
            return
        yield Chunk(rows, first)


def _without_comments(block: str, separator: str) -> str:
    """Comments become empty lines, so that lines keep their numbers."""

    def blanked(match: re.Match[str]) -> str:
        line = match[0].strip()
        # `#1,6` is a throw of the die #1, and `#N/A` is a spreadsheet's missing value.
        is_row = separator != " " and separator in line and re.match(r"#[^ #]", line)
        return match[0] if is_row or is_missing(line) else ""

    if separator == " ":
        block = _LABEL.sub(r"\1 ", block.replace("\t", " "))
    if '" ' in block and separator != " ":
        block = re.sub(rf'" +(?={re.escape(separator)}|\n|$)', '"', block)
    if any(mark in block for mark in ("#", "//", "```", "---")):
        block = _MARKED.sub(blanked, block)
        if separator in (" ", NOTHING):
            block = _REMARK.sub("", block)
    return block
