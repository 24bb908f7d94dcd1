"""A stored record names its schema, and is loaded by its fields' names."""

import hashlib
from collections.abc import Sequence

import msgspec
import numpy as np

from deciban.inference.arrays import Field, State, fresh_state, record_of
from deciban.inference.driver import refresh_each
from deciban.inference.rules.base import FaceRule
from deciban.storage.migrations import FORMAT
from deciban.storage.migrations import records as old
from deciban.tracking.records import Records
from deciban.tracking.table import DiceTable

Schema = list[tuple[str, str, tuple[int, ...]]]


class Schemas:
    """Brings stored records into today's form."""

    def __init__(self) -> None:
        self.stored: dict[str, Schema] = {}
        self._ids: dict[Records, str] = {}

    def id_of(self, store: Records) -> str:
        if store not in self._ids:
            text = msgspec.json.encode(schema_of(store))
            self._ids[store] = f"{FORMAT}.{hashlib.sha256(text).hexdigest()[:6]}"
        return self._ids[store]

    def dice(self, table: DiceTable, schema: str, records: bytes, dice: int) -> bytes:
        """A field that the records lack starts afresh; the rule's own are made from the counts."""
        if schema == self.id_of(table.records):
            return records
        model = table.model
        if old.is_current(schema):
            columns = self._columns(schema, records)
        elif schema:
            columns = old.die_columns(model, self._columns(schema, records))
        else:
            columns = old.die_columns(model, old.columns_of_format_1(model, records, dice))
        state, missing = _by_name(table.records.fields, columns, dice)
        if isinstance(model.rule, FaceRule) and not missing.isdisjoint(model.rule.fields):
            refresh_each(model.rule.test(state), np.zeros(0, np.int64), dice)
        return state[:dice].tobytes()

    def watch(self, watches: Records, schema: str, record: bytes) -> bytes:
        if schema == self.id_of(watches):
            return record
        columns = old.watch_columns(self._columns(schema, record))
        state, _ = _by_name(watches.fields, columns, 1)
        return state[:1].tobytes()

    def _columns(self, schema: str, records: bytes) -> old.Columns:
        kind = record_of([Field(*each) for each in self.stored[schema]])
        stored = np.frombuffer(records, kind)
        return {name: stored[name] for name in kind.names or ()}


def _by_name(fields: Sequence[Field], columns: old.Columns, dice: int) -> tuple[State, set[Field]]:
    """Records with those of the columns that fit, and the fields that none fits."""
    state, missing = fresh_state(fields, dice + 1), set()  # One would be another type to numba.
    for each in fields:
        if each.name in columns and columns[each.name].shape[1:] == each.shape:
            state[each.name][:dice] = columns[each.name]
        else:
            missing.add(each)
    return state, missing


def schema_of(store: Records) -> Schema:
    return [each[:3] for each in store.fields]
