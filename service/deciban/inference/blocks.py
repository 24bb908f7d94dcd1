"""One test of a mean over blocks, which needs no range and no variance, and allows for memory and
skew. It is calibrated by simulation, not proved.

A block has a value y and a weight h. A *track* is a row of running sums over such blocks. They are
about the first value, so that a large offset loses nothing.
"""

import math
from typing import NamedTuple

from deciban.inference.arrays import Floats
from deciban.inference.compiler import Compiled

FEWEST = 5
SHIFTS = ((1.0, 0.5), (2.0, 0.2), (4.0, 0.1))
"""Multiples of the tolerance, each with its share of the evidence."""
ANY_SHIFT = 0.2
BOTH = 0
"""A side, beside 1 and -1."""

# A track's cells. They are stored, so a new one goes last.
COUNT, CENTRE, LAST, LAST_WEIGHT = 0, 1, 2, 3
FIRST = 4  # The sums of h and h y.
SECOND = 6  # Of h^2, h^2 y and h^2 y^2.
THIRD = 9  # Likewise, up to h^3 y^3.
NEIGHBOURS = 13  # Of h h', h h' (y + y') and h h' y y', for each block and the one before it.
CHANGES = 16  # What the blocks are worth that have differed from the one before.
INSIDE, FREEDOM = 17, 18  # The sum of squares within the blocks, and its degrees of freedom.
CELLS = 19


class Mean(NamedTuple):
    """Of the blocks, with what is known of its error."""

    value: float
    squared_error: float
    blocks: float
    """As many independent ones as they are worth."""
    skew: float
    memory: float
    """How many it takes to say as much as an independent one does."""


@Compiled
def add(track: Floats, value: float, h: float, worth: float) -> None:
    if not track[COUNT]:
        track[CENTRE] = value
    y, y_before, both = value - track[CENTRE], track[LAST], h * track[LAST_WEIGHT]
    power = 1.0
    for each in range(4):
        if each < 2:
            track[FIRST + each] += h * power
        if each < 3:
            track[SECOND + each] += h * h * power
        track[THIRD + each] += h * h * h * power
        power *= y
    track[NEIGHBOURS] += both
    track[NEIGHBOURS + 1] += both * (y + y_before)
    track[NEIGHBOURS + 2] += both * y * y_before
    if abs(y - y_before) > 1e-12 * abs(value):  # Means of equal values differ in their rounding.
        track[CHANGES] += worth
    track[COUNT] += 1
    track[LAST], track[LAST_WEIGHT] = y, h


@Compiled
def average(track: Floats) -> float:
    return float(track[CENTRE] + track[FIRST + 1] / track[FIRST]) if track[COUNT] else 0.0


@Compiled
def variance_inside(track: Floats) -> float:
    """Pooled, for a weight of 1."""
    return float(track[INSIDE] / track[FREEDOM]) if track[FREEDOM] else 0.0


@Compiled
def mean_of(track: Floats, least_variance: float) -> Mean:
    """`least_variance` is that of a block of weight 1."""
    count, weight = track[COUNT], track[FIRST]
    if not count:
        return Mean(0.0, 0.0, 0.0, 0.0, 1.0)
    m, s, c, p = track[FIRST + 1] / weight, SECOND, THIRD, NEIGHBOURS
    squares = max(0.0, track[s + 2] - 2 * m * track[s + 1] + m * m * track[s])
    cubes = track[c + 3] - 3 * m * track[c + 2] + 3 * m * m * track[c + 1] - m * m * m * track[c]
    products = track[p + 2] - m * track[p + 1] + m * m * track[p]
    correlation, skew = 0.0, 0.0
    if track[CHANGES] and squares > 1e-9 * least_variance * weight:
        correlation, skew = products / squares, cubes / squares / math.sqrt(squares)
    else:
        squares = 0.0
    memory = _memory(correlation, count)
    error = max(memory * squares / weight / weight, least_variance / weight)
    skew = skew if abs(skew) <= 1 else math.copysign(1.0, skew)  # Cubes of 1e100 overflow.
    return Mean(track[CENTRE] + m, error, count / memory, skew, memory)


@Compiled
def most_evidence(track: Floats) -> float:
    """A quick bound on `evidence` against 0, from the error as it is before any widening."""
    if not track[CHANGES]:
        return math.inf
    weight, s = track[FIRST], SECOND
    m = track[FIRST + 1] / weight
    squares = track[s + 2] - 2 * m * track[s + 1] + m * m * track[s]
    return float(((track[CENTRE] + m) * weight) ** 2 / squares / 2) if squares > 0 else math.inf


@Compiled
def is_testable(mean: Mean) -> bool:
    return mean.blocks >= FEWEST and mean.squared_error > 0


@Compiled
def evidence(mean: Mean, tested: float, shift: float, side: int) -> float:
    """The log of the evidence that the true mean is off `tested`. With too few blocks it is 0."""
    if not is_testable(mean):
        return 0.0
    error = math.sqrt(mean.squared_error)
    n, t, shift = mean.blocks, (mean.value - tested) / error, shift / error
    if t * mean.skew < 0:  # A long tail on the other side may not have shown yet.
        widening = math.sqrt(1 + 3 * abs(mean.skew * t))
        t, shift = t / widening, shift / widening
    t, total = min(max(t, -1e100), 1e100), -math.inf
    for times, share in SHIFTS:
        for sign in (1, -1):
            if side in (BOTH, sign):
                miss = min(abs(t - sign * times * shift), 1e101)
                ratio = (n - 2) / 2 * math.log((n + t * t) / (n + miss * miss))
                total = log_sum(total, math.log(share if side else share / 2) + ratio)
    if side * t >= 0:
        explained = n / (1 + n) * t * t / (n + t * t)
        mixture = math.log(ANY_SHIFT / math.sqrt(1 + n)) - n / 2 * math.log1p(-explained)
        total = log_sum(total, mixture)
    return total


@Compiled
def log_sum(one: float, other: float) -> float:
    return max(one, other) + math.log1p(math.exp(-abs(one - other)))


@Compiled
def _memory(correlation: float, n: float) -> float:
    c = correlation + (1 + 3 * max(correlation, 0.0)) / n  # A short run understates it.
    is_plain = c * math.sqrt(n) > 1
    if is_plain:
        c += 1.5 / math.sqrt(n)
    c = min(c, 0.99)
    return (1 + c) / (1 - c) if c > 0 and (is_plain or n < 60) else 1.0
