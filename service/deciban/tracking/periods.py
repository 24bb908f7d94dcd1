"""Sums timed counts by period, over all their senders, and says when a period is whole.

There is no clock: later data closes a period.
"""

import msgspec

from deciban.protocol.commands import Tallied

MOST_WAITING = 120
"""Periods with data. A time that is further than this from the newest is doubted, too."""
LATELY = 3
LEAP = 10
"""A sender that skips more periods than this, and than it usually does, is doubted as well."""

Block = tuple[int, Tallied]
"""With its period's number."""


class Sender(msgspec.Struct, array_like=True, gc=False):
    """A source's reports of one arm."""

    arm: int
    last: int | None = None
    """The latest period that it has reported."""
    heard: int = 0
    """The arm's newest period when it last reported."""
    stray: Block | None = None
    """A report whose time is doubted, until the next."""
    step: int = 0
    """How many periods it has last moved on by."""


class Periods(msgspec.Struct, array_like=True):
    newest: list[int | None]
    """By arm. A model with no arms has one."""
    waiting: dict[int, Tallied] = {}
    senders: dict[str, Sender] = {}
    """By arm and source."""
    judged: int | None = None
    count: int = 0
    """The latest that has been judged, and how many have."""
    apart: dict[int, int | None] = {}
    """The period in which each common face was last named, while every message names just one.
    Such faces may have an exporter each, so they are waited for as arms are."""
    absent: dict[int, int] = {}
    """By arm: how many of the last judged periods have lacked it."""

    @property
    def throws(self) -> int:
        strays = [each.stray[1] for each in self.senders.values() if each.stray]
        return sum(sum(each.counts) for each in (*self.waiting.values(), *strays))

    @property
    def silent(self) -> int | None:
        """The arm, or the face that comes apart, which the last few periods have lacked."""
        newest = self.apart or dict(enumerate(self.newest))
        behind = min(newest, key=lambda place: newest[place] or 0)
        after = [each for each in self.waiting if each > (newest[behind] or -1)]
        if len(after) >= LATELY:
            return behind
        return next((arm for arm, periods in self.absent.items() if periods >= LATELY), None)

    def note_faces(self, faces: list[int], period: int) -> None:
        """Those that a message names, also with a count of 0."""
        if len(faces) > 1:
            self.apart = {}
        elif faces and faces[0] in self.apart:
            self.apart[faces[0]] = period

    def add(self, arm: int, source: str, block: Block) -> list[Block]:
        """Returns what is now to be judged, in order. Counts that are too late have one arm."""
        sender = self.senders.setdefault(f"{arm} {source}", Sender(arm))
        due: list[Block] = []
        if stray := sender.stray:
            sender.stray = None
            if self._agrees(block[0], stray[0], sender):
                self._jump(sender, stray[0])
                due += self._put(sender, stray)
            elif self._is_far(stray[0], sender):
                due += self._too_late(stray)
            else:  # It waits for its own period, and moves nothing.
                self._join(*stray)
        if self._is_far(block[0], sender) or self._is_a_leap(block[0], sender):
            sender.stray, sender.heard = block, self.newest[arm] or 0
        else:
            due += self._put(sender, block)
        while self.waiting and self._is_whole(oldest := min(self.waiting)):
            due.append(self._take(oldest))
        return [each for each in due if any(each[1].counts)]

    def flush(self) -> list[Block]:
        """All that waits."""
        due: list[Block] = []
        for sender in self.senders.values():
            if stray := sender.stray:
                sender.stray = None
                due += self._put(sender, stray)
        due += map(self._take, sorted(self.waiting))
        return [each for each in due if any(each[1].counts)]

    def _is_far(self, period: int, sender: Sender) -> bool:
        is_near_its_last = sender.last is not None and abs(period - sender.last) <= MOST_WAITING
        if is_near_its_last or period in self.waiting:
            return False
        known = [each for each in self.newest if each is not None]
        return bool(known) and abs(period - max(known)) > MOST_WAITING

    def _is_a_leap(self, period: int, sender: Sender) -> bool:
        newest = self.newest[sender.arm]
        return bool(sender.step) and period - (newest or 0) > max(LEAP, 3 * sender.step)

    def _agrees(self, period: int, stray: int, sender: Sender) -> bool:
        """A sender that reports once a day goes on in leaps."""
        before = self.newest[sender.arm] if sender.last is None else sender.last
        if before is None or stray > before:
            return period >= stray - LATELY
        return abs(period - stray) <= MOST_WAITING

    def _jump(self, sender: Sender, period: int) -> None:
        """One that jumps back has had its clock put right, so its earlier times mean nothing."""
        if sender.last is None or period > sender.last:
            return
        sender.last = period
        lasts = [(each.arm, each.last) for each in self.senders.values() if each.last is not None]
        self.newest[sender.arm] = max(last for arm, last in lasts if arm == sender.arm)
        if self.judged is not None and self.judged > max(last for _, last in lasts):
            self.judged = period - 1

    def _put(self, sender: Sender, block: Block) -> list[Block]:
        period, newest = block[0], self.newest[sender.arm]
        if sender.last is not None and period > sender.last:
            sender.step = period - sender.last
        sender.last = period if sender.last is None else max(period, sender.last)
        sender.heard = self.newest[sender.arm] = period if newest is None else max(period, newest)
        if self.judged is not None and period <= self.judged:
            return self._too_late(block)
        self._join(*block)
        return []

    def _too_late(self, block: Block) -> list[Block]:
        if len(self.newest) > 1:
            return [block]
        after = (self.newest[0] or 0) if self.judged is None else self.judged + 1
        self._join(min(self.waiting, default=after), block[1])
        return []

    def _join(self, period: int, block: Tallied) -> None:
        if earlier := self.waiting.get(period):
            self.waiting[period] = earlier.plus(block)
        elif any(block.counts):
            self.waiting[period] = block

    def _is_whole(self, period: int) -> bool:
        if len(self.waiting) > MOST_WAITING:
            return True
        for newest in (*self.newest, *self.apart.values()):
            if newest is None or newest <= period:
                return False
        for each in self.senders.values():
            if each.last is not None and each.last <= period and self._is_heard(each):
                return False
        return True

    def _is_heard(self, sender: Sender) -> bool:
        return sender.heard > (self.newest[sender.arm] or 0) - LATELY

    def _take(self, period: int) -> Block:
        self.judged, self.count = period, self.count + 1
        self.senders = {k: v for k, v in self.senders.items() if v.stray or self._is_heard(v)}
        block, arms = self.waiting.pop(period), len(self.newest)
        counts, size = block.counts, len(block.counts) // arms
        lacking = [arm for arm in range(arms) if not any(counts[arm * size : (arm + 1) * size])]
        self.absent = {arm: self.absent.get(arm, 0) + 1 for arm in lacking}
        return period, block
