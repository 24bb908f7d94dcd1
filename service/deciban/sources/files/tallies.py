"""A table's counts, as blocks: one for each minute or the like, or else one for each die."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise

from deciban.errors import InputError, shown
from deciban.protocol.commands import Command, Counts, counts_in
from deciban.protocol.parser import seconds
from deciban.sources.files.arms import doubt_of_order
from deciban.sources.files.cells import is_moment, whole
from deciban.sources.files.dice import Dice
from deciban.sources.files.input_file import InputFile

Period = tuple[str, ...]
"""The cells that say when a row's throws were made."""
Block = tuple[Period, Counter[int]]


class Tallies:
    def __init__(self, dice: Dice, infile: InputFile) -> None:
        self._dice, self._infile = dice, infile
        self._counts: defaultdict[int, defaultdict[Period, Counter[int]]]
        self._counts = defaultdict(lambda: defaultdict(Counter))
        self._periods: dict[Period, None] = {}
        self._is_summed = False

    def __bool__(self) -> bool:
        return bool(self._counts)

    def add(self, die: int, symbol: int, count: int, period: Period = ()) -> None:
        self._periods[period] = None
        is_summed = not period and symbol in self._counts[die][period]
        if is_summed and self._dice.models[die].arms and not self._infile.options.unordered:
            self._is_summed = True
        self._counts[die][period][symbol] += count

    def commands(self) -> list[Command]:
        """Oldest first, whichever way the table runs."""
        if self._is_summed:
            raise doubt_of_order(
                self._infile,
                "an arm has several rows, and no column says which rows of the two arms go "
                "together. If one does, call it `period`.",
            )
        times = {period: _time_of(period) for period in self._periods}
        is_dated = None not in times.values()
        order = sorted(times, key=lambda each: times[each] or 0) if is_dated else times
        turns = {period: turn for turn, period in enumerate(order)}
        blocks = []
        for die, by_period in self._counts.items():
            own = list(_whole(sorted(by_period.items(), key=lambda each: turns[each[0]])))
            self._refuse_running_totals(die, [counts for _, counts in own])
            blocks += [(turns[period], die, period, counts) for period, counts in own]
        blocks.sort(key=lambda each: each[:2])
        commands = []
        for turn, die, period, counts in blocks:
            time, length = times[period], self._dice.models[die].period
            if not (is_dated and time and time >= 10**9):  # It only numbers or names its periods.
                time = turn * length if period and length else None
            commands.append(self._command(die, counts, time))
        return commands

    def _command(self, die: int, counts: Counter[int], time: float | None) -> Command:
        names = self._dice.models[die].faces.names
        block = Counts(counts_in({names[at % len(names)]: count for at, count in counts.items()}))
        return self._dice.command(die, block, time)

    def _refuse_running_totals(self, die: int, blocks: list[Counter[int]]) -> None:
        rises = len(blocks) > 7 and all(before <= after for before, after in pairwise(blocks))
        if rises and blocks[-1].total() > blocks[1].total() > 0 and not self._infile.options.as_is:
            raise self._infile.error(
                f"the counts of {shown(self._dice.names[die])} only rise. If they are running "
                "totals, give their differences, or the last row alone. If not, add --as-is."
            )


def _whole(periods: list[Block]) -> Iterator[Block]:
    """A block ends only where a face comes again: a minute's rows may be stamped seconds apart."""
    last, block = periods[0][0], Counter[int]()
    for period, counts in periods:
        if not block.keys().isdisjoint(counts):
            yield last, block
            block = Counter()
        last = period
        block.update(counts)
    yield last, block


def _time_of(period: Period) -> float | None:
    text = " ".join(period)
    with contextlib.suppress(InputError):
        return seconds(text) if is_moment(text) or len(text) > 9 else whole(text)
    return None
