"""Which of many dice are off? The e-BH procedure of Wang and Ramdas (2022).

Of K dice it names the largest number k whose e-values are all at least K/(k fdr). On average at
most `fdr` of those are false. That holds whenever one asks, since each e-value is the die's present
one, over all its throws, and never its highest.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from deciban.errors import InputError, shown
from deciban.tracking.standings import Standings


class Candidates(NamedTuple):
    dice: int
    """How many were looked at."""
    evidence: dict[str, float]
    """As logs, of those that have enough to be on a list."""


def checked_fdr(fdr: object) -> float:
    if isinstance(fdr, bool) or not isinstance(fdr, int | float) or not 0 < fdr < 1:
        raise InputError(f"fdr is {shown(fdr)}; it must be above 0 and below 1, such as 0.05.")
    return float(fdr)


def candidates_in(page: Standings, fdr: float) -> Candidates:
    logs = page.log_evidence
    places = np.flatnonzero(logs >= -math.log(fdr)).tolist()
    return Candidates(len(logs), {page.names[place]: logs.item(place) for place in places})


def shortlisted(pages: Iterable[Candidates], fdr: float) -> list[str]:
    """The strongest first."""
    dice, evidence = 0, dict[str, float]()
    for page in pages:
        dice += page.dice
        evidence |= page.evidence
    ranked = sorted(evidence, key=lambda name: (-evidence[name], name))
    enough = [k for k, name in enumerate(ranked, 1) if evidence[name] >= math.log(dice / k / fdr)]
    return ranked[: max(enough, default=0)]
