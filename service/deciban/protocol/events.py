"""Decisions and alerts: numbered on their way out, and asked for again from the history."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, Self

import msgspec

from deciban.inference.reports import Alert, Event, Report
from deciban.protocol.messages import HistoryRequest
from deciban.protocol.parser import seconds, timestamp

PAGE = 500


class Cleared(msgspec.Struct, frozen=True):
    """A die was reset, so its published decision no longer stands."""

    die: str


class OutboxEntry(NamedTuple):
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


class Sort(IntEnum):
    """Stored in the history, so these numbers stay."""

    OTHER_DECISION = 0
    FLAGGED = 1
    ALERT = 2


DECISIONS = Sort.OTHER_DECISION, Sort.FLAGGED


def sort_of(event: Event) -> Sort:
    return Sort.ALERT if isinstance(event, Alert) else Sort(event.code > 0)


def time_of(event: Event) -> float:
    return seconds(event.thrown_at or event.time)


@dataclass(frozen=True)
class Wanted:
    die: str | None = None
    since: float | None = None
    until: float | None = None
    """The first moment that is not wanted."""
    sorts: Sequence[Sort] = tuple(Sort)

    @classmethod
    def by(cls, request: HistoryRequest) -> "Wanted":
        asked = (Sort.FLAGGED,) * request.flagged + (Sort.ALERT,) * request.alerts
        die = None if request.die is None else str(request.die)
        since, until = (
            None if time is None else seconds(time, name)
            for name, time in (("since", request.since), ("until", request.until))
        )
        return cls(die, since, until, asked or tuple(Sort))

    def __contains__(self, event: Event) -> bool:
        time = time_of(event)
        is_in_time = (self.since or 0) <= time and (self.until is None or time < self.until)
        return is_in_time and self.die in (None, event.die) and sort_of(event) in self.sorts


EVERYTHING = Wanted()


class History(NamedTuple):
    """A page of it."""

    events: Sequence[bytes]
    first: int
    """The lowest number that has not been pruned."""
    last: int
    through: int
    """No other wanted event comes between the page's start and this number."""


@dataclass
class Bookmark:
    """The events up to `number` have been dealt with."""

    number: int = 0
    wants_all: bool = True
    """If not, it begins with whichever event is the oldest that is kept."""

    async def catch_up(
        self,
        read: Callable[[int], Awaitable[History]],
        deal_with: Callable[[Event], Awaitable[None]],
        on_gap: Callable[[str], None],
    ) -> None:
        """`read` gives the page after a number. If anything fails, call this again."""
        while True:
            page = await read(self.number)
            if (self.number or self.wants_all) and self.number < page.first - 1:
                on_gap(
                    f"the events from {self.number + 1:,} to {page.first - 1:,} have been pruned."
                )
                self.number = page.first - 1
            for event in map(event_in, page.events):
                await deal_with(event)
                self.number = event.number or self.number
            self.number = max(self.number, page.through)
            if self.number >= page.last:
                return
