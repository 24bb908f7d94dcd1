"""What a kind of test does with a series: counts that come period by period."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from deciban.inference.arrays import Floats, Ints
from deciban.inference.reports import Report
from deciban.inference.scatter import FaceScatter, MeanScatter, Scatter


class Series:
    """By itself it suits a test that goes by a die's counts, and takes every throw as independent.

    A `record` here is a spare one, which is given the block that a method returns, and a look.
    """

    def new_scatter(self) -> Scatter | None:
        return None

    def period_of(self, counts: list[int]) -> list[float]:
        """As its scatter takes it."""
        return list(map(float, counts))

    def weakened(self, record: np.void, die: np.void, factor: float) -> Ints:
        """A die's round, with only so much of its evidence."""
        return divided(die["counts"], factor)

    def supposed(self, record: np.void, counts: Ints, paired: Sequence[float]) -> Ints:
        """A round that has had these counts, and whose blocks have come to `paired`."""
        return counts

    def paired(self, die: np.void, watch: np.void | None) -> list[float]:
        """Sums over the blocks, if the counts alone do not say what those have shown."""
        return []

    def confirms(self, scatter: Any, ending: int, record: np.void) -> bool:
        """Whether enough periods agree with a weakened verdict."""
        return True

    def most_evidence(self, scatter: Any) -> float:
        """As a log: what the periods allow, whatever the throws seem to show."""
        return math.inf

    def take_run(self, holder: np.void) -> list[int]:
        """By symbol: the throws of one arm that wait, in a die's record or watch, for the other."""
        return []

    def differences(self, report: Report) -> dict[str, Any]:
        """More fields of a `Stretch`."""
        return {}


class FaceSeries(Series):
    def new_scatter(self) -> Scatter:
        return FaceScatter()


class MeanSeries(Series):
    def __init__(self, values: Floats, target: float) -> None:
        excess = (values - target) / np.ptp(values)
        self._powers = np.array([excess**0, excess, excess**2])

    def new_scatter(self) -> Scatter:
        return MeanScatter()

    def period_of(self, counts: list[int]) -> list[float]:
        period: list[float] = (self._powers @ counts).tolist()
        return period


def divided(counts: Ints, factor: float) -> Ints:
    """A face that has come up still has."""
    fewer: Ints = np.maximum(np.rint(counts / factor).astype(np.int64), counts > 0)
    return fewer
