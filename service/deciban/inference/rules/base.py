"""What a kind of test must provide, and what it gets for nothing.

A rule works on *symbols*: a face's place in `faces`, or a higher number for anything else that it
takes, such as the faces of a second arm. It keeps its own fields in each die's record, beside
`throws`, `counts` and `ending`.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from deciban.errors import InputError, shown
from deciban.inference.arrays import NEVER, NO_THROWS, Field, Floats, Ints, Mask, State, rounded_one
from deciban.inference.definition import Section, Stop
from deciban.inference.labels import Labels
from deciban.inference.reports import Decision, Report
from deciban.inference.rules.alternatives import FORBIDDEN, Alternatives
from deciban.inference.rules.face_watch import FaceWatch
from deciban.inference.rules.watch import LARGEST_STEP, Watch
from deciban.words import rate

# A round's ending. A positive one accepts the verdict with that index.
OPEN, REJECT, INCONCLUSIVE = 0, -1, -2

SLACK = 1e-9
"""Coming this close to a bound reaches it, so that rounding cannot cost a throw."""

NO_TRAIL: Floats = np.empty(0)

Step = Callable[[Ints, Ints, int, Floats], int]
"""Takes `rows`, `symbols`, `start` and `trail`. From place `start` on, it gives each symbol to the
die in its row, unless that has ended. It stops at the first that ends a round, and returns its
place; or else `len(symbols)`. Unless `trail` is empty, that gets the log-odds after each symbol."""
STEP = *NO_THROWS, 0, NO_TRAIL
"""What its arguments are like."""

Fields = dict[str, Any]


class Truth(NamedTuple):
    """A die to simulate."""

    name: str
    pmf: Floats
    """By symbol."""
    chance: float = 1.0
    """Its share of the faulty dice."""
    stated: bool = True
    """Whether the model itself spells the pmf out."""


class Bars(NamedTuple):
    title: str
    names: Sequence[str]
    hits: Sequence[int]
    throws: Sequence[int]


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
    subject: str = ""
    """What the odds are of, unless that the die is what the rule suspects."""
    has_floor: bool = True
    """Whether what is drawn is also what the lower bound is for."""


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
    block_effort = 10.0
    """And what a block of counts costs."""
    pair: Floats | None = None
    """Two pmfs, if the log-odds are nothing but their log ratio. A plan is then exact."""
    arms: Labels | None = None
    """If each throw belongs to one of these."""
    values: Floats | None = None
    """By face, if the rule judges their average."""
    accepts_the_healthy = False
    """Whether `accept` and `reject` have changed places."""
    decides_at_max = False
    """Whether `max_throws` ends a round on the side that the odds favour."""
    spelled_out: Mapping[str, object] = {}
    """Keys of `[stop]` that a stored definition states, even if the file does not."""

    def __init__(self, definition: Any, faces: Labels) -> None:
        stop: Stop = definition.stop
        self.faces = faces
        self.symbols = self.outcomes
        self.min_throws, self.max_throws = stop.min_throws, stop.max_throws or NEVER
        if self.min_throws > self.max_throws:
            raise InputError("stop.min_throws is above stop.max_throws.")
        self.possible: Mask = np.ones(len(faces), bool)
        """By face: whether a throw may show it."""
        self.decisive: Mask = np.zeros(self.symbols, bool)
        """By symbol: whether it may decide before `min_throws`."""

    @classmethod
    def as_stored(cls, document: Mapping[str, Any]) -> Mapping[str, Any]:
        """What a stored definition means, whichever release wrote it."""
        return document

    @property
    def outcomes(self) -> int:
        """How many of the symbols are throws."""
        return len(self.faces) * (len(self.arms) if self.arms else 1)

    @property
    def false_alarms(self) -> float:
        """Ville's bound on the chance that a healthy die is flagged."""
        return min(1.0, math.exp(self.start - self.upper))

    def decision(self, ending: int) -> Decision:
        if code := code_of(ending):
            return "accept" if (code > 0) != self.accepts_the_healthy else "reject"
        return "open" if ending == OPEN else "inconclusive"

    def verdict(self, ending: int) -> str:
        return self.verdicts[max(ending, 0)] if code_of(ending) else "undecided"

    @property
    def healthy(self) -> Floats:
        return self.truths[0].pmf

    @property
    def fields(self) -> list[Field]:
        counts = Field("counts", shape=(self.symbols,))
        return [Field("ending"), Field("throws"), counts, *self.own_fields]

    # The test.

    @abstractmethod
    def stepper(self, state: State) -> Step:
        """The loop that moves these dice on."""

    @abstractmethod
    def refresh(self, state: State) -> None:
        """Bring the rule's own fields in line with the counts."""

    @abstractmethod
    def judge(self, state: State) -> Ints:
        """By die: the ending that the bounds give it. Its fields are up to date."""

    @abstractmethod
    def log_odds(self, state: State) -> Floats: ...

    def step_counts(self, state: State, counts: Ints) -> None:
        """Give each of some open dice its row of counts, as a block in no order, and look once."""
        self.add_counts(state, counts)
        may_end = state["throws"] >= self.min_throws
        may_end |= counts[:, self.decisive[: self.outcomes]].any(axis=1)
        endings = np.where(may_end, self.judge(state), OPEN)
        is_out = (endings == OPEN) & (state["throws"] >= self.max_throws)
        forced = (
            np.where(self.log_odds(state) > SLACK, 1, REJECT)
            if self.decides_at_max
            else INCONCLUSIVE
        )
        state["ending"] = np.where(is_out, forced, endings)

    def add_counts(self, state: State, counts: Ints) -> None:
        state["counts"][:, : self.outcomes] += counts
        state["throws"] += counts.sum(axis=1)
        self.refresh(state)

    def reporter(self, state: State) -> Callable[[int], Fields]:
        """Gives its part of the report of the die in a row."""
        return lambda row: self.report_fields(state[row : row + 1])

    def report_fields(self, die: State) -> Fields:
        """For a rule with no quicker `reporter` of its own."""
        return {"log_odds": rounded_one(self.log_odds(die)[0])}

    def reading_symbols(self, reading: Mapping[str, object]) -> list[int]:
        kind = shown(next(iter(reading), ""))
        raise InputError(f"{kind} is not a kind of evidence in the model (it has none).")

    def reading(self, symbols: Sequence[int]) -> dict[str, str]:
        """The reading that `reading_symbols` turned into these symbols."""
        raise NotImplementedError

    def at_rates(self, first: float, second: float) -> Floats:
        """The pmf of throws whose arms have these rates."""
        raise NotImplementedError

    # What the alerts look out for.

    def watch(self, false_alarm_every: float) -> Watch:
        healthy, ways = self.truths[0], self.alternatives
        return FaceWatch(false_alarm_every, ways, self.faces.names, healthy.pmf, healthy.stated)

    @cached_property
    def alternatives(self) -> Alternatives:
        """What a cleared die may become."""
        names, pmfs = (
            [each.name for each in self.truths[1:]],
            np.array([each.pmf for each in self.truths]),
        )
        own = np.ascontiguousarray(log_ratios(pmfs)[1:].T)
        scores = own.clip(-LARGEST_STEP, LARGEST_STEP)
        means = self.healthy @ scores, (pmfs[1:].T * scores).sum(axis=0)
        base = np.where(own.any(axis=0), 0.0, -1.0)  # Throws alone can never show some faults.
        return Alternatives(base, own, scores, *means, names, lambda at, _: f"look {names[at]}")

    @cached_property
    def likeliest(self) -> Floats:
        """By symbol: the highest probability that the model allows it."""
        highest: Floats = np.max([truth.pmf for truth in self.truths], axis=0)
        return highest

    # What to say.

    @property
    def suspicion(self) -> str:
        """What the odds are of."""
        cleared, *flagged = self.verdicts
        return flagged[0] if len(flagged) == 1 else f"not {cleared}"

    def height(self, report: Report) -> float:
        """What is drawn against the upper bound."""
        return report.log_odds

    @property
    def first_height(self) -> float:
        return round(self.start, 6)

    def likeliest_fault(self, report: Report) -> str | None:
        """If `height` is that of one fault among several."""
        return None

    def measure(self, pmfs: Floats) -> tuple[str, Floats] | None:
        """What tells dice apart on a plan's axis, unless that is a face's probability."""
        return None

    def bars(self, report: Report | None) -> Bars | None:
        """What to draw in place of the faces."""
        return None

    def meaning(self, report: Report) -> Iterator[str]:
        """Sentences for a person who knows no statistics."""
        return iter(())

    def progress(self, report: Report) -> str:
        """What follows the odds of an open round, in a line."""
        return ""

    def bias(self, report: Report) -> str | None:
        """How a flagged die is off, if its verdict does not say."""
        return None

    def face_most_off(self, report: Report) -> str:
        """In standard deviations. Of two that are as far off, the one that comes too often."""
        shares, fair = np.array(list(report.counts.values())) / report.throws, self.healthy
        distances = (shares - fair) / np.sqrt(fair * (1 - fair) + 1e-12)
        face = int((abs(distances) + 1e-9 * distances).argmax())
        return f"{self.faces.names[face]} came up in {rate(shares[face])}, not {rate(fair[face])}"

    def ways_to_clear(self, report: Report) -> tuple[Floats, Floats] | None:
        """The sums that must all fall before a die is cleared: their steps, and how far."""
        return None

    def plan_notes(self) -> Iterator[str]:
        return iter(())


def code_of(ending: int) -> int:
    """1 if something was found, -1 if the die was cleared, and 0 while nobody knows."""
    return 1 if ending > 0 else -1 if ending == REJECT else 0


def allowed(alpha: float, beta: float) -> str:
    return f"The rule allows at most {100 * alpha:g}% false alarms and {100 * beta:g}% misses."


def log_ratios(likelihoods: Floats) -> Floats:
    """By row and symbol: against the first row."""
    with np.errstate(divide="ignore"):
        logs = np.log(likelihoods)
    best = np.where(likelihoods.any(axis=0), logs.max(axis=0), 0.0)
    logs = np.where(likelihoods > 0, logs, best - FORBIDDEN)
    ratios: Floats = logs - logs[0]
    return ratios
