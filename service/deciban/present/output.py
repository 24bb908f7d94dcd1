"""Prints reports and events: as text for people, as JSON Lines, or as CSV."""

import csv
import io
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal

import msgspec

from deciban.inference.models.model import Model
from deciban.inference.planning.remaining import throws_to_clear
from deciban.inference.reports import Alert, Event, Report
from deciban.present.event_text import told
from deciban.present.faces_text import faces_most_off
from deciban.present.summary import summarise
from deciban.present.terminal import print_json, printable

_NESTED = {
    "counts": "count",
    "late_counts": "late",
    "unpaired": "unpaired",
    "unknown": "unknown",
    "posteriors": "posterior",
    "utilities": "utility",
}
COLUMNS = (
    *("id", "time", "thrown_at", "die", "round", "model", "event", "decision", "verdict", "code"),
    *("throws", "log_odds", "counts", "message", "model_digest"),
)


def print_reports(
    reports: Iterable[Report], models: Mapping[str, Model], form: Literal["text", "json", "csv"]
) -> None:
    """`models` are by digest."""
    if form == "json":
        print_json(reports)
    elif form == "csv":
        _print_csv([flat(report, models[report.model_digest]) for report in reports])
    else:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        print(summarise(list(reports), models))


def flat(report: Report, model: Model) -> dict[str, object]:
    fields = report.to_dict()
    row: dict[str, object] = {name: fields.get(name) for name in ("die", "round", "model", "now")}
    for name, value in fields.get("overall", {}).items():
        if name in ("estimate", "lift", "difference"):
            row |= {f"overall_{name}_{end}": number for end, number in value.items()}
        elif not isinstance(value, dict):
            row[f"overall_{name}"] = value
    row |= {name: value for name, value in fields.items() if not isinstance(value, dict)}
    row["alerts"] = "; ".join(f"{each.kind} at {each.throw}" for each in report.alerts or ())
    row["more_throws"] = throws_to_clear(model, report)
    for worst in faces_most_off(report, model)[:1]:
        row |= {"most_off_face": worst.name, "most_off_fair": round(worst.fair, 6)}
        row |= {f"most_off_{end}": value for end, value in msgspec.to_builtins(worst.seen).items()}
    row |= {f"estimate_{end}": value for end, value in fields.get("estimate", {}).items()}
    for arm, counts in (report.arms or {}).items():
        row |= {f"count_{arm}_{face}": count for face, count in counts.items()}
    for name in ("summary", "comparisons"):
        row |= _spread(fields.get(name, {}), name)
    for field, prefix in _NESTED.items():
        row |= {f"{prefix}_{name}": value for name, value in fields.get(field, {}).items()}
    return row


def _spread(value: object, name: str) -> dict[str, object]:
    if not isinstance(value, dict):
        return {name: value}
    return {
        k: v for key, inner in value.items() for k, v in _spread(inner, f"{name}_{key}").items()
    }


def _print_csv(rows: list[dict[str, object]]) -> None:
    names = list(dict.fromkeys(name for row in rows for name in row))
    names.sort(key=lambda name: name.startswith("count_"))
    print_rows([names, *([row.get(name) for name in names] for row in rows)])


def print_rows(rows: Iterable[Iterable[object]], *, may_mark: bool = True) -> None:
    """Without a byte order mark at its start, Excel takes UTF-8 for a code page."""
    table = io.StringIO()
    csv.writer(table, lineterminator="\n").writerows(map(_inert, row) for row in rows)
    text = table.getvalue()
    sys.stdout.buffer.write(
        text.encode("utf-8-sig" if may_mark and not text.isascii() else "utf-8")
    )
    sys.stdout.buffer.flush()


def _inert(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets the apostrophe that keeps it text."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def event_printer(form: Literal["text", "json", "csv"]) -> Callable[[Sequence[Event]], None]:
    has_begun = False

    def as_csv(events: Sequence[Event]) -> None:
        nonlocal has_begun
        print_rows([*([] if has_begun else [COLUMNS]), *map(_row, events)], may_mark=not has_begun)
        has_begun = True

    return {"json": print_json, "csv": as_csv, "text": _as_text}[form]


def _as_text(events: Sequence[Event]) -> None:
    lines = (f"{(e.thrown_at or e.time or '')[:19]}Z  {printable(told(e))}\n" for e in events)
    print(end="".join(lines), flush=True)


def _row(event: Event) -> list[object]:
    fields = {name: getattr(event, name, None) for name in COLUMNS}
    if isinstance(event, Alert):
        fields |= {"event": event.kind, "throws": event.throw}
    else:
        by_arm = event.arms or {"": event.counts}
        counts = (f"{arm} {face}: {n}" for arm in by_arm for face, n in by_arm[arm].items() if n)
        fields |= {"event": "decision", "counts": "; ".join(map(str.lstrip, counts))}
    return list(fields.values())
