"""`replay --plot` and `demo --plot`."""

import json
import math
import os
from itertools import accumulate
from xml.etree import ElementTree

import numpy as np
import pytest

from deciban import Model, Tracker
from deciban.present import tape
from deciban.present.tape import Tape

TUB = {1: 0.05, 2: 0.15, 3: 0.15, 4: 0.15, 5: 0.15, 6: 0.35}


def odds_along(faces):
    steps = (math.log(6 * TUB[face]) for face in faces)
    return pytest.approx(list(accumulate(steps, initial=math.log(1 / 99))), abs=1e-5)


@pytest.fixture
def panels(monkeypatch):
    """What a tape would draw."""

    def of(tracker, recorded):
        monkeypatch.setattr("deciban.present.throw_plot.drawn", lambda panels, _: panels)
        return recorded.figure(tracker.rounds(), tracker.models)

    return of


def texts(svg):
    return [each.text for each in ElementTree.parse(svg).iterfind(".//{*}text")]


def test_each_round_is_drawn_throw_by_throw_however_it_was_batched(panels):
    tracker = Tracker(Model.load("tub", repeat=True), keep_rounds=True)
    recorded = Tape(tracker)
    tracker.throw_arrays(["a", "b"], [0, 1, 0, 1], [0, 5, 0, 1])
    tracker.throw_arrays(["b", "a"], [1, 1, 0, 1, 1], [0, 0, 5, 5, 2])
    tracker.throw("b", [1, 6])
    [panel] = panels(tracker, recorded)
    assert [(walk.die, walk.round, walk.log_odds) for walk in panel.walks] == [
        ("a", 1, odds_along([1, 1, 1, 1])),
        ("a", 2, odds_along([6, 3])),
        ("b", 1, odds_along([6, 2, 6, 1, 6])),
    ]


def test_a_tally_has_no_path(panels):
    tracker = Tracker(Model.load("tub"), keep_rounds=True)
    recorded = Tape(tracker)
    tracker.tally("a", {2: 5, 6: 1})
    [panel] = panels(tracker, recorded)
    assert panel.walks[0].throws == [0, 6]


def test_past_the_tapes_limits_the_loaded_die_is_still_drawn(panels, monkeypatch):
    monkeypatch.setattr(tape, "MAX_SYMBOLS", 100)
    tracker = Tracker(Model.load("tub"), keep_rounds=True)
    recorded = Tape(tracker)
    dice = np.arange(1_000).repeat(20)
    tracker.throw_arrays(list(map(str, range(1_000))), dice, np.where(dice == 900, 5, 0))
    [panel] = panels(tracker, recorded)
    assert sum(recorded.length(str(die), 1) for die in range(1_000)) == 100
    assert (panel.report.die, panel.walks[-1].throws) == ("900", [0, 14])
    assert panel.note.endswith("the 40 most suspect of 1,000 rounds")


def test_replay_draws_each_model_with_names_as_text(deciban, tmp_path):
    name, throws, plot = r"$\frac{<b>$", tmp_path / "throws.jsonl", tmp_path / "plot.svg"
    lines = [{"die": name, "faces": [6] * 20}, {"die": "big", "faces": [1, 20], "model": "d20"}]
    throws.write_text("\n".join(map(json.dumps, lines)))
    done = deciban("replay", throws, "--model", "tub", "--json", "--plot", plot)
    assert [json.loads(line)["die"] for line in done.stdout.splitlines()] == [name, "big"]
    assert {
        f"{name}: loaded, 20 throws",
        "big: undecided, 2 throws",
        "loaded at p2 = 99.5%",
        "fair at p1 = 0.01%",
        "loaded at 1,000 : 1",
    } <= set(texts(plot))


def test_the_demo_draws_the_die_that_it_found(deciban, tmp_path):
    done = deciban("demo", "--seed", 1, "--json", "--plot", tmp_path / "demo.svg")
    assert json.loads(done.stdout)["accepted"] in texts(tmp_path / "demo.svg")


@pytest.mark.parametrize("command", [["demo"], ["replay", "absent.csv", "--model", "tub"]])
def test_without_matplotlib_nothing_is_begun(deciban, tmp_path, command):
    (tmp_path / "matplotlib.py").write_text("raise ImportError")
    hidden = os.environ | {"PYTHONPATH": str(tmp_path)}
    done = deciban(*command, "--plot", tmp_path / "plot.png", env=hidden)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("deciban: --plot needs matplotlib")
