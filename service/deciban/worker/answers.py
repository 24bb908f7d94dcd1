"""The replies to requests."""

from importlib.metadata import version
from itertools import accumulate
from typing import Any

import msgspec

from deciban.errors import shown
from deciban.tracking.outcome import Outcome
from deciban.worker.engine import Engine
from deciban.worker.intake import Request

VERSION = version("deciban")
ENVELOPE = 1_500
"""Bytes for all of a history's reply but its events, with the longest `transaction`."""


async def reply_to(request: Request, engine: Engine, outcome: Outcome, room: int) -> dict[str, Any]:
    """Called after the commit of the batch that held the request. A page fits `room` bytes."""
    if request.error:
        return {"error": request.error}
    if request.command is not None:
        return msgspec.json.decode(outcome.resets[request.command], type=dict[str, Any])
    if request.verb == "get":
        return await _report(request, engine, room)
    if request.verb == "history":
        history = await engine.history(request.after)
        events = _page(history.events, room - ENVELOPE)
        more = max(request.after, history.first - 1) + len(events) < history.last
        ends = {"first": history.first, "last": history.last}
        return {"log": engine.log, "events": events, **ends, "more": more}
    models = {model.name: model.digest for model in engine.models}
    behind = {"catching_up": True} if request.catching_up else {}
    return {"version": VERSION, "log": engine.log, "models": models, **behind}


def encoded(reply: dict[str, Any], request: Request) -> bytes:
    if (transaction := request.transaction) is not None:
        reply = reply | {"transaction": int(transaction) if request.huge else transaction}
    return msgspec.json.encode(reply)


async def _report(request: Request, engine: Engine, room: int) -> dict[str, Any]:
    for report in await engine.reports([request.die], detailed=True):
        reply: dict[str, Any] = msgspec.to_builtins(report)
        if request.definition:
            reply["definition"] = (await engine.model(report.model_digest)).definition
        if request.files:
            files = (await engine.files(request.die))[request.after :]
            left = room - ENVELOPE - len(msgspec.json.encode(reply))
            reply["files"] = _page([msgspec.json.encode(each) for each in files], left)
            reply["more"] = len(reply["files"]) < len(files)
        return reply
    return {"error": f"there is no die {shown(request.die)}."}


def _page(items: list[bytes], room: int) -> list[msgspec.Raw]:
    """As many of the first items as fit, and one in any case."""
    fit = sum(size <= room for size in accumulate(len(item) + 1 for item in items))
    return [msgspec.Raw(item) for item in items[: max(fit, 1)]]
