"""Turns the records of dice into reports."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from deciban.inference.arrays import State, rounded
from deciban.inference.models.model import Model
from deciban.inference.reports import Report, Share
from deciban.inference.rules.alerts import is_changed, raised
from deciban.inference.rules.base import OPEN, code_of
from deciban.inference.rules.intervals import face_intervals


def reports_of(model: Model, dice: Sequence[str], state: State, *, detailed: bool) -> list[Report]:
    rule, faces = model.rule, model.faces.names
    columns: dict[str, Any] = {
        "die": dice,
        "round": state["round"].tolist(),
        "throws": state["throws"].tolist(),
        "late": np.maximum(state["total"] - state["throws"], 0).tolist(),
        "counts": [
            dict(zip(faces, row, strict=True)) for row in _by_face(model, state["counts"]).tolist()
        ],
        "log_odds": rounded(rule.log_odds(state)),
        "watch": _watch_words(model, state),
        **rule.report_fields(state),
        **(_details(model, state) if detailed else {}),
    }
    lower = None if rule.lower is None else round(rule.lower, 6)
    return [
        Report(
            model=model.name,
            model_digest=model.digest,
            decision=rule.decision(ending),
            code=code_of(ending),
            verdict=rule.verdict(ending),
            lower=lower,
            upper=round(rule.upper, 6),
            **dict(zip(columns, values, strict=True)),
        )
        for ending, *values in zip(state["ending"].tolist(), *columns.values(), strict=True)
    ]


def with_shares(decision: Report, model: Model) -> Report:
    """A decision from the history, with what a detailed report says of its faces."""
    [shares] = _shares(model, np.array([list(decision.counts.values())]))
    return msgspec.structs.replace(decision, shares=shares)


def _shares(model: Model, counts: NDArray[Any]) -> list[dict[str, Share]]:
    [healthy] = _by_face(model, model.rule.healthy[None])
    return [
        {face: Share(*ends) for face, ends in zip(model.faces.names, row, strict=True)}
        for row in rounded(np.stack(face_intervals(counts, healthy), axis=-1))
    ]


def _watch_words(model: Model, state: State) -> list[str | None]:
    if "changed" not in model.watch.alerts:
        return [None] * len(state)
    pairs = zip(state["ending"].tolist(), is_changed(state).tolist(), strict=True)
    return [None if ending == OPEN else ("steady", "changed")[turned] for ending, turned in pairs]


def _by_face(model: Model, by_symbol: NDArray[Any]) -> NDArray[Any]:
    """With the arms together."""
    thrown = by_symbol[:, : model.rule.outcomes]
    by_face: NDArray[Any] = thrown.reshape(len(thrown), -1, len(model.faces)).sum(axis=1)
    return by_face


def _details(model: Model, state: State) -> dict[str, Any]:
    faces, seen = model.faces.names, _by_face(model, state["seen"])
    late = (seen - _by_face(model, state["counts"])).tolist()
    has_alerts = (state["turned"] | state["stuck"] | state["dependent"]).tolist()
    return {
        "alerts": [raised(state[row]) if some else [] for row, some in enumerate(has_alerts)],
        "shares": _shares(model, seen),
        "late_counts": [dict(zip(faces, row, strict=True)) if any(row) else None for row in late],
    }
