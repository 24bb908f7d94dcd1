"""A model: the faces, the hypotheses about them, and when to stop."""

import hashlib
import itertools
import tomllib
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np

from deciban.errors import InputError, shown
from deciban.inference.arrays import Floats
from deciban.inference.definition import MAX_FACES, MAX_HYPOTHESES, Definition, distribution, priors
from deciban.inference.labels import Labels
from deciban.inference.models import presets
from deciban.inference.rules.evidence import Evidence
from deciban.inference.rules.fit import UnknownBias
from deciban.inference.rules.hypotheses import KnownBias

_PLAIN = {int, str}


class Model:
    """A checked definition, ready to judge throws.

    Throws and readings are turned into *symbols*: a face's place in `faces`, or a higher number
    for evidence.
    """

    def __init__(self, name: str, definition: Definition) -> None:
        if not 2 <= len(definition.faces) <= MAX_FACES:
            raise InputError(f"faces: a model has from 2 faces to the limit of {MAX_FACES:,}.")
        if not 1 <= len(definition.hypotheses) <= MAX_HYPOTHESES:
            raise InputError(f"hypotheses: a model has from 1 to the limit of {MAX_HYPOTHESES}.")
        self.name = name
        self.definition = definition
        self.repeat = definition.stop.repeat
        self.faces = Labels("faces", definition.faces, definition.aliases)
        self.hypotheses = tuple(definition.hypotheses)
        self.priors = priors(definition.hypotheses)
        self.pmfs: Floats = np.array(
            [
                distribution(f"hypotheses.{label}.pmf", hypothesis.pmf, len(self.faces))
                for label, hypothesis in definition.hypotheses.items()
            ]
        )
        self.evidence = Evidence(definition.evidence, self.hypotheses)
        self.symbol_count = len(self.faces) + 2 * len(self.evidence.readings)
        self.actions = tuple(definition.actions)
        self.utilities: Floats = np.array([self._utilities(action) for action in self.actions])
        self.rule = self._rule()
        self.digest = hashlib.sha256(msgspec.json.encode([name, definition])).hexdigest()[:16]

        possible = (self.pmfs.max(axis=0) > 0) | isinstance(self.rule, UnknownBias)
        self._impossible = set(np.flatnonzero(~possible).tolist())
        spellings = {*definition.faces, *self.faces.names, *definition.aliases}
        self._symbols: dict[object, int] = {
            face: place
            for face in spellings
            if (place := self.faces.find(face)) is not None and possible[place]
        }

    def __repr__(self) -> str:
        return f"<Model {self.name} {self.digest}>"

    @classmethod
    def load(cls, source: str | PathLike[str], **stop: Any) -> Self:
        """A preset, or a TOML file named by its stem. Keywords override the `[stop]` table."""
        preset = presets.preset_name(source) if isinstance(source, str) else None
        try:
            definition = presets.PRESETS[preset] if preset else _read(Path(source))
            changed = msgspec.structs.replace(definition, stop=definition.stop.overridden(**stop))
            return cls.from_dict(preset or Path(source).stem, msgspec.to_builtins(changed))
        except InputError as error:
            raise InputError(f"model {source}: {error}") from None

    @classmethod
    def from_dict(cls, name: str, document: Mapping[str, Any]) -> Self:
        """A model from the same tables that a file would hold."""
        return cls(name, Definition.parse(document))

    @property
    def verdicts(self) -> tuple[str, ...]:
        """What `reject` means, and then what each `accept` means."""
        return self.hypotheses if len(self.hypotheses) > 1 else (*self.hypotheses, "loaded")

    @property
    def prior_log_odds(self) -> float:
        """The `log_odds` of a die that has not been thrown."""
        others = self.priors[1:].sum()
        return round(float(np.log(others / self.priors[0])), 6) if others else 0.0

    def symbol(self, face: object) -> int:
        """A face's place in `faces`, however it is spelled."""
        place = self.faces.find(face)
        if place is None:
            plain = isinstance(face, str) and len(face) < 20 and face.isascii() and face.isdigit()
            value = face if plain else shown(face)
            raise InputError(f"{value} is not a face of {self.name} ({self.faces}).")
        if place in self._impossible:
            raise InputError(f"every hypothesis of {self.name} forbids the face {shown(face)}.")
        return place

    def symbols(self, faces: Sequence[object]) -> list[int]:
        """`symbol` of each face."""
        if _PLAIN.issuperset(map(type, faces)):  # True equals 1, but is not a face.
            try:
                return [self._symbols[face] for face in faces]
            except KeyError:
                pass
        return [self.symbol(face) for face in faces]

    def reading_symbols(self, reading: Mapping[str, object]) -> list[int]:
        """The symbols of one reading of evidence. All but the last say that more follows."""
        *parts, last = (len(self.faces) + part for part in self.evidence.find(reading))
        return [*(part + len(self.evidence.readings) for part in parts), last]

    def reading(self, symbols: Sequence[int]) -> dict[str, str]:
        """The reading that `reading_symbols` turned into these symbols."""
        readings = self.evidence.readings
        parts = (readings[(symbol - len(self.faces)) % len(readings)] for symbol in symbols)
        return {kind: value for part in parts for kind, value in part.items()}

    def _rule(self) -> KnownBias | UnknownBias:
        if len(self.hypotheses) == 1:
            if self.definition.evidence or self.actions:
                raise InputError("evidence and actions need two or more hypotheses.")
            return UnknownBias(self.pmfs[0], self.definition.stop)
        likelihoods = np.hstack([self.pmfs, self.evidence.likelihoods])
        pairs = itertools.combinations(zip(self.hypotheses, likelihoods, strict=True), 2)
        for (one, these), (other, those) in pairs:
            if np.allclose(these, those, rtol=1e-9, atol=0):
                raise InputError(
                    f"hypotheses.{one} and hypotheses.{other} are equal; "
                    "no throw could tell them apart."
                )
        return KnownBias(self.priors, self.pmfs, self.evidence.likelihoods, self.definition.stop)

    def _utilities(self, action: str) -> list[float]:
        worth = self.definition.actions[action]
        if worth.keys() != set(self.hypotheses):
            names = ", ".join(self.hypotheses)
            raise InputError(f"actions.{action} needs one utility for each hypothesis: {names}.")
        if not all(abs(value) < 1e100 for value in worth.values()):
            raise InputError(f"actions.{action}: a utility must be a finite number.")
        return [worth[hypothesis] for hypothesis in self.hypotheses]


def _read(path: Path) -> Definition:
    try:
        return Definition.parse(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except FileNotFoundError:
        raise InputError(f"it is neither a file nor a preset ({presets.NAMES}).") from None
    except OSError as error:
        raise InputError(f"the file cannot be read: {error.strerror}.") from None
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"the file is not TOML in UTF-8: {error}. Words and fractions need quotes."
        ) from None
