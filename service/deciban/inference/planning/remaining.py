"""About how many more throws an open round would need, if the die is fair from here on.

A round ends in "fair" once every alternative's log ratio has fallen to its bound. Each ratio is a
random walk with a downward drift, so its time to get there is close to inverse Gaussian (Wald,
"Sequential Analysis", 1947). The estimate is the mean of the slowest of those times, taken as
independent. It ignores overshoot and edges already ruled out: it is for people, not for planning.
"""

import math
from collections.abc import Sequence

import numpy as np

from deciban.inference.models.model import Model
from deciban.inference.rules.fit import UnknownBias

DRAWS = 400


def throws_to_clear(model: Model, counts: Sequence[int], log_odds: float) -> int | None:
    """From a report's counts and log-odds. None if throws alone cannot clear the die."""
    rule, fair = model.rule, model.pmfs[0]
    steps = rule.alternatives
    if isinstance(rule, UnknownBias):
        if len(fair) == 2:  # Too many heads and too few tails are one edge.
            steps = steps[np.unique(steps.round(9), axis=0, return_index=True)[1]]
        distances = steps @ counts - rule.edge_bound
    else:
        odds = steps @ counts + rule.prior_odds[1:]
        # Evidence other than throws shows in the log-odds alone.
        distances = odds - np.logaddexp.reduce(odds) + log_odds - rule.lower

    least = max(1, rule.min_throws - sum(counts))
    steps, distances = steps[distances > 0], distances[distances > 0]
    if not distances.size:
        return least
    steps = np.maximum(steps, -1 - distances[:, None])  # A face can do no more than end the walk.
    drifts = -steps @ fair
    if drifts.min() < 1e-15:
        return None
    variances = np.maximum((steps + drifts[:, None]) ** 2 @ fair, 1e-15)
    times = np.random.default_rng(0).wald(
        distances / drifts, distances**2 / variances, (DRAWS, len(drifts))
    )
    return max(least, math.ceil(times.max(axis=1).mean()))
