"""Keeps the page's overview up to date, at a pace that the worker can afford."""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import Awaitable, Callable

import msgspec
import structlog
from aiohttp import web

from deciban.errors import ServiceError
from deciban.protocol.parser import timestamp
from deciban.tasks import together
from deciban.tracking.outcome import Outcome
from deciban.web.dashboard.overview import Overview
from deciban.web.dashboard.rows import Section
from deciban.web.dashboard.trace import Trace
from deciban.worker.core import Core

MAX_VIEWERS = 100
PATIENCE = 30.0
"""A browser that takes nothing for this long is dropped. It reconnects when it wakes."""
log = structlog.get_logger()

PAUSE = 0.2
BUSY = 2_000
"""Past this many throws a second nobody can follow them, so pages are redrawn only now and then."""
REST_PER_DIE = 5e-6
"""Seconds of rest after a pass over all the dice, by die: over ten times what it takes."""


class Broadcast:
    """Sends the page's sections to every browser, as server-sent events.

    Nothing is queued. A section is encoded once and replaces its last version, and each browser is
    sent what is newest whenever it is ready. So a slow one skips versions, and costs nothing.
    """

    def __init__(self) -> None:
        self.watched = asyncio.Event()
        """Set while any browser is connected."""
        self._frames: dict[str, bytes] = {}
        self._viewers: set[asyncio.Event] = set()

    def publish(self, section: str, content: object) -> None:
        frame = b"event: %s\ndata: %s\n\n" % (section.encode(), msgspec.json.encode(content))
        if frame != self._frames.get(section):
            self._frames[section] = frame
            for viewer in self._viewers:
                viewer.set()

    async def stream(self, request: web.Request) -> web.StreamResponse:
        if len(self._viewers) >= MAX_VIEWERS:
            raise ServiceError(f"The limit is {MAX_VIEWERS} open pages.")
        if request.headers.get("Accept") == "application/json":  # It only asks if it would get in.
            return web.json_response({})
        response = web.StreamResponse(headers={"X-Accel-Buffering": "no"})
        response.content_type = "text/event-stream"
        news = asyncio.Event()
        news.set()
        self._viewers.add(news)
        self.watched.set()
        try:
            with contextlib.suppress(ConnectionError, TimeoutError):
                await response.prepare(request)
                await self._send(response, news)
        finally:
            self._viewers.remove(news)
            if not self._viewers:
                self.watched.clear()
                self._frames.clear()  # They would be old news to the next one.
        if request.transport:
            request.transport.abort()  # Closing would wait for a stalled browser.
        return response

    async def _send(self, response: web.StreamResponse, news: asyncio.Event) -> None:
        sent: dict[str, bytes] = {}
        while await news.wait():
            news.clear()
            fresh = [frame for name, frame in self._frames.items() if sent.get(name) is not frame]
            sent = dict(self._frames)
            async with asyncio.timeout(PATIENCE):
                await response.write(b"".join(fresh))


class Board:
    def __init__(self, worker: Core) -> None:
        self.broadcast, self.trace = Broadcast(), Trace(worker.engine.queries)
        self._worker, self._overview = worker, Overview(worker.engine.queries, self.trace)
        self._rates: deque[float] = deque(maxlen=60)
        self._shown: Section = {}
        self._unshown_since: float | None = time.monotonic()
        """When the first commit came that the overview lacks."""
        self._moved, self._is_heard = True, True
        self._searching, self._rested_at = asyncio.Lock(), 0.0
        worker.observers += [self._note, self.trace.observe]

    async def run(self) -> None:
        await together(*map(_forever, (self._beat, self._listen, self._follow, self._show)))

    async def search(self, text: str, only: str, page: int) -> Section:
        """One page of the list of dice. Searches take turns, with a rest between them."""
        async with self._searching:
            await asyncio.sleep(self._rested_at - time.monotonic())
            self._rested_at = time.monotonic() + self._rest() / 4
            return await self._overview.listing(text, only, page)

    def _note(self, _: Outcome) -> None:
        self._moved, self._unshown_since = True, self._unshown_since or time.monotonic()

    async def _beat(self) -> None:
        """Tells the pages, once a second, how old what they show is."""
        worker, now = self._worker, time.monotonic()
        is_online = worker.online.is_set()
        self._rates.append(worker.meter.latest.throws_per_second if is_online else 0.0)
        trouble = None if is_online else worker.trouble or "subscribing"
        if is_online and not self._is_heard:
            trouble = f"the broker at {worker.address} does not answer."
        age = now - (self._unshown_since or now)
        beat = {"age": round(age, 1), "trouble": trouble, "stalls": worker.stalls.causes}
        self.broadcast.publish("beat", beat | {"time": now})
        await asyncio.sleep(1)

    async def _listen(self) -> None:
        await self.broadcast.watched.wait()
        self._is_heard = await self._worker.is_heard()
        await asyncio.sleep(1)

    async def _follow(self) -> None:
        await self.trace.recall()
        while True:
            self._moved = True
            await self.trace.sample()

    async def _show(self) -> None:
        await self.broadcast.watched.wait()
        if has_moved := self._moved:
            self._moved, began = False, time.monotonic()
            try:
                self._shown = await self._overview.now()
            except BaseException:
                self._moved = True
                raise
            self._unshown_since = began if self._moved else None
        latest, complaints = self._worker.meter.latest, reversed(self._worker.complaints)
        health = {
            "rates": list(self._rates),
            "latency": (latest.latency_p50_ms, latest.latency_p99_ms),
            "complaints": [(timestamp(when), *what) for when, *what in complaints],
        }
        self.broadcast.publish("overview", self._shown | health)
        await asyncio.sleep(max(self._pause(), self._rest() * has_moved))

    def _pause(self) -> float:
        rate = self._rates[-1] if self._rates else 0
        return min(max(5, rate / BUSY / 2), 12) if rate > BUSY else PAUSE

    def _rest(self) -> float:
        return float(
            self._shown.get("matching", 0) * REST_PER_DIE * (1 if self._pause() < 1 else 4)
        )


async def _forever(step: Callable[[], Awaitable[None]]) -> None:
    """Whatever goes wrong with the page, such as an engine out of reach, the worker goes on."""
    complaint = None
    while True:
        try:
            await step()
            complaint = None
        except Exception as error:
            if complaint != repr(error):
                complaint = repr(error)
                log.warning("the page cannot be brought up to date", reason=complaint)
            await asyncio.sleep(1)
