"""JSON objects in someone's own shape, as the rows of a table."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, zip_longest
from typing import Any

from deciban.errors import InputError, shown
from deciban.sources.files.cells import KnownFaces
from deciban.sources.files.formats.records import Record
from deciban.sources.files.formats.rows import Numbered, Table, chunked
from deciban.sources.files.input_file import InputFile, Parsed
from deciban.sources.files.layouts.columns import Role, key, role_of, sounds_counted
from deciban.sources.files.options import Doubt, Way
from deciban.sources.files.tables import read_table
from deciban.words import listed

Json = dict[str, Any]

_THROWN = (Role.FACE, Role.THROW)


def unwrapped(document: Json, infile: InputFile) -> list[Any]:
    """Its records: a list at any depth, or the rows of lists that stand side by side."""
    columns = {name: _column(value) for name, value in document.items()}
    lists = dict(_lists(document, ""))
    if lists := {k: v for k, v in lists.items() if isinstance(v[0], dict)} or lists:
        asked, bare = infile.options.sheet, not isinstance(next(iter(lists.values()))[0], dict)
        if not set(asked) <= set(lists) or (not asked and (len(lists) > 1 or bare)):
            ways = [Way(f"the list {shown(path)}", {"sheet": [path]}) for path in [*lists][:12]]
            reason = f"no name says that the throws are in {listed(map(shown, lists))}."
            raise Doubt(str(infile.error(reason)), ways)
        return [record for path in dict.fromkeys(asked or lists) for record in lists[path]]
    if not document or not all(columns.values()):
        return [document]
    rows = zip_longest(*columns.values(), fillvalue="")
    return [dict(zip(document, row, strict=True)) for row in rows]


def _column(value: object) -> list[Any]:
    """pandas writes one as an object, by row number."""
    if isinstance(value, dict) and list(value) == list(map(str, range(len(value)))):
        return list(value.values())
    return value if isinstance(value, list) else []


def _lists(value: object, path: str) -> Iterator[tuple[str, list[Any]]]:
    """Those of objects, and any others below the top."""
    if isinstance(value, list) and value and (isinstance(value[0], dict) or "." in path):
        yield path, value
    elif isinstance(value, dict):
        for name, inner in value.items():
            yield from _lists(inner, f"{path}.{name}".removeprefix("."))


def read_objects(
    records: Iterable[Record],
    sample: Sequence[Json],
    keys: list[str],
    infile: InputFile,
    faces: KnownFaces,
) -> Iterator[Parsed]:
    """`sample` holds the first objects, and `keys` the names in those."""
    asked = set(map(key, [*infile.options.face_column, *infile.options.value_column]))
    lists = [name for name in keys if any(isinstance(each.get(name), list) for each in sample)]
    lists = [name for name in lists if (key(name) in asked if asked else role_of(name) in _THROWN)]
    if len(lists) == 1:
        records = _one_throw_each(records, lists[0])
    rows = chain([(1, keys)], _rows(records, keys, infile))
    return read_table(Table("JSON objects", chunked(rows), headed=True), infile, faces)


def _one_throw_each(records: Iterable[Record], name: str) -> Iterator[Record]:
    for line, record in records:
        if isinstance(record, dict) and isinstance(record.get(name), list):
            yield from ((line, record | {name: face}) for face in record[name])
        else:
            yield line, record


def _rows(records: Iterable[Record], keys: list[str], infile: InputFile) -> Iterator[Numbered]:
    known = set(keys)
    for line, record in records:
        if isinstance(record, InputError):
            infile.refuse(record, line)
        elif not isinstance(record, dict):
            infile.refuse(f"{shown(record)} is not an object, as the other values are.", line)
        else:
            for name in record.keys() - known:
                if role_of(name) in (*_THROWN, Role.DIE, Role.ONE_DIE) or sounds_counted(name):
                    raise infile.error(
                        f"the first objects lack {shown(name)}. Give it to all.", line
                    )
                infile.note_once("late", f"ignored {shown(name)}, which the first objects lack.")
            yield line, [_cell(record.get(name, "")) for name in keys]


def _cell(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)
