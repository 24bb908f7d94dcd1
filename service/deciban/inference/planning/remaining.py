"""About how many more throws an open round would need, if the die is fair from here on.

A round ends in "fair" once every alternative's log ratio has fallen to its bound. Each ratio is a
random walk with a downward drift, so its time to get there is close to inverse Gaussian. The
estimate is the mean of the slowest of those times, taken as independent. It ignores overshoot and
edges already ruled out: it is for people, not for planning.
"""

import math

import numpy as np

from deciban.inference.arrays import Floats
from deciban.inference.models.model import Model
from deciban.inference.reports import Report

DRAWS = 400


def throws_to_clear(model: Model, report: Report) -> int | None:
    """To two figures. None if throws alone cannot clear the die, or the round is over."""
    ways_to_clear = model.rule.planning.ways_to_clear
    if ways_to_clear is None or report.decision != "open":
        return None
    more = _slowest(*ways_to_clear(report), model.healthy)
    if more is None:
        return None
    more = max(more, 1, model.min_throws - report.throws)
    return round(more, 2 - len(str(more)))


def _slowest(steps: Floats, distances: Floats, fair: Floats) -> int | None:
    steps, distances = steps[distances > 0], distances[distances > 0]
    if not distances.size:
        return 0
    steps = np.maximum(steps, -1 - distances[:, None])  # A face can do no more than end the walk.
    drifts = -steps @ fair
    if drifts.min() < 1e-15:
        return None
    variances = np.maximum((steps + drifts[:, None]) ** 2 @ fair, 1e-15)
    times = np.random.default_rng(0).wald(
        distances / drifts, distances**2 / variances, (DRAWS, len(drifts))
    )
    return math.ceil(float(times.max(axis=1).mean()))
