"""The path of one round's log-odds, in bounded memory."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Self

import msgspec

from deciban.inference.models.model import Model
from deciban.inference.reports import Report
from deciban.protocol.receipts import Progress

MAX_POINTS = 240

Tone = Literal["flagged", "cleared", "open", "inconclusive"]


def tone_of(report: Report | Progress) -> Tone:
    """By code, since a model may swap the words of its decisions."""
    if report.code:
        return "flagged" if report.code > 0 else "cleared"
    return "open" if report.decision == "open" else "inconclusive"


class Walk(msgspec.Struct):
    """It always keeps its first point and its latest. A long one keeps every `stride`th between."""

    die: str
    round: int
    model_digest: str
    throws: list[int]
    log_odds: list[float]
    tone: Tone = "open"
    verdict: str = "undecided"
    stride: int = 1

    @classmethod
    def begin(cls, die: str, round: int, model: Model) -> Self:
        return cls(die, round, model.digest, [0], [model.rule.explain(None).height])

    def step(self, throws: int, log_odds: float) -> None:
        if throws < self.throws[-1]:
            return
        too_close = len(self.throws) > 1 and self.throws[-1] - self.throws[-2] < self.stride
        if too_close or throws == self.throws[-1]:  # A reading of evidence takes no throw.
            self.throws.pop()
            self.log_odds.pop()
        self.throws.append(throws)
        self.log_odds.append(log_odds)
        if len(self.throws) > MAX_POINTS:
            del self.throws[1:-1:2], self.log_odds[1:-1:2]
            self.stride = max(2 * self.stride, throws // MAX_POINTS)

    def reach(self, report: Report, model: Model) -> None:
        """Go on to where a report says that the round stands."""
        if self.tone == "open":
            self.step(report.throws, model.rule.explain(report).height)
            self.tone, self.verdict = tone_of(report), report.verdict


class Panel(NamedTuple):
    """A row of a picture: some rounds of one model, and the one whose faces are shown."""

    model: Model
    walks: Sequence[Walk]
    report: Report
    note: str = "die after die"
