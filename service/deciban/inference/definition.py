"""The parts of a model file that several kinds of test share."""

import math
import re
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from deciban.errors import InputError, shown
from deciban.inference.arrays import Floats
from deciban.inference.labels import Labels
from deciban.words import listed

Label = bool | int | float | str
Number = float | str  # A string holds a fraction: "1/6".
ByFace = list[Number] | dict[str, Number]
Side = Literal["both", "above", "below"]

SIGNS: dict[Side, tuple[int, ...]] = {"both": (1, -1), "above": (1,), "below": (-1,)}
MAX_ARMS = 20
WORDS = {1: "higher", -1: "lower"}

_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3_600, "d": 86_400}
_TYPES = {
    "int": "a whole number",
    "float": "a number",
    "str": "text in quotes",
    "bool": "true or false",
    "array": "a list",
    "object": "a table",
}
_HINTS = {
    "pmf`": 'A pmf is "uniform", a list such as [0.9, "1/10"], or a table by face.',
    "alerts[": 'There are "changed", which brings `recovered` with it, "stuck" and "dependent".',
    "suspect": 'There are "any", "one face" and "opposite faces".',
    "stop.side": 'There are "both", "above" and "below".',
    "stop.clear": 'There are "together" and "separately".',
    "stop.at_max": 'There are "inconclusive" and "decide".',
    "field `stop`": "Add [stop], with alpha and beta; and tolerance, if there is one hypothesis.",
    "field `faces`": "Start the file with a line such as: faces = [1, 2, 3, 4, 5, 6]",
    "field `hypotheses`": 'Add [hypotheses.fair], with pmf = "uniform".',
}


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class Hypothesis(Section, frozen=True):
    pmf: ByFace | str | None = None
    weights: ByFace | None = None
    prior: Number | None = None


class Stop(Section, frozen=True, kw_only=True):
    """The keys of `[stop]` that every kind has."""

    min_throws: Annotated[int, msgspec.Meta(ge=0, le=10**7)] = 0
    max_throws: Annotated[int, msgspec.Meta(ge=1, le=10**15)] | None = None
    repeat: bool = False


class SidedStop(Stop, frozen=True, kw_only=True):
    """Of the tests that end as `higher`, `lower` or `within`."""

    tolerance: float
    alpha: float
    beta: float
    side: Side = "both"


def parsed(document: Mapping[str, Any], kind: type[Section]) -> Any:
    tables = {f"{name}.": name for name in ("stop", "watch") if name in keys_of(kind)}
    for table, name in {"": None, **tables}.items():
        keys, given = keys_of(kind, name), document.get(name) if name else document
        if isinstance(given, dict) and (unknown := sorted(given.keys() - keys)):
            raise InputError(
                f"{table}{unknown[0]} does not go with this kind of model, which takes "
                f"{listed(keys, 20)}."
            )
    try:
        return msgspec.convert(_plain(document), kind)
    except msgspec.ValidationError as error:
        problem = str(error).replace("`$.", "`").removeprefix("Object ")
        if wrong := re.fullmatch(r"Expected `([\w |]+)`, got `(\w+)` - at (.*)", problem):
            wanted = [_TYPES[each] for each in wrong[1].split(" | ") if each in _TYPES]
            problem = (
                f"{wrong[3]} must be {' or '.join(wanted)}, not {_TYPES.get(wrong[2], 'that')}"
            )
        hint = next((hint for word, hint in _HINTS.items() if word in problem), "")
        raise InputError(f"{problem}. {hint}".strip()) from None


def _plain(value: Any) -> Any:
    """Python programs pass numpy's numbers, and tables by face whose keys are numbers."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(each) for key, each in value.items()}
    return [*map(_plain, value)] if isinstance(value, list | tuple) else value


def keys_of(kind: type[Section], table: str | None = None) -> tuple[str, ...]:
    """The keys of a kind's file, or of one of its tables."""
    if table:
        kind = next(each.type for each in msgspec.structs.fields(kind) if each.name == table)
    return kind.__struct_fields__


def probability(name: str, value: float | None) -> float:
    """A threshold that must be there, strictly between 0 and 1."""
    if value is None:
        raise InputError(f"stop.{name} is missing. Give p1 and p2, or alpha and beta.")
    if not 0 < value < 1:
        raise InputError(f"stop.{name} is {value:g}; it must be above 0 and below 1.")
    return value


def duration(name: str, value: str | float) -> float:
    """In seconds."""
    match = re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]+)?) ?([smhd]?)", str(value).strip())
    if not match or not float(match[1]):
        raise InputError(f"{name} is {shown(value)}; give a time such as 90s, 15m, 12h or 30d.")
    return float(match[1]) * _SECONDS[match[2]]


def arms_in(arms: Sequence[Label]) -> Labels:
    if not 2 <= len(arms) <= MAX_ARMS:
        example = '["baseline", "canary"]'
        raise InputError(f"arms: give from 2 to {MAX_ARMS}, the baseline first, such as {example}.")
    return Labels("arms", arms)


def logit(probability: float) -> float:
    return math.log(probability) - math.log1p(-probability)


def error_rates(alpha: float | None, beta: float | None) -> tuple[float, float]:
    alpha, beta = probability("alpha", alpha), probability("beta", beta)
    if alpha + beta >= 1:
        raise InputError(f"stop.alpha + stop.beta is {alpha + beta:g}; it must be below 1.")
    return alpha, beta


def number(setting: str, value: object) -> float:
    """Written as a number or as a fraction."""
    try:
        if isinstance(value, str) and "/" in value:
            value = Fraction(value.replace(" ", ""))
        if math.isfinite(result := float(value)):  # type: ignore[arg-type]
            return result
    except (TypeError, ValueError, ArithmeticError):
        pass
    raise InputError(f"{setting}: {shown(value)} is not a number.")


def chance(setting: str, value: object) -> float:
    result = number(setting, value)
    if not 0 <= result <= 1.001 or 0 < result < 1e-300:
        raise InputError(f"{setting}: {result:g} is not a probability, from 0 to 1.")
    return result


def in_order(setting: str, entries: object, faces: Labels) -> Any:
    """A table by face, as a list in the order of the faces. Anything else stays as it is."""
    if not isinstance(entries, Mapping):
        return entries
    by_place: dict[int, object] = {}
    for face, entry in entries.items():
        if (place := faces.find(face)) is None or place in by_place:
            wrong = f"is not a face ({faces})" if place is None else "is there twice"
            raise InputError(f"{setting}: {shown(face)} {wrong}.")
        by_place[place] = entry
    if missing := [shown(name) for place, name in enumerate(faces.names) if place not in by_place]:
        raise InputError(f"{setting} lacks {listed(missing)}.")
    return [by_place[place] for place in range(len(faces))]


def distribution(setting: str, entries: object, size: int) -> Floats:
    """`size` probabilities that sum to 1, from a list or the word "uniform"."""
    if entries == "uniform":
        return np.full(size, 1 / size)
    if isinstance(entries, str) or not isinstance(entries, Sequence):
        raise InputError(f'{setting} must be a list of probabilities, or "uniform".')
    if len(entries) != size:
        raise InputError(f"{setting} has {len(entries)} entries; it needs {size}.")
    values: Floats = np.array([chance(setting, entry) for entry in entries])
    total = float(values.sum())
    if abs(total - 1) > 0.001 + 1e-12:
        raise InputError(f"{setting} sums to {total:g}; it must sum to 1.")
    return values / total


def pmf_of(table: str, pmf: object, weights: object, faces: Labels) -> Floats:
    """From whichever of the two a table gives. `table` ends in a dot, unless it is the top one."""
    if (pmf is None) == (weights is None):
        raise InputError(f"give {table}pmf or {table}weights{', not both' * (pmf is not None)}.")
    if weights is None:
        return distribution(f"{table}pmf", in_order(f"{table}pmf", pmf, faces), len(faces))
    setting = f"{table}weights"
    sizes = [number(setting, each) for each in in_order(setting, weights, faces)]
    if min(sizes, default=0) < 0 or not 0 < sum(sizes) < math.inf:
        raise InputError(f"{setting} must be 0 or more, and not all 0.")
    return distribution(setting, np.divide(sizes, sum(sizes)).tolist(), len(faces))


def pmfs_of(hypotheses: dict[str, Hypothesis], faces: Labels) -> Floats:
    named = hypotheses.items()
    return np.array([pmf_of(f"hypotheses.{k}.", v.pmf, v.weights, faces) for k, v in named])


def priors(hypotheses: dict[str, Hypothesis]) -> Floats:
    """The hypotheses' priors. Those that give none share evenly what the others leave."""
    given = {
        name: chance(f"hypotheses.{name}.prior", hypothesis.prior)
        for name, hypothesis in hypotheses.items()
        if hypothesis.prior is not None
    }
    share = max(0.0, 1 - sum(given.values())) / max(1, len(hypotheses) - len(given))
    values = [given.get(name, share) for name in hypotheses]
    for name, value in zip(hypotheses, values, strict=True):
        if value == 0:
            raise InputError(f"hypotheses.{name}.prior is 0, so no throw could ever support it.")
    return distribution("hypotheses.*.prior", values, len(values))
