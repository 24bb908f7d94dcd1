"""Error rates and throws of simulated dice, through the real Tracker: the figures in the docs.

From the top of the checkout: `python -m benchmarks.rates [tub|search|unknown|intervals|alerts]`.
Everything is seeded, so the figures do not depend on the machine.
"""

import sys

import numpy as np

from deciban import Model
from deciban.inference.planning.plan import forecast, truths_of
from tests.inference import simulated
from tests.inference.simulated import FAIR, LOADED, UNKNOWN_BIAS, standard_error


def mean(values: np.ndarray) -> str:
    return f"{values.mean():,.2f} +- {standard_error(values):.2f}"


def tub() -> None:
    model = Model.load("tub")
    planned = forecast(model, truths_of(model))
    for name, pmf, wrong in (("fair", FAIR, 1), ("loaded", LOADED, -1)):
        codes, throws = simulated.decide(model, pmf, 100_000, seed=1)
        plan = planned[name]
        print(
            f"100,000 {name} dice: {(codes == wrong).sum()} wrong "
            f"(plan {100_000 * min(plan.accept, plan.reject):.1f}), "
            f"{mean(throws)} throws (plan {plan.mean_throws:.2f}), "
            f"quantiles {np.percentile(throws, [50, 95, 99])} (plan {plan.quantiles})"
        )


def search() -> None:
    for strategy, knows_prior in (("serial", True), ("suspect", True), ("suspect", False)):
        parts = [
            simulated.search_tubs(strategy, 2_000, seed, knows_prior=knows_prior)
            for seed in range(5)
        ]
        failed, throws = np.hstack(parts)
        name = strategy if knows_prior else f"{strategy} without `start`"
        print(f"10,000 tubs, {name}: {failed.sum()} failed, {mean(throws)} throws")


def unknown() -> None:
    for name, (preset, pmf, *_) in UNKNOWN_BIAS.items():
        codes, throws = simulated.decide(Model.load(preset), pmf, 2_000, seed=2)
        print(f"2,000 of {name}: {(codes == 1).sum()} called loaded, {mean(throws)} throws")


def intervals() -> None:
    looks = np.unique(np.geomspace(1, 10_000, 60).astype(int))
    for name in ("fair coin", "fair d6", "d6, the tub's loaded die", "d20, one face x 3"):
        preset, pmf, *_ = UNKNOWN_BIAS[name]
        held = simulated.coverage(preset, pmf, 2_000, looks, seed=3)
        print(f"2,000 of {name}: the intervals held at all {len(looks)} looks for {held:.2%}")


def alerts() -> None:
    delays = simulated.throws_to_notice_a_swap(10_000, seed=4)
    print(f"10,000 swapped dice: `changed` after a median of {np.median(delays):.0f} throws")
    for name, pmf, seed in (("fair", FAIR, 5), ("loaded", LOADED, 6)):
        kinds, dice = simulated.alerted(pmf, 1_000, 10_000, seed)
        print(f"1,000 {name} dice of 10,000 throws: {dice} raised an alert, {dict(kinds)}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (tub, search, unknown, intervals, alerts)}
    if not parts.keys() >= set(sys.argv[1:]):
        sys.exit(f"Choose among: {', '.join(parts)}.")
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
