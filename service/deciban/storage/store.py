"""What is in the state file. Each commit is one transaction, and only appends.

Updating a row for each die would rewrite a page for each die. So a commit appends one row with the
dice that changed: a small one whole, and a large one as its new throws. To keep old rows from
piling up, it also carries a share of a *compaction*; when that has saved every die, those rows go.
"""

import contextlib
import functools
import secrets
import sqlite3
import tempfile
from array import array
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from deciban.inference.models.model import Model
from deciban.protocol.events import OutboxEntry, Wanted
from deciban.protocol.messages import Totals
from deciban.protocol.parser import timestamp
from deciban.storage import statefile
from deciban.storage.dice import Keeper, SavedDie, Schema
from deciban.storage.history_index import numbers_in
from deciban.storage.migrations.records import entries_in, stored_model
from deciban.storage.migrations.tables import has_schemas
from deciban.storage.session import MEMORY, Packets, Session
from deciban.tracking.journal import Entry
from deciban.tracking.outcome import Apart

pack = msgspec.msgpack.Encoder().encode

T = TypeVar("T")


class Spool:
    """Pages of bytes that wait in a temporary file, to be read once in order."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._sizes = array("q")

    def add(self, page: bytes) -> None:
        self._sizes.append(self._file.write(page))

    def __iter__(self) -> Iterator[bytes]:
        with self._file as file:
            file.seek(0)
            yield from map(file.read, self._sizes)


class Changes(msgspec.Struct, array_like=True):
    removed: list[str] = []
    saved: list[SavedDie] = []

    @property
    def cost(self) -> int:
        """About what it takes to store them and load them again, in bytes."""
        return sum([saved.cost for saved in self.saved]) + 100 * len(self.removed)


class _Named(msgspec.Struct, array_like=True, gc=False):
    name: str


class _Glance(msgspec.Struct, array_like=True):
    """Of `Changes`: enough to tell that later commits have replaced them all."""

    removed: list[str] = []
    saved: list[_Named] = []


_decode_changes = msgspec.msgpack.Decoder(Changes).decode
_decode_glance = msgspec.msgpack.Decoder(_Glance).decode
_decode_packets = msgspec.msgpack.Decoder(Packets).decode


@dataclass
class Commit:
    time: float = 0.0
    settings: dict[str, Any] = field(default_factory=dict)
    models: list[Model] = field(default_factory=list)
    schemas: dict[str, Schema] = field(default_factory=dict)
    changes: Changes = field(default_factory=Changes)
    compaction: int = 0
    ends_compaction: bool = False
    journal: list[Entry] = field(default_factory=list)
    history: list[tuple[int, bytes, str, int, float]] = field(default_factory=list)
    outbox: list[OutboxEntry] = field(default_factory=list)
    delivered: int = 0
    """The outbox's entries up to this one have reached the broker."""
    packets: Packets | None = None
    resets: dict[tuple[str, str], bytes] = field(default_factory=dict)
    apart: Apart = field(default_factory=dict)


class Reader:
    """Reads a state file, beside a running worker if need be."""

    def __init__(self, path: Path, database: sqlite3.Connection) -> None:
        self.path, self._database = path, database

    @classmethod
    @contextlib.contextmanager
    def snapshot(cls, path: Path) -> Iterator["Reader"]:
        with contextlib.closing(statefile.open_for_reading(path)) as database:
            database.execute("BEGIN")
            yield Reader(path, database)

    def setting(self, name: str) -> Any:
        return next(self._rows("SELECT value FROM settings WHERE name = ?", name), [None])[0]

    def totals(self) -> Totals:
        return msgspec.json.decode(self.setting("totals") or b"{}", type=Totals)

    def session(self) -> Session:
        return msgspec.json.decode(self.setting("session"), type=Session)

    def models(self) -> list[Model]:
        rows = self._rows("SELECT name, definition, digest FROM models ORDER BY rowid")
        return [
            stored_model(name, msgspec.json.decode(text), digest) for name, text, digest in rows
        ]

    def schemas(self) -> dict[str, Schema]:
        rows = self._rows("SELECT id, fields FROM schemas") if has_schemas(self._database) else ()
        return {key: msgspec.json.decode(text, type=Schema) for key, text in rows}

    def restore(self, keeper: Keeper) -> int:
        """Load the dice. Returns the cost of all the copies that were read."""
        keeper.know(self.models(), self.schemas())
        keeper.has_forgotten = bool(self.setting("has_forgotten"))
        removed, unfinished, cost = set[str](), dict[str, SavedDie](), 0
        # Newest first. Within one commit, a die is saved after it is removed.
        for (packed,) in self._rows("SELECT changes FROM dice ORDER BY id DESC"):
            glance = self._decode(packed, _decode_glance)
            if keeper.has_all(each.name for each in glance.saved):
                cost += len(packed)
                removed.update(glance.removed)
                continue
            changes, whole = self._decode(packed, _decode_changes), dict[str, SavedDie]()
            cost += changes.cost
            for saved in keeper.absent(reversed(changes.saved)):
                if (name := saved.name) not in whole and name not in removed:
                    die = unfinished.pop(name).after(saved) if name in unfinished else saved
                    (whole if die.record else unfinished)[name] = die
            keeper.load(reversed(whole.values()))
            removed.update(changes.removed)
        if unfinished:
            raise statefile.damaged(self.path, "a die has throws, but no record")
        return cost

    def last_compaction(self) -> int:
        return int(next(self._rows("SELECT sweep FROM dice ORDER BY id DESC LIMIT 1"), [0])[0])

    def journal(self) -> Iterator[Entry]:
        for _, _, entries in self.journal_pages():
            yield from entries

    def copy_of_journal(self) -> Iterator[Entry]:
        """The journal, from a temporary file: a slow reader need not hold up a snapshot."""
        spool, decode = Spool(), self._journal_decoder()
        for (page,) in self._rows("SELECT entries FROM journal ORDER BY id"):
            spool.add(page)
        return (entry for page in spool for entry in self._decode(page, decode))

    def journal_pages(self) -> Iterator[tuple[int, float, list[Entry]]]:
        """Each commit's id, time and entries."""
        decode = self._journal_decoder()
        for page, time, entries in self._rows("SELECT id, time, entries FROM journal ORDER BY id"):
            yield page, time, self._decode(entries, decode)

    def numbers(
        self, wanted: Wanted, span: range, limit: int, *, newest: bool = False
    ) -> list[int]:
        with statefile.explained(self.path):
            return numbers_in(self._database, wanted, span, limit, newest=newest)

    def events(self, numbers: Iterable[int]) -> list[bytes]:
        query = "SELECT payload FROM history WHERE number IN (SELECT value FROM json_each(?))"
        rows = self._rows(f"{query} ORDER BY number", str(list(numbers)))
        return [payload for (payload,) in rows]

    def bookmarks(self) -> dict[str, int]:
        return msgspec.json.decode(self.setting("bookmarks") or b"{}", type=dict[str, int])

    def last_number(self) -> int:
        return int(next(self._rows("SELECT max(number) FROM history"))[0] or self.pruned())

    def pruned(self) -> int:
        """The history is gone up to this number."""
        return int(self.setting("pruned") or 0)

    def outbox(self, after: int, limit: int) -> list[tuple[int, OutboxEntry]]:
        query = "SELECT id, kind, die, payload FROM outbox WHERE id > ? ORDER BY id LIMIT ?"
        return [(place, OutboxEntry(*entry)) for place, *entry in self._rows(query, after, limit)]

    def packets(self) -> list[Packets]:
        rows = self._rows("SELECT packets FROM packets ORDER BY count")
        return [self._decode(packed, _decode_packets) for (packed,) in rows]

    def resets(self) -> Iterator[tuple[str, str, bytes]]:
        return self._rows("SELECT die, request, reply FROM resets ORDER BY time")

    def reset_reply(self, die: str, request: str) -> bytes | None:
        query = "SELECT reply FROM resets WHERE die = ? AND request = ?"
        return next(self._rows(query, die, request), [None])[0]

    def source(self, die: str, source: str) -> bytes | None:
        query = "SELECT seen FROM sources WHERE die = ? AND source = ?"
        return next(self._rows(query, die, source), [None])[0]

    def sources(self, die: str, beginning: str = "") -> dict[str, bytes]:
        """The sources that are kept apart from a die."""
        query = "SELECT source, seen FROM sources WHERE die = ? AND source GLOB ?"
        return dict(self._rows(query, die, f"{beginning}*"))

    def _rows(self, query: str, *values: object) -> Iterator[Any]:
        with statefile.explained(self.path):
            yield from self._database.execute(query, values)

    def _journal_decoder(self) -> Callable[[bytes], list[Entry]]:
        return functools.partial(entries_in, models={each.digest: each for each in self.models()})

    def _decode(self, packed: bytes, decode: Callable[[bytes], T]) -> T:
        try:
            return decode(packed)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise statefile.damaged(self.path, error) from None


class Store(Reader):
    """The state file of the one worker that may write it."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._lock = statefile.lock(path)
        try:
            super().__init__(path, statefile.open_for_writing(path))
            if self.setting("log") is None:
                self.write(Commit(settings={"log": secrets.token_hex(6)}))
        except BaseException:
            self._lock.close()
            raise

    def close(self) -> None:
        self._database.close()
        self._lock.close()

    def write(self, commit: Commit) -> None:
        """All of it, on the disk, or none of it."""
        with self._transaction() as database:
            run, run_many = database.execute, database.executemany
            run_many("REPLACE INTO settings VALUES (?, ?)", commit.settings.items())
            for model in commit.models:
                row = model.digest, model.name, msgspec.json.encode(model.definition)
                run("INSERT OR IGNORE INTO models VALUES (?, ?, ?)", row)
            for key, schema in commit.schemas.items():
                run(
                    "INSERT OR IGNORE INTO schemas VALUES (?, ?)",
                    (key, msgspec.json.encode(schema)),
                )
            if commit.changes.saved or commit.changes.removed:
                run(
                    "INSERT INTO dice VALUES (NULL, ?, ?)",
                    (commit.compaction, pack(commit.changes)),
                )
            if commit.ends_compaction:
                run("DELETE FROM dice WHERE sweep < ?", (commit.compaction,))
            if commit.journal:
                run("INSERT INTO journal VALUES (NULL, ?, ?)", (commit.time, pack(commit.journal)))
            run_many("INSERT INTO history VALUES (?, ?, ?, ?, ?)", commit.history)
            run_many("INSERT INTO outbox VALUES (NULL, ?, ?, ?)", commit.outbox)
            for (die, request), reply in commit.resets.items():
                run("INSERT INTO resets VALUES (?, ?, ?, ?)", (die, request, reply, commit.time))
            for die in commit.changes.removed:
                run("DELETE FROM sources WHERE die = ?", (die,))
            for die, sources in commit.apart.items():
                run_many(
                    "REPLACE INTO sources VALUES (?, ?, ?)", [(die, *s) for s in sources.items()]
                )
            run("DELETE FROM outbox WHERE id <= ?", (commit.delivered,))
            if (packets := commit.packets) and packets.ids:
                run("INSERT INTO packets VALUES (?, ?)", (packets.count, pack(packets)))
                run("DELETE FROM packets WHERE count <= ?", (packets.count - MEMORY,))

    def prune_history(self, before: float) -> bool:
        """Drop some of the events and resets from before a time. Returns whether it found any."""
        old = """SELECT max(number) FROM (SELECT * FROM history ORDER BY number LIMIT 5000)
            WHERE json_extract(CAST(payload AS TEXT), '$.time') < ?"""
        with self._transaction() as database:
            database.execute("DELETE FROM resets WHERE time < ?", (before,))
            [(last,)] = database.execute(old, (timestamp(before),))
            if last:
                database.execute("DELETE FROM history WHERE number <= ?", (last,))
                database.execute("REPLACE INTO settings VALUES ('pruned', ?)", (last,))
        return bool(last)

    def rewrite_journal(self, pages: dict[int, bytes]) -> None:
        """Replace the entries of some commits, or with none remove them."""
        with self._transaction() as database:
            for page, entries in pages.items():
                if not entries:
                    database.execute("DELETE FROM journal WHERE id = ?", (page,))
                else:
                    database.execute("UPDATE journal SET entries = ? WHERE id = ?", (entries, page))

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with statefile.explained(self.path), self._database as database:
            database.execute("BEGIN IMMEDIATE")
            yield database
