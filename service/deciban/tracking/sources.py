"""Where the seen numbers of a die's sources are kept. No source is ever forgotten.

The first few are a part of the die. Any more are kept *apart*, each by itself, so that a throw
costs the same however many senders the die has had. A store need only bring back those that a
batch names.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping

import msgspec

from deciban.errors import InputError, shown
from deciban.protocol.commands import Command
from deciban.protocol.messages import SentFile
from deciban.tracking.numbering import Seen
from deciban.tracking.outcome import Apart
from deciban.tracking.roster import Die, Roster

WITHIN = 8
MAX_SOURCES = 1_000_000
FILE = "replay-"
"""How the name of a source that is a file begins."""

_pack = msgspec.msgpack.Encoder().encode
_unpack_one = msgspec.msgpack.Decoder(Seen).decode
_unpack_all = msgspec.msgpack.Decoder(dict[str, Seen]).decode


class Sources:
    """The seen numbers that one batch works on."""

    def __init__(self, roster: Roster) -> None:
        self._roster = roster
        self._within: dict[str, dict[str, Seen]] = {}
        self._apart: dict[str, dict[str, Seen]] = {}

    def seen(self, name: str, die: Die, source: str) -> Seen:
        within = self._within.get(name)
        if within is None:
            within = self._within[name] = _unpack_all(die.sources) if die.sources else {}
        if source in within:
            return within[source]
        if len(within) < WITHIN:
            return within.setdefault(source, Seen())
        apart = self._apart.setdefault(name, {})
        if source not in apart:
            if packed := self._roster.apart.get(name, {}).get(source):
                return apart.setdefault(source, _unpack_one(packed))
            if len(within) + die.apart >= MAX_SOURCES:
                raise InputError(
                    f"the source {shown(source)} is past the limit of {MAX_SOURCES:,} sources for "
                    "one die. Keep a sender running, or remove the die with `reset --forget`."
                )
            die.apart += 1
            apart[source] = Seen()
        return apart[source]

    def forget(self, name: str) -> None:
        self._within.pop(name, None)
        self._apart.pop(name, None)

    def save(self) -> Apart:
        """Put them back in the roster. Returns those that are kept apart."""
        for name, within in self._within.items():
            self._roster.dice[name].sources = _pack(within)
        changed = {
            name: {source: _pack(seen) for source, seen in apart.items()}
            for name, apart in self._apart.items()
        }
        for name, packed in changed.items():
            self._roster.apart.setdefault(name, {}).update(packed)
        return changed


def wanted_apart(
    commands: Iterable[Command], crowded: Callable[[str], object]
) -> set[tuple[str, str]]:
    """The dice and sources that a store must look for before these commands are applied."""
    wanted = set()
    for command in commands:
        if not command.seq or not crowded(command.die):
            continue
        wanted.add((command.die, command.source or ""))
        if command.origin:
            wanted.add((command.die, command.origin[0]))
    return wanted


def sent_files(within: bytes, apart: Mapping[str, bytes]) -> Iterator[SentFile]:
    sources = _unpack_all(within) if within else {}
    sources |= {source: _unpack_one(packed) for source, packed in apart.items()}
    for source, seen in sorted(sources.items()):
        if source.startswith(FILE):
            yield SentFile(source, seen.through, seen.checked, seen.check)
