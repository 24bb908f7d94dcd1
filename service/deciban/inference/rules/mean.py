"""Is the average off? A failure rate against its limit, a payback, a die's luck.

*Higher* or *lower* when bets against the target have multiplied their wealth by 1/alpha, or by
2/alpha if both sides are asked about. *Within* when bets against the target plus the tolerance,
and against the target less it, have each reached 1/beta. A die can be within and far from fair.

>>> from deciban import Model, Tracker
>>> report = Tracker(Model.load("d6:mean")).throw("red", [6] * 20)
>>> report.verdict, report.throws
('higher', 16)
"""

import math
from collections.abc import Iterator

import numpy as np

from deciban.errors import InputError
from deciban.inference.arrays import Field, Floats, Ints, Mask, State, rounded_one
from deciban.inference.compiling import Lean
from deciban.inference.definition import (
    ByFace,
    Label,
    Number,
    Section,
    error_rates,
    in_order,
    number,
    pmf_of,
)
from deciban.inference.labels import Labels
from deciban.inference.reports import Report
from deciban.inference.rules.alternatives import Alternatives
from deciban.inference.rules.base import (
    INCONCLUSIVE,
    OPEN,
    REJECT,
    SLACK,
    STEP,
    Fields,
    Picture,
    Rule,
    Step,
    Truth,
    allowed,
)
from deciban.inference.rules.betting import average, log_gains
from deciban.inference.rules.sides import SIGNS, WORDS, SidedStop, verdicts_for
from deciban.words import figure


class MeanDefinition(Section, frozen=True):
    faces: list[Label]
    target: Number
    stop: SidedStop
    values: ByFace | None = None
    pmf: ByFace | str | None = None
    weights: ByFace | None = None
    aliases: dict[str, Label] = {}


class Mean(Rule):
    """Its tests are one against the target for each side, and then one against each edge."""

    Definition = MeanDefinition

    def __init__(self, definition: MeanDefinition, faces: Labels) -> None:
        super().__init__(definition, faces)
        stop, target = definition.stop, number("target", definition.target)
        self.values = self._values = values = _values(definition, faces)
        self._target, self._tolerance, self._signs = target, stop.tolerance, SIGNS[stop.side]
        self._side = stop.side
        self._alpha, self._beta = error_rates(stop.alpha, stop.beta)
        self.verdicts, self.upper = (
            verdicts_for(stop.side),
            math.log(len(self._signs) / self._alpha),
        )

        edges = _edges(values, target, stop)
        tests = [log_gains(values, target, stop.tolerance, sign) for sign in self._signs]
        tests += [log_gains(values, edge, stop.tolerance, -sign) for sign, edge in edges.items()]
        self._gains, self._firsts = np.hstack(tests), np.cumsum([0, *(t.shape[1] for t in tests)])
        bounds = [self.upper] * len(self._signs) + [-math.log(self._beta)] * len(edges)
        self._bounds = np.array(bounds) - SLACK
        self.own_fields = [
            Field("bets", "<f8", (self._gains.shape[1],)),
            Field("beaten", "?", (len(edges),)),
        ]

        shape, is_given = _shape(definition, faces, values)
        self._given_average = float(shape @ values) if is_given else None
        is_stated = is_given and abs(float(shape @ values) - target) < stop.tolerance / 100
        self.truths = [Truth("on target", _tilted(shape, values, target), stated=is_stated)]
        self.truths += [
            Truth(WORDS[sign], _tilted(shape, values, edge), 1 / len(edges), stated=False)
            for sign, edge in edges.items()
        ]
        self.alternatives = self._ways_to_go_wrong()
        self.likeliest = self._likeliest(edges)
        self.picture = Picture(subject=f"that the average is {self.suspicion}")
        self.effort = 1 + self._gains.shape[1] / 8

    @property
    def false_alarms(self) -> float:
        return self._alpha

    def stepper(self, state: State) -> Step:
        dice = state["ending"], state["throws"], state["counts"], state["bets"], state["beaten"]
        tests = self._gains, self._firsts, self._bounds, len(self._signs)
        return _step.given(dice, tests, (self.min_throws, self.max_throws), like=STEP)

    def refresh(self, state: State) -> None:
        state["bets"], sides = state["counts"] @ self._gains, len(self._signs)
        state["beaten"] |= (self._wealth(state) >= self._bounds)[:, sides:]

    def judge(self, state: State) -> Ints:
        wealth, sides = self._wealth(state), len(self._signs)
        against, is_inside = wealth[:, :sides], (wealth >= self._bounds)[:, sides:].all(axis=1)
        ends = [(against.max(axis=1) >= self._bounds[0]) & ~is_inside, state["beaten"].all(axis=1)]
        return np.select(ends, [1 + against.argmax(axis=1), REJECT], OPEN)

    def log_odds(self, state: State) -> Floats:
        log_odds: Floats = self._wealth(state)[:, : len(self._signs)].max(axis=1)
        return log_odds

    def report_fields(self, die: State) -> Fields:
        [wealth], sides = self._wealth(die), len(self._signs)
        left = (wealth / self._bounds)[sides:][~die["beaten"][0]].tolist()
        return {
            "log_odds": rounded_one(max(wealth.tolist()[:sides])),
            "cleared": rounded_one(max(min([1, *left]), 0)),
            "estimate": average(die["counts"][0], self._values),
        }

    @property
    def suspicion(self) -> str:
        return " or ".join(self.verdicts[1:])

    def measure(self, pmfs: Floats) -> tuple[str, Floats]:
        return "True average", pmfs @ self._values

    def meaning(self, report: Report) -> Iterator[str]:
        target = self._figure(self._target)
        if estimate := report.estimate:
            value, low, high = map(self._figure, (estimate.value, estimate.low, estimate.high))
            yield (
                f"Its average over {report.throws:,} throws is {value}, against a target of "
                f"{target}. The true one is from {low} to {high} (95% sure)."
            )
        if report.code > 0:
            yield f"One on target gets this verdict at most 1 time in {1 / self._alpha:,.0f}."
        elif report.code < 0:
            way = "away from" if self._side == "both" else self._side
            yield (
                f"It is not as much as {figure(self._tolerance)} {way} the target. One that far "
                f"off gets this verdict at most 1 time in {1 / self._beta:,.0f}."
            )
        if len(self.faces) > 2 and report.code < 1:
            yield "This tests the average alone. A die can be right on average and still be loaded."

    def progress(self, report: Report) -> str:
        so_far = f"; average {self._figure(report.estimate.value)}" if report.estimate else ""
        return f"{so_far}; {report.cleared:.0%} of the way to within"

    def bias(self, report: Report) -> str | None:
        if not (found := report.estimate):
            return None
        return f"its average is {self._figure(found.value)}, not {self._figure(self._target)}"

    def ways_to_clear(self, report: Report) -> tuple[Floats, Floats]:
        """Each edge falls to its best bet."""
        counts, steps, distances = np.array(list(report.counts.values())), [], []
        for gains in np.split(self._gains, self._firsts[1:-1], axis=1)[len(self._signs) :]:
            steps.append(-gains[:, (self.healthy @ gains).argmax()])
            distances.append(steps[-1] @ counts + math.log(gains.shape[1] ** 0.5 / self._beta))
        return np.array(steps), np.array(distances)

    def plan_notes(self) -> Iterator[str]:
        yield allowed(self._alpha, self._beta)
        yield f"The others are just at the tolerance: {figure(self._tolerance)} off the target."
        if self._given_average is not None and not self.truths[0].stated:
            yield (
                f"The model's own chances average {self._figure(self._given_average)}, which is "
                "not the target, so these rows are of the nearest that do. Add them with --true."
            )
        elif not self.truths[0].stated and len(self.faces) > 2:
            yield "The throws needed depend on how the values spread. Give a `pmf`, or --true."

    def _figure(self, value: float) -> str:
        """With enough digits to tell it from a value one tolerance away."""
        if self._tolerance >= abs(value) / 100:
            return figure(value)
        return f"{value:,.{max(0, 1 - math.floor(math.log10(self._tolerance)))}f}"

    def _wealth(self, state: State) -> Floats:
        """By die and test, as a log."""
        sums = np.logaddexp.reduceat(state["bets"], self._firsts[:-1], axis=1)
        wealth: Floats = sums - np.log(np.diff(self._firsts))
        return wealth

    def _ways_to_go_wrong(self) -> Alternatives:
        """The bets against the target."""
        own = self._gains[:, : self._firsts[len(self._signs)]].copy()
        signs = np.repeat(self._signs, np.diff(self._firsts)[: len(self._signs)])
        scores = np.outer(self._values, np.ones(len(signs)))
        means = np.full(len(signs), self._target), self._target + signs * self._tolerance

        def gist(_: int, counts: Floats) -> str:
            mean = float(counts @ self._values) / max(counts.sum(), 1)
            return f"average {figure(mean)}, not {self._figure(self._target)}"

        return Alternatives(np.zeros(len(signs)), own, scores, *means, gist=gist)

    def _likeliest(self, edges: dict[int, float]) -> Floats:
        """As often as the face can come up, if all the others lie at the far end."""
        values, most = self._values, np.ones(len(self._values))
        for sign, edge in edges.items():
            distances = sign * values - (sign * values).min()
            most = np.minimum(most, (sign * edge - (sign * values).min()) / distances.clip(1e-300))
        return most


@Lean
def _step(
    dice: tuple[Ints, Ints, Ints, Floats, Mask],
    tests: tuple[Floats, Ints, Floats, int],
    limits: tuple[int, int],
    rows: Ints,
    symbols: Ints,
    start: int,
    trail: Floats,
) -> int:
    endings, throws, counts, bets, beaten = dice
    gains, firsts, bounds, sides = tests
    min_throws, max_throws = limits
    for place in range(start, len(symbols)):
        row, face = np.uint64(rows[place]), symbols[place]
        if endings[row] != OPEN:
            continue
        counts[row, face] += 1
        throws[row] += 1
        ending, log_odds, is_within, is_inside = OPEN, -np.inf, True, True
        for test in range(len(bounds)):
            wealth = -np.inf
            for bet in range(firsts[test], firsts[test + 1]):
                bets[row, bet] += gains[face, bet]
                wealth = max(wealth, bets[row, bet])
            if wealth >= bounds[test] or len(trail):  # Below that, the best bet is answer enough.
                total = 0.0
                for bet in range(firsts[test], firsts[test + 1]):
                    total += math.exp(bets[row, bet] - wealth)
                wealth += math.log(total / (firsts[test + 1] - firsts[test]))
            if test >= sides:
                beaten[row, test - sides] |= wealth >= bounds[test]
                is_within &= beaten[row, test - sides]
                is_inside &= wealth >= bounds[test]
            elif wealth > log_odds:
                ending, log_odds = (1 + test if wealth >= bounds[test] else OPEN), wealth
        if len(trail):
            trail[place] = log_odds
        if throws[row] >= min_throws and (ending or is_within):
            endings[row] = ending if ending and not is_inside else REJECT
        elif throws[row] >= max_throws:
            endings[row] = INCONCLUSIVE
        if endings[row] != OPEN:
            return place
    return len(symbols)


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
