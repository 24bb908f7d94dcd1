"""Tables of two arms: which column names the arm, and rows that come sorted by it."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from deciban.errors import InputError
from deciban.files.columns import Column
from deciban.files.dice import Dice
from deciban.files.names import key
from deciban.inference.arrays import Ints
from deciban.inference.labels import Labels
from deciban.protocol.commands import Throws
from deciban.words import listed

LONG_RUN = 10


def arm_column(columns: Sequence[Column], arms: Labels) -> Column | None:
    """The one that is called so, or else the one that holds arms. None if each has a column."""
    holding = [each for each in columns if key(each.name) == "arm"] or [
        each for each in columns if any(arms.find(cell) is not None for cell in each.distinct)
    ]
    if len(holding) == 1:
        return holding[0]
    if len(columns_of_arms(columns, arms)) == len(arms):
        return None
    which = f"any of {listed(map(str, holding))} could name" if holding else "no column names"
    raise InputError(f"{which} the arm, {' or '.join(arms.names)}. Say which with --arm-column.")


def columns_of_arms(columns: Sequence[Column], arms: Labels) -> list[Column]:
    return [each for each in columns if arms.find(each.name) is not None]


def sorted_runs(dice: Dice, which: Ints, symbols: Ints) -> tuple[list[Throws], Ints]:
    """A die whose arms come in long runs has each run as counts, since single throws would waste
    all but the ends. Returns those, and the places of the other dice's throws."""
    owners = np.unique(dice.names, return_inverse=True)[1][which]
    order = owners.argsort(kind="stable")
    blocks, is_left = list[Throws](), np.ones(len(which), bool)
    for places in np.split(order, np.flatnonzero(np.diff(owners[order])) + 1):
        own = which[places]
        cuts = [0, *(np.flatnonzero(np.diff(own)) + 1).tolist(), len(own)]
        fewer = np.unique(own, return_counts=True)[1].min()
        if len(cuts) > 2 and (len(cuts) == 3 or fewer >= LONG_RUN * (len(cuts) // 2)):
            blocks += _runs(dice, own, symbols[places], cuts)
            is_left[places] = False
    return blocks, np.flatnonzero(is_left)


def _runs(dice: Dice, which: Ints, symbols: Ints, cuts: list[int]) -> Iterator[Throws]:
    for start, stop in pairwise(cuts):
        throws, names = dice.command(which[start]), dice.models[which[start]].faces.names
        counts = np.bincount(symbols[start:stop] % len(names), minlength=len(names))
        throws.counts = dict(zip(names, counts.tolist(), strict=True))
        yield throws
