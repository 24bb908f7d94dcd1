"""A tracker in memory, and the log that makes it last. Nothing here waits."""

import time
from collections import deque
from collections.abc import Sequence

import msgspec

from deciban.engine.interface import Delivery
from deciban.protocol.commands import Command, Reset
from deciban.protocol.events import Cleared, OutboxEntry, stamped
from deciban.storage.dice import Keeper
from deciban.storage.history_index import index_keys
from deciban.storage.store import Changes, Commit, Store
from deciban.tracking.outcome import Apart, Outcome
from deciban.tracking.sources import wanted_apart
from deciban.tracking.tracker import Tracker

SLACK = 3_000_000
"""Stale bytes that are always put up with, so that a few busy dice are left in peace."""


class Compaction:
    """Saves unchanged dice again, so that old rows of the store can go.

    It starts when the store holds twice the dice, and goes twice as fast as they change.
    """

    def __init__(self, keeper: Keeper, number: int, stored: int) -> None:
        self._tracker, self._keeper = keeper.tracker, keeper
        self._number, self._stored = number, stored
        self._waiting: list[str] | None = None
        self._credit = 0

    def extend(self, commit: Commit) -> None:
        cost = commit.changes.cost
        if self._waiting is None and self._stored > SLACK + 2 * self._keeper.size:
            self._waiting, self._stored, self._credit = list(self._tracker), 0, 0
            self._number += 1
        self._stored += cost
        commit.compaction = self._number
        if self._waiting is None:
            return
        self._credit += 2 * cost
        while self._waiting and self._credit > 0:
            if (name := self._waiting.pop()) in self._tracker:
                commit.changes.saved.append(saved := self._keeper.save(name))
                self._credit -= saved.cost
                self._stored += saved.cost
        if not self._waiting:
            self._waiting, commit.ends_compaction = None, True


class Partition:
    def __init__(self, store: Store, tracker: Tracker) -> None:
        self.store, self.tracker, self.keeper = store, tracker, Keeper(tracker)
        self.log: str = store.setting("log")
        self.totals = store.totals()
        self.delivered = 0
        """The outbox's entries up to this one have reached the broker, and may go."""
        self.has_news = True
        """Whether the outbox may have entries past those."""
        stored = store.restore(self.keeper)
        self._compaction = Compaction(self.keeper, store.last_compaction(), stored)
        self._last_event = store.last_number()
        self._unwritten: deque[Commit] = deque()
        self._models_stored = self._dropped = 0
        self.write(self._with_new_models(Commit()))
        tracker.warm_up()

    def commit(self, delivery: Delivery) -> Outcome:
        # 1. Apply the commands.
        commit = Commit(time.time(), packets=delivery.packets)
        self._recall(delivery.commands)
        had_forgotten = self.keeper.has_forgotten
        outcome = self.tracker.apply(delivery.commands, commit.time)
        outcome.totals.add(delivery.totals)
        self.totals.add(outcome.totals)

        # 2. Gather all that they have changed.
        commit.settings["totals"] = msgspec.json.encode(self.totals)
        if self.keeper.has_forgotten and not had_forgotten:
            commit.settings["has_forgotten"] = True
        commit.changes = Changes(list(outcome.removed), self.keeper.changes(outcome))
        commit.journal, commit.apart = outcome.journal, outcome.apart
        commit.resets = outcome.transactions
        self._compaction.extend(commit)
        self._number_events(outcome, commit)

        # 3. Write it in one transaction.
        self.write(self._with_new_models(commit))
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

    def open_rounds(self) -> dict[str, int]:
        pages = self.tracker.standings()
        return {die: number for page in pages for die, number in page.open_rounds().items()}

    def _recall(self, commands: Sequence[Command]) -> None:
        """Read back what the commands need, of all that is not held in memory."""
        self.write()
        apart, replies = Apart(), {}
        for die, source in wanted_apart(commands, self.keeper.crowded):
            apart.setdefault(die, {})[source] = self.store.source(die, source) or b""
        for each in commands:
            if isinstance(each.what, Reset) and (request := each.what.transaction):
                replies[each.die, request] = self.store.reset_reply(each.die, request)
        self.keeper.recall(apart, {key: reply for key, reply in replies.items() if reply})

    def _with_new_models(self, commit: Commit) -> Commit:
        """A model and the schema of its dice are stored no later than the first of those dice."""
        if new := self.keeper.models_after(self._models_stored):
            commit.models, commit.schemas = new, self.keeper.schemas()
            self._models_stored += len(new)
        return commit

    def _number_events(self, outcome: Outcome, commit: Commit) -> None:
        """And put them in the history and the outbox."""
        for place, event in enumerate(outcome.events):
            if isinstance(event, Cleared):
                commit.outbox.append(OutboxEntry.of(event))
                continue
            self._last_event += 1
            event = outcome.events[place] = stamped(event, self.log, self._last_event, commit.time)
            commit.outbox.append(entry := OutboxEntry.of(event))
            commit.history.append((self._last_event, entry.payload, *index_keys(event)))
