"""The test of fit. What costs a pass over all the faces is put off for as long as it can be."""

import math
from typing import NamedTuple

import numpy as np

from deciban.inference.arrays import Floats, Ints, Mask, State
from deciban.inference.compiler import compiled_methods
from deciban.inference.driver import OPEN, SLACK, Look
from deciban.inference.intervals import log_rising
from deciban.inference.rules.edges import LOW, Edges
from deciban.inference.watches.alternatives import FORBIDDEN, POWERS

PRIOR = np.dtype([("weight", "<f8"), ("part", "<f8"), ("is_paired", "?")], align=True)
"""A Dirichlet prior: its total weight, its part of the mixture, and whether it is on pairs."""
RANGE = 200.0
RISING = int((POWERS > 0).sum())
"""The multipliers that come first, whose ratios rise when their face comes up."""


@compiled_methods
class FitTest(NamedTuple):
    """The evidence is a mixture of some priors, and of the dice that have one face off."""

    throws: Ints
    counts: Ints
    factors: Floats
    gains: Floats
    """A prior's Bayes factor is exp(factor) x gain. Logs are slow, so all of it is in the gain
    while that is below `largest_gain`."""
    ruled_out: Mask
    next_look: Ints
    """The first throw at which the edges need a survey."""
    next_weighing: Ints
    """The first at which a face's part could be at the bound without that face coming up."""
    pmf: Floats
    priors: State
    on_own: Floats
    """By face and multiplier: what a throw of that face adds to the log ratio."""
    on_any: Floats
    """And what every throw adds."""
    part: float
    """Of the mixture, for each of those."""
    edges: Edges
    upper: float
    largest_gain: float

    def take(self, row: int, symbol: int) -> bool:
        throws, hits = self.throws[row], self.counts[row, symbol]

        # A mixture is at most its largest part. Other faces' parts can rise only at a known pace.
        is_near = self.move_priors(row, symbol) >= self.upper
        is_rising = throws >= self.next_weighing[row]
        if self.on_own.size:
            for each in range(RISING):
                is_rising |= self.one_face(symbol, each, hits, throws) >= self.upper
        if is_rising:
            wait = self.wait_for_a_face(row)
            self.next_weighing[row] = throws + wait
            is_near |= wait == 1
        may_end = is_near and self.evidence(row, self.upper - 3) >= self.upper

        # A low edge falls only when its face comes up, and a high edge at a known pace.
        is_due = throws >= self.next_look[row]
        if not (self.edges.together or self.ruled_out[row, LOW, symbol]):
            is_due |= self.edges.ratio(LOW, symbol, hits, throws) <= self.edges.bound + SLACK
        if is_due:
            survey = self.edges.survey(self.ruled_out[row], self.counts[row], throws)
            self.next_look[row] = throws + survey.wait
            may_end |= survey.are_ruled_out
        return may_end or not self.pmf[symbol]

    def take_block(self, row: int, counts: Ints) -> None:
        for place, prior in enumerate(self.priors):
            factor = -log_rising(prior["weight"], self.throws[row])
            for face in range(len(self.pmf)):
                if prior["is_paired"] and face > len(self.pmf) - 1 - face:
                    break
                hits, chance = self.group_of(row, face, prior["is_paired"])
                if chance:
                    factor += log_rising(prior["weight"] * chance, hits) - hits * math.log(chance)
            if self.is_disproved(row):
                factor = max(factor, -FORBIDDEN / 2) + FORBIDDEN
            self.factors[row, place], self.gains[row, place] = factor, 1.0
        self.next_look[row] = self.next_weighing[row] = 0

    def look(self, row: int) -> Look:
        survey = self.edges.survey(self.ruled_out[row], self.counts[row], self.throws[row])
        log_odds, is_disproved = self.evidence(row, -np.inf), self.is_disproved(row)
        finding = 1 if is_disproved or log_odds >= self.upper else OPEN
        is_inside = survey.is_inside and not is_disproved
        return Look(log_odds, finding, survey.are_ruled_out, is_inside, survey.cleared)

    def move_priors(self, row: int, face: int) -> float:
        """Returns the largest Bayes factor that is kept as a log."""
        largest, before = -np.inf, self.throws[row] - 1
        alone = (self.counts[row, face] - 1) / self.pmf[face] if self.pmf[face] else 0.0
        for place in range(len(self.priors)):
            weight, factor, pace = self.priors[place]["weight"], self.factors[row, place], alone
            if self.pmf[face]:
                if self.priors[place]["is_paired"]:
                    hits, chance = self.group_of(row, face, True)
                    pace = (hits - 1) / chance
                ratio = (weight + pace) / (weight + before)
                gain = self.gains[row, place] * ratio
                if (factor == 0) & (math.exp(-RANGE) < gain) & (gain < self.largest_gain):
                    self.gains[row, place] = gain
                    continue
                factor = factor + math.log(self.gains[row, place]) + math.log(ratio)
            else:
                factor = max(factor + math.log(self.gains[row, place]), -FORBIDDEN / 2) + FORBIDDEN
            self.factors[row, place], self.gains[row, place] = factor, 1.0
            largest = max(largest, factor)
        return largest

    def group_of(self, row: int, face: int, is_paired: bool) -> tuple[int, float]:
        """The count and the chance of a face, or of it and its opposite."""
        hits, chance, opposite = self.counts[row, face], self.pmf[face], len(self.pmf) - 1 - face
        if is_paired and opposite != face:
            return hits + self.counts[row, opposite], chance + self.pmf[opposite]
        return hits, chance

    def is_disproved(self, row: int) -> bool:
        """Whether a face has come up that a fair die never shows."""
        shown = 0
        for face in range(len(self.pmf)):
            if not self.pmf[face]:
                shown += self.counts[row, face]
        return shown > 0

    def one_face(self, face: int, multiplier: int, hits: int, throws: int) -> float:
        return float(hits * self.on_own[face, multiplier] + throws * self.on_any[face, multiplier])

    def evidence(self, row: int, floor: float) -> float:
        """As a log, with any part that is under `floor` counted as if it were there."""
        top, throws = floor, self.throws[row]
        for place in range(len(self.priors)):
            top = max(top, self.factors[row, place] + math.log(self.gains[row, place]))
        for face, hits in enumerate(self.counts[row]):
            for each in range(self.on_own.shape[1]):
                top = max(top, self.one_face(face, each, hits, throws))
        total, floor = 0.0, max(floor, top - 40)  # Anything less is lost in rounding.
        least = math.exp(floor - top)
        for place in range(len(self.priors)):
            factor = self.factors[row, place] + math.log(self.gains[row, place])
            total += self.priors[place]["part"] * math.exp(max(factor, floor) - top)
        for face, hits in enumerate(self.counts[row]):
            for each in range(self.on_own.shape[1]):
                ratio = self.one_face(face, each, hits, throws)
                total += self.part * (math.exp(ratio - top) if ratio > floor else least)
        return top + math.log(total)

    def wait_for_a_face(self, row: int) -> int:
        soonest = 1e15
        for face, hits in enumerate(self.counts[row]):
            for each in range(self.on_own.shape[1]):
                gap = self.upper - self.one_face(face, each, hits, self.throws[row])
                if gap <= 0:
                    return 1
                if self.on_any[face, each] > 0:
                    soonest = min(soonest, gap / self.on_any[face, each])
        return max(1, int(soonest))
