"""What the stopping rules have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from deciban.errors import InputError
from deciban.inference.arrays import NEVER, Fields, Floats, Ints, State
from deciban.inference.definition import Stop
from deciban.inference.runs import Runs

# A round's outcome. A positive one accepts the hypothesis with that index.
OPEN, REJECT, INCONCLUSIVE = 0, -1, -2

FORBIDDEN = 1_000.0
"""The log ratio against a hypothesis of a face that it forbids: decisive, yet finite."""

SLACK = 1e-9
"""Coming this close to a bound reaches it, so that rounding cannot cost a throw."""


@dataclass(frozen=True)
class Standing:
    """By die: what the evidence says. Each rule gives what it knows."""

    log_odds: Floats
    posteriors: Floats | None = None
    cleared: Floats | None = None


class Rule(ABC):
    """Decides when a round has seen enough. It reads `throws` and `counts` from a die's state."""

    upper: float
    lower: float | None
    fields: Fields

    alternatives: Floats
    """By alternative and face: the log ratio, to fair, of what a cleared die might turn into."""

    likeliest: Floats
    """By face: the highest probability that any hypothesis gives it."""

    longest_run = NEVER
    """The most throws of one die that `advance` can take at once."""

    def __init__(self, stop: Stop) -> None:
        self.min_throws = stop.min_throws
        self.max_throws = stop.max_throws or NEVER
        if self.min_throws > self.max_throws:
            raise InputError("stop.min_throws is above stop.max_throws.")

    @abstractmethod
    def advance(self, state: State, runs: Runs) -> tuple[Ints, Ints]:
        """By open die: how much of its run it takes, and its outcome after that.

        Brings the rule's own fields up to that throw; the counts are left to the caller.
        """

    @abstractmethod
    def log_odds_along(self, state: State, runs: Runs) -> Floats:
        """By throw: the log-odds after it, if the round did not stop. Changes nothing."""

    @abstractmethod
    def judge(self, state: State) -> Ints:
        """By die: the outcome of one look at its counts, for a tally that has no order."""

    @abstractmethod
    def standing(self, state: State) -> Standing: ...

    def _out_of_throws(self, outcomes: Ints, throws: Ints) -> Ints:
        return np.where((outcomes == OPEN) & (throws >= self.max_throws), INCONCLUSIVE, outcomes)
