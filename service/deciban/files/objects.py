"""JSON objects in someone's own shape, as the rows of a table."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

from deciban.errors import InputError, shown
from deciban.files.cells import Faces, is_number, most, whole
from deciban.files.columns import COUNT, FACE, key
from deciban.files.header import Top
from deciban.files.input_file import InputFile
from deciban.files.options import Shape
from deciban.files.records import Record
from deciban.files.rows import Numbered, Table, chunked
from deciban.files.tables import read_table
from deciban.words import listed


def read_objects(
    records: Iterable[Record],
    sample: Sequence[object],
    keys: list[str],
    infile: InputFile,
    faces: Faces,
) -> None:
    """`sample` holds the first records' values, and `keys` the names in those."""
    thrown = _list_of_throws(sample, keys, infile, faces)
    if thrown is not None:
        records = _one_throw_each(records, thrown)
        infile.options = replace(infile.options, face_column=thrown, shape=Shape.ROWS)
    rows = chain([(1, keys)], _rows(records, keys, infile))
    read_table(Table("JSON objects", chunked(rows)), infile, faces, Top(0, keys))


def _list_of_throws(
    sample: Sequence[object], keys: list[str], infile: InputFile, faces: Faces
) -> str | None:
    """The key whose values are lists of throws. A number beside such a list is no safe guess."""

    def is_listed(name: str) -> bool:
        values = (each.get(name) for each in sample if isinstance(each, dict))
        cells = (_cell(item) for value in values if isinstance(value, list) for item in value[:20])
        return most(cell in faces or is_number(cell) for cell in cells)

    options, lists = infile.options, list(filter(is_listed, keys))
    if not lists or options.count_columns or options.shape is Shape.TALLY:
        return None
    if (asked := options.face_column) is not None:
        by_name = [name for name in keys if key(name) == key(asked)]
        chosen = by_name or [name for at, name in enumerate(keys, 1) if at == whole(asked)]
        return next((name for name in chosen if name in lists), None)
    named = [name for name in keys if key(name) in FACE]
    if named and not set(named) & set(lists):
        return None
    if len(lists) == 1 and named == lists and not any(key(name) in COUNT for name in keys):
        return lists[0]
    raise infile.error(
        f"it is not clear which of {listed(map(shown, keys))} holds the throws. Name it with "
        "--face-column. A list of counts is not read: write a tally as a table."
    )


def _one_throw_each(records: Iterable[Record], name: str) -> Iterator[Record]:
    for line, record in records:
        if isinstance(record, dict) and isinstance(record.get(name), list):
            yield from ((line, record | {name: face}) for face in record[name])
        else:
            yield line, record


def _rows(records: Iterable[Record], keys: list[str], infile: InputFile) -> Iterator[Numbered]:
    for line, record in records:
        if isinstance(record, dict):
            yield line, [_cell(record.get(name, "")) for name in keys]
        elif isinstance(record, InputError):
            infile.refuse(record, line)
        else:
            infile.refuse(f"{shown(record)} is not an object, as the other values are.", line)


def _cell(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)
