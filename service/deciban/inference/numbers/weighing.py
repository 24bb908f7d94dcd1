"""What a die's tracks show: the evidence, how far it is cleared, the estimate, and any hold."""

import math
from typing import NamedTuple

from deciban.inference import blocks
from deciban.inference.arrays import Floats
from deciban.inference.blocks import BOTH, Mean
from deciban.inference.compiler import Compiled, Inlined
from deciban.inference.intervals import MISS
from deciban.inference.numbers import screening, watch
from deciban.inference.numbers.state import (
    ALL,
    ALL_ROOM,
    BLOCK,
    BULK,
    DIFFERENCE,
    ENOUGH_CHANGES,
    FIRST_MEAN,
    SECOND_MEAN,
    SHARES,
    VALUES,
    Design,
    Die,
)

SAMPLED = 300
"""Fewer values of an arm may lack a tail that carries much of its mean."""
EXPECTED = 20
"""Events, before their absence counts."""
MOST_ASIDE, MOST_UNPAIRED = 0.001, 0.25
"""Arms get no allowance for wild values: one arm's time-outs may be all that sets it apart."""
SILENT_PERIODS = 3
FOR_BULK, FOR_MEDIAN = 0.6, 0.06
"""Parts of the evidence, with quantiles. The bulk shows most of what the median would, and
shares its part with a histogram's mean. The other levels have the rest."""

HOLDS = (None, "wild", "unpaired", "values", "stuck", "changed", "silent")
FREE, WILD, UNPAIRED, FEW, STUCK, CHANGED, SILENT = range(len(HOLDS))
"""From STUCK on, a die may yet be flagged."""


class Finding(NamedTuple):
    log_odds: float
    sign: int
    measure: int
    """These two are of the strongest part of the evidence."""


@Compiled
def weigh(design: Design, die: Die, stretch: int) -> Finding:
    if not len(design.levels):
        log_odds, sign = _weigh_measure(design, die, stretch, DIFFERENCE)
        return Finding(log_odds, sign, DIFFERENCE)
    total, best = -math.inf, Finding(-math.inf, 1, BULK)
    for measure in range(die.measures.shape[1]):
        if measure < SHARES:
            part = FOR_BULK / 2 if die.status["has_histograms"] else FOR_BULK
        elif design.levels[measure - SHARES] == 0.5:
            part = FOR_MEDIAN
        else:
            part = (1 - FOR_BULK - FOR_MEDIAN) / (len(design.levels) - 1)
        if measure >= BULK or (measure == DIFFERENCE and die.status["has_histograms"]):
            log_odds, sign = _weigh_measure(design, die, stretch, measure)
            log_odds += math.log(part)
            total = blocks.log_sum(total, log_odds)
            if log_odds > best.log_odds:
                best = Finding(log_odds, sign, measure)
    return Finding(total, best.sign, best.measure)


@Inlined
def may_end(design: Design, die: Die) -> bool:
    """False says that a look could change nothing, and so spares it."""
    if die.status["has_exposure"]:
        return True
    for measure in range(die.measures.shape[1]):
        is_tested = measure == DIFFERENCE or measure >= BULK
        if is_tested and blocks.most_evidence(die.measures[ALL, measure]) >= design.upper:
            return True
    for edge in range(len(design.signs)):
        if design.is_listed[edge] and blocks.most_evidence(die.edges[ALL, edge]) < design.lower:
            return False
    return True


@Compiled
def cleared(design: Design, die: Die) -> float:
    """It is `within` at 1, where every edge is ruled out at this one look."""
    least = math.inf
    for edge in range(len(design.signs)):
        is_of_the_mean = design.measure_of[edge] == DIFFERENCE
        if design.is_listed[edge] or (is_of_the_mean and watch.is_followed(design, die, edge)):
            least = min(least, _against_edge(design, die, edge) / design.lower)
    return max(least, 0.0)


@Compiled
def is_slight(design: Design, die: Die) -> bool:
    """Whether quantiles differ by less than the tolerance, although that is not yet shown of all.
    Where values hardly vary, a shift of 1% moves a share by far more than a wide tail would."""
    if not len(design.levels):
        return False
    if not _mean_of_bins(design, die, die.measures[ALL, BULK]).squared_error:
        return True  # It is too early to say.
    for edge in range(len(design.signs)):
        if design.measure_of[edge] == BULK:
            if _against_edge(design, die, edge) < design.lower:
                return False
            continue
        is_beyond = blocks.average(die.edges[ALL, edge]) > 0
        if is_beyond and watch.is_followed(design, die, edge):
            return False
    return True


@Compiled
def hold_of(design: Design, die: Die) -> int:
    status, hold = die.status, FREE
    if status["alone"] >= SILENT_PERIODS or _is_deserted(design, die):
        hold = SILENT
    if status["faulty"]:
        hold = CHANGED
    if design.seeks_stuck and (screening.is_stuck(die, 0) or screening.is_stuck(die, 1)):
        hold = STUCK
    if not status["is_waived"] and has_few(design, die):
        hold = FEW
    for arm in range(design.arms):
        counted, unpaired = die.moments[ALL, arm, VALUES], status["unpaired"][arm]
        if arm and unpaired > MOST_UNPAIRED * (counted + unpaired):
            return UNPAIRED
        if status["aside"][arm] > 2 + MOST_ASIDE * counted * (design.arms == 1):
            return WILD
    return hold


@Compiled
def _is_deserted(design: Design, die: Die) -> bool:
    """Whether one arm has gone on by itself for far longer than it ever has."""
    block, closed = die.moments[BLOCK], die.measures[ALL, DIFFERENCE, blocks.COUNT]
    if design.arms == 1 or not closed:
        return False
    usual = (die.moments[ALL, 0, VALUES] + die.moments[ALL, 1, VALUES]) / closed
    lead = abs(block[0, VALUES] - block[1, VALUES])
    return bool(lead > max(1_000, 10 * usual))


@Compiled
def has_few(design: Design, die: Die) -> bool:
    """For the means of arms. After a wild value it takes as many again to see if more will come."""
    status = die.status
    if design.arms == 1 or (len(design.levels) and not status["has_histograms"]):
        return False
    is_recent = status["kept"] and status["values"] - status["last_wild_at"] < 2 * SAMPLED
    return bool(
        is_recent or min(die.moments[ALL, 0, VALUES], die.moments[ALL, 1, VALUES]) < SAMPLED
    )


@Compiled
def interval(design: Design, die: Die, stretch: int, of_ratio: bool) -> tuple[float, float, float]:
    """Of the first measure, or of the ratio of the means. What is not known is NaN.

    It has every value that the evidence on both sides does not reject. But towards no difference,
    a finding's interval ends where its own test does.
    """
    mean, first = _mean(design, die, die.measures[stretch, DIFFERENCE]), 1.0
    if of_ratio:
        first = blocks.average(die.measures[stretch, FIRST_MEAN])
    if not (mean.blocks and first):
        return math.nan, math.nan, math.nan
    value, level = mean.value / first, -math.log(MISS)
    low = _end(design, die, stretch, of_ratio, value, -1, BOTH, level)
    high = _end(design, die, stretch, of_ratio, value, 1, BOTH, level)
    if _weigh_measure(design, die, stretch, DIFFERENCE)[0] >= design.upper:
        level = min(level, design.upper)
        if value > 0 and not low > 0:
            low = _bisect(design, die, stretch, of_ratio, value, 0.0, design.side, level)
        elif value < 0 and not high < 0:
            high = _bisect(design, die, stretch, of_ratio, value, 0.0, design.side, level)
    return value + of_ratio, low + of_ratio, high + of_ratio


@Compiled
def is_rough(design: Design, die: Die, track: Floats) -> bool:
    """Whether its blocks are too few to test across, and no more will come. If they are large,
    it goes by the spread within them."""
    is_too_few = track[blocks.CHANGES] < ENOUGH_CHANGES or track[blocks.COUNT] < 2 * blocks.FEWEST
    are_large = track[blocks.FREEDOM] >= 30 * track[blocks.COUNT] > 0
    return bool(die.status["is_waived"] and is_too_few and are_large)


@Compiled
def _mean(design: Design, die: Die, track: Floats) -> Mean:
    """One that has hardly varied has no error, and so shows nothing."""
    inside = blocks.variance_inside(track)
    mean = blocks.mean_of(track, inside if design.arms > 1 else 0.0)
    if is_rough(design, die, track):
        count, error = track[blocks.COUNT], inside / track[blocks.FIRST]
        between = blocks.mean_of(track, 0.0)
        if count > 1:
            error = max(error, between.squared_error / between.memory * count / (count - 1))
        return Mean(mean.value, error, 30.0, 0.0, 1.0)
    if track[blocks.CHANGES] < ENOUGH_CHANGES:
        return Mean(mean.value, 0.0, mean.blocks, 0.0, 1.0)
    are_periods = track[blocks.CHANGES] >= 3 * track[blocks.COUNT] >= 6 * blocks.FEWEST
    if are_periods and mean.blocks < blocks.FEWEST:  # However they linger, one's error bounds it.
        error = mean.squared_error * max(mean.blocks, 1.0)
        return Mean(mean.value, error, float(blocks.FEWEST), mean.skew, mean.memory)
    return mean


@Compiled
def _mean_of_bins(design: Design, die: Die, track: Floats) -> Mean:
    """Of the bulk. Values that all share a bin do not vary, but they vary by no more than that."""
    mean = _mean(design, die, track)
    if mean.squared_error or track[blocks.FREEDOM] < 5 * ENOUGH_CHANGES:
        return mean
    return blocks.mean_of(track, max(blocks.variance_inside(track), design.width**2))


@Compiled
def _weigh_measure(design: Design, die: Die, stretch: int, measure: int) -> tuple[float, int]:
    track = die.measures[stretch, measure]
    mean = _mean_of_bins(design, die, track) if measure == BULK else _mean(design, die, track)
    sign = design.side or (1 if mean.value > 0 else -1)
    if measure == DIFFERENCE:
        return _against(design, die, stretch, False, 0.0, design.side), sign
    shift = math.log1p(design.tolerance)
    if measure >= SHARES:
        level = design.levels[measure - SHARES]
        shift = design.tolerance * level * (1 - level)
    return blocks.evidence(mean, 0.0, shift, design.side), sign


@Compiled
def _against(
    design: Design, die: Die, stretch: int, of_ratio: bool, tested: float, side: int
) -> float:
    """The log evidence against a value of the first measure, or against a ratio less 1."""
    tracks, shift = die.measures[stretch], design.tolerance
    mean = _mean(design, die, tracks[DIFFERENCE])
    if design.arms == 1:
        if not mean.squared_error and side <= 0:
            return _against_rate(design, die, tracks[DIFFERENCE], mean.value, tested)
        return blocks.evidence(mean, tested, shift, side)
    first = blocks.mean_of(tracks[FIRST_MEAN], 0.0)
    if design.is_relative:
        shift *= abs(first.value)
    if of_ratio and tested and mean.squared_error:
        # Fieller's: the error of B - r A follows from those of A, B and B - A.
        second, r = blocks.mean_of(tracks[SECOND_MEAN], 0.0), 1 + tested
        more = (
            r * first.squared_error / first.memory - second.squared_error / second.memory
        ) * tested
        error = r * mean.squared_error + more * mean.memory
        if is_rough(design, die, tracks[DIFFERENCE]):
            error = mean.squared_error * max(r, 1.0)
        error = max(error, mean.squared_error * min(abs(r), 1.0) / 2)
        mean = Mean(mean.value, error, mean.blocks, mean.skew, mean.memory)
    return blocks.evidence(mean, tested * first.value if of_ratio else tested, shift, side)


@Compiled
def _against_rate(design: Design, die: Die, track: Floats, off: float, tested: float) -> float:
    """Events that never come leave nothing to vary. This is a quarter of the Poisson log ratio of
    half the target to a higher rate. `off` and `tested` are less the target."""
    exposure, rate, half = track[blocks.FIRST], design.target + tested, design.target / 2
    events = (design.target + off) * exposure
    if not die.status["has_exposure"] or design.target * exposure < EXPECTED or events < 0:
        return 0.0
    if rate <= half:
        return 0.0
    return float(events * math.log(half / rate) + (rate - half) * exposure) / 4


@Compiled
def _against_edge(design: Design, die: Die, edge: int) -> float:
    track = die.edges[ALL, edge]
    if not track[blocks.COUNT]:
        return 0.0
    is_bulk = design.measure_of[edge] == BULK
    mean = _mean_of_bins(design, die, track) if is_bulk else _mean(design, die, track)
    if not mean.squared_error and design.measure_of[edge] >= SHARES:  # A share's is known.
        mean = blocks.mean_of(track, blocks.variance_inside(track))
    if not mean.squared_error and design.arms == 1 and design.signs[edge] > 0:
        off = mean.value + design.tolerance
        return _against_rate(design, die, track, off, design.tolerance)
    room = die.edge_facts[edge, ALL_ROOM] / track[blocks.FIRST]
    return blocks.evidence(mean, 0.0, room, -1) if room > 0 else 0.0


@Compiled
def _end(
    design: Design,
    die: Die,
    stretch: int,
    of_ratio: bool,
    value: float,
    way: int,
    side: int,
    level: float,
) -> float:
    step = math.sqrt(_mean(design, die, die.measures[stretch, DIFFERENCE]).squared_error)
    if not step and design.arms == 1 and die.status["has_exposure"] and design.target > 0:
        if way < 0:
            return min(-design.target, value)
        step = design.target / 64
    if of_ratio:
        step /= abs(blocks.average(die.measures[stretch, FIRST_MEAN]))
    inside = value
    for _ in range(24 if step else 0):
        step *= 2
        outside = value + way * step
        if _against(design, die, stretch, of_ratio, outside, side) >= level:
            return _bisect(design, die, stretch, of_ratio, inside, outside, side, level)
        inside = outside
    return math.nan


@Compiled
def _bisect(
    design: Design,
    die: Die,
    stretch: int,
    of_ratio: bool,
    inside: float,
    outside: float,
    side: int,
    level: float,
) -> float:
    """The last value that is not rejected."""
    for _ in range(14):
        middle = (inside + outside) / 2
        if _against(design, die, stretch, of_ratio, middle, side) >= level:
            outside = middle
        else:
            inside = middle
    return inside
