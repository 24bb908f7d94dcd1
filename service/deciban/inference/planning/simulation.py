"""Simulated dice, each thrown until the model's own stopping rule decides.

Time is bounded by a budget of *work*, not by a clock, so a seed gives the same result on any
machine. One unit is one throw under a model of two hypotheses.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from deciban.inference.arrays import NO_THROWS, Floats, Ints, Mask, fresh_state
from deciban.inference.driver import OPEN, tally_each, throw_each
from deciban.inference.models.model import Model
from deciban.inference.rules.base import Scenario

BITS = 53
STEP = 2**16
"""The work of the throws that are drawn at once."""
GROWTH, LONGEST = 0.03, 10**14
Interval = tuple[float, float]

Z = 1.959964


class Cup:
    """Throws dice of several kinds at once, by laying their cumulative pmfs end to end."""

    def __init__(self, pmfs: Floats, random: np.random.Generator) -> None:
        sums = pmfs.cumsum(axis=1)
        edges = (sums / sums[:, -1:] * 2**BITS).astype(np.int64)
        self._edges = (edges + (np.arange(len(pmfs))[:, None] << BITS)).ravel()
        self._faces, self._random = pmfs.shape[1], random

    def throw(self, kinds: Ints, times: int) -> Ints:
        """Die after die: the places of its faces."""
        kinds = kinds.astype(np.int64)[:, None]
        draws = self._random.integers(2**BITS, size=(len(kinds), times)) + (kinds << BITS)
        faces: Ints = self._edges.searchsorted(draws, side="right") - kinds * self._faces
        return faces.ravel().astype(np.uint16)


def pmfs_in(truths: Sequence[Scenario]) -> Floats:
    return np.array([truth.pmf for truth in truths])


def faulty_kinds(truths: Sequence[Scenario], count: int, random: np.random.Generator) -> Ints:
    """Places in `truths`, after the healthy one, drawn by their chances."""
    return 1 + random.choice(len(truths) - 1, count, p=[each.chance for each in truths[1:]])


@dataclass(frozen=True)
class Played:
    """By die: one round each. A die is still OPEN only if the budget ran out."""

    endings: Ints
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
) -> Played:
    """One round for each die, where die i follows `pmfs[truths[i]]`.

    >>> only_sixes = np.array([[0, 0, 0, 0, 0, 1.0]])
    >>> play(Model.load("tub"), only_sixes, np.zeros(2, int), np.random.default_rng(0)).throws
    array([14, 14])
    """
    cup, (per_throw, per_visit) = Cup(pmfs, random), _prices(model)
    state = fresh_state(model.fields, len(truths) + 1)  # One record would be another type to numba.
    throw = throw_each.given(model.rounds(state), like=(*NO_THROWS, np.empty(0)))
    state = state[:-1]
    traced: list[tuple[Ints, Ints, Floats]] = [(np.empty(0, int), np.empty(0, int), np.empty(0))]
    thrown, work = 0, 0.0

    # All open dice advance together, so a spent budget cuts them off at the same throw.
    while work < budget and (dice := np.flatnonzero(state["ending"] == OPEN)).size:
        reach = int(min(16 + thrown / 4, STEP / per_throw))
        price = reach * per_throw + per_visit
        for group in np.array_split(dice, min(len(dice), math.ceil(len(dice) * price / STEP))):
            rows, faces = group.repeat(reach), cup.throw(truths[group], reach)
            trail = np.full(len(rows) if trace else 0, np.nan)
            throw(rows, faces, trail)
            if trace:
                taken = ~np.isnan(trail)
                traced.append((rows[taken], faces[taken], trail[taken]))
        thrown += reach
        work += len(dice) * price
    rows, faces, log_odds = map(np.concatenate, zip(*traced, strict=True))
    by_die = rows.argsort(kind="stable")
    return Played(state["ending"], state["throws"], work, faces[by_die], log_odds[by_die].round(6))


def play_in_blocks(model: Model, pmf: Floats, dice: int, random: np.random.Generator) -> Played:
    """For rounds too long to throw singly: counts, looked at each time they grow by `GROWTH`."""
    state, thrown = fresh_state(model.fields, dice), 0
    rounds = model.rounds(state)
    while thrown < LONGEST and (rows := np.flatnonzero(state["ending"] == OPEN)).size:
        size = min(max(50, int(GROWTH * thrown)), model.max_throws - thrown)
        tally_each(rounds, rows, random.multinomial(size, pmf / pmf.sum(), len(rows)))
        thrown += size
    return Played(state["ending"], state["throws"], 0, np.empty(0, int), np.empty(0))


def least_work(model: Model) -> float:
    """What even the shortest round costs."""
    per_throw, per_visit = _prices(model)
    return 16 * per_throw + per_visit


def _prices(model: Model) -> tuple[float, float]:
    """The work of one throw, and of fetching and storing one die."""
    rule = model.rule
    stated = sum(each.stated for each in rule.scenarios)
    return rule.planning.effort, rule.sample.width * (1 + stated / 25)


def rate_interval(hits: Mask) -> Interval:
    """Wilson's score interval, which stays honest when there are few hits or none.

    >>> import numpy as np
    >>> [round(end, 4) for end in rate_interval(np.arange(10) < 0)]
    [0.0, 0.2775]
    """
    count, trials = int(hits.sum()), len(hits)
    centre, weight = count + Z**2 / 2, trials + Z**2
    reach = Z * math.sqrt(count * (trials - count) / trials + Z**2 / 4)
    low = (centre - reach) / weight if count else 0.0
    return low, (centre + reach) / weight if count < trials else 1.0


def mean_interval(throws: Ints) -> Interval:
    """The normal interval, with the first correction towards Student's t for small samples."""
    freedom = max(len(throws) - 1, 1)
    student = Z + (Z**3 + Z) / (4 * freedom)
    mean, reach = float(throws.mean()), student * float(throws.std()) / math.sqrt(freedom)
    return max(mean - reach, 0.0), mean + reach
