"""Who may read and who may write, and what a browser may do with it."""

import functools
import hmac
from base64 import b64decode
from urllib.parse import urlsplit

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler, Middleware

from deciban.errors import InputError, ServiceError
from deciban.protocol.messages import TOO_LARGE, Refused
from deciban.web.replies import json_reply
from deciban.worker.settings import Site, is_loopback

PROBES = ("/healthz", "/readyz")
"""These need no token: they say nothing but yes or no."""

HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache, private",
    "Server": "deciban",
}


def guard(site: Site) -> Middleware:
    @web.middleware
    async def admit(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            _check(request, site)
            return await handler(request)
        except InputError as error:
            return json_reply(Refused(error=str(error)), 400)
        except ServiceError as error:
            return json_reply(Refused(error=str(error)), 503)
        except web.HTTPClientError as error:
            too_large = error.status == web.HTTPRequestEntityTooLarge.status_code
            reason = TOO_LARGE if too_large else error.text or ""
            reply = json_reply(Refused(error=reason), error.status)
            reply.headers.update({k: v for k, v in error.headers.items() if k != hdrs.CONTENT_TYPE})
            return reply

    return admit


def _check(request: web.Request, site: Site) -> None:
    # Any web site can point a name of its own at 127.0.0.1, and then read what answers there.
    if _is_private(site.host) and not _names_loopback(request.headers.get(hdrs.HOST, "")):
        raise web.HTTPForbidden(text="This page answers only as localhost or 127.0.0.1.")
    if site.token and request.path not in PROBES:
        given = _token_in(request.headers.get(hdrs.AUTHORIZATION, ""))
        if not hmac.compare_digest(given, site.token.encode()):
            raise web.HTTPUnauthorized(
                headers={hdrs.WWW_AUTHENTICATE: 'Basic realm="deciban"'},
                text="Give the token as the password, with any user name, or as a bearer.",
            )
    if request.method == hdrs.METH_POST and not request.match_info.http_exception:
        if not site.writes:
            raise web.HTTPForbidden(text="This worker only reads. Start it with --http-write.")
        if _is_foreign(request):
            raise web.HTTPForbidden(text="Another site's page may not write here.")


def _is_foreign(request: web.Request) -> bool:
    """A browser sends a saved login with any site's request, but always says whose it is.

    It gives `Sec-Fetch-Site` wherever there is TLS, so a proxy may change `Host`.
    """
    if (site := request.headers.get("Sec-Fetch-Site")) is not None:
        return site != "same-origin"
    origin = request.headers.get(hdrs.ORIGIN)
    return origin is not None and origin.partition("://")[2] != request.headers.get(hdrs.HOST)


async def harden(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)


_is_private = functools.cache(is_loopback)


@functools.lru_cache(64)
def _names_loopback(header: str) -> bool:
    try:
        return "@" not in header and is_loopback(urlsplit(f"//{header}").hostname or "")
    except ValueError:
        return False


def _token_in(header: str) -> bytes:
    """A bearer token, or the password of a basic login, which is what a browser asks for."""
    scheme, _, value = header.partition(" ")
    try:
        if scheme.lower() == "basic":
            return b64decode(value).partition(b":")[2]
        return value.strip().encode() if scheme.lower() == "bearer" else b""
    except ValueError:
        return b""
