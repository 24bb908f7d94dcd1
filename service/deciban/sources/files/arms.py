"""Tables of two arms whose rows come sorted by arm."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from deciban.inference.arrays import Ints
from deciban.protocol.commands import Command, Counts
from deciban.sources.files.dice import Dice
from deciban.sources.files.input_file import InputFile
from deciban.sources.files.options import Doubt, Way

LONG_RUN = 10


def doubt_of_order(infile: InputFile, reason: str, *ways: Way) -> Doubt:
    """Totals mislead if both the rate and the share of the traffic have moved."""
    totals = Way("judged once, on totals, if the rates never moved.", {"unordered": True})
    return Doubt(str(infile.error(reason)), [*ways, totals])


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
