"""The batches of formats 1 and 2 that still wait in a cluster when it is upgraded."""

from dataclasses import dataclass, field
from typing import Any

import msgspec

from deciban.protocol.commands import Bundle, Command, Counts, Faces, Reading, Reset, Wrong
from deciban.protocol.messages import Totals
from deciban.storage.log import unpack

Mark = tuple[int, float]
"""A message's serial at its gateway, and a piece's place in that message. (0, 0) for QoS 0."""


@dataclass
class Waiting:
    partition: int
    seq: int
    time: float
    served: list[str]
    overrides: dict[str, Any]
    max_dice: int | None
    commands: list[tuple[Command, bytes, bytes]] = field(default_factory=list)
    """Each with the start of its topic and payload."""
    totals: Totals = field(default_factory=Totals)
    numbered: list[bytes] = field(default_factory=list)
    """Those of its events that are in the history already."""


class _OldBatch(msgspec.Struct, array_like=True):
    served: list[str]
    gateway: str
    time: float
    pieces: list[msgspec.Raw]
    max_dice: int | None = None
    overrides: dict[str, Any] = {}


class _OldPiece(msgspec.Struct, array_like=True):
    mark: Mark
    command: Any
    request: Any = None
    topic: bytes = b""
    excerpt: bytes = b""
    totals: Totals | None = None


def waiting_in(partition: int, seq: int, data: bytes, marks: dict[str, Mark]) -> Waiting:
    """Less the pieces that are behind their gateway's mark, which is moved on."""
    try:
        old = unpack(data, _OldBatch)
    except msgspec.DecodeError:  # Its own release would have set it aside.
        return Waiting(partition, seq, 0.0, [""], {}, None, totals=Totals(losses=1))
    waiting = Waiting(partition, seq, old.time, old.served, old.overrides, old.max_dice)
    taken = marks.get(old.gateway, (0, 0))
    for stored in old.pieces:
        try:
            piece = unpack(stored, _OldPiece)
            if piece.mark[0] and piece.mark <= taken:
                continue
            if piece.mark[0]:
                marks[old.gateway] = piece.mark
            waiting.totals.add(piece.totals or Totals())
            for command in _commands_in(piece.command) if piece.command else ():
                waiting.commands.append((command, piece.topic, piece.excerpt))
        except msgspec.DecodeError:
            waiting.totals.invalid += 1
    return waiting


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


def _commands_in(stored: object) -> list[Command]:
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
