"""Numbers each die's throws, keeps them until a receipt covers them, and resends the rest."""

import asyncio
import contextlib
import secrets
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from types import TracebackType
from typing import Any, Self

import msgspec

from deciban.bus.broker import Broker
from deciban.bus.client.requests import PATIENCE, check_models
from deciban.bus.connection import connect, persist
from deciban.bus.dispatch import Pace, Publication
from deciban.bus.link import ROOMY, Link, LinkDown
from deciban.errors import InputError, ServiceError, shown
from deciban.inference.models.model import Model
from deciban.protocol.checks import checked_name, faces_in
from deciban.protocol.commands import Command, Counts, Faces, as_fields
from deciban.protocol.messages import Progress, Receipt
from deciban.tasks import first, stop
from deciban.tracking.journal import translated
from deciban.tracking.numbering import MAX_GAPS

WINDOW = 900
"""Messages without a receipt. A default Mosquitto drops what is queued past 1,000."""
FIRST_RESEND, LAST_RESEND = 2.0, 30.0
GRACE = 5.0
"""How long leaving on an exception waits for the last receipts."""
ENVELOPE = 1_000
"""Bytes for a message's topic, and for the fields that are added as it is sent."""

Body = dict[str, Any]


@dataclass
class _Outstanding:
    """One die's messages that have no receipt yet, each with its last number."""

    messages: deque[tuple[int, Body]] = field(default_factory=deque)
    patience: float = FIRST_RESEND
    since: float = field(default_factory=time.monotonic)


class Sender:
    """A `Producer` for a caller that never blocks the event loop.

    `numbers` gives the last number that the worker has, of each die that `source` has thrown.
    """

    def __init__(
        self,
        broker: Broker,
        *models: Model,
        source: str | None = None,
        numbers: Mapping[str, int] | None = None,
        on_trouble: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.broker, self.source = broker, source or secrets.token_hex(8)
        self.progress: dict[str, Progress] = {}
        """Each die's latest receipt."""
        self._models, self._numbers = models, dict(numbers or {})
        self._on_trouble, self._trouble = on_trouble, ""
        self._outstanding: dict[str, _Outstanding] = {}
        self._refusals: dict[str, str] = {}
        self._count, self._room = 0, ROOMY
        self._link: Link | None = None
        self._pace = Pace()
        self._worker_online = True
        self._fatal: ServiceError | None = None
        self._stirred = asyncio.Event()

    async def __aenter__(self) -> Self:
        deadline = time.monotonic() + PATIENCE

        def wait_a_while(error: LinkDown) -> None:
            if time.monotonic() > deadline:
                raise error
            self._complain(str(error))

        await persist(lambda: check_models(self.broker, self._models), wait_a_while)
        self._task = asyncio.create_task(persist(self._session, lambda e: self._complain(str(e))))
        self._task.add_done_callback(lambda _: self._stirred.set())
        try:
            await self._until(lambda: self._link is not None)
        except BaseException:
            await stop([self._task])
            raise
        return self

    async def __aexit__(
        self, _: type[BaseException] | None, error: BaseException | None, __: TracebackType | None
    ) -> None:
        try:
            if error is None:
                await self.flush()
            else:
                with contextlib.suppress(TimeoutError, ServiceError):
                    async with asyncio.timeout(GRACE):
                        await self._until(lambda: not self._outstanding)
        finally:
            await stop([self._task])

    async def throw(
        self,
        die: str,
        faces: object,
        *,
        model: Model | None = None,
        time: float | None = None,
        arm: object = None,
    ) -> None:
        if thrown := faces_in(faces):
            await self.send(Command(die, Faces(thrown), time=time, arm=arm), model)

    async def send(self, command: Command, model: Model | None = None) -> None:
        """One that has a `source` and `seq` of its own counts once by those too."""
        if model := model or (None if command.model else next(iter(self._models), None)):
            translated(command, model)
            command.model = model.name
        die = command.die = checked_name("die", command.die)
        parts = list(self._fitted(command))
        self._raise_refusals([die], " This call has sent nothing.")
        for size, message in parts:
            await self._until(lambda: self._has_room(die))
            message["seq"] = self._numbers.get(die, 0) + 1
            last = self._numbers[die] = message["seq"] + size - 1
            if die not in self._outstanding:
                self._outstanding[die] = _Outstanding()
            self._outstanding[die].messages.append((last, message))
            self._count += 1
            self._publish(message)
            if self._count % 64 == 1:
                await asyncio.sleep(0)  # Lets the link write, even if the caller never waits.

    async def confirmed(self, die: str) -> Progress:
        die = checked_name("die", die)
        await self._until(lambda: die not in self._outstanding)
        self._raise_refusals([die])
        if die not in self.progress:
            raise InputError(f"no throw of {shown(die)} has been sent.")
        return self.progress[die]

    async def flush(self) -> None:
        await self._until(lambda: not self._outstanding)
        self._raise_refusals(list(self._refusals))

    @property
    def unconfirmed(self) -> int:
        """How many numbers have no receipt. It may be read from another thread."""
        settled = {die: progress.seq for die, progress in list(self.progress.items())}
        return sum(last - settled.get(die, 0) for die, last in list(self._numbers.items()))

    async def written(self) -> None:
        """Wait until all that has been sent is on the wire, unless the broker is out of reach."""
        if self._link:
            with contextlib.suppress(LinkDown):
                await self._link.drain()

    def _fitted(self, command: Command) -> Iterator[tuple[int, Body]]:
        """Messages that any broker takes, each with how many numbers it needs."""
        fields = {"die": command.die, **as_fields(command), "model": command.model}
        fields |= {"time": command.time, "check": command.check, "source": self.source}
        fields["replayed"] = command.seq and (command.source, command.seq)
        fields["opening"] = command.opening.hex() or None
        if isinstance(command.what, Counts):
            fields["counts"] = counts = Counter[str]()
            for face, count in command.what.counts.items():
                counts[str(face)] += count  # A key in JSON is text.
        message = {name: value for name, value in fields.items() if value is not None}
        try:
            fits = len(msgspec.json.encode(message)) + ENVELOPE <= self._room
        except (TypeError, ValueError, RecursionError) as error:
            raise InputError(f"that cannot be sent as JSON: {error}.") from None
        if fits:
            yield command.size, message
        elif (size := command.size) == 1:
            raise InputError(f"that is past the limit of {self._room:,} bytes for one throw.")
        else:
            yield from self._fitted(command.part(0, size // 2))
            yield from self._fitted(command.part(size // 2, size))

    def _has_room(self, die: str) -> bool:
        own = self._outstanding.get(die)
        return self._count < WINDOW and (own is None or len(own.messages) < MAX_GAPS)

    def _raise_refusals(self, dice: list[str], ending: str = "") -> None:
        """Each is raised once."""
        if refused := [(die, self._refusals.pop(die)) for die in dice if die in self._refusals]:
            (die, reason), more = refused[0], len(refused) - 1
            others = f" It also refused throws of {more:,} more dice." if more else ""
            raise ServiceError(
                f"the worker refused throws of {shown(die)}: {reason}{others}{ending}"
            )

    async def _until(self, ready: Callable[[], bool]) -> None:
        while True:
            if self._task.done():
                self._task.result()
            if self._fatal:
                raise self._fatal
            if ready():
                return
            self._stirred.clear()
            await self._stirred.wait()

    def _publish(self, message: Body) -> None:
        if self._link:
            self._link.send(Publication(self.broker.topics("throws"), msgspec.json.encode(message)))

    def _complain(self, trouble: str) -> None:
        if trouble != self._trouble:
            self._trouble = trouble
            self._on_trouble(trouble)

    def _on_refusal(self, publication: Publication, reason: str) -> None:
        trouble = f"the broker at {self.broker} refused a throw on {publication.topic}: {reason}."
        if reason == "Not authorized":
            self._fatal = ServiceError(f"{trouble} Give this user access to it.")
            self._stirred.set()
        else:
            self._complain(trouble)

    async def _session(self) -> None:
        topics = self.broker.topics
        async with connect(self.broker) as link:
            await link.listen([topics("receipts", self.source), topics("status")])
            link.dispatcher.on_refusal, link.dispatcher.pace = self._on_refusal, self._pace
            self._room = int(min(ROOMY, link.largest))
            self._link, self._worker_online = link, True
            self._stirred.set()
            try:
                self._resend(self._outstanding)
                await first(self._read(link), self._resend_overdue(link))
            finally:
                self._link = None

    async def _read(self, link: Link) -> None:
        status = self.broker.topics("status").encode()
        while True:
            messages = await link.take()
            link.acknowledge(messages)
            for message in messages:
                if message.topic != status:
                    with contextlib.suppress(msgspec.DecodeError, RecursionError):
                        self._settle(msgspec.json.decode(message.payload, type=Receipt))
                    continue
                self._worker_online = message.payload != b"offline"
                if not self._worker_online:
                    self._complain("the worker is offline. Waiting for it.")
                elif not message.retained:  # Its last receipts may have died with it.
                    self._resend(self._outstanding)
            self._stirred.set()

    def _settle(self, receipt: Receipt) -> None:
        self._trouble, self._worker_online = "", True
        for die, progress in receipt.dice.items():
            own = self._outstanding.get(die)
            if own is None:
                continue
            before = self.progress.get(die)
            if before and progress.seq <= before.seq and progress.refused == before.refused:
                continue  # It answers a resend, or was overtaken, and tells nothing new.
            if progress.error:
                self._refusals[die] = progress.error
            elif progress.refused > (before.refused if before else 0):  # That receipt was lost.
                self._refusals.setdefault(die, "the topic `errors` and its log say why.")
            self.progress[die] = progress
            while own.messages and own.messages[0][0] <= progress.seq:
                own.messages.popleft()
                own.patience, own.since = FIRST_RESEND, time.monotonic()
                self._count -= 1
            if not own.messages:
                del self._outstanding[die]

    async def _resend_overdue(self, link: Link) -> None:
        while True:
            await asyncio.sleep(0.25)
            now = time.monotonic()
            late = [die for die, own in self._outstanding.items() if now > own.since + own.patience]
            if self._worker_online and not link.dispatcher.waiting:
                for die in late:
                    own = self._outstanding[die]
                    own.patience = min(2 * own.patience, LAST_RESEND)
                self._resend(late)

    def _resend(self, dice: Iterable[str]) -> None:
        for die in dice:
            own = self._outstanding[die]
            own.since = time.monotonic()
            # A worker that has forgotten the die must not wait for throws that are gone from here.
            settled = own.messages[0][1]["seq"] - 1
            for _, message in own.messages:
                self._publish(message | {"settled": settled})
