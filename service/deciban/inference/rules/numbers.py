"""Is a measurement on target, does B earn more, is the canary slower? With no range or variance.

All three rest on the test over blocks, which is calibrated by simulation and not proved: no test of
an unbounded mean can know of values that are rarer than its run is long.

>>> import numpy as np
>>> from deciban import Model, Tracker
>>> stop = {"tolerance": 0.005, "alpha": 0.05, "beta": 0.05}
>>> tracker = Tracker(Model.from_dict("bore", {"kind": "mean", "target": 74, "stop": stop}))
>>> tracker.throw("line 1", np.random.default_rng(0).normal(74.02, 0.01, 50)).verdict
'higher'
"""

import math
from typing import Annotated, Any

import msgspec
import numpy as np

from deciban.errors import InputError
from deciban.inference.arrays import NEVER, State
from deciban.inference.definition import (
    SIGNS,
    WORDS,
    Label,
    Number,
    Section,
    Side,
    SidedStop,
    Stop,
    arms_in,
    error_rates,
    number,
)
from deciban.inference.labels import Labels
from deciban.inference.numbers import sketch
from deciban.inference.numbers.loop import Rounds
from deciban.inference.numbers.state import (
    BULK,
    DIFFERENCE,
    SHARES,
    Design,
    Work,
    dice_in,
    fields_of,
)
from deciban.inference.reports import Estimate, Report
from deciban.inference.rules.base import (
    Bounds,
    Explanation,
    Planning,
    Rule,
    Sample,
    Scenario,
    Verdicts,
)
from deciban.inference.rules.number_words import Question, explained
from deciban.inference.watches.base import WatchTable

Unit = Annotated[str, msgspec.Meta(max_length=20)]
USUAL_LEVELS = (0.5, 0.95, 0.99)
MOST_QUANTILES = 5
WIDEST_BIN = 0.02


class MeanDefinition(Section, frozen=True):
    target: Number
    stop: SidedStop
    unit: Unit = ""


class CompareStop(Stop, frozen=True, kw_only=True):
    tolerance: float | None = None
    margin: float | None = None
    alpha: float
    beta: float
    side: Side = "both"


class CompareDefinition(Section, frozen=True):
    arms: list[Label]
    stop: CompareStop
    quantiles: list[float] | None = None
    unit: Unit = ""


class NumberRule(Rule):
    has_periods = True

    def _set_up(self, question: Question, stop: Stop, faces: Labels, arms: Labels | None) -> None:
        self.question, self._stop = question, stop
        signs, count = SIGNS[question.side], len(arms or "1")
        self.sample = Sample(faces, arms, is_numbers=True)
        self.bounds = Bounds(-math.log(question.alpha))
        self.verdicts, even = Verdicts.of_sides(question.side), np.full(count, 1 / count)
        self.scenarios = [Scenario("equal" if arms else "on target", even, stated=False)]
        self.scenarios += [Scenario(WORDS[sign], even, 1 / len(signs), False) for sign in signs]
        self.planning = Planning(measure=(f"True {question.measure}", np.ones(1)))

        listed = question.quantiles
        self.levels = sorted({*listed, *USUAL_LEVELS}) if listed else []
        self._measures = SHARES + len(self.levels) if listed else 2 * count - 1
        watched = [DIFFERENCE, *range(BULK, self._measures)]
        self._edges = [(sign, measure) for sign in signs for measure in watched]
        span = math.log1p(question.tolerance)
        self._bins_in_tolerance = max(2, math.ceil(span / WIDEST_BIN)) if listed else 1
        self._width = span / self._bins_in_tolerance
        self._bins = 2 * math.ceil(sketch.REACH / self._width) if listed else 2
        self.fields = fields_of(self._measures, len(self._edges), self._bins)

    def design(self, watch: WatchTable) -> Design:
        question, signs = self.question, SIGNS[self.question.side]
        listed = {SHARES + self.levels.index(each) for each in question.quantiles} or {DIFFERENCE}
        return Design(
            arms=len(question.arms) or 1,
            target=question.target,
            tolerance=question.tolerance,
            is_relative=question.is_relative,
            side=sum(signs),
            upper=self.bounds.upper,
            lower=-math.log(question.beta),
            min_throws=self._stop.min_throws,
            max_throws=self._stop.max_throws or NEVER,
            is_watched="changed" in watch.alerts,
            seeks_stuck="stuck" in watch.alerts,
            alarm=math.log(watch.false_alarm_every * len(self._edges)),
            signs=np.array([sign for sign, _ in self._edges]),
            measure_of=np.array([measure for _, measure in self._edges]),
            is_listed=np.array([measure in listed for _, measure in self._edges]),
            levels=np.array(self.levels, float),
            width=self._width,
            bins_in_tolerance=self._bins_in_tolerance,
        )

    def rounds(self, state: State, watch: WatchTable) -> Rounds:
        """Their records have the model's `fields`, and `total` and `seen`."""
        columns = (state[name] for name in ("ending", "throws", "total", "counts", "seen"))
        endings, throws, totals, counts, seen = columns
        parts = self.design(watch), dice_in(state), self._work()
        return Rounds(*parts, endings, throws, totals, counts, seen, self._stop.repeat)

    def _work(self) -> Work:
        sizes = 2 * [self._measures] + 3 * [len(self._edges)]
        values, variances, excesses, rooms, edge_variances = map(np.zeros, sizes)
        return Work(
            values, variances, excesses, rooms, edge_variances, np.zeros((3, self._bins + 1))
        )

    def place_of(self, measure: int) -> str:
        """As `found_in` names it."""
        if measure >= SHARES:
            return f"p{100 * self.levels[measure - SHARES]:g}"
        return "bulk" if measure == BULK else "mean"

    def differences(self, report: Report) -> dict[str, Any]:
        if not (found := report.estimate):
            return {}
        if not self.question.is_relative:
            return {"difference": found}
        return {"lift": Estimate(*(round(each - 1, 12) for each in msgspec.structs.astuple(found)))}

    def explain(self, report: Report | None) -> Explanation:
        return explained(self.question, super().explain(report), self.verdicts.suspicion, report)


class MeanOfNumbers(NumberRule):
    Definition = MeanDefinition

    def __init__(self, definition: MeanDefinition, faces: Labels) -> None:
        stop, target = definition.stop, number("target", definition.target)
        if abs(target) > 1e100 or not max(1e-14 * abs(target), 1e-100) <= stop.tolerance <= 1e100:
            raise InputError(
                "stop.tolerance is in the units of the values. It must be above 0, and large "
                "enough to tell from the target, which is at most 1e100."
            )
        rates = error_rates(stop.alpha, stop.beta)
        question = Question(*rates, stop.side, stop.tolerance, definition.unit, target)
        self._set_up(question, stop, faces, None)


class CompareNumbers(NumberRule):
    Definition = CompareDefinition

    def __init__(self, definition: CompareDefinition, faces: Labels) -> None:
        stop, arms, quantiles = definition.stop, arms_in(definition.arms), definition.quantiles
        tolerance = stop.tolerance if stop.margin is None else stop.margin
        if tolerance is None or None not in (stop.tolerance, stop.margin):
            raise InputError(
                "give stop.tolerance, such as 0.1 for 10%; or else stop.margin, in the units of "
                "the values."
            )
        if not 1e-100 <= tolerance <= 1e100:
            raise InputError("stop.tolerance or stop.margin must be above 0.")
        if quantiles is not None:
            _check_quantiles(quantiles, stop.tolerance)
        question = Question(
            *error_rates(stop.alpha, stop.beta),
            side=stop.side,
            tolerance=tolerance,
            unit=definition.unit,
            arms=arms.names,
            is_relative=stop.margin is None,
            quantiles=sorted(set(quantiles or ())),
        )
        self._set_up(question, stop, faces, arms)


def _check_quantiles(quantiles: list[float], tolerance: float | None) -> None:
    if not 0 < len(quantiles) <= MOST_QUANTILES or not all(0.01 <= p <= 0.999 for p in quantiles):
        raise InputError(
            f"quantiles: give up to {MOST_QUANTILES}, each from 0.01 to 0.999, such as [0.5, 0.95]."
        )
    if tolerance is None or not 0.01 <= tolerance <= 100:
        raise InputError("quantiles need stop.tolerance, from 0.01 to 100; 0.1 means 10%.")
