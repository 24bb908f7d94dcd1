"""Turns the records of dice into reports."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from deciban.inference.arrays import State, rounded
from deciban.inference.models.model import Model
from deciban.inference.reports import Report, Share
from deciban.inference.rules.alerts import has_changed, raised
from deciban.inference.rules.base import INCONCLUSIVE, OPEN, code_of
from deciban.inference.rules.intervals import face_intervals


class Reporter:
    """Of the dice in some records, as they stand whenever it is asked."""

    def __init__(self, model: Model, state: State) -> None:
        rule = model.rule
        self._model, self._state, self._own = model, state, rule.reporter(state)
        self._faces, self._counts = model.faces.names, state["counts"][:, : rule.outcomes]
        self._round, self._ending, self._throws, self._total, self._turned = (
            state[name].item for name in ("round", "ending", "throws", "total", "turned")
        )
        self._words = {
            ending: (rule.decision(ending), rule.verdict(ending), code_of(ending))
            for ending in range(INCONCLUSIVE, len(rule.verdicts))
        }
        self._bounds = None if rule.lower is None else round(rule.lower, 6), round(rule.upper, 6)
        self._is_watched = "changed" in model.watch.alerts

    def report(self, die: str, row: int, **details: Any) -> Report:
        model, ending, throws = self._model, self._ending(row), self._throws(row)
        (decision, verdict, code), (lower, upper) = self._words[ending], self._bounds
        counts = _by_face(model, self._counts[row]) if model.rule.arms else self._counts[row]
        if ending != OPEN and self._is_watched:
            details["watch"] = "changed" if has_changed(ending, self._turned(row)) else "steady"
        late = self._total(row) - throws
        return Report(
            die=die,
            round=self._round(row),
            model=model.name,
            decision=decision,
            verdict=verdict,
            code=code,
            throws=throws,
            late=late if late > 0 else 0,
            counts=dict(zip(self._faces, counts.tolist())),  # noqa: B905 (`strict` is slow)
            lower=lower,
            upper=upper,
            model_digest=model.digest,
            **(self._own(row) | details),
        )

    def detailed(self, dice: Sequence[str], rows: Sequence[int]) -> list[Report]:
        """With the alerts, and with what the late throws add."""
        model, state = self._model, self._state.take(rows)
        seen = _by_face(model, state["seen"])
        lates = (seen - _by_face(model, state["counts"])).tolist()
        has_alerts = (state["turned"] | state["stuck"] | state["dependent"]).tolist()
        return [
            self.report(
                die,
                row,
                alerts=raised(self._state[row]) if some else [],
                shares=shares,
                late_counts=dict(zip(self._faces, late, strict=True)) if any(late) else None,
            )
            for die, row, some, shares, late in zip(
                dice, rows, has_alerts, _shares(model, seen), lates, strict=True
            )
        ]


def with_shares(decision: Report, model: Model) -> Report:
    """A decision from the history, with what a detailed report says of its faces."""
    [shares] = _shares(model, np.array([list(decision.counts.values())]))
    return msgspec.structs.replace(decision, shares=shares)


def _shares(model: Model, counts: NDArray[Any]) -> list[dict[str, Share]]:
    healthy = _by_face(model, model.rule.healthy)
    return [
        {face: Share(*ends) for face, ends in zip(model.faces.names, row, strict=True)}
        for row in rounded(np.stack(face_intervals(counts, healthy), axis=-1))
    ]


def _by_face(model: Model, by_symbol: NDArray[Any]) -> NDArray[Any]:
    """With the arms together."""
    thrown = by_symbol[..., : model.rule.outcomes]
    by_face: NDArray[Any] = thrown.reshape(*thrown.shape[:-1], -1, len(model.faces)).sum(axis=-2)
    return by_face
