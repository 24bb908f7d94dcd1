"""What is said of a die. A key never changes its JSON type, and no number is NaN or infinite."""

from typing import Any, Literal

import msgspec

Kind = Literal[
    "changed",
    "recovered",
    "stuck",
    "dependent",
    "unpaired",
    "unknown",
    "refused",
    "totals",
    "wild",
    "arm",
    "withdrawn",
]
Hold = Literal[
    "unpaired",
    "unknown",
    "totals",
    "periods",
    "changed",
    "silent",
    "wild",
    "values",
    "stuck",
    "flat",
    "runs",
    "outlier",
    "gap",
    "zero",
]
Decision = Literal["accept", "reject", "open", "inconclusive"]


class Share(msgspec.Struct, frozen=True, gc=False):
    """A face's share of the throws, with a 95% interval that holds for all faces together."""

    share: float
    low: float
    high: float


class Estimate(msgspec.Struct, frozen=True, gc=False):
    """With a 95% interval that holds however often one looks."""

    value: float
    low: float
    high: float


class Raised(msgspec.Struct, frozen=True, gc=False):
    """An alert of this round, and the throw that raised it."""

    kind: Kind
    throw: int


class Comparison(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """One of many arms against the first. Its `throws` are of those two."""

    verdict: str
    code: int
    throws: int
    log_odds: float
    estimate: Estimate | None = None
    lift: Estimate | None = None
    difference: Estimate | None = None
    now: int | None = None
    held: Hold | None = None


class Stretch(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """What some of a round's throws show by themselves."""

    throws: int
    counts: dict[str, int]
    log_odds: float
    estimate: Estimate | None = None
    arms: dict[str, dict[str, int]] | None = None
    lift: Estimate | None = None
    """The second arm's share or mean over the first's, less 1."""
    difference: Estimate | None = None
    """The second arm's less the first's."""
    summary: dict[str, Any] | None = None


class Report(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """Where one die's round stands. `throws`, `counts` and `log_odds` freeze at the decision."""

    die: str
    round: int
    model: str
    decision: Decision
    verdict: str
    code: int
    throws: int
    late: int
    counts: dict[str, int]
    log_odds: float
    posterior: float | None = None
    lower: float | None = None
    upper: float
    cleared: float | None = None
    model_digest: str
    watch: Literal["steady", "changed"] | None = None

    # A mean or a comparison.
    estimate: Estimate | None = None
    arms: dict[str, dict[str, int]] | None = None

    comparisons: dict[str, Comparison] | None = None
    """By later arm, if there are several. A detailed report's figures are of all their throws."""

    # Numbers, whose `counts` are empty.
    summary: dict[str, Any] | None = None
    """`count`, `mean`, `sd`, and any `exposure`, `quantiles` and `set_aside`; by arm, if there are
    arms. In a detailed report it is of all the values."""
    found_in: str | None = None
    """With quantiles, where a finding comes from: "bulk", "mean", or above one such as "p99"."""
    waived: Literal["values", "blocks"] | None = None
    """What the verdict has had too few of, since no more were to come."""

    # Counts.
    periods: int | None = None
    """How many have been judged."""
    scatter: float | None = None
    """Their variance, over that of independent throws."""
    waiting: int | None = None
    """The throws of periods that are still open. They are in no other field yet."""
    silent: str | None = None
    """An arm, or a face that is sent apart, which the last three periods lack."""
    unpaired: dict[str, int] | None = None
    """By arm: the throws that could not be compared."""
    unknown: dict[str, int] | None = None
    """The counts of faces that the model lacks."""
    held: Hold | None = None
    """Why there can be no verdict just now; or, after one, why `now` is not -1."""

    # Diagnosis and utilities. In a detailed report they follow the die after its verdict.
    posteriors: dict[str, float] | None = None
    map: str | None = None
    readings: dict[str, dict[str, int]] | None = None
    action: str | None = None
    expected_utility: float | None = None
    utilities: dict[str, float] | None = None

    # A detailed report, as from `replay` and `get`. These take in late throws too.
    now: int | None = None
    """`code`, as the watch has since turned it."""
    overall: Stretch | None = None
    recent: Stretch | None = None
    """Since the watch last turned, if it has."""
    alerts: list[Raised] | None = None
    shares: dict[str, Share] | None = None
    late_counts: dict[str, int] | None = None
    change: str | None = None
    """While `watch` is "changed": what the throws have shown since."""

    # A decision on the bus.
    thrown_at: str | None = None
    time: str | None = None
    log: str | None = None
    number: int | None = None
    id: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        fields: dict[str, Any] = msgspec.to_builtins(self)
        return fields


class Alert(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """A sign that a die is not what its round assumes."""

    die: str
    round: int
    model: str
    kind: Kind
    throw: int
    message: str
    span: int | None = None
    """How many of the latest throws show it."""
    hypothesis: str | None = None
    arm: str | None = None
    face: str | None = None
    share: float | None = None
    """The face's share of those throws, where a fair die would give `expected`."""
    expected: float | None = None
    before: float | None = None
    """Its share before them."""
    began: int | None = None
    """About the first of them."""
    withdraws: str | None = None
    """The `id` of the decision that no longer stands."""

    # On the bus.
    thrown_at: str | None = None
    time: str | None = None
    log: str | None = None
    number: int | None = None
    id: str | None = None

    def to_dict(self) -> dict[str, Any]:
        fields: dict[str, Any] = msgspec.to_builtins(self)
        return fields


Event = Report | Alert


def is_inexact(report: Report) -> bool:
    """Whether a die was cleared with proof that it is off, by less than the tolerance."""
    return report.code < 0 and report.log_odds >= report.upper


def noun_of(report: Report) -> str:
    return "throw" if report.summary is None else "value"
