"""Signs that a die is not what its round assumes. Alerts never change a decision.

`stuck`: one face, so many times running that every hypothesis gives it a chance under 1e-9.

`dependent`: a throw repeats the one before it too often or too seldom. Bets that multiply the
odds of a repeat are scored against the die's own running share of the previous face, so that a
loaded die with independent throws is not flagged. The threshold is calibrated, not proved.

`changed` and `recovered` are the watch's turns. A die's record notes the latest of them.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from deciban.inference.arrays import NEVER, NO_THROWS, Field, Floats, Ints, Mask, State, part_of
from deciban.inference.compiling import Lean
from deciban.inference.reports import Kind, Raised
from deciban.inference.rules.base import Rule
from deciban.inference.rules.watch import Findings

KINDS: tuple[Kind, ...] = ("changed", "recovered", "stuck", "dependent")
ONCE_A_ROUND: tuple[Kind, ...] = ("stuck", "dependent")
TURNS_KEPT = 8

RARELY = 1e6
STUCK_CHANCE = 1e-9
MULTIPLIERS = np.array([0.25, 0.5, 0.7, 1.4, 2, 4])
_PAYOUTS = np.array([np.ones_like(MULTIPLIERS), MULTIPLIERS])
BROKE = 1e-300
"""A bet's wealth is held here, so that it never underflows."""

_OWN = (
    *map(Field, ("total", "last_face", "streak", *ONCE_A_ROUND, "turned")),
    Field("wealth", "<f8", (len(MULTIPLIERS),), initial=1),
    Field("turns", shape=(TURNS_KEPT,)),
)


class Alerts:
    """`stuck` and `dependent` fire at most once a round. Their fields then hold the throw."""

    def __init__(self, rule: Rule, wanted: Sequence[str]) -> None:
        self._rule = rule
        chances = rule.likeliest.clip(STUCK_CHANCE / 10, 1 - 1e-15)
        stuck_at = 2 + (math.log(STUCK_CHANCE) / np.log(chances)).astype(np.int64)
        self._stuck_at = stuck_at if "stuck" in wanted else np.full_like(stuck_at, NEVER)
        self._bets = "dependent" in wanted and rule.arms is None  # Arms may come in any pattern.
        # `seen` has all the round's throws, late ones too.
        self.fields = [Field("seen", shape=(rule.outcomes,)), *_OWN]

    def stepper(self, state: State) -> Callable[[Ints, Ints, int, int], tuple[int, int]]:
        """Follows the rule over `rows` and `symbols`, from `start` to `stop`. Returns the first
        place that fires, or else `stop`; and how many throws came late."""
        dice = state["ending"], state["throws"], state["seen"], part_of(state, _OWN)
        tables = self._rule.healthy, self._stuck_at, self._bets
        return _step.given(dice, tables, like=(*NO_THROWS, 0, 0))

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


def has_changed(ending: Any, turned: Any) -> Any:
    """Whether the watch's last word was `changed`. A flagged die's first is `recovered`."""
    return (turned > 0) & ((turned + (ending > 0)) % 2 == 1)


def is_changed(state: State) -> Mask:
    changed: Mask = has_changed(state["ending"], state["turned"])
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


@Lean
def _step(
    dice: tuple[Ints, Ints, Ints, State],
    tables: tuple[Floats, Ints, bool],
    rows: Ints,
    symbols: Ints,
    start: int,
    stop: int,
) -> tuple[int, int]:
    endings, throws, seen, own = dice
    healthy, stuck_at, bets = tables
    late = 0
    for place in range(start, stop):
        row, face = np.uint64(rows[place]), symbols[place]
        if face >= len(healthy):
            continue
        die = own[row]
        before, last, streak = die["total"], np.uint64(die["last_face"]), die["streak"]
        repeats, fires = (streak > 0) & (face == last), False
        late += before >= throws[row]

        # The shares of a die that has changed say nothing of its next throw.
        is_off = die["turned"] and (die["turned"] + (endings[row] > 0)) % 2
        if bets and streak and not die["dependent"] and not is_off:
            # The last face's share leaves out that throw itself, and starts from its fair share.
            hits, fortune = seen[row, last] - 1 + healthy[last], 0.0
            wealth, payouts = die["wealth"], _PAYOUTS[int(repeats)]
            for bet in range(0, len(MULTIPLIERS), 2):
                # Each costs 1 + (multiplier - 1) x share. Two at a time share a division.
                one = before + (MULTIPLIERS[bet] - 1) * hits
                other = before + (MULTIPLIERS[bet + 1] - 1) * hits
                both = before / (one * other)
                wealth[bet] = max(wealth[bet] * (payouts[bet] * other * both), BROKE)
                wealth[bet + 1] = max(wealth[bet + 1] * (payouts[bet + 1] * one * both), BROKE)
                fortune += wealth[bet] + wealth[bet + 1]
            if fortune >= RARELY * len(MULTIPLIERS):
                die["dependent"], fires = before + 1, True

        die["streak"] = streak * repeats + 1
        if die["streak"] == stuck_at[face] and not die["stuck"]:
            die["stuck"], fires = before + 1, True

        seen[row, face] += 1
        die["total"], die["last_face"] = before + 1, face
        if fires:
            return place, late
    return stop, late
