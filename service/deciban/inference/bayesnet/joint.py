"""Inference by enumeration: multiply the tables, keep what is given, and sum out the rest.

One table is a joint distribution. A prior and conditional tables multiply into one, by the chain
rule of a Bayesian network.

>>> ill = Factor("ill", ("ill",), {("yes",): 0.1, ("no",): 0.9})
>>> rows = {("yes", "+"): 0.9, ("yes", "-"): 0.1, ("no", "+"): 0.1, ("no", "-"): 0.9}
>>> joint = Joint([ill, Factor("test", ("ill", "test"), rows)])
>>> joint.probability([("ill", "yes")], given=[("test", "+")])
0.5
"""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from deciban.errors import InputError, shown
from deciban.inference.arrays import Floats
from deciban.inference.labels import Labels, spelling

MAX_CELLS = 10_000_000
MAX_VARIABLES = 50
CLOSE = 1e-6
"""Independence allows each probability to be off by this share of itself."""

Facts = Sequence[tuple[str, str]]
"""Variables, each with a value."""

_einsum: Callable[..., Floats] = np.einsum  # numpy's types lack the form with numbered axes.


@dataclass(frozen=True)
class Factor:
    """A probability for each row of values. A row that is left out has probability 0."""

    name: str
    variables: tuple[str, ...]
    rows: Mapping[tuple[str, ...], float]


class Joint:
    """The product of some tables. Names and values are labels, so letter case does not matter."""

    def __init__(self, tables: Sequence[Factor]) -> None:
        names = [name for table in tables for name in table.variables]
        self._spelled = {_plain(name): name for name in reversed(names)}
        self._variables = _labels([self._spelled[_plain(name)] for name in names])
        seen: list[list[str]] = [[] for _ in self._variables.names]
        for table in tables:
            for name, column in zip(table.variables, zip(*table.rows, strict=True), strict=True):
                seen[self._axis(name)] += dict.fromkeys(column)
        self._values = [_labels(values) for values in seen]
        self._axes = list(range(len(seen)))
        self._check_size()

        product: Floats = np.ones(())
        axes: list[int] = []
        for table in tables:
            own = [self._axis(name) for name in table.variables]
            both = sorted({*axes, *own})
            product, axes = _einsum(product, axes, self._array(table, own), own, both), both
        if abs((total := product.sum()) - 1) > 0.001 + 1e-12:
            raise InputError(_wrong_sum(tables, total))
        self._cells: Floats = product / total

    def probability(self, facts: Facts, given: Facts = ()) -> float:
        """The probability that all of `facts` hold."""
        return float(self._where(self._conditioned(given), facts).sum())

    def distribution(self, names: Sequence[str], given: Facts = ()) -> dict[tuple[str, ...], float]:
        """The probability of each combination of these variables' values."""
        axes = self._distinct(names)
        chances = _einsum(self._conditioned(given), self._axes, axes).ravel().tolist()
        combinations = itertools.product(*(self._values[axis].names for axis in axes))
        return dict(zip(combinations, chances, strict=True))

    def size(self, names: Sequence[str]) -> int:
        """How many combinations of values these variables have."""
        return math.prod(len(self._values[axis]) for axis in self._distinct(names))

    def independent(
        self, these: Sequence[str], those: Sequence[str], known: Sequence[str], given: Facts = ()
    ) -> bool:
        """Whether `these` say nothing about `those`, whatever the values of the `known`."""
        axes = self._distinct([*known, *these, *those])
        cells = _einsum(self._conditioned(given), self._axes, axes)
        cells = cells.reshape(self.size(known), self.size(these), self.size(those))
        totals = cells.sum(axis=(1, 2), keepdims=True)
        cells = cells / np.where(totals > 0, totals, 1)
        apart = cells.sum(axis=2, keepdims=True) * cells.sum(axis=1, keepdims=True)
        return bool(np.allclose(cells, apart, rtol=CLOSE, atol=0))

    def _conditioned(self, given: Facts) -> Floats:
        cells = self._where(self._cells, given)
        if not (total := cells.sum()):
            facts = ", ".join(f"{name}={value}" for name, value in given)
            raise InputError(
                f"the condition {shown(facts)} is impossible: the tables give it probability 0. "
                "Check its values, or leave part of it out."
            )
        conditioned: Floats = cells / total
        return conditioned

    def _where(self, cells: Floats, facts: Facts) -> Floats:
        for name, value in facts:
            axis = self._axis(name)
            values = self._values[axis]
            if (place := values.find(value)) is None:
                raise InputError(f"{shown(value)} is not a value of {name} ({values}).")
            holds = np.arange(len(values)) == place
            cells = _einsum(cells, self._axes, holds, [axis], self._axes)
        return cells

    def _axis(self, name: str) -> int:
        axis = self._variables.find(self._spelled.get(_plain(name), name))
        if axis is None:
            raise InputError(f"{shown(name)} is not a variable of the tables ({self._variables}).")
        return axis

    def _distinct(self, names: Sequence[str]) -> list[int]:
        axes = [self._axis(name) for name in names]
        for name, axis in zip(names, axes, strict=True):
            if axes.count(axis) > 1:
                raise InputError(f"the query names {shown(name)} twice. Leave one out.")
        return axes

    def _array(self, table: Factor, axes: list[int]) -> Floats:
        array = np.zeros([len(self._values[axis]) for axis in axes])
        places = []
        for axis, column in zip(axes, zip(*table.rows, strict=True), strict=True):
            found = {value: self._values[axis].find(value) for value in set(column)}
            places.append(np.array([found[value] for value in column]))
        array[tuple(places)] = list(table.rows.values())
        return array

    def _check_size(self) -> None:
        if len(self._values) > MAX_VARIABLES or math.prod(map(len, self._values)) > MAX_CELLS:
            raise InputError(
                f"the product of the tables, over {len(self._values):,} variables, is too large to "
                f"hold: the limit is {MAX_CELLS:,} cells and {MAX_VARIABLES} variables. "
                "Leave out the tables that the query does not need."
            )


def _plain(name: str) -> str:
    """`Stiff Neck` is `stiff_neck`."""
    return "_".join(name.casefold().split())


def _labels(names: Sequence[str]) -> Labels:
    """Each name once, as it was first spelled."""
    firsts: dict[str | None, str] = {}
    for name in names:
        firsts.setdefault(spelling(name), name)
    return Labels("a table", list(firsts.values()))


def _wrong_sum(tables: Sequence[Factor], total: float) -> str:
    if len(tables) == 1:
        return (
            f"{tables[0].name}: p sums to {total:g}; it must sum to 1. Check for a missing row. "
            "If this is a conditional table, add the tables of its conditions."
        )
    return (
        f"the product of the tables sums to {total:g}; it must sum to 1. Give each variable one "
        "table that sums to 1 for every value of its conditions, and spell the values alike."
    )
