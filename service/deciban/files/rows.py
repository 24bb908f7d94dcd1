"""A table's rows, a chunk at a time, each able to name its line."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, islice

from deciban.files.cells import Row, is_blank

CHUNK = 500
"""Rows in a chunk: enough to keep loops in C, and too few to wake the garbage collector."""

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
    while part := list(islice(rows, CHUNK)):
        yield Chunk([row for _, row in part], [line for line, _ in part])


class Table:
    """Can be read once."""

    def __init__(self, form: str, chunks: Iterable[Chunk], *, spaced: bool = False) -> None:
        self.form = form
        """How it is stored, in the user's words."""
        self.spaced = spaced
        """Whether spaces separate the cells, so that a title falls into cells too."""
        self._rest = iter(chunks)
        self.sample: list[Numbered] = []
        """The first rows that hold anything."""
        while len(self.sample) < CHUNK // 2 and (chunk := next(self._rest, None)):
            self.sample += chunk.numbered()

    def chunks(self, start: int) -> Iterator[tuple[Chunk, bool]]:
        """From the sample's row `start` on, with whether each is the last to hold anything."""
        chunks = chain(chunked(self.sample[start:]), self._rest)
        filled = (chunk for chunk in chunks if not all(map(is_blank, chunk.rows)))
        chunk = next(filled, None)
        while chunk:
            following = next(filled, None)
            yield chunk, following is None
            chunk = following
