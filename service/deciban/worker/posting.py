"""One try at telling a webhook of an event, and what came of it.

A webhook's URL is a secret, so no reason gives it away.
"""

import asyncio
import contextlib
import functools
import logging
import re
import time
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from deciban.inference.models.model import Model
from deciban.inference.reports import Event
from deciban.present.event_text import for_any_service
from deciban.worker.webhook import Webhook

if TYPE_CHECKING:
    import aiohttp

TIMEOUT = 10.0
LONGEST_WAIT = 3_600.0
EXCERPT = 200
ABOUT_THE_EVENT = (400, 413, 422)


@dataclass(frozen=True)
class Failure:
    reason: str
    is_refusal: bool = False
    """Whether the endpoint objects to this event, so that it may well take the next."""
    answer: str = ""
    wait: float = 0.0
    """The seconds that it asks to be left alone for."""


def client() -> "aiohttp.ClientSession":
    import aiohttp  # Only a worker with webhooks pays for it.

    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        timeout=aiohttp.ClientTimeout(total=TIMEOUT),
        cookie_jar=aiohttp.DummyCookieJar(),
    )


async def post(
    session: "aiohttp.ClientSession", webhook: Webhook, event: Event, model: Model | None
) -> Failure | None:
    import aiohttp

    if not webhook.is_http:
        return await asyncio.to_thread(_through_apprise, webhook, for_any_service(event, model))
    body, headers = webhook.request(event, model)
    proxy = _proxy(webhook.url)
    try:
        async with session.post(
            webhook.url,
            data=body,
            headers=headers,
            allow_redirects=False,
            proxy=proxy,
        ) as reply:
            if 200 <= reply.status < 300:
                return None
            is_refusal = reply.status in ABOUT_THE_EVENT
            answer = await reply.content.read(4 * EXCERPT) if is_refusal else b""
            return Failure(
                f"it answered {reply.status}",
                is_refusal,
                _without_secrets(answer.decode(errors="replace"), webhook.url)[:EXCERPT],
                _seconds_in(reply.headers.get("Retry-After", "")),
            )
    except TimeoutError:
        return Failure(f"it did not answer in {TIMEOUT:g} s")
    except (aiohttp.ClientError, OSError, ValueError) as error:
        return Failure(f"it cannot be reached ({type(error).__name__})")


@functools.cache
def _proxy(url: str) -> str | None:
    """By HTTPS_PROXY, HTTP_PROXY and NO_PROXY. aiohttp would ask a thread for each request."""
    import urllib.request

    parts = urlsplit(url)
    if urllib.request.proxy_bypass(parts.netloc.rpartition("@")[2]):
        return None
    proxy = urllib.request.getproxies().get(parts.scheme)
    return proxy if proxy is None or "://" in proxy else f"http://{proxy}"


def _through_apprise(webhook: Webhook, text: str) -> Failure | None:
    import apprise

    with apprise.Apprise(webhook.url).notify(
        text, body_format="text", timeout=3 * TIMEOUT, log_level=logging.WARNING
    ) as result:
        if result:
            return None
        # Apprise gives a service's status only in its log, which may also hold the URL.
        status = re.search(r"\berror=(\d{3})\b", " ".join(each.message for each in result.logs()))
    if status is None:
        return Failure("Apprise could not reach it")
    return Failure(f"it answered {status[1]}", int(status[1]) in ABOUT_THE_EVENT)


def _seconds_in(retry_after: str) -> float:
    """From a number of seconds, or a date."""
    seconds = 0.0
    if re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", retry_after.strip()):
        seconds = float(retry_after)
    else:
        with contextlib.suppress(ValueError, OverflowError):
            seconds = parsedate_to_datetime(retry_after).timestamp() - time.time()
    return min(seconds, LONGEST_WAIT)


def _without_secrets(answer: str, url: str) -> str:
    """An endpoint may quote the URL back."""
    for part in re.findall(r"[^/?&=:@]{6,}", url):
        answer = answer.replace(part, "...")
    return answer
