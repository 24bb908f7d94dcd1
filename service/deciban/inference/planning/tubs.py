"""What it costs to find the one loaded die in a tub, under each strategy of `Search`.

A die's throws do not depend on when it is picked up. So each die's whole round is simulated
first, and both strategies then search the very same tubs, which makes their comparison sharp.
"""

import msgspec
import numpy as np

from deciban.errors import InputError
from deciban.inference.arrays import Floats, Ints
from deciban.inference.driver import OPEN
from deciban.inference.models.model import Model
from deciban.inference.planning.search import STRATEGIES, Search, Strategy
from deciban.inference.planning.simulation import (
    Interval,
    Played,
    faulty_kinds,
    least_work,
    mean_interval,
    play,
    pmfs_in,
    rate_interval,
)
from deciban.inference.rules.base import Scenario

MAX_DICE = 100_000
FEWEST_TUBS = 10
BUDGET = 65e6
BATCH = 2e6
"""The work whose throws are held in memory at once."""

NONE = -1


class TubCost(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One search, until a die is accepted or all are used up. It does not start new rounds."""

    failure: float
    """How often it does not end on the loaded die: `wrong` and `missed` together."""
    wrong: float
    """How often it accepts a fair die."""
    missed: float
    """How often it uses up the tub."""
    mean_throws: float
    mean_pickups: float
    exact: bool
    tubs: int | None = None
    intervals: dict[str, Interval] | None = None
    """If simulated: 95% intervals for `failure` and `mean_throws`."""


def simulate_tubs(
    model: Model,
    dice: int = 100,
    tubs: int = 1_000,
    *,
    seed: int | None = 0,
    loaded: Floats | None = None,
) -> dict[Strategy, TubCost]:
    """Search tubs that hold one loaded die at a random place: fewer, if they are slow to simulate.

    That die follows the pmf `loaded`; or else is one of the rule's faulty dice.

    >>> costs = simulate_tubs(Model.load("tub"), dice=100, tubs=200)
    >>> costs["suspect"].mean_throws < 0.6 * costs["serial"].mean_throws
    True
    """
    if not 1 <= dice <= MAX_DICE:
        raise InputError(f"a simulated tub holds from 1 die to the limit of {MAX_DICE:,}.")
    if tubs < 1:
        raise InputError("give one tub or more to simulate.")
    share = BUDGET / min(tubs, FEWEST_TUBS)
    if dice * least_work(model) > share:
        raise _too_slow(model, dice)
    random = np.random.default_rng(seed)
    kinds = (
        model.rule.scenarios if loaded is None else [model.rule.scenarios[0], Scenario("", loaded)]
    )
    names = [str(place) for place in range(dice)]
    searches = {each: Search(names, each, start=model.prior_log_odds) for each in STRATEGIES}
    found: dict[Strategy, list[Ints]] = {each: [] for each in STRATEGIES}
    places: list[int] = []

    size, work = 1, 0.0
    while size > 0:
        truths = np.zeros((size, dice), np.int64)
        hidden = random.integers(dice, size=size)
        truths[np.arange(size), hidden] = faulty_kinds(kinds, size, random)
        budget = BUDGET if places else share
        rounds = play(model, pmfs_in(kinds), truths.ravel(), random, budget=budget, trace=True)
        if (rounds.endings == OPEN).any():
            raise _too_slow(model, dice)
        for strategy, search in searches.items():
            found[strategy].append(search_tubs(search, rounds, dice))
        places += hidden.tolist()
        work += rounds.work
        each = work / len(places)
        size = int(
            min(tubs - len(places), (BUDGET - work) / each, 1 + BATCH / each, 9 * len(places))
        )
    return {each: _cost(np.array(places), *np.vstack(found[each]).T) for each in STRATEGIES}


def search_tubs(search: Search, rounds: Played, dice: int) -> Ints:
    """By tub of traced rounds: the accepted die's place or NONE, the throws, and the pick-ups.

    The search's dice are named by their places.
    """
    log_odds, ends = rounds.log_odds.data, rounds.throws.cumsum()
    results = []
    for first in range(0, len(ends), dice):
        tub = slice(first, first + dice)
        cursors, lasts = (ends[tub] - rounds.throws[tub]).tolist(), (ends[tub] - 1).tolist()
        throws = pickups = 0
        search.restart()
        while die := search.next_die():
            place, floor = int(die), search.floor
            at, last = cursors[place], lasts[place]
            if floor == -np.inf:
                at = last
            while at < last and log_odds[at] > floor:
                at += 1
            ending = "open"
            if at == last:
                ending = "accept" if rounds.endings[first + place] > 0 else "reject"
            search.update(die, log_odds[at], ending)
            throws, pickups = throws + at + 1 - cursors[place], pickups + 1
            cursors[place] = at + 1
        results.append((int(search.accepted or NONE), throws, pickups))
    return np.array(results)


def _cost(loaded: Ints, accepted: Ints, throws: Ints, pickups: Ints) -> TubCost:
    failed, missed = accepted != loaded, accepted == NONE
    return TubCost(
        failure=float(failed.mean()),
        wrong=float((failed & ~missed).mean()),
        missed=float(missed.mean()),
        mean_throws=float(throws.mean()),
        mean_pickups=float(pickups.mean()),
        exact=False,
        tubs=len(loaded),
        intervals={"failure": rate_interval(failed), "mean_throws": mean_interval(throws)},
    )


def _too_slow(model: Model, dice: int) -> InputError:
    return InputError(
        f"a tub of {dice:,} dice takes too many throws to simulate with {model.name}. "
        "Try fewer dice, or set stop.max_throws."
    )
