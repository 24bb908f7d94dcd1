"""Everything that one batch did."""

from dataclasses import dataclass, field

import msgspec

from deciban.protocol.reports import Event, Receipt, Totals


class Entry(msgspec.Struct, array_like=True, gc=False):
    """A line of the journal: what a round took, or the reset that ended it."""

    die: str
    round: int
    model_digest: str
    symbols: list[int]
    """Consecutive throws, or the parts of one reading. Empty for a reset."""
    time: float
    source: str | None = None
    seq: int | None = None
    forget: bool = False


class Cleared(msgspec.Struct, frozen=True):
    """A die was reset, so its published decision no longer stands."""

    die: str


class Refusal(msgspec.Struct, frozen=True):
    command: int
    """Which of the batch's commands it concerns."""
    reason: str


@dataclass
class Outcome:
    events: list[Event | Cleared] = field(default_factory=list)
    """In the order of the commands that caused them."""
    journal: list[Entry] = field(default_factory=list)
    changed: dict[str, None] = field(default_factory=dict)
    """The dice to save again, as an ordered set."""
    removed: set[str] = field(default_factory=set)
    receipts: dict[str, Receipt] = field(default_factory=dict)
    refusals: list[Refusal] = field(default_factory=list)
    resets: dict[int, bytes] = field(default_factory=dict)
    """The reply to each reset, as JSON, by its place among the commands."""
    transactions: dict[tuple[str, str], bytes] = field(default_factory=dict)
    """By die and transaction: the replies to keep, so that these resets take effect once."""
    apart: dict[str, dict[str, bytes]] = field(default_factory=dict)
    """By die and source: the seen numbers to save that are not a part of their die."""
    totals: Totals = field(default_factory=Totals)
