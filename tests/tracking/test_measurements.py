"""Numbers and many arms as messages: what is refused, histograms, storage, and the shortlist."""

import contextlib
import json

import msgspec
import numpy as np
import pytest

from deciban import InputError, Model, Tracker
from deciban.engine.delivery import Delivery
from deciban.engine.local import LocalEngine
from deciban.protocol.commands import Close, Command
from deciban.protocol.parser import parse
from deciban.storage.dice import Keeper, cost_of
from deciban.storage.export import Audit, lines
from deciban.storage.store import Store
from tests.shapes import RATES, arms_model, in_turn, mean_model, measure

LATENCY = arms_model(quantiles=[0.5, 0.95], tolerance=0.1, side="above")
BOUNDS = [0.05, 0.1, 0.25, 0.5, 1, 2.5]
FACES = {"kind": "compare", "faces": ["no", "yes"], "event": "yes", "arms": list("ABC")}
VARIANTS = Model("trial", FACES | {"stop": RATES | {"tolerance": 0.5}})


def send(tracker, *messages):
    return tracker.apply(parse(json.loads(json.dumps(messages))))


def histogram(values, bounds=BOUNDS, **fields):
    buckets = {str(bound): int((values <= bound).sum()) for bound in bounds}
    return {"die": "x", "buckets": buckets | {"+Inf": len(values)}, "sum": values.sum(), **fields}


def minutes(factor, count=40, sigma=0.5, later_bounds=BOUNDS, seed=0):
    random = np.random.default_rng(seed)
    for minute in range(count):
        first, second = random.lognormal(-1.8 + 0.2 * np.sin(minute / 5), sigma, (2, 600))
        yield histogram(first, arm="A", time=60 * minute)
        yield histogram(factor * second, later_bounds, arm="B", time=60 * minute + 5)


def test_what_is_no_finite_number_is_refused_and_the_rest_count():
    tracker = Tracker(mean_model(0, 1))
    values = [1, "2.5", "NaN", float("inf"), None, True, 1e101, [3], 10**400, 4.5]
    outcome = send(tracker, {"die": "x", "values": values})
    assert (outcome.totals.throws, outcome.totals.invalid) == (3, 7)
    assert "'NaN' is not a finite number" in outcome.refusals[0].reason
    assert tracker.report("x").summary["mean"] == pytest.approx(8 / 3)
    with pytest.raises(InputError, match="at place 1: nan is not a finite number"):
        tracker.measure_arrays(["x"], [0, 0], [1.0, np.nan])
    assert tracker.report("x").throws == 3


def test_values_are_for_numbers_or_limits_and_are_ignored_beside_a_face():
    [refusal] = send(Tracker(Model.load("d6")), {"die": "x", "value": 6}).refusals
    assert "takes faces (1 to 6), not values" in refusal.reason
    assert send(Tracker(Model.load("d6")), {"die": "x", "face": 6, "value": "?"}).totals.throws == 1
    tables = {"faces": ["low", "high"], "limits": [10], "hypotheses": {"fair": {"pmf": "uniform"}}}
    tracker = Tracker(Model("m", tables | {"stop": RATES | {"tolerance": 0.2}}))
    send(tracker, {"die": "x", "values": [9, 11, 12]})
    assert tracker.report("x").counts == {"low": 1, "high": 2}


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"buckets": {"1": 5}, "sum": 1}, 'needs "+Inf"'),
        ({"buckets": {"1": 5, "+Inf": 4}, "sum": 1}, "are cumulative"),
        ({"buckets": {"1": 5, "+Inf": 5}}, "needs the `sum`"),
        ({"buckets": {"1": 5, "1.0": 5, "+Inf": 5}, "sum": 1}, "is there twice"),
        ({"value": 1, "exposure": 0}, "`exposure` must be"),
    ],
)
def test_a_wrong_message_names_its_cause(fields, words):
    [error] = parse({"die": "x", **fields})
    assert words in str(error)


@pytest.mark.parametrize(
    ("options", "verdict"),
    [
        ({"factor": 1}, "within"),
        ({"factor": 1.3}, "higher"),
        ({"factor": 1.3, "sigma": 0.01}, "higher"),
        ({"factor": 1, "later_bounds": [0.1, 0.2, 0.3, 0.5, 1]}, "within"),
    ],
    ids=["equal", "slower", "hidden in a bucket", "other buckets"],
)
def test_histograms_are_compared_period_by_period(options, verdict):
    send(tracker := Tracker(LATENCY), *minutes(**options))
    report = tracker.report("x", detailed=True)
    assert (report.verdict, report.waiting) == (verdict, 1_200)
    assert report.overall.estimate.value == pytest.approx(options["factor"], rel=0.02)


def test_histograms_that_are_running_totals_get_no_verdict():
    random, tracker = np.random.default_rng(0), Tracker(LATENCY)
    first, second = random.lognormal(-1.8, 0.5, (2, 20_000))
    for minute in range(1, 40):
        for arm, values in (("A", first), ("B", second)):
            send(tracker, histogram(values[: 500 * minute], arm=arm, time=60 * minute))
    report = tracker.report("x", detailed=True)
    assert (report.code, report.held, report.alerts[0].kind) == (0, "totals", "totals")


def test_values_that_come_far_behind_the_other_arm_are_not_compared():
    random, tracker = np.random.default_rng(0), Tracker(arms_model(tolerance=0.1))
    for minute in range(30):
        for arm, lag, level in (("A", 0, 2), ("B", 3_600, 1)):
            values = random.normal(level, 0.1, 100).tolist()
            send(
                tracker, {"die": "x", "arm": arm, "values": values, "time": 1e9 + 60 * minute - lag}
            )
    report = tracker.close("x")
    assert (report.code, report.unpaired["B"]) == (0, 3_000)


def variants(random, rates=(0.1, 0.1, 0.2), turns=40):
    for turn in range(turns):
        for arm, rate in zip("ABC", rates, strict=True):
            yes = int(random.binomial(300, rate))
            yield {
                "die": "x",
                "arm": arm,
                "counts": {"no": 300 - yes, "yes": yes},
                "time": 60 * turn,
            }


def test_each_of_many_arms_is_settled_against_the_first_and_the_last_ends_the_round():
    tracker = Tracker(VARIANTS)
    alert, decision = send(tracker, *variants(np.random.default_rng(0))).events
    verdicts = {arm: each.verdict for arm, each in decision.comparisons.items()}
    assert (decision.code, verdicts) == (1, {"B": "within", "C": "higher"})
    assert alert.kind == "arm" and alert.message.startswith(f"{alert.arm} is ")
    report = tracker.report("x", detailed=True)
    assert report.throws + report.late == sum(report.overall.counts.values()) == 39 * 900
    assert report.comparisons["C"].lift.value == pytest.approx(1, abs=0.15)


def test_an_arm_that_is_switched_off_does_not_stall_the_others():
    messages = variants(np.random.default_rng(0))
    send(tracker := Tracker(VARIANTS), *(m for m in messages if m["arm"] != "B" or not m["time"]))
    report = tracker.report("x")
    assert (report.comparisons["C"].code, report.silent, report.decision) == (1, "B", "open")
    assert tracker.close("x").verdict == "higher"


def test_five_equal_arms_keep_alpha_together():
    random, tracker = np.random.default_rng(0), Tracker(arms_model("ABCDE", margin=0.05))
    measure(tracker, random.normal(size=(200, 5_000)), random.integers(5, size=(200, 5_000)))
    found = [any(c.code > 0 for c in each.comparisons.values()) for each in tracker.reports()]
    assert np.mean(found) <= 0.06


def stream(model):
    """Of three dice that are healthy, off, and then healthy again, in messages of a few values."""
    random, arms = np.random.default_rng(1), model.arms.names if model.arms else [None]
    for turn in range(450):
        for die, arm in ((die, arm) for die in range(3) for arm in arms):
            is_off = arm == arms[-1] and turn // 150 == die
            values = random.lognormal(is_off, 0.3, 4).tolist()
            thrown = {"values": values}
            if not model.takes_numbers:
                thrown = {"faces": ["yes" if each > 1.4 else "no" for each in values]}
            yield {"die": die, "arm": arm, **thrown}


EAGER = {"false_alarm_every": 1e4}
MODELS = {
    "mean": mean_model(1.046, 0.15, watch=EAGER),
    "lots": mean_model(1.046, 0.15, repeat=True, max_throws=100),
    "latency": arms_model(quantiles=[0.5], tolerance=0.3, watch=EAGER),
    "three means": arms_model("ABC", tolerance=0.3, watch=EAGER),
    "three, at most": arms_model("ABC", tolerance=0.01, max_throws=1_001),
    "three rates": Model("trial", FACES | {"stop": RATES | {"tolerance": 2}, "watch": EAGER}),
}


def standing(tracker):
    return sorted(tracker.reports(detailed=True), key=lambda report: report.die)


@pytest.mark.parametrize("name", [*MODELS, "histograms", "counts of three"])
async def test_batches_restarts_and_the_export_change_nothing(name, tmp_path):
    model = MODELS.get(name) or (LATENCY if name == "histograms" else VARIANTS)
    messages = stream(model) if name in MODELS else variants(np.random.default_rng(0))
    commands = parse(list(minutes(1.2) if name == "histograms" else messages))
    commands += [Command("0", Close())] * (name in MODELS)
    whole = Tracker(model)
    events = whole.apply(commands).events
    assert {"accept", "reject", "inconclusive"} & {getattr(e, "decision", None) for e in events}

    heard, size = [], len(commands) // 7
    for start in range(0, len(commands), size):
        with contextlib.closing(Store(tmp_path / "state.db")) as store:
            engine = LocalEngine(store, tracker := Tracker(model))
            for part in np.array_split(np.arange(start, min(start + size, len(commands))), 9):
                heard += (await engine.submit(Delivery([commands[at] for at in part]))).events
            epilogues = Keeper(tracker).epilogues(tracker)
            export = list(lines(store.models(), store.journal(), epilogues))
    heard = [msgspec.structs.replace(e, time=None, log=None, number=None, id=None) for e in heard]
    assert (heard, standing(tracker)) == (events, standing(whole))

    audit = Audit(again := Tracker())
    for line in export:
        audit.take(msgspec.json.decode(msgspec.json.encode(line)))
    audit.flush()
    for replayed, original in zip(standing(again), standing(whole), strict=True):
        assert msgspec.structs.replace(replayed, change=original.change) == original


def test_a_die_does_not_grow_with_its_values():
    random, tracker, sizes = np.random.default_rng(0), Tracker(LATENCY), []
    for count in (100, 200_000):
        measure(tracker, *in_turn(*random.lognormal(size=(2, 1, count))))
        sizes.append(cost_of(Keeper(tracker).save(["0"])))
    assert sizes[0] == sizes[1]


def test_the_shortlist_is_seldom_false_whenever_one_asks():
    random, tracker = np.random.default_rng(0), Tracker(mean_model(0, 0.3))
    for _ in range(8):
        values = random.normal(size=(1_000, 50))
        values[:50] += 0.3
        measure(tracker, values)
        listed = tracker.shortlist(0.05)
        assert np.mean([int(each.die) >= 50 for each in listed] or [0]) <= 0.05
    assert len(listed) >= 40
    strengths = [each.overall.log_odds for each in listed]
    assert strengths == sorted(strengths, reverse=True)


def test_the_shortlist_goes_by_evidence_and_not_by_a_prior_or_the_past():
    """Each six multiplies the evidence by 2.1, and of three dice the first needs 60."""
    tracker = Tracker(Model.load("tub"))
    for die, faces in {"a": [6] * 5, "b": [3], "c": [3]}.items():
        tracker.throw(die, faces)
    assert tracker.shortlist(0.05) == []
    tracker.throw("a", 6)
    assert [each.die for each in tracker.shortlist(0.05)] == ["a"]
    tracker.throw("a", [*[6] * 2_000, *[1, 2, 3, 4, 5, 6] * 200])
    assert tracker.report("a", detailed=True).now == -1 and tracker.shortlist(0.05) == []
