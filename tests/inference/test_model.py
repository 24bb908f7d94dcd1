import copy

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deciban import InputError, Model, Tracker
from tests.programs import cases

TUB = """
faces = [1, 2, 3, 4, 5, 6]

[hypotheses.fair]
prior = 0.99
pmf = "uniform"

[hypotheses.loaded]
prior = 0.01
pmf = [0.05, 0.15, 0.15, 0.15, 0.15, 0.35]

[stop]
p1 = 1e-4
p2 = 0.995
"""
LOADED, STOP = "[0.05, 0.15, 0.15, 0.15, 0.15, 0.35]", "p1 = 1e-4\np2 = 0.995"


def test_the_preset_tub_is_this_file(tmp_path):
    (path := tmp_path / "tub.toml").write_text(TUB)
    assert Model.load(path).digest == Model.load("tub").digest
    assert Model.load(path, p2=0.99).digest != Model.load("tub").digest


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        (STOP, "alpha = 0.6\nbeta = 0.5", r"stop.alpha \+ stop.beta"),
        (STOP, "alpha = 0.0\nbeta = 0.05", "stop.alpha"),
        (STOP, "alpha = 5\nbeta = 5", "stop.alpha"),
        (STOP, "p1 = 0.01\np2 = 0.995", "strictly between"),
        (STOP, "p1 = 1e-4", "stop.p2 is missing"),
        (STOP, "p1 = nan\np2 = 0.9", "stop.p1"),
        (STOP, STOP + "\nalpha = 0.1", "not both"),
        (STOP, STOP + "\np3 = 0.1", "p3"),
        (STOP, STOP + "\nmin_throws = 9\nmax_throws = 8", "min_throws"),
        (LOADED, '"uniform"', "are equal"),
        (LOADED, "[0.2, 0.2, 0.2, 0.2, 0.2, 0.2]", "loaded.pmf sums to 1.2"),
        (LOADED, "[0.2, 0.2, 0.2, 0.2, 0.2]", "loaded.pmf has 5 entries"),
        (LOADED, "[1.2, -0.2, 0, 0, 0, 0]", "loaded.pmf"),
        (LOADED, '["1/0", 0, 0, 0, 0, 0]', "not a number"),
        (LOADED, "{ a = 1 }", "'a' is not a face"),
        (LOADED, "[1/2, 1/2]", "fractions need quotes"),
        (f"[stop]\n{STOP}", "", r"Add \[stop\]"),
        ("prior = 0.01", "prior = 0.5", "prior"),
        ("5, 6]", '5, "05"]', "twice"),
        ("[1, 2, 3, 4, 5, 6]", str(list(range(1001))), "limit of 1,000"),
        ("faces =", "faces", "not TOML"),
    ],
)
def test_a_wrong_model_is_refused_by_name(tmp_path, old, new, named):
    (path := tmp_path / "mine.toml").write_text(TUB.replace(old, new))
    with pytest.raises(InputError, match=f"mine.toml.*{named}"):
        Model.load(path)


def test_a_pmf_close_to_one_is_normalised():
    hypotheses = {"a": {"pmf": [0.1] * 10}, "b": {"pmf": ["1/6"] * 5 + [0.0333] * 5}}
    stop = {"alpha": 0.1, "beta": 0.1}
    model = Model.from_dict("m", {"faces": list(range(10)), "hypotheses": hypotheses, "stop": stop})
    assert model.rule.planning.pair.sum(axis=1) == pytest.approx([1, 1], abs=1e-15)


@pytest.mark.parametrize(
    ("model", "spellings", "face"),
    [
        ("d6", [6, "6", 6.0, " 06 ", "6.00", "+6"], "6"),
        ("coin", ["H", "h", "Heads", 1, "1"], "H"),
        ("d10", [0, "0", 10], "10"),
        ("D%", ["00", 0, 100], "00"),
        ("dF", [-1, "-", "\N{MINUS SIGN}1"], "-1"),
    ],
)
def test_faces_are_labels(model, spellings, face):
    assert Tracker(Model.load(model)).throw("red", spellings).counts[face] == len(spellings)


@pytest.mark.parametrize("face", [0, 7, -1, 2.5, True, None, "", "six", float("nan"), [[6]], "1_0"])
def test_anything_else_is_an_error(face):
    with pytest.raises(InputError, match=r"is not a face of d6 \(1 to 6\)"):
        Tracker(Model.load("d6")).throw("red", face)


def test_few_faces_get_a_tolerance_of_five_points():
    names = ["coin", "d2", "d3", "dF", "d4", "d5", "d100", "2d6"]
    tolerances = [Model.load(name).definition["stop"]["tolerance"] for name in names]
    assert tolerances == [0.1, 0.1, 0.15, 0.15, 0.2, 0.25, 0.25, 0.25]


ANYTHING = st.recursive(
    st.sampled_from([0, 1, -1, 0.5, 1e-300, 1e-12, 1 - 1e-16, 10**30, "1/2", "uniform", True])
    | st.floats()
    | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=5,
)
VALID = [
    {
        "faces": ["a", "b"],
        "aliases": {"x": "a"},
        "hypotheses": {"p": {"pmf": [1, 0], "prior": 0.5}, "q": {"pmf": [0.5, 0.5]}},
        "stop": {"p1": 0.01, "p2": 0.99, "min_throws": 2, "max_throws": 9, "repeat": True},
        "evidence": {"e": {"values": [1, 2], "p": [0.5, 0.5], "q": [0.1, 0.9]}},
        "actions": {"keep": {"p": 0, "q": -1}},
    },
    {
        "faces": ["a", "b"],
        "hypotheses": {"p": {"pmf": [1e-5, 1]}},
        "stop": {"tolerance": [0.2, 0.3], "alpha": 0.01, "beta": 0.01},
    },
]


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@settings(max_examples=cases(600))
@given(
    st.sampled_from(VALID), st.lists(st.tuples(st.integers(0), ANYTHING), min_size=1, max_size=2)
)
@pytest.mark.filterwarnings("error")
def test_any_definition_is_refused_or_gives_finite_reports(valid, edits):
    document = copy.deepcopy(valid)
    for choice, value in edits:
        spots = list(places(document))
        parent, key = spots[choice % len(spots)]
        parent[key] = value
    try:
        model = Model.from_dict("m", document)
        tracker = Tracker(model)
        tracker.throw("red", [model.faces.names[0]] * 30 + [*model.faces.names] * 30)
    except InputError:
        return
    report = msgspec.json.encode(tracker.report("red", detailed=True))
    assert b":null" not in report
    stored = msgspec.json.decode(msgspec.json.encode(model.definition))
    assert Model.from_dict("m", stored).digest == model.digest


def test_a_number_in_quotes_is_refused_in_plain_words():
    with pytest.raises(InputError, match=r"`stop\.alpha` must be a number, not text in quotes"):
        Model.load("d6", alpha="0.001")
