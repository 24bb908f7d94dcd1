"""The one history of all the partitions, which the lead gateway writes and publishes.

Each page follows the one before it, and names the commit whose events it has. So an event gets one
number, and none is left out, however long anything has been down.
"""

import asyncio
import contextlib
import sqlite3
from itertools import chain

import msgspec

from deciban.cluster.records import Place
from deciban.cluster.setup import Setup
from deciban.errors import NoAnswer, StorageTrouble
from deciban.inference.reports import Event
from deciban.protocol.events import Cleared, OutboxEntry, event_in
from deciban.storage import history
from deciban.storage.log import Record, pack, unpack

STEP = 256
PATIENCE = 3.0


class HistoryPage(msgspec.Struct, array_like=True):
    after: int = 0
    last: int = 0
    """Its own events are numbered from past `after` up to this."""
    entries: list[OutboxEntry] = []
    followed: dict[int, int] = {}


class StreamHistory:
    """JetStream finds a page by its sequence alone. So an index is built at each start, on disk."""

    def __init__(self, setup: Setup) -> None:
        self.place = Place()
        self._setup, self._streams = setup, setup.streams
        self._database = sqlite3.connect("")
        self._database.executescript(history.TABLE)
        self._saved = 0, Place()
        self._seq = self._last = self._pruned = self._offered = 0
        self._unindexed = 0, 0
        """The index may lack the pages up to this sequence, and the events up to this number."""
        self._writing, self._grown, self._indexed = asyncio.Lock(), asyncio.Event(), asyncio.Event()

    async def start(self) -> None:
        _, self.place = await self._setup.place()
        self._pruned = _page(await self._streams.following("history", "page", 0)).after
        if record := await self._streams.last("history", "page"):
            self._seq = min(self.place.published, record.seq)
            first_new = await self._streams.following("history", "page", self._seq)
            self._last = _page(first_new).after if first_new else _page(record).last
            self._unindexed = self._seq, self._last
        await self.catch_up()

    async def catch_up(self) -> None:
        """With the pages that were written before a crash, or whose append seemed to fail."""
        self._saved = await self._setup.place()
        async for record in self._streams.all("history", "page", self._seq):
            page = _page(record)
            self._note(record.seq, page, _rows(page))

    async def build_index(self) -> None:
        """The newest events come first, since those are the ones that are asked for."""
        while self._unindexed[0] and self._unindexed[1] > self._pruned:
            seq, number = self._unindexed
            with contextlib.suppress(StorageTrouble):  # The gateway's own loop says what is wrong.
                records = await self._streams.between("history", "page", max(0, seq - STEP), seq)
                pages = list(map(_page, records))
                with self._database as database:
                    database.executemany(history.INSERT, chain(*map(_rows, pages)))
                self._unindexed = max(0, seq - STEP), pages[0].after if pages else number
                self._indexed.set()

    async def table(self, after: int) -> history.HistoryTable:
        try:
            async with asyncio.timeout(PATIENCE):
                while self._unindexed[1] > max(after, self._pruned):
                    self._indexed.clear()
                    await self._indexed.wait()
        except TimeoutError:
            raise NoAnswer("the gateway is still indexing its history. Ask again.") from None
        table = history.HistoryTable(self._database, self._pruned)
        table.last = self._last
        return table

    async def add(
        self, events: list[Event | Cleared], time: float, followed: dict[int, int]
    ) -> None:
        """Stamps the events of a commit, and stores them."""
        async with self._writing:
            dice, log = history.withdraws_some(events), self._setup.terms.log
            decisions = (await self.table(self._last)).decisions_of(dice) if dice else {}
            rows, entries = history.number_events(events, log, self._last, time, decisions)
            page = HistoryPage(self._last, self._last + len(rows), entries, followed)
            seq = await self._streams.swap("history", "page", pack(page), after=self._seq)
            self._note(seq, page, rows)

    async def unsent(self) -> list[OutboxEntry]:
        while True:
            self._grown.clear()
            if self.place.published >= self._seq:
                await self._grown.wait()
            elif records := await self._streams.read("history", "page", self.place.published):
                self._offered = records[-1].seq
                if entries := [entry for record in records for entry in _page(record).entries]:
                    return entries
                self.sent()

    def sent(self) -> None:
        self.place.published = self._offered

    async def save_place(self) -> None:
        seq, saved = self._saved
        if self.place != saved:
            data = pack(self.place)
            seq = await self._streams.swap("config", "lead", data, after=seq)
            self._saved = seq, unpack(data, Place)

    async def prune(self, before: float) -> None:
        """The last page must stay, for its numbers. So an empty one takes over from an old one."""
        through, pruned = 0, self._pruned
        async for record in self._streams.all("history", "page"):
            if record.time >= before or record.seq > self._saved[1].published:
                break
            page = _page(record)
            if record.seq == self._seq and not page.entries:
                break
            through, pruned = record.seq, page.last
        with self._database as database:
            database.execute("DELETE FROM history WHERE number <= ?", (pruned,))
        self._pruned = pruned
        if through == self._seq > 0:
            await self.add([], before, {})
        await self._streams.drop("history", through)

    def _note(self, seq: int, page: HistoryPage, rows: list[history.Row]) -> None:
        with self._database as database:
            database.executemany(history.INSERT, rows)
        self._seq, self._last = seq, page.last
        for partition, commit in page.followed.items():
            self.place.followed[partition] = max(commit, self.place.followed.get(partition, 0))
        self._grown.set()


def _page(record: Record | None) -> HistoryPage:
    return unpack(record.data, HistoryPage) if record else HistoryPage()


def _rows(page: HistoryPage) -> list[history.Row]:
    events = [(event_in(entry.payload), entry.payload) for entry in page.entries if entry.payload]
    numbered = [(event.number or 0, data, *history.index_keys(event)) for event, data in events]
    return [row for row in numbered if row[0] > page.after]
