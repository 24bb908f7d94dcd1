"""Turns the records of dice into reports and alerts."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from deciban.inference.arrays import Floats, State
from deciban.inference.models.model import Model
from deciban.inference.rules.alerts import KINDS, MULTIPLIERS, Sign
from deciban.inference.rules.base import INCONCLUSIVE, OPEN, REJECT
from deciban.inference.rules.fit import UnknownBias
from deciban.inference.rules.intervals import face_intervals
from deciban.protocol.reports import Alert, Decision, Raised, Report, Share

_DECISIONS: dict[int, Decision] = {OPEN: "open", REJECT: "reject", INCONCLUSIVE: "inconclusive"}
_CODES = {"accept": 1, "reject": -1}


def decision_of(outcome: int) -> Decision:
    return _DECISIONS.get(outcome, "accept")


def rounded(values: Floats) -> Any:
    """As lists of numbers with six decimals, and no negative zero."""
    return (values.round(6) + 0.0).tolist()


def reports(model: Model, dice: Sequence[str], state: State, *, detailed: bool) -> list[Report]:
    rule, faces = model.rule, model.faces.names
    standing = rule.standing(state)
    columns: dict[str, Any] = {
        "die": dice,
        "round": state["round"].tolist(),
        "throws": state["throws"].tolist(),
        "late": np.maximum(state["total"] - state["throws"], 0).tolist(),
        "counts": [dict(zip(faces, row, strict=False)) for row in state["counts"].tolist()],
        "log_odds": rounded(standing.log_odds),
    }
    if standing.cleared is not None:
        columns["cleared"] = rounded(standing.cleared)
    if standing.posteriors is not None:
        columns |= _beliefs(model, standing.posteriors)
    if detailed:
        columns |= _details(model, state)
    lower = None if rule.lower is None else round(rule.lower, 6)
    return [
        Report(
            model=model.name,
            model_digest=model.digest,
            decision=(decision := decision_of(outcome)),
            code=(code := _CODES.get(decision, 0)),
            verdict=model.verdicts[max(outcome, 0)] if code else "undecided",
            lower=lower,
            upper=round(rule.upper, 6),
            **dict(zip(columns, values, strict=True)),
        )
        for outcome, *values in zip(state["outcome"].tolist(), *columns.values(), strict=True)
    ]


def _beliefs(model: Model, posteriors: Floats) -> dict[str, Any]:
    columns = {"posterior": rounded(posteriors[:, 1:].sum(axis=1))}
    if len(model.hypotheses) > 2 or model.evidence.readings or model.actions:
        columns["posteriors"] = _named(model.hypotheses, posteriors)
        columns["map"] = [model.hypotheses[best] for best in posteriors.argmax(axis=1)]
    if model.actions:
        worth = (posteriors[:, None, :] * model.utilities).sum(axis=2)
        columns["action"] = [model.actions[best] for best in worth.argmax(axis=1)]
        columns["expected_utility"] = rounded(worth.max(axis=1))
        columns["utilities"] = _named(model.actions, worth)
    return columns


def _details(model: Model, state: State) -> dict[str, Any]:
    intervals = rounded(np.stack(face_intervals(state["seen"], model.pmfs[0]), axis=-1))
    fired = (sorted(zip(throws, KINDS, strict=True)) for throws in state[list(KINDS)].tolist())
    return {
        "alerts": [[Raised(kind, throw) for throw, kind in row if throw] for row in fired],
        "shares": [
            {face: Share(*ends) for face, ends in zip(model.faces.names, row, strict=True)}
            for row in intervals
        ],
    }


def _named(names: Sequence[str], table: Floats) -> list[dict[str, float]]:
    return [dict(zip(names, row, strict=True)) for row in rounded(table)]


def alert(model: Model, die: str, record: np.void, sign: Sign) -> Alert:
    return Alert(
        die=die,
        round=int(record["round"]),
        model=model.name,
        kind=sign.kind,
        throw=int(record[sign.kind]),
        **_findings(model, sign),
    )


def _findings(model: Model, sign: Sign) -> dict[str, Any]:
    rule, span = model.rule, sign.span
    if sign.kind == "dependent":
        how = "often" if MULTIPLIERS[sign.which] > 1 else "seldom"
        return {"message": f"a throw repeats the one before it too {how}"}
    if sign.kind == "stuck":
        face = model.faces.names[sign.which]
        return {"message": f"{face} came up {span:,} times running", "face": face, "span": span}
    if not isinstance(rule, UnknownBias):
        name = model.hypotheses[sign.which + 1]
        return {
            "message": f"the last {span:,} throws look {name}",
            "hypothesis": name,
            "span": span,
        }
    # The score is linear in the face's count, so it gives the count back.
    hit, miss = rule.on_hit[rule.tested][sign.which], rule.on_miss[rule.tested][sign.which]
    share = round((sign.score - span * miss) / (hit - miss)) / span
    place = rule.edge_faces[sign.which]
    face, expected = model.faces.names[place], float(rule.pmf[place])
    return {
        "message": f"{face} came up in {share:.1%} of the last {span:,} throws, not {expected:.1%}",
        "face": face,
        "share": round(share, 6),
        "expected": round(expected, 6),
        "span": span,
    }
