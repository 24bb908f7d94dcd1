"""Rows of numpy records that come and go. A million dice cost no Python object each."""

from collections.abc import Callable, Sequence

import numpy as np

from deciban.inference.arrays import Field, fresh_state


class Records:
    """Growing may move `state`. Whoever keeps a view of it must drop that `on_growth`."""

    def __init__(self, fields: Sequence[Field], on_growth: Callable[[], None]) -> None:
        self.fields, self._on_growth = fields, on_growth
        self.state = fresh_state(fields, 2)
        self.fresh = self.state[0].tobytes()
        self.size = len(self.fresh)
        """The bytes of one."""
        self._bytes = self.state.view(np.uint8).data
        self._free: list[int] = []
        self._used = 0

    def __len__(self) -> int:
        return self._used - len(self._free)

    def add(self) -> int:
        """A fresh row."""
        if not self._free:
            self._extend(1)
        row = self._free.pop()
        self.write(row, self.fresh)
        return row

    def add_all(self, saved: bytes) -> list[int]:
        """Rows for records that come end to end."""
        records = np.frombuffer(saved, f"V{self.size}")
        self._extend(max(len(records) - len(self._free), 0))
        kept = len(self._free) - len(records)
        rows, self._free = sorted(self._free[kept:]), self._free[:kept]
        self.state.view(records.dtype)[rows] = records
        return rows

    def remove(self, row: int) -> None:
        self._free.append(row)

    def read(self, row: int) -> bytes:
        return self._bytes[row * self.size : (row + 1) * self.size].tobytes()

    def write(self, row: int, saved: bytes) -> None:
        self._bytes[row * self.size : (row + 1) * self.size] = saved

    def _extend(self, more: int) -> None:
        self._free += range(self._used, self._used + more)
        self._used += more
        if self._used <= len(self.state):
            return
        self._on_growth()
        del self._bytes
        length = self._used * 17 // 16 + min(self._used + 14, 64)
        try:
            self.state.resize(length)  # In place, which spares a second copy of a million dice.
        except ValueError:  # numpy has found a view that is still in use.
            self.state = np.resize(self.state, length)
        self._bytes = self.state.view(np.uint8).data
