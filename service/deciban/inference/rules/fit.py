"""Is the die fair, when nobody knows how it would be loaded? Two tests on the same counts.

*Loaded* when the Bayes factor of a mixture of Dirichlet priors against the fair pmf reaches
1/alpha. For a fair die that factor is a martingale with mean 1, so by Ville's inequality it gets
there with probability at most alpha, however often one looks (Lindon and Malek, "Anytime-valid
inference for multinomial count data", 2022).

*Fair* when every edge has been ruled out. An edge says that one face is too likely, or too
unlikely, by exactly the tolerance; it is ruled out for good once its likelihood ratio falls to
beta. A die beyond an edge rules that edge out with probability at most beta. A small Bayes factor
would not do here: it is also what a slightly loaded die shows for a long time.

>>> from deciban import Model, Tracker
>>> report = Tracker(Model.load("d6")).throw("red", [6] * 20)
>>> report.verdict, report.throws
('loaded', 9)
"""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from deciban.errors import InputError
from deciban.inference.arrays import Field, Floats, Ints, Mask, State, rounded
from deciban.inference.compiling import Compiled
from deciban.inference.definition import (
    Hypothesis,
    Label,
    Section,
    Stop,
    error_rates,
    pmfs_of,
    priors,
)
from deciban.inference.labels import Labels
from deciban.inference.reports import Report
from deciban.inference.rules.base import (
    FORBIDDEN,
    INCONCLUSIVE,
    OPEN,
    REJECT,
    SLACK,
    Picture,
    Rule,
    Truth,
)
from deciban.inference.rules.dirichlet import WEIGHTS, dirichlet_log_factor
from deciban.words import rate

HIGH, LOW = 0, 1


class FitStop(Stop, frozen=True):
    alpha: float | None = None
    beta: float | None = None
    tolerance: float | list[float] | None = None


class FitDefinition(Section, frozen=True):
    faces: list[Label]
    hypotheses: dict[str, Hypothesis]
    stop: FitStop
    aliases: dict[str, Label] = {}


class Fit(Rule):
    Definition = FitDefinition

    def __init__(self, definition: FitDefinition, faces: Labels) -> None:
        super().__init__(definition, faces)
        if len(definition.hypotheses) != 1:
            raise InputError("hypotheses: this kind has one, which says what fair looks like.")
        priors(definition.hypotheses)
        [fair], [pmf] = definition.hypotheses, pmfs_of(definition.hypotheses, len(faces))
        self._tolerance = _tolerance(definition.stop, len(pmf))
        self._alpha, self._beta = error_rates(definition.stop.alpha, definition.stop.beta)
        self.upper, self._edge_bound = -math.log(self._alpha), math.log(self._beta)
        self.verdicts, self.decisive = (fair, "loaded"), pmf == 0
        self.own_fields = [
            Field("factors", "<f8", (len(WEIGHTS),)),
            Field("ruled_out", "?", (2, len(pmf))),
            Field("next_look"),  # No high edge can fall before this throw.
        ]
        self._weights = WEIGHTS * len(pmf)

        # By side (HIGH, LOW) and face: the probability that an edge gives the face, and what a
        # throw of it, or of any other, adds to the edge's log ratio.
        self._edges: Floats = pmf * (1 + np.outer([1, -1], self._tolerance))
        self._tested = (self._edges >= 0) & (self._edges < 1) & (pmf > 0) & (pmf < 1)
        if not self._tested.any():
            raise InputError("stop.tolerance is so wide that every die would be fair.")
        with np.errstate(divide="ignore", invalid="ignore"):
            hit, miss = np.log(self._edges / pmf), np.log1p(-self._edges) - np.log1p(-pmf)
        self._on_hit = np.where(self._tested, np.maximum(hit, -FORBIDDEN), 0.0)
        self._on_miss = np.where(self._tested, miss, -1.0)

        self.truths = [Truth(fair, pmf), Truth("loaded", self._hardest_die(pmf), stated=False)]
        self.picture = Picture(band=self._edges[::-1].clip(0, 1))
        self.likeliest = np.where(self._tested[HIGH], self._edges[HIGH], pmf)

    def step(self, state: State, rows: Ints, symbols: Ints, start: int, trail: Floats) -> int:
        dice = state["ending"], state["throws"], state["counts"]
        own = state["factors"], state["ruled_out"], state["next_look"]
        edges = self._tested, self._on_hit, self._on_miss, self._edge_bound + SLACK
        stop = self.upper - SLACK, self.min_throws, self.max_throws
        return _step(dice, own, rows, symbols, start, trail, self.healthy, edges, stop)

    def refresh(self, state: State) -> None:
        counts, pmf = state["counts"][:, None, ~self.decisive], self.healthy[~self.decisive]
        forbidden = state["counts"][:, self.decisive].any(axis=1, keepdims=True)
        factors = dirichlet_log_factor(counts, pmf, self._weights[:, None] * pmf)
        state["factors"] = np.where(forbidden, factors.clip(-FORBIDDEN / 2) + FORBIDDEN, factors)
        state["next_look"] = 0
        state["ruled_out"] |= self._edge_ratios(state) <= self._edge_bound + SLACK

    def judge(self, die: State) -> int:
        if self.log_odds(die)[0] >= self.upper - SLACK:
            return 1
        return REJECT if die["ruled_out"][0][self._tested].all() else OPEN

    def log_odds(self, state: State) -> Floats:
        mixed: Floats = np.logaddexp.reduce(state["factors"], axis=1) - math.log(len(WEIGHTS))
        return mixed

    def report_fields(self, state: State) -> dict[str, list[Any]]:
        progress = (self._edge_ratios(state) / self._edge_bound).clip(0, 1)
        progress[state["ruled_out"] | ~self._tested] = 1
        return {"cleared": rounded(progress.min(axis=(1, 2)))}

    @cached_property
    def alternatives(self) -> Floats:
        is_hit = self._tested.nonzero()[1][:, None] == np.arange(len(self.faces))
        hit, miss = self._on_hit[self._tested], self._on_miss[self._tested]
        ratios: Floats = np.where(is_hit, hit[:, None], miss[:, None])
        return ratios

    def change(self, alternative: int, span: int, score: float) -> dict[str, Any]:
        # The score is linear in the face's count, so it gives the count back.
        side, place = np.argwhere(self._tested)[alternative]
        hit, miss = self._on_hit[side, place], self._on_miss[side, place]
        share = round((score - span * miss) / (hit - miss)) / span
        face, expected = self.faces.names[place], float(self.healthy[place])
        return {
            "message": f"{face} came up in {share:.1%} of the last {span:,} throws, "
            f"not {expected:.1%}",
            "face": face,
            "share": round(share, 6),
            "expected": round(expected, 6),
        }

    def meaning(self, report: Report) -> Iterator[str]:
        if report.decision == "accept":
            yield (
                "Its faces do not come up as often as they should. A fair die gets this verdict "
                f"at most 1 time in {1 / self._alpha:,.0f}."
            )
        elif report.decision == "reject":
            least, most = self._tolerance.min(), self._tolerance.max()
            limit = f"{most * 100:g}% of its fair share" if least == most else "its tolerance"
            yield (
                f"No face is off by as much as {limit}. A die that far off gets this verdict "
                f"at most 1 time in {1 / self._beta:,.0f}."
            )
        else:
            yield "There is no proof that it is loaded, and not yet enough to call it fair."

    def progress(self, report: Report) -> str:
        return f"; {report.cleared:.0%} of the way to fair"

    def bias(self, report: Report) -> str:
        """The face that is furthest off, in standard deviations."""
        shares, fair = np.array(list(report.counts.values())) / report.throws, self.healthy
        face = int((abs(shares - fair) / np.sqrt(fair * (1 - fair) + 1e-12)).argmax())
        return f"{self.faces.names[face]} came up in {shares[face]:.1%}, not {fair[face]:.1%}"

    def ways_to_clear(self, report: Report) -> tuple[Floats, Floats]:
        steps = self.alternatives
        if len(self.faces) == 2:  # Too many heads and too few tails are one edge.
            steps = steps[np.unique(steps.round(9), axis=0, return_index=True)[1]]
        return steps, steps @ list(report.counts.values()) - self._edge_bound

    def plan_notes(self) -> Iterator[str]:
        alarms, misses = 100 * self._alpha, 100 * self._beta
        yield f"The rule allows at most {alarms:g}% false alarms and {misses:g}% misses."
        faces = zip(self.faces.names, self.truths[1].pmf, self.healthy, strict=True)
        face, loaded, fair = max(
            faces, key=lambda each: round(abs(each[1] / (each[2] or 1) - 1), 9)
        )
        yield (
            f"The loaded die is just at the tolerance: {face} comes up {rate(loaded)} of the time, "
            f"not {rate(fair)}."
        )

    def _edge_ratios(self, state: State) -> Floats:
        """By die, side and face: the edge's log likelihood ratio to fair."""
        hits = state["counts"][:, None, :]
        ratios: Floats = (
            hits * self._on_hit + (state["throws"][:, None, None] - hits) * self._on_miss
        )
        return ratios

    def _hardest_die(self, fair: Floats) -> Floats:
        """Of the dice with one face off by exactly the tolerance, the one that looks most fair."""
        distances = self._edges * self._on_hit + (1 - self._edges) * self._on_miss
        hardest = self._tested & (distances <= distances[self._tested].min() * (1 + 1e-6) + 1e-15)
        side, face = np.argwhere(hardest)[0]  # The first of equals, however they round.
        pmf: Floats = fair * (1 - self._edges[side, face]) / (1 - fair[face])
        pmf[face] = self._edges[side, face]
        return pmf


Edges = tuple[Mask, Floats, Floats, float]


@Compiled
def _step(
    dice: tuple[Ints, Ints, Ints],
    own: tuple[Floats, Mask, Ints],
    rows: Ints,
    symbols: Ints,
    start: int,
    trail: Floats,
    pmf: Floats,
    edges: Edges,
    stop: tuple[float, int, int],
) -> int:
    endings, throws, counts = dice
    factors, ruled_out, next_look = own
    _, on_hit, on_miss, bound = edges
    upper, min_throws, max_throws = stop
    for place in range(start, len(symbols)):
        row, face = rows[place], symbols[place]
        if endings[row] != OPEN:
            continue
        log_odds = -np.inf
        for prior in range(len(WEIGHTS)):
            weight = WEIGHTS[prior] * len(pmf)
            gain = (weight + counts[row, face] / pmf[face]) / (weight + throws[row])
            if pmf[face]:
                factors[row, prior] += math.log(gain)
            else:
                factors[row, prior] = max(factors[row, prior], -FORBIDDEN / 2) + FORBIDDEN
            log_odds = max(log_odds, factors[row, prior])
        if log_odds >= upper or len(trail):  # Below that, the largest part is answer enough.
            log_odds += math.log(np.exp(factors[row] - log_odds).mean())
        if len(trail):
            trail[place] = log_odds
        counts[row, face] += 1
        throws[row] += 1

        # A low edge falls only when its face comes up, and a high edge at a known pace.
        hits = counts[row, face]
        low = hits * on_hit[LOW, face] + (throws[row] - hits) * on_miss[LOW, face]
        if throws[row] >= next_look[row] or (low <= bound and not ruled_out[row, LOW, face]):
            next_look[row] = _rule_out(ruled_out[row], counts[row], throws[row], edges)

        if not pmf[face] or (throws[row] >= min_throws and log_odds >= upper):
            endings[row] = 1
        elif throws[row] >= min_throws and not next_look[row]:
            endings[row] = REJECT
        elif throws[row] >= max_throws:
            endings[row] = INCONCLUSIVE
        if endings[row] != OPEN:
            return place
    return len(symbols)


@Compiled
def _rule_out(ruled_out: Mask, counts: Ints, throws: int, edges: Edges) -> int:
    """Mark the edges that have fallen. Returns when to look next, or 0 if none is left."""
    tested, on_hit, on_miss, bound = edges
    left, soonest = False, 1e15
    for side in (HIGH, LOW):
        for face in range(len(counts)):
            ratio = (
                counts[face] * on_hit[side, face] + (throws - counts[face]) * on_miss[side, face]
            )
            ruled_out[side, face] |= ratio <= bound
            if tested[side, face] and not ruled_out[side, face]:
                left = True
                if side == HIGH:
                    soonest = min(soonest, (bound - ratio) / on_miss[side, face])
    return throws + max(1, int(soonest)) if left else 0


def _tolerance(stop: FitStop, faces: int) -> Floats:
    if stop.tolerance is None:
        raise InputError("stop.tolerance is missing. Give it, or add a second hypothesis.")
    tolerance = np.array(stop.tolerance, dtype=float)
    if tolerance.ndim and len(tolerance) != faces:
        raise InputError(f"stop.tolerance has {len(tolerance)} entries; it needs {faces}.")
    if not ((tolerance >= 1e-6) & (tolerance <= 1e6)).all():
        raise InputError("stop.tolerance must be from 0.000001 to 1000000; 0.25 means 25%.")
    return np.broadcast_to(tolerance, faces)
