"""What the worker needs from whatever keeps the dice: one machine's file, or a cluster."""

from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from deciban.engine.stalls import Stalls
from deciban.errors import InputError
from deciban.inference.arrays import NEVER
from deciban.inference.models.catalogue import Catalogue
from deciban.inference.models.model import Model
from deciban.inference.reports import Event, Report
from deciban.protocol.commands import Command
from deciban.protocol.events import EVERYTHING, PAGE, History, OutboxEntry, Wanted
from deciban.protocol.messages import SentFile, Totals
from deciban.protocol.router import Asked
from deciban.storage.session import Packets, SessionStore
from deciban.tracking.outcome import MAX_REFUSALS, Outcome
from deciban.tracking.standings import ANY, Attention, Group
from deciban.tracking.tracker import Tracker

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
    """What is handed to an engine at once. It knows nothing of how it came."""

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


Tell = Callable[[Delivery, Outcome], Awaitable[None]]


class Queries(Protocol):
    """Questions, which change nothing."""

    log: str

    @property
    def is_indexed(self) -> bool:
        """Until it is, `latest` sees only the end of the history."""

    @property
    def catalogue(self) -> Catalogue: ...

    async def reports(self, dice: Sequence[str], *, detailed: bool = False) -> list[Report]:
        """The reports of those of the dice that exist."""

    async def tracker_with(self, dice: Sequence[str]) -> Tracker:
        """One that holds those of the dice that exist. It is to be read, and at once."""

    async def names(self, page: str | None, limit: int) -> tuple[list[str], str | None]:
        """A page of all the dice, and the next page if there is one."""

    async def model(self, digest: str) -> Model:
        """The model that a report names."""

    async def files(self, die: str) -> list[SentFile]:
        """The files whose throws a die has been sent."""

    async def history(self, after: int, limit: int = PAGE, wanted: Wanted = EVERYTHING) -> History:
        """The first of the wanted events after a number."""

    async def latest(self, wanted: Wanted, limit: int, before: int = NEVER) -> list[Event]:
        """The last of them before a number, last first."""

    async def census(self) -> tuple[Totals, int, int]:
        """The totals, the number of dice, and how many of them are open."""

    async def suspects(
        self, limit: int, text: str = "", *, only: Attention = ANY
    ) -> tuple[list[str], int]:
        """The most suspect dice whose name holds the text in any case, and how many match."""

    async def groups(self) -> Counter[Group]:
        """How many dice there are of each."""


class Engine(SessionStore, Protocol):
    queries: Queries
    wants_repeats: bool
    """Whether it must be given again what it was given before a crash, to drop that itself."""
    needs_a_follower: bool
    """Whether results come only while `maintain` runs."""

    async def submit(self, delivery: Delivery) -> Outcome:
        """When this returns, no crash can lose the delivery.

        An engine that applies it later returns an empty outcome, takes out the requests that must
        wait, and gives both to `tell` in time.
        """

    async def result_of(self, delivery: Delivery, submitted: Outcome) -> Outcome:
        """The refusals and resets of a delivery that is `awaited`, once it has been applied."""

    async def recover(self) -> None:
        """Finish a commit that failed. No new input is taken before this succeeds."""

    async def ready(self) -> None:
        """Wait, briefly, until it is worth taking more input."""

    def is_behind(self) -> bool:
        """Whether it is working off deliveries that it has committed, but not yet applied."""

    async def unsent(self) -> list[OutboxEntry]:
        """The outbox's next entries. Waits until there are some."""

    def sent(self) -> None:
        """The broker has the entries that `unsent` gave last."""

    async def bookmarks(self) -> dict[str, int]:
        """By webhook: the last event that it has had."""

    async def save_bookmarks(self, numbers: dict[str, int]) -> None: ...

    async def maintain(self, tell: Tell, stalls: Stalls) -> None:
        """Chores that go on for as long as a connection does."""
