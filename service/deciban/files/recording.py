"""A file's valid throws, kept on disk to be sent on."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import IO

import msgspec

from deciban.errors import InputError, shown
from deciban.files.catalogue import Catalogue
from deciban.inference.models.model import Model
from deciban.protocol.commands import Command, Reset, Throws
from deciban.tracking.numbering import Seen
from deciban.tracking.sources import FILE

_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(Command).decode


class Recording:
    """Leaves out what a tracker drops, since the throws will be numbered anew."""

    def __init__(self, path: str, label: str, spool: IO[bytes], catalogue: Catalogue) -> None:
        self.label = label
        self.throws = 0
        """With the readings of evidence."""
        self.models: dict[str, Model] = {}
        self.dice: dict[str, Model] = {}
        """Each die's latest model."""
        self.last_time = 0.0
        self._path, self._spool, self._catalogue = path, spool, catalogue
        self._hash = hashlib.sha256()
        self._seen: defaultdict[tuple[str, str | None], Seen] = defaultdict(Seen)
        self._begun: set[str] = set()

    @property
    def content_name(self) -> str:
        """The same for the same throws, however they were stored."""
        return _source(self._hash.hexdigest())

    @cached_property
    def name(self) -> str:
        """A file is known by its place and its model, and a stream by its content."""
        if not Path(self._path).is_file():
            return self.content_name
        place = os.path.realpath(self._path), [model.name for model in self._catalogue.given[:1]]
        return _source(hashlib.sha256(ascii(place).encode()).hexdigest())

    def starts_named(self, names: set[str]) -> set[str]:
        """Those of the names that were the `content_name` of a shorter version of this file."""
        running, found = hashlib.sha256(), set[str]()
        for command in self if names else ():
            running.update(_content(command))
            found |= {_source(running.hexdigest())} & names
        return found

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
            elif command.die in self._begun:
                self._begun.remove(command.die)
                self._write(Reset(command.die))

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
        current = self.dice.get(throws.die)
        if throws.model:
            model = self._catalogue.find(throws.model)
        else:
            model = current or self._catalogue.tracker.model_of(throws.die)
        if throws.fault or model is None or (throws.die in self._begun and model is not current):
            return

        valid, reading = [], None
        for face in faces:
            with suppress(InputError):
                valid.append(model.faces.names[model.symbol(face)])
        with suppress(InputError):
            reading = model.reading(model.reading_symbols(evidence)) if evidence else None
        if valid or reading:
            self.dice[throws.die] = self.models[model.name] = model
            self._begun.add(throws.die)
            self._write(Throws(throws.die, valid, reading, model=model.name, time=throws.time))
            self.throws += len(valid) + bool(reading)
            self.last_time = max(self.last_time, throws.time or 0)

    def _write(self, command: Command) -> None:
        self._hash.update(_content(command))
        self._spool.write(_encode(command) + b"\n")


def _source(digest: str) -> str:
    return f"{FILE}{digest[:16]}"


def _content(command: Command) -> bytes:
    """Workers have stored names that were made from these bytes, so they must not change."""
    if isinstance(command, Reset):
        return _encode(["reset", command.die, False, None]) + b"\n"
    thrown = command.die, command.faces, command.evidence, None, None, command.model, command.time
    return _encode(["throws", *thrown, 0, None]) + b"\n"
