"""Simulated dice: which kind each is, and what it shows."""

from collections.abc import Sequence

import numpy as np

from deciban.inference.arrays import Floats, Ints
from deciban.inference.rules.base import Scenario

BITS = 53


class Cup:
    """Throws dice of several kinds at once, by laying their cumulative pmfs end to end."""

    def __init__(self, pmfs: Floats, random: np.random.Generator) -> None:
        sums = pmfs.cumsum(axis=1)
        edges = (sums / sums[:, -1:] * 2**BITS).astype(np.int64)
        self._edges = (edges + (np.arange(len(pmfs))[:, None] << BITS)).ravel()
        self._faces, self._random = pmfs.shape[1], random

    def throw(self, kinds: Ints, times: int) -> Ints:
        """Die after die: the places of its faces."""
        kinds = kinds.astype(np.int64)[:, None]
        draws = self._random.integers(2**BITS, size=(len(kinds), times)) + (kinds << BITS)
        faces: Ints = self._edges.searchsorted(draws, side="right") - kinds * self._faces
        return faces.ravel().astype(np.uint16)


def pmfs_in(truths: Sequence[Scenario]) -> Floats:
    return np.array([truth.pmf for truth in truths])


def faulty_kinds(truths: Sequence[Scenario], count: int, random: np.random.Generator) -> Ints:
    """Places in `truths`, after the healthy one, drawn by their chances."""
    return 1 + random.choice(len(truths) - 1, count, p=[each.chance for each in truths[1:]])
