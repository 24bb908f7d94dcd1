"""A tracker in memory, and the commits that make it last. Nothing here waits."""

from collections.abc import Sequence

from deciban.engine.delivery import Delivery
from deciban.protocol.commands import Command, Reset
from deciban.storage.dice import Keeper, SavedDie, cost_of
from deciban.storage.log import Changes, Commit, Log
from deciban.tracking.outcome import Apart, Outcome
from deciban.tracking.sources import wanted_apart
from deciban.tracking.tracker import Tracker

SLACK = 3_000_000
"""Stale bytes that are always put up with, so that a few busy dice are left in peace."""
REMOVAL, LARGE_DIE = 100, 4_000
"""In bytes."""
MOST_AT_ONCE = 100


class Compaction:
    """Saves unchanged dice again, so that old commits can go.

    It starts when the log holds twice the dice, and goes as fast as they change.
    """

    def __init__(self, keeper: Keeper, log: Log, stored: int) -> None:
        self._tracker, self._keeper, self._log = keeper.tracker, keeper, log
        self._number, self._stored = log.last_compaction(), stored
        self._waiting: list[str] | None = None
        self._credit = 0
        self._copied = self._whole = 0
        """The cost of the dice that this one has saved so far, and of all that the last one did."""

    def extend(self, commit: Commit) -> None:
        changes, needed = commit.changes, self._log.held_apart
        cost = cost_of(changes.saved) + REMOVAL * len(changes.removed) + self._log.overhead
        size = max(self._keeper.size, self._whole) + needed
        if self._waiting is None and self._stored > SLACK + 2 * size:
            self._waiting, self._stored = list(self._tracker), needed
            self._credit = self._copied = 0
            self._number += 1
        self._stored += cost
        commit.compaction = self._number
        if self._waiting is None:
            return
        self._credit += cost
        while self._waiting and self._credit > 0:
            changes.saved += self._save_some(self._waiting)
        if not self._waiting:
            self._waiting, self._whole, commit.ends_compaction = None, self._copied, True

    def _save_some(self, waiting: list[str]) -> list[SavedDie]:
        count = 1 + min(self._credit // LARGE_DIE, MOST_AT_ONCE)
        saved = self._keeper.save(self._keeper.present(waiting[-count:]))
        del waiting[-count:]
        cost = cost_of(saved)
        self._credit -= cost
        self._stored += cost
        self._copied += cost
        return saved


class Partition:
    def __init__(self, log: Log, tracker: Tracker) -> None:
        self.log, self.tracker, self.keeper = log, tracker, Keeper(tracker)
        self.totals = log.totals()
        self.listing: list[str] = []
        """The dice in order, as the first page of the latest listing saw them."""
        self._compaction = Compaction(self.keeper, log, stored=log.restore(self.keeper))
        self._models_stored = 0
        tracker.warm_up()

    def apply(self, delivery: Delivery, now: float) -> tuple[Outcome, Commit]:
        """The tracker has then moved on. Nobody may hear of that before the log has the commit."""
        # 1. Apply the commands.
        self._recall(delivery.commands)
        outcome = self.tracker.apply(delivery.commands, now)
        outcome.totals.add(delivery.totals)
        self.totals.add(outcome.totals)

        # 2. Gather all that they have changed.
        commit, saved = self.new_commit(now), self.keeper.changes(outcome)
        commit.changes = Changes(list(outcome.removed), saved, dice=len(self.tracker))
        commit.journal, commit.apart = outcome.journal, outcome.apart
        commit.resets, commit.packets = outcome.transactions, delivery.packets
        self._compaction.extend(commit)
        return outcome, commit

    def new_commit(self, now: float) -> Commit:
        """A model and the schema of its dice are stored no later than the first of those dice."""
        commit = Commit(now)
        if new := self.keeper.models_after(self._models_stored):
            commit.models, commit.schemas = new, self.keeper.schemas()
            self._models_stored += len(new)
        return commit

    def open_rounds(self) -> dict[str, int]:
        pages = self.tracker.standings()
        return {die: number for page in pages for die, number in page.open_rounds().items()}

    def removals(self, idle_since: float) -> list[Delivery]:
        """They remove each die that is still idle when its turn comes."""
        removal = Reset(forget=True, if_idle_since=idle_since)
        commands = [Command(die, removal) for die in self.keeper.idle(idle_since)]
        return [Delivery(commands[at : at + 1_000]) for at in range(0, len(commands), 1_000)]

    def _recall(self, commands: Sequence[Command]) -> None:
        """Read back what the commands need, of all that the tracker does not hold."""
        apart, replies = Apart(), {}
        for die, source in wanted_apart(commands, self.keeper.crowded):
            apart.setdefault(die, {})[source] = self.log.source(die, source) or b""
        for each in commands:
            if request := getattr(each.what, "transaction", None):
                replies[each.die, request] = self.log.reset_reply(each.die, request)
        self.keeper.recall(apart, {key: reply for key, reply in replies.items() if reply})
