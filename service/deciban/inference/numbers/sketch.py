"""Quantiles, from sketches whose bins are about 2% wide.

The arms are compared by the mean of their logs, and by their shares above *cuts*: the first arm's
quantiles, as they stood before the block. A later arm's quantile is inside the tolerance if less of
that arm is above the cut plus the tolerance than the first has above the cut. One fixed threshold
would be blind to all that happens on either side of it.
"""

import math

from deciban.inference.arrays import Floats
from deciban.inference.compiler import Compiled
from deciban.inference.numbers.state import ALL, BLOCK, BULK, RECENT, SHARES, Design, Die, Work

REACH = 10.0
"""A sketch covers logs this far to either side of the first values. The rest go in its ends."""
PAST = 2
"""The row of `Work.tails` that the cuts come from."""
FEWEST_FOR_CUTS = 10
IN_THE_TAIL = 40
"""The cuts follow a level that drifts. They rest on enough values to have so many past the last."""
HEAVY = 0.2
"""A cut whose share is off by this much of the tail has many equal values at it."""


@Compiled
def bin_of(design: Design, die: Die, value: float) -> int:
    """The first positive value that it is given sets the middle."""
    if value <= 0:
        return 0
    status, bins = die.status, die.sketches.shape[2]
    number = math.floor(math.log(value) / design.width)
    if not status["highest"]:
        status["origin"] = number
        status["lowest"] = status["highest"] = bins // 2
    place = min(max(number - status["origin"] + bins // 2, 1), bins - 1)
    status["lowest"] = min(status["lowest"], place)
    status["highest"] = max(status["highest"], place)
    return int(place)


@Compiled
def quantile(design: Design, die: Die, stretch: int, arm: int, level: float) -> float:
    """With the open block."""
    closed, waiting = die.sketches[stretch, arm], die.sketches[BLOCK, arm]
    total = 0.0
    for place in range(len(closed)):
        total += closed[place] + waiting[place]
    left = level * total
    for place in range(len(closed)):
        count = closed[place] + waiting[place]
        if count and left <= count:
            number = die.status["origin"] + place - len(closed) // 2
            return math.exp((number + left / count) * design.width) if place else 0.0
        left -= count
    return 0.0


@Compiled
def compare(design: Design, die: Die, work: Work) -> None:
    """Fill in the measures from BULK on, and their edges."""
    for measure in range(BULK, len(work.values)):
        work.values[measure] = math.nan
    for edge in range(len(design.signs)):
        if design.measure_of[edge] >= BULK:
            work.excesses[edge] = math.nan
    if not die.status["highest"]:
        return
    _count_tails(die, work.tails)
    _compare_bulk(design, die, work)
    if work.tails[PAST, 0] >= FEWEST_FOR_CUTS:
        for place in range(len(design.levels)):
            _compare_shares(design, die, work, place)


@Compiled
def absorb(design: Design, die: Die) -> None:
    """Empty the open block into the other sketches."""
    lowest, highest = die.status["lowest"], die.status["highest"]
    rarest = min(design.levels[0], 1 - design.levels[-1])
    for stretch, most in ((ALL, 1e8), (RECENT, 2 * IN_THE_TAIL / rarest)):
        for arm in range(2):
            sketch, block = die.sketches[stretch, arm], die.sketches[BLOCK, arm]
            total = float(sketch[0])
            for place in range(lowest, highest + 1):
                total += sketch[place]
            kept = 1.0 if total <= most else most / 2 / total
            sketch[0] = kept * sketch[0] + block[0]
            for place in range(max(lowest, 1), highest + 1):
                sketch[place] = kept * sketch[place] + block[place]
    for arm in range(2):
        die.sketches[BLOCK, arm, 0] = 0
        for place in range(lowest, highest + 1):
            die.sketches[BLOCK, arm, place] = 0


@Compiled
def _count_tails(die: Die, tails: Floats) -> None:
    """A block with far more values than the past has helps to place its own cuts."""
    lowest, highest = die.status["lowest"], die.status["highest"]
    for row in range(3):
        sketch = die.sketches[RECENT, 0] if row == PAST else die.sketches[BLOCK, row]
        above = tails[row, highest + 1] = 0.0
        for place in range(highest, lowest - 1, -1):
            above += sketch[place]
            tails[row, place] = above
        tails[row, 0] = above + sketch[0]
    if tails[0, 0] >= max(100.0, 2 * tails[PAST, 0]):
        tails[PAST, 0] += tails[0, 0]
        for place in range(lowest, highest + 1):
            tails[PAST, place] += tails[0, place]


@Compiled
def _share(die: Die, tails: Floats, row: int, cut: int) -> float:
    """In the bin `cut` or above it."""
    if cut <= 0:
        return 1.0
    place = min(max(cut, die.status["lowest"]), die.status["highest"] + 1)
    return float(tails[row, place] / tails[row, 0])


@Compiled
def _compare_bulk(design: Design, die: Die, work: Work) -> None:
    """A zero counts as the smallest positive value seen."""
    difference, squares = 0.0, 0.0
    for arm in range(2):
        sketch, total, own_squares = die.sketches[BLOCK, arm], 0.0, 0.0
        for step in range(die.status["highest"] - die.status["lowest"] + 1):
            count = float(sketch[die.status["lowest"] + step])
            total += count * step
            own_squares += count * step * step
        mean = total / work.tails[arm, 0]
        difference += mean if arm else -mean
        squares += max(0.0, own_squares - total * mean)
    freedom = max(1.0, work.tails[0, 0] + work.tails[1, 0] - 2)
    work.values[BULK] = difference * design.width
    work.variances[BULK] = squares / freedom * design.width**2
    for edge in range(len(design.signs)):
        if design.measure_of[edge] == BULK:
            work.excesses[edge] = design.signs[edge] * work.values[BULK]
            work.rooms[edge] = math.log1p(design.tolerance)
            work.edge_variances[edge] = work.variances[BULK]


@Compiled
def _compare_shares(design: Design, die: Die, work: Work, place: int) -> None:
    level, tails, measure = design.levels[place], work.tails, SHARES + place
    # The quantile is in the bin `inside`, and the cut is the nearer of that bin's ends.
    inside, beyond = 0, die.status["highest"] + 1
    while beyond - inside > 1:
        middle = (inside + beyond) // 2
        if _share(die, tails, PAST, middle) > 1 - level:
            inside = middle
        else:
            beyond = middle
    too_many = _share(die, tails, PAST, inside) - (1 - level)
    too_few = 1 - level - _share(die, tails, PAST, beyond)
    cut = inside if too_many < too_few else beyond

    first, second = _share(die, tails, 0, cut), _share(die, tails, 1, cut)
    squares = tails[0, 0] * first * (1 - first) + tails[1, 0] * second * (1 - second)
    work.values[measure] = second - first
    work.variances[measure] = squares / max(1.0, tails[0, 0] + tails[1, 0] - 2)

    is_heavy = min(too_many, too_few) > HEAVY * min(level, 1 - level)
    for edge in range(len(design.signs)):
        if design.measure_of[edge] == measure:
            safe_cut = inside if design.signs[edge] > 0 else beyond
            _weigh_edge(design, die, work, edge, safe_cut if is_heavy else cut, is_heavy)


@Compiled
def _weigh_edge(design: Design, die: Die, work: Work, edge: int, cut: int, is_heavy: bool) -> None:
    sign, level = design.signs[edge], design.levels[design.measure_of[edge] - SHARES]
    far_cut = cut + sign * design.bins_in_tolerance
    if cut <= 1 and (sign < 0 or not cut):  # The quantile is 0, and so is any multiple of it.
        far_cut = cut + sign
    elif not 1 <= far_cut < die.sketches.shape[2]:
        return
    near = _share_past(die, work.tails, 0, cut, sign)
    if is_heavy:  # Only a part of the values at the cut are past the quantile.
        near *= (1 - level if sign > 0 else level) / _share_past(die, work.tails, PAST, cut, sign)
    far = _share_past(die, work.tails, 0, far_cut, sign)
    work.excesses[edge] = _share_past(die, work.tails, 1, far_cut, sign) - far
    work.rooms[edge] = near - far
    work.edge_variances[edge] = level * (1 - level)


@Compiled
def _share_past(die: Die, tails: Floats, row: int, cut: int, sign: int) -> float:
    above = _share(die, tails, row, cut)
    return above if sign > 0 else 1 - above
