"""Finds out which replayed throws have counted already, under their first sender's numbers.

A file may hold many runs of a sender, and the worker may have heard any parts of them. It may even
have taken parts of two for one, if the second began during a gap. So each replayed throw brings the
`opening` of its run, and that is compared with each *stretch* of a known run: numbers with no gap
between them. A whole stretch is the file's or is not, since to drop just the throws that happen to
agree would bias the die. And no number stands for two throws of one file.
"""

import math
from collections import Counter
from enum import IntEnum
from typing import NamedTuple

from deciban.protocol.commands import Command
from deciban.tracking import ranges
from deciban.tracking.numbering import OPENING, UNKNOWN, Seen, marks_of

NEAR = 12
"""How many numbers on each side of a throw are its neighbours."""
BEYOND_CHANCE = 8.0
"""Other throws agree this well about once in 3,000 times."""


class Counted(IntEnum):
    NO = 0
    PERHAPS = 1
    YES = 2


class Likeness(NamedTuple):
    """Of the marks of some numbers, where both are known."""

    same: int
    different: int
    weight: float
    """How unlikely it is that those agree by chance, as a natural logarithm."""


class Replayed:
    """For one message of a `file`. With `has_aliases`, it may have been spelled in another way."""

    def __init__(self, seen: Seen, command: Command, file: str, *, has_aliases: bool) -> None:
        self._seen, self._time, self._file = seen, command.time, file
        self._has_aliases = has_aliases
        self.missing = 0
        """How many more numbers are missing, once it has been placed; or fewer."""
        self._runs = [seen, *reversed(seen.earlier)]
        self._seq = seq = command.seq or 1
        self._stop, self._marks = seq + command.size, command.opening
        if seq <= OPENING:
            before = command.opening[: seq - 1].ljust(seq - 1, bytes([UNKNOWN]))
            own = marks_of(command, OPENING + 1 - seq)
            self._marks = before + own + command.opening[self._stop - 1 :]
        self._known: dict[tuple[Seen, int, int], Likeness] = {}
        for run in self._runs:
            if run.file != file:
                run.file, run.of_file = file, []

    def place(self) -> tuple[Seen | None, bool]:
        """The run that is to claim what is new, if any is; and whether any is dropped in doubt."""
        new, dropped, is_doubtful = [], [], False
        for number in range(self._seq, self._stop):
            counted, run = self._best_match(number)
            if counted is Counted.NO and not self._may_be_forgotten():
                new.append(number)
                continue
            dropped.append(number)
            is_doubtful |= counted is not Counted.YES
            ranges.add(run.of_file, number, number + 1)
            self._seen.was_just_replayed = run is self._seen
        return (self._settle_in(self._run_for(new), dropped) if new else None), is_doubtful

    def _best_match(self, number: int) -> tuple[Counted, Seen]:
        """Of runs that match equally the earliest, since a file goes through them in order."""
        matches = [(self._counted(run, number), run) for run in reversed(self._runs)]
        return max(matches, key=lambda match: match[0])

    def _counted(self, run: Seen, number: int) -> Counted:
        is_taken = ranges.holds(run.of_file, number)
        if is_taken or not run.has_all(number, number + 1) or not self._is_in_time(run):
            return Counted.NO
        first, last = _stretch_of(run, number)
        stretch = self._likeness(run, first, last)
        if not stretch.different:
            is_cut_short = self._time is None and 0 < len(run.opening) < min(run.highest, OPENING)
            is_sure = stretch.weight >= BEYOND_CHANCE or (
                self._begins_alike(run) and not is_cut_short
            )
            return Counted.YES if is_sure else Counted.PERHAPS

        # The stretch differs somewhere. A file may correct a throw, and one run may end at just
        # the number where the worker began to hear the next.
        start, stop = self._agreement(run, number)
        agreeing = self._likeness(run, start, stop)
        if agreeing.weight >= BEYOND_CHANCE:
            return Counted.YES
        is_at_an_end = start == first or stop == last
        if is_at_an_end and 2 <= agreeing.same <= agreeing.weight:  # Short, but not just usual.
            return Counted.PERHAPS
        is_corrected = stretch.different == 1 and stretch.weight >= BEYOND_CHANCE
        is_same_time = self._time is not None and (first, last) == (1, run.highest + 1)
        return Counted.PERHAPS if is_corrected or is_same_time else Counted.NO

    def _agreement(self, run: Seen, number: int) -> ranges.Span:
        """The numbers around one whose marks are known, and agree."""
        both = zip(run.opening, self._marks, strict=False)
        breaks = [n for n, (theirs, ours) in enumerate(both, 1) if theirs != ours or not ours]
        end = min(len(run.opening), len(self._marks)) + 1
        start = max((n + 1 for n in breaks if n <= number), default=1)
        return start, min((n for n in breaks if n >= number), default=end)

    def _may_be_forgotten(self) -> bool:
        """Whether it may be of a run that others sent, and that is no longer kept."""
        return self._seen.lost_runs not in (None, self._file) and not self._is_latest()

    def _run_for(self, new: list[int]) -> Seen:
        seen, suitable = self._seen, {}
        for run in self._runs:
            near = self._likeness(run, self._seq - NEAR, self._stop + NEAR)
            is_free = not any(run.has_all(number, number + 1) for number in new)
            if is_free and not near.different and (near.same or self._begins_alike(run)):
                follows = ranges.holds(run.of_file, self._seq - 1)
                suitable[run] = (
                    follows and run.highest < self._seq,
                    near.same,
                    self._is_in_time(run),
                )
        if suitable:
            return max(suitable, key=suitable.__getitem__)
        run = Seen(replayed=True, began=self._time, file=self._file)
        if self._is_latest() or (self._time is None and seen.was_just_replayed):
            seen.start_run(run)
            return seen
        seen.keep(run)
        return run

    def _settle_in(self, run: Seen, dropped: list[int]) -> Seen:
        self._seen.was_just_replayed = run is self._seen
        run.replayed |= not run.highest
        after_gap = next((edge for edge in run.edges[::2] if edge >= self._stop), None)
        if after_gap and run.seam is None:  # Filling the gap must not hide that there was one.
            run.seam = after_gap - 1
        for number in dropped:
            self.missing += run.use_up(number)
        ranges.add(run.of_file, self._seq, self._stop)
        if run.replayed or not self._has_aliases:
            run.write_marks(self._seq, self._marks[self._seq - 1 : self._stop - 1])
        return run

    def _begins_alike(self, run: Seen) -> bool:
        return not self._likeness(run, *_stretch_of(run, 1)).different

    def _is_latest(self) -> bool:
        return self._time is not None and self._time > (self._seen.latest or self._time)

    def _is_in_time(self, run: Seen) -> bool:
        if self._time is None or run.earliest is None or run.latest is None:
            return True
        return run.earliest <= self._time <= run.latest

    def _likeness(self, run: Seen, start: int, stop: int) -> Likeness:
        key = run, max(start, 1), min(max(stop, 1), OPENING + 1)
        if key not in self._known:
            self._known[key] = self._compare(*key)
        return self._known[key]

    def _compare(self, run: Seen, start: int, stop: int) -> Likeness:
        is_spelled_alike = run.replayed or not self._has_aliases
        # A release that kept no `first_size` also kept the marks of refused faces.
        if not is_spelled_alike or (run.refused and not run.first_size):
            return Likeness(0, 0, 0.0)
        both = zip(run.opening[start - 1 : stop - 1], self._marks[start - 1 :], strict=False)
        pairs = [pair for pair in both if UNKNOWN not in pair]
        same, usual = [theirs for theirs, ours in pairs if theirs == ours], Counter(self._marks)
        # By the run's own shares: a line that only passes agrees with itself every day.
        weight = sum(math.log(len(self._marks) / usual[mark]) for mark in same)
        return Likeness(len(same), len(pairs) - len(same), weight)


def _stretch_of(run: Seen, number: int) -> ranges.Span:
    start, stop = ranges.around(run.edges, number)
    if run.seam is not None and number <= run.seam:
        stop = min(stop, run.seam + 1)
    elif run.seam is not None:
        start = max(start, run.seam + 1)
    return max(start, 1), stop
