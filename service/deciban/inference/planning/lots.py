"""A test of two hypotheses about two faces, as the table that an inspector pins up."""

from itertools import pairwise

import msgspec
import numpy as np

from deciban.inference.models.model import Model
from deciban.inference.rules.driver import SLACK
from deciban.inference.watches.alternatives import log_ratios

MOST_ROWS, MOST_ITEMS = 60, 5_000_000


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
    if rule.planning.pair is None or rule.bounds.lower is None or len(model.faces) != 2:
        return None
    steps = log_ratios(rule.planning.pair)[1]
    gain, other = steps.max() - steps.min(), steps.min()
    if not gain or (rule.sample.decisive and model.min_throws):
        return None
    counts = np.arange(
        1, 1 + min(model.max_throws if model.max_throws <= MOST_ITEMS else items, MOST_ITEMS)
    )
    clean = rule.bounds.start + counts * other
    good = np.floor((rule.bounds.lower + SLACK - clean) / gain)
    bad = np.ceil((rule.bounds.upper - SLACK - clean) / gain)
    if rule.bounds.decides_at_max and counts[-1] == model.max_throws:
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
