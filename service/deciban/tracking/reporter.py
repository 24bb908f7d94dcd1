"""Turns the records of dice into reports."""

from collections.abc import Sequence
from typing import Any, Literal

import msgspec
import numpy as np
from msgspec.structs import force_setattr
from numpy.typing import NDArray

from deciban.inference.arrays import State, rounded, rounded_one
from deciban.inference.driver import INCONCLUSIVE, OPEN, code_of, look_at
from deciban.inference.intervals import face_intervals
from deciban.inference.models.model import Model
from deciban.inference.reports import Report, Share
from deciban.inference.watches.alerts import has_changed, raised

_WATCH: tuple[Literal["steady", "changed"], ...] = ("steady", "changed")


class Reporter:
    """Of the dice in some records, as they stand whenever it is asked."""

    def __init__(self, model: Model, state: State) -> None:
        rule, verdicts = model.face_rule, model.verdicts
        self._model, self._state, self._test = model, state, rule.test(state)
        self._own_fields = rule.report_fields
        self._look = look_at.given(self._test, like=(0,))
        self._faces, self._counts = model.faces.names, state["counts"][:, : rule.sample.symbols]
        # Python reads these several times faster than it does arrays.
        self._rounds, self._endings = state["round"].data, state["ending"].data
        self._throws, self._totals = state["throws"].data, state["total"].data
        self._turned = state["turned"].data
        self._words = {
            ending: (verdicts.decision(ending), verdicts.verdict(ending), code_of(ending))
            for ending in range(INCONCLUSIVE, len(verdicts.names))
        }
        self._lower = None if rule.bounds.lower is None else round(rule.bounds.lower, 6)
        self._upper = round(rule.bounds.upper, 6)

    def report(self, die: str, row: int) -> Report:
        model, ending, throws = self._model, self._endings[row], self._throws[row]
        log_odds, _, cleared = self._look(row)
        own = self._own_fields(self._test, row, log_odds, cleared)
        counts, arms, watch = self._counts[row], None, None
        if model.arms:
            arms, counts = by_arm(model, counts.tolist()), by_face(model, counts)
        if ending != OPEN and "changed" in model.watch.alerts:
            watch = _WATCH[has_changed(ending, self._turned[row])]
        decision, verdict, code = self._words[ending]
        report = Report(
            die=die,
            round=self._rounds[row],
            model=model.name,
            decision=decision,
            verdict=verdict,
            code=code,
            throws=throws,
            late=self._totals[row] - throws,
            counts=dict(zip(self._faces, counts.tolist())),  # noqa: B905 (`strict` is slow)
            log_odds=rounded_one(log_odds),
            lower=self._lower,
            upper=self._upper,
            model_digest=model.digest,
            watch=watch,
            arms=arms,
        )
        for name in own:  # As keywords they would treble the cost of making it.
            force_setattr(report, name, own[name])
        return report

    def detailed(self, dice: Sequence[str], rows: Sequence[int]) -> list[Report]:
        """With the alerts, and with what the late throws add."""
        model, state = self._model, self._state.take(rows)
        seen = by_face(model, state["seen"])
        lates = (seen - by_face(model, state["counts"])).tolist()
        has_alerts = (state["turned"] | state["stuck"] | state["dependent"]).tolist()
        return [
            msgspec.structs.replace(
                self.report(die, row),
                alerts=raised(self._state[row]) if some else [],
                shares=shares,
                late_counts=dict(zip(self._faces, late, strict=True)) if any(late) else None,
            )
            for die, row, some, shares, late in zip(
                dice, rows, has_alerts, shares_of(model, seen), lates, strict=True
            )
        ]


def with_shares(decision: Report, model: Model) -> Report:
    """A decision from the history, with what a detailed report says of its faces."""
    if model.takes_numbers or model.pairs:
        return decision
    [shares] = shares_of(model, np.array([list(decision.counts.values())]))
    return msgspec.structs.replace(decision, shares=shares)


def by_arm(model: Model, counts: list[int]) -> dict[Any, dict[str, int]]:
    """Counts by symbol, with names. A model with no arms has them all under None."""
    faces, arms = model.faces.names, model.arms.names if model.arms else [None]
    return {
        arm: dict(zip(faces, counts[place * len(faces) :], strict=False))
        for place, arm in enumerate(arms)
    }


def shares_of(model: Model, counts: NDArray[Any]) -> list[dict[str, Share]]:
    healthy = by_face(model, model.healthy)
    return [
        {face: Share(*ends) for face, ends in zip(model.faces.names, row, strict=True)}
        for row in rounded(face_intervals(counts, healthy))
    ]


def by_face(model: Model, by_symbol: NDArray[Any]) -> NDArray[Any]:
    """With the arms together."""
    thrown = by_symbol[..., : model.rule.sample.symbols]
    together: NDArray[Any] = thrown.reshape(*thrown.shape[:-1], -1, len(model.faces)).sum(axis=-2)
    return together
