"""Counts what the broker still holds for retired gateways, and ends their sessions."""

from collections.abc import Sequence

import structlog

from deciban.bus.broker import Broker
from deciban.bus.connecting import discard_session
from deciban.cluster.gateway import Gateway
from deciban.cluster.presence import attend, roll_call
from deciban.cluster.setup import Setup
from deciban.inference.models.catalogue import Catalogue
from deciban.protocol.inputs import Input
from deciban.worker.service import Worker

log = structlog.get_logger()


async def wind_up_retired(setup: Setup, broker: Broker, inputs: Sequence[Input], name: str) -> None:
    """The gateway `name` does this before it subscribes: then no throw is queued for both."""
    for retired in await setup.posts():
        if retired.retired and retired.name != name:
            while retired.name in await roll_call(setup.streams, "gateway"):
                if not (await setup.post(retired.name) or retired).retired:
                    break  # It has come back, or another gateway has done this.
            else:
                await _wind_up(setup, broker, inputs, retired.name)


async def _wind_up(setup: Setup, broker: Broker, inputs: Sequence[Input], name: str) -> None:
    presence = await attend(setup.streams, "gateway", name)
    if (post := await setup.post(name)) and post.retired:
        log.info("taking what is queued for a retired gateway", gateway=name)
        engine = Gateway(setup, post, Catalogue())
        await Worker(broker, engine, inputs, leads=False).wind_up()
        post.session.start_afresh(await engine.packets())
        post.retired = False
        await discard_session(broker, post.session.client_id)
        await setup.save_post(post)
    await presence.unsubscribe()
