"""Tables whose columns have names and types: Parquet files, DataFrames and Series."""

from collections.abc import Iterator
from itertools import chain
from typing import IO, Any

from deciban.sources.files.cells import KnownFaces
from deciban.sources.files.formats.rows import Table, typed
from deciban.sources.files.input_file import InputFile


def parquet(stream: IO[bytes], infile: InputFile) -> Table:
    from pyarrow import ArrowException
    from pyarrow.parquet import ParquetFile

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


def frame(data: Any, infile: InputFile, faces: KnownFaces) -> Table:
    """An index counts as a column if it has a name, or could list the faces of a tally."""
    names = [""] if data.ndim == 1 and data.name is None else None
    data = data.to_frame() if data.ndim == 1 else data
    if names is None:  # pandas's own numbers are no names.
        names = list(data.columns) if list(data.columns) != [*range(data.shape[1])] else []
    index = data.index[: faces.size + 1]
    lists_faces = 1 < len(index) <= faces.size and all(str(each) in faces for each in index)
    if any(index.names) or (lists_faces and list(index) != [*range(len(index))]):
        names = [*(name or "" for name in index.names), *names]
        data = data.reset_index(allow_duplicates=True)
    rows = data.astype(object).where(data.notna(), None).itertuples(index=False, name=None)
    infile.unit = "row"
    if not any(map(str, names)) and data.shape[1] > 1:
        return Table("a DataFrame", typed(rows))
    names = names if any(map(str, names)) else ["face"]
    return Table("a DataFrame", typed(chain([names], rows), first=0), headed=True)
