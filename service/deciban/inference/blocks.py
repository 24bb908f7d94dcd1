"""One test of a mean over blocks, which needs no range and no variance, and allows for memory and
skew. It is calibrated by simulation, not proved. A block has a value y and a weight h.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

FEWEST = 5
SHIFTS = ((1, 0.5), (2, 0.2), (4, 0.1))
"""Multiples of the tolerance, each with its share of the evidence."""
ANY_SHIFT = 0.2


class Mean(NamedTuple):
    """Of the blocks, with what is known of its error."""

    value: float
    squared_error: float
    blocks: float
    """As many independent ones as they are worth."""
    skew: float

    def evidence(self, tested: float, shift: float, signs: Sequence[int]) -> float:
        """The log of the evidence that the true mean is off `tested`, on one of some sides."""
        n, d, v = self.blocks, self.value - tested, self.squared_error
        if d * self.skew < 0:  # A long tail on the other side may not have shown yet.
            v *= 1 + 3 * abs(self.skew * d) / math.sqrt(v)
        parts = [
            math.log(share / len(signs))
            + (n - 2) / 2 * math.log((n * v + d**2) / (n * v + (d - sign * times * shift) ** 2))
            for times, share in SHIFTS
            for sign in signs
        ]
        if any(sign * d > 0 for sign in signs):
            explained = n / (1 + n) * d**2 / (n * v + d**2)
            parts.append(math.log(ANY_SHIFT / math.sqrt(1 + n)) - n / 2 * math.log1p(-explained))
        top = max(parts)
        return top + math.log(sum(math.exp(part - top) for part in parts))


class Blocks(msgspec.Struct, array_like=True):
    """Running sums about the first value, so that a large offset loses nothing."""

    count: int = 0
    centre: float = 0.0
    last: tuple[float, float] = (0.0, 0.0)
    first_powers: tuple[float, ...] = (0.0,) * 2
    """The sums of h and h y."""
    second_powers: tuple[float, ...] = (0.0,) * 3
    """Of h^2, h^2 y and h^2 y^2."""
    third_powers: tuple[float, ...] = (0.0,) * 4
    neighbours: tuple[float, ...] = (0.0,) * 3
    """Of h h', h h' (y + y') and h h' y y', for each block and the one before it."""

    def add(self, value: float, h: float) -> None:
        if not self.count:
            self.centre = value
        y, (y_before, h_before) = value - self.centre, self.last
        self.first_powers = _plus(self.first_powers, h, (1, y))
        self.second_powers = _plus(self.second_powers, h**2, (1, y, y**2))
        self.third_powers = _plus(self.third_powers, h**3, (1, y, y**2, y**3))
        self.neighbours = _plus(self.neighbours, h * h_before, (1, y + y_before, y * y_before))
        self.count, self.last = self.count + 1, (y, h)

    def mean(self, least_variance: float) -> Mean | None:
        """None while they are too few. `least_variance` is that of a block of weight 1."""
        if self.count < FEWEST:
            return None
        weight, total = self.first_powers
        m, s, c, p = total / weight, self.second_powers, self.third_powers, self.neighbours
        squares = max(0.0, s[2] - 2 * m * s[1] + m**2 * s[0])
        cubes = c[3] - 3 * m * c[2] + 3 * m**2 * c[1] - m**3 * c[0]
        products = p[2] - m * p[1] + m**2 * p[0]
        is_flat = squares <= 1e-9 * least_variance * weight
        memory = _memory(0.0 if is_flat else products / squares, self.count)
        error = max(memory * squares / weight**2, least_variance / weight)
        if self.count / memory < FEWEST or not error:
            return None
        skew = 0.0 if is_flat else cubes / squares**1.5
        return Mean(self.centre + m, error, self.count / memory, skew)


def _memory(correlation: float, n: int) -> float:
    """How many blocks it takes to say as much as an independent one does."""
    c = correlation + (1 + 3 * max(correlation, 0)) / n  # A short run understates it.
    is_plain = c * math.sqrt(n) > 1
    if is_plain:
        c = min(c + 1.5 / math.sqrt(n), 0.99)
    return (1 + c) / (1 - c) if c > 0 and (is_plain or n < 60) else 1.0


def _plus(sums: tuple[float, ...], weight: float, terms: Sequence[float]) -> tuple[float, ...]:
    return tuple([total + weight * term for total, term in zip(sums, terms, strict=True)])
