"""Bayes' rule with two thresholds: Wald's sequential probability ratio test.

Each throw adds ln(p_loaded(face) / p_fair(face)) to the die's log-odds, and the round stops at
the first bound reached. Among tests of two hypotheses with the same error rates, none needs fewer
throws on average (Wald and Wolfowitz, "Optimum character of the sequential probability ratio
test", 1948). With more hypotheses, one is accepted when its own posterior reaches the upper bound.

>>> from deciban import Model, Tracker
>>> report = Tracker(Model.load("tub")).throw("red", [1] * 4)
>>> report.decision, report.log_odds
('reject', -9.411011)
"""

import math

import numpy as np

from deciban.errors import InputError
from deciban.inference.arrays import Floats, Ints, State, fixed
from deciban.inference.definition import Stop
from deciban.inference.rules.base import FORBIDDEN, OPEN, REJECT, SLACK, Rule, Standing
from deciban.inference.runs import Runs

SCALE = 2.0**40
HOPELESS = 2.0**21
"""A hypothesis this far behind the leader is held there, to keep sums within 64 bits."""


def logit(probability: float) -> float:
    return math.log(probability) - math.log1p(-probability)


class KnownBias(Rule):
    """Works on symbols: the faces, then the readings of evidence, then the readings again.

    The second copy of a reading means "more of this reading follows", and never decides.
    """

    lower: float

    def __init__(self, priors: Floats, pmfs: Floats, readings: Floats, stop: Stop) -> None:
        super().__init__(stop)
        self.fields = []
        self._faces = pmfs.shape[1]
        likelihoods = np.hstack([pmfs, readings, readings])
        with np.errstate(divide="ignore"):
            logs = np.log(likelihoods)
        best = np.where(likelihoods.any(axis=0), logs.max(axis=0), 0.0)
        logs = np.where(likelihoods > 0, logs, best - FORBIDDEN)

        self.log_ratios: Floats = logs - logs[0]
        """By hypothesis and symbol, against the first hypothesis."""
        self.prior_odds: Floats = np.log(priors) - math.log(priors[0])
        self.lower, self.upper = _bounds(priors, stop)
        self.alternatives = self.log_ratios[1:, : self._faces]
        self.likeliest = pmfs.max(axis=0)

        widest = np.ptp(self.log_ratios, axis=0).max()
        self.longest_run = int(HOPELESS / 2 / max(widest, 1))
        self._steps = fixed(self.log_ratios, SCALE)
        self._start = fixed(self.prior_odds, SCALE)
        self._is_throw = (np.arange(logs.shape[1]) < self._faces).astype(np.int64)
        self._complete = self._faces + readings.shape[1]
        self._decisive = likelihoods.min(axis=0) == 0
        self._unconditional = not (stop.min_throws or stop.max_throws or readings.size)

    def advance(self, state: State, runs: Runs) -> tuple[Ints, Ints]:
        steps = self._steps[1:].take(runs.symbols, axis=1)
        outcomes = self._crossings(runs.accumulate(steps, self._odds(state["counts"])))
        if not self._unconditional:
            throws = runs.accumulate(self._is_throw[runs.symbols], state["throws"])
            early = (throws < self.min_throws) & ~self._decisive[runs.symbols]
            outcomes[early | (runs.symbols >= self._complete)] = OPEN
            outcomes = self._out_of_throws(outcomes, throws)
        taken = np.minimum(runs.first(outcomes != OPEN) + 1, runs.lengths)
        return taken, outcomes[runs.starts + taken - 1]

    def log_odds_along(self, state: State, runs: Runs) -> Floats:
        steps = self._steps[1:].take(runs.symbols, axis=1)
        odds = runs.accumulate(steps, self._odds(state["counts"])) / SCALE
        log_odds: Floats = odds[0] if len(odds) == 1 else np.logaddexp.reduce(odds, axis=0)
        return log_odds

    def judge(self, state: State) -> Ints:
        outcomes = self._crossings(self._odds(state["counts"]))
        decisive = state["counts"][:, self._decisive].any(axis=1)
        outcomes[(state["throws"] < self.min_throws) & ~decisive] = OPEN
        return self._out_of_throws(outcomes, state["throws"])

    def standing(self, state: State) -> Standing:
        odds = self._odds(state["counts"]) / SCALE
        rough = self._rough_odds(state["counts"])[1:]
        log_odds = np.logaddexp.reduce(np.where(abs(rough - odds) > 1, rough, odds), axis=0)
        return Standing(log_odds, posteriors=np.exp(_log_posteriors(odds)).T)

    def _rough_odds(self, counts: Ints) -> Floats:
        odds: Floats = self.log_ratios @ counts.T + self.prior_odds[:, None]
        return odds

    def _odds(self, counts: Ints) -> Ints:
        """By hypothesis after the first, and die: the log-odds against the first, exactly."""
        exact = self._steps @ counts.T + self._start[:, None]
        if int(counts.max(initial=0)) * counts.shape[1] > self.longest_run:
            # The sums may have wrapped around, which leaves their small differences right.
            rough = self._rough_odds(counts)
            exact -= np.take_along_axis(exact, rough.argmax(axis=0)[None], axis=0)
            exact[rough < rough.max(axis=0) - HOPELESS] = -int(HOPELESS * SCALE)
            exact -= exact[0].copy()
        odds: Ints = exact[1:]
        return odds

    def _crossings(self, odds: Ints) -> Ints:
        """By column of `odds`: the outcome that the bounds give."""
        if len(odds) == 1:
            accepted = odds[0] >= round((self.upper - SLACK) * SCALE)
            rejected = odds[0] <= round((self.lower + SLACK) * SCALE)
            outcomes: Ints = np.subtract(accepted, rejected, dtype=np.int8)
            return outcomes
        real = odds / SCALE
        reached = _log_posteriors(real)[1:] >= -np.logaddexp(0, SLACK - self.upper)
        rejected = np.logaddexp.reduce(real, axis=0) <= self.lower + SLACK
        named: Ints = np.where(reached.any(axis=0), reached.argmax(axis=0) + 1, REJECT * rejected)
        return named


def _log_posteriors(odds: Floats) -> Floats:
    scores = np.vstack([np.zeros(odds.shape[1]), odds])
    scores -= scores.max(axis=0)
    scores -= np.logaddexp.reduce(scores, axis=0)
    return scores


def _bounds(priors: Floats, stop: Stop) -> tuple[float, float]:
    """The lower and upper bounds on the log-odds."""
    if stop.tolerance is not None:
        raise InputError("stop.tolerance is for a model with one hypothesis; this has more.")
    start = math.log(priors[1:].sum()) - math.log(priors[0])
    if stop.alpha is None and stop.beta is None:
        p1, p2 = stop.probability("p1"), stop.probability("p2")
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
    alpha, beta = stop.error_rates()
    return start + math.log(beta) - math.log1p(-alpha), start + math.log1p(-beta) - math.log(alpha)
