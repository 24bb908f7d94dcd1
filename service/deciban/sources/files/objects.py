"""What JSON holds: an export, messages, or objects in someone's own shape, which are a table."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain, islice, zip_longest
from typing import Any

from deciban.errors import shown
from deciban.protocol.messages import ThrowMessage
from deciban.sources.files.cells import KnownFaces
from deciban.sources.files.formats.rows import CHUNK, Numbered, Table, chunked
from deciban.sources.files.input_file import Export, Found, InputFile, Record
from deciban.sources.files.layouts.names import THROWN, Role, key, role_of, sides_in, sounds_counted
from deciban.sources.files.messages import read_messages
from deciban.sources.files.options import Doubt, Way
from deciban.sources.files.tables import read_table
from deciban.storage.export import is_model
from deciban.words import listed

_OF_FACES, _OF_NUMBERS = {"face", "faces", "evidence"}, {"value", "values", "buckets"}
_LISTED = (Role.FACE, Role.THROW)
_TELLING = (Role.FACE, Role.TOTAL, Role.SIDES, Role.ADVANTAGE)


def read_json(records: Iterator[Record], infile: InputFile, faces: KnownFaces) -> Found:
    sample = list(islice(records, CHUNK))
    line, first = sample[0] if sample else (0, None)
    if is_model(first):
        return iter([Export(chain(sample, records))])
    thrown = _OF_FACES | _OF_NUMBERS if faces.model.takes_numbers else _OF_FACES
    if len(sample) == 1 and isinstance(first, dict) and thrown.isdisjoint(first):
        sample = [(line, value) for value in _unwrapped(first, infile)]
    objects = [value for _, value in sample if isinstance(value, dict)]
    keys, options = list(dict.fromkeys(chain.from_iterable(objects))), infile.options
    unused = set() if faces.model.takes_numbers else {*_OF_NUMBERS, "exposure", "sum"}
    ignored = [
        name for name in keys if name not in ThrowMessage.__struct_fields__ or name in unused
    ]
    is_ours = not (thrown | _OF_NUMBERS if "seq" in keys else thrown).isdisjoint(keys)
    is_ours |= any(type(each.get("counts", each.get("totals"))) is dict for each in objects)

    # What the bus would pass over, but could change the answer, makes it a table like any other.
    matters = any(sounds_counted(name) or role_of(name) in _TELLING for name in ignored)
    if {"model", "faces", "counts", "totals", "evidence"}.isdisjoint(keys):
        matters |= any(sides_in(str(each.get("die"))) not in (None, faces.size) for each in objects)
    asked = options.columns, options.layout, options.one_die, options.unordered, options.where
    if keys and (any(asked) or not is_ours or (matters and "seq" not in keys)):
        named = set(map(key, [*options.face_column, *options.value_column]))
        lists = [name for name in keys if any(type(each.get(name)) is list for each in objects)]
        lists = [name for name in lists if key(name) in named or role_of(name) in _LISTED]
        rows = _rows(chain(sample, records), keys, lists[0] if len(lists) == 1 else None, infile)
        return read_table(Table("JSON objects", chunked(rows), headed=True), infile, faces)

    die = None if "die" in keys else infile.die
    whose = "die from 'die'" if die is None else f"one die, {shown(die)}"
    others = f"; ignored {listed(map(shown, ignored))}" if ignored else ""
    infile.note(f"read as JSON throws, as on the bus: {whose}{others}.")
    return read_messages(chain(sample, records), infile, die)


def _unwrapped(document: dict[str, Any], infile: InputFile) -> list[Any]:
    """Its records: a list at any depth, or the rows of lists that stand side by side."""
    lists, asked = dict(_lists(document, "")), infile.options.sheet
    of_objects = {path: each for path, each in lists.items() if isinstance(each[0], dict)}
    if lists := of_objects or lists:
        if not set(asked) <= set(lists) or not (asked or len(of_objects) == 1):
            ways = (Way(f"the list {shown(path)}", {"sheet": [path]}) for path in lists)
            raise Doubt(f"no name says that the throws are in {listed(map(shown, lists))}.", *ways)
        return [record for path in dict.fromkeys(asked or lists) for record in lists[path]]
    columns = list(map(_column, document.values()))
    if not (columns and all(columns)):
        return [document]
    return [dict(zip(document, row, strict=True)) for row in zip_longest(*columns, fillvalue="")]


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


def _rows(
    records: Iterable[Record], keys: list[str], thrown: str | None, infile: InputFile
) -> Iterator[Numbered]:
    """With the header. A list under the name `thrown` gives a row for each of its throws."""
    yield 1, keys
    for line, record in records:
        if not isinstance(record, dict):
            other = f"{shown(record)} is not an object, as the other values are."
            infile.refuse(line, str(record) if isinstance(record, Exception) else other)
            continue
        for name in record.keys() - keys:
            if role_of(name) in (*THROWN, Role.ONE_DIE) or sounds_counted(name):
                raise infile.at(line, f"the first objects lack {shown(name)}. Give it to all.")
            infile.note(f"ignored {shown(name)}, which the first objects lack.", "late")
        throws = record.get(thrown)
        for face in throws if isinstance(throws, list) else [record.get(thrown, "")]:
            cells = (face if name == thrown else record.get(name, "") for name in keys)
            yield line, [cell if isinstance(cell, str) else json.dumps(cell) for cell in cells]
