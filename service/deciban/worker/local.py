"""The engine of a single worker: a tracker in memory, and one SQLite file."""

import asyncio
import time
from collections import deque
from collections.abc import Sequence
from functools import partial

import msgspec

from deciban.bus.running import together
from deciban.protocol.commands import Bundle, Command, Faces, Reset
from deciban.protocol.events import Cleared, Letter, stamped
from deciban.storage.compaction import Compaction
from deciban.storage.dice import Keeper
from deciban.storage.history_index import index_keys
from deciban.storage.pruning import pruned_pages
from deciban.storage.session import Packets
from deciban.storage.store import Changes, Commit, Store
from deciban.tracking.outcome import Apart, Outcome
from deciban.tracking.sources import wanted_apart
from deciban.tracking.tracker import Tracker
from deciban.worker.aside import Aside
from deciban.worker.engine import Delivery, Queries, Tell
from deciban.worker.local_queries import LocalQueries
from deciban.worker.retention import Retention
from deciban.worker.stalls import Stalls

OUTBOX_PAGE = 500
HEAVY = 20_000
"""So many throws may take a quarter of a second, if each ends a round."""


class LocalEngine:
    wants_repeats = needs_a_follower = False

    def __init__(self, store: Store, tracker: Tracker, retention: Retention | None = None) -> None:
        self.tracker, self.session = tracker, store.session()
        self._store, self._keeper = store, Keeper(tracker)
        self._retention = retention or Retention()
        stored = store.restore(self._keeper)
        self._compaction = Compaction(self._keeper, store.last_compaction(), stored)
        self._totals, self._number = store.totals(), store.last_number()
        self._aside = Aside()
        self.queries: Queries = LocalQueries(store, tracker, self._totals, self._aside)
        self._unwritten: deque[Commit] = deque()
        self._described = self._offered = self._delivered = self._deleted = 0
        self._posted, self._has_news = asyncio.Event(), True
        self._write(self._describe(Commit()))
        tracker.warm_up()

    async def submit(self, delivery: Delivery) -> Outcome:
        try:
            if _weight(delivery.commands) > HEAVY:
                outcome = await self._aside.run(partial(self._commit, delivery))
                await self.queries.census()  # For the heartbeat, which may meet no other gap.
                return outcome
            await self._aside.wait()
            return self._commit(delivery)
        finally:
            if self._has_news or self._aside.is_busy:
                self._posted.set()

    def _commit(self, delivery: Delivery) -> Outcome:
        commit = Commit(time.time(), packets=delivery.packets)
        self._recall(delivery)
        had_forgotten = self._keeper.has_forgotten
        outcome = self.tracker.apply(delivery.commands, commit.time)
        outcome.totals.add(delivery.totals)
        self._totals.add(outcome.totals)

        commit.settings["totals"] = msgspec.json.encode(self._totals)
        if self._keeper.has_forgotten and not had_forgotten:
            commit.settings["has_forgotten"] = True
        commit.changes = Changes(list(outcome.removed), self._keeper.changes(outcome))
        commit.journal, commit.resets, commit.apart = (
            outcome.journal,
            outcome.transactions,
            outcome.apart,
        )
        self._compaction.extend(commit)
        self._post(outcome, commit)
        self._write(self._describe(commit))
        return outcome

    async def result_of(self, delivery: Delivery, submitted: Outcome) -> Outcome:
        return submitted

    async def recover(self) -> None:
        await self._aside.wait()
        self._write()
        self._posted.set()

    async def ready(self) -> None:
        return

    def is_behind(self) -> bool:
        return False

    async def packets(self) -> list[Packets]:
        await self._aside.wait()
        return self._store.packets()

    async def save_session(self) -> None:
        await self._aside.wait()
        self._write(Commit(settings={"session": msgspec.json.encode(self.session)}))

    async def bookmarks(self) -> dict[str, int]:
        await self._aside.wait()
        return self._store.bookmarks()

    async def save_bookmarks(self, numbers: dict[str, int]) -> None:
        await self._aside.wait()
        self._write()  # A full disk must not pile these up.
        self._write(Commit(settings={"bookmarks": msgspec.json.encode(numbers)}))

    async def unsent(self) -> list[Letter]:
        while True:
            await self._aside.wait()
            if self._has_news and (entries := self._store.outbox(self._delivered, OUTBOX_PAGE)):
                break
            self._has_news = False
            self._posted.clear()
            await self._posted.wait()
        self._offered = entries[-1][0]
        return [entry for _, entry in entries]

    def sent(self) -> None:
        # The entries go with the next commit: one that is sent again is the same message.
        self._delivered = self._offered

    async def maintain(self, tell: Tell, stalls: Stalls) -> None:
        chores = self._forget_idle_dice, self._prune_journal, self._prune_history
        await together(self._tidy_outbox(), *self._retention.chores(*chores))

    def settle(self) -> None:
        """Delete the outbox's entries that have reached the broker."""
        if self._delivered > self._deleted and not self._unwritten:
            self._write(Commit())

    def _recall(self, delivery: Delivery) -> None:
        self._write()  # What is read back must be up to date.
        store, apart = self._store, Apart()
        for die, source in wanted_apart(delivery.commands, self._keeper.crowded):
            apart.setdefault(die, {})[source] = store.source(die, source) or b""
        replies = {}
        for each in delivery.commands:
            if isinstance(each.what, Reset) and (request := each.what.transaction):
                replies[each.die, request] = store.reset_reply(each.die, request)
        self._keeper.recall(apart, {key: reply for key, reply in replies.items() if reply})

    def _describe(self, commit: Commit) -> Commit:
        """A model and the schema of its dice are stored no later than the first of those dice."""
        if new := self._keeper.models_after(self._described):
            commit.models, commit.schemas = new, self._keeper.schemas()
            self._described += len(new)
        return commit

    def _post(self, outcome: Outcome, commit: Commit) -> None:
        """Number the decisions and alerts, and put them in the history and the outbox."""
        for place, event in enumerate(outcome.events):
            if isinstance(event, Cleared):
                commit.outbox.append(Letter.of(event))
                continue
            self._number += 1
            event = outcome.events[place] = stamped(
                event, self.queries.log, self._number, commit.time
            )
            commit.outbox.append(letter := Letter.of(event))
            commit.history.append((self._number, letter.payload, *index_keys(event)))

    def _write(self, *commits: Commit) -> None:
        # The tracker has moved on already, so a commit that fails is kept and tried again.
        self._unwritten += commits
        while self._unwritten:
            commit = self._unwritten[0]
            commit.delivered = self._delivered
            self._store.write(commit)
            self._deleted = self._unwritten.popleft().delivered
            self._has_news |= bool(commit.outbox)

    async def _tidy_outbox(self) -> None:
        while True:
            await asyncio.sleep(1)
            await self._aside.wait()
            self.settle()

    async def _forget_idle_dice(self, before: float) -> None:
        idle = await self._aside.run(partial(self._keeper.idle, before))
        for start in range(0, len(idle), 1_000):
            page = idle[start : start + 1_000]
            removal = Reset(forget=True, if_idle_since=before)
            await self.submit(Delivery([Command(die, removal) for die in page]))
            await asyncio.sleep(0)

    async def _prune_journal(self, before: float) -> None:
        def open_rounds() -> dict[str, int]:
            pages = self.tracker.standings()
            return {die: number for page in pages for die, number in page.open_rounds().items()}

        rounds = await self._aside.run(open_rounds)
        pruned = await asyncio.to_thread(pruned_pages, self._store.path, before, rounds)
        await self._aside.run(partial(self._store.rewrite_journal, pruned))

    async def _prune_history(self, before: float) -> None:
        while await self._aside.run(partial(self._store.prune_history, before)):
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
