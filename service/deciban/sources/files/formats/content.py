"""The one way from bytes to text or tables. A file's content says what it is, not its name."""

import codecs
import gzip
import io
import json
import os
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from deciban.errors import InputError, shown
from deciban.sources.files.formats.rows import Table
from deciban.sources.files.input_file import InputFile

BLOCK, MAX_LINE = 2**20, 10_000_000
LONG = 2 * 2**20
"""A file of this many bytes gets a progress bar."""
_GZIP, _PARQUET, _WORKBOOKS = b"\x1f\x8b", b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_NOT_READ = {
    "XML or HTML": re.compile(rb"(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table|testsuite)", re.I),
    "PDF": re.compile(rb"%PDF"),
    "SQLite": re.compile(rb"SQLite format"),
}


class Text:
    """Can be read once. Every kind of line end comes as a newline."""

    def __init__(self, stream: io.BufferedIOBase, infile: InputFile) -> None:
        self._rest = _decoded(stream, infile)
        self.head = next(self._rest, "").removeprefix("\N{BYTE ORDER MARK}")
        """The first block, for telling what the file is."""

    def blocks(self) -> Iterator[str]:
        return chain([self.head], self._rest)

    def whole_lines(self) -> Iterator[str]:
        """Blocks that each end where a line does."""
        begun = ""
        for block in self.blocks():
            if len(begun) + len(block.partition("\n")[0]) > MAX_LINE:
                raise InputError(f"a line is limited to {MAX_LINE:,} characters. Split it.")
            whole, end, begun = (begun + block).rpartition("\n")
            if end:
                yield whole + end
        yield begun

    def lines(self) -> Iterator[tuple[int, str]]:
        return enumerate(chain.from_iterable(map(io.StringIO, self.whole_lines())), 1)


def label_of(path: str) -> str:
    """A file's name may be any bytes."""
    text = path.encode(errors="surrogateescape").decode(errors="replace")
    return "standard input" if path == "-" else text


@contextmanager
def opened(path: str) -> Iterator[io.BufferedReader]:
    with ExitStack() as stack:
        stream: Any = sys.stdin.buffer
        try:
            stream = stream if path == "-" else stack.enter_context(Path(path).open("rb"))
        except OSError as error:
            reason = f"{label_of(path)}: {error.strerror}. Check the file's name."
            raise InputError(reason) from None
        if not stream.seekable():  # A question is tried on the whole of it.
            piped, stream = stream, stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(piped, stream)
            stream.seek(0)
        size = os.fstat(stream.fileno()).st_size
        if size >= LONG and sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import Progress

            bar = Progress(console=Console(stderr=True, soft_wrap=True), transient=True)
            counted: Any = stack.enter_context(bar).wrap_file(stream, size, description="Reading")
            stream = io.BufferedReader(counted)
        yield stream


@contextmanager
def unpacked(
    stream: io.BufferedReader, infile: InputFile, is_value: Callable[[str], bool]
) -> Iterator[Text | dict[str, Table]]:
    """Its text; or its tables, by name. `is_value` tells a sheet of data from one of notes."""
    try:
        source = gzip.GzipFile(fileobj=stream) if stream.peek(2).startswith(_GZIP) else stream
        start = source.peek(64)[:64]
        for kind, mark in _NOT_READ.items():
            if mark.match(start):
                raise InputError(f"this is {kind}, which is not read. Save its table as CSV.")
        if start.startswith(_WORKBOOKS):
            from deciban.sources.files.formats.workbook import sheets  # Few files need its library.

            infile.unit = "row"
            yield sheets(source, infile, is_value)
        elif start.startswith(_PARQUET):
            from deciban.sources.files.formats.arrow import parquet

            infile.unit = "row"
            yield {"": parquet(source)}
        else:
            yield Text(source, infile)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"the gzip data is damaged ({error}). Copy the file again.") from None


def _decoded(stream: io.BufferedIOBase, infile: InputFile) -> Iterator[str]:
    line, data = 1, stream.read(BLOCK)
    encoding = infile.options.encoding or json.detect_encoding(data)  # By its byte order mark.
    try:
        "".encode(encoding)
    except (LookupError, UnicodeError):
        reason = f"--encoding: {shown(encoding)} is not a text encoding. Try cp1252 or utf-16."
        raise InputError(reason) from None
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    while data:
        following = stream.read(BLOCK)
        try:
            block = decoder.decode(data, final=not following)
        except UnicodeError as error:
            line += data.count(b"\n", 0, getattr(error, "start", 0))
            way = "Name the file's encoding with --encoding, such as cp1252 for Excel's CSV."
            raise infile.at(line, f"this is not {encoding.upper()} text. {way}") from None
        line, data = line + block.count("\n"), following
        yield block
