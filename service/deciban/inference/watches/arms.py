"""The watch of two arms, which goes block by block, so that the base rate may drift."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from deciban.inference import odds_ratio
from deciban.inference.arrays import Field, Floats, Ints
from deciban.inference.compiler import Compiled, compiled_methods
from deciban.inference.odds_ratio import AGAINST, CELLS, FIRST, FOR, LONG_RUN, SECOND
from deciban.inference.watches.base import (
    DOUBT,
    LARGEST_STEP,
    LARGEST_SUM,
    Findings,
    Further,
    Turn,
    Watch,
    WatchLoop,
    least_shift,
)
from deciban.words import counted, rate


@Compiled
def _gain(block: Floats, log: float, weight: float) -> float:
    log_gain = weight * odds_ratio.log_ratio(block, log)
    return math.exp(min(max(log_gain, -LARGEST_STEP), LARGEST_STEP))


@compiled_methods
class ArmSteps(NamedTuple):
    """Its counts are in the cells of a block. `halfway` and `least` are log odds ratios."""

    cell_of: Ints
    """By symbol."""
    logs: Floats
    """The log odds ratios to look for."""
    odds: Floats

    def note(self, loop: WatchLoop, slot: int, symbol: int) -> bool:
        status = loop.status[slot]
        size, favours, chance = odds_ratio.add_throw(status["waiting"], self.cell_of[symbol])
        if not size:
            return False
        if size > LONG_RUN:
            return self.weigh_runs(loop, slot, size, 1.0)
        for each in range(len(self.logs)):
            self.grow(loop, slot, each, size, odds_ratio.gain(self.odds[each], favours, chance))
        self.close(loop, slot, odds_ratio.gain(math.exp(status["halfway"]), favours, chance))
        return True

    def note_block(self, loop: WatchLoop, slot: int, counts: Ints, weight: float) -> bool:
        size = odds_ratio.add_counts(loop.status[slot]["waiting"], self.cell_of, counts)
        return size > 0 and self.weigh_runs(loop, slot, size, weight)

    def weigh_runs(self, loop: WatchLoop, slot: int, size: float, weight: float) -> bool:
        block = loop.status[slot]["waiting"]
        for each in range(len(self.logs)):
            self.grow(loop, slot, each, size, _gain(block, self.logs[each], weight))
        self.close(loop, slot, _gain(block, loop.status[slot]["halfway"], weight))
        return True

    def grow(self, loop: WatchLoop, slot: int, each: int, size: float, gain: float) -> None:
        status = loop.status[slot]
        loop.sums[slot, each] = min((loop.sums[slot, each] + size) * gain, LARGEST_SUM)
        for cell in range(CELLS):
            loop.since[slot, each, cell] += status["waiting"][cell]
        if loop.sums[slot, each] * self.logs[each] ** 2 < status["level"]:
            loop.mark(slot, each, status["at"])

    def close(self, loop: WatchLoop, slot: int, halfway_gain: float) -> None:
        status = loop.status[slot]
        if status["faulty"]:
            status["recovery"] *= 1 / halfway_gain
        status["weights"][0] += status["waiting"][FOR]
        status["weights"][1] += status["waiting"][AGAINST]
        for cell in range(CELLS):
            if status["faulty"]:
                loop.fault[slot, cell] += status["waiting"][cell]
                loop.lately[slot, cell] += status["waiting"][cell]
            status["waiting"][cell] = 0

    def place_bet(self, loop: WatchLoop, slot: int) -> None:
        status = loop.status[slot]
        higher, lower = loop.fault[slot, FOR] + 0.5, loop.fault[slot, AGAINST] + 0.5
        shift = math.log(higher / lower) * np.sign(status["least"])
        half = min(shift / 2, shift - DOUBT * math.sqrt(0.5 / higher + 0.5 / lower))
        status["halfway"] = math.copysign(max(half, abs(status["least"])), status["least"])


class ArmWatch(Watch):
    def __init__(
        self,
        every: float,
        logs: Floats,
        cell_of: Ints,
        arms: Sequence[str],
        event: str,
        negligible: float,
    ) -> None:
        # Its `weights` go on from the round's own.
        own = [Field("waiting", "<f8", (CELLS,)), Field("weights", "<f8", (2,))]
        super().__init__(every, np.zeros(len(logs)), CELLS, own)
        self._logs, self._cell_of, self._arms, self._event = logs, cell_of, arms, event
        self._negligible = negligible
        self.kind = ArmSteps(cell_of, logs, np.exp(logs))

    def begin(self, record: np.void, die: np.void, fault: Ints | None) -> None:
        record["weights"][:] = die["weights"]
        super().begin(record, die, fault)

    def turns(
        self, record: np.void, die: np.void, further: Further, weight: float
    ) -> Iterator[Turn]:
        culprit = int(record["sums"].argmax())
        is_slight = _share(record["since"][culprit][SECOND]) < self._negligible
        if is_slight and self._logs[culprit] > 0 and not record["faulty"]:
            record["sums"][:], record["since"][:], record["marks"][:] = 0, 0, record["at"]
            return iter(())
        return super().turns(record, die, further, weight)

    def change(self, record: np.void, die: np.void) -> Findings:
        earlier = self._cells(die["seen"]) - record["fault"] - record["waiting"]
        return self._found(record["fault"], earlier, record["fault_at"])

    def _recovery(self, record: np.void, die: np.void) -> Findings:
        earlier = record["fault"] - record["lately"]
        found = self._found(record["lately"], earlier, record["quiet_at"])
        return found | {"message": f"the arms look alike again: {found['message']}"}

    def _found(self, lately: Floats, earlier: Floats, mark: int) -> Findings:
        first, second = _share(lately[FIRST]), _share(lately[SECOND])
        span = int(lately[FIRST].sum() + lately[SECOND].sum())
        message = (
            f"in the last {counted(span, 'throw')}, {self._event} came up in {rate(second)} of "
            f"{self._arms[1]} ({rate(_share(earlier[SECOND]))} before), and in {rate(first)} of "
            f"{self._arms[0]} ({rate(_share(earlier[FIRST]))} before)"
        )
        shares = {"share": second, "expected": first, "before": _share(earlier[SECOND])}
        found: Findings = {"message": message, "arm": self._arms[1], "face": self._event}
        found |= {name: round(share, 6) for name, share in shares.items()}
        return found | {"span": span, "began": int(mark) + 1}

    def _level(self, die: np.void) -> float:
        """A healthy sum is around this, over its log odds ratio squared."""
        shares = (self._cells(die["seen"]) + 1) / (die["total"] + 4)
        events = shares[odds_ratio.FIRST_EVENTS] + shares[odds_ratio.SECOND_EVENTS]
        second = shares[SECOND].sum()
        return float(2 / (events * (1 - events) * second * (1 - second)))

    def _blame(self, record: np.void, die: np.void, counts: Ints) -> int:
        record["fault"][:] = self._cells(counts)
        record["fault"][[FOR, AGAINST]] = die["weights"]
        return int(die["ratios"][: len(self._logs)].argmax())

    def _size_up(self, record: np.void, die: np.void, culprit: int) -> None:
        shift = math.log((record["fault"][FOR] + 0.5) / (record["fault"][AGAINST] + 0.5))
        record["least"] = least_shift(shift, self._logs[culprit])

    def _cells(self, counts: Ints) -> Floats:
        return np.bincount(self._cell_of, counts, CELLS).astype(float)


def _share(arm: Floats) -> float:
    others, events = arm
    return float(events / max(others + events, 1))
