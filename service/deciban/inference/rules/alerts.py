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
from typing import Any

import numpy as np

from deciban.inference.arrays import Field, Floats, Ints, State
from deciban.inference.compiling import Compiled
from deciban.inference.reports import Kind
from deciban.inference.rules.base import REJECT, Rule

KINDS: tuple[Kind, ...] = ("changed", "stuck", "dependent")

RARELY = 1e6
STUCK_CHANCE = 1e-9
MULTIPLIERS = np.array([0.25, 0.5, 0.7, 1.4, 2, 4])
BROKE = 1e-300
"""A bet's wealth is held here, so that it never underflows."""
LARGEST_STEP = 64.0
"""Above any CUSUM threshold, so capping a step here changes no alert."""


class Alerts:
    """Each kind fires at most once a round. Its field then holds the throw."""

    def __init__(self, rule: Rule) -> None:
        self._rule = rule
        chances = rule.likeliest.clip(STUCK_CHANCE / 10, 1 - 1e-15)
        self._stuck_at = 2 + (math.log(STUCK_CHANCE) / np.log(chances)).astype(np.int64)
        self._steps = np.ascontiguousarray(rule.alternatives.clip(-LARGEST_STEP, LARGEST_STEP).T)
        alternatives = len(rule.alternatives)
        self._changed_at = math.log(RARELY * alternatives)
        self.fields = [
            Field("seen", shape=(len(rule.faces),)),  # All the round's throws, late ones too.
            *map(Field, ("total", "last_face", "streak", *KINDS)),
            Field("wealth", "<f8", (len(MULTIPLIERS),), initial=1),
            Field("cusums", "<f8", (alternatives,)),
            Field("spans", shape=(alternatives,)),
        ]

    def step(
        self, state: State, rows: Ints, symbols: Ints, start: int, stop: int
    ) -> tuple[int, int]:
        """Follow the rule over some places. Returns the first that fires, or else `stop`; and how
        many throws came late."""
        dice = state["ending"], state["throws"], state["seen"], state["total"]
        runs = state["last_face"], state["streak"], state["wealth"]
        drift = state["cusums"], state["spans"], self._steps, self._changed_at
        fired = state["changed"], state["stuck"], state["dependent"]
        tables = self._rule.healthy, self._stuck_at
        return _step(dice, runs, drift, fired, tables, rows, symbols, start, stop)

    def step_counts(self, die: State, counts: Ints, *, late: bool) -> None:
        """A block has no order, so `stuck` and `dependent` pass over it."""
        die["seen"] += counts
        die["total"] += counts.sum()
        die["streak"] = 0
        if late and die["ending"][0] == REJECT and not die["changed"][0]:
            die["cusums"] = np.maximum(die["cusums"] + counts @ self._steps, 0)
            die["spans"] = (die["spans"] + counts.sum()) * (die["cusums"] > 0)
            die["changed"] = die["total"] * (die["cusums"].max() >= self._changed_at)

    def fired(self, die: np.void) -> Iterator[dict[str, Any]]:
        """The fields of the alerts that a die's latest throw has raised."""
        for kind in KINDS:
            if die[kind] == die["total"] > 0:
                yield {"kind": kind, "throw": int(die[kind]), **self._findings(kind, die)}

    def _findings(self, kind: Kind, die: np.void) -> dict[str, Any]:
        if kind == "dependent":
            how = "often" if MULTIPLIERS[die["wealth"].argmax()] > 1 else "seldom"
            return {"message": f"a throw repeats the one before it too {how}"}
        if kind == "stuck":
            face, span = self._rule.faces.names[die["last_face"]], int(die["streak"])
            return {"message": f"{face} came up {span:,} times running", "face": face, "span": span}
        best = int(die["cusums"].argmax())
        span = int(die["spans"][best])
        return {**self._rule.change(best, span, float(die["cusums"][best])), "span": span}


@Compiled
def _step(
    dice: tuple[Ints, Ints, Ints, Ints],
    runs: tuple[Ints, Ints, Floats],
    drift: tuple[Floats, Ints, Floats, float],
    fired: tuple[Ints, Ints, Ints],
    tables: tuple[Floats, Ints],
    rows: Ints,
    symbols: Ints,
    start: int,
    stop: int,
) -> tuple[int, int]:
    endings, throws, seen, total = dice
    last_face, streak, wealth = runs
    cusums, spans, steps, changed_at = drift
    changed, stuck, dependent = fired
    healthy, stuck_at = tables
    late = 0
    for place in range(start, stop):
        row, face = rows[place], symbols[place]
        if face >= len(healthy):
            continue
        before, last = total[row], last_face[row]
        throw, repeats = before + 1, streak[row] > 0 and face == last

        if before >= throws[row]:
            late += 1
            if endings[row] == REJECT and not changed[row]:
                for each in range(steps.shape[1]):
                    cusums[row, each] = max(0.0, cusums[row, each] + steps[face, each])
                    spans[row, each] = spans[row, each] + 1 if cusums[row, each] else 0
                    if cusums[row, each] >= changed_at:
                        changed[row] = throw

        if before and streak[row] and not dependent[row]:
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
        if changed[row] == throw or stuck[row] == throw or dependent[row] == throw:
            return place, late
    return stop, late
