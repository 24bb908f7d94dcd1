"""The HTTP routes, and their OpenAPI 3.1 document, made from the message types."""

import functools
from importlib.metadata import version
from typing import Any, NamedTuple

import msgspec

from deciban.inference.reports import Alert, Report
from deciban.protocol import messages
from deciban.protocol.asyncapi import MESSAGES, Json, without_nulls


class Route(NamedTuple):
    method: str
    path: str
    summary: str
    replies: dict[int, Any]
    body: Any = None
    query: tuple[Any, tuple[str, ...]] = (None, ())
    """A request's type, and those of its fields that the query takes."""


class ResetBody(messages.Exchange, kw_only=True):
    """Once for each die and `transaction`."""

    forget: bool = False
    revision: messages.Name | None = None


class RetractBody(messages.Exchange, kw_only=True):
    """Once for each die and `transaction`."""

    source: messages.Name
    seq: messages.Seq


class GateQuery(msgspec.Struct):
    die: list[str] = []
    revision: str | None = None


_FLAGGER = {200: str, 412: str}
_THROWN = {200: messages.ThrowsReply, 400: messages.ThrowsReply}
_FILTERS = "after", "die", "since", "until", "flagged", "alerts"
ROUTES = {
    "throws": Route(
        "POST", "/v1/throws", "Throws, each naming its die.", _THROWN, MESSAGES["throws"]
    ),
    "dieThrows": Route(
        "POST", "/v1/throws/{die}", "Throws of one die.", _THROWN, MESSAGES["dieThrows"]
    ),
    "dice": Route(
        "GET",
        "/v1/dice",
        "A page of all the dice.",
        {200: messages.DiceReply},
        query=(messages.DiceRequest, ("page", "limit")),
    ),
    "get": Route(
        "GET",
        "/v1/dice/{die}",
        "A die's detailed report.",
        {200: messages.GetReply},
        query=(messages.GetRequest, ("definition",)),
    ),
    "reset": Route(
        "POST",
        "/v1/dice/{die}/reset",
        "Starts the next round, or removes the die.",
        {200: messages.ResetReply},
        ResetBody,
    ),
    "close": Route(
        "POST",
        "/v1/dice/{die}/close",
        "Judges what waits, and ends the round.",
        {200: messages.CloseReply},
        messages.Exchange,
    ),
    "retract": Route(
        "POST",
        "/v1/dice/{die}/retract",
        "Takes back one of the round's last 100 throws.",
        {200: messages.CloseReply},
        RetractBody,
    ),
    "history": Route(
        "GET",
        "/v1/history",
        "A page of decisions and alerts.",
        {200: messages.HistoryReply},
        query=(messages.HistoryRequest, _FILTERS),
    ),
    "shortlist": Route(
        "GET",
        "/v1/shortlist",
        "The dice that are off, the strongest first.",
        {200: list[Report]},
        query=(messages.ShortlistRequest, ("fdr",)),
    ),
    "gate": Route(
        "GET",
        "/v1/gate",
        "Whether a release may go on. It starts nothing.",
        {200: messages.GateReply},
        query=(GateQuery, ("die", "revision")),
    ),
    "startGate": Route(
        "POST",
        "/v1/gate",
        "The same, after starting a round for the revision where there is none.",
        {200: messages.GateReply},
        messages.GateRequest,
    ),
    "flaggerPromote": Route(
        "POST", "/v1/flagger/promote", "200 only on pass.", _FLAGGER, messages.FlaggerRequest
    ),
    "flaggerRollback": Route(
        "POST", "/v1/flagger/rollback", "200 only on fail.", _FLAGGER, messages.FlaggerRequest
    ),
    "openapi": Route("GET", "/v1/openapi.json", "This document.", {200: dict[str, Any]}),
}

_MEANINGS = {
    200: "Done. Throws are on disk.",
    400: "The input is wrong, and nothing counted.",
    401: "The token is missing or wrong.",
    403: "Writing is off, or this comes from another site.",
    404: "There is no such die, or no such throw.",
    408: "The body took too long to arrive, and nothing counted.",
    412: "The gate has another status.",
    413: "The body is past the limit of 1 MiB.",
    503: "Not now. Throws may have counted: send them again only if they are numbered.",
}


@functools.cache
def document() -> Json:
    kinds = [messages.Refused, messages.Name, Report, Alert]
    for route in ROUTES.values():
        kinds += filter(None, (*route.replies.values(), route.body, route.query[0]))
    described, schemas = msgspec.json.schema_components(kinds, ref_template=messages.SCHEMA)
    by_kind = dict(zip(kinds, described, strict=True))
    schemas = {name: without_nulls(schema) for name, schema in schemas.items()}
    paths: dict[str, Json] = {route.path: {} for route in ROUTES.values()}
    for name, route in ROUTES.items():
        paths[route.path][route.method.lower()] = _operation(name, route, by_kind, schemas)
    return {
        "openapi": "3.1.0",
        "info": {"title": "deciban", "version": version("deciban"), "license": {"name": "MIT"}},
        "security": [{}, {"token": []}],
        "paths": paths,
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(name: str, route: Route, by_kind: dict[Any, Json], schemas: Json) -> Json:
    def content(kind: Any) -> Json:
        media = "text/plain" if kind is str else "application/json"
        return {"content": {media: {"schema": by_kind[kind]}}}

    kind, fields = route.query
    parameters: list[Json] = [
        {"name": each, "in": "query", "schema": schemas[kind.__name__]["properties"][each]}
        for each in fields
    ]
    if "{die}" in route.path:
        schema = by_kind[messages.Name]
        parameters.append({"name": "die", "in": "path", "required": True, "schema": schema})
    replies = {each: messages.Refused for each in _MEANINGS if each != 412} | route.replies
    operation = {
        "operationId": name,
        "summary": route.summary,
        "parameters": parameters,
        "responses": {
            str(status): {"description": _MEANINGS[status], **content(kind)}
            for status, kind in replies.items()
        },
    }
    return operation | ({"requestBody": content(route.body)} if route.body else {})
