"""The ways in which a die could go wrong, as plain data."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from deciban.inference.arrays import Floats, Ints
from deciban.inference.watches.base import LARGEST_STEP

FORBIDDEN = 1_000.0
"""The log ratio against a hypothesis of a face that it forbids: decisive, yet finite."""

POWERS = np.array([1, 2, 4, 8, -1, -2, -4, -8])


class Alternatives(NamedTuple):
    """Each face has alternatives of its own, one for each column of `own`; or all faces share
    them. A throw's log ratio to healthy is `base`, plus `own` where the face is concerned."""

    base: Floats
    """By alternative."""
    own: Floats
    """By face and column."""
    scores: Floats
    """By face and column: a number whose mean the alternative moves. Elsewhere it is 0."""
    healthy: Floats
    """By alternative: that mean for a healthy die."""
    faulty: Floats
    """And for a faulty one."""
    names: Sequence[str] = ()
    """If they are hypotheses."""
    gist: Callable[[int, Floats], str] = lambda *_: ""
    """For shared alternatives: what some counts say of one, as in "look loaded"."""

    @property
    def per_face(self) -> bool:
        return len(self.base) > len(self.own.T)

    def totals(self, counts: Ints | Floats, table: Floats) -> Floats:
        """By alternative: what some counts come to in a table by face and column."""
        totals: Floats = (counts[:, None] * table).ravel() if self.per_face else counts @ table
        return totals


def each_hypothesis(names: Sequence[str], pmfs: Floats) -> Alternatives:
    """`pmfs` are the healthy one, and then one for each name."""
    own = np.ascontiguousarray(log_ratios(pmfs)[1:].T)
    scores = own.clip(-LARGEST_STEP, LARGEST_STEP)
    healthy, faulty = pmfs[0] @ scores, (pmfs[1:].T * scores).sum(axis=0)
    base = np.where(own.any(axis=0), 0.0, -1.0)  # Throws alone can never show some faults.
    return Alternatives(
        base, own, scores, healthy, faulty, names, lambda place, _: f"look {names[place]}"
    )


def one_face_off(pmf: Floats, tolerance: Floats) -> Alternatives:
    """One face's odds are multiplied by a power of 1 + its tolerance."""
    chances, own = pmf[:, None], np.log1p(tolerance)[:, None] * POWERS
    base = -np.log1p(chances * np.expm1(own))
    faulty = np.where(chances > 0, chances * np.exp(own + base), 0.5)
    # A face that cannot come up has no odds to multiply: let it come up half of the time.
    own = np.where(chances > 0, own, FORBIDDEN)
    base = np.where(chances > 0, base, -np.log(2))
    own, base = np.where(chances < 1, own, 0.0), np.where(chances < 1, base, -np.log(2))
    healthy = pmf.repeat(len(POWERS))
    return Alternatives(base.ravel(), own, np.ones_like(own), healthy, faulty.ravel())


def log_ratios(likelihoods: Floats) -> Floats:
    """By row and symbol: against the first row."""
    with np.errstate(divide="ignore"):
        logs = np.log(likelihoods)
    best = np.where(likelihoods.any(axis=0), logs.max(axis=0), 0.0)
    logs = np.where(likelihoods > 0, logs, best - FORBIDDEN)
    ratios: Floats = logs - logs[0]
    return ratios
