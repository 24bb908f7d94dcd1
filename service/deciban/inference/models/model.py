"""A model: a name, the faces, and the rule that judges throws of them."""

import copy
import hashlib
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Self

import msgspec
import numpy as np

from deciban.errors import InputError, shown
from deciban.inference.arrays import NEVER, Field, State
from deciban.inference.definition import Label, Section, duration, keys_of, parsed
from deciban.inference.driver import Rounds
from deciban.inference.labels import MAX_NUMBER, AnyNumber, Labels, measurement
from deciban.inference.models.presets import NAMES, PRESETS, preset_name
from deciban.inference.rules import rule_of, usual_kind
from deciban.inference.rules.base import FaceRule, Rule
from deciban.inference.rules.many_arms import ManyArms, pairs_in
from deciban.inference.rules.numbers import NumberRule
from deciban.inference.watches.alerts import Alerts, alerts_on
from deciban.inference.watches.base import WatchTable
from deciban.words import listed

MAX_FACES = 1_000
USUAL_PERIOD = 60.0

_PLAIN = {int, str}
Overrides = Mapping[str, Any]

PAIRS = ({"p1", "p2"}, {"alpha", "beta"})


class _Shared(Section, frozen=True):
    """The keys that every kind of model has."""

    limits: list[float] = []
    period: str | float | None = None
    noun: Annotated[str, msgspec.Meta(min_length=1, max_length=30)] | None = None
    watch: WatchTable = WatchTable()


SHARED_KEYS = ("kind", *keys_of(_Shared))


class Model:
    """A checked definition, ready to judge throws. One with a `digest` is a stored one."""

    def __init__(self, name: str, document: Mapping[str, Any], digest: str | None = None) -> None:
        if not isinstance(document, Mapping):
            raise InputError(f"a model is a set of tables, not {shown(document)}.")
        kind = rule_of(document)
        shared = parsed({k: document[k] for k in keys_of(_Shared) if k in document}, _Shared)
        own = _with_faces({k: v for k, v in document.items() if k not in SHARED_KEYS})
        definition = parsed(own, kind.Definition)
        faces, aliases = getattr(definition, "faces", None), getattr(definition, "aliases", {})
        self.name, self.faces = name, _faces_of(faces, aliases, shared.limits)
        self.min_throws: int = definition.stop.min_throws
        self.max_throws: int = definition.stop.max_throws or NEVER
        if self.min_throws > self.max_throws:
            raise InputError("stop.min_throws is above stop.max_throws.")
        self.repeat: bool = definition.stop.repeat
        self.watch: WatchTable = shared.watch
        self.is_watched = "changed" in self.watch.alerts and not self.repeat

        self.pairs = [Model(name, each) for each in pairs_in(document, definition)]
        """With more than two arms: a model of the first with each later one."""
        self.rule: Rule = (
            ManyArms(definition, self.faces, [each.rule for each in self.pairs])
            if self.pairs
            else kind(definition, self.faces)
        )
        rule = self.rule
        self.takes_numbers = rule.sample.is_numbers
        self.bounds, self.verdicts = rule.bounds, rule.verdicts
        self.arms, self.healthy = rule.sample.arms, rule.scenarios[0].pmf
        is_a_die = preset_name(name) or self.verdicts.cleared == "fair"
        self.noun = shared.noun or ("die" if is_a_die else "check")
        """What people call the thing that it judges."""
        self.period = USUAL_PERIOD if self.arms else None
        """In seconds, if timed counts are summed by period."""
        if shared.period is not None:
            self.period = duration("period", shared.period)
            if not rule.has_periods or self.period < 0.001:
                raise InputError("period is a millisecond or more, and for fit, mean or compare.")
        self.possible = ~np.isin(np.arange(len(self.faces)), rule.sample.impossible)
        """By face: whether a throw may show it."""
        # A target for the average of two faces says how often each comes up.
        if shared.limits and (rule.scenarios[0].stated or len(self.healthy) == 2):
            self.faces.favour(self.healthy.tolist())

        self.definition: dict[str, Any] = msgspec.to_builtins(definition) | msgspec.to_builtins(
            shared
        )
        """Its tables, in one spelling."""
        self.definition["stop"] |= self.rule.spelled_out
        if document.get("kind", usual_kind(document)) != usual_kind(document):
            self.definition["kind"] = document["kind"]
        text = msgspec.json.encode([name, self.definition])
        self.digest = digest or hashlib.sha256(text).hexdigest()[:16]
        self._symbols: dict[object, int] = {
            face: place
            for face in (*(faces or ()), *self.faces.names, *aliases)
            if type(face) in _PLAIN
            and (place := self.faces.find(face)) is not None
            and self.possible[place]
        }

    def __repr__(self) -> str:
        return f"<Model {self.name} {self.digest}>"

    @classmethod
    def load(
        cls, source: str | PathLike[str], overrides: Overrides | None = None, **stop: Any
    ) -> Self:
        """A preset, or a TOML file named by its stem.

        `overrides` replace any keys, such as "stop.max_throws"; keywords, those of `[stop]`.
        """
        preset = preset_name(source) if isinstance(source, str) else None
        try:
            document = PRESETS[preset] if preset else _read(Path(source))
            changes = {**(overrides or {}), **overrides_from(**stop)}
            return cls(preset or Path(source).stem, overridden(document, changes))
        except InputError as error:
            raise InputError(f"model {source}: {error}") from None

    @classmethod
    def from_dict(cls, name: str, document: Mapping[str, Any]) -> Self:
        """A model from the same tables that a file would hold."""
        return cls(name, document)

    @property
    def prior_log_odds(self) -> float:
        """The `log_odds` of a die that has not been thrown."""
        return round(self.bounds.start, 6)

    @property
    def fields(self) -> list[Field]:
        """What `rounds` needs in each die's record."""
        counts = Field("counts", shape=(self.rule.sample.width,))
        return [Field("ending"), Field("throws"), counts, *self.rule.fields]

    @property
    def face_rule(self) -> FaceRule:
        assert isinstance(self.rule, FaceRule)
        return self.rule

    @property
    def number_rule(self) -> NumberRule:
        """With many arms, that of the first comparison."""
        rule = (self.pairs[0] if self.pairs else self).rule
        assert isinstance(rule, NumberRule)
        return rule

    def rounds(self, state: State) -> Rounds:
        sample = self.rule.sample
        return Rounds(
            test=self.face_rule.test(state),
            endings=state["ending"],
            throws=state["throws"],
            counts=state["counts"],
            is_decisive=np.isin(np.arange(sample.width), sample.decisive),
            symbols=sample.symbols,
            min_throws=self.min_throws,
            max_throws=self.max_throws,
            decides_at_max=self.bounds.decides_at_max,
        )

    def alerts(self, state: State) -> Alerts:
        likeliest = self.rule.sample.likeliest
        if likeliest is None:
            likeliest = np.max([each.pmf for each in self.rule.scenarios], axis=0)
        # Arms may come in any pattern.
        wanted = [each for each in self.watch.alerts if each != "dependent" or not self.arms]
        return alerts_on(state, self.healthy, likeliest, wanted)

    def symbol(self, face: object) -> int:
        """A face's place in `faces`, however it is spelled, or the place of a measurement."""
        place = self.faces.find(face)
        if self.takes_numbers:
            self.number(face)
        if place is None:
            plain = isinstance(face, str) and len(face) < 20 and face.isascii() and face.isdigit()
            value = face if plain else shown(face)
            raise InputError(f"{value} is not a face of {self.name} ({self.faces}).")
        if not self.possible[place]:
            raise InputError(f"every hypothesis of {self.name} forbids the face {shown(face)}.")
        return place

    def symbols(self, faces: Sequence[object], arm: object = None) -> list[int]:
        """`symbol` of each face, counted on from the arm's first."""
        if len(faces) == 1 and (symbol := self.plain_symbol(faces[0], arm)) is not None:
            return [symbol]
        if (arm is not None or self.arms) and faces and (first := self.first_symbol(arm)):
            return [first + self.symbol(face) for face in faces]
        if len(faces) > 1 and _PLAIN.issuperset(
            map(type, faces)
        ):  # True equals 1, but is another face.
            try:
                return [*itemgetter(*faces)(self._symbols)]
            except KeyError:
                pass
        return [self.symbol(face) for face in faces]

    def plain_symbol(self, face: object, arm: object) -> int | None:
        """If the face and the arm are right, and the face is spelled as the model has it."""
        place = self._symbols.get(face) if type(face) in _PLAIN else None
        if place is None or self.arms is None:
            return place if arm is None else None
        own = self.arms.find(arm)
        return None if own is None else own * len(self.faces) + place

    def number(self, value: object) -> float:
        """For a model that takes numbers."""
        if (number := measurement(value)) is None:
            raise InputError(f"{shown(value)} is not a finite number, which {self.name} takes.")
        if abs(number) > MAX_NUMBER:
            raise InputError(f"{shown(value)} is past the limit of 1e100.")
        if number < 0 and "quantiles" in self.definition:
            raise InputError(f"{shown(value)} is negative, and {self.name} compares quantiles.")
        return float(number)

    def numbers(self, values: Sequence[Any]) -> list[float]:
        """`number` of each."""
        least = 0 if "quantiles" in self.definition else -MAX_NUMBER
        return [
            each if type(each) is float and least <= each <= MAX_NUMBER else self.number(each)
            for each in values
        ]

    def first_symbol(self, arm: object) -> int:
        """An arm is refused by a model that has none, which would mix the arms' throws."""
        arms = self.arms
        if arms is None and arm is not None:
            raise InputError(
                f"{self.name} has no arms. Leave out `arm`, or use a model of the kind compare."
            )
        if arms is None:
            return 0
        if (place := arms.find(arm)) is None:
            wrong = "`arm` is missing" if arm is None else f"{shown(arm)} is not an arm"
            raise InputError(f"{wrong}. The arms of {self.name} are {listed(arms.names)}.")
        return place * len(self.faces)

    def place_of(self, arm: object) -> int:
        """An arm's, or 0 if the model has none."""
        return self.first_symbol(arm) // len(self.faces)

    def tally(self, counts: Mapping[Any, int], arm: object = None) -> list[int]:
        """By symbol: the counts of all of a face's spellings."""
        tally, first = [0] * self.rule.sample.symbols, self.first_symbol(arm)
        for face, count in counts.items():
            if type(face) is str and face in self._symbols:
                tally[first + self._symbols[face]] += count
            elif count or self.faces.find(face) is None:
                tally[first + self.symbol(face)] += count
        return tally


def _faces_of(faces: list[Label] | None, aliases: dict[str, Label], limits: list[float]) -> Labels:
    if faces is None and limits:
        raise InputError(
            "limits go between faces. Give `faces`, or leave them out to take numbers."
        )
    if faces is None:
        return AnyNumber()
    if not 2 <= len(faces) <= MAX_FACES:
        raise InputError(f"faces: a model has from 2 faces to the limit of {MAX_FACES:,}.")
    return Labels("faces", faces, aliases, limits)


def _with_faces(document: dict[str, Any]) -> dict[str, Any]:
    """A first hypothesis that is a table by face may stand for `faces`."""
    match [*document["hypotheses"].values()] if type(document.get("hypotheses")) is dict else []:
        case [{"weights": dict(table)} | {"pmf": dict(table)}, *_]:
            return {"faces": list(table), **document}
    return document


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise InputError(f"it is neither a file nor a preset ({NAMES}).") from None
    except IsADirectoryError:
        raise InputError("it is a folder, and this takes one model. Name a file in it.") from None
    except OSError as error:
        raise InputError(f"the file cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"the file is not TOML in UTF-8: {error}. Words and fractions need quotes."
        ) from None


def overrides_from(set: Iterable[str] = (), **stop: object) -> dict[str, Any]:
    """From `KEY=VALUE`s, and from keys of `[stop]`. A value is TOML, or else a word."""
    overrides: dict[str, Any] = {
        f"stop.{key}": value for key, value in stop.items() if value is not None
    }
    for setting in set:
        key, _, text = (part.strip() for part in setting.partition("="))
        if not (key and text):
            raise InputError(
                f"--set {shown(setting)} must be KEY=VALUE, as in stop.max_throws=200."
            )
        if key in overrides:
            raise InputError(f"{key} is overridden twice.")
        try:
            overrides[key] = tomllib.loads(f"value = {text}")["value"]
        except (ValueError, RecursionError):
            overrides[key] = text
        if key == "stop" and isinstance(overrides[key], dict):
            overrides |= overrides_from(**overrides.pop(key))
    return overrides


def overridden(document: Mapping[str, Any], overrides: Overrides) -> dict[str, Any]:
    """One pair of thresholds displaces the other."""
    changed = copy.deepcopy(dict(document))
    for given, displaced in (PAIRS, PAIRS[::-1]):
        if isinstance(changed.get("stop"), dict) and any(f"stop.{k}" in overrides for k in given):
            changed["stop"] = {k: v for k, v in changed["stop"].items() if k not in displaced}
    for key, value in overrides.items():
        *tables, last = key.split(".")
        place = changed
        for table in tables:
            place = place.setdefault(table, {})
            if not isinstance(place, dict):
                raise InputError(f"{key} cannot be set: {table} is not a table.")
        place[last] = value
    return changed
