"""A stretch of a die's values in a row of figures, which a verdict can freeze; and then by name."""

import math
from collections.abc import Sequence
from typing import Any, Literal

from deciban.inference import blocks
from deciban.inference.arrays import Field, Floats
from deciban.inference.compiler import Compiled
from deciban.inference.numbers import gathering, sketch, weighing
from deciban.inference.numbers.loop import Rounds
from deciban.inference.numbers.state import (
    ALL,
    ALL_ROOM,
    BLOCK,
    DIFFERENCE,
    ENOUGH_CHANGES,
    FIRST_MEAN,
    KEPT_ARM,
    KEPT_EXPOSURE,
    KEPT_VALUE,
    SHARES,
    SQUARES,
    TOTAL,
    VALUES,
    WEIGHT,
    Design,
    Die,
)
from deciban.inference.reports import Estimate

LOG_ODDS, MEASURE, CLEARED, HOLD, WAIVED = range(5)
OF_DIFFERENCE, OF_RATIO, ARMS = 5, 8, 11
# An arm's figures. Those of the levels come last.
MEAN, SD, EXPOSURE, ASIDE, LEVELS = 4, 5, 6, 7, 8

REASONS = (*weighing.HOLDS, "flat", "runs", "outlier", "gap", "zero")
"""The last five only say why a round gets nowhere."""
FLAT, RUNS, OUTLIER, GAP, ZERO = range(len(weighing.HOLDS), len(REASONS))
WAIVERS: tuple[Literal["values", "blocks"] | None, ...] = (None, "values", "blocks")
PLENTY = 100


def verdict_field(levels: int) -> Field:
    return Field("verdict", "<f8", (ARMS + 2 * (LEVELS + levels),))


@Compiled
def fill(rounds: Rounds, row: int, stretch: int, figures: Floats) -> None:
    design, die = rounds.design, rounds.dice.die_at(row)
    finding, size = weighing.weigh(design, die, stretch), LEVELS + len(design.levels)
    figures[:] = math.nan
    figures[LOG_ODDS], figures[MEASURE] = finding.log_odds, finding.measure
    figures[CLEARED] = min(weighing.cleared(design, die), 1.0)
    for place, of_ratio in ((OF_DIFFERENCE, False), (OF_RATIO, True)):
        if design.arms > 1 or not of_ratio:
            value, low, high = weighing.interval(design, die, stretch, of_ratio)
            figures[place], figures[place + 1], figures[place + 2] = value, low, high
    for arm in range(design.arms):
        _summarise(design, die, stretch, arm, figures[ARMS + arm * size :])
    scaled = blocks.average(die.measures[stretch, FIRST_MEAN]) if design.is_relative else 0.0
    if scaled:
        for place in range(OF_DIFFERENCE, OF_RATIO):  # At the first arm's mean level.
            figures[place] *= abs(figures[ARMS + MEAN] / scaled)

    figures[HOLD], figures[WAIVED] = weighing.hold_of(design, die), 0
    if rounds.endings[row] == 0 and figures[HOLD] in (weighing.FREE, weighing.FEW):
        figures[HOLD] = _why_stalled(design, die) or figures[HOLD]
    if weighing.is_rough(design, die, die.measures[ALL, DIFFERENCE]):
        figures[WAIVED] = 2
    elif die.status["is_waived"] and weighing.has_few(design, die):
        figures[WAIVED] = 1


def estimate_at(figures: Sequence[float], place: int, offset: float = 0.0) -> Estimate | None:
    """None until it has both ends."""
    ends = [offset + each for each in figures[place : place + 3]]
    return Estimate(*map(precise, ends)) if all(map(math.isfinite, ends)) else None


def summary_of(figures: Sequence[float], arm: int, levels: dict[str, int]) -> dict[str, Any]:
    """`levels` has the place of each quantile that is wanted."""
    size = (len(figures) - ARMS) // 2
    own = figures[ARMS + arm * size :]
    summary: dict[str, Any] = {"count": int(own[VALUES])}
    for name, place in (("mean", MEAN), ("sd", SD), ("exposure", EXPOSURE)):
        if math.isfinite(own[place]):
            summary[name] = precise(own[place])
    if levels and not math.isnan(own[LEVELS]):
        summary["quantiles"] = {p: float(f"{own[LEVELS + at]:.4g}") for p, at in levels.items()}
    if own[ASIDE]:
        summary["set_aside"] = int(own[ASIDE])
    return summary


def precise(value: float) -> float:
    """Without the noise of its last digits."""
    return float(f"{value:.14g}") + 0.0


@Compiled
def _summarise(design: Design, die: Die, stretch: int, arm: int, own: Floats) -> None:
    """With the open block, and the values of a warm-up."""
    status, centre = die.status, die.status["centre"]
    for moment in range(4):
        own[moment] = die.moments[stretch, arm, moment] + die.moments[BLOCK, arm, moment]
    for place in range(0 if status["has_begun"] else status["kept"]):
        centre = die.kept[0, KEPT_VALUE] / die.kept[0, KEPT_EXPOSURE]
        if die.kept[place, KEPT_ARM] == arm:
            exposure = die.kept[place, KEPT_EXPOSURE]
            x = die.kept[place, KEPT_VALUE] - centre * exposure
            own[VALUES], own[WEIGHT] = own[VALUES] + 1, own[WEIGHT] + exposure
            own[TOTAL], own[SQUARES] = own[TOTAL] + x, own[SQUARES] + x * x / exposure
    own[ASIDE] = status["aside"][arm] * (stretch == ALL)
    if not own[VALUES]:
        return
    own[MEAN] = centre + own[TOTAL] / own[WEIGHT]
    if own[VALUES] > 1:
        own[SD] = math.sqrt(gathering.spread_of(own) / (own[VALUES] - 1))
    if status["has_exposure"]:
        own[EXPOSURE] = own[WEIGHT]
    for place in range(len(design.levels) if status["has_begun"] else 0):
        own[LEVELS + place] = sketch.quantile(design, die, stretch, arm, design.levels[place])


@Compiled
def _why_stalled(design: Design, die: Die) -> int:
    track, status = die.measures[ALL, DIFFERENCE], die.status
    is_early = status["values"] < PLENTY and not (status["is_waived"] and status["values"])
    if is_early or weighing.is_rough(design, die, track):
        return 0
    if design.arms > 1 and track[blocks.COUNT] < 2 * blocks.FEWEST and status["values"] >= PLENTY:
        if not (die.moments[ALL, 0, VALUES] or gathering.is_whole(design, die)):
            return weighing.SILENT * (not status["has_histograms"])
        return RUNS * (not status["has_histograms"] and track[blocks.CHANGES] < ENOUGH_CHANGES)
    if not len(design.levels):
        if track[blocks.CHANGES] < ENOUGH_CHANGES:
            return FLAT * (not status["has_histograms"])
        squares = die.moments[ALL, 0, SQUARES] + die.moments[ALL, 1, SQUARES]
        is_long = status["values"] >= 20 * PLENTY
        level = blocks.mean_of(die.measures[ALL, FIRST_MEAN], 0.0)
        if design.is_relative and is_long and level.value**2 < 9 * level.squared_error:
            return ZERO
        was_wild = status["last_wild"] and not status["kept"]
        part = 0.03 if was_wild or (is_long and design.arms == 1) else 0.9
        return OUTLIER * (status["farthest"] ** 2 > part * squares and not status["has_exposure"])
    for edge in range(len(design.signs)):
        weight = die.edges[ALL, edge, blocks.FIRST]
        if design.is_listed[edge] and weight > 5 * PLENTY:
            level = design.levels[design.measure_of[edge] - SHARES]
            if die.edge_facts[edge, ALL_ROOM] / weight < design.tolerance * level * (1 - level) / 3:
                return GAP
    return 0
