"""Which past events are wanted, and how a follower gets each of them once and in order."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from deciban.inference.reports import Alert, Event
from deciban.protocol.events import event_in
from deciban.protocol.messages import HistoryRequest
from deciban.protocol.parsing import seconds

PAGE = 500


class Sort(IntEnum):
    """Stored in the history, so these numbers stay."""

    OTHER_DECISION = 0
    FLAGGED = 1
    ALERT = 2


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
