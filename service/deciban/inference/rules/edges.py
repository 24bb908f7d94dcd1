"""The edges of a tolerance: one face is too likely, or too unlikely, by exactly that much."""

import math

import numpy as np

from deciban.errors import InputError
from deciban.inference.arrays import Floats, Ints
from deciban.inference.rules.alternatives import FORBIDDEN

HIGH, LOW = 0, 1


class Edges:
    """The arrays are by side (HIGH, LOW) and face."""

    def __init__(self, pmf: Floats, tolerance: Floats, beta: float, *, together: bool) -> None:
        self.bound, self.together, self._pmf = math.log(beta), together, pmf
        self.chances: Floats = pmf * (1 + np.outer([1, -1], tolerance))
        """What an edge gives its face."""
        self.tested = (self.chances >= 0) & (self.chances < 1) & (pmf > 0) & (pmf < 1)
        if not self.tested.any():
            raise InputError("stop.tolerance is so wide that every die would be fair.")
        with np.errstate(divide="ignore", invalid="ignore"):
            hit, miss = np.log(self.chances / pmf), np.log1p(-self.chances) - np.log1p(-pmf)
        self.on_hit = np.where(self.tested, np.maximum(hit, -FORBIDDEN), 0.0)
        """What a throw of its face adds to an edge's log ratio to fair."""
        self.on_miss = np.where(self.tested, miss, -1.0)

    def ratios(self, counts: Ints) -> Floats:
        """By die, side and face: the log ratio that must fall to `bound`."""
        hits, throws = counts[:, None, :], counts.sum(axis=1)[:, None, None]
        ratios: Floats = hits * self.on_hit + (throws - hits) * self.on_miss
        if self.together:
            ratios[:] = np.logaddexp.reduce(ratios, axis=2, keepdims=True) - math.log(hits.shape[2])
        return ratios

    def ways_to_clear(self, counts: Ints) -> tuple[Floats, Floats]:
        """Each edge's steps by face, and about how far it has still to fall."""
        faces = len(self._pmf)
        is_hit = self.tested.nonzero()[1][:, None] == np.arange(faces)
        steps = np.where(is_hit, self.on_hit[self.tested, None], self.on_miss[self.tested, None])
        if faces == 2:  # Too many heads and too few tails are one edge.
            steps = steps[np.unique(steps.round(9), axis=0, return_index=True)[1]]
        # A mean is down when its largest part is still a little above it.
        allowance = math.log(faces) / 2 * (self.together and faces > 2)
        return steps, steps @ counts - self.bound - allowance

    def hardest_die(self) -> Floats:
        """Of the dice at an edge, the one that looks most fair."""
        distances = self.chances * self.on_hit + (1 - self.chances) * self.on_miss
        hardest = self.tested & (distances <= distances[self.tested].min() * (1 + 1e-6) + 1e-15)
        side, face = np.argwhere(hardest)[0]  # The first of equals, however they round.
        pmf: Floats = self._pmf * (1 - self.chances[side, face]) / (1 - self._pmf[face])
        pmf[face] = self.chances[side, face]
        return pmf
