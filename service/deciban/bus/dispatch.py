"""A connection's publications, from when they are handed over until the broker has answered.

Past its limit on messages a second, a hosted broker says so, or says nothing. Silence could also be
a slow network, so the broker is pinged: it reads a connection in order, and whatever it has not
answered some time after its pong has been dropped.
"""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

FIRST_RATE = 80.0
"""A second. AWS IoT Core allows a connection 100."""
SLOWEST = 1.0
MAX_UNCONFIRMED = 30_000
"""Packet ids run out at 65,535, so `send` gives up well before."""
TRIES = 4
"""Of a publication that nobody waits for."""
GRACE = 1.5
"""Seconds from a pong to giving up on what was sent before the ping."""

OVER_QUOTA, UNANSWERED = "Quota exceeded", "no answer"


class Pace:
    """No limit until the broker pushes back. Then a token bucket, which feels its way up again."""

    def __init__(self) -> None:
        self.rate = math.inf
        self._tokens = self._filled_at = 0.0
        self._slowed_at = -math.inf

    def wait(self, now: float) -> float:
        """The seconds until the next message may go."""
        if self.rate == math.inf:
            return 0.0
        burst = max(1.0, self.rate / 10)
        self._tokens = min(burst, self._tokens + (now - self._filled_at) * self.rate)
        self._filled_at = now
        return max(0.0, (1 - self._tokens) / self.rate)

    def spend(self) -> None:
        self._tokens -= 1

    def speed_up(self) -> None:
        """A message that had to wait has gone. That is worth 2% a second, or 20% when slow."""
        self.rate += 0.2 if self.rate < FIRST_RATE else 0.02

    def slow_down(self, sent_at: float, now: float) -> None:
        """A message was one too many. Others of the same burst tell nothing new."""
        if sent_at > self._slowed_at:
            self.rate = FIRST_RATE if self.rate == math.inf else max(SLOWEST, 0.7 * self.rate)
            # A second's rest, for the broker's own count to run out.
            self._tokens, self._filled_at, self._slowed_at = -self.rate, now, now

    def lift(self) -> None:
        """The broker was only slow."""
        self.rate = math.inf


class Publication(NamedTuple):
    topic: str
    payload: bytes
    qos: int = 1
    retain: bool = False

    @property
    def size(self) -> int:
        """No less than the bytes of its packet."""
        return len(self.topic.encode()) + len(self.payload) + 10


class Wire(Protocol):
    def write(self, publication: Publication) -> int:
        """Returns its packet id."""

    def send_ping(self) -> None: ...

    def forget(self, packet_id: int) -> None: ...


@dataclass
class Consignment:
    """Publications that somebody waits for."""

    publications: Sequence[Publication]
    unanswered: int
    reasons: dict[int, str] = field(default_factory=dict)
    """By place: why the broker did not take it."""

    def refused(self) -> dict[Publication, str]:
        return {
            self.publications[place]: reason
            for place, reason in self.reasons.items()
            if reason not in (OVER_QUOTA, UNANSWERED)
        }

    def to_send_again(self) -> list[Publication]:
        """What was one too many, and all that followed it on its topic: the last must stay last."""
        again, topics = [], set[str]()
        for place, publication in enumerate(self.publications if self.reasons else ()):
            if self.reasons.get(place) in (OVER_QUOTA, UNANSWERED) or publication.topic in topics:
                again.append(publication)
                topics.add(publication.topic)
        return again


@dataclass(eq=False)
class _Attempt:
    publication: Publication
    consignment: Consignment | None = None
    place: int = 0
    tries: int = 0
    sent_at: float = 0.0


@dataclass
class _Suspicion:
    """The oldest publication has had no answer for a while."""

    oldest: _Attempt
    pinged_at: float | None = None
    ponged_at: float | None = None


class Dispatcher:
    def __init__(self, wire: Wire, clock: Callable[[], float]) -> None:
        self.pace = Pace()
        self.quota = MAX_UNCONFIRMED
        """How many publications the broker lets be on their way."""
        self.on_refusal: Callable[[Publication, str], None] = lambda *_: None
        """Is told when the broker refuses what `send` published."""
        self.delivered = 0
        """How many publications of consignments the broker has taken."""
        self._wire, self._clock = wire, clock
        # They take turns, so that neither a long outbox nor a flood of replies holds up the other.
        self._awaited, self._sent = deque[_Attempt](), deque[_Attempt]()
        self._queues = deque([self._awaited, self._sent])
        self._unconfirmed: dict[int, _Attempt] = {}
        self._given_up: set[int] = set()
        self._suspicion: _Suspicion | None = None

    @property
    def waiting(self) -> int:
        """How many publications are yet to be written."""
        return len(self._awaited) + len(self._sent)

    @property
    def backlog(self) -> int:
        """How many of those nobody waits for, if it is the pace that holds them up."""
        return len(self._sent) if self.pace.rate < math.inf else 0

    @property
    def is_crowded(self) -> bool:
        """Whether one more publication would have to wait, or take another's turn."""
        is_silent = self._suspicion is not None and self._suspicion.pinged_at is not None
        return is_silent or self.waiting > 0 or self.pace.wait(self._clock()) > 0

    def send(self, publication: Publication) -> None:
        if not publication.qos:
            self.pace.spend()
            self._wire.write(publication)
        elif self.waiting + len(self._unconfirmed) < MAX_UNCONFIRMED:
            self._sent.append(_Attempt(publication))

    def consign(self, publications: Sequence[Publication]) -> Consignment:
        consignment = Consignment(publications, len(publications))
        for place, publication in enumerate(publications):
            self._awaited.append(_Attempt(publication, consignment, place))
        return consignment

    def release(self) -> float:
        """Write what may go now. Returns the seconds until the pace lets more go, or 0."""
        now = self._clock()
        while self.waiting and len(self._unconfirmed) < self.quota:
            if pause := self.pace.wait(now):
                return pause
            self._queues.rotate()
            attempt = (self._queues[0] or self._queues[1]).popleft()
            attempt.tries, attempt.sent_at = attempt.tries + 1, now
            self._unconfirmed[self._wire.write(attempt.publication)] = attempt
            self.pace.spend()
            if self.waiting:
                self.pace.speed_up()
        return 0.0

    def answered(self, packet_id: int, refusal: str | None) -> None:
        if packet_id in self._given_up:
            self._given_up.remove(packet_id)
            self.pace.lift()
        if attempt := self._unconfirmed.pop(packet_id, None):
            self._settle(attempt, refusal)

    def ponged(self) -> None:
        if self._suspicion and self._suspicion.pinged_at and not self._suspicion.ponged_at:
            self._suspicion.ponged_at = self._clock()

    def look_for_silence(self) -> None:
        """To be called about twice a second."""
        now, suspicion = self._clock(), self._suspicion
        oldest = next(iter(self._unconfirmed.values()), None)
        if oldest is None or suspicion is None or suspicion.oldest is not oldest:
            self._suspicion = _Suspicion(oldest) if oldest else None
        elif suspicion.pinged_at is None:
            suspicion.pinged_at = now
            self._wire.send_ping()
        elif suspicion.ponged_at is not None and now > suspicion.ponged_at + GRACE:
            self._give_up(sent_before=suspicion.pinged_at)

    def _give_up(self, sent_before: float) -> None:
        for packet_id in self._given_up:
            self._wire.forget(packet_id)
        attempts = self._unconfirmed.items()
        lost = [packet_id for packet_id, each in attempts if each.sent_at < sent_before]
        self._given_up = set(lost)
        for packet_id in lost:
            self._settle(self._unconfirmed.pop(packet_id), UNANSWERED)

    def _settle(self, attempt: _Attempt, refusal: str | None) -> None:
        is_too_fast = refusal in (OVER_QUOTA, UNANSWERED)
        if is_too_fast:
            self.pace.slow_down(attempt.sent_at, self._clock())
        if consignment := attempt.consignment:
            consignment.unanswered -= 1
            if refusal:
                consignment.reasons[attempt.place] = refusal
            else:
                self.delivered += 1
        elif is_too_fast and attempt.tries < TRIES:
            self._sent.append(attempt)
        elif refusal:
            self.on_refusal(attempt.publication, refusal)
