"""The test of fit, a throw at a time. What costs a pass over all the faces is put off for as long
as it cannot matter."""

import math

import numpy as np

from deciban.inference.arrays import Floats, Ints, Mask
from deciban.inference.compiling import Compiled
from deciban.inference.rules.alternatives import FORBIDDEN
from deciban.inference.rules.base import INCONCLUSIVE, OPEN, REJECT
from deciban.inference.rules.edges import HIGH, LOW

WEIGHT, PAIRED, PART = range(3)
"""Of a Dirichlet prior: its total weight, whether it is on pairs, and its part of the mixture."""

OneFace = tuple[Floats, Floats, float]
"""By face and multiplier, what a hit and what any throw add; and each one's part of the mixture."""
EdgeTables = tuple[Mask, Floats, Floats, float, bool]


@Compiled
def step(
    dice: tuple[Ints, Ints, Ints],
    own: tuple[Floats, Mask, Ints, Ints],
    rows: Ints,
    symbols: Ints,
    start: int,
    trail: Floats,
    pmf: Floats,
    priors: Floats,
    one_face: OneFace,
    edges: EdgeTables,
    stop: tuple[float, int, int],
) -> int:
    endings, throws, counts = dice
    factors, ruled_out, next_look, next_weighing = own
    on_own, on_any, _ = one_face
    _, on_hit, on_miss, bound, together = edges
    upper, min_throws, max_throws = stop
    for place in range(start, len(symbols)):
        row, face = rows[place], symbols[place]
        if endings[row] != OPEN:
            continue
        opposite, largest = len(pmf) - 1 - face, -np.inf
        for prior in range(len(priors)):
            hits, chance, weight = counts[row, face], pmf[face], priors[prior, WEIGHT]
            if priors[prior, PAIRED] and opposite != face:
                hits, chance = hits + counts[row, opposite], chance + pmf[opposite]
            if pmf[face]:
                factors[row, prior] += math.log((weight + hits / chance) / (weight + throws[row]))
            else:
                factors[row, prior] = max(factors[row, prior], -FORBIDDEN / 2) + FORBIDDEN
            largest = max(largest, factors[row, prior])
        counts[row, face] += 1
        throws[row] += 1
        hits, thrown = counts[row, face], throws[row]

        # A mixture is at most its largest part. Other faces' parts can rise only at a known pace.
        for each in range(on_own.shape[1]):
            largest = max(largest, hits * on_own[face, each] + thrown * on_any[face, each])
        log_odds = -np.inf
        if largest >= upper or thrown >= next_weighing[row]:
            next_weighing[row] = _next_weighing(counts[row], thrown, one_face, upper)
            log_odds = _mixture(factors[row], counts[row], thrown, priors, one_face, upper - 3)
        if log_odds >= upper or len(trail):
            log_odds = _mixture(factors[row], counts[row], thrown, priors, one_face, -np.inf)
        if len(trail):
            trail[place] = log_odds

        # A low edge falls only when its face comes up, and a high edge at a known pace.
        low = hits * on_hit[LOW, face] + (thrown - hits) * on_miss[LOW, face]
        has_fallen = not together and low <= bound and not ruled_out[row, LOW, face]
        if has_fallen or thrown >= next_look[row]:
            next_look[row] = _rule_out(ruled_out[row], counts[row], thrown, edges)

        if not pmf[face] or (thrown >= min_throws and log_odds >= upper):
            endings[row] = 1
        elif thrown >= min_throws and not next_look[row]:
            endings[row] = REJECT
        elif thrown >= max_throws:
            endings[row] = INCONCLUSIVE
        if endings[row] != OPEN:
            return place
    return len(symbols)


@Compiled
def evidence(factors: Floats, counts: Ints, priors: Floats, one_face: OneFace) -> Floats:
    """By die: the log-odds."""
    log_odds = np.empty(len(counts))
    for row in range(len(counts)):
        throws = counts[row].sum()
        log_odds[row] = _mixture(factors[row], counts[row], throws, priors, one_face, -np.inf)
    return log_odds


@Compiled
def _mixture(
    factors: Floats, counts: Ints, throws: int, priors: Floats, one_face: OneFace, floor: float
) -> float:
    """The log of the evidence, with any part that is under `floor` counted as if it were there."""
    on_own, on_any, part = one_face
    top = floor
    for prior in range(len(priors)):
        top = max(top, factors[prior])
    for face in range(len(counts)):
        for each in range(on_own.shape[1]):
            top = max(top, counts[face] * on_own[face, each] + throws * on_any[face, each])
    total, floor = 0.0, max(floor, top - 40)  # Anything less is lost in rounding.
    least = math.exp(floor - top)
    for prior in range(len(priors)):
        total += priors[prior, PART] * math.exp(max(factors[prior], floor) - top)
    for face in range(len(counts)):
        for each in range(on_own.shape[1]):
            ratio = counts[face] * on_own[face, each] + throws * on_any[face, each]
            total += part * (math.exp(ratio - top) if ratio > floor else least)
    return top + math.log(total)


@Compiled
def _next_weighing(counts: Ints, throws: int, one_face: OneFace, upper: float) -> int:
    """The first throw at which a face's part could be at the bound without that face coming up."""
    on_own, on_any, _ = one_face
    soonest = 1e15
    for face in range(len(counts)):
        for each in range(on_own.shape[1]):
            gap = upper - counts[face] * on_own[face, each] - throws * on_any[face, each]
            if gap <= 0:
                return throws + 1
            if on_any[face, each] > 0:
                soonest = min(soonest, gap / on_any[face, each])
    return throws + max(1, int(soonest))


@Compiled
def _rule_out(ruled_out: Mask, counts: Ints, throws: int, edges: EdgeTables) -> int:
    """Mark the edges that have fallen. Returns when to look next, or 0 if none is left."""
    tested, on_hit, on_miss, bound, together = edges
    left, soonest = False, 1e15
    for side in (HIGH, LOW):
        mean = 0.0
        if together and tested[side, 0] and not ruled_out[side, 0]:
            mean = _log_mean(counts, throws, on_hit[side, 0], on_miss[side, 0])
        for face in range(len(counts)):
            hit, miss = on_hit[side, face], on_miss[side, face]
            ratio = mean if together else counts[face] * hit + (throws - counts[face]) * miss
            ruled_out[side, face] |= ratio <= bound
            if tested[side, face] and not ruled_out[side, face]:
                left = True
                if together or side == HIGH:
                    soonest = min(soonest, (bound - ratio) / min(hit, miss))
    return throws + max(1, int(soonest)) if left else 0


@Compiled
def _log_mean(counts: Ints, throws: int, on_hit: float, on_miss: float) -> float:
    """Of one side's ratios, where all faces have the same steps."""
    lean, total = on_hit - on_miss, 0.0
    leader = counts.max() if lean > 0 else counts.min()
    for hits in counts:
        total += math.exp((hits - leader) * lean)
    return float(throws * on_miss + leader * lean + math.log(total / len(counts)))
