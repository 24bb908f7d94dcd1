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
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from deciban import words
from deciban.errors import InputError, shown
from deciban.inference.arrays import Field, Floats, Ints, Mask, State, rounded_one
from deciban.inference.compiling import Lean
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
from deciban.inference.labels import Labels
from deciban.inference.reports import Report
from deciban.inference.rules.actions import Actions, named
from deciban.inference.rules.alternatives import FORBIDDEN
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
    log_ratios,
)
from deciban.inference.rules.evidence import Evidence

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


class Hypotheses(Rule):
    """Its symbols are the faces, then the readings of evidence, then the readings again.

    The second copy of a reading means "more of this reading follows", and never decides.
    """

    Definition = HypothesesDefinition
    lower: float

    def __init__(self, definition: HypothesesDefinition, faces: Labels) -> None:
        super().__init__(definition, faces)
        self.verdicts = names = tuple(definition.hypotheses)
        if not 2 <= len(names) <= MAX_HYPOTHESES:
            raise InputError(f"hypotheses: this kind has from 2 to the limit of {MAX_HYPOTHESES}.")
        chances, pmfs = priors(definition.hypotheses), pmfs_of(definition.hypotheses, faces)
        self._evidence = Evidence(definition.evidence, names)
        self._actions = Actions(definition.actions, names)
        likelihoods = np.hstack([pmfs, *[self._evidence.likelihoods] * 2])
        _check_distinct(names, likelihoods)

        self.symbols = likelihoods.shape[1]
        self.possible, self.decisive = pmfs.max(axis=0) > 0, likelihoods.min(axis=0) == 0
        self.own_fields = [
            Field("scores", "<f8", (len(names) - 1,)),
            Field("disproved", "?", (len(names),)),
        ]
        self._forbids = np.ascontiguousarray(likelihoods.T == 0)
        self._may_disprove = bool(self._forbids.any())
        self._steps = np.ascontiguousarray(log_ratios(likelihoods)[1:].T)
        self._chances = chances
        self._prior_odds = np.log(chances[1:] / chances[0])
        self.start = math.log(chances[1:].sum() / chances[0])
        self.lower, self.upper = _bounds(chances, definition.stop)
        self._for_lots(definition.stop)

        self.truths = list(map(Truth, names, pmfs, chances / chances[1:].sum()))
        self.pair, self.effort = (pmfs, 1.0) if len(names) == 2 else (None, 1.0 + len(names))
        marks = dict(zip(names[1:], pmfs[1:], strict=True))
        self._has_prior = any(each.prior is not None for each in definition.hypotheses.values())
        self.picture = (
            Picture("chance", ("p1", "p2"), marks) if self._has_prior else Picture(marks=marks)
        )
        if len(names) > 2:
            self.picture = replace(self.picture, subject="of the likeliest fault", has_floor=False)

    def _for_lots(self, stop: HypothesesStop) -> None:
        self.decides_at_max = stop.at_max == "decide"
        self.accepts_the_healthy = stop.accept == self.verdicts[0]
        if len(self.verdicts) > 2 and (self.decides_at_max or stop.accept is not None):
            raise InputError("stop.at_max and stop.accept need two hypotheses.")
        if stop.accept not in (None, *self.verdicts):
            raise InputError(
                f"stop.accept is {shown(stop.accept)}; give {' or '.join(self.verdicts)}."
            )
        if self.decides_at_max and stop.max_throws is None:
            raise InputError('stop.at_max = "decide" needs stop.max_throws.')

    def stepper(self, state: State) -> Step:
        dice = state["ending"], state["throws"], state["counts"]
        tables = self._steps, self.decisive, self._forbids
        sizes = len(self.faces), self.symbols - len(self._evidence.readings)
        stop = self.lower, self.upper, self.min_throws, self.max_throws, self.decides_at_max
        return _step.given(dice, self._own(state), tables, sizes, stop, like=STEP)

    def refresh(self, state: State) -> None:
        state["scores"] = state["counts"] @ self._steps
        state["disproved"] = (state["counts"] > 0) @ self._forbids

    def judge(self, state: State) -> Ints:
        return np.array([_ending(odds, self.lower, self.upper)[0] for odds in self._odds(state)])

    def log_odds(self, state: State) -> Floats:
        log_odds: Floats = np.logaddexp.reduce(self._odds(state)[:, 1:], axis=1)
        return log_odds

    def reporter(self, state: State) -> Callable[[int], Fields]:
        standing = _standing.given(own := self._own(state), like=(0,))
        is_diagnosis = len(self.verdicts) > 2 or self._evidence.readings or self._actions.names

        def fields(row: int) -> Fields:
            log_odds, posterior = standing(row)
            found = {"log_odds": rounded_one(log_odds), "posterior": rounded_one(posterior)}
            return found | self._diagnosis(own[3], state["counts"][row]) if is_diagnosis else found

        return fields

    def reading_symbols(self, reading: Mapping[str, object]) -> list[int]:
        *parts, last = (len(self.faces) + part for part in self._evidence.find(reading))
        return [*(part + len(self._evidence.readings) for part in parts), last]

    def reading(self, symbols: Sequence[int]) -> dict[str, str]:
        readings = self._evidence.readings
        parts = (readings[(symbol - len(self.faces)) % len(readings)] for symbol in symbols)
        return {kind: value for part in parts for kind, value in part.items()}

    def likeliest_fault(self, report: Report) -> str | None:
        chances = report.posteriors if len(self.verdicts) > 2 else None
        return max(self.verdicts[1:], key=chances.__getitem__) if chances else None

    def height(self, report: Report) -> float:
        """A fault is accepted on its own odds, not on those of all the faults together."""
        if not (report.posteriors and (fault := self.likeliest_fault(report))):
            return report.log_odds
        return min(logit(min(max(report.posteriors[fault], 1e-7), 1 - 1e-7)), report.log_odds)

    @property
    def first_height(self) -> float:
        return round(logit(min(self._chances[1:].max(), 1 - 1e-16)), 6)

    def meaning(self, report: Report) -> Iterator[str]:
        if len(self.verdicts) == 2 and self._has_prior:
            chance = words.percent(report.posterior or 0)
            yield f"The chance that it is {self.verdicts[1]} is {chance}."
        elif len(self.verdicts) == 2:
            other, likelier = self.verdicts[:: 1 if report.log_odds > 0 else -1]
            yield f"The evidence is {words.odds(report.log_odds)} for {likelier}, not {other}."
        if report.code and self.decides_at_max and self.lower < report.log_odds < self.upper:
            yield "The round reached max_throws, so this is only the likelier side."
        if report.code < 0:
            yield "The model looks only for the bias that it describes, not for any other."

    def progress(self, report: Report) -> str:
        return f", a chance of {words.percent(report.posterior or 0)}" * self._has_prior

    def ways_to_clear(self, report: Report) -> tuple[Floats, Floats]:
        steps = self._steps[: len(self.faces)].T
        each = steps @ list(report.counts.values()) + self._prior_odds
        # Evidence other than throws shows in the log-odds alone.
        return steps, each - np.logaddexp.reduce(each) + report.log_odds - self.lower

    def plan_notes(self) -> Iterator[str]:
        if self._evidence.readings:
            yield "The plan counts throws alone, with no readings of evidence."

    def _own(self, state: State) -> "Own":
        odds = np.zeros(len(self.verdicts))
        return state["scores"], state["disproved"], self._prior_odds, odds, self._may_disprove

    def _diagnosis(self, odds: Floats, counts: Ints) -> Fields:
        weights = np.exp(odds - odds.max())
        posteriors = weights / weights.sum()
        return {
            "posteriors": named(self.verdicts, posteriors),
            "map": self.verdicts[posteriors.argmax()],
            "readings": self._readings(counts[len(self.faces) :]),
            **self._actions.report_fields(posteriors),
        }

    def _readings(self, counts: Ints) -> dict[str, dict[str, int]] | None:
        found: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for place in np.flatnonzero(counts).tolist():
            for kind, value in self._evidence.readings[
                place % len(self._evidence.readings)
            ].items():
                found[kind][value] += int(counts[place])
        return {kind: dict(values) for kind, values in found.items()} or None

    def _odds(self, state: State) -> Floats:
        """By die and hypothesis: the log-odds against the first."""
        odds = np.zeros((len(state), len(self.verdicts)))
        odds[:, 1:] = state["scores"] + self._prior_odds
        for row in np.flatnonzero(state["disproved"].any(axis=1)) if self._may_disprove else ():
            _hold_down(odds[row], state["disproved"][row])
        return odds


Own = tuple[Floats, Mask, Floats, Floats, bool]
"""By die, its scores and what it has disproved; the prior odds; room for one die's odds against
the first hypothesis; and whether anything can be disproved."""


@Lean
def _step(
    dice: tuple[Ints, Ints, Ints],
    own: Own,
    tables: tuple[Floats, Mask, Mask],
    sizes: tuple[int, int],
    stop: tuple[float, float, int, int, bool],
    rows: Ints,
    symbols: Ints,
    start: int,
    trail: Floats,
) -> int:
    endings, throws, counts = dice
    scores, disproved, prior_odds, odds, may_disprove = own
    steps, decisive, forbids = tables
    faces, complete = sizes
    lower, upper, min_throws, max_throws, decides_at_max = stop
    for place in range(start, len(symbols)):
        row, symbol = np.uint64(rows[place]), symbols[place]
        if endings[row] != OPEN:
            continue
        counts[row, symbol] += 1
        throws[row] += symbol < faces
        for other in range(len(prior_odds)):
            scores[row, other] += steps[symbol, other]
        for each in range(len(odds) if may_disprove else 0):
            disproved[row, each] |= forbids[symbol, each]
        ending, log_odds = OPEN, prior_odds[0] + scores[row, 0]
        if may_disprove or len(odds) > 2 or not lower + SLACK < log_odds < upper - SLACK:
            _weigh(own, rows[place])
            ending, log_odds = _ending(odds, lower, upper)
        if len(trail):
            trail[place] = log_odds
        if symbol >= complete or (throws[row] < min_throws and not decisive[symbol]):
            continue
        if ending != OPEN or throws[row] >= max_throws:
            likelier = 1 if log_odds > SLACK else REJECT
            endings[row] = ending or (likelier if decides_at_max else INCONCLUSIVE)
            return place
    return len(symbols)


@Lean
def _standing(own: Own, row: int) -> tuple[float, float]:
    """The log-odds, and the chance that they come to."""
    _weigh(own, row)
    _, log_odds = _ending(own[3], -np.inf, np.inf)
    return log_odds, math.exp(-np.logaddexp(0.0, -log_odds))


@Lean
def _weigh(own: Own, row: int) -> None:
    scores, disproved, prior_odds, odds, may_disprove = own
    odds[0] = 0.0
    for other in range(len(prior_odds)):
        odds[1 + other] = prior_odds[other] + scores[row, other]
    if may_disprove:
        _hold_down(odds, disproved[row])


@Lean
def _hold_down(odds: Floats, disproved: Mask) -> None:
    """No number of other throws makes up for one that a hypothesis forbids."""
    ceiling = -np.inf
    for each in range(len(odds)):
        ceiling = ceiling if disproved[each] else max(ceiling, odds[each] - FORBIDDEN / 2)
    if ceiling > -np.inf:
        first = min(odds[0], ceiling) if disproved[0] else odds[0]
        for each in range(len(odds)):
            odds[each] = (min(odds[each], ceiling) if disproved[each] else odds[each]) - first


@Lean
def _ending(odds: Floats, lower: float, upper: float) -> tuple[int, float]:
    """From each hypothesis's log-odds against the first: the ending, and the others' together."""
    together = odds[1]
    for other in range(2, len(odds)):
        together = np.logaddexp(together, odds[other])
    if together >= upper - SLACK:  # No hypothesis is likelier than all of them together.
        total = np.logaddexp(0.0, together)
        for each in range(1, len(odds)):
            if len(odds) == 2 or odds[each] - total >= -np.logaddexp(0.0, SLACK - upper):
                return each, together
    return (REJECT if together <= lower + SLACK else OPEN), together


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
