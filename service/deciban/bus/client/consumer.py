"""Hears every decision and alert once, in order, whatever fails on the way."""

import asyncio
import contextlib
import logging
import secrets
from collections.abc import Callable
from types import TracebackType
from typing import Self

import msgspec

from deciban.bus.broker import Broker
from deciban.bus.connection import connect, persist
from deciban.bus.dispatch import OVER_QUOTA, UNANSWERED, Publication
from deciban.bus.inbox import Message
from deciban.bus.link import Link, LinkDown
from deciban.errors import InputError, ServiceError, shown
from deciban.inference.reports import Event
from deciban.protocol.events import PAGE, Bookmark, History, event_in
from deciban.protocol.messages import Metrics
from deciban.tasks import stop

_log = logging.getLogger("deciban")

AGAIN = 2.0
SILENCE = 10.0


class _Reply(msgspec.Struct):
    transaction: str | int | None = None
    error: str | None = None
    log: str = ""
    events: list[msgspec.Raw] = []
    first: int = 0
    last: int = 0
    through: int = 0


class Consumer:
    """The events after the one whose `id` is `after`; or with none, all that the history keeps.

    ```python
    async with Consumer("mqtt://localhost", after=last_id) as events:
        async for event in events:
            print(event.id, event.die)
    ```

    Outages are waited out, and `on_trouble` is told of them. What the broker drops or repeats is
    put right from the worker's history. If events that are due were pruned, ServiceError is raised.
    """

    _link: Link

    def __init__(
        self,
        broker: Broker | str | None = None,
        *,
        after: str | None = None,
        on_trouble: Callable[[str], None] = _log.warning,
    ) -> None:
        self.broker = broker if isinstance(broker, Broker) else Broker.at(broker)
        log, _, number = str(after or "-0").strip().rpartition("-")
        if not (number.isdecimal() and len(number) < 19 and (log or not after)):
            raise InputError(f"after is {shown(after)}; give the `id` of an event, or None.")
        self._bookmark = Bookmark(int(number), wants_all=False)
        self._last_log, self._serving = log, ""
        """The logs of the last event, and of the worker. A restored worker has a new one."""
        self._on_trouble, self._trouble, self._refusal = on_trouble, "", ""
        self._ready: asyncio.Queue[Event | None] = asyncio.Queue(PAGE)
        self._pulse: object = None
        self._uptime, self._may_have_missed = 0.0, True

    async def __aenter__(self) -> Self:
        self._task = asyncio.create_task(self._run())
        return self

    async def __aexit__(
        self, _: type[BaseException] | None, __: BaseException | None, ___: TracebackType | None
    ) -> None:
        await stop([self._task])

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        if (self._task.done() and self._ready.empty()) or (
            event := await self._ready.get()
        ) is None:
            await self._task
            raise StopAsyncIteration
        return event

    async def _run(self) -> None:
        try:
            await persist(self._session, lambda error: self._complain(str(error)))
        except Exception:
            await self._ready.put(None)
            raise

    async def _session(self) -> None:
        topics = self.broker.topics
        async with connect(self.broker) as self._link:
            live = [f"{topics(kind)}/+" for kind in ("decisions", "alerts")]
            self._link.dispatcher.on_refusal = self._note_refusal
            filters = [topics("response", "history"), topics("metrics"), *live]
            await self._link.listen(filters, retained=False)
            self._may_have_missed = True
            while True:
                if self._may_have_missed:
                    self._may_have_missed = False
                    with contextlib.suppress(_Realigned):
                        await self._bookmark.catch_up(self._page, self._hand_over, _refuse_gap)
                else:
                    await self._follow()

    async def _follow(self) -> None:
        """While the events come in order there is nothing to ask."""
        for message in await self._messages():
            with contextlib.suppress(msgspec.DecodeError, RecursionError, TypeError):
                event, due = event_in(message.payload), self._bookmark.number + 1
                if (event.log, event.number) == (self._serving, due):
                    await self._hand_over(event)
                    self._bookmark.number = due
                elif event.log != self._serving or (event.number or 0) > due:
                    self._may_have_missed = True

    async def _hand_over(self, event: Event) -> None:
        await self._ready.put(event)
        self._last_log = event.log or ""

    async def _page(self, after: int) -> History:
        reply = await self._ask(after)
        if reply.log != self._serving:
            if after and reply.log != self._last_log:
                self._bookmark.number = await self._last_shared(min(after, reply.last))
            self._serving = reply.log
            if self._bookmark.number != after:
                self._may_have_missed = True
                raise _Realigned
        if after > reply.last:
            raise ServiceError(f"the worker's history ends at {reply.last:,}, before {after:,}.")
        return History(list(map(bytes, reply.events)), reply.first, reply.last, reply.through)

    async def _last_shared(self, number: int) -> int:
        """The last event of our log that another log still has, as one from a backup does."""
        step = PAGE
        while number > 0:
            reply = await self._ask(start := max(0, number - step))
            if reply.through < number:  # The page did not hold that many.
                step = max(1, reply.through - start - 1)
                continue
            events = (event_in(bytes(each)) for each in reversed(reply.events))
            if shared := [e.number or 0 for e in events if e.log == self._last_log]:
                return min(shared[0], number)
            number = start * (start >= reply.first)
        return 0

    async def _ask(self, after: int) -> _Reply:
        """Asks again only a worker that is alive: requests would crowd throws out of its queue."""
        transaction, clock = secrets.token_hex(8), asyncio.get_running_loop().time
        payload = msgspec.json.encode({"after": after, "transaction": transaction})
        request, patience = Publication(self.broker.topics("request", "history"), payload), AGAIN
        while True:
            # Waiting for the broker's answer would hang if a flood of events came before it.
            self._link.send(request)
            due, uptime = clock() + patience, self._uptime
            while clock() < due or self._uptime == uptime:
                uptime = self._uptime
                for message in await self._messages():
                    if transaction.encode() in message.payload:
                        reply = msgspec.json.decode(message.payload, type=_Reply)
                        if reply.error:
                            raise LinkDown(f"the worker gave no history: {reply.error}")
                        self._trouble = ""
                        return reply
                    self._may_have_missed |= b"/response/" not in message.topic
            patience = min(2 * patience, 30)

    async def _messages(self) -> list[Message]:
        """All but the metrics, which say that the worker lives, and whether it has any news."""
        try:
            async with asyncio.timeout(SILENCE):
                messages = await self._link.take()
        except TimeoutError:
            self._complain(f"no worker is heard under the prefix {self.broker.topics.prefix}.")
            return []
        finally:
            if self._refusal:
                raise ServiceError(self._refusal)
        self._link.acknowledge(messages)
        metrics = self.broker.topics("metrics").encode()
        live = [each for each in messages if not each.retained]
        for message in (each for each in live if each.topic == metrics):
            with contextlib.suppress(msgspec.DecodeError, RecursionError):
                now = msgspec.json.decode(message.payload, type=Metrics)
                pulse = now.accepted, now.rejected, now.inconclusive, now.alerts
                self._may_have_missed |= pulse != self._pulse or now.uptime_seconds < self._uptime
                self._pulse, self._uptime = pulse, now.uptime_seconds
        return [each for each in live if each.topic != metrics and each.payload]

    def _note_refusal(self, request: Publication, reason: str) -> None:
        if reason not in (OVER_QUOTA, UNANSWERED):  # Those pass, and it asks again.
            self._refusal = f"the broker refused {request.topic}: {reason}."

    def _complain(self, trouble: str) -> None:
        if trouble != self._trouble:
            self._trouble = trouble
            self._on_trouble(trouble)


class _Realigned(Exception):
    """The worker has another log, so the bookmark has moved."""


def _refuse_gap(gap: str) -> None:
    raise ServiceError(f"{gap} To go on with those that are kept, give after=None.")
