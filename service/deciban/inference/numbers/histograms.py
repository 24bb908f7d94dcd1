"""A histogram, as the values that it might stand for.

Its buckets are spread evenly over the logs between their bounds. That can hide a shift within a
bucket, which is why a histogram's mean is tested too.
"""

import math
from itertools import pairwise
from typing import Self

import msgspec
import numpy as np

from deciban.inference.arrays import Floats
from deciban.inference.numbers.state import BLOCK, Design, Die


class Histogram(msgspec.Struct, array_like=True, frozen=True, gc=False):
    bounds: list[float]
    """The finite ones, rising."""
    below: list[int]
    """How many values are at most each bound; and last, how many there are."""
    sum: float

    @property
    def count(self) -> int:
        return self.below[-1]

    @property
    def by_bucket(self) -> list[int]:
        return [above - below for below, above in pairwise([0, *self.below])]

    @property
    def is_possible(self) -> bool:
        """Whether its mean is anywhere near the buckets that have values."""
        used = [place for place, count in enumerate(self.by_bucket) if count]
        if not used:
            return True
        ends, mean = [-math.inf, *self.bounds, math.inf], self.sum / self.count
        low, high = ends[used[0]], ends[used[-1] + 1]
        return low - abs(low) / 2 <= mean <= high + abs(high)

    def at(self, bounds: set[float]) -> Self:
        """With only those of its bounds."""
        if bounds.issuperset(self.bounds):
            return self
        places = [place for place, bound in enumerate(self.bounds) if bound in bounds]
        below = [*(self.below[place] for place in places), self.count]
        return type(self)([self.bounds[place] for place in places], below, self.sum)

    def plus(self, other: Self) -> Self:
        one, other = self.at(set(other.bounds)), other.at(set(self.bounds))
        below = [a + b for a, b in zip(one.below, other.below, strict=True)]
        return type(self)(one.bounds, below, one.sum + other.sum)


def put_in_block(design: Design, die: Die, histograms: list[Histogram]) -> None:
    """One of each arm. Only the bounds that they share are used, or equal arms would differ."""
    shared = set.intersection(*(set(each.bounds) for each in histograms))
    status = die.status
    if not status["has_begun"]:
        status["has_begun"], status["centre"] = True, histograms[0].sum / histograms[0].count
        status["wild"] = math.inf
    status["has_histograms"] = True
    for arm, whole in enumerate(histograms):
        histogram = whole.at(shared)
        count, mean = histogram.count, histogram.sum / histogram.count
        ends, x = _ends_of(histogram), mean - status["centre"]
        middles, shares = (ends[1:] + ends[:-1]) / 2, np.divide(histogram.by_bucket, count)
        variance = float(shares @ (middles - shares @ middles) ** 2)
        die.moments[BLOCK, arm] += count, count, count * x, count * (x * x + variance)
        status["values"] += count
        if len(design.levels):
            _spread(design, die, arm, histogram, ends)


def _ends_of(histogram: Histogram) -> Floats:
    """Of its buckets. The open ones are taken to reach a factor of two further, or as far as the
    mean needs."""
    mean = histogram.sum / histogram.count
    bounds = histogram.bounds or [mean]
    top = max(bounds[-1] + abs(bounds[-1]), 2 * mean - bounds[-1])
    ends = np.array([bounds[0] - abs(bounds[0]) / 2, *bounds, top])
    return ends if histogram.bounds else ends[[0, 2]]


def _spread(design: Design, die: Die, arm: int, histogram: Histogram, ends: Floats) -> None:
    status, sketch = die.status, die.sketches[BLOCK, arm]
    below, is_positive = np.array([0, *histogram.below]), ends > 0
    if not is_positive.any():
        sketch[0] += histogram.count
        return
    numbers = np.log(ends[is_positive]) / design.width
    if not status["highest"]:
        status["origin"], status["lowest"] = np.median(numbers), len(sketch)
    zeros = below[~is_positive].max(initial=0)
    bin_ends = np.arange(2, len(sketch)) - len(sketch) // 2 + status["origin"]
    inside = np.interp(bin_ends, numbers, below[is_positive], left=zeros)
    running = np.concatenate([[0, zeros], inside, [histogram.count]])
    counts = running[1:] - running[:-1]
    sketch += counts
    used = np.append(1 + np.flatnonzero(counts[1:]), status["highest"] or len(sketch) // 2)
    status["lowest"], status["highest"] = min(status["lowest"], used.min()), used.max()
