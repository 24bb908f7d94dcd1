"""The engine of a single worker: one partition, on SQLite."""

import asyncio
from collections.abc import Sequence

from deciban.engine.guard import Guard
from deciban.engine.interface import Delivery, Queries, Tell
from deciban.engine.partition import Partition
from deciban.engine.queries import LocalQueries
from deciban.engine.retention import Retention
from deciban.engine.stalls import Stalls
from deciban.protocol.commands import Bundle, Command, Faces, Reset
from deciban.protocol.events import OutboxEntry
from deciban.storage.pruner import pruned_pages
from deciban.storage.session import Packets
from deciban.storage.store import Store
from deciban.tasks import together
from deciban.tracking.outcome import Outcome
from deciban.tracking.tracker import Tracker

OUTBOX_PAGE = 500
HEAVY = 20_000
"""So many throws may take a quarter of a second, if each ends a round."""


class LocalEngine:
    wants_repeats = needs_a_follower = False

    def __init__(self, store: Store, tracker: Tracker, retention: Retention | None = None) -> None:
        self.session, self._path = store.session(), store.path
        self._retention = retention or Retention()
        partition = Partition(store, tracker)
        self._guard = Guard(partition)
        self.queries: Queries = LocalQueries(self._guard, partition)
        self._offered = self._delivered = 0
        self._may_have_news = asyncio.Event()

    async def submit(self, delivery: Delivery) -> Outcome:
        try:
            if _weight(delivery.commands) <= HEAVY:
                return (await self._partition()).commit(delivery)
            outcome = await self._guard.in_thread(lambda partition: partition.commit(delivery))
            await self.queries.census()  # For the heartbeat, which may meet no other gap.
            return outcome
        finally:
            self._may_have_news.set()

    async def result_of(self, delivery: Delivery, submitted: Outcome) -> Outcome:
        return submitted

    async def recover(self) -> None:
        (await self._partition()).write()
        self._may_have_news.set()

    async def ready(self) -> None:
        return

    def is_behind(self) -> bool:
        return False

    async def packets(self) -> list[Packets]:
        return (await self._partition()).store.packets()

    async def save_session(self) -> None:
        (await self._partition()).save_setting("session", self.session)

    async def bookmarks(self) -> dict[str, int]:
        return (await self._partition()).store.bookmarks()

    async def save_bookmarks(self, numbers: dict[str, int]) -> None:
        partition = await self._partition()
        partition.write()  # A full disk must not pile these up.
        partition.save_setting("bookmarks", numbers)

    async def unsent(self) -> list[OutboxEntry]:
        while True:
            partition = await self._partition()
            page = partition.has_news and partition.store.outbox(self._delivered, OUTBOX_PAGE)
            if page:
                self._offered = page[-1][0]
                return [entry for _, entry in page]
            partition.has_news = False
            self._may_have_news.clear()
            await self._may_have_news.wait()

    def sent(self) -> None:
        self._delivered = self._offered

    async def maintain(self, tell: Tell, stalls: Stalls) -> None:
        chores = self._forget_idle_dice, self._prune_journal, self._prune_history
        await together(self._keep_settling(), *self._retention.chores(*chores))

    async def settle(self) -> None:
        """Delete the outbox's entries that have reached the broker."""
        (await self._partition()).tidy_outbox()

    async def _partition(self) -> Partition:
        partition = await self._guard.get()
        partition.delivered = self._delivered
        return partition

    async def _keep_settling(self) -> None:
        while True:
            await asyncio.sleep(1)
            await self.settle()

    async def _forget_idle_dice(self, before: float) -> None:
        idle = await self._guard.in_thread(lambda partition: partition.keeper.idle(before))
        removal = Reset(forget=True, if_idle_since=before)
        for start in range(0, len(idle), 1_000):
            page = idle[start : start + 1_000]
            await self.submit(Delivery([Command(die, removal) for die in page]))
            await asyncio.sleep(0)

    async def _prune_journal(self, before: float) -> None:
        rounds = await self._guard.in_thread(Partition.open_rounds)
        pages = await asyncio.to_thread(pruned_pages, self._path, before, rounds)
        await self._guard.in_thread(lambda partition: partition.store.rewrite_journal(pages))

    async def _prune_history(self, before: float) -> None:
        while await self._guard.in_thread(lambda partition: partition.store.prune_history(before)):
            await asyncio.sleep(0)


def _weight(commands: Sequence[Command]) -> int:
    """In throws. Counts and resets are taken one by one, which is dearer."""
    weight = 0
    for each in commands:
        if isinstance(each.what, Faces):
            weight += len(each.what.faces)
        else:
            weight += _weight(each.what.parts) if isinstance(each.what, Bundle) else 100
    return weight
