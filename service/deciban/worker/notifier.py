"""Tells the webhooks of events. Each reads the history at its own pace, and holds up nothing."""

import asyncio
import contextlib
import random
import time
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import structlog

from deciban.engine.interface import Engine
from deciban.errors import ServiceError
from deciban.inference.reports import Event, Report
from deciban.protocol.events import Bookmark
from deciban.tasks import first, together
from deciban.tracking.outcome import Outcome
from deciban.worker.outbound import http_client
from deciban.worker.webhook import Webhook, post_once

if TYPE_CHECKING:
    import aiohttp

log = structlog.get_logger()

SHORTEST, LONGEST = 0.1, 30.0
REFUSALS = 3
"""After so many, an event is set aside."""
REMIND_EVERY = 300.0


class Notifier:
    def __init__(self, engine: Engine, webhooks: Sequence[Webhook]) -> None:
        self.webhooks = webhooks
        self.failing: dict[str, str] = {}
        """By a webhook's name: why its last request failed."""
        self.set_aside = 0
        """How many events the webhooks have refused for what they are."""
        self._engine = engine
        self._bookmarks: dict[str, Bookmark] = {}
        self._saved: dict[str, int] | None = None
        self._news: list[asyncio.Event] = []
        self._replaced = asyncio.Event()

    async def take_up(self, webhooks: Sequence[Webhook]) -> None:
        """A new webhook starts now; or if it replaces others, where they had got to."""
        if self._saved is None:
            self._saved = await self._engine.bookmarks("bookmarks")
            self._bookmarks = {name: Bookmark(number) for name, number in self._saved.items()}
        (_, now), known = await self._engine.queries.span(), self._bookmarks
        names = [each.name for each in webhooks]
        start = min((known[name].number for name in known.keys() - names), default=now)
        if start < now and known.keys() >= set(names):
            log.warning("a webhook was removed, with events perhaps unsent", after=start)
        self._bookmarks = {name: known.get(name) or Bookmark(start) for name in names}
        self.webhooks, self.failing = webhooks, {}
        self._replaced.set()
        await self._save()

    def observe(self, outcome: Outcome) -> None:
        for news in self._news if outcome.events else ():
            news.set()

    async def run(self) -> None:
        try:
            while True:
                self._replaced.clear()
                await first(self._replaced.wait(), *([self._serve()] if self.webhooks else []))
        finally:
            with contextlib.suppress(ServiceError, TimeoutError):
                await asyncio.wait_for(self._save(), 1)

    async def _serve(self) -> None:
        self._news = [asyncio.Event() for _ in self.webhooks]
        async with http_client() as client:
            followers = (self._follow(place, client) for place in range(len(self.webhooks)))
            await together(self._keep_saving(), *followers)

    async def _follow(self, place: int, client: "aiohttp.ClientSession") -> None:
        webhook, news = self.webhooks[place], self._news[place]
        bookmark, own_log = self._bookmarks[webhook.name], log.bind(webhook=place + 1)
        read = partial(self._engine.queries.history, wanted=webhook.wanted)

        post = partial(self._post, client, webhook, own_log)
        while True:
            news.clear()
            with contextlib.suppress(ServiceError):  # The worker's own loop says what is wrong.
                await bookmark.catch_up(
                    read, post, lambda gap: own_log.error("a webhook missed events", reason=gap)
                )
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(5):
                    await news.wait()

    async def _post(
        self, client: "aiohttp.ClientSession", webhook: Webhook, own_log: Any, event: Event
    ) -> None:
        """Returns when the endpoint has the event, or has refused it for good."""
        model = None
        if isinstance(event, Report) and event.code > 0:
            model = await self._engine.queries.model(event.model_digest)
        pause, refusals, logged_at = SHORTEST, 0, time.monotonic()
        while failure := await post_once(client, webhook, event, model):
            refusals += failure.is_refusal
            if refusals == REFUSALS:
                self.set_aside += 1
                self.failing.pop(webhook.name, None)
                said = {"reason": failure.reason, "answer": failure.answer}
                own_log.error("a webhook refuses an event, which is set aside", id=event.id, **said)
                return
            is_news = self.failing.get(webhook.name) != failure.reason
            if is_news or time.monotonic() > logged_at + REMIND_EVERY:
                own_log.warning("a webhook fails, and is tried again", reason=failure.reason)
                logged_at = time.monotonic()
            self.failing[webhook.name] = failure.reason
            await asyncio.sleep(max(failure.wait, pause * random.uniform(0.7, 1)))
            pause = min(2 * pause, LONGEST)
        if self.failing.pop(webhook.name, None):
            own_log.info("a webhook works again")

    async def _keep_saving(self) -> None:
        while True:
            await asyncio.sleep(1)
            with contextlib.suppress(ServiceError):
                await self._save()

    async def _save(self) -> None:
        numbers = {name: each.number for name, each in self._bookmarks.items()}
        if self._saved not in (None, numbers):
            await self._engine.save_bookmarks("bookmarks", numbers)
            self._saved = numbers
