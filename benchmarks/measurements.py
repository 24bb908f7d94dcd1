"""Error rates and values to a verdict for numbers, from the real tracker.

python -m benchmarks.measurements [DICE]
"""

import sys

import numpy as np

from deciban import Model, Tracker
from tests.shapes import (
    RATES,
    SHAPES,
    arms_model,
    in_turn,
    judged,
    mean_model,
    measure,
    share,
    slow_tail,
    until_decided,
)

LATENCY = {"quantiles": [0.5, 0.95], "tolerance": 0.1}


def never_within(model):
    """So that a die on target has all its values in which to be called off."""
    return Model(
        model.name, model.definition | {"stop": model.definition["stop"] | {"beta": 1e-300}}
    )


def coverage(model, values, arms, truth):
    tracker, is_covered = Tracker(model), np.ones(len(values), bool)
    cuts = np.unique(np.geomspace(20, values.shape[1], 60).astype(int) // 2 * 2)
    for start, stop in zip([0, *cuts], cuts, strict=False):
        measure(tracker, values[:, start:stop], None if arms is None else arms[start:stop])
        for place, report in enumerate(tracker.reports(detailed=True)):
            if found := report.overall.estimate:
                is_covered[place] &= found.low <= truth <= found.high
    return is_covered.mean()


def error_rates(random, dice):
    print("| Shape | off | within | covered | equal arms, 50%; 5%; drifting | within | covered |")
    for name, (draw, mean, sd) in SHAPES.items():
        values = draw(random, (dice, 3_000))
        off = share(judged(never_within(mean_model(mean, 0.1 * sd)), values)[0], 1)
        at_edges = [mean_model(mean + sign * 0.2 * sd, 0.2 * sd) for sign in (1, -1)]
        within = max(share(judged(model, values)[0], -1) for model in at_edges)
        covered = coverage(mean_model(mean, 0.1 * sd), values[:500], None, mean)

        model, size = never_within(arms_model(margin=0.1 * sd)), (dice, 6_000)
        ramp = np.linspace(0.05, 0.5, size[1])
        drift = sd * np.sin(np.arange(size[1]) / 500) + ramp * 3 * sd
        equal = [
            share(judged(model, draw(random, size) + level, random.random(size) < part)[0], 1)
            for part, level in ((0.5, 0), (0.05, 0), (ramp, drift))
        ]
        first, second = (draw(random, (dice, 3_000)) for _ in "AB")
        at_edge = in_turn(first, second + 0.2 * sd)
        arms_within = share(judged(arms_model(margin=0.2 * sd), *at_edge)[0], -1)
        if 0 < mean < 1e6:
            values, arms = in_turn(first[:500], 1.5 * second[:500])
            arms_covered = coverage(arms_model(tolerance=0.1), values, arms, 1.5)
        else:
            arms_covered = coverage(
                arms_model(margin=0.2 * sd), at_edge[0][:500], at_edge[1], 0.2 * sd
            )
        equal = "; ".join(f"{each:.3f}" for each in equal)
        print(
            f"| {name} | {off:.3f} | {within:.3f} | {covered:.3f} | {equal} | {arms_within:.3f} "
            f"| {arms_covered:.3f} |",
            flush=True,
        )


def values_needed(random, dice):
    def times(shape, factor):
        draw = SHAPES[shape].draw
        return lambda size: in_turn(draw(random, size), factor * draw(random, size))

    def tight(size):
        return in_turn(random.lognormal(0, 0.4, size), random.lognormal(0, 0.4, size))

    def tail(size):
        return in_turn(random.lognormal(0, 1, size), slow_tail(random, size))

    def apart(size):
        return in_turn(random.normal(size=size), random.normal(0.2, 1, size))

    above, both = arms_model(side="above", **LATENCY), arms_model(**LATENCY)
    work = {
        "normal, 0.2 sd off": (mean_model(0, 0.2), lambda size: [random.normal(0.2, 1, size)]),
        "normal, on target": (mean_model(0, 0.2), lambda size: [random.normal(0, 1, size)]),
        "normal arms, 0.2 sd apart": (arms_model(margin=0.2), apart),
        "lognormal means x 1.1": (arms_model(tolerance=0.1), times("lognormal(0, 1)", 1.1)),
        "revenue x 1.2": (arms_model(tolerance=0.2), times("revenue", 1.2)),
        "latency x 1.1, above": (above, times("lognormal(0, 1)", 1.1)),
        "latency x 1.1, both sides": (both, times("lognormal(0, 1)", 1.1)),
        "slowest 5% doubled": (above, tail),
        "equal latency": (above, times("lognormal(0, 1)", 1)),
        "equal latency, both sides": (both, times("lognormal(0, 1)", 1)),
        "equal latency, log-deviation 0.4": (above, tight),
    }
    print("\n| Work | mean values | found | within |")
    for name, (model, draw) in work.items():
        reports = until_decided(model, draw, dice, 2_000)
        mean = np.mean([report.throws for report in reports])
        print(f"| {name} | {mean:,.0f} | {share(reports, 1):.3f} | {share(reports, -1):.3f} |")


def many(random, dice):
    size = dice, 5 * 3_000
    model = never_within(arms_model("ABCDE", tolerance=0.1))
    tracker = Tracker(model)
    measure(tracker, SHAPES["lognormal(0, 1)"].draw(random, size), random.integers(5, size=size))
    found = [any(c.code > 0 for c in each.comparisons.values()) for each in tracker.reports()]
    print(f"\nFive equal arms of numbers, any finding: {np.mean(found):.3f}")

    tables = {"kind": "compare", "faces": [0, 1], "event": 1, "arms": list("ABCDE")}
    tracker = Tracker(never_within(Model("trial", tables | {"stop": RATES | {"tolerance": 0.2}})))
    faces, arms = 1 * (random.random(size) < 0.3).ravel(), random.integers(5, size=size).ravel()
    tracker.throw_arrays(range(dice), np.arange(dice).repeat(size[1]), faces, arms=arms)
    found = [any(c.code > 0 for c in each.comparisons.values()) for each in tracker.reports()]
    print(f"Five equal arms of faces, any finding: {np.mean(found):.3f}")

    for shape in ("normal", "lognormal(0, 1)"):
        draw, mean, sd = SHAPES[shape]
        last, worst, listed = [], [], []
        for _ in range(max(1, dice // 100)):
            tracker, false = Tracker(mean_model(mean, 0.2 * sd)), []
            for _ in range(20):
                values = draw(random, (2_000, 50))
                values[:100] += 0.2 * sd
                measure(tracker, values)
                names = [int(each.die) for each in tracker.shortlist(0.05)]
                false.append(np.mean([name >= 100 for name in names] or [0]))
            last.append(false[-1]), worst.append(max(false)), listed.append(len(names))
        print(
            f"Shortlist of 2,000 {shape} dice, 100 off: {np.mean(listed):.0f} listed, "
            f"{np.mean(last):.4f} false at the end, {np.mean(worst):.4f} at the worst of 20 looks"
        )


def the_watch(random, dice):
    print(
        "\n| Shape | false `changed` where 1,000 are allowed | values to see 2 tolerances; 1 sd |"
    )
    for name, (draw, mean, sd) in SHAPES.items():
        eager = mean_model(mean, 0.2 * sd, watch={"false_alarm_every": 1e4})
        _, alerts = judged(eager, draw(random, (100, 100_000)))
        false = sum(each.kind == "changed" for each in alerts)
        model, delays = mean_model(mean, 0.2 * sd), []
        for shift in (0.4, 1):
            values = draw(random, (dice // 10, 60_000))
            values[:, 20_000:] += shift * sd
            reports, alerts = judged(model, values)
            cleared = {each.die for each in reports if each.code < 0}
            first = {e.die: e.throw - 20_000 for e in reversed(alerts) if e.kind == "changed"}
            delays.append(np.median([first.get(die, np.inf) for die in cleared]))
        print(f"| {name} | {false} | {delays[0]:,.0f}; {delays[1]:,.0f} |", flush=True)


if __name__ == "__main__":
    for part in (error_rates, values_needed, many, the_watch):
        part(np.random.default_rng(0), int(sys.argv[1]) if sys.argv[1:] else 2_000)
