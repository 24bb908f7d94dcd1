"""DataFrames and Series, as tables."""

from itertools import chain
from typing import Any

from deciban.sources.files.cells import KnownFaces
from deciban.sources.files.formats.rows import Table, typed


def frame(data: Any, faces: KnownFaces) -> Table:
    """An index counts as a column if it has a name, or could list the faces of a tally."""
    data = data.to_frame("" if data.name is None else data.name) if data.ndim == 1 else data
    # pandas's own numbers are no names.
    names = list(data.columns) if list(data.columns) != [*range(data.shape[1])] else []
    index = data.index[: faces.size + 1]
    lists_faces = 1 < len(index) <= faces.size and all(str(each) in faces for each in index)
    if any(index.names) or (lists_faces and list(index) != [*range(len(index))]):
        names = [*(name or "" for name in index.names), *names]
        data = data.reset_index(allow_duplicates=True)
    rows = data.astype(object).where(data.notna(), None).itertuples(index=False, name=None)
    if not any(map(str, names)) and data.shape[1] > 1:
        return Table("a DataFrame", typed(rows))
    names = names if any(map(str, names)) else ["face"]
    return Table("a DataFrame", typed(chain([names], rows), first=0), headed=True)
