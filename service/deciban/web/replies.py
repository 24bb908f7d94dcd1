"""From a query to plain values, and from values and errors to JSON."""

import re
from typing import Any

import msgspec
from aiohttp import web

from deciban.errors import InputError, shown
from deciban.words import listed

_TEXTS = ("die", "page")
_WORDS = {"": True, "true": True, "1": True, "false": False, "0": False}
_FLAGS = ("flagged", "alerts", "definition", "forget")
_encode = msgspec.json.Encoder().encode


def json_reply(value: object, status: int = 200) -> web.Response:
    return web.Response(body=_encode(value), status=status, content_type="application/json")


def fields_of(request: web.Request, *names: str) -> dict[str, Any]:
    """A mistyped filter is refused: to pass over it would answer another question."""
    fields: dict[str, Any] = {}
    for name, text in request.query.items():
        if name not in names or name in fields:
            raise InputError(
                f"{shown(name)} is unknown or there twice. This takes {listed(names)}."
            )
        if name in _FLAGS:
            fields[name] = _WORDS.get(text.lower(), text)
        elif name not in _TEXTS and re.fullmatch(r"[0-9]{1,18}(\.[0-9]+)?", text):
            fields[name] = float(text) if "." in text else int(text)
        else:
            fields[name] = text
    return fields
