"""Where the page listens."""

import ipaddress
import re
from dataclasses import dataclass, field
from typing import Self

from deciban.errors import InputError, shown

SHORTEST_TOKEN = 16

_ADDRESS = re.compile(r"(?:(?P<host>\[[0-9A-Fa-f:.]+\]|[A-Za-z0-9._-]*):)?(?P<port>[0-9]{1,5})")


def is_loopback(host: str) -> bool:
    """No name but `localhost` counts: what another one resolves to can change."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@dataclass(frozen=True)
class Site:
    """An address to listen on. Port 0 takes any free one."""

    host: str = "127.0.0.1"
    port: int = 0
    token: str | None = field(default=None, repr=False)
    writes: bool = False

    def __post_init__(self) -> None:
        make_one = "Set DECIBAN_HTTP_TOKEN to a long random one: openssl rand -hex 24"
        if self.token is None and not is_loopback(self.host):
            raise InputError(
                f"--http {self} is open to other machines, so it needs a token. {make_one}"
            )
        if self.token is not None and not re.fullmatch(rf"[!-~]{{{SHORTEST_TOKEN},}}", self.token):
            raise InputError(
                f"the HTTP token must be {SHORTEST_TOKEN} or more ASCII characters, "
                f"with no spaces. {make_one}"
            )

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @classmethod
    def at(
        cls, address: str | int | None, token: str | None = None, *, writes: bool = False
    ) -> Self | None:
        """From `HOST:PORT`, or from a port alone, on loopback. No address means no site."""
        if address is None:
            return None
        match = _ADDRESS.fullmatch(str(address))
        if not match or int(match["port"]) > 65_535:
            raise InputError(
                f"--http is {shown(address)}; give HOST:PORT, such as 127.0.0.1:8080, "
                "or a port alone for loopback."
            )
        return cls((match["host"] or cls.host).strip("[]"), int(match["port"]), token, writes)
