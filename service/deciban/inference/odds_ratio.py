"""What a block of throws of two arms says of their odds ratio, and the estimate from many blocks.

A block closes as soon as it holds both arms; after a long run of one, only once the other's run is
over or as long. Given its size in each arm and its total of events,
the events in the second arm follow Fisher's noncentral hypergeometric law. That depends on the odds
ratio alone, so the base rate and the share of the traffic may differ from block to block.

The log likelihood is a smooth curve in the log of the odds ratio. A die keeps its values at
Chebyshev points, from which the interval is worked out: the odds ratios that a mixture of all of
them has not beaten twenty times over.
"""

import math

import numpy as np
from numpy.polynomial import chebyshev

from deciban.inference.arrays import Floats, Ints
from deciban.inference.compiler import Compiled, Inlined
from deciban.inference.intervals import MISS, significant
from deciban.inference.reports import Estimate

CELLS = 6
FIRST_OTHERS, FIRST_EVENTS, SECOND_OTHERS, SECOND_EVENTS, FOR, AGAINST = range(CELLS)
"""A block is four counts; and two weights, whose sums over many blocks have the odds ratio as their
ratio (Mantel and Haenszel's estimate)."""
FIRST, SECOND = slice(FIRST_OTHERS, SECOND_OTHERS), slice(SECOND_OTHERS, FOR)

LONG_RUN = 256
"""A block of more throws than this is of two runs."""
REACH = 6.0
"""The curve is kept for log odds ratios up to this size."""
NODES = REACH * chebyshev.chebpts2(33)
UNBOUNDED = 1e9
"""The high end of an interval that has none."""
WIDE, NOTHING = 40, 1e-17
"""A standard deviation of the second arm's events, and a term beside the largest."""

_TO_SERIES = np.linalg.inv(chebyshev.chebvander(NODES / REACH, len(NODES) - 1))
_SPREADS = np.array([0.1, 0.4, 1.6])
_BROAD = 0.25
"""This much of the mixture is normal priors on the log odds ratio, with those standard deviations.
The rest is the test's own."""


def estimate(curve: Floats, log_odds: float, rough: float, alpha: float) -> Estimate:
    """`rough` stands in for the likeliest log odds ratio where that is out of reach."""
    best, low, high = _interval(_TO_SERIES @ curve, log_odds, alpha)
    best = best if curve.any() and abs(best) < 0.999 * REACH else min(max(rough, low), high)
    ends = math.exp(low) * (low > -REACH), math.exp(high) if high < REACH else UNBOUNDED
    return Estimate(*map(significant, (math.exp(best), *ends)))


@Compiled
def add_throw(block: Floats, cell: int) -> tuple[float, float, float]:
    """If the throw closes the block, this returns the block's size. Unless that is of two runs, the
    throw stands alone in its arm, and then come whether it speaks for a higher odds ratio, and the
    chance of that with equal arms."""
    block[cell] += 1
    first, second = _sizes(block)
    if not (first and second):
        return 0.0, 0.0, 0.0
    if first + second > LONG_RUN:
        is_in_shorter_run = second < first if cell >= SECOND_OTHERS else first < second
        return 0.0 if is_in_shorter_run else _weigh(block), 0.0, 0.0
    share = (block[FIRST_EVENTS] + block[SECOND_EVENTS]) / (first + second)
    favours = 1.0 if cell in (FIRST_OTHERS, SECOND_EVENTS) else 0.0
    chance = share if cell >= SECOND_OTHERS else 1 - share
    block[FOR], block[AGAINST] = favours * (1 - chance), (1 - favours) * chance
    return first + second, favours, chance


@Compiled
def gain(odds: float, favours: float, chance: float) -> float:
    """An odds ratio's likelihood ratio to no difference, for a block that `add_throw` closed."""
    return (odds if favours else 1.0) / (1 + chance * (odds - 1)) if 0 < chance < 1 else 1.0


@Compiled
def add_counts(block: Floats, cell_of: Ints, counts: Ints) -> float:
    """Returns the block's size, if they close it."""
    for symbol, count in enumerate(counts):
        block[cell_of[symbol]] += count
    return _weigh(block)


@Compiled
def _weigh(block: Floats) -> float:
    first, second = _sizes(block)
    if not (first and second):
        return 0.0
    block[FOR] = block[FIRST_OTHERS] * block[SECOND_EVENTS] / (first + second)
    block[AGAINST] = block[FIRST_EVENTS] * block[SECOND_OTHERS] / (first + second)
    return first + second


@Compiled
def log_ratio(block: Floats, log: float) -> float:
    """Of a log odds ratio to no difference."""
    first, second = _sizes(block)
    events, seen = block[FIRST_EVENTS] + block[SECOND_EVENTS], block[SECOND_EVENTS]
    equal = _log_total(first, second, events, seen, 0.0)
    return equal - _log_total(first, second, events, seen, log)


@Compiled
def add_log_ratios(block: Floats, logs: Floats, sums: Floats) -> None:
    first, second = _sizes(block)
    events, seen = block[FIRST_EVENTS] + block[SECOND_EVENTS], block[SECOND_EVENTS]
    equal = _log_total(first, second, events, seen, 0.0)
    for each in range(len(logs)):
        sums[each] += equal - _log_total(first, second, events, seen, logs[each])


@Compiled
def _sizes(block: Floats) -> tuple[float, float]:
    return block[FIRST_OTHERS] + block[FIRST_EVENTS], block[SECOND_OTHERS] + block[SECOND_EVENTS]


@Compiled
def _log_total(first: float, second: float, events: float, seen: float, log: float) -> float:
    """The log of the sum of ways x odds ratio^(x - seen), over the second arm's events x."""
    least, most = max(0.0, events - first), min(events, second)
    low, high, odds = least, most, math.exp(log)
    while low < high:  # The terms rise up to their mode.
        x = np.floor((low + high) / 2)
        low, high = (x + 1, high) if odds * _next_ways(first, second, events, x) > 1 else (low, x)
    precision = 0.0
    for cell in (low, second - low, events - low, first - events + low):
        precision += 1 / (cell + 1)
    spread, top, total = precision**-0.5, _log_ways(first, second, events, low), 0.0
    if spread > WIDE:  # Such a bell sums like its integral.
        stride = np.floor(spread / 2)
        for steps in range(-20, 21):
            x = low + steps * stride
            total += stride * math.exp(_log_ways(first, second, events, x) - top + log * (x - low))
    else:
        x, term = low, 1.0
        while x <= most and term > NOTHING:
            total += term
            x, term = x + 1, term * odds * _next_ways(first, second, events, x)
        x, term = low, 1.0
        while x > least and term > NOTHING:
            x, term = x - 1, term / (odds * _next_ways(first, second, events, x - 1))
            total += term
    return float(top + log * (low - seen) + math.log(total))


@Inlined
def _next_ways(first: float, second: float, events: float, x: float) -> float:
    """Those of x + 1, over those of x."""
    return (second - x) * (events - x) / ((x + 1) * (first - events + x + 1))


@Compiled
def _log_ways(first: float, second: float, events: float, x: float) -> float:
    """Up to a constant."""
    ways = math.lgamma(x + 1) + math.lgamma(second - x + 1)
    return -ways - math.lgamma(events - x + 1) - math.lgamma(first - events + x + 1)


@Compiled
def _interval(series: Floats, log_odds: float, alpha: float) -> tuple[float, float, float]:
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
    if level < 0 <= log_odds + math.log(alpha) + 1e-9:  # A finding that only its own test makes.
        level = log_odds + math.log(max(alpha, MISS))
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
