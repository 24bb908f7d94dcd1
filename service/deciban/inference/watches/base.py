"""After its decision a die is watched for as long as it is thrown.

Each way in which it could go wrong keeps a Shiryaev-Roberts sum, R = (R + 1) x the throw's
likelihood ratio. For a healthy die, R less the number of throws is a martingale. So if `changed`
waits until the sums' mean reaches `false_alarm_every`, that many throws pass, on average, between
false alerts.

A fault is over when a CUSUM of healthy against half of the fault's shift reaches 1,000, unless the
same throws point to another fault. Then the sums go on, and the watch is armed again.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal, NamedTuple, Protocol

import msgspec
import numpy as np

from deciban.inference.arrays import Field, Floats, Ints, State, part_of, without_gaps
from deciban.inference.compiler import compiled_methods
from deciban.inference.definition import Section

RECOVERED = 1_000.0
DOUBT = 2.0
"""That half stays so many standard errors short of the shift, which its first throws overstate."""
ANOTHER_FAULT = 100.0
"""With this much evidence of another fault in its last throws, a die has not recovered."""
A_HINT = 2.0
"""And with this much, it is too early to say."""
SEARCH_EVERY = 512
"""Single throws are searched for further faults so many at a time."""
LARGEST_STEP, LARGEST_SUM = 64.0, 1e200
"""Far above any threshold, so capping a log ratio or a sum here changes no alert."""

_STATUS = (
    Field("at"),  # The number of the die's latest throw.
    Field("faulty", "?"),
    Field("seeks_more", "?"),  # Whether other faces are being searched for further faults.
    Field("culprit"),  # The alternative that the fault looks like.
    Field("fault_at"),  # The last throw before the fault.
    Field("recovery", "<f8"),  # The CUSUM, as a ratio.
    Field("quiet_at"),  # The last throw at which that stood at 1.
    Field("halfway", "<f8"),  # What it bets against.
    Field("least", "<f8"),  # The smallest shift to bet on, with its sign.
    Field("level", "<f8"),  # About where this die's sums stay while it is healthy.
)

Findings = dict[str, Any]


class Turn(NamedTuple):
    findings: Findings
    is_of_the_die: bool
    """Or else it is of one fault among several, and the die stays changed."""


class Fault(msgspec.Struct, array_like=True):
    face: int
    hits: float
    throws: float
    """Since it began."""
    recovery: float = 0.0
    """A CUSUM, as a log."""
    hits_lately: float = 0.0
    throws_lately: float = 0.0


class Further(msgspec.Struct, array_like=True):
    """The faults of a changed die besides its watch's own, and the search for more."""

    seen: list[int] = []
    """The die's counts, as far as they have been searched."""
    sums: bytes = b""
    faults: list[Fault] = []


class WatchTable(Section, frozen=True):
    """`[watch]`, in a model file."""

    false_alarm_every: Annotated[float, msgspec.Meta(ge=10, le=1e18)] = 1e9
    alerts: tuple[Literal["changed", "stuck", "dependent"], ...] = ("changed", "stuck", "dependent")


class Kind(Protocol):
    """A kind of watch's own steps, as a named tuple with `compiled_methods`."""

    def note(self, loop: "WatchLoop", slot: int, symbol: int) -> bool:
        """Move the sums and `recovery` on. False says that no turn can be due."""

    def note_block(self, loop: "WatchLoop", slot: int, counts: Ints, weight: float) -> bool:
        """Its log ratios count for `weight`."""

    def place_bet(self, loop: "WatchLoop", slot: int) -> None:
        """On half of the fault's shift, as it now looks."""


@compiled_methods
class WatchLoop(NamedTuple):
    """Some dice's watches, by slot. `watch_throw` and `watch_tally` say if a turn is due."""

    kind: Kind
    threshold: float
    status: State
    sums: Floats
    """By alternative. Only as many columns as `marks` has are its own."""
    marks: Ints
    """The last throw after which each sum was low: about where a change began."""
    since: Floats
    """The counts since each mark."""
    fault: Floats
    """The counts since `fault_at`."""
    lately: Floats
    """And since `quiet_at`."""

    def watch_throw(self, slot: int, symbol: int) -> bool:
        self.status[slot]["at"] += 1
        return self.kind.note(self, slot, symbol) and self.is_due(slot)

    def watch_tally(self, slot: int, counts: Ints, weight: float) -> bool:
        for count in counts:
            self.status[slot]["at"] += count
        return self.kind.note_block(self, slot, counts, weight) and self.is_due(slot)

    def is_due(self, slot: int) -> bool:
        status = self.status[slot]
        if status["faulty"]:
            if status["recovery"] < 1:
                self.start_over(slot)
            is_time = status["seeks_more"] and status["at"] % SEARCH_EVERY == 0
            return bool(status["recovery"] >= RECOVERED or is_time)
        total = 0.0
        for each in range(self.marks.shape[1]):
            total += self.sums[slot, each]
        return total >= self.threshold

    def start_over(self, slot: int) -> None:
        """Nothing so far speaks for a recovery."""
        status = self.status[slot]
        status["recovery"], status["quiet_at"] = 1.0, status["at"]
        for each in range(self.marks.shape[1]):
            self.sums[slot, each] = 0
            self.mark(slot, each, status["at"])
        for cell in range(self.lately.shape[1]):
            self.lately[slot, cell] = 0
        self.kind.place_bet(self, slot)

    def mark(self, slot: int, alternative: int, throw: int) -> None:
        self.marks[slot, alternative] = throw
        for cell in range(self.since.shape[2]):
            self.since[slot, alternative, cell] = 0


class Watch(ABC):
    """What happens too seldom to be compiled. A `record` is one die's watch."""

    kind: Kind

    def __init__(self, every: float, preference: Floats, cells: int, own: Sequence[Field]) -> None:
        """`preference` is by alternative, and only breaks ties. Counts are kept in `cells`."""
        count = len(preference)
        self._threshold, self._favour = every * count, 1 + 1e-6 * preference
        self._status = [*_STATUS, *own]
        self.fields = [
            *self._status,
            Field("sums", "<f8", (count,)),
            Field("marks", shape=(count,)),
            Field("since", "<f8", (count, cells)),
            Field("fault", "<f8", (cells,)),
            Field("lately", "<f8", (cells,)),
        ]

    def loop(self, state: State) -> WatchLoop:
        status, sums = part_of(state, self._status), without_gaps(state, "sums")
        arrays = (state[name] for name in ("marks", "since", "fault", "lately"))
        return WatchLoop(self.kind, self._threshold, status, sums, *arrays)

    def begin(self, record: np.void, die: np.void, fault: Ints | None) -> None:
        """`fault` has the counts that show the die to be faulty, if it is."""
        record["at"], record["level"] = die["total"], self._level(die)
        record["marks"][:] = die["total"]
        if fault is not None:
            record["fault_at"] = die["total"] - fault.sum()
            self._accuse(record, die, self._blame(record, die, fault))

    def turns(
        self, record: np.void, die: np.void, further: Further, weight: float
    ) -> Iterator[Turn]:
        """When the loop says that one may be due, and after each block while it `seeks_more`."""
        if findings := self._turn(record, die):
            yield Turn(findings, is_of_the_die=True)

    def _turn(self, record: np.void, die: np.void) -> Findings | None:
        """The fields of the alert that is due, if one still is on a closer look."""
        was_faulty, span = record["faulty"], record["at"] - record["quiet_at"]
        others = record["sums"].mean()
        if was_faulty and others < ANOTHER_FAULT * span:
            if others > A_HINT * span or self._overshoots(record):
                record["recovery"] = RECOVERED / 10  # More throws will tell.
                return None
            record["faulty"] = False
            return {"kind": "recovered", **self._recovery(record, die)}
        culprit = int((record["sums"] * self._favour).argmax())
        record["fault_at"] = record["marks"][culprit]
        record["fault"][:] = record["since"][culprit]
        self._accuse(record, die, culprit)
        return None if was_faulty else {"kind": "changed", **self.change(record, die)}

    def _accuse(self, record: np.void, die: np.void, culprit: int) -> None:
        record["faulty"], record["culprit"] = True, culprit
        self._size_up(record, die, culprit)
        with np.errstate(divide="ignore"):
            self.loop(np.asarray(record).reshape(1)).start_over(0)

    def since_turn(self, record: np.void, die: np.void) -> Ints:
        """The counts that have just made it turn, if it keeps them of all the symbols."""
        counts: Ints = record["fault" if record["faulty"] else "lately"].astype(np.int64)
        return counts if len(counts) == len(die["seen"]) else np.zeros_like(die["seen"])

    def others(self, further: Further) -> list[str]:
        """What a changed die has shown besides its `change`."""
        return []

    @abstractmethod
    def change(self, record: np.void, die: np.void) -> Findings:
        """What a faulty die has shown since it changed."""

    @abstractmethod
    def _recovery(self, record: np.void, die: np.void) -> Findings: ...

    @abstractmethod
    def _level(self, die: np.void) -> float: ...

    @abstractmethod
    def _blame(self, record: np.void, die: np.void, counts: Ints) -> int:
        """Begin `fault` with these counts. Returns the alternative that they look most like."""

    @abstractmethod
    def _size_up(self, record: np.void, die: np.void, culprit: int) -> None:
        """Note what `place_bet` needs to know of a new fault."""

    def _overshoots(self, record: np.void) -> bool:
        """Whether the latest throws are off the other way."""
        return False


def step_to_recovery(relapses: int) -> float:
    """The most that one period counts for. A lull between bursts is no recovery, so it takes five
    good periods, and twice as many after each relapse, up to forty."""
    periods = 5 * 2 ** min(relapses, 3)
    return math.pow(RECOVERED, 1 / (periods - 0.5))


def least_shift(seen: float, supposed: float) -> float:
    """The smallest to bet on. Other evidence than throws may have flagged a die."""
    return (seen if 0 < seen / supposed < 1 else supposed) / 4
