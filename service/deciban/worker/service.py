"""The worker's loop: take, commit, acknowledge, and only then speak."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence
from functools import partial

import msgspec
import structlog

from deciban.bus.broker import Broker
from deciban.bus.link import Link, LinkDown, Publication, connect
from deciban.bus.requests import another_worker
from deciban.bus.running import persist, together
from deciban.errors import ServiceError, StorageTrouble
from deciban.tracking.devices import Input
from deciban.tracking.outcome import Outcome
from deciban.worker.engine import Engine
from deciban.worker.fence import Fence
from deciban.worker.intake import Delivery, Intake
from deciban.worker.metrics import Meter
from deciban.worker.speaker import Speaker
from deciban.worker.stranded import Stranded

log = structlog.get_logger()


class Worker:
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
    ) -> None:
        self._leads = leads
        self.broker, self.engine = broker, engine
        self.meter = Meter()
        self.observers: list[Callable[[Outcome], None]] = []
        """Each is called after every commit, and must be quick."""
        self.online = asyncio.Event()
        """Set while the worker is connected and subscribed."""
        self.trouble: str | None = "starting"
        """Why the worker is not taking throws, or None while it is."""
        self._topics = broker.topics
        self.intake = Intake(broker.topics, inputs, share, requests=leads)
        self._stranded = Stranded()
        self._speaker = Speaker(broker.topics, engine)

    async def run(self) -> None:
        """Serve until cancelled. Waits out a broker that is down, and a disk that is full."""
        if self._leads and await persist(lambda: another_worker(self.broker), self._report):
            raise ServiceError(
                f"another worker is serving the prefix {self._topics.prefix} on {self.broker}. "
                "Stop it, or choose another --prefix."
            )
        await persist(self._connect, self._report)

    async def serve(self, link: Link) -> None:
        """Work one connection until it is lost."""
        lingering = await self.engine.resume(link.session_present)
        self.trouble = None
        fence = Fence(link, self.engine)
        jobs = [self._stranded.free(link.session_present), self._subscribe(link, lingering)]
        jobs += [self._consume(link, fence), fence.run()]
        if self._leads:
            jobs += [self._empty_outbox(link), self._beat(link), self._speaker.show_progress(link)]
            jobs += [self.engine.maintain(partial(self._tell, link))]
        try:
            await together(*jobs)
        finally:
            self.online.clear()

    async def _consume(self, link: Link, fence: Fence) -> None:
        while True:
            messages = await link.take()
            delivery = self.intake.read(self.engine.sift(messages), link.arrived)
            outcome = await self.engine.commit(delivery)
            link.acknowledge(messages)  # Only after the commit: a crash must redeliver, not lose.
            await self._tell(link, delivery, outcome)
            self._stranded.note(messages)
            await fence.after(len(messages))
            await self.engine.ready()

    async def _tell(self, link: Link, delivery: Delivery, outcome: Outcome) -> None:
        if outcome.events:
            self.meter.decided(delivery.arrived)
            await asyncio.sleep(0)  # The outbox goes first: someone is waiting for a decision.
        await self._speaker.respond(link, delivery, outcome)
        for observe in self.observers:
            observe(outcome)

    async def _empty_outbox(self, link: Link) -> None:
        while True:
            await link.deliver(
                Publication(self._topics(kind, die), payload, retain=kind == "decisions")
                for kind, die, payload in await self.engine.unsent()
            )
            await self.engine.sent()

    async def _subscribe(self, link: Link, lingering: list[str]) -> None:
        filters = self.intake.filters
        stale = [each for each in lingering if each not in filters]
        if filters != lingering:
            await self.engine.subscribed([*filters, *stale])
        await link.listen(filters, instead_of=stale)
        if stale:
            await self.engine.subscribed(filters)
        if self._leads:
            await link.deliver([self._status(b"online")])
        log.info("online", broker=str(self.broker), prefix=self._topics.prefix)
        self.online.set()

    async def _beat(self, link: Link) -> None:
        while True:
            link.send(await self._metrics())
            await asyncio.sleep(1)

    async def _connect(self) -> None:
        offline = self._status(b"offline") if self._leads else None
        try:
            await self.engine.recover()
            async with connect(self.broker, session=self.engine.client_id, will=offline) as link:
                try:
                    await self.serve(link)
                except asyncio.CancelledError:
                    if offline:
                        with contextlib.suppress(TimeoutError, ServiceError):
                            async with asyncio.timeout(1):
                                await link.deliver([await self._metrics(), offline])
                    raise
        except StorageTrouble as error:
            # Staying connected would fill memory with messages that cannot be acknowledged.
            raise LinkDown(f"{error} Nothing is acknowledged until it can be written.") from None

    async def _metrics(self) -> Publication:
        metrics = self.meter.read(*await self.engine.census())
        return Publication(
            self._topics("metrics"), msgspec.json.encode(metrics), qos=0, retain=True
        )

    def _status(self, status: bytes) -> Publication:
        return Publication(self._topics("status"), status, retain=True)

    def _report(self, error: LinkDown) -> None:
        if str(error) != self.trouble:
            self.trouble = str(error)
            log.warning("waiting", reason=self.trouble)
