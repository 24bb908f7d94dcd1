"""From a query to plain values, and from values and errors to JSON."""

import asyncio
import contextlib
import gzip
import io
import re
import zlib
from collections.abc import Sequence
from typing import Any

import msgspec
from aiohttp import web
from aiohttp.http import HttpProcessingError

from deciban.errors import InputError, shown
from deciban.words import listed

UPLOAD_SECONDS = 20

_NOT_IN_ITS_ENCODING = "the body is not in the encoding that its headers name."
_NUMBER = r"(?:[0-9]{1,18}(?:\.[0-9]+)?|\.[0-9]+)(?:e-[0-9]{1,3})?"
_TEXTS = ("die", "page", "revision")
_WORDS = {"": True, "true": True, "1": True, "false": False, "0": False}
_FLAGS = ("flagged", "alerts", "definition", "forget")
_encode = msgspec.json.Encoder().encode


def json_reply(value: object, status: int = 200) -> web.Response:
    return web.Response(body=_encode(value), status=status, content_type="application/json")


def fields_of(request: web.Request, *names: str, lists: Sequence[str] = ()) -> dict[str, Any]:
    """A mistyped filter is refused: to pass over it would answer another question. The names in
    `lists` may come several times, and are left to the caller."""
    fields: dict[str, Any] = {}
    for name, text in request.query.items():
        if name in lists:
            continue
        if name not in names or name in fields:
            raise InputError(
                f"{shown(name)} is unknown or there twice. This takes {listed([*lists, *names])}."
            )
        if name in _FLAGS:
            fields[name] = _WORDS.get(text.lower(), text)
        elif name not in _TEXTS and re.fullmatch(_NUMBER, text):
            fields[name] = int(text) if text.isdigit() else float(text)
        else:
            fields[name] = text
    return fields


async def body_of(request: web.Request) -> bytes:
    """An upload that stalls is given up, or it would hold its memory for as long as it liked."""
    is_here = request.content.is_eof()  # A timer costs a tenth of a small request.
    try:
        async with contextlib.nullcontext() if is_here else asyncio.timeout(UPLOAD_SECONDS):
            sent = await request.read()
    except TimeoutError:
        reason = f"the body did not arrive within {UPLOAD_SECONDS} seconds, and nothing counted."
        raise web.HTTPRequestTimeout(text=reason, headers={"Connection": "close"}) from None
    except (web.RequestPayloadError, HttpProcessingError):
        raise InputError(_NOT_IN_ITS_ENCODING) from None
    encoding, limit = request.headers.get("Content-Encoding", "").lower(), request.client_max_size
    try:
        body = _unpacked(sent, encoding, limit + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(_NOT_IN_ITS_ENCODING) from None
    if len(body) > limit:
        raise web.HTTPRequestEntityTooLarge(max_size=limit, actual_size=len(body))
    return body


def _unpacked(sent: bytes, encoding: str, most: int) -> bytes:
    """aiohttp would take a gzip that is cut short, and wait for the rest of such a deflate."""
    if encoding == "gzip":
        return gzip.GzipFile(fileobj=io.BytesIO(sent)).read(most)
    if encoding != "deflate":
        return sent
    unpacker = zlib.decompressobj()
    body = unpacker.decompress(sent, most)
    if len(body) < most and not unpacker.eof:
        raise EOFError
    return body
