"""Prints decisions and alerts as they come: as text, as JSON Lines, or as CSV."""

from collections.abc import Callable, Sequence
from typing import Literal

from deciban.inference.reports import Alert, Event
from deciban.present.event_text import told
from deciban.present.spreadsheet import print_rows
from deciban.present.terminal import print_json, printable

COLUMNS = (
    *("id", "time", "thrown_at", "die", "round", "model", "event", "decision", "verdict", "code"),
    *("throws", "log_odds", "counts", "message", "model_digest"),
)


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
