"""What the worker's loop needs from whatever keeps the dice."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple, Protocol

import msgspec

from deciban.bus.codec import Message
from deciban.inference.models.model import Model
from deciban.protocol.parsing import timestamp
from deciban.protocol.reports import Event, Report, SentFile, Totals
from deciban.storage.store import Letter
from deciban.tracking.outcome import Cleared, Outcome
from deciban.worker.intake import Delivery
from deciban.worker.redelivery import Packets
from deciban.worker.session import Session

HISTORY_PAGE = 500

Tell = Callable[[Delivery, Outcome], Awaitable[None]]


class History(NamedTuple):
    events: list[bytes]
    first: int
    """The lowest number that has not been pruned."""
    last: int


class Engine(Protocol):
    log: str
    models: Sequence[Model]
    session: Session

    async def recover(self) -> None:
        """Finish a commit that failed. No new input is taken before this succeeds."""

    async def packets(self) -> list[Packets]:
        """The records of the latest messages, oldest first."""

    async def save_session(self) -> None:
        """When this returns, no crash can lose `session` as it is now."""

    def is_behind(self) -> bool:
        """Whether it is working off deliveries that it has committed, but not yet applied."""

    async def ready(self) -> None:
        """Wait, briefly, until it is worth taking more input."""

    def sift(self, messages: list[Message]) -> list[Message]:
        """The messages to commit next. Any that were committed before must not count again."""

    async def commit(self, delivery: Delivery) -> Outcome:
        """When this returns, no crash can lose the delivery.

        An engine that applies it later returns an empty outcome, takes out the requests that must
        wait, and gives both to `tell` in time.
        """

    async def unsent(self) -> list[Letter]:
        """The outbox's next entries. Waits until there are some."""

    async def sent(self) -> None:
        """The broker has the entries that `unsent` gave last."""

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

    async def maintain(self, tell: Tell) -> None:
        """Chores that go on for as long as a connection does."""


def stamped(event: Event, time: float, log: str, number: int) -> Event:
    """An event as the bus shows it."""
    return msgspec.structs.replace(
        event, time=timestamp(time), log=log, number=number, id=f"{log}-{number}"
    )


def letter(event: Event | Cleared) -> Letter:
    if isinstance(event, Cleared):
        return Letter("decisions", event.die, b"")
    kind = "decisions" if isinstance(event, Report) else "alerts"
    return Letter(kind, event.die, msgspec.json.encode(event))
