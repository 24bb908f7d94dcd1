"""What a worker remembers of its lasting session at the broker."""

from typing import Self

import msgspec

from deciban.bus.connecting import new_client_id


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
    since: int = 0
    """The serial of the last message of any earlier session."""
    confirmed: int = 0
    """The broker is known to have the acknowledgements up to this serial."""

    @classmethod
    def new(cls) -> Self:
        client_id = new_client_id()
        return cls(client_id, client_id)

    def start_afresh(self, serial: int) -> None:
        """Nothing that was known of the broker's side holds any more."""
        self.filters, self.subscribed, self.markers = [], False, []
        self.since = self.confirmed = serial
