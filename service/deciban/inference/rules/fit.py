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
from typing import Any, Literal

import numpy as np

from deciban.errors import InputError
from deciban.inference.arrays import Field, Floats, State, rounded_one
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
from deciban.inference.driver import SLACK
from deciban.inference.intervals import WEIGHTS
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
    allowed,
    face_most_off,
)
from deciban.inference.rules.edges import HIGH, Edges, hardest_die, ways_to_clear
from deciban.inference.rules.fit_loop import PRIOR, RANGE, FitTest
from deciban.inference.rules.series import FaceSeries
from deciban.inference.watches.alternatives import POWERS, one_face_off
from deciban.inference.watches.base import Watch
from deciban.inference.watches.further import TableWatch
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


class Fit(FaceRule):
    Definition = FitDefinition

    def __init__(self, definition: FitDefinition, faces: Labels) -> None:
        if len(definition.hypotheses) != 1:
            raise InputError("hypotheses: this kind has one, which says what fair looks like.")
        priors(definition.hypotheses)
        stop, [fair] = definition.stop, definition.hypotheses
        [pmf] = pmfs_of(definition.hypotheses, faces)
        self._pmf, self._tolerance = pmf, _tolerance(stop, faces)
        self._alpha, self._beta = error_rates(stop.alpha, stop.beta)
        self._families = _families(stop, len(pmf))
        self._priors = _dirichlet_priors(self._families, len(pmf))
        self._faults = one_face_off(pmf, self._tolerance)

        are_alike = bool(np.ptp(pmf) < 1e-12 and np.ptp(self._tolerance) < 1e-12)
        if stop.clear == "together" and not are_alike:
            raise InputError(
                'stop.clear = "together" needs the same chance and tolerance for all faces.'
            )
        together = are_alike and stop.clear != "separately"
        self._chances = chances = pmf * (1 + np.outer([1, -1], self._tolerance))
        self._edges = edges = Edges.around(pmf, chances, self._beta, together=together)
        loaded = hardest_die(edges, pmf, chances)

        likeliest = np.where(edges.tested[HIGH], chances[HIGH], pmf)
        self.sample = Sample(faces, decisive=np.flatnonzero(pmf == 0).tolist(), likeliest=likeliest)
        self.bounds, self.verdicts = Bounds(-math.log(self._alpha)), Verdicts((fair, "loaded"))
        self.scenarios = [Scenario(fair, pmf), Scenario("loaded", loaded, stated=False)]
        self.series = FaceSeries()
        self.spelled_out = {"suspect": self._families}
        self.fields = [
            Field("factors", "<f8", (len(self._priors),)),
            Field("gains", "<f8", (len(self._priors),), initial=1),
            Field("ruled_out", "?", (2, len(pmf))),
            Field("next_look"),
            Field("next_weighing"),
        ]
        off = int(abs(loaded / np.where(pmf > 0, pmf, 1) - 1).round(9).argmax())
        at_the_edge = (
            f"The loaded die is just at the tolerance: {faces.names[off]} comes up "
            f"{rate(loaded[off])} of the time, not {rate(pmf[off])}."
        )
        self.planning = Planning(
            effort=3 + len(pmf) / 10,
            block_effort=10 + len(pmf) / 2,
            notes=[allowed(self._alpha, self._beta), at_the_edge],
            ways_to_clear=lambda report: ways_to_clear(edges, np.array([*report.counts.values()])),
        )

    def test(self, state: State) -> FitTest:
        faces, upper = len(self._pmf), self.bounds.upper - SLACK
        multipliers = len(POWERS) if "one face" in self._families else 0
        return FitTest(
            throws=state["throws"],
            counts=state["counts"],
            **{each.name: state[each.name] for each in self.fields},
            pmf=self._pmf,
            priors=self._priors,
            on_own=self._faults.own[:, :multipliers].copy(),
            on_any=self._faults.base.reshape(faces, -1)[:, :multipliers].copy(),
            part=1 / (len(self._families) * faces * len(POWERS)),
            edges=self._edges,
            upper=upper,
            largest_gain=math.exp(min(upper - 1e-6, RANGE)),
        )

    def report_fields(self, test: Any, row: int, log_odds: float, cleared: float) -> Fields:
        return {"cleared": rounded_one(cleared)}

    def watch(self, false_alarm_every: float) -> Watch:
        return TableWatch(false_alarm_every, self._faults, self.sample.faces, self._pmf, True)

    def explain(self, report: Report | None) -> Explanation:
        explanation = super().explain(report)
        explanation.band = self._chances[::-1].clip(0, 1)
        if report:
            explanation.meaning = [self._meaning(report)]
            explanation.progress = f"; {report.cleared:.0%} of the way to fair"
            explanation.bias = face_most_off(report, self._pmf) if report.throws else None
        return explanation

    def _meaning(self, report: Report) -> str:
        if report.decision == "accept" and np.dot([*report.counts.values()], self._pmf == 0):
            return f"{face_most_off(report, self._pmf)} of {report.throws:,}."
        if report.decision == "accept":
            return (
                "Its faces do not come up as often as they should. A fair die gets this verdict "
                f"at most 1 time in {1 / self._alpha:,.0f}."
            )
        if report.decision == "reject":
            least, most = self._tolerance.min(), self._tolerance.max()
            limit = f"{most * 100:g}% of its fair share" if least == most else "its tolerance"
            return (
                f"No face is off by as much as {limit}. A die that far off gets this verdict "
                f"at most 1 time in {1 / self._beta:,.0f}."
            )
        return "There is no proof that it is loaded, and not yet enough to call it fair."


def _families(stop: FitStop, faces: int) -> list[Family]:
    named = [stop.suspect] if isinstance(stop.suspect, str) else stop.suspect
    families = sorted(set(USUAL_SUSPECTS if named is None else named))
    if not families:
        raise InputError('stop.suspect is empty. Leave it out, or give "any" and "one face".')
    if "opposite faces" in families and faces < 3:
        raise InputError('stop.suspect: two faces are one pair, so leave out "opposite faces".')
    return families


def _dirichlet_priors(families: list[Family], faces: int) -> State:
    weights = {
        "any": WEIGHTS * faces,
        "opposite faces": np.multiply(PAIR_WEIGHTS, (faces + 1) // 2),
    }
    rows = [
        (weight, 1 / (len(families) * len(weights[family])), family != "any")
        for family in families
        for weight in weights.get(family, ())
    ]
    return np.array(rows, PRIOR)


def _tolerance(stop: FitStop, faces: Labels) -> Floats:
    if stop.tolerance is None:
        raise InputError("stop.tolerance is missing. Give it, or add a second hypothesis.")
    tolerance = np.array(in_order("stop.tolerance", stop.tolerance, faces), dtype=float)
    if tolerance.ndim and len(tolerance) != len(faces):
        raise InputError(f"stop.tolerance has {len(tolerance)} entries; it needs {len(faces)}.")
    if not ((tolerance >= 1e-6) & (tolerance <= 1e6)).all():
        raise InputError("stop.tolerance must be from 0.000001 to 1000000; 0.25 means 25%.")
    return np.broadcast_to(tolerance, len(faces))
