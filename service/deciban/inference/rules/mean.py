"""Is the average off? A failure rate against its limit, a payback, a die's luck.

*Higher* or *lower* when bets against the target have multiplied their wealth by 1/alpha, or by
2/alpha if both sides are asked about. *Within* when bets against the target plus the tolerance,
and against the target less it, have each reached 1/beta. A die can be within and far from fair.

If the mean is at most m, no stake on "above m" gains on average, whatever the shape of the values.
So by Ville's inequality, a wealth that is spread over several stakes ever grows x times with
probability at most 1/x.

>>> from deciban import Model, Tracker
>>> report = Tracker(Model.load("d6:mean")).throw("red", [6] * 20)
>>> report.verdict, report.throws
('higher', 16)
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from deciban.errors import InputError
from deciban.inference.arrays import Field, Floats, Ints, Mask, State, as_index, rounded_one
from deciban.inference.compiler import compiled_methods
from deciban.inference.definition import (
    SIGNS,
    WORDS,
    ByFace,
    Label,
    Number,
    Section,
    SidedStop,
    error_rates,
    in_order,
    number,
    pmf_of,
)
from deciban.inference.driver import OPEN, SLACK, Look
from deciban.inference.intervals import MISS, average, least_mean, significant
from deciban.inference.labels import Labels
from deciban.inference.reports import Estimate, Report
from deciban.inference.rules.base import (
    Bounds,
    Explanation,
    FaceRule,
    Fields,
    Planning,
    Sample,
    Scenario,
    Verdicts,
    allowed,
)
from deciban.inference.rules.series import MeanSeries
from deciban.inference.watches.alternatives import Alternatives
from deciban.inference.watches.base import Watch
from deciban.inference.watches.faces import FaceWatch
from deciban.words import figure

LARGEST_STAKE = 0.75


class MeanDefinition(Section, frozen=True):
    faces: list[Label]
    target: Number
    stop: SidedStop
    values: ByFace | None = None
    pmf: ByFace | str | None = None
    weights: ByFace | None = None
    aliases: dict[str, Label] = {}


@compiled_methods
class MeanTest(NamedTuple):
    """It has one purse of bets against the target for each side, and then one for each edge."""

    counts: Ints
    bets: Floats
    """The log of each one's wealth."""
    beaten: Mask
    """By edge."""
    gains: Floats
    """By face and bet."""
    firsts: Ints
    """Where each purse's bets begin, and where the last one's end."""
    bounds: Floats
    sides: int

    def take(self, row: int, symbol: int) -> bool:
        is_near, is_within = False, True
        for purse in range(len(self.bounds)):
            best = -np.inf  # A purse has at most the wealth of its best bet.
            for bet in range(as_index(self.firsts[purse]), as_index(self.firsts[purse + 1])):
                self.bets[row, bet] += self.gains[symbol, bet]
                best = max(best, self.bets[row, bet])
            if purse < self.sides or not self.beaten[row, purse - self.sides]:
                is_near |= best >= self.bounds[purse]
                is_within &= purse < self.sides
        return is_near or is_within

    def take_block(self, row: int, counts: Ints) -> None:
        self.bets[row, :] = 0
        for face, count in enumerate(self.counts[row]):
            for bet in range(self.gains.shape[1]):
                self.bets[row, bet] += count * self.gains[face, bet]

    def look(self, row: int) -> Look:
        log_odds, finding = -np.inf, OPEN
        for side in range(self.sides):
            wealth = self.wealth(row, side)
            if wealth > log_odds:
                log_odds, finding = wealth, (1 + side if wealth >= self.bounds[side] else OPEN)
        is_within, is_inside, cleared = True, True, 1.0
        for edge in range(self.beaten.shape[1]):
            wealth, bound = self.wealth(row, self.sides + edge), self.bounds[self.sides + edge]
            self.beaten[row, edge] |= wealth >= bound
            is_inside &= wealth >= bound
            if not self.beaten[row, edge]:
                is_within, cleared = False, min(cleared, max(wealth / bound, 0.0))
        return Look(log_odds, finding, is_within, is_inside, cleared)

    def wealth(self, row: int, purse: int) -> float:
        """As a log."""
        bets = self.bets[row, self.firsts[purse] : self.firsts[purse + 1]]
        best, total = -np.inf, 0.0
        for bet in bets:
            best = max(best, bet)
        for bet in bets:
            total += math.exp(bet - best)
        return best + math.log(total / len(bets))


class Mean(FaceRule):
    Definition = MeanDefinition

    def __init__(self, definition: MeanDefinition, faces: Labels) -> None:
        stop, target = definition.stop, number("target", definition.target)
        self._values = values = _values(definition, faces)
        self._target, self._stop, self._signs = target, stop, SIGNS[stop.side]
        error_rates(stop.alpha, stop.beta)
        edges = _edges(values, target, stop)
        self._purses = [_gains(values, target, stop.tolerance, sign) for sign in self._signs]
        self._purses += [_gains(values, at, stop.tolerance, -sign) for sign, at in edges.items()]

        self.sample = Sample(faces, values=values, likeliest=_likeliest(values, edges))
        self.bounds = Bounds(math.log(len(self._signs) / stop.alpha), sides=len(self._signs))
        self.verdicts, self.series = Verdicts.of_sides(stop.side), MeanSeries(values, target)
        self.fields = [
            Field("bets", "<f8", (sum(purse.shape[1] for purse in self._purses),)),
            Field("beaten", "?", (len(edges),)),
        ]
        shape, is_given = _shape(definition, faces, values)
        given = float(shape @ values) if is_given else None
        is_stated = given is not None and abs(given - target) < stop.tolerance / 100
        self.scenarios = [Scenario("on target", _tilted(shape, values, target), stated=is_stated)]
        self.scenarios += [
            Scenario(WORDS[sign], _tilted(shape, values, edge), 1 / len(edges), stated=False)
            for sign, edge in edges.items()
        ]
        self.planning = Planning(
            effort=1 + self.fields[0].shape[0] / 8,
            notes=list(self._plan_notes(given, is_stated)),
            measure=("True average", values),
            ways_to_clear=self._ways_to_clear,
        )

    def test(self, state: State) -> MeanTest:
        sides, edges = len(self._signs), len(self._purses) - len(self._signs)
        bounds = [self.bounds.upper] * sides + [-math.log(self._stop.beta)] * edges
        return MeanTest(
            counts=state["counts"],
            bets=state["bets"],
            beaten=state["beaten"],
            gains=np.hstack(self._purses),
            firsts=np.cumsum([0, *(purse.shape[1] for purse in self._purses)]),
            bounds=np.array(bounds) - SLACK,
            sides=sides,
        )

    def report_fields(self, test: MeanTest, row: int, log_odds: float, cleared: float) -> Fields:
        estimate = average(test.counts[row], self._values)
        if estimate and log_odds >= self.bounds.upper - SLACK:
            estimate = self._by_its_own_test(estimate, test.counts[row])
        return {"cleared": rounded_one(cleared), "estimate": estimate}

    def watch(self, false_alarm_every: float) -> Watch:
        """Its alternatives are the bets against the target."""
        purses = self._purses[: len(self._signs)]
        signs = np.repeat(self._signs, [purse.shape[1] for purse in purses])

        def gist(_: int, counts: Floats) -> str:
            mean = float(counts @ self._values) / max(counts.sum(), 1)
            return f"average {figure(mean)}, not {self._figure(self._target)}"

        faults = Alternatives(
            base=np.zeros(len(signs)),
            own=np.hstack(purses),
            scores=np.outer(self._values, np.ones(len(signs))),
            healthy=np.full(len(signs), self._target),
            faulty=self._target + signs * self._stop.tolerance,
            gist=gist,
        )
        healthy = self.scenarios[0]
        return FaceWatch(false_alarm_every, faults, self.sample.faces, healthy.pmf, healthy.stated)

    def explain(self, report: Report | None) -> Explanation:
        explanation = super().explain(report)
        explanation.subject = f"that the average is {self.verdicts.suspicion}"
        if report is None:
            return explanation
        explanation.meaning = list(self._meaning(report))
        if report.estimate:
            so_far = self._figure(report.estimate.value)
            explanation.progress = f"; average {so_far}"
            explanation.bias = f"its average is {so_far}, not {self._figure(self._target)}"
        explanation.progress += f"; {report.cleared:.0%} of the way to within"
        return explanation

    def _by_its_own_test(self, estimate: Estimate, counts: Ints) -> Estimate:
        """A finding's interval ends, towards the target, where its own bets stop winning."""
        sign = 1 if estimate.value > self._target else -1
        stakes = np.array(_stakes(sign * (self._values - self._target), self._stop.tolerance))
        goal = min(math.exp(self.bounds.upper - SLACK), 2 / MISS)
        parts = np.full(len(stakes), 1 / len(stakes))
        end = sign * least_mean(counts, sign * self._values, stakes, parts, goal)
        return msgspec.structs.replace(
            estimate, **{"low" if sign > 0 else "high": significant(end)}
        )

    def _meaning(self, report: Report) -> Iterator[str]:
        stop, target = self._stop, self._figure(self._target)
        if estimate := report.estimate:
            value, low, high = map(self._figure, (estimate.value, estimate.low, estimate.high))
            yield (
                f"Its average over {report.throws:,} throws is {value}, against a target of "
                f"{target}. The true one is from {low} to {high} (95% sure)."
            )
        if report.code > 0:
            yield f"One on target gets this verdict at most 1 time in {1 / stop.alpha:,.0f}."
        elif report.code < 0:
            way = "away from" if stop.side == "both" else stop.side
            yield (
                f"It is not as much as {figure(stop.tolerance)} {way} the target. One that far "
                f"off gets this verdict at most 1 time in {1 / stop.beta:,.0f}."
            )
        if len(self._values) > 2 and report.code < 1:
            yield "This tests the average alone. A die can be right on average and still be loaded."

    def _ways_to_clear(self, report: Report) -> tuple[Floats, Floats]:
        """Each edge falls to its best bet."""
        counts, steps, distances = np.array(list(report.counts.values())), [], []
        for gains in self._purses[len(self._signs) :]:
            steps.append(-gains[:, (self.scenarios[0].pmf @ gains).argmax()])
            distances.append(steps[-1] @ counts + math.log(gains.shape[1] ** 0.5 / self._stop.beta))
        return np.array(steps), np.array(distances)

    def _plan_notes(self, given: float | None, is_stated: bool) -> Iterator[str]:
        stop = self._stop
        yield allowed(stop.alpha, stop.beta)
        yield f"The others are just at the tolerance: {figure(stop.tolerance)} off the target."
        if given is not None and not is_stated:
            yield (
                f"The model's own chances average {self._figure(given)}, which is "
                "not the target, so these rows are of the nearest that do. Add them with --true."
            )
        elif not is_stated and len(self._values) > 2:
            yield "The throws needed depend on how the values spread. Give a `pmf`, or --true."

    def _figure(self, value: float) -> str:
        """With enough digits to tell it from a value one tolerance away."""
        if self._stop.tolerance >= abs(value) / 100:
            return figure(value)
        return f"{value:,.{max(0, 1 - math.floor(math.log10(self._stop.tolerance)))}f}"


def _gains(values: Floats, mean: float, tolerance: float, sign: int) -> Floats:
    """By face and stake, of the bets that the true mean is above `mean`; with sign -1, below."""
    excess = sign * (values - mean)
    gains: Floats = np.log1p(np.outer(excess / -excess.min(), _stakes(excess, tolerance)))
    return gains


def _stakes(excess: Floats, tolerance: float) -> list[float]:
    stakes = [tolerance / excess.max()]
    while stakes[-1] < LARGEST_STAKE:
        stakes.append(2 * stakes[-1])
    return [*stakes[:-1], LARGEST_STAKE]


def _likeliest(values: Floats, edges: dict[int, float]) -> Floats:
    """As often as each face can come up, if all the others lie at the far end."""
    most = np.ones(len(values))
    for sign, edge in edges.items():
        far_end = (sign * values).min()
        most = np.minimum(most, (sign * edge - far_end) / (sign * values - far_end).clip(1e-300))
    return most


def _values(definition: MeanDefinition, faces: Labels) -> Floats:
    if definition.values is None and faces.values is None:
        raise InputError("values is missing. Give a number for each face, such as [0, 1].")
    given = in_order("values", definition.values or faces.values, faces)
    if len(given) != len(faces):
        raise InputError(f"values has {len(given)} entries; it needs {len(faces)}.")
    return np.array([number("values", each) for each in given])


def _edges(values: Floats, target: float, stop: SidedStop) -> dict[int, float]:
    """By sign: the means at the tolerance, if the values allow them."""
    least, most = values.min(), values.max()
    if not least < target < most or most - least > 1e100:
        raise InputError(f"target must lie strictly between the values, {least:g} and {most:g}.")
    hair = 1e-9 * (most - least)
    if not 10 * hair <= stop.tolerance:
        raise InputError(
            f"stop.tolerance is in the units of the values, and at least {10 * hair:g}."
        )
    edges = {sign: target + sign * stop.tolerance for sign in SIGNS[stop.side]}
    edges = {sign: at for sign, at in edges.items() if least - hair <= at <= most + hair}
    if not edges:
        raise InputError("stop.tolerance is so wide that every die would be within it.")
    return {sign: min(max(at, least + hair), most - hair) for sign, at in edges.items()}


def _shape(definition: MeanDefinition, faces: Labels, values: Floats) -> tuple[Floats, bool]:
    """The pmf that plans suppose, and whether the model gives it."""
    if definition.pmf is not None or definition.weights is not None:
        return pmf_of("", definition.pmf, definition.weights, faces), True
    gaps = np.diff(np.sort(values))
    is_extreme = (values == values.min()) | (values == values.max())  # The slowest to judge.
    weights = np.ones(len(values)) if np.allclose(gaps, gaps[0]) else is_extreme + 1e-9
    return weights / weights.sum(), False


def _tilted(pmf: Floats, values: Floats, mean: float) -> Floats:
    """The nearest pmf that has a given mean."""
    leans = (values - mean) / np.ptp(values)
    logs, low, high = np.log(pmf.clip(1e-300)), -1e6, 1e6
    for _ in range(70):
        weights = logs + (low + high) / 2 * leans
        weights = np.exp(weights - weights.max())
        low, high = ((low + high) / 2, high) if weights @ leans < 0 else (low, (low + high) / 2)
    tilted: Floats = weights / weights.sum()
    return tilted
