"""The watch of a die of numbers, which sees every block from the start of the round.

`changed`: at some edge, a CUSUM of bets has reached `false_alarm_every`. They are that the measure
is past halfway from where it stood to its tolerance, or for a quantile past the tolerance. Each bet
is Catoni's, so it is fair whatever the shape of the values, if their noise is known. The noise is
that of the latest blocks, with a margin, so the rate of false alerts is calibrated and not proved.

`recovered`: a CUSUM shows that half of the fault has gone, and the blocks since then are surely
inside the tolerance. A fault that has only shrunk, or turned over, is followed further.
"""

import math

from deciban.inference import blocks
from deciban.inference.arrays import Floats
from deciban.inference.compiler import Compiled
from deciban.inference.numbers.state import (
    ALL,
    ALL_ROOM,
    BULK,
    DIFFERENCE,
    EARLIER_NOISE,
    ENOUGH_CHANGES,
    EXCESS,
    FIRST_LEVEL,
    FIRST_MEAN,
    FORGIVEN,
    HEFT,
    INSIDE_LATELY,
    LEAN,
    NOISE,
    RECENT,
    ROOM,
    SECOND_LEVEL,
    SECOND_MEAN,
    SHARES,
    SPAN,
    STAKES,
    USUAL_INSIDE,
    WINDOW,
    Design,
    Die,
    Work,
)

RECOVERED = math.log(1_000)
LOWEST_ALARM, QUIET = 4.0, 0.5
SURELY, FAR_OUT = 3.0, 8.0
"""Standard errors."""
LARGEST_STAKE = 1.5
FEWEST_BLOCKS = 3
"""It takes so many to raise `changed`, and more to be `recovered`."""
WINDOW_BLOCKS = 100


@Compiled
def note_block(design: Design, die: Die, work: Work, size: float, h: float) -> None:
    """The die's `faulty` turns if it is time."""
    _follow_spread(die.edge_facts, work, size - design.arms, True)
    if die.status["faulty"]:
        is_quiet = _seek_recovery(design, die, work, size, h)
    else:
        is_quiet = _seek_change(design, die, work, size, h)
    _follow_spread(die.edge_facts, work, size - design.arms, False)
    for edge in range(len(design.signs)):
        count = die.edges[WINDOW, edge, blocks.COUNT]
        if count < 30 or count % 5 == 0:  # By then one block adds little.
            _learn_noise(design, die, edge, is_quiet)


@Compiled
def is_a_step(window: Floats, noise: float, beyond: float, h: float) -> bool:
    """Whether a fault that was steady has moved. Taken for noise, that would hide a recovery."""
    if not (noise and window[blocks.COUNT] >= 2 * blocks.FEWEST):
        return False
    return bool((beyond - blocks.average(window)) ** 2 * h > (FAR_OUT / 2) ** 2 * noise)


@Compiled
def is_a_glitch(facts: Floats, off: float, h: float) -> bool:
    """A block that is far out is kept from the noise, or the watch would be blind for long after.
    But where such blocks carry a part of the mean that matters, they are its noise."""
    if not (facts[NOISE] and off * off * h > FAR_OUT**2 * facts[NOISE]):
        return False
    if not facts[FORGIVEN]:  # The first always is.
        facts[FORGIVEN] = 1e-300
        return True
    if facts[FORGIVEN] + abs(off) * h > abs(facts[ALL_ROOM]) / 4:
        return False
    facts[FORGIVEN] += abs(off) * h
    return True


@Compiled
def _follow_spread(facts: Floats, work: Work, freedom: float, is_towards: bool) -> None:
    """A block's own spread may weaken it only if it speaks for a fault. Otherwise rare events would
    count for less than their absence does."""
    pull = min(max(freedom / 8, 0.15), 0.6)
    for edge in range(len(facts) * (freedom > 0)):
        excess, lately = work.excesses[edge], facts[edge, INSIDE_LATELY]
        if not math.isnan(excess) and (excess > 0) == is_towards:
            facts[edge, INSIDE_LATELY] += pull * (work.edge_variances[edge] - lately)


@Compiled
def follow_verdict(design: Design, die: Die, sign: int, measure: int) -> None:
    """`sign` and `measure` are the finding's. With a sign of 0, the die has been cleared."""
    for edge in range(len(design.signs)):
        track, tally = die.edges[ALL, edge], die.tallies[edge, 0]
        room, weight = die.edge_facts[edge, ALL_ROOM], track[blocks.FIRST]
        excess = room + weight * blocks.average(track)
        if not sign and room > 0:
            die.edge_facts[edge, LEAN] = min(max(excess / room, 0.0), 1.0)
        elif design.signs[edge] == sign and design.measure_of[edge] == measure:
            tally[:] = 0
            tally[HEFT], tally[EXCESS], tally[ROOM] = max(weight, 1e-300), excess, room
            _turn(die, edge, tally, True)


@Compiled
def is_followed(design: Design, die: Die, edge: int) -> bool:
    """A single value can move a mean. With quantiles it matters only where buckets hide a shift."""
    is_of_the_mean = design.measure_of[edge] == DIFFERENCE
    return not (is_of_the_mean and len(design.levels)) or bool(die.status["has_histograms"])


@Compiled
def _seek_change(design: Design, die: Die, work: Work, size: float, h: float) -> bool:
    """Returns whether nothing speaks for one."""
    best, best_edge, best_stake = 0.0, 0, 0
    alarm = max(design.alarm - math.log(size), LOWEST_ALARM)  # It is a block that bets.
    for edge in range(len(design.signs)):
        error = math.sqrt(_noise(die, edge) / h)
        if not (error and is_followed(design, die, edge)) or math.isnan(work.excesses[edge]):
            continue
        part = 1.0 if design.measure_of[edge] >= SHARES else (1 + die.edge_facts[edge, LEAN]) / 2
        z = (work.excesses[edge] - part * work.rooms[edge]) / error
        usual_room = die.edge_facts[edge, ALL_ROOM] / die.edges[ALL, edge, blocks.FIRST]
        least_stake = min(max(abs(usual_room) / 2 / error, 0.01), LARGEST_STAKE / 4)
        for each in range(STAKES):
            if z <= 0 and not die.cusums[edge, each]:
                continue
            stake = min(least_stake * 3**each, LARGEST_STAKE)
            step = min(_gain(stake, z), alarm / (FEWEST_BLOCKS - 0.5))
            cusum = die.cusums[edge, each] = max(0.0, die.cusums[edge, each] + step)
            _count(design, die, work, edge, die.tallies[edge, each], size, h)
            if not cusum:
                die.tallies[edge, each, :] = 0
            if cusum > best:
                best, best_edge, best_stake = cusum, edge, each
    if best >= alarm:
        _turn(die, best_edge, die.tallies[best_edge, best_stake], True)
        die.edges[WINDOW, :, :] = 0  # It has the step.
        _forget_recent(die)
    return best < QUIET


@Compiled
def _seek_recovery(design: Design, die: Die, work: Work, size: float, h: float) -> bool:
    """Each edge's first tally has the blocks since the CUSUM was last 0."""
    status, culprit, fault = die.status, die.status["culprit"], die.status["fault"]
    error = math.sqrt(_noise(die, culprit) / h)
    if not error or math.isnan(work.excesses[culprit]):
        return True
    for edge in range(len(design.signs)):
        _count(design, die, work, edge, die.tallies[edge, 0], size, h)
    half = max(fault[EXCESS] / 2, abs(fault[ROOM]) / 8) / fault[HEFT]
    step = _gain(min(half / error, LARGEST_STAKE), (half - work.excesses[culprit]) / error)
    status["recovery"] = max(0.0, status["recovery"] + min(step, RECOVERED / (blocks.FEWEST - 0.5)))
    if not status["recovery"]:
        for cell in range(len(fault)):
            fault[cell] += die.tallies[culprit, 0, cell]
        die.tallies[:] = 0
    if status["recovery"] < RECOVERED:
        return bool(status["recovery"] < QUIET)

    is_inside = True
    for edge in range(len(design.signs)):
        lately = die.tallies[edge, 0]
        if lately[HEFT] and is_followed(design, die, edge):
            beyond = (lately[EXCESS] - lately[ROOM]) / math.sqrt(_noise(die, edge) * lately[HEFT])
            if beyond > SURELY:
                _turn(die, edge, lately, True)
                return False
            if design.is_listed[edge] or design.measure_of[edge] < BULK:
                is_inside = is_inside and beyond < -SURELY
            elif edge == culprit:
                is_inside = is_inside and beyond < 0
    if not is_inside:
        return True
    for edge in range(len(design.signs)):
        lately = die.tallies[edge, 0]
        if lately[ROOM] > 0:
            die.edge_facts[edge, LEAN] = min(max(lately[EXCESS] / lately[ROOM], 0.0), 1.0)
    _turn(die, culprit, die.tallies[culprit, 0], False)
    _forget_recent(die)
    return False


@Compiled
def _gain(stake: float, z: float) -> float:
    """The log of a bet's return, if z has a mean of at most 0 and a variance of at most 1."""
    x = min(abs(stake * z), 1e100)
    return math.copysign(math.log1p(x + x * x / 2), z) - math.log1p(stake * stake / 2)


@Compiled
def _count(
    design: Design, die: Die, work: Work, edge: int, tally: Floats, size: float, h: float
) -> None:
    if math.isnan(work.excesses[edge]):
        return
    tally[SPAN] += size
    tally[HEFT] += h
    tally[EXCESS] += h * work.excesses[edge]
    tally[ROOM] += h * work.rooms[edge]
    if design.arms > 1:
        tally[FIRST_LEVEL] += h * work.values[FIRST_MEAN] * die.status["scale"]
        tally[SECOND_LEVEL] += h * work.values[SECOND_MEAN] * die.status["scale"]


@Compiled
def _turn(die: Die, edge: int, tally: Floats, is_faulty: bool) -> None:
    status = die.status
    status["faulty"], status["culprit"], status["recovery"] = is_faulty, edge, 0.0
    for cell in range(len(tally)):
        status["fault"][cell] = tally[cell]
    die.cusums[:] = 0
    die.tallies[:] = 0
    die.edges[WINDOW, :] = 0


@Compiled
def _forget_recent(die: Die) -> None:
    die.moments[RECENT, :] = 0
    die.measures[RECENT, :] = 0
    die.sketches[RECENT, :] = 0


@Compiled
def _noise(die: Die, edge: int) -> float:
    """The variance of a block of weight 1. It rises at once with the spread within the blocks."""
    facts = die.edge_facts[edge]
    if facts[INSIDE_LATELY] > facts[USUAL_INSIDE] > 0:
        return float(facts[NOISE] * (facts[INSIDE_LATELY] / facts[USUAL_INSIDE]))
    return float(facts[NOISE])


@Compiled
def _learn_noise(design: Design, die: Die, edge: int, is_quiet: bool) -> None:
    """Blocks that may hold a step are not taken for noise."""
    window, facts = die.edges[WINDOW, edge], die.edge_facts[edge]
    is_of_bins = design.measure_of[edge] >= BULK  # Then it has a noise even if it never varies.
    has_events = die.status["has_exposure"] and design.target > 0
    has_varied = window[blocks.CHANGES] >= ENOUGH_CHANGES
    if is_quiet and (has_varied or (is_of_bins and window[blocks.COUNT] >= 2 * blocks.FEWEST)):
        facts[USUAL_INSIDE] = blocks.variance_inside(window)
        if design.measure_of[edge] == BULK:
            facts[USUAL_INSIDE] = max(facts[USUAL_INSIDE], design.width**2)
        mean = blocks.mean_of(window, facts[USUAL_INSIDE])
        known = mean.blocks if is_of_bins else min(mean.blocks, window[blocks.CHANGES])
        noise = mean.squared_error * window[blocks.FIRST] * (1 + 3 * math.sqrt(2 / max(known, 2.0)))
        facts[NOISE] = max(noise, facts[EARLIER_NOISE])
        if window[blocks.COUNT] >= WINDOW_BLOCKS:
            facts[EARLIER_NOISE] = noise
    elif has_events and not facts[NOISE] and window[blocks.COUNT] >= ENOUGH_CHANGES:
        facts[NOISE] = 4 * design.target  # They are too rare to show their own.
    if window[blocks.COUNT] >= WINDOW_BLOCKS and (has_varied or is_of_bins):
        window[:] = 0
