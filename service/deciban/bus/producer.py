"""Sends throws so that each counts exactly once, whatever crashes on the way."""

import asyncio
import contextlib
import secrets
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from types import TracebackType
from typing import Any, Self

import msgspec

from deciban.bus.broker import Broker
from deciban.bus.link import Link, LinkDown, Publication, connect
from deciban.bus.requests import PATIENCE, check_models
from deciban.bus.running import first, persist, stop
from deciban.errors import ServiceError
from deciban.inference.errors import InputError, shown
from deciban.inference.model import Model
from deciban.tracking.commands import checked_name, listed
from deciban.tracking.numbering import MAX_GAPS
from deciban.tracking.parsing import MAX_BYTES, MAX_THROWS
from deciban.tracking.reports import Progress, Receipt

WINDOW = 900
"""Messages without a receipt. A default Mosquitto drops what is queued past 1,000."""
FIRST_RESEND, LAST_RESEND = 2.0, 30.0


@dataclass
class _Outstanding:
    """One die's messages that have no receipt yet, each with its last number."""

    messages: deque[tuple[int, dict[str, Any]]] = field(default_factory=deque)
    patience: float = FIRST_RESEND
    since: float = field(default_factory=time.monotonic)


class Producer:
    """Numbers each die's throws, keeps them until a receipt covers them, and resends the rest.

    ```python
    async with Producer("mqtt://localhost", Model.load("d6")) as rig:
        await rig.throw("red", [6, 2, 6])
        print((await rig.confirmed("red")).decision)
    ```

    Entering fails unless a worker answers and defines the models as they are given here. The first
    model is the default; with none, the worker's default applies. After that, outages are waited
    out, and `on_trouble` is told of them. Leaving waits for the last receipt.
    """

    def __init__(
        self,
        broker: Broker | str | None = None,
        *models: Model,
        source: str | None = None,
        on_trouble: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.broker = broker if isinstance(broker, Broker) else Broker.at(broker)
        self.source = checked_name("source", source or secrets.token_hex(8))
        self.progress: dict[str, Progress] = {}
        """Each die's latest receipt."""
        self._models = models
        self._on_trouble, self._trouble = on_trouble, ""
        self._numbers: dict[str, int] = {}
        self._outstanding: dict[str, _Outstanding] = {}
        self._count = 0
        self._link: Link | None = None
        self._worker_online = True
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
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, _: BaseException | None, __: TracebackType | None
    ) -> None:
        try:
            if kind is None:
                await self.flush()
        finally:
            await stop([self._task])

    async def throw(
        self, die: str, faces: object, *, model: Model | None = None, time: float | None = None
    ) -> None:
        """Send one face, or several. Waits only while too many messages lack a receipt."""
        thrown = listed(faces)
        if model := model or next(iter(self._models), None):
            model.symbols(thrown)
        if len(thrown) > MAX_THROWS:
            raise InputError(f"that is past the limit of {MAX_THROWS:,} throws in a message.")
        if thrown:
            await self._send(die, {"faces": thrown}, len(thrown), model, time)

    async def observe(
        self,
        die: str,
        evidence: Mapping[str, object],
        *,
        model: Model | None = None,
        time: float | None = None,
    ) -> None:
        """Send one reading of evidence."""
        if model := model or next(iter(self._models), None):
            model.reading_symbols(evidence)
        await self._send(die, {"evidence": dict(evidence)}, 1, model, time)

    async def confirmed(self, die: str) -> Progress:
        """Wait until all of the die's throws are committed, and say where it stands."""
        await self._until(lambda: die not in self._outstanding)
        if die not in self.progress:
            raise InputError(f"no throw of {shown(die)} has been sent.")
        return self.progress[die]

    async def flush(self) -> None:
        """Wait until every throw is committed."""
        await self._until(lambda: not self._outstanding)

    async def _send(
        self, die: str, body: dict[str, Any], size: int, model: Model | None, when: float | None
    ) -> None:
        die = checked_name("die", die)
        if len(msgspec.json.encode(body)) > MAX_BYTES - 4096:
            raise InputError("that is past the limit of 1 MiB for a message. Send fewer throws.")
        await self._until(lambda: self._has_room(die))
        seq = self._numbers.get(die, 0) + 1
        self._numbers[die] = last = seq + size - 1
        message = {"die": die, **body, "source": self.source, "seq": seq}
        if model:
            message["model"] = model.name
        if when is not None:
            message["time"] = when
        if die not in self._outstanding:
            self._outstanding[die] = _Outstanding()
        self._outstanding[die].messages.append((last, message))
        self._count += 1
        self._publish(message)
        if self._count % 64 == 1:
            await asyncio.sleep(0)  # Lets the link write, even if the caller never waits.

    def _has_room(self, die: str) -> bool:
        own = self._outstanding.get(die)
        return self._count < WINDOW and (own is None or len(own.messages) < MAX_GAPS)

    async def _until(self, ready: Callable[[], bool]) -> None:
        while True:
            if self._task.done():
                self._task.result()
            if ready():
                return
            self._stirred.clear()
            await self._stirred.wait()

    def _publish(self, message: dict[str, Any]) -> None:
        if self._link:
            self._link.send(Publication(self.broker.topics("throws"), msgspec.json.encode(message)))

    def _complain(self, trouble: str) -> None:
        if trouble != self._trouble:
            self._trouble = trouble
            self._on_trouble(trouble)

    async def _session(self) -> None:
        topics = self.broker.topics
        async with connect(self.broker) as link:
            await link.listen([topics("receipts", self.source), topics("status")])
            self._link, self._worker_online = link, True
            try:
                self._resend(self._outstanding)
                await first(self._read(link), self._resend_overdue())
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
        self._trouble = ""
        for die, progress in receipt.dice.items():
            if progress.error:
                raise ServiceError(f"the worker refused throws of {shown(die)}: {progress.error}")
            own = self._outstanding.get(die)
            if own is None:
                continue
            self.progress[die] = progress
            while own.messages and own.messages[0][0] <= progress.seq:
                own.messages.popleft()
                own.patience, own.since = FIRST_RESEND, time.monotonic()
                self._count -= 1
            if not own.messages:
                del self._outstanding[die]

    async def _resend_overdue(self) -> None:
        while True:
            await asyncio.sleep(0.25)
            now = time.monotonic()
            late = [die for die, own in self._outstanding.items() if now > own.since + own.patience]
            if self._worker_online:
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
