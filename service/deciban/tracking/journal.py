"""What the journal says: all that each round has taken, in the model's own numbers."""

from collections.abc import Sequence

import msgspec
import numpy as np

from deciban.errors import InputError
from deciban.inference.models.model import Model
from deciban.protocol.commands import Command, Epilogue, Faces, Numbers, Reading, Tallied, Values


class _Tagged(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """These are stored, so a tag never changes, and a new field goes at the end."""


class Thrown(_Tagged, tag="t"):
    symbols: list[int]
    values: list[float] | None = None
    exposures: list[float] | None = None
    """As `Numbers` has them."""

    def part(self, start: int, stop: int) -> "Thrown":
        values, exposures = (each and each[start:stop] for each in (self.values, self.exposures))
        return Thrown(self.symbols[start:stop], values, exposures)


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


class Retracted(_Tagged, tag="u"):
    """So many of the journal's latest throws are undone. Those of them that stand come again."""

    throws: int


Observed = Thrown | Tallied | Read


class Entry(_Tagged):
    die: str
    round: int
    model_digest: str
    what: Observed | Ended | Closed | Retracted
    time: float
    source: str | None = None
    seq: int | None = None

    @property
    def removes_die(self) -> bool:
        return isinstance(self.what, Ended) and self.what.forget


def numbers_in(thrown: Sequence[Thrown]) -> Numbers:
    """Of them all, end to end."""
    values: list[float] = []
    exposures: list[float] = []
    for each in thrown:
        if each.exposures:
            exposures += [0.0] * (len(values) - len(exposures)) + each.exposures
        values += each.values or ()
    exposures += [0.0] * (len(values) - len(exposures)) if exposures else ()
    return Numbers(np.array(values, float), np.array(exposures, float))


def check_takes_values(model: Model, exposure: float | None) -> None:
    """Of a model with faces."""
    if not model.faces.limits:
        raise InputError(
            f"`face` is missing: {model.name} takes faces ({model.faces}), not values."
        )
    if exposure:
        raise InputError(f"{model.name} sorts values by its `limits`, so it takes no `exposure`.")


def translated(command: Command, model: Model) -> Thrown | Read | None:
    """None if it holds nothing. Raises InputError if any of it does not suit the model."""
    what = command.what
    if isinstance(what, Faces) and what.faces:
        if model.takes_numbers:
            arms = [model.first_symbol(command.arm)] * len(what.faces)
            exposure = what.exposure if isinstance(what, Values) else None
            return Thrown(
                arms, model.numbers(what.faces), [exposure] * len(arms) if exposure else None
            )
        if type(what) is Values:
            check_takes_values(model, what.exposure)
        return Thrown(model.symbols(what.faces, command.arm))
    if isinstance(what, Reading):
        model.first_symbol(command.arm)
        return Read(model.rule.sample.evidence.find(what.evidence))
    return None
