"""Notices a part of the worker that has work and gets no further with it, and says so."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import structlog

log = structlog.get_logger()

PATIENCE = 15
"""Seconds. That outlasts an election among NATS servers, or a reconnect."""
REMIND_EVERY = 60


@dataclass
class _Wait:
    cause: str
    progress: Callable[[], object]
    last_seen: object
    seconds: int = 0


class Stalls:
    def __init__(self) -> None:
        self._waits: dict[str, _Wait] = {}

    @property
    def causes(self) -> list[str]:
        """One for each part that is stalled now."""
        return [wait.cause for wait in self._waits.values() if wait.seconds >= PATIENCE]

    def begin(self, part: str, cause: str, progress: Callable[[], object] = lambda: None) -> None:
        """The part has work, unless it had already. It is stalled if `progress` stays the same."""
        if part not in self._waits:
            self._waits[part] = _Wait(cause, progress, progress())

    def end(self, part: str) -> None:
        if wait := self._waits.pop(part, None):
            _note_end(part, wait)

    @contextlib.contextmanager
    def watching(
        self, part: str, cause: str, progress: Callable[[], object] = lambda: None
    ) -> Iterator[None]:
        self.begin(part, cause, progress)
        try:
            yield
        finally:
            self.end(part)

    async def run(self) -> None:
        """It counts its own turns, so a process that was frozen does not wake up stalled."""
        while True:
            await asyncio.sleep(1)
            for part, wait in self._waits.items():
                if (seen := wait.progress()) != wait.last_seen:
                    _note_end(part, wait)
                    wait.last_seen, wait.seconds = seen, 0
                wait.seconds += 1
                if wait.seconds % REMIND_EVERY == PATIENCE:
                    log.error("stalled", part=part, reason=wait.cause, seconds=wait.seconds)


def _note_end(part: str, wait: _Wait) -> None:
    if wait.seconds >= PATIENCE:
        log.info("no longer stalled", part=part)
