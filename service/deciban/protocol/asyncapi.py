"""The bus as an AsyncAPI 3 document: `python -m deciban.protocol.asyncapi > docs/asyncapi.json`."""

import json
import re
from importlib.metadata import version
from typing import Any, Literal, NamedTuple

import msgspec

from deciban.inference.reports import Alert, Report
from deciban.protocol import messages
from deciban.protocol.messages import Fault, Metrics, Owner, Receipt

Json = dict[str, Any]


class Channel(NamedTuple):
    """A topic under the prefix. `action` is what the worker does with it."""

    address: str
    action: Literal["send", "receive"]
    summary: str
    messages: tuple[str, ...]
    qos: int = 1
    retain: bool = False


_Bare = str | float | bool | messages.ThrowMessage
MESSAGES: dict[str, Any] = {
    "throws": messages.ThrowMessage | list[messages.ThrowMessage],
    "dieThrows": _Bare | list[_Bare],
    "report": Report,
    "alert": Alert,
    "metrics": Metrics,
    "status": messages.Status,
    "error": Fault,
    "receipt": Receipt,
    "owner": Owner,
    "pingRequest": messages.Exchange,
    "pingReply": messages.PingReply,
    "getRequest": messages.GetRequest,
    "getReply": messages.GetReply,
    "historyRequest": messages.HistoryRequest,
    "historyReply": messages.HistoryReply,
    "shortlistRequest": messages.ShortlistRequest,
    "shortlistReply": messages.ShortlistReply,
    "gateRequest": messages.GateRequest,
    "gateReply": messages.GateReply,
    "resetRequest": messages.ResetRequest,
    "resetReply": messages.ResetReply,
    "closeRequest": messages.CloseRequest,
    "closeReply": messages.CloseReply,
    "retractRequest": messages.RetractRequest,
    "retractReply": messages.CloseReply,
    "refused": messages.Refused,
}

_VERBS = {
    "ping": "Asks for the version, the log and the served models.",
    "get": "Asks for a die's report.",
    "history": "Asks for past decisions and alerts, to fill a gap in their numbers.",
    "shortlist": "Asks which of all the dice are off.",
    "gate": "Asks whether a release may go on.",
    "reset": "Starts a die's next round, or removes the die.",
    "close": "Judges what waits, and ends a die's round.",
    "retract": "Takes back one of a die's latest throws.",
}

CHANNELS = {
    "throws": Channel("throws", "receive", "Throws, each naming its die.", ("throws",)),
    "dieThrows": Channel(
        "throws/{die}", "receive", "Throws of one die. A bare face is enough.", ("dieThrows",)
    ),
    "decisions": Channel(
        "decisions/{die}",
        "send",
        "The report at the deciding throw; drop repeats by `id`. An empty payload follows a reset.",
        ("report", "cleared"),
        retain=True,
    ),
    "dice": Channel("dice/{die}", "send", "The latest report; rate-limited.", ("report",), qos=0),
    "alerts": Channel("alerts/{die}", "send", "A die is not what its round assumes.", ("alert",)),
    "metrics": Channel("metrics", "send", "Once a second.", ("metrics",), qos=0, retain=True),
    "status": Channel("status", "send", "`offline` is also the will.", ("status",), retain=True),
    "errors": Channel("errors", "send", "Refused input; rate-limited.", ("error",)),
    "receipts": Channel("receipts/{source}", "send", "Follows each commit.", ("receipt",)),
    "owner": Channel(
        "markers/owner", "send", "Which state serves the prefix.", ("owner",), retain=True
    ),
    **{
        f"{verb}Request": Channel(f"request/{verb}", "receive", summary, (f"{verb}Request",))
        for verb, summary in _VERBS.items()
    },
    **{
        f"{verb}Reply": Channel(
            f"response/{verb}", "send", f"The reply to {verb}.", (f"{verb}Reply", "refused")
        )
        for verb in _VERBS
    },
}

_PARAMETERS = {
    "prefix": {"description": "The worker's --prefix.", "default": "deciban"},
    "die": {"description": "The die's id, percent-encoded."},
    "source": {"description": "The sender's `source`, percent-encoded."},
}


def document() -> Json:
    payloads, schemas = msgspec.json.schema_components(
        MESSAGES.values(), ref_template=messages.SCHEMA
    )
    described: Json = {
        name: {"payload": payload} for name, payload in zip(MESSAGES, payloads, strict=True)
    }
    described["status"]["contentType"] = "text/plain"
    described["cleared"] = {"contentType": "text/plain", "payload": {"type": "string", "const": ""}}
    return {
        "asyncapi": "3.0.0",
        "info": {
            "title": "deciban",
            "version": version("deciban"),
            "description": "Throws in, decisions out. `send` and `receive` are the worker's. "
            "What else it sends under `markers`, and on topics ending in `$sample`, is its own.",
            "license": {"name": "MIT"},
        },
        "defaultContentType": "application/json",
        "servers": {
            "broker": {"host": "localhost:1883", "protocol": "mqtt", "protocolVersion": "5"}
        },
        "channels": {name: _channel(channel) for name, channel in CHANNELS.items()},
        "operations": {name: _operation(name, channel) for name, channel in CHANNELS.items()},
        "components": {
            "parameters": _PARAMETERS,
            "messages": described,
            "schemas": {name: without_nulls(schema) for name, schema in schemas.items()},
        },
    }


def _channel(channel: Channel) -> Json:
    address = f"{{prefix}}/{channel.address}"
    parameters = re.findall(r"{(\w+)}", address)
    return {
        "address": address,
        "parameters": {name: {"$ref": f"#/components/parameters/{name}"} for name in parameters},
        "messages": {name: {"$ref": f"#/components/messages/{name}"} for name in channel.messages},
    }


def _operation(name: str, channel: Channel) -> Json:
    operation = {
        "action": channel.action,
        "summary": channel.summary,
        "channel": {"$ref": f"#/channels/{name}"},
        "bindings": {"mqtt": {"qos": channel.qos, "retain": channel.retain}},
    }
    if name.endswith("Request"):
        operation["reply"] = {"channel": {"$ref": f"#/channels/{name.replace('Request', 'Reply')}"}}
    return operation


def without_nulls(schema: Json) -> Json:
    """A field that is None is left out of its message, so it is never null."""
    for field in schema["properties"].values():
        if field.get("default", ...) is None:
            del field["default"]
            kinds = [kind for kind in field.pop("anyOf") if kind != {"type": "null"}]
            field.update(kinds[0] if len(kinds) == 1 else {"anyOf": kinds})
    return schema


if __name__ == "__main__":
    print(json.dumps(document(), indent=2))
