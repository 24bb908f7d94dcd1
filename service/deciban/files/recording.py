"""A file's valid throws, kept on disk to be sent on."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import IO

import msgspec

from deciban.files.catalogue import Catalogue
from deciban.inference.errors import InputError, shown
from deciban.inference.model import Model
from deciban.tracking.commands import Command, Reset, Throws
from deciban.tracking.numbering import Seen

_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(Command).decode


class Recording:
    """Leaves out what a tracker drops, since the throws will be numbered anew."""

    def __init__(self, label: str, spool: IO[bytes], catalogue: Catalogue) -> None:
        self.label = label
        self.throws = 0
        self.models: dict[str, Model] = {}
        self.first_models: dict[str, Model] = {}
        """By die: the model of its first throw."""
        self.duration = 0.0
        """Seconds from the first time to the latest."""
        self._spool, self._catalogue = spool, catalogue
        self._hash = hashlib.sha256()
        self._start: float | None = None
        self._seen: defaultdict[tuple[str, str | None], Seen] = defaultdict(Seen)
        self._following: dict[str, Model] = {}

    @property
    def source(self) -> str:
        """The same for the same throws, however they were stored."""
        return f"replay-{self._hash.hexdigest()[:16]}"

    def __iter__(self) -> Iterator[Command]:
        self._spool.seek(0)
        return map(_decode, self._spool)

    def add(self, commands: Iterable[Command]) -> None:
        for command in commands:
            if not isinstance(command, Reset):
                self._add_throws(command)
            elif command.forget:
                raise InputError(
                    f"{self.label}: a reset removes the die {shown(command.die)}, and the numbers "
                    "that make its throws count once. Take that line out, or leave out --broker."
                )
            elif self._following.pop(command.die, None):
                self._write(command)

    def _add_throws(self, throws: Throws) -> None:
        faces, evidence, seq = throws.faces, throws.evidence, throws.seq
        if seq is not None:
            end = seq + len(faces) + (evidence is not None)
            seen = self._seen[throws.die, throws.source]
            if throws.settled:
                seen.claim(1, throws.settled + 1)
            fresh = seen.claim(seq, end)
            faces = [face for start, stop in fresh for face in faces[start - seq : stop - seq]]
            evidence = evidence if fresh and fresh[-1][1] == end else None
        current = self._following.get(throws.die)
        if throws.model:
            model = self._catalogue.find(throws.model)
        else:
            model = current or self._catalogue.tracker.model_of(throws.die)
        if throws.fault or model is None or current not in (None, model):
            return

        valid, reading = [], None
        for face in faces:
            with suppress(InputError):
                valid.append(model.faces.names[model.symbol(face)])
        with suppress(InputError):
            reading = model.reading(model.reading_symbols(evidence)) if evidence else None
        if valid or reading:
            self._following[throws.die] = self.models[model.name] = model
            self.first_models.setdefault(throws.die, model)
            self._write(Throws(throws.die, valid, reading, model=model.name, time=throws.time))
            self.throws += len(valid)
            if throws.time is not None:
                self._start = throws.time if self._start is None else self._start
                self.duration = max(self.duration, throws.time - self._start)

    def _write(self, command: Command) -> None:
        line = _encode(command) + b"\n"
        self._hash.update(line)
        self._spool.write(line)
