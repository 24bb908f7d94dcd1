"""Sends the page's sections to every browser, as server-sent events.

Nothing is queued. A section is encoded once and replaces its last version, and each browser is
sent what is newest whenever it is ready. So a slow one skips versions, and costs nothing.
"""

import asyncio
import contextlib

import msgspec
from aiohttp import web

from deciban.errors import ServiceError

MAX_VIEWERS = 100
PATIENCE = 30.0
"""A browser that takes nothing for this long is dropped. It reconnects when it wakes."""


class Broadcast:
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
