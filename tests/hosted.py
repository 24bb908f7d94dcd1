"""A proxy in front of Mosquitto that adds the limits which hosted brokers document."""

import asyncio
import contextlib
import math
import threading
import time
from collections import Counter, deque
from dataclasses import dataclass

from tests.programs import free_port, listening, until

CONNECT, CONNACK, PUBLISH, PUBACK, SUBSCRIBE, SUBACK, UNSUBSCRIBE = 1, 2, 3, 4, 8, 9, 10
OVER_QUOTA, TOO_OFTEN = 0x97, 0x9F


@dataclass
class Limits:
    connect_every: float = 0
    """Seconds, for one client id. A try that is refused counts too."""
    filters_a_packet: float = math.inf
    subscribing_takes: float = 0
    """Seconds from the SUBACK until the subscription delivers."""
    publishes_a_second: float = math.inf
    packet_bytes: float = math.inf
    topic_bytes: float = math.inf
    topic_slashes: float = math.inf
    matches_parent: bool = True
    sessions: float = math.inf
    newest_session_wins: bool = False
    queued_messages: float = math.inf
    """Past so many throws, the session of a client that is away ends."""
    says_why: bool = True
    """If not, it drops a message that is one too many in silence, and hangs up on a connection."""
    swallows: bytes | None = None
    """No limit, but a fault: it takes messages whose topics end like this, and delivers none."""


AWS = {
    "connect_every": 1,
    "filters_a_packet": 8,
    "subscribing_takes": 0.1,
    "publishes_a_second": 100,
    "packet_bytes": 128 * 1024,
    "topic_bytes": 256,
    "topic_slashes": 7,
    "matches_parent": False,
}


class Hosted:
    """It speaks MQTT 5. `limits` may be changed while it runs."""

    def __init__(self, broker, **limits):
        self.limits, self.upstream, self.port = Limits(**limits), broker.port, free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.enforced = Counter()
        """How often each limit has been met."""
        self.connections, self.last_tries, self.away = [], {}, Counter()
        self._done = threading.Event()

    def start(self):
        threading.Thread(target=asyncio.run, args=[self._serve()], daemon=True).start()
        until(lambda: listening(self.port))
        return self

    def kill(self):
        self._done.set()

    async def _serve(self):
        server = await asyncio.start_server(self._accept, "127.0.0.1", self.port)
        await asyncio.to_thread(self._done.wait)
        server.close()

    async def _accept(self, reader, writer):
        with contextlib.suppress(OSError, EOFError, HangUp, asyncio.CancelledError):
            await Connection(self, reader, writer).run()
        writer.close()


class HangUp(Exception):
    pass


class Connection:
    def __init__(self, hosted, reader, writer):
        self._hosted, self._limits = hosted, hosted.limits
        self._reader, self.writer = reader, writer
        self._published, self._granted_early = deque(), set()

    async def run(self):
        flags, body = await read_packet(self._reader)
        client_id, body = self._admit(bytearray(body))
        answers, self._broker = await asyncio.open_connection("127.0.0.1", self._hosted.upstream)
        self._broker.write(packet(flags, body))
        self._hosted.connections.append(self)
        down = asyncio.create_task(self._carry_down(answers))
        try:
            await self._carry_up()
        finally:
            down.cancel()
            self._broker.close()
            self._hosted.connections.remove(self)
            self._hosted.away[client_id] = 0

    def _admit(self, body):
        hosted, limits = self._hosted, self._limits
        if body[6] != 5:
            raise HangUp
        client_id, _ = text_at(body, after_properties(body, 10))
        last, hosted.last_tries[client_id] = hosted.last_tries.get(client_id), time.monotonic()
        if last and time.monotonic() - last < limits.connect_every:
            self._turn_away("connect_every", TOO_OFTEN)
        if len(hosted.connections) >= limits.sessions:
            if not limits.newest_session_wins:
                self._turn_away("sessions", OVER_QUOTA)
            hosted.connections[0].writer.close()
        if hosted.away.pop(client_id, 0) > limits.queued_messages:
            body[7] |= 2  # Clean Start.
        return client_id, bytes(body)

    def _turn_away(self, limit, reason):
        self._hosted.enforced[limit] += 1
        if self._limits.says_why:
            self.writer.write(packet(CONNACK << 4, bytes([0, reason, 0])))
        raise HangUp

    async def _carry_down(self, answers):
        with contextlib.suppress(OSError, EOFError):
            while True:
                flags, body = await read_packet(answers)
                if flags >> 4 == SUBACK and body[:2] in self._granted_early:
                    self._granted_early.remove(body[:2])
                else:
                    self.writer.write(packet(flags, body))
        self.writer.close()

    async def _carry_up(self):
        while True:
            flags, body = await read_packet(self._reader)
            if flags >> 4 in (SUBSCRIBE, UNSUBSCRIBE):
                self._subscribe(flags, body)
            elif flags >> 4 != PUBLISH or self._takes(flags, body):
                self._broker.write(packet(flags, body))

    def _takes(self, flags, body):
        limits, now = self._limits, time.monotonic()
        topic, end = text_at(body, 0)
        is_too_deep = topic.count(b"/") > limits.topic_slashes
        if len(body) > limits.packet_bytes or len(topic) > limits.topic_bytes or is_too_deep:
            self._hosted.enforced["size"] += 1
            raise HangUp
        while self._published and self._published[0] <= now - 1:
            self._published.popleft()
        if len(self._published) >= limits.publishes_a_second:
            self._hosted.enforced["publishes_a_second"] += 1
            if flags & 6 and limits.says_why:
                self.writer.write(packet(PUBACK << 4, body[end : end + 2] + bytes([OVER_QUOTA])))
            return False
        self._published.append(now)
        if b"/throws" in topic:
            self._hosted.away.update(list(self._hosted.away))
        return not (limits.swallows and topic.endswith(limits.swallows))

    def _subscribe(self, flags, body):
        limits, has_options = self._limits, flags >> 4 == SUBSCRIBE
        place = after_properties(body, 2)
        rewritten, count = body[:place], 0
        while place < len(body):
            wanted, place = text_at(body, place)
            if not limits.matches_parent:
                wanted = wanted.replace(b"/#", b"/+/#")
            rewritten += len(wanted).to_bytes(2) + wanted + body[place : place + has_options]
            place, count = place + has_options, count + 1
        if count > limits.filters_a_packet:
            self._hosted.enforced["filters_a_packet"] += 1
            raise HangUp
        onward = packet(flags, rewritten)
        if has_options and limits.subscribing_takes:
            self._granted_early.add(body[:2])
            self.writer.write(packet(SUBACK << 4, body[:2] + b"\0" + b"\1" * count))
            loop = asyncio.get_running_loop()
            loop.call_later(limits.subscribing_takes, self._broker.write, onward)
        else:
            self._broker.write(onward)


async def read_packet(reader):
    header = await reader.readexactly(2)
    while header[-1] > 127:
        header += await reader.readexactly(1)
    size = sum(byte % 128 << 7 * place for place, byte in enumerate(header[1:]))
    return header[0], await reader.readexactly(size)


def packet(flags, body):
    size, header = len(body), [flags]
    while size > 127:
        size, low = divmod(size, 128)
        header.append(low + 128)
    return bytes([*header, size]) + body


def text_at(body, place):
    end = place + 2 + int.from_bytes(body[place : place + 2])
    return bytes(body[place + 2 : end]), end


def after_properties(body, place):
    assert body[place] < 128
    return place + 1 + body[place]
