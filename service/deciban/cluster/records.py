"""What the cluster stores, as MessagePack."""

import base64
import contextlib
import zlib
from collections.abc import Iterator
from typing import Any, TypeVar

import msgspec

from deciban.cluster.streams import Conflict
from deciban.engine.retention import Retention
from deciban.protocol.commands import Command
from deciban.protocol.events import OutboxEntry
from deciban.protocol.messages import REQUESTS, Progress, Totals
from deciban.protocol.router import Asked
from deciban.storage.dice import SavedDie
from deciban.storage.migrations import streams as old
from deciban.storage.session import Session
from deciban.storage.store import pack
from deciban.tracking.outcome import Refusal
from deciban.tracking.sources import FILE
from deciban.tracking.standings import Concern

T = TypeVar("T")


def unpack(data: bytes, kind: type[T]) -> T:
    return msgspec.msgpack.decode(data, type=kind)


def key_of(die: str) -> str:
    return base64.urlsafe_b64encode(die.encode()).decode()


def source_key(die: str, life: int, source: str) -> str:
    """Of a source that is kept apart. A die's files can be listed without its other sources."""
    return f"{key_of(die)}.{life}.{'file' if source.startswith(FILE) else 'run'}.{key_of(source)}"


def name_in(key: str) -> str:
    """The die or source that a key or subject ends with."""
    return base64.urlsafe_b64decode(key.rpartition(".")[2]).decode()


def partition_of(die: str, partitions: int) -> int:
    return zlib.crc32(die.encode()) % partitions


class Terms(msgspec.Struct):
    """What `init` settles for everyone."""

    format: int
    log: str
    partitions: int
    replicas: int
    room: int
    """The most bytes that one of our messages may hold."""
    served: list[str]
    """The digests of the served models, after "" if none of them is the default."""
    importing: bool = False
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


Question = bytes | dict[str, Any]
"""A request with its `verb`: as JSON, which holds a number of any size, or in format 1 as a map."""


def question_of(asked: Asked) -> Question:
    return msgspec.json.encode({"verb": asked.verb, **msgspec.structs.asdict(asked.request)})


def asked_in(question: Question) -> Asked:
    fields = msgspec.json.decode(question) if isinstance(question, bytes) else question
    return Asked(fields["verb"], msgspec.convert(fields, REQUESTS[fields["verb"]]))


Position = tuple[int, float]
"""A message's serial at its gateway, and a piece's place in that message. (0, 0) for QoS 0."""


class Piece(msgspec.Struct, array_like=True, gc=False):
    """A command, a request that waits its turn, or both, with the start of its message."""

    mark: Position
    command: Command | None
    request: Question | None = None
    topic: bytes = b""
    excerpt: bytes = b""
    totals: Totals | None = None
    """What the gateway itself refused or skipped."""
    ticket: tuple[str, int] | None = None
    """If a sender waits for the result: its delivery, and the command's place in that."""


class Batch(msgspec.Struct, array_like=True):
    """Holds all that its result depends on, besides the dice, so any worker gets the same."""

    served: list[str]
    gateway: str
    time: float
    pieces: list[Piece]
    max_dice: int | None = None
    overrides: dict[str, Any] = {}


def batch_in(data: bytes) -> Batch:
    """A piece that cannot be read is counted as invalid, and costs no other piece."""
    with contextlib.suppress(msgspec.ValidationError):
        return unpack(data, Batch)
    served, gateway, time, stored, *rest = unpack(data, list[Any])
    pieces = [piece for each in stored for piece in _pieces_in(each)]
    return unpack(pack([served, gateway, time, pieces, *rest]), Batch)


def _pieces_in(stored: Any) -> list[Piece]:
    with contextlib.suppress(msgspec.ValidationError):
        return [msgspec.convert(stored, Piece)]
    with contextlib.suppress(msgspec.ValidationError, TypeError, ValueError):
        mark, command, *rest = stored
        return [unpack(pack([mark, each, *rest]), Piece) for each in old.commands_in(command)]
    return [Piece((0, 0), None, totals=Totals(invalid=1))]


class Stored(msgspec.Struct, array_like=True, omit_defaults=True):
    """A die, if it exists, and the replies to its latest resets. Or a source that is kept apart."""

    die: SavedDie | None = None
    resets: dict[str, bytes] = {}
    life: int = 0
    """The batch that gave the die its first source apart. A removed die's are not found again."""
    seen: bytes = b""


class Slot(msgspec.Struct, array_like=True):
    """A die's key. It keeps the standing before its last batch, so that batch can be run again."""

    batch: int = 0
    after: Stored = msgspec.field(default_factory=Stored)
    before: Stored = msgspec.field(default_factory=Stored)

    def stored_before(self, batch: int) -> Stored:
        if self.batch > batch:  # Others have moved on while this worker was frozen.
            raise Conflict
        return self.before if self.batch == batch else self.after


class Ledger(msgspec.Struct):
    """A partition's sums, through its last finished batch."""

    batch: int = 0
    totals: Totals = msgspec.field(default_factory=Totals)
    open: int = 0
    verdicts: dict[tuple[str, str], int] = {}
    marks: dict[str, Position] = {}
    """By gateway, the last piece taken. Any that it sends again after a crash are dropped."""
    workers: dict[str, int] = {}
    """How many batches each of the latest workers has finished."""
    marked: dict[tuple[str, str, Concern], int] = {}
    """Those of the dice in `verdicts` that have raised an alert, and the replaced rounds."""
    has_forgotten: bool = False
    """As the roster has it."""

    @property
    def dice(self) -> int:
        return sum(self.verdicts.values())


class Pruned(msgspec.Struct):
    """The results are gone up to `through`. What the journal keeps of them is in `kept`."""

    through: int = 0
    after: int = 0
    last: int = 0
    """That is the messages of `kept` past `after`, up to this one."""


class Page(msgspec.Struct, omit_defaults=True):
    """A batch's result, or a part of one that is too large. The last part moves the ledger on."""

    partition: int
    ledger: Ledger
    claimed: int = 0
    """Until it is finished: the last batch of those that are being worked on together."""
    parts: int = 0
    """How many parts of an unfinished batch there are, this one included."""
    time: float = 0.0
    totals: Totals | None = None
    journal: list[Any] = []
    """Entries, which `entries_in` reads back."""
    outbox: list[OutboxEntry] = msgspec.field(default_factory=list, name="letters")
    receipts: list[tuple[str, str, Progress]] = []
    faults: list[tuple[bytes, bytes, str]] = []
    changed: list[tuple[str, float, int | bool]] = []
    """Each die's log-odds and `Attention`."""
    removed: list[str] = []
    requests: list[tuple[Question, bytes | None]] = []
    tickets: list[str] = []
    """Those that it has commands of."""
    refusals: list[tuple[str, Refusal]] = []
    resets: list[tuple[str, int, bytes]] = []

    def split(self, room: int) -> Iterator["Page"]:
        """Parts that each fit, in order."""
        lists = {k: v for k, v in msgspec.structs.asdict(self).items() if isinstance(v, list) and v}
        items = (
            [(name, item) for name, values in lists.items() for item in values]
            if len(pack(self)) > room
            else []
        )
        if len(items) < 2:
            yield self
            return
        for half in (items[: len(items) // 2], items[len(items) // 2 :]):
            fields: dict[str, Any] = {name: [] for name in lists}
            for name, item in half:
                fields[name].append(item)
            yield from msgspec.structs.replace(self, **fields).split(room)
