"""What all requests to other servers share: secrets from variables, the client and the proxy."""

import functools
import os
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import msgspec

from deciban.errors import InputError

if TYPE_CHECKING:
    import aiohttp

TIMEOUT = 10.0


class Variable(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Keeps a secret out of the file."""

    env: str


def value_of(given: str | Variable) -> str:
    if isinstance(given, Variable) and not os.environ.get(given.env):
        raise InputError(f"the variable {given.env} is not set.")
    return (given if isinstance(given, str) else os.environ[given.env]).strip()


def is_http_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        is_plain = url.isprintable() and " " not in url and parts.port != 0
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and bool(parts.hostname) and is_plain


def http_client() -> "aiohttp.ClientSession":
    import aiohttp  # Only what makes requests pays for it.

    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        timeout=aiohttp.ClientTimeout(total=TIMEOUT),
        cookie_jar=aiohttp.DummyCookieJar(),
    )


@functools.cache
def proxy_for(url: str) -> str | None:
    """By HTTPS_PROXY, HTTP_PROXY and NO_PROXY. aiohttp would ask a thread for each request."""
    import urllib.request

    parts = urlsplit(url)
    if urllib.request.proxy_bypass(parts.netloc.rpartition("@")[2]):
        return None
    proxy = urllib.request.getproxies().get(parts.scheme)
    return proxy if proxy is None or "://" in proxy else f"http://{proxy}"
