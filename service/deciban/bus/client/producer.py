"""Sends throws so that each counts exactly once, whatever crashes on the way."""

import asyncio
import secrets
import threading
from collections.abc import Callable, Coroutine, Mapping
from types import TracebackType
from typing import Any, Self, TypeVar

from deciban.bus.broker import Broker
from deciban.bus.client.requests import act, reports_from
from deciban.bus.client.sender import Sender
from deciban.inference.models.model import Model
from deciban.inference.reports import Report
from deciban.protocol.checks import MAX_NAME, checked_name, counts_in, exposure_in, faces_in
from deciban.protocol.commands import Command, Counts, Faces, Reading, Values
from deciban.protocol.messages import Progress
from deciban.words import counted

T = TypeVar("T")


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

    The connection has a thread of its own, so the caller may block between throws. `source` names
    the rig in the journal. Each run adds a suffix to it, since each numbers its throws from 1.

    If the worker refuses a throw, that die's next call raises ServiceError, or else `flush` does.
    """

    def __init__(
        self,
        broker: Broker | str | None = None,
        *models: Model,
        source: str | None = None,
        on_trouble: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.broker = broker if isinstance(broker, Broker) else Broker.at(broker)
        self._stem = f"{checked_name('source', source)[: MAX_NAME - 17]}/" if source else ""
        self._models, self._on_trouble = models, on_trouble

    async def __aenter__(self) -> Self:
        home = asyncio.get_running_loop()

        def tell(trouble: str) -> None:
            home.call_soon_threadsafe(self._on_trouble, trouble)

        self.source = self._stem + secrets.token_hex(8)
        self._sender = Sender(self.broker, *self._models, source=self.source, on_trouble=tell)
        self._loop = asyncio.SelectorEventLoop()
        self._left = asyncio.Event()
        threading.Thread(target=self._keep_connection, name="deciban", daemon=True).start()
        try:
            await self._in_thread(self._sender.__aenter__())
        except BaseException:
            self._loop.call_soon_threadsafe(self._left.set)
            raise
        return self

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        try:
            await self._in_thread(self._sender.__aexit__(kind, error, traceback))
        except BaseException as leaving:
            error = leaving
            raise
        finally:
            if error and (count := self._sender.unconfirmed):
                throws = counted(count, "throw")
                error.add_note(f"deciban: no receipt has come for {throws}, which may not count.")
            self._loop.call_soon_threadsafe(self._left.set)

    async def throw(
        self,
        die: str,
        faces: object,
        *,
        model: Model | None = None,
        time: float | None = None,
        arm: object = None,
        exposure: float | None = None,
    ) -> None:
        """Send one face or number, or several. Waits while too many messages lack a receipt."""
        if thrown := faces_in(faces):
            what = Faces(thrown) if exposure is None else Values(thrown, exposure_in(exposure))
            await self._send(self._sender.send(Command(die, what, time=time, arm=arm), model))

    async def observe(
        self,
        die: str,
        evidence: Mapping[str, object],
        *,
        model: Model | None = None,
        time: float | None = None,
    ) -> None:
        """Send one reading of evidence."""
        reading = Command(die, Reading(dict(evidence)), time=time)
        await self._send(self._sender.send(reading, model))

    async def tally(
        self,
        die: str,
        counts: Mapping[Any, int],
        *,
        model: Model | None = None,
        time: float | None = None,
        arm: object = None,
    ) -> None:
        """Send how often each face came up, as a block in no order."""
        block = Command(die, Counts(counts_in(counts)), time=time, arm=arm)
        await self._send(self._sender.send(block, model))

    async def close(self, die: str) -> Report:
        """No more of the die's throws will come: judge what waits, and end its round."""
        await self.confirmed(die)
        await self._in_thread(act(self.broker, "close", die, lambda _: None))
        [report], _ = await self._in_thread(reports_from(self.broker, [die], lambda _: None))
        return report

    async def confirmed(self, die: str) -> Progress:
        """Wait until all of the die's throws are committed, and say where it stands."""
        return await self._in_thread(self._sender.confirmed(die))

    async def flush(self) -> None:
        """Wait until every throw is committed."""
        await self._in_thread(self._sender.flush())

    async def _send(self, sending: Coroutine[Any, Any, None]) -> None:
        async def onto_the_wire() -> None:
            await sending
            await self._sender.written()

        await self._in_thread(onto_the_wire())

    async def _in_thread(self, call: Coroutine[Any, Any, T]) -> T:
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(call, self._loop))

    def _keep_connection(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._left.wait())
