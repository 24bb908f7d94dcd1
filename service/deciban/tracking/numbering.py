"""Which numbered throws of a die have been seen.

Numbers are kept as ranges, so a gap never stalls a die and a late resend still counts.
"""

import bisect
import functools
import zlib

import msgspec

from deciban.errors import shown
from deciban.inference.labels import spelling
from deciban.protocol.commands import Throws

MAX_GAPS = 256
OPENING = 8
"""How many of a source's first faces are remembered, to notice a sender that starts over."""


class Seen(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """One source's numbers for one die."""

    edges: list[int] = msgspec.field(default_factory=lambda: [0, 1])
    """Where each range of seen numbers starts and stops, the stop excluded. Zero counts as seen."""
    opening: bytes = bytes(OPENING)
    """A small hash of each first face, or 0."""
    refused: int = 0
    """How many of its throws have been refused."""
    checked: int = 0
    check: str = ""
    """The source's latest `check`, which covers the numbers up to `checked`."""

    @property
    def through(self) -> int:
        """The number up to which there is no gap."""
        return self.edges[1] - 1

    @property
    def highest(self) -> int:
        return self.edges[-1] - 1

    def take(self, throws: Throws, seq: int, size: int) -> tuple[list[tuple[int, int]], list[str]]:
        """Mark a message's numbers as seen. Returns the new ranges, and any complaints."""
        complaints = []
        if throws.settled:
            self.claim(1, throws.settled + 1)
        fresh = self.claim(seq, seq + size)
        if seq <= OPENING and not throws.fault and (clash := self.contradicts(seq, throws.faces)):
            complaints.append(
                f"throw {clash} of source {shown(throws.source)} had another face before, and is "
                "dropped as a duplicate. A sender that starts again from 1 needs a new `source`."
            )
        if len(self.edges) > 2 * (MAX_GAPS + 1):
            complaints.append(
                f"source {shown(throws.source)} is past the limit of {MAX_GAPS} gaps; "
                f"throws {self.edges[1]} to {self.edges[2] - 1} are given up as missing."
            )
            del self.edges[1:3]
        if throws.check and seq + size > self.checked:
            self.checked, self.check = seq + size - 1, throws.check
        return fresh, complaints

    def claim(self, start: int, stop: int) -> list[tuple[int, int]]:
        """Mark `start` to before `stop` as seen. Returns the ranges that were new."""
        edges = self.edges
        if start == edges[-1]:
            edges[-1] = stop
            return [(start, stop)]
        low, high = bisect.bisect_left(edges, start), bisect.bisect_right(edges, stop)
        # An even index lies in a gap, where the claim's own end becomes an edge.
        head = [] if low % 2 else [start]
        tail = [] if high % 2 else [stop]
        gaps = [*head, *edges[low:high], *tail]
        edges[low:high] = head + tail
        return [(a, b) for a, b in zip(gaps[::2], gaps[1::2], strict=True) if a < b]

    def contradicts(self, seq: int, faces: list[object]) -> int | None:
        """Remember the source's first faces. Returns a number that had another face before."""
        opening, clash = bytearray(self.opening), None
        for number, face in zip(range(seq, OPENING + 1), faces, strict=False):
            mark = (_usual_mark if type(face) in (int, str) else _mark)(face)
            if opening[number - 1] not in (0, mark):
                clash = clash or number
            else:
                opening[number - 1] = mark
        self.opening = bytes(opening)
        return clash


def _mark(face: object) -> int:
    return 1 + zlib.crc32(ascii(spelling(face)).encode()) % 255


_usual_mark = functools.lru_cache(64)(_mark)
