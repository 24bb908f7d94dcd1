"""What a kind of test must provide."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from deciban.inference.arrays import Field, Floats, Ints, State
from deciban.inference.definition import SIGNS, WORDS, Section, Side
from deciban.inference.driver import OPEN, Test, code_of
from deciban.inference.labels import Labels
from deciban.inference.reports import Decision, Estimate, Report
from deciban.inference.rules.evidence import Evidence
from deciban.inference.rules.series import Series
from deciban.inference.watches.alternatives import each_hypothesis
from deciban.inference.watches.base import Watch
from deciban.inference.watches.faces import FaceWatch
from deciban.words import counted, rate

Fields = dict[str, Any]


@dataclass
class Sample:
    """What a rule takes. A throw comes as a *symbol*: its face's place, counted on from its arm's
    first. A die's `counts` are by symbol, and then by reading."""

    faces: Labels
    arms: Labels | None = None
    evidence: Evidence = field(default_factory=Evidence)
    values: Floats | None = None
    """By face, if the rule judges their average."""
    impossible: Sequence[int] = ()
    """The faces that no throw may show."""
    decisive: Sequence[int] = ()
    """The counts of which a single one may decide before `min_throws`."""
    likeliest: Floats | None = None
    """By symbol: the highest chance that the model allows it, unless a scenario has that."""
    is_numbers: bool = False
    """Then every number is of one face, so that a symbol is an arm."""

    @property
    def symbols(self) -> int:
        return len(self.faces) * (len(self.arms) if self.arms else 1)

    @property
    def width(self) -> int:
        return self.symbols + len(self.evidence.readings)

    def counts_of(self, parts: Sequence[int]) -> Ints:
        """A reading, as a block."""
        return np.bincount(np.add(parts, self.symbols), minlength=self.width)


class Bounds(NamedTuple):
    """On the log-odds."""

    upper: float
    lower: float | None = None
    start: float = 0.0
    sides: int = 1
    """How many tests may each reach `upper`."""
    decides_at_max: bool = False
    """Whether `max_throws` ends a round on the side that the odds favour."""

    @property
    def false_alarms(self) -> float:
        """Ville's bound on the chance that a healthy die is flagged."""
        return min(1.0, self.sides * math.exp(self.start - self.upper))


@dataclass(frozen=True)
class Verdicts:
    """The words for a round's endings."""

    names: Sequence[str]
    """Of a die that is cleared, and then of each finding."""
    suspect: str = ""
    """What the odds are of, unless `suspicion` words that well."""
    accepts_the_healthy: bool = False
    """Whether `accept` and `reject` have changed places."""

    @classmethod
    def of_sides(cls, side: Side) -> Self:
        findings = [WORDS[sign] for sign in SIGNS[side]]
        return cls(["within", *findings], " or ".join(findings))

    @property
    def cleared(self) -> str:
        return self.names[0]

    @property
    def suspicion(self) -> str:
        return self.suspect or (self.names[1] if len(self.names) == 2 else f"not {self.cleared}")

    def decision(self, ending: int) -> Decision:
        if code := code_of(ending):
            return "accept" if (code > 0) != self.accepts_the_healthy else "reject"
        return "open" if ending == OPEN else "inconclusive"

    def verdict(self, ending: int) -> str:
        return self.names[max(ending, 0)] if code_of(ending) else "undecided"


class Scenario(NamedTuple):
    """A die to simulate."""

    name: str
    pmf: Floats
    """By symbol."""
    chance: float = 1.0
    """Its share of the faulty dice."""
    stated: bool = True
    """Whether the model itself spells the pmf out."""


class Planning(NamedTuple):
    """What helps a plan. None of it is needed."""

    effort: float = 3.0
    """What a throw costs a simulation, where one under two hypotheses costs 1."""
    block_effort: float = 10.0
    """And what a block of counts costs."""
    notes: Sequence[str] = ()
    pair: Floats | None = None
    """Two pmfs, if the log-odds are nothing but their log ratio. A plan is then exact."""
    measure: tuple[str, Floats] | None = None
    """What tells dice apart on a plan's axis, as a name and a weight for each symbol."""
    at_rates: Callable[[float, float], Floats] | None = None
    """The pmf of throws whose arms have these rates."""
    ways_to_clear: Callable[[Report], tuple[Floats, Floats]] | None = None
    """The sums that must all fall before a die is cleared: their steps, and how far."""


class Bars(NamedTuple):
    title: str
    names: Sequence[str]
    hits: Sequence[int]
    throws: Sequence[int]


class Ranges(NamedTuple):
    """Estimates side by side."""

    title: str
    estimates: Mapping[str, Estimate]
    healthy: float
    tolerated: tuple[float | None, float | None]


@dataclass
class Explanation:
    """What to say of a die, and what to draw besides the healthy pmf and the bounds."""

    height: float
    """What is drawn against the upper bound."""
    meaning: Sequence[str] = ()
    """Sentences for a person who knows no statistics."""
    progress: str = ""
    """What follows the odds of an open round, in a line."""
    bias: str | None = None
    """How a flagged die is off, if its verdict does not say."""
    fault: str | None = None
    """If `height` is that of one fault among several."""

    axis: Literal["chance", "evidence"] = "evidence"
    """What the log-odds stand for."""
    subject: str = ""
    """What the odds are of, unless that the die is what the rule suspects."""
    bound_names: tuple[str, str] = ("", "")
    has_floor: bool = True
    """Whether what is drawn is also what the lower bound is for."""
    marks: Mapping[str, Floats] = field(default_factory=dict)
    """Other pmfs, by name."""
    band: Floats | None = None
    """By face: the lowest shares that are tolerated, and the highest."""
    bars: Bars | None = None
    ranges: Ranges | None = None
    """Either is drawn in place of the faces."""


class Rule(ABC):
    """Decides when a round has seen enough."""

    Definition: ClassVar[type[Section]]
    """Its model file, which has `stop`."""
    sample: Sample
    bounds: Bounds
    verdicts: Verdicts
    scenarios: Sequence[Scenario]
    """A healthy die, and then the faulty ones."""
    fields: Sequence[Field] = ()
    """What it keeps in each die's record, beside `ending`, `throws` and `counts`."""
    planning = Planning()
    series = Series()
    spelled_out: Mapping[str, object] = {}
    """Keys of `[stop]` that a stored definition states, even if the file does not."""

    @abstractmethod
    def __init__(self, definition: Any, faces: Labels) -> None:
        """Raises InputError if the definition cannot be judged by."""

    @property
    def has_periods(self) -> bool:
        """Whether it can judge a series."""
        return self.series.new_scatter() is not None

    def differences(self, report: Report) -> dict[str, Any]:
        """The `lift` and `difference` of two arms, as far as a report shows them."""
        return self.series.differences(report)

    def explain(self, report: Report | None) -> Explanation:
        """With no report, of a die that has not been thrown."""
        return Explanation(report.log_odds if report else round(self.bounds.start, 6))


class FaceRule(Rule):
    """One that takes faces, of one arm or two."""

    @abstractmethod
    def test(self, state: State) -> Test:
        """The mathematics, on the records of these dice."""

    def report_fields(self, test: Any, row: int, log_odds: float, cleared: float) -> Fields:
        """Its own part of a die's report, from the look that `test` has just had at it."""
        return {}

    def watch(self, false_alarm_every: float) -> Watch:
        """What looks out for a change in a decided die."""
        names = [each.name for each in self.scenarios[1:]]
        faults = each_hypothesis(names, np.array([each.pmf for each in self.scenarios]))
        healthy = self.scenarios[0]
        return FaceWatch(false_alarm_every, faults, self.sample.faces, healthy.pmf, healthy.stated)


def allowed(alpha: float, beta: float) -> str:
    return f"The rule allows at most {100 * alpha:g}% false alarms and {100 * beta:g}% misses."


def face_most_off(report: Report, fair: Floats) -> str:
    """In standard deviations. Of two that are as far off, the one that comes too often."""
    for (name, count), chance in zip(report.counts.items(), fair, strict=False):
        if count and not chance:
            return f"{name}, which should never come up, did in {counted(count, 'throw')}"
    shares = np.array(list(report.counts.values())) / report.throws
    distances = (shares - fair) / np.sqrt(fair * (1 - fair) + 1e-12)
    face = int((abs(distances) + 1e-9 * distances).argmax())
    return f"{list(report.counts)[face]} came up in {rate(shares[face])}, not {rate(fair[face])}"
