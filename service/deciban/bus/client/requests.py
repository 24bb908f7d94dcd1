"""Asking a running worker a question."""

import asyncio
import contextlib
import itertools
import secrets
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from typing import Any

import msgspec

from deciban.bus.broker import Broker
from deciban.bus.connection import connect
from deciban.bus.dispatch import Publication
from deciban.bus.link import Link
from deciban.errors import InputError, ServiceError
from deciban.inference.models.catalogue import Catalogue
from deciban.inference.models.model import Model
from deciban.inference.reports import Report
from deciban.protocol.checks import checked_name

PATIENCE, AGAIN = 10.0, 2.0
CATCHING_UP = "The worker is catching up on a backlog. Waiting for it."

Say = Callable[[str], None]


def _quiet(_: str) -> None:
    pass


async def request(
    broker: Broker, verb: str, *, say: Say = _quiet, **fields: object
) -> dict[str, Any]:
    """The worker's reply to one request. `say` is told if that will take a while."""
    [reply] = await request_each(broker, verb, [fields], say)
    return reply


async def request_each(
    broker: Broker, verb: str, requests: Iterable[Mapping[str, object]], say: Say = _quiet
) -> list[dict[str, Any]]:
    """The worker's replies, in order. An error in any of them is raised."""
    async with asking(broker, verb, say) as ask:
        replies = [await ask(fields) for fields in requests]
    for reply in replies:
        if "error" in reply:
            raise InputError(reply["error"])
    return replies


@contextlib.asynccontextmanager
async def asking(broker: Broker, verb: str, say: Say) -> AsyncIterator["Ask"]:
    async with connect(broker) as link:
        await link.listen([broker.topics("response", verb)])
        yield Ask(link, verb, say)


class Ask:
    """Gives the reply to a request, error and all. A worker that is catching up is waited for."""

    def __init__(self, link: Link, verb: str, say: Say) -> None:
        self._link, self._topics, self._verb, self._say = link, link.broker.topics, verb, say
        self._hears_pings = verb == "ping"

    async def __call__(self, fields: Mapping[str, object]) -> dict[str, Any]:
        transaction = str(fields.get("transaction", secrets.token_hex(8)))
        payload = msgspec.json.encode({**fields, "transaction": transaction})
        asked = Publication(self._topics("request", self._verb), payload)
        waited, behind = 0.0, False
        while waited < PATIENCE:
            if not behind and (refused := await self._link.deliver([asked])):
                raise ServiceError(
                    f"the broker at {self._link.broker} refused a request on {asked.topic}: "
                    f"{refused[asked]}. Give this user access to it."
                )
            behind, waited = False, waited + AGAIN
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(AGAIN):
                    while True:
                        for reply in await self._replies():
                            if reply.pop("transaction", None) == transaction:
                                return reply
                            behind |= reply.get("catching_up") is True
            if behind:
                self._say(CATCHING_UP)
                waited, self._say = 0.0, _quiet
            await self._ping()
        raise ServiceError(
            f"no worker answered on {self._link.broker} under the prefix {self._topics.prefix}. "
            "Start one with `deciban serve --model MODEL`, or check `deciban cluster status`."
        )

    async def _ping(self) -> None:
        if not self._hears_pings:
            self._hears_pings = True
            with contextlib.suppress(ServiceError):  # This user may be allowed only its own verb.
                await self._link.listen([self._topics("response", "ping")])
        self._link.send(Publication(self._topics("request", "ping"), b"{}"))

    async def _replies(self) -> list[dict[str, Any]]:
        messages, replies = await self._link.take(), []
        self._link.acknowledge(messages)
        for message in messages:
            with contextlib.suppress(msgspec.DecodeError, RecursionError):
                replies.append(msgspec.json.decode(message.payload, type=dict[str, Any]))
        return replies


async def reports_from(
    broker: Broker, dice: Iterable[str], say: Say
) -> tuple[list[Report], dict[str, Model]]:
    """The worker's reports of some dice, and their models by digest."""
    asked = [{"die": checked_name("die", die), "definition": True} for die in dice]
    return with_models(await request_each(broker, "get", asked, say))


def with_models(replies: list[dict[str, Any]]) -> tuple[list[Report], dict[str, Model]]:
    latest = {reply["model_digest"]: reply for reply in replies}
    models = {key: Model(each["model"], each["definition"], key) for key, each in latest.items()}
    return msgspec.convert(replies, list[Report]), models


async def act(broker: Broker, verb: str, die: str, say: Say, **fields: object) -> dict[str, Any]:
    """Reset or close a die, and give the reply.

    Without a worker, the broker would keep the reset and spring it on the next one. And some
    brokers let a new message overtake a backlog, whose throws would then go to the new round.
    """
    die = checked_name("die", die)
    async with asking(broker, "ping", say) as ping:
        for tries in itertools.count():
            if not (await ping({})).get("resuming"):
                break
            if tries == 5:
                say(CATCHING_UP)
            await asyncio.sleep(0.2)
    return await request(broker, verb, say=say, die=die, **fields)


async def check_models(broker: Broker, models: Iterable[Model]) -> None:
    """Make sure that a worker is there, and that it means the same by these models' names."""
    reply = await request(broker, "ping")
    served, presets = reply["models"], Catalogue((), reply.get("overrides"))
    for model in models:
        digest = served.get(model.name) or ((preset := presets.find(model.name)) and preset.digest)
        if not digest:
            raise InputError(
                f"the worker does not serve the model {model.name}; it has {', '.join(served)}. "
                "Give it the same --model."
            )
        if digest != model.digest:
            raise InputError(
                f"the worker defines the model {model.name} differently. "
                "Give both the same file, and the same overrides."
            )


async def another_worker(broker: Broker, *, is_prompt: bool) -> bool:
    """Whether a worker is alive under this prefix. Asks with no will, so as to disturb nobody.

    A broker `is_prompt` if it gives a new subscriber the retained status at once.
    """
    topics = broker.topics
    status = topics("status").encode()
    async with connect(broker) as link:
        await link.listen([topics("status"), topics("metrics"), topics("response", "ping")])
        link.send(Publication(topics("request", "ping"), b"{}"))
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(0.25 if is_prompt else 2.5) as wait:
                while True:
                    for message in await link.take():
                        if message.topic == status:
                            pause = 2.5 if message.payload == b"online" else 0
                            wait.reschedule(asyncio.get_running_loop().time() + pause)
                        elif not message.retained:
                            return True
    return False
