"""A broker inside this process, for the demo. It is slow, and keeps nothing on disk."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator
from typing import Any

from amqtt.broker import Broker as Amqtt

from deciban.bus.broker import Broker


class _Server(Amqtt):  # type: ignore[misc]
    async def stream_connected(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, listener_name: str
    ) -> None:
        # amqtt would misread a greeting in MQTT 5, and wait for the rest of it.
        greeting = await reader.read(2**16)
        if reader.at_eof() or b"\x00\x04MQTT\x05" in greeting[:12]:
            writer.write(b"\x20\x02\x00\x01")  # CONNACK: unacceptable protocol version.
            writer.close()
        else:
            reader.feed_data(greeting)
            await super().stream_connected(reader, writer, listener_name)

    async def _publish_retained_messages_for_subscription(
        self, subscription: tuple[str, int], session: Any
    ) -> None:
        # amqtt would send a new client the retained messages of everyone's subscriptions.
        if any(each is session for each, _ in self._subscriptions.get(subscription[0], ())):
            await super()._publish_retained_messages_for_subscription(subscription, session)


@contextlib.asynccontextmanager
async def embedded_broker() -> AsyncIterator[Broker]:
    """Listens on loopback, on a free port."""
    for name in ("amqtt", "transitions"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    server = _Server(
        {
            "listeners": {"default": {"type": "tcp", "bind": "127.0.0.1:0"}},
            "plugins": {
                "amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}
            },
        }
    )
    await server.start()
    try:
        port = server._servers["default"].instance.sockets[0].getsockname()[1]
        yield Broker.at(f"mqtt://127.0.0.1:{port}")
    finally:
        await server.shutdown()
