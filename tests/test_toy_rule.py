"""A rule from outside the package works in every command, and on the page."""

import json
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from deciban import Model
from deciban.inference.rules import RULES
from tests.inference.rule_suite import RuleSuite
from tests.programs import ROOT, Process, free_port
from tests.toy import Halves

# 1.5 ** 8 is the first power past 1 / alpha, and 1.5 ** 6 past 1 / beta.
TOML = 'kind = "halves"\nfaces = [1, 2, 3, 4]\nodds = 1.5\n[stop]\nalpha = 0.05\nbeta = 0.1\n'
WITH_THE_TOY = """
from deciban.cli.main import main
from deciban.inference.rules import RULES
from tests.toy import Halves
RULES["halves"] = Halves
main()
"""
COMMAND = [sys.executable, "-c", WITH_THE_TOY]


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
