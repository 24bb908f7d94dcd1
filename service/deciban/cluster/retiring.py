"""Counts what the broker still holds for retired gateways, and ends their sessions."""

from collections.abc import Sequence

import structlog

from deciban.bus.broker import Broker
from deciban.bus.connecting import discard_session
from deciban.bus.running import first
from deciban.cluster.catalog import Catalog
from deciban.cluster.gateway import Gateway
from deciban.tracking.devices import Input
from deciban.worker.redelivery import last_serial
from deciban.worker.service import Worker

log = structlog.get_logger()


async def wind_up_retired(
    catalog: Catalog, broker: Broker, inputs: Sequence[Input], name: str
) -> None:
    """The gateway `name` does this before it subscribes: then no throw is queued for both."""
    for post in await catalog.posts():
        if not post.retired or post.name == name:
            continue
        log.info("taking what is queued for a retired gateway", gateway=post.name)
        engine = Gateway(catalog, post, await catalog.served())
        worker = Worker(broker, engine, inputs, leads=False)
        worker.intake.give_up_topics()
        await first(worker.run(), worker.caught_up.wait())
        post.session.start_afresh(last_serial(await engine.packets(), post.session))
        post.retired = False
        await discard_session(broker, post.session.client_id)
        await catalog.save_post(post)
