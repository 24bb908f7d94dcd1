"""Simulated dice of numbers, from a spread or from someone's own values."""

import math
from statistics import NormalDist
from typing import Self

import numpy as np

from deciban.errors import InputError
from deciban.inference.arrays import NO_THROWS, Floats, Ints, fresh_state
from deciban.inference.definition import SIGNS
from deciban.inference.driver import OPEN, REJECT, TURN_DUE
from deciban.inference.models.model import Model
from deciban.inference.numbers import loop
from deciban.inference.planning.simulation import Played
from deciban.inference.watches.alerts import alert_fields

POINTS = 20_000
FEWEST_VALUES = 30
FEWEST_DICE, MOST_DICE = 20, 2_000


class Population:
    """A *truth* is what `estimate` is of: a mean, a ratio of means, or their difference."""

    def __init__(self, model: Model, values: Floats, origin: str) -> None:
        self.question = question = model.number_rule.question
        self.origin, self._arms = origin, len(model.arms or "1")
        self._values = values if model.arms else values - values.mean()
        if not np.ptp(values):
            raise InputError("the values never vary, so they say nothing of a spread.")
        if question.is_relative and abs(values.mean()) < 1e-9 * values.std():
            raise InputError("a tolerance is a share of the mean, which is 0 here. Use a margin.")

    @classmethod
    def of_values(cls, model: Model, values: Floats) -> Self:
        if len(values) < FEWEST_VALUES:
            raise InputError(f"--values needs {FEWEST_VALUES} or more, and has {len(values)}.")
        origin = f"drawn at random from the {len(values):,} given, whose sd is {values.std():.4g}"
        if np.ptp(values) and np.corrcoef(values[1:], values[:-1])[0, 1] > 3 / math.sqrt(
            len(values)
        ):
            origin += ". In their own order they drift or have memory, which will take more"
        return cls(model, values, origin)

    @classmethod
    def of_spread(cls, model: Model, sd: float, mean: float | None) -> Self:
        """Normal; or, for quantiles, lognormal."""
        question = model.number_rule.question
        if not 0 < sd < 1e100 or not abs(mean or 0) < 1e100:
            raise InputError("--sd must be above 0, and --mean a number.")
        if not question.arms and mean is not None:
            raise InputError("a healthy die has the model's target. For another mean, give --true.")
        if question.is_relative and not (mean and (mean > 0 or not question.quantiles)):
            raise InputError("the tolerance is a share of the first arm's mean. Give it as --mean.")
        normal = np.array([NormalDist().inv_cdf((at + 0.5) / POINTS) for at in range(POINTS)])
        if not (question.quantiles and mean):
            return cls(model, (mean or 0) + sd * normal, f"normal, with an sd of {sd:g}")
        variance = math.log1p((sd / mean) ** 2)
        values = mean * np.exp(math.sqrt(variance) * normal - variance / 2)
        return cls(model, values, f"lognormal, with a mean of {mean:g} and an sd of {sd:g}")

    @property
    def truths(self) -> list[float]:
        """Of the model's scenarios: healthy, and then just at the tolerance."""
        question = self.question
        edges = [question.healthy + sign * question.tolerance for sign in SIGNS[question.side]]
        if question.quantiles:
            edges = [(1 + question.tolerance) ** sign for sign in SIGNS[question.side]]
        return [question.healthy, *edges]

    def draw(self, truth: float, count: int, random: np.random.Generator) -> tuple[Ints, Floats]:
        """Arms, which come in turn, and values. Only the last arm is off."""
        each = -(-count // self._arms)
        values = random.choice(self._values, (self._arms, each))
        values[-1] = values[-1] * truth if self.question.is_relative else values[-1] + truth
        arms = np.resize(np.arange(self._arms, dtype=np.uint16), count)
        return arms, values.T.ravel()[:count]


class Trial:
    """One die after another, under the model's own loop."""

    def __init__(self, model: Model, population: Population, random: np.random.Generator) -> None:
        self._population, self._random = population, random
        self._state = fresh_state([*model.fields, *alert_fields(model.rule.sample.symbols)], 2)
        rounds = model.number_rule.rounds(self._state, model.watch)._replace(repeats=False)
        self._run = loop.run.given(rounds, like=(*NO_THROWS, np.empty(0), np.empty(0), 0))

    def play(self, truth: float, budget: float) -> Played:
        """As many rounds as the budget, in values, pays for."""
        endings, throws, work = list[int](), list[int](), 0
        while len(endings) < FEWEST_DICE or (work < budget and len(endings) < MOST_DICE):
            self._state[0] = self._state[1]
            work += 1_000 + self._until(truth, int(budget / FEWEST_DICE), is_for_a_turn=False)
            endings.append(int(self._state["ending"][0]))
            throws.append(int(self._state["throws"][0]))
        return Played(np.array(endings), np.array(throws), work, np.empty(0, int), np.empty(0))

    def delay(self, truth: float, longest: int) -> int | None:
        """Until a cleared die that turns into this raises `changed`. None if it was not cleared."""
        self._state[0] = self._state[1]
        self._until(self._population.truths[0], longest, is_for_a_turn=False)
        if self._state["ending"][0] != REJECT:
            return None
        return self._until(truth, longest, is_for_a_turn=True)

    def _until(self, truth: float, most: int, *, is_for_a_turn: bool) -> int:
        """Returns how many values it took."""
        done = 0
        while done < most:
            count = 2 * min(128 + done // 8, (most - done + 1) // 2)
            arms, values = self._population.draw(truth, count, self._random)
            rows, place = np.zeros(count, np.int64), 0
            while place < count:
                place, why, _ = self._run(rows, arms, values, np.empty(0), place)
                if why & TURN_DUE if is_for_a_turn else self._state["ending"][0] != OPEN:
                    return done + place + 1
                place += 1
            done += count
        return most
