"""A table's rows, a chunk at a time, each able to name its line."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, islice

from deciban.sources.files.cells import Row, is_blank

CHUNK = 500
"""Rows in a chunk: enough to keep loops in C, and too few to wake the garbage collector."""
MOST_CELLS = 200_000
"""In a chunk or a sample, unless a few rows have more."""

Numbered = tuple[int, Row]


@dataclass
class Chunk:
    rows: Sequence[Row]
    lines: Sequence[int] | int
    """Each row's line; or the first one's, where the rest can be counted when they are needed."""

    def numbered(self) -> list[Numbered]:
        """The rows that hold anything, with their lines."""
        lines: Iterable[int]
        if isinstance(self.lines, int):
            heights = (1 + "".join(row).count("\n") for row in self.rows)
            lines = accumulate(heights, initial=self.lines)
        else:
            lines = self.lines
        return [pair for pair in zip(lines, self.rows, strict=False) if not is_blank(pair[1])]


def chunked(rows: Iterable[Numbered]) -> Iterator[Chunk]:
    rows = iter(rows)
    for first in rows:
        part = [first, *islice(rows, min(CHUNK - 1, MOST_CELLS // (1 + len(first[1]))))]
        yield Chunk([row for _, row in part], [line for line, _ in part])


def typed(rows: Iterable[Iterable[object]], first: int = 1) -> Iterator[Chunk]:
    """From cells that are numbers and the like, as a workbook's are."""
    return chunked(enumerate(([*map(_text, row)] for row in rows), first))


def _text(cell: object) -> str:
    if cell is None or (isinstance(cell, float) and cell != cell):
        return ""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


@dataclass
class Table:
    """Can be read once."""

    form: str
    """How it is stored, in the user's words."""
    _rest: Iterator[Chunk]
    headed: bool = False
    """Whether its first row is surely the header."""
    spaced: bool = False
    """Whether spaces separate the cells, so that a title falls into cells too."""
    labelled: bool = False
    """Whether its lines begin like `red:`."""

    def __post_init__(self) -> None:
        self.sample: list[Numbered] = []
        """The first rows that hold anything."""
        cells = 0
        while len(self.sample) < (CHUNK // 2 if cells < MOST_CELLS else 3) and (
            chunk := next(self._rest, None)
        ):
            self.sample += chunk.numbered()
            cells += sum(map(len, chunk.rows))

    def chunks(self, start: int) -> Iterator[tuple[Chunk, bool]]:
        """From the sample's row `start` on, with whether each is the last to hold anything."""
        chunks = chain(chunked(self.sample[start:]), self._rest)
        filled = (chunk for chunk in chunks if not all(map(is_blank, chunk.rows)))
        chunk = next(filled, None)
        while chunk:
            following = next(filled, None)
            yield chunk, following is None
            chunk = following
