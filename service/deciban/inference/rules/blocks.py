"""Throws of two arms, gathered into blocks: the loops of the comparison and of its watch.

A block closes as soon as it holds both arms. So a single throw closes one in which it stands alone
in its arm, and all that counts is whether that throw was one of the block's events.
"""

import math

import numpy as np

from deciban.inference.arrays import Floats, Ints, Mask
from deciban.inference.compiling import Compiled, Lean
from deciban.inference.rules.base import INCONCLUSIVE, OPEN, REJECT
from deciban.inference.rules.watch import (
    AT,
    DOUBT,
    FAULTY,
    FIRST_SUM,
    FORTUNE,
    LARGEST_SUM,
    NEW,
    QUIET_AT,
    RECOVERY,
    UNWATCHED,
)

FOR, AGAINST, BLOCK = 4, 5, 6
"""A block is four counts, the first arm's others and events and then the second's; and two weights,
whose sums over many blocks have the odds ratio as their ratio (Mantel and Haenszel's estimate)."""

# A watch's own cells, counted from the end of its row.
WAITING, SPELL, LATELY, HOVER, LEAST, HALFWAY = -21, -15, -9, -3, -2, -1


def filled(waiting: Floats, counts: Floats) -> Floats | None:
    """Add counts to a waiting block. If that closes it, returns it and leaves an empty one.

    Earlier throws of the same arm that still wait are of another time, so they are not compared.
    """
    if (waiting[:2].any() and counts[:2].any()) or (waiting[2:FOR].any() and counts[2:].any()):
        waiting[:] = 0
    waiting[:FOR] += counts
    if not (waiting[:2].any() and waiting[2:FOR].any()):
        return None
    block, size = waiting.copy(), waiting[:FOR].sum()
    block[FOR], block[AGAINST] = block[0] * block[3] / size, block[1] * block[2] / size
    waiting[:] = 0
    return block


@Lean
def step(
    dice: tuple[Ints, Ints, Ints],
    own: tuple[Floats, Floats, Floats, Mask],
    tables: tuple[Ints, Floats, Floats],
    stop: tuple[float, float, int, int],
    rows: Ints,
    symbols: Ints,
    start: int,
    trail: Floats,
) -> int:
    """`logs` are the sides' odds ratios, edge first and three a side, and then the curve's."""
    endings, throws, counts = dice
    waiting, weights, ratios, beaten = own
    cell_of, logs, growths = tables
    upper, lower, min_throws, max_throws = stop
    sides = beaten.shape[1]
    for place in range(start, len(symbols)):
        row, symbol = rows[place], symbols[place]
        if endings[row] != OPEN:
            continue
        counts[row, symbol] += 1
        throws[row] += 1
        size, favours, chance = _close(waiting, row, 0, cell_of[symbol])
        if 0 < chance < 1:
            weights[row, 0] += waiting[row, FOR]
            weights[row, 1] += waiting[row, AGAINST]
            for each in range(len(logs)):
                ratios[row, each] += favours * logs[each] - math.log(1 + chance * growths[each])
        for cell in range(BLOCK if size else 0):
            waiting[row, cell] = 0

        best, is_within, is_inside = 0, True, True
        for each in range(3 * sides):
            best = each if ratios[row, each] > ratios[row, best] else best
        for side in range(sides):
            beaten[row, side] |= ratios[row, 3 * side] <= lower
            is_within &= beaten[row, side]
            is_inside &= ratios[row, 3 * side] <= lower
        log_odds = ratios[row, best]
        if log_odds >= upper or len(trail):  # Below that, the largest part is answer enough.
            total = 0.0
            for each in range(3 * sides):
                total += math.exp(ratios[row, each] - log_odds)
            log_odds += math.log(total / (3 * sides))
        if len(trail):
            trail[place] = log_odds
        if throws[row] >= min_throws and (log_odds >= upper or is_within):
            endings[row] = 1 + best // 3 if log_odds >= upper and not is_inside else REJECT
        elif throws[row] >= max_throws:
            endings[row] = INCONCLUSIVE
        if endings[row] != OPEN:
            return place
    return len(symbols)


@Compiled
def watch_step(
    cells: Floats,
    slots: Ints,
    rows: Ints,
    symbols: Ints,
    start: int,
    stop: int,
    cell_of: Ints,
    logs: Floats,
    threshold: float,
) -> int:
    odds, gains = np.exp(logs), np.empty(len(logs))
    for place in range(start, stop):
        slot = slots[rows[place]]
        if slot == NEW:
            return place
        if slot == UNWATCHED:
            continue
        cells[slot, AT] += 1
        size, favours, chance = _close(cells, slot, WAITING, cell_of[symbols[place]])
        if size:
            for each in range(len(logs)):
                gains[each] = _gain(odds[each], favours, chance)
            recovery = 1 / _gain(math.exp(cells[slot, HALFWAY]), favours, chance)
            if watch_block(cells[slot], size, gains, recovery, logs, threshold):
                return place
    return stop


@Compiled
def watch_block(
    row: Floats, size: float, gains: Floats, recovery: float, logs: Floats, threshold: float
) -> bool:
    """Take the block that has just closed in a watch's row. Returns whether a turn is due."""
    count, total = len(logs), 0.0
    marks, since = FIRST_SUM + count, FIRST_SUM + 2 * count
    for each in range(count):
        row[FIRST_SUM + each] = min((row[FIRST_SUM + each] + size) * gains[each], LARGEST_SUM)
        total += row[FIRST_SUM + each]
        is_low = row[FIRST_SUM + each] * logs[each] ** 2 < row[HOVER]
        row[marks + each] = row[AT] if is_low else row[marks + each]
        for cell in range(BLOCK):
            at = since + each * BLOCK + cell
            row[at] = 0.0 if is_low else row[at] + row[WAITING + cell]
    for cell in range(BLOCK):
        row[SPELL + cell] += row[WAITING + cell] * row[FAULTY]
        row[LATELY + cell] += row[WAITING + cell] * row[FAULTY]
        row[WAITING + cell] = 0
    if not row[FAULTY]:
        return total >= threshold
    row[FORTUNE] *= recovery
    if row[FORTUNE] < 1:
        start_over(row, count)
    return bool(row[FORTUNE] >= RECOVERY)


@Compiled
def start_over(row: Floats, count: int) -> None:
    """Nothing so far speaks for a recovery. Bet afresh, on half of the shift as it now looks."""
    marks, since = FIRST_SUM + count, FIRST_SUM + 2 * count
    row[FORTUNE], row[QUIET_AT], row[LATELY:HOVER] = 1.0, row[AT], 0.0
    row[FIRST_SUM:marks], row[marks:since], row[since:WAITING] = 0.0, row[AT], 0.0
    higher, lower = row[SPELL + FOR] + 0.5, row[SPELL + AGAINST] + 0.5
    shift = math.log(higher / lower) * np.sign(row[LEAST])
    half = min(shift / 2, shift - DOUBT * math.sqrt(0.5 / higher + 0.5 / lower))
    row[HALFWAY] = math.copysign(max(half, abs(row[LEAST])), row[LEAST])


@Lean
def _close(blocks: Floats, row: int, first: int, cell: int) -> tuple[float, float, float]:
    """Add a throw to the block at `blocks[row, first:]`. If that closes it, returns its size;
    whether the throw speaks for a higher odds ratio; and the chance of that with equal arms."""
    blocks[row, first + cell] += 1
    other = first + (0 if cell >= 2 else 2)
    size = blocks[row, other] + blocks[row, other + 1]
    if not size:
        return 0.0, 0.0, 0.0
    share = (blocks[row, first + 1] + blocks[row, first + 3]) / (size + 1)
    favours, chance = (1.0 if cell in (0, 3) else 0.0), (share if cell >= 2 else 1 - share)
    blocks[row, first + FOR] = favours * (1 - chance)
    blocks[row, first + AGAINST] = (1 - favours) * chance
    return size + 1, favours, chance


@Compiled
def _gain(odds: float, favours: float, chance: float) -> float:
    return (odds if favours else 1.0) / (1 + chance * (odds - 1)) if 0 < chance < 1 else 1.0
