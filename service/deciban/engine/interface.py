"""What the worker needs from whatever keeps the dice: one machine's file, or a cluster."""

from collections.abc import Awaitable, Callable
from typing import Protocol

from deciban.engine.delivery import Delivery
from deciban.engine.queries import Queries
from deciban.engine.stalls import Stalls
from deciban.protocol.events import OutboxEntry
from deciban.storage.session import SessionStore, Shelf
from deciban.tracking.outcome import Outcome

Tell = Callable[[Delivery, Outcome], Awaitable[None]]


class Engine(SessionStore, Protocol):
    queries: Queries
    wants_repeats: bool
    """Whether it must be given again what it was given before a crash, to drop that itself."""

    async def submit(self, delivery: Delivery) -> Outcome:
        """When this returns, no crash can lose the delivery.

        An engine that applies it later returns an empty outcome, takes out the requests that must
        wait, and gives both to `tell` in time.
        """

    async def apply(self, delivery: Delivery, tell: Tell) -> Outcome:
        """Submit it, `tell` of it, and wait until it is applied. Gives its refusals and resets."""

    async def recover(self) -> None:
        """Finish a commit that failed. No new input is taken before this succeeds."""

    def is_behind(self) -> bool:
        """Whether it is working off deliveries that it has committed, but not yet applied."""

    async def unsent(self) -> list[OutboxEntry]:
        """The outbox's next entries. Waits until there are some."""

    def sent(self) -> None:
        """The broker has the entries that `unsent` gave last."""

    async def bookmarks(self, shelf: Shelf) -> dict[str, int]: ...

    async def save_bookmarks(self, shelf: Shelf, numbers: dict[str, int]) -> None: ...

    async def maintain(self, tell: Tell, stalls: Stalls) -> None:
        """Chores that go on for as long as a connection does."""
