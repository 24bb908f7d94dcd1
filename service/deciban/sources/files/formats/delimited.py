"""Text in which commas, semicolons, tabs or spaces separate the cells."""

import csv
import io
import re
from collections import deque
from collections.abc import Callable, Iterator
from functools import cache
from itertools import chain

from deciban.sources.files.cells import is_missing, most
from deciban.sources.files.formats.content import MAX_LINE, Text
from deciban.sources.files.formats.rows import Chunk, Numbered, Table, chunked
from deciban.sources.files.input_file import InputFile
from deciban.sources.files.options import Mark

NOTHING = "\x1f"
"""A separator that no file uses, for a file with one column."""
MANY_LINES = 20_000
UNCLOSED = 'a cell opens with a quote (") but does not end with one. Mend or remove it.'

_SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}
_DECLARED = re.compile(r'"?sep=(.)"?\n', re.IGNORECASE)
_MARKED = re.compile(r"^ *(?:#|//|```|\|[ :]*---|:?---+:? *\|).*", re.MULTILINE)
_LABEL = re.compile(r'^ *([^\n:,;\t|"]{1,200}): +', re.MULTILINE)
_ONE_NUMBER = re.compile(r" *[+-]?\d+(,\d+)? *")
_REMARK = re.compile(r" #(?: .*)?$", re.MULTILINE)


def delimited(text: Text, infile: InputFile, is_value: Callable[[str], bool]) -> Table:
    lines = [line[:2_000] for line in text.head.split("\n", 2_000)[:2_000] if line.strip()]
    lines = [line for line in lines if not _MARKED.match(line)][:200] or lines[:200]
    labelled = most(bool(_LABEL.match(line)) for line in lines)
    # Under a header of one name, `74,03` is one value, if the model takes such values.
    are_numbers = [bool(_ONE_NUMBER.fullmatch(line)) for line in lines]
    is_one_column = lines[1:] and "," not in lines[0] and all(are_numbers[1:])
    is_one_column = is_one_column and all(map(is_value, lines[1:]))
    if declared := _DECLARED.match(text.head):
        separator, text.head = declared[1], text.head[declared.end() - 1 :]
    elif is_one_column or (infile.options.decimal is Mark.COMMA and most(are_numbers)):
        separator = NOTHING
    elif labelled:
        separator = _separator([_LABEL.sub("", line) for line in lines], is_value)
        separator = " " if separator in (NOTHING, "|") else separator
    else:
        separator = _separator(lines, is_value)
    infile.separator = separator
    blocks = (_tidied(block, separator, labelled) for block in text.whole_lines())
    form = f"cells between {_SEPARATORS[separator]}" if separator in _SEPARATORS else "text"
    return Table(form, _chunks(blocks, separator, infile), False, separator == " ", labelled)


def _separator(lines: list[str], is_value: Callable[[str], bool]) -> str:
    """The one that lays bare the most values. Spaces occur inside cells too, so they count less."""

    @cache
    def score(separator: str) -> tuple[int, int]:
        rows = [cells for line in lines if len(cells := _split(line, separator)) > 1]
        return sum(map(is_value, chain(*rows))), len(rows)

    alone, best = sum(is_value(line.strip('" ')) for line in lines), max("\t;,|", key=score)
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
    line, left = 1, deque[str]()

    def lines() -> Iterator[str]:
        """Of a block, and of the next too if a quoted cell goes on into it."""
        nonlocal line
        while left or (block := next(blocks, "")):
            left.extend(() if left else io.StringIO(block))
            line += 1
            yield left.popleft()

    def rows() -> Iterator[Numbered]:
        # If it were not strict, a stray quote would swallow the rows after it.
        reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=True)
        try:
            while left:
                yield (first := line), next(reader)
        except csv.Error:
            raise infile.at(first, UNCLOSED) from None

    csv.field_size_limit(MAX_LINE)  # A line of faces without separators is one cell.
    for block in blocks:
        if line > MANY_LINES and block:
            from deciban.sources.files.formats.arrow import grid_of  # Few files need its library.

            if grid := grid_of(block, line, separator):
                line += grid.height
                yield grid
                continue
        left.extend(io.StringIO(block))
        yield from chunked(rows())


def _tidied(block: str, separator: str, labelled: bool) -> str:
    """Comments become empty lines, so that lines keep their numbers."""

    def blanked(match: re.Match[str]) -> str:
        line = match[0].strip()
        # `#1,6` is a throw of the die #1, and `#N/A` is a spreadsheet's missing value.
        is_row = separator != " " and separator in line and re.match(r"#[^ #]", line)
        return match[0] if is_row or is_missing(line) else ""

    if separator == " ":
        block = block.replace("\t", " ")
    elif '"' in block:
        block = re.sub(rf'" +(?={re.escape(separator)}|\n|$)', '"', block)
    if any(mark[0] in block and mark in block for mark in ("#", "//", "```", "---")):
        block = _MARKED.sub(blanked, block)
        block = _REMARK.sub("", block) if separator in (" ", NOTHING) else block
    return _LABEL.sub(lambda label: f'"{label[1]}"{separator}', block) if labelled else block
