"""A rig's whole log is replayed to a worker that has heard some of it."""

import random
import tempfile

import pytest

from deciban import Model, Tracker
from deciban.protocol.commands import as_fields
from deciban.protocol.messages import Totals
from deciban.protocol.parser import parse_one
from deciban.sources.sending.recording import Recording
from tests.programs import ROOT, cases, long

D20 = Model.load("d20")


def log_of(*runs, timed=False):
    """Each run numbers its throws from 1."""
    messages = [
        {"die": "red", "source": "rig", "seq": seq, "face": face}
        for faces in runs
        for seq, face in enumerate(faces, 1)
    ]
    return [each | {"time": 1e9 + n} for n, each in enumerate(messages)] if timed else messages


class Worker:
    def __init__(self, model=D20):
        self.tracker, self.totals, self._files = Tracker(model), Totals(), 0

    def hear(self, messages):
        for message in messages:
            self.totals.add(self.tracker.apply(parse_one(message)).totals)

    def replay(self, log):
        """As `replay --broker` passes a file on."""
        self._files += 1
        with tempfile.TemporaryFile() as spool:
            recording = Recording(
                "-", "log", spool, reader := Tracker(*self.tracker.catalogue.served)
            )
            recording.add(reader.apply([each for line in log for each in parse_one(line)]))
            for seq, each in enumerate(recording, 1):
                numbers = {"source": f"replay-{self._files}", "seq": seq, "time": each.time}
                first = {"replayed": [each.source, each.seq], "opening": each.opening.hex()}
                self.hear([{"die": each.die, **as_fields(each), **numbers, **first}])


@pytest.fixture
def worker():
    return Worker()


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize("runs", [5, 20])
def test_many_runs_that_were_all_heard_add_nothing(worker, runs, timed):
    log = log_of(*([first, 6, 6, 6] for first in range(1, runs + 1)), timed=timed)
    worker.hear(log)
    worker.replay(log)
    assert (worker.totals.throws, worker.totals.losses) == (4 * runs, 0)


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize("missed", [range(8), range(4, 8), range(8, 13), range(13, 18)], ids=str)
def test_it_fills_what_an_outage_left_out_of_any_run(worker, missed, timed):
    log = log_of(range(1, 9), range(9, 14), range(14, 19), timed=timed)
    worker.hear(each for place, each in enumerate(log) if place not in missed)
    worker.replay(log)
    counts = worker.tracker.report("red").counts
    assert [counts[str(face)] for face in range(1, 19)] == [1] * 18


def test_a_rig_that_sends_its_log_after_the_replay_adds_only_what_is_new(worker):
    runs = [range(1, 9), range(9, 14), range(14, 19)]
    worker.replay(log_of(*runs))
    worker.hear(log_of(*runs[:2], range(14, 21)))
    assert worker.totals.throws == 20


def test_a_corrected_face_does_not_make_a_log_new(worker):
    faces = list(range(1, 13))
    worker.hear(log_of(faces))
    worker.replay(log_of([*faces[:5], 20, *faces[6:], 13]))
    assert worker.totals.throws == 13


def test_runs_that_are_no_longer_known_are_dropped_and_admitted(worker):
    log = log_of(*([1 + run % 20, 1 + run // 20, 7, 8] for run in range(40)))
    worker.hear(log)
    counted = worker.totals.throws
    worker.replay(log)
    assert worker.totals.throws == counted and worker.totals.losses


@pytest.mark.parametrize("timed", [False, True])
def test_whatever_was_missed_nothing_counts_twice_and_any_loss_is_admitted(timed):
    exact, seeds = 0, cases(120)
    for seed in range(seeds):
        rng, worker = random.Random(seed), Worker()
        firsts = rng.sample(range(1, 21), rng.randint(1, 6))
        runs = [[first, *rng.choices(range(1, 21), k=rng.randint(3, 60))] for first in firsts]
        log = log_of(*runs, timed=timed)
        start = rng.randrange(len(log))
        worker.hear(log[:start] + log[start + rng.randint(0, 50) :])
        for _ in range(2):
            worker.replay(log)
        assert worker.totals.throws <= len(log), seed
        assert worker.totals.throws == len(log) or worker.totals.losses, seed
        exact += worker.totals.throws == len(log)
    assert 3 * exact > 2 * seeds


@pytest.mark.parametrize("heard", [0, 1, 3, 6])
@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize("length", [100, long(400)])
def test_runs_of_a_line_that_nearly_always_passes_count_whole(heard, timed, length):
    """Their faces agree by chance, and to drop those that do would keep only the failures."""
    worker = Worker(Model.load(ROOT / "examples/models/production_line.toml", max_throws=10**6))
    failures = (51, 1, 71, 2, 31, 3) if timed else (51, 1, 71, 1, 31, 1)
    runs = [["fail" if seq == at else "pass" for seq in range(1, length + 1)] for at in failures]
    for run in () if timed else range(1, 6, 2):  # Or nothing would tell these three apart.
        runs[run][run] = "fail"
    log = log_of(*runs, timed=timed)
    worker.hear(log[: heard * length])
    for _ in range(2):
        worker.replay(log)
        assert worker.totals.throws == 6 * length


@pytest.mark.parametrize("runs", [2, 40])
def test_no_run_of_a_file_hides_another(worker, runs):
    worker.replay(
        log_of(*([1 + run % 20, 1 + run // 20, 3] for run in range(runs)), timed=runs > 2)
    )
    assert (worker.totals.throws, worker.totals.losses) == (3 * runs, 0)
