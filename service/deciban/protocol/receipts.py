"""What a worker says of its books: receipts, files and totals."""

import msgspec

from deciban.inference.reports import Decision


class Progress(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """One die in a receipt. Every number up to `seq` has been dealt with."""

    seq: int
    decision: Decision
    log_odds: float
    error: str | None = None
    """Why some of the source's throws in this commit were refused."""
    refused: int = 0
    """How many of the source's throws of this die have been refused so far."""
    code: int = 0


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
            if more := getattr(other, name):
                setattr(self, name, capped(getattr(self, name) + more))


def capped(total: int) -> int:
    """Gaps in `seq` can add up to any size, and a total must stay a number that JSON holds."""
    return max(-(2**53), min(total, 2**53))
