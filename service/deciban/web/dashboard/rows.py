"""A die or an event in a row, already in words: the page's scripts lay out, and judge nothing."""

from collections.abc import Iterable, Sequence
from typing import Any

from deciban.engine.queries import Queries
from deciban.inference.models.model import Model
from deciban.inference.reports import Alert, Event, Report, noun_of
from deciban.present.charts import Walk, faces_chart, odds_chart, odds_label, tone_of
from deciban.present.report_text import standing
from deciban.tracking.standings import Attention
from deciban.tracking.tracker import Tracker
from deciban.words import counted

Section = dict[str, Any]


def row(report: Report, model: Model) -> Section:
    explanation = model.rule.explain(report)
    fault, height = explanation.fault, explanation.height
    odds = f"{fault} {odds_label(model, height)}" if fault else odds_label(model, height)
    grounds = f"{odds} after {counted(report.throws, noun_of(report))}"
    bias = explanation.bias if report.code > 0 else None
    action = report.action and f"best action: {report.action}"
    lower = -report.upper if report.lower is None else report.lower
    return {name: getattr(report, name) for name in ("die", "round", "model", "number")} | {
        "throws": report.throws + report.late,
        "tone": "changed" if report.watch == "changed" else tone_of(report),
        "verdict": standing(report),
        "odds": odds,
        "grounds": report.change or "; ".join(filter(None, (grounds, bias, action))),
        "gauge": min(max((height - lower) / (report.upper - lower), 0), 1),
        "time": report.thrown_at or report.time,
    }


def rows_of(tracker: Tracker, names: Iterable[str]) -> dict[str, Section]:
    """Of those of the dice that exist, each with a note on what its verdict does not say."""
    here, models = [name for name in dict.fromkeys(names) if name in tracker], tracker.models
    rows = {each.die: row(each, models[each.model_digest]) for each in tracker.reports(here)}
    for page in tracker.standings(here):
        for name, attention, (over, flagged) in zip(
            page.names, page.attention, page.earlier, strict=True
        ):
            notes: list[str] = []
            if attention & Attention.CHANGED:
                rows[name] = row(tracker.report(name, detailed=True), page.model)
            if attention & Attention.SUSPICIOUS:
                alerts = tracker.report(name, detailed=True).alerts or ()
                notes += [each.kind for each in alerts if each.kind not in ("changed", "recovered")]
            if flagged:
                rounds = counted(over, "earlier round")
                notes.append(f"{flagged:,} of {rounds} {page.model.verdicts.suspicion}")
            rows[name]["notes"] = notes
    return rows


async def event_rows(events: Iterable[Event], queries: Queries) -> list[Section]:
    return [
        _alert(each)
        if isinstance(each, Alert)
        else row(each, await queries.model(each.model_digest))
        for each in events
    ]


def _alert(alert: Alert) -> Section:
    return {name: getattr(alert, name) for name in ("die", "round", "number")} | {
        "tone": {"changed": "changed", "recovered": "cleared"}.get(alert.kind, "alert"),
        "verdict": alert.kind,
        "grounds": f"Throw {alert.throw:,}: {alert.message}",
        "time": alert.thrown_at or alert.time,
    }


def charts(report: Report | None, model: Model, walks: Sequence[Walk]) -> Section:
    note = f"What the model {model.name} expects"
    if report:
        late = report.late * bool(report.overall and (report.comparisons or not report.arms))
        note = counted(report.throws + late, noun_of(report)) + f" in round {report.round:,}" * (
            report.round > 1
        )
        note += f", {late:,} of them after its verdict" * bool(late)
    return {
        "report": report and row(report, model),
        "note": note,
        "odds": odds_chart(model, walks),
        "faces": faces_chart(model, report),
        "walks": walks,
    }
