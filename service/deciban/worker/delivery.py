"""What is handed to an engine at once. It knows nothing of how it came."""

from dataclasses import dataclass, field
from typing import Protocol

from deciban.errors import InputError
from deciban.protocol.commands import Command
from deciban.protocol.receipts import Totals
from deciban.protocol.router import Asked
from deciban.storage.session import Packets
from deciban.tracking.outcome import MAX_REFUSALS, Outcome

MAX_FAULTS = 100
"""Further faults in a delivery are only counted."""


class Origin(Protocol):
    """Where a command came from, for an error message."""

    topic: bytes
    payload: bytes
    serial: int
    """If it is not 0, whatever comes again with the same one is the same."""


@dataclass
class Excerpt:
    topic: bytes = b""
    payload: bytes = b""
    serial: int = 0


@dataclass
class Delivery:
    commands: list[Command] = field(default_factory=list)
    origins: list[Origin] = field(default_factory=list)
    """Of each command, if they are known."""
    requests: list[Asked] = field(default_factory=list)
    faults: list[tuple[Origin, str]] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    """Why `losses` or `uncertain` rises."""
    totals: Totals = field(default_factory=Totals)
    packets: Packets | None = None
    """To be stored with its effects."""
    serial: int = 0
    """The highest among its messages."""
    arrived: float = 0.0
    """By `time.monotonic`."""
    awaited: bool = False
    """Whether its sender will ask for its `result_of`."""
    ticket: str = ""
    """An engine that applies it later knows its result by this."""

    def faults_with(self, outcome: Outcome) -> list[tuple[Origin, str]]:
        refused = outcome.refusals[:MAX_REFUSALS]
        return [*self.faults, *((self.origins[each.command], each.reason) for each in refused)]

    def refuse(self, origin: Origin, error: InputError) -> None:
        self.totals.invalid += 1
        if len(self.faults) < MAX_FAULTS:
            self.faults.append((origin, str(error)))

    def ask(self, origin: Origin, asked: Asked) -> None:
        self.requests.append(asked)
        if reset := asked.reset():
            asked.command = len(self.commands)
            self.commands.append(reset)
            self.origins.append(origin)
