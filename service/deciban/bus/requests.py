"""Asking a running worker a question."""

import asyncio
import contextlib
import secrets
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from deciban.bus.broker import Broker
from deciban.bus.link import Link, Publication, connect
from deciban.errors import ServiceError
from deciban.inference.errors import InputError
from deciban.inference.model import Model
from deciban.inference.presets import preset_name

PATIENCE = 10.0


async def request(broker: Broker, verb: str, **fields: object) -> dict[str, Any]:
    """The worker's reply to one request."""
    [reply] = await request_each(broker, verb, [fields])
    return reply


async def request_each(
    broker: Broker, verb: str, requests: Iterable[Mapping[str, object]]
) -> list[dict[str, Any]]:
    """The worker's replies, in order. An error in any of them is raised."""
    replies = await replies_to(broker, verb, requests)
    for reply in replies:
        if "error" in reply:
            raise InputError(reply["error"])
    return replies


async def replies_to(
    broker: Broker, verb: str, requests: Iterable[Mapping[str, object]]
) -> list[dict[str, Any]]:
    """The worker's replies, in order, errors and all."""
    async with connect(broker) as link:
        await link.listen([broker.topics("response", verb)])
        return [await _ask(link, verb, fields) for fields in requests]


async def _ask(link: Link, verb: str, fields: Mapping[str, object]) -> dict[str, Any]:
    """Asks again every two seconds, with the same `transaction`."""
    topics, transaction = link.broker.topics, str(fields.get("transaction", secrets.token_hex(8)))
    payload = msgspec.json.encode({**fields, "transaction": transaction})
    for _ in range(int(PATIENCE / 2)):
        link.send(Publication(topics("request", verb), payload))
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(2):
                return await _reply(link, transaction)
    raise ServiceError(
        f"no worker answered on {link.broker} under the prefix {topics.prefix}. "
        "Start one with `deciban serve --model MODEL`, or check `deciban cluster status`."
    )


async def _reply(link: Link, transaction: str) -> dict[str, Any]:
    while True:
        messages = await link.take()
        link.acknowledge(messages)
        for message in messages:
            with contextlib.suppress(msgspec.DecodeError, RecursionError):
                reply = msgspec.json.decode(message.payload, type=dict[str, Any])
                if reply.pop("transaction", None) == transaction:
                    return reply


async def check_models(broker: Broker, models: Iterable[Model]) -> None:
    """Make sure that a worker is there, and that it means the same by these models' names."""
    served = (await request(broker, "ping"))["models"]
    for model in models:
        preset = preset_name(model.name)
        digest = served.get(model.name) or (preset and Model.load(preset).digest)
        if not digest:
            raise InputError(
                f"the worker does not serve the model {model.name}; it has {', '.join(served)}. "
                "Give it the same --model."
            )
        if digest != model.digest:
            raise InputError(
                f"the worker defines the model {model.name} differently. "
                "Give both the same file, and the same overrides."
            )


async def another_worker(broker: Broker) -> bool:
    """Whether a worker is alive under this prefix. Asks with no will, so as to disturb nobody."""
    topics = broker.topics
    status = topics("status").encode()
    async with connect(broker) as link:
        # A worker deep in a backlog answers late, but it still sends its metrics every second.
        await link.listen([topics("status"), topics("metrics"), topics("response", "ping")])
        link.send(Publication(topics("request", "ping"), b"{}"))
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(0.25) as wait:
                while True:
                    for message in await link.take():
                        if message.topic == status:
                            pause = 2.5 if message.payload == b"online" else 0
                            wait.reschedule(asyncio.get_running_loop().time() + pause)
                        elif not message.retained:
                            return True
    return False
