"""Simulated dice, each thrown until the model's own stopping rule decides.

Time is bounded by a budget of *work*, not by a clock, so a seed gives the same result on any
machine. One unit is one throw under a model of two hypotheses.
"""

import math
from dataclasses import dataclass

import numpy as np

from deciban.inference.arrays import Floats, Ints, State
from deciban.inference.models.model import Model
from deciban.inference.rules.base import OPEN
from deciban.inference.runs import Runs

STEP = 2**16
"""The work in one call of the rule: enough to hide numpy's overhead, and still in cache."""

BITS = 53


@dataclass(frozen=True)
class Rounds:
    """By die: one round each. A die is still OPEN only if the budget ran out."""

    outcomes: Ints
    throws: Ints
    work: float
    faces: Ints
    """If traced: every throw, die after die."""
    log_odds: Floats
    """If traced: the log-odds after each of those throws, rounded as in a report."""


def play(
    model: Model,
    pmfs: Floats,
    truths: Ints,
    random: np.random.Generator,
    *,
    budget: float = math.inf,
    trace: bool = False,
) -> Rounds:
    """One round for each die, where die i follows `pmfs[truths[i]]`.

    >>> only_sixes = np.array([[0, 0, 0, 0, 0, 1.0]])
    >>> play(Model.load("tub"), only_sixes, np.zeros(2, int), np.random.default_rng(0)).throws
    array([14, 14])
    """
    rule, cup = model.rule, _Cup(pmfs, random)
    fields = [("throws", "<i8", ()), ("counts", "<i8", (model.symbol_count,)), *rule.fields]
    states = np.zeros(len(truths), np.dtype(fields, align=True))
    outcomes = np.full(len(truths), OPEN)
    per_throw, per_visit = _prices(model)
    trail = _Trail()
    thrown, work = 0, 0.0

    # All open dice advance together, so a spent budget cuts them off at the same throw.
    while work < budget and (dice := np.flatnonzero(outcomes == OPEN)).size:
        reach = int(min(16 + thrown / 4, rule.longest_run, STEP / per_throw))
        price = reach * per_throw + per_visit
        for group in np.array_split(dice, min(len(dice), math.ceil(len(dice) * price / STEP))):
            state = states.take(group)
            runs = Runs(cup.throw(truths[group], reach), np.full(len(group), reach))
            log_odds = rule.log_odds_along(state, runs) if trace else None
            taken, outcomes[group] = rule.advance(state, runs)
            _count(state, runs.cut(0, taken)[1])
            states.put(group, state)
            if log_odds is not None:
                trail.add(group, thrown, taken, runs.symbols, log_odds)
        thrown += reach
        work += len(dice) * price
    throws = states["throws"].copy()
    return Rounds(outcomes, throws, work, *trail.in_order(throws))


def least_work(model: Model) -> float:
    """What even the shortest round costs."""
    per_throw, per_visit = _prices(model)
    return 16 * per_throw + per_visit


def _prices(model: Model) -> tuple[float, float]:
    """The work of one throw, and of fetching and storing one die."""
    hypotheses = len(model.hypotheses)
    per_throw = {1: 3.0, 2: 1.0}.get(hypotheses, 1.0 + hypotheses)
    return per_throw, model.symbol_count * (1 + hypotheses / 25)


def _count(state: State, counted: Runs) -> None:
    state["counts"] += counted.tally(state["counts"].shape[1])
    state["throws"] += counted.lengths


class _Cup:
    """Throws dice of several kinds at once, by laying their cumulative pmfs end to end."""

    def __init__(self, pmfs: Floats, random: np.random.Generator) -> None:
        sums = pmfs.cumsum(axis=1)
        edges = (sums / sums[:, -1:] * 2**BITS).astype(np.int64)
        self._edges = (edges + (np.arange(len(pmfs))[:, None] << BITS)).ravel()
        self._faces, self._random = pmfs.shape[1], random

    def throw(self, truths: Ints, times: int) -> Ints:
        kinds = truths.astype(np.int64)[:, None]
        draws = self._random.integers(2**BITS, size=(len(truths), times)) + (kinds << BITS)
        faces: Ints = self._edges.searchsorted(draws, side="right") - kinds * self._faces
        return faces.ravel()


class _Trail:
    """Collects throws step by step, and hands them back die by die."""

    def __init__(self) -> None:
        self._steps: list[tuple[Ints, int, Runs, Floats]] = []

    def add(self, dice: Ints, before: int, taken: Ints, faces: Ints, log_odds: Floats) -> None:
        kept = (np.arange(len(faces) // len(dice)) < taken[:, None]).ravel()
        self._steps.append(
            (dice, before, Runs(faces[kept].astype(np.int16), taken), log_odds[kept])
        )

    def in_order(self, throws: Ints) -> tuple[Ints, Floats]:
        size, starts = throws.sum() if self._steps else 0, throws.cumsum() - throws
        faces, log_odds = np.empty(size, np.int16), np.empty(size)
        for dice, before, runs, values in self._steps:
            places = runs.count_from(starts[dice] + before)
            faces[places], log_odds[places] = runs.symbols, values.round(6)
        return faces, log_odds
