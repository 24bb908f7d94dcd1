"""What the worker needs from whatever keeps the dice: one machine's file, or a cluster."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple, Protocol

from deciban.inference.models.catalogue import Catalogue
from deciban.inference.models.model import Model
from deciban.inference.reports import Report
from deciban.protocol.events import Letter
from deciban.protocol.receipts import SentFile, Totals
from deciban.storage.session import SessionKeeper
from deciban.tracking.outcome import Outcome
from deciban.worker.delivery import Delivery

HISTORY_PAGE = 500

Tell = Callable[[Delivery, Outcome], Awaitable[None]]


class History(NamedTuple):
    events: list[bytes]
    first: int
    """The lowest number that has not been pruned."""
    last: int


class Queries(Protocol):
    """Questions, which change nothing."""

    log: str
    catalogue: Catalogue

    async def reports(self, dice: Sequence[str], *, detailed: bool = False) -> list[Report]:
        """The reports of those of the dice that exist."""

    async def model(self, digest: str) -> Model:
        """The model that a report names."""

    async def files(self, die: str) -> list[SentFile]:
        """The files whose throws a die has been sent."""

    async def history(self, after: int, limit: int = HISTORY_PAGE) -> History:
        """The first events after a number."""

    async def census(self) -> tuple[Totals, int, int]:
        """The totals, the number of dice, and how many of them are open."""

    async def suspects(
        self, limit: int, text: str = "", *, only_open: bool = False
    ) -> tuple[list[str], int]:
        """The most suspect dice whose name holds the text in any case, and how many match."""

    async def verdicts(self) -> dict[tuple[str, str], int]:
        """How many dice there are, by model name and verdict."""


class Engine(SessionKeeper, Protocol):
    queries: Queries
    wants_repeats: bool
    """Whether it must be given again what it was given before a crash, to drop that itself."""

    async def submit(self, delivery: Delivery) -> Outcome:
        """When this returns, no crash can lose the delivery.

        An engine that applies it later returns an empty outcome, takes out the requests that must
        wait, and gives both to `tell` in time.
        """

    async def recover(self) -> None:
        """Finish a commit that failed. No new input is taken before this succeeds."""

    async def ready(self) -> None:
        """Wait, briefly, until it is worth taking more input."""

    def is_behind(self) -> bool:
        """Whether it is working off deliveries that it has committed, but not yet applied."""

    async def unsent(self) -> list[Letter]:
        """The outbox's next entries. Waits until there are some."""

    def sent(self) -> None:
        """The broker has the entries that `unsent` gave last."""

    async def maintain(self, tell: Tell) -> None:
        """Chores that go on for as long as a connection does."""
