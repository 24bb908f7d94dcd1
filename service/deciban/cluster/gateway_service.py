"""Runs a gateway: the worker's loop, on the cluster's engine."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence

import structlog

from deciban.bus.broker import Broker
from deciban.bus.connection import discard_session
from deciban.cluster.calls import attending, roll_call
from deciban.cluster.gateway import Gateway
from deciban.cluster.layout import open_cluster
from deciban.cluster.records import GatewayRecord
from deciban.cluster.servers import Servers, checked_label
from deciban.cluster.setup import LEAD, Setup
from deciban.cluster.streams import Conflict, Streams
from deciban.errors import InputError, ServiceError
from deciban.inference.models.catalogue import Catalogue
from deciban.protocol.inputs import Input, check_filter
from deciban.storage.session import Session
from deciban.tasks import first
from deciban.web.launch import run_worker
from deciban.worker import logs
from deciban.worker.core import Core
from deciban.worker.service import Worker
from deciban.worker.settings import OVERRIDES, Settings
from deciban.worker.signals import Hangups

_FOR_INIT = ("model", "state", "forget_after", "prune_after", "prune_history_after", *OVERRIDES)
log = structlog.get_logger()


async def carry(
    servers: Servers,
    gather: Callable[[], Settings],
    name: str,
    topics: Sequence[str],
    *,
    take_over: bool,
) -> None:
    hangups, leads = Hangups(), checked_label("--name", name) == LEAD
    settings = _checked(gather(), leads)
    site, webhooks, broker = settings.site(), settings.hooks(), settings.link()
    if broker is None and (topics or not leads):
        raise InputError(
            f"with --broker none, only the gateway named {LEAD} has work, and no --topic."
        )
    for each in topics:
        check_filter(each)
        if broker and (broker.topics.split(each) or ("",))[0] != "throws":
            raise InputError(f"--topic must be {broker.topics('throws')}, or under it.")
    if not leads and (site or not (topics or settings.inputs)):
        raise InputError(
            f"a gateway other than {LEAD} needs --topic or inputs, and takes no --http."
        )
    log = logs.configure(settings.log_level)
    async with servers.connect(wait=True) as streams, contextlib.AsyncExitStack() as stack:
        setup = await open_cluster(streams)
        if name in await roll_call(streams, "gateway"):
            raise ServiceError(f"another gateway named {name} is running. Stop it, or give --name.")
        await stack.enter_async_context(attending(streams, "gateway", name))
        stored = await setup.gateway(name) or GatewayRecord(name, Session.new())
        engine = Gateway(setup, stored, await setup.catalogue(setup.rules))
        if leads:
            await engine.follower.start()
            stack.callback(asyncio.create_task(engine.follower.history.build_index()).cancel)
        settings.check_inputs(engine.queries.catalogue)
        pulls = settings.pulls_for(engine.queries.catalogue)
        log.info("starting", gateway=name, nats=str(servers))
        worker = Core(engine, webhooks)
        if broker:
            share = topics or (None if leads else [])
            worker = Worker(
                broker,
                engine,
                settings.inputs,
                share=share,
                leads=leads,
                take_over=take_over,
                webhooks=webhooks,
            )
            worker.intake.tolerate(engine.former)
            await engine.claim(worker.intake.wanted)
            await wind_up_retired(setup, broker, settings.inputs, name)
        worker.puller.take_up(pulls)
        try:
            await first(
                run_worker(worker, site, lambda url: log.info("dashboard", url=url)),
                hangups.answer(lambda: _reload(_checked(gather(), leads), streams, engine, worker)),
            )
        finally:
            with contextlib.suppress(Conflict, ServiceError, TimeoutError):
                await asyncio.wait_for(engine.follower.history.save_place(), 1)
            log.info("stopped")


def _checked(settings: Settings, leads: bool) -> Settings:
    for setting in _FOR_INIT:
        if getattr(settings, setting):
            raise InputError(f"a gateway's config takes no `{setting}`. That goes to cluster init.")
    if (settings.webhooks or settings.pulls) and not leads:
        raise InputError(f"only the gateway named {LEAD} takes webhooks and pulls.")
    return settings


async def _reload(settings: Settings, streams: Streams, engine: Gateway, worker: Core) -> None:
    """Its models are those that `cluster init` stored last."""
    setup, webhooks = await open_cluster(streams), settings.hooks()
    settings.check_inputs(catalogue := await setup.catalogue(setup.rules))
    pulls = settings.pulls_for(catalogue)
    if isinstance(worker, Worker):
        await engine.claim(worker.intake.wanted_with(settings.inputs))
    worker.take_inputs(settings.inputs)
    engine.serve(setup.terms, catalogue)
    worker.puller.take_up(pulls)
    if webhooks or worker.notifier.webhooks:
        await worker.notifier.take_up(webhooks)
    await worker.subscribed()
    structlog.get_logger().info(
        "reloaded", models=len(catalogue.served), inputs=len(settings.inputs)
    )


async def wind_up_retired(setup: Setup, broker: Broker, inputs: Sequence[Input], name: str) -> None:
    """The gateway `name` does this before it subscribes: then no throw is queued for both."""
    for retired in await setup.gateways():
        if retired.retired and retired.name != name:
            while retired.name in await roll_call(setup.streams, "gateway"):
                if not (await setup.gateway(retired.name) or retired).retired:
                    break  # It has come back, or another gateway has done this.
            else:
                async with attending(setup.streams, "gateway", retired.name):
                    await _wind_up(setup, broker, inputs, retired.name)


async def _wind_up(setup: Setup, broker: Broker, inputs: Sequence[Input], name: str) -> None:
    if (stored := await setup.gateway(name)) and stored.retired:
        log.info("taking what is queued for a retired gateway", gateway=name)
        engine = Gateway(setup, stored, Catalogue())
        await Worker(broker, engine, inputs, leads=False).wind_up()
        stored.session.start_afresh(await engine.packets())
        stored.retired = False
        await discard_session(broker, stored.session.client_id)
        await setup.save_gateway(stored)
