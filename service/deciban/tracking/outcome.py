"""Everything that one batch of commands did."""

from typing import NamedTuple

import msgspec

from deciban.errors import shown
from deciban.inference.reports import Alert, Event, Report
from deciban.protocol.commands import Command
from deciban.protocol.events import Cleared
from deciban.protocol.messages import Receipt, Totals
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


class Outcome(msgspec.Struct):
    events: list[Event | Cleared] = []
    """In the order of the commands that caused them."""
    taken: list[Entry] = []
    """All that was valid and new, as it came."""
    journal: list[Entry] = []
    """The same by round, and without late throws."""
    finished: list[Report] = []
    """If asked for: detailed reports of the rounds that a reset or `repeat` replaced."""
    changed: dict[str, None] = {}
    """The dice to save again, as an ordered set."""
    removed: set[str] = set()
    receipts: dict[str, Receipt] = {}
    refusals: list[Refusal] = []
    resets: dict[int, bytes] = {}
    """The reply to each reset, as JSON, by its place among the commands."""
    transactions: dict[tuple[str, str], bytes] = {}
    """By die and transaction: the replies to keep, so that these resets take effect once."""
    apart: Apart = {}
    """By die and source: the seen numbers to save that are not a part of their die."""
    totals: Totals = msgspec.field(default_factory=Totals)
    reprieved: int = 0
    """How many of the numbers that had been dropped as `duplicates` have counted after all."""
    commands: int = 0
    """How many have been applied, which is also the place of the one in hand."""
    first_reasons: dict[tuple[str | None, str], str] = {}
    """By source and die, for the receipts."""

    def count(self, event: Event) -> None:
        self.events.append(event)
        if isinstance(event, Alert):
            self.totals.alerts += 1
        else:
            self.totals.accepted += event.decision == "accept"
            self.totals.rejected += event.decision == "reject"
            self.totals.inconclusive += event.decision == "inconclusive"

    def refuse(self, command: Command, reason: str) -> None:
        """All of it is invalid."""
        self.totals.invalid += command.size
        self.complain(command, reason, command.size)

    def complain(self, command: Command, reason: str, numbers: int) -> None:
        self.first_reasons.setdefault((command.source, command.die), reason)
        refusals = self.refusals
        if len(refusals) < MAX_REFUSALS or refusals[-1].command != self.commands:
            refusals.append(Refusal(self.commands, f"die {shown(command.die)}: {reason}", numbers))
        else:
            refusals[-1] = refusals[-1]._replace(throws=refusals[-1].throws + numbers)
