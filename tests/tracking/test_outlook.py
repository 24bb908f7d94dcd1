"""Reports that stay true after the verdict, and a watch that tells of each fault."""

import numpy as np
import pytest

from deciban import Alert, Model, Tracker
from deciban.present.report_text import describe
from deciban.present.summary import summarise
from tests.programs import ROOT
from tests.series import canary_minutes, throw_minutes

MODELS = ROOT / "examples" / "models"
CANARY = Model.load(MODELS / "canary.toml")
CHEST = Model.load(ROOT / "examples/loot/tables/boss_chest.toml")
PUBLISHED = np.array([600, 250, 100, 44, 6])


def requests(tracker, rng, count, rates):
    arms = rng.integers(2, size=count)
    faces = (rng.random(count) < np.take(rates, arms)).astype(int)
    return tracker.throw_arrays(["api"], np.zeros(count, int), faces, arms=arms)


def test_a_flagged_canary_is_measured_by_all_its_requests():
    tracker = Tracker(CANARY)
    [decision] = requests(tracker, np.random.default_rng(3), 90_000, [0.01, 0.02])
    report = tracker.report("api", detailed=True)
    assert (report.estimate, report.now, report.overall.throws) == (decision.estimate, 1, 90_000)
    for found, truth in zip(("estimate", "lift", "difference"), (2.02, 1, 0.01), strict=True):
        estimate = getattr(report.overall, found)
        assert estimate.low < truth < estimate.high < 1.7 * truth
    assert f"are {report.overall.estimate.value:.4g} times" in describe(report, CANARY)


def test_a_ramp_under_a_drift_does_not_mislead_the_overall_figures():
    """Pooled, the canary would fail three times as often."""
    quiet, loud = [[9_405, 95], [495, 5]], [[4_500, 500], [4_500, 500]]
    overall = throw_minutes(Tracker(CANARY), [quiet] * 60 + [loud] * 60).overall
    assert (overall.estimate.value, overall.lift.value) == pytest.approx((1, 0), abs=0.01)


def test_a_canary_that_recovers_says_so_first():
    minutes = canary_minutes(np.random.default_rng(0), ratio=[3] * 20 + [1] * 100)
    report = throw_minutes(Tracker(CANARY), minutes)
    assert (report.code, report.now) == (1, -1)
    assert report.recent.estimate.low < 1 < report.recent.estimate.high < 1.5
    assert report.recent.throws == report.overall.throws - report.alerts[-1].throw
    assert describe(report, CANARY).startswith("api: recovered; it was higher")


def test_dice_are_ranked_by_all_their_throws():
    rng, model = np.random.default_rng(0), Model.load("d6")
    for _ in range(20):
        tracker = Tracker(model)
        for die, weight in (("mild", 2.5), ("gross", 5)):
            tracker.throw(
                die, 1 + rng.choice(6, 300, p=np.array([1] * 5 + [weight]) / (5 + weight))
            )
        text = summarise(list(tracker.rounds()), tracker.models)
        assert text.index("\ngross:") < text.index("\nmild:")


@pytest.mark.parametrize("source", ["canary", "failure_rate", "d6:mean"])
def test_no_findings_interval_holds_no_difference(source):
    model = Model.load(source if ":" in source else MODELS / f"{source}.toml", alpha=0.05)
    pmf = next(each.pmf for each in model.rule.scenarios[1:])
    symbols = np.random.default_rng(0).choice(len(pmf), 100 * 20_000, p=pmf)
    arms, faces = np.divmod(symbols, len(model.faces))
    dice = np.arange(len(symbols)) % 100
    events = Tracker(model).throw_arrays(range(100), dice, faces, arms=arms if model.arms else None)
    findings = [e.estimate for e in events if not isinstance(e, Alert) and e.code == 1]
    none = model.definition.get("target", 1)
    assert len(findings) > 80
    assert not [each for each in findings if each.low < float(none) < each.high]


def test_a_diagnosis_and_its_action_follow_the_die():
    rng, tracker = np.random.default_rng(0), Tracker(Model.load(MODELS / "diagnosis.toml"))
    decision = tracker.throw("red", 1 + rng.integers(6, size=20_000))
    before = tracker.report("red", detailed=True)
    tracker.throw("red", 1 + rng.choice(6, 400, p=np.array([1, 3, 3, 3, 3, 7]) / 20))
    after = tracker.report("red", detailed=True)
    assert [(each.map, each.action) for each in (decision, before, after)] == [
        ("fair", "keep"),
        ("fair", "keep"),
        ("six_heavy", "discard"),
    ]
    assert tracker.report("red").action == "keep"
    tracker.observe("red", {"float_test": "tilts"})
    assert tracker.report("red", detailed=True).readings == {"float_test": {"tilts": 1}}


@pytest.mark.parametrize("singly", [False, True])
@pytest.mark.parametrize("mended", ["rare_gem", "legendary_sword"])
def test_each_fault_is_told_of_also_while_another_lasts(mended, singly):
    def drop(**weights):
        changed = dict(zip(CHEST.faces.names, PUBLISHED, strict=True)) | weights
        pmf = np.array(list(changed.values())) / sum(changed.values())
        if singly:
            tracker.throw_arrays(["api"], np.zeros(200_000, int), rng.choice(5, 200_000, p=pmf))
        for counts in rng.multinomial(2_000, pmf, 100 * (not singly)).tolist():
            tracker.tally("api", dict(zip(changed, counts, strict=True)))
        return tracker.report("api", detailed=True)

    rng, tracker, told = np.random.default_rng(0), Tracker(CHEST), []
    tracker.observers.append(lambda outcome: told.extend(outcome.events))
    faults = {"rare_gem": 78, "legendary_sword": 0}
    drop()
    drop(rare_gem=78)
    assert all(face in drop(**faults).change for face in faults)
    del faults[mended]
    assert drop(**faults).now == 1
    assert drop().now == -1
    assert [(each.kind, each.face) for each in told if isinstance(each, Alert)] == [
        ("changed", "rare_gem"),
        ("changed", "legendary_sword"),
        ("recovered", mended),
        ("recovered", *faults),
    ]


def test_one_gross_fault_is_not_blamed_on_the_other_faces():
    rng, tracker = np.random.default_rng(0), Tracker(Model.load("d6"))
    tracker.throw("red", 1 + rng.integers(6, size=10_000))
    faces = rng.choice(6, 100_000, p=[0.1] * 5 + [0.5])
    events = tracker.throw_arrays(["red"], np.zeros(100_000, int), faces)
    assert [each.face for each in events if each.kind == "changed"] == ["6"]


def test_one_throw_of_a_forbidden_face_is_named():
    table = {"hypotheses": {"planned": {"weights": {"a": 1, "b": 1, "old": 0}}}}
    model = Model.from_dict(
        "split", table | {"stop": {"tolerance": 0.02, "alpha": 0.01, "beta": 0.01}}
    )
    (tracker := Tracker(model)).tally("exp", {"a": 50_120, "b": 49_890, "old": 1})
    text = describe(tracker.report("exp", detailed=True), model)
    assert "old, which should never come up, did in 1 throw" in text


def test_the_difference_from_a_baseline_with_no_errors_is_covered():
    rng, held = np.random.default_rng(0), 0
    for errors in rng.binomial(500, 0.02, (100, 8)).tolist():
        minutes = [[[9_500, 0], [500 - each, each]] for each in errors]
        difference = throw_minutes(Tracker(CANARY), minutes).overall.difference
        held += difference.low < 0.02 < difference.high
    assert held >= 95


def test_a_canary_that_has_changed_is_not_told_that_it_is_within():
    report = throw_minutes(
        Tracker(CANARY), [[[4_950, 50]] * 2] * 30 + [[[4_950, 50], [4_500, 500]]] * 30
    )
    text = describe(report, CANARY)
    assert text.startswith("api: changed; it was within") and "not as high as" not in text
