"""Throws in arrays, checked and shared out among the tables of their dice."""

from collections.abc import Iterator, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from deciban.errors import InputError, shown
from deciban.inference.arrays import Ints, as_index
from deciban.inference.compiler import Compiled
from deciban.inference.models.model import Model
from deciban.protocol.checks import exposure_in
from deciban.protocol.commands import Bulk, Numbers
from deciban.tracking.roster import Roster
from deciban.tracking.table import DiceTable

CACHE = 2**20
SLICE = 2**18


class Part(NamedTuple):
    """The throws of one table among some in bulk."""

    table: DiceTable
    rows: Ints
    symbols: Ints
    places: Ints | None
    """Among them all, unless these are all."""
    numbers: Numbers | None = None


def parts_of(bulk: Bulk, roster: Roster) -> tuple[Sequence[str], list[Part]]:
    """With the dice that are thrown. If any throw is wrong, raises InputError and begins none."""
    names, models, dice, faces, numbers = bulk
    if dice.ndim != 1 or dice.shape != faces.shape:
        raise InputError("`dice` and `faces` must be flat arrays of the same length.")
    if not dice.size:
        return [], []
    _check_places("dice", dice, len(names))
    is_thrown = np.zeros(len(names), bool)
    for some in np.split(dice, [20 * len(names)]):
        if not is_thrown.all():  # The first throws often show that.
            is_thrown[some] = True
    if not is_thrown.all():  # A die that is only named is left alone.
        names, models = list(compress(names, is_thrown)), list(compress(models, is_thrown))
        dice = (is_thrown.cumsum() - 1).take(dice)
    named = {model: roster.table_for(None, model) for model in dict.fromkeys(models)}
    tables = list(map(named.__getitem__, models))
    # A face's place means nothing under another model, so a die's own does not stand in.
    for name, model, table in zip(names, models, tables, strict=True):
        if die := roster.dice.get(name):
            die.tail = die.base = None
            own = die.table if die.begun else roster.table_for(die, model)
            if own is not table:
                raise InputError(
                    f"die {shown(name)} follows {own.model.name}, not {table.model.name}."
                )
    kinds = {table: kind for kind, table in enumerate(dict.fromkeys(tables))}
    places: dict[DiceTable, Ints | None] = dict.fromkeys(kinds)
    if len(kinds) > 1:
        by_throw = np.array([kinds[table] for table in tables]).take(dice)
        places = {table: np.flatnonzero(by_throw == kind) for table, kind in kinds.items()}
    shown_by = {table: faces if own is None else faces[own] for table, own in places.items()}
    for table, symbols in shown_by.items():
        if table.model.takes_numbers != (numbers is not None):
            way = (
                "numbers: use `measure_arrays`" if numbers is None else "faces: use `throw_arrays`"
            )
            raise InputError(f"{table.model.name} takes {way}.")
        _check_places("faces", symbols, table.model.rule.sample.symbols)
        for place in table.model.rule.sample.impossible:
            if place in symbols:
                table.model.symbol(table.model.faces.names[place])
    rows = np.array(roster.begin_all(names, tables), np.int64).take(dice, mode="clip")
    return names, [
        Part(table, rows, faces, None, numbers)
        if own is None
        else Part(table, rows[own], shown_by[table], own, numbers and numbers.at(own))
        for table, own in places.items()
        if shown_by[table].size
    ]


def flat(what: str, values: ArrayLike) -> Ints:
    if np.ma.is_masked(values):
        raise InputError(f"`{what}` has masked entries. Leave those throws out.")
    try:
        return np.asarray(values)
    except ValueError:
        raise InputError(f"`{what}` must be a flat array.") from None


def symbols_in(model: Model, faces: ArrayLike, arms: ArrayLike | None) -> Ints:
    """From places among a model's faces and arms."""
    places = flat("faces", faces)
    if arms is None or model.arms is None:
        model.first_symbol(arms if arms is None else "given")  # Refuses one without the other.
        return places
    if (sides := flat("arms", arms)).shape != places.shape:
        raise InputError("`arms` and `faces` must be flat arrays of the same length.")
    if places.size:
        _check_places("faces", places, len(model.faces))
        _check_places("arms", sides, len(model.arms))
    symbols: Ints = sides.astype(np.int64) * len(model.faces) + places
    return symbols


def checked_numbers(model: Model, values: ArrayLike, exposures: ArrayLike | None) -> Numbers:
    given = flat("values", values), flat("exposures", () if exposures is None else exposures)
    if any(each.dtype.kind not in "iuf" or each.ndim != 1 for each in given):
        raise InputError("`values` and `exposures` must be flat arrays of numbers.")
    numbers = Numbers(*(np.require(each, float, ["C", "W"]) for each in given))
    if exposures is not None and len(numbers.exposures) != len(numbers.values):
        raise InputError("`values` and `exposures` must be flat arrays of the same length.")
    for array, check in zip(numbers, (model.number, exposure_in), strict=True):
        for place in (array.argmin(), array.argmax()) if array.size else ():  # Or the first NaN.
            try:
                check(array.item(place))
            except InputError as error:
                raise InputError(f"at place {place:,}: {error} None was taken.") from None
    return numbers


def _check_places(what: str, values: Ints, size: int) -> None:
    is_whole = values.dtype.kind in "iu"
    if not is_whole or values.min(initial=0) < 0 or values.max(initial=0) >= size:
        raise InputError(f"`{what}` must hold places from 0 to {size - 1}.")


def slices_of(part: Part) -> Iterator[tuple[int, Part]]:
    """Each with its start. A slice's arrays stay in the processor's cache while it is sorted."""
    size = max(SLICE, 24 * len(part.table.records))
    for start in range(0, len(part.rows), size):
        own = slice(start, start + size)
        numbers = part.numbers and part.numbers.at(own)
        yield start, Part(part.table, part.rows[own], part.symbols[own], None, numbers)


def is_worth_sorting(part: Part) -> bool:
    """Many throws go faster die by die: each record is then fetched from memory once."""
    records = part.table.records
    return len(records) * records.size > CACHE and 8 * len(records) < len(part.rows)


def by_die(part: Part) -> Part:
    """In a stable order of rows."""
    counts = np.zeros(part.rows.max() + 1, np.int64)
    _count(part.rows, counts)
    symbols, former = np.empty(len(part.rows), np.uint16), np.empty(len(part.rows), np.uint32)
    unsorted = np.ascontiguousarray(part.symbols, np.uint16)
    _deal(part.rows, unsorted, counts.cumsum() - counts, symbols, former)
    numbers = part.numbers and part.numbers.at(former)
    places = former if part.places is None else part.places[former]
    return Part(part.table, np.arange(len(counts)).repeat(counts), symbols, places, numbers)


@Compiled
def _count(rows: Ints, counts: Ints) -> None:
    """`np.bincount` would first copy the rows to a wider type."""
    for row in rows:
        counts[as_index(row)] += 1


@Compiled
def _deal(rows: Ints, symbols: Ints, free: Ints, dealt: Ints, places: Ints) -> None:
    for place in range(len(rows)):
        row = as_index(rows[place])
        at = as_index(free[row])
        dealt[at], places[at] = symbols[place], place
        free[row] += 1
