"""Counts as they really come: timed, late, split among pods, bursty and cumulative."""

import contextlib
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deciban import Alert, InputError, Model, Tracker, replay
from deciban.engine.delivery import Delivery
from deciban.engine.local import FilePartition
from deciban.present.report_text import describe
from deciban.protocol.commands import Close, Command, Reset
from deciban.protocol.parser import parse_one
from deciban.storage import export
from deciban.storage.store import Store
from tests.programs import ROOT, cases
from tests.series import START, bursty, canary_minutes, throw_minutes

CANARY = Model.load(ROOT / "examples/models/canary.toml")
SPLIT = Model.load(ROOT / "examples/split/split.toml")
ARMS = "baseline", "canary"


class Worker:
    def __init__(self, model=CANARY):
        self.tracker, self.alerts, self.errors = Tracker(model), [], []

    def hear(self, *messages):
        for message in messages:
            outcome = self.tracker.apply(parse_one({"die": "api"} | message))
            self.alerts += [each.kind for each in outcome.events if isinstance(each, Alert)]
            self.errors += [each.reason for each in outcome.refusals]
        return self.tracker.report("api", detailed=True)


def sent(arm, ok, error, minute=None, **more):
    time = {} if minute is None else {"time": START + 60 * minute}
    return {"arm": arm, "counts": {"ok": int(ok), "error": int(error)}, **time, **more}


def drawn(rng, arm, requests, rate, minute=None, **more):
    errors = rng.binomial(requests, rate)
    return sent(arm, requests - errors, errors, minute, **more)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_counts_pair_by_their_time_and_not_by_their_arrival():
    worker = Worker()
    report = worker.hear(
        sent("baseline", 9405, 95, 0), sent("canary", 475, 25, 1), sent("baseline", 9025, 475, 1)
    )
    assert (report.code, report.waiting, report.unpaired) == (
        0,
        10_000,
        {"baseline": 9_500, "canary": 0},
    )
    assert "`deciban close`" in describe(report, CANARY)
    closed = worker.tracker.close("api")
    assert (closed.code < 1, closed.estimate.value) == (True, pytest.approx(1, abs=0.01))


def test_a_missing_minute_shifts_nothing_during_an_incident(rng):
    worker = Worker()
    for minute in range(30):
        rate = 0.01 * 1.5 ** min(minute, 8)
        baseline = [drawn(rng, "baseline", 9_500, rate, minute)] * (minute != 1)
        report = worker.hear(*baseline, drawn(rng, "canary", 500, 2 * rate, minute))
    assert (report.verdict, report.unpaired["canary"]) == ("higher", 500)


@pytest.mark.parametrize("is_timed", [True, False])
@pytest.mark.parametrize("split", ["pods", "faces"])
def test_a_bad_canary_in_several_messages_is_never_cleared(rng, split, is_timed):
    worker = Worker()
    for turn in range(40):
        minute = turn if is_timed else None
        if split == "pods":
            pods = (drawn(rng, "canary", 500, rate, minute) for rate in (0.01, 0.4, 0.01))
            report = worker.hear(drawn(rng, "baseline", 9_500, 0.01, minute), *pods)
            continue
        for arm, rate in zip(ARMS, (0.01, 0.05), strict=True):
            errors = rng.binomial(1_000, rate)
            report = worker.hear(sent(arm, 1_000 - errors, 0, minute), sent(arm, 0, errors, minute))
    expected = ("higher", None, []) if is_timed else ("undecided", "unpaired", ["unpaired"])
    assert (report.verdict, report.held, [e for e in worker.alerts if e != "changed"]) == expected


def test_arms_with_no_errors_at_all_are_cleared():
    report = throw_minutes(Tracker(CANARY), [[[9_500, 0], [500, 0]]] * 30)
    # 14 x 500 x ln((1 - 0.001/8) / (1 - 0.001)) is the first to pass ln(1 / 0.0025).
    assert (report.verdict, report.periods) == ("within", 14)
    assert "negligible" in describe(report, CANARY)


def test_counts_that_never_vary_are_cleared():
    assert throw_minutes(Tracker(CANARY), [[[4_950, 50]] * 2] * 30).verdict == "within"


def test_long_runs_of_single_throws_are_compared_whole(rng):
    tracker = Tracker(CANARY)
    for turn in range(10):
        faces = (rng.random(1_000) < (0.01, 0.1)[turn % 2]).astype(int)
        tracker.throw_arrays(["api"], np.zeros(1_000, int), faces, arms=np.full(1_000, turn % 2))
    report = tracker.report("api", detailed=True)
    assert (report.verdict, report.throws) == ("higher", 2_000)
    assert report.overall.estimate.low < 11 < report.overall.estimate.high


def test_single_throws_that_lag_the_other_arm_are_not_compared():
    worker = Worker()
    worker.hear({"arm": "baseline", "faces": ["ok"] * 50, "time": START + 600})
    report = worker.hear({"arm": "canary", "faces": ["error"] * 50, "time": START})
    assert (report.code, report.unpaired["canary"]) == (0, 50)


@pytest.mark.parametrize("phi", [5, 10])
def test_bursts_make_few_false_findings(rng, phi):
    def verdict():
        errors = bursty(rng, np.full((60, 2), 10), phi)
        minutes = np.stack([1_000 - errors, errors], axis=2)
        return throw_minutes(Tracker(CANARY), minutes, until_decided=True).verdict

    assert [verdict() for _ in range(100)].count("higher") <= 6  # 0.2.0 made over 30.


def test_a_series_has_no_verdict_before_its_fifth_period_unless_it_is_closed():
    minutes = [[[990, 10], [800, 200]]]
    assert throw_minutes(Tracker(CANARY), minutes * 6).periods == 5
    assert throw_minutes(tracker := Tracker(CANARY), minutes * 5).held == "periods"
    assert tracker.close("api").verdict == "higher"
    throw_minutes(tracker := Tracker(CANARY), minutes * 2)
    assert "too few to test across" in describe(tracker.close("api"), CANARY)


def test_close_ends_a_round_that_nothing_decides():
    tracker = Tracker(Model.load("tub"), Model.load("d6"))
    tracker.throw("red", 6)
    assert tracker.close("red").decision == "inconclusive"
    tracker.reset("red")
    assert (tracker.close("red").decision, tracker.report("red").throws) == ("inconclusive", 0)
    with pytest.raises(InputError, match="no die"):
        tracker.close("blue")
    deciding = Tracker(Model.load("tub", at_max="decide", max_throws=100))
    deciding.throw("red", [6] * 8)
    assert deciding.close("red").verdict == "loaded"


def test_an_exporter_may_be_two_hours_late(rng):
    worker = Worker()
    worker.hear(*(drawn(rng, "baseline", 1_000, 0.01, minute) for minute in range(119)))
    report = worker.hear(*(drawn(rng, "canary", 1_000, 0.03, minute) for minute in range(119)))
    assert (report.verdict, report.unpaired) == ("higher", None)


@pytest.mark.parametrize("wild", [0, 9])
@pytest.mark.parametrize("years", [-30, 30])
def test_one_wild_time_moves_nothing(rng, wild, years):
    worker = Worker()
    for minute in range(20):
        when = minute + years * 525_600 * (minute == wild)
        report = worker.hear(
            drawn(rng, "canary", 1_000, 0.01, when), drawn(rng, "baseline", 1_000, 0.01, minute)
        )
    unpaired = report.unpaired["canary"] + report.waiting - 2_000
    assert (unpaired, report.overall.throws + report.waiting) == (1_000, 40_000)


def test_reports_once_a_day_are_periods_too(rng):
    worker = Worker()
    for day in range(9):
        rates = zip(ARMS, (0.01, 0.05), strict=True)
        report = worker.hear(*(drawn(rng, arm, 1_000, rate, 1_440 * day) for arm, rate in rates))
    assert (report.verdict, report.unpaired) == ("higher", None)


@settings(max_examples=cases(40))
@given(st.integers(0, 2**32), st.sampled_from([1, 1.3, 3]), st.booleans())
def test_splitting_and_interleaving_change_no_verdict_in_silence(seed, ratio, is_orderly):
    rng = np.random.default_rng(seed)
    minutes = canary_minutes(rng, "noise 0.3", ratio, (3_000, 3_000), minutes=30)
    throw_minutes(whole := Tracker(CANARY), minutes)
    queues = {(arm, pod): [] for arm in ARMS for pod in range(1 if is_orderly else 3)}
    for minute, by_arm in enumerate(minutes):
        for arm, counts in zip(ARMS, by_arm, strict=True):
            parts = [rng.multinomial(count, [0.25] * 4) for count in counts]
            for ok, error in zip(*parts, strict=True):
                pod = int(rng.integers(len(queues) // 2))
                queues[arm, pod].append(sent(arm, ok, error, minute + rng.random() / 2, source=pod))
    worker, turns = Worker(), [key for key, queue in queues.items() for _ in queue]
    runs, held_at = np.array_split(rng.permutation(len(turns)), 6), set()
    for place in np.concatenate([np.sort(run) if rng.random() < 0.3 else run for run in runs]):
        report = worker.hear(queues[turns[place]].pop(0))
        if report.held == "totals":  # A few parts may grow in a row by chance.
            held_at.add(report.throws)
    expected, report = whole.close("api"), worker.tracker.close("api")
    assert report.throws + report.late == 180_000
    assert not (is_orderly and report.unpaired)
    is_same = (report.verdict, report.throws) == (expected.verdict, expected.throws)
    assert is_same or report.unpaired or expected.throws in held_at


def split_totals(rng, restart):
    minutes = rng.multinomial(1_000, [0.5, 0.25, 0.25], 60)
    totals = np.vstack([part.cumsum(axis=0) for part in np.split(minutes, [restart])])
    return [dict(zip(SPLIT.faces.names, row, strict=True)) for row in totals.tolist()]


@pytest.mark.parametrize("is_timed", [True, False])
def test_running_totals_sent_as_counts_give_no_verdict(rng, is_timed):
    for restart in range(5, 60, 2):
        worker = Worker(SPLIT)
        for minute, totals in enumerate(split_totals(rng, restart)):
            report = worker.hear(
                {"counts": totals} | ({"time": START + 60 * minute} if is_timed else {})
            )
        assert (report.code, report.held, worker.alerts) == (0, "totals", ["totals"])


def test_an_honest_ramp_is_not_taken_for_totals(rng):
    for _ in range(20):
        sizes = np.rint(2_000 * 1.1 ** np.arange(60)).astype(int)
        report = throw_minutes(Tracker(SPLIT), rng.multinomial(sizes, [0.5, 0.25, 0.25])[:, None])
        assert (report.verdict, report.alerts) == ("as_planned", [])


def test_totals_count_by_their_rise_through_a_restart(rng):
    worker = Worker(SPLIT)
    report = worker.hear(*({"totals": each, "source": "pod"} for each in split_totals(rng, 30)))
    assert (report.overall.throws, report.code < 1, worker.alerts) == (60_000, True, [])


def test_totals_go_by_time_or_else_by_number_and_outlast_a_reset():
    def totals(six, **order):
        return {"totals": {"6": six, "2": 1}, "source": "pod", **order}

    for orders in ([{"seq": n} for n in (1, 3, 2)], [{"time": START + n} for n in (1, 3, 2)]):
        worker = Worker(Model.load("tub"))
        report = worker.hear(
            *(totals(n, **each) for n, each in zip((1, 5, 3), orders, strict=True))
        )
        assert report.throws == 6
        worker.tracker.reset("api")
        later = {"seq": 4} if "seq" in orders[0] else {"time": START + 4}
        assert worker.hear({"totals": {"6": 7}, "source": "pod", **later}).throws == 2
    with pytest.raises(InputError, match="needs a `source`"):
        parse_one({"die": "api", "totals": {"6": 1}})


def test_totals_of_a_sender_that_numbers_afresh_count():
    worker = Worker(Model.load("tub"))
    runs = (1, 2), (2, 4), (3, 5), (1, 1), (2, 3)
    report = worker.hear(*({"totals": {"2": n}, "source": "pod", "seq": seq} for seq, n in runs))
    assert report.throws == 8


def test_under_periods_the_first_totals_only_set_the_origin():
    worker = Worker(SPLIT)
    for minute, control in enumerate([1_000_000, 1_000_007]):
        report = worker.hear(
            {"totals": {"control": control}, "source": "p", "time": START + 60 * minute}
        )
    assert (report.throws, report.waiting) == (0, 7)


def test_unknown_faces_are_told_of_and_hold_the_verdict(rng):
    worker = Worker(SPLIT)
    for row in rng.multinomial(20_000, [0.5, 0.25, 0.25], 30).tolist():
        report = worker.hear(
            {"counts": dict(zip(SPLIT.faces.names, row, strict=True)) | {"c": 400}}
        )
    assert (report.throws, report.unknown, report.held) == (600_000, {"c": 12_000}, "unknown")
    assert (worker.alerts, len(worker.errors)) == (["unknown"], 30)
    assert worker.tracker.close("api").decision == "inconclusive"
    worker.hear({"counts": dict.fromkeys(map(str, range(500)), 1)})
    assert worker.alerts.count("unknown") == 10
    with pytest.raises(InputError, match="not a face"):
        worker.tracker.tally("api", {"c": 1})


def test_input_that_keeps_being_refused_raises_one_alert():
    worker = Worker()
    for minute in range(40):
        worker.hear(sent("baseline", 99, 1, minute), sent("canary-2", 99, 1, minute))
    assert worker.alerts == ["refused"]


def test_a_step_in_an_undecided_series_is_reported_and_stops_a_clearing(rng):
    wide = Model.load(ROOT / "examples/models/canary.toml", alpha=1e-30, beta=1e-30)
    minutes = canary_minutes(rng, ratio=[1] * 30 + [3] * 10, traffic=(5_000, 5_000), minutes=40)
    report = throw_minutes(Tracker(wide), minutes)
    assert (report.code, report.now, report.watch, report.held) == (0, 1, "changed", "changed")
    assert describe(report, wide).startswith("api: changed")


def test_under_repeat_what_waits_carries_over_and_a_reset_discards_it():
    tracker = Tracker(Model.load(ROOT / "examples/models/canary.toml", repeat=True))
    report = throw_minutes(tracker, [[[990, 10], [800, 200]]] * 13)
    assert (report.round, report.periods, report.waiting) == (3, 2, 2_000)
    tracker.reset("api")
    assert tracker.report("api").waiting is None


@pytest.mark.parametrize("repeat", [False, True])
def test_a_restart_and_an_export_give_the_same_reports(rng, tmp_path, repeat):
    model = Model.load(ROOT / "examples/models/canary.toml", repeat=repeat)
    commands = []
    for die, ratio in (("bad", [2] * 25 + [1] * 35), ("late", [1] * 30 + [4] * 30), ("shut", 1.2)):
        minutes = canary_minutes(rng, "noise 0.3", ratio, (5_000, 5_000), minutes=60).tolist()
        for minute, by_arm in enumerate(minutes[: 3 if die == "shut" else None]):
            for arm, counts in zip(ARMS[minute == 7 :], by_arm[minute == 7 :], strict=True):
                commands += parse_one(sent(arm, *counts, minute, die=die))
    commands += parse_one({"die": "bad", "arm": "canary", "counts": {"timeout": 2}})
    commands += [*parse_one(sent("canary", 5, 1, 0, die="waits")), Command("shut", Close())]
    commands += [*parse_one(sent("canary", 5, 1, 0, die="reset")), Command("reset", Reset())]
    commands += parse_one(sent("baseline", 5, 1, die="reset"))
    (whole := Tracker(model)).apply(commands)
    for start in range(0, len(commands), 50):
        with contextlib.closing(Store(tmp_path / "state.db")) as store:
            partition = FilePartition(store, Tracker(model))
            partition.commit(Delivery(commands[start : start + 50]))
            epilogues = partition.keeper.epilogues(partition.tracker)
            lines = list(export.lines(store.models(), store.journal(), epilogues))
    expected = {each.die: each.to_dict() for each in whole.reports(detailed=True)}
    assert {e.die: e.to_dict() for e in partition.tracker.reports(detailed=True)} == expected

    text = "\n".join(
        json.dumps(line, default=lambda a: {"kind": a.kind, "throw": a.throw}) for line in lines
    )
    (path := tmp_path / "export.jsonl").write_text(text)
    replayed = {each.die: each.to_dict() for each in replay(path)}
    assert replayed == expected


def test_a_table_and_its_json_lines_agree(rng, tmp_path):
    minutes = canary_minutes(rng, ratio=3, minutes=12).tolist()
    rows = [
        (START + 60 * minute, arm, *counts)
        for minute, by_arm in enumerate(minutes)
        for arm, counts in zip(ARMS, by_arm, strict=True)
        if (minute, arm) != (2, "baseline")
    ]
    table = ["time,arm,ok,error", *(",".join(map(str, row)) for row in rows)]
    lines = [json.dumps(sent(arm, ok, error) | {"time": time}) for time, arm, ok, error in rows]
    for name, content in (("api.csv", table), ("api.jsonl", lines)):
        (tmp_path / name).write_text("\n".join(content))
    [from_table], [from_lines] = (replay(tmp_path / n, CANARY) for n in ("api.csv", "api.jsonl"))
    assert (from_table, from_table.verdict, from_table.waiting) == (from_lines, "higher", None)


@pytest.mark.parametrize("kind", ["counts", "totals"])
def test_a_report_that_is_an_hour_ahead_costs_no_other(rng, kind):
    worker, totals = Worker(), {arm: np.zeros(2, int) for arm in ARMS}
    for minute in range(40):
        for arm in ARMS:
            counts = rng.multinomial(1_000, [0.99, 0.01])
            totals[arm] += counts
            message = sent(arm, *(totals[arm] if kind == "totals" else counts), source="pod")
            time = START + 60 * minute + 3_600 * (minute == 9)
            report = worker.hear(
                {"arm": arm, kind: message["counts"], "source": "pod", "time": time}
            )
    assert report.waiting + sum((report.unpaired or {}).values()) == 4_000
    assert report.overall.throws + report.waiting == 80_000 - 2_000 * (kind == "totals")


def test_totals_from_before_a_restart_do_not_count_again():
    worker = Worker(Model.load("tub"))
    reports = (1, 5), (3, 1), (2, 6), (4, 2)
    report = worker.hear(
        *({"totals": {"2": n}, "source": "p", "time": START + at} for at, n in reports)
    )
    assert report.throws == 7


def test_each_face_of_a_source_has_its_origin_even_in_a_message_of_its_own():
    worker = Worker(SPLIT)
    for minute, face, total in ((0, "a", 500), (0, "b", 900), (1, "b", 907), (1, "control", 2)):
        report = worker.hear({"totals": {face: total}, "source": "p", "time": START + 60 * minute})
    assert report.waiting == 9


@pytest.mark.parametrize("late", [range(30), range(40, 70)], ids=["at the start", "later"])
def test_a_variant_whose_own_exporter_is_late_is_waited_for(rng, late):
    worker, backlog = Worker(SPLIT), []
    for minute, users in enumerate(rng.multinomial(1_000, [0.5, 0.25, 0.25], 90).tolist()):
        *others, own = (
            {"counts": {face: count}, "source": face, "time": START + 60 * minute}
            for face, count in zip(("control", "a", "b"), users, strict=True)
        )
        backlog.append(own)
        report = worker.hear(*others)
        if minute == late[-1]:
            assert report.silent == "b"
        if minute not in late:
            report, backlog = worker.hear(*backlog), []
        assert report.now != 1
    assert (worker.alerts, report.silent, report.waiting) == ([], None, 1_000)


def test_a_variant_that_reports_no_users_is_found_at_once():
    worker = Worker(SPLIT)
    for minute in range(7):
        for face, count in (("control", 500 + minute % 2), ("a", 250), ("b", 0)):
            report = worker.hear({"counts": {face: count}, "time": START + 60 * minute})
    assert report.verdict == "loaded"


def test_a_small_arms_unknown_faces_are_measured_against_that_arm(rng):
    worker = Worker()
    for minute in range(60):
        canary = drawn(rng, "canary", 460, 0.01, minute)
        canary["counts"]["timeout"] = 40
        report = worker.hear(drawn(rng, "baseline", 9_500, 0.01, minute), canary)
    assert (report.code, report.held) == (0, "unknown")


def test_an_arm_that_has_fallen_silent_is_named(rng):
    throw_minutes((worker := Worker()).tracker, [[[4_950, 50]] * 2] * 30)
    report = worker.hear(*(sent("canary", 2_500, 2_500, minute) for minute in range(30, 34)))
    assert (report.verdict, report.silent) == ("within", "baseline")
    assert "but baseline is silent" in describe(report, CANARY).splitlines()[0]


def cleared():
    worker = Worker()
    assert throw_minutes(worker.tracker, [[[4_950, 50]] * 2] * 30).now == -1
    return worker


def totals(ok, error, minute, source="pod"):
    counters = {"totals": {"ok": ok, "error": error}, "source": source}
    return {"arm": "canary", "time": START + 60 * minute, **counters}


BLIND_SPOTS = {
    "silent": lambda minute: [sent("canary", 0, 0, minute)],
    "unknown": lambda minute: [
        sent("canary", 0, 0, minute) | {"counts": {"ok": 2_475, "error": 25, "timeout": 2_500}}
    ],
    "unpaired": lambda minute: [
        sent("canary", 4_950, 50, minute),
        totals(250, 250, minute, source=f"crashes-{minute}"),
    ],
}


@pytest.mark.parametrize("held", BLIND_SPOTS)
def test_a_cleared_canary_is_not_right_now_while_its_throws_cannot_be_judged(held):
    worker = cleared()
    for minute in range(30, 40):
        report = worker.hear(sent("baseline", 4_950, 50, minute), *BLIND_SPOTS[held](minute))
    assert (report.verdict, report.now, report.held) == ("within", 0, held)
    assert ", but " in describe(report, CANARY).splitlines()[0]
    report = throw_minutes(worker.tracker, [[[4_950, 50]] * 2] * 60, start=40)
    assert (report.now, report.held) == (-1, None)


def test_closing_does_not_clear_a_canary_that_has_died():
    for minutes, decision in ((4, "reject"), (60, "inconclusive")):
        throw_minutes((worker := Worker()).tracker, [[[99_000, 1_000]] * 2] * 4)
        worker.hear(*(sent("baseline", 99_000, 1_000, minute) for minute in range(4, minutes)))
        worker.tracker.apply([Command("api", Close())])
        assert worker.hear().decision == decision
    assert worker.hear().silent == "canary"


@pytest.mark.parametrize("every", [3, 5, 10])
def test_a_lull_between_bursts_is_no_recovery(every):
    worker, good, bad = cleared(), [[4_950, 50]] * 2, [[4_950, 50], [2_500, 2_500]]
    nows = [
        throw_minutes(worker.tracker, [good if minute % every else bad], start=minute).now
        for minute in range(30, 120)
    ]
    assert set(nows[15:]) == {1}
    assert throw_minutes(worker.tracker, [good] * 60, start=120).now == -1


@pytest.mark.parametrize("slip", [(0, 0), (1_040_000, 0), (1_000_000, 50_000)])
def test_one_bad_scrape_does_not_count_a_pods_whole_life(slip):
    worker = Worker()
    for minute in range(21):
        counters = slip if minute == 10 else (1_000_000 + 4_950 * minute, 50_000 + 50 * minute)
        report = worker.hear(sent("baseline", 4_950, 50, minute), totals(*counters, minute))
    assert report.overall.arms["canary"] == {"ok": 19 * 4_950, "error": 19 * 50}


def test_one_counter_that_starts_again_by_itself_goes_on_counting():
    worker = Worker()
    for minute in range(21):
        errors = 50_000 + 50 * minute if minute < 10 else 50 * (minute - 10)
        report = worker.hear(
            sent("baseline", 4_950, 50, minute), totals(1_000_000 + 4_950 * minute, errors, minute)
        )
    assert report.overall.arms["canary"] == {"ok": 19 * 4_950, "error": 18 * 50}


@pytest.mark.parametrize("repeat", [False, True])
def test_a_change_before_the_verdict_is_told_as_one(repeat):
    model = Model.load(ROOT / "examples/models/canary.toml", repeat=repeat, alpha=1e-9, beta=1e-9)
    tracker = Tracker(model, keep_rounds=True)
    throw_minutes(tracker, [[[2_970, 30]] * 2] * 8 + [[[2_970, 30], [2_850, 150]]] * 900)
    first = next(tracker.rounds())
    assert ([each.kind for each in first.alerts], first.now) == (["changed"], 1)


def test_a_rise_that_stays_negligible_is_no_change():
    calm, risen, bad = ([[99_997, 3], [100_000 - errors, errors]] for errors in (3, 30, 300))
    tracker = Tracker(CANARY)
    assert throw_minutes(tracker, [calm] * 10 + [risen] * 50).now == -1
    assert throw_minutes(tracker, [bad] * 9, start=60).now == 1
