"""Where the broker is, and how to prove who we are."""

import os
import ssl
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import unquote, urlsplit

from deciban.errors import InputError
from deciban.protocol.topics import Topics

DEFAULT_URL = "mqtt://localhost:1883"
_PORTS = {"mqtt": 1883, "mqtts": 8883, "ws": 80, "wss": 443}


@dataclass(frozen=True)
class Broker:
    """A broker and a prefix on it. Its text and its repr never hold the password."""

    host: str
    port: int
    topics: Topics
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    tls: ssl.SSLContext | None = None
    path: str | None = field(default=None, repr=False)
    """For WebSockets. Its query may hold a token."""

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        scheme = "mqtt" if self.path is None else "ws"
        return f"{scheme}{'s' if self.tls else ''}://{host}:{self.port}"

    @classmethod
    def at(
        cls,
        url: str | None = None,
        prefix: str | None = None,
        ca_file: str | None = None,
        cert_file: str | None = None,
        key_file: str | None = None,
        *,
        username: str | None = None,
        password: str | None = None,
    ) -> Self:
        """A login comes from the URL, else the arguments, else DECIBAN_USERNAME and _PASSWORD."""
        if url == "none":
            raise InputError("this needs a broker. A worker with --broker none answers under /v1.")
        try:
            parts = urlsplit(url or DEFAULT_URL)
            host, port = parts.hostname, parts.port
            if parts.scheme not in _PORTS or not host or port == 0 or not host.encode("idna"):
                raise ValueError
            websocket = parts.scheme in ("ws", "wss")
            if parts.fragment or (not websocket and (parts.path.strip("/") or parts.query)):
                raise ValueError
            if "@" in parts.path + parts.query:  # The rest of a password, taken for a path.
                raise ValueError
        except ValueError:
            # The URL is not shown, since it may hold a password.
            raise InputError(
                "--broker must be mqtt://[USER[:PASSWORD]@]HOST[:PORT], or mqtts:// for TLS; "
                "ws:// and wss:// also take a path. "
                "Percent-encode any / ? # or @ in a password, or set DECIBAN_PASSWORD."
            ) from None
        username = unquote(parts.username or "") or username or os.getenv("DECIBAN_USERNAME")
        password = unquote(parts.password or "") or password or os.getenv("DECIBAN_PASSWORD")
        if password and not username:
            raise InputError("a password needs a user name: mqtt://USER@HOST, or DECIBAN_USERNAME.")
        secure = parts.scheme in ("mqtts", "wss")
        if not secure and (ca_file or cert_file or key_file):
            raise InputError("certificates need TLS: give --broker as mqtts://HOST or wss://HOST.")
        path = f"{parts.path or '/mqtt'}?{parts.query}".removesuffix("?")
        return cls(
            host,
            port or _PORTS[parts.scheme],
            Topics("deciban" if prefix is None else prefix),
            username,
            password,
            tls_context(ca_file, cert_file, key_file) if secure else None,
            path if websocket else None,
        )


def tls_context(
    ca_file: str | None, cert_file: str | None, key_file: str | None, flag: str = "--"
) -> ssl.SSLContext:
    """A context that always verifies the server's certificate and name."""
    if key_file and not cert_file:
        raise InputError(f"{flag}key-file needs {flag}cert-file.")
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise InputError(f"{flag}ca-file {ca_file} cannot be used: {error.strerror}.") from None
    try:
        if cert_file:
            context.load_cert_chain(cert_file, key_file)
    except OSError as error:
        raise InputError(
            f"{flag}cert-file {cert_file} and its key cannot be used: {error.strerror}."
        ) from None
    return context
