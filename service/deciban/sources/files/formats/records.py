"""The values in JSON Lines or in a JSON document, one at a time, each with its line."""

import json
import re
from collections.abc import Iterator
from itertools import islice

from deciban.errors import InputError
from deciban.protocol.parser import decode
from deciban.sources.files.formats.content import BLOCK, Text
from deciban.sources.files.input_file import InputFile, Record

MAX_VALUE = 32 * 2**20
_BETWEEN = re.compile(r"(?:[\s,]+|(?:#|//|```)[^\n]*)*+")
_OPENING = re.compile(r'\{\s*["}]|\[\s*(?:[]["{]|-?[\d.]+\s*[],])')


def is_json(head: str) -> bool:
    return bool(_OPENING.match(head, _next_place(head)))


def records(text: Text, infile: InputFile) -> Iterator[Record]:
    """An array stands for its items. Only JSON Lines can go on after a broken value."""
    first, _, rest = text.head[_next_place(text.head) :].partition("\n")
    is_lines = first.rstrip(", \t").endswith(("}", "]")) and bool(rest.strip())
    if first.startswith("["):
        is_lines = is_lines and first.count("[") == first.count("]")
    elif not is_lines:  # A first line that is cut short.
        is_lines = rest.startswith("{")
    return _lines(text) if is_lines else _document(text.blocks(), infile)


def _next_place(text: str, start: int = 0) -> int:
    """Past spaces, commas and comments."""
    return between.end() if (between := _BETWEEN.match(text, start)) else start


def _lines(text: Text) -> Iterator[Record]:
    for line, content in text.lines():
        content = content.strip().removesuffix(",")
        if content and not content.startswith(("#", "//", "```")):
            try:
                value = decode(content.encode())
            except InputError as error:
                value = error
            yield from ((line, each) for each in (value if isinstance(value, list) else [value]))


def _document(blocks: Iterator[str], infile: InputFile) -> Iterator[Record]:
    """It is read through a window, so that an array may be of any size."""
    window, start, end, line, is_inside, decoder = "", 0, 0, 1, False, json.JSONDecoder()
    while True:
        if len(window) - end < MAX_VALUE and (more := "".join(islice(blocks, MAX_VALUE // BLOCK))):
            window, start, end = window[start:] + more, 0, end - start
        place = _next_place(window, end)
        line, start = line + window.count("\n", start, place), place
        if start == len(window):
            break
        if window[start] == ("]" if is_inside else "["):
            is_inside, end = not is_inside, start + 1
            continue
        try:
            value, end = decoder.raw_decode(window, start)
        except (ValueError, RecursionError) as error:
            line += window.count("\n", start, getattr(error, "pos", start))
            reason = f"this is not JSON, or one value is past the limit of {MAX_VALUE >> 20} MiB"
            detail = getattr(error, "msg", "too deep or too long")
            raise infile.at(line, f"{reason} ({detail}). Mend the file there.") from None
        yield line, value
    if is_inside:
        raise infile.at(line, "the array is not closed; the file is cut short.")
