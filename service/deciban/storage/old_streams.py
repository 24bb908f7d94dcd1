"""Reads a cluster of format 1 or 2, which kept a key for each die, and one stream of results.

Its workers may have been stopped in the middle of some batches. What those had stored is passed
over, and the batches are applied again; only the numbers that their events had got are kept.
"""

import base64
import time
import zlib
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any, Protocol

import msgspec

from deciban.inference.models.model import Model
from deciban.inference.reports import Alert, Event, Report
from deciban.protocol.events import Cleared, OutboxEntry, event_in, stamped
from deciban.protocol.messages import Totals
from deciban.storage.dice import SavedDie
from deciban.storage.history import index_keys
from deciban.storage.log import TOGETHER, Commit, Record, pack, unpack
from deciban.storage.migrations.records import entries_in
from deciban.storage.old_batches import Mark, Waiting, waiting_in
from deciban.storage.session import Packets, Session

OLD_STREAMS = ("dice", "batches", "results", "kept", "events")


class Reading(Protocol):
    async def last(self, stream: str, key: str) -> Record | None: ...

    async def following(self, stream: str, key: str, after: int) -> Record | None: ...

    async def last_seq(self, stream: str) -> int: ...

    def all(self, stream: str, key: str, after: int = 0) -> AsyncIterator[Record]: ...


class _Stored(msgspec.Struct, array_like=True):
    die: SavedDie | None = None
    resets: dict[str, bytes] = {}
    life: int = 0
    """Tells the die's sources from those of an earlier die of its name."""
    seen: bytes = b""


class _Slot(msgspec.Struct, array_like=True):
    batch: int = 0
    after: _Stored = msgspec.field(default_factory=_Stored)
    before: _Stored = msgspec.field(default_factory=_Stored)


class _Ledger(msgspec.Struct):
    batch: int = 0
    """The last that was finished."""
    totals: Totals = msgspec.field(default_factory=Totals)
    open: int = 0
    verdicts: dict[tuple[str, str], int] = {}
    marks: dict[str, Mark] = {}
    has_forgotten: bool = False


class _Page(msgspec.Struct):
    partition: int = 0
    ledger: _Ledger = msgspec.field(default_factory=_Ledger)
    claimed: int = 0
    """If it is not 0, the page is only the start of a result."""
    time: float = 0.0
    journal: list[Any] = []
    letters: list[OutboxEntry] = []


class _Pruned(msgspec.Struct):
    through: int = 0
    """The results are gone up to this one. What the journal keeps of them is in `kept`."""
    after: int = 0
    last: int = 0


class _Gateway(msgspec.Struct):
    """Only that of format 1 has a `client_id`."""

    name: str
    client_id: str | None = None
    wanted: list[str] = []
    subscribed: list[str] = []


class OldCluster:
    def __init__(self, streams: Reading, log: str, partitions: int, models: Sequence[Model]):
        self.pruned_events = 0
        self._streams, self._log, self._partitions = streams, log, partitions
        self._models = {model.digest: model for model in models}
        self._last: list[_Page] = []
        self._numbered: defaultdict[int, list[bytes]] = defaultdict(list)

    async def open(self) -> None:
        streams = self._streams
        for number in range(self._partitions):
            record = await streams.last("results", str(number))
            self._last.append(unpack(record.data, _Page) if record else _Page())
        first = await streams.following("events", "*", 0)
        self.pruned_events = first.seq - 1 if first else await streams.last_seq("events")

    async def contents(self) -> AsyncIterator[Commit]:
        for part in (self._dice, self._results, self._history):
            async for commit in part():
                yield commit

    async def waiting(self) -> AsyncIterator[Waiting]:
        """After `contents`."""
        async for record in self._streams.all("batches", "*"):
            number = int(record.key)
            last = self._last[number]
            if record.seq > last.ledger.batch:
                waiting = waiting_in(number, record.seq, record.data, last.ledger.marks)
                waiting.numbered = self._numbered[number] if record.seq <= last.claimed else []
                yield waiting

    def ledgers(self) -> list[dict[str, Any]]:
        """After `waiting`."""
        return [
            {
                "totals": ledger.totals,
                "dice": sum(ledger.verdicts.values()),
                "open": ledger.open,
                "has_forgotten": ledger.has_forgotten,
                "serials": {gateway: serial for gateway, (serial, _) in ledger.marks.items()},
            }
            for ledger in (page.ledger for page in self._last)
        ]

    async def gateways(self) -> AsyncIterator[tuple[int, str, Session, list[str]]]:
        """Those of format 1: each one's sequence, name, session and topics."""
        async for record in self._streams.all("config", "gateway.*"):
            old = unpack(record.data, _Gateway)
            if old.client_id is None:
                continue
            records = self._streams.all("packets", old.name)
            remembered = [unpack(each.data, Packets) async for each in records]
            # An empty record stood for the start of a session.
            since = max((each.count for each in remembered if not each.ids), default=0)
            session = Session(old.client_id, old.client_id, old.subscribed, since=since)
            if not old.wanted and old.name != "main":  # Retired: others have counted its queue.
                session = Session.new()
                session.start_afresh(remembered)
            yield record.seq, old.name, session, old.wanted

    async def _dice(self) -> AsyncIterator[Commit]:
        commit, lives = Commit(time.time()), dict[str, int]()
        async for record in self._streams.all("dice", "*"):
            name = _name_in(record.key)
            stored = self._finished(name, record)
            commit.resets |= {(name, request): reply for request, reply in stored.resets.items()}
            if stored.die:
                commit.changes.saved.append(stored.die)
            if stored.life:
                lives[name] = stored.life
            if len(commit.changes.saved) + len(commit.resets) >= TOGETHER:
                yield commit
                commit = Commit(time.time())
        async for record in self._streams.all("dice", "*.*.*.*"):
            die, life, _, source = record.subject.split(".")[-4:]
            name = _name_in(die)
            if lives.get(name) == int(life) and (seen := self._finished(name, record).seen):
                commit.apart.setdefault(name, {})[_name_in(source)] = seen
        yield commit

    async def _results(self) -> AsyncIterator[Commit]:
        """Their journal, and what the gateway had not yet published."""
        commit = Commit()
        async for page, is_published in self._finished_pages():
            commit.time = max(commit.time, page.time)
            commit.journal += entries_in(pack(page.journal), self._models)
            commit.outbox += [] if is_published else page.letters
            if len(commit.journal) >= TOGETHER:
                yield commit
                commit = Commit()
        yield commit

    async def _finished_pages(self) -> AsyncIterator[tuple[_Page, bool]]:
        streams = self._streams
        record, place = (
            await streams.last("config", "pruned"),
            await streams.last("config", "place"),
        )
        pruned = unpack(record.data, _Pruned) if record else _Pruned()
        if pruned.last:
            async for record in streams.all("kept", "*", pruned.after):
                if record.seq <= pruned.last:
                    yield unpack(record.data, _Page), True
        async for record in streams.all("results", "*", pruned.through):
            page = unpack(record.data, _Page)
            if page.claimed <= self._last[page.partition].ledger.batch:
                yield page, bool(place and record.seq <= int(place.data))

    async def _history(self) -> AsyncIterator[Commit]:
        commit = Commit()
        async for record in self._streams.all("events", "*"):
            event = event_in(record.data)
            data = record.data
            if not event.id:
                data = msgspec.json.encode(stamped(event, self._log, record.seq))
            commit.history.append((record.seq, data, *index_keys(event)))
            number, batch = self._partition_of(event.die), _batch_of(record.headers)
            if batch > self._last[number].ledger.batch:
                self._numbered[number].append(data)
            if len(commit.history) == TOGETHER:
                yield commit
                commit = Commit()
        yield commit

    def _finished(self, die: str, record: Record) -> _Stored:
        slot, last = unpack(record.data, _Slot), self._last[self._partition_of(die)]
        return slot.before if slot.batch > last.ledger.batch else slot.after

    def _partition_of(self, die: str) -> int:
        return zlib.crc32(die.encode()) % self._partitions


def identity_of(event: Event | Cleared) -> object:
    """The same for an event and for that event made again."""
    if isinstance(event, Alert):
        return event.die, event.round, event.kind, event.throw
    if isinstance(event, Report):
        return event.die, event.round, event.decision, event.throws
    return None


def _batch_of(headers: Mapping[str, str]) -> int:
    """An event that was imported has none."""
    batch = headers.get("Nats-Msg-Id", "").partition(".")[0]
    return int(batch) if batch.isdigit() else 0


def _name_in(key: str) -> str:
    return base64.urlsafe_b64decode(key).decode()
