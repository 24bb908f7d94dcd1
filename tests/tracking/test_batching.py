"""However throws are batched and interleaved, the tracker says what the plain method does."""

import random
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deciban import InputError, Model, Tracker
from deciban.protocol.commands import Command, Faces
from tests import plain
from tests.programs import cases

QUICK = {"tolerance": 0.6, "alpha": 0.05, "beta": 0.2}
LIMITS = {"min_throws": 30, "max_throws": 60}
TWO_D6 = [(6 - abs(total - 7)) / 36 for total in range(2, 13)]
CASES = [
    (Model.load("tub"), plain.tub),
    (Model.load("tub", **LIMITS), partial(plain.tub, **LIMITS)),
    (Model.load("d3", **QUICK), partial(plain.UnknownRound, [1 / 3] * 3, **QUICK)),
    (
        Model.load("d4", **QUICK, **LIMITS),
        partial(plain.UnknownRound, [0.25] * 4, **QUICK, **LIMITS),
    ),
    (Model.load("2d6", **QUICK), partial(plain.UnknownRound, TWO_D6, **QUICK)),
    *(
        (
            Model.load(f"d{faces}", **QUICK, **way),
            partial(plain.UnknownRound, [1 / faces] * faces, **QUICK, **way),
        )
        for faces, way in [
            (5, {"suspect": ["any", "one face", "opposite faces"]}),
            (4, {"suspect": ["one face"]}),
            (4, {"suspect": ["any"], "clear": "separately"}),
        ]
    ),
]


def eventful(rng, model, size):
    """Stretches of fair, biased and sticky throws, so that every decision and alert comes up."""
    faces, weights = [], model.healthy
    while len(faces) < size:
        stickiness = rng.choice([0, 0, 0, 0.5, 0.95])
        for _ in range(rng.randint(20, 300)):
            stuck = faces and rng.random() < stickiness
            faces.append(faces[-1] if stuck else rng.choices(range(len(weights)), weights)[0])
        weights = [rng.random() ** 2 for _ in weights]
    return faces[:size]


def stream(seed, model):
    rng = random.Random(seed)
    dice = {f"die {n}": eventful(rng, model, rng.randint(1, 600)) for n in range(rng.randint(1, 5))}
    turns = [die for die, faces in dice.items() for _ in faces]
    rng.shuffle(turns)
    left = {die: iter(faces) for die, faces in dice.items()}
    return dice, [(die, next(left[die])) for die in turns]


def in_batches(model, throws, size):
    tracker, events, journal = Tracker(model, keep_rounds=True), [], []
    for start in range(0, len(throws), size):
        batch = throws[start : start + size]
        outcome = tracker.apply(
            Command(die, Faces([model.faces.names[face]])) for die, face in batch
        )
        events += outcome.events
        journal += outcome.journal
    return list(tracker.rounds()), events, journal


@settings(max_examples=cases(60))
@given(st.sampled_from(CASES), st.integers(0, 10**6), st.integers(3, 400))
def test_any_batching_agrees_with_the_plain_method(case, seed, size):
    model, new_round = case
    dice, throws = stream(seed, model)
    reports, events, journal = in_batches(model, throws, size)
    for report in reports:
        expected = new_round()
        for face in dice[report.die]:
            expected.throw(face)
        assert plain.agrees(report, expected), (report, vars(expected))
    assert (reports, events, journal) == in_batches(model, throws, len(throws))

    tracker, names = Tracker(model), list(dice)
    which, faces = [names.index(die) for die, _ in throws], [face for _, face in throws]
    assert tracker.throw_arrays(names, which, faces) == events


@pytest.mark.parametrize("case", CASES[::2])
def test_one_throw_at_a_time_gives_the_same_events(case):
    _, throws = stream(5, case[0])
    assert in_batches(case[0], throws, 1) == in_batches(case[0], throws, len(throws))


def test_the_streams_reach_every_decision_and_alert():
    seen = set()
    for model, _ in CASES:
        for seed in range(5):
            _, events, _ = in_batches(model, stream(seed, model)[1], 10_000)
            seen |= {getattr(event, "kind", None) or event.decision for event in events}
    assert seen == {
        "accept",
        "reject",
        "inconclusive",
        "changed",
        "recovered",
        "stuck",
        "dependent",
    }


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.integers(1, 700))
def test_repeat_starts_a_round_with_the_throw_after_each_decision(seed, size):
    model = Model.load("tub", repeat=True)
    faces = eventful(random.Random(seed), model, 700)
    rounds = [plain.tub()]
    for face in faces:
        if rounds[-1].decision != "open":
            rounds.append(plain.tub())
        rounds[-1].throw(face)

    tracker, journal = Tracker(model, keep_rounds=True), []
    for start in range(0, len(faces), size):
        part = [face + 1 for face in faces[start : start + size]]
        journal += tracker.apply([Command("lot", Faces(part), source="s", seq=start + 1)]).journal
    found = [(r.round, r.decision, r.throws, r.late) for r in tracker.rounds()]
    assert found == [(n, r.decision, r.throws, 0) for n, r in enumerate(rounds, 1)]
    for number, expected in enumerate(rounds, 1):
        assert [s for e in journal if e.round == number for s in e.what.symbols] == expected.history
    assert all(
        e.what.symbols == faces[e.seq - 1 : e.seq - 1 + len(e.what.symbols)] for e in journal
    )


def test_a_batch_larger_than_one_step_loses_nothing():
    rng, expected = random.Random(1), [plain.tub() for _ in range(3)]
    dice, faces = rng.choices([0, 0, 0, 1, 2], k=90_000), rng.choices(range(6), k=90_000)
    for die, face in zip(dice, faces, strict=True):
        expected[die].throw(face)
    tracker = Tracker(Model.load("tub"))
    tracker.throw_arrays(["a", "b", "c"], dice, faces)
    assert all(map(plain.agrees, tracker.rounds(), expected))


def test_a_changed_alert_gives_the_size_of_the_bias():
    swapped = [6, 1, 6, 2, 6, 3, 6, 4, 6, 5] * 50
    faces = [*range(1, 7)] * 200 + swapped
    events = Tracker(Model.load("d6")).apply([Command("red", Faces(faces))]).events
    [alert] = [event for event in events if getattr(event, "kind", "") == "changed"]
    shown = faces[alert.throw - alert.span : alert.throw]
    assert (alert.face, alert.share) == ("6", round(shown.count(6) / len(shown), 6))
    assert 0.48 < alert.share < 0.53


def test_a_stuck_source_is_noticed_across_short_lots():
    events = (
        Tracker(Model.load("tub", repeat=True)).apply([Command("lot", Faces([1] * 100))]).events
    )
    assert [(e.kind, e.span) for e in events if hasattr(e, "kind")] == [("stuck", 13)]


@pytest.mark.parametrize(
    ("dice", "faces"), [([0], [6]), ([0], [-1]), ([1], [0]), ([0, 0], [1]), ([0], [1.5])]
)
def test_arrays_out_of_range_are_refused(dice, faces):
    with pytest.raises(InputError):
        Tracker(Model.load("tub")).throw_arrays(["red"], dice, faces)
