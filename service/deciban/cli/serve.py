"""`deciban serve`."""

import contextlib
from functools import partial
from typing import Any

import click

from deciban.cli import options


@click.command(context_settings=options.FROM_VARIABLES)
@click.option("--model", multiple=True, metavar="M", help=options.MODELS)
@options.state
@options.service
@options.broker
@options.link
@options.overrides
@options.limits
@options.take_over
@options.log_level
def serve(
    service: options.Bundle,
    link: options.Bundle,
    overrides: options.Bundle,
    limits: options.Bundle,
    take_over: bool,
    **given: Any,
) -> None:
    """Run the worker: throws in over MQTT or HTTP, decisions out."""
    from deciban.worker.signals import Hangups, run_until_stopped

    hangups = Hangups()
    import asyncio

    from deciban.engine.local import LocalEngine
    from deciban.storage.store import Store
    from deciban.tracking.tracker import Tracker
    from deciban.web.launch import run_worker
    from deciban.worker import logs
    from deciban.worker.core import Core
    from deciban.worker.reload import reload
    from deciban.worker.service import Worker
    from deciban.worker.settings import Settings

    gather = partial(Settings.gather, **service, **link, **overrides, **limits, **given)
    settings = gather()
    models, broker, retention = settings.catalogue(), settings.link(), settings.retention()
    site, log = settings.site(), logs.configure(settings.log_level)
    tracker, webhooks = Tracker(max_dice=settings.max_dice), settings.hooks()
    pulls = settings.pulls_for(models)
    tracker.serve(models)
    with contextlib.closing(Store(settings.state_path())) as store:
        log.info("loading the dice, and compiling any loops that are new")
        engine = LocalEngine(store, tracker, retention)
        names = [each.name for each in models.served]
        log.info("starting", state=str(store.path), models=names, dice=len(tracker))
        worker = Core(engine, webhooks)
        if broker:
            worker = Worker(broker, engine, settings.inputs, take_over=take_over, webhooks=webhooks)
        worker.puller.take_up(pulls)
        run_until_stopped(
            run_worker(worker, site, lambda url: log.info("dashboard", url=url)),
            hangups.answer(partial(reload, gather, settings, worker)),
        )
        asyncio.run(engine.settle())
    log.info("stopped")
