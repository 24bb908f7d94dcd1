"""What the worker says: decisions, receipts, replies, errors and progress."""

import asyncio
from collections.abc import Iterable
from itertools import islice

import msgspec
import structlog

from deciban.bus.dispatch import Publication
from deciban.bus.inbox import EXCERPT
from deciban.engine.delivery import Delivery
from deciban.errors import NoAnswer
from deciban.protocol.messages import Exchange, Fault, GetReply, Progress, Receipt, Refused
from deciban.protocol.router import Asked
from deciban.protocol.topics import Topics
from deciban.sources.mqtt.outlet import Outlet
from deciban.tracking.outcome import Outcome
from deciban.worker.answers import reply_to
from deciban.worker.core import Core
from deciban.worker.throttle import Throttle

log = structlog.get_logger()
encode = msgspec.json.Encoder().encode

PROGRESS_EVERY = 0.2
PROGRESS_DICE = 50
NOT_TAKEN = (
    "the broker does not take the decisions and alerts: it says that a quota is used up, or says "
    "nothing. They wait in the outbox."
)


class Publisher:
    def __init__(self, topics: Topics, outlet: Outlet, worker: Core) -> None:
        self._topics, self._outlet, self._engine = topics, outlet, worker.engine
        self._stalls, self._puller = worker.stalls, worker.puller
        self._receipts: dict[str, dict[str, Progress]] = {}
        """By source and die: the latest, while the broker has no room for each."""
        self._queries = worker.engine.queries
        self._moved: dict[str, None] = {}
        self._errors = Throttle(per_second=10, burst=50)
        self._warned_of_qos0 = False

    async def respond(self, delivery: Delivery, outcome: Outcome) -> None:
        for source, receipt in outcome.receipts.items():
            self._receipts.setdefault(source, {}).update(receipt.dice)
        self._send_receipts()
        for asked in delivery.requests:
            if asked.verb != "ping" or asked.error:  # A ping has had its answer on the outlet.
                self.answer(asked, await self._reply_to(asked, outcome))
        for message, reason in delivery.faults_with(outcome):
            self._complain(reason, message.topic, message.payload)
        self.admit(delivery.notices)
        self._moved |= outcome.changed
        for name in outcome.removed - outcome.changed.keys():
            self._moved.pop(name, None)
        if outcome.totals.qos0 and not self._warned_of_qos0:
            self._warned_of_qos0 = True
            log.warning("throws are arriving at QoS 0, which MQTT may drop; send them at QoS 1")

    def admit(self, notices: Iterable[str]) -> None:
        for notice in notices:
            self._outlet.send(Publication(self._topics("errors"), encode(Fault(notice))))

    def answer(self, asked: Asked, reply: Exchange | GetReply) -> None:
        topic, transaction = self._topics("response", asked.verb), asked.request.transaction
        echoing = msgspec.structs.replace(reply, transaction=transaction)
        if reason := self._outlet.send(Publication(topic, encode(echoing))):
            refusal = Refused(error=f"the reply cannot be sent: {reason}.", transaction=transaction)
            self._outlet.send(Publication(topic, encode(refusal)))

    async def empty_outbox(self) -> None:
        outlet = self._outlet
        while True:
            entries = [
                Publication(outlet.topic_of(kind, die), payload, retain=kind == "decisions")
                for kind, die, payload in await self._engine.unsent()
            ]
            with self._stalls.watching("outbox", NOT_TAKEN, lambda: outlet.delivered):
                refused = await outlet.deliver(entries)
            for entry, reason in refused.items():
                fault = f"this was not published, and is only in `history`: {reason}."
                log.warning("refused", reason=fault, topic=entry.topic)
                self._complain(fault, entry.topic.encode(), entry.payload)
            self._engine.sent()

    async def show_progress(self) -> None:
        """Publishes the latest reports, of the dice that have waited longest first.

        They give way to everything else.
        """
        while True:
            await asyncio.sleep(PROGRESS_EVERY)
            self._send_receipts()
            dice = [] if self._outlet.is_crowded else list(islice(self._moved, PROGRESS_DICE))
            for die in dice:
                del self._moved[die]
            try:
                reports = await self._queries.reports(dice)
            except NoAnswer:
                self._moved |= dict.fromkeys(dice)
                continue
            for report in reports:
                if self._outlet.is_crowded:
                    self._moved[report.die] = None
                    continue
                topic = self._outlet.topic_of("dice", report.die)
                self._outlet.send(Publication(topic, encode(report), qos=0))
                await asyncio.sleep(0)  # A throw that has come goes first.

    async def _reply_to(self, asked: Asked, outcome: Outcome) -> Exchange | GetReply:
        try:
            return await reply_to(asked, self._queries, self._puller, outcome, self._outlet.room)
        except NoAnswer as error:
            return Refused(error=str(error))

    def _send_receipts(self) -> None:
        if self._outlet.link.dispatcher.backlog:
            return
        receipts, self._receipts = self._receipts, {}
        for source, dice in receipts.items():
            self._confirm(self._topics("receipts", source), list(dice.items()))

    def _confirm(self, topic: str, dice: list[tuple[str, Progress]]) -> None:
        receipt = encode(Receipt(dict(dice)))
        if len(dice) > 1 and len(receipt) + len(topic) > self._outlet.room:
            self._confirm(topic, dice[: len(dice) // 2])
            self._confirm(topic, dice[len(dice) // 2 :])
        elif reason := self._outlet.send(Publication(topic, receipt)):
            self._complain(f"this receipt was not published: {reason}.", topic.encode(), receipt)

    def _complain(self, reason: str, topic: bytes, payload: bytes) -> None:
        place = topic[: 4 * EXCERPT].decode(errors="replace")
        if (suppressed := self._errors.admit()) is not None:
            fault = Fault(reason, place, payload[:EXCERPT].decode(errors="replace"), suppressed)
            self._outlet.send(Publication(self._topics("errors"), encode(fault)))
