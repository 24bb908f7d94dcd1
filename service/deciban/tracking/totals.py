"""Running totals: those that are sent as such, and those that are sent as `counts` by mistake."""

import math
import operator

import msgspec

from deciban.errors import InputError
from deciban.inference.scatter import pearson_between
from deciban.protocol.commands import Command

MOST_COUNTERS, MOST_FACES = 10_000, 2_000
DAY = 86_400
SURGE, MANY_THROWS = 20, 1_000
"""A source that has just restarted has not had so many times its usual throws, and so many."""
FEW_THROWS = 10
MOST_REPEATS = 10
"""A block of fewer has often grown by chance."""
SURE, POSSIBLE, FLOOR = 8.0, -3.0, -6.0
"""Log odds that a source's counts are running totals."""


class Counter(msgspec.Struct, array_like=True, gc=False):
    """One source's totals, of one arm."""

    totals: dict[str, int] = {}
    time: float | None = None
    seq: int | None = None
    gap: float = 0.0
    """Between its last two times."""
    began: float | None = None
    """The time of its first report, or of the first since it restarted."""
    has_restarted: bool = False
    pace: float = 0.0
    """Throws a second: the most that it has lately had."""
    before_fall: dict[str, int] = {}
    """Until the report after the one that fell."""

    def is_stale(self, command: Command, totals: dict[str, int], highest_seq: int) -> bool:
        """Whether a later report has come already. `highest_seq` is of the source's present run."""
        time = command.time
        if time is None or self.time is None:
            return bool(command.seq and self.seq and command.seq < self.seq <= highest_seq)
        if time > self.time:
            return False
        # Counters that have risen show that the later time was wrong, if they are of this run.
        is_of_an_old_run = self.has_restarted and (self.began or 0) - DAY < time < (self.began or 0)
        return is_of_an_old_run or self._has_fallen(totals)

    def rise_to(
        self, command: Command, totals: dict[str, int], period: float | None
    ) -> dict[str, int]:
        """With a `period`, a face that is new within the first one only sets its origin."""
        if len(self.totals.keys() | totals) > MOST_FACES:
            raise InputError(f"`totals` is past the limit of {MOST_FACES:,} faces for one source.")
        time, before_fall, self.before_fall = command.time, self.before_fall, {}
        if before_fall and self._cannot_be_new(totals, before_fall, time):  # A bad reading.
            for face, old in before_fall.items():
                if self.totals.get(face, 0) < old <= totals.get(face, old):
                    self.totals[face] = old
        if self._has_fallen(totals) and self._cannot_be_new(totals, self.totals, time):
            self.before_fall = self.totals  # No restart: what has fallen only sets its origin.
            self.totals = {face: min(n, totals.get(face, n)) for face, n in self.totals.items()}
        elif self._has_fallen(totals):
            self.before_fall = self.totals
            self.totals, self.began, self.has_restarted = {}, time, True
        elif not self.totals and self.began is None:
            self.began = time
        is_first = (
            period
            and time is not None
            and not self.has_restarted
            and abs(time - (self.began or 0)) < period
        )
        before = totals | self.totals if is_first else self.totals
        risen = {face: total - before.get(face, 0) for face, total in totals.items()}
        if time is not None and self.time is not None and time > self.time:
            self.gap = time - self.time
            self.pace = max(0.9 * self.pace, sum(risen.values()) / self.gap)
        elif self.gap:  # Another face of the same reading.
            self.pace = max(self.pace, sum(risen.values()) / self.gap)
        self.totals, self.time, self.seq = self.totals | totals, time, command.seq
        return risen

    def _cannot_be_new(
        self, totals: dict[str, int], old: dict[str, int], time: float | None
    ) -> bool:
        """Whether they are near the old ones, and far too many to have come since a restart."""
        if time is None or self.time is None or not self.pace:
            return False
        usual = self.pace * max(time - self.time, self.gap)
        return sum(totals.values()) > max(sum(old.values()) / 2, SURGE * usual, MANY_THROWS)

    def _has_fallen(self, totals: dict[str, int]) -> bool:
        return any(total < self.totals.get(face, 0) for face, total in totals.items())


class Growth(msgspec.Struct, array_like=True, gc=False):
    """Of one source's counts of one arm. Running totals grow at every block, and their shares move
    too little from one to the next. An honest ramp grows too, but its shares scatter."""

    last: list[int] = []
    blocks: int = 0
    """How many in a row have grown."""
    log_odds: float = 0.0
    has_fallen: bool = False
    """Whether the last was smaller, as after a restart."""
    repeats: int = 0
    """How often the last has come again, as when a counter is read faster than it moves."""

    @property
    def is_possible(self) -> bool:
        has_grown = self.blocks > 1 or (self.blocks == 1 and sum(self.last) >= FEW_THROWS)
        return has_grown and self.log_odds > POSSIBLE

    @property
    def is_likely(self) -> bool:
        return self.blocks >= 3 and self.log_odds > POSSIBLE

    @property
    def is_sure(self) -> bool:
        return self.blocks >= 4 and self.log_odds >= SURE

    def add(self, counts: list[int]) -> None:
        self.repeats = self.repeats + 1 if counts == self.last else 0
        if self.blocks and 0 < self.repeats <= MOST_REPEATS:
            return
        rises = list(map(operator.sub, counts, self.last))
        has_grown = (
            len(counts) == len(self.last) and min(rises) >= 0 and len(rises) - rises.count(0) >= 2
        )
        if has_grown:
            self.blocks += 1
            self.log_odds = max(FLOOR, self.log_odds + _log_ratio(self.last, counts))
        elif self.has_fallen or not self.is_likely:
            self.blocks, self.log_odds = 0, 0.0
        self.last, self.has_fallen = counts, not has_grown


def _log_ratio(before: list[int], after: list[int]) -> float:
    """Of running totals to separate blocks, with heavy tails, since either may be bursty."""
    statistic, freedom = pearson_between(before, after)
    shrunk = (sum(after) - sum(before)) / (sum(after) + sum(before))
    tails = math.log1p(statistic / shrunk / 4) - math.log1p(statistic / 4)
    return -freedom / 2 * math.log(shrunk) - (4 + freedom) / 2 * tails
