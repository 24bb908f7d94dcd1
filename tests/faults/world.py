"""The senders and the bad luck of one simulated run."""

import asyncio
import json
from collections import Counter

from tests.faults.broker import Broker

CRASHES = ["after taking", "before the commit", "after the commit", "while acknowledging"]
CRASHES += ["before publishing", "after publishing", "while connecting"]
LOSSES = ["broker crash", "lost session", "full queue"]
FAULTS = [*CRASHES, *LOSSES, "stop", "full disk", "lost link", "loss", "reordering", "duplicate"]
FAULTS += ["replay", "sender restart", "straggler"]
METERS = ["meter 1", "meter 2"]
"""These time their throws, and keep their name when they start their numbers again."""


def size_of(body):
    """How many numbers a message takes."""
    return len(body.get("faces", "1"))


class Crash(Exception):
    pass


class World:
    def __init__(self, rng):
        self.rng, self.faults = rng, Counter()
        self.odds = {fault: rng.choice([0, 0.01, 0.04]) for fault in FAULTS}
        self.odds |= {"full queue": rng.choice([0, 0.5]), "lost session": rng.choice([0, 0, 0.2])}
        self.odds |= {"sender restart": rng.choice([0, 0.6]), "straggler": rng.choice([0, 0.2])}
        if rng.random() < 0.15:  # Only ordinary restarts, which must raise no alarm.
            self.odds = dict.fromkeys(FAULTS, 0) | {"stop": 0.2}
        self.broker = Broker(self)
        self.senders = [f"rig {n}" for n in range(rng.choice([2, 30]))]
        self.runs, self.clock = Counter(), 1_772_000_000
        """By meter and die: how often it has started its numbers again."""
        self.script = [self._line() for _ in range(rng.randint(20, 90))]
        self.numbered, self.receipts = {}, {}
        """By source, die and run: the messages. And by source and die: the last number."""
        self.unnumbered, self.lost = [], []
        """The bodies that senders will not send again, and the messages that the broker dropped."""
        self.applied, self.in_hand = [], []
        """The messages of the commits that reached the disk, in order; and of the next one."""
        self.published = []
        self.alive = self.served = False

    def _line(self):
        rng = self.rng
        die = rng.choice(["a", "b", "c/+"])
        if rng.random() < 0.06:
            forget = die == "a" and rng.random() < 0.5  # Only `a` is never numbered.
            return "request/reset", {"die": die, "forget": forget, "transaction": rng.randrange(9)}
        faces = rng.choices([1, 3, 6, 6, 6, 7], k=rng.choice([1, 1, 1, 8]))
        counts = Counter(str(face) for face in faces if face != 7) or {"3": 1}
        thrown = {"counts": counts} if rng.random() < 0.15 else {"faces": faces}
        if die == "b" and rng.random() < 0.5:
            return "throws", {"die": die, **thrown, "source": rng.choice(METERS)}
        source = {} if die == "a" or rng.random() < 0.3 else {"source": rng.choice(self.senders)}
        return "throws", {"die": die, **thrown, **source}

    def happens(self, fault):
        if fault and self.rng.random() < self.odds[fault]:
            self.faults[fault] += 1
            return True
        return False

    def step(self, place):
        if not self.alive or self.happens(place):
            self.alive = False
            raise Crash

    def calm_down(self):
        self.odds = {fault: odds * 0.9 for fault, odds in self.odds.items()}

    # What the broker and the store tell.

    def committed(self):
        self.applied += [each for each in self.in_hand if each.body]
        self.in_hand = []

    def dropped(self, messages):
        self.lost += messages

    def hear(self, publication):
        kind, rest = [*publication.topic.split("/"), ""][1:3]
        if kind == "receipts" and not self.happens("loss"):
            for die, progress in json.loads(publication.payload)["dice"].items():
                self.receipts[rest.replace("%20", " "), die] = progress["seq"]
        elif kind in ("decisions", "alerts") and publication.payload:
            self.published.append(publication.payload)

    # The senders.

    async def while_up(self, worker):
        """Returns whether the run is over; if not, the worker is to be stopped."""
        while True:
            await asyncio.sleep(self.rng.choice([0, 0, 0.01, 0.3]))
            self.served |= worker.online.is_set() and bool(self.broker.sessions)
            if self.happens("broker crash"):
                self.broker.forget(crashing=True)
                self.served = False
            if self.happens("stop"):
                return False
            if self.script:
                self._send_some(6)
                continue
            self.calm_down()
            for body in (unconfirmed := self._without_receipts()):
                self._send_numbered(body)
            faults, online = self.faults.total(), worker.online.is_set()
            await asyncio.sleep(1 if unconfirmed else 4)
            if online and not unconfirmed and faults == self.faults.total():
                return True

    def while_away(self):
        self.in_hand = []
        self.calm_down()
        if self.happens("lost session"):
            self.broker.forget(crashing=False)
            self.served = False
        broker = self.broker
        # One that drops the oldest is found out only if the worker left no backlog behind.
        backlog = any(each.body for session in broker.sessions.values() for each in session.queue)
        if not (broker.drops_oldest and backlog) and self.happens("full queue"):
            broker.limit = self.rng.randint(3, 8)
        self._send_some(12)

    def _send_some(self, most):
        # With no subscription yet, a broker keeps nothing, and nobody can know.
        for _ in range(min(len(self.script), self.rng.randint(0, most)) * self.served):
            topic, body = self.script.pop()
            if "source" in body:
                self._number_and_send(body)
                continue
            self.unnumbered.append(body)
            for _ in range(2 if "transaction" in body and self.happens("duplicate") else 1):
                self.broker.publish(f"deciban/{topic}", json.dumps(body).encode(), body=body)

    def _number_and_send(self, body):
        sender = body["source"], body["die"]
        if body["source"] in METERS:
            body = self._from_a_meter(body, sender)
        if body:
            sent = self.numbered.setdefault((*sender, self.runs[sender]), [])
            sent.append(body | {"seq": 1 + sum(map(size_of, sent))})
            self._send_numbered(sent[-1])
        earlier = [each for sent in self.numbered.values() for each in sent]
        if earlier and self.happens("straggler"):
            self._send_numbered(self.rng.choice(earlier))
        if earlier and self.happens("replay"):
            self._replay([each for each in earlier if "replayed" not in each])

    def _from_a_meter(self, body, sender):
        """A run begins with a block that no other run has, and goes on once that has counted."""
        sent = self.numbered.get((*sender, self.runs[sender]), [])
        if sent and not self._has_arrived(sent[0]):
            return None
        if sent and all(map(self._has_arrived, sent)) and self.happens("sender restart"):
            self.runs[sender], sent = self.runs[sender] + 1, []
        if not sent:
            body = {"source": sender[0], "die": sender[1], "counts": {"3": 1 + self.runs[sender]}}
        self.clock += 1
        return body | {"time": self.clock, "run": self.runs[sender]}

    def _replay(self, bodies):
        """As `replay --broker` sends the end of a capture, under a source of its own."""
        source = f"replay-{self.faults['replay']}"
        for body in bodies[-self.rng.randint(1, 20) :]:
            sent = self.numbered.setdefault((source, body["die"], 0), [])
            numbers = {"source": source, "seq": 1 + sum(map(size_of, sent))}
            sent.append(body | numbers | {"replayed": [body["source"], body["seq"]]})
            self._send_numbered(sent[-1])

    def _send_numbered(self, body):
        for _ in range(1 + self.happens("duplicate") - self.happens("loss")):
            ahead = self.rng.randint(0, 8) if self.happens("reordering") else 0
            self.broker.publish("deciban/throws", json.dumps(body).encode(), body=body, ahead=ahead)

    def _has_arrived(self, body):
        return any(each.body is body for each in self.applied)

    def _without_receipts(self):
        """A receipt does not say which run it is for, so a meter is told in another way."""
        return [
            body
            for (source, die, _), bodies in self.numbered.items()
            for body in bodies
            if not self._has_arrived(body)
            or (
                source not in METERS
                and body["seq"] + size_of(body) - 1 > self.receipts.get((source, die), 0)
            )
        ]
