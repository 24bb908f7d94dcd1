"""The replies to requests."""

from importlib.metadata import version
from itertools import accumulate
from typing import Any

import msgspec

from deciban.inference.errors import shown
from deciban.tracking.outcome import Outcome
from deciban.worker.engine import Engine
from deciban.worker.intake import Request

VERSION = version("deciban")
HISTORY_BYTES = 500_000


async def answer(request: Request, engine: Engine, outcome: Outcome) -> bytes:
    """Called after the commit of the batch that held the request."""
    reply = await _reply(request, engine, outcome)
    if request.transaction is not None:
        reply["transaction"] = request.transaction
    return msgspec.json.encode(reply)


async def _reply(request: Request, engine: Engine, outcome: Outcome) -> dict[str, Any]:
    if request.error:
        return {"error": request.error}
    if request.command is not None:
        return msgspec.json.decode(outcome.resets[request.command], type=dict[str, Any])
    if request.verb == "get":
        for report in await engine.reports([request.die], detailed=True):
            reply: dict[str, Any] = msgspec.to_builtins(report)
            if request.definition:
                reply["definition"] = (await engine.model(report.model_digest)).definition
            return reply
        return {"error": f"there is no die {shown(request.die)}."}
    if request.verb == "history":
        payloads, last = await engine.history(request.after)
        fit = sum(size <= HISTORY_BYTES for size in accumulate(map(len, payloads)))
        events = [msgspec.Raw(payload) for payload in payloads[: max(fit, 1)]]
        more = request.after + len(events) < last
        return {"log": engine.log, "events": events, "last": last, "more": more}
    models = {model.name: model.digest for model in engine.models}
    return {"version": VERSION, "log": engine.log, "models": models}
