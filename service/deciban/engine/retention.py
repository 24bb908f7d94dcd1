"""How long things are kept, and the chores that see to it."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Self

from deciban.inference.definition import duration

Chore = Callable[[float], Awaitable[None]]
"""Drops what is from before a time."""


@dataclass(frozen=True)
class Retention:
    """In seconds. None is for ever."""

    forget_after: float | None = None
    prune_after: float | None = None
    prune_history_after: float | None = None

    @classmethod
    def parse(cls, **times: str | float | None) -> Self:
        given = {name: value for name, value in times.items() if value is not None}
        return cls(**{name: duration(name, value) for name, value in given.items()})

    def chores(self, forget: Chore, prune: Chore, prune_history: Chore) -> list[Awaitable[None]]:
        return [
            _keep_doing(forget, self.forget_after, 0),
            _keep_doing(prune, self.prune_after, 6 * 3_600),  # It reads the whole journal.
            _keep_doing(prune_history, self.prune_history_after, 0),
        ]


async def _keep_doing(chore: Chore, after: float | None, rest: float) -> None:
    while after:
        await asyncio.sleep(min(after / 2, 60))
        await chore(max(0, time.time() - after))
        await asyncio.sleep(min(after / 2, rest))
