"""The lead gateway's way back: from the partitions' commits to the history, and to the senders."""

import asyncio
import time
from functools import partial

from deciban.cluster.batches import told
from deciban.cluster.calls import follow
from deciban.cluster.history import StreamHistory
from deciban.cluster.queries import ClusterQueries
from deciban.cluster.records import Head, News, Result
from deciban.cluster.setup import Setup
from deciban.cluster.streams import Conflict
from deciban.engine.interface import Tell
from deciban.engine.stalls import Stalls
from deciban.errors import StorageTrouble
from deciban.inference.models.catalogue import Catalogue
from deciban.storage.log import Record, unpack
from deciban.tasks import together

UNFINISHED = "has batches that no worker finishes. See `deciban cluster status`, and their logs."


class Follower:
    def __init__(self, setup: Setup, catalogue: Catalogue) -> None:
        self.history = StreamHistory(setup)
        self.queries = ClusterQueries(setup, catalogue, self.history)
        self.awaited: dict[str, asyncio.Future[Result]] = {}
        """By ticket."""
        self.last_heard = 0.0
        self.is_following = False
        self._setup, self._streams, self._ledgers = setup, setup.streams, self.queries.ledgers

    async def start(self) -> None:
        await self.history.start()
        for number in self._setup.partitions:
            self._note(number, *await self._setup.head(number))

    async def run(self, tell: Tell, stalls: Stalls) -> None:
        self.is_following = True
        try:
            await self.history.catch_up()
            await together(
                *(self._follow(number, tell) for number in self._setup.partitions),
                self._keep_place(),
                self._watch(stalls),
            )
        except Conflict:
            raise StorageTrouble("another gateway named main may be running.") from None
        finally:
            self.is_following = False

    async def _follow(self, number: int, tell: Tell) -> None:
        after = self.history.place.followed.get(number, 0)
        take = partial(self._take, number, tell)
        await follow(self._streams, f"log{number}", "commit", after, take)

    async def _take(self, number: int, tell: Tell, records: list[Record]) -> None:
        for record in records:
            head = unpack(record.data, Head)
            news = unpack(head.news, News) if head.news else News()
            delivery, outcome = told(news)
            if outcome.events:
                await self.history.add(outcome.events, head.time, {number: record.seq})
            self.history.place.followed[number] = record.seq
            self._note(number, record.seq, head)
            delivery.arrived = time.monotonic() - max(0, time.time() - head.time)
            await tell(delivery, outcome)
            for ticket, result in news.results.items():
                if (awaited := self.awaited.get(ticket)) and not awaited.done():
                    awaited.set_result(result)

    def _note(self, number: int, seq: int, head: Head) -> None:
        if seq > self.queries.commits[number]:
            self.queries.commits[number], self._ledgers[number] = seq, head.ledger
            self.last_heard = time.monotonic()

    async def _keep_place(self) -> None:
        while True:
            await asyncio.sleep(1)
            await self.history.save_place()

    async def _watch(self, stalls: Stalls) -> None:
        def through(number: int) -> int:
            return self._ledgers[number].through

        while True:
            await asyncio.sleep(2)
            for number in self._setup.partitions:
                part = f"partition {number}"
                if await self._streams.following(f"log{number}", "batch.*", through(number)):
                    stalls.begin(part, f"{part} {UNFINISHED}", partial(through, number))
                else:
                    stalls.end(part)
