"""Where the NATS servers are, and connecting to them."""

import asyncio
import contextlib
import logging
import os
import re
import ssl
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote, urlsplit

import nats.errors
import structlog
from nats.aio.client import Client

from deciban.bus.broker import tls_context
from deciban.cluster.streams import Streams
from deciban.errors import InputError, ServiceError, shown
from deciban.tasks import first

log = structlog.get_logger()

# nats-py upgrades a plain stream to TLS, which makes asyncio warn, harmlessly, at each close.
logging.getLogger("asyncio").addFilter(lambda record: "eof_received" not in str(record.msg))


class _Client(Client):
    async def _process_err(self, err_msg: str) -> None:
        """nats-py would close for good. A new connection learns a limit that has been lowered."""
        if "maximum payload" in err_msg.lower():
            await self._process_op_err(nats.errors.Error(err_msg))
        else:
            await super()._process_err(err_msg)


@dataclass(frozen=True)
class Servers:
    """Some servers of one NATS cluster, and the name of our streams there. Never shows a secret."""

    urls: list[str]
    name: str
    login: dict[str, Any] = field(repr=False)

    def __str__(self) -> str:
        return ",".join(self.urls)

    @classmethod
    def at(
        cls,
        urls: str,
        name: str = "deciban",
        creds: str | None = None,
        ca_file: str | None = None,
        cert_file: str | None = None,
        key_file: str | None = None,
    ) -> Self:
        checked_label("--cluster", name)
        if creds and not Path(creds).is_file():
            raise InputError(f"--nats-creds: there is no file {creds}.")
        try:
            parts = [urlsplit(url.strip()) for url in urls.split(",")]
            if not all(p.scheme in ("nats", "tls") and p.hostname and not p.path for p in parts):
                raise ValueError
            bare = [f"{p.scheme}://{p.netloc.rpartition('@')[2]}" for p in parts if p.port != 0]
        except ValueError:
            raise InputError(
                "--nats must be nats://[USER@]HOST[:PORT], or tls://, with commas between several."
            ) from None
        login: dict[str, Any] = {
            "user": unquote(parts[0].username or "") or os.getenv("DECIBAN_NATS_USER"),
            "password": unquote(parts[0].password or "") or os.getenv("DECIBAN_NATS_PASSWORD"),
            "token": os.getenv("DECIBAN_NATS_TOKEN"),
            "user_credentials": creds,
        }
        if any(part.scheme == "tls" for part in parts):
            login["tls"] = tls_context(ca_file, cert_file, key_file, flag="--nats-")
        elif ca_file or cert_file or key_file:
            raise InputError("certificates need TLS: give --nats as tls://HOST.")
        return cls(bare, name, login)

    @contextlib.asynccontextmanager
    async def connect(self, *, wait: bool) -> AsyncIterator[Streams]:
        """With `wait`, servers that are not up yet are waited for. A refusal is always an error."""
        client, refused = _Client(), asyncio.get_running_loop().create_future()
        failures = 0

        async def on_error(error: Exception) -> None:
            nonlocal failures
            if (reason := _refusal(error)) and not refused.done():
                refused.set_exception(ServiceError(f"NATS at {self} {reason}"))
            elif wait and not client.is_connected:
                failures += 1
                if failures == 2 * len(self.urls) + 2:  # Every server has been tried.
                    log.warning("waiting", reason=f"NATS {reason}" if reason else self._absent())

        async def on_reconnect() -> None:
            nonlocal failures
            failures = 0
            if wait:
                log.info("reconnected", nats=str(self))

        connecting = client.connect(
            self.urls,
            error_cb=on_error,
            reconnected_cb=on_reconnect,
            max_reconnect_attempts=-1,
            reconnect_time_wait=0.25,  # type: ignore[arg-type]
            ping_interval=2,
            max_outstanding_pings=3,
            pending_size=2**26,
            **self.login,
        )
        try:
            try:
                async with asyncio.timeout(None if wait else 5):
                    await first(refused, connecting)
            except TimeoutError:
                raise ServiceError(self._absent()) from None
            failures = 0
            yield Streams(client, self.name)
        finally:
            with contextlib.suppress(Exception):
                await asyncio.wait_for(client.close(), 1)

    def _absent(self) -> str:
        return f"no NATS server answers at {self}. Start one with: nats-server -js -a 127.0.0.1"


def checked_label(flag: str, label: str) -> str:
    """A name that is safe in a subject, a key and a stream's name."""
    if not re.fullmatch(r"[A-Za-z0-9-]{1,32}", label):
        raise InputError(f"{flag} {shown(label)} must be up to 32 letters, digits and hyphens.")
    return label


def _refusal(error: Exception) -> str | None:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"is not trusted: {error.verify_message}. For a private CA, give --nats-ca-file."
    if isinstance(error, ssl.SSLError):
        return f"refused TLS: {error.reason}. It may want --nats-cert-file and --nats-key-file."
    if isinstance(error, nats.errors.SecureConnWantedError):
        return "does not offer TLS."
    if isinstance(error, nats.errors.Error) and "authorization" in str(error).lower():
        return "refused the login. Check DECIBAN_NATS_USER, _PASSWORD and _TOKEN, or --nats-creds."
    return None
