"""Which numbered throws of a die have been seen.

Numbers are kept as ranges, so a gap never stalls a die and a late resend still counts.
"""

import functools
import zlib
from typing import NamedTuple

import msgspec

from deciban.inference.labels import spelling
from deciban.protocol.commands import (
    Buckets,
    Bundle,
    Command,
    Counts,
    Faces,
    Reading,
    RunningTotals,
    Wrong,
)
from deciban.tracking import ranges
from deciban.tracking.ranges import Span

MAX_GAPS = 256
OPENING = 256
"""What a run's first so many numbers stood for is remembered, to notice the next run."""
SHORT_OPENING = 32
"""But only so many of a run that is kept, but not whole."""
RUNS_KEPT, RUNS_KEPT_WHOLE = 32, 8

UNKNOWN = 0

_OF_ONE_RUN = (
    *("edges", "opening", "checked", "check", "first_size", "first_digest", "latest"),
    *("replayed", "excused", "unused", "began", "earliest", "seam", "file", "of_file"),
)


class Claim(NamedTuple):
    """What became of a message's numbers."""

    fresh: list[Span]
    """Those that are to count."""
    missing: int
    """How many more of the source's numbers are missing now; or fewer."""
    reopened: list[Span]
    """Those of `fresh` that had been refused or passed over before."""
    given_up: Span | None = None
    """The oldest gap, if there are now too many."""


class Seen(msgspec.Struct, array_like=True, omit_defaults=True, gc=False, eq=False):
    """The numbers of one run of a source, for one die. It is stored, so new fields go last."""

    edges: list[int] = msgspec.field(default_factory=lambda: [0, 1])
    """The ranges of the numbers that have been dealt with. Zero counts as one of them."""
    opening: bytes = b""
    """The marks of the first numbers."""
    refused: int = 0
    """How many of its throws have been refused."""
    checked: int = 0
    check: str = ""
    """The source's latest `check`, which covers the numbers up to `checked`."""
    first_size: int = 0
    first_digest: int | None = None
    """Of the run's first message. It has no digest if some of it was refused."""
    latest: float | None = None
    """The latest `time` among the run's throws."""
    replayed: bool = False
    """Whether the marks are of throws that `replay` passed on, in the model's own spelling."""
    excused: int = 0
    """The numbers up to this may have come before the die did, so they are not missing."""
    unused: list[int] = []
    """The ranges of the numbers that were refused or passed over, and so may yet count."""

    began: float | None = None
    """The `time` of its first throw, if it is not the first run."""
    earliest: float | None = None
    seam: int | None = None
    """Past this number it may hold the throws of a later run, whose start was never heard."""
    file: str = ""
    of_file: list[int] = []
    """The ranges of the numbers that stand for throws of that file, the last to be replayed."""

    # Only the present run has these, for a source that has started again, or may have.
    earlier: "list[Seen]" = []
    lost_runs: str | None = None
    """If there were more than `earlier` keeps: the file that alone had sent those, or empty."""
    was_just_replayed: bool = False
    """Whether the last replayed throw was of this run, so that a file's next run follows it."""
    held: list[bytes] = []
    """Consecutive messages that were dropped as repeats, and may yet prove new."""
    after_held: int = 0
    """The number that would carry those on."""
    doubts: int = 0
    """How many messages in a row have been dropped that may have been new."""

    @property
    def through(self) -> int:
        """The number up to which there is no gap."""
        return self.edges[1] - 1

    @property
    def highest(self) -> int:
        return self.edges[-1] - 1

    def goes_on_with(self, command: Command) -> bool:
        """Whether it simply comes next, as nearly every message does."""
        if command.seq != self.edges[-1] or command.settled or command.check or command.origin:
            return False
        if self.earlier or self.after_held or self.doubts or self.replayed:
            return False
        is_next_mark = bool(self.opening) and command.seq == len(self.opening) + 1
        return command.seq > OPENING or is_next_mark

    def has_all(self, start: int, stop: int) -> bool:
        """Whether none of these numbers can count any more."""
        are_seen = ranges.count(self.edges, start, stop) == stop - start
        return are_seen and not ranges.count(self.unused, start, stop)

    def claim(self, command: Command, seq: int) -> Claim:
        stop, highest = seq + command.size, self.highest
        if command.settled:
            self.settle(command.settled)
        new = ranges.add(self.edges, seq, stop)
        reopened = ranges.remove(self.unused, seq, stop) if self.unused else []
        fresh = sorted(new + reopened) if reopened else new
        if fresh:
            self._remember(command, seq, fresh)
        if command.check and stop > self.checked:
            self.checked, self.check = stop - 1, command.check
        return Claim(fresh, self._more_missing(highest, new), reopened, self._give_up_a_gap())

    def carry_on(self, command: Command, seq: int) -> None:
        """What `claim` comes to for the very next numbers, in a third of the time."""
        self.edges[-1] = seq + command.size
        if command.time is not None:
            self._note_time(command.time)
        if seq <= OPENING:
            self.opening += marks_of(command, OPENING + 1 - seq)

    def settle(self, number: int) -> None:
        """The sender will never send the numbers up to this one again."""
        ranges.add(self.edges, 1, number + 1)
        ranges.remove(self.unused, 1, number + 1)

    def pass_over(self, number: int) -> int:
        """Returns how many more numbers are missing now. A throw may still come with this one."""
        if number == self.after_held:
            self.after_held += 1
        if not ranges.holds(self.edges, number):
            self.leave_unused(number, number + 1)
        missing = self.use_up(number)
        self._give_up_a_gap()
        return missing

    def use_up(self, number: int) -> int:
        """With no throw. Returns how many more numbers are missing now; or fewer."""
        highest = self.highest
        return self._more_missing(highest, ranges.add(self.edges, number, number + 1))

    def leave_unused(self, start: int, stop: int) -> None:
        ranges.add(self.unused, start, stop)
        del self.unused[: -2 * MAX_GAPS]
        if start <= len(self.opening):
            self.write_marks(start, bytes([UNKNOWN]) * (min(stop, OPENING + 1) - start))
        if start <= self.first_size:
            self.first_digest = None

    def start_run(self, run: "Seen") -> None:
        """This one ends, and that one takes its place."""
        ended = Seen()
        for name in _OF_ONE_RUN:
            setattr(ended, name, getattr(self, name))
            setattr(self, name, getattr(run, name))
        self.earlier = [each for each in self.earlier if each is not run]
        self.keep(ended)

    def keep(self, run: "Seen") -> None:
        """Among the earlier ones."""
        if len(self.earlier) == RUNS_KEPT:
            lost = self.earlier[0]
            is_one_file = lost.replayed and self.lost_runs in (None, lost.file)
            self.lost_runs = lost.file if is_one_file else ""
        self.earlier = [*self.earlier, run][-RUNS_KEPT:]
        for each in self.earlier[:-RUNS_KEPT_WHOLE]:
            each.opening = each.opening[:SHORT_OPENING]

    def _more_missing(self, highest_before: int, new: list[Span]) -> int:
        more = max(self.highest, self.excused) - max(highest_before, self.excused)
        for start, stop in new:
            more -= max(0, stop - max(start, self.excused + 1))
        return more

    def _give_up_a_gap(self) -> Span | None:
        if len(self.edges) <= 2 * (MAX_GAPS + 1):
            return None
        start, stop = self.edges[1:3]
        del self.edges[1:3]
        return start, stop

    def _note_time(self, time: float) -> None:
        self.earliest = min(time, self.earliest or time)
        self.latest = max(time, self.latest or time)

    def _remember(self, command: Command, seq: int, fresh: list[Span]) -> None:
        if command.time is not None:
            self._note_time(command.time)
        if seq > OPENING:
            return
        is_replayed = command.origin is not None
        if not self.opening:
            self.replayed = is_replayed
        if is_replayed != self.replayed:
            return
        marks = marks_of(command, OPENING + 1 - seq)
        for start, stop in fresh:
            self.write_marks(start, marks[start - seq : stop - seq])
        if fresh[0][0] == 1:
            self.first_size, self.first_digest = command.size, digest_of(command)

    def write_marks(self, number: int, marks: bytes) -> None:
        if marks:
            before = self.opening[: number - 1].ljust(number - 1, bytes([UNKNOWN]))
            self.opening = before + marks + self.opening[number - 1 + len(marks) :]


def marks_of(command: Command, most: int) -> bytes:
    """A byte for each of the message's first numbers, to tell a retry from a new throw.

    A time stamp is no part of them, since a retry may have a fresh one.
    """
    what = command.what
    if isinstance(what, Faces):
        return bytes(
            [
                _usual_mark(face) if type(face) in (int, str) else _face_mark(face)
                for face in what.faces[:most]
            ]
        )
    if isinstance(what, Wrong):
        return bytes([UNKNOWN]) * min(what.size, most)
    return bytes([_mark(_besides_faces(command))])


def digest_of(command: Command) -> int:
    """Of the whole message, and far less likely than a mark to be another's too."""
    first_face = command.what.faces[:1] if isinstance(command.what, Faces) else []
    start = zlib.crc32(ascii([*map(spelling, first_face), _besides_faces(command)]).encode())
    return zlib.crc32(marks_of(command, command.size), start)


def first_difference(known: bytes, seq: int, marks: bytes) -> int | None:
    """The first number from `seq` on whose mark is not the one that is known, from number 1 on."""
    for number, (before, now) in enumerate(zip(known[seq - 1 :], marks, strict=False), seq):
        if before != now and UNKNOWN not in (before, now):
            return number
    return None


def _besides_faces(command: Command) -> list[object]:
    content: list[object] = [spelling(command.arm)]
    match command.what:
        case Counts(counts) | RunningTotals(counts):
            content += [(spelling(face), count) for face, count in counts.items() if count]
        case Buckets(histogram):
            content += [histogram.below, histogram.sum]
        case Reading(evidence):
            content += [(spelling(kind), spelling(value)) for kind, value in evidence.items()]
        case Bundle(parts):
            content += map(digest_of, parts)
    return sorted(content, key=ascii)


def _mark(content: object) -> int:
    return 1 + zlib.crc32(ascii(content).encode()) % 255


def _face_mark(face: object) -> int:
    return _mark(spelling(face))


_usual_mark = functools.lru_cache(128)(_face_mark)
