"""The broker, the senders and the bad luck of one simulated run."""

import asyncio
import contextlib
import json
from collections import Counter
from dataclasses import dataclass

from deciban.bus.link import LinkDown
from deciban.bus.sieve import Message

CRASHES = ["after taking", "before the commit", "after the commit", "while acknowledging"]
CRASHES += ["before publishing", "after publishing"]
FAULTS = [*CRASHES, "full disk", "lost link", "broker restart", "loss", "reordering", "duplicate"]


class Crash(Exception):
    pass


class Finished(Exception):
    pass


@dataclass(eq=False)
class Queued:
    topic: str
    body: dict
    packet_id: int = 0
    sent: bool = False


class World:
    """Also the worker's link: it follows MQTT's rules for a lasting session at QoS 1."""

    arrived = 0.0

    def __init__(self, rng):
        self.rng, self.faults = rng, Counter()
        self.odds = {fault: rng.choice([0, 0.02, 0.08]) for fault in FAULTS}
        self.script = [self._line(n) for n in range(rng.randint(20, 90))]
        self.numbered, self.receipts = {}, {}
        self.required = []
        """Every unnumbered message that must count: all but those that the broker lost."""
        self.applied = []
        """The messages of the commits that reached the disk, in order."""
        self.published, self.retained = [], {}
        self.queue, self.in_hand, self.cursor = [], [], 0
        self.packet_id = rng.choice([0, 65_500])
        self.session_present = self.alive = self.linked = False
        self.quiet = self.turns = 0

    def _line(self, number):
        rng = self.rng
        die = rng.choice(["a", "b", "c/+"])
        if rng.random() < 0.06:
            forget = die == "a" and rng.random() < 0.5  # Only `a` is never numbered.
            return "request/reset", {"die": die, "forget": forget, "transaction": number}
        faces = rng.choices([1, 3, 6, 6, 6, 7], k=rng.choice([1, 1, 1, 8]))
        source = {} if die == "a" or rng.random() < 0.3 else {"source": rng.choice("xy")}
        return "throws", {"die": die, "faces": faces, **source}

    def happens(self, fault):
        if self.rng.random() < self.odds[fault]:
            self.faults[fault] += 1
            return True
        return False

    def step(self, place):
        if not self.alive or self.happens(place):
            self.alive = False
            raise Crash

    def committed(self):
        self.applied += self.in_hand
        self.in_hand = []

    # The senders.

    def _send_next(self):
        topic, body = self.script.pop()
        if "source" in body:
            sent = self.numbered.setdefault((body["source"], body["die"]), [])
            sent.append(body | {"seq": 1 + sum(len(each["faces"]) for each in sent)})
            self._send_numbered(sent[-1])
            return
        for _ in range(2 if "transaction" in body and self.happens("duplicate") else 1):
            self.required.append(Queued(f"deciban/{topic}", body))
            self.queue.append(self.required[-1])

    def _send_numbered(self, body):
        for _ in range(1 + self.happens("duplicate") - self.happens("loss")):
            waiting = sum(not each.sent for each in self.queue)
            ahead = self.rng.randint(0, waiting) if self.happens("reordering") else 0
            self.queue.insert(len(self.queue) - ahead, Queued("deciban/throws", body))

    def _without_receipts(self):
        return [
            body
            for key, bodies in self.numbered.items()
            for body in bodies
            if body["seq"] + len(body["faces"]) - 1 > self.receipts.get(key, 0)
        ]

    # The link.

    @contextlib.asynccontextmanager
    async def connect(self, broker, session, will):
        self.in_hand, self.cursor, self.linked, self.quiet = [], 0, True, 0
        if self.happens("broker restart"):
            lost = [each for each in self.queue if each not in self.applied]
            self.required = [each for each in self.required if each not in lost]
            self.queue, self.packet_id, self.session_present = [], 0, False
        self.subscribed = self.session_present
        yield self

    async def listen(self, filters, instead_of):
        self.session_present = self.subscribed = True

    async def take(self):
        while True:
            await asyncio.sleep(0)
            self.turns += 1
            assert self.turns < 20_000, "the run does not end"
            self.step("after taking") if not self.alive else self._stay_linked()
            for _ in range(min(len(self.script), self.rng.randint(0, 6)) * self.subscribed):
                self._send_next()
            if batch := self.queue[self.cursor : self.cursor + self.rng.randint(1, 8)]:
                self.cursor += len(batch)
                self.in_hand, self.quiet = batch, 0
                messages = [self._message(each) for each in batch]
                self.step("after taking")
                return messages
            if self.subscribed and not self.script:
                self._idle()

    def _idle(self):
        for body in self._without_receipts():
            self._send_numbered(body)
            self.quiet = 0
        self.odds["lost link"] /= 2
        self.quiet += 1
        if self.quiet > 20:
            raise Finished

    def _message(self, queued):
        if not queued.sent:
            queued.packet_id = self.packet_id = self.packet_id % 65_535 + 1
        resent, queued.sent = queued.sent, True
        payload = json.dumps(queued.body).encode()
        return Message(queued.topic.encode(), payload, queued.packet_id, resent)

    def _stay_linked(self):
        if not self.linked or self.happens("lost link"):
            self.linked = False
            raise LinkDown("lost")

    def acknowledge(self, messages):
        for message in messages:
            self.step("while acknowledging")
            self.linked = self.linked and not self.happens("lost link")
            if self.linked:
                assert self.queue.pop(0).packet_id == message.packet_id, "out of order"
                self.cursor -= 1

    def send(self, publication):
        kind, source = [*publication.topic.split("/"), ""][1:3]
        if kind == "receipts" and self.alive and self.linked and not self.happens("loss"):
            for die, progress in json.loads(publication.payload)["dice"].items():
                self.receipts[source, die] = progress["seq"]

    async def deliver(self, publications):
        for topic, payload, _, retain in publications:
            if topic.endswith("/status"):
                continue
            self.quiet = 0
            self.step("before publishing")
            self._stay_linked()
            self.published += [payload] if payload else []
            if retain:
                self.retained[topic] = payload
            self.step("after publishing")
            await asyncio.sleep(0)
