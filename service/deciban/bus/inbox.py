"""Incoming messages: lifted out of the MQTT byte stream, and held until they are taken.

All other packets are left to paho.
"""

import socket
import ssl
import time
from collections import deque
from collections.abc import Callable

import msgspec

from deciban.protocol.messages import MAX_BYTES

PUBLISH, PUBACK = 0x30, 0x40
EXCERPT = 200
"""How much is kept of a payload that is past the limit."""
_READ = 2**18
BATCH_MESSAGES = 2_500
"""Each commit waits for the disk, so a backlog goes in large ones."""
BATCH_BYTES = 2 * 2**20


class Message(msgspec.Struct, gc=False):
    topic: bytes
    payload: bytes
    packet_id: int = 0
    """0 at QoS 0."""
    resent: bool = False
    """The DUP flag."""
    retained: bool = False
    oversized: bool = False
    serial: int = 0
    """Its place among the QoS 1 messages of a lasting session, once a worker has numbered it."""
    doubtful: bool = False
    """It may have been committed before; the broker does not let us tell."""


class Splitter:
    """The parsing alone: bytes in, messages and other packets out."""

    def __init__(self, v5: bool) -> None:
        self.others = bytearray()
        self._v5 = v5
        self._partial = b""
        self._skip = 0

    def feed(self, data: bytes) -> list[Message]:
        skipped = min(self._skip, len(data))
        self._skip -= skipped
        data = self._partial + data[skipped:]
        messages = []
        start, size = 0, len(data)
        while start + 2 <= size:
            flags, length, body = data[start], data[start + 1], start + 2
            if length > 127:
                length, body = _long_length(data, start + 1)
            end = body + length
            if flags & 0xF0 != PUBLISH:
                if end > size:
                    break
                self.others += data[start:end]
            else:
                if body + 2 > size:
                    break
                topic_end = body + 2 + (data[body] << 8 | data[body + 1])
                payload = topic_end + 2 if flags & 6 else topic_end
                if self._v5 and payload < end:  # Properties come next, and none concerns us.
                    if payload >= size:
                        break
                    if data[payload] == 0:
                        payload += 1
                    elif (properties := _long_length(data, payload))[1] <= size:
                        payload = sum(properties)
                    else:
                        break
                if payload > end:
                    raise ConnectionError("the broker sent a malformed packet")
                oversized = end - payload > MAX_BYTES
                kept = payload + EXCERPT if oversized else end
                if kept > size:
                    break
                messages.append(
                    Message(
                        data[body + 2 : topic_end],
                        data[payload:kept],
                        data[topic_end] << 8 | data[topic_end + 1] if flags & 6 else 0,
                        flags & 14 > 8,
                        flags & 1 != 0,
                        oversized,
                    )
                )
            start = end
        self._skip += max(0, start - size)
        self._partial = data[start:]
        return messages


def _long_length(data: bytes, place: int) -> tuple[int, int]:
    """A length, seven bits a byte, and where that which it measures starts."""
    length = 0
    for index, byte in enumerate(data[place : place + 4]):
        length |= (byte & 127) << 7 * index
        if byte < 128:
            return length, place + index + 1
    if len(data) >= place + 4:
        raise ConnectionError("the broker sent a malformed packet")
    return 0, len(data) + 1  # Not all here yet.


class Socket:
    """Stands in for paho's socket."""

    def __init__(
        self,
        sock: socket.socket,
        splitter: Splitter,
        on_read: Callable[[list[Message]], None],
        on_close: Callable[[OSError | None], None],
    ) -> None:
        with socket.socket(fileno=socket.dup(sock.fileno())) as tcp:  # A WebSocket hides its own.
            tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._sock, self._splitter = sock, splitter
        self._on_read, self._on_close = on_read, on_close
        self._error: OSError | None = None
        self.send, self.fileno, self.setblocking = sock.send, sock.fileno, sock.setblocking

    def recv(self, size: int) -> bytes:
        others = self._splitter.others
        if not others:
            try:
                data = self._read()
                messages = self._splitter.feed(data)
            except OSError as error:
                if not isinstance(error, BlockingIOError | ssl.SSLWantReadError):
                    self._error = error
                raise
            if not data:
                return b""
            self._on_read(messages)
            if not others:
                raise BlockingIOError
        taken = bytes(others[:size])
        del others[:size]
        return taken

    def pending(self) -> int:
        return len(self._splitter.others)

    def close(self) -> None:
        self._splitter.others.clear()
        self._sock.close()
        self._on_close(self._error)

    def _read(self) -> bytes:
        data = self._sock.recv(_READ)
        if not data or type(self._sock) is socket.socket:
            return data
        # TLS and WebSockets give one record or frame at a time, and may hold back a part of it.
        parts, size, pending = [data], len(data), self._sock.pending  # type: ignore[attr-defined]
        while (size < _READ or pending()) and data:
            try:
                data = self._sock.recv(_READ)
            except (BlockingIOError, ssl.SSLWantReadError):
                if pending():
                    continue
                break
            parts.append(data)
            size += len(data)
        return b"".join(parts)


class Inbox:
    """The messages that have been read from a connection, and wait to be taken in batches."""

    def __init__(self) -> None:
        self.arrived = 0.0
        """When the first message of the last batch came in, by `time.monotonic`."""
        self._messages: list[Message] = []
        self._bytes = self._taken = 0
        self._reads: deque[tuple[int, float]] = deque()  # The messages so far, and the time.

    def __len__(self) -> int:
        return len(self._messages)

    @property
    def full(self) -> bool:
        return len(self._messages) >= 2 * BATCH_MESSAGES or self._bytes >= 2 * BATCH_BYTES

    def add(self, messages: list[Message]) -> None:
        self._messages += messages
        self._reads.append((self._taken + len(self._messages), time.monotonic()))
        self._bytes += sum([len(message.payload) for message in messages])

    def batch(self, most: int) -> list[Message]:
        messages = self._messages[:most]
        size = 0
        for count, message in enumerate(messages, 1):
            size += len(message.payload)
            if size >= BATCH_BYTES:
                del messages[count:]
                break
        del self._messages[: len(messages)]
        self._bytes -= size
        self._taken += len(messages)
        self.arrived = self._reads[0][1]
        while self._reads and self._reads[0][0] <= self._taken:
            self._reads.popleft()
        return messages
