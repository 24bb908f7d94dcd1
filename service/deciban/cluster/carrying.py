"""Runs a gateway: the worker's loop, on the cluster's engine."""

import asyncio
import contextlib
from collections.abc import Sequence

from deciban.cluster.gateway import LEAD, Gateway
from deciban.cluster.retiring import wind_up_retired
from deciban.cluster.servers import Servers, checked_label
from deciban.cluster.setup import Setup
from deciban.errors import InputError, ServiceError
from deciban.protocol.inputs import check_filter
from deciban.web.running import run_worker
from deciban.web.site import Site
from deciban.worker import logs
from deciban.worker.service import Worker
from deciban.worker.settings import OVERRIDES, Settings

_FOR_INIT = ("model", "state", "forget_after", "prune_after", "prune_history_after", *OVERRIDES)


async def carry(
    servers: Servers, settings: Settings, name: str, topics: Sequence[str], *, take_over: bool
) -> None:
    broker, site = settings.link(), Site.at(settings.http, settings.http_token)
    leads = checked_label("--name", name) == LEAD
    for setting in _FOR_INIT:
        if getattr(settings, setting):
            raise InputError(f"a gateway's config takes no `{setting}`. That goes to cluster init.")
    for each in topics:
        check_filter(each)
        if (broker.topics.split(each) or ("",))[0] != "throws":
            raise InputError(f"--topic must be {broker.topics('throws')}, or under it.")
    if not leads and (site or not (topics or settings.inputs)):
        raise InputError(
            f"a gateway other than {LEAD} needs --topic or inputs, and takes no --http."
        )
    log = logs.configure(settings.log_level)
    async with servers.connect(wait=True) as streams:
        setup = await Setup.open(streams)
        engine = await Gateway.open(setup, name)
        settings.check_inputs(engine.queries.catalogue)
        share = topics or (None if leads else [])
        worker = Worker(
            broker, engine, settings.inputs, share=share, leads=leads, take_over=take_over
        )
        worker.intake.tolerate(engine.former)
        await engine.claim(worker.intake.wanted)
        log.info("starting", gateway=name, nats=str(servers))
        await wind_up_retired(setup, broker, settings.inputs, name)
        try:
            await run_worker(worker, site, lambda url: log.info("dashboard", url=url))
        finally:
            with contextlib.suppress(ServiceError, TimeoutError):
                await asyncio.wait_for(engine.settle(), 1)
            log.info("stopped")
