"""`replay --broker` of a log that grows, moves, or changes."""

import json
import random

import pytest

from tests.programs import ROOT

LINE = ROOT / "examples" / "models" / "production_line.toml"
ROWS = [
    f"{'ab'[n % 2]},{face}" for n, face in enumerate(random.Random(1).choices("123456", k=1_000))
]


@pytest.fixture
def send(deciban, broker, tmp_path):
    """Writes rows to a file and sends it. Gives the throws that the worker then has, or why not."""

    def run(name, rows, *options, model="d6"):
        text = "".join(f"{row}\n" for row in ["die,face", *rows])
        if name != "-":
            (name := tmp_path / name).write_text(text)
        arguments = [name, "--model", model, "--json", "--broker", broker.url, *options]
        done = deciban("replay", *arguments, input=text)
        if done.returncode == 2:
            return done.stderr.splitlines()[-1]
        assert done.returncode == 0, done.stderr
        return sum(r["throws"] + r["late"] for r in map(json.loads, done.stdout.splitlines()))

    return run


@pytest.mark.parametrize("name", ["log.csv", "-"])
def test_only_the_new_throws_of_a_log_that_has_grown_count(serve, send, name):
    serve()
    sizes = [100, 200, 200, 301, 1_000]
    assert [send(name, ROWS[:size]) for size in sizes] == sizes


def test_a_log_is_known_under_another_name_and_another_log_is_not_taken_for_it(serve, send):
    serve()
    assert send("export 1.csv", ROWS[:3]) == 3
    assert send("export 1.csv", ROWS[:200]) == 200
    assert send("export 2.csv", ROWS[:500]) == 500
    assert send("tuesday.csv", ROWS[500:]) == 1_000


@pytest.mark.parametrize("name", ["log.csv", "log, corrected.csv"])
def test_a_log_whose_earlier_rows_have_changed_is_refused(serve, bus, send, name):
    serve()
    send("log.csv", ROWS[:300])
    for rows in (ROWS[:250] + ROWS[252:400], ROWS[:200]):
        assert "are not those that were sent before" in send(name, rows)
    bus.metrics(throws=300)
    assert send(name, ROWS[300:400], "--source", "rotated") == 400
    assert send(name, ROWS[300:450]) == 450


def test_logs_that_could_be_alike_by_chance_are_asked_about(serve, send):
    serve("--model", LINE)

    def passes(name, count, *options):
        return send(name, ["line,pass"] * count, *options, model=LINE)

    passes("monday.csv", 10)
    question = passes("tuesday.csv", 12)
    assert "that could be chance" in question
    assert passes("tuesday.csv", 12, "--source", "tuesday") == 22
    assert passes("tuesday.csv", 13) == 23
    monday = question.split("--source ")[1].split(".")[0]
    assert passes("monday, again.csv", 11, "--source", monday) == 24


def test_numbered_throws_that_the_worker_has_had_from_their_rig_count_once(
    serve, broker, bus, deciban
):
    serve()
    throws = [{"die": "j", "face": 3, "source": "rig", "seq": n} for n in range(1, 61)]
    bus.publish("deciban/throws", throws[:20] + throws[30:40])
    log = "".join(f"{json.dumps(each)}\n" for each in throws)
    assert deciban("replay", "-", "--model=tub", "--broker", broker.url, input=log).returncode == 0
    bus.publish("deciban/throws", throws[50:])
    bus.metrics(throws=60, duplicates=40, missing=0)


def test_a_log_that_covers_the_times_of_another_is_asked_about(
    serve, broker, bus, deciban, tmp_path
):
    def send(name, start, stop):
        rows = "".join(f"{row},{1e9 + n:.0f}\n" for n, row in enumerate(ROWS[start:stop], start))
        (path := tmp_path / name).write_text(f"die,face,time\n{rows}")
        return deciban("replay", path, "--model=d6", "--speed=inf", "--broker", broker.url)

    serve()
    assert [send("a.csv", 0, 100).returncode, send("b.csv", 100, 150).returncode] == [0, 0]
    for name, start in [("joined.csv", 0), ("end.csv", 130)]:
        assert "and so would this" in send(name, start, 150).stderr
    bus.metrics(throws=150)
