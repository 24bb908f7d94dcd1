"""Everything that one batch of commands did."""

from dataclasses import dataclass, field
from typing import NamedTuple

from deciban.errors import shown
from deciban.inference.reports import Alert, Event, Report
from deciban.protocol.commands import Throws
from deciban.protocol.events import Cleared
from deciban.protocol.receipts import Receipt, Totals
from deciban.tracking.journal import Entry

MAX_REFUSALS = 1_000
"""Past these, a batch keeps only the first reason of each command."""

Apart = dict[str, dict[str, bytes]]
"""By die and source: the seen numbers that are not kept within their die."""


class Refusal(NamedTuple):
    command: int
    """Which of the batch's commands it concerns."""
    reason: str
    throws: int = 0
    """How many of its numbers it stands for, with any later ones that are only counted."""


@dataclass
class Outcome:
    events: list[Event | Cleared] = field(default_factory=list)
    """In the order of the commands that caused them."""
    taken: list[Entry] = field(default_factory=list)
    """All that was valid and new, as it came."""
    journal: list[Entry] = field(default_factory=list)
    """The same by round, and without late throws."""
    finished: list[Report] = field(default_factory=list)
    """If asked for: detailed reports of the rounds that a reset or `repeat` replaced."""
    changed: dict[str, None] = field(default_factory=dict)
    """The dice to save again, as an ordered set."""
    removed: set[str] = field(default_factory=set)
    receipts: dict[str, Receipt] = field(default_factory=dict)
    refusals: list[Refusal] = field(default_factory=list)
    resets: dict[int, bytes] = field(default_factory=dict)
    """The reply to each reset, as JSON, by its place among the commands."""
    transactions: dict[tuple[str, str], bytes] = field(default_factory=dict)
    """By die and transaction: the replies to keep, so that these resets take effect once."""
    apart: Apart = field(default_factory=dict)
    """By die and source: the seen numbers to save that are not a part of their die."""
    totals: Totals = field(default_factory=Totals)

    def count(self, event: Event) -> None:
        self.events.append(event)
        if isinstance(event, Alert):
            self.totals.alerts += 1
        else:
            self.totals.accepted += event.decision == "accept"
            self.totals.rejected += event.decision == "reject"
            self.totals.inconclusive += event.decision == "inconclusive"


class Refusals:
    """Notes in an outcome what is wrong with its commands."""

    def __init__(self, outcome: Outcome) -> None:
        self.command = 0
        """The place of the one that is being applied."""
        self.first_reasons: dict[tuple[str | None, str], str] = {}
        """By source and die, for the receipts."""
        self._outcome = outcome

    def refuse(self, throws: Throws, reason: str, count: int) -> None:
        """So many of the throws are invalid."""
        self._outcome.totals.invalid += count
        self.complain(throws, reason, count)

    def complain(self, throws: Throws, reason: str, count: int) -> None:
        self.first_reasons.setdefault((throws.source, throws.die), reason)
        refusals = self._outcome.refusals
        if len(refusals) < MAX_REFUSALS or refusals[-1].command != self.command:
            refusals.append(Refusal(self.command, f"die {shown(throws.die)}: {reason}", count))
        else:
            refusals[-1] = refusals[-1]._replace(throws=refusals[-1].throws + count)
