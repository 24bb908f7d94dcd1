"""One connection to the broker, whose messages are acknowledged only when the caller says so.

aiomqtt acknowledges on arrival, so a crash would lose what it held. Everything that reaches into
its private attributes, and paho's, is in this file.
"""

import asyncio
import contextlib
import logging
import math
import secrets
import ssl
import struct
import time
from collections import deque
from collections.abc import AsyncIterator, Iterable, Sequence
from typing import Any, NamedTuple

import aiomqtt
from aiomqtt.exceptions import MqttConnectError

from deciban.bus.broker import Broker
from deciban.bus.sieve import PUBACK, Message, Sieve, Splitter
from deciban.errors import ServiceError

BATCH_MESSAGES = 1_000
BATCH_BYTES = 2 * 2**20
MAX_UNCONFIRMED = 30_000
"""Packet ids run out at 65,535, so `send` gives up well before."""

_pack_ack = struct.Struct("!BBH").pack
_QUIET = logging.Logger("mqtt", logging.CRITICAL)


class LinkDown(ServiceError):
    """The broker cannot be reached now. Unlike a refusal, this may pass."""


class Publication(NamedTuple):
    topic: str
    payload: bytes
    qos: int = 1
    retain: bool = False


class Link(aiomqtt.Client):
    def __init__(self, broker: Broker, session: str | None, will: Publication | None) -> None:
        super().__init__(
            broker.host,
            broker.port,
            username=broker.username,
            password=broker.password,
            tls_context=broker.tls,
            identifier=session or f"deciban-{secrets.token_hex(7)}",
            clean_session=session is None,
            will=will and aiomqtt.Will(*will),
            keepalive=30,
            max_inflight_messages=0,
            logger=_QUIET,
        )
        self.broker = broker
        self.arrived = 0.0
        """When the first message of the last `take` came in, by `time.monotonic`."""
        self._reads: deque[tuple[int, float]] = deque()  # The messages so far, and the time.
        self._taken = 0
        self.failure: OSError | None = None
        self._splitter = Splitter()
        self._inbox: list[Message] = []
        self._inbox_bytes = 0
        self._unconfirmed: set[int] = set()
        self._received, self._confirmed = asyncio.Event(), asyncio.Event()
        self._paused = self._closed = False
        self._open_socket = self._client._create_socket
        self._client._create_socket = self._open_sieve  # type: ignore[method-assign]
        self._client.on_publish = lambda _client, _data, mid, *_: self._on_confirmed(mid)

    @property
    def session_present(self) -> bool:
        return self._splitter.session_present

    @property
    def idle(self) -> bool:
        return not self._inbox

    async def listen(self, filters: Sequence[str], instead_of: Sequence[str] = ()) -> None:
        """Subscribe at QoS 1. A resumed session's backlog comes before the answer: keep taking."""
        try:
            if instead_of:
                await self.unsubscribe(list(instead_of), timeout=math.inf)
            # Only a lasting session can have a backlog to wait for.
            patience = math.inf if self.session_present else None
            codes = await self.subscribe([(each, 1) for each in filters], timeout=patience)
        except aiomqtt.MqttError as error:
            raise self._lost() from error
        for each, code in zip(filters, codes, strict=True):
            if code != 1:
                raise ServiceError(
                    f"the broker at {self.broker} refused the subscription to {each} at QoS 1. "
                    "Give this user access to it."
                )

    async def take(self) -> list[Message]:
        """Whatever has arrived, up to a batch. Waits for the first message, never for more."""
        await asyncio.sleep(0)  # A backlog must not starve the other tasks.
        while not self._inbox:
            await self._wait(self._received)
        messages = self._inbox[:BATCH_MESSAGES]
        size = 0
        for count, message in enumerate(messages, 1):
            size += len(message.payload)
            if size >= BATCH_BYTES:
                del messages[count:]
                break
        del self._inbox[: len(messages)]
        self._inbox_bytes -= size
        self._taken += len(messages)
        self.arrived = self._reads[0][1]
        while self._reads and self._reads[0][0] <= self._taken:
            self._reads.popleft()
        if self._paused and not self._closed and not self._is_full():
            self._paused = False
            self._loop.add_reader(self._sieve.fileno(), self._read)
        return messages

    def acknowledge(self, messages: Iterable[Message]) -> None:
        """Tell the broker to forget these, in one write. On a lost link it will send them again."""
        acks = b"".join(
            [_pack_ack(PUBACK, 2, each.packet_id) for each in messages if each.packet_id]
        )
        if acks and not self._closed:
            self._client._packet_queue(PUBACK, acks, 0, 1)
            self._client.loop_write()

    def send(self, publication: Publication) -> None:
        """Publish without waiting. A link that is lost, or far behind, drops the message."""
        if not publication.qos or len(self._unconfirmed) < MAX_UNCONFIRMED:
            self._publish(publication)

    async def deliver(self, publications: Iterable[Publication]) -> None:
        """Publish, and wait until the broker has confirmed them all."""
        waiting = {self._publish(publication) for publication in publications}
        self._client.loop_write()
        while not waiting.isdisjoint(self._unconfirmed):
            await self._wait(self._confirmed)

    def abandon(self) -> None:
        """Close the socket, whatever state it is in."""
        self._client._sock_close()
        for future in (self._connected, self._disconnected):
            if future.done() and not future.cancelled():
                future.exception()  # Marks it as seen.

    def _publish(self, publication: Publication) -> int:
        mid = self._client.publish(*publication).mid
        self._unconfirmed.add(mid)
        return mid

    async def _wait(self, event: asyncio.Event) -> None:
        if self._closed:
            raise self._lost()
        event.clear()
        await event.wait()

    def _lost(self) -> LinkDown:
        return LinkDown(f"the connection to {self.broker} was lost.")

    def _is_full(self) -> bool:
        return len(self._inbox) >= 2 * BATCH_MESSAGES or self._inbox_bytes >= 2 * BATCH_BYTES

    def _open_sieve(self) -> Sieve:
        try:
            sock = self._open_socket()
        except OSError as error:
            self.failure = error
            raise
        self._sieve = Sieve(sock, self._splitter, self._on_messages, self._on_closed)  # type: ignore[arg-type]
        return self._sieve

    def _read(self) -> None:
        self._client.loop_read()
        while self._sieve.pending():
            self._client.loop_read()

    def _on_socket_register_write(self, client: Any, userdata: Any, sock: Any) -> None:
        # aiomqtt adds its writer a turn later. If the data has been written by then, nothing
        # removes that writer: the loop spins, and the next socket with this number never connects.
        def add_writer() -> None:
            if client.socket() is sock and client.want_write():
                self._loop.add_writer(sock.fileno(), client.loop_write)

        self._loop.call_soon_threadsafe(add_writer)

    def _on_messages(self, messages: list[Message]) -> None:
        self._inbox += messages
        self._reads.append((self._taken + len(self._inbox), time.monotonic()))
        self._inbox_bytes += sum([len(message.payload) for message in messages])
        self._received.set()
        if self._is_full():  # A broker may send far more than its own limit on messages in flight.
            self._paused = True
            self._loop.remove_reader(self._sieve.fileno())

    def _on_confirmed(self, mid: int) -> None:
        self._unconfirmed.discard(mid)
        self._confirmed.set()

    def _on_closed(self, error: OSError | None) -> None:
        self._closed, self.failure = True, error
        self._received.set()
        self._confirmed.set()
        futures: list[asyncio.Future[Any]] = [self._connected, *self._pending_subscribes.values()]
        for waiting in futures:
            if not waiting.done():
                waiting.set_exception(aiomqtt.MqttError("it closed the connection"))


@contextlib.asynccontextmanager
async def connect(
    broker: Broker, *, session: str | None = None, will: Publication | None = None
) -> AsyncIterator[Link]:
    """A link with a clean session, or with the lasting one of the client id `session`.

    A link with a will is cut, not closed politely, so that the broker always publishes the will.
    """
    link = Link(broker, session, will)
    try:
        try:
            await link.__aenter__()
        except aiomqtt.MqttError as error:
            raise _explained(broker, link.failure or error) from None
        yield link
        if will is None:
            with contextlib.suppress(aiomqtt.MqttError):
                await link.__aexit__(None, None, None)
    finally:
        link.abandon()


def _explained(broker: Broker, error: Exception) -> ServiceError:
    if isinstance(error, ssl.SSLCertVerificationError):
        return ServiceError(
            f"the certificate of {broker} is not trusted: {error.verify_message}. "
            "For a private CA, give --ca-file."
        )
    if isinstance(error, ssl.SSLError) and not isinstance(error, ssl.SSLEOFError):
        return ServiceError(
            f"TLS with {broker} failed: {error.reason}. Check that the port speaks TLS, "
            "and whether it wants --cert-file and --key-file."
        )
    if isinstance(error, MqttConnectError) and error.rc != "Server unavailable":
        return ServiceError(
            f"the broker at {broker} refused the login: {error.rc}. "
            "Check the user name and DECIBAN_PASSWORD."
        )
    if isinstance(error, ConnectionRefusedError):
        return LinkDown(
            f"no broker answers at {broker}. Start one with: mosquitto -p {broker.port}"
        )
    return LinkDown(
        f"cannot connect to {broker}: {getattr(error, 'strerror', None) or error}. "
        "Check the address, and whether the port wants mqtt://, mqtts:// or a client certificate."
    )
