"""Error rates and delays on timed counts, from the real tracker. `benchmarks.rates` prints them."""

import numpy as np

from deciban import Model, Tracker
from tests.programs import ROOT
from tests.series import SHAPES, bursty, canary_minutes, throw_minutes

CANARY = Model.load(ROOT / "examples" / "models" / "canary.toml")
TRAFFIC = (9_500, 500), (5_000, 5_000)
DAY = 1_440


def rounds(runs, seed, **workload):
    """Each run's report at its verdict, or at its end."""
    rng = np.random.default_rng(seed)
    return [
        throw_minutes(Tracker(CANARY), canary_minutes(rng, **workload), until_decided=True)
        for _ in range(runs)
    ]


def share(reports, verdict):
    return np.mean([each.verdict == verdict for each in reports])


def wrong_verdicts(runs=600):
    for ratio, wrong in ((1, "higher"), (1.5, "within")):
        for shape in SHAPES:
            cells = (rounds(runs, 1, shape=shape, ratio=ratio, traffic=each) for each in TRAFFIC)
            said = "; ".join(f"{share(reports, wrong):.3f}" for reports in cells)
            print(f"odds ratio {ratio}, {shape}: called {wrong} {said}", flush=True)


def bursts(runs=600):
    for phi in (2, 5, 10):
        said, rng = [], np.random.default_rng(phi)
        for times, wrong in ((1, "higher"), (1.5, "within")):
            errors = bursty(rng, np.full((runs, 120, 2), [10, 10 * times]), phi)
            every = np.stack([1_000 - errors, errors], axis=3)
            reports = [throw_minutes(Tracker(CANARY), each, until_decided=True) for each in every]
            said.append(f"x {times} called {wrong} {share(reports, wrong):.3f}")
        print(f"phi {phi}: {'; '.join(said)}", flush=True)


def delays(runs=600):
    for ratio, shape in ((1, "steady"), (2, "steady"), (2, "noise 0.5"), (20, "noise 0.5")):
        cells = [rounds(runs, 2, shape=shape, ratio=ratio, traffic=each) for each in TRAFFIC]
        said = "; ".join(
            f"{np.mean([each.periods for each in reports]):.1f} periods "
            f"({share(reports, 'higher' if ratio > 1 else 'within'):.2f} right)"
            for reports in cells
        )
        print(f"odds ratio {ratio}, {shape}: {said}", flush=True)


def a_step_in_mid_round(runs=600):
    rng, waits = np.random.default_rng(3), []
    for run in range(runs):
        minutes = canary_minutes(
            rng, shape="noise 0.3", ratio=[1] * 29 + [3] * 91, traffic=TRAFFIC[run % 2]
        )
        tracker = Tracker(CANARY)
        if throw_minutes(tracker, minutes[:30]).code == 0:
            later = (throw_minutes(tracker, [minutes[at]], start=at) for at in range(30, 120))
            waits.append(next((n for n, each in enumerate(later, 1) if each.now == 1), np.inf))
    print(
        f"errors triple in period 30 of {len(waits)} undecided series: reported after a median of "
        f"{np.median(waits):.0f} more, and within 30 in {np.mean(np.less_equal(waits, 30)):.3f}",
        flush=True,
    )


def the_watch(days=300):
    def minutes(rng, count, phi, times=1):
        errors = bursty(rng, np.array([[10, 10 * times]] * count), phi)
        return np.stack([1_000 - errors, errors], axis=2)

    def cleared(rng, phi):
        while True:
            tracker = Tracker(CANARY)
            if throw_minutes(tracker, minutes(rng, 240, phi)).now == -1:
                return tracker

    for phi in (1, 2, 5, 10):
        rng, alerts = np.random.default_rng(phi), []
        for _ in range(days // 10):
            (tracker := cleared(rng, phi)).observers.append(lambda o, a=alerts: a.extend(o.events))
            throw_minutes(tracker, minutes(rng, 10 * DAY, phi), start=240)
        waits = []
        for _ in range(100):
            tracker, doubled = cleared(rng, phi), minutes(rng, 400, phi, times=2)
            later = (throw_minutes(tracker, [doubled[at]], start=240 + at) for at in range(400))
            waits.append(next((n for n, each in enumerate(later, 1) if each.now == 1), np.inf))
        false = sum(each.kind == "changed" for each in alerts)
        print(
            f"phi {phi}: {false} false `changed` in {days} days; a doubling takes a median of "
            f"{np.median(waits):.0f} minutes; in an hour {np.mean(np.less_equal(waits, 60)):.2f}",
            flush=True,
        )


def other_kinds(runs=1_000):
    d6 = Model.load("d6", {"period": "1m"})
    line = Model.load(ROOT / "examples" / "models" / "failure_rate.toml")
    for name, model, means, wrong in (
        ("a fair d6", d6, [50] * 6, "loaded"),
        ("a d6 at the edge", d6, [62.5, *[47.5] * 5], "fair"),
        ("a failure rate on target", line, [990, 10], "higher"),
        ("a failure rate at the edge", line, [980, 20], "within"),
    ):
        rng = np.random.default_rng(5)
        reports = [
            throw_minutes(
                Tracker(model), bursty(rng, np.array([[means]] * 120), 5), until_decided=True
            )
            for _ in range(runs)
        ]
        print(f"{name}, phi 5: called {wrong} {share(reports, wrong):.3f}", flush=True)


def series():
    for part in (wrong_verdicts, bursts, delays, a_step_in_mid_round, the_watch, other_kinds):
        part()
