"""The one way from bytes to rows. A file's content says what it is, whatever its name."""

import contextlib
import gzip
import io
import os
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, cast

from deciban.errors import InputError
from deciban.sources.files.formats.frames import parquet
from deciban.sources.files.formats.rows import Table
from deciban.sources.files.formats.text import Text
from deciban.sources.files.input_file import InputFile

LONG = 2 * 2**20
"""A file of this many bytes gets a progress bar."""
_GZIP, _PARQUET, _WORKBOOKS = b"\x1f\x8b", b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_NOT_READ = {
    "XML or HTML": re.compile(rb"(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table|testsuite)", re.I),
    "PDF": re.compile(rb"%PDF"),
    "SQLite": re.compile(rb"SQLite format"),
}


def label_of(path: str) -> str:
    """A file's name may be any bytes."""
    text = path.encode(errors="surrogateescape").decode(errors="replace")
    return "standard input" if path == "-" else text


@contextmanager
def opened(path: str) -> Iterator[io.BufferedReader]:
    with ExitStack() as stack:
        try:
            stream = sys.stdin.buffer if path == "-" else stack.enter_context(Path(path).open("rb"))
        except OSError as error:
            raise InputError(
                f"{label_of(path)}: {error.strerror}. Check the file's name."
            ) from None
        if not stream.seekable():  # A question is tried on the whole of it.
            shutil.copyfileobj(stream, spool := stack.enter_context(tempfile.TemporaryFile()))
            spool.seek(0)
            stream = spool
        size = os.fstat(stream.fileno()).st_size
        if size >= LONG and sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import Progress

            console = Console(stderr=True, soft_wrap=True)
            bar = stack.enter_context(Progress(console=console, transient=True))
            counted = bar.wrap_file(stream, size, description="Reading")
            stream = io.BufferedReader(cast(io.RawIOBase, counted))
        yield cast(io.BufferedReader, stream)


@contextlib.contextmanager
def unpacked(
    stream: io.BufferedReader, infile: InputFile, is_value: Callable[[str], bool]
) -> Iterator[Text | dict[str, Table]]:
    """Its text; or its tables, by name. `is_value` tells a sheet of data from one of notes."""
    try:
        source = gzip.GzipFile(fileobj=stream) if stream.peek(2).startswith(_GZIP) else stream
        start, data = source.peek(64)[:64], cast(IO[bytes], source)
        for kind, mark in _NOT_READ.items():
            if mark.match(start):
                raise infile.error(f"this is {kind}, which is not read. Save its table as CSV.")
        if start.startswith(_WORKBOOKS):
            from deciban.sources.files.formats.workbook import sheets  # Few files need its library.

            yield sheets(data, infile, is_value)
        elif start.startswith(_PARQUET):
            yield {"": parquet(data, infile)}
        else:
            yield Text(data, infile)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise infile.error(f"the gzip data is damaged ({error}). Copy the file again.") from None
