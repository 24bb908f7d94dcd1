"""A running worker, as the commands ask it: through its broker, or at its URL."""

import asyncio
import os
import secrets
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any
from urllib.parse import quote, unquote, urlencode, urlsplit

import click
import msgspec
from click.core import ParameterSource

from deciban.bus.broker import Broker
from deciban.bus.client import requests
from deciban.bus.client.consumer import Consumer
from deciban.errors import InputError, ServiceError
from deciban.inference.models.model import Model
from deciban.inference.reports import Event, Report
from deciban.present.terminal import say
from deciban.protocol.checks import checked_name
from deciban.protocol.events import Wanted, event_in
from deciban.protocol.messages import GateReply, HistoryRequest
from deciban.worker.outbound import TIMEOUT, http_client, is_http_url, proxy_for

Reply = dict[str, Any]
Listed = tuple[list[Report], dict[str, Model]]
"""With their models, by digest."""


class Remote(ABC):
    """A request that is refused raises InputError, and one with no answer ServiceError."""

    @abstractmethod
    async def reports(self, dice: Sequence[str]) -> Listed: ...

    @abstractmethod
    async def act(self, verb: str, die: str, **fields: object) -> Reply: ...

    @abstractmethod
    async def shortlist(self, fdr: float) -> list[str]: ...

    @abstractmethod
    async def gate(
        self, dice: Sequence[str], revision: str | None, *, starts: bool
    ) -> GateReply: ...

    @abstractmethod
    async def _history(self, asked: HistoryRequest) -> Reply: ...

    @abstractmethod
    def _follow(self, asked: HistoryRequest, log: str) -> AsyncIterator[list[Event]]: ...

    def page_of_gate(self, dice: Sequence[str], revision: str | None) -> str | None:
        """Its address, if that is known."""
        return None

    async def events(self, asked: HistoryRequest, *, follow: bool) -> AsyncIterator[list[Event]]:
        """Some at a time, in order."""
        while True:
            page = await self._history(asked)
            if not asked.after and page["first"] > 1:
                say(f"The first {page['first'] - 1:,} events have been pruned.")
            yield _events_in(page)
            asked = msgspec.structs.replace(asked, after=page["through"])
            if not page["more"]:
                break
        if follow:
            async for events in self._follow(asked, page["log"]):
                yield events


class OnTheBus(Remote):
    def __init__(self, broker: Broker) -> None:
        self._broker = broker

    async def reports(self, dice: Sequence[str]) -> Listed:
        return await requests.reports_from(self._broker, dice, say)

    async def act(self, verb: str, die: str, **fields: object) -> Reply:
        return await requests.act(self._broker, verb, die, say, **fields)

    async def shortlist(self, fdr: float) -> list[str]:
        reply = await requests.request(self._broker, "shortlist", say=say, fdr=fdr)
        if len(reply["dice"]) < reply["total"]:
            say(f"The list has {reply['total']:,}. Only the first fit in a message; try --url.")
        return list(reply["dice"])

    async def gate(self, dice: Sequence[str], revision: str | None, *, starts: bool) -> GateReply:
        reply = await requests.request(self._broker, "gate", say=say, dice=dice, revision=revision)
        others = [die for die in dice if die not in reply["rounds"]]
        if not (starts and others and revision is not None):
            return msgspec.convert(reply, GateReply)
        for die in others:
            await self.act("reset", die, revision=revision)
        return await self.gate(dice, revision, starts=False)

    async def _history(self, asked: HistoryRequest) -> Reply:
        fields = msgspec.to_builtins(asked)
        return await requests.request(self._broker, "history", say=say, **fields)

    async def _follow(self, asked: HistoryRequest, log: str) -> AsyncIterator[list[Event]]:
        wanted = Wanted.by(asked)
        async with Consumer(self._broker, after=f"{log}-{asked.after}", on_trouble=say) as events:
            async for event in events:
                yield [event] if event in wanted else []


class OverHttp(Remote):
    def __init__(self, url: str) -> None:
        if not is_http_url(url) or (parts := urlsplit(url)).query:
            raise InputError(
                "--url must be that of a worker's page, such as http://localhost:8080."
            )
        self._url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
        token = (os.environ.get("DECIBAN_HTTP_TOKEN") or unquote(parts.password or "")).strip()
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}

    def page_of_gate(self, dice: Sequence[str], revision: str | None) -> str:
        fields = {"die": dice} | ({} if revision is None else {"revision": [revision]})
        return f"{self._url}/#gate&{urlencode(fields, doseq=True, quote_via=quote)}"

    async def reports(self, dice: Sequence[str]) -> Listed:
        paths = [f"dice/{quote(checked_name('die', die), safe='')}" for die in dice]
        return requests.with_models([await self._ask(each, {"definition": 1}) for each in paths])

    async def act(self, verb: str, die: str, **fields: object) -> Reply:
        path = f"dice/{quote(checked_name('die', die), safe='')}/{verb}"
        return dict(await self._ask(path, body={"transaction": secrets.token_hex(8), **fields}))

    async def shortlist(self, fdr: float) -> list[str]:
        return [each["die"] for each in await self._ask("shortlist", {"fdr": fdr})]

    async def gate(self, dice: Sequence[str], revision: str | None, *, starts: bool) -> GateReply:
        """Only starting a round needs the right to write."""
        reply = await self._ask("gate", {"die": dice, "revision": revision})
        if starts and revision is not None and set(dice) - set(reply["rounds"]):
            reply = await self._ask("gate", body={"dice": dice, "revision": revision})
        return msgspec.convert(reply, GateReply)

    async def _history(self, asked: HistoryRequest) -> Reply:
        return dict(await self._ask("history", msgspec.to_builtins(asked)))

    async def _follow(self, asked: HistoryRequest, log: str) -> AsyncIterator[list[Event]]:
        trouble = None
        while True:
            try:
                page, trouble = await self._history(asked), None
            except ServiceError as error:
                if trouble != (trouble := str(error)):
                    say(trouble)
            else:
                if page["log"] != log or page["first"] > asked.after + 1:
                    raise ServiceError(
                        "the worker's history has been replaced or pruned. Ask again."
                    )
                yield _events_in(page)
                asked = msgspec.structs.replace(asked, after=page["through"])
            await asyncio.sleep(0 if not trouble and page["more"] else 1)

    async def _ask(
        self, path: str, query: Mapping[str, object] | None = None, body: object = None
    ) -> Any:
        import aiohttp
        import yarl

        fields = {name: each for name, each in (query or {}).items() if each is not None}
        text = urlencode(fields, doseq=True, quote_via=quote)
        url = yarl.URL(f"{yarl.URL(self._url)}".rstrip("/") + f"/v1/{path}?{text}", encoded=True)
        try:
            async with (
                http_client() as session,
                session.request(
                    "GET" if body is None else "POST",
                    url,
                    json=body,
                    headers=self._headers,
                    allow_redirects=False,
                    proxy=proxy_for(self._url),
                    timeout=aiohttp.ClientTimeout(total=3 * TIMEOUT),
                ) as reply,
            ):
                status, answer = reply.status, await reply.read()
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise ServiceError(
                f"no worker answered at {self._url} ({type(error).__name__}). "
                "Start one with `deciban serve --http PORT`."
            ) from None
        return self._checked(status, answer)

    def _checked(self, status: int, answer: bytes) -> Any:
        try:
            decoded = msgspec.json.decode(answer)
            if status == 200:
                return decoded
            reason = str(decoded["error"])
        except (msgspec.DecodeError, KeyError, TypeError):
            raise ServiceError(
                f"{self._url} answered {status}, and not as a worker does."
            ) from None
        if status == 401:
            raise InputError(f"{self._url} needs its token. Set DECIBAN_HTTP_TOKEN.")
        raise InputError(reason) if status < 500 else ServiceError(reason)


def remote(url: str | None, broker: str | None, link: Mapping[str, Any]) -> Remote:
    """A flag beats a variable."""
    source = click.get_current_context().get_parameter_source
    flags = {name for name in ("url", "broker") if source(name) is ParameterSource.COMMANDLINE}
    if len(flags) == 2:
        raise InputError("give --url or --broker, not both.")
    return OverHttp(url) if url and "broker" not in flags else OnTheBus(Broker.at(broker, **link))


def _events_in(page: Reply) -> list[Event]:
    return [event_in(msgspec.json.encode(each)) for each in page["events"]]
