import json
import sys
import tomllib

import pytest
from click.testing import CliRunner

from deciban import InputError
from deciban.cli.main import app
from deciban.inference.planning import lattice, simulation
from deciban.inference.planning import plan as planning
from tests.programs import ROOT, long

EXAMPLES = ROOT / "examples" / "models"
SPREADS = {
    "bore": ("--sd", 0.01),
    "latency": ("--mean", 0.2, "--sd", 0.02),
    "revenue": ("--mean", 5, "--sd", 1),
}
COSTS = ("--miss-cost", 1000, "--false-alarm-cost", 100, "--throw-cost", 0.01)


@pytest.fixture
def plan(monkeypatch):
    """The command's output, in this process and with short simulations."""
    monkeypatch.setattr(planning, "BUDGET", 3e6)
    monkeypatch.setattr(planning, "MOST_TUBS", 200)

    def run(model, *arguments):
        words = ["plan", "--model", *map(str, (model, *arguments))]
        return CliRunner().invoke(app, words, catch_exceptions=False).stdout

    return run


def test_the_tubs_plan_is_exact_to_seven_digits(deciban):
    result = json.loads(deciban("plan", "--model", "tub", "--json").stdout)
    fair, loaded = result.pop("truths").values()
    assert result == {"model": "tub", "exact": True, "watch": {"false_alarm_every": 1e9}}
    assert (f"{fair['accept']:.6e}", f"{loaded['reject']:.6e}") == ("3.736716e-05", "6.792804e-03")
    assert (round(fair["mean_throws"], 6), round(loaded["mean_throws"], 6)) == (
        34.309334,
        74.154357,
    )
    assert fair["quantiles"] == {"50": 29, "95": 78, "99": 113}
    assert loaded["quantiles"] == {"50": 68, "95": 134, "99": 175}
    assert fair.keys() == {"accept", "reject", "inconclusive", "mean_throws", "quantiles"}


def test_text_speaks_of_verdicts(plan):
    rows = [" ".join(line.split()) for line in plan("tub", "--dice", 100).splitlines()]
    assert "truth called fair called loaded mean throws 50% 95% 99%" in rows
    assert "loaded 0.679% 99.321% 74.2 68 134 175" in rows
    assert "serial 0.863% 1,782 50.8 exact" in rows


def test_a_given_die_is_planned_and_put_in_the_tub(plan):
    result = json.loads(plan("tub", "--true", "0,0,0,0, 0, 1/1", "--dice", 1, "--json"))
    assert result["truths"]["given"]["quantiles"] == {"50": 14, "95": 14, "99": 14}
    for cost in result["tub"]["serial"], result["tub"]["suspect"]:
        assert (cost["failure"], cost["mean_throws"]) == (0, 14)


def test_stop_options_override_the_model(plan):
    result = json.loads(plan("tub", "--true", "0,0,0,0,0,1", "--max-throws", 13, "--json"))
    assert result["truths"]["given"]["inconclusive"] == 1
    rates = ("--alpha", 0.05, "--beta", 0.05)  # 2.1 ** 4 is the first power above 19.
    result = json.loads(plan("tub", "--true", "0,0,0,0,0,1", *rates, "--json"))
    assert result["truths"]["given"]["mean_throws"] == 4


def test_the_stop_block_can_be_pasted(plan, tmp_path):
    line = EXAMPLES / "production_line.toml"
    text = plan(line, *COSTS, "--max-throws", 500)
    block = text[text.index("[stop]") : text.index("Plan for")]
    assert tomllib.loads(block)["stop"].keys() == {"p1", "p2", "max_throws"}
    pasted = tmp_path / line.name
    pasted.write_text(line.read_text().split("[stop]")[0] + block)
    assert text.endswith(plan(pasted))


def test_dear_throws_give_advice_and_no_block(plan):
    text = plan("tub", *COSTS[:-1], 50)
    assert "Call every die fair untested, at 10.0 a die." in text
    assert "[stop]" not in text


def test_a_simulated_plan_follows_its_seed(plan):
    first, again, other = (plan("coin", "--json", "--seed", seed) for seed in (1, 1, 2))
    assert first == again
    assert json.loads(first)["truths"] != json.loads(other)["truths"]
    assert json.loads(first)["exact"] is False


def test_a_simulation_cut_short_says_so(plan, monkeypatch):
    monkeypatch.setattr(lattice, "BUDGET", 1e6)
    monkeypatch.setattr(simulation, "LONGEST", 10**5)
    assert "100% of the dice were still undecided" in plan("tub", "--min-throws", 10**7)


@pytest.mark.parametrize(
    "example",
    [
        long(each) if each.stem in ("bore", "conversion", "revenue") else each
        for each in sorted(EXAMPLES.glob("*.toml"))
    ],
    ids=lambda path: path.stem,
)
def test_every_example_is_planned_and_plotted(plan, example, tmp_path):
    spread = SPREADS.get(example.stem, ())
    text = plan(example, *spread, "--plot", tmp_path / "plan.png")
    for hypothesis in tomllib.loads(example.read_text()).get("hypotheses", ["higher"]):
        assert f"\n{hypothesis} " in text
    assert (tmp_path / "plan.png").read_bytes().startswith(b"\x89PNG")


def test_names_stay_text_in_the_terminal_and_the_plot(plan, tmp_path):
    model = tmp_path / "odd.toml"
    source = (EXAMPLES / "production_line.toml").read_text()
    model.write_text(source.replace("hypotheses.bad", r'hypotheses."$\\nope{$ [red]\u001b[2J"'))
    text = plan(model, "--plot", tmp_path / "plan.svg")
    assert r"$\nope{$ [red]\x1b[2J" in text
    assert r"$\nope{$ [red]?[2J" in (tmp_path / "plan.svg").read_text()


def test_a_plot_without_matplotlib_names_the_extra(plan, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(InputError, match=r"pip install '\.\[plot\]'"):
        plan("tub", "--plot", tmp_path / "plan.png")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("tub", "--true", "0.5,0.5"), "--true has 2 entries; it needs 6"),
        (("coin", "--true", "0.5,0.6"), "--true sums to 1.1"),
        (("coin", "--true", "nan,1"), "not a number"),
        (("coin", "--true", "half,half"), "'half' is not a number"),
        (("tub", "--miss-cost", 1), "Add --false-alarm-cost, --throw-cost"),
        (("tub", *COSTS, "--p1", 0.001), "leave out --p1"),
        (("d6", *COSTS), "need a model with two hypotheses"),
        (("tub", "--dice", 10**12), "limit of 100,000"),
        (("tub", "--plot", "plan.txt"), "must end in .png"),
        (("tub", "--plot", "nowhere/plan.png"), "no folder nowhere"),
    ],
)
def test_mistakes_are_named(plan, arguments, message):
    with pytest.raises(InputError, match=message):
        plan(*arguments)


def test_set_reaches_any_key_and_names_one_that_is_wrong(deciban):
    only_sixes = "hypotheses.loaded.pmf=[0, 0, 0, 0, 0, 1]"
    planned = deciban("plan", "--model=tub", "--json", "--set", only_sixes)
    # From odds of 1 to 99, six sixes at 6 to 1 each are the first past 199 to 1.
    assert json.loads(planned.stdout)["truths"]["loaded"]["mean_throws"] == pytest.approx(6)
    for setting, complaint in {
        "stop.max_trows=9": "stop.max_trows does not go",
        "stop.max_throws=many": "stop.max_throws",
        "faces.first=1": "faces is not a table",
        "stop.p1": "KEY=VALUE",
    }.items():
        refused = deciban("plan", "--model=tub", "--set", setting)
        assert (refused.returncode, complaint in refused.stderr) == (2, True), refused.stderr
