"""What it takes to undo one of a die's latest throws: where it stood, and what has come since."""

import struct
from array import array

import msgspec
import numpy as np

from deciban.inference.arrays import as_array
from deciban.protocol.commands import Numbers
from deciban.tracking.journal import Thrown

RETRACTABLE = 100
LONGEST = 600
"""Throws. Then all but the retractable ones go into its base."""
UNNAMED = 0

_one_symbol, _one_mark = struct.Struct("H").pack, struct.Struct("I").pack


class Snapshot(msgspec.Struct, array_like=True, gc=False):
    """A die at one moment."""

    record: bytes
    watch: bytes
    extras: bytes
    pairs: "tuple[Snapshot, ...]"


class Tail(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """Only a die that has had numbered throws has one. Each field is a packed array."""

    symbols: bytes = b""
    marks: bytes = b""
    """Of the retractable ones alone."""
    values: bytes = b""
    exposures: bytes = b""
    """These two are only of numbers."""

    def __len__(self) -> int:
        return len(self.symbols) // 2

    def then(self, thrown: Thrown, mark: int | None) -> "Tail":
        """With further throws. `mark` is that of the first."""
        size = len(thrown.symbols)
        if size == 1:
            symbols, marks = _one_symbol(thrown.symbols[0]), _one_mark(mark or UNNAMED)
        else:
            numbers = np.full(size, UNNAMED) if mark is None else np.arange(mark, mark + size)
            symbols = as_array(thrown.symbols, "H").tobytes()
            marks = numbers.astype(np.uint32).tobytes()
        symbols, marks = self.symbols + symbols, (self.marks + marks)[-4 * RETRACTABLE :]
        if not thrown.values:
            return Tail(symbols, marks)
        values = self.values + array("d", thrown.values)
        exposures = self.exposures + array("d", thrown.exposures or [0.0] * size)
        return Tail(symbols, marks, values, exposures)

    def part(self, start: int, stop: int) -> "Tail":
        unmarked = len(self) - len(self.marks) // 4
        marks = self.marks[4 * max(0, start - unmarked) : 4 * max(0, stop - unmarked)]
        values, exposures = (each[8 * start : 8 * stop] for each in (self.values, self.exposures))
        return Tail(self.symbols[2 * start : 2 * stop], marks, values, exposures)

    def plus(self, later: "Tail") -> "Tail":
        return Tail(*map(bytes.__add__, *map(msgspec.structs.astuple, (self, later))))

    def latest_marks(self) -> list[int]:
        """The newest first."""
        return array("I", self.marks).tolist()[::-1]

    def thrown(self) -> Thrown:
        values, exposures = (array("d", each).tolist() for each in (self.values, self.exposures))
        symbols = array("H", self.symbols).tolist()
        return Thrown(symbols, values or None, exposures if any(exposures) else None)

    def numbers(self) -> Numbers:
        return Numbers(np.frombuffer(self.values).copy(), np.frombuffer(self.exposures).copy())
