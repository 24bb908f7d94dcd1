"""A long file's regular blocks, which Arrow cuts into columns five times as fast as `csv` can."""

import csv
import io
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow
import pyarrow.csv

from deciban.sources.files.formats.rows import Cells, Chunk, Numbered

MOST_COLUMNS = 200
_NAMES = [f"f{place}" for place in range(MOST_COLUMNS)]
_CODED = pyarrow.dictionary(pyarrow.int32(), pyarrow.string())
_AS_TEXT = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(_NAMES, _CODED))


class Grid(Chunk):
    """Its rows are made only if one of them has to be named."""

    def __init__(self, block: str, first_line: int, separator: str, table: Any) -> None:
        self._block, self._first_line, self._separator = block, first_line, separator
        self._table, self._columns = table, dict[int, Cells]()
        self.height, self.width = table.shape

    @cached_property
    def rows(self) -> list[Numbered]:  # type: ignore[override]
        lines = io.StringIO(self._block)
        rows = csv.reader(lines, delimiter=self._separator, skipinitialspace=True)
        return list(enumerate(rows, self._first_line))

    def column(self, place: int) -> Cells:
        if place >= self.width:
            return Cells([""], np.zeros(self.height, np.int64))
        if place not in self._columns:
            coded = self._table.column(place).chunk(0)
            codes = np.frombuffer(coded.indices.buffers()[1], np.int32, self.height)
            self._columns[place] = Cells(coded.dictionary.to_pylist(), codes)
        return self._columns[place]


def grid_of(block: str, first_line: int, separator: str) -> Grid | None:
    """If each line is one row, all of one width, and none is blank."""
    has_odd_quotes = '"' in block and (block.count('"') % 2 or ' "' in block)
    if has_odd_quotes or separator == " " or not separator.isascii():
        return None
    try:
        data = block.encode()
        table = pyarrow.csv.read_csv(
            pyarrow.BufferReader(data),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(data) + 1, autogenerate_column_names=True
            ),
            pyarrow.csv.ParseOptions(delimiter=separator),
            _AS_TEXT,
        )
    except (pyarrow.ArrowInvalid, UnicodeError):
        return None
    lines = np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n"))
    if table.num_rows != lines or table.num_columns > MOST_COLUMNS:
        return None
    grid = Grid(block, first_line, separator, table)
    is_filled = (all(map(str.strip, grid.column(place).distinct)) for place in range(grid.width))
    return grid if any(is_filled) else None
