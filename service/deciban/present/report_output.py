"""Prints a replay's reports: as text for people, as JSON Lines, or as CSV."""

import io
import sys
from collections.abc import Iterable, Mapping
from typing import Literal

import msgspec

from deciban.inference.models.model import Model
from deciban.inference.planning.remaining import throws_to_clear
from deciban.inference.reports import Report
from deciban.present.report_text import faces_most_off
from deciban.present.spreadsheet import print_rows
from deciban.present.summary import summarise
from deciban.present.terminal import print_json

_NESTED = {
    "counts": "count",
    "late_counts": "late",
    "posteriors": "posterior",
    "utilities": "utility",
}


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
    row = {name: value for name, value in fields.items() if not isinstance(value, dict)}
    row["alerts"] = "; ".join(f"{each.kind} at {each.throw}" for each in report.alerts or ())
    row["more_throws"] = throws_to_clear(model, report)
    for worst in faces_most_off(report, model)[:1]:
        row |= {"most_off_face": worst.name, "most_off_fair": round(worst.fair, 6)}
        row |= {f"most_off_{end}": value for end, value in msgspec.to_builtins(worst.seen).items()}
    row |= {f"estimate_{end}": value for end, value in fields.get("estimate", {}).items()}
    for arm, counts in (report.arms or {}).items():
        row |= {f"count_{arm}_{face}": count for face, count in counts.items()}
    for field, prefix in _NESTED.items():
        row |= {f"{prefix}_{name}": value for name, value in fields.get(field, {}).items()}
    return row


def _print_csv(rows: list[dict[str, object]]) -> None:
    names = list(dict.fromkeys(name for row in rows for name in row))
    names.sort(key=lambda name: name.startswith("count_"))
    print_rows([names, *([row.get(name) for name in names] for row in rows)])
