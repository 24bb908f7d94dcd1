"""The engine of a single worker: one partition, on SQLite."""

import asyncio
import contextlib
import copy
import time
from collections import deque
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import TypeVar

import msgspec

from deciban.engine.delivery import Delivery
from deciban.engine.guard import Guard
from deciban.engine.interface import Tell
from deciban.engine.partition import Partition
from deciban.engine.queries import Queries
from deciban.engine.questions import Question
from deciban.engine.retention import Retention
from deciban.engine.stalls import Stalls
from deciban.inference.models.catalogue import Catalogue
from deciban.inference.models.model import Model
from deciban.protocol.events import OutboxEntry
from deciban.protocol.messages import Totals
from deciban.storage.history import HistoryTable, number_events, withdraws_some
from deciban.storage.log import Commit
from deciban.storage.pruner import pruned_pages
from deciban.storage.session import Packets, Shelf
from deciban.storage.store import Reader, Store
from deciban.tasks import together
from deciban.tracking.outcome import Outcome
from deciban.tracking.tracker import Tracker

A = TypeVar("A")

OUTBOX_PAGE = 500


class FilePartition(Partition):
    """It also keeps the history and the outbox, in the same transactions as its dice."""

    def __init__(self, store: Store, tracker: Tracker) -> None:
        super().__init__(store, tracker)
        self.store, self.name = store, str(store.setting("log"))
        self.delivered = 0
        """The outbox's entries up to this one have reached the broker, and may go."""
        self.has_news = True
        """Whether the outbox may have entries past those."""
        with store.history() as history:
            self._last_event = history.last
        self._unwritten: deque[Commit] = deque()
        self._dropped = 0
        self.write(self.new_commit(0))

    def commit(self, delivery: Delivery) -> Outcome:
        self.write()
        had_forgotten = self.keeper.has_forgotten
        outcome, commit = self.apply(delivery, time.time())
        commit.settings["totals"] = msgspec.json.encode(self.totals)
        if self.keeper.has_forgotten and not had_forgotten:
            commit.settings["has_forgotten"] = True
        decisions = {}
        if dice := withdraws_some(outcome.events):
            with self.store.history() as history:
                decisions = history.decisions_of(dice)
        commit.history, commit.outbox = number_events(
            outcome.events, self.name, self._last_event, commit.time, decisions
        )
        self._last_event += len(commit.history)
        self.write(commit)
        return outcome

    def write(self, *commits: Commit) -> None:
        """The tracker has moved on already, so a commit that fails is kept, and goes first."""
        self._unwritten += commits
        while self._unwritten:
            commit = self._unwritten[0]
            commit.delivered = self.delivered
            self.store.write(commit)
            self._dropped = self._unwritten.popleft().delivered
            self.has_news |= bool(commit.outbox)

    def save_setting(self, name: str, value: object) -> None:
        self.write(Commit(settings={name: msgspec.json.encode(value)}))

    def tidy_outbox(self) -> None:
        if self.delivered > self._dropped and not self._unwritten:
            self.write(Commit())

    def census(self) -> tuple[Totals, int, int]:
        return copy.copy(self.totals), len(self.tracker), self.tracker.open


class LocalQueries(Queries):
    def __init__(self, guard: Guard[FilePartition], at_start: FilePartition) -> None:
        self.log, self._guard = at_start.name, guard
        self._census, self._roster = at_start.census(), at_start.tracker.roster

    @property
    def catalogue(self) -> Catalogue:
        return self._roster.catalogue

    async def tracker_with(self, dice: Sequence[str]) -> Tracker:
        return (await self._guard.get()).tracker

    async def model(self, digest: str) -> Model:
        return (await self.tracker_with([])).models[digest]

    async def census(self) -> tuple[Totals, int, int]:
        if not self._guard.is_busy:  # The heartbeat does not wait.
            self._census = (await self._guard.get()).census()
        return self._census

    async def _ask(self, question: Question[A], die: str | None = None) -> list[A]:
        return [await question.put_to(self._guard)]

    @contextlib.asynccontextmanager
    async def _history(self, after: int) -> AsyncIterator[HistoryTable]:
        with (await self._guard.get()).store.history() as table:
            yield table


class LocalEngine:
    wants_repeats = False

    def __init__(self, store: Store, tracker: Tracker, retention: Retention | None = None) -> None:
        self.session, self._path = store.session(), store.path
        self._retention = retention or Retention()
        partition = FilePartition(store, tracker)
        self._guard = Guard(partition)
        self.queries: Queries = LocalQueries(self._guard, partition)
        self._offered = self._delivered = 0
        self._may_have_news = asyncio.Event()

    async def submit(self, delivery: Delivery) -> Outcome:
        try:
            if not delivery.is_heavy:
                return (await self._partition()).commit(delivery)
            outcome = await self._guard.in_thread(lambda partition: partition.commit(delivery))
            await self.queries.census()  # For the heartbeat, which may meet no other gap.
            return outcome
        finally:
            self._may_have_news.set()

    async def apply(self, delivery: Delivery, tell: Tell) -> Outcome:
        outcome = await self.submit(delivery)
        await tell(delivery, outcome)
        return outcome

    async def recover(self) -> None:
        (await self._partition()).write()
        self._may_have_news.set()

    def is_behind(self) -> bool:
        return False

    async def packets(self) -> list[Packets]:
        return (await self._partition()).store.packets()

    async def save_session(self) -> None:
        (await self._partition()).save_setting("session", self.session)

    async def bookmarks(self, shelf: Shelf) -> dict[str, int]:
        return (await self._partition()).store.bookmarks(shelf)

    async def save_bookmarks(self, shelf: Shelf, numbers: dict[str, int]) -> None:
        partition = await self._partition()
        partition.write()  # A full disk must not pile these up.
        partition.save_setting(shelf, numbers)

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

    async def _partition(self) -> FilePartition:
        partition = await self._guard.get()
        partition.delivered = self._delivered
        return partition

    async def _keep_settling(self) -> None:
        while True:
            await asyncio.sleep(1)
            await self.settle()

    async def _forget_idle_dice(self, before: float) -> None:
        for delivery in await self._guard.in_thread(lambda partition: partition.removals(before)):
            await self.submit(delivery)
            await asyncio.sleep(0)

    async def _prune_journal(self, before: float) -> None:
        rounds = await self._guard.in_thread(Partition.open_rounds)
        pages = await asyncio.to_thread(self._pruned_pages, before, rounds)
        await self._guard.in_thread(lambda partition: partition.store.rewrite_journal(pages))

    def _pruned_pages(self, before: float, open_rounds: Mapping[str, int]) -> dict[int, bytes]:
        with Reader.snapshot(self._path) as reader:
            return pruned_pages(reader.journal_pages, before, open_rounds)

    async def _prune_history(self, before: float) -> None:
        while await self._guard.in_thread(lambda partition: partition.store.prune_history(before)):
            await asyncio.sleep(0)
