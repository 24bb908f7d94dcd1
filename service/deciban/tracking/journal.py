"""What the journal says: all that each round has taken, in the model's own numbers."""

import msgspec

from deciban.inference.models.model import Model
from deciban.protocol.commands import Command, Epilogue, Faces, Reading, Tallied


class _Tagged(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """These are stored, so a tag never changes, and a new field goes at the end."""


class Thrown(_Tagged, tag="t"):
    symbols: list[int]


class Read(_Tagged, tag="r"):
    parts: list[int]
    """Places among the model's readings, one for each table of evidence."""


class Ended(_Tagged, tag="e"):
    """By a reset."""

    forget: bool = False
    epilogue: Epilogue | None = None
    transaction: str | None = None


class Closed(_Tagged, tag="x"):
    pass


Observed = Thrown | Tallied | Read


class Entry(_Tagged):
    die: str
    round: int
    model_digest: str
    what: Observed | Ended | Closed
    time: float
    source: str | None = None
    seq: int | None = None

    @property
    def removes_die(self) -> bool:
        return isinstance(self.what, Ended) and self.what.forget


def translated(command: Command, model: Model) -> Thrown | Read | None:
    """None if it holds nothing. Raises InputError if any of it does not suit the model."""
    what = command.what
    if isinstance(what, Faces) and what.faces:
        return Thrown(model.symbols(what.faces, command.arm))
    if isinstance(what, Reading):
        model.first_symbol(command.arm)
        return Read(model.rule.sample.evidence.find(what.evidence))
    return None
