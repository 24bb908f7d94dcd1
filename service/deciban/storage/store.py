"""The state file as a log. Each commit is one transaction."""

import contextlib
import secrets
import sqlite3
import time
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec

from deciban.inference.models.model import Model
from deciban.protocol.events import OutboxEntry
from deciban.protocol.messages import Totals
from deciban.protocol.parser import timestamp
from deciban.storage import statefile
from deciban.storage.compression import Damaged, compressor, expanded, expanded_size
from deciban.storage.dice import Keeper
from deciban.storage.history import INSERT, HistoryTable
from deciban.storage.log import TOGETHER, Changes, Commit, Spool, load_dice, pack, unpack
from deciban.storage.migrations.records import entries_in, stored_model
from deciban.storage.migrations.tables import has_schemas
from deciban.storage.schemas import Schema
from deciban.storage.session import MEMORY, Packets, Session, Shelf
from deciban.tracking.journal import Entry


class Reader:
    """Reads a state file, beside a running worker if need be."""

    overhead = held_apart = 0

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
        """Load the dice. Returns the cost of all the copies that it holds."""
        keeper.know(self.models(), self.schemas())
        keeper.has_forgotten = bool(self.setting("has_forgotten"))
        rows = self._rows("SELECT changes FROM dice ORDER BY id DESC")
        commits = (stored for (stored,) in rows)
        with self._decoding():
            cost = load_dice(keeper, map(expanded, commits))
            return cost + sum(map(expanded_size, commits))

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
        return (entry for page in spool for entry in decode(page))

    def journal_pages(self) -> Iterator[tuple[int, float, list[Entry]]]:
        """Each commit's id, time and entries."""
        decode = self._journal_decoder()
        for page, when, entries in self._rows("SELECT id, time, entries FROM journal ORDER BY id"):
            yield page, when, decode(entries)

    def bookmarks(self, shelf: Shelf) -> dict[str, int]:
        return msgspec.json.decode(self.setting(shelf) or b"{}", type=dict[str, int])

    @contextlib.contextmanager
    def history(self) -> Iterator[HistoryTable]:
        with statefile.explained(self.path):
            yield HistoryTable(self._database, int(self.setting("pruned") or 0))

    def outbox(self, after: int, limit: int) -> list[tuple[int, OutboxEntry]]:
        query = "SELECT id, kind, die, payload FROM outbox WHERE id > ? ORDER BY id LIMIT ?"
        return [(place, OutboxEntry(*entry)) for place, *entry in self._rows(query, after, limit)]

    def packets(self) -> list[Packets]:
        rows = self._rows("SELECT packets FROM packets ORDER BY count")
        with self._decoding():
            return [unpack(packed, Packets) for (packed,) in rows]

    def contents(self, keeper: Keeper) -> Iterator[Commit]:
        """All but its settings, for another log. `keeper` has restored the dice."""
        yield Commit(models=keeper.models_after(0), schemas=keeper.schemas())
        names = iter(keeper.tracker)
        while page := list(islice(names, TOGETHER)):
            apart = {name: self.sources(name) for name in page if keeper.crowded(name)}
            yield Commit(changes=Changes([], keeper.save(page)), apart=apart)
        rows = self._rows("SELECT die, request, reply FROM resets")
        yield Commit(time.time(), resets={(die, request): reply for die, request, reply in rows})
        gathered = Commit()
        for _, when, entries in self.journal_pages():
            gathered.time = when
            gathered.journal += entries
            if len(gathered.journal) >= TOGETHER:
                yield gathered
                gathered = Commit()
        yield gathered
        events = self._rows("SELECT * FROM history ORDER BY number")
        while history := list(islice(events, TOGETHER)):
            yield Commit(history=history)
        yield Commit(outbox=[entry for _, entry in self.outbox(0, -1)])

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
        models = {each.digest: each for each in self.models()}

        def decode(page: bytes) -> list[Entry]:
            with self._decoding():
                return entries_in(expanded(page), models)

        return decode

    @contextlib.contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            yield
        except (msgspec.DecodeError, UnicodeError, Damaged) as error:
            raise statefile.damaged(self.path, error) from None


class Store(Reader):
    """The state file of the one worker that may write it."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._lock, self._compress = statefile.lock(path), compressor().compress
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
                changes = self._compress(pack(commit.changes))
                run("INSERT INTO dice VALUES (NULL, ?, ?)", (commit.compaction, changes))
            if commit.ends_compaction:
                run("DELETE FROM dice WHERE sweep < ?", (commit.compaction,))
            if commit.journal:
                entries = self._compress(pack(commit.journal))
                run("INSERT INTO journal VALUES (NULL, ?, ?)", (commit.time, entries))
            run_many(INSERT, commit.history)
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
                    stored = self._compress(entries)
                    database.execute("UPDATE journal SET entries = ? WHERE id = ?", (stored, page))

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with statefile.explained(self.path), self._database as database:
            database.execute("BEGIN IMMEDIATE")
            yield database
