"""Runs a worker with its page, or without."""

from collections.abc import Callable

from deciban.tasks import first
from deciban.worker.core import Core
from deciban.worker.settings import Site


async def run_worker(
    worker: Core, site: Site | None, announce: Callable[[str], object] = lambda _: None
) -> None:
    """Serve until cancelled. With a site, `announce` is given the page's URL once it listens."""
    if site is None:
        return await worker.run()

    from deciban.web.server import Server  # Only a worker with a page pays for aiohttp.

    server = Server(worker, site)
    async with server.listening() as url:
        announce(url)
        return await first(worker.run(), server.run())
