"""What the worker says that may be lost: receipts, errors, progress and its own log."""

import asyncio
from itertools import islice

import msgspec
import structlog

from deciban.bus.link import Link, Publication
from deciban.bus.sieve import EXCERPT, Message
from deciban.bus.topics import Topics
from deciban.tracking.outcome import Outcome
from deciban.tracking.reports import Alert, Receipt, Report
from deciban.worker.answers import answer
from deciban.worker.engine import Engine
from deciban.worker.intake import Delivery
from deciban.worker.throttle import Throttle

log = structlog.get_logger()
encode = msgspec.json.Encoder().encode

PROGRESS_EVERY = 0.2
PROGRESS_DICE = 50
RECEIPT_DICE = 500
"""Keeps a receipt under the limit for a message, whatever the names."""


class Fault(msgspec.Struct):
    """A message on `errors`."""

    reason: str
    topic: str
    payload: str
    """The start of it."""
    suppressed: int
    """How many errors before this one the rate limit left out."""


class Speaker:
    def __init__(self, topics: Topics, engine: Engine) -> None:
        self._topics, self._engine = topics, engine
        self._moved: dict[str, None] = {}
        self._errors = Throttle(per_second=10, burst=50)
        self._logged_errors = Throttle(per_second=0.5, burst=10)
        self._logged_events = Throttle(per_second=10, burst=100)
        self._warned_of_qos0 = False

    async def respond(self, link: Link, delivery: Delivery, outcome: Outcome) -> None:
        for source, receipt in outcome.receipts.items():
            dice = iter(receipt.dice.items())
            while page := dict(islice(dice, RECEIPT_DICE)):
                link.send(Publication(self._topics("receipts", source), encode(Receipt(page))))
        for request in delivery.requests:
            reply = await answer(request, self._engine, outcome)
            link.send(Publication(self._topics("response", request.verb), reply))
        refused = [(delivery.origins[each.command], each.reason) for each in outcome.refusals]
        for message, reason in (*delivery.faults, *refused):
            self._complain(link, message, reason)
        self._moved |= outcome.changed
        self._narrate(outcome)

    async def show_progress(self, link: Link) -> None:
        """Publishes the latest reports, of the dice that have waited longest first."""
        while True:
            await asyncio.sleep(PROGRESS_EVERY)
            dice = list(islice(self._moved, PROGRESS_DICE))
            for die in dice:
                del self._moved[die]
            for report in await self._engine.reports(dice):
                link.send(Publication(self._topics("dice", report.die), encode(report), qos=0))

    def _complain(self, link: Link, message: Message, reason: str) -> None:
        topic = message.topic[: 4 * EXCERPT].decode(errors="replace")
        if (suppressed := self._errors.admit()) is not None:
            start = message.payload[:EXCERPT].decode(errors="replace")
            link.send(
                Publication(self._topics("errors"), encode(Fault(reason, topic, start, suppressed)))
            )
        if (suppressed := self._logged_errors.admit()) is not None:
            log.warning("refused", reason=reason, topic=topic, suppressed=suppressed)

    def _narrate(self, outcome: Outcome) -> None:
        for name in outcome.removed - outcome.changed.keys():
            self._moved.pop(name, None)
        if outcome.totals.qos0 and not self._warned_of_qos0:
            self._warned_of_qos0 = True
            log.warning("throws are arriving at QoS 0, which MQTT may drop; send them at QoS 1")
        for event in outcome.events:
            if self._logged_events.admit() is None:
                break
            if isinstance(event, Report):
                log.info("decided", die=event.die, verdict=event.verdict, throws=event.throws)
            elif isinstance(event, Alert):
                log.warning("alert", die=event.die, kind=event.kind, detail=event.message)
            else:
                log.info("reset", die=event.die)
