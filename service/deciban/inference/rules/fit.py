"""Is the die fair, when nobody knows how it would be loaded? Two tests on the same counts.

*Loaded* when the evidence reaches 1/alpha. That is the mean, over some families of biased dice, of
their likelihood ratios to the fair pmf. For a fair die it is a martingale with mean 1, so by
Ville's inequality it gets there with probability at most alpha, however often one looks.

*Fair* when every edge has been ruled out. An edge says that one face is too likely, or too
unlikely, by exactly the tolerance; it is ruled out for good once its likelihood ratio falls to
beta. Where all faces are alike, the edges of one side go together, by the mean of their ratios.
Little evidence of a bias would not do: a slightly loaded die shows that for a long time.

>>> from deciban import Model, Tracker
>>> report = Tracker(Model.load("d6")).throw("red", [6] * 20)
>>> report.verdict, report.throws
('loaded', 10)
"""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from deciban.errors import InputError
from deciban.inference.arrays import Field, Floats, Ints, State, rounded_one
from deciban.inference.definition import (
    Hypothesis,
    Label,
    Section,
    Stop,
    error_rates,
    in_order,
    pmfs_of,
    priors,
)
from deciban.inference.labels import Labels
from deciban.inference.reports import Report
from deciban.inference.rules import fit_loop
from deciban.inference.rules.alternatives import FORBIDDEN, POWERS, one_face_off
from deciban.inference.rules.base import (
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
from deciban.inference.rules.dirichlet import WEIGHTS, dirichlet_log_factor
from deciban.inference.rules.edges import HIGH, Edges
from deciban.words import rate

Family = Literal["any", "one face", "opposite faces"]
USUAL_SUSPECTS: tuple[Family, ...] = ("any", "one face")
PAIR_WEIGHTS = (6.0, 60.0, 600.0)


class FitStop(Stop, frozen=True):
    alpha: float | None = None
    beta: float | None = None
    tolerance: float | list[float] | dict[str, float] | None = None
    suspect: list[Family] | Family | None = None
    clear: Literal["together", "separately"] | None = None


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
        stop, [fair], [pmf] = (
            definition.stop,
            definition.hypotheses,
            pmfs_of(definition.hypotheses, faces),
        )
        self._tolerance = _tolerance(stop, faces)
        self._alpha, self._beta = error_rates(stop.alpha, stop.beta)
        self.upper, self.verdicts, self.decisive = (
            -math.log(self._alpha),
            (fair, "loaded"),
            pmf == 0,
        )
        self.alternatives = one_face_off(pmf, self._tolerance)

        families = _families(stop, len(pmf))
        self.spelled_out = {"suspect": families}
        self._priors = _dirichlet_priors(families, len(pmf))
        columns = len(POWERS) * ("one face" in families)
        on_any = self.alternatives.base.reshape(len(pmf), -1)
        on_own, on_any = (each[:, :columns].copy() for each in (self.alternatives.own, on_any))
        self._one_face = on_own, on_any, 1 / (len(families) * len(pmf) * len(POWERS))

        are_alike = np.ptp(pmf) < 1e-12 and np.ptp(self._tolerance) < 1e-12
        if stop.clear == "together" and not are_alike:
            raise InputError(
                'stop.clear = "together" needs the same chance and tolerance for all faces.'
            )
        together = bool(are_alike) and stop.clear != "separately"
        self._edges = edges = Edges(pmf, self._tolerance, self._beta, together=together)
        self._edge_tables = edges.tested, edges.on_hit, edges.on_miss, edges.bound + SLACK, together

        self.own_fields = [
            Field("factors", "<f8", (len(self._priors),)),
            Field("gains", "<f8", (len(self._priors),), initial=1),
            Field("ruled_out", "?", (2, len(pmf))),
            Field("next_look"),  # Nothing but a low edge by itself can fall before this throw.
            Field("next_weighing"),
        ]
        self.truths = [Truth(fair, pmf), Truth("loaded", edges.hardest_die(), stated=False)]
        self.picture = Picture(band=edges.chances[::-1].clip(0, 1))
        self.likeliest = np.where(edges.tested[HIGH], edges.chances[HIGH], pmf)
        self.effort, self.block_effort = 3 + len(pmf) / 10, 10 + len(pmf) / 2

    @classmethod
    def as_stored(cls, document: Mapping[str, Any]) -> Mapping[str, Any]:
        """Format 1 knew one family, and one way to clear a die, so it named neither."""
        if "suspect" in document["stop"]:
            return document
        return {**document, "stop": {**document["stop"], "suspect": ["any"], "clear": "separately"}}

    def stepper(self, state: State) -> Step:
        dice = state["ending"], state["throws"], state["counts"]
        own = state["ruled_out"], state["next_look"], state["next_weighing"]
        tables = self.healthy, self._mixture(state), self._edge_tables
        stop = self.upper - SLACK, self.min_throws, self.max_throws
        return fit_loop.step.given(dice, own, *tables, stop, like=STEP)

    def refresh(self, state: State) -> None:
        forbidden = state["counts"][:, self.decisive].any(axis=1)
        for prior, (weight, paired, _) in enumerate(self._priors):
            counts, pmf = state["counts"], self.healthy
            if paired:
                counts, pmf = _in_pairs(counts), _in_pairs(pmf)
            factor = dirichlet_log_factor(counts[:, pmf > 0], pmf[pmf > 0], weight * pmf[pmf > 0])
            proved = factor.clip(-FORBIDDEN / 2) + FORBIDDEN
            state["factors"][:, prior] = np.where(forbidden, proved, factor)
        state["gains"], state["next_look"], state["next_weighing"] = 1, 0, 0
        state["ruled_out"] |= self._edges.ratios(state["counts"]) <= self._edges.bound + SLACK

    def judge(self, state: State) -> Ints:
        is_fair = state["ruled_out"][:, self._edges.tested].all(axis=1)
        are_out = self._edges.ratios(state["counts"]) <= self._edges.bound + SLACK
        is_inside = are_out[:, self._edges.tested].all(axis=1)
        is_inside &= ~state["counts"][:, self.decisive].any(axis=1)
        is_loaded = (self.log_odds(state) >= self.upper - SLACK) & ~is_inside
        return np.select([is_loaded, is_fair], [1, REJECT], OPEN)

    def log_odds(self, state: State) -> Floats:
        log_odds = np.empty(len(state))
        state = state.repeat(2) if len(state) == 1 else state  # Or numba would compile it again.
        fit_loop.evidence(self._mixture(state), state["counts"], log_odds)
        return log_odds

    def reporter(self, state: State) -> Callable[[int], Fields]:
        edges = state["ruled_out"], self._edge_tables, self._edges.bound
        standing = fit_loop.standing.given(self._mixture(state), state["counts"], *edges, like=(0,))

        def fields(row: int) -> Fields:
            log_odds, cleared = standing(row)
            return {"log_odds": rounded_one(log_odds), "cleared": rounded_one(cleared)}

        return fields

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
        return self.face_most_off(report)

    def ways_to_clear(self, report: Report) -> tuple[Floats, Floats]:
        return self._edges.ways_to_clear(np.array(list(report.counts.values())))

    def plan_notes(self) -> Iterator[str]:
        yield allowed(self._alpha, self._beta)
        faces = zip(self.faces.names, self.truths[1].pmf, self.healthy, strict=True)
        face, loaded, fair = max(
            faces, key=lambda each: round(abs(each[1] / (each[2] or 1) - 1), 9)
        )
        yield (
            f"The loaded die is just at the tolerance: {face} comes up {rate(loaded)} of the time, "
            f"not {rate(fair)}."
        )

    def _mixture(self, state: State) -> fit_loop.Mixture:
        return state["factors"], state["gains"], self._priors, self._one_face


def _families(stop: FitStop, faces: int) -> list[Family]:
    named = [stop.suspect] if isinstance(stop.suspect, str) else stop.suspect
    families = sorted(set(USUAL_SUSPECTS if named is None else named))
    if not families:
        raise InputError('stop.suspect is empty. Leave it out, or give "any" and "one face".')
    if "opposite faces" in families and faces < 3:
        raise InputError('stop.suspect: two faces are one pair, so leave out "opposite faces".')
    return families


def _dirichlet_priors(families: list[Family], faces: int) -> Floats:
    """A row for each, as `fit_loop` wants them."""
    weights = {
        "any": WEIGHTS * faces,
        "opposite faces": np.multiply(PAIR_WEIGHTS, (faces + 1) // 2),
    }
    rows = [
        (weight, family != "any", 1 / (len(families) * len(weights[family])))
        for family in families
        for weight in weights.get(family, ())
    ]
    return np.array(rows, float).reshape(-1, 3)


def _in_pairs(by_face: NDArray[Any]) -> NDArray[Any]:
    """The first with the last, and so on. A middle face stays by itself."""
    faces = by_face.shape[-1]
    pairs = by_face[..., : (faces + 1) // 2].copy()
    pairs[..., : faces // 2] += by_face[..., ::-1][..., : faces // 2]
    return pairs


def _tolerance(stop: FitStop, faces: Labels) -> Floats:
    if stop.tolerance is None:
        raise InputError("stop.tolerance is missing. Give it, or add a second hypothesis.")
    tolerance = np.array(in_order("stop.tolerance", stop.tolerance, faces), dtype=float)
    if tolerance.ndim and len(tolerance) != len(faces):
        raise InputError(f"stop.tolerance has {len(tolerance)} entries; it needs {len(faces)}.")
    if not ((tolerance >= 1e-6) & (tolerance <= 1e6)).all():
        raise InputError("stop.tolerance must be from 0.000001 to 1000000; 0.25 means 25%.")
    return np.broadcast_to(tolerance, len(faces))
