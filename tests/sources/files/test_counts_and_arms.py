"""Tables with a row for each minute, and tables of two arms."""

import numpy as np
import pytest

from deciban import InputError, Model, Tracker, replay
from tests.programs import ROOT

SPLIT = Model.load(ROOT / "examples/split/split.toml")
CANARY = Model.load(ROOT / "examples/models/canary.toml")
MINUTES = np.vstack(
    [
        np.random.default_rng(0).multinomial(10_000, pmf, 40)
        for pmf in ([0.5, 0.25, 0.25], [0.52, 0.26, 0.22])
    ]
).tolist()


def read(tmp_path, header, rows, model, **options):
    (path := tmp_path / "die.csv").write_text("\n".join([header, *rows]))
    [report] = replay(path, model, **options)
    return report


def stamp(minute, second=0):
    return f"2026-03-02 {9 + minute // 60:02}:{minute % 60:02}:{second:02}"


WIDE = [f"{stamp(m)},{c},{a},{b}" for m, (c, a, b) in enumerate(MINUTES)]
CELLS = [
    (m, at, face, n)
    for m, row in enumerate(MINUTES)
    for at, (face, n) in enumerate(zip(SPLIT.faces.names, row, strict=True))
]


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("time,control,a,b", WIDE),
        ("time,control,a,b", WIDE[::-1]),
        ("minute,variant,count", [f"{m},{face},{n}" for m, _, face, n in CELLS]),
        ("time,variant,count", [f"{stamp(m, at)},{face},{n}" for m, at, face, n in CELLS]),
        (
            "time,variant,count",
            [f"{stamp(m)},{face},{n}" for m, _, face, n in sorted(CELLS, key=lambda c: c[1])],
        ),
    ],
    ids=["wide", "newest first", "long", "stamped apart", "sorted by face"],
)
def test_each_minute_is_a_block_as_on_the_bus(tmp_path, header, rows):
    tracker = Tracker(SPLIT)
    for minute, counts in enumerate(MINUTES):
        tracker.tally("die", dict(zip(SPLIT.faces.names, counts, strict=True)), time=stamp(minute))
    tracker.close("die")
    report = read(tmp_path, header, rows, SPLIT, layout="tally" if "09:00:01" in rows[1] else None)
    assert report == tracker.report("die", detailed=True)
    assert (report.verdict, report.watch) == ("as_planned", "changed")


def test_unordered_minutes_are_judged_on_their_totals(tmp_path):
    assert read(tmp_path, "time,control,a,b", WIDE, SPLIT, unordered=True).throws == 800_000


def test_running_totals_are_not_taken_for_minutes(tmp_path):
    totals = np.cumsum(MINUTES, axis=0)
    rows = [f"{m},{face},{totals[m, at]}" for m, at, face, _ in CELLS]
    with pytest.raises(InputError, match="running totals"):
        read(tmp_path, "minute,variant,count", rows, SPLIT)


BY_ARM = {"baseline": ["ok"] * 9 + ["error"], "canary": ["ok"] * 7 + ["error"] * 3}


@pytest.mark.parametrize(
    ("header", "rows", "options"),
    [
        ("group,result", [f"{arm},{face}" for arm in BY_ARM for face in BY_ARM[arm] * 10], {}),
        ("arm,ok,error", ["baseline,90,10", "Canary,70,30"], {}),
        ("result,baseline,canary", ["ok,90,70", "error,10,30"], {}),
        (
            "arm,result,count",
            ["baseline,ok,90", "canary,ok,70", "baseline,error,10", "canary,error,30"],
            {},
        ),
        (
            "pool,errors,requests",
            ["baseline,10,100", "canary,30,100"],
            {"arm_column": "pool", "count_column": "error=errors", "total_column": "requests"},
        ),
    ],
    ids=["sorted by arm", "a row an arm", "a column an arm", "long", "out of"],
)
def test_two_arms_in_any_layout_are_one_block(tmp_path, header, rows, options):
    both_sides = Model(
        CANARY.name,
        CANARY.definition
        | {"stop": CANARY.definition["stop"] | {"tolerance": 0.2, "side": "both"}},
    )
    assert read(tmp_path, header, rows, both_sides, **options).log_odds == 3.534347


def test_arms_in_turn_are_single_throws(tmp_path):
    tracker, pairs = Tracker(CANARY), list(zip(*BY_ARM.values(), strict=True)) * 30
    for pair in pairs:
        for arm, face in zip(BY_ARM, pair, strict=True):
            tracker.throw("die", face, arm=arm)
    long = [f"{arm},{face}" for pair in pairs for arm, face in zip(BY_ARM, pair, strict=True)]
    for header, rows in (("arm,result", long), ("baseline,canary", map(",".join, pairs))):
        assert read(tmp_path, header, rows, CANARY) == tracker.report("die", detailed=True)


def test_a_table_without_arms_is_refused(tmp_path):
    with pytest.raises(InputError, match="no column names the arm, baseline or canary"):
        read(tmp_path, "result", ["ok", "error"], CANARY)


ARMS = "baseline", "canary"
BEFORE = [f"{minute},baseline,800,200" for minute in range(20)]
BOTH = [f"{m},{counts}" for m in range(20, 30) for counts in ("canary,950,50", "baseline,990,10")]


def test_the_time_before_an_arm_begins_is_not_compared(tmp_path):
    report = read(tmp_path, "minute,arm,ok,error", BEFORE + BOTH, CANARY)
    live = Tracker(CANARY)
    for row in BEFORE + BOTH[::-1]:
        _, arm, ok, error = row.split(",")
        sent = live.tally("release", {"ok": int(ok), "error": int(error)}, arm=arm)
    for each in (report, sent):
        assert each.verdict == "higher"
        assert each.estimate.value == pytest.approx(50 * 990 / (950 * 10), rel=0.01)


def test_arms_that_never_share_a_period_get_no_verdict(tmp_path):
    report = read(tmp_path, "minute,arm,ok,error", [*BEFORE, "25,canary,950,50"], CANARY)
    assert (report.held, report.unpaired) == ("unpaired", {"baseline": 20_000, "canary": 1_000})


@pytest.mark.parametrize(
    ("header", "rows", "reason"),
    [
        ("stage,arm,ok,error", BOTH, "no column says which rows"),
        (
            "minute,arm,result",
            [f"{m},{arm},{'ok' if m % 9 else 'error'}" for arm in ARMS for m in range(99)],
            "sort the rows by it",
        ),
    ],
)
def test_totals_that_could_hide_a_drift_must_be_asked_for(tmp_path, header, rows, reason):
    with pytest.raises(InputError, match=reason):
        read(tmp_path, header, rows, CANARY)
    assert read(tmp_path, header, rows, CANARY, unordered=True).throws
