"""What a commit costs, and what comes back after it."""

import contextlib
import random
import sqlite3

import pytest
from zstandard import decompress

from deciban import Model, Tracker
from deciban.engine.delivery import Delivery
from deciban.engine.local import LocalEngine
from deciban.inference.arrays import Field
from deciban.inference.watches import alerts
from deciban.protocol.commands import Command, Counts, Faces, Reset
from deciban.storage.store import Store

WIDE = Model.from_dict(
    "wide",
    {
        "faces": list(range(1, 1_001)),
        "hypotheses": {"fair": {"pmf": "uniform"}},
        "stop": {"tolerance": 0.25, "alpha": 0.001, "beta": 0.01},
    },
)


@contextlib.contextmanager
def engine_on(path, *models):
    with contextlib.closing(Store(path)) as store:
        engine = LocalEngine(store, tracker := Tracker(*models))
        engine.tracker = tracker
        yield engine


def stored(path):
    """The bytes of each commit's dice, before they were compressed."""
    with contextlib.closing(sqlite3.connect(path)) as database:
        return [len(decompress(each)) for (each,) in database.execute("SELECT changes FROM dice")]


def reports(engine):
    return sorted(engine.tracker.reports(detailed=True), key=lambda report: report.die)


async def test_a_commit_follows_the_changed_dice_and_old_copies_do_not_pile_up(tmp_path):
    # All dice keep one size: they are never decided, and lots have no chart over time.
    never_decided = Model.load("tub", min_throws=10**6, repeat=True)
    with engine_on(path := tmp_path / "state.db", never_decided) as engine:
        await engine.submit(Delivery([Command(str(n), Faces([6])) for n in range(1_000)]))
        [all_dice] = stored(path)
        await engine.submit(Delivery([Command("999", Reset(forget=True))]))
        for _ in range(600):
            await engine.submit(Delivery([Command(str(n), Faces([3])) for n in range(100)]))
        before = reports(engine)
    assert max(stored(path)) <= 0.32 * all_dice
    assert sum(stored(path)) < 20 * all_dice
    with engine_on(path, Model.load("tub")) as engine:
        assert reports(engine) == before
    assert len(before) == 999


async def test_a_throw_of_a_thousand_faces_costs_no_more_than_one_of_six(tmp_path):
    sizes = {}
    for model in (WIDE, Model.load("d6")):
        with engine_on(path := tmp_path / model.name, model) as engine:
            for throw in range(300):
                await engine.submit(Delivery([Command("red", Faces([1 + throw % 6]))]))
        sizes[model.name] = sum(stored(path)[1:])
    assert sizes["wide"] < sizes["d6"]


@pytest.mark.parametrize("repeat", [False, True])
async def test_dice_that_are_saved_as_their_throws_come_back_whole(tmp_path, monkeypatch, repeat):
    monkeypatch.setattr("deciban.engine.partition.SLACK", 0)
    model, rng = Model.load("d100", repeat=repeat), random.Random(0)

    def command():
        die, kind = rng.choice("abcde"), rng.random()
        if kind < 0.03:
            return Command(die, Reset(forget=kind < 0.01))
        if kind < 0.06:
            return Command(die, Counts({7: 2}))
        return Command(die, Faces(rng.choices([7, 7, 8, 9], k=rng.choice([1, 1, 3, 300]))))

    before = []
    for _ in range(30):
        with engine_on(tmp_path / "state.db", model) as engine:
            assert reports(engine) == before
            for _ in range(rng.randint(1, 20)):
                await engine.submit(Delivery([command() for _ in range(rng.randint(1, 3))]))
            before = reports(engine)


async def test_fields_are_loaded_by_name_whatever_their_order(tmp_path, monkeypatch):
    model, throws = Model.load("tub"), [6, 2, 6, 6, 3, 6]
    with engine_on(path := tmp_path / "state.db", model) as engine:
        await engine.submit(Delivery([Command("red", Faces(throws))]))
    original = alerts.alert_fields

    def reordered(symbols):
        return [Field("new", initial=3), *reversed(original(symbols))]

    monkeypatch.setattr(alerts, "alert_fields", reordered)
    with engine_on(path, model) as engine:
        await engine.submit(Delivery([Command("red", Faces([6] * 30))]))
        after = reports(engine)
    monkeypatch.undo()
    (plain := Tracker(model)).throw("red", throws + [6] * 30)
    assert after == [plain.report("red", detailed=True)]


async def test_a_stored_digest_is_trusted(tmp_path):
    renamed = Model("tub", Model.load("tub").definition, "made another way")
    with engine_on(path := tmp_path / "state.db", renamed) as engine:
        await engine.submit(Delivery([Command("red", Faces([6]))]))
    with engine_on(path, Model.load("d6")) as engine:
        assert engine.tracker.throw("red", 6).model_digest == "made another way"
