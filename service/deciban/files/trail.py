"""A running digest of one die's throws in a file, by which the file is known when it has grown."""

import hashlib
import math
from collections import Counter
from typing import NamedTuple

import msgspec

from deciban.protocol.commands import Command, Faces, Reset

OPENING = 64


class Mark(NamedTuple):
    digest: str
    weight: float
    """How unlikely another run of the same die is to match so far, as a natural logarithm."""


class Trail:
    """The digest does not depend on how the throws were stored, or cut into messages."""

    def __init__(self, wanted: set[int] | None = None) -> None:
        self.length = 0
        self.marks = {0: Mark("", 0.0)}
        """At the end of the opening, and at each of the lengths that were wanted."""
        self.times: tuple[float, float] | None = None
        """The earliest and the latest, of the throws that have one."""
        self._wanted = {OPENING, *(wanted or ())}
        self._hash = hashlib.sha256()
        self._faces = Counter[str]()

    @property
    def opening(self) -> Mark:
        return self.marks.get(OPENING, self.marks[0])

    @property
    def digest(self) -> str:
        return self._hash.hexdigest()[:16]

    def add(self, command: Command) -> None:
        if isinstance(command.what, Reset):
            self._hash.update(b"reset")
            return
        if (time := command.time) is not None:
            first, last = self.times or (time, time)
            self.times = min(first, time), max(last, time)
        [held] = msgspec.structs.astuple(command.what)
        for thrown in held if isinstance(command.what, Faces) else [held]:
            arm = [command.arm] if command.arm else []
            self._hash.update(ascii((thrown, command.model, command.time, *arm)).encode())
            self._faces[str(thrown)] += 1
            self.length += 1
            if self.length in self._wanted:
                # By the die's own shares: a line that only passes gives the same file every day.
                weight = sum(n * math.log(self.length / n) for n in self._faces.values())
                self.marks[self.length] = Mark(self.digest, weight)
