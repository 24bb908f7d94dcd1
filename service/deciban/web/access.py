"""Who may see the page, and what a browser may do with it."""

import hmac
from base64 import b64decode
from urllib.parse import urlsplit

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler, Middleware

from deciban.web.site import Site, is_loopback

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


def gate(site: Site) -> Middleware:
    @web.middleware
    async def admit(request: web.Request, handler: Handler) -> web.StreamResponse:
        # Any web site can point a name of its own at 127.0.0.1, and then read what answers there.
        if is_loopback(site.host) and not _names_loopback(request.headers.get(hdrs.HOST, "")):
            raise web.HTTPForbidden(text="This page answers only as localhost or 127.0.0.1.\n")
        if site.token and request.path not in PROBES:
            given = _token_in(request.headers.get(hdrs.AUTHORIZATION, ""))
            if not hmac.compare_digest(given, site.token.encode()):
                raise web.HTTPUnauthorized(
                    headers={hdrs.WWW_AUTHENTICATE: 'Basic realm="deciban"'},
                    text="Give the token as the password, with any user name, or as a bearer.\n",
                )
        return await handler(request)

    return admit


async def harden(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)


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
