"""One connection to the broker, whose messages are acknowledged only when the caller says so.

aiomqtt acknowledges on arrival, so a crash would lose what it held. Everything that reaches into
its private attributes, and paho's, is in this file.
"""

import asyncio
import contextlib
import logging
import math
import struct
from collections.abc import Iterable, Sequence
from typing import Any

import aiomqtt
from paho.mqtt.enums import MQTTErrorCode
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from deciban.bus.broker import Broker
from deciban.bus.dispatch import OVER_QUOTA, Dispatcher, Publication
from deciban.bus.inbox import BATCH_MESSAGES, PUBACK, Inbox, Message, Socket, Splitter
from deciban.errors import ServiceError

WINDOW = 45_000
"""What a broker may send ahead of our acknowledgements. What is in flight is not in its queue, so
it cannot be dropped. This and the packet ids that a worker remembers fit in 65,535 together."""
ROOMY = 120_000
"""What can be cut into parts is kept under this. Hosted brokers take packets of 128 KB."""
FOR_EVER = 2**32 - 1
MOST_FILTERS = 8
"""AWS IoT Core takes no more in one packet."""

_pack_ack = struct.Struct("!BBH").pack
_QUIET = logging.Logger("mqtt", logging.CRITICAL)


class LinkDown(ServiceError):
    """The broker cannot be reached now. Unlike a refusal, this may pass."""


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
        self.takes_qos_1 = True
        self.inbox, self.dispatcher = Inbox(), Dispatcher(self, self._loop.time)
        self._pacing: asyncio.TimerHandle | None = None
        self._pongs = 0
        self._received, self._progressed = asyncio.Event(), asyncio.Event()
        self._paused = self._closed = self._abandoned = False
        self._open_socket = self._client._create_socket
        self._client._create_socket = self._open_own_socket  # type: ignore[method-assign]
        self._client._handle_pingresp = self._on_pong  # type: ignore[method-assign]
        self._client.on_publish = self._on_confirmed

    async def listen(
        self, filters: Sequence[str], instead_of: Sequence[str] = (), *, retained: bool = True
    ) -> None:
        """Subscribe at QoS 1. A resumed session's backlog comes before the answer: keep taking.

        Only MQTT 5 can do without the retained messages.
        """
        live_only = SubscribeOptions(1, retainHandling=SubscribeOptions.RETAIN_DO_NOT_SEND)
        terms: Any = live_only if self.v5 and not retained else 1
        # Only a lasting session can have a backlog to wait for.
        patience = math.inf if self.session_present else None
        # All go out at once, so that a topic which the old and the new share has no gap.
        leaving = [self.unsubscribe(some, timeout=math.inf) for some in _by_packet(instead_of)]
        joining = [
            self.subscribe([(each, terms) for each in some], timeout=patience)
            for some in _by_packet(filters)
        ]
        try:
            answers: list[Any] = await asyncio.gather(*leaving, *joining)
        except aiomqtt.MqttError as error:
            raise self._lost() from error
        codes = [code for answer in answers[len(leaving) :] for code in answer]
        for each, code in zip(filters, codes, strict=True):
            if code == 0:
                raise only_qos_0(self.broker)
            if code != 1:
                raise ServiceError(
                    f"the broker at {self.broker} refused the subscription to {each}: {code}. "
                    "Give this user access to it, and room for so many."
                )

    async def take(self, most: int = BATCH_MESSAGES) -> list[Message]:
        """Whatever has arrived, up to a batch. Waits for the first message, never for more."""
        await asyncio.sleep(0)  # A backlog must not starve the other tasks.
        while not self.inbox:
            await self._wait(self._received)
        messages = self.inbox.batch(most)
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
        self.dispatcher.send(publication)
        self._release()

    async def drain(self) -> None:
        """Wait until all that was sent has been written to the socket."""
        self._client.loop_write()
        while self.dispatcher.waiting or self._client.want_write():
            await self._wait(self._progressed)

    async def deliver(self, publications: Sequence[Publication]) -> dict[Publication, str]:
        """Publish, until the broker has taken or refused each. Returns its reasons for refusals."""
        refused: dict[Publication, str] = {}
        while publications:
            consignment = self.dispatcher.consign(publications)
            self._release()
            self._client.loop_write()
            while consignment.unanswered:
                await self._wait(self._progressed)
            refused |= consignment.refused()
            publications = consignment.to_send_again()
        return refused

    async def ping(self) -> None:
        """Wait until the broker has shown that this connection is alive."""
        before = self._pongs
        self.send_ping()
        while self._pongs == before:
            await self._wait(self._progressed)

    def write(self, publication: Publication) -> int:
        return self._client.publish(*publication).mid

    def send_ping(self) -> None:
        self._client._send_pingreq()

    def forget(self, packet_id: int) -> None:
        self._client._out_messages.pop(packet_id, None)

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
        if not self._closed and (pause := self.dispatcher.release()):
            if self._pacing:
                self._pacing.cancel()
            self._pacing = self._loop.call_later(pause, self._release)

    def _look_for_silence(self) -> None:
        if self._closed or self._abandoned:
            return
        self._loop.call_later(0.5, self._look_for_silence)
        if not self._paused:  # Or else the answers may be waiting to be read.
            self.dispatcher.look_for_silence()
            self._release()
            self._progressed.set()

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
        self.takes_qos_1 = getattr(terms, "MaximumQoS", 1) > 0
        quota = self.dispatcher.quota
        self.dispatcher.quota = min(quota, getattr(terms, "ReceiveMaximum", quota))
        self._loop.call_later(0.5, self._look_for_silence)
        super()._on_connect(*event)

    def _on_disconnect(self, *event: Any) -> None:
        _, _, flags, reason, _ = event
        if flags.is_disconnect_packet_from_server and reason.is_failure:
            self.farewell = str(reason)
            if self.farewell in ("Message rate too high", OVER_QUOTA):
                self.dispatcher.pace.slow_down(self._loop.time(), self._loop.time())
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
        self.dispatcher.answered(mid, str(reason) if reason.is_failure else None)
        if self.dispatcher.waiting:  # Not from here: paho is in the middle of its own books.
            self._loop.call_soon(self._release)
        self._progressed.set()

    def _on_pong(self) -> MQTTErrorCode:
        self._pongs += 1
        self.dispatcher.ponged()
        self._progressed.set()
        return MQTTErrorCode.MQTT_ERR_SUCCESS

    def _on_closed(self, error: OSError | None) -> None:
        self._closed, self.failure = True, error
        self._received.set()
        self._progressed.set()
        futures: list[asyncio.Future[Any]] = [self._connected, *self._pending_subscribes.values()]
        for waiting in futures:
            if not waiting.done():
                waiting.set_exception(aiomqtt.MqttError("it closed the connection"))


def only_qos_0(broker: Broker) -> ServiceError:
    return ServiceError(
        f"the broker at {broker} allows only QoS 0, at which MQTT may drop any throw. "
        "Allow QoS 1 there (max_qos in Mosquitto)."
    )


def _by_packet(filters: Sequence[str]) -> list[list[str]]:
    starts = range(0, len(filters), MOST_FILTERS)
    return [list(filters[start : start + MOST_FILTERS]) for start in starts]


def _session(lasting: bool, v5: bool) -> dict[str, Any]:
    """How each version of MQTT asks for a session."""
    if not v5:
        return {"clean_session": not lasting}
    terms = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
    terms.ReceiveMaximum = WINDOW
    terms.SessionExpiryInterval = FOR_EVER if lasting else 0
    return {"protocol": aiomqtt.ProtocolVersion.V5, "clean_start": not lasting, "properties": terms}
