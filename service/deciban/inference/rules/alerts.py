"""Signs that a die is not what its round assumes. Alerts never change a decision.

`stuck`: one face, so many times running that every hypothesis gives it a chance under 1e-9 (the
repetition count test of NIST SP 800-90B).

`dependent`: a throw repeats the one before it too often or too seldom. Bets that multiply the
odds of a repeat are scored against the die's own running share of the previous face, so that a
loaded die with independent throws is not flagged. The threshold is calibrated, not proved.

`changed`: Page's CUSUM ("Continuous inspection schemes", 1954) on the throws after a reject. An
exactly fair die raises it at most once in a million throws, on average.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from deciban.inference.arrays import NEVER, Fields, Floats, Ints, Mask, State, fixed
from deciban.inference.rules.base import REJECT, Rule
from deciban.inference.runs import Runs

Kind = Literal["changed", "stuck", "dependent"]
KINDS: tuple[Kind, ...] = ("changed", "stuck", "dependent")

RARELY = math.log(1_000_000)
STUCK_CHANCE = 1e-9
MULTIPLIERS = np.array([0.25, 0.5, 0.7, 1.4, 2, 4], dtype=np.float32)[:, None]
BET_SCALE = 2.0**22
SUM_SCALE = 2.0**32
LARGEST_STEP = 64.0
"""Above any CUSUM threshold, so capping a step here changes no alert."""


@dataclass(frozen=True)
class Sign:
    """An alert as the mathematics sees it."""

    kind: Kind
    die: int
    offset: int
    """How far into the die's run it fired."""
    which: int
    """The face that is stuck, the multiplier that won, or the alternative that fits."""
    span: int = 0
    """The number of throws that show it."""
    score: float = 0.0
    """For `changed`: the alternative's log ratio over those throws."""


class Watch:
    """Runs the three alerts. Each fires at most once a round, and records the throw."""

    def __init__(self, rule: Rule, fair: Floats) -> None:
        self._fair = fair.astype(np.float32)
        chances = rule.likeliest.clip(STUCK_CHANCE / 10, 1 - 1e-15)
        self._stuck_at = 2 + (math.log(STUCK_CHANCE) / np.log(chances)).astype(np.int64)
        self._steps = fixed(rule.alternatives.clip(-LARGEST_STEP, LARGEST_STEP), SUM_SCALE)
        self._changed_at = fixed(RARELY + math.log(len(self._steps)), SUM_SCALE)
        self.fields: Fields = [
            ("seen", "<i8", (len(fair),)),  # Counts of all the round's throws, late ones too.
            ("total", "<i8", ()),
            ("last_face", "<i8", ()),
            ("streak", "<i8", ()),
            ("bets", "<i8", (len(MULTIPLIERS),)),
            ("cusums", "<i8", (len(self._steps),)),
            ("spans", "<i8", (len(self._steps),)),
            *((kind, "<i8", ()) for kind in KINDS),
        ]

    def advance(self, state: State, runs: Runs, tally: Ints) -> list[Sign]:
        """Take each die's next throws. `state` has its outcome and `throws` after them already."""
        repeats = np.empty(len(runs.symbols), dtype=bool)
        np.equal(runs.symbols[1:], runs.symbols[:-1], out=repeats[1:])
        repeats[runs.starts] = (runs.symbols[runs.starts] == state["last_face"]) & (
            state["streak"] > 0
        )
        found = [
            *self._changed(state, runs),
            *self._stuck(state, runs, repeats),
            *self._dependent(state, runs, repeats, tally),
        ]
        signs = [sign for sign in found if not state[sign.kind][sign.die]]
        for sign in signs:
            state[sign.kind][sign.die] = state["total"][sign.die] + sign.offset + 1
        state["last_face"] = runs.symbols[runs.ends - 1]
        state["seen"] += tally
        state["total"] += runs.lengths
        return signs

    def _stuck(self, state: State, runs: Runs, repeats: Mask) -> Iterator[Sign]:
        begins = ~repeats
        begins[runs.starts] = True
        (firsts,) = begins.nonzero()
        streaks = np.empty_like(firsts)
        np.subtract(firsts[1:], firsts[:-1], out=streaks[:-1])
        streaks[-1] = len(repeats) - firsts[-1]
        openers = firsts.searchsorted(runs.starts)
        carried = state["streak"] * repeats[runs.starts]
        streaks[openers] += carried
        state["streak"] = streaks[np.append(openers[1:], len(firsts)) - 1]

        (long,) = (streaks >= self._stuck_at.min()).nonzero()
        fired = set()
        for streak in long[streaks[long] >= self._stuck_at[runs.symbols[firsts[long]]]]:
            face = int(runs.symbols[firsts[streak]])
            die = int(openers.searchsorted(streak, side="right")) - 1
            needed = self._stuck_at[face] - (carried[die] if streak == openers[die] else 0)
            if needed > 0 and die not in fired:
                fired.add(die)
                offset = int(firsts[streak] - runs.starts[die] + needed - 1)
                yield Sign("stuck", die, offset, face, span=int(self._stuck_at[face]))

    def _dependent(self, state: State, runs: Runs, repeats: Mask, tally: Ints) -> Iterator[Sign]:
        # The previous face's share leaves out that throw itself, and starts from its fair share.
        shares = np.empty(len(repeats), dtype=np.float32)
        shares[1:] = runs.earlier(state["seen"], tally)[:-1]
        shares[1:] += self._fair.take(runs.symbols[:-1])
        last = state["last_face"]
        carried = state["seen"][np.arange(len(state)), last] - 1
        shares[runs.starts] = carried.astype(np.float32) + self._fair[last]
        before = runs.count_from(state["total"]).astype(np.float32)
        openings = runs.starts[state["total"] == 0]
        before[openings], shares[openings], repeats[openings] = 1, 0, False
        shares /= before

        costs = (MULTIPLIERS - 1) * shares
        costs += 1
        np.log(costs, out=costs)
        costs *= BET_SCALE
        losses = costs.astype(np.int32)
        prizes = fixed(np.log(MULTIPLIERS), BET_SCALE)
        won = prizes * np.add.reduceat(repeats, runs.starts, dtype=np.int64)
        lost = np.add.reduceat(losses, runs.starts, axis=1, dtype=np.int64)
        initial = state["bets"].T.copy()
        state["bets"] += (won - lost).T

        # A bet cannot peak above all of its gains together, which clears most dice at a glance.
        ceilings = (initial + np.maximum(won, -lost)).max(axis=0)
        near = (ceilings >= RARELY * BET_SCALE) & (state["dependent"] == 0)
        if not near.any():
            return
        part = Runs(runs.symbols, runs.lengths[near])
        places = part.count_from(runs.starts[near])
        bets = part.accumulate(prizes * repeats[places] - losses[:, places], initial[:, near])
        high = bets.max(axis=0) >= RARELY * BET_SCALE
        mixture = np.logaddexp.reduce(bets[:, high] / BET_SCALE) - math.log(len(MULTIPLIERS))
        high[high] = mixture >= RARELY
        for die, offset, place in _firsts(part, high, near):
            yield Sign("dependent", die, offset, int(bets[:, place].argmax()))

    def _changed(self, state: State, runs: Runs) -> Iterator[Sign]:
        cleared = (state["outcome"] == REJECT) & (state["changed"] == 0)
        if not cleared.any():
            return
        begin = np.maximum(state["throws"] - state["total"], 0)
        dice, late = runs.cut(begin, runs.lengths * cleared)
        if not dice.any():
            return

        # A CUSUM is a running sum less its lowest point. Each die's sum starts far below all
        # those before it, so that one running minimum serves them all.
        steps = self._steps.take(late.symbols, axis=1)
        floors = -steps[:, late.starts] - state["cusums"][dice].T
        steps[:, late.starts[1:]] -= (late.lengths[:-1] + 3) * int(LARGEST_STEP * SUM_SCALE)
        sums = steps.cumsum(axis=1, out=steps)
        lowest = sums.copy()
        lowest[:, late.starts] += np.minimum(floors, 0)
        cusums = np.subtract(sums, np.minimum.accumulate(lowest, axis=1, out=lowest), out=sums)

        spans = state["spans"][dice]
        for die, offset, place in _firsts(late, cusums.max(axis=0) >= self._changed_at, dice):
            which = int(cusums[:, place].argmax())
            (zeros,) = (cusums[which, place - offset : place] == 0).nonzero()
            span = offset - zeros[-1] if zeros.size else offset + 1 + state["spans"][die, which]
            score = cusums[which, place] / SUM_SCALE
            yield Sign("changed", die, int(begin[die]) + offset, which, int(span), score)

        marks = (cusums == 0) * np.arange(1, cusums.shape[1] + 1, dtype=np.int32)
        since = (late.ends - np.maximum.reduceat(marks, late.starts, axis=1)).T
        lengths = late.lengths[:, None]
        state["spans"][dice] = np.where(since < lengths, since, spans + lengths)
        state["cusums"][dice] = cusums[:, late.ends - 1].T


def _firsts(part: Runs, hits: Mask, dice: Mask) -> Iterator[tuple[int, int, int]]:
    """For each run of `part` with a hit: its die, and the first hit's offset and place."""
    offsets = part.first(hits)
    (owners,) = dice.nonzero()
    for run in (offsets != NEVER).nonzero()[0]:
        yield int(owners[run]), int(offsets[run]), int(part.starts[run] + offsets[run])
