"""95% intervals for what a simulation measures."""

import math

from deciban.inference.arrays import Ints, Mask

Interval = tuple[float, float]

Z = 1.959964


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
