"""Columns of true and false, whose names say which face is true."""

import pytest

from deciban.sources.files.options import Doubt
from tests.programs import ROOT
from tests.sources.files.tables import table

CANARY, CONVERSION = (
    str(ROOT / f"examples/models/{name}.toml") for name in ("canary", "conversion")
)


def readings(replayed, text, model):
    """The one that is taken, or each that is offered."""
    try:
        return [replayed(text, model).reports[0].arms]
    except Doubt as doubt:
        return [replayed(text, model, **way.options).reports[0].arms for way in doubt.ways]


@pytest.mark.parametrize("count", ["count", "requests", "n"])
@pytest.mark.parametrize(
    ("name", "ok", "error"), [("error", 0, 1), ("success", "true", "false"), ("is_error", "N", "Y")]
)
def test_a_flag_may_be_the_face_of_grouped_counts(replayed, name, ok, error, count):
    rows = [
        ["baseline", ok, 990],
        ["baseline", error, 10],
        ["canary", ok, 95],
        ["canary", error, 5],
    ]
    assert readings(replayed, table(f"arm,{name},{count}", rows), CANARY) == [
        {"baseline": {"ok": 990, "error": 10}, "canary": {"ok": 95, "error": 5}}
    ]


@pytest.mark.parametrize(
    ("name", "errors"),
    [("has_error", 5), ("is_success", 15), ("error_free", 15), ("errorless", 15)],
)
def test_its_name_says_which_face_is_true(replayed, name, errors):
    rows = [[arm, at % 4 == 0] for at in range(20) for arm in ("baseline", "canary")]
    [arms] = readings(replayed, table(f"arm,{name}", rows), CANARY)
    assert arms["canary"] == {"ok": 20 - errors, "error": errors}


@pytest.mark.parametrize("more", ["visits", "total"])
def test_a_user_who_converts_is_one_throw_however_many_visits(replayed, more):
    rows = [[at, ["control", "variant"][at % 2], int(at % 5 == 0), 2 + at % 7] for at in range(100)]
    [arms] = readings(replayed, table(f"user_id,group,converted,{more}", rows), CONVERSION)
    assert arms["control"] == {"left": 40, "converted": 10}


def test_errors_that_never_pass_one_are_still_counts(replayed):
    text = "arm,requests,errors\nbaseline,500,0\ncanary,400,1\n"
    assert readings(replayed, text, CANARY) == [
        {"baseline": {"ok": 500, "error": 0}, "canary": {"ok": 399, "error": 1}}
    ]


def test_a_column_is_the_face_of_its_very_name(replayed, tmp_path):
    model = tmp_path / "lots.toml"
    model.write_text(
        'kind = "mean"\nfaces = ["good", "D"]\nvalues = [0, 1]\ntarget = 0.2\n'
        "stop = { tolerance = 0.05, alpha = 0.05, beta = 0.05 }"
    )
    assert replayed("lot,D,size\n1,12,50\n2,15,50\n", str(model)).counts == {
        "rolls": {"good": 73, "D": 27}
    }


def test_no_hint_would_split_the_arms_or_go_by_another_flag(replayed):
    pages = [("control", "old"), ("variant", "new")]
    rows = [[*pages[at % 2], at % 3 == 0, at % 5 == 0] for at in range(60)]
    read = replayed(table("group,page,returned,converted", rows), CONVERSION)
    assert read.reports[0].arms["control"] == {"left": 24, "converted": 6}
    assert "--die-column" not in read.said
