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
        self._blanks = {
            ending: blank_report(model, ending)
            for ending in range(INCONCLUSIVE, len(verdicts.names))
        }

    def report(self, die: str, row: int) -> Report:
        model, ending, throws = self._model, self._endings[row], self._throws[row]
        log_odds, _, cleared = self._look(row)
        own = self._own_fields(self._test, row, log_odds, cleared)
        counts = self._counts[row]
        if model.arms:
            own["arms"], counts = by_arm(model, counts.tolist()), by_face(model, counts)
        if ending != OPEN and self._turned[row]:
            own["watch"] = watch_of(model, ending, has_changed(ending, self._turned[row]))
        report = msgspec.structs.replace(
            self._blanks[ending],
            die=die,
            round=self._rounds[row],
            throws=throws,
            late=self._totals[row] - throws,
            counts=dict(zip(self._faces, counts.tolist())),  # noqa: B905 (`strict` is slow)
            log_odds=rounded_one(log_odds),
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


def blank_report(model: Model, ending: int) -> Report:
    """What all the reports of rounds with that ending have in common."""
    bounds, verdicts = model.bounds, model.verdicts
    return Report(
        die="",
        round=0,
        model=model.name,
        decision=verdicts.decision(ending),
        verdict=verdicts.verdict(ending),
        code=code_of(ending),
        throws=0,
        late=0,
        counts={},
        log_odds=0.0,
        lower=None if bounds.lower is None else round(bounds.lower, 6),
        upper=round(bounds.upper, 6),
        model_digest=model.digest,
        watch=watch_of(model, ending, is_changed=False),
    )


def watch_of(model: Model, ending: int, is_changed: bool) -> Literal["steady", "changed"] | None:
    if is_changed:
        return "changed"
    return "steady" if ending != OPEN and "changed" in model.watch.alerts else None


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
