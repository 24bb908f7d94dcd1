"""What a kind of test must provide, and what it gets for nothing.

A rule works on *symbols*: a face's place in `faces`, or a higher number for anything else that it
takes. It keeps its own fields in each die's record, beside `throws`, `counts` and `ending`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from deciban.errors import InputError, shown
from deciban.inference.arrays import NEVER, Field, Floats, Ints, Mask, State
from deciban.inference.definition import Section, Stop
from deciban.inference.labels import Labels
from deciban.inference.reports import Report

# A round's ending. A positive one accepts the verdict with that index.
OPEN, REJECT, INCONCLUSIVE = 0, -1, -2

FORBIDDEN = 1_000.0
"""The log ratio against a hypothesis of a face that it forbids: decisive, yet finite."""

SLACK = 1e-9
"""Coming this close to a bound reaches it, so that rounding cannot cost a throw."""

NO_TRAIL: Floats = np.empty(0)


class Truth(NamedTuple):
    """A die to simulate."""

    name: str
    pmf: Floats
    chance: float = 1.0
    """Its share of the faulty dice."""
    stated: bool = True
    """Whether the model itself spells the pmf out."""


@dataclass(frozen=True)
class Picture:
    """What to draw, besides the healthy pmf and the bounds themselves."""

    axis: Literal["chance", "evidence"] = "evidence"
    """What the log-odds stand for."""
    bound_names: tuple[str, str] = ("", "")
    marks: Mapping[str, Floats] = field(default_factory=dict)
    """Other pmfs, by name."""
    band: Floats | None = None
    """By face: the lowest shares that are tolerated, and the highest."""


class Rule(ABC):
    """Decides when a round has seen enough."""

    Definition: ClassVar[type[Section]]
    """Its model file, which has `faces` and `stop`."""

    verdicts: tuple[str, ...]
    """What `reject` means, and then what each `accept` means."""
    truths: list[Truth]
    """A healthy die, and then the faulty ones."""
    upper: float
    lower: float | None = None
    start = 0.0
    """The log-odds before the first throw."""
    own_fields: Sequence[Field] = ()
    picture = Picture()
    effort = 3.0
    """What a throw costs a simulation, where one under two hypotheses costs 1."""
    pair: Floats | None = None
    """Two pmfs, if the log-odds are nothing but their log ratio. A plan is then exact."""

    def __init__(self, definition: Any, faces: Labels) -> None:
        stop: Stop = definition.stop
        self.faces, self.symbols = faces, len(faces)
        self.min_throws, self.max_throws = stop.min_throws, stop.max_throws or NEVER
        if self.min_throws > self.max_throws:
            raise InputError("stop.min_throws is above stop.max_throws.")
        self.possible: Mask = np.ones(len(faces), bool)
        """By face: whether a throw may show it."""
        self.decisive: Mask = np.zeros(len(faces), bool)
        """By symbol: whether it may decide before `min_throws`."""

    @property
    def healthy(self) -> Floats:
        return self.truths[0].pmf

    @property
    def fields(self) -> list[Field]:
        counts = Field("counts", shape=(self.symbols,))
        return [Field("ending"), Field("throws"), counts, *self.own_fields]

    # The test.

    @abstractmethod
    def step(self, state: State, rows: Ints, symbols: Ints, start: int, trail: Floats) -> int:
        """From place `start` on, give each symbol to the die in its row, unless that has ended.

        Stops at the first that ends a round, and returns its place; or else `len(symbols)`.
        Unless `trail` is empty, it gets the log-odds after each symbol that is taken.
        """

    @abstractmethod
    def refresh(self, state: State) -> None:
        """Bring the rule's own fields in line with the counts."""

    @abstractmethod
    def judge(self, die: State) -> int:
        """The ending that the bounds give one die, whose fields are up to date."""

    @abstractmethod
    def log_odds(self, state: State) -> Floats: ...

    def step_counts(self, die: State, counts: Ints) -> None:
        """Give an open die a block of throws in no order, and look once."""
        die["counts"][0, : len(counts)] += counts
        die["throws"] += counts.sum()
        self.refresh(die)
        throws = die["throws"][0]
        if throws >= self.min_throws or counts[self.decisive[: len(counts)]].any():
            die["ending"] = self.judge(die)
        if die["ending"][0] == OPEN and throws >= self.max_throws:
            die["ending"] = INCONCLUSIVE

    def report_fields(self, state: State) -> dict[str, list[Any]]:
        """Its part of the dice's reports, by field."""
        return {}

    def reading_symbols(self, reading: Mapping[str, object]) -> list[int]:
        kind = shown(next(iter(reading), ""))
        raise InputError(f"{kind} is not a kind of evidence in the model (it has none).")

    def reading(self, symbols: Sequence[int]) -> dict[str, str]:
        """The reading that `reading_symbols` turned into these symbols."""
        raise NotImplementedError

    # What the alerts look out for.

    @cached_property
    def alternatives(self) -> Floats:
        """By alternative and face: the log ratio, to healthy, of what a cleared die may become."""
        return log_ratios(np.array([truth.pmf for truth in self.truths]))[1:]

    @cached_property
    def likeliest(self) -> Floats:
        """By face: the highest probability that the model allows it."""
        highest: Floats = np.max([truth.pmf for truth in self.truths], axis=0)
        return highest

    def change(self, alternative: int, span: int, score: float) -> dict[str, Any]:
        """A `changed` alert's fields. `score` is the log ratio over the last `span` throws."""
        name = self.truths[alternative + 1].name
        return {"message": f"the last {span:,} throws look {name}", "hypothesis": name}

    # What to say.

    def meaning(self, report: Report) -> Iterator[str]:
        """Sentences for a person who knows no statistics."""
        return iter(())

    def progress(self, report: Report) -> str:
        """What follows the odds of an open round, in a line."""
        return ""

    def bias(self, report: Report) -> str | None:
        """How a flagged die is off, if its verdict does not say."""
        return None

    def ways_to_clear(self, report: Report) -> tuple[Floats, Floats] | None:
        """The sums that must all fall before a die is cleared: their steps, and how far."""
        return None

    def plan_notes(self) -> Iterator[str]:
        return iter(())


def log_ratios(likelihoods: Floats) -> Floats:
    """By row and symbol: against the first row."""
    with np.errstate(divide="ignore"):
        logs = np.log(likelihoods)
    best = np.where(likelihoods.any(axis=0), logs.max(axis=0), 0.0)
    logs = np.where(likelihoods > 0, logs, best - FORBIDDEN)
    ratios: Floats = logs - logs[0]
    return ratios
