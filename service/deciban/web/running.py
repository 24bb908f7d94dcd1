"""Runs a worker with its page, or without."""

from collections.abc import Callable

from deciban.bus.running import first
from deciban.web.site import Site
from deciban.worker.service import Worker


async def run_worker(
    worker: Worker, site: Site | None, announce: Callable[[str], object] = lambda _: None
) -> None:
    """Serve until cancelled. With a site, `announce` is given the page's URL once it listens."""
    if site is None:
        return await worker.run()

    from deciban.web.server import Dashboard  # Only a worker with a page pays for aiohttp.

    dashboard = Dashboard(worker)
    async with dashboard.listening(site) as url:
        announce(url)
        return await first(worker.run(), dashboard.run())
