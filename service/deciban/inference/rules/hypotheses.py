"""Bayes' rule with two thresholds: Wald's sequential probability ratio test.

Each throw adds ln(p_loaded(face) / p_fair(face)) to the die's log-odds, and the round stops at
the first bound reached. Among tests of two hypotheses with the same error rates, none needs fewer
throws on average. With more hypotheses, one is accepted when its own posterior reaches the upper
bound.

>>> from deciban import Model, Tracker
>>> report = Tracker(Model.load("tub")).throw("red", [1] * 4)
>>> report.decision, report.log_odds
('reject', -9.411011)
"""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from deciban import words
from deciban.errors import InputError, shown
from deciban.inference.arrays import Field, Floats, Ints, Mask, State, rounded, rounded_one
from deciban.inference.compiler import compiled_methods
from deciban.inference.definition import (
    Hypothesis,
    Label,
    Section,
    Stop,
    error_rates,
    logit,
    pmfs_of,
    priors,
    probability,
)
from deciban.inference.driver import OPEN, SLACK, Look
from deciban.inference.labels import Labels
from deciban.inference.reports import Report
from deciban.inference.rules.base import (
    Bounds,
    Explanation,
    FaceRule,
    Fields,
    Planning,
    Sample,
    Scenario,
    Verdicts,
)
from deciban.inference.rules.evidence import Evidence
from deciban.inference.watches.alternatives import FORBIDDEN, log_ratios

MAX_HYPOTHESES = 100


class HypothesesStop(Stop, frozen=True):
    p1: float | None = None
    p2: float | None = None
    alpha: float | None = None
    beta: float | None = None
    at_max: Literal["inconclusive", "decide"] = "inconclusive"
    accept: str | None = None


class HypothesesDefinition(Section, frozen=True):
    faces: list[Label]
    hypotheses: dict[str, Hypothesis]
    stop: HypothesesStop
    aliases: dict[str, Label] = {}
    evidence: dict[str, dict[str, Any]] = {}
    actions: dict[str, dict[str, float]] = {}


@compiled_methods
class HypothesesTest(NamedTuple):
    """Scores and odds are against the first hypothesis."""

    counts: Ints
    scores: Floats
    disproved: Mask
    steps: Floats
    """By count and later hypothesis."""
    forbids: Mask
    may_disprove: bool
    prior_odds: Floats
    odds: Floats
    """By hypothesis, for the die that was last looked at."""
    lower: float
    upper: float

    def take(self, row: int, symbol: int) -> bool:
        for other in range(len(self.prior_odds)):
            self.scores[row, other] += self.steps[symbol, other]
        if self.may_disprove:
            for each in range(len(self.odds)):
                self.disproved[row, each] |= self.forbids[symbol, each]
        log_odds = self.prior_odds[0] + self.scores[row, 0]
        return self.may_disprove or len(self.odds) > 2 or not self.lower < log_odds < self.upper

    def take_block(self, row: int, counts: Ints) -> None:
        self.scores[row, :] = 0
        for place, count in enumerate(self.counts[row]):
            for other in range(len(self.prior_odds)):
                self.scores[row, other] += count * self.steps[place, other]
            for each in range(len(self.odds)):
                self.disproved[row, each] |= count > 0 and self.forbids[place, each]

    def look(self, row: int) -> Look:
        odds = self.odds
        odds[0] = 0.0
        for other in range(len(self.prior_odds)):
            odds[1 + other] = self.prior_odds[other] + self.scores[row, other]
        if self.may_disprove:
            self.hold_down(row)
        together, finding = odds[1], OPEN
        for each in range(2, len(odds)):
            together = np.logaddexp(together, odds[each])
        if together >= self.upper:  # No hypothesis is likelier than all of them together.
            least = np.logaddexp(0.0, together) - np.logaddexp(0.0, -self.upper)
            for each in range(1, len(odds)):
                if len(odds) == 2 or odds[each] >= least:
                    finding = each
                    break
        return Look(together, finding, together <= self.lower, False, 0.0)

    def hold_down(self, row: int) -> None:
        """No number of other throws makes up for one that a hypothesis forbids."""
        odds, ceiling = self.odds, -np.inf
        for each in range(len(odds)):
            if not self.disproved[row, each]:
                ceiling = max(ceiling, odds[each] - FORBIDDEN / 2)
        if ceiling == -np.inf:
            return
        for each in range(len(odds)):
            if self.disproved[row, each]:
                odds[each] = min(odds[each], ceiling)
        first = odds[0]
        for each in range(len(odds)):
            odds[each] -= first


class Hypotheses(FaceRule):
    Definition = HypothesesDefinition

    def __init__(self, definition: HypothesesDefinition, faces: Labels) -> None:
        self._names = names = tuple(definition.hypotheses)
        if not 2 <= len(names) <= MAX_HYPOTHESES:
            raise InputError(f"hypotheses: this kind has from 2 to the limit of {MAX_HYPOTHESES}.")
        stop, chances = definition.stop, priors(definition.hypotheses)
        pmfs, evidence = pmfs_of(definition.hypotheses, faces), Evidence(definition.evidence, names)
        self._actions = _actions(definition.actions, names)
        likelihoods = np.hstack([pmfs, evidence.likelihoods])
        _check_distinct(names, likelihoods)
        self._lower, upper = _bounds(chances, stop)
        _check_lots(stop, names)

        self._forbids = np.ascontiguousarray(likelihoods.T == 0)
        self._steps = np.ascontiguousarray(log_ratios(likelihoods)[1:].T)
        self._chances, self._prior_odds = chances, np.log(chances[1:] / chances[0])
        self._has_prior = any(each.prior is not None for each in definition.hypotheses.values())

        impossible = np.flatnonzero(pmfs.max(axis=0) == 0).tolist()
        decisive = np.flatnonzero(likelihoods.min(axis=0) == 0).tolist()
        self.sample = Sample(faces, evidence=evidence, impossible=impossible, decisive=decisive)
        start = math.log(chances[1:].sum() / chances[0])
        self.bounds = Bounds(upper, self._lower, start, decides_at_max=stop.at_max == "decide")
        self.verdicts = Verdicts(names, accepts_the_healthy=stop.accept == names[0])
        self.scenarios = list(map(Scenario, names, pmfs, chances / chances[1:].sum()))
        self.fields = [
            Field("scores", "<f8", (len(names) - 1,)),
            Field("disproved", "?", (len(names),)),
        ]
        throws_alone = "The plan counts throws alone, with no readings of evidence."
        self.planning = Planning(
            effort=1.0 if len(names) == 2 else 1.0 + len(names),
            notes=[throws_alone] if evidence.readings else [],
            pair=pmfs if len(names) == 2 else None,
            ways_to_clear=self._ways_to_clear,
        )

    def test(self, state: State) -> HypothesesTest:
        return HypothesesTest(
            counts=state["counts"],
            scores=state["scores"],
            disproved=state["disproved"],
            steps=self._steps,
            forbids=self._forbids,
            may_disprove=bool(self.sample.decisive),
            prior_odds=self._prior_odds,
            odds=np.zeros(len(self._names)),
            lower=self._lower + SLACK,
            upper=self.bounds.upper - SLACK,
        )

    def report_fields(
        self, test: HypothesesTest, row: int, log_odds: float, cleared: float
    ) -> Fields:
        fields: Fields = {"posterior": rounded_one((1 + math.tanh(log_odds / 2)) / 2)}
        evidence = self.sample.evidence
        if len(self._names) == 2 and not evidence.readings and not self._actions:
            return fields
        weights = np.exp(test.odds - test.odds.max())
        posteriors = weights / weights.sum()
        fields["posteriors"] = dict(zip(self._names, rounded(posteriors), strict=True))
        fields["map"] = self._names[posteriors.argmax()]
        fields["readings"] = evidence.by_kind(test.counts[row, self.sample.symbols :]) or None
        if self._actions:
            worth = {name: (posteriors * each).sum() for name, each in self._actions.items()}
            fields["action"] = best = max(worth, key=worth.__getitem__)
            fields["utilities"] = {name: rounded(each) for name, each in worth.items()}
            fields["expected_utility"] = fields["utilities"][best]
        return fields

    def explain(self, report: Report | None) -> Explanation:
        explanation = Explanation(round(logit(min(self._chances[1:].max(), 1 - 1e-16)), 6))
        explanation.marks = {each.name: each.pmf for each in self.scenarios[1:]}
        if self._has_prior:
            explanation.axis, explanation.bound_names = "chance", ("p1", "p2")
        if len(self._names) > 2:
            explanation.subject, explanation.has_floor = "of the likeliest fault", False
        if report is None:
            return explanation
        explanation.height, explanation.meaning = report.log_odds, list(self._meaning(report))
        if self._has_prior:
            explanation.progress = f", a chance of {words.percent(report.posterior or 0)}"
        if report.posteriors and len(self._names) > 2:
            # A fault is accepted on its own odds, not on those of all the faults together.
            explanation.fault = max(self._names[1:], key=report.posteriors.__getitem__)
            chance = min(max(report.posteriors[explanation.fault], 1e-7), 1 - 1e-7)
            explanation.height = min(logit(chance), report.log_odds)
        return explanation

    def _meaning(self, report: Report) -> Iterator[str]:
        names = self._names
        if len(names) == 2 and self._has_prior:
            yield f"The chance that it is {names[1]} is {words.percent(report.posterior or 0)}."
        elif len(names) == 2:
            other, likelier = names if report.log_odds > 0 else reversed(names)
            yield f"The evidence is {words.odds(report.log_odds)} for {likelier}, not {other}."
        if report.code < 0:
            yield "The model looks only for the bias that it describes, not for any other."

    def _ways_to_clear(self, report: Report) -> tuple[Floats, Floats]:
        steps = self._steps[: self.sample.symbols].T
        each = steps @ list(report.counts.values()) + self._prior_odds
        # Evidence other than throws shows in the log-odds alone.
        return steps, each - np.logaddexp.reduce(each) + report.log_odds - self._lower


def _actions(worth: Mapping[str, Mapping[str, float]], names: Sequence[str]) -> dict[str, Floats]:
    """What each action is worth under each hypothesis."""
    for action, each in worth.items():
        if each.keys() != set(names):
            all_names = ", ".join(names)
            raise InputError(
                f"actions.{action} needs one utility for each hypothesis: {all_names}."
            )
        if not all(abs(value) < 1e100 for value in each.values()):
            raise InputError(f"actions.{action}: a utility must be a finite number.")
    return {action: np.array([each[name] for name in names]) for action, each in worth.items()}


def _check_lots(stop: HypothesesStop, names: Sequence[str]) -> None:
    if len(names) > 2 and (stop.at_max == "decide" or stop.accept is not None):
        raise InputError("stop.at_max and stop.accept need two hypotheses.")
    if stop.accept not in (None, *names):
        raise InputError(f"stop.accept is {shown(stop.accept)}; give {' or '.join(names)}.")
    if stop.at_max == "decide" and stop.max_throws is None:
        raise InputError('stop.at_max = "decide" needs stop.max_throws.')


def _check_distinct(names: Sequence[str], likelihoods: Floats) -> None:
    for (one, these), (other, those) in itertools.combinations(
        zip(names, likelihoods, strict=True), 2
    ):
        if np.allclose(these, those, rtol=1e-9, atol=0):
            raise InputError(
                f"hypotheses.{one} and hypotheses.{other} are equal; "
                "no throw could tell them apart."
            )


def _bounds(priors: Floats, stop: HypothesesStop) -> tuple[float, float]:
    """The lower and upper bounds on the log-odds."""
    start = math.log(priors[1:].sum()) - math.log(priors[0])
    if stop.alpha is None and stop.beta is None:
        p1, p2 = probability("p1", stop.p1), probability("p2", stop.p2)
        lower, upper = logit(p1), logit(p2)
        strongest = start if len(priors) == 2 else logit(min(priors[1:].max(), 1 - 1e-16))
        if p1 >= p2 or start <= lower + SLACK or strongest >= upper - SLACK:
            raise InputError(
                f"the prior ({priors[1:].sum():g}) must lie strictly between stop.p1 ({p1:g}) "
                f"and stop.p2 ({p2:g}), or the round would be decided before its first throw."
            )
        return lower, upper
    if stop.p1 is not None or stop.p2 is not None:
        raise InputError("stop takes p1 and p2, or alpha and beta, not both pairs.")
    if len(priors) > 2:
        raise InputError("stop.alpha and stop.beta need two hypotheses. With more, give p1 and p2.")
    alpha, beta = error_rates(stop.alpha, stop.beta)
    return start + math.log(beta) - math.log1p(-alpha), start + math.log1p(-beta) - math.log(alpha)
