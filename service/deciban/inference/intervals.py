"""95% intervals that hold however often one looks, by Ville's inequality."""

import math

import numpy as np

from deciban.inference.arrays import Floats, Ints
from deciban.inference.compiler import Compiled
from deciban.inference.reports import Estimate

MISS = 0.05
WEIGHTS = np.array([1.0, 10.0, 100.0, 1000.0])
"""Of the priors that stand for "any bias at all", per face: from a gross bias to a slight one."""

USUAL = 12
_STAKES = 0.9 / 3.0 ** np.arange(26)
_PARTS = np.append(1 / np.arange(1, USUAL + 1), np.full(len(_STAKES) - USUAL, 1e-5))
_PARTS /= _PARTS.sum()
"""An interval's stakes, which must suit any number of throws, and how it spreads its wealth.
Those past the usual ones matter only to very rare events among millions of throws."""


def face_intervals(counts: Ints, fair: Floats) -> Floats:
    """By die and face: the share of the throws, and the interval's low and high ends.

    It holds the chances that a beta-binomial mixture has not rejected, at 0.05/k for each of k
    faces. So all k hold together.
    """
    ends = np.empty((*counts.shape, 3))
    _face_intervals(np.ascontiguousarray(counts), fair.clip(1e-6, 1 - 1e-6), ends)
    return ends


@Compiled
def _face_intervals(counts: Ints, fair: Floats, ends: Floats) -> None:
    faces = len(fair)
    for die in range(len(counts)):
        throws = counts[die].sum()
        for face in range(faces):
            hits, misses, evidence = counts[die, face], throws - counts[die, face], -np.inf
            for weight in WEIGHTS:
                a, b = weight * faces * fair[face], weight * faces * (1 - fair[face])
                marginal = log_rising(a, hits) + log_rising(b, misses) - log_rising(a + b, throws)
                evidence = np.logaddexp(evidence, marginal)
            least = evidence - math.log(len(WEIGHTS)) - math.log(faces / MISS)
            ends[die, face, 0] = hits / max(throws, 1)
            ends[die, face, 1] = _farthest_chance(hits, misses, least, 0.0)
            ends[die, face, 2] = _farthest_chance(hits, misses, least, 1.0)


@Compiled
def _farthest_chance(hits: int, misses: int, least_likelihood: float, outside: float) -> float:
    inside = hits / max(hits + misses, 1)
    for _ in range(32):
        middle = min(max((inside + outside) / 2, 1e-15), 1 - 1e-15)
        if hits * math.log(middle) + misses * math.log1p(-middle) > least_likelihood:
            inside = middle
        else:
            outside = middle
    return outside


@Compiled
def log_rising(base: float, steps: int) -> float:
    """The log of base x (base + 1) x ..., with so many factors."""
    return math.lgamma(base + steps) - math.lgamma(base)


def average(counts: Ints, values: Floats) -> Estimate | None:
    """The interval holds the means that no bet has beaten, from above or from below."""
    if not (throws := counts.sum()):
        return None
    mean = float(counts @ values / throws)
    used = len(_STAKES) if throws > 1e6 else USUAL
    bets = _STAKES[:used], _PARTS[:used], 2 / MISS
    low, high = least_mean(counts, values, *bets), -least_mean(counts, -values, *bets)
    return Estimate(*(significant(each) for each in (mean, low, high)))


def significant(value: float) -> float:
    """Six decimals, or for a small number six digits."""
    return (round(value, 6) if abs(value) > 0.1 else float(f"{value:.6g}")) + 0.0


@Compiled
def least_mean(counts: Ints, values: Floats, stakes: Floats, parts: Floats, goal: float) -> float:
    """The highest mean against which bets on "above" have multiplied their wealth by `goal`."""
    least, mean = min(values), 0.0
    for face in range(len(counts)):
        mean += counts[face] * values[face]
    beaten, kept = least, mean / counts.sum()
    for _ in range(24 if kept > least else 0):
        middle, wealth = (beaten + kept) / 2, 0.0
        for bet in range(len(stakes)):
            gain = 0.0
            for face in range(len(counts)):
                if counts[face]:
                    excess = (values[face] - middle) / (middle - least)
                    gain += counts[face] * math.log1p(stakes[bet] * excess)
            wealth += parts[bet] * math.exp(min(gain, 100.0))
        if wealth >= goal:
            beaten = middle
        else:
            kept = middle
    return float(beaten)
