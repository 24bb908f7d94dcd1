"""A table's rows, a chunk at a time, each able to name its line."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from deciban.inference.arrays import Ints
from deciban.sources.files.cells import Row

CHUNK = 500
"""Rows in a chunk that is made of rows."""
MOST_CELLS = 200_000
"""In such a chunk or in a sample, unless a few rows have more."""

Numbered = tuple[int, Row]


class Cells(NamedTuple):
    """Cell i is `distinct[codes[i]]`, so that each distinct one need be read only once."""

    distinct: list[Any]
    """In their order of first appearance."""
    codes: Ints

    @classmethod
    def of(cls, cells: Iterable[Hashable]) -> "Cells":
        numbers: dict[Hashable, int] = {}
        codes = [numbers.setdefault(cell, len(numbers)) for cell in cells]
        return cls(list(numbers), np.array(codes, np.int64))

    def at(self, places: Ints | None) -> "Cells":
        if places is None:
            return self
        used, codes = _in_order(self.codes[places])
        return Cells([self.distinct[code] for code in used], codes)

    def beside(self, other: "Cells") -> "Cells":
        """Each of its tuples, with the other's cell at the end."""
        size = len(other.distinct)
        if len(self.distinct) == 1:
            return Cells([(*self.distinct[0], cell) for cell in other.distinct], other.codes)
        used, codes = _in_order(self.codes.astype(np.int64) * size + other.codes)
        return Cells([(*self.distinct[n // size], other.distinct[n % size]) for n in used], codes)


def _in_order(numbers: Ints) -> tuple[list[int], Ints]:
    """The distinct ones as they first appear, and each number's place among those."""
    distinct, firsts, places = np.unique(numbers, return_index=True, return_inverse=True)
    order = firsts.argsort()
    return distinct[order].tolist(), order.argsort()[places]


class Chunk:
    """None of its rows is blank."""

    def __init__(self, rows: Sequence[Numbered]) -> None:
        self.rows, self.height = rows, len(rows)
        self.width = max((len(row) for _, row in rows), default=0)

    def column(self, place: int) -> Cells:
        return Cells.of(row[place] if place < len(row) else "" for _, row in self.rows)


def chunked(rows: Iterable[Numbered]) -> Iterator[Chunk]:
    rows = (each for each in rows if any(map(str.strip, each[1])))
    for first in rows:
        yield Chunk([first, *islice(rows, min(CHUNK - 1, MOST_CELLS // (1 + len(first[1]))))])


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
        """The first rows."""
        cells = 0
        for chunk in self._rest:
            self.sample += chunk.rows
            cells += chunk.height * chunk.width
            if len(self.sample) >= (CHUNK // 2 if cells < MOST_CELLS else 3):
                break

    def chunks(self, start: int = 0) -> Iterator[Chunk]:
        """From the sample's row `start` on."""
        return chain(chunked(self.sample[start:]), self._rest)
