"""The latest decisions and alerts."""

from collections import deque

from deciban.inference.reports import Alert, Event, Report
from deciban.protocol.events import event_in
from deciban.tracking.outcome import Outcome
from deciban.worker.engine import Queries

KEPT = 30
LOOK_BACK = 5_000
"""How far into the history a starting worker looks."""


class News:
    """Alerts are kept apart, so that a stream of fair dice cannot push them out."""

    def __init__(self) -> None:
        self.decisions: deque[Report] = deque(maxlen=KEPT)
        self.alerts: deque[Alert] = deque(maxlen=KEPT)

    def observe(self, outcome: Outcome) -> None:
        for event in outcome.events:
            self._add(event)

    async def recall(self, queries: Queries) -> None:
        """Put what the engine has stored before whatever has been observed meanwhile."""
        last = (await queries.history(0, limit=1)).last
        stored: list[Event] = []
        after = max(0, last - LOOK_BACK)
        while after < last and (page := (await queries.history(after)).events):
            stored += map(event_in, page)
            after = stored[-1].number or last
        known = {event.id for event in stored}
        observed: list[Event] = [*self.decisions, *self.alerts]
        self.decisions.clear()
        self.alerts.clear()
        for event in (*stored, *(each for each in observed if each.id not in known)):
            self._add(event)

    def _add(self, event: object) -> None:
        if isinstance(event, Report):
            self.decisions.append(event)
        elif isinstance(event, Alert):
            self.alerts.append(event)
