"""What is particular to throws in arrays."""

import numpy as np
import pytest

from deciban import InputError, Model, Tracker
from tests.programs import ROOT


def test_a_die_that_is_named_and_not_thrown_is_left_alone():
    tracker = Tracker(Model.load("tub"))
    tracker.throw("reset", 1, model="d6")
    tracker.reset("reset")
    tracker.throw_arrays(["unknown", "reset", "penny"], [2], [0], model="coin")
    assert [(r.die, r.model) for r in tracker.reports()] == [("reset", "d6"), ("penny", "coin")]


@pytest.mark.parametrize(
    ("faces", "reason"),
    [
        ([0, 0, 0], "max_dice"),
        (np.ma.array([1, 2, 3], mask=[0, 1, 0]), "masked"),
        ([1, [2], 3], "flat"),
    ],
)
def test_a_call_that_is_refused_leaves_no_die(faces, reason):
    tracker = Tracker(Model.load("tub"), max_dice=2)
    with pytest.raises(InputError, match=reason):
        tracker.throw_arrays("abc", [0, 1, 2], faces)
    assert len(tracker) == 0


@pytest.mark.parametrize("repeat", [False, True])
def test_a_call_large_enough_to_be_sorted_gives_what_small_ones_give(repeat):
    random, names = np.random.default_rng(0), list(map(str, range(4_000)))
    dice, faces = random.integers(0, 4_000, 100_000), random.integers(0, 6, 100_000)
    whole, parts = (Tracker(Model.load("tub", repeat=repeat)) for _ in range(2))
    pieces = zip(np.split(dice, 10), np.split(faces, 10), strict=True)
    events = [event for piece in pieces for event in parts.throw_arrays(names, *piece)]
    assert len(events) > 1_000
    assert whole.throw_arrays(names, dice, faces) == events
    assert list(whole.reports(names, detailed=True)) == list(parts.reports(names, detailed=True))


def test_the_changelog_says_that_a_name_alone_makes_no_die():
    changelog = " ".join((ROOT / "CHANGELOG.md").read_text().split())
    assert "`throw_arrays` makes no die of a name that it does not throw" in changelog


def test_arrays_that_go_in_sorted_slices_give_the_same_events(monkeypatch):
    random, names = np.random.default_rng(0), [f"die-{n}" for n in range(40)]
    dice, faces = random.integers(0, 40, 5_000), random.integers(0, 6, 5_000)
    whole = Tracker(Model.load("tub", repeat=True)).throw_arrays(names, dice, faces)
    monkeypatch.setattr("deciban.tracking.bulk.SLICE", 1)
    monkeypatch.setattr("deciban.tracking.bulk.CACHE", 1)
    assert Tracker(Model.load("tub", repeat=True)).throw_arrays(names, dice, faces) == whole
    assert len(whole) > 100
