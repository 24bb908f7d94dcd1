"""A file's valid throws, kept on disk to be sent on."""

import hashlib
import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import IO

import msgspec

from deciban.errors import InputError, shown
from deciban.inference.models.model import Model
from deciban.protocol.commands import Command, Counts, Reset, as_fields
from deciban.storage.export import command_of
from deciban.tracking import ranges
from deciban.tracking.journal import Ended, Entry
from deciban.tracking.numbering import Seen
from deciban.tracking.outcome import Outcome
from deciban.tracking.sources import FILE
from deciban.tracking.tracker import Tracker

_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(tuple[int, Command]).decode


class Recording:
    """Is told what a tracker took, so it holds nothing that is wrong or there twice."""

    def __init__(self, path: str, label: str, spool: IO[bytes], tracker: Tracker) -> None:
        self.label = label
        self.throws, self.has_counts = 0, False
        """A block of counts, or a reading, is one of `throws`."""
        self.models: dict[str, Model] = {}
        self.dice: dict[str, None] = {}
        self.last_time = 0.0
        self._path, self._spool, self._tracker = path, spool, tracker
        self._hash = hashlib.sha256()
        self._begun: set[str] = set()
        self._runs: list[Seen] = []
        self._latest_runs: dict[tuple[str, str | None], int] = {}
        """By die and source: a place among those."""

    @property
    def content_name(self) -> str:
        """The same for the same throws, however they were stored."""
        return _source(self._hash.hexdigest())

    @cached_property
    def name(self) -> str:
        """A file is known by its place and its model, and a stream by its content."""
        if not Path(self._path).is_file():
            return self.content_name
        default = self._tracker.catalogue.served[:1]
        place = os.path.realpath(self._path), [model.name for model in default]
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
        for run, command in map(_decode, self._spool):
            if command.seq:
                command.opening = self._runs[run].opening
            yield command

    def add(self, outcome: Outcome) -> None:
        models = self._tracker.models
        for entry in outcome.taken:
            if entry.removes_die:
                raise InputError(
                    f"{self.label}: a reset removes the die {shown(entry.die)}, and the numbers "
                    "that make its throws count once. Take that line out, or leave out --broker."
                )
            if not isinstance(entry.what, Ended):
                self._add_throws(entry, models[entry.model_digest])
            elif entry.die in self._begun:
                self._begun.remove(entry.die)
                self._write(Command(entry.die, Reset(transaction=entry.what.transaction)))

    def _add_throws(self, entry: Entry, model: Model) -> None:
        throws = command_of(entry, model)
        throws.model, throws.time = model.name, entry.time or None
        self.dice[entry.die], self.models[model.name] = None, model
        self._begun.add(entry.die)
        self._write(throws)
        self.throws += throws.size
        self.has_counts |= isinstance(throws.what, Counts)
        self.last_time = max(self.last_time, entry.time)

    def _write(self, command: Command) -> None:
        self._hash.update(_content(command))
        self._spool.write(_encode((self._run_of(command), command)) + b"\n")

    def _run_of(self, command: Command) -> int:
        """The tracker has dropped the duplicates, so a number that comes again starts a new one."""
        if not command.seq:
            return 0
        key, stop = (command.die, command.source), command.seq + command.size
        place = self._latest_runs.get(key)
        if place is None or ranges.count(self._runs[place].edges, command.seq, stop):
            place = self._latest_runs[key] = len(self._runs)
            self._runs.append(Seen())
        self._runs[place].claim(command, command.seq)
        return place


def _source(digest: str) -> str:
    return f"{FILE}{digest[:16]}"


def _content(command: Command) -> bytes:
    """Workers have stored names that were made from these bytes, so they must not change."""
    if isinstance(command.what, Reset):
        return _encode(["reset", command.die, False, None]) + b"\n"
    fields = as_fields(command)
    thrown = command.die, fields.get("faces", []), fields.get("evidence"), None, None
    names = "counts", "arm", "values", "exposure", "buckets", "sum"
    rest = [fields[name] for name in names if name in fields]
    return _encode(["throws", *thrown, command.model, command.time, 0, None, *rest]) + b"\n"
