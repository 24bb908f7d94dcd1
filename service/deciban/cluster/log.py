"""One partition's log on JetStream.

Its stream has the batches that wait, and the commits. A commit is one append of a `Head`, which
names the head before it, so a worker that has been replaced cannot make one. JetStream drops only
the start of a stream. So the journal, which outlasts the rest, moves on to a stream of its own.
"""

import asyncio
import time
from collections.abc import Iterator
from typing import Any

import msgspec

from deciban.cluster.calls import ring
from deciban.cluster.records import Head, Ledger, News
from deciban.cluster.setup import Setup
from deciban.errors import StorageTrouble
from deciban.inference.models.model import Model
from deciban.protocol.messages import Totals
from deciban.storage.dice import Keeper
from deciban.storage.log import Commit, Spool, load_dice, pack, unpack
from deciban.storage.schemas import Schema
from deciban.tracking.outcome import Apart

SMALL = 8_192
PAGE_BYTES = 2**18
DAY = 86_400

Replies = dict[tuple[str, str], tuple[bytes, float]]
"""By die and transaction: a reset's reply and time."""
Sheet = tuple[float, bytes]
"""One commit's time, and its packed entries of the journal."""


class Body(msgspec.Struct, array_like=True):
    changes: bytes
    journal: bytes
    removed: list[str]
    apart: Apart
    replies: Replies


class Page(msgspec.Struct, array_like=True):
    """Of the journal. Only those count that the ledger leads back to."""

    previous: int
    sheets: list[Sheet]


class StreamLog:
    overhead = 32_768

    def __init__(self, setup: Setup, number: int, worker: str = "") -> None:
        self.seq, self.ledger, self.held_apart = 0, Ledger(), 0
        self.number, self.worker, self.is_pruning = number, worker, False
        self._setup, self._streams = setup, setup.streams
        self._stream, self._journal = f"log{number}", f"journal{number}"
        self._changes, self._tail = list[bytes](), list[Sheet]()
        self._apart, self._replies = Apart(), Replies()
        self._known: tuple[list[Model], dict[str, Schema]] = [], {}

    # Reading it.

    async def load(self, *, claim: bool) -> None:
        """After a `claim`, whoever had the partition can commit nothing more."""
        self.seq, head = await self._setup.head(self.number)
        self.ledger = ledger = head.ledger
        if claim:
            await self.append_head(ledger)
        previous = min(ledger.dice_after, ledger.journal_after)
        records = await self._streams.between(self._stream, "commit", previous, self.seq)
        heads = [unpack(record.data, Head) for record in records]
        if [*(each.previous for each in heads), self.seq] != [previous, *(r.seq for r in records)]:
            raise StorageTrouble(f"some commits of partition {self.number} cannot be read.")
        bodies = await self._streams.each(self._body, heads)
        for record, head, body in zip(records, heads, bodies, strict=True):
            if body and body.journal and record.seq > ledger.journal_after:
                self._tail.append((head.time, body.journal))
            if body and record.seq > ledger.dice_after:
                self._changes.append(body.changes)
                self._hold(body)
        self._known = await self._setup.models(), await self._setup.schemas()

    def restore(self, keeper: Keeper) -> int:
        keeper.know(*self._known)
        keeper.has_forgotten = self.ledger.has_forgotten
        changes, self._changes = self._changes, []
        newest_first = reversed(changes)
        cost = load_dice(keeper, newest_first) + sum(map(len, newest_first))
        return cost + self.overhead * len(changes)

    def totals(self) -> Totals:
        return msgspec.structs.replace(self.ledger.totals)

    def last_compaction(self) -> int:
        return self.ledger.compaction

    def reset_reply(self, die: str, request: str) -> bytes | None:
        return self._replies.get((die, request), [None])[0]

    def source(self, die: str, source: str) -> bytes | None:
        return self._apart.get(die, {}).get(source)

    def sources(self, die: str, beginning: str = "") -> dict[str, bytes]:
        every = self._apart.get(die, {})
        return {source: seen for source, seen in every.items() if source.startswith(beginning)}

    async def journal(self) -> "Journal":
        tail, seq, spool = list(self._tail), self.ledger.last_page, Spool()
        while seq:
            spool.add(data := (await self._streams.at(self._journal, seq)).data)
            seq = unpack(data, Page).previous
        return Journal(spool, tail)

    # Writing it.

    async def append(self, commit: Commit, news: News, **standing: Any) -> None:
        """`standing` is what has changed in the ledger. If this fails, the log is to be dropped."""
        await self._setup.keep(commit.models, commit.schemas)
        replies = {key: (reply, commit.time) for key, reply in commit.resets.items()}
        body = Body(pack(commit.changes), b"", commit.changes.removed, commit.apart, replies)
        self._hold(body)
        if commit.compaction != self.ledger.compaction:
            standing |= {"compaction": commit.compaction, "compaction_after": self.seq}
            body.apart, body.replies = self._apart, self._replies
            self.held_apart = len(pack([self._apart, self._replies]))
        if commit.ends_compaction:
            standing["dice_after"] = standing.get("compaction_after", self.ledger.compaction_after)

        if commit.journal:
            body.journal = pack(commit.journal)
            self._tail.append((commit.time, body.journal))
        is_due = commit.ends_compaction or sum(len(each) for _, each in self._tail) > PAGE_BYTES
        if is_due and not self.is_pruning:
            last_page = await self.add_page(self.ledger.last_page, self._tail)
            standing |= {"journal_after": self.seq, "last_page": last_page}
            body.journal, self._tail = b"", []

        stored: bytes | int = pack(body)
        if isinstance(stored, bytes) and len(stored) > SMALL:
            stored = await self._streams.append(self._stream, "body", stored)
        ledger = msgspec.structs.replace(self.ledger, **standing)
        await self.append_head(ledger, commit.time, pack(news), stored)

    async def append_head(
        self, ledger: Ledger, now: float | None = None, news: bytes = b"", body: bytes | int = b""
    ) -> None:
        head = Head(self.seq, self.worker, time.time() if now is None else now, ledger, news, body)
        self.seq = await self._streams.swap(self._stream, "commit", pack(head), after=self.seq)
        self.ledger = ledger
        await ring(self._streams, self._stream, "commit")

    async def add_page(self, previous: int, sheets: list[Sheet]) -> int:
        if not sheets:
            return previous
        return await self._streams.append(self._journal, "page", pack(Page(previous, sheets)))

    async def replace_journal(self, last_page: int, covered: int) -> None:
        """With new pages, which stand for the old ones and for so many sheets after those."""
        ledger, left = self.ledger, self._tail[covered:]
        pages = {"last_page": await self.add_page(last_page, left), "journal_after": self.seq}
        self._tail = []
        await self.append_head(
            msgspec.structs.replace(ledger, **pages, dropped_pages=ledger.last_page)
        )

    def forget_replies(self, before: float) -> None:
        self._replies = {key: each for key, each in self._replies.items() if each[1] >= before}

    async def keep_tidy(self) -> None:
        """Drops what no reader needs. It lags a little, for one that has just begun."""
        dropped = dropped_pages = 0
        while True:
            ledger = self.ledger
            await asyncio.sleep(2)
            if ledger.dropped_pages > dropped_pages:
                await self._streams.drop(self._journal, ledger.dropped_pages)
                dropped_pages = ledger.dropped_pages
            if (through := min(ledger.dice_after, ledger.journal_after, ledger.through)) > dropped:
                dropped = await self._unneeded(through, ledger)
                await self._streams.drop(self._stream, dropped)

    async def _unneeded(self, through: int, ledger: Ledger) -> int:
        """Less what the lead gateway has yet to read, and the parts of a batch still to come."""
        _, place = await self._setup.place()
        async for part in self._streams.all(self._stream, "part-batch.*"):
            if part.seq > ledger.taken.get(part.key, 0) and part.time > time.time() - DAY:
                through = min(through, part.seq - 1)
        return min(through, place.followed.get(self.number, 0))

    async def _body(self, head: Head) -> Body | None:
        stored = head.body
        if isinstance(stored, int):
            stored = (await self._streams.at(self._stream, stored)).data
        return unpack(stored, Body) if stored else None

    def _hold(self, body: Body) -> None:
        for die in body.removed:
            self._apart.pop(die, None)
        for die, sources in body.apart.items():
            self._apart.setdefault(die, {}).update(sources)
        self._replies |= body.replies


class Journal:
    """A copy of a partition's, as of one moment."""

    def __init__(self, newest_first: Spool, tail: list[Sheet]) -> None:
        self._pages, self.tail = newest_first, tail

    def __iter__(self) -> Iterator[Sheet]:
        for page in reversed(self._pages):
            yield from unpack(page, Page).sheets
        yield from self.tail
