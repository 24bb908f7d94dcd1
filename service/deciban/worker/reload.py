"""What a single worker does on SIGHUP."""

import asyncio
from collections.abc import Callable

import structlog

from deciban.inference.models.catalogue import Catalogue
from deciban.tracking.tracker import Tracker
from deciban.worker.core import Core
from deciban.worker.settings import Settings

log = structlog.get_logger()


FIXED = (
    *("broker", "prefix", "username", "password", "ca_file", "cert_file", "key_file", "state"),
    *("http", "http_token", "http_write", "log_level"),
    *("max_dice", "forget_after", "prune_after", "prune_history_after"),
)


async def reload(gather: Callable[[], Settings], first: Settings, worker: Core) -> None:
    """The models, inputs, pulls and webhooks change together, or not at all."""
    settings = gather()
    catalogue, webhooks = await asyncio.to_thread(_compiled, settings), settings.hooks()
    pulls = settings.pulls_for(catalogue)
    tracker = await worker.engine.queries.tracker_with([])
    before = {model.name: model.digest for model in tracker.catalogue.served}
    worker.take_inputs(settings.inputs)
    tracker.serve(catalogue)
    worker.puller.take_up(pulls)
    await worker.notifier.take_up(webhooks)
    await worker.subscribed()
    edited = [m.name for m in catalogue.served if before.get(m.name, m.digest) != m.digest]
    log.info("reloaded", models=len(catalogue.served), inputs=len(settings.inputs), edited=edited)
    if ignored := [name for name in FIXED if getattr(first, name) != getattr(settings, name)]:
        log.warning("these settings change only at a restart", settings=ignored)
    if edited:
        log.info("a die keeps its round's model until it is reset")


def _compiled(settings: Settings) -> Catalogue:
    """A new kind of test takes seconds to compile, which throws must not wait for."""
    catalogue = settings.catalogue()
    Tracker(*{type(model.rule): model for model in catalogue.served}.values()).warm_up()
    return catalogue
