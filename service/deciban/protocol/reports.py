"""What a tracker says. A key never changes its JSON type, and no number is NaN or infinite."""

from typing import Literal

import msgspec

from deciban.inference.rules.alerts import Kind

Decision = Literal["accept", "reject", "open", "inconclusive"]


class Share(msgspec.Struct, frozen=True, gc=False):
    """A face's share of the throws, with a 95% interval that holds for all faces together."""

    share: float
    low: float
    high: float


class Raised(msgspec.Struct, frozen=True, gc=False):
    """An alert of this round, and the throw that raised it."""

    kind: Kind
    throw: int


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

    # Diagnosis and utilities.
    posteriors: dict[str, float] | None = None
    map: str | None = None
    action: str | None = None
    expected_utility: float | None = None
    utilities: dict[str, float] | None = None

    # A detailed report, as from `replay` and `get`. These take in late throws too.
    alerts: list[Raised] | None = None
    shares: dict[str, Share] | None = None

    # A decision on the bus.
    time: str | None = None
    log: str | None = None
    number: int | None = None
    id: str | None = None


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
    face: str | None = None
    share: float | None = None
    """The face's share of those throws, where a fair die would give `expected`."""
    expected: float | None = None

    # On the bus.
    time: str | None = None
    log: str | None = None
    number: int | None = None
    id: str | None = None


Event = Report | Alert


class Progress(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """One die in a receipt. Every number up to `seq` has been dealt with."""

    seq: int
    decision: Decision
    log_odds: float
    error: str | None = None
    """Why some of the source's throws in this commit were refused."""
    refused: int = 0
    """How many of the source's throws of this die have been refused so far."""


class Receipt(msgspec.Struct, frozen=True):
    """What has been committed of one source's throws."""

    dice: dict[str, Progress]


class SentFile(msgspec.Struct):
    """How much of a file a die has had."""

    source: str
    seq: int
    """Every number up to this has been dealt with."""
    checked: int
    check: str
    """What the sender said of its throws up to the number `checked`."""


class Totals(msgspec.Struct):
    """Running totals. `missing` falls again when a gap in the numbers is filled."""

    throws: int = 0
    late: int = 0
    duplicates: int = 0
    invalid: int = 0
    skipped: int = 0
    missing: int = 0
    accepted: int = 0
    rejected: int = 0
    inconclusive: int = 0
    alerts: int = 0
    qos0: int = 0
    losses: int = 0
    """The times that throws may have been dropped before they reached the worker."""
    uncertain: int = 0
    """The throws that may have counted twice."""

    def add(self, other: "Totals") -> None:
        for name in self.__struct_fields__:
            setattr(self, name, capped(getattr(self, name) + getattr(other, name)))


def capped(total: int) -> int:
    """Gaps in `seq` can add up to any size, and a total must stay a number that JSON holds."""
    return max(-(2**53), min(total, 2**53))
