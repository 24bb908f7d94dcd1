"""Tables as people lay them out in a sheet, and as pandas writes them."""

from itertools import product

import numpy as np
import pytest

from deciban import InputError
from deciban.sources.files.options import Doubt
from tests.programs import ROOT
from tests.sources.files.tables import table

BORE, LOTS, CANARY, CONVERSION, LATENCY = (
    str(ROOT / f"examples/models/{name}.toml")
    for name in ("bore", "lots", "canary", "conversion", "latency")
)
ARMS = "baseline", "canary"
SIZES = np.random.default_rng(1).normal(74, 0.01, 30).round(3).tolist()


@pytest.fixture
def answers(replayed):
    """The reports of each reading that is offered."""

    def run(text, model):
        with pytest.raises(Doubt) as asked:
            replayed(text, model)
        return [replayed(text, model, **way.options).reports for way in asked.value.ways]

    return run


def test_a_label_that_is_written_once_holds_for_its_group(replayed):
    rows = [
        [lot * (at == 0), at, "fail" if at < fails else "pass"]
        for lot, fails in (("L1", 0), ("L2", 4))
        for at in range(20)
    ]
    assert replayed(table("lot,item,result", rows), LOTS, as_is=True).counts == {
        "L1": {"pass": 20},
        "L2": {"pass": 16, "fail": 4},
    }


def test_a_label_that_is_only_missing_is_not_made_up(replayed):
    rows = [["M1" if at % 3 == 0 else "", size] for at, size in enumerate(SIZES)]
    with pytest.raises(InputError, match="line 3: the die's name is empty"):
        replayed(table("machine,diameter", rows), BORE)


@pytest.mark.parametrize("part", ["{}", "P-{}"])
def test_limits_under_any_labels_are_no_values(answers, part):
    limits = [["Zeichnung", 74], ["Upper limit", 74.025], ["-Tol", -0.025]]
    rows = [[part.format(at), size] for at, size in enumerate(SIZES, 1)]
    [[report]] = answers(table("part,value", limits + rows), BORE)
    assert report.summary["mean"] == pytest.approx(np.mean(SIZES))


def test_a_machines_average_is_no_machine(answers):
    rows = [*(["M1", size] for size in SIZES), ["M1 Average", 74], ["M2", 74.01]]
    [reports] = answers(table("machine,diameter", rows), BORE)
    assert [each.die for each in reports] == ["M1", "M2"]


def test_a_subgroups_pieces_are_pooled_without_its_mean_and_range(answers):
    rows = [[*own, np.mean(own), np.ptp(own)] for own in np.reshape(SIZES, (-1, 3))]
    [report], _ = answers(table("X1,X2,X3,Xbar,R", rows), BORE)
    assert (report.summary["count"], report.summary["mean"]) == (30, pytest.approx(np.mean(SIZES)))


@pytest.mark.parametrize(("no", "yes"), [(0, 1), (False, True), ("f", "t")])
@pytest.mark.parametrize("header", ["user_id,variant,converted", "variant,converted"])
def test_a_header_may_have_the_names_of_an_arm_and_a_face(replayed, header, no, yes):
    rows = [[at, ["control", "variant"][at % 2], no if at % 5 else yes] for at in range(100)]
    read = replayed(table(header, [row[2 - header.count(",") :] for row in rows]), CONVERSION)
    assert read.reports[0].arms["variant"] == {"left": 40, "converted": 10}


def test_counts_may_have_the_name_of_what_was_counted(answers):
    text = "group,converted,user_id\ncontrol,0,1337\ncontrol,1,150\nvariant,0,1243\nvariant,1,270\n"
    [[report]] = answers(text, CONVERSION)
    assert report.arms["variant"] == {"left": 1243, "converted": 270}


def test_requests_fail_by_their_status_and_not_by_a_flag_of_something_else(replayed):
    rows = [[arm, 200 if at % 5 else 503, at % 3 > 0] for at in range(40) for arm in ARMS]
    text = table("track,status,cache_ok", rows)
    assert replayed(text, CANARY).reports[0].arms["canary"] == {"ok": 32, "error": 8}
    with pytest.raises(InputError, match=r"line 82: 404 is not a face.*aliases.4xx"):
        replayed(text := f"{text.strip()}\ncanary,404,True\ncanary,429,True\n", CANARY)
    read = replayed(text, CANARY, stop={"set": ['aliases.4xx="ok"']})
    assert read.reports[0].arms["canary"] == {"ok": 34, "error": 8}


def test_counts_may_be_by_status(replayed):
    text = "track,status,count\nbaseline,200,90\nbaseline,500,4\ncanary,200,70\ncanary,502,9\n"
    assert replayed(text, CANARY).reports[0].arms["canary"] == {"ok": 70, "error": 9}


def test_a_total_that_a_join_has_repeated_is_not_summed(replayed):
    rows = [
        [f"2026-03-01 10:0{at}", arm, kind, 1_000 + 17 * at % 40, at % 3]
        for at, arm, kind in product(range(6), ARMS, ["slow", "db", "oom"])
    ]
    with pytest.raises(InputError, match="as if one total were repeated"):
        replayed(table("minute,track,what,requests,errors", rows), CANARY)


def test_subtotals_with_no_label_do_not_count_again(answers):
    parts = {"/a": (100, 1), "/b": (60, 2), "": (160, 3)}
    rows = [
        [f"2026-03-01 10:0{at}", arm, path, *parts[path]]
        for at, arm, path in product(range(3), ARMS, parts)
    ]
    [[report]] = answers(table("minute,track,path,requests,errors", rows), CANARY)
    assert report.arms["canary"] == {"ok": 471, "error": 9}


def test_both_faces_may_be_counted_under_their_usual_names(replayed):
    text = "lot,passed,failed,yield\nL1,100,0,1.0\nL2,84,16,0.84\nL3,90,0,1.0\n"
    assert replayed(text, LOTS).counts["L2"] == {"pass": 84, "fail": 16}


def test_columns_of_limits_are_no_values(replayed):
    text = table("nominal_mm,actual,LSL,USL", [[74, size, 73.9, 74.1] for size in SIZES])
    assert replayed(text, BORE).reports[0].summary["mean"] == pytest.approx(np.mean(SIZES))


def test_a_table_of_frequencies_is_offered_as_that_alone(answers):
    counts = {50: 7, 100: 40, 150: 22, 200: 9}
    rows = [[arm, *each] for arm in ("baseline", "canary") for each in counts.items()]
    [[report]] = answers(table("track,latency_ms,requests", rows), LATENCY)
    assert report.summary["canary"]["count"] == 78


def test_running_totals_of_values_are_judged_by_their_rises(replayed, tmp_path):
    model = tmp_path / "defects.toml"
    model.write_text('kind = "mean"\ntarget = 1\nstop = { tolerance = 1, alpha = 0.1, beta = 0.1 }')
    days = np.array([[12, 10], [7, 8], [15, 11], [9, 10], [11, 12]])
    plain, running = (table("value,exposure", each.tolist()) for each in (days, days.cumsum(0)))
    with pytest.raises(Doubt, match="running totals"):
        replayed(running, str(model))
    assert replayed(running, str(model), totals=True).reports == replayed(plain, str(model)).reports
    with pytest.raises(InputError, match="do not rise"):
        replayed(plain, str(model), totals=True)


def test_further_counts_are_never_offered_as_the_names_of_dice(offered):
    text = "face,monday,tuesday\n1,21,12\n2,18,19\n3,16,15\n4,12,19\n5,15,20\n6,18,15\n"
    assert {len(counts) for reading in offered(text) for counts in reading.values()} == {6}


def test_the_header_of_a_series_from_pandas_is_no_throw(replayed):
    assert replayed(",0\n0,5\n1,4\n2,4\n3,1\n").counts == {"rolls": {"1": 1, "4": 2, "5": 1}}


@pytest.mark.parametrize("count", ["0", "f0_", "user_id"])
def test_counts_that_are_grouped_by_several_columns_are_no_single_throws(answers, count):
    days, sizes = (f"2026-03-0{day}" for day in range(1, 8)), np.random.default_rng(2)
    groups = product(days, ["control", "variant"], ["phone", "desktop"], [0, 1])
    rows = [[*group, sizes.integers(20, 300)] for group in groups]
    converted = sum(row[-1] for row in rows if row[1] == "variant" and row[3])
    [report], *_ = answers(table(f"date,group,device,converted,{count}", rows), CONVERSION)
    assert (report.overall or report).arms["variant"]["converted"] == converted


@pytest.mark.parametrize("count", ["parts", "pcs", "0"])
def test_evenly_spaced_values_may_have_counts_of_any_name(answers, count):
    rows = zip([73.98, 73.99, 74, 74.01, 74.02], [3, 14, 30, 21, 7], strict=True)
    [[report]] = answers(table(f"value,{count}", rows), BORE)
    assert report.summary["count"] == 75


@pytest.mark.parametrize(
    "text",
    [
        "latency_ms,baseline,canary\n10,4,1\n20,90,70\n40,31,52\n80,2,9\n",
        "track,le,value\nbaseline,0.1,90\nbaseline,+Inf,99\ncanary,0.1,70\ncanary,+Inf,98\n",
    ],
)
def test_a_histograms_counts_are_never_its_values(replayed, text):
    with pytest.raises(InputError, match="seems to list values"):
        replayed(text, LATENCY)


def test_as_many_numbered_rows_as_faces_could_be_a_tally(offered):
    counts = np.random.default_rng(3).integers(5, 16, (20, 2))
    rows = [[at, *own] for at, own in enumerate(counts, 1)]
    sizes = [sum(each["red"].values()) for each in offered(table("Roll,red,blue", rows), "d20")]
    assert sizes[:2] == [counts[:, 0].sum(), 20]


def test_a_ditto_mark_is_no_machine(replayed):
    rows = [[f"M{at // 10}" if at % 10 == 0 else "''", size] for at, size in enumerate(SIZES)]
    reports = replayed(table("machine,diameter", rows), BORE).reports
    assert [(each.die, each.summary["count"]) for each in reports] == [
        (f"M{n}", 10) for n in range(3)
    ]


@pytest.mark.parametrize(("earlier", "counted"), [(0, 7), (50, 6)])
def test_running_totals_that_start_from_nothing_count_their_first_day(replayed, earlier, counted):
    rows = [
        [f"2026-03-0{day}", arm, 990 * (earlier + day), 10 * (earlier + day)]
        for day in range(1, 8)
        for arm in ("baseline", "canary")
    ]
    text = table("date,arm,ok,error", rows)
    [report] = replayed(text, CANARY, totals=True).reports
    assert report.throws + report.late == 2_000 * counted
