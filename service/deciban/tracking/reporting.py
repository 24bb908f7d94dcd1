"""Turns the records of dice into reports."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from deciban.inference.arrays import State, rounded
from deciban.inference.models.model import Model
from deciban.inference.reports import Decision, Raised, Report, Share
from deciban.inference.rules.alerts import KINDS
from deciban.inference.rules.base import INCONCLUSIVE, OPEN, REJECT
from deciban.inference.rules.intervals import face_intervals

_DECISIONS: dict[int, Decision] = {OPEN: "open", REJECT: "reject", INCONCLUSIVE: "inconclusive"}
_CODES = {"accept": 1, "reject": -1}


def decision_of(ending: int) -> Decision:
    return _DECISIONS.get(ending, "accept")


def verdict_of(model: Model, ending: int) -> str:
    return "undecided" if ending in (OPEN, INCONCLUSIVE) else model.rule.verdicts[max(ending, 0)]


def reports_of(model: Model, dice: Sequence[str], state: State, *, detailed: bool) -> list[Report]:
    rule, faces = model.rule, model.faces.names
    columns: dict[str, Any] = {
        "die": dice,
        "round": state["round"].tolist(),
        "throws": state["throws"].tolist(),
        "late": np.maximum(state["total"] - state["throws"], 0).tolist(),
        "counts": [dict(zip(faces, row, strict=False)) for row in state["counts"].tolist()],
        "log_odds": rounded(rule.log_odds(state)),
        **rule.report_fields(state),
        **(_details(model, state) if detailed else {}),
    }
    lower = None if rule.lower is None else round(rule.lower, 6)
    return [
        Report(
            model=model.name,
            model_digest=model.digest,
            decision=(decision := decision_of(ending)),
            code=_CODES.get(decision, 0),
            verdict=verdict_of(model, ending),
            lower=lower,
            upper=round(rule.upper, 6),
            **dict(zip(columns, values, strict=True)),
        )
        for ending, *values in zip(state["ending"].tolist(), *columns.values(), strict=True)
    ]


def _details(model: Model, state: State) -> dict[str, Any]:
    intervals = rounded(np.stack(face_intervals(state["seen"], model.rule.healthy), axis=-1))
    fired = (sorted(zip(throws, KINDS, strict=True)) for throws in state[list(KINDS)].tolist())
    return {
        "alerts": [[Raised(kind, throw) for throw, kind in row if throw] for row in fired],
        "shares": [
            {face: Share(*ends) for face, ends in zip(model.faces.names, row, strict=True)}
            for row in intervals
        ],
    }
