"""Finds out how a broker really behaves, by trying it on a throwaway session."""

import asyncio
import contextlib
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

from deciban.bus.broker import Broker
from deciban.bus.connection import connect, discard_session
from deciban.bus.dispatch import Publication
from deciban.bus.inbox import Message
from deciban.bus.link import Link, LinkDown
from deciban.errors import ServiceError
from deciban.tasks import first

PATIENCE = 8.0
TRIES = 5
AGAIN = 0.25


@dataclass(frozen=True)
class Quirks:
    renumbers: bool = False
    """It sends a message again under another packet id, or soon gives its id to a new one."""
    omits_dup: bool = False
    """It does not flag a message that it sends again."""
    splits_at_dots: bool = False
    """A dot in a topic starts a new level."""
    skips_parent: bool = False
    """`a/#` does not match `a`."""
    retains: bool = True
    subscribes_late: bool = False
    """It grants a subscription, and only a little later begins to deliver on it."""

    @property
    def redelivers_faithfully(self) -> bool:
        return not (self.renumbers or self.omits_dup)


async def probe(broker: Broker, topic: str) -> Quirks:
    """`topic` and those under it must be the caller's own."""
    # The same id each time, so that a probe that is killed leaves no more than one session.
    client_id = f"deciban-{hashlib.sha256(topic.encode()).hexdigest()[:14]}"
    await _check_two_connections(broker)
    await discard_session(broker, client_id)
    async with connect(broker, session=client_id) as link:
        await link.listen([f"{topic}/#"])
        is_late = await _subscribes_late(link, f"{topic}/first")
        acknowledged = await _echo(link, topic, f"{topic}/a.b")
        link.acknowledge(acknowledged)
        left = await _echo(link, f"{topic}/left")
    async with connect(broker, session=client_id) as link:
        again = [each for each in await _echo(link, f"{topic}/end") if each.topic == left[-1].topic]
    await discard_session(broker, client_id)

    kept_id = [each.packet_id for each in again] == [left[-1].packet_id]
    counted_on = left[-1].packet_id == acknowledged[-1].packet_id + 1
    return Quirks(
        renumbers=not (kept_id and counted_on),
        omits_dup=not any(each.resent for each in again),
        splits_at_dots=acknowledged[-1].topic.endswith(b"/a/b"),
        skips_parent=all(each.topic != topic.encode() for each in acknowledged),
        retains=await takes(broker, Publication(topic, b"", retain=True)),
        subscribes_late=is_late,
    )


async def check_hearing(broker: Broker, topics: Sequence[str]) -> None:
    """Raise if an empty message that the broker takes on one of these topics never comes back.

    Mosquitto grants a subscription that its access list denies. Nothing can be learned where we
    may not publish, and only MQTT 5 says when that is.
    """
    for topic in topics:
        with contextlib.suppress(LinkDown):  # Some brokers say no by hanging up.
            async with connect(broker) as link:
                await link.listen([topic])
                sample = Publication(topic, b"")
                if link.v5 and not await link.deliver([sample]):
                    await first(_hear(link, topic, b""), _repeat(link, sample))


async def takes(broker: Broker, publication: Publication) -> bool:
    """Whether the broker takes a message, where it might hang up on whoever sends it."""
    for _ in range(TRIES):
        async with connect(broker) as link:
            with contextlib.suppress(LinkDown):
                return not await link.deliver([publication])
    return False


async def _check_two_connections(broker: Broker) -> None:
    """A broker that gives a login one session refuses the second, or drops the first."""
    for _ in range(TRIES):
        async with connect(broker) as one:
            try:
                async with connect(broker) as other:
                    await other.ping()
                    return await one.ping()
            except ServiceError as error:
                cause = error
        await asyncio.sleep(AGAIN)
    raise ServiceError(
        f"the broker at {broker} allows this login only one session at a time, and a worker needs "
        "several. Allow more (in Azure Event Grid, the maximum client sessions per authentication "
        f"name). With a second one open, {cause}"
    )


async def _subscribes_late(link: Link, topic: str) -> bool:
    """Waits until a new subscription delivers. Returns whether it missed a message first."""
    await _publish(link, [Publication(topic, b"first")])
    heard = await first(
        _hear(link, topic, b"first", b"again"), _repeat(link, Publication(topic, b"again"))
    )
    link.acknowledge(heard)
    return all(each.payload != b"first" for each in heard)


async def _repeat(link: Link, publication: Publication) -> NoReturn:
    while True:
        await asyncio.sleep(AGAIN)
        link.send(publication)


async def _echo(link: Link, *topics: str) -> list[Message]:
    """Publish on each topic. Returns all that comes in, through the last of them."""
    publications = [Publication(topic, topic.encode()) for topic in topics]
    await _publish(link, publications)
    return await _hear(link, topics[-1], publications[-1].payload)


async def _publish(link: Link, publications: Sequence[Publication]) -> None:
    for publication, reason in (await link.deliver(publications)).items():
        raise ServiceError(
            f"the broker at {link.broker} refused a message on {publication.topic}: {reason}. "
            f"Let this user read and write {link.broker.topics.prefix}/#."
        )


async def _hear(link: Link, topic: str, *payloads: bytes) -> list[Message]:
    """All that comes in, through any one of the payloads."""
    heard: list[Message] = []
    try:
        async with asyncio.timeout(PATIENCE):
            while not any(message.payload in payloads for message in heard):
                heard += await link.take()
    except TimeoutError:
        raise ServiceError(
            f"the broker at {link.broker} granted a subscription to {topic}, but delivers nothing "
            f"on it. In its access list, let this user read and write "
            f"{link.broker.topics.prefix}/#."
        ) from None
    return heard
