"""What a block of throws of two arms says of their odds ratio, and the estimate from many blocks.

Given a block's size in each arm and its total of events, the events in the second arm follow
Fisher's noncentral hypergeometric law. That depends on the odds ratio alone, so the base rate and
the share of the traffic may differ from block to block.

The log likelihood is a smooth curve in the log of the odds ratio. A die keeps its values at
Chebyshev points, from which the interval is worked out: the odds ratios that a mixture of all of
them has not beaten twenty times over.
"""

import math

import numpy as np
from numpy.polynomial import chebyshev

from deciban.inference.arrays import Floats
from deciban.inference.compiling import Compiled
from deciban.inference.reports import Estimate
from deciban.inference.rules.betting import MISS, significant

REACH = 6.0
"""The curve is kept for log odds ratios up to this size."""
NODES = REACH * chebyshev.chebpts2(33)
UNBOUNDED = 1e9
"""The high end of an interval that has none."""

_TO_SERIES = np.linalg.inv(chebyshev.chebvander(NODES / REACH, len(NODES) - 1))
_SPREADS = np.array([0.1, 0.4, 1.6])
_BROAD = 0.25
"""This much of the mixture is normal priors on the log odds ratio, with those standard deviations.
The rest is the test's own, so that arms which are called different seldom keep 1 in it."""


def estimate(curve: Floats, log_odds: float, rough: float) -> Estimate:
    """`rough` stands in for the likeliest log odds ratio where that is out of reach."""
    best, low, high = _interval(_TO_SERIES @ curve, log_odds)
    best = best if curve.any() and abs(best) < 0.999 * REACH else min(max(rough, low), high)
    ends = math.exp(low) * (low > -REACH), math.exp(high) if high < REACH else UNBOUNDED
    return Estimate(*map(significant, (math.exp(best), *ends)))


@Compiled
def block_ratios(block: Floats, logs: Floats) -> Floats:
    """For some log odds ratios: the log ratio to no difference. `block` has the first arm's
    others and events, and then the second's."""
    first, second, events = block[0] + block[1], block[2] + block[3], block[1] + block[3]
    ratios = np.empty(len(logs))
    equal = _log_total(first, second, events, block[3], 0.0)
    for each in range(len(logs)):
        ratios[each] = equal - _log_total(first, second, events, block[3], logs[each])
    return ratios


@Compiled
def _log_total(first: float, second: float, events: float, seen: float, log: float) -> float:
    """The log of the sum of ways x odds ratio^(x - seen), over the second arm's events x."""
    least, most = max(0.0, events - first), min(events, second)
    low, high = least, most
    while low < high:  # The terms rise up to their mode.
        x = np.floor((low + high) / 2)
        rises = math.exp(log) * (second - x) * (events - x) > (x + 1) * (first - events + x + 1)
        low, high = (x + 1, high) if rises else (low, x)
    cells = np.array([low, second - low, events - low, first - events + low]) + 1
    spread = (1 / cells).sum() ** -0.5
    stride = max(1.0, np.floor(spread / 2))  # A bell this wide sums like its integral.
    top, total = _log_ways(first, second, events, low), 0.0
    for steps in range(-40, 41):
        x = low + steps * stride
        if least <= x <= most:
            total += math.exp(_log_ways(first, second, events, x) - top + log * (x - low))
    return float(top + log * (low - seen) + math.log(total * stride))


@Compiled
def _log_ways(first: float, second: float, events: float, x: float) -> float:
    """Up to a constant."""
    ways = math.lgamma(x + 1) + math.lgamma(second - x + 1)
    return -ways - math.lgamma(events - x + 1) - math.lgamma(first - events + x + 1)


@Compiled
def _interval(series: Floats, log_odds: float) -> tuple[float, float, float]:
    low, high = -REACH, REACH
    for _ in range(48):  # The curve is concave.
        left, right = low + 0.382 * (high - low), high - 0.382 * (high - low)
        low, high = (left, high) if _at(series, left) < _at(series, right) else (low, right)
    best, peak = low, _at(series, low)

    # Only the mixture's bulk is summed. To leave out the rest can only widen the interval.
    low, high = _end(series, best, -REACH, peak - 12), _end(series, best, REACH, peak - 12)
    points = 48 if high - low < 2 else 256
    width, mixture = (high - low) / points, 1e-300
    for point in range(points):
        at, prior = low + (point + 0.5) * width, 0.0
        for spread in _SPREADS:
            prior += math.exp(-((at / spread) ** 2) / 2) / spread / math.sqrt(2 * math.pi)
        mixture += math.exp(_at(series, at) - peak) * width * prior / len(_SPREADS)
    mixture = _BROAD * mixture + (1 - _BROAD) * math.exp(min(log_odds - peak, 0.0))
    level = peak + math.log(mixture * MISS)
    return best, _end(series, best, -REACH, level), _end(series, best, REACH, level)


@Compiled
def _end(series: Floats, inside: float, outside: float, level: float) -> float:
    """Where the curve falls to a level, if it does."""
    for _ in range(30):
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if _at(series, middle) > level else (inside, middle)
    return outside


@Compiled
def _at(series: Floats, log: float) -> float:
    """Clenshaw's recurrence."""
    x, last, before = log / REACH, 0.0, 0.0
    for term in range(len(series) - 1, 0, -1):
        last, before = 2 * x * last - before + series[term], last
    return float(x * last - before + series[0])
