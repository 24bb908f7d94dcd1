"""A file's bytes as text, a block at a time."""

import codecs
import io
import json
from collections.abc import Iterator
from itertools import chain
from typing import IO

from deciban.errors import InputError, shown
from deciban.sources.files.input_file import InputFile

BLOCK = 2**18
MAX_LINE = 10_000_000


class Text:
    """Can be read once. Every kind of line end comes as a newline."""

    def __init__(self, stream: IO[bytes], infile: InputFile) -> None:
        self._rest, self._infile = _decoded(stream, infile), infile
        self.head = next(self._rest, "").removeprefix("\N{BYTE ORDER MARK}")
        """The first block, for telling what the file is."""

    def blocks(self) -> Iterator[str]:
        return chain([self.head], self._rest)

    def whole_lines(self) -> Iterator[str]:
        """Blocks that each end where a line does."""
        begun: list[str] = []
        for block in self.blocks():
            whole, end, rest = block.rpartition("\n")
            if sum(map(len, begun)) + len(block.partition("\n")[0]) > MAX_LINE:
                raise self._infile.error(f"a line is limited to {MAX_LINE:,} characters. Split it.")
            if end:
                yield "".join([*begun, whole, end])
                begun.clear()
            begun.append(rest)
        yield "".join(begun)

    def lines(self) -> Iterator[tuple[int, str]]:
        return enumerate(chain.from_iterable(map(io.StringIO, self.whole_lines())), 1)


def _decoded(stream: IO[bytes], infile: InputFile) -> Iterator[str]:
    line, data = 1, stream.read(BLOCK)
    encoding = infile.options.encoding or json.detect_encoding(data)  # By its byte order mark.
    try:
        "".encode(encoding)
    except (LookupError, UnicodeError):
        raise InputError(
            f"--encoding: {shown(encoding)} is not a text encoding. Try cp1252 or utf-16."
        ) from None
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    while data:
        following = stream.read(BLOCK)
        try:
            block = decoder.decode(data, final=not following)
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line += error.object.count(b"\n", 0, error.start)
            raise infile.error(
                f"this is not {encoding.upper()} text. Name the file's encoding with --encoding, "
                "such as cp1252 for Excel's CSV.",
                line,
            ) from None
        line, data = line + block.count("\n"), following
        yield block
