"""A die or an event in a row, already in words: the page's scripts lay out, and judge nothing."""

from collections.abc import Iterable, Sequence
from typing import Any

from deciban.engine.queries import Queries
from deciban.inference.models.model import Model
from deciban.inference.reports import Alert, Event, Report, noun_of
from deciban.present.charts import Walk, faces_chart, odds_chart, odds_label, tone_of
from deciban.present.report_text import in_its_words, plural_of, standing
from deciban.present.stretches import current, has_recovered, has_turned, lately
from deciban.protocol.events import Sort, Wanted
from deciban.tracking.tracker import Tracker
from deciban.words import counted

Section = dict[str, Any]
Nouns = tuple[str, str]
"""For one, and for several."""

_TROUBLES = "stuck", "dependent", "unpaired", "unknown", "refused", "totals", "wild"


def nouns_of(models: Iterable[Model]) -> Nouns:
    nouns = {each.noun for each in models}
    noun = nouns.pop() if len(nouns) == 1 else "die" if "die" in nouns else "check"
    return noun, plural_of(noun)


def spoken(verdict: str) -> str:
    """To follow "is"."""
    return "within the tolerance" if verdict == "within" else verdict


def tone_now(report: Report) -> str:
    if report.watch == "changed":
        return "changed"
    has_alerts = any(each.kind in _TROUBLES for each in report.alerts or ())
    if (report.code < 0 or has_recovered(report)) and (has_alerts or report.held):
        return "alert"
    return "cleared" if has_recovered(report) else tone_of(report)


def row(report: Report, model: Model) -> Section:
    """A detailed report's leads with what is true now."""
    explanation = model.rule.explain(report)
    fault, height = explanation.fault, explanation.height
    odds = f"{fault} {odds_label(model, height)}" if fault else odds_label(model, height)
    grounds = f"{odds} after {counted(report.throws, noun_of(report))}"
    bias = model.rule.explain(current(report)).bias if report.code > 0 else None
    action = report.action and f"best action: {report.action}"
    if has_recovered(report):
        odds, bias, grounds = "", None, "it looks right again"
    lower = -report.upper if report.lower is None else report.lower
    gauge = 0 if has_recovered(report) else (height - lower) / (report.upper - lower)
    if report.watch == "changed":
        odds, gauge = "", 1
    return {name: getattr(report, name) for name in ("die", "round", "model", "number")} | {
        "throws": report.throws + report.late,
        "tone": tone_now(report),
        "verdict": standing(in_its_words(report, model)),
        "has_turned": has_turned(report),
        "repeats": model.repeat,
        "odds": odds,
        "grounds": report.change or "; ".join(filter(None, (grounds, bias, action))),
        "gauge": min(max(gauge, 0), 1),
        "time": report.thrown_at or report.time,
    }


def rows_of(tracker: Tracker, names: Iterable[str]) -> dict[str, Section]:
    """Of those of the dice that exist, each with a note on what its verdict does not say."""
    here, models = [name for name in dict.fromkeys(names) if name in tracker], tracker.models
    reports = {each.die: each for each in tracker.reports(here, detailed=True)}
    rows = {name: row(each, models[each.model_digest]) for name, each in reports.items()}
    for page in tracker.standings(here):
        for name, (over, flagged) in zip(page.names, page.earlier, strict=True):
            report = reports[name]
            notes: list[str] = [each.kind for each in report.alerts or () if each.kind in _TROUBLES]
            notes = list(
                dict.fromkeys(
                    [
                        *notes,
                        *[f"held: {report.held}"] * bool(report.held and report.held != "periods"),
                    ]
                )
            )
            if flagged:
                rounds = counted(over, "earlier round")
                notes.append(f"{flagged:,} of {rounds} {page.model.verdicts.suspicion}")
            rows[name]["notes"] = notes
    return rows


async def event_rows(events: Sequence[Event], queries: Queries) -> list[Section]:
    """A decision that has lately been withdrawn says so."""
    alerts = await queries.latest(Wanted(sorts=[Sort.ALERT]), 100) if events else []
    withdrawn = {each.withdraws for each in alerts if isinstance(each, Alert) and each.withdraws}
    rows = []
    for event in events:
        if isinstance(event, Alert):
            rows.append(alert_row(event))
            continue
        rows.append(row(event, await queries.model(event.model_digest)))
        if event.id in withdrawn:
            rows[-1] |= {
                "tone": "inconclusive",
                "verdict": f"withdrawn (was {rows[-1]['verdict']})",
            }
    return rows


def alert_row(alert: Alert) -> Section:
    return {name: getattr(alert, name) for name in ("die", "round", "number")} | {
        "tone": {"changed": "changed", "recovered": "cleared"}.get(alert.kind, "alert"),
        "verdict": alert.kind,
        "grounds": f"Throw {alert.throw:,}: {alert.message}",
        "time": alert.thrown_at or alert.time,
    }


def charts(report: Report | None, model: Model, walks: Sequence[Walk]) -> Section:
    note = f"What the model {model.name} expects"
    if report:
        note = counted(lately(report, model).throws, noun_of(report))
        if report.recent and report.recent.throws and not report.comparisons:
            note += f" since it {'changed' if report.watch == 'changed' else 'recovered'}"
        else:
            note += f" in round {report.round:,}" * (report.round > 1)
            note += f", {report.late:,} of them after its verdict" * bool(report.late)
    return {
        "report": report and row(report, model),
        "note": note,
        "noun": model.noun,
        "odds": odds_chart(model, walks),
        "faces": faces_chart(model, report),
        "walks": walks,
    }
