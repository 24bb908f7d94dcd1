"""What the cluster stores, as MessagePack."""

import zlib
from typing import Any

import msgspec

from deciban.engine.retention import Retention
from deciban.protocol.commands import Command
from deciban.protocol.events import OutboxEntry
from deciban.protocol.messages import Receipt, Totals
from deciban.storage.session import Session
from deciban.tracking.outcome import Refusal


def partition_of(die: str, partitions: int) -> int:
    return zlib.crc32(die.encode()) % partitions


class Terms(msgspec.Struct):
    """What `init` settles for everyone."""

    format: int
    log: str
    partitions: int
    replicas: int
    room: int
    """Unused, but an earlier release needs it to get as far as `format`."""
    served: list[str]
    """The digests of the served models, after "" if none of them is the default."""
    importing: bool = False
    upgrading: bool = False
    has_old_streams: bool = False
    overrides: dict[str, Any] = {}
    max_dice: int | None = None
    retention: Retention = Retention()


class GatewayRecord(msgspec.Struct):
    """A gateway's place in the cluster."""

    name: str
    session: Session
    wanted: list[str] = []
    """The topics that no other gateway may take."""
    retired: bool = False
    """Whether it is gone for good, with throws perhaps still queued for it."""


class Piece(msgspec.Struct, array_like=True, gc=False):
    """A command, and the start of its message. It is JSON if MessagePack cannot hold it."""

    command: Command | str
    topic: bytes
    payload: bytes
    serial: int


class Rules(msgspec.Struct, array_like=True):
    served: list[str]
    overrides: dict[str, Any]
    max_dice: int | None


class Batch(msgspec.Struct, omit_defaults=True):
    """One partition's share of a delivery."""

    gateway: str
    time: float
    rules: Rules
    serial: int = 0
    """All that the gateway has had for this partition, up to this message, has now been sent."""
    pieces: list[Piece] = []
    requests: list[tuple[bytes, int | None]] = []
    """As JSON; a reset with its piece's place. They wait for the throws before them."""
    totals: Totals | None = None
    """What the gateway itself has refused or skipped."""
    ticket: str = ""
    """If a sender waits for its `Result`."""
    cutoffs: dict[str, float] = {}
    """By a field of `Retention`: the time before which things are now to go."""
    numbered: list[bytes] = []
    """The events that an earlier release had numbered for it, before it was stopped."""


class Result(msgspec.Struct, array_like=True):
    """By places among a batch's pieces."""

    refusals: list[Refusal] = []
    resets: dict[int, bytes] = {}


class News(msgspec.Struct, omit_defaults=True):
    """What the lead gateway is to say of a commit."""

    events: list[OutboxEntry] = []
    receipts: dict[str, Receipt] = {}
    faults: list[tuple[bytes, bytes, str]] = []
    changed: list[str] = []
    removed: list[str] = []
    requests: list[tuple[bytes, bytes | None]] = []
    """Each reset with its reply."""
    results: dict[str, Result] = {}
    """By ticket."""


class Ledger(msgspec.Struct, frozen=True):
    """Where a partition stands. Its sequences are those of its log, except for the journal's."""

    totals: Totals = msgspec.field(default_factory=Totals)
    dice: int = 0
    open: int = 0
    has_forgotten: bool = False
    taken: dict[str, int] = {}
    """By gateway: its last batch that has been applied."""
    serials: dict[str, int] = {}
    """By gateway: its last message. Any that it sends again after a crash are dropped."""
    workers: dict[str, int] = {}
    """How many batches each of the latest workers has finished."""
    compaction: int = 0
    compaction_after: int = 0
    """The last commit before that compaction."""
    dice_after: int = 0
    """The commits after this one hold all the dice."""
    journal_after: int = 0
    """The journal of the commits up to this one is in the journal's stream."""
    last_page: int = 0
    dropped_pages: int = 0
    """The journal's stream is of no use up to this sequence."""

    @property
    def through(self) -> int:
        return max(self.taken.values(), default=0)


class Head(msgspec.Struct):
    """The record whose append makes a commit."""

    previous: int = 0
    worker: str = ""
    time: float = 0.0
    ledger: Ledger = Ledger()
    news: bytes = b""
    body: bytes | int = b""
    """A `Body`; or, if that is large, its sequence. The lead gateway has no use for it."""


class Place(msgspec.Struct):
    """How far the lead gateway has got."""

    published: int = 0
    """The broker has the history's pages up to this sequence."""
    followed: dict[int, int] = {}
    """By partition: the events of its commits up to this one are in the history."""
