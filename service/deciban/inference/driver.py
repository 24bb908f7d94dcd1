"""How a round ends, whatever its rule: `min_throws`, `max_throws`, and which verdict wins."""

from typing import NamedTuple, Protocol

from deciban.inference.arrays import Floats, Ints, Mask, as_index
from deciban.inference.compiler import Compiled, compiled_methods

# A round's ending. A positive one is the finding at that place among the verdicts.
OPEN, REJECT, INCONCLUSIVE = 0, -1, -2

# Why a loop has paused at a throw. The last two come before it is taken.
DECIDED, ALERTED, TURN_DUE, NEEDS_ROUND, NEEDS_WATCH = 1, 2, 4, 8, 16

SLACK = 1e-9
"""Coming this close to a bound reaches it, so that rounding cannot cost a throw."""


def code_of(ending: int) -> int:
    """1 if something was found, -1 if the die was cleared, and 0 while nobody knows."""
    return 1 if ending > 0 else -1 if ending == REJECT else 0


class Look(NamedTuple):
    """What a test says of a die's throws so far."""

    log_odds: float
    finding: int
    """The one that has reached its bound, or else OPEN."""
    is_cleared: bool
    is_inside: bool
    """Whether the counts, by themselves, rule out every edge of a tolerance."""
    cleared: float
    """How far it has come towards being cleared, from 0 to 1."""


class Test(Protocol):
    """A named tuple with `compiled_methods`. A die's `counts` already hold what it is given."""

    def take(self, row: int, symbol: int) -> bool:
        """One throw. False says that a look could change nothing, and so spares it."""

    def take_block(self, row: int, counts: Ints) -> None:
        """Counts in no order. With none, it brings its fields in line with the die's own."""

    def look(self, row: int) -> Look: ...


@compiled_methods
class Rounds(NamedTuple):
    """The rounds of some dice. Each method is for an open one, and returns whether it has ended."""

    test: Test
    endings: Ints
    throws: Ints
    counts: Ints
    is_decisive: Mask
    symbols: int
    min_throws: int
    max_throws: int
    decides_at_max: bool

    def throw(self, row: int, symbol: int) -> bool:
        self.counts[row, symbol] += 1
        self.throws[row] += 1
        if self.test.take(row, symbol) or self.throws[row] >= self.max_throws:
            return self.decide(row, self.is_decisive[symbol])
        return False

    def tally(self, row: int, counts: Ints) -> bool:
        """A block of throws or a reading, with one look at its end."""
        is_decisive = False
        for place in range(len(counts)):
            self.counts[row, place] += counts[place]
            if place < self.symbols:
                self.throws[row] += counts[place]
            if counts[place] and self.is_decisive[place]:
                is_decisive = True
        self.test.take_block(row, counts)
        return self.decide(row, is_decisive)

    def decide(self, row: int, is_decisive: bool) -> bool:
        look = self.test.look(row)
        if self.throws[row] < self.min_throws and not is_decisive:
            return False
        if look.finding and not look.is_inside:
            self.endings[row] = look.finding
        elif look.is_cleared:
            self.endings[row] = REJECT
        elif self.throws[row] < self.max_throws:
            return False
        elif self.decides_at_max:
            self.endings[row] = 1 if look.log_odds > SLACK else REJECT
        else:
            self.endings[row] = INCONCLUSIVE
        return True


@Compiled
def throw_each(rounds: Rounds, rows: Ints, symbols: Ints, trail: Floats) -> None:
    """Give each symbol to the die in its row, unless that has ended.

    Unless `trail` is empty, it gets the log-odds after each throw that was taken.
    """
    for place in range(len(symbols)):
        row = as_index(rows[place])
        if rounds.endings[row] == OPEN:
            rounds.throw(row, symbols[place])
            if len(trail):
                trail[place] = rounds.test.look(row).log_odds


@Compiled
def tally_each(rounds: Rounds, rows: Ints, blocks: Ints) -> None:
    for place in range(len(rows)):
        rounds.tally(as_index(rows[place]), blocks[place])


@Compiled
def look_at(test: Test, row: int) -> tuple[float, int, float]:
    """The log-odds, the finding, and how far the die is cleared."""
    look = test.look(as_index(row))
    return look.log_odds, look.finding, look.cleared


@Compiled
def weigh_each(test: Test, rows: Ints, log_odds: Floats) -> None:
    for place in range(len(rows)):
        log_odds[place] = test.look(as_index(rows[place])).log_odds


@Compiled
def refresh_each(test: Test, no_counts: Ints, dice: int) -> None:
    """Make the test's fields from the counts, for records that lacked them."""
    for row in range(dice):
        test.take_block(as_index(row), no_counts)
        test.look(as_index(row))
