"""A simulated broker, and a link to it that stands in for the real one."""

import asyncio
import math
from dataclasses import dataclass, field

from paho.mqtt.client import topic_matches_sub

from deciban.bus.inbox import Message
from deciban.bus.link import LinkDown

HABITS = ["faithful", "renumbers", "omits DUP"]


@dataclass(eq=False)
class Queued:
    topic: str
    payload: bytes
    qos: int = 1
    retained: bool = False
    body: dict | None = None
    """What a sender of the run meant by it."""
    packet_id: int = 0


@dataclass
class Session:
    packet_id: int
    filters: set = field(default_factory=set)
    queue: list = field(default_factory=list)
    link: "Link | None" = None


class Broker:
    """It follows MQTT's rules for sessions at QoS 1, but for its `habit`."""

    def __init__(self, world):
        self.world, self.habit = world, world.rng.choice(HABITS)
        self.drops_oldest = world.rng.random() < 0.5
        self.limit = math.inf
        """On the queue of a session that is away."""
        self.sessions, self.retained = {}, {}

    def publish(self, topic, payload, qos=1, retain=False, body=None, ahead=0):
        if retain:
            self.retained[topic] = payload
        for session in self.sessions.values():
            if not any(topic_matches_sub(each, topic) for each in session.filters):
                continue
            queue = session.queue
            waiting = sum(not each.packet_id for each in queue)
            queue.insert(len(queue) - min(ahead, waiting), Queued(topic, payload, qos, body=body))
            if session.link:
                session.link.stirred.set()
            elif len(queue) > self.limit:
                self.world.dropped([queue.pop(0 if self.drops_oldest else -1)])

    def forget(self, *, crashing):
        """Loses the sessions that are away. A crash loses the others too, and publishes no will."""
        for client_id, session in list(self.sessions.items()):
            if session.link and crashing:
                session.link.will = None
                session.link.abandon()
            if not session.link and self.sessions.pop(client_id, None):
                self.world.dropped(session.queue)


class Link:
    v5, takes_qos_1, largest, failure, arrived = True, True, math.inf, None, 0.0
    is_crowded, backlog, delivered = False, 0, 0

    def __init__(self, world, address, client_id, will, *, lasting, v5):
        self.world, self.broker, self.client_id = world, address, client_id
        self.will, self.lasting = will, lasting
        self.inbox, self.dispatcher, self.stirred = self, self, asyncio.Event()
        self.server, self.session, self.cursor = world.broker, None, 0

    async def __aenter__(self):
        self.world.step("while connecting")
        sessions = self.server.sessions
        if (old := sessions.get(self.client_id)) and old.link:
            old.link.abandon()
        if not self.lasting:
            sessions.pop(self.client_id, None)
        self.session_present = self.client_id in sessions
        first_id = self.world.rng.choice([0, 65_500]) * (self.will is not None)
        self.session = sessions.setdefault(self.client_id, Session(first_id))
        self.session.link = self
        if self.lasting and self.will:
            self.server.limit = math.inf
        if self.server.habit == "renumbers":
            self.session.packet_id = 0
        return self

    async def ping(self):
        await self._turn()

    async def leave(self):
        self.will = None

    def abandon(self):
        if self.session and self.session.link is self:
            self.session.link = None
            self.stirred.set()
            if not self.lasting:
                del self.server.sessions[self.client_id]
            if self.will:
                self.server.publish(*self.will)

    async def listen(self, filters, instead_of=()):
        await self._turn()
        self.session.filters = self.session.filters - set(instead_of) | set(filters)
        for topic, payload in self.server.retained.items():
            if payload and any(topic_matches_sub(each, topic) for each in filters):
                self.session.queue.append(Queued(topic, payload, retained=True))
        self.stirred.set()

    async def take(self, most=None):
        await self._turn()
        queue = self.session.queue
        while not (batch := queue[self.cursor : self.cursor + self.world.rng.randint(1, 8)]):
            self.stirred.clear()
            await self.stirred.wait()
            self._stay_linked()
        self.cursor += len(batch)
        messages = [self._message(each) for each in batch]
        if self.lasting:
            self.world.in_hand = batch
            self.world.step("after taking")
        return messages

    def acknowledge(self, messages):
        for message in messages:
            self.world.step("while acknowledging")
            if self._is_up():
                assert self.session.queue.pop(0).payload == message.payload, "out of order"
                self.cursor -= 1

    def send(self, publication):
        if self.world.alive and self._is_up():
            self.world.hear(publication)
            self.server.publish(*publication)

    async def deliver(self, publications):
        for publication in publications:
            self.world.step("before publishing")
            self._stay_linked()
            self.world.hear(publication)
            self.server.publish(*publication)
            self.world.step("after publishing")
            await self._turn()
        return {}

    def _message(self, queued):
        resent = bool(queued.packet_id)
        if not resent or self.server.habit == "renumbers":
            queued.packet_id = self.session.packet_id = self.session.packet_id % 65_535 + 1
        return Message(
            queued.topic.encode(),
            queued.payload,
            queued.packet_id,
            resent and self.server.habit != "omits DUP",
            queued.retained,
        )

    def _is_up(self):
        if self.session.link is self and self.world.happens("lost link"):
            self.abandon()
        return self.session.link is self

    def _stay_linked(self):
        self.world.step(None)
        if not self._is_up():
            raise LinkDown("lost")

    async def _turn(self):
        await asyncio.sleep(0)
        self._stay_linked()
