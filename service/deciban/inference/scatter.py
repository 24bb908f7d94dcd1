"""How much more a series varies from period to period than independent throws would.

Evidence is weakened by Pearson's statistic about the *fitted* rates, so steady counts lose almost
nothing. The watch goes by *successive* periods, or else a real step would pass for noise.
"""

import math
import operator
from collections.abc import Sequence

import msgspec
import numpy as np

from deciban.inference import blocks

REMEMBERED = 1_000
"""About so many periods count towards the watch's scatter."""
CALM_AFTER = 120
LARGEST_STEP = 20
"""Times the usual one. An outage must not leave the watch blind for days."""
_NO_BLOCKS = [0.0] * blocks.CELLS


class _Scatter(msgspec.Struct, array_like=True):
    """These are stored, so a tag never changes, and a new field goes last."""

    periods: int = 0
    last: list[float] = []
    steps: float = 0.0
    """Pearson's statistic between each period and the one before it."""
    step_freedom: float = 0.0
    last_step: tuple[float, float] = (0.0, 0.0)

    @property
    def value(self) -> float:
        statistic, freedom = self._pearson()
        return max(1.0, statistic / freedom) if freedom else 1.0

    @property
    def is_evident(self) -> bool:
        _, freedom = self._pearson()
        return freedom > 0 and self.value > 1 + 0.5 * math.sqrt(2 / freedom)

    @property
    def weakening(self) -> float:
        """A scatter that is evident may well be larger than it has shown."""
        _, freedom = self._pearson()
        return self.value * (1 + math.sqrt(2 / freedom)) if self.is_evident else self.value

    @property
    def for_the_watch(self) -> float:
        if not self.step_freedom:
            return 1.0
        excess = max(0.0, self.steps / self.step_freedom - 1)
        return 1 + excess * (1 + 2 * math.sqrt(3 / self.step_freedom))

    def add(self, period: list[float]) -> None:
        statistic, freedom = self._step(self.last, period) if self.last else (0.0, 0)
        usual = max(1.0, self.steps / self.step_freedom) if self.step_freedom else 1.0
        self.last_step = min(statistic, LARGEST_STEP * usual * freedom), freedom
        self.steps = (1 - 1 / REMEMBERED) * self.steps + self.last_step[0]
        self.step_freedom = (1 - 1 / REMEMBERED) * self.step_freedom + freedom
        self._gather(period)
        self.periods, self.last = self.periods + 1, period

    def forget_last_step(self) -> None:
        """It was a real one."""
        self.steps = max(0.0, self.steps - self.last_step[0])
        self.step_freedom = max(0.0, self.step_freedom - self.last_step[1])

    def _gather(self, period: list[float]) -> None:
        raise NotImplementedError

    def _pearson(self) -> tuple[float, int]:
        """With its degrees of freedom."""
        raise NotImplementedError

    def _step(self, before: list[float], after: list[float]) -> tuple[float, int]:
        raise NotImplementedError


class FaceScatter(_Scatter, tag="faces"):
    """A period is its counts."""

    counts: list[float] = []
    squares: list[float] = []
    """By face: the sum of each period's count squared, over its throws."""

    def _gather(self, period: list[float]) -> None:
        throws = sum(period)
        self.counts = _plus(self.counts, period)
        self.squares = _plus(self.squares, [count**2 / throws for count in period])

    def _pearson(self) -> tuple[float, int]:
        parts = [square / n for square, n in zip(self.squares, self.counts, strict=True) if n]
        return sum(self.counts) * (sum(parts) - 1), max(0, self.periods - 1) * (len(parts) - 1)

    def _step(self, before: list[float], after: list[float]) -> tuple[float, int]:
        return pearson_between(before, after)


class MeanScatter(_Scatter, tag="mean"):
    """A period is its throws, the sum of their values, and the sum of those squared."""

    sums: list[float] = []
    """Of those three, and of the period's sum squared over its throws."""

    def _gather(self, period: list[float]) -> None:
        throws, total, _ = period
        self.sums = _plus(self.sums, [*period, total**2 / throws])

    def _pearson(self) -> tuple[float, int]:
        return _between_means(self.sums, self.periods)

    def _step(self, before: list[float], after: list[float]) -> tuple[float, int]:
        sums = [
            [throws, total, squares, total**2 / throws]
            for throws, total, squares in (before, after)
        ]
        return _between_means(_plus(*sums), 2)


class ArmScatter(_Scatter, tag="arms"):
    """A period is the first arm's other faces and events, and then the second's."""

    sums: list[float] = []
    """What `_pearson` needs of each period, whatever the odds ratio turns out to be."""
    leans: list[float] = []
    """A track of each period's r/(r + s), which estimates ratio/(1 + ratio) at any base rate."""
    first_arm_steps: float = 0.0
    far_higher: int = 0
    """For how many periods running the second arm's share has been over five times as high."""

    @property
    def is_bursty(self) -> bool:
        return self.is_evident or self.first_arm_steps > 3 * max(1, self.periods - 1)

    @property
    def is_calm(self) -> bool:
        """Whether it has gone on for so long without a burst that its throws can speak for it."""
        return self.periods >= CALM_AFTER and not self.is_bursty

    @property
    def weakening(self) -> float:
        """It needs no margin, since scatter that is evident calls for the test over periods."""
        return self.value

    def evidence(self, tested: float, other: float, signs: Sequence[int]) -> float:
        """The log of the periods' evidence against an odds ratio, with another as the shift."""
        r, s, _, _, _, rp, mixed, sq = self.sums
        variance = (rp + tested * mixed + tested**2 * sq) / 2 / (1 + tested) ** 2
        mean = blocks.mean_of(np.array(self.leans or _NO_BLOCKS), variance / (r + s or 1))
        lean, side = tested / (1 + tested), sum(signs)
        return blocks.evidence(mean, lean, abs(other / (1 + other) - lean), side)

    def _gather(self, period: list[float]) -> None:
        others, events, later_others, later_events = period
        first, second = others + events, later_others + later_events
        n = first + second
        r, s = others * later_events / n, events * later_others / n
        p, q = (others + later_events) / n, (events + later_others) / n
        self.sums = _plus(self.sums, [r, s, r * r, r * s, s * s, r * p, r * q + s * p, s * q])
        if r + s:
            leans = np.array(self.leans or _NO_BLOCKS)
            blocks.add(leans, r / (r + s), r + s, 1.0)
            self.leans = leans.tolist()
        if self.last and events + self.last[1]:
            self.first_arm_steps += (events - self.last[1]) ** 2 / (events + self.last[1])
        is_far_higher = later_events / second > 5 * (events + 0.5) / first
        self.far_higher = (self.far_higher + 1) * is_far_higher

    def _pearson(self) -> tuple[float, int]:
        """About the Mantel-Haenszel odds ratio r/s, with the Robins-Breslow-Greenland variance."""
        if self.periods < 2:
            return 0.0, 0
        r, s, rr, rs, ss, rp, mixed, sq = self.sums
        squares = s * s * rr - 2 * r * s * rs + r * r * ss
        variance = (s * s * rp + r * s * mixed + r * r * sq) / 2
        return self.periods * squares / variance if variance else 0.0, self.periods - 1

    def _step(self, before: list[float], after: list[float]) -> tuple[float, int]:
        (one, variance), (other, other_variance) = _surplus(before), _surplus(after)
        if not (variance and other_variance):
            return 0.0, 0
        difference = one / variance - other / other_variance
        return difference**2 / (1 / variance + 1 / other_variance), 1


Scatter = FaceScatter | MeanScatter | ArmScatter


def pearson_between(one: Sequence[float], other: Sequence[float]) -> tuple[float, int]:
    """Whether two blocks have the same shares: the statistic, and its degrees of freedom."""
    n, m = sum(one), sum(other)
    parts = [(a * m - b * n) ** 2 / (a + b) for a, b in zip(one, other, strict=True) if a + b]
    return sum(parts) / (n * m), len(parts) - 1


def _between_means(sums: list[float], periods: int) -> tuple[float, int]:
    if periods < 2:
        return 0.0, 0
    throws, total, squares, period_squares = sums
    variance = squares / throws - (total / throws) ** 2
    if variance <= 1e-12 * squares / throws:
        return 0.0, 0
    return (period_squares - total**2 / throws) / variance, periods - 1


def _surplus(period: list[float]) -> tuple[float, float]:
    """The second arm's events beyond its share of them all, and their variance by chance."""
    others, events, later_others, later_events = period
    n, second, both = sum(period), later_others + later_events, events + later_events
    variance = (others + events) * second * both * (n - both) / (n * n * (n - 1))
    return later_events - both * second / n, variance


def _plus(sums: list[float], terms: list[float]) -> list[float]:
    return list(map(operator.add, sums, terms)) if sums else list(terms)
