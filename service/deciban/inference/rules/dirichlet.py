"""The Dirichlet priors that stand for "any bias at all"."""

import math

import numpy as np

from deciban.inference.arrays import Floats, Ints
from deciban.inference.compiling import Compiled

WEIGHTS = np.array([1.0, 10.0, 100.0, 1000.0])
"""The priors' total weights, per face: from a gross bias to a slight one."""


def lgamma(values: Floats) -> Floats:
    return _lgamma(np.ravel(values).astype(float)).reshape(np.shape(values))


@Compiled
def _lgamma(values: Floats) -> Floats:
    for place in range(len(values)):
        values[place] = math.lgamma(values[place])
    return values


def dirichlet_log_factor(counts: Ints, null: Floats, prior: Floats) -> Floats:
    """The log Bayes factor of one Dirichlet prior against the pmf `null`, along the last axis."""
    by_face = lgamma(prior + counts) - lgamma(prior) - counts * np.log(null)
    weight = prior.sum(axis=-1)
    factor: Floats = by_face.sum(axis=-1) + lgamma(weight) - lgamma(weight + counts.sum(axis=-1))
    return factor
