"""Text in which commas, semicolons, tabs or spaces separate the cells."""

import csv
import io
import re
from collections import deque
from collections.abc import Callable, Iterator
from functools import cache
from itertools import chain

from deciban.sources.files.cells import is_missing, most
from deciban.sources.files.formats.rows import Chunk, Numbered, Table, chunked
from deciban.sources.files.formats.text import MAX_LINE, Text
from deciban.sources.files.input_file import InputFile
from deciban.sources.files.options import Mark

NOTHING = "\x1f"
"""A separator that no file uses, for a file with one column."""
LONG = 20_000
"""Lines."""
UNCLOSED = 'a cell opens with a quote (") but does not end with one. Mend or remove it.'

_FORMS = {
    "\t": "cells between tabs",
    ";": "cells between semicolons",
    ",": "cells between commas",
    "|": "cells between bars",
}
_DECLARED = re.compile(r'"?sep=(.)"?\n', re.IGNORECASE)
_MARKED = re.compile(r"^ *(?:#|//|```|\|[ :]*---|:?---+:? *\|).*", re.MULTILINE)
_LABEL = re.compile(r'^ *([^\n:,;\t|"]{1,200}): +', re.MULTILINE)
_ONE_NUMBER = re.compile(r" *[+-]?\d+(,\d+)? *")
_STROKES = re.compile(r"[^|]+\|[| /]*")
_REMARK = re.compile(r" #(?: .*)?$", re.MULTILINE)


def delimited(text: Text, infile: InputFile, is_value: Callable[[str], bool]) -> Table:
    lines = [line[:2_000] for line in text.head.split("\n", 2_000)[:2_000] if line.strip()]
    lines = [line for line in lines if not _MARKED.match(line)][:200] or lines[:200]
    labelled = most(bool(_LABEL.match(line)) for line in lines)
    if declared := _DECLARED.match(text.head):
        separator, text.head = declared[1], text.head[declared.end() - 1 :]
    elif (
        infile.options.decimal is Mark.COMMA and most(bool(_ONE_NUMBER.fullmatch(e)) for e in lines)
    ) or (len(lines) > 1 and "," not in lines[0] and _are_single_numbers(lines, is_value)):
        separator = NOTHING
    elif labelled:
        separator = _separator([_LABEL.sub("", line) for line in lines], is_value)
        separator = " " if separator in (NOTHING, "|") else separator
    else:
        separator = _separator(lines, is_value)
    infile.separator = separator
    blocks = (_tidied(block, separator, labelled) for block in text.whole_lines())
    form = {**_FORMS, " ": "cells between spaces"}.get(separator, "text")
    return Table(form, _chunks(blocks, separator, infile), False, separator == " ", labelled)


def _are_single_numbers(lines: list[str], is_value: Callable[[str], bool]) -> bool:
    """Under a header of one name, `74,03` is one value, if the model takes such values."""
    return all(_ONE_NUMBER.fullmatch(line) and is_value(line) for line in lines[1:])


def _separator(lines: list[str], is_value: Callable[[str], bool]) -> str:
    """The one that lays bare the most values. Spaces occur inside cells too, so they count less."""

    @cache
    def score(separator: str) -> tuple[int, int]:
        rows = [cells for line in lines if len(cells := _split(line, separator)) > 1]
        return sum(map(is_value, chain(*rows))), len(rows)

    alone = sum(is_value(line.strip('" ')) for line in lines)
    # In `6 ||||` the bars are tally marks: nothing stands between them.
    strokes = [line.count("|") for line in lines if _STROKES.fullmatch(line)]
    marked = 2 * len(strokes) > len(lines) and (len(set(strokes)) > 1 or strokes[0] > 1)
    best = max((each for each in _FORMS if each != "|" or not marked), key=score)
    found, spaced = score(best)[0], score(" ")[0]
    # Notes beside a column of throws must not make titles of its first rows.
    noted = sum(is_value(_split(line, best)[0]) and not is_value(line) for line in lines)
    if found and (found >= alone or noted > 1) and 2 * found >= spaced:
        return best
    if not alone and most(best in line for line in lines):
        return best
    return " " if spaced > alone else NOTHING


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True)) or [""]


def _chunks(blocks: Iterator[str], separator: str, infile: InputFile) -> Iterator[Chunk]:
    line = 1

    def rows(lines: deque[str]) -> Iterator[Numbered]:
        """Of a block, and of the next too if a quoted cell goes on into it."""
        nonlocal line

        def more() -> Iterator[str]:
            while lines or (block := next(blocks, "")):
                lines.extend(() if lines else io.StringIO(block))
                yield lines.popleft()

        # If it were not strict, a stray quote would swallow the rows after it.
        reader = csv.reader(more(), delimiter=separator, skipinitialspace=True, strict=True)
        first = line
        while lines:
            try:
                yield line, next(reader)
            except csv.Error:
                raise infile.error(UNCLOSED, line) from None
            line = first + reader.line_num

    csv.field_size_limit(MAX_LINE)  # A line of faces without separators is one cell.
    for block in blocks:
        if line > LONG and block:
            from deciban.sources.files.formats.grids import grid_of  # Few files need its library.

            if grid := grid_of(block, line, separator):
                line += grid.height
                yield grid
                continue
        yield from chunked(rows(deque(io.StringIO(block))))


def _tidied(block: str, separator: str, labelled: bool) -> str:
    """Comments become empty lines, so that lines keep their numbers."""

    def blanked(match: re.Match[str]) -> str:
        line = match[0].strip()
        # `#1,6` is a throw of the die #1, and `#N/A` is a spreadsheet's missing value.
        is_row = separator != " " and separator in line and re.match(r"#[^ #]", line)
        return match[0] if is_row or is_missing(line) else ""

    if separator == " ":
        block = block.replace("\t", " ")
    if '" ' in block and separator != " ":
        block = re.sub(rf'" +(?={re.escape(separator)}|\n|$)', '"', block)
    if any(mark[0] in block and mark in block for mark in ("#", "//", "```", "---")):
        block = _MARKED.sub(blanked, block)
        if separator in (" ", NOTHING):
            block = _REMARK.sub("", block)
    return _LABEL.sub(lambda label: f'"{label[1]}"{separator}', block) if labelled else block
