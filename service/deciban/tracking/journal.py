"""What the journal says: all that each round has taken, in the model's own numbers."""

import msgspec

from deciban.inference.reports import Raised


class _Tagged(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """These are stored, so a tag never changes, and a new field goes at the end."""


class Thrown(_Tagged, tag="t"):
    symbols: list[int]


class Tallied(_Tagged, tag="c"):
    counts: list[int]
    """By symbol."""


class Read(_Tagged, tag="r"):
    parts: list[int]
    """Places among the model's readings, one for each table of evidence."""


class Epilogue(_Tagged):
    """What came after a round's decision."""

    late: list[int]
    """By symbol."""
    alerts: list[Raised]


class Ended(_Tagged, tag="e"):
    """By a reset."""

    forget: bool = False
    epilogue: Epilogue | None = None


Observed = Thrown | Tallied | Read


class Entry(_Tagged):
    die: str
    round: int
    model_digest: str
    what: Observed | Ended
    time: float
    source: str | None = None
    seq: int | None = None

    @property
    def removes_die(self) -> bool:
        return isinstance(self.what, Ended) and self.what.forget
