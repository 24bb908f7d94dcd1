"""The values in JSON Lines or in a JSON document, one at a time, each with its line."""

import json
import re
from collections.abc import Iterator

from deciban.errors import InputError
from deciban.protocol.parser import decode
from deciban.sources.files.formats.text import BLOCK, Text
from deciban.sources.files.input_file import InputFile

MAX_VALUE = 32 * 2**20

Record = tuple[int, object]
"""A line, and its value or the InputError that says why it has none."""

_PREAMBLE = re.compile(r"(?:\s+|(?:#|//|```)[^\n]*)*+")
_OPENING = re.compile(r'\{\s*["}]|\[\s*(?:[]["{]|-?[\d.]+\s*[],])')
_BETWEEN = re.compile(r"[\s,]*")


def is_json(head: str) -> bool:
    return bool(_OPENING.match(head, _start(head)))


def records(text: Text, infile: InputFile) -> Iterator[Record]:
    """An array stands for its items. Only JSON Lines can go on after a broken value."""
    first, _, rest = text.head[_start(text.head) :].partition("\n")
    is_lines = first.rstrip(", \t").endswith(("}", "]")) and bool(rest.strip())
    if first.startswith("["):
        is_lines = is_lines and first.count("[") == first.count("]")
    elif not is_lines:  # A first line that is cut short.
        is_lines = rest.startswith("{")
    return _lines(text) if is_lines else _Document(text, infile).values()


def _start(head: str) -> int:
    match = _PREAMBLE.match(head)
    return match.end() if match else 0


def _lines(text: Text) -> Iterator[Record]:
    for line, content in text.lines():
        content = content.strip().removesuffix(",")
        if not content or content.startswith(("#", "//", "```")):
            continue
        try:
            value = decode(content.encode())
        except InputError as error:
            value = error
        for item in value if isinstance(value, list) else [value]:
            yield line, item


class _Document:
    """JSON that ignores line ends, read through a window so that an array may be of any size."""

    def __init__(self, text: Text, infile: InputFile) -> None:
        self._blocks, self._infile = text.blocks(), infile
        self._window, self._at, self._line = "", 0, 1
        self._decode = json.JSONDecoder().raw_decode

    def values(self) -> Iterator[Record]:
        inside = False
        self._fill()
        self._move(_start(self._window))
        while letter := self._next_letter():
            if letter == ("]" if inside else "["):
                inside = not inside
                self._move(self._at + 1)
            elif letter == "`" and not inside:
                return
            else:
                yield self._line, self._value()
        if inside:
            raise self._infile.error("the array is not closed; the file is cut short.", self._line)

    def _next_letter(self) -> str:
        while True:
            self._fill()
            between = _BETWEEN.match(self._window, self._at)
            if not between or between.end() == self._at:
                return self._window[self._at : self._at + 1]
            self._move(between.end())

    def _value(self) -> object:
        try:
            try:
                value, end = self._decode(self._window, self._at)
            except ValueError:
                self._fill(MAX_VALUE)
                value, end = self._decode(self._window, self._at)
        except (ValueError, RecursionError) as error:
            self._move(getattr(error, "pos", self._at))
            raise self._infile.error(
                f"this is not JSON, or one value is past the limit of {MAX_VALUE >> 20} MiB "
                f"({getattr(error, 'msg', 'too deep or too long')}). Mend the file there.",
                self._line,
            ) from None
        self._move(end)
        return value

    def _fill(self, size: int = BLOCK) -> None:
        more, missing = [], size - len(self._window) + self._at
        while missing > 0 and (block := next(self._blocks, None)) is not None:
            more.append(block)
            missing -= len(block)
        if more:
            self._window, self._at = "".join([self._window[self._at :], *more]), 0

    def _move(self, to: int) -> None:
        self._line += self._window.count("\n", self._at, to)
        self._at = to
