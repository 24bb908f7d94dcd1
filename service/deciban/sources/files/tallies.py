"""A tally's counts, as blocks: one for each minute or the like, or else one for each die."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

from deciban.errors import InputError
from deciban.protocol.checks import counts_in
from deciban.protocol.commands import Command, Counts, RunningTotals
from deciban.sources.files.checks import Checker
from deciban.sources.files.dice import Dice, Throws
from deciban.sources.files.formats.rows import Cells
from deciban.sources.files.input_file import InputFile
from deciban.sources.files.layouts.layout import Layout
from deciban.sources.files.numbers import whole
from deciban.sources.files.options import UNORDERED, Doubt, Options
from deciban.sources.files.times import oldest_first, times_of
from deciban.tracking.counts import COMMON

UNPAIRED = (
    "an arm has several rows, and no column says which rows of the two arms go together. If one "
    "does, call it `period`."
)


def blocks_of(
    counts: Throws, layout: Layout, dice: Dice, checker: Checker, infile: InputFile
) -> list[Command]:
    """Oldest first, whichever way the table runs."""
    options, model = infile.options, layout.known.model
    for column, face in layout.counts.items():
        place = layout.known.place(face)
        is_common = place is not None and model.healthy[place] >= COMMON
        is_empty = not column.filled and not counts.counts[counts.faces == face].any()
        if is_empty and is_common and model.rule.scenarios[0].stated:
            raise InputError(f"{column} is empty. If that face never came up, write 0.")
    turns, times = _turns(counts, layout, options)
    merged: defaultdict[tuple[int, int, str], Counter[str]] = defaultdict(Counter)
    by_sender = _by_sender(counts, turns)
    for (die, sender), blocks in by_sender.items():
        checker.check_blocks(dice.names[die], dice.models[die], [each for _, each in blocks])
        if blocks[1:] and model.arms and not (times or options.unordered or options.totals):
            raise Doubt(UNPAIRED, UNORDERED)
        for place, (turn, block) in enumerate(blocks):
            if options.totals:
                merged[turn if times else place, die, sender or "file"] = block
            else:
                merged[turn, die, ""].update(block)

    in_order, firsts = sorted(merged.items(), key=lambda each: each[0]), dict[int, Counter[str]]()
    for (_, die, _), block in in_order:
        faces, possible = dice.models[die].faces, dice.models[die].possible
        first = firsts.setdefault(die, block)
        for face, place in [(face, faces.find(face)) for face in block]:
            if place is None and not options.totals:  # The die must not be cleared before these.
                first.update({face: block.pop(face)})
            elif place is not None and not (block[face] or possible[place]):
                del block[face]
    commands = []
    if options.totals and model.period and times and 10**9 <= times[0] < times[-1]:
        if _start_from_nothing(by_sender.values()):
            second = next(each for each in times if each > times[0])
            before = times[0] - max(model.period, second - times[0])
            for (die, sender), blocks in by_sender.items():
                zeros = RunningTotals(dict.fromkeys(blocks[0][1], 0))
                commands.append(dice.command(die, zeros, before, sender or "file"))
        else:
            infile.note("running totals count from their first reading on.")
    for (turn, die, sender), block in in_order:
        length, time = dice.models[die].period, times[turn] if times else None
        if time is not None and time < 10**9:  # It only numbers or names its periods.
            time = turn * length if length else None
        what = (RunningTotals if options.totals else Counts)(counts_in(block))
        commands.append(dice.command(die, what, time, sender or None))
    return commands


def _start_from_nothing(senders: Iterable[list[tuple[int, Counter[str]]]]) -> bool:
    """Whether each first reading is only one period's worth, as at an experiment's start."""
    return all(
        len(blocks) > 1 and 3 * blocks[0][1].total() <= 2 * blocks[1][1].total()
        for blocks in senders
    )


def _turns(counts: Throws, layout: Layout, options: Options) -> tuple[list[int], list[float]]:
    """Each count's turn; and each turn's time, which is 0 unless it is a real one."""
    empty = [""] * len(counts.which)
    stamps, others = counts.stamps.tolist() or empty, counts.periods.tolist() or empty
    periods = Cells.of(zip(stamps, others, strict=True))
    numbers = [whole(other) for _, other in periods.distinct]
    if any(stamps):
        times = times_of([stamp for stamp, _ in periods.distinct], options)
    elif any(others):
        times = np.array(range(len(numbers)) if None in numbers else numbers, float)
    else:
        return [0] * len(empty), []
    order = oldest_first(times)
    real = np.zeros(len(order)) if layout.periods else times[order]
    return order.argsort()[periods.codes].tolist(), real.tolist()


def _by_sender(
    counts: Throws, turns: list[int]
) -> dict[tuple[int, str], list[tuple[int, Counter[str]]]]:
    """Each die's and sender's blocks, with their turns. A block ends only where a face comes
    again: a minute's rows may be stamped seconds apart."""
    senders = counts.owners.tolist() or [""] * len(turns)
    rows = zip(turns, counts.which.tolist(), senders, counts.faces, counts.counts, strict=True)
    found: defaultdict[tuple[int, str], list[tuple[int, Counter[str]]]] = defaultdict(list)
    for turn, die, sender, face, count in sorted(rows, key=lambda each: each[0]):
        blocks = found[die, sender]
        block = blocks.pop()[1] if blocks and face not in blocks[-1][1] else Counter[str]()
        block[face] = int(count)
        blocks.append((turn, block))
    return found
