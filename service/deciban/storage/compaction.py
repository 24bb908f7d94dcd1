"""Chooses the unchanged dice that a commit saves again, so that old rows of the store can go."""

from deciban.storage.dice import Keeper
from deciban.storage.store import Commit

SLACK = 3_000_000
"""Stale bytes that are always put up with, so that a few busy dice are left in peace."""


class Compaction:
    """Starts when the store holds twice the dice, and goes twice as fast as they change."""

    def __init__(self, keeper: Keeper, number: int, stored: int) -> None:
        self._tracker, self._keeper, self._number, self._stored = (
            keeper.tracker,
            keeper,
            number,
            stored,
        )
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
