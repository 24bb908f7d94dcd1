"""Tables whose rows cannot be taken as they stand, which only another column or a name shows."""

from datetime import UTC, datetime, timedelta

import pytest

from deciban import InputError
from deciban.sources.files.options import Doubt
from tests.programs import ROOT
from tests.sources.files.tables import table

CANARY, LINE, BORE, LATENCY = (
    str(ROOT / "examples" / "models" / f"{name}.toml")
    for name in ("canary", "production_line", "bore", "latency")
)
START = datetime(2025, 12, 20, 7, tzinfo=UTC)


def failing_lately(spell):
    """Newest first."""
    rows = [
        [f'"{spell(START + timedelta(hours=7 * at))}"', "fail" if at > 120 and at % 2 else "pass"]
        for at in range(200)
    ]
    return table("date,result", rows[::-1])


def minutes(numbers, header="time,track,requests,errors", parts=((),)):
    rows = [
        [START + timedelta(minutes=at), arm, *part, 1_000 + at % 3, 10]
        for at in numbers
        for arm in ("baseline", "canary")
        for part in parts
    ]
    return table(header, rows)


def only_way(replayed, text, model):
    with pytest.raises(Doubt) as asked:
        replayed(text, model)
    [way] = asked.value.ways
    return way


@pytest.mark.parametrize(
    "spell",
    [
        "{:%b %d, %Y @ %H:%M:%S.000}".format,
        "{:%d/%b/%Y:%H:%M:%S +0000}".format,
        "{:%a %b %d %Y %H:%M:%S GMT+0100 (Central European Standard Time)}".format,
        "{:%d%b%Y:%H:%M:%S}".format,
        "{:%Y%m%d%H%M%S}".format,
        lambda time: int(time.timestamp()) * 10**9,
    ],
)
def test_a_log_that_is_newest_first_is_sorted(replayed, spell):
    [report] = replayed(failing_lately(spell), LINE).reports
    assert (report.verdict, report.watch) == ("good", "changed")


@pytest.mark.parametrize("spelling", ["{:%Y年%m月%d日}", "{:%d/%m}", "{:%Y-%m-%d-%H.%M.%S.000000}"])
def test_dates_that_cannot_be_read_are_not_passed_over(replayed, spelling):
    way = only_way(replayed, failing_lately(spelling.format), LINE)
    assert way.options == {"in_order": True}


def test_subtotals_do_not_count_again(replayed):
    text = minutes(range(20), "time,track,region,requests,errors", [["eu"], ["Total"]])
    assert only_way(replayed, text, CANARY).options == {"where": ["region!=Total"]}


def test_exports_that_overlap_are_refused(replayed):
    with pytest.raises(InputError, match="line 32: it repeats earlier rows"):
        replayed(minutes([*range(14), *range(6, 20)]), CANARY)
    [report] = replayed(minutes(range(20), parts=[(), ()]), CANARY).reports
    assert sum(report.overall.arms["canary"].values()) == 2 * 20_019


@pytest.mark.parametrize("name", ["user_pseudo_id", "distinct_id", "email", "cookie"])
def test_repeated_users_are_seen_under_any_name(replayed, name):
    rows = [[f"u{at % 50}", ["baseline", "canary"][at % 2], "ok"] for at in range(200)]
    way = only_way(replayed, table(f"{name},track,result", rows), CANARY)
    assert way.options == {"unit_column": name}


def test_different_characteristics_are_not_pooled(replayed):
    rows = [
        [name, size + at % 7 / 1_000] for at in range(30) for name, size in (("a", 74), ("b", 9))
    ]
    with pytest.raises(Doubt, match="measure different things") as asked:
        replayed(table("characteristic,value", rows), BORE)
    assert [way.flags[1] for way in asked.value.ways] == ["characteristic=a", "characteristic=b"]


def test_a_running_total_beside_each_minutes_counts_is_not_added_up(replayed):
    def rows(requests, errors):
        return [
            [START + timedelta(minutes=at), arm, requests(at), errors(at)]
            for at in range(30)
            for arm in ("baseline", "canary")
        ]

    header = "time,track,requests,errors"
    for requests, errors in [
        (lambda at: 1_000 + at % 7, lambda at: 3 * at + at % 2),
        (lambda at: 1_000 + at % 7, lambda at: at // 4),
        (lambda at: 1_000 + at % 7, lambda at: 5 * (at % 15)),
        (lambda at: 1_000 * (at + 1), lambda at: 9 + at % 3),
    ]:
        with pytest.raises(InputError, match="only rise, as a running total does"):
            replayed(table(header, rows(requests, errors)), CANARY)
    ramp = rows(lambda at: 1_000 * (at + 1), lambda at: (at + 1) * (7, 13, 10)[at % 3])
    assert replayed(table(header, ramp), CANARY).reports


def test_a_loss_may_stand_in_brackets(replayed):
    rows = [["$30.00", "($20.00)", "$5.00"][at % 3] for at in range(30)]
    [report] = replayed(table("value", zip(rows)), BORE).reports
    assert report.summary["mean"] == pytest.approx(5)


def test_a_unit_in_a_name_is_converted_to_the_model_s(replayed):
    rows = [[["baseline", "canary"][at % 2], 100 + at % 5] for at in range(50)]
    read = replayed(table("track,latency_ms", rows), LATENCY)
    assert read.reports[0].summary["canary"]["mean"] == pytest.approx(0.102)
    assert "times 0.001, to be in s" in read.said
    with pytest.raises(InputError, match="in thousands"):
        replayed(minutes(range(9), "time,track,requests (k),errors"), CANARY)


def test_a_flag_may_be_named_after_its_face(replayed, tmp_path):
    (model := tmp_path / "ab.toml").write_text(
        'kind = "compare"\nfaces = ["no", "converted"]\nevent = "converted"\narms = ["a", "b"]\n'
        "stop = { tolerance = 0.2, alpha = 0.05, beta = 0.05 }"
    )
    rows = [[f"u{at}", "ab"[at % 2], int(at % 5 == 0)] for at in range(100)]
    [report] = replayed(table("user_id,variant,converted", rows), str(model)).reports
    assert report.arms["a"] == {"no": 40, "converted": 10}


def cumulative(times, errors=lambda at: 9 * at + at % 4):
    """Each reading comes so many times."""
    rows = [
        [START + timedelta(minutes=at), arm, 1_000 * (at // times + 1), errors(at // times + 1)]
        for at in range(20 * times)
        for arm in ("baseline", "canary")
    ]
    return table("time,track,Total Request Count,Total Failure Count", rows)


@pytest.mark.parametrize("errors", [lambda at: 9 * at + at % 4, lambda at: 0])
def test_running_totals_that_stand_still_for_a_while_are_asked_about(replayed, errors):
    assert only_way(replayed, cumulative(3, errors), CANARY).options["totals"]


def test_totals_are_refused_where_one_column_is_none(replayed):
    counted = {"count_column": ["error=Total Failure Count"], "total_column": "Total Request Count"}
    with pytest.raises(InputError, match="not all running totals"):
        replayed(cumulative(1, lambda at: 20 - at % 3), CANARY, totals=True, **counted)


def test_last_rows_with_no_time_may_be_sums(replayed):
    text = minutes(range(9)) + ",baseline,9009,90\n,canary,9009,90\n"
    assert only_way(replayed, text, CANARY).options == {"where": ["time!="]}


@pytest.mark.parametrize(
    ("top", "row", "scale"),
    [
        ("part,bore (in)", "{},{}", 25.4),
        ("part,bore\n,cm", "{},{}", 10),
        ("part,bore,UoM", "{},{},cm", 10),
        ("part,bore_cm_measured", "{},{}", 10),
    ],
)
def test_a_unit_is_converted_wherever_it_is_said(replayed, top, row, scale):
    rows = (row.format(part, (74 + (part * 7 % 5 - 2) / 1_000) / scale) for part in range(1, 41))
    [report] = replayed("\n".join([top, *rows]), BORE).reports
    assert report.summary["mean"] == pytest.approx(74)


def test_a_unit_that_changes_late_or_is_of_another_quantity_is_not_read(replayed):
    rows = [[74 + at % 7 / 1_000, "mm" if at < 900 else "cm"] for at in range(1_000)]
    with pytest.raises(Doubt, match="measure different things"):
        replayed(table("value,unit", rows), BORE)
    with pytest.raises(InputError, match="no measure of mm"):
        replayed(table("weight_kg", (row[:1] for row in rows)), BORE)


def test_a_footer_goes_whole_though_some_of_its_labels_are_unknown(replayed):
    rows = [[part, 74 + part * 7 % 5 / 1_000] for part in range(1, 41)]
    footer = [["Average", 74.002], ["Spannweite", 0.004], ["USL", 74.05]]
    assert replayed(table("part,bore", rows + footer), BORE).reports[0].summary["count"] == 40


def test_machines_are_never_pooled_unasked(replayed):
    rows = [[f"F{at % 2}", 74 + (at % 2 - 0.5) / 50 + at % 7 / 1_000] for at in range(120)]
    read = replayed(table("Machine ID,bore", rows), BORE)
    assert [each.verdict for each in read.reports] == ["lower", "higher"]
    with pytest.raises(Doubt) as asked:
        replayed(table("filler,bore", rows), BORE)
    assert [way.flags[-1] for way in asked.value.ways] == ["filler", "--one-die"]
    with pytest.raises(Doubt, match="'cavity' could tell dice apart"):
        replayed(table("cavity,bore", ([name[1], bore] for name, bore in rows)), BORE)


def test_a_day_s_revenue_is_offered_only_over_its_visitors(replayed, tmp_path):
    (model := tmp_path / "ab.toml").write_text(
        'kind = "compare"\narms = ["a", "b"]\nstop = { tolerance = 0.2, alpha = 0.05, beta = 0.05 }'
    )
    rows = [
        [f"2026-03-{day:02}", arm, visitors + day, visitors * each + 7 * day % 11]
        for day in range(1, 29)
        for arm, visitors, each in (("a", 9_000, 2), ("b", 1_000, 3))
    ]
    way = only_way(replayed, table("date,group,visitors,revenue", rows), str(model))
    assert way.flags == ["--value-column", "revenue", "--exposure-column", "visitors"]
    way = only_way(replayed, table("date,group,visitors,revenue per visitor", rows), str(model))
    assert way.flags == ["--value-column", "revenue per visitor"]


@pytest.mark.parametrize("more", ["note", "total", "total_requests", "canary error rate"])
def test_each_arm_may_have_several_columns(replayed, more):
    rows = [[START + timedelta(minutes=at), 1_000, 100, 900, 5, 9 + at % 3] for at in range(10)]
    header = f"time,{more},canary_requests,baseline_requests,errors canary,errors baseline"
    [report] = replayed(table(header, rows), CANARY).reports
    assert report.overall.arms["canary"] == {"ok": 950, "error": 50}


def test_a_name_in_the_header_may_be_a_face(replayed):
    rows = [
        [f"u{at}", ["baseline", "canary"][at % 2], ["ok", "ok", "error"][at % 3]]
        for at in range(60)
    ]
    [report] = replayed(table("user_id,group,error", rows), CANARY).reports
    assert report.overall.arms["canary"] == {"ok": 20, "error": 10}


def test_a_count_with_two_possible_totals_is_asked_about(replayed):
    text = minutes(range(9), "time,track,total,requests,errors", [[5_000]])
    with pytest.raises(Doubt, match="could be out of any of 'requests' and 'total'"):
        replayed(text, CANARY)


def test_a_code_named_result_does_not_win_over_the_measurement(replayed):
    rows = [[74 + at * 7 % 11 / 1_000, int(at % 9 > 0)] for at in range(60)]
    for name in ("diameter_mm", "diameter"):
        with pytest.raises(Doubt) as asked:
            replayed(table(f"{name},result", rows), BORE)
        assert asked.value.ways[0].options == {"value_column": [name]}


@pytest.mark.parametrize(
    ("above", "below"), [([["Nominal", 74], ["USL", 74.05]], []), ([], [["", 74.002], ["", 0.004]])]
)
def test_limits_and_means_among_the_parts_are_asked_about(replayed, above, below):
    rows = [*above, *([part, 74 + part * 7 % 5 / 1_000] for part in range(1, 41)), *below]
    text = table("part no,value", rows)
    way = only_way(replayed, text, BORE)
    assert replayed(text, BORE, **way.options).reports[0].summary["count"] == 40


def test_each_cell_may_have_its_own_unit(replayed):
    bore = str(ROOT / "examples/models/bore.toml")
    text = "part,diameter_cm\nA,74.5 mm\nB,7.3cm\nC,0.0745 m\nD,7.4\n"
    assert replayed(text, bore).reports[0].summary["mean"] == pytest.approx(74)
    with pytest.raises(InputError, match="line 3: '7 kg' is not a number"):
        replayed(text.replace("7.3cm", "7 kg"), bore)


def test_a_count_with_an_exponent_has_no_thousands(replayed):
    read = replayed("face,count\nH,2.742E+03\nT,2.7E+03\n", "coin")
    assert read.counts == {"rolls": {"H": 2742, "T": 2700}}
