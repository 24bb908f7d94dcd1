"""What Arrow reads: Parquet, and a long text's regular blocks, five times as fast as `csv` can."""

import csv
import io
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow
import pyarrow.csv

from deciban.errors import InputError
from deciban.sources.files.formats.rows import Cells, Chunk, Numbered, Table, typed

MOST_COLUMNS = 200
PIECE = 2**18
"""Bytes for one thread."""
_CODED = pyarrow.dictionary(pyarrow.int32(), pyarrow.string())
_AS_TEXT = pyarrow.csv.ConvertOptions(column_types={f"f{at}": _CODED for at in range(MOST_COLUMNS)})


def parquet(stream: io.BufferedIOBase) -> Table:
    from pyarrow.parquet import ParquetFile

    def rows() -> Iterator[Any]:
        try:
            file = ParquetFile(stream)
            yield file.schema_arrow.names
            for batch in file.iter_batches(10_000):
                yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)
        except (pyarrow.ArrowException, OSError) as error:
            raise InputError(f"this Parquet cannot be read ({error}). Copy it again.") from None

    return Table("Parquet", typed(rows(), first=0), headed=True)


class Grid(Chunk):
    """Its rows are made only if one of them has to be named."""

    def __init__(self, block: str, first_line: int, separator: str, table: Any) -> None:
        self._block, self._first_line, self._separator = block, first_line, separator
        self._table, (self.height, self.width) = table, table.shape

    @cached_property
    def rows(self) -> list[Numbered]:  # type: ignore[override]
        lines = io.StringIO(self._block)
        rows = csv.reader(lines, delimiter=self._separator, skipinitialspace=True)
        return list(enumerate(rows, self._first_line))

    def column(self, place: int) -> Cells:
        if place >= self.width:
            return Cells([""], np.zeros(self.height, np.int64))
        coded = self._table.column(place).chunk(0)
        codes = np.frombuffer(coded.indices.buffers()[1], np.int32, self.height)
        return Cells(coded.dictionary.to_pylist(), codes)


def grid_of(block: str, first_line: int, separator: str) -> Grid | None:
    """If each line is one row, all of one width, and none is blank."""
    has_odd_quotes = '"' in block and (block.count('"') % 2 or ' "' in block)
    if has_odd_quotes or separator == " " or not separator.isascii():
        return None
    data = block.encode(errors="replace")
    cut = pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values='"' in block)
    in_threads = pyarrow.csv.ReadOptions(block_size=PIECE, autogenerate_column_names=True)
    try:
        table = pyarrow.csv.read_csv(pyarrow.BufferReader(data), in_threads, cut, _AS_TEXT)
    except pyarrow.ArrowInvalid:
        return None
    lines = np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n"))
    if table.num_rows != lines or table.num_columns > MOST_COLUMNS:
        return None
    table = table.combine_chunks()
    grid = Grid(block, first_line, separator, table)
    places = sorted(range(grid.width), key=lambda at: len(table.column(at).chunk(0).dictionary))
    return grid if any(all(map(str.strip, grid.column(at).distinct)) for at in places) else None
