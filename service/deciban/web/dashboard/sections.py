"""Reports and models, cut down to what the page draws."""

from typing import Any

import numpy as np

from deciban.inference.models.model import Model
from deciban.inference.rules.fit import UnknownBias
from deciban.protocol.reports import Report

Section = dict[str, Any]


def row(report: Report, model: Model) -> Section:
    """A report without its counts, which can run to a thousand faces."""
    fields = "die round model decision verdict throws log_odds lower upper time id"
    shown = {name: getattr(report, name) for name in fields.split()}
    if report.decision == "accept" and isinstance(model.rule, UnknownBias):
        shown["bias"] = _bias(report, model)
    return shown


def _bias(report: Report, model: Model) -> str:
    """The face that is furthest off, in standard deviations."""
    shares, fair = np.array(list(report.counts.values())) / report.throws, model.pmfs[0]
    face = int((abs(shares - fair) / np.sqrt(fair * (1 - fair) + 1e-12)).argmax())
    return f"{model.faces.names[face]} came up in {shares[face]:.1%}, not {fair[face]:.1%}"


def outline(model: Model) -> Section:
    """What the charts draw of a model."""
    rule = model.rule
    return {
        "name": model.name,
        "faces": model.faces.names,
        "hypotheses": model.hypotheses,
        "verdicts": model.verdicts,
        "pmfs": model.pmfs.round(6).tolist(),
        "edges": rule.edges.clip(0, 1).round(6).tolist() if isinstance(rule, UnknownBias) else None,
        "start": model.prior_log_odds,
        "lower": rule.lower,
        "upper": rule.upper,
    }
