"""One connection to the broker, whose messages are acknowledged only when the caller says so.

aiomqtt acknowledges on arrival, so a crash would lose what it held. Everything that reaches into
its private attributes, and paho's, is in this file.
"""

import asyncio
import contextlib
import logging
import math
import struct
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import aiomqtt
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from deciban.bus.broker import Broker
from deciban.bus.codec import PUBACK, Message, Socket, Splitter
from deciban.bus.inbox import Inbox
from deciban.errors import ServiceError

WINDOW = 45_000
"""What a broker may send ahead of our acknowledgements. What is in flight is not in its queue, so
it cannot be dropped. This and the packet ids that a worker remembers fit in 65,535 together."""
MAX_UNCONFIRMED = 30_000
"""Packet ids run out at 65,535, so `send` gives up well before."""
ROOMY = 120_000
"""What can be cut into parts is kept under this. Hosted brokers take packets of 128 KB."""
FOR_EVER = 2**32 - 1

_pack_ack = struct.Struct("!BBH").pack
_QUIET = logging.Logger("mqtt", logging.CRITICAL)


class LinkDown(ServiceError):
    """The broker cannot be reached now. Unlike a refusal, this may pass."""


class Publication(NamedTuple):
    topic: str
    payload: bytes
    qos: int = 1
    retain: bool = False

    @property
    def size(self) -> int:
        """No less than the bytes of its packet."""
        return len(self.topic.encode()) + len(self.payload) + 10


@dataclass
class _Consignment:
    """Publications that somebody waits for."""

    unconfirmed: int
    refused: dict[Publication, str] = field(default_factory=dict)


class Link(aiomqtt.Client):
    def __init__(
        self, broker: Broker, client_id: str, will: Publication | None, *, lasting: bool, v5: bool
    ) -> None:
        super().__init__(
            broker.host,
            broker.port,
            username=broker.username,
            password=broker.password,
            tls_context=broker.tls,
            transport="tcp" if broker.path is None else "websockets",
            websocket_path=broker.path,
            identifier=client_id,
            will=will and aiomqtt.Will(*will),
            keepalive=30,
            max_inflight_messages=0,
            logger=_QUIET,
            **_session(lasting, v5),
        )
        self.broker, self.v5 = broker, v5
        self.session_present = False
        self.largest: float = math.inf
        """The most bytes in a packet, where the broker says."""
        self.failure: OSError | None = None
        self.farewell: str | None = None
        """The reason that the broker gave for ending the connection."""
        self.on_refusal: Callable[[Publication, str], None] = lambda *_: None
        """Is told when the broker refuses what `send` published."""
        self.inbox = Inbox()
        self._quota = MAX_UNCONFIRMED
        self._held: deque[tuple[Publication, _Consignment | None]] = deque()
        self._unconfirmed: dict[int, tuple[Publication, _Consignment | None]] = {}
        self._received, self._progressed = asyncio.Event(), asyncio.Event()
        self._paused = self._closed = self._abandoned = False
        self._open_socket = self._client._create_socket
        self._client._create_socket = self._open_own_socket  # type: ignore[method-assign]
        self._client.on_publish = self._on_confirmed

    async def listen(
        self, filters: Sequence[str], instead_of: Sequence[str] = (), *, retained: bool = True
    ) -> None:
        """Subscribe at QoS 1. A resumed session's backlog comes before the answer: keep taking.

        Only MQTT 5 can do without the retained messages.
        """
        live_only = SubscribeOptions(1, retainHandling=SubscribeOptions.RETAIN_DO_NOT_SEND)
        terms: Any = live_only if self.v5 and not retained else 1
        try:
            # Both go out at once, so that a topic which the old and the new share has no gap.
            leaving = [self.unsubscribe(list(instead_of), timeout=math.inf)] if instead_of else []
            # Only a lasting session can have a backlog to wait for.
            patience = math.inf if self.session_present else None
            joining = self.subscribe([(each, terms) for each in filters], timeout=patience)
            codes: Any = (await asyncio.gather(*leaving, joining))[-1]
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
        while not self.inbox:
            await self._wait(self._received)
        messages = self.inbox.batch()
        if self._paused and not self._closed and not self.inbox.full:
            self._paused = False
            self._loop.add_reader(self._socket.fileno(), self._read)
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
        if not publication.qos:
            self._client.publish(*publication)
        elif len(self._held) + len(self._unconfirmed) < MAX_UNCONFIRMED:
            self._held.append((publication, None))
            self._release()

    async def drain(self) -> None:
        """Wait until all that was sent has been written to the socket."""
        self._client.loop_write()
        while self._held or self._client.want_write():
            await self._wait(self._progressed)

    async def deliver(self, publications: Sequence[Publication]) -> dict[Publication, str]:
        """Publish, and wait for the broker's answers. Returns its reasons for any refusals."""
        consignment = _Consignment(len(publications))
        self._held += [(publication, consignment) for publication in publications]
        self._release()
        self._client.loop_write()
        while consignment.unconfirmed:
            await self._wait(self._progressed)
        return consignment.refused

    async def leave(self) -> None:
        """Say goodbye, so that the broker does not publish the will."""
        with contextlib.suppress(aiomqtt.MqttError):
            await self.__aexit__(None, None, None)

    def abandon(self) -> None:
        """Close the socket, whatever state it is in."""
        self._abandoned = True
        self._client._sock_close()
        for future in (self._connected, self._disconnected):
            if future.done() and not future.cancelled():
                future.exception()  # Marks it as seen.

    def _release(self) -> None:
        while self._held and len(self._unconfirmed) < self._quota:
            held = self._held.popleft()
            self._unconfirmed[self._client.publish(*held[0]).mid] = held

    async def _wait(self, event: asyncio.Event) -> None:
        if self._closed:
            raise self._lost()
        event.clear()
        await event.wait()

    def _lost(self) -> LinkDown:
        said = f" The broker said: {self.farewell}." if self.farewell else ""
        return LinkDown(f"the connection to {self.broker} was lost.{said}")

    def _open_own_socket(self) -> Socket:
        try:
            sock = self._open_socket()
        except OSError as error:
            self.failure = error
            raise
        if self._abandoned:  # This runs in a thread, which no cancellation stops.
            sock.close()
            raise ConnectionAbortedError
        self._socket = Socket(sock, Splitter(self.v5), self._on_read, self._on_closed)  # type: ignore[arg-type]
        return self._socket

    def _read(self) -> None:
        self._client.loop_read()
        while self._socket.pending():
            self._client.loop_read()

    def _on_connect(self, *event: Any) -> None:
        _, _, flags, _, terms = event
        self.session_present = flags.session_present
        self.largest = getattr(terms, "MaximumPacketSize", self.largest)
        self._quota = min(self._quota, getattr(terms, "ReceiveMaximum", self._quota))
        super()._on_connect(*event)

    def _on_disconnect(self, *event: Any) -> None:
        _, _, flags, reason, _ = event
        if flags.is_disconnect_packet_from_server and reason.is_failure:
            self.farewell = str(reason)
        super()._on_disconnect(*event)

    def _on_socket_register_write(self, client: Any, userdata: Any, sock: Any) -> None:
        # aiomqtt adds its writer a turn later. If the data has been written by then, nothing
        # removes that writer: the loop spins, and the next socket with this number never connects.
        def add_writer() -> None:
            if client.socket() is sock and client.want_write():
                self._loop.add_writer(sock.fileno(), client.loop_write)

        self._loop.call_soon_threadsafe(add_writer)

    def _on_socket_unregister_write(self, client: Any, userdata: Any, sock: Any) -> None:
        super()._on_socket_unregister_write(client, userdata, sock)
        self._progressed.set()

    def _on_read(self, messages: list[Message]) -> None:
        self._client._ping_t = 0  # The answer to a ping may be far behind; any byte shows life.
        if messages:
            self.inbox.add(messages)
            self._received.set()
        if self.inbox.full and not self._paused:
            self._paused = True
            self._loop.remove_reader(self._socket.fileno())

    def _on_confirmed(self, _: Any, __: Any, mid: int, reason: ReasonCode, ___: Any) -> None:
        publication, consignment = self._unconfirmed.pop(mid, (None, None))
        if publication is None:  # It went at QoS 0.
            return
        if consignment:
            consignment.unconfirmed -= 1
            if reason.is_failure:
                consignment.refused[publication] = str(reason)
        elif reason.is_failure:
            self.on_refusal(publication, str(reason))
        if self._held:  # Not from here: paho is in the middle of its own books.
            self._loop.call_soon(self._release)
        self._progressed.set()

    def _on_closed(self, error: OSError | None) -> None:
        self._closed, self.failure = True, error
        self._received.set()
        self._progressed.set()
        futures: list[asyncio.Future[Any]] = [self._connected, *self._pending_subscribes.values()]
        for waiting in futures:
            if not waiting.done():
                waiting.set_exception(aiomqtt.MqttError("it closed the connection"))


def _session(lasting: bool, v5: bool) -> dict[str, Any]:
    """How each version of MQTT asks for a session."""
    if not v5:
        return {"clean_session": not lasting}
    terms = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
    terms.ReceiveMaximum = WINDOW
    terms.SessionExpiryInterval = FOR_EVER if lasting else 0
    return {"protocol": aiomqtt.ProtocolVersion.V5, "clean_start": not lasting, "properties": terms}
