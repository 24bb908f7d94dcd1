"""What the page shows, already in words: its scripts lay them out, and judge nothing."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from deciban.inference.models.model import Model
from deciban.inference.reports import Report
from deciban.present.charts import faces_chart, odds_chart, odds_label
from deciban.present.walks import Walk, side_of
from deciban.words import counted

Section = dict[str, Any]


def row(report: Report, model: Model) -> Section:
    """A report without its counts, which can run to a thousand faces."""
    fields = "die round model verdict throws time id"
    standing = odds_label(model, report.log_odds)
    grounds = f"{standing} after {counted(report.throws, 'throw')}"
    bias = model.rule.bias(report) if report.code > 0 else None
    lower = -report.upper if report.lower is None else report.lower
    return {name: getattr(report, name) for name in fields.split()} | {
        "decision": side_of(report),
        "odds": standing,
        "sureness": f"{model.rule.picture.axis} {standing}",
        "grounds": f"{grounds}; {bias}" if bias else grounds,
        "gauge": min(max((report.log_odds - lower) / (report.upper - lower), 0), 1),
    }


def charts(report: Report | None, model: Model, walks: Sequence[Walk]) -> Section:
    return {
        "report": report and row(report, model),
        "note": " · ".join(_details(report)) if report else f"What the model {model.name} expects",
        "odds": odds_chart(model, walks),
        "faces": faces_chart(model, report),
        "walks": walks,
    }


def headline(tally: Mapping[str, int], words: Mapping[str, str], found: Section | None) -> str:
    flagged, cleared, undecided = tally["accept"], tally["reject"], tally["open"]
    if flagged == 1 and found:
        return f"{found['die']} is {found['verdict']}"
    if flagged:
        return f"{counted(flagged, 'die is', 'dice are')} {words['accept']}"
    if undecided:
        dice = cleared + undecided
        return f"Nothing found so far among {dice:,} dice" if dice > 1 else "No verdict yet"
    if cleared:
        return f"{'The die is' if cleared == 1 else f'All {cleared:,} dice are'} {words['reject']}"
    return "Waiting for the first throw"


def _details(report: Report) -> Iterator[str]:
    yield counted(report.throws, "throw") + f" in round {report.round}" * (report.round > 1)
    if report.late:
        yield f"{report.late:,} late"
    if report.cleared and not report.code:
        yield f"{math.floor(100 * report.cleared)}% cleared"
    if report.action:
        yield f"best action: {report.action}"
    yield from (f"{alert.kind} at throw {alert.throw:,}" for alert in report.alerts or ())
