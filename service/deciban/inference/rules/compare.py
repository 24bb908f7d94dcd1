"""Do two arms differ? A canary against its baseline, with neither rate known.

Each block of throws gives a likelihood ratio that depends on the odds ratio alone. *Higher* or
*lower* when the mean of their products, over odds ratios of 1, 2 and 4 times the tolerance, reaches
1/alpha. *Within* when the product at each edge of the tolerance has fallen to beta.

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

import numpy as np

from deciban.errors import InputError, shown
from deciban.inference.arrays import Field, Floats, Ints, State, rounded_one
from deciban.inference.definition import Label, Section, error_rates
from deciban.inference.labels import Labels
from deciban.inference.reports import Report
from deciban.inference.rules import blocks
from deciban.inference.rules.arm_watch import ArmWatch
from deciban.inference.rules.base import (
    OPEN,
    REJECT,
    SLACK,
    STEP,
    Bars,
    Fields,
    Picture,
    Rule,
    Step,
    Truth,
    allowed,
)
from deciban.inference.rules.odds_ratio import NODES, REACH, UNBOUNDED, block_ratios, estimate
from deciban.inference.rules.sides import SIGNS, WORDS, SidedStop, verdicts_for
from deciban.inference.rules.watch import Watch
from deciban.words import figure, rate

POWERS = np.array([1, 2, 4])


class CompareDefinition(Section, frozen=True):
    faces: list[Label]
    event: Label
    arms: list[Label]
    stop: SidedStop
    rate: float = 0.1
    """The first arm's, as far as plans and `feed` are concerned."""
    aliases: dict[str, Label] = {}


class Compare(Rule):
    """Its symbols are the faces of the first arm, and then those of the second."""

    Definition = CompareDefinition
    arms: Labels
    block_effort = 150.0

    def __init__(self, definition: CompareDefinition, faces: Labels) -> None:
        self.arms, stop = Labels("arms", definition.arms), definition.stop
        super().__init__(definition, faces)
        if len(self.arms) != 2:
            raise InputError('arms: give two, the baseline first, such as ["baseline", "canary"].')
        if (event := faces.find(definition.event)) is None:
            raise InputError(f"event is {shown(definition.event)}, which is not a face ({faces}).")
        if not 1e-6 <= stop.tolerance <= 1e6 or not 0 < definition.rate < 1:
            raise InputError(
                "stop.tolerance must be from 0.000001 to 1000000, and rate from 0 to 1."
            )
        self._event, self._signs, self._factor = event, SIGNS[stop.side], 1 + stop.tolerance
        self._alpha, self._beta = error_rates(stop.alpha, stop.beta)
        self.verdicts, self.upper = verdicts_for(stop.side), -math.log(self._alpha)
        self._lower = math.log(self._beta) + SLACK

        self._tested = np.outer(self._signs, POWERS).ravel() * math.log(self._factor)
        self._logs = np.append(self._tested, NODES)
        is_event = np.arange(len(faces)) == event
        self._cell_of = np.append(is_event, 2 + is_event)
        self._tables = self._cell_of, self._logs, np.expm1(self._logs)
        self.own_fields = [
            Field("waiting", "<f8", (blocks.BLOCK,)),
            Field("weights", "<f8", (2,)),
            Field("ratios", "<f8", (len(self._logs),)),
            Field("beaten", "?", (len(self._signs),)),
        ]

        self.picture = Picture(subject=f"that {self.arms.names[1]} is {self.suspicion}")
        self._rate = base = definition.rate
        self.truths = [Truth("equal", self.at_rates(base, base), stated=False)]
        for sign in self._signs:
            odds = base / (1 - base) * self._factor**sign
            pmf = self.at_rates(base, odds / (1 + odds))
            self.truths.append(Truth(WORDS[sign], pmf, 1 / len(self._signs), stated=False))
        self.likeliest, self.effort = np.ones(self.outcomes), 3 + 30 * base * (1 - base)

    def stepper(self, state: State) -> Step:
        dice = state["ending"], state["throws"], state["counts"]
        own = state["waiting"], state["weights"], state["ratios"], state["beaten"]
        stop = self.upper - SLACK, self._lower, self.min_throws, self.max_throws
        return blocks.step.given(dice, own, self._tables, stop, like=STEP)

    def add_counts(self, state: State, counts: Ints) -> None:
        for die, own in zip(state, counts, strict=True):
            block = blocks.filled(die["waiting"], np.bincount(self._cell_of, own).astype(float))
            if block is not None:
                die["weights"][:] += block[blocks.FOR :]
                die["ratios"][:] += block_ratios(block, self._logs)
        super().add_counts(state, counts)

    def refresh(self, state: State) -> None:
        """The counts do not say how the blocks fell, so their ratios stay as they are."""
        state["beaten"] |= self._edges(state) <= self._lower

    def judge(self, state: State) -> Ints:
        best = state["ratios"][:, : len(self._tested)].argmax(axis=1)
        is_inside = (self._edges(state) <= self._lower).all(axis=1)
        differs = (self.log_odds(state) >= self.upper - SLACK) & ~is_inside
        ends = [differs, state["beaten"].all(axis=1)]
        return np.select(ends, [1 + best // len(POWERS), REJECT], OPEN)

    def log_odds(self, state: State) -> Floats:
        ratios = state["ratios"][:, : len(self._tested)]
        log_odds: Floats = np.logaddexp.reduce(ratios, axis=1) - math.log(len(self._tested))
        return log_odds

    def report_fields(self, die: State) -> Fields:
        left, [log_odds] = self._edges(die)[~die["beaten"]] / self._lower, self.log_odds(die)
        higher, lower = die["weights"][0] + 0.5
        curve, by_arm = die["ratios"][0, len(self._tested) :], die["counts"].reshape(2, -1).tolist()
        return {
            "log_odds": rounded_one(log_odds),
            "cleared": rounded_one(max(min([1, *left.tolist()]), 0)),
            "estimate": estimate(curve, log_odds, math.log(higher / lower)),
            "arms": {
                arm: dict(zip(self.faces.names, counts, strict=True))
                for arm, counts in zip(self.arms.names, by_arm, strict=True)
            },
        }

    def watch(self, false_alarm_every: float) -> Watch:
        event = self.faces.names[self._event]
        return ArmWatch(false_alarm_every, self._tested, self._cell_of, self.arms.names, event)

    def at_rates(self, first: float, second: float) -> Floats:
        is_event, rest = self._cell_of[: len(self.faces)], len(self.faces) - 1
        by_arm = [np.where(is_event, each, (1 - each) / rest) for each in (first, second)]
        pmf: Floats = np.concatenate(by_arm) / 2
        return pmf

    @property
    def suspicion(self) -> str:
        return " or ".join(self.verdicts[1:])

    def measure(self, pmfs: Floats) -> tuple[str, Floats]:
        label = f"True rate of {self.faces.names[self._event]} in {self.arms.names[1]}"
        return label, 2 * pmfs[:, len(self.faces) + self._event]

    def bars(self, report: Report | None) -> Bars:
        event, by_arm = self.faces.names[self._event], (report and report.arms) or {}
        hits = [by_arm.get(arm, {}).get(event, 0) for arm in self.arms.names]
        throws = [sum(by_arm.get(arm, {}).values()) for arm in self.arms.names]
        return Bars(f"Rate of {event} in each arm", self.arms.names, hits, throws)

    def meaning(self, report: Report) -> Iterator[str]:
        (first, second), event = self.arms.names, self.faces.names[self._event]
        yield f"{self.bias(report)}."
        low, value, high = (0.0, 1.0, UNBOUNDED)
        if found := report.estimate:
            low, value, high = found.low, found.value, found.high
        if low or high < UNBOUNDED:
            span = f"from {figure(low)} " + (f"to {figure(high)}" if high < UNBOUNDED else "up")
            if low < value < high and abs(math.log(value)) < 0.999 * REACH:
                yield (
                    f"The odds of {event} in {second} are {figure(value)} times those in "
                    f"{first}. The true ratio is {span} (95% sure)."
                )
            else:
                yield f"The ratio of {second}'s odds of {event} to {first}'s is {span} (95% sure)."
            bars = self.bars(report)
            odds = [
                (n + 0.5) / (of - n + 0.5) for n, of in zip(bars.hits, bars.throws, strict=True)
            ]
            if not low <= odds[1] / odds[0] <= high:
                yield "The totals differ from that, which compares only throws of the same time."
        if report.code > 0:
            yield f"Equal arms are called different at most 1 time in {1 / self._alpha:,.0f}."
        elif report.code < 0:
            ends = [
                f"as {('low', 'high')[s > 0]} as {figure(self._factor**s)}" for s in self._signs
            ]
            yield (
                f"The ratio is not {', nor '.join(ends)}. Arms that far apart get this verdict "
                f"at most 1 time in {1 / self._beta:,.0f}."
            )
            if any(low < self._factor**sign < high for sign in self._signs):
                yield "That test is sharper than the interval, which has to suit every ratio."

    def progress(self, report: Report) -> str:
        return f"; {report.cleared:.0%} of the way to within"

    def bias(self, report: Report) -> str:
        event, parts = self.faces.names[self._event], []
        for arm, counts in (report.arms or {}).items():
            throws = sum(counts.values())
            share = rate(counts[event] / throws) if throws else "none"
            parts.append(f"{share} of {throws:,} throws of {arm}")
        return f"{event} came up in {', and in '.join(parts)}"

    def plan_notes(self) -> Iterator[str]:
        yield allowed(self._alpha, self._beta)
        yield (
            f"The throws are of both arms, at random, with {self.arms.names[0]} at a rate of "
            f"{rate(self._rate)}: --set rate=R changes that. Arms in turn need about a fifth fewer."
        )

    def _edges(self, state: State) -> Floats:
        edges: Floats = state["ratios"][:, : len(self._tested) : len(POWERS)]
        return edges
