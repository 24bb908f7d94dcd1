"""After a retraction a die stands as one does that has never had the throw."""

import json
import random

import msgspec
import pytest

from deciban import Alert, Model, Report, Tracker
from deciban.protocol.commands import Close, Command, Counts, Faces, Retract, mark_of
from deciban.protocol.events import Cleared
from deciban.storage.dice import Keeper, SavedDie
from deciban.storage.export import Audit, lines
from tests.programs import ROOT, cases

MODELS = ROOT / "examples" / "models"
THREE_RATES = Model(
    "rates",
    {"kind": "compare", "faces": ["ok", "error"], "event": "error", "arms": ["a", "b", "c"]}
    | {"stop": {"tolerance": 0.2, "alpha": 0.05, "beta": 0.05}},
)
KINDS = {
    "tub": ("tub", {}, lambda rng, late: rng.choice([1, 2, 3, 4, 5, 6] + [6] * 4 * late)),
    "lots": ("tub", {"repeat": True}, lambda rng, _: rng.choice([1, 2, 6, 6])),
    "fit": ("d6", {}, lambda rng, late: rng.choice([1, 2, 3, 4, 5, 6] + [6] * 3 * (not late))),
    "arms": (MODELS / "canary.toml", {}, lambda rng, _: rng.choice(["ok", "ok", "error"])),
    "numbers": (MODELS / "bore.toml", {}, lambda rng, late: rng.gauss(74 + 0.03 * late, 0.01)),
    "rates": (THREE_RATES, {}, lambda rng, _: rng.choice(["ok", "ok", "error"])),
    "many": (MODELS / "revenue.toml", {}, lambda rng, _: rng.gauss(10, 1)),
}


def restarted(tracker):
    saved = msgspec.msgpack.encode(Keeper(tracker).as_it_stands("die"))
    keeper = Keeper(Tracker(*tracker.catalogue.served))
    keeper.load([msgspec.msgpack.decode(saved, type=SavedDie)])
    return keeper.tracker


@pytest.mark.parametrize("kind", KINDS)
def test_it_is_as_if_the_throw_had_never_come(kind):
    source, stop, draw = KINDS[kind]
    model = source if isinstance(source, Model) else Model.load(source, **stop)
    for seed in range(cases(36)):
        rng, tracker, journal, standing = random.Random(seed), Tracker(model), [], []
        sent, size = [], rng.choice([15, 60, 900])
        for step in range(3):
            for _ in range(size):
                arm = model.arms and rng.choice(model.arms.names)
                thrown = Faces([draw(rng, step > 0)])
                sent.append(
                    Command("die", thrown, f"rig {len(sent) % 2}", len(sent) // 2 + 1, arm=arm)
                )
            standing += sent[-size:]
            journal += tracker.apply(sent[-size:]).journal
            report = tracker.report("die")
            slip = standing.pop(-rng.randint(1, min(95, report.throws + report.late)))
            tracker = restarted(tracker)
            outcome = tracker.apply([Command("die", Retract(mark_of(slip.source, slip.seq)))])
            journal, tracker = journal + outcome.journal, restarted(tracker)
            assert tracker.apply([slip]).totals.duplicates == 1

            (never := Tracker(model)).apply(standing)
            assert tracker.report("die", detailed=True) == never.report("die", detailed=True), seed
            assert tracker.open == never.open

        audit = Audit(replayed := Tracker(keep_rounds=True))
        for line in lines([model], journal, Keeper(tracker).epilogues(["die"])):
            audit.take(json.loads(msgspec.json.encode(line)))
        audit.flush()
        assert list(replayed.rounds())[-1] == tracker.report("die", detailed=True), seed


def test_a_lot_whose_only_throw_is_taken_back_is_no_round():
    tracker = Tracker(model := Model.load("tub", repeat=True))
    journal = tracker.apply([Command("red", Faces([6] * 15), "rig", 1)]).journal
    journal += retracted(tracker, 15).journal
    audit = Audit(replayed := Tracker(keep_rounds=True))
    for line in lines([model], journal, {}):
        audit.take(json.loads(msgspec.json.encode(line)))
    audit.flush()
    assert [(each.round, each.throws) for each in replayed.rounds()] == [(1, 14)]


def retracted(tracker, seq):
    return tracker.apply([Command("red", Retract(mark_of("rig", seq)))])


def test_a_verdict_is_withdrawn_only_if_it_falls_or_its_figures_change():
    tracker = Tracker(Model.load("tub"))
    tracker.apply([Command("red", Faces([6] * 14 + [5, 6]), "rig", 1)])
    assert retracted(tracker, 15).events == []
    assert retracted(tracker, 3).events == []  # A later six takes its place.
    cleared, alert = retracted(tracker, 4).events
    assert (cleared, alert.kind, tracker.report("red").code) == (Cleared("red"), "withdrawn", 0)

    tracker.apply([Command("red", Faces([1, 6, 6]), "rig", 17)])
    events = retracted(tracker, 17).events
    assert [type(each) for each in events if getattr(each, "kind", "") != "stuck"] == [
        Cleared,
        Alert,
        Report,
    ]


@pytest.mark.parametrize(
    "then", [Faces([2] * 100), Counts({2: 1}), Close()], ids=lambda e: type(e).__name__
)
def test_a_throw_that_is_final_is_refused(then):
    tracker = Tracker(Model.load("d6"))
    tracker.apply([Command("red", Faces([6]), "rig", 1), Command("red", then)])
    before = tracker.report("red", detailed=True)
    assert b"not among the last 100" in retracted(tracker, 1).resets[0]
    assert tracker.report("red", detailed=True) == before
