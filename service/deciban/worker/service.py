"""The worker's loop: take, commit, acknowledge, and only then speak.

It has two connections. Throws come in on the inlet, whose session lasts. All that it says goes out
on the outlet, so that it is heard however long a backlog the inlet has before it.
"""

import asyncio
import contextlib
from collections.abc import Sequence
from functools import partial

import msgspec
import structlog

from deciban.bus.broker import Broker
from deciban.bus.client.requests import another_worker
from deciban.bus.connection import connect, persist
from deciban.bus.dispatch import Publication
from deciban.bus.link import LinkDown
from deciban.bus.quirks import Quirks, check_hearing, probe
from deciban.engine.delivery import Delivery
from deciban.engine.interface import Engine
from deciban.errors import InputError, ServiceError, StorageTrouble
from deciban.protocol.inputs import Input
from deciban.protocol.messages import Metrics, Totals
from deciban.protocol.router import Router
from deciban.sources.mqtt.inlet import Inlet, Stranded
from deciban.sources.mqtt.intake import Intake
from deciban.sources.mqtt.markers import Markers
from deciban.sources.mqtt.outlet import Outlet
from deciban.sources.mqtt.ownership import claim
from deciban.sources.mqtt.portions import Portions
from deciban.tasks import first, stop, together
from deciban.tracking.outcome import Outcome
from deciban.worker.answers import pong
from deciban.worker.core import Core
from deciban.worker.publisher import Publisher
from deciban.worker.webhook import Webhook

log = structlog.get_logger()

FAREWELL = 2.5
"""Seconds for a clean stop."""
UNANSWERED = "the broker has let the worker in, but does not answer it or pass its messages on."


class Worker(Core):
    """Of several that share one engine, each takes its `share` of the topics, and one `leads`:
    it alone takes requests, and publishes the status, the metrics and the outbox."""

    def __init__(
        self,
        broker: Broker,
        engine: Engine,
        inputs: Sequence[Input] = (),
        *,
        share: Sequence[str] | None = None,
        leads: bool = True,
        take_over: bool = False,
        webhooks: Sequence[Webhook] = (),
    ) -> None:
        super().__init__(engine, webhooks)
        self.broker, self.address, self.prefix = broker, str(broker), broker.topics.prefix
        self.intake = Intake(Router(broker.topics, inputs, share, requests=leads))
        self._topics, self._leads, self._take_over = broker.topics, leads, take_over
        self._markers = broker.topics("markers", engine.session.holder)
        self._just_reconnected = False
        self._quirks: Quirks | None = None
        self._rewired, self._in_step = asyncio.Event(), asyncio.Event()
        self._wound_up: asyncio.Event | None = None

    async def run(self) -> None:
        await (super().run() if self._leads else first(self._work(), self.stalls.run()))

    def take_inputs(self, inputs: Sequence[Input]) -> None:
        """In place of the present ones, unless the broker cannot carry them."""
        before = self.intake.inputs
        self.intake.take_inputs(inputs)
        try:
            if self._quirks:
                self._filters = self.intake.filters_on(self._quirks, self._markers)
        except InputError:
            self.intake.take_inputs(before)
            raise
        self._in_step.clear()
        self._rewired.set()

    async def subscribed(self) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._in_step.wait(), 5)

    async def is_heard(self) -> bool:
        with contextlib.suppress(TimeoutError, LinkDown):
            async with asyncio.timeout(3):
                if self.online.is_set():
                    await self._outlet.link.deliver([Publication(f"{self._markers}/scratch", b"")])
                return True
        return False

    async def wind_up(self) -> None:
        """Take what the broker has queued, and subscribe to nothing more."""
        self.intake.give_up_topics()
        self._wound_up = asyncio.Event()
        await first(self.run(), self._wound_up.wait())

    async def _work(self) -> None:
        quirks = await persist(self._get_acquainted, self._report)
        await persist(partial(self._connect, quirks), self._report)

    async def _consume(self, inlet: Inlet) -> None:
        portions = Portions()
        while True:
            messages = await inlet.link.take(portions.size)
            portions.begin()
            async with inlet.busy:
                packets = inlet.number(messages)
                delivery = self.intake.read(messages, repeats=self.engine.wants_repeats)
                delivery.packets, delivery.arrived = packets, inlet.link.inbox.arrived
                outcome = await self.engine.submit(delivery)
                await inlet.acknowledge(messages)  # Only now: a crash must redeliver, not lose.
                await self._tell(delivery, outcome)
            await portions.end(len(messages))
            await inlet.barrier.keep_pace(len(messages))

    async def _respond(self, delivery: Delivery, outcome: Outcome) -> None:
        if self.trouble is None:  # Throws may come over HTTP while there is no broker to tell.
            await self._publisher.respond(delivery, outcome)
        elif delivery.notices:
            self._publisher.admit(delivery.notices)

    async def _lose(self, cause: str) -> None:
        delivery = Delivery(totals=Totals(losses=1), notices=[cause])
        await self._tell(delivery, await self.engine.submit(delivery))

    async def _get_acquainted(self) -> Quirks:
        self.stalls.begin("connection", UNANSWERED)
        self._quirks = quirks = await probe(self.broker, f"{self._markers}/probe")
        self._filters = self.intake.filters_on(self._quirks, self._markers)
        await check_hearing(self.broker, self.intake.samples)
        is_prompt = quirks.retains and not quirks.subscribes_late
        if self._leads and await another_worker(self.broker, is_prompt=is_prompt):
            raise ServiceError(
                f"another worker is serving the prefix {self._topics.prefix} on {self.broker}. "
                "Stop it, or choose another --prefix."
            )
        self._outlet = Outlet(self.broker, self._quirks, f"{self._markers}/scratch")
        self._publisher = Publisher(self._topics, self._outlet, self)
        return quirks

    async def _connect(self, quirks: Quirks) -> None:
        engine, markers = self.engine, Markers(self.engine, self._markers)
        offline = self._status(b"offline") if self._leads else None
        try:
            await engine.recover()
            self.stalls.begin("connection", UNANSWERED)
            await self._outlet.learn_limits()
            async with connect(self.broker, will=markers.will) as out:
                self._outlet.attach(out)
                if self._leads and quirks.retains:
                    await claim(out, engine, self._filters, take_over=self._take_over)
                self._take_over = False
                await markers.post(out)
                async with connect(
                    self.broker, session=engine.session.client_id, will=offline
                ) as link:
                    inlet = Inlet(link, out, engine, markers, quirks, self._lose, self.stalls)
                    await inlet.resume()
                    await self._serve(inlet)
        except StorageTrouble as error:
            # Staying connected would fill memory with messages that cannot be acknowledged.
            raise LinkDown(f"{error} Nothing is acknowledged until it can be written.") from None

    async def _serve(self, inlet: Inlet) -> None:
        """Work one pair of connections until either is lost."""
        self.trouble = None
        jobs = [inlet.run(self._filters, may_reconnect=not self._just_reconnected)]
        jobs += [
            self._consume(inlet),
            self._listen(inlet),
            self._announce(inlet),
            self._rewire(inlet),
        ]
        if self._leads:
            jobs += [self._publisher.empty_outbox(), self._beat(), self._publisher.show_progress()]
            jobs += [self.engine.maintain(self._tell, self.stalls)]
        serving = asyncio.ensure_future(together(*jobs))
        try:
            await asyncio.shield(serving)
        except asyncio.CancelledError:
            with contextlib.suppress(TimeoutError, ServiceError):
                async with asyncio.timeout(FAREWELL):
                    await inlet.close()
                    if self._leads:
                        await self._take_readings()
                        await self._outlet.link.deliver([self._status(b"offline")])
            raise
        finally:
            self.online.clear()
            await stop([serving])

    async def _listen(self, inlet: Inlet) -> None:
        """What must not wait behind a backlog comes in on the outlet."""
        link = self._outlet.link
        while True:
            messages = await link.take()
            link.acknowledge(messages)
            inlet.barrier.hear(messages)
            for asked in self.intake.read(messages).requests:
                if not asked.error:
                    behind = inlet.is_behind() or self.engine.is_behind()
                    resuming = not inlet.caught_up.is_set()
                    reply = pong(self.engine.queries, catching_up=behind, resuming=resuming)
                    self._publisher.answer(asked, reply)

    async def _rewire(self, inlet: Inlet) -> None:
        await inlet.subscribed.wait()
        while await self._rewired.wait():
            self._rewired.clear()
            if self._filters != self.engine.session.filters:
                await inlet.subscribe(self._filters)
            self._in_step.set()

    async def _announce(self, inlet: Inlet) -> None:
        link = self._outlet.link
        await link.listen([inlet.barrier.topic])
        if self._wound_up:
            self.stalls.end("connection")
            await inlet.caught_up.wait()
            self._wound_up.set()
            return
        await inlet.subscribed.wait()
        if self._leads:
            await link.listen([self._topics("request", "ping")])
            await link.deliver([self._status(b"online")])
        version = "5" if inlet.link.v5 else "3.1.1"
        log.info("online", broker=str(self.broker), prefix=self._topics.prefix, mqtt=version)
        self.stalls.end("connection")
        self.online.set()
        await inlet.caught_up.wait()
        log.info("caught up")

    def _show(self, metrics: Metrics) -> None:
        payload = msgspec.json.encode(metrics)
        self._outlet.send(Publication(self._topics("metrics"), payload, qos=0, retain=True))

    def _status(self, status: bytes) -> Publication:
        return self._outlet.fitted(Publication(self._topics("status"), status, retain=True))

    def _report(self, error: LinkDown) -> None:
        self.stalls.end("connection")
        self._just_reconnected = isinstance(error, Stranded)
        self._wait_for(error)
