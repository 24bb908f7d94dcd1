"""What a partition asks of its log, whether that is a state file or a stream.

A log only appends. So a commit has the dice that changed: a small one whole, and a large one as its
new throws. To keep old commits from piling up, it also carries a share of a *compaction*; when
that has saved every die, the dice of the commits before it can go.
"""

import os
import tempfile
import weakref
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

import msgspec

from deciban.inference.models.model import Model
from deciban.protocol.events import OutboxEntry
from deciban.protocol.messages import Totals
from deciban.storage.dice import Keeper, SavedDie, cost_of_replaying
from deciban.storage.history import Row
from deciban.storage.schemas import Schema
from deciban.storage.session import Packets
from deciban.tracking.journal import Entry
from deciban.tracking.outcome import Apart

T = TypeVar("T")

TOGETHER = 5_000
"""How many dice, entries or events go in one commit, when all of a log is moved."""

pack = msgspec.msgpack.Encoder().encode


def unpack(data: bytes, kind: type[T]) -> T:
    return msgspec.msgpack.decode(data, type=kind)


class Changes(msgspec.Struct, array_like=True):
    removed: list[str] = []
    saved: list[SavedDie] = []
    dice: int | None = None
    """How many there are after it, if that is known. A start reads back until it has them all."""


@dataclass
class Commit:
    time: float = 0.0
    settings: dict[str, Any] = field(default_factory=dict)
    models: list[Model] = field(default_factory=list)
    schemas: dict[str, Schema] = field(default_factory=dict)
    changes: Changes = field(default_factory=Changes)
    compaction: int = 0
    ends_compaction: bool = False
    journal: list[Entry] = field(default_factory=list)
    history: list[Row] = field(default_factory=list)
    outbox: list[OutboxEntry] = field(default_factory=list)
    delivered: int = 0
    """The outbox's entries up to this one have reached the broker."""
    packets: Packets | None = None
    resets: dict[tuple[str, str], bytes] = field(default_factory=dict)
    apart: Apart = field(default_factory=dict)


@dataclass
class Record:
    """Of a stream."""

    seq: int
    data: bytes
    subject: str
    time: float
    """When it was stored."""
    headers: dict[str, str]

    @property
    def key(self) -> str:
        return self.subject.rpartition(".")[2]


class Log(Protocol):
    overhead: int
    """The bytes that a commit counts as besides its dice, for the time that reading it takes."""
    held_apart: int
    """The bytes that a compaction saves again besides the dice."""

    def restore(self, keeper: Keeper) -> int:
        """Load the dice. Returns the cost of all the copies that it holds."""

    def totals(self) -> Totals: ...

    def last_compaction(self) -> int: ...

    def reset_reply(self, die: str, request: str) -> bytes | None: ...

    def source(self, die: str, source: str) -> bytes | None: ...

    def sources(self, die: str, beginning: str = "") -> dict[str, bytes]:
        """The sources that are kept apart from a die."""


def load_dice(keeper: Keeper, newest_first: Iterator[bytes]) -> int:
    """From as many packed `Changes` as it takes. Returns the cost of those, or raises DecodeError
    if they are damaged."""
    removed, unfinished, cost = set[str](), dict[str, SavedDie](), 0
    expected = None
    for place, packed in enumerate(newest_first):
        changes = unpack(packed, Changes)
        if place == 0:
            expected = changes.dice
        cost += len(packed) + cost_of_replaying(changes.saved)
        # A die that is there twice is whole the second time.
        latest = {each.name: each for each in keeper.absent(changes.saved)}
        for name in latest.keys() & removed:
            del latest[name]
        for name in latest.keys() & unfinished.keys():
            latest[name] = unfinished.pop(name).after(latest[name])
        unfinished |= {name: each for name, each in latest.items() if not each.record}
        keeper.load([each for each in latest.values() if each.record])
        removed.update(changes.removed)  # Within one commit, a die is saved after it is removed.
        if len(keeper.tracker) == expected:
            break
    if unfinished:
        raise msgspec.DecodeError("a die has throws, but no record")
    return cost


class Spool:
    """Pages of bytes that wait in a temporary file."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._ends = array("q", [0])
        weakref.finalize(self, self._file.close)

    def add(self, page: bytes) -> None:
        self._file.seek(0, os.SEEK_END)
        self._ends.append(self._ends[-1] + self._file.write(page))

    def __iter__(self) -> Iterator[bytes]:
        return map(self._page, range(1, len(self._ends)))

    def __reversed__(self) -> Iterator[bytes]:
        return map(self._page, reversed(range(1, len(self._ends))))

    def _page(self, number: int) -> bytes:
        start = self._file.seek(self._ends[number - 1])
        return self._file.read(self._ends[number] - start)
