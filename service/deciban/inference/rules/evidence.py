"""Evidence other than throws: a float test, a weighing, an inspector's note.

Tables are independent given the hypothesis (naive Bayes). Kinds that depend on each other share
one joint table, and a reading that lacks some of them sums the table over what is missing.

>>> table = {"values": {"a": [0, 1], "b": [0, 1]}, "fair": [[0.5, 0.25], [0.125, 0.125]]}
>>> evidence = Evidence({"both": table}, ["fair"])
>>> evidence.likelihoods[0, evidence.find({"a": 0})]
array([0.75])
"""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from deciban.errors import InputError, shown
from deciban.inference.arrays import Floats, Ints
from deciban.inference.definition import distribution
from deciban.inference.labels import Labels

MAX_READINGS = 1_000


class Evidence:
    """Every reading that a model's tables allow, numbered, with its likelihoods."""

    def __init__(
        self, tables: Mapping[str, Mapping[str, Any]] | None = None, hypotheses: Sequence[str] = ()
    ) -> None:
        self.readings: list[dict[str, str]] = []
        self._tables: list[dict[str, Labels]] = []
        self._values: dict[str, Labels] = {}
        self.likelihoods: Floats = np.empty((len(hypotheses), 0))
        for name, table in (tables or {}).items():
            self._add(name, table, hypotheses)

    def find(self, reading: Mapping[str, object]) -> list[int]:
        """The numbers of a reading's parts, one for each table that it touches."""
        named = dict(self._name(kind, value) for kind, value in reading.items())
        if not named:
            raise InputError("the evidence is empty.")
        parts = ({kind: named[kind] for kind in table if kind in named} for table in self._tables)
        found = [self.readings.index(part) for part in parts if part]
        if not self.likelihoods[:, found].all(axis=1).any():
            raise InputError(f"every hypothesis forbids the evidence {shown(named)}.")
        return found

    def joined(self, parts: Sequence[int]) -> dict[str, str]:
        """The reading that `find` gave these numbers for."""
        return {kind: value for part in parts for kind, value in self.readings[part].items()}

    def by_kind(self, counts: Ints) -> dict[str, dict[str, int]]:
        """How often each value has been read, from the counts of the readings."""
        found: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for place in np.flatnonzero(counts).tolist():
            for kind, value in self.readings[place].items():
                found[kind][value] += int(counts[place])
        return {kind: dict(values) for kind, values in found.items()}

    def _name(self, kind: str, value: object) -> tuple[str, str]:
        values = self._values.get(kind)
        if values is None:
            known = ", ".join(self._values) or "it has none"
            raise InputError(f"{shown(kind)} is not a kind of evidence in the model ({known}).")
        place = values.find(value)
        if place is None:
            raise InputError(f"{shown(value)} is not a value of {kind} ({values}).")
        return kind, values.names[place]

    def _add(self, name: str, table: Mapping[str, Any], hypotheses: Sequence[str]) -> None:
        setting = f"evidence.{name}"
        if "values" in hypotheses:
            raise InputError(f"{setting} needs the key `values` itself. Rename that hypothesis.")
        if unknown := sorted(table.keys() - {"values", *hypotheses}):
            raise InputError(f"{setting}.{unknown[0]} is neither `values` nor a hypothesis.")
        kinds = self._kinds(name, table.get("values"))
        shape = [len(values) for values in kinds.values()]
        if len(self.readings) + math.prod(size + 1 for size in shape) - 1 > MAX_READINGS:
            raise InputError(f"{setting}: a model is limited to {MAX_READINGS:,} readings.")
        joint = np.array(
            [_joint(f"{setting}.{each}", table.get(each), shape) for each in hypotheses]
        )
        columns = []
        for places in itertools.product(*([*range(size), None] for size in shape)):
            read = {
                kind: values.names[place]
                for (kind, values), place in zip(kinds.items(), places, strict=True)
                if place is not None
            }
            if read:
                cells = joint[:, *(slice(None) if place is None else place for place in places)]
                columns.append(cells.reshape(len(hypotheses), -1).sum(axis=1))
                self.readings.append(read)
        self.likelihoods = np.column_stack([self.likelihoods, *columns])
        self._tables.append(kinds)

    def _kinds(self, name: str, values: object) -> dict[str, Labels]:
        setting = f"evidence.{name}.values"
        kinds = {}
        for kind, labels in (
            values if values and isinstance(values, dict) else {name: values}
        ).items():
            if not isinstance(labels, list) or len(labels) < 2:
                raise InputError(f"{setting} must list two or more values for {kind}.")
            if kind in self._values:
                raise InputError(f"{setting}: {kind} is in another table too.")
            kinds[kind] = self._values[kind] = Labels(setting, labels)
        return kinds


def _joint(setting: str, cells: object, shape: list[int]) -> Floats:
    """One hypothesis's table, from lists nested in the order of the kinds."""
    if cells == "uniform":
        return distribution(setting, cells, math.prod(shape)).reshape(shape)
    level: list[Any] = [cells]
    for size in shape:
        if not all(isinstance(row, list) and len(row) == size for row in level):
            wanted = " by ".join(map(str, shape))
            raise InputError(f"{setting} must hold {wanted} probabilities, one for each value.")
        level = [cell for row in level for cell in row]
    return distribution(setting, level, len(level)).reshape(shape)
