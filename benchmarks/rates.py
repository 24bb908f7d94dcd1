"""Error rates and throws of simulated dice, through the real Tracker: the figures in the docs.

From the top of the checkout: `python -m benchmarks.rates [PART...]`.
Everything is seeded, so the figures do not depend on the machine.
"""

import sys

import numpy as np

from benchmarks.series import series
from deciban import Model, Tracker
from deciban.inference.planning.plan import forecast, truths_of
from tests.inference import simulated, watched
from tests.inference.sided import (
    FAILURES,
    JACKPOT,
    at_random,
    compare,
    drifting,
    in_bursts,
    in_turn,
    ramping,
    slots,
    steady,
    stream,
    two_arms,
)
from tests.inference.simulated import FAIR, LOADED, UNKNOWN_BIAS, one_face_off, standard_error
from tests.programs import ROOT

TWO_RATES = (0.1, 0.12), (0.01, 0.02), (0.5, 0.6)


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


def row(model: str, die: str, codes: np.ndarray, throws: np.ndarray) -> None:
    print(f"| {model} | {die} | {len(codes):,} | {(codes == 1).mean():.2%} | {mean(throws)} |")


def unknown() -> None:
    split = Model.load(ROOT / "examples/split/split.toml", tolerance=0.01, alpha=0.01)
    rows = [
        (preset, Model.load(preset), name, pmf) for name, (preset, pmf, *_) in UNKNOWN_BIAS.items()
    ]
    rows += [
        ("d6, alpha 0.01", Model.load("d6", alpha=0.01), "x 1.25", one_face_off(6, 1.25)),
        ("d20, alpha 0.01", Model.load("d20", alpha=0.01), "x 1.5", one_face_off(20, 1.5)),
        ("50/25/25, all 0.01", split, "49/26/25", [0.49, 0.26, 0.25]),
        ("d6:mean", Model.load("d6:mean"), "fair", FAIR),
        ("d20:mean", Model.load("d20:mean"), "fair", one_face_off(20, 1)),
        *(("failure_rate", FAILURES, str(p), [1 - p, p]) for p in (0.002, 0.01, 0.02, 0.05)),
    ]
    for label, model, name, pmf in rows:
        row(label, name, *simulated.decide(model, pmf, 4_000, seed=2))


def arms() -> None:
    for side, traffic in (("both", in_turn), ("above", in_turn), ("both", at_random)):
        for rates in TWO_RATES:
            reports = compare(two_arms(side=side), traffic, steady(*rates), 4_000, seed=3)
            ends = np.array([(each.code, each.throws) for each in reports]).T
            row(f"{side}, {traffic.__name__}", str(rates), *ends)


def hardest() -> None:
    """The share of wrong verdicts, beside what the model allows."""
    d6, up = Model.load("d6", alpha=1e-12), np.array
    for name, model, pmf, wrong in [
        *(
            (f"d6, shifts of {shifts} tolerances", d6, (1 + up(shifts) / 4) / 6, -1)
            for shifts in (
                [1, *[-0.2] * 5],
                [-1, *[0.2] * 5],
                [1, -1, 0, 0, 0, 0],
                [1, 1, *[-0.5] * 4],
            )
        ),
        (
            "d6, one up and half of the others down",
            d6,
            (1 + up([1, *[-1 / 3] * 3, 0, 0]) / 4) / 6,
            -1,
        ),
        (
            "d20, the same",
            Model.load("d20", alpha=1e-12),
            (1 + up([1, *[-0.1] * 10, *[0] * 9]) / 4) / 20,
            -1,
        ),
        (
            "d6:mean, only ones and sixes, on target",
            Model.load("d6:mean"),
            [0.5, 0, 0, 0, 0, 0.5],
            1,
        ),
        ("the same at the edge", Model.load("d6:mean"), [0.44, 0, 0, 0, 0, 0.56], -1),
        *(
            (f"a jackpot, payback {p}", JACKPOT, slots(p), 1 if p == 0.95 else -1)
            for p in (0.95, 1.25, 0.65)
        ),
    ]:
        codes, _ = simulated.decide(model, pmf, 10_000 if len(pmf) < 20 else 4_000, seed=4)
        allowed = model.definition["stop"]["alpha" if wrong > 0 else "beta"]
        print(f"{name}: {(codes == wrong).mean():.2%} wrong, of {allowed:.1%}")
    for traffic, as_counts in (
        (at_random, False),
        (ramping, False),
        (in_bursts, False),
        (ramping, True),
    ):
        for ratio, wrong in ((1, 1), (1.2, -1)):
            dice = 500 if as_counts else 4_000
            reports = compare(two_arms(), traffic, drifting(ratio), dice, 5, as_counts=as_counts)
            share = np.mean([each.code == wrong for each in reports])
            how = f"{traffic.__name__}{', as counts' * as_counts}"
            print(f"two arms under drift, {how}, odds ratio {ratio}: {share:.2%} wrong, of 5%")


def against_peers() -> None:
    from benchmarks import peers

    def ours(model, faces, arms=None):
        tracker, dice = Tracker(model), np.zeros(len(faces), int)
        tracker.throw_arrays(["a"], dice, faces, arms=arms)
        return tracker.report("a").throws

    random, d20 = np.random.default_rng(6), Model.load("d20", alpha=0.01)
    streams = (random.choice(20, 40_000, p=one_face_off(20, 1.5)) for _ in range(400))
    own, theirs = np.array([(ours(d20, s), peers.savvi_fit(s, 20, 0.01)) for s in streams]).T
    print(
        f"d20, one face x 1.5: {mean(own)}; savvi {mean(theirs)}; {own.mean() / theirs.mean():.3f}"
    )
    for rates in TWO_RATES:
        found = []
        for _ in range(400):
            sides, events = stream(in_turn, steady(*rates), random, np.arange(150_000))
            others = (
                peer(sides, events, 0.05)
                for peer in (peers.savvi_arms, peers.sequential_analysis_arms)
            )
            found.append((ours(two_arms(), events, sides), *others))
        own, savvi, other = map(mean, np.array(found).T)
        print(f"{rates}: {own}; savvi {savvi}; sequential-analysis {other}")


def watch() -> None:
    from benchmarks import peers

    for name, (healthy, faulty, most) in watched.CHANGES.items():
        model, random = watched.fit(healthy, 1e5), np.random.default_rng(7)
        between, alerts = watched.between_false_alerts(model, 100, 10**6, seed=7)
        delays, dice = (
            watched.delays(model, faulty, 4_000, seed=7),
            watched.Watched(model, 1_000, 7),
        )
        wrong = np.isfinite(dice.first("recovered", faulty, 100 * most)).mean()
        recovery = np.median(dice.first("recovered", healthy, 20 * most))
        print(
            f"{name}: {between:,.0f} throws between {alerts} false alerts; delay {mean(delays)}; "
            f"{wrong:.1%} of lasting faults recovered; median recovery {recovery:,.0f}"
        )
        tuned, faces = peers.Detectors(healthy, 10**5, random), len(healthy)
        runs = [
            np.append(
                random.choice(faces, 2_000, p=healthy), random.choice(faces, 50 * most, p=faulty)
            )
            for _ in range(200)
        ]
        for label, detect in (("FOCuS", tuned.focus), ("ADWIN", tuned.adwin)):
            delays = np.array([detect(run, 2_000) for run in runs])
            seen = delays[(delays > 0) & np.isfinite(delays)]
            print(f"  {label}: delay {mean(seen)}; {np.isinf(delays).sum()} of 200 never")


def intervals() -> None:
    looks = np.unique(np.geomspace(1, 10_000, 60).astype(int))
    for name in ("fair coin", "fair d6", "d6, the tub's loaded die", "d20, one face x 3"):
        preset, pmf, *_ = UNKNOWN_BIAS[name]
        held = simulated.coverage(preset, pmf, 2_000, looks, seed=3)
        print(f"2,000 of {name}: the intervals held at all {len(looks)} looks for {held:.2%}")


def alerts() -> None:
    delays = watched.delays(Model.load("tub"), LOADED, 10_000, seed=4, before=500, longest=600)
    print(f"10,000 swapped dice: `changed` after a median of {np.median(delays):.0f} throws")
    loot = watched.fit(watched.LOOT, 1e9)
    delays = watched.delays(loot, watched.HALVED, 1_000, 4, before=20_000, longest=70_000)
    print(f"A halved 0.6% item among 32: `changed` after {mean(delays)} single drops")
    print(
        f"100,000,000 honest drops: {watched.between_false_alerts(loot, 200, 500_000, 4)[1]} alerts"
    )
    for name, pmf, seed in (("fair", FAIR, 5), ("loaded", LOADED, 6)):
        kinds, dice = simulated.alerted(pmf, 1_000, 10_000, seed)
        print(f"1,000 {name} dice of 10,000 throws: {dice} raised an alert, {dict(kinds)}")


if __name__ == "__main__":
    parts = {
        part.__name__: part
        for part in (
            tub,
            search,
            unknown,
            arms,
            hardest,
            against_peers,
            intervals,
            alerts,
            watch,
            series,
        )
    }
    if not parts.keys() >= set(sys.argv[1:]):
        sys.exit(f"Choose among: {', '.join(parts)}.")
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
