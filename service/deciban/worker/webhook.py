"""One `[[webhooks]]` table of the config file, and one try at telling it of an event."""

import asyncio
import base64
import binascii
import contextlib
import hashlib
import hmac
import logging
import re
import time
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, Literal, Self

import msgspec

from deciban.errors import InputError
from deciban.inference.models.model import Model
from deciban.inference.reports import Event
from deciban.present.event_text import for_any_service, for_chat
from deciban.protocol.events import Sort, Wanted
from deciban.worker.outbound import TIMEOUT, Variable, is_http_url, proxy_for, value_of

if TYPE_CHECKING:
    import aiohttp

_URLS = "its url must be http://HOST/... or https://HOST/..., or one of Apprise's."
_HTTP = ("http://", "https://")
On = Literal["flagged", "alerts", "decisions"]
_SORTS: dict[On, set[Sort]] = {
    "flagged": {Sort.FLAGGED},
    "alerts": {Sort.ALERT},
    "decisions": {Sort.FLAGGED, Sort.OTHER_DECISION},
}
LONGEST_WAIT = 3_600.0
EXCERPT = 200
ABOUT_THE_EVENT = (400, 413, 422)


class WebhookTable(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    url: str | Variable
    on: tuple[On, ...] = ("flagged", "alerts")
    secret: str | Variable | None = None


@dataclass(frozen=True)
class Webhook:
    """The URL is a secret too, so no message holds it."""

    url: str = field(repr=False)
    wanted: Wanted
    key: bytes | None = field(default=None, repr=False)

    @classmethod
    def of(cls, table: WebhookTable) -> Self:
        url = value_of(table.url)
        if url.lower().startswith(_HTTP) or "://" not in url:
            if not is_http_url(url):
                raise InputError(_URLS)
        else:
            _check_apprise(url, table)
        if not table.on:
            raise InputError('`on` is empty. Give some of "flagged", "alerts" and "decisions".')
        sorts = tuple(sorted({sort for each in table.on for sort in _SORTS[each]}))
        return cls(
            url, Wanted(sorts=sorts), None if table.secret is None else _key(value_of(table.secret))
        )

    @property
    def name(self) -> str:
        """What its bookmark is stored under."""
        return hashlib.sha256(self.url.encode()).hexdigest()[:24]

    @property
    def is_http(self) -> bool:
        """If not, Apprise sends it the text."""
        return self.url.lower().startswith(_HTTP)

    def request(self, event: Event, model: Model | None) -> tuple[bytes, dict[str, str]]:
        """The body and the headers, as Standard Webhooks has them."""
        body = msgspec.json.encode(msgspec.to_builtins(event) | {"text": for_chat(event, model)})
        stamp = {"webhook-id": str(event.id), "webhook-timestamp": str(int(time.time()))}
        headers = {"Content-Type": "application/json", "User-Agent": "deciban", **stamp}
        if self.key:
            digest = hmac.digest(
                self.key, ".".join([*stamp.values(), ""]).encode() + body, "sha256"
            )
            headers["webhook-signature"] = f"v1,{base64.b64encode(digest).decode()}"
        return body, headers


def _check_apprise(url: str, table: WebhookTable) -> None:
    try:
        import apprise
    except ModuleNotFoundError:
        way = "Apprise needs an extra. In the clone: pip install '.[notify]'"
        raise InputError(f"{_URLS} {way}") from None
    if len(apprise.Apprise(url)) != 1:
        raise InputError(f"{_URLS} Apprise does not know this one, or it lacks a part.")
    if table.secret is not None:
        raise InputError("only requests to http:// and https:// are signed. Leave out `secret`.")


def _key(secret: str) -> bytes:
    text = secret.removeprefix("whsec_").rstrip("=")
    try:
        if key := base64.b64decode(text + "=" * (-len(text) % 4), validate=True):
            return key
    except (binascii.Error, ValueError):
        pass
    raise InputError("its secret must be base64. Make one: echo whsec_$(openssl rand -base64 32)")


@dataclass(frozen=True)
class Failure:
    reason: str
    is_refusal: bool = False
    """Whether the endpoint objects to this event, so that it may well take the next."""
    answer: str = ""
    wait: float = 0.0
    """The seconds that it asks to be left alone for."""


async def post_once(
    session: "aiohttp.ClientSession", webhook: Webhook, event: Event, model: Model | None
) -> Failure | None:
    import aiohttp

    if not webhook.is_http:
        return await asyncio.to_thread(_through_apprise, webhook, for_any_service(event, model))
    body, headers = webhook.request(event, model)
    proxy = proxy_for(webhook.url)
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
