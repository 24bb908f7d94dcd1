"""The compiled loop that gives each value to its die, and ends a round when it is time."""

from typing import NamedTuple

import numpy as np

from deciban.inference import blocks
from deciban.inference.arrays import Floats, Ints, as_index
from deciban.inference.compiler import Compiled, Inlined
from deciban.inference.driver import (
    ALERTED,
    DECIDED,
    INCONCLUSIVE,
    NEEDS_ROUND,
    OPEN,
    REJECT,
    SLACK,
    TURN_DUE,
)
from deciban.inference.numbers import gathering, screening, watch, weighing
from deciban.inference.numbers.state import ALL, DIFFERENCE, WARM_UP, Design, Dice, Work

SET_ASIDE = 32
"""A further reason to pause."""
END_OF_PERIOD, END_OF_ALL = 2, 3
"""In the place of a value's arm: histograms have been put in the open block; no more will come."""


class Rounds(NamedTuple):
    """Of some dice. `counts` and `seen` are by row and arm."""

    design: Design
    dice: Dice
    work: Work
    endings: Ints
    throws: Ints
    totals: Ints
    counts: Ints
    seen: Ints
    repeats: bool


@Compiled
def run(
    rounds: Rounds, rows: Ints, arms: Ints, values: Floats, exposures: Floats, start: int
) -> tuple[int, int, int]:
    """Returns the place at which it has paused, why, and how many values came late. `exposures`
    may be empty, and has 0 for a value that has none."""
    design, work, late = rounds.design, rounds.work, 0
    for place in range(start, len(values)):
        row, arm, value, why = as_index(rows[place]), int(np.int64(arms[place])), values[place], 0
        is_open, die = rounds.endings[row] == OPEN, rounds.dice.die_at(row)
        was_faulty, exposure = die.status["faulty"], exposures[place] if len(exposures) else 0.0
        has_closed = arm >= END_OF_PERIOD
        if arm == END_OF_PERIOD:
            gathering.close_block(design, die, work, True)
        elif not has_closed:
            if not is_open and rounds.repeats:
                return place, NEEDS_ROUND, late
            late += not is_open
            why |= _count(rounds, row, arm, value, is_open)
            has_closed, is_set_aside = screening.screen(design, die, work, value, exposure, arm)
            why |= SET_ASIDE * is_set_aside
        is_at_max = is_open and rounds.throws[row] >= design.max_throws
        if has_closed or is_at_max:
            why |= _conclude(rounds, row, was_faulty, is_at_max or arm == END_OF_ALL)
        if why:
            return place, why, late
    return len(values), 0, late


@Inlined
def _count(rounds: Rounds, row: int, arm: int, value: float, is_open: bool) -> int:
    """Returns why to pause."""
    die = rounds.dice.die_at(row)
    status = die.status
    rounds.totals[row] += 1
    rounds.seen[row, arm] += 1
    status["values"] += 1
    if is_open:
        rounds.throws[row] += 1
        rounds.counts[row, arm] += 1
        status["is_waived"] = False
    is_stuck = screening.follow_run(die, arm, value)
    return ALERTED if is_stuck and rounds.design.seeks_stuck else 0


@Inlined
def _conclude(rounds: Rounds, row: int, was_faulty: bool, is_last: bool) -> int:
    """After a block; or with `is_last`, when no more is to come. Returns why to pause."""
    design, die, work = rounds.design, rounds.dice.die_at(row), rounds.work
    is_open = rounds.endings[row] == OPEN
    is_time = die.measures[ALL, DIFFERENCE, blocks.COUNT] % 4 == 0  # For a new limit of the wild.
    if is_last and not die.status["has_begun"] and die.status["kept"]:
        screening.begin(design, die)
    if die.status["has_begun"] and (die.status["kept"] or is_time):
        screening.review(design, die, work)
    if is_last:
        if gathering.is_whole(design, die):
            gathering.close_block(design, die, work, False)
        die.status["is_waived"] = True
    why = TURN_DUE if die.status["faulty"] != was_faulty else 0
    if die.status["kept"] and die.status["values"] == WARM_UP:
        why |= SET_ASIDE
    if not is_open or rounds.throws[row] < design.min_throws:
        return why
    if not (is_last or weighing.may_end(design, die)):
        return why

    hold, finding = weighing.hold_of(design, die), weighing.weigh(design, die, ALL)
    is_found = finding.log_odds >= design.upper - SLACK
    may_be_judged = hold == weighing.FREE or (is_found and hold >= weighing.STUCK)
    if may_be_judged and weighing.cleared(design, die) >= 1:
        if hold == weighing.FREE:
            rounds.endings[row] = REJECT
            watch.follow_verdict(design, die, 0, 0)
    elif may_be_judged and is_found and not weighing.is_slight(design, die):
        rounds.endings[row] = 2 if finding.sign < 0 and not design.side else 1
        watch.follow_verdict(design, die, finding.sign, finding.measure)
        return DECIDED
    if rounds.endings[row] == OPEN and rounds.throws[row] >= design.max_throws:
        rounds.endings[row] = INCONCLUSIVE
    return why if rounds.endings[row] == OPEN else why | DECIDED


@Compiled
def weigh_each(rounds: Rounds, rows: Ints, log_odds: Floats) -> None:
    """Over all their values."""
    for place in range(len(rows)):
        die = rounds.dice.die_at(as_index(rows[place]))
        log_odds[place] = weighing.weigh(rounds.design, die, ALL).log_odds
