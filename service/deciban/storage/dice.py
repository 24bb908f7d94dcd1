"""Dice as a store keeps them. A record names its schema, and is loaded by its fields' names."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

import msgspec
import numpy as np

from deciban.inference.arrays import Field, State, fresh_state, record_of
from deciban.inference.driver import refresh_each
from deciban.inference.models.model import Model
from deciban.inference.rules.base import FaceRule
from deciban.protocol.commands import Numbers
from deciban.storage.migrations import FORMAT
from deciban.storage.migrations import records as old
from deciban.tracking.extras import Extras
from deciban.tracking.journal import Ended, Entry, Thrown
from deciban.tracking.outcome import Apart, Outcome
from deciban.tracking.records import Records
from deciban.tracking.roster import Die
from deciban.tracking.table import DiceTable
from deciban.tracking.tail import Snapshot, Tail
from deciban.tracking.timeline import Timeline
from deciban.tracking.tracker import Tracker

_pack = msgspec.msgpack.Encoder().encode
_unpack_extras = msgspec.msgpack.Decoder(Extras).decode

LARGE = 1_024
"""A die of more bytes is saved as its new throws, while those are few."""
THROW_COST = 64
"""The bytes that a throw counts as, for the time that replaying it takes."""

Past = TypeVar("Past", Tail, Timeline)
Schema = list[tuple[str, str, tuple[int, ...]]]


class SavedDie(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """A die is its `record`, and then its `symbols`. With no record, it goes on from before."""

    name: str
    model_digest: str
    record: bytes
    begun: bool
    sources: bytes
    time: float
    apart: int = 0
    schema: str = ""
    symbols: tuple[int, ...] = ()
    watch: bytes = b""
    watch_schema: str = ""
    extras: bytes = b""
    values: tuple[float, ...] = ()
    """Of those symbols, if the model takes numbers."""
    pairs: "tuple[SavedDie, ...]" = ()
    """With many arms."""
    tail: Tail | None = None
    base: Snapshot | None = None
    timeline: Timeline | None = None

    @property
    def cost(self) -> int:
        whole = len(self.record) + len(self.watch) + len(self.extras)
        return self.cost_of_past + (whole or max(LARGE // 2, THROW_COST * len(self.symbols)))

    @property
    def cost_of_past(self) -> int:
        """Of all but its record, watch and extras."""
        tail, cost = self.tail, 0
        if tail is not None:
            cost += len(tail.symbols) + len(tail.marks) + 2 * len(tail.values)
        if self.base is not None:
            cost += len(self.base.record) + len(self.base.watch)
        if self.timeline is not None:
            cost += len(self.timeline.lines)
        for pair in self.pairs:
            cost += pair.cost
        return cost

    def after(self, earlier: "SavedDie") -> "SavedDie":
        symbols, values = earlier.symbols + self.symbols, earlier.values + self.values
        extras = {
            name: getattr(self, name)
            for name in ("begun", "sources", "time", "apart", "tail", "timeline")
        }
        return msgspec.structs.replace(earlier, symbols=symbols, values=values, **extras)


class Keeper:
    """A store's way in and out of a tracker."""

    def __init__(self, tracker: Tracker) -> None:
        self.tracker, self._roster = tracker, tracker.roster
        self._stored_schemas: dict[str, Schema] = {}
        self._schema_ids: dict[Records, str] = {}
        self._extras_size = self._past_size = 0.0
        """The averages of the latest: of extras, and of a die's tail and timeline."""

    @property
    def size(self) -> int:
        """The bytes of all the dice's records and watches, and about those of their extras."""
        extras = sum(len(table.extras) for table in self._roster.tables.values())
        own = sum(len(store) * store.size for store in self._stores())
        return own + int(extras * self._extras_size + len(self._roster.dice) * self._past_size)

    @property
    def has_forgotten(self) -> bool:
        return self._roster.has_forgotten

    @has_forgotten.setter
    def has_forgotten(self, value: bool) -> None:
        self._roster.has_forgotten = value

    def schemas(self) -> dict[str, Schema]:
        """Of the records that it saves, by id."""
        return {self._id(store): _schema(store) for store in self._stores()}

    def models_after(self, count: int) -> list[Model]:
        """Those that have come since it had so many."""
        tables = self._roster.tables
        return [table.model for table in tables.values()][count:] if len(tables) > count else []

    def know(self, models: Iterable[Model], schemas: Mapping[str, Schema]) -> None:
        """What the dice to be loaded name."""
        self._stored_schemas |= schemas
        for model in models:
            self._roster.table_of(model)

    def save(self, name: str) -> SavedDie:
        """For a store, which may from now on be given the die's new throws alone."""
        die = self._roster.dice[name]
        die.only_thrown, saved = True, self._saved(name, die)
        self._past_size += (saved.cost_of_past - self._past_size) / 256
        return saved

    def as_it_stands(self, name: str) -> SavedDie:
        return self._saved(name, self._roster.dice[name])

    def _saved(self, name: str, die: Die) -> SavedDie:
        table = die.table
        watch, extras = table.saved_watch(die.row), b""
        if table.extras and die.row in table.extras:
            extras = _pack(table.extras[die.row])
            self._extras_size += (len(extras) - self._extras_size) / 16
        return SavedDie(
            name,
            table.model.digest,
            table.records.read(die.row),
            die.begun,
            die.sources,
            die.time,
            die.apart,
            self._schema_ids.get(table.records) or self._id(table.records),
            (),
            watch,
            self._id(table.watches) if watch and table.watches is not None else "",
            extras,
            (),
            tuple(self._saved("", Die(each, die.row)) for each in table.pairs)
            if table.pairs
            else (),
            _copied(die.tail),
            die.base,
            _copied(table.timelines.get(die.row)),
        )

    def changes(self, outcome: Outcome) -> list[SavedDie]:
        """The dice that a batch changed, at a cost that follows its throws."""
        dice = self._roster.dice
        tables = {dice[name].table for name in outcome.changed}
        if all(_largest(table) <= LARGE for table in tables):
            return list(map(self.save, outcome.changed))
        thrown = {name: list[Thrown]() for name in outcome.changed if _size(dice[name]) > LARGE}
        for entry in outcome.taken:
            if entry.die in thrown and isinstance(entry.what, Thrown):
                thrown[entry.die].append(entry.what)
        return [
            self._continued(name, thrown[name]) if name in thrown else self.save(name)
            for name in outcome.changed
        ]

    def load(self, dice: Iterable[SavedDie]) -> None:
        """Bring back dice that are not here."""
        alike: defaultdict[tuple[str, str], list[SavedDie]] = defaultdict(list)
        for saved in dice:
            alike[saved.model_digest, saved.schema].append(saved)
        for (digest, schema), group in alike.items():
            table = self._roster.tables[digest]
            records = b"".join([each.record for each in group])
            current = schema == self._id(table.records)
            if not current:
                records = self._converted(table, schema, records, len(group))
            rows = table.load([saved.name for saved in group], records)
            for saved, row in zip(group, rows, strict=True):
                self._roster.dice[saved.name] = Die(
                    table, row, saved.begun, saved.sources, saved.time, saved.apart, current
                )
                self._load_beside_record(table, row, saved)
                # Another schema's could not be put back.
                if current and (saved.tail or saved.base):
                    die = self._roster.dice[saved.name]
                    die.tail, die.base = saved.tail or Tail(), saved.base
                if saved.timeline:
                    table.timelines[row] = saved.timeline
                if saved.symbols and old.is_current(schema):
                    symbols = np.array(saved.symbols, np.uint16)
                    numbers = Numbers(np.array(saved.values, float), np.empty(0))
                    table.throw(np.full(len(symbols), row), symbols, None, numbers)
                elif saved.symbols:
                    old.throw_again(table, row, saved.symbols)

    def recall(self, apart: Apart, replies: dict[tuple[str, str], bytes]) -> None:
        """What the next batch needs of all that the store keeps beside the dice."""
        self._roster.apart, self._roster.replies = apart, replies

    def has_all(self, names: Iterable[str]) -> bool:
        return all(map(self._roster.dice.__contains__, names))

    def absent(self, dice: Iterable[SavedDie]) -> list[SavedDie]:
        """Those that are not here."""
        here = self._roster.dice
        return [saved for saved in dice if saved.name not in here]

    def crowded(self, name: str) -> bool:
        """Whether a die has sources that are kept apart."""
        return (die := self._roster.dice.get(name)) is not None and die.apart > 0

    def sources(self, name: str) -> bytes:
        return self._roster.dice[name].sources

    def epilogues(self, names: Iterable[str]) -> Iterator[Entry]:
        """For those of the dice whose journals lack something: what a reset would journal."""
        for name in names:
            die = self._roster.dice[name]
            if epilogue := die.table.epilogue(die.row):
                number, digest = die.table.round(die.row), die.table.model.digest
                yield Entry(name, number, digest, Ended(epilogue=epilogue), die.time)

    def idle(self, since: float) -> list[str]:
        return [name for name, die in self._roster.dice.items() if die.time < since]

    def limit(self, max_dice: int | None, new_dice: int | None) -> None:
        """For a tracker that shares `max_dice` with others: how many more dice it may take."""
        self._roster.max_dice = max_dice
        self._roster.room = None if new_dice is None else len(self._roster.dice) + new_dice

    def clear(self) -> None:
        for name in list(self._roster.dice):
            self._roster.remove(name)

    def _continued(self, name: str, thrown: list[Thrown]) -> SavedDie:
        die, symbols, values = self._roster.dice[name], list[int](), list[float]()
        is_plain = die.only_thrown and die.row not in die.table.extras and not die.table.pairs
        for each in thrown:
            symbols += each.symbols
            values += each.values or ()
            is_plain &= not each.exposures
        if not is_plain or THROW_COST * len(symbols) > _size(die):
            return self.save(name)
        saved = SavedDie(name, die.table.model.digest, b"", die.begun, die.sources, die.time)
        saved.apart, saved.symbols, saved.values = die.apart, tuple(symbols), tuple(values)
        saved.tail, saved.timeline = _copied(die.tail), _copied(die.table.timelines.get(die.row))
        return saved

    def _load_beside_record(self, table: DiceTable, row: int, saved: SavedDie) -> None:
        if saved.extras:
            table.extras[row] = _unpack_extras(saved.extras)
        if saved.watch and table.watches is not None:
            table.load_watch(row, self._watch(table.watches, saved))
        for pair, own in zip(table.pairs, saved.pairs, strict=True) if saved.pairs else ():
            is_current = own.schema == self._id(pair.records)
            record = own.record if is_current else self._converted(pair, own.schema, own.record, 1)
            pair.records.write(row, record)
            self._load_beside_record(pair, row, own)

    def _stores(self) -> Iterator[Records]:
        for table in self._roster.tables.values():
            for each in (table, *table.pairs):
                yield each.records
                if each.watches is not None:
                    yield each.watches

    def _id(self, store: Records) -> str:
        if store not in self._schema_ids:
            text = msgspec.json.encode(_schema(store))
            self._schema_ids[store] = f"{FORMAT}.{hashlib.sha256(text).hexdigest()[:6]}"
        return self._schema_ids[store]

    def _converted(self, table: DiceTable, schema: str, records: bytes, dice: int) -> bytes:
        """A field that the records lack starts afresh; the rule's own are made from the counts."""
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

    def _watch(self, watches: Records, saved: SavedDie) -> bytes:
        if saved.watch_schema == self._id(watches):
            return saved.watch
        columns = old.watch_columns(self._columns(saved.watch_schema, saved.watch))
        state, _ = _by_name(watches.fields, columns, 1)
        return state[:1].tobytes()

    def _columns(self, schema: str, records: bytes) -> old.Columns:
        kind = record_of([Field(*each) for each in self._stored_schemas[schema]])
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


def _size(die: Die) -> int:
    return die.table.records.size + len(die.table.saved_watch(die.row))


def _copied(past: Past | None) -> Past | None:
    """The die goes on changing its own while the commit is written."""
    return None if past is None else msgspec.structs.replace(past)


def _largest(table: DiceTable) -> int:
    return table.records.size + (table.watches.size if table.watches else 0)


def _schema(store: Records) -> Schema:
    return [each[:3] for each in store.fields]
