"""Exact error rates and stopping times for two hypotheses.

After each throw, an open die's log-odds are one of few values, since the order of its throws does
not matter. Pushing the probability of each value forward, and taking out what reaches a bound,
gives the whole distribution of the decision and its throw. Wald's formulas ignore the overshoot,
and put the tub's misses 46% too high.

>>> from deciban import Model
>>> model = Model.load("tub")
>>> endings = exact_endings(model, model.rule.planning.pair, model.rule.planning.pair)
>>> round(float(endings[:, 1, REJECTED].sum()), 9)
0.006792804
"""

from itertools import pairwise

import msgspec
import numpy as np

from deciban.inference.arrays import Floats
from deciban.inference.driver import SLACK
from deciban.inference.models.model import Model
from deciban.inference.watches.alternatives import log_ratios

ACCEPTED, REJECTED, UNDECIDED = range(3)

TAIL = 1e-10
"""The walk ends when no more than this is open, under every pmf."""
DUST = 1e-17
"""A value that is less likely than this under every pmf is dropped."""
SAME = 1e-11
"""Log-odds this close differ only by rounding."""

MAX_CELLS = 4_000_000
BUDGET = 500_000_000
THROW_COST = 2_000
"""numpy's overhead for each throw, in the cells that it could have handled in that time."""
MOST_ROWS, MOST_ITEMS = 60, 5_000_000


def exact_endings(model: Model, hypotheses: Floats, truths: Floats) -> Floats | None:
    """By throw (from 1), truth and ending: the chance that a round ends there in that way.

    None if the lattice grows too large. `truths` are pmfs, and must include the two `hypotheses`:
    that keeps even a tiny error rate right to many digits.
    """
    lower, upper = model.bounds.lower or 0, model.bounds.upper
    steps, chances, outright = _classes(hypotheses, truths)
    drift = abs(chances[:2] @ steps).min() + outright[:2].sum() + 1e-300
    if min(3 * (upper - lower) / drift, model.max_throws) * THROW_COST > BUDGET:
        return None
    odds = np.array([model.bounds.start])
    mass: Floats = np.ones((len(truths), 1))
    bounds = np.array([lower + SLACK, upper - SLACK])
    endings: list[Floats] = []
    work = 0
    while (still_open := mass.sum(axis=1)).max() > TAIL:
        cells = mass.size * len(steps)
        work += cells + THROW_COST
        if cells > MAX_CELLS or work > BUDGET:
            return None
        odds, mass = _merged(
            np.add.outer(steps, odds).ravel(),
            (chances[:, :, None] * mass[:, None, :]).reshape(len(truths), -1),
        )
        ending = still_open[:, None] * outright
        endings.append(ending)
        if len(endings) >= model.min_throws:
            low, high = odds.searchsorted(bounds)
            ending[:, REJECTED] += mass[:, :low].sum(axis=1)
            ending[:, ACCEPTED] += mass[:, high:].sum(axis=1)
            odds, mass = odds[low:high], mass[:, low:high]
        if len(endings) == model.max_throws:
            is_likelier = odds > SLACK
            ends = (ACCEPTED, REJECTED) if model.bounds.decides_at_max else (UNDECIDED, UNDECIDED)
            for end, which in zip(ends, (is_likelier, ~is_likelier), strict=True):
                ending[:, end] += mass[:, which].sum(axis=1)
            break
        if len(odds) > 100:
            kept = mass.max(axis=0) > DUST
            odds, mass = odds[kept], mass.compress(kept, axis=1)
    return np.array(endings)


def _classes(hypotheses: Floats, truths: Floats) -> tuple[Floats, Floats, Floats]:
    """The distinct log ratios; each truth's chance of them; and its chance of each ending by a
    face that one hypothesis forbids, which does not wait for `min_throws`."""
    fair, loaded = hypotheses > 0
    outright = np.zeros((len(truths), 3))
    outright[:, ACCEPTED] = truths[:, loaded & ~fair].sum(axis=1)
    outright[:, REJECTED] = truths[:, fair & ~loaded].sum(axis=1)
    return *_merged(log_ratios(hypotheses)[1, fair & loaded], truths[:, fair & loaded]), outright


def _merged(odds: Floats, mass: Floats) -> tuple[Floats, Floats]:
    """In rising order, with the mass of equal log-odds added up."""
    order = odds.argsort(kind="stable")
    odds = odds.take(order)
    is_new = np.ones(len(odds), dtype=bool)
    is_new[1:] = odds[1:] - odds[:-1] > SAME
    (firsts,) = is_new.nonzero()
    return odds.take(firsts), np.add.reduceat(mass.take(order, axis=1), firsts, axis=1)


class Stretch(msgspec.Struct, frozen=True, omit_defaults=True):
    """From one item to another, a lot is good with at most so many defects, and bad with at least
    so many. One that is left out cannot happen there."""

    first: int
    last: int
    good: int | None = None
    bad: int | None = None


class Inspection(msgspec.Struct, frozen=True):
    defect: str
    """The face that is counted."""
    rows: list[Stretch]


def inspection(model: Model, items: int) -> Inspection | None:
    """As far as `max_throws`, or else as far as so many items."""
    rule = model.rule
    if rule.planning.pair is None or model.bounds.lower is None or len(model.faces) != 2:
        return None
    steps = log_ratios(rule.planning.pair)[1]
    gain, other = steps.max() - steps.min(), steps.min()
    if not gain or (rule.sample.decisive and model.min_throws):
        return None
    counts = np.arange(
        1, 1 + min(model.max_throws if model.max_throws <= MOST_ITEMS else items, MOST_ITEMS)
    )
    clean = model.bounds.start + counts * other
    good = np.floor((model.bounds.lower + SLACK - clean) / gain)
    bad = np.ceil((model.bounds.upper - SLACK - clean) / gain)
    if model.bounds.decides_at_max and counts[-1] == model.max_throws:
        even = np.floor((SLACK - clean[-1]) / gain)
        good[-1] = min(max(good[-1], even), bad[-1] - 1)
        bad[-1] = good[-1] + 1
    may_end = counts >= model.min_throws
    numbers = np.where([may_end & (good >= 0), may_end & (bad <= counts)], [good, bad], -1)
    cuts = [0, *(np.flatnonzero(np.diff(numbers).any(axis=0)) + 1).tolist(), len(counts)]
    rows = [
        Stretch(start + 1, stop, *(int(each) if each >= 0 else None for each in numbers[:, start]))
        for start, stop in pairwise(cuts if model.max_throws <= MOST_ITEMS else cuts[:MOST_ROWS])
    ]
    return Inspection(model.faces.names[int(steps.argmax())], rows)
