"""Many hypotheses, evidence and utilities, against Bayes' rule written out plainly."""

import json
import math
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deciban import InputError, Model, Report, Tracker
from deciban.protocol.commands import Command, Faces, Reading
from deciban.protocol.parser import decode, parse
from deciban.storage import export
from deciban.storage.dice import Keeper
from tests.conftest import ROOT

EXAMPLES = ROOT / "examples" / "models"
DIAGNOSIS = tomllib.loads((EXAMPLES / "diagnosis.toml").read_text())
TWO_FAULTS = tomllib.loads((EXAMPLES / "two_faults.toml").read_text())
TILTS = {"float_test": "tilts"}


def tracker_of(document, **changes):
    return Tracker(Model.from_dict("dice", document | changes), keep_rounds=True)


def test_three_sixes_a_two_and_a_tilt():
    tracker = Tracker(Model.load(EXAMPLES / "diagnosis.toml"))
    tracker.throw("a", [6, 6, 6, 2])
    report = tracker.observe("a", TILTS)
    assert report.posteriors == {"fair": 0.455753, "six_heavy": 0.542665, "one_heavy": 0.001582}
    assert (report.map, report.decision, report.throws) == ("six_heavy", "open", 4)
    assert report.utilities == pytest.approx({"keep": -54.4247, "discard": -2.2788}, abs=5e-5)
    assert (report.action, round(report.expected_utility, 4)) == ("discard", -2.2788)
    assert report.posterior == 0.544247
    assert report.log_odds == pytest.approx(math.log(0.544247 / 0.455753), abs=1e-5)


def test_replay_diagnoses_throws_and_readings(deciban):
    lines = [{"die": "a", "faces": [6, 6, 6, 2]}, {"die": "a", "evidence": TILTS}]
    arguments = ("replay", "-", "--model", EXAMPLES / "diagnosis.toml", "--json")
    report = json.loads(deciban(*arguments, input="\n".join(map(json.dumps, lines))).stdout)
    assert (report["posteriors"]["six_heavy"], report["action"]) == (0.542665, "discard")


def test_the_best_action_need_not_suit_the_likeliest_hypothesis():
    tracker = tracker_of(DIAGNOSIS)
    assert tracker.throw("a", 3).action == "keep"
    report = tracker.observe("a", TILTS)
    assert (report.map, report.action) == ("fair", "discard")


@pytest.mark.parametrize(("face", "verdict"), [(6, "six_heavy"), (1, "one_heavy")])
def test_accept_names_the_fault(face, verdict):
    report = tracker_of(DIAGNOSIS).throw("a", [face] * 20)
    assert (report.decision, report.verdict, report.code, report.throws) == (
        "accept",
        verdict,
        1,
        14,
    )


def test_being_sure_of_some_fault_is_not_yet_a_diagnosis():
    tracker = tracker_of(DIAGNOSIS)
    for _ in range(6):
        report = tracker.observe("a", TILTS)
    assert (report.posterior > 0.9999, report.decision, report.throws) == (True, "open", 0)


def test_two_faults_at_once_are_found():
    report = tracker_of(TWO_FAULTS).throw("a", [6, 3, 4, 6, 2, 3, 4, 6, 5] * 30)
    assert report.verdict == "both"


def likelihood(hypothesis, event):
    """Under TWO_FAULTS, straight from its file."""
    if not isinstance(event, dict):
        pmf = TWO_FAULTS["hypotheses"][hypothesis]["pmf"]
        return 1 / 6 if pmf == "uniform" else pmf[event - 1]
    tables = TWO_FAULTS["evidence"]
    balance = sum(
        tables["balance"][hypothesis][row][column]
        for row, floated in enumerate(["level", "tilts"])
        for column, spun in enumerate(["steady", "wobbles"])
        if event.get("float_test", floated) == floated and event.get("spin_test", spun) == spun
    )
    calipers = dict(zip(["square", "flat"], tables["calipers"][hypothesis], strict=True))
    return balance * calipers.get(event.get("calipers"), 1)


def plain_diagnosis(events, least, most):
    beliefs = {name: each["prior"] for name, each in TWO_FAULTS["hypotheses"].items()}
    throws = 0
    for event in events:
        beliefs = {name: belief * likelihood(name, event) for name, belief in beliefs.items()}
        beliefs = {name: belief / sum(beliefs.values()) for name, belief in beliefs.items()}
        throws += not isinstance(event, dict)
        best = max(beliefs, key=beliefs.get)
        if throws >= least and beliefs[best] >= (0.999 if best == "sound" else 0.99):
            return "reject" if best == "sound" else "accept", best, throws, beliefs
        if throws == most:
            return "inconclusive", "undecided", throws, beliefs
    return "open", "undecided", throws, beliefs


READINGS = st.fixed_dictionaries(
    {},
    optional={
        "float_test": st.sampled_from(["level", "tilts"]),
        "spin_test": st.sampled_from(["steady", "wobbles"]),
        "calipers": st.sampled_from(["square", "flat"]),
    },
).filter(bool)
EVENTS = st.lists(st.integers(1, 6) | READINGS, min_size=1, max_size=25)


def commands(die, events):
    return [
        Command(die, Reading(each) if isinstance(each, dict) else Faces([each])) for each in events
    ]


@settings(max_examples=150)
@given(st.lists(EVENTS, min_size=1, max_size=3), st.sampled_from([0, 4]), st.integers(1, 30))
def test_any_mix_of_throws_and_readings_follows_bayes_rule(dice, least, batch):
    tracker = tracker_of(
        TWO_FAULTS, stop=TWO_FAULTS["stop"] | {"min_throws": least, "max_throws": 8}
    )
    queues = [commands(str(die), events) for die, events in enumerate(dice)]
    mixed = [queue[turn] for turn in range(25) for queue in queues if turn < len(queue)]
    for start in range(0, len(mixed), batch):
        assert not tracker.apply(mixed[start : start + batch]).refusals
    for events, report in zip(dice, tracker.reports(), strict=True):
        decision, verdict, throws, beliefs = plain_diagnosis(events, least, 8)
        assert (report.decision, report.verdict, report.throws) == (decision, verdict, throws)
        assert report.posteriors == pytest.approx(beliefs, abs=1e-6)
        assert beliefs[report.map] == pytest.approx(max(beliefs.values()))
        assert report.throws + report.late == sum(isinstance(each, int) for each in events)


@settings(max_examples=40)
@given(EVENTS, st.booleans())
def test_an_export_with_readings_replays_to_the_same_rounds(events, repeat):
    tracker = tracker_of(TWO_FAULTS, stop=TWO_FAULTS["stop"] | {"repeat": repeat})
    journal = tracker.apply(commands("a", events)).journal
    lines = export.lines(tracker.models.values(), journal, Keeper(tracker).epilogues(tracker))
    audit = export.Audit(auditor := Tracker(keep_rounds=True))
    for line in lines:
        audit.take(line)
    audit.flush()
    ours, theirs = (
        [(each.round, each.verdict, each.throws, each.posteriors) for each in own.rounds()]
        for own in (tracker, auditor)
    )
    assert ours == theirs


def test_a_reading_is_judged_whole_and_not_table_by_table():
    tables = {
        "x": {"values": [0, 1], "fair": [0.9999, 0.0001], "loaded": [0.0001, 0.9999]},
        "y": {"values": [0, 1], "fair": [0.0001, 0.9999], "loaded": [0.9999, 0.0001]},
    }
    hypotheses = {"fair": {"pmf": "uniform"}, "loaded": {"pmf": "uniform"}}
    tracker = tracker_of(DIAGNOSIS, hypotheses=hypotheses, evidence=tables, actions={})
    report = tracker.observe("a", {"x": 1, "y": 1})
    assert (report.decision, report.log_odds) == ("open", 0)
    assert tracker.observe("a", {"x": 1}).decision == "accept"


def test_a_reading_takes_a_number_and_counts_once():
    tracker = tracker_of(DIAGNOSIS)
    message = b"""{"die": "a", "faces": [6, 6, 6, 2], "evidence": {"float_test": " Tilts"},
                   "source": "rig", "seq": 1}"""
    outcome = tracker.apply(parse(decode(message)) * 2)
    assert (outcome.totals.throws, outcome.totals.duplicates) == (4, 5)
    assert outcome.receipts["rig"].dice["a"].seq == 5
    assert tracker.report("a").posteriors["fair"] == 0.455753


def test_a_reading_after_the_decision_changes_nothing():
    tracker = tracker_of(DIAGNOSIS)
    decided = tracker.throw("a", [6] * 14)
    assert tracker.observe("a", {"float_test": "level"}) == decided


def test_a_reading_can_decide_and_the_decision_carries_the_action():
    outcome = tracker_of(DIAGNOSIS).apply(commands("a", [{"float_test": "level"}] * 9))
    [decision] = outcome.events
    assert isinstance(decision, Report)
    assert (decision.verdict, decision.action, decision.throws) == ("fair", "keep", 0)
    assert decision.log_odds == pytest.approx(math.log(0.02 / 0.98 * (0.3 / 0.95) ** 5), abs=1e-6)


def test_a_tally_is_diagnosed_like_its_throws():
    tracker = tracker_of(DIAGNOSIS)
    tracker.tally("a", {6: 3, 2: 1})
    assert tracker.observe("a", TILTS).posteriors["six_heavy"] == 0.542665


def table(**changes):
    return {"float_test": DIAGNOSIS["evidence"]["float_test"] | changes}


def test_a_reading_that_a_hypothesis_forbids_rules_out_only_that_one():
    report = tracker_of(DIAGNOSIS, evidence=table(fair=[1, 0])).observe("a", TILTS)
    assert report.posteriors == {"fair": 0, "six_heavy": 0.5, "one_heavy": 0.5}
    assert (report.decision, math.isfinite(report.log_odds)) == ("open", True)


@pytest.mark.parametrize("values", [[False, True], ["false", "true"]])
@pytest.mark.parametrize("sent", [True, "TRUE"])
def test_a_reading_may_be_true_or_false(values, sent):
    report = tracker_of(DIAGNOSIS, evidence=table(values=values)).observe("a", {"float_test": sent})
    assert report.posterior == pytest.approx(0.014 / (0.014 + 0.049), abs=1e-6)


@pytest.mark.parametrize(
    ("reading", "message"),
    [
        ({}, "empty"),
        ({"weight": 3}, r"'weight' is not a kind of evidence in the model \(float_test\)"),
        ({"float_test": "flat"}, r"'flat' is not a value of float_test \(level, tilts, sinks\)"),
        ({"float_test": None}, "null is not a value"),
        ({"float_test": ["tilts"]}, "is not a value"),
        (TILTS | {"weight": 3}, "not a kind of evidence"),
        ({"float_test": "sinks"}, "every hypothesis forbids"),
    ],
)
def test_a_wrong_reading_is_refused_and_changes_nothing(reading, message):
    rows = {name: [0.4, 0.6, 0] for name in DIAGNOSIS["hypotheses"]} | {"fair": [0.9, 0.1, 0]}
    tracker = tracker_of(DIAGNOSIS, evidence=table(values=["level", "tilts", "sinks"], **rows))
    before = tracker.throw("a", 6)
    with pytest.raises(InputError, match=message):
        tracker.observe("a", reading)
    assert tracker.report("a") == before


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"evidence": table(fair=[0.5, 0.6])}, "evidence.float_test.fair sums to 1.1"),
        ({"evidence": table(fair=[1])}, "evidence.float_test.fair must hold 2"),
        ({"evidence": table(fair=[1.2, -0.2])}, "evidence.float_test.fair: 1.2"),
        ({"evidence": table(fiar=[0.5, 0.5])}, "evidence.float_test.fiar is neither"),
        (
            {"evidence": table(values=["up", "UP"])},
            "evidence.float_test.values: 'UP' is there twice",
        ),
        ({"evidence": table(values="up")}, "must list two or more values"),
        ({"evidence": {"x": {"values": [0, 1], "fair": [0.5, 0.5]}}}, "evidence.x.six_heavy"),
        ({"evidence": table(values={"a": [0, 1], "b": [0, 1]})}, "must hold 2 by 2"),
        ({"evidence": table() | {"x": {"values": {"float_test": [0, 1]}}}}, "in another table"),
        ({"evidence": table(values={kind: [0, 1] for kind in "abcdefg"})}, "1,000 readings"),
        ({"hypotheses": {"fair": {"pmf": "uniform"}, "values": {"pmf": "uniform"}}}, "Rename"),
        ({"actions": {"keep": {"fair": 0}}}, "actions.keep needs one utility for each"),
        ({"actions": {"keep": dict.fromkeys(DIAGNOSIS["hypotheses"], math.inf)}}, "finite"),
        ({"stop": {"alpha": 0.1, "beta": 0.1}}, "give p1 and p2"),
    ],
)
def test_a_wrong_model_is_refused_by_its_setting(changes, message):
    with pytest.raises(InputError, match=message):
        tracker_of(DIAGNOSIS, **changes)


@pytest.mark.parametrize(("legendary", "verdict"), [(2, "as_published"), (0, "loaded")])
def test_the_loot_table_notices_a_missing_legendary(legendary, verdict):
    drops = ["common"] * (122 - legendary) + ["uncommon"] * 50 + ["rare"] * 20 + ["epic"] * 8
    drops += ["legendary"] * legendary
    even = [drops[place * 77 % 200] for place in range(200)]
    assert (
        Tracker(Model.load(EXAMPLES / "loot_table.toml")).throw("chest", even * 50).verdict
        == verdict
    )
