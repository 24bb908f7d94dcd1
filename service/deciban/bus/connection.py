"""Opening a link: MQTT 5 where the broker speaks it, and a plain reason where that fails."""

import asyncio
import contextlib
import random
import secrets
import ssl
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TypeVar

import aiomqtt
from aiomqtt.exceptions import MqttConnectError

from deciban.bus.broker import Broker
from deciban.bus.dispatch import Publication
from deciban.bus.link import Link, LinkDown, only_qos_0
from deciban.errors import ServiceError

_PASSING = ("Server unavailable", "Server busy", "Quota exceeded", "Connection rate exceeded")
_LOGIN = ("Bad user name or password", "Not authorized", "Bad authentication method", "Banned")

BETWEEN_CONNECTS = 1.1
"""AWS IoT Core takes one a second from a client id."""
REMEMBER = 300.0
_older: dict[str, float] = {}
"""The brokers that would not speak MQTT 5, and until when to take that for granted."""

T = TypeVar("T")

SHORTEST, LONGEST = 0.05, 3.0
"""The pauses between tries."""


class _TurnedAway(LinkDown):
    """The broker is there, and may well take the next try."""


class _MaybeTooNew(_TurnedAway):
    """It hung up or gave an odd reason, as some do that do not know MQTT 5."""


class _TooNew(LinkDown):
    """It does not speak this version."""


class _Silent(LinkDown):
    """It took the connection and said nothing, as others do."""


@contextlib.asynccontextmanager
async def connect(
    broker: Broker, *, session: str | None = None, will: Publication | None = None
) -> AsyncIterator[Link]:
    """A link with a clean session, or with the lasting one of the client id `session`.

    A link with a will is cut, not closed politely, so that the broker always publishes the will.
    """
    link = await _open(broker, session, will, lasting=session is not None)
    try:
        yield link
        if will is None:
            await link.leave()
    finally:
        link.abandon()


async def discard_session(broker: Broker, client_id: str) -> None:
    """Have the broker forget a lasting session, and all that is queued for it."""
    link = await _open(broker, client_id, None, lasting=False)
    try:
        await link.leave()
    finally:
        link.abandon()


async def _open(
    broker: Broker, client_id: str | None, will: Publication | None, *, lasting: bool
) -> Link:
    async def once(v5: bool) -> Link:
        name = client_id or f"deciban-{secrets.token_hex(7)}"
        return await _entered(Link(broker, name, will, lasting=lasting, v5=v5))

    async def twice(v5: bool) -> Link:
        """So that a broker that was only busy or restarting does not cost us MQTT 5."""
        with contextlib.suppress(_TurnedAway):
            return await once(v5)
        await asyncio.sleep(BETWEEN_CONNECTS if client_id else 0)
        return await once(v5)

    if time.monotonic() < _older.get(str(broker), 0):
        return await twice(v5=False)
    with contextlib.suppress(_Silent, _MaybeTooNew, _TooNew):
        return await twice(v5=True)
    link = await twice(v5=False)
    _older[str(broker)] = time.monotonic() + REMEMBER
    return link


async def _entered(link: Link) -> Link:
    try:
        await link.__aenter__()
        if not link.takes_qos_1:
            raise only_qos_0(link.broker)
        return link
    except BaseException as error:
        failure = link.failure
        link.abandon()
        if isinstance(error, aiomqtt.MqttError):
            raise _explained(link.broker, failure or error) from None
        raise


def _explained(broker: Broker, error: Exception) -> ServiceError:
    if isinstance(error, ssl.SSLCertVerificationError):
        return ServiceError(
            f"the certificate of {broker} is not trusted: {error.verify_message}. "
            "For a private CA, give --ca-file."
        )
    if isinstance(error, ssl.SSLError) and not isinstance(error, ssl.SSLEOFError):
        return ServiceError(
            f"TLS with {broker} failed: {error.reason}. Check that the port speaks TLS, "
            "and whether it wants --cert-file and --key-file."
        )
    if isinstance(error, MqttConnectError):
        return _refused(broker, str(error.rc))
    if isinstance(error, ConnectionRefusedError):
        return LinkDown(
            f"no broker answers at {broker}. Start one with: mosquitto -p {broker.port}"
        )
    kind = _Silent if "timed out" in str(error) else _MaybeTooNew
    return kind(
        f"cannot connect to {broker}: {getattr(error, 'strerror', None) or error}. Check the "
        "address, and whether the port wants mqtt://, mqtts://, ws://, wss:// or a client "
        "certificate."
    )


def _refused(broker: Broker, reason: str) -> ServiceError:
    if reason in _LOGIN:
        return ServiceError(
            f"the broker at {broker} refused the login: {reason}. "
            "Check the user name and DECIBAN_PASSWORD."
        )
    kind: type[LinkDown] = _TurnedAway if reason in _PASSING else _MaybeTooNew
    if reason == "Unsupported protocol version":
        kind = _TooNew
    return kind(f"the broker at {broker} refused the connection: {reason}.")


async def persist(attempt: Callable[[], Awaitable[T]], on_down: Callable[[LinkDown], None]) -> T:
    """Try again, with back-off, each time the link is down. Any other error ends it."""
    pause = SHORTEST
    while True:
        started = time.monotonic()
        try:
            return await attempt()
        except LinkDown as error:
            on_down(error)
        pause = SHORTEST if time.monotonic() - started > LONGEST else min(pause * 1.6, LONGEST)
        await asyncio.sleep(pause * random.uniform(0.7, 1))
