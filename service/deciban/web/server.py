"""The HTTP server: the page and its data, the API, and what monitoring asks for."""

import contextlib
import dataclasses
import logging
import os
from collections.abc import AsyncIterator
from importlib.resources import files
from pathlib import PurePath

from aiohttp import web

from deciban.errors import ServiceError
from deciban.protocol.messages import MAX_BYTES
from deciban.tasks import together
from deciban.web import access
from deciban.web.api import Api
from deciban.web.dashboard.board import Board
from deciban.web.dashboard.keypad import Keypad
from deciban.web.dashboard.views import Views
from deciban.web.prometheus import Exporter
from deciban.worker.core import Core
from deciban.worker.settings import Site

_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
    ".txt": "text/plain",
}


class Server:
    def __init__(self, worker: Core, site: Site) -> None:
        self._worker, self._site = worker, site
        self._board, self._exporter, self._api = Board(worker), Exporter(worker), Api(worker)
        self._files = {
            each.name: each.read_bytes()
            for folder in ("page", "page/uplot")
            for each in files("deciban.web.dashboard").joinpath(folder).iterdir()
            if PurePath(each.name).suffix in _TYPES
        }

    async def run(self) -> None:
        await together(self._board.run(), self._api.pool.run())

    @contextlib.asynccontextmanager
    async def listening(self) -> AsyncIterator[str]:
        """Gives the page's URL."""
        # aiohttp logs a malformed request with its bytes, which may hold the token.
        site = self._site
        unheard = logging.Logger("deciban.http", logging.CRITICAL)
        runner = web.AppRunner(
            self._application(site),
            access_log=None,
            logger=unheard,
            handler_cancellation=True,
            auto_decompress=False,
            shutdown_timeout=0.1,
        )
        await runner.setup()
        try:
            await _bind(runner, site)
            yield f"http://{dataclasses.replace(site, port=runner.addresses[0][1])}/"
        finally:
            await runner.cleanup()

    def _application(self, site: Site) -> web.Application:
        application = web.Application(middlewares=[access.guard(site)], client_max_size=MAX_BYTES)
        application.on_response_prepare.append(access.harden)
        application.add_routes(
            [
                web.get("/healthz", self._healthz),
                web.get("/readyz", self._readyz),
                web.get("/metrics", self._metrics),
                web.get("/api/events", self._board.broadcast.stream, allow_head=False),
                *self._api.routes(),
                *Views(self._worker, self._board, may_write=site.writes).routes(),
                *Keypad(self._worker, self._api.pool).routes(),
                web.get("/{name:[^/]*}", self._file),
            ]
        )
        return application

    async def _healthz(self, _: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def _readyz(self, _: web.Request) -> web.Response:
        if not self._worker.is_ready:
            raise web.HTTPServiceUnavailable(text="not ready; the log says why\n")
        return web.Response(text="ready\n")

    async def _metrics(self, _: web.Request) -> web.Response:
        kind = "text/plain; version=0.0.4; charset=utf-8"
        return web.Response(body=await self._exporter.scrape(), headers={"Content-Type": kind})

    async def _file(self, request: web.Request) -> web.Response:
        name = request.match_info["name"] or "index.html"
        if name not in self._files:
            raise web.HTTPNotFound
        kind = _TYPES[PurePath(name).suffix]
        return web.Response(body=self._files[name], content_type=kind, charset="utf-8")


async def _bind(runner: web.AppRunner, site: Site) -> None:
    try:
        await web.TCPSite(runner, site.host, site.port).start()
    except (OSError, UnicodeError) as error:
        number = getattr(error, "errno", None) or 0
        reason = os.strerror(number) if number > 0 else "the host is not known"
        raise ServiceError(f"cannot listen on {site}: {reason}. Give --http another.") from None
