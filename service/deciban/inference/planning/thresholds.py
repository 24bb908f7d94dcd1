"""The thresholds that make a test cheapest, given what a miss, a false alarm and a throw cost.

At any log-odds, the least expected cost is that of the best of three moves: reject, accept, or pay
for a throw and go on. Solving this equation shows that throwing is best on one interval, whose ends
are p1 and p2. It is solved by policy iteration, on ever finer grids of log-odds.

>>> from deciban import Model
>>> best = cheapest(Model.load("tub"), miss=1000, false_alarm=100, throw=0.01)
>>> round(best.p2, 4), round(best.expected_cost, 3)
(0.999, 0.417)
"""

import math
from dataclasses import dataclass

import msgspec
import numpy as np

from deciban.errors import InputError
from deciban.inference.arrays import Floats, Mask
from deciban.inference.definition import logit
from deciban.inference.driver import REJECT
from deciban.inference.models.model import Model

GRIDS = (50, 100, 200, 400, 800, 1600)
MAX_RATIO = 1e12


class Cheapest(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Either the two thresholds, or the decision to take because no throw is worth its cost."""

    p1: float | None = None
    p2: float | None = None
    decision: str | None = None
    expected_cost: float
    """Of one die, at the model's prior, with no `min_throws` or `max_throws`."""


def cheapest(model: Model, *, miss: float, false_alarm: float, throw: float) -> Cheapest:
    """The thresholds of least expected cost, to three digits of their distance from 0 or 1."""
    pair, prior = model.rule.planning.pair, float(_sigmoid(np.array(model.bounds.start)))
    if pair is None:
        raise InputError(
            f"thresholds from costs need a model with two hypotheses, which {model.name} is not. "
            "Write one with the fair pmf and the bias that you fear."
        )
    _check(miss, false_alarm, throw)
    unthrown, clears = min((prior * miss, True), ((1 - prior) * false_alarm, False))
    at_once = Cheapest(
        decision=model.verdicts.decision(REJECT if clears else 1), expected_cost=unthrown
    )
    if unthrown <= throw or np.allclose(pair[0], pair[1], rtol=1e-9, atol=0):
        return at_once

    # Where stopping costs less than one throw, nobody would throw.
    low, high = logit(throw / miss), -logit(throw / false_alarm)
    span = low, high
    for size in GRIDS:
        odds = np.linspace(low, high, size)
        grid = _Grid.of(pair, odds, miss / throw, false_alarm / throw)
        going_on = grid.solve((odds > span[0]) & (odds < span[1]))
        span = _positive_span(odds, grid.stopping - going_on)
    p1, p2 = _rounded(span[0]), _rounded(span[1])
    if not p1 < prior < p2:
        return at_once
    cost = throw * float(np.interp(logit(prior), odds, going_on))
    return Cheapest(p1=p1, p2=p2, expected_cost=cost)


@dataclass(frozen=True)
class _Grid:
    """By point of log-odds. Costs are counted in throws."""

    stopping: Floats
    """The expected cost of the better decision."""
    throwing: Floats
    """The cost of a throw, and of stopping where it leaves the grid."""
    moves: Floats
    """The chance that a throw leads to each point."""

    @classmethod
    def of(cls, pmfs: Floats, odds: Floats, miss: float, false_alarm: float) -> "_Grid":
        size, spacing = len(odds), odds[1] - odds[0]
        fair, loaded = pmfs[:, pmfs.all(axis=0)]  # Any other face settles the matter for free.
        steps = np.log(loaded) - np.log(fair)

        # Split each face between the two nearest moves, keeping its chance under both hypotheses.
        near = abs(steps) < (size - 1) * spacing
        below = np.floor(steps[near] / spacing)
        upper = np.expm1(steps[near] - below * spacing) / math.expm1(spacing)
        places = np.concatenate([below, below + 1]).astype(np.int64) + size
        weights = np.concatenate([fair[near] * (1 - upper), fair[near] * upper])
        if_fair = np.bincount(places, weights, minlength=2 * size + 1).astype(float)
        shifts = np.arange(-size, size + 1) * spacing
        if_loaded = if_fair * np.exp(shifts)

        # The split makes a throw more telling than it is, so its price rises in proportion.
        real = _hellinger(*pmfs)
        price = 1 + (_hellinger(if_fair, if_loaded) - _hellinger(fair[near], loaded[near])) / real

        fair_now, loaded_now = _sigmoid(-odds), _sigmoid(odds)
        targets = np.arange(size) - np.arange(size)[:, None] + size
        moves = fair_now[:, None] * if_fair[targets] + loaded_now[:, None] * if_loaded[targets]
        points = np.arange(size)[:, None] + np.arange(-size, size + 1)
        missed = (points < 0) @ if_loaded + loaded[~near & (steps < 0)].sum()
        accused = (points >= size) @ if_fair + fair[~near & (steps > 0)].sum()
        return cls(
            stopping=np.minimum(loaded_now * miss, fair_now * false_alarm),
            throwing=price + loaded_now * missed * miss + fair_now * accused * false_alarm,
            moves=moves,
        )

    def solve(self, going: Mask) -> Floats:
        """The expected cost of one more throw and the best play after it, from a first guess."""
        for _ in range(100):
            values = np.where(going, 0.0, self.stopping)
            staying = np.eye(going.sum()) - self.moves[np.ix_(going, going)]
            values[going] = np.linalg.solve(staying, (self.throwing + self.moves @ values)[going])
            going_on: Floats = self.throwing + self.moves @ values
            going, before = going_on < self.stopping, going
            if (going == before).all():
                break
        return going_on


def _positive_span(odds: Floats, gains: Floats) -> tuple[float, float]:
    """Where the gains rise through zero, and where they fall through it."""
    (inside,) = (gains > 0).nonzero()
    if not inside.size:
        return 0.0, 0.0
    rising = [max(inside[0] - 1, 0), inside[0]]
    falling = [min(inside[-1] + 1, len(odds) - 1), inside[-1]]
    low, high = (float(np.interp(0, gains[pair], odds[pair])) for pair in (rising, falling))
    return low, high


def _hellinger(these: Floats, those: Floats) -> float:
    return float(((np.sqrt(these) - np.sqrt(those)) ** 2).sum())


def _sigmoid(odds: Floats) -> Floats:
    chances: Floats = np.exp(-np.logaddexp(0, -odds))
    return chances


def _rounded(log_odds: float) -> float:
    gap = 1 / (1 + math.exp(abs(log_odds)))
    return round(gap if log_odds < 0 else 1 - gap, 2 - math.floor(math.log10(gap)))


def _check(miss: float, false_alarm: float, throw: float) -> None:
    for what, cost in (("a miss", miss), ("a false alarm", false_alarm), ("a throw", throw)):
        if not 0 < cost < math.inf:
            raise InputError(f"the cost of {what} is {cost:g}; it must be a number above 0.")
    if max(miss, false_alarm) > MAX_RATIO * throw:
        raise InputError(
            f"a mistake is limited to the cost of {MAX_RATIO:,.0f} throws. Raise a throw's cost."
        )
