"""A kind of test that the package has never heard of. Run as a script, this file is `deciban`."""

import json
import math
import subprocess
import sys

import numpy as np
import pytest
from playwright.sync_api import expect

from deciban import Model
from deciban.cli.main import main
from deciban.inference.arrays import Field
from deciban.inference.compiling import Compiled
from deciban.inference.definition import Label, Section, Stop
from deciban.inference.rules import RULES
from deciban.inference.rules.base import INCONCLUSIVE, OPEN, REJECT, STEP, Rule, Truth
from tests.inference.rule_suite import RuleSuite
from tests.programs import ROOT, Process, free_port


class HalvesStop(Stop, frozen=True):
    alpha: float
    beta: float


class HalvesDefinition(Section, frozen=True):
    faces: list[Label]
    odds: float
    stop: HalvesStop


class Halves(Rule):
    """Do the later half of the faces come up `odds` times as often as the earlier, or as seldom?"""

    Definition = HalvesDefinition
    verdicts = ("bottom-heavy", "top-heavy")
    own_fields = (Field("lead"),)

    def __init__(self, definition, faces):
        super().__init__(definition, faces)
        self._signs = np.where(np.arange(len(faces)) < len(faces) / 2, -1, 1)
        self._unit = math.log(definition.odds)
        self.lower, self.upper = math.log(definition.stop.beta), -math.log(definition.stop.alpha)
        weights = definition.odds ** (self._signs > 0)
        self.truths = list(map(Truth, self.verdicts, [weights[::-1], weights] / weights.sum()))

    def stepper(self, state):
        dice = state["ending"], state["throws"], state["counts"], state["lead"]
        stop = self.lower, self.upper, self.min_throws, self.max_throws
        return _step.given(dice, self._signs, self._unit, stop, like=STEP)

    def refresh(self, state):
        state["lead"] = state["counts"] @ self._signs

    def judge(self, state):
        odds = self.log_odds(state)
        return np.select([odds >= self.upper, odds <= self.lower], [1, REJECT], OPEN)

    def log_odds(self, state):
        return state["lead"] * self._unit

    def meaning(self, report):
        yield f"The later faces lead by {round(report.log_odds / self._unit)}."


@Compiled
def _step(dice, signs, unit, stop, rows, symbols, start, trail):
    endings, throws, counts, lead = dice
    lower, upper, min_throws, max_throws = stop
    for place in range(start, len(symbols)):
        row, face = rows[place], symbols[place]
        if endings[row] != OPEN:
            continue
        counts[row, face] += 1
        throws[row] += 1
        lead[row] += signs[face]
        odds = lead[row] * unit
        if len(trail):
            trail[place] = odds
        if throws[row] >= min_throws and not lower < odds < upper:
            endings[row] = 1 if odds > 0 else REJECT
        elif throws[row] >= max_throws:
            endings[row] = INCONCLUSIVE
        if endings[row] != OPEN:
            return place
    return len(symbols)


# 1.5 ** 8 is the first power past 1 / alpha, and 1.5 ** 6 past 1 / beta.
TOML = 'kind = "halves"\nfaces = [1, 2, 3, 4]\nodds = 1.5\n[stop]\nalpha = 0.05\nbeta = 0.1\n'
COMMAND = [sys.executable, "-m", __name__]


@pytest.fixture
def toy(tmp_path):
    (path := tmp_path / "toy.toml").write_text(TOML)
    return path


def run(*arguments, **options):
    command = [*COMMAND, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


class TestToy(RuleSuite):
    @pytest.fixture
    def model(self, toy, monkeypatch):
        monkeypatch.setitem(RULES, "halves", Halves)
        return Model.load(toy)


def test_replay_judges_words_and_draws_it(toy, tmp_path):
    (throws := tmp_path / "red.txt").write_text("1 " + "4 3 " * 6)
    said = run("replay", throws, "--model", toy, "--plot", tmp_path / "red.svg")
    assert "top-heavy at throw 10 of 13" in said
    assert "The later faces lead by 8." in said
    assert "top-heavy" in (tmp_path / "red.svg").read_text()


def test_plan_finds_the_gamblers_ruin(toy):
    healthy = json.loads(run("plan", "--model", toy, "--json"))["truths"]["bottom-heavy"]
    # A walk that steps up 2 times in 5, between barriers 6 below and 8 above.
    rises = (1.5**6 - 1) / (1.5**14 - 1)
    assert healthy["mean_throws"] == pytest.approx((6 - 14 * rises) / 0.2, rel=0.05)
    assert healthy["accept"] == pytest.approx(rises, abs=0.012)
    assert "top-heavy" in run("plan", "--model", toy)


def test_serve_and_the_page_take_it(toy, broker, bus, started, visit, tmp_path):
    serve = ["serve", "--model", toy, "--broker", broker.url, "--http", port := free_port()]
    started(Process([*COMMAND, *serve], tmp_path / "log", cwd=ROOT).spawn()).wait_for('"online"')
    page = visit(f"http://127.0.0.1:{port}/")
    bus.throw("red", 1, *[4] * 12)
    [decision] = bus.heard("decisions/red", 1)
    assert (decision["verdict"], decision["throws"]) == ("top-heavy", 10)
    expect(page.locator("#headline")).to_have_text("red is top-heavy")
    expect(page.locator("#odds")).to_have_accessible_name("red: 26 : 1 after 10 throws")


if __name__ == "__main__":
    RULES["halves"] = Halves
    main()
