"""What is handed to an engine at once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from deciban.errors import InputError
from deciban.protocol.commands import Bundle, Command, Faces
from deciban.protocol.messages import Totals
from deciban.protocol.router import Asked
from deciban.storage.session import Packets
from deciban.tracking.outcome import MAX_REFUSALS, Outcome

HEAVY = 20_000
"""So many throws may take a quarter of a second, if each ends a round."""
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
    """It knows nothing of how it came."""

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

    @property
    def is_heavy(self) -> bool:
        """Whether it is better applied in a thread."""
        return _weight(self.commands) > HEAVY

    def faults_with(self, outcome: Outcome) -> list[tuple[Origin, str]]:
        refused = outcome.refusals[:MAX_REFUSALS]
        return [*self.faults, *((self.origins[each.command], each.reason) for each in refused)]

    def refuse(self, origin: Origin, error: InputError) -> None:
        self.totals.invalid += 1
        if len(self.faults) < MAX_FAULTS:
            self.faults.append((origin, str(error)))

    def ask(self, origin: Origin, asked: Asked) -> None:
        self.requests.append(asked)
        if action := asked.action():
            asked.command = len(self.commands)
            self.commands.append(action)
            self.origins.append(origin)


def _weight(commands: Sequence[Command]) -> int:
    """In throws. Counts and resets are taken one by one, which is dearer."""
    weight = 0
    for each in commands:
        if isinstance(each.what, Faces):
            weight += len(each.what.faces)
        else:
            weight += _weight(each.what.parts) if isinstance(each.what, Bundle) else 100
    return weight
