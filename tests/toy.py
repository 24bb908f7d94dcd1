"""A kind of test that the package has never heard of."""

import math
from typing import NamedTuple

import numpy as np

from deciban.inference.compiler import compiled_methods
from deciban.inference.definition import Label, Section, Stop
from deciban.inference.driver import Look
from deciban.inference.rules.base import Bounds, FaceRule, Sample, Scenario, Verdicts


class HalvesStop(Stop, frozen=True):
    alpha: float
    beta: float


class HalvesDefinition(Section, frozen=True):
    faces: list[Label]
    odds: float
    stop: HalvesStop


@compiled_methods
class HalvesTest(NamedTuple):
    counts: np.ndarray
    steps: np.ndarray
    lower: float
    upper: float

    def take(self, row, symbol):
        return True

    def take_block(self, row, counts):
        pass

    def look(self, row):
        log_odds = 0.0
        for face, count in enumerate(self.counts[row]):
            log_odds += count * self.steps[face]
        return Look(log_odds, int(log_odds >= self.upper), log_odds <= self.lower, False, 0.0)


class Halves(FaceRule):
    """Do the later half of the faces come up `odds` times as often as the earlier, or as seldom?"""

    Definition = HalvesDefinition
    verdicts = Verdicts(["bottom-heavy", "top-heavy"])

    def __init__(self, definition, faces):
        self.sample = Sample(faces)
        self.bounds = Bounds(-math.log(definition.stop.alpha), math.log(definition.stop.beta))
        weights = np.where(np.arange(len(faces)) < len(faces) / 2, 1, definition.odds)
        top = weights / weights.sum()
        self.scenarios = [Scenario("bottom-heavy", top[::-1].copy()), Scenario("top-heavy", top)]
        self._steps = np.log(top / top[::-1])

    def test(self, state):
        return HalvesTest(state["counts"], self._steps, self.bounds.lower, self.bounds.upper)
