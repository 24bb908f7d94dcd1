"""The test of fit, a throw at a time. What costs a pass over all the faces is put off for as long
as it cannot matter."""

import math

import numpy as np

from deciban.inference.arrays import Floats, Ints, Mask
from deciban.inference.compiling import Lean
from deciban.inference.rules.alternatives import FORBIDDEN, POWERS
from deciban.inference.rules.base import INCONCLUSIVE, OPEN, REJECT
from deciban.inference.rules.edges import HIGH, LOW

WEIGHT, PAIRED, PART = range(3)
"""Of a Dirichlet prior: its total weight, whether it is on pairs, and its part of the mixture."""

OneFace = tuple[Floats, Floats, float]
"""By face and multiplier, what a hit and what any throw add; and each one's part of the mixture."""
Mixture = tuple[Floats, Floats, Floats, OneFace]
"""By die and prior, `factors` and `gains`; the priors; and the dice with one face off. A prior's
Bayes factor is exp(factor) x gain. Logs are slow, so all of it is in the gain while that fits."""
EdgeTables = tuple[Mask, Floats, Floats, float, bool]
RANGE = 200.0
RISING = int((POWERS > 0).sum())
"""The multipliers that come first, whose ratios rise when their face comes up."""


@Lean
def step(
    dice: tuple[Ints, Ints, Ints],
    own: tuple[Mask, Ints, Ints],
    pmf: Floats,
    mixture: Mixture,
    edges: EdgeTables,
    stop: tuple[float, int, int],
    rows: Ints,
    symbols: Ints,
    start: int,
    trail: Floats,
) -> int:
    endings, throws, counts = dice
    ruled_out, next_look, next_weighing = own
    factors, gains, priors, one_face = mixture
    on_own, on_any, _ = one_face
    _, on_hit, on_miss, bound, together = edges
    upper, min_throws, max_throws = stop
    least, most = math.exp(-RANGE), math.exp(min(upper - 1e-6, RANGE))
    for place in range(start, len(symbols)):
        row, face = np.uint64(rows[place]), symbols[place]
        if endings[row] != OPEN:
            continue
        before, hits, chance, largest = throws[row], counts[row, face], pmf[face], -np.inf
        alone, opposite = hits / chance if chance else 0.0, len(pmf) - 1 - face
        for prior in range(len(priors)):
            pace, weight = alone, priors[prior, WEIGHT]
            if priors[prior, PAIRED] and opposite != face and chance:
                pace = (hits + counts[row, opposite]) / (chance + pmf[opposite])
            ratio = (weight + pace) / (weight + before)
            gain = gains[row, prior] * ratio
            if (chance > 0) & (factors[row, prior] == 0) & (least < gain) & (gain < most):
                gains[row, prior] = gain
                continue
            factor = factors[row, prior] + math.log(gains[row, prior])
            factor += math.log(ratio) if chance else max(0, -FORBIDDEN / 2 - factor) + FORBIDDEN
            factors[row, prior], gains[row, prior], largest = factor, 1.0, max(largest, factor)
        counts[row, face], throws[row] = hits, thrown = hits + 1, before + 1

        # A mixture is at most its largest part. Other faces' parts can rise only at a known pace.
        is_near = largest >= upper or thrown >= next_weighing[row]
        if on_own.shape[1]:
            for each in range(RISING):
                is_near |= hits * on_own[face, each] + thrown * on_any[face, each] >= upper
        log_odds = -np.inf
        if is_near:
            next_weighing[row] = _next_weighing(counts[row], thrown, one_face, upper)
            if largest >= upper or next_weighing[row] == thrown + 1:
                log_odds = _log_odds(mixture, counts[row], rows[place], upper - 3)
        if log_odds >= upper or len(trail):
            log_odds = _log_odds(mixture, counts[row], rows[place], -np.inf)
        if len(trail):
            trail[place] = log_odds

        # A low edge falls only when its face comes up, and a high edge at a known pace.
        has_fallen = not (together or ruled_out[row, LOW, face]) and (
            hits * on_hit[LOW, face] + (thrown - hits) * on_miss[LOW, face] <= bound
        )
        if has_fallen or thrown >= next_look[row]:
            next_look[row] = _rule_out(ruled_out[row], counts[row], thrown, edges)

        if not chance:
            endings[row] = 1
        elif thrown >= min_throws and log_odds >= upper:
            endings[row] = REJECT if _is_inside(counts[row], thrown, edges) else 1
        elif thrown >= min_throws and not next_look[row]:
            endings[row] = REJECT
        elif thrown >= max_throws:
            endings[row] = INCONCLUSIVE
        if endings[row] != OPEN:
            return place
    return len(symbols)


@Lean
def evidence(mixture: Mixture, counts: Ints, log_odds: Floats) -> None:
    for row in range(len(log_odds)):
        log_odds[row] = _log_odds(mixture, counts[row], row, -np.inf)


@Lean
def standing(
    mixture: Mixture, counts: Ints, ruled_out: Mask, edges: EdgeTables, bound: float, row: int
) -> tuple[float, float]:
    """A die's log-odds, and how far it has come towards ruling out its last edge."""
    tested, on_hit, on_miss, _, together = edges
    own, cleared = counts[row], 1.0
    throws = _total(own)
    for side in (HIGH, LOW):
        for face in range(1 if together else len(own)):
            if tested[side, face] and not ruled_out[row, side, face]:
                hit, miss = on_hit[side, face], on_miss[side, face]
                ratio = own[face] * hit + (throws - own[face]) * miss
                ratio = _log_mean(own, throws, hit, miss)[0] if together else ratio
                cleared = min(cleared, max(ratio / bound, 0.0))
    return _log_odds(mixture, own, row, -np.inf), cleared


@Lean
def _total(counts: Ints) -> int:
    total = 0
    for count in counts:
        total += count
    return total


@Lean
def _log_odds(mixture: Mixture, counts: Ints, row: int, floor: float) -> float:
    """The log of the evidence, with any part that is under `floor` counted as if it were there."""
    factors, gains, priors, (on_own, on_any, part) = mixture
    top, throws = floor, _total(counts)
    for prior in range(len(priors)):
        top = max(top, factors[row, prior] + math.log(gains[row, prior]))
    for face in range(len(counts)):
        for each in range(on_own.shape[1]):
            top = max(top, counts[face] * on_own[face, each] + throws * on_any[face, each])
    total, floor = 0.0, max(floor, top - 40)  # Anything less is lost in rounding.
    least = math.exp(floor - top)
    for prior in range(len(priors)):
        factor = factors[row, prior] + math.log(gains[row, prior])
        total += priors[prior, PART] * math.exp(max(factor, floor) - top)
    for face in range(len(counts)):
        for each in range(on_own.shape[1]):
            ratio = counts[face] * on_own[face, each] + throws * on_any[face, each]
            total += part * (math.exp(ratio - top) if ratio > floor else least)
    return top + math.log(total)


@Lean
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


@Lean
def _rule_out(ruled_out: Mask, counts: Ints, throws: int, edges: EdgeTables) -> int:
    """Mark the edges that have fallen. Returns when to look next, or 0 if none is left."""
    tested, on_hit, on_miss, bound, together = edges
    left, soonest = False, 1e15
    for side in (HIGH, LOW):
        mean, pace = 0.0, -1.0
        if together and tested[side, 0] and not ruled_out[side, 0]:
            mean, pace = _log_mean(counts, throws, on_hit[side, 0], on_miss[side, 0])
        for face in range(len(counts)):
            hit, miss = on_hit[side, face], on_miss[side, face]
            ratio = mean if together else counts[face] * hit + (throws - counts[face]) * miss
            ruled_out[side, face] |= ratio <= bound
            if tested[side, face] and not ruled_out[side, face]:
                left = True
                if together or side == HIGH:
                    soonest = min(soonest, (bound - ratio) / (pace if together else min(hit, miss)))
    return throws + max(1, int(soonest)) if left else 0


@Lean
def _is_inside(counts: Ints, throws: int, edges: EdgeTables) -> bool:
    """Whether these counts, by themselves, rule out every edge."""
    tested, on_hit, on_miss, bound, together = edges
    for side in (HIGH, LOW):
        for face in range(1 if together else len(counts)):
            hit, miss = on_hit[side, face], on_miss[side, face]
            ratio = counts[face] * hit + (throws - counts[face]) * miss
            if together:
                ratio = _log_mean(counts, throws, hit, miss)[0]
            if tested[side, face] and ratio > bound:
                return False
    return True


@Lean
def _log_mean(counts: Ints, throws: int, on_hit: float, on_miss: float) -> tuple[float, float]:
    """Of one side's ratios, where all faces have the same steps; and the most that it can fall in
    a throw. By Jensen's inequality, that is as if each throw hit the face that now weighs most."""
    lean, total, leader = on_hit - on_miss, 0.0, counts[0]
    for hits in counts:
        leader = max(leader, hits) if lean > 0 else min(leader, hits)
    for hits in counts:
        total += math.exp((hits - leader) * lean)
    mean = throws * on_miss + leader * lean + math.log(total / len(counts))
    return float(mean), min(on_miss + min(lean, 0.0) / total, -1e-18)
