"""Chooses the unchanged dice that a commit saves again, so that old rows of the store can go."""

from deciban.storage.store import Commit
from deciban.tracking.roster import Roster

SLACK = 5_000
"""Stale copies that are always put up with, so that a few busy dice do not sweep all the time."""


class Compaction:
    """Starts when the store holds two copies a die, and goes twice as fast as dice change."""

    def __init__(self, roster: Roster, number: int, copies: int) -> None:
        self._roster, self._number, self._copies = roster, number, copies
        self._waiting: list[str] | None = None

    def extend(self, commit: Commit) -> None:
        dice, saved = self._roster.dice, commit.changes.saved
        share = 2 * (len(saved) + len(commit.changes.removed))
        if self._waiting is None and self._copies > 2 * len(dice) + SLACK:
            self._waiting, self._copies = list(dice), 0
            self._number += 1
        if self._waiting is not None and share:
            saved += [self._roster.save(name) for name in self._waiting[-share:] if name in dice]
            del self._waiting[-share:]
            if not self._waiting:
                self._waiting, commit.ends_sweep = None, True
        commit.sweep = self._number
        self._copies += len(saved) + len(commit.changes.removed)
