"""Two arms, period by period. Bursts make a few periods look like many throws, so a verdict may
also need the test over periods, of how each leans towards one arm."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from deciban.inference.arrays import Floats, Ints
from deciban.inference.blocks import FEWEST
from deciban.inference.definition import SIGNS, SidedStop
from deciban.inference.intervals import significant
from deciban.inference.odds_ratio import FIRST, FOR, SECOND, UNBOUNDED
from deciban.inference.reports import Estimate, Report
from deciban.inference.rules.series import Series, divided
from deciban.inference.scatter import ArmScatter, Scatter

ERRORS = 3.2
"""Standard errors, to either side, that hold about 95 times in 100 however often one looks."""
FEW_THROWS = 20
"""Fewer of one arm are no block of their own, and join the next pair."""


class ArmSeries(Series):
    """`cell_of` is by symbol. `negligible` has what each adds to the log evidence for that."""

    def __init__(self, stop: SidedStop, cell_of: Ints, negligible: Floats, bound: float) -> None:
        self._stop, self._signs, self._cell_of = stop, SIGNS[stop.side], cell_of
        self._negligible, self._bound = negligible, bound
        self._symbol_of = [cell_of.tolist().index(cell) for cell in range(FOR)]

    def new_scatter(self) -> Scatter:
        return ArmScatter()

    def period_of(self, counts: Sequence[int] | Ints) -> list[float]:
        cells: list[float] = np.bincount(self._cell_of, counts, FOR).tolist()
        return cells

    def weakened(self, record: np.void, die: np.void, factor: float) -> Ints:
        record["ratios"][:], record["weights"][:] = die["ratios"] / factor, die["weights"]
        record["counts"][:] = divided(die["counts"], factor)
        return np.zeros(len(self._cell_of), np.int64)

    def supposed(self, record: np.void, counts: Ints, paired: Sequence[float]) -> Ints:
        """One block with the same odds ratio as all the blocks, and no more weight."""
        cells, block = self.period_of(counts), np.zeros_like(counts)
        if paired and any(paired):
            cells = _cells_at(cells, (paired[0] + 1e-9) / (paired[1] + 1e-9))
            weight = (cells[0] * cells[3] + cells[1] * cells[2]) / max(sum(cells), 1)
            cells = [each * min(1, sum(paired) / (weight or 1)) for each in cells]
        if not paired or any(paired):
            block[self._symbol_of] = np.rint(cells)
        return block

    def paired(self, die: np.void, watch: np.void | None) -> list[float]:
        is_late = die["total"] > die["throws"]
        if is_late and watch is None:
            return []
        weights: list[float] = (die if watch is None or not is_late else watch)["weights"].tolist()
        return weights if any(weights) else []  # An earlier release's watch has none.

    def confirms(self, scatter: ArmScatter, ending: int, record: np.void) -> bool:
        stop = self._stop
        if ending < 0 and record["counts"] @ self._negligible >= self._bound:
            return True
        if ending > 0:
            return self.most_evidence(scatter) >= -math.log(stop.alpha)
        if scatter.is_calm:
            return True
        edges = {sign: (1 + stop.tolerance) ** sign for sign in self._signs}
        return all(
            scatter.evidence(edge, 1, [-sign]) >= math.log(2 / stop.beta)
            for sign, edge in edges.items()
        )

    def most_evidence(self, scatter: ArmScatter) -> float:
        if not scatter.is_bursty or scatter.far_higher >= FEWEST:
            return math.inf
        return scatter.evidence(1, 1 + self._stop.tolerance, self._signs) - math.log(3)

    def take_run(self, holder: np.void) -> list[int]:
        waiting = holder["waiting"]
        if waiting[FIRST].any() == waiting[SECOND].any() or waiting.sum() < FEW_THROWS:
            return []
        run = np.zeros(len(self._cell_of), np.int64)
        run[self._symbol_of], waiting[:] = waiting[:FOR], 0
        return list(run.tolist())

    def differences(self, report: Report) -> dict[str, Any]:
        """They follow from the odds ratio, so a ramp or a drift does not mislead them."""
        counts = [count for arm in (report.arms or {}).values() for count in arm.values()]
        cells, found = self.period_of(counts), report.estimate
        first, second = sum(cells[FIRST]), sum(cells[SECOND])
        if not (found and first and second and cells[1] + cells[3]):
            return {}
        value = found.value
        if not (cells[1] and cells[2] and cells[0] and cells[3]):  # Then it only stands in for one.
            value = UNBOUNDED if cells[0] and cells[3] else 0.0
        lifts, differences = [], []
        for ratio in (value, found.low, found.high):
            _, events, _, later_events = _cells_at(cells, ratio)
            share, later_share = events / first, later_events / second
            is_bounded = share > 0 and ratio < UNBOUNDED
            lifts.append(min(later_share / share - 1, UNBOUNDED) if is_bounded else UNBOUNDED)
            differences.append(later_share - share)

        # A difference also grows with the events of both arms, whose number is itself a chance one.
        both = cells[1] + cells[3]
        doubt = ERRORS * math.sqrt((report.scatter or 1) * (1 - both / (first + second)) / both)
        middle, low, high = differences
        low = max(-1.0, middle - math.hypot(middle - low, doubt * middle))
        high = min(1.0, middle + math.hypot(high - middle, doubt * middle))
        return {
            "lift": Estimate(*map(significant, lifts)),
            "difference": Estimate(*map(significant, (middle, low, high))),
        }


def _cells_at(cells: list[float], ratio: float) -> list[float]:
    """Those with the same throws in each arm and the same events in all, at an odds ratio."""
    first, second, events = sum(cells[FIRST]), sum(cells[SECOND]), cells[1] + cells[3]
    low, high = max(0.0, events - first), min(events, second)
    for _ in range(50):
        later = (low + high) / 2
        is_low = later * (first - events + later) < ratio * (events - later) * (second - later)
        low, high = (later, high) if is_low else (low, later)
    return [first - events + low, events - low, second - low, low]
