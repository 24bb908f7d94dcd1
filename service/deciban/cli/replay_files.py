"""Opens the files of a replay, and shows how far it has come."""

import io
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import cast

from deciban.errors import InputError
from deciban.files.cells import folded
from deciban.files.formats import read
from deciban.files.input_file import InputFile
from deciban.files.options import Options
from deciban.present.terminal import say
from deciban.protocol.commands import MAX_NAME
from deciban.tracking.outcome import Outcome
from deciban.tracking.tracker import Tracker

LONG = 2 * 2**20
"""A file of this many bytes gets a progress bar."""


def read_files(
    paths: Sequence[str],
    tracker: Tracker,
    options: Options,
    recorder: Callable[[str, str], Callable[[Outcome], None]] | None = None,
) -> None:
    """`recorder` gives, for a file's path and label, whatever is to be told of its throws."""
    spellings: dict[str, str] = {}
    stems = Counter(map(_stem, paths))
    seen = set()
    for path in paths:
        if (place := os.path.realpath(path)) in seen:
            raise InputError(f"{path} is given twice, so its throws would count twice.")
        seen.add(place)
        label = "standard input" if path == "-" else _text(path)
        die = _text(_stem(path) if stems[_stem(path)] == 1 else path)[-MAX_NAME:]
        tracker.observers += (own := [recorder(path, label)] if recorder else [])
        with _opened(path) as stream:
            read(stream, InputFile(label, die, tracker, options, say, bool(recorder), spellings))
        tracker.observers = [each for each in tracker.observers if each not in own]
    _warn_of_twins(tracker)


def _warn_of_twins(dice: Iterable[str]) -> None:
    """On the bus, and so in JSON, ids are exact: a slip in one makes a second die."""
    firsts: dict[str, str] = {}
    for die in dice:
        if (first := firsts.setdefault(folded(die).strip(".,;:"), die)) != die:
            say(f"{first!a} and {die!a} look alike, but count as two dice.")
            return


def _stem(path: str) -> str:
    name = Path(path)
    return (
        "stdin" if path == "-" else Path(name.stem if name.suffix.lower() == ".gz" else name).stem
    )


def _text(path: str) -> str:
    """A file's name may be any bytes."""
    return path.encode(errors="surrogateescape").decode(errors="replace")


@contextmanager
def _opened(path: str) -> Iterator[io.BufferedReader]:
    with ExitStack() as stack:
        try:
            stream = sys.stdin.buffer if path == "-" else stack.enter_context(Path(path).open("rb"))
        except OSError as error:
            raise InputError(f"{_text(path)}: {error.strerror}. Check the file's name.") from None
        size = os.fstat(stream.fileno()).st_size
        if size >= LONG and sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import Progress

            console = Console(stderr=True, soft_wrap=True)
            bar = stack.enter_context(Progress(console=console, transient=True))
            counted = bar.wrap_file(stream, size, description="Reading")
            stream = io.BufferedReader(cast(io.RawIOBase, counted))
        yield cast(io.BufferedReader, stream)
