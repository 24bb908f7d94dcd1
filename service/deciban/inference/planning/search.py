"""Which die to throw next, when one in a tub is loaded.

Testing the dice one after another spends most throws on clearing dice that already look fair.
Always throwing the most suspect die takes fewer than half as many. Waiting for a clear lead before
changing dice costs a few throws more, and saves most of the picking up and putting down.
"""

import heapq
import math
from collections import Counter
from collections.abc import Sequence
from typing import Literal

from deciban.errors import InputError, shown

Strategy = Literal["serial", "suspect"]
STRATEGIES: tuple[Strategy, ...] = ("serial", "suspect")

LEAD = math.log(2) - 2e-6
"""Twice the odds, less what two reports can lose by rounding to six decimals."""


class Search:
    """Chooses the next die. It knows only what `update` tells it, so it works over any transport.

    `serial` tests the dice in order, each to its decision. `suspect` throws the die with the
    highest log-odds, and changes hands only when another leads by ln 2.

    `start` is the log-odds of a die that has not been thrown: `model.prior_log_odds`. Without it,
    `suspect` begins by throwing every die once.

    >>> from deciban import Model, Search, Tracker
    >>> model = Model.load("tub")
    >>> tracker, search = Tracker(model), Search(["red", "blue"], start=model.prior_log_odds)
    >>> while die := search.next_die():
    ...     report = tracker.throw(die, {"red": 1, "blue": 6}[die])
    ...     search.update(die, report.log_odds, report.decision, report.code)
    >>> search.accepted, tracker.report("red").throws
    ('blue', 1)
    """

    def __init__(
        self, dice: Sequence[str], strategy: Strategy = "suspect", *, start: float | None = None
    ) -> None:
        if strategy not in STRATEGIES:
            raise InputError(f"{shown(strategy)} is not a strategy. Choose serial or suspect.")
        self._dice = list(dice)
        self._places = {die: place for place, die in enumerate(self._dice)}
        if len(self._places) < len(self._dice):
            [(twice, _)] = Counter(self._dice).most_common(1)
            raise InputError(f"the die {shown(twice)} is in the tub twice. Give each its own id.")
        self._serial = strategy == "serial"
        self._unthrown = self._rank(math.inf if start is None else start)
        self.restart()

    def restart(self) -> None:
        """Put every die back in the tub for a new round. The caller resets the dice themselves."""
        self.accepted: str | None = None
        self._ranks: list[float | None] = [self._unthrown] * len(self._dice)  # None once decided.
        # A heap of the dice that are not in hand. Entries that are out of date are skipped.
        self._waiting = [(self._unthrown, place) for place in range(len(self._dice))]
        self._hand: int | None = None

    def next_die(self) -> str | None:
        """The die to throw now, or None when one has been accepted or all are used up."""
        if self.accepted is not None:
            return None
        floor = self.floor
        if self._hand is not None and (rank := self._ranks[self._hand]) is not None:
            if -rank > floor or not self._waiting:
                return self._dice[self._hand]
            _, self._hand = heapq.heappushpop(self._waiting, (rank, self._hand))
        elif self._waiting:
            _, self._hand = heapq.heappop(self._waiting)
        else:
            return None
        return self._dice[self._hand]

    def update(self, die: str, log_odds: float, decision: str, code: int | None = None) -> None:
        """Take a die's standing from a report or a receipt. It need not be the die in hand.

        Without `code`, `accept` is taken to mean that the die was found out.
        """
        place = self._places.get(die)
        if place is None:
            raise InputError(f"the die {shown(die)} is not in this tub.")
        if decision == "open":
            self._ranks[place] = rank = self._rank(log_odds)
            if place != self._hand:
                heapq.heappush(self._waiting, (rank, place))
        elif decision in ("accept", "reject", "inconclusive"):
            self._ranks[place] = None
            if (decision == "accept" if code is None else code > 0) and self.accepted is None:
                self.accepted = die
        else:
            raise InputError(
                f"{shown(decision)} is not a decision: accept, reject, open or inconclusive."
            )

    @property
    def floor(self) -> float:
        """The die in hand is put down when its log-odds fall to this."""
        while self._waiting:
            rank, place = self._waiting[0]
            if rank == self._ranks[place] and place != self._hand:
                return -math.inf if self._serial else -rank - LEAD
            heapq.heappop(self._waiting)
        return -math.inf

    def _rank(self, log_odds: float) -> float:
        """The lowest rank is thrown first. Ties go to the earlier die."""
        if math.isnan(log_odds):
            raise InputError("the log-odds are not a number.")
        return 0.0 if self._serial else -log_odds
