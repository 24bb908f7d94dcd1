"""Signs that a die is not what its round assumes. Alerts never change a decision.

`stuck`: one face, so many times running that every hypothesis gives it a chance under 1e-9.

`dependent`: a throw repeats the one before it too often or too seldom. Bets that multiply the
odds of a repeat are scored against the die's own running share of the previous face, so that a
loaded die with independent throws is not flagged. The threshold is calibrated, not proved.

`changed` and `recovered` are the watch's turns. A die's record notes the latest of them.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from deciban.inference.arrays import NEVER, Field, Floats, Ints, Mask, State
from deciban.inference.compiling import Compiled
from deciban.inference.reports import Kind, Raised
from deciban.inference.rules.base import Rule
from deciban.inference.rules.watch import Findings

KINDS: tuple[Kind, ...] = ("changed", "recovered", "stuck", "dependent")
ONCE_A_ROUND: tuple[Kind, ...] = ("stuck", "dependent")
TURNS_KEPT = 8

RARELY = 1e6
STUCK_CHANCE = 1e-9
MULTIPLIERS = np.array([0.25, 0.5, 0.7, 1.4, 2, 4])
BROKE = 1e-300
"""A bet's wealth is held here, so that it never underflows."""


class Alerts:
    """`stuck` and `dependent` fire at most once a round. Their fields then hold the throw."""

    def __init__(self, rule: Rule, wanted: Sequence[str]) -> None:
        self._rule = rule
        chances = rule.likeliest.clip(STUCK_CHANCE / 10, 1 - 1e-15)
        stuck_at = 2 + (math.log(STUCK_CHANCE) / np.log(chances)).astype(np.int64)
        self._stuck_at = stuck_at if "stuck" in wanted else np.full_like(stuck_at, NEVER)
        self._bets = "dependent" in wanted and rule.arms is None  # Arms may come in any pattern.
        self.fields = [
            Field("seen", shape=(rule.outcomes,)),  # All the round's throws, late ones too.
            *map(Field, ("total", "last_face", "streak", *ONCE_A_ROUND, "turned")),
            Field("turns", shape=(TURNS_KEPT,)),
            Field("wealth", "<f8", (len(MULTIPLIERS),), initial=1),
        ]

    def step(
        self, state: State, rows: Ints, symbols: Ints, start: int, stop: int
    ) -> tuple[int, int]:
        """Follow the rule over some places. Returns the first that fires, or else `stop`; and how
        many throws came late."""
        dice = state["ending"], state["throws"], state["seen"], state["total"]
        runs = state["last_face"], state["streak"], state["wealth"]
        fired = state["turned"], state["stuck"], state["dependent"]
        tables = self._rule.healthy, self._stuck_at, self._bets
        return _step(dice, runs, fired, tables, rows, symbols, start, stop)

    def step_counts(self, die: State, counts: Ints) -> None:
        """A block has no order, so `stuck` and `dependent` pass over it."""
        die["seen"] += counts
        die["total"] += counts.sum()
        die["streak"] = 0

    def fired(self, die: np.void) -> Iterator[Findings]:
        """The fields of the alerts that a die's latest throw has raised."""
        if die["stuck"] == die["total"]:
            face, span = self._rule.faces.names[die["last_face"]], int(die["streak"])
            message = f"{face} came up {span:,} times running"
            yield {"kind": "stuck", "message": message, "face": face, "span": span}
        if die["dependent"] == die["total"]:
            how = "often" if MULTIPLIERS[die["wealth"].argmax()] > 1 else "seldom"
            yield {"kind": "dependent", "message": f"a throw repeats the one before it too {how}"}


def note_turn(die: np.void, throw: int) -> None:
    die["turned"] += 1
    die["turns"][:] = *die["turns"][1:], throw


def is_changed(state: State) -> Mask:
    """By die: whether its watch's last word was `changed`. A flagged die's first is `recovered`."""
    changed: Mask = (state["turned"] > 0) & ((state["turned"] + (state["ending"] > 0)) % 2 == 1)
    return changed


def raised(die: np.void) -> list[Raised]:
    """A round's alerts in order, with the latest of its turns."""
    first = die["turned"] - TURNS_KEPT + (die["ending"] > 0)
    turns = [Raised(KINDS[at % 2], throw) for at, throw in enumerate(die["turns"].tolist(), first)]
    alerts = [*turns, *(Raised(kind, int(die[kind])) for kind in ONCE_A_ROUND)]
    return sorted(
        (each for each in alerts if each.throw),
        key=lambda each: (each.throw, each.kind in KINDS[:2]),
    )


def restore(die: np.void, alerts: Sequence[Raised]) -> None:
    """Make a decided die's record say what `raised` said."""
    for alert in alerts:
        if alert.kind in ONCE_A_ROUND:
            die[alert.kind] = alert.throw
        else:
            # Earlier turns may have been left out.
            die["turned"] += KINDS[(die["turned"] + (die["ending"] > 0)) % 2] != alert.kind
            note_turn(die, alert.throw)


@Compiled
def _step(
    dice: tuple[Ints, Ints, Ints, Ints],
    runs: tuple[Ints, Ints, Floats],
    fired: tuple[Ints, Ints, Ints],
    tables: tuple[Floats, Ints, bool],
    rows: Ints,
    symbols: Ints,
    start: int,
    stop: int,
) -> tuple[int, int]:
    endings, throws, seen, total = dice
    last_face, streak, wealth = runs
    turned, stuck, dependent = fired
    healthy, stuck_at, bets = tables
    late = 0
    for place in range(start, stop):
        row, face = rows[place], symbols[place]
        if face >= len(healthy):
            continue
        before, last = total[row], last_face[row]
        throw, repeats = before + 1, streak[row] > 0 and face == last
        late += before >= throws[row]

        # The shares of a die that has changed say nothing of its next throw.
        has_changed = turned[row] and (turned[row] + (endings[row] > 0)) % 2
        if bets and before and streak[row] and not dependent[row] and not has_changed:
            # The last face's share leaves out that throw itself, and starts from its fair share.
            share, fortune = (seen[row, last] - 1 + healthy[last]) / before, 0.0
            for bet in range(len(MULTIPLIERS)):
                gain = (MULTIPLIERS[bet] if repeats else 1.0) / (1 + (MULTIPLIERS[bet] - 1) * share)
                wealth[row, bet] = max(wealth[row, bet] * gain, BROKE)
                fortune += wealth[row, bet]
            if fortune >= RARELY * len(MULTIPLIERS):
                dependent[row] = throw

        streak[row] = streak[row] + 1 if repeats else 1
        if streak[row] == stuck_at[face] and not stuck[row]:
            stuck[row] = throw

        seen[row, face] += 1
        total[row], last_face[row] = throw, face
        if stuck[row] == throw or dependent[row] == throw:
            return place, late
    return stop, late
