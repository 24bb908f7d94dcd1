"""The alerts of any round, open or decided.

`stuck`: one face, so many times running that every hypothesis gives it a chance under 1e-9.

`dependent`: a throw repeats the one before it too often or too seldom. Bets that multiply the
odds of a repeat are scored against the die's own running share of the previous face, so that a
loaded die with independent throws is not flagged. The threshold is calibrated, not proved.

`changed` and `recovered` are the watch's turns. A die's record notes the latest of them.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from deciban.inference.arrays import NEVER, Field, Floats, Ints, State, as_index, part_of
from deciban.inference.compiler import compiled_methods
from deciban.inference.reports import Kind, Raised
from deciban.inference.watches.base import Findings

TURNS: tuple[Kind, ...] = ("changed", "recovered")
ONCE_A_ROUND: tuple[Kind, ...] = ("stuck", "dependent")
TURNS_KEPT = 8

RARELY = 1e6
STUCK_CHANCE = 1e-9
MULTIPLIERS = np.array([0.25, 0.5, 0.7, 1.4, 2, 4])
_PAYOUTS = np.array([np.ones_like(MULTIPLIERS), MULTIPLIERS])
BROKE = 1e-300
"""A bet's wealth is held here, so that it never underflows."""

_STATUS = (
    Field("total"),  # With the late throws.
    Field("last_face"),
    Field("streak"),
    Field("stuck"),  # The throw that raised it, if one has.
    Field("dependent"),
    Field("turned"),
    Field("wealth", "<f8", (len(MULTIPLIERS),), initial=1),
    Field("turns", shape=(TURNS_KEPT,)),
)


def alert_fields(symbols: int) -> list[Field]:
    """`seen` has all the round's throws, late ones too."""
    return [Field("seen", shape=(symbols,)), *_STATUS]


@compiled_methods
class Alerts(NamedTuple):
    status: State
    seen: Ints
    healthy: Floats
    stuck_at: Ints
    """By symbol: the streak that raises `stuck`."""
    seeks_dependence: bool

    def follow(self, row: int, symbol: int, is_flagged: bool) -> bool:
        """Take a throw. Returns whether it raises an alert."""
        die = self.status[row]
        repeats, fires = (die["streak"] > 0) & (symbol == die["last_face"]), False
        # The shares of a die that has changed say nothing of its next throw.
        has_changed = die["turned"] and (die["turned"] + is_flagged) % 2
        is_betting = self.seeks_dependence and die["streak"] and not die["dependent"]
        if is_betting and not has_changed and self.bet_on_a_repeat(row, repeats) >= RARELY:
            die["dependent"], fires = die["total"] + 1, True

        self.seen[row, symbol] += 1
        die["total"] += 1
        die["last_face"], die["streak"] = symbol, die["streak"] * repeats + 1
        if die["streak"] == self.stuck_at[symbol] and not die["stuck"]:
            die["stuck"], fires = die["total"], True
        return fires

    def bet_on_a_repeat(self, row: int, repeats: bool) -> float:
        """Returns the bets' mean wealth."""
        die = self.status[row]
        throws, last = die["total"], as_index(die["last_face"])
        # The last face's share leaves out that throw itself, and starts from its fair share.
        hits = self.seen[row, last] - 1 + self.healthy[last]
        wealth, payouts, total = die["wealth"], _PAYOUTS[int(repeats)], 0.0
        for bet in range(0, len(MULTIPLIERS), 2):
            # Each costs 1 + (multiplier - 1) x share. Two at a time share a division.
            one = throws + (MULTIPLIERS[bet] - 1) * hits
            other = throws + (MULTIPLIERS[bet + 1] - 1) * hits
            both = throws / (one * other)
            wealth[bet] = max(wealth[bet] * (payouts[bet] * other * both), BROKE)
            wealth[bet + 1] = max(wealth[bet + 1] * (payouts[bet + 1] * one * both), BROKE)
            total += wealth[bet] + wealth[bet + 1]
        return total * (1 / len(MULTIPLIERS))


def alerts_on(state: State, healthy: Floats, likeliest: Floats, wanted: Sequence[str]) -> Alerts:
    chances = likeliest.clip(STUCK_CHANCE / 10, 1 - 1e-15)
    stuck_at = 2 + (math.log(STUCK_CHANCE) / np.log(chances)).astype(np.int64)
    if "stuck" not in wanted:
        stuck_at[:] = NEVER
    return Alerts(part_of(state, _STATUS), state["seen"], healthy, stuck_at, "dependent" in wanted)


def note_block(die: np.void, counts: Ints) -> None:
    """A block has no order, so `stuck` and `dependent` pass over it."""
    die["seen"][:] += counts
    die["total"] += sum(counts.tolist())
    die["streak"] = 0


def fired(die: np.void, faces: Sequence[str]) -> Iterator[Findings]:
    """The fields of the alerts that a die's latest throw has raised."""
    if die["stuck"] == die["total"]:
        face, span = faces[die["last_face"]], int(die["streak"])
        message = f"{face} came up {span:,} times running"
        yield {"kind": "stuck", "message": message, "face": face, "span": span}
    if die["dependent"] == die["total"]:
        how = "often" if MULTIPLIERS[die["wealth"].argmax()] > 1 else "seldom"
        yield {"kind": "dependent", "message": f"a throw repeats the one before it too {how}"}


def note_turn(die: np.void, throw: int) -> None:
    die["turned"] += 1
    die["turns"][:] = *die["turns"][1:], throw


def forget_turns(die: np.void) -> None:
    die["turned"] = die["turns"][:] = 0


def has_changed(ending: Any, turned: Any) -> Any:
    """Whether the watch's last word was `changed`. A flagged die's first is `recovered`."""
    return (turned > 0) & ((turned + (ending > 0)) % 2 == 1)


def raised(die: np.void) -> list[Raised]:
    """A round's alerts in order, with the latest of its turns."""
    first = die["turned"] - TURNS_KEPT + (die["ending"] > 0)
    alerts = [Raised(kind, int(die[kind])) for kind in ONCE_A_ROUND]
    alerts += [
        Raised(TURNS[at % 2], throw) for at, throw in enumerate(die["turns"].tolist(), first)
    ]
    return sorted((each for each in alerts if each.throw), key=lambda each: each.throw)


def restore(die: np.void, alerts: Sequence[Raised]) -> None:
    """Make a die's record say what `raised` said."""
    forget_turns(die)
    for alert in alerts:
        if alert.kind in ONCE_A_ROUND:
            die[alert.kind] = alert.throw
        else:
            # Earlier turns may have been left out.
            die["turned"] += TURNS[(die["turned"] + (die["ending"] > 0)) % 2] != alert.kind
            note_turn(die, alert.throw)
