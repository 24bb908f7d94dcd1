"""One `[[webhooks]]` table of the config file, and the request that it makes of an event."""

import base64
import binascii
import hashlib
import hmac
import os
import time
from dataclasses import dataclass, field
from typing import Literal, Self
from urllib.parse import urlsplit

import msgspec

from deciban.errors import InputError
from deciban.inference.models.model import Model
from deciban.inference.reports import Event
from deciban.present.event_text import for_chat
from deciban.protocol.history import Sort, Wanted

_URLS = "its url must be http://HOST/... or https://HOST/..., or one of Apprise's."
_HTTP = ("http://", "https://")
On = Literal["flagged", "alerts", "decisions"]
_SORTS: dict[On, set[Sort]] = {
    "flagged": {Sort.FLAGGED},
    "alerts": {Sort.ALERT},
    "decisions": {Sort.FLAGGED, Sort.OTHER_DECISION},
}


class Variable(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Keeps a secret out of the file."""

    env: str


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
        url = _value(table.url)
        if url.lower().startswith(_HTTP) or "://" not in url:
            _check_http(url)
        else:
            _check_apprise(url, table)
        if not table.on:
            raise InputError('`on` is empty. Give some of "flagged", "alerts" and "decisions".')
        sorts = tuple(sorted({sort for each in table.on for sort in _SORTS[each]}))
        return cls(
            url, Wanted(sorts=sorts), None if table.secret is None else _key(_value(table.secret))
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


def _check_http(url: str) -> None:
    try:
        parts = urlsplit(url)
        is_plain = url.isprintable() and " " not in url and parts.port != 0
        if parts.scheme not in ("http", "https") or not (parts.hostname and is_plain):
            raise ValueError
    except ValueError:
        raise InputError(_URLS) from None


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


def _value(given: str | Variable) -> str:
    if isinstance(given, Variable) and not os.environ.get(given.env):
        raise InputError(f"the variable {given.env} is not set.")
    return (given if isinstance(given, str) else os.environ[given.env]).strip()


def _key(secret: str) -> bytes:
    text = secret.removeprefix("whsec_").rstrip("=")
    try:
        if key := base64.b64decode(text + "=" * (-len(text) % 4), validate=True):
            return key
    except (binascii.Error, ValueError):
        pass
    raise InputError("its secret must be base64. Make one: echo whsec_$(openssl rand -base64 32)")
