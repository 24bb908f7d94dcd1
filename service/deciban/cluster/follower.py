"""The lead gateway's way back: from the workers' results to the bus."""

import asyncio
import contextlib
import time

import numpy as np
from nats.aio.msg import Msg

from deciban.cluster import results
from deciban.cluster.records import Ledger, Page, asked_in
from deciban.cluster.setup import Setup
from deciban.cluster.tickets import Tickets
from deciban.engine.interface import Delivery, Excerpt, Tell
from deciban.protocol.events import Cleared, OutboxEntry, event_in
from deciban.protocol.messages import Receipt, Totals
from deciban.tasks import together
from deciban.tracking.outcome import Outcome
from deciban.tracking.standings import ANY, Attention, Ranking

SHORTLIST = 5_000
WARM_PAGES = 200
MOST_WAITING = 5_000


class Shortlist:
    """The most suspect of the dice that have moved lately. A gateway cannot hold them all."""

    def __init__(self) -> None:
        self._dice: dict[str, tuple[float, int]] = {}

    def note(self, page: Page) -> None:
        for name in page.removed:
            self._dice.pop(name, None)
        self._dice |= {name: (log_odds, attention) for name, log_odds, attention in page.changed}
        if len(self._dice) > 2 * SHORTLIST:
            self._dice = {name: self._dice[name] for name in self.ranked(SHORTLIST).best()}

    def ranked(self, limit: int, text: str = "", only: Attention = ANY) -> Ranking:
        ranking, standing = Ranking(limit, text, only), np.array([*self._dice.values()])
        if self._dice:
            ranking.add(list(self._dice), standing[:, 0], standing[:, 1].astype(int))
        return ranking


class Follower:
    """Reads results in order. Its saved place moves on only when their entries reach the broker."""

    def __init__(self, setup: Setup) -> None:
        self.ledgers: dict[int, Ledger] = {}
        self.shortlist, self.tickets = Shortlist(), Tickets()
        self._setup, self._streams = setup, setup.streams
        self.saved = 0
        """The results up to this sequence will never be read again."""
        self._delivered = 0
        """The broker has the outbox entries of the results up to this one."""
        self._offered = 0
        """And it will have them up to this one, when those that `unsent` gave are `sent`."""
        self._read = 0
        """This goes back to `_delivered` when a connection ends."""
        self._heard = 0
        """This never goes back, so that nobody is told anything twice."""
        self._waiting: list[OutboxEntry] = []
        self._posted, self._taken, self._rung = asyncio.Event(), asyncio.Event(), asyncio.Event()

    async def start(self) -> None:
        record = await self._streams.last("config", "place")
        self.saved = self._delivered = self._read = self._heard = int(record.data) if record else 0
        start = max((await self._setup.pruned()).through, self.saved - WARM_PAGES)
        async for _, page in results.pages(self._streams, start, self.saved):
            self.shortlist.note(page)
        for partition in range(self._setup.terms.partitions):
            self.ledgers[partition] = (await self._setup.last_page(partition))[1].ledger
        await self._streams.client.subscribe(f"{self._streams.bell}.*", cb=self._ring)

    async def run(self, tell: Tell) -> None:
        try:
            await together(self._follow(tell), self._keep_place())
        finally:  # Entries in hand may be lost with the connection, so they will be read again.
            self._read, self._waiting = self._delivered, []

    async def unsent(self) -> list[OutboxEntry]:
        while not self._waiting:
            self._delivered = self._read
            self._posted.clear()
            await self._posted.wait()
        entries, self._waiting, self._offered = self._waiting, [], self._read
        self._taken.set()
        return entries

    def sent(self) -> None:
        self._delivered = self._offered

    async def save_place(self) -> None:
        if (place := self._delivered) > self.saved:
            await self._streams.append("config", "place", str(place).encode())
            self.saved = place

    async def _ring(self, _: Msg) -> None:
        self._rung.set()

    async def _keep_place(self) -> None:
        while True:
            await asyncio.sleep(1)
            await self.save_place()

    async def _follow(self, tell: Tell) -> None:
        while True:
            self._rung.clear()
            async for seq, page in results.pages(self._streams, self._read):
                while len(self._waiting) > MOST_WAITING:
                    self._taken.clear()
                    await self._taken.wait()
                self._waiting += page.outbox
                self._read = seq
                self._posted.set()
                if seq > self._heard:
                    self._heard = seq
                    await self._pass_on(page, tell)
            with contextlib.suppress(TimeoutError):  # A bell can be lost.
                async with asyncio.timeout(0.5):
                    await self._rung.wait()

    async def _pass_on(self, page: Page, tell: Tell) -> None:
        if page.ledger.batch > self.ledgers[page.partition].batch:
            self.ledgers[page.partition] = page.ledger
        try:
            if page != Page(page.partition, page.ledger, page.claimed):  # More than a claim.
                self.shortlist.note(page)
                await tell(*_news(page))
        finally:
            self.tickets.note(page)


def _news(page: Page) -> tuple[Delivery, Outcome]:
    """A page in the shape that a single worker's commit has."""
    delivery = Delivery(arrived=time.monotonic() - max(0, time.time() - page.time))
    delivery.faults = [(Excerpt(topic, excerpt), reason) for topic, excerpt, reason in page.faults]
    outcome = Outcome(
        events=[event_in(data) if data else Cleared(die) for _, die, data in page.outbox],
        changed=dict.fromkeys(name for name, *_ in page.changed),
        removed=set(page.removed),
        totals=page.totals or Totals(),
    )
    for source, die, progress in page.receipts:
        outcome.receipts.setdefault(source, Receipt({})).dice[die] = progress
    for place, (question, reply) in enumerate(page.requests):
        delivery.requests.append(asked := asked_in(question))
        if reply:
            asked.command, outcome.resets[place] = place, reply
    return delivery, outcome
