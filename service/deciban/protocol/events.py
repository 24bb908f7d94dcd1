"""Decisions and alerts on their way out: numbered, and addressed."""

from typing import NamedTuple, Self

import msgspec

from deciban.inference.reports import Alert, Event, Report
from deciban.protocol.parsing import timestamp


class Cleared(msgspec.Struct, frozen=True):
    """A die was reset, so its published decision no longer stands."""

    die: str


class Letter(NamedTuple):
    """An entry of the outbox. An empty payload clears a retained decision."""

    kind: str
    die: str
    payload: bytes

    @classmethod
    def of(cls, event: Event | Cleared) -> Self:
        if isinstance(event, Cleared):
            return cls("decisions", event.die, b"")
        kind = "decisions" if isinstance(event, Report) else "alerts"
        return cls(kind, event.die, msgspec.json.encode(event))


def stamped(event: Event, log: str, number: int, time: float | None = None) -> Event:
    """An event as the bus shows it. One that has a time already keeps it."""
    when = event.time or timestamp(time or 0)
    return msgspec.structs.replace(event, time=when, log=log, number=number, id=f"{log}-{number}")


def event_in(payload: bytes) -> Event:
    fields = msgspec.json.decode(payload)
    return msgspec.convert(fields, Alert) if "kind" in fields else msgspec.convert(fields, Report)
