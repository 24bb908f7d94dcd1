"""Do two arms differ? A canary against its baseline, with neither rate known.

Each block of throws gives a likelihood ratio that depends on the odds ratio alone. *Higher* or
*lower* when the mean of their products, over odds ratios of 1, 2 and 4 times the tolerance, reaches
1/alpha. *Within* when the product at each edge of the tolerance has fallen to beta; or, if the
model says what is `negligible`, when the second arm's own share is shown to be below that.

>>> from deciban import Model, Tracker
>>> stop = {"tolerance": 0.2, "alpha": 0.05, "beta": 0.05}
>>> tables = {"kind": "compare", "faces": ["ok", "error"], "event": "error", "arms": ["a", "b"]}
>>> tracker = Tracker(Model.from_dict("release", tables | {"stop": stop}))
>>> tracker.tally("42", {"ok": 90, "error": 10}, arm="a").verdict
'undecided'
>>> tracker.tally("42", {"ok": 70, "error": 30}, arm="b").verdict
'higher'
"""

import math
from collections.abc import Iterator
from typing import Annotated, NamedTuple

import msgspec
import numpy as np

from deciban.errors import InputError, shown
from deciban.inference import odds_ratio
from deciban.inference.arrays import Field, Floats, Ints, Mask, State, rounded_one
from deciban.inference.compiler import compiled_methods
from deciban.inference.definition import (
    SIGNS,
    WORDS,
    Label,
    Section,
    SidedStop,
    arms_in,
    error_rates,
)
from deciban.inference.driver import OPEN, SLACK, Look
from deciban.inference.labels import Labels
from deciban.inference.odds_ratio import AGAINST, CELLS, FOR, LONG_RUN, NODES, REACH, UNBOUNDED
from deciban.inference.reports import Estimate, Report
from deciban.inference.rules.base import (
    Bars,
    Bounds,
    Explanation,
    FaceRule,
    Fields,
    Planning,
    Ranges,
    Sample,
    Scenario,
    Verdicts,
    allowed,
)
from deciban.inference.rules.compare_series import ArmSeries
from deciban.inference.watches.arms import ArmWatch
from deciban.inference.watches.base import Watch
from deciban.words import decimals, figure, rate, signed_percent

POWERS = np.array([1, 2, 4])
FOR_NEGLIGIBLE = 0.05
"""The share of beta that goes to that way of being within."""


class CompareStop(SidedStop, frozen=True, kw_only=True):
    negligible: Annotated[float, msgspec.Meta(gt=0, lt=1)] | None = None


class CompareDefinition(Section, frozen=True):
    faces: list[Label]
    event: Label
    arms: list[Label]
    stop: CompareStop
    rate: float = 0.1
    """The first arm's, as far as plans and `feed` are concerned."""
    aliases: dict[str, Label] = {}


@compiled_methods
class CompareTest(NamedTuple):
    counts: Ints
    waiting: Floats
    """The block that does not hold both arms yet."""
    weights: Floats
    """The sums of the blocks' FOR and AGAINST."""
    ratios: Floats
    beaten: Mask
    """By side: whether its edge has been ruled out."""
    cell_of: Ints
    """By symbol: its cell in a block."""
    logs: Floats
    """The log odds ratios of `ratios`: each side's `POWERS`, and then the curve's."""
    growths: Floats
    """Those odds ratios, less 1."""
    on_rare: Floats
    """By symbol: what it adds to the log evidence that the second arm's share is negligible."""
    rare: float
    """The bound for that; or, if nothing is negligible, infinity."""
    lower: float
    upper: float

    def take(self, row: int, symbol: int) -> bool:
        size, favours, chance = odds_ratio.add_throw(self.waiting[row], self.cell_of[symbol])
        if 0 < chance < 1:
            for each in range(len(self.logs)):
                step = favours * self.logs[each] - math.log(1 + chance * self.growths[each])
                self.ratios[row, each] += step
        if size > LONG_RUN:
            self.weigh_block(row)
        if size:
            self.close_block(row)
        is_near, is_within = self.rare < np.inf and self.evidence_of_few(row) >= self.rare, True
        for side in range(self.beaten.shape[1]):
            edge = side * len(POWERS)
            self.beaten[row, side] |= self.ratios[row, edge] <= self.lower
            is_within &= self.beaten[row, side]
            for each in range(edge, edge + len(POWERS)):  # A mean is at most its largest part.
                is_near |= self.ratios[row, each] >= self.upper
        return is_near or is_within

    def take_block(self, row: int, counts: Ints) -> None:
        if odds_ratio.add_counts(self.waiting[row], self.cell_of, counts):
            self.weigh_block(row)
            self.close_block(row)

    def weigh_block(self, row: int) -> None:
        odds_ratio.add_log_ratios(self.waiting[row], self.logs, self.ratios[row])

    def evidence_of_few(self, row: int) -> float:
        total = 0.0
        for symbol in range(len(self.on_rare)):
            total += self.counts[row, symbol] * self.on_rare[symbol]
        return total

    def close_block(self, row: int) -> None:
        self.weights[row, 0] += self.waiting[row, FOR]
        self.weights[row, 1] += self.waiting[row, AGAINST]
        for cell in range(CELLS):
            self.waiting[row, cell] = 0

    def look(self, row: int) -> Look:
        ratios, sides = self.ratios[row], self.beaten.shape[1]
        is_within, is_inside, cleared = True, True, 1.0
        for side in range(sides):
            at_edge = ratios[side * len(POWERS)]
            self.beaten[row, side] |= at_edge <= self.lower
            is_inside &= at_edge <= self.lower
            if not self.beaten[row, side]:
                is_within, cleared = False, min(cleared, max(at_edge / self.lower, 0.0))
        tested, best, total = sides * len(POWERS), 0, 0.0
        for each in range(tested):
            best = each if ratios[each] > ratios[best] else best
        for each in range(tested):
            total += math.exp(ratios[each] - ratios[best])
        log_odds = ratios[best] + math.log(total / tested)
        finding = 1 + best // len(POWERS) if log_odds >= self.upper else OPEN
        rarity = self.evidence_of_few(row) / self.rare
        if rarity >= 1:  # That excuses an arm that is higher, but not one that is lower.
            is_within, is_inside = True, is_inside or self.logs[best] > 0
        return Look(log_odds, finding, is_within, is_inside, min(max(cleared, rarity), 1.0))


class Compare(FaceRule):
    Definition = CompareDefinition

    def __init__(self, definition: CompareDefinition, faces: Labels) -> None:
        arms, stop, base = arms_in(definition.arms), definition.stop, definition.rate
        if (event := faces.find(definition.event)) is None:
            raise InputError(f"event is {shown(definition.event)}, which is not a face ({faces}).")
        if not 1e-6 <= stop.tolerance <= 1e6 or not 0 < base < 1:
            raise InputError(
                "stop.tolerance must be from 0.000001 to 1000000, and rate from 0 to 1."
            )
        error_rates(stop.alpha, stop.beta)
        self._arms, self._event, self._stop = arms.names, faces.names[event], stop
        self._signs, self._factor = SIGNS[stop.side], 1 + stop.tolerance
        self._tested = np.outer(self._signs, POWERS).ravel() * math.log(self._factor)
        self._is_event = is_event = np.arange(len(faces)) == event
        self._cell_of = np.append(
            np.where(is_event, odds_ratio.FIRST_EVENTS, odds_ratio.FIRST_OTHERS),
            np.where(is_event, odds_ratio.SECOND_EVENTS, odds_ratio.SECOND_OTHERS),
        )

        self._beta, self._on_rare, self._rare = stop.beta, np.zeros(2 * len(faces)), math.inf
        if (
            share := stop.negligible
        ):  # The likelihood ratio of an eighth of that share to all of it.
            on_other = math.log1p(-share / 8) - math.log1p(-share)
            self._on_rare[len(faces) :] = np.where(is_event, -math.log(8), on_other)
            self._rare = -math.log(stop.beta * FOR_NEGLIGIBLE)
            self._beta *= 1 - FOR_NEGLIGIBLE

        self.series = ArmSeries(stop, self._cell_of, self._on_rare, self._rare)
        self.sample = Sample(faces, arms, likeliest=np.ones(2 * len(faces)))
        self.bounds, self.verdicts = Bounds(-math.log(stop.alpha)), Verdicts.of_sides(stop.side)
        self.fields = [
            Field("waiting", "<f8", (CELLS,)),
            Field("weights", "<f8", (2,)),
            Field("ratios", "<f8", (len(self._tested) + len(NODES),)),
            Field("beaten", "?", (len(self._signs),)),
        ]
        self.scenarios = scenarios = [Scenario("equal", self._at_rates(base, base), stated=False)]
        for sign in self._signs:
            odds = base / (1 - base) * self._factor**sign
            pmf = self._at_rates(base, odds / (1 + odds))
            scenarios.append(Scenario(WORDS[sign], pmf, 1 / len(self._signs), stated=False))
        at_random = (
            f"The throws are of both arms, at random, with {self._arms[0]} at a rate of "
            f"{rate(base)}: --set rate=R changes that. Arms in turn need about a fifth fewer."
        )
        second_rate = 2.0 * (self._cell_of == odds_ratio.SECOND_EVENTS)
        self.planning = Planning(
            effort=3 + 30 * base * (1 - base),
            block_effort=150.0,
            notes=[allowed(stop.alpha, stop.beta), at_random],
            measure=(f"True rate of {self._event} in {self._arms[1]}", second_rate),
            at_rates=self._at_rates,
        )

    def test(self, state: State) -> CompareTest:
        logs = np.append(self._tested, NODES)
        return CompareTest(
            counts=state["counts"],
            **{each.name: state[each.name] for each in self.fields},
            cell_of=self._cell_of,
            logs=logs,
            growths=np.expm1(logs),
            on_rare=self._on_rare,
            rare=self._rare,
            lower=math.log(self._beta) + SLACK,
            upper=self.bounds.upper - SLACK,
        )

    def report_fields(self, test: CompareTest, row: int, log_odds: float, cleared: float) -> Fields:
        higher, lower = test.weights[row] + 0.5
        curve = test.ratios[row, len(self._tested) :]
        estimate = odds_ratio.estimate(curve, log_odds, math.log(higher / lower), self._stop.alpha)
        return {"cleared": rounded_one(cleared), "estimate": estimate}

    def watch(self, false_alarm_every: float) -> Watch:
        named = self._arms, self._event, self._stop.negligible or 0.0
        return ArmWatch(false_alarm_every, self._tested, self._cell_of, *named)

    def explain(self, report: Report | None) -> Explanation:
        explanation, by_arm = super().explain(report), (report and report.arms) or {}
        explanation.subject = f"that {self._arms[1]} is {self.verdicts.suspicion}"
        hits = [by_arm.get(arm, {}).get(self._event, 0) for arm in self._arms]
        throws = [sum(by_arm.get(arm, {}).values()) for arm in self._arms]
        bars = explanation.bars = Bars(
            f"Rate of {self._event} in each arm", self._arms, hits, throws
        )
        if report is None:
            edges = [self._factor**sign if sign in self._signs else None for sign in (-1, 1)]
            title = f"Odds of {self._event}, as a ratio to {self._arms[0]}'s"
            explanation.ranges = Ranges(title, {}, 1.0, (edges[0], edges[1]))
            return explanation
        shares = (
            f"{rate(some / total) if total else 'none'} of {total:,} throws of {arm}"
            for arm, some, total in zip(self._arms, hits, throws, strict=True)
        )
        explanation.bias = f"{self._event} came up in {', and in '.join(shares)}"
        found = report.estimate or Estimate(1.0, 0.0, UNBOUNDED)
        explanation.meaning = [
            f"{explanation.bias}.",
            *self._of_the_difference(report),
            *self._of_the_ratio(found, bars),
            *self._of_the_verdict(found, report),
        ]
        differences = self.series.differences(report)
        if differences and differences["lift"].value < UNBOUNDED:
            lift, points = (
                signed_percent(differences["lift"].value),
                _points(differences["difference"].value),
            )
            explanation.bias += f": a lift of {lift}, or {points} points"
        explanation.progress = f"; {report.cleared:.0%} of the way to within"
        return explanation

    def _of_the_difference(self, report: Report) -> Iterator[str]:
        if not (differences := self.series.differences(report)):
            return
        lift, points = differences["lift"], differences["difference"]
        span = f"{_points(points.low)} to {_points(points.high)}"
        value = _points(points.value)
        sentence = f"Side by side in time, the difference is {value} points ({span})"
        if lift.value < UNBOUNDED:
            end = f"to {signed_percent(lift.high)}" if lift.high < UNBOUNDED else "up"
            sentence += (
                f", a lift of {signed_percent(lift.value)} ({signed_percent(lift.low)} {end})"
            )
        yield f"{sentence}."

    def _of_the_ratio(self, found: Estimate, bars: Bars) -> Iterator[str]:
        (first, second), event = self._arms, self._event
        low, value, high = found.low, found.value, found.high
        if not low and high >= UNBOUNDED:
            return
        span = f"from {figure(low)} " + (f"to {figure(high)}" if high < UNBOUNDED else "up")
        if low < value < high and abs(math.log(value)) < 0.999 * REACH:
            yield (
                f"The odds of {event} in {second} are {figure(value)} times those in "
                f"{first}. The true ratio is {span} (95% sure)."
            )
        else:
            yield f"The ratio of {second}'s odds of {event} to {first}'s is {span} (95% sure)."
        odds = [(n + 0.5) / (of - n + 0.5) for n, of in zip(bars.hits, bars.throws, strict=True)]
        if not low <= odds[1] / odds[0] <= high:
            yield "The totals differ from that, which compares only throws of the same time."

    def _of_the_verdict(self, found: Estimate, report: Report) -> Iterator[str]:
        stop, edges = self._stop, [self._factor**sign for sign in self._signs]
        counts = [count for arm in (report.arms or {}).values() for count in arm.values()]
        if report.code < 0 and stop.negligible and self._on_rare @ counts >= self._rare:
            yield (
                f"The true share of {self._event} in {self._arms[1]} is under "
                f"{100 * stop.negligible:g}%, which the model calls negligible."
            )
        elif report.code > 0:
            yield f"Equal arms are called different at most 1 time in {1 / stop.alpha:,.0f}."
        elif report.code < 0:
            ends = [f"as {'high' if edge > 1 else 'low'} as {figure(edge)}" for edge in edges]
            yield (
                f"The ratio is not {', nor '.join(ends)}. Arms that far apart get this verdict "
                f"at most 1 time in {1 / stop.beta:,.0f}."
            )
            if any(found.low < edge < found.high for edge in edges):
                yield "That test is sharper than the interval, which has to suit every ratio."

    def _at_rates(self, first: float, second: float) -> Floats:
        others = len(self._is_event) - 1
        by_arm = [np.where(self._is_event, each, (1 - each) / others) for each in (first, second)]
        pmf: Floats = np.concatenate(by_arm) / 2
        return pmf


def _points(difference: float) -> str:
    points = round(100 * difference, 12) + 0  # Equal arms differ by a rounding error.
    return f"{points:+.{decimals(abs(points), 2)}f}"
