"""Bets on the mean of values that lie in a known range. Nothing is assumed of their shape.

If the mean is at most m, no stake on "above m" gains on average. So by Ville's inequality, a wealth
that is spread over several stakes ever grows x times with probability at most 1/x.
"""

import math

import numpy as np

from deciban.inference.arrays import Floats, Ints
from deciban.inference.compiling import Compiled
from deciban.inference.reports import Estimate

LARGEST_STAKE = 0.75
MISS = 0.05
USUAL = 12
_STAKES = 0.9 / 3.0 ** np.arange(26)
_PARTS = np.append(1 / np.arange(1, USUAL + 1), np.full(len(_STAKES) - USUAL, 1e-5))
_PARTS /= _PARTS.sum()
"""An interval's stakes, which must suit any number of throws, and how it spreads its wealth.
Those past the usual ones matter only to very rare events among millions of throws."""


def log_gains(values: Floats, mean: float, tolerance: float, sign: int) -> Floats:
    """By face and stake, of the bets that the true mean is above `mean`; with sign -1, below."""
    excess = sign * (values - mean)
    stakes = [tolerance / excess.max()]
    while stakes[-1] < LARGEST_STAKE:
        stakes.append(2 * stakes[-1])
    stakes[-1] = LARGEST_STAKE
    gains: Floats = np.log1p(np.outer(excess / -excess.min(), stakes))
    return gains


def average(counts: Ints, values: Floats) -> Estimate | None:
    """The interval holds the means that no bet has beaten, from above or from below."""
    if not (throws := counts.sum()):
        return None
    mean = float(counts @ values / throws)
    low, high = _least_mean(counts, values, mean), -_least_mean(counts, -values, -mean)
    return Estimate(*(significant(each) for each in (mean, low, high)))


def significant(value: float) -> float:
    """Six decimals, or for a small number six digits."""
    return (round(value, 6) if abs(value) > 0.1 else float(f"{value:.6g}")) + 0.0


@Compiled
def _least_mean(counts: Ints, values: Floats, mean: float) -> float:
    least = values.min()
    beaten, kept, stakes = least, mean, len(_STAKES) if counts.sum() > 1e6 else USUAL
    for _ in range(24 if mean > least else 0):
        middle, wealth = (beaten + kept) / 2, 0.0
        for bet in range(stakes):
            gain = 0.0
            for face in range(len(counts)):
                if counts[face]:
                    excess = (values[face] - middle) / (middle - least)
                    gain += counts[face] * math.log1p(_STAKES[bet] * excess)
            wealth += _PARTS[bet] * math.exp(min(gain, 100.0))
        if wealth >= 2 / MISS:
            beaten = middle
        else:
            kept = middle
    return float(beaten)
