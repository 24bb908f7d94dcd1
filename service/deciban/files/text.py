"""A file's bytes as text, a block at a time."""

import codecs
import io
from collections.abc import Iterator
from itertools import chain
from typing import IO

from deciban.errors import InputError, shown
from deciban.files.input_file import InputFile

BLOCK = 2**18


class Text:
    """Can be read once. Every kind of line end comes as a newline."""

    def __init__(self, stream: IO[bytes], infile: InputFile) -> None:
        self._rest = _decoded(stream, infile)
        self.head = next(self._rest, "").removeprefix("\N{BYTE ORDER MARK}")
        """The first block, for guessing what the file is."""

    def blocks(self) -> Iterator[str]:
        return chain([self.head], self._rest)

    def whole_lines(self) -> Iterator[str]:
        """Blocks that each end where a line does."""
        begun: list[str] = []
        for block in self.blocks():
            whole, end, rest = block.rpartition("\n")
            if end:
                yield "".join([*begun, whole, end])
                begun.clear()
            begun.append(rest)
        yield "".join(begun)

    def lines(self) -> Iterator[tuple[int, str]]:
        return enumerate(chain.from_iterable(map(io.StringIO, self.whole_lines())), 1)


def _decoded(stream: IO[bytes], infile: InputFile) -> Iterator[str]:
    encoding = infile.options.encoding
    try:
        "".encode(encoding)
    except (LookupError, UnicodeError):
        raise InputError(
            f"--encoding: {shown(encoding)} is not a text encoding. Try cp1252 or utf-16."
        ) from None
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    line, data = 1, b"start"
    while data:
        data = stream.read(BLOCK)
        try:
            block = decoder.decode(data, final=not data)
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line += error.object.count(b"\n", 0, error.start)
            raise infile.error(
                f"this is not {encoding.upper()} text. Name the file's encoding with --encoding, "
                "such as cp1252 (Excel's CSV) or utf-16 (its Unicode text).",
                line,
            ) from None
        line += block.count("\n")
        yield block
