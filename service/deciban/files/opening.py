"""Opens a file by its name, and shows how far a long one has come."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import cast

from deciban.errors import InputError

LONG = 2 * 2**20
"""A file of this many bytes gets a progress bar."""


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
        size = os.fstat(stream.fileno()).st_size
        if size >= LONG and sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import Progress

            console = Console(stderr=True, soft_wrap=True)
            bar = stack.enter_context(Progress(console=console, transient=True))
            counted = bar.wrap_file(stream, size, description="Reading")
            stream = io.BufferedReader(cast(io.RawIOBase, counted))
        yield cast(io.BufferedReader, stream)
