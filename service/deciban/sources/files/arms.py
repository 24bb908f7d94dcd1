"""Tables of two arms: their periods in pairs, and rows that come sorted by arm."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from deciban.errors import shown
from deciban.inference.arrays import Ints
from deciban.protocol.commands import Command, Counts
from deciban.sources.files.dice import Dice
from deciban.sources.files.input_file import InputFile
from deciban.sources.files.options import Doubt, Way
from deciban.words import counted

LONG_RUN = 10


def doubt_of_order(infile: InputFile, reason: str, *ways: Way) -> Doubt:
    """Totals mislead if both the rate and the share of the traffic have moved."""
    totals = Way("judged once, on totals, if the rates never moved.", {"unordered": True})
    return Doubt(str(infile.error(reason)), [*ways, totals])


def in_pairs(blocks: list[Command], moments: list[float], infile: InputFile) -> list[Command]:
    """Without the blocks that the other arm has none beside, since rates drift. They are in order,
    and two may be stamped a little apart."""
    by_die: defaultdict[str, list[int]] = defaultdict(list)
    for place, block in enumerate(blocks):
        if block.arm is not None and block.throws:
            by_die[block.die].append(place)
    lonely = {place for places in by_die.values() for place in places}
    for die, places in by_die.items():
        arms: defaultdict[object, list[float]] = defaultdict(list)
        for place in places:
            arms[blocks[place].arm].append(moments[place])
        steps = [after - before for own in arms.values() for before, after in pairwise(own)]
        near, unpaired = statistics.median(steps or [math.inf]) / 2, len(lonely)
        for one, other in pairwise(places):
            is_near = moments[other] - moments[one] < near or moments[other] == moments[one]
            if is_near and one in lonely and blocks[one].arm != blocks[other].arm:
                lonely -= {one, other}
        if len(arms) == 1:  # Nothing is compared yet.
            lonely -= set(places)
        elif len(lonely) == unpaired:
            raise doubt_of_order(infile, f"the arms of {shown(die)} never share a period.")
    if lonely:
        periods = counted(len(lonely), "period has", "periods have")
        infile.note(f"{periods} only one arm, and nothing to compare it with, so left out.")
    return [block for place, block in enumerate(blocks) if place not in lonely]


def sorted_runs(dice: Dice, which: Ints, symbols: Ints) -> tuple[list[Command], Ints]:
    """A die whose arms come in long runs has each run as counts, since single throws would waste
    all but the ends. Returns those, and the places of the other dice's throws."""
    owners = np.unique(dice.names, return_inverse=True)[1][which]
    order = owners.argsort(kind="stable")
    blocks, is_left = list[Command](), np.ones(len(which), bool)
    for places in np.split(order, np.flatnonzero(np.diff(owners[order])) + 1):
        own = which[places]
        cuts = [0, *(np.flatnonzero(np.diff(own)) + 1).tolist(), len(own)]
        fewer = np.unique(own, return_counts=True)[1].min()
        if len(cuts) > 2 and (len(cuts) == 3 or fewer >= LONG_RUN * (len(cuts) // 2)):
            blocks += _runs(dice, own, symbols[places], cuts)
            is_left[places] = False
    return blocks, np.flatnonzero(is_left)


def _runs(dice: Dice, which: Ints, symbols: Ints, cuts: list[int]) -> Iterator[Command]:
    for start, stop in pairwise(cuts):
        names = dice.models[which[start]].faces.names
        counts = np.bincount(symbols[start:stop] % len(names), minlength=len(names))
        yield dice.command(which[start], Counts(dict(zip(names, counts.tolist(), strict=True))))
