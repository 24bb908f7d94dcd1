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

import numpy as np

from deciban.errors import InputError
from deciban.inference.arrays import NEVER, Floats, Ints, Mask, State, fixed
from deciban.inference.definition import Stop
from deciban.inference.rules.base import FORBIDDEN, OPEN, REJECT, SLACK, Rule, Standing
from deciban.inference.runs import Runs

SCALE = 2.0**32
WEIGHTS = np.array([1.0, 10.0, 100.0, 1000.0])
"""The priors' total weights, per face: from a gross bias to a slight one."""

HIGH, LOW = 0, 1
lgamma = np.vectorize(math.lgamma, otypes=[float])


def dirichlet_log_factor(counts: Ints, null: Floats, prior: Floats) -> Floats:
    """The log Bayes factor of one Dirichlet prior against the pmf `null`, along the last axis."""
    by_face = lgamma(prior + counts) - lgamma(prior) - counts * np.log(null)
    weight = prior.sum(axis=-1)
    factor: Floats = by_face.sum(axis=-1) + lgamma(weight) - lgamma(weight + counts.sum(axis=-1))
    return factor


class UnknownBias(Rule):
    def __init__(self, pmf: Floats, stop: Stop) -> None:
        super().__init__(stop)
        if stop.p1 is not None or stop.p2 is not None:
            raise InputError(
                "stop.p1 and stop.p2 need a second hypothesis. With one, give alpha and beta."
            )
        self.tolerance = _tolerance(stop, len(pmf))
        alpha, beta = stop.error_rates()
        self.lower, self.upper = None, -math.log(alpha)
        self.edge_bound = math.log(beta)
        self.pmf = pmf
        self.fields = [("factors", "<i8", (len(WEIGHTS),)), ("ruled_out", "?", (2, len(pmf)))]
        self._weights = WEIGHTS[:, None] * len(pmf)

        self.edges: Floats = pmf * (1 + np.outer([1, -1], self.tolerance))
        """By side (HIGH, LOW) and face: the probability that the edge gives the face."""
        self.tested: Mask = (self.edges >= 0) & (self.edges < 1) & (pmf > 0) & (pmf < 1)
        if not self.tested.any():
            raise InputError("stop.tolerance is so wide that every die would be fair.")
        with np.errstate(divide="ignore", invalid="ignore"):
            hit, miss = np.log(self.edges / pmf), np.log1p(-self.edges) - np.log1p(-pmf)
        self.on_hit: Floats = np.where(self.tested, np.maximum(hit, -FORBIDDEN), 0.0)
        """By side and face: what a throw of the face adds to the edge's log ratio."""
        self.on_miss: Floats = np.where(self.tested, miss, -1.0)
        """By side and face: what any other throw adds."""

        self.edge_faces = self.tested.nonzero()[1]
        is_hit = self.edge_faces[:, None] == np.arange(len(pmf))
        self.alternatives = np.where(
            is_hit, self.on_hit[self.tested][:, None], self.on_miss[self.tested][:, None]
        )
        self.likeliest = np.where(self.tested[HIGH], self.edges[HIGH], pmf)

    def advance(self, state: State, runs: Runs) -> tuple[Ints, Ints]:
        tally = runs.tally(len(self.pmf))
        earlier = runs.earlier(state["counts"], tally)
        before = runs.count_from(state["throws"])
        forbidden = self.pmf[runs.symbols] == 0
        factors = self._factors(state, runs, earlier, before)

        # The mixture is at most its largest part, which is far cheaper to find.
        loaded: Mask = factors.max(axis=0) >= (self.upper - SLACK) * SCALE
        loaded[loaded] = _mixture(factors[:, loaded]) >= self.upper - SLACK
        loaded_at = runs.first(loaded & (before + 1 >= self.min_throws) | forbidden) + 1

        ruled_at = self._ruled_out_at(state, runs, tally, earlier, before)
        fair_at = np.maximum(ruled_at.max(axis=(1, 2)), self.min_throws) - state["throws"]
        taken = np.minimum(np.minimum(loaded_at, fair_at), self.max_throws - state["throws"])
        taken = np.minimum(taken, runs.lengths)

        throws = state["throws"] + taken
        state["factors"] = factors[:, runs.starts + taken - 1].T
        state["ruled_out"] = ruled_at <= throws[:, None, None]
        outcomes = np.where(loaded_at == taken, 1, np.where(fair_at == taken, REJECT, OPEN))
        return taken, self._out_of_throws(outcomes, throws)

    def log_odds_along(self, state: State, runs: Runs) -> Floats:
        earlier = runs.earlier(state["counts"], runs.tally(len(self.pmf)))
        return _mixture(self._factors(state, runs, earlier, runs.count_from(state["throws"])))

    def judge(self, state: State) -> Ints:
        possible = self.pmf > 0
        counts, pmf = state["counts"][:, None, possible], self.pmf[possible]
        forbidden = state["counts"][:, ~possible].sum(axis=1) > 0
        factors = dirichlet_log_factor(counts, pmf, self._weights * pmf)
        factors += FORBIDDEN * forbidden[:, None]
        state["factors"] = fixed(factors.clip(max=2.0**30), SCALE)
        state["ruled_out"] = (self.edge_ratios(state) <= self.edge_bound + SLACK) | ~self.tested
        loaded = _mixture(state["factors"].T) >= self.upper - SLACK
        outcomes = np.where(loaded, 1, REJECT * state["ruled_out"].all(axis=(1, 2)))
        outcomes[(state["throws"] < self.min_throws) & ~forbidden] = OPEN
        return self._out_of_throws(outcomes, state["throws"])

    def standing(self, state: State) -> Standing:
        progress = (self.edge_ratios(state) / self.edge_bound).clip(0, 1)
        cleared = np.where(state["ruled_out"] | ~self.tested, 1.0, progress).min(axis=(1, 2))
        return Standing(_mixture(state["factors"].T), cleared=cleared)

    def edge_ratios(self, state: State) -> Floats:
        """By die, side and face: the edge's log likelihood ratio to fair."""
        hits = state["counts"][:, None, :]
        misses = state["throws"][:, None, None] - hits
        ratios: Floats = hits * self.on_hit + misses * self.on_miss
        return ratios

    def _factors(self, state: State, runs: Runs, earlier: Ints, before: Ints) -> Ints:
        """By prior and throw: the log Bayes factor."""
        chance = self.pmf[runs.symbols]
        with np.errstate(divide="ignore", invalid="ignore"):
            steps = np.log((self._weights + earlier / chance) / (self._weights + before))
        steps[:, chance == 0] = FORBIDDEN
        return runs.accumulate(fixed(steps, SCALE), state["factors"].T)

    def _ruled_out_at(
        self, state: State, runs: Runs, tally: Ints, earlier: Ints, before: Ints
    ) -> Ints:
        """By die, side and face: the round's throw that rules the edge out, or NEVER.

        A low edge falls only when its face comes up. A high edge falls steadily in between, so
        it is enough to look back from each throw of its face, and from the end of the run.
        """
        faces, bound = runs.symbols, self.edge_bound + SLACK
        found = np.where(state["ruled_out"] | ~self.tested, 0, NEVER)
        flat, cells = found.reshape(-1), runs.owners * self.tested.size + faces

        low = (earlier + 1) * self.on_hit[LOW][faces] + (before - earlier) * self.on_miss[LOW][
            faces
        ]
        fell = low <= bound
        np.minimum.at(flat, cells[fell] + len(self.pmf), before[fell] + 1)

        def falls_at(hits: Ints, face: Ints | slice) -> Floats:
            misses = (bound - hits * self.on_hit[HIGH][face]) / self.on_miss[HIGH][face]
            throw: Floats = hits + np.ceil(misses)
            return throw

        high = falls_at(earlier, faces)
        fell = high <= before
        np.minimum.at(flat, cells[fell], high[fell].astype(np.int64))
        high = falls_at(state["counts"] + tally, slice(None))
        fell = high <= (state["throws"] + runs.lengths)[:, None]
        found[:, HIGH] = np.minimum(found[:, HIGH], np.where(fell, high, NEVER).astype(np.int64))
        return found


def _mixture(factors: Ints) -> Floats:
    mixed: Floats = np.logaddexp.reduce(factors / SCALE, axis=0) - math.log(len(WEIGHTS))
    return mixed


def _tolerance(stop: Stop, faces: int) -> Floats:
    if stop.tolerance is None:
        raise InputError("stop.tolerance is missing. Give it, or add a second hypothesis.")
    tolerance = np.array(stop.tolerance, dtype=float)
    if tolerance.ndim and len(tolerance) != faces:
        raise InputError(f"stop.tolerance has {len(tolerance)} entries; it needs {faces}.")
    if not ((tolerance >= 1e-6) & (tolerance <= 1e6)).all():
        raise InputError("stop.tolerance must be from 0.000001 to 1000000; 0.25 means 25%.")
    return np.broadcast_to(tolerance, faces)
