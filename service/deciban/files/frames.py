"""Tables whose columns have names and types: Parquet files, DataFrames and Series."""

from collections.abc import Iterator
from itertools import chain
from typing import IO, Any

from deciban.files.input_file import InputFile
from deciban.files.rows import Table, typed


def parquet(stream: IO[bytes], infile: InputFile) -> Table:
    try:
        from pyarrow import ArrowException
        from pyarrow.parquet import ParquetFile
    except ImportError:
        raise infile.error(
            "Parquet needs an extra. In the clone: pip install '.[parquet]'"
        ) from None

    def rows() -> Iterator[Any]:
        try:
            file = ParquetFile(stream)
            yield file.schema_arrow.names
            for batch in file.iter_batches(10_000):
                yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)
        except (ArrowException, OSError) as error:
            raise infile.error(
                f"this Parquet cannot be read ({error}). Give it as a file."
            ) from None

    infile.unit = "row"
    return Table("Parquet", typed(rows(), first=0), headed=True)


def frame(data: Any, infile: InputFile) -> Table:
    """An index counts as a column if it has a name."""
    data = data.to_frame(data.name or "face") if data.ndim == 1 else data
    data = data.reset_index(allow_duplicates=True) if any(data.index.names) else data
    rows = data.astype(object).where(data.notna(), None).itertuples(index=False, name=None)
    infile.unit = "row"
    if list(data.columns) == list(range(data.shape[1])):  # pandas's own numbers are no names.
        return Table("a DataFrame", typed(rows))
    return Table("a DataFrame", typed(chain([data.columns], rows), first=0), headed=True)
