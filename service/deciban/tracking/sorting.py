"""Many throws go faster die by die: each record is then fetched from memory once."""

import numpy as np

from deciban.inference.arrays import Ints
from deciban.inference.compiling import Lean

CACHE = 2**20


def is_worth_it(throws: int, dice: int, bytes_each: int) -> bool:
    return dice * bytes_each > CACHE and 8 * dice < throws < 2**32


def by_die(rows: Ints, symbols: Ints) -> tuple[Ints, Ints, Ints]:
    """The rows and symbols in a stable order of rows, and the place that each had."""
    counts = np.zeros(rows.max() + 1, np.int64)
    _count(rows, counts)
    dealt = np.empty(len(rows), np.uint16), np.empty(len(rows), np.uint32)
    _deal(rows, np.ascontiguousarray(symbols, np.uint16), counts.cumsum() - counts, *dealt)
    return np.arange(len(counts)).repeat(counts), *dealt


@Lean
def _count(rows: Ints, counts: Ints) -> None:
    """`np.bincount` would first copy the rows to a wider type."""
    for row in rows:
        counts[np.uint64(row)] += 1


@Lean
def _deal(rows: Ints, symbols: Ints, free: Ints, dealt: Ints, places: Ints) -> None:
    for place in range(len(rows)):
        row = np.uint64(rows[place])
        at = np.uint64(free[row])
        dealt[at], places[at] = symbols[place], place
        free[row] += 1
