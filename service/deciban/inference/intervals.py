"""How far each face's true probability can be from its share of the throws.

The interval holds the probabilities that a beta-binomial mixture test has not rejected, at
0.05/k for each of k faces. By Ville's inequality, all k intervals hold together at every throw
with probability 95%, so looking is free.
"""

import math

import numpy as np

from deciban.inference.arrays import Floats, Ints
from deciban.inference.rules.dirichlet import WEIGHTS, lgamma

MISS = 0.05


def face_intervals(counts: Ints, fair: Floats) -> tuple[Floats, Floats, Floats]:
    """By die and face: the share of the throws, and the interval's low and high ends."""
    faces = len(fair)
    hits, throws = counts, counts.sum(axis=1, keepdims=True)
    misses = throws - hits
    centre = fair.clip(1e-6, 1 - 1e-6)
    evidence = np.logaddexp.reduce(
        [
            _marginal(hits, misses, weight * centre, weight * (1 - centre))
            for weight in WEIGHTS * faces
        ]
    )
    least_likelihood = evidence - math.log(len(WEIGHTS)) - math.log(faces / MISS)
    share = hits / np.maximum(throws, 1)

    def bisect(end: float) -> Floats:
        inside, outside = share, np.full(share.shape, end)
        for _ in range(32):
            middle = ((inside + outside) / 2).clip(1e-15, 1 - 1e-15)
            kept = hits * np.log(middle) + misses * np.log1p(-middle) > least_likelihood
            inside, outside = np.where(kept, middle, inside), np.where(kept, outside, middle)
        return outside

    return share, bisect(0.0), bisect(1.0)


def _marginal(hits: Ints, misses: Ints, a: Floats, b: Floats) -> Floats:
    """The log probability of a sequence under a Beta(a, b) prior."""
    return _log_rising(a, hits) + _log_rising(b, misses) - _log_rising(a + b, hits + misses)


def _log_rising(base: Floats, steps: Ints) -> Floats:
    return lgamma(base + steps) - lgamma(base)
