"""Readings that are no measurements: a wild one, such as 999999, and a sensor that sticks.

A wild value is set aside. It counts after all if it proves to be real: when the level has jumped
for good, when others of its size keep coming, or when the rest turn out to spread that far.
Quantiles set nothing aside, since their tail is what they are asked about.
"""

import math

from deciban.inference.compiler import Compiled, Inlined
from deciban.inference.numbers import gathering, sketch
from deciban.inference.numbers.state import (
    ALL,
    BLOCK,
    KEPT_ARM,
    KEPT_EXPOSURE,
    KEPT_VALUE,
    SQUARES,
    TOTAL,
    VALUES,
    WARM_UP,
    WEIGHT,
    Design,
    Die,
    Work,
)

WILD = 1_000.0
"""Standard deviations from the rest."""
VARIED = 10
"""Until the rest have changed so often, a value must also be that many times their mean away."""
LASTING = 20
"""Wild values in a row. So many of any one value are also the fewest that can be `stuck`."""
RECURRING, CLOSE_TOGETHER = 2, 1_000
LONGER = 10
"""A run that is so many times any earlier one is `stuck`."""


@Inlined
def screen(
    design: Design, die: Die, work: Work, value: float, exposure: float, arm: int
) -> tuple[bool, bool]:
    """Put a value in the open block, unless it must wait. An exposure of 0 is none. Returns
    whether it is time for a `review`, and whether the value has been set aside."""
    status = die.status
    if exposure:
        status["has_exposure"] = True
    exposure = exposure or 1.0
    if not status["has_begun"]:
        _keep(die, value, exposure, arm)
        if status["kept"] == WARM_UP:
            begin(design, die)
        return status["has_begun"], False
    if not is_wild(die, value, exposure):
        status["wild_run"][arm] = 0
    elif _sets_aside(design, die, value, exposure, arm):
        return False, True
    return gathering.admit(design, die, work, value, exposure, arm), False


@Inlined
def follow_run(die: Die, arm: int, value: float) -> bool:
    """Returns, now and then, that the arm `is_stuck`."""
    status = die.status
    if value == status["last"][arm]:
        status["runs"][arm] += 1
        return status["runs"][arm] % LONGER == 0 and is_stuck(die, arm)
    if status["runs"][arm] > status["longest_run"] and not is_stuck(die, arm):
        status["longest_run"] = status["runs"][arm]
    status["ended_runs"] += status["runs"][arm] > 0
    status["last"][arm], status["runs"][arm] = value, 1
    return False


@Compiled
def _keep(die: Die, value: float, exposure: float, arm: int) -> None:
    """If there is no room, the last gives way, and stays set aside."""
    place = min(die.status["kept"], WARM_UP - 1)
    die.kept[place, KEPT_VALUE], die.kept[place, KEPT_EXPOSURE] = value, exposure
    die.kept[place, KEPT_ARM], die.status["kept"] = arm, place + 1


@Compiled
def begin(design: Design, die: Die) -> None:
    """End the warm-up. Its values are judged by all but the third that is farthest out."""
    status, count = die.status, die.status["kept"]
    status["has_begun"], status["centre"] = True, _middle(die, -math.inf)
    gathering.set_size(design, die)
    if len(design.levels):
        sketch.bin_of(design, die, _middle(die, 0.0))
    weight, total, squares, others = 0.0, 0.0, 0.0, 0.0
    for place in range(count):
        farther = 0
        for other in range(count):
            farther += abs(_rate(die, other) - status["centre"]) >= abs(
                _rate(die, place) - status["centre"]
            )
        if farther > count // 3:
            x, exposure = _rate(die, place) - status["centre"], die.kept[place, KEPT_EXPOSURE]
            weight, total = weight + exposure, total + x * exposure
            squares, others = squares + x * x * exposure, others + 1
    _set_limit(design, die, others, weight, total, squares)
    for place in range(count):  # Until the review.
        status["aside"][int(die.kept[place, KEPT_ARM])] += 1


@Inlined
def is_wild(die: Die, value: float, exposure: float) -> bool:
    """By the limit as it was last set."""
    off = value - die.status["centre"] * exposure - die.status["usual"] * exposure
    return bool(off * off > die.status["wild"] * exposure)


@Compiled
def _sets_aside(design: Design, die: Die, value: float, exposure: float, arm: int) -> bool:
    """A second look at a value that `is_wild`."""
    status = die.status
    _refresh_limit(design, die)
    if not is_wild(die, value, exposure):
        return False
    is_alike = status["values"] - status["last_wild_at"] <= CLOSE_TOGETHER * design.arms
    is_alike = is_alike and 0.03 * abs(status["last_wild"]) < abs(value) < 30 * abs(
        status["last_wild"]
    )
    if not is_alike:
        status["recurrences"] = 0
    elif value != status["last_wild"]:  # A sensor that fails gives the same number each time.
        status["recurrences"] += 1
    status["last_wild"], status["last_wild_at"] = value, status["values"]
    status["wild_run"][arm] += 1
    if status["recurrences"] >= RECURRING or status["wild_run"][arm] >= LASTING:
        return False
    _keep(die, value, exposure, arm)
    status["aside"][arm] += 1
    return True


@Compiled
def review(design: Design, die: Die, work: Work) -> None:
    """Admit the kept values that do not look wild, or no longer do."""
    status, count = die.status, die.status["kept"]
    if (
        die.moments[ALL, 0, VALUES]
        or die.moments[BLOCK, 0, VALUES]
        or die.moments[BLOCK, 1, VALUES]
    ):
        _refresh_limit(design, die)
    status["kept"] = 0
    for place in range(count):
        value, exposure = die.kept[place, KEPT_VALUE], die.kept[place, KEPT_EXPOSURE]
        arm = int(die.kept[place, KEPT_ARM])
        if is_wild(die, value, exposure):
            _keep(die, value, exposure, arm)
            if not status["last_wild"]:
                status["last_wild"], status["last_wild_at"] = value, status["values"]
        else:
            status["aside"][arm] -= 1
            gathering.admit(design, die, work, value, exposure, arm)


@Compiled
def is_stuck(die: Die, arm: int) -> bool:
    status = die.status
    least = max(LASTING, LONGER * status["longest_run"])
    return bool(status["runs"][arm] >= least and status["ended_runs"] >= LASTING)


@Compiled
def _refresh_limit(design: Design, die: Die) -> None:
    values, weight, total, squares = 0.0, 0.0, 0.0, 0.0
    for stretch in (ALL, BLOCK):
        for arm in range(design.arms):
            moments = die.moments[stretch, arm]
            values, weight = values + moments[VALUES], weight + moments[WEIGHT]
            total, squares = total + moments[TOTAL], squares + moments[SQUARES]
    _set_limit(design, die, values, weight, total, squares)


@Compiled
def _set_limit(
    design: Design, die: Die, values: float, weight: float, total: float, squares: float
) -> None:
    status = die.status
    status["wild"] = math.inf
    if values < 4 or len(design.levels):
        return
    status["usual"] = total / weight
    variance = max(0.0, squares - total * status["usual"]) / (values - 1)
    if status["ended_runs"] < VARIED or not variance:
        variance = max(variance, (status["centre"] + status["usual"]) ** 2 * weight / values)
    if variance:
        status["wild"] = WILD**2 * variance


@Compiled
def _rate(die: Die, place: int) -> float:
    return float(die.kept[place, KEPT_VALUE] / die.kept[place, KEPT_EXPOSURE])


@Compiled
def _middle(die: Die, above: float) -> float:
    """The median of the kept values that are above a number, or else 0."""
    count = die.status["kept"]
    for place in range(count):
        rate, lower, higher, equal = _rate(die, place), 0, 0, 0
        for other in range(count):
            lower += above < _rate(die, other) < rate
            higher += _rate(die, other) > rate
            equal += _rate(die, other) == rate
        if rate > above and abs(lower - higher) <= equal:
            return rate
    return 0.0
