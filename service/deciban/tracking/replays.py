"""Finds out which replayed throws have counted already, under their first sender's numbers.

A file may hold many runs of a sender, and the worker may have heard any parts of them. It may even
have taken parts of two for one, if the second began during a gap. So each replayed throw brings the
`opening` of its run, and is a duplicate if any known run has its number, its mark, and the marks
around it. Where that could be chance, the throw is dropped, and the loss admitted.
"""

from enum import IntEnum
from typing import NamedTuple

from deciban.protocol.commands import Command
from deciban.tracking import ranges
from deciban.tracking.numbering import OPENING, SHORT_OPENING, UNKNOWN, Seen, marks_of

NEAR = 12
"""How many numbers on each side are compared."""
ENOUGH = 6
"""So many marks in a row seldom agree by chance."""


class Counted(IntEnum):
    NO = 0
    PERHAPS = 1
    YES = 2


class Likeness(NamedTuple):
    same: int
    different: int


class Replayed:
    """For one message. With `has_aliases`, its first sender may have spelled it in another way."""

    def __init__(self, seen: Seen, command: Command, *, has_aliases: bool) -> None:
        self._seen, self._time, self._has_aliases = seen, command.time, has_aliases
        self._runs = [seen, *reversed(seen.earlier)]
        self._seq = seq = command.seq or 1
        self._stop, self._marks = seq + command.size, command.opening
        if seq <= OPENING:
            before = command.opening[: seq - 1].ljust(seq - 1, bytes([UNKNOWN]))
            own = marks_of(command, OPENING + 1 - seq)
            self._marks = before + own + command.opening[self._stop - 1 :]

    def place(self) -> tuple[Seen | None, bool]:
        """The run that is to claim what is new, if any is; and whether any is dropped in doubt."""
        seen, numbers = self._seen, range(self._seq, self._stop)
        alike = [run for run in self._runs if self._begins_alike(run)]
        if self._runs == alike == [seen] and not self._likeness(seen, 1, OPENING + 1).different:
            return self._settle_in(seen, []), False
        least = Counted.NO
        if seen.has_lost_runs and not alike and not self._is_latest():
            least = Counted.PERHAPS
        counted = {
            number: max(least, *(self._counted(run, number, run in alike) for run in self._runs))
            for number in numbers
        }
        is_doubtful = Counted.PERHAPS in counted.values()
        new = [number for number in numbers if counted[number] is Counted.NO]
        if not new:
            seen.was_just_replayed = seen in alike
            return None, is_doubtful
        dropped = [number for number in numbers if counted[number] is not Counted.NO]
        return self._settle_in(self._run_for(new, alike), dropped), is_doubtful

    def _counted(self, run: Seen, number: int, begins_alike: bool) -> Counted:
        if not run.has_all(number, number + 1):
            return Counted.NO
        own, is_in_time = self._likeness(run, number, number + 1), self._is_in_time(run)
        if own.different:  # But the file may have corrected it.
            around = self._likeness(run, number - NEAR, number + NEAR + 1)
            is_correction = is_in_time and around.different == 1 and around.same >= ENOUGH
            return Counted.PERHAPS if is_correction else Counted.NO
        before, clashes_before = self._agreement(run, number, -1)
        after, clashes_after = self._agreement(run, number, 1)
        is_unbroken = not (clashes_before or clashes_after)
        if own.same + before + after >= ENOUGH or (begins_alike and is_unbroken):
            return Counted.YES if is_in_time else Counted.PERHAPS
        is_chance = (clashes_before and clashes_after) or not is_in_time
        return Counted.NO if is_chance else Counted.PERHAPS

    def _agreement(self, run: Seen, number: int, step: int) -> tuple[int, bool]:
        """How many marks on one side agree, and whether one that differs then follows."""
        for count in range(NEAR):
            other = number + step * (count + 1)
            likeness = self._likeness(run, other, other + 1)
            if not likeness.same:
                return count, bool(likeness.different)
        return NEAR, False

    def _run_for(self, new: list[int], alike: list[Seen]) -> Seen:
        seen, suitable = self._seen, {}
        for run in self._runs:
            around = self._likeness(run, self._seq - NEAR, self._stop + NEAR)
            is_free = not any(run.has_all(number, number + 1) for number in new)
            if is_free and not around.different and (run in alike or around.same):
                suitable[run] = around.same, self._is_in_time(run), run in alike
        if suitable:
            return max(suitable, key=suitable.__getitem__)
        run = Seen(replayed=True, began=self._time)
        if self._is_latest() or (self._time is None and seen.was_just_replayed):
            seen.start_run(run)
            return seen
        seen.keep(run)
        return run

    def _settle_in(self, run: Seen, dropped: list[int]) -> Seen:
        self._seen.was_just_replayed = run is self._seen
        run.replayed |= not run.highest
        for number in dropped:
            ranges.add(run.edges, number, number + 1)
        if run.replayed or not self._has_aliases:
            run.write_marks(self._seq, self._marks[self._seq - 1 : self._stop - 1])
        if run.replayed and len(run.opening) < SHORT_OPENING:  # So that it is known by its start.
            run.write_marks(1, self._marks[: min(self._seq - 1, SHORT_OPENING)])
        return run

    def _begins_alike(self, run: Seen) -> bool:
        return not self._likeness(run, 1, SHORT_OPENING + 1).different

    def _is_latest(self) -> bool:
        return self._time is not None and self._time > (self._seen.latest or self._time)

    def _is_in_time(self, run: Seen) -> bool:
        if self._time is None or run.earliest is None or run.latest is None:
            return True
        return run.earliest <= self._time <= run.latest

    def _likeness(self, run: Seen, start: int, stop: int) -> Likeness:
        """Of the marks of these numbers, where both are known."""
        is_spelled_alike = run.replayed or not self._has_aliases
        # A release that kept no `first_size` also kept the marks of refused faces.
        if stop < 2 or not is_spelled_alike or (run.refused and not run.first_size):
            return Likeness(0, 0)
        places = slice(max(start, 1) - 1, stop - 1)
        both = zip(run.opening[places], self._marks[places], strict=False)
        agree = [theirs == ours for theirs, ours in both if UNKNOWN not in (theirs, ours)]
        return Likeness(agree.count(True), agree.count(False))
