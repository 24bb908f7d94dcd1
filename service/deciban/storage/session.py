"""What a worker remembers of its lasting session at the broker."""

import secrets
from collections.abc import Sequence
from typing import Literal, Protocol, Self

import msgspec

MEMORY = 20_000
"""Packet ids wrap at 65,535, so each is forgotten after this many later messages."""


class Packets(msgspec.Struct, array_like=True):
    """The QoS 1 messages of one commit."""

    count: int
    """The serial of the last of them."""
    ids: list[int]
    digests: list[int]


class Session(msgspec.Struct):
    holder: str
    """Names the state, for good. Its backups have the same name."""
    client_id: str
    filters: list[str] = []
    """What the session may be subscribed to."""
    subscribed: bool = False
    """Whether the broker has confirmed those."""
    markers: list[str] = []
    """The markers that should be in the broker's queue, or come there when the worker goes."""
    tenure: str = ""
    """Tells this state from its copies, once it has served. A backup or an import has none."""
    succeeds: list[str] = []
    """The tenures that it has taken the prefix from. A broker that crashes may go back to one."""
    since: int = 0
    """The serial of the last message of any earlier session."""
    confirmed: int = 0
    """The broker is known to have the acknowledgements up to this serial."""

    @classmethod
    def new(cls) -> Self:
        client_id = f"deciban-{secrets.token_hex(7)}"
        return cls(client_id, client_id)

    def last_serial(self, remembered: Sequence[Packets]) -> int:
        return max(self.since, remembered[-1].count if remembered else 0)

    def start_afresh(self, remembered: Sequence[Packets]) -> None:
        """Nothing that was known of the broker's side holds any more."""
        self.filters, self.subscribed, self.markers = [], False, []
        self.since = self.confirmed = self.last_serial(remembered)


class SessionStore(Protocol):
    session: Session

    async def packets(self) -> list[Packets]:
        """The records of the latest messages, oldest first."""

    async def save_session(self) -> None:
        """When this returns, no crash can lose `session` as it is now."""


def merged(remembered: Sequence[Packets], size: int = 500) -> list[Packets]:
    """The same in fewer records, for a gateway, which keeps only so many."""
    records: list[Packets] = []
    for packets in remembered:
        last = records[-1] if records else None
        if last and last.count + len(packets.ids) == packets.count and len(last.ids) < size:
            records[-1] = Packets(
                packets.count, last.ids + packets.ids, last.digests + packets.digests
            )
        else:
            records.append(packets)
    return records


Shelf = Literal["bookmarks", "pulls"]
"""By webhook, the last event that it has had; or by pull, how far it has read."""
