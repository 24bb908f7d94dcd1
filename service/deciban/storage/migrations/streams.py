"""A cluster's records of formats 1 and 2: its gateways, and the commands that still wait."""

from collections.abc import Sequence
from typing import Any

import msgspec

from deciban.protocol.commands import Bundle, Command, Counts, Faces, Reading, Reset, Wrong
from deciban.storage.session import Packets, Session


class OldGateway(msgspec.Struct):
    """Only that of format 1 has a `client_id`."""

    name: str
    client_id: str | None = None
    wanted: list[str] = []
    subscribed: list[str] = []

    def session(self, remembered: Sequence[Packets]) -> Session:
        if self.client_id is None or (not self.wanted and self.name != "main"):
            # Retired: others have counted what it queued.
            session = Session.new()
            session.start_afresh(remembered)
            return session
        # An empty record stood for the start of a session.
        since = max((each.count for each in remembered if not each.ids), default=0)
        return Session(self.client_id, self.client_id, self.subscribed, since=since)


class _OldReset(msgspec.Struct, tag="reset", array_like=True):
    die: str
    forget: bool = False
    transaction: str | None = None
    if_idle_since: float | None = None


class _OldThrows(msgspec.Struct, tag="throws", array_like=True):
    die: str
    faces: list[Any]
    evidence: dict[str, Any] | None = None
    source: str | None = None
    seq: int | None = None
    model: str | None = None
    time: float | None = None
    settled: int = 0
    fault: str | None = None
    check: str | None = None
    counts: dict[Any, int] | None = None
    origin: tuple[str, int] | None = None
    arm: Any = None
    bundle: "list[_OldThrows] | None" = None


def commands_in(stored: object) -> list[Command]:
    """Raises ValidationError if it is no command of those formats."""
    old = msgspec.convert(stored, _OldThrows | _OldReset)
    if isinstance(old, _OldReset):
        return [Command(old.die, Reset(old.forget, old.transaction, old.if_idle_since))]
    return _typed(old)


def _typed(old: _OldThrows) -> list[Command]:
    envelope = old.source, old.seq, old.model, old.time, old.arm, old.settled, old.check, old.origin
    command = Command(old.die, Faces(old.faces), *envelope)
    if old.fault:
        command.what = Wrong(old.fault, len(old.faces))
    elif old.bundle:
        command.what = Bundle([each for part in old.bundle for each in _typed(part)])
    elif old.counts is not None:
        command.what = Counts(old.counts)
    elif old.evidence is not None and old.faces:
        return command.followed_by(Reading(old.evidence))
    elif old.evidence is not None:
        command.what = Reading(old.evidence)
    return [command]


def is_unmarked(schema: str) -> bool:
    """Whether a die was saved under format 1, whose ledgers did not count those with alerts."""
    return not schema
