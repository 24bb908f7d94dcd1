"""The exports of experiments, canaries and inspections, as their tools write them."""

import random
from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import accumulate

import numpy as np
import openpyxl
import pytest

from deciban import InputError, replay
from deciban.sources.files.options import Doubt
from tests.programs import ROOT, cases
from tests.sources.files.tables import table

MODELS = ROOT / "examples" / "models"
CANARY, RATE, BORE = (str(MODELS / f"{name}.toml") for name in ("canary", "failure_rate", "bore"))
START = datetime(2026, 1, 28, 9, tzinfo=UTC)
STOP = "stop = { tolerance = 0.2, alpha = 0.05, beta = 0.05 }"


@pytest.fixture
def models(tmp_path):
    texts = {
        "ab": 'faces = ["control", "test"]\nhypotheses.as_planned.pmf = "uniform"\n'
        "stop = { tolerance = 0.02, alpha = 0.001, beta = 0.01 }",
        "conv": 'kind = "compare"\nfaces = ["no", "yes"]\nevent = "yes"\n'
        f'arms = ["control", "test"]\n{STOP}',
        "revenue": f'kind = "compare"\narms = ["control", "test"]\n{STOP}',
    }
    for name, text in texts.items():
        (tmp_path / f"{name}.toml").write_text(text)
    return {name: str(tmp_path / f"{name}.toml") for name in texts}


@pytest.fixture
def judged(tmp_path):
    def run(text, model, **options):
        (tmp_path / "export.csv").write_text(text)
        [report] = replay(tmp_path / "export.csv", model, **options)
        return report

    return run


@pytest.fixture
def ways(replayed):
    def run(text, model, **options):
        with pytest.raises(Doubt) as asked:
            replayed(text, model, **options)
        return asked.value.ways

    return run


def minutes(header, baseline, canary, count=30):
    """Each arm's cells come from the minute's number."""
    rows = [
        [(START + timedelta(minutes=minute)).isoformat(), *cells(minute)]
        for minute in range(count)
        for cells in (baseline, canary)
    ]
    return table(header, rows)


def by_arm(report):
    return {arm: list(counts.values()) for arm, counts in report.overall.arms.items()}


@pytest.mark.parametrize(
    ("header", "baseline", "canary", "options"),
    [
        ("minute,arm,ok,error", ["baseline", 2000, ""], ["canary", 90, 10], {}),
        ("minute,arm,total,errors", ["baseline", 2000, 0], ["canary", 100, 10], {}),
        ("minute,arm,ok,error", ["baseline", '"2,000"', 0], ["canary", 90, 10], {}),
        ("time,arm,ok,error", ["baseline", 1999.667, 0.1], ["canary", 90.2, 9.8], {"round": True}),
        ("time,name,arm,ok,error", ["web-1", "baseline", 2000, 0], ["web-2", "canary", 90, 10], {}),
        ("time,arm,ok,error,comment", ["baseline", 2000, 0, "ok"], ["canary", 90, 10, "ok"], {}),
        (
            "time,arm,ok,error,total,rate",
            ["baseline", 2000, 0, 2000, 0],
            ["canary", 90, 10, 100, 0.1],
            {},
        ),
    ],
    ids=["blank", "total", "thousands", "fractions", "pods", "comments", "worked out"],
)
def test_a_canarys_minutes(judged, header, baseline, canary, options):
    report = judged(minutes(header, lambda _: baseline, lambda _: canary), CANARY, **options)
    assert (report.die, by_arm(report)) == (
        "export",
        {"baseline": [60_000, 0], "canary": [2_700, 300]},
    )


@pytest.mark.parametrize(
    ("cells", "separator", "offered"),
    [
        (("958.667", "992.0"), ",", [{"round": True}]),
        (("2.742", "992"), ";", [{"decimal": "comma"}, {"round": True}]),
        (("2,742", "992"), ";", [{"decimal": "point"}, {"round": True}]),
    ],
)
def test_a_count_that_may_have_a_fraction_is_asked_about(ways, cells, separator, offered):
    text = "arm;ok;error\nbaseline;{};5\ncanary;{};7\n".replace(";", separator).format(*cells)
    assert [way.options for way in ways(text, CANARY)] == offered


def test_running_totals_are_asked_about_and_counted_once(judged, ways, models):
    totals = np.random.default_rng(0).multinomial(1_000, [0.5, 0.5], 60).cumsum(axis=0).tolist()
    text = table(
        "time,control,test", ([START + timedelta(minutes=m), *n] for m, n in enumerate(totals))
    )
    [way] = ways(text, models["ab"])
    assert (way.options, way.meaning.endswith("60,000 throws.")) == ({"totals": True}, True)
    assert list(judged(text, models["ab"], totals=True).overall.counts.values()) == totals[-1]


@pytest.mark.parametrize(
    "spelling",
    ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y %H:%M", "%b %d, %Y", "%d-%b-%y", "%Y/%m/%d", "%y-%m-%d",
     "%Y%m%d", "%m/%d/%Y %I:%M:%S %p", "%A, %d %B %Y", "%Y-%m-%d %H:%M:%S UTC"],
)  # fmt: skip
def test_days_are_judged_oldest_first_in_any_spelling(judged, models, spelling):
    random = np.random.default_rng(0)
    counts = [
        random.multinomial(20_000, [0.5, 0.5] if day < 30 else [0.54, 0.46]) for day in range(40)
    ]
    rows = [[f'"{START + timedelta(days=day):{spelling}}"', *n] for day, n in enumerate(counts)]
    report = judged(table("date,control,test", random.permutation(rows)), models["ab"])
    assert (report.verdict, report.watch, report.now) == ("as_planned", "changed", 1)


def test_day_and_month_are_asked_about_only_where_it_matters(replayed, ways):
    assert replayed("date,roll\n01/02/2026,6\n02/02/2026,1\n").counts
    offered = ways("date,roll\n01/02/2026,6\n02/01/2026,1\n", "d6")
    assert [way.options for way in offered] == [{"day_first": True}, {"month_first": True}]


def test_single_throws_that_run_backwards_are_wrong_now(judged):
    random = np.random.default_rng(0)
    fails = random.random(4_000) < np.repeat([0.003, 0.1], [3_000, 1_000])
    rows = [[START + timedelta(minutes=m), "fail" if f else "pass"] for m, f in enumerate(fails)]
    report = judged(table("time,result", rows[::-1]), RATE)
    assert (report.verdict, report.now) == ("within", 1)
    assert report == judged(table("time,result", rows), RATE)


def test_a_file_too_large_to_sort_says_so_if_it_is_out_of_order(replayed, monkeypatch):
    monkeypatch.setattr("deciban.sources.files.ordering.MOST_SORTED", 1_000)
    rows = [[START + timedelta(minutes=m), random.Random(m).randint(1, 6)] for m in range(3_000)]
    assert replayed(table("time,roll", rows)).counts
    with pytest.raises(InputError, match="out of order, and too many to sort"):
        replayed(table("time,roll", rows[::-1]))


def test_counts_of_a_face_that_the_model_lacks_are_unknown(judged, models):
    days = ([f"2026-03-{day:02}", 5_000 + day, 5_000, 40 * (day % 7)] for day in range(1, 21))
    report = judged(table("date,control,test,tv", days), models["ab"])
    assert (report.code, report.held, report.unknown) == (0, "unknown", {"tv": 2_520})
    report = judged("variant,users\ncontrol,50120\ntest,49890\n$multiple,3\n", models["ab"])
    assert (report.verdict, report.unknown) == ("as_planned", {"$multiple": 3})


def test_conversions_are_never_offered_as_their_opposite(judged, ways, models):
    text = "variant,visitors,conversions\ncontrol,10000,1000\ntest,10000,1300\n"
    [way] = ways(text, models["conv"])
    assert judged(text, models["conv"], **way.options).verdict == "higher"
    assert ways(text.replace("conversions", "bounces"), models["conv"]) == []


def test_a_column_of_true_and_false_goes_by_its_name(judged):
    for name, fails in (("success", 1), ("failed", 2)):
        report = judged(f"elapsed,{name}\n31,true\n40,false\n28,TRUE\n", RATE)
        assert report.overall.counts == {"pass": 3 - fails, "fail": fails}


def test_users_count_once(judged, ways, models):
    random = np.random.default_rng(0)
    variants = random.choice(["control", "test"], 3_000)
    visits = random.permutation(np.repeat(np.arange(3_000), random.geometric(0.2, 3_000)))
    text = table("user_id,variant", zip(visits, variants[visits], strict=True))
    [way] = ways(text, models["ab"])
    assert judged(text, models["ab"], **way.options).overall.counts == Counter(variants.tolist())

    rows = [[1, "control", 0], [2, "test", 0], [1, "control", 1], [2, "test", 0], [2, "control", 1]]
    report = judged(table("user,variant,converted", rows), models["conv"], unit_column="user")
    assert by_arm(report) == {"control": [0, 1], "test": [1, 0]}


@pytest.mark.parametrize(
    "text",
    [
        "1\n2\n3\n4\n5\n6\n",
        table("side,p,ci_low,ci_high", ([n, 0.167, 0.15, 0.18] for n in "615243")),
    ],
)
def test_a_list_of_the_faces_is_no_throws(replayed, text):
    with pytest.raises(InputError, match="holds no throws"):
        replayed(text)


def test_a_third_arm_is_left_out_by_a_condition(judged, ways, models):
    text = "variant,yes,no\ncontrol,100,900\ntest,130,870\nholdout,5,95\n"
    [way] = ways(text, models["conv"])
    assert way.options == {"where": ["variant!=holdout"]}
    for where in (way.options["where"], ["Variant=control", "variant=TEST"]):
        assert judged(text, models["conv"], where=where).throws == 2_000
    assert ways(text.replace("test,", "treatment,"), models["conv"]) == []


def test_each_arm_may_have_a_file_or_a_sheet(tmp_path, deciban):
    book, rows = openpyxl.Workbook(), {"old": (990, 10), "new": (950, 50)}
    book.remove(book.active)
    for name, (ok, error) in rows.items():
        cells = [["minute", "ok", "error"], *([m, ok + m % 3, error] for m in range(9))]
        cells = [row[::-1] for row in cells] if name == "new" else cells
        (tmp_path / f"{name}.csv").write_text(table("Exported today", cells))
        for row in (sheet := book.create_sheet(name), *cells)[1:]:
            sheet.append(row)
    book.save(tmp_path / "both.xlsx")
    wanted = {"baseline": [8_919, 90], "canary": [8_559, 450]}
    files = [f"baseline={tmp_path / 'old.csv'}", f"canary={tmp_path / 'new.csv'}"]
    assert by_arm(replay(None, CANARY, arm=files)[0]) == wanted
    assert (
        by_arm(replay(tmp_path / "both.xlsx", CANARY, arm=["baseline=old", "canary=new"])[0])
        == wanted
    )
    named = [
        (tmp_path / f"{old}.csv").rename(tmp_path / f"{new}.csv")
        for old, new in zip(rows, wanted, strict=True)
    ]
    assert deciban("replay", *named, "--model", CANARY).stdout.startswith(
        "baseline and canary: higher"
    )


def test_a_row_of_units_is_no_throw(judged):
    rows = [["", "mm"], *([part, 74 + (part * 7 % 5) / 1000] for part in range(1, 51))]
    assert judged(table("part no,diameter", rows), BORE).summary["count"] == 50


def test_columns_named_by_their_sides_follow_their_own_presets(replayed):
    read = replayed("d4,d6,d20\n3,6,17\n1,2,\n", None)
    assert [(each.die, each.model, each.throws) for each in read.reports] == [
        ("d4", "d4", 2),
        ("d6", "d6", 2),
        ("d20", "d20", 1),
    ]


def test_no_hint_names_a_column_that_the_face_decides(replayed):
    faces = random.Random(0).choices(range(1, 21), k=200)
    assert (
        "--die-column"
        not in replayed(table("result,Colour", ([f, "rb"[f % 2]] for f in faces)), "d20").said
    )


def test_values_with_a_count_or_in_order_of_size(judged, ways, models):
    groups = [["control", 0, 900], ["control", 40, 100], ["test", 0, 950], ["test", 40, 50]]
    summary = judged(table("variant,value,count", groups), models["revenue"]).summary
    assert [each["mean"] for each in summary.values()] == pytest.approx([4, 2])
    values = np.sort(np.random.default_rng(0).normal(74, 0.01, 200))
    [way] = ways(table("value", zip(values)), BORE)
    assert way.options == {"unordered": True}


DECOYS = {
    "running": (
        ["heads so far", "Cumulative", "running total", "H"],
        lambda hits, _: accumulate(hits),
    ),
    "other running": (["T", "Summe"], lambda hits, _: accumulate(1 - hit for hit in hits)),
    "shares": (
        ["share", "% heads", "Anteil"],
        lambda hits, _: (f"{n / k:.3f}" for k, n in enumerate(accumulate(hits), 1)),
    ),
    "ids": (
        ["id", "order_id", "Nummer"],
        lambda hits, rng: rng.sample(range(1_000, 9_000), len(hits)),
    ),
    "remarks": (
        ["remarks", "comment"],
        lambda hits, rng: (rng.choice(["ok", "cocked"]) for _ in hits),
    ),
    "money": (
        ["stake", "payout ($)", "price"],
        lambda hits, rng: (rng.choice([1, 2, 4]) * hit for hit in hits),
    ),
    "summary": (
        ["", "Summary"],
        lambda hits, _: ["Total", len(hits), 1, 0, *[""] * (len(hits) - 4)],
    ),
}


def decoyed(rng):
    """A model, a table's text, and its true counts."""
    model, faces = rng.choice([("coin", "HT"), ("d4", "1234"), ("d6", "123456")])
    shape, decoys = rng.choice(["throws", "throws", "long", "wide"]), dict(DECOYS)
    if shape == "throws":
        thrown = rng.choices(faces, k=rng.choice([40, 300]))
        columns, truth = [(rng.choice(["result", "Wurf", "toss"]), thrown)], Counter(thrown)
        hits = [int(each == faces[0]) for each in thrown]
    else:
        days = [[rng.randint(80, 120) for _ in faces] for _ in range(rng.choice([4, 20]))]
        truth = dict(zip(faces, map(sum, zip(*days, strict=True)), strict=True))
        dates = [f"{START + timedelta(days=day):%d %b %Y}" for day in range(len(days))]
        columns = [("date", dates), *zip(faces, zip(*days, strict=True), strict=True)]
        if shape == "long":
            counts = [count for day in days for count in day]
            columns = [
                ("date", [each for each in dates for _ in faces]),
                ("face", faces * len(days)),
            ]
            columns.append((rng.choice(["count", "users", "Anzahl"]), counts))
        hits = [rng.randint(0, 1) for _ in columns[0][1]]
        # Beside counts, only its name can say that a column of whole numbers is none.
        decoys = {kind: (names[:1], cells) for kind, (names, cells) in decoys.items()}
        del decoys["other running"], decoys["summary"]
    for names, cells in rng.sample(list(decoys.values()), rng.randint(1, 4)):
        columns.append((rng.choice(names), list(cells(hits, rng))))
    rng.shuffle(columns)
    header, cells = zip(*columns, strict=True)
    return model, table(",".join(header), zip(*cells, strict=True)), dict(truth)


def test_every_reading_that_is_offered_or_advised_has_the_right_counts(replayed):
    wrong, ends = [], Counter()
    for seed in range(cases(600)):
        model, text, truth = decoyed(random.Random(seed))
        try:
            readings, end = [replayed(text, model)], "read"
        except Doubt as doubt:
            readings = [replayed(text, model, **way.options) for way in doubt.ways]
            end = "offered" if readings else "nothing"
        except InputError as error:
            readings, end = [], "nothing"
            assert "add --" not in str(error)
        ends[end] += 1
        for read in readings:
            is_unknown = any(each.unknown for each in read.reports)
            if list(read.counts.values()) != [truth] or is_unknown or "add --" in read.said:
                wrong.append((seed, end, text[:120], read.notes[0]))
    print(ends, *wrong[:12], sep="\n")
    assert not wrong
    assert ends["nothing"] < 0.05 * ends.total()
