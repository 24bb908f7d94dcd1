"""Values into blocks, and a closed block into the tracks.

Differences within blocks make drift and ramps harmless, and blocks that grow absorb a short memory.
Where a block ends may depend on the arms, never on the values.
"""

import math

from deciban.inference import blocks
from deciban.inference.arrays import Floats
from deciban.inference.compiler import Compiled, Inlined
from deciban.inference.numbers import sketch, watch
from deciban.inference.numbers.state import (
    ALL,
    ALL_ROOM,
    BLOCK,
    DIFFERENCE,
    FIRST_MEAN,
    NOISE,
    RECENT,
    SECOND_MEAN,
    SQUARES,
    TOTAL,
    VALUES,
    WEIGHT,
    WINDOW,
    Design,
    Die,
    Work,
)

LARGEST = 100
"""Values of each arm. Larger blocks would make the watch slow."""
LONG = 256
"""A block of so many values is worth as much as a period."""
LONGEST_WAIT = 100
"""Times the first run's length, for the second to end."""
MANY = 30
PRECISE = 0.02
"""The standard error of a block's level, as a share of it."""


@Inlined
def admit(design: Design, die: Die, work: Work, value: float, exposure: float, arm: int) -> bool:
    """Returns whether a block has closed. An arm's values may come in runs, such as a minute's.
    A block then waits for the other arm's run to end, so that it compares the two whole."""
    status, block, has_closed = die.status, die.moments[BLOCK], False
    own, other = block[arm, VALUES], block[1 - arm, VALUES]
    if own and other and own + other >= status["size"]:
        if status["lead"] >= status["size"]:
            has_closed = arm == status["leader"] or own >= LONGEST_WAIT * other
        else:
            has_closed = own >= other
        if has_closed:
            close_block(design, die, work, False)
            own = other = 0.0
    if not other:
        status["leader"], status["lead"] = arm, int(own) + 1

    x = value - status["centre"] * exposure
    block[arm, VALUES] += 1
    block[arm, WEIGHT] += exposure
    block[arm, TOTAL] += x
    block[arm, SQUARES] += x * x if exposure == 1 else x * x / exposure
    if abs(x) > abs(status["farthest"]):
        status["farthest"] = x
    if len(design.levels):
        die.sketches[BLOCK, arm, sketch.bin_of(design, die, value)] += 1

    is_even = design.arms == 1 or (own + 1 == other and status["lead"] < status["size"])
    if is_even and own + 1 + other >= status["size"]:
        close_block(design, die, work, False)
        return True
    return has_closed


@Compiled
def is_whole(design: Design, die: Die) -> bool:
    """Whether the open block has every arm."""
    block = die.moments[BLOCK]
    return bool(block[0, VALUES] and block[design.arms - 1, VALUES])


@Compiled
def set_size(design: Design, die: Die) -> None:
    closed = int(die.measures[ALL, DIFFERENCE, blocks.COUNT])
    size = 1 + closed // 20 if design.arms == 1 else 4 + closed // 10
    die.status["size"] = min(size, LARGEST * design.arms)


@Compiled
def close_block(design: Design, die: Die, work: Work, is_period: bool) -> None:
    block = die.moments[BLOCK]
    size = block[0, VALUES] + block[1, VALUES]
    h = _compare_means(design, die, work)
    if len(design.levels):
        sketch.compare(design, die, work)
        sketch.absorb(design, die)
    worth = 4.0 if is_period or (design.arms > 1 and size >= LONG) else float(design.arms)
    freedom = size - design.arms

    for measure in range(len(work.values)):
        for stretch in (ALL, RECENT):
            track = die.measures[stretch, measure]
            _extend(track, work.values[measure], h, worth, work.variances[measure], freedom)
    for edge in range(len(design.signs)):
        beyond = work.excesses[edge] - work.rooms[edge]
        variance, facts = work.edge_variances[edge], die.edge_facts[edge]
        track, window = die.edges[ALL, edge], die.edges[WINDOW, edge]
        off = beyond - blocks.average(track) if design.measure_of[edge] == DIFFERENCE else 0.0
        if die.status["faulty"] and watch.is_a_step(window, facts[NOISE], beyond, h):
            window[:] = 0
        elif not watch.is_a_glitch(facts, off, h):
            _extend(window, beyond, h, worth, variance, freedom)
        _extend(track, beyond, h, worth, variance, freedom)
        if not math.isnan(beyond):
            die.edge_facts[edge, ALL_ROOM] += h * work.rooms[edge]

    for arm in range(design.arms):
        for moment in range(4):
            die.moments[ALL, arm, moment] += block[arm, moment]
            die.moments[RECENT, arm, moment] += block[arm, moment]
            block[arm, moment] = 0
    set_size(design, die)
    die.status["alone"] = 0
    if design.is_watched:
        watch.note_block(design, die, work, size, h)


@Compiled
def _extend(track: Floats, y: float, h: float, worth: float, inside: float, freedom: float) -> None:
    if not math.isnan(y):
        blocks.add(track, y, h, worth)
        track[blocks.INSIDE] += inside * freedom
        track[blocks.FREEDOM] += freedom


@Compiled
def _compare_means(design: Design, die: Die, work: Work) -> float:
    """Fill in the measures of the means, and their edges. Returns the block's weight."""
    first, second, centre = die.moments[BLOCK, 0], die.moments[BLOCK, 1], die.status["centre"]
    mean, squares = first[TOTAL] / first[WEIGHT], spread_of(first)
    if design.arms == 1:
        h, difference = first[WEIGHT], centre - design.target + mean
        variance = squares / max(1.0, first[VALUES] - 1)
    else:
        h = 1 / (1 / first[WEIGHT] + 1 / second[WEIGHT])
        later_mean, later_squares = second[TOTAL] / second[WEIGHT], spread_of(second)
        difference = later_mean - mean
        variance = (squares + later_squares) / max(1.0, first[VALUES] + second[VALUES] - 2)
        if min(first[VALUES], second[VALUES]) >= MANY:  # The smaller arm may be the noisier.
            error = squares / (first[VALUES] - 1) / first[WEIGHT]
            error += later_squares / (second[VALUES] - 1) / second[WEIGHT]
            variance = max(variance, h * error)
        if design.is_relative:
            _follow_level(die, centre + (mean + later_mean) / 2, variance, h)
        scale = die.status["scale"]
        difference, variance = difference / scale, variance / scale**2
        work.values[FIRST_MEAN] = (centre + mean) / scale
        work.values[SECOND_MEAN] = (centre + later_mean) / scale
    work.values[DIFFERENCE], work.variances[DIFFERENCE] = difference, variance

    room = design.tolerance
    if design.is_relative:
        level = die.moments[ALL, 0, TOTAL] + first[TOTAL]
        level += centre * (die.moments[ALL, 0, WEIGHT] + first[WEIGHT])
        room *= work.values[FIRST_MEAN] * math.copysign(1.0, level)
    for edge in range(len(design.signs)):
        if design.measure_of[edge] == DIFFERENCE:
            work.excesses[edge], work.rooms[edge] = design.signs[edge] * difference, room
            work.edge_variances[edge] = variance
    return float(h)


@Compiled
def _follow_level(die: Die, level: float, variance: float, h: float) -> None:
    """A steady ratio makes a difference that drifts with the level, which would pass for memory.
    So blocks are divided by a `scale`. It follows each block as far as that one is precise."""
    tracks, scale = die.measures[ALL], die.status["scale"]
    if not tracks[FIRST_MEAN, blocks.COUNT]:
        return
    usual = (blocks.average(tracks[FIRST_MEAN]) + blocks.average(tracks[SECOND_MEAN])) / 2
    if usual * level > 0:
        variance = max(
            variance / scale**2 * (usual * scale / level) ** 2,
            blocks.variance_inside(tracks[DIFFERENCE]),
        )
        pull = 1 / (1 + variance / (4 * h) / (PRECISE * usual) ** 2)
        scale += pull * (level / usual - scale)
        die.status["scale"] = min(max(scale, 1e-9), 1e9)


@Compiled
def spread_of(moments: Floats) -> float:
    """The sum of squares about the mean."""
    squares = moments[SQUARES] - moments[TOTAL] * (moments[TOTAL] / moments[WEIGHT])
    return float(squares) if squares > 1e-12 * moments[SQUARES] else 0.0
