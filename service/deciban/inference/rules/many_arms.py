"""Which of several variants differ from the first? Each later arm is compared with it alone.

With k arms that is k - 1 comparisons, each at alpha/(k - 1), so the chance of any false finding is
at most alpha. The die's evidence is the mean of theirs. Its round ends when all are settled.

>>> from deciban import Model, Tracker
>>> stop = {"tolerance": 0.5, "alpha": 0.05, "beta": 0.05}
>>> tables = {"kind": "compare", "faces": ["no", "yes"], "event": "yes", "arms": ["A", "B", "C"]}
>>> tracker = Tracker(Model.from_dict("trial", tables | {"stop": stop}))
>>> for arm, bought in {"A": 500, "B": 510, "C": 900}.items():
...     report = tracker.tally("shop", {"no": 9_000, "yes": bought}, arm=arm)
>>> {arm: each.verdict for arm, each in report.comparisons.items()}
{'B': 'within', 'C': 'higher'}
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from deciban.errors import InputError
from deciban.inference.arrays import Floats
from deciban.inference.definition import arms_in, error_rates
from deciban.inference.labels import Labels
from deciban.inference.odds_ratio import UNBOUNDED
from deciban.inference.reports import Comparison, Estimate, Report
from deciban.inference.rules.base import Bounds, Explanation, Ranges, Rule, Sample, Scenario
from deciban.words import figure, listed, signed_percent


def pairs_in(document: Mapping[str, Any], definition: Any) -> Iterator[dict[str, Any]]:
    """The model of each comparison, if there are several."""
    if len(arms := list(getattr(definition, "arms", []))) <= 2:
        return
    arms_in(arms)
    if definition.stop.repeat:
        raise InputError("stop.repeat goes with two arms. With more, reset the die after a round.")
    alpha, _ = error_rates(definition.stop.alpha, definition.stop.beta)
    stop = {key: value for key, value in document["stop"].items() if key != "max_throws"}
    for arm in arms[1:]:
        yield {
            **document,
            "arms": [arms[0], arm],
            "stop": stop | {"alpha": alpha / (len(arms) - 1)},
        }


class ManyArms(Rule):
    has_periods = True

    def __init__(self, definition: Any, faces: Labels, pairs: Sequence[Rule] = ()) -> None:
        arms, self._pair, self._alpha = arms_in(definition.arms), pairs[0], definition.stop.alpha
        self.Definition = type(definition)  # type: ignore[misc]
        self._arms, self._event = arms.names, getattr(definition, "event", None)
        self.sample = Sample(faces, arms, is_numbers=self._pair.sample.is_numbers)
        self.bounds, self.verdicts = Bounds(-math.log(self._alpha)), self._pair.verdicts
        self.scenarios = [
            Scenario(each.name, self._spread(each.pmf), each.chance, stated=False)
            for each in self._pair.scenarios
        ]

    def explain(self, report: Report | None) -> Explanation:
        explanation, first = super().explain(report), self._arms[0]
        explanation.subject = f"that some arm is {self.verdicts.suspicion}"
        comparisons = (report and report.comparisons) or {}
        estimates = {arm: each.estimate for arm, each in comparisons.items() if each.estimate}
        ranges = self._pair.explain(None).ranges
        assert ranges is not None
        explanation.ranges = Ranges(ranges.title, estimates, ranges.healthy, ranges.tolerated)
        if report is None:
            return explanation
        explanation.meaning = [f"{self.told(arm, each)}." for arm, each in comparisons.items()]
        found = [arm for arm, each in comparisons.items() if each.code > 0]
        explanation.bias = "; ".join(self.told(arm, comparisons[arm]) for arm in found) or None
        explanation.meaning.append(
            f"Each is compared with {first} alone, not with the others. Of equal arms, any is "
            f"called different at most 1 time in {1 / self._alpha:,.0f}."
        )
        if waiting := [arm for arm, each in comparisons.items() if not each.code]:
            explanation.progress = f"; {listed(waiting)} not settled"
        return explanation

    def told(self, arm: str, comparison: Comparison) -> str:
        first, verdict = self._arms[0], comparison.verdict
        state = {
            1: f"{verdict} than {first}",
            -1: f"within the tolerance of {first}",
            0: f"undecided against {first}",
        }[comparison.code]
        if comparison.now == 1 and comparison.code < 1:
            state = f"changed, and was {state}"
        elif comparison.now == -1 and comparison.code > 0:
            state = f"right again, and was {state}"
        subject = "its mean" if self._event is None else f"its rate of {self._event}"
        size = ""
        if comparison.lift and comparison.lift.high < UNBOUNDED:
            size = f": {subject} is {_with_interval(comparison.lift, signed_percent)}"
        elif comparison.difference and self._event is None:
            size = f": {subject} differs by {_with_interval(comparison.difference, figure)}"
        return f"{arm} is {state}{size}"

    def _spread(self, pmf: Floats) -> Floats:
        """Only the last arm is off."""
        first, later = np.split(pmf, 2)
        return np.concatenate([*[first] * (len(self._arms) - 1), later]) * 2 / len(self._arms)


def _with_interval(estimate: Estimate, written: Any) -> str:
    return f"{written(estimate.value)} ({written(estimate.low)} to {written(estimate.high)})"
