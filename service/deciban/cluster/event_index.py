"""A gateway's index of the cluster's events. JetStream finds them by number alone.

It lives in a temporary file, and is built again from the stream at each start.
"""

import asyncio
import sqlite3

from deciban.cluster.streams import Streams
from deciban.protocol.events import event_in
from deciban.protocol.history import Wanted
from deciban.storage.history_index import COLUMNS, INDEXES, index_keys, numbers_in

STEP = 1_000


class EventIndex:
    def __init__(self, streams: Streams) -> None:
        self.through = 0
        """It has the events up to this number."""
        self.is_whole = False
        self._streams, self._lock = streams, asyncio.Lock()
        self._database = sqlite3.connect("")
        table = f"CREATE TABLE history (number INTEGER PRIMARY KEY, {', '.join(COLUMNS)});"
        self._database.executescript(table + INDEXES)

    async def run(self) -> None:
        while True:
            first, last = await self._streams.span("events")
            await self.extend(first, last)
            await asyncio.sleep(0 if self.through < last else 5)

    async def extend(self, first: int, last: int) -> None:
        """By a step, so that a long history keeps no request waiting."""
        async with self._lock:
            after = max(self.through, first - 1)
            records = await self._streams.read("events", after, min(STEP, last - after))
            rows = [(each.seq, *index_keys(event_in(each.data))) for each in records]
            with self._database as database:
                database.executemany("INSERT INTO history VALUES (?, ?, ?, ?)", rows)
                database.execute("DELETE FROM history WHERE number < ?", (first,))
            self.through = after + len(records)
            self.is_whole |= self.through >= last

    def numbers(self, wanted: Wanted, span: range, limit: int, *, newest: bool) -> list[int]:
        return numbers_in(self._database, wanted, span, limit, newest=newest)
