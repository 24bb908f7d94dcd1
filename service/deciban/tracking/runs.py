"""Tells a sender that has started its numbers again from one that only repeats itself.

A *new run* begins with a number 1 that differs from the first message, or with a number below the
highest that differs from what had it and is timed after all the others. Whatever could be a repeat
is dropped: a loss can be admitted, and a throw that has counted twice cannot be found again.

The first messages of a new run may equal the old ones by chance. So consecutive repeats are held,
and count after all if the message that carries them on proves to be new.
"""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from deciban.errors import shown
from deciban.protocol.commands import Command, Wrong
from deciban.tracking.numbering import (
    OPENING,
    Seen,
    digest_of,
    first_difference,
    marks_of,
)

RECENT_RUNS = 3
"""A straggler is of one of these."""
STRETCH = 3
"""So many doubtful drops in a row are a loss."""
BY_CHANCE = 16
"""Fewer messages than this may equal those of an earlier run, and still be proved new soon."""
ALL_ALIKE = 5
"""From so many equal throws on, a repeat with later times is as likely to be a new run."""
HELD_BYTES = 2**15

_TOO_LATE = "it is timed before its source's present run began, and is dropped."
_encode, _decode = msgspec.json.Encoder().encode, msgspec.json.Decoder(Command).decode


class Dropped(NamedTuple):
    """What does not count of a message."""

    numbers: int
    complaint: str | None = None
    is_loss: bool = False


def is_beyond_doubt(seen: Seen, seq: int) -> bool:
    """Then it need not be sorted."""
    return seq >= seen.edges[-1] and not (seen.earlier or seen.after_held or seen.doubts)


class Sorter:
    """For one message. With `has_aliases`, `replay` may have spelled its faces in another way."""

    def __init__(self, seen: Seen, command: Command, *, has_aliases: bool) -> None:
        self._seen, self._command, self._has_aliases = seen, command, has_aliases
        self._seq = seq = command.seq or 0
        self._stop = seq + command.size
        self._marks = marks_of(command, OPENING + 1 - seq) if seq <= OPENING else b""
        self._is_repeat = seen.has_all(seq, self._stop)
        self._clash = self._difference_from(seen)
        self._carries_on = seq == seen.after_held
        self._held = seen.held if self._carries_on else []
        self._abandoned = [] if self._carries_on else seen.held
        seen.held, seen.after_held = [], 0

    def sort(self) -> Iterator[Command | Dropped]:
        """The messages to take now, in order. Each must be taken before the next is asked for."""
        seen, time = self._seen, self._command.time
        if self._may_be_a_run(self._abandoned):
            yield self._admit_a_loss()
        if not seen.earlier:
            yield from self._in_this_run()
        elif time is None or seen.began is None:
            yield from self._among_runs()
        elif time >= seen.began:
            yield from self._in_this_run()
        elif self._was_overtaken(time):
            seen.began = time
            yield from self._in_this_run()
        else:
            is_known = self._could_be_earlier() or len(seen.earlier) > RECENT_RUNS
            yield self._drop(is_doubtful=not is_known, complaint=None if is_known else _TOO_LATE)

    def _in_this_run(self) -> Iterator[Command | Dropped]:
        seen, command = self._seen, self._command
        is_later = _is_after(seen, command)
        is_below = self._seq < seen.highest or bool(self._held)
        if self._differs_from_first() or (self._clash and is_later and is_below):
            messages = [*map(_decode, self._held), command]
            seen.start_run(self._run_of(messages))
            seen.doubts = 0
            yield from messages
            return
        if self._clash and seen.seam is None:
            seen.seam = seen.highest
        if not self._is_repeat:
            seen.doubts = 0
            if self._clash:
                yield Dropped(0, self._complaint(self._clash))
            yield command
            return
        if command.settled:
            seen.settle(command.settled)
        if self._clash:
            yield self._drop(is_doubtful=True, complaint=self._complaint(self._clash))
        elif is_later:
            self._hold()
            # Retries are of the latest numbers. Nothing is known of those in the middle.
            is_unknown = OPENING < self._seq <= seen.highest - OPENING
            if self._stop > seen.highest and self._may_be_a_run(seen.held):
                seen.held = []  # No later throw can prove them new.
                yield self._admit_a_loss()
            yield self._drop(is_doubtful=is_unknown)
        else:
            yield self._drop(is_doubtful=False)

    def _among_runs(self) -> Iterator[Command | Dropped]:
        """With no time to go by, a message may be a straggler of an earlier run."""
        seen, seq = self._seen, self._seq
        if self._may_be_a_straggler():
            self._hold()
            is_long = len(seen.held) > BY_CHANCE or not self._marks
            yield self._drop(is_doubtful=is_long)
            return
        held, self._held = list(map(_decode, self._held)), []
        if seq > seen.highest:  # It suits this run, so it cannot show that another has begun.
            if not any(_suits(run, held) for run in (seen, *seen.earlier)):
                yield self._admit_a_loss()
            held = [each for each in held if (each.seq or 0) > seen.highest]
        for message in [*held, self._command]:
            yield from Sorter(seen, message, has_aliases=self._has_aliases)._in_this_run()

    def _may_be_a_run(self, held: list[bytes]) -> bool:
        """Whether repeats with later times say too little to show that they are repeats."""
        if len(held) < ALL_ALIKE or not _is_after(self._seen, first := _decode(held[0])):
            return False
        return first.seq == 1 and len(set(self._seen.opening[: len(held)])) == 1

    def _run_of(self, messages: list[Command]) -> Seen:
        """A new one, unless they are those of an earlier run that is being sent again."""
        for run in reversed(self._seen.earlier):
            is_enough = run.replayed or len(messages) > STRETCH
            if is_enough and not _is_after(run, messages[0]) and _suits(run, messages):
                return run
        # Where an input filters, the numbers before these may have been passed over.
        excused = (messages[-1].seq or 1) - 1 if self._seen.unused else 0
        return Seen(began=messages[0].time, excused=excused)

    def _may_be_a_straggler(self) -> bool:
        seen, seq = self._seen, self._seq
        if self._carries_on:
            return self._could_be_earlier() or (self._is_repeat and not self._clash)
        if seq == seen.through + 1:
            return False
        # Past the marks, a lost message is likelier than a straggler from just ahead.
        is_out_of_turn = seq > seen.highest + (1 if self._marks else OPENING)
        return (seq == 1 or bool(self._clash) or is_out_of_turn) and self._could_be_earlier()

    def _difference_from(self, run: Seen) -> int | None:
        if not self._is_spelled_like(run):
            return None
        return first_difference(run.opening, self._seq, self._marks)

    def _is_spelled_like(self, run: Seen) -> bool:
        return not (self._has_aliases and run.replayed)

    def _differs_from_first(self) -> bool:
        seen, command = self._seen, self._command
        if self._seq != 1 or isinstance(command.what, Wrong) or not self._is_spelled_like(seen):
            return False
        if seen.first_digest is not None and command.size == seen.first_size:
            return digest_of(command) != seen.first_digest
        if not seen.first_size:  # A release that kept no size also kept marks of refused faces.
            return self._clash == 1 and not seen.refused
        return self._clash is not None and self._clash <= seen.first_size

    def _could_be_earlier(self) -> bool:
        return any(
            self._stop <= run.highest + 1 and self._difference_from(run) is None
            for run in self._seen.earlier[-RECENT_RUNS:]
        )

    def _was_overtaken(self, time: float) -> bool:
        """Whether it comes before all of this run's throws, and after all of the last run's."""
        seen, ended = self._seen, self._seen.earlier[-1].latest
        return not seen.through and self._seq < seen.edges[2] and (ended is None or time > ended)

    def _hold(self) -> None:
        seen = self._seen
        seen.held, seen.after_held = self._held, self._stop
        try:
            packed = _encode(self._command)
        except (UnicodeError, RecursionError):  # No model has such a face.
            return
        if self._marks and sum(map(len, seen.held)) + len(packed) <= HELD_BYTES:
            seen.held.append(packed)

    def _drop(self, *, is_doubtful: bool, complaint: str | None = None) -> Dropped:
        """Once a stretch is in doubt, so is the rest of it."""
        seen, size = self._seen, self._command.size
        if is_doubtful or seen.doubts:
            seen.doubts += 1
        if seen.doubts == STRETCH:
            return self._admit_a_loss()._replace(numbers=size)
        return Dropped(size, complaint)

    def _admit_a_loss(self) -> Dropped:
        complaint = (
            f"source {shown(self._command.source)} may have started its numbers again, or may "
            f"be repeating them, so its throws are being dropped. {self._advice}"
        )
        return Dropped(0, complaint, is_loss=True)

    @property
    def _advice(self) -> str:
        or_a_time = ", or each throw a `time`" if self._command.time is None else ""
        return f"Give each run of a sender its own `source`{or_a_time}."

    def _complaint(self, clash: int) -> str:
        return (
            f"throw {clash} of source {shown(self._command.source)} had another face before, and "
            f"is dropped as a duplicate. {self._advice}"
        )


def _is_after(run: Seen, command: Command) -> bool:
    return command.time is not None and run.latest is not None and command.time > run.latest


def _suits(run: Seen, messages: list[Command]) -> bool:
    """Whether none of them differs from what had its numbers in a run."""
    return not any(
        first_difference(run.opening, each.seq or 1, marks_of(each, OPENING)) for each in messages
    )
