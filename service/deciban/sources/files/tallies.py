"""A table's counts, as blocks: one for each minute or the like, or else one for each die."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby, pairwise

import numpy as np

from deciban.errors import InputError, shown
from deciban.protocol.checks import counts_in
from deciban.protocol.commands import Command, Counts, RunningTotals
from deciban.sources.files.cells import Row, as_face, is_blank, whole
from deciban.sources.files.dice import Dice
from deciban.sources.files.input_file import InputFile
from deciban.sources.files.layouts.layout import Layout
from deciban.sources.files.numbers import count_in
from deciban.sources.files.options import UNORDERED, Doubt, Way
from deciban.sources.files.times import oldest_first, times_of
from deciban.tracking.counts import COMMON
from deciban.tracking.totals import Growth

Period = tuple[str, ...]
"""The cells that say when a row's throws were made. The first has the time, if there is one."""
Block = tuple[int, Counter[str]]
"""With its period's turn."""


class Tallies:
    def __init__(self, layout: Layout, dice: Dice, infile: InputFile) -> None:
        self._layout, self._dice, self._infile = layout, dice, infile
        self._rows: defaultdict[tuple[int, str], list[tuple[Period, str, int]]] = defaultdict(list)
        """By die and source: each face's count, with its period."""
        self._periods: dict[Period, None] = {}
        self._empty = {each for each in layout.counts if not (layout.faces or each.filled)}
        self._time, self._stretch, self._repeated = "", 0, set[str]()
        self._stretches: dict[int, int] = {}
        """By a row's hash: in which stretch of rows with one time it first came."""

    def add(self, die: int, face: str, count: int, period: Period = (), source: str = "") -> None:
        self._periods[period] = None
        self._rows[die, source].append((period, face, count))

    def take(self, row: Row) -> None:
        """Whole, or not at all."""
        layout, dice, found = self._layout, self._dice, []
        for column, face in layout.counts.items():
            die, count = dice.in_row(row, column), count_in(row[column.place], self._infile)
            cell = row[layout.faces[0].place] if layout.faces else face
            if name := self._face(die, cell, count):
                found.append((die, name, count))
        if layout.total:
            rest = count_in(row[layout.total.place], self._infile) - sum(n for *_, n in found)
            if rest < 0:
                raise InputError(f"the counts are more than their total, {layout.total}.")
            faces = dice.models[die].faces
            last = min(
                set(range(len(faces))) - set(map(layout.known.place, layout.counts.values()))
            )
            found.append((die, faces.names[last], rest))
        others = (row[each.place].strip() for each in layout.periods if each not in layout.clock)
        period = (layout.time_in(row), *others) if layout.periods else ()
        source = " ".join(row[each.place].strip() for each in layout.sources)
        self._empty = {each for each in self._empty if not row[each.place].strip()}
        if layout.clock and not self._infile.options.as_is:
            self._refuse_overlap(row, period[0])
        for die, name, count in found:
            self.add(die, name, count, period, source)

    def commands(self) -> list[Command]:
        """Oldest first, whichever way the table runs."""
        model, known = self._layout.known.models[0], self._layout.known
        for column in self._empty if model.rule.scenarios[0].stated else ():
            place = known.place(self._layout.counts[column])
            if place is not None and model.healthy[place] >= COMMON:
                raise self._infile.error(f"{column} is empty. If that face never came up, write 0.")
        turns, times = self._turns()
        merged: defaultdict[tuple[int, int, str], Counter[str]] = defaultdict(Counter)
        are_totals = self._infile.options.totals
        for (die, source), rows in self._rows.items():
            in_turn = [(turns[period], face, count) for period, face, count in rows]
            blocks = list(_blocks(sorted(in_turn, key=lambda each: each[0])))
            if are_totals:
                self._check_totals(die, [counts for _, counts in blocks])
            else:
                self._check(die, [counts for _, counts in blocks])
            for place, (turn, counts) in enumerate(blocks):
                if are_totals:
                    merged[turn if times else place, die, source or "file"] = counts
                else:
                    merged[turn, die, ""].update(counts)
        commands, firsts = [], dict[int, Counter[str]]()
        in_order = sorted(merged.items(), key=lambda each: each[0])
        for (_, die, _), counts in () if are_totals else in_order:
            # Faces that the model lacks go first, so that it is not cleared before they are seen.
            first, faces = firsts.setdefault(die, counts), self._dice.models[die].faces
            first.update({face: counts.pop(face) for face in [*counts] if faces.find(face) is None})
        for (turn, die, source), counts in in_order:
            length, time = self._dice.models[die].period, times[turn] if times else None
            if time is not None and time < 10**9:  # It only numbers or names its periods.
                time = turn * length if length else None
            what = (RunningTotals if are_totals else Counts)(counts_in(counts))
            commands.append(self._dice.command(die, what, time, source or None))
        return commands

    def _refuse_overlap(self, row: Row, time: str) -> None:
        """Rows of one time may be alike by chance, but the table does not go back for them."""
        if time != self._time:
            self._time = time
            self._stretch += 1
        if self._stretches.setdefault(hash(tuple(row)), self._stretch) < self._stretch:
            self._repeated.add(time)
            if len(self._repeated) > 1:
                raise InputError(
                    "it repeats earlier rows, as when exports that overlap are joined. Remove them."
                )

    def _face(self, die: int, cell: str, count: int) -> str | None:
        """One that the model lacks keeps its name, and the tracker reports it."""
        model, listing = self._dice.models[die], self._layout.faces
        place = model.faces.find(as_face(cell, model))
        if place is None and cell.strip() and (not listing or listing[0].holds(self._layout.known)):
            return cell.strip()
        if place is not None and not (count or model.possible[place]):
            return None
        return model.faces.names[self._dice.place_of(model, cell)]

    def _turns(self) -> tuple[dict[Period, int], list[float]]:
        """Each period's turn; and each turn's time, which is 0 unless it is a real one."""
        periods, layout = list(self._periods), self._layout
        if not any(periods):
            return {(): 0}, []
        numbers = [whole(each[-1]) for each in periods]
        if layout.clock and not is_blank([each[0] for each in periods]):
            times = times_of([each[0] for each in periods], self._infile)
        elif len(layout.periods) == 1 and None not in numbers:
            times = np.array(numbers, float)
        else:
            times = np.arange(len(periods), dtype=float)
        order = oldest_first(times).tolist()
        are_real = len(layout.periods) == len(layout.clock)
        turns = {periods[place]: turn for turn, place in enumerate(order)}
        return turns, (times[order] * are_real).tolist()

    def _check_totals(self, die: int, blocks: list[Counter[str]]) -> None:
        """A counter that starts again falls with all the others, and by much."""
        steps = list(pairwise(blocks))
        odd = sum(not old <= new and 2 * new.total() > old.total() for old, new in steps)
        if odd > max(2, len(steps) / 8) and not self._infile.options.as_is:
            raise self._infile.error(
                f"the counts of {shown(self._dice.names[die])} keep falling, so they are not all "
                "running totals. Give running totals in every column, or in none."
            )
        if self._layout.clock and self._dice.models[die].period:
            self._infile.note_once("origin", "running totals count from their first reading on.")

    def _check(self, die: int, blocks: list[Counter[str]]) -> None:
        infile, name = self._infile, shown(self._dice.names[die])
        if infile.options.unordered and not self._layout.counts:
            return  # These were single throws.
        if not infile.options.as_is and _are_running_totals(blocks):
            reason = f"the counts of {name} only rise, as running totals do. If not, add --as-is."
            raise Doubt(str(infile.error(reason)), [Way("running totals", {"totals": True})])
        if not infile.options.as_is and _has_a_sum(blocks):
            reason = f"a row of {name} is the sum of the others. Call it Total, or remove it."
            timeless = [{"where": [f"{each.argument}!="]} for each in self._layout.periods[:1]]
            ways = [Way("without the rows that have no time", each) for each in timeless]
            raise Doubt(str(infile.error(reason)), ways)
        faces = () if infile.options.as_is else self._dice.models[die].faces.names
        for face in (each for each in faces if _runs_alone(each, blocks)):
            raise infile.error(
                f"the counts of {shown(face)} in {name} only rise, as a running total does, and "
                "the others do not keep pace. Give each period's own counts in every column. If "
                "they are that already, add --as-is."
            )
        is_summed = len(blocks) > 1 and not any(self._periods)
        if is_summed and self._dice.models[die].arms and not infile.options.unordered:
            reason = (
                "an arm has several rows, and no column says which rows of the two arms go "
                "together. If one does, call it `period`."
            )
            raise Doubt(str(infile.error(reason)), [UNORDERED])


def _blocks(rows: list[tuple[int, str, int]]) -> Iterator[Block]:
    """A block ends only where a face comes again: a minute's rows may be stamped seconds apart."""
    last, block = 0, Counter[str]()
    for turn, face, count in rows:
        if face in block:
            yield last, block
            block = Counter()
        last, block[face] = turn, count
    yield last, block


def _are_running_totals(blocks: list[Counter[str]]) -> bool:
    """They may start again now and then. An honest ramp rises too, but its shares scatter."""
    blocks = [block for block, _ in groupby(blocks)]  # A counter may stand still for a while.
    steps = list(pairwise(blocks))
    falls = [(before, after) for before, after in steps if not before <= after]
    are_restarts = all(2 * after.total() < before.total() for before, after in falls)
    if len(blocks) < 4 or 8 * len(falls) > len(steps) or not are_restarts:
        return False
    second, highest, growth = blocks[1].total(), max(map(Counter.total, blocks)), Growth()
    for block in blocks:
        growth.add([block[face] for face in blocks[-1]])
    is_a_ramp = growth.blocks > 7 and not growth.is_possible
    return highest > second * (1 if len(blocks) > 7 else 1.5) > 0 and not is_a_ramp


def _has_a_sum(blocks: list[Counter[str]]) -> bool:
    total, largest = sum(blocks, Counter[str]()), max(blocks, key=Counter.total)
    return len(blocks) > 3 and largest.total() > 20 and largest + largest == total


def _runs_alone(face: str, blocks: list[Counter[str]]) -> bool:
    """Whether one face's counts seem to be running totals, among others that are not."""
    counts = np.array([block[face] for block in blocks])
    steps = np.diff(counts)
    falls = np.flatnonzero(steps < 0)
    are_restarts = 8 * len(falls) <= len(steps) and all(2 * counts[falls + 1] < counts[falls])
    if len(blocks) < 6 or (steps > 0).sum() < (15 if len(falls) else 4) or not are_restarts:
        return False
    odds = (counts + 0.5) / (np.array([block.total() for block in blocks]) - counts + 0.5)
    longest = max(np.split(odds, falls + 1), key=len)
    early, _, late = np.array_split(longest, 3)
    return bool(late.mean() > 2.5 * early.mean())
