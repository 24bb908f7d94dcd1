"""`/v1`: the bus's throws and requests, over HTTP."""

import asyncio
import bisect
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import msgspec
from aiohttp import web

from deciban.engine.delivery import MAX_FAULTS, Delivery, Excerpt, Origin
from deciban.errors import InputError, ServiceError, shown
from deciban.inference.reports import Report
from deciban.protocol import openapi
from deciban.protocol.checks import checked_name
from deciban.protocol.commands import Command, Reset
from deciban.protocol.messages import (
    MAX_BYTES,
    TOO_LARGE,
    DiceReply,
    DiceRequest,
    FlaggerRequest,
    GateReply,
    GateRequest,
    Refused,
    ShortlistRequest,
    ThrowsReply,
)
from deciban.protocol.parser import commands_in, converted, decode
from deciban.protocol.router import Asked, checked_request
from deciban.tracking.outcome import Outcome, Refusal
from deciban.web.replies import body_of, fields_of, json_reply
from deciban.worker.answers import gate_reply, reply_to
from deciban.worker.core import Core

MOST_THROWS = 50_000
"""No further request joins a commit that has so many."""


@dataclass
class Order:
    """One request's commands, and what became of them."""

    origin: Origin
    commands: Sequence[Command]
    errors: Sequence[InputError] = ()
    refusals: list[Refusal] = field(default_factory=list)
    reset: bytes | None = None
    reports: dict[str, Report] = field(default_factory=dict)
    """Of all the dice in its commit."""
    arrived: float = field(default_factory=time.monotonic)


class Pool:
    """Requests that come while a commit is under way share the next one."""

    def __init__(self, worker: Core) -> None:
        self._worker = worker
        self._waiting: list[tuple[Order, asyncio.Future[None]]] = []
        self._wanted = asyncio.Event()

    async def fill(self, order: Order) -> None:
        """Once this is called the order goes through, even if its sender hangs up."""
        self._waiting.append((order, done := asyncio.get_running_loop().create_future()))
        self._wanted.set()
        await done

    async def run(self) -> None:
        while await self._wanted.wait():
            await asyncio.sleep(0)  # Others that have been read already.
            size = count = 0
            for order, _ in self._waiting:
                if size < MOST_THROWS:
                    size, count = size + len(order.origin.payload) // 8 + 1, count + 1
            taken, self._waiting = self._waiting[:count], self._waiting[count:]
            if not self._waiting:
                self._wanted.clear()
            trouble = None
            try:
                await self._commit([order for order, _ in taken])
            except ServiceError as error:
                trouble = error
            for _, done in taken:
                if not done.done():
                    done.set_exception(trouble) if trouble else done.set_result(None)

    async def _commit(self, orders: list[Order]) -> None:
        delivery, firsts = Delivery(arrived=orders[0].arrived), []
        for order in orders:
            firsts.append(len(delivery.commands))
            delivery.commands += order.commands
            delivery.origins += [order.origin] * len(order.commands)
            for error in order.errors:
                delivery.refuse(order.origin, error)
        outcome = await self._worker.submit(delivery)
        for refusal in outcome.refusals:
            orders[bisect.bisect(firsts, refusal.command) - 1].refusals.append(refusal)
        for command, reply in outcome.resets.items():
            orders[bisect.bisect(firsts, command) - 1].reset = reply
        dice = list(dict.fromkeys(each.die for each in delivery.commands))
        reports: dict[str, Report] = {}
        for start in range(0, len(dice), 1_000):
            if start:
                await asyncio.sleep(0)
            page = await self._worker.engine.queries.reports(dice[start : start + 1_000])
            reports |= {report.die: report for report in page}
        for order in orders:
            order.reports = reports


class Api:
    def __init__(self, worker: Core) -> None:
        self.pool, self._queries, self._puller = Pool(worker), worker.engine.queries, worker.puller

    def routes(self) -> list[web.RouteDef]:
        handlers: dict[str, Callable[[web.Request], Awaitable[web.Response]]] = {
            "throws": self._throws,
            "dieThrows": self._throws,
            "dice": self._dice,
            "get": self._get,
            "reset": partial(self._act, "reset"),
            "close": partial(self._act, "close"),
            "retract": partial(self._act, "retract"),
            "history": self._history,
            "shortlist": self._shortlist,
            "gate": self._gate,
            "startGate": self._start_gate,
            "flaggerPromote": partial(self._flagger, "pass"),
            "flaggerRollback": partial(self._flagger, "fail"),
            "openapi": self._openapi,
        }
        return [
            web.route(each.method, each.path.replace("{die}", "{die:[^/]+}"), handlers[name])
            for name, each in openapi.ROUTES.items()
        ]

    async def _throws(self, request: web.Request) -> web.Response:
        try:
            payload, die = await body_of(request), request.match_info.get("die")
        except web.HTTPRequestEntityTooLarge:
            await self.pool.fill(Order(origin_of(request, b""), [], [InputError(TOO_LARGE)]))
            raise
        try:
            found = commands_in(payload, die and checked_name("die", die))
        except InputError as error:
            found = [error]
        throws = [each for each in found if isinstance(each, Command)]
        errors = [each for each in found if isinstance(each, InputError)]
        await self.pool.fill(order := Order(origin_of(request, payload), throws, errors))
        dice = dict.fromkeys(each.die for each in throws)
        reply = ThrowsReply(
            reports=[order.reports[name] for name in dice if name in order.reports],
            errors=[*map(str, errors), *(each.reason for each in order.refusals)][:MAX_FAULTS],
        )
        refused = sum(each.throws for each in order.refusals)
        return json_reply(reply, 200 if refused < sum(each.size for each in throws) else 400)

    async def _act(self, verb: str, request: web.Request) -> web.Response:
        payload = await body_of(request)
        fields, die = decode(payload or b"{}"), request.match_info["die"]
        if not isinstance(fields, dict) or str(fields.get("die", die)) != die:
            raise InputError(f'the body is for the die {shown(die)}, such as {{"forget": true}}.')
        asked = _asked(
            verb, fields_of(request, *["forget"] * (verb == "reset")) | fields | {"die": die}
        )
        action = asked.action()
        assert action is not None
        await self.pool.fill(order := Order(origin_of(request, payload), [action]))
        asked.command = 0
        return await self._answer(asked, Outcome(resets={0: order.reset or b""}))

    async def _get(self, request: web.Request) -> web.Response:
        fields = fields_of(request, "definition") | {"die": request.match_info["die"]}
        return await self._answer(_asked("get", fields))

    async def _history(self, request: web.Request) -> web.Response:
        names = "after", "die", "since", "until", "flagged", "alerts"
        return await self._answer(_asked("history", fields_of(request, *names)))

    async def _dice(self, request: web.Request) -> web.Response:
        fields = fields_of(request, "limit", "page")
        asked = converted(fields, DiceRequest)
        names, page = await self._queries.names(asked.page, asked.limit)
        return json_reply(DiceReply(dice=await self._queries.reports(names), next=page))

    async def _shortlist(self, request: web.Request) -> web.Response:
        asked = converted(fields_of(request, "fdr"), ShortlistRequest)
        names, reports = await self._queries.shortlist(asked.fdr), list[Report]()
        for start in range(0, len(names), 200):
            reports += await self._queries.reports(names[start : start + 200], detailed=True)
            await asyncio.sleep(0)
        return json_reply(reports)

    async def _gate(self, request: web.Request) -> web.Response:
        dice = request.query.getall("die", [])
        fields = fields_of(request, "revision", lists=["die"]) | {"dice": dice}
        return json_reply(await self._gated(fields, None))

    async def _start_gate(self, request: web.Request) -> web.Response:
        fields = object_in(payload := await body_of(request), '{"dice": ["api"], "revision": "v2"}')
        if unknown := fields.keys() - GateRequest.__struct_fields__:  # Such as a mistyped revision.
            raise InputError(f"{shown(min(unknown))} is unknown. This takes dice and revision.")
        return json_reply(await self._gated(fields, origin_of(request, payload)))

    async def _flagger(self, wanted: str, request: web.Request) -> web.Response:
        """Only the status counts. Flagger would try a 5xx again."""
        fields = object_in(payload := await body_of(request), "the one that Flagger sends")
        hook = converted(fields, FlaggerRequest)
        dice = [each.strip() for each in hook.metadata.get("dice", "").split(",") if each.strip()]
        if not dice:
            raise InputError("`metadata.dice` is missing. Give the dice, between commas.")
        reply = await self._gated(
            {"dice": dice, "revision": hook.checksum}, origin_of(request, payload)
        )
        return web.Response(text=reply.text, status=200 if reply.status == wanted else 412)

    async def _gated(self, fields: dict[str, Any], starter: Origin | None) -> GateReply:
        """With a `starter`, the dice that are not yet the revision's start a round for it."""
        asked = _asked("gate", fields).request
        assert isinstance(asked, GateRequest)
        reply = await gate_reply(asked, self._queries, self._puller)
        others = [str(die) for die in asked.dice if die not in reply.rounds]
        if starter and others and asked.revision is not None:
            reset = Reset(revision=str(asked.revision))
            await self.pool.fill(Order(starter, [Command(die, reset) for die in others]))
            reply = await gate_reply(asked, self._queries, self._puller)
        reply.transaction = asked.transaction
        return reply

    async def _openapi(self, _: web.Request) -> web.Response:
        return json_reply(openapi.document())

    async def _answer(self, asked: Asked, outcome: Outcome | None = None) -> web.Response:
        reply = await reply_to(asked, self._queries, self._puller, outcome or Outcome(), MAX_BYTES)
        echoing = msgspec.structs.replace(reply, transaction=asked.request.transaction)
        return json_reply(echoing, 404 if isinstance(reply, Refused) else 200)


def object_in(payload: bytes, example: str) -> dict[str, Any]:
    if not isinstance(fields := decode(payload or b"{}"), dict):
        raise InputError(f"the body must be a JSON object, such as {example}.")
    return fields


def _asked(verb: str, fields: dict[str, Any]) -> Asked:
    fields = {name: value for name, value in fields.items() if value is not None}
    return Asked(verb, checked_request(verb, fields))


def origin_of(request: web.Request, payload: bytes) -> Excerpt:
    return Excerpt(request.rel_url.raw_path.encode(errors="replace"), payload)
