"""What a worker is, whichever way its throws come. By itself it is a worker with no broker."""

import asyncio
import bisect
import math
import time
from collections import deque
from collections.abc import Callable, Sequence

import msgspec
import structlog

from deciban.engine.delivery import Delivery, Excerpt, Origin
from deciban.engine.interface import Engine
from deciban.engine.stalls import Stalls
from deciban.errors import InputError, StorageTrouble
from deciban.inference.reports import Alert, Report
from deciban.protocol.commands import Command
from deciban.protocol.inputs import Input
from deciban.protocol.messages import Metrics, Totals
from deciban.tasks import first, together
from deciban.tracking.outcome import Outcome
from deciban.worker.notifier import Notifier
from deciban.worker.pulls.puller import Puller
from deciban.worker.throttle import Throttle
from deciban.worker.webhook import Webhook

BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, math.inf)
"""Of latency, in seconds."""
log = structlog.get_logger()


class Meter:
    """The flat numbers on the `metrics` topic."""

    def __init__(self) -> None:
        self.latest = Metrics()
        self.by_bucket, self.waited = [0] * len(BUCKETS), 0.0
        self._started = time.monotonic()
        self._read_at: float | None = None
        self._latencies: deque[float] = deque(maxlen=1_000)

    def decided(self, arrived: float) -> None:
        self._latencies.append(latency := time.monotonic() - arrived)
        self.by_bucket[bisect.bisect_left(BUCKETS, latency)] += 1
        self.waited += latency

    def read(self, totals: Totals, dice: int, undecided: int) -> Metrics:
        now, latencies = time.monotonic(), sorted(self._latencies) or [0.0]
        thrown = totals.throws - self.latest.throws
        rate = 0.0 if self._read_at is None else thrown / max(now - self._read_at, 1e-3)
        self._read_at = now
        self.latest = Metrics(
            **msgspec.structs.asdict(totals),
            dice=dice,
            open=undecided,
            throws_per_second=round(rate, 1),
            latency_p50_ms=round(1000 * latencies[len(latencies) // 2], 3),
            latency_p99_ms=round(1000 * latencies[len(latencies) * 99 // 100], 3),
            uptime_seconds=round(now - self._started, 1),
        )
        return self.latest


class Core:
    address = "no broker"
    """Where its throws come from, for people."""
    prefix: str | None = None

    def __init__(self, engine: Engine, webhooks: Sequence[Webhook] = ()) -> None:
        self.engine, self.meter, self.notifier = engine, Meter(), Notifier(engine, webhooks)
        self.observers: list[Callable[[Outcome], None]] = [self.notifier.observe]
        """Each is called after every commit, and must be quick."""
        self.stalls, self.puller = Stalls(), Puller(_PullStore(self))
        self.online = asyncio.Event()
        """Set while the worker is connected and subscribed."""
        self.trouble: str | None = "starting"
        """Why the worker is not taking throws, or None while it is."""
        self.complaints: deque[tuple[float, str, str]] = deque(maxlen=5)
        """When and why it last refused or lost something."""
        self._logged_errors = Throttle(per_second=0.5, burst=10)
        self._logged_events = Throttle(per_second=10, burst=100)

    @property
    def is_ready(self) -> bool:
        return self.online.is_set() and not self.stalls.causes

    async def run(self) -> None:
        """Serve until cancelled. Waits out a broker that is down, and a disk that is full."""
        await self.notifier.take_up(self.notifier.webhooks)
        await first(self._work(), self.notifier.run(), self.puller.run(), self.stalls.run())

    async def submit(self, delivery: Delivery) -> Outcome:
        """For a sender that waits for its answer. Returns once the commands have been applied."""
        return await self.engine.apply(delivery, self._tell)

    def take_inputs(self, inputs: Sequence[Input]) -> None:
        if inputs:
            raise InputError("inputs are topics, so they need a broker. Leave out --broker none.")

    async def subscribed(self) -> None:
        """Wait, for a while, until the broker has the topics of the latest inputs."""

    async def is_heard(self) -> bool:
        """Whether the broker answers promptly."""
        return True

    async def _work(self) -> None:
        while True:
            try:
                await self.engine.recover()
                self.trouble = None
                self.online.set()
                log.info("online", broker="none")
                chores = self.engine.maintain(self._tell, self.stalls)
                await together(self._empty_the_outbox(), self._beat(), chores)
            except StorageTrouble as error:
                self.online.clear()
                self._wait_for(error)
                await asyncio.sleep(1)

    async def _empty_the_outbox(self) -> None:
        while await self.engine.unsent():
            self.engine.sent()
            await asyncio.sleep(0.05)

    async def _beat(self) -> None:
        while True:
            await self._take_readings()
            await asyncio.sleep(1)

    async def _take_readings(self) -> None:
        metrics = self.meter.read(*await self.engine.queries.census())
        metrics.stalls = len(self.stalls.causes)
        metrics.failing_pulls = self.puller.failing
        metrics.failing_webhooks = len(self.notifier.failing)
        metrics.refused_webhook_events = self.notifier.set_aside
        self._show(metrics)

    def _show(self, metrics: Metrics) -> None:
        pass

    async def _respond(self, delivery: Delivery, outcome: Outcome) -> None:
        pass

    async def _tell(self, delivery: Delivery, outcome: Outcome) -> None:
        if outcome.events:
            self.meter.decided(delivery.arrived)
            await asyncio.sleep(0)  # The outbox goes first: someone is waiting for a decision.
        await self._respond(delivery, outcome)
        self._narrate(delivery, outcome)
        for observe in self.observers:
            observe(outcome)

    def _narrate(self, delivery: Delivery, outcome: Outcome) -> None:
        for origin, reason in delivery.faults_with(outcome):
            self.complaints.append((time.time(), "Refused", reason))
            if (suppressed := self._logged_errors.admit()) is not None:
                topic = origin.topic[:800].decode(errors="replace")
                log.warning("refused", reason=reason, topic=topic, suppressed=suppressed)
        for notice in delivery.notices:
            self.complaints.append((time.time(), "Perhaps miscounted", notice))
            log.error("throws may be miscounted", reason=notice)
        for event in outcome.events:
            if self._logged_events.admit() is None:
                break
            if isinstance(event, Report):
                log.info("decided", die=event.die, verdict=event.verdict, throws=event.throws)
            elif isinstance(event, Alert):
                log.warning("alert", die=event.die, kind=event.kind, detail=event.message)
            else:
                log.info("reset", die=event.die)

    def _wait_for(self, cause: Exception) -> None:
        if str(cause) != self.trouble:
            self.trouble = str(cause)
            log.warning("waiting", reason=self.trouble)


class _PullStore:
    def __init__(self, worker: Core) -> None:
        self._worker = worker

    async def take(self, commands: list[Command]) -> None:
        origins: list[Origin] = [Excerpt((each.source or "").encode()) for each in commands]
        await self._worker.submit(Delivery(commands, origins, arrived=time.monotonic()))

    async def bookmarks(self) -> dict[str, int]:
        return await self._worker.engine.bookmarks("pulls")

    async def save(self, bookmarks: dict[str, int]) -> None:
        await self._worker.engine.save_bookmarks("pulls", bookmarks)
