"""Dice as a store keeps them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

import msgspec
import numpy as np

from deciban.inference.models.model import Model
from deciban.protocol.commands import Numbers
from deciban.storage.migrations import records as old
from deciban.storage.schemas import Schema, Schemas, schema_of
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

    def after(self, earlier: "SavedDie") -> "SavedDie":
        symbols, values = earlier.symbols + self.symbols, earlier.values + self.values
        extras = {
            name: getattr(self, name)
            for name in ("begun", "sources", "time", "apart", "tail", "timeline")
        }
        return msgspec.structs.replace(earlier, symbols=symbols, values=values, **extras)


def cost_of(dice: list[SavedDie]) -> int:
    """About what it takes to store them and load them again, in bytes."""
    return len(_pack(dice)) + cost_of_replaying(dice)


def cost_of_replaying(dice: list[SavedDie]) -> int:
    return sum(max(LARGE // 2, THROW_COST * len(each.symbols)) for each in dice if not each.record)


class Keeper:
    """A store's way in and out of a tracker."""

    def __init__(self, tracker: Tracker) -> None:
        self.tracker, self._roster = tracker, tracker.roster
        self._schemas = Schemas()

    @property
    def size(self) -> int:
        """The bytes of all the dice's records and watches."""
        return sum(len(store) * store.size for store in self._stores())

    @property
    def has_forgotten(self) -> bool:
        return self._roster.has_forgotten

    @has_forgotten.setter
    def has_forgotten(self, value: bool) -> None:
        self._roster.has_forgotten = value

    def schemas(self) -> dict[str, Schema]:
        """Of the records that it saves, by id."""
        return {self._schemas.id_of(store): schema_of(store) for store in self._stores()}

    def models_after(self, count: int) -> list[Model]:
        """Those that have come since it had so many."""
        tables = self._roster.tables
        return [table.model for table in tables.values()][count:] if len(tables) > count else []

    def know(self, models: Iterable[Model], schemas: Mapping[str, Schema]) -> None:
        """What the dice to be loaded name."""
        self._schemas.stored |= schemas
        for model in models:
            self._roster.table_of(model)

    def save(self, names: Iterable[str]) -> list[SavedDie]:
        """For a store, which may from now on be given those dice's new throws alone."""
        dice, saved = self._roster.dice, []
        for name in names:
            die = dice[name]
            die.only_thrown = True
            saved.append(self._saved(name, die))
        return saved

    def as_it_stands(self, name: str) -> SavedDie:
        return self._saved(name, self._roster.dice[name])

    def _saved(self, name: str, die: Die) -> SavedDie:
        table, row = die.table, die.row
        schema = self._schemas.id_of(table.records)
        digest, record = table.model.digest, table.records.read(row)
        saved = SavedDie(name, digest, record, die.begun, die.sources, die.time, die.apart, schema)
        if table.watches is not None and (watch := table.saved_watch(row)):
            saved.watch, saved.watch_schema = watch, self._schemas.id_of(table.watches)
        if row in table.extras:
            saved.extras = _pack(table.extras[row])
        if table.pairs:
            saved.pairs = tuple(self._saved("", Die(each, row)) for each in table.pairs)
        if die.tail is not None:
            saved.tail, saved.base = die.tail, die.base
        if row in table.timelines:
            saved.timeline = table.timelines[row]
        return saved

    def changes(self, outcome: Outcome) -> list[SavedDie]:
        """The dice that a batch changed, at a cost that follows its throws."""
        dice = self._roster.dice
        tables = {dice[name].table for name in outcome.changed}
        if all(_largest(table) <= LARGE for table in tables):
            return self.save(outcome.changed)
        thrown = {name: list[Thrown]() for name in outcome.changed if _size(dice[name]) > LARGE}
        for entry in outcome.taken:
            if entry.die in thrown and isinstance(entry.what, Thrown):
                thrown[entry.die].append(entry.what)
        saved = []
        for name in outcome.changed:
            continued = self._continued(name, thrown[name]) if name in thrown else None
            saved += [continued] if continued else self.save([name])
        return saved

    def load(self, dice: Iterable[SavedDie]) -> None:
        """Bring back dice that are not here."""
        alike: defaultdict[tuple[str, str], list[SavedDie]] = defaultdict(list)
        for saved in dice:
            alike[saved.model_digest, saved.schema].append(saved)
        for (digest, schema), group in alike.items():
            table = self._roster.tables[digest]
            stored = b"".join([each.record for each in group])
            records = self._schemas.dice(table, schema, stored, len(group))
            current = schema == self._schemas.id_of(table.records)
            rows = table.load([saved.name for saved in group], records)
            times: dict[float, float] = {}  # The dice of one commit can share one object.
            for saved, row in zip(group, rows, strict=True):
                time = times.setdefault(saved.time, saved.time)
                die = Die(table, row, saved.begun, saved.sources, time, saved.apart, current)
                self._roster.dice[saved.name] = die
                if current:  # Another schema's could not be put back.
                    die.tail, die.base = saved.tail, saved.base
                if saved.timeline:
                    table.timelines[row] = saved.timeline
                if saved.extras or saved.watch or saved.pairs:
                    self._load_beside_record(table, row, saved)
                if saved.symbols:
                    _throw_again(table, row, saved)

    def recall(self, apart: Apart, replies: dict[tuple[str, str], bytes]) -> None:
        """What the next batch needs of all that the store keeps beside the dice."""
        self._roster.apart, self._roster.replies = apart, replies

    def present(self, names: Iterable[str]) -> list[str]:
        here = self._roster.dice
        return [name for name in names if name in here]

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

    def _continued(self, name: str, thrown: list[Thrown]) -> SavedDie | None:
        die, symbols, values = self._roster.dice[name], list[int](), list[float]()
        is_plain = die.only_thrown and die.row not in die.table.extras and not die.table.pairs
        for each in thrown:
            symbols += each.symbols
            values += each.values or ()
            is_plain &= not each.exposures
        if not is_plain or THROW_COST * len(symbols) > _size(die):
            return None
        saved = SavedDie(name, die.table.model.digest, b"", die.begun, die.sources, die.time)
        saved.apart, saved.symbols, saved.values = die.apart, tuple(symbols), tuple(values)
        saved.tail, saved.timeline = die.tail, die.table.timelines.get(die.row)
        return saved

    def _load_beside_record(self, table: DiceTable, row: int, saved: SavedDie) -> None:
        if saved.extras:
            table.extras[row] = _unpack_extras(saved.extras)
        if saved.watch and table.watches is not None:
            table.load_watch(
                row, self._schemas.watch(table.watches, saved.watch_schema, saved.watch)
            )
        for pair, own in zip(table.pairs, saved.pairs, strict=True) if saved.pairs else ():
            pair.records.write(row, self._schemas.dice(pair, own.schema, own.record, 1))
            self._load_beside_record(pair, row, own)

    def _stores(self) -> Iterator[Records]:
        for table in self._roster.tables.values():
            for each in (table, *table.pairs):
                yield each.records
                if each.watches is not None:
                    yield each.watches


def _size(die: Die) -> int:
    return die.table.records.size + len(die.table.saved_watch(die.row))


def _throw_again(table: DiceTable, row: int, saved: SavedDie) -> None:
    if not old.is_current(saved.schema):
        old.throw_again(table, row, saved.symbols)
        return
    symbols = np.array(saved.symbols, np.uint16)
    numbers = Numbers(np.array(saved.values, float), np.empty(0))
    table.throw(np.full(len(symbols), row), symbols, None, numbers)


def _largest(table: DiceTable) -> int:
    return table.records.size + (table.watches.size if table.watches else 0)
