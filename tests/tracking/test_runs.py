"""A sender that starts its numbers again, and all that only looks like one."""

from random import Random

import pytest

from deciban import Model, Tracker
from deciban.protocol.messages import Totals
from deciban.protocol.parser import parse_one

HOUR = 3_600
NOON = 1_772_366_400


class Rig:
    def __init__(self, model="tub"):
        self.tracker, self.totals, self.errors = Tracker(Model.load(model)), Totals(), []

    def send(self, seq, **fields):
        [throws] = parse_one({"die": "red", "source": "rig", "seq": seq, **fields})
        outcome = self.tracker.apply([throws])
        self.totals.add(outcome.totals)
        self.errors += [each.reason for each in outcome.refusals]
        return outcome.receipts[throws.source].dice["red"]

    def run(self, faces, began=None, first=1):
        for seq, face in enumerate(faces, first):
            self.send(seq, face=face, time=began and began + seq)

    @property
    def books(self):
        return self.totals.throws, self.totals.missing, self.totals.losses


@pytest.fixture
def rig():
    return Rig()


def drawn(seed, count, first=None):
    faces = Random(seed).choices(range(1, 7), k=count)
    return faces if first is None else [first, *faces[1:]]


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize("sizes", [(100, 100), (1_000, 30), (3, 400), (1, 1)])
def test_a_run_whose_first_throw_differs_counts_whole(rig, timed, sizes):
    rig.run(drawn(1, sizes[0], first=1), timed * NOON or None)
    rig.run(drawn(2, sizes[1], first=2), timed * (NOON + HOUR) or None)
    assert (rig.books, rig.errors) == ((sum(sizes), 0, 0), [])


@pytest.mark.parametrize("timed", [False, True])
def test_a_device_may_reboot_again_and_again(rig, timed):
    for boot in range(20):
        rig.run(drawn(boot, 50, first=1 + boot % 2), timed * (NOON + boot * HOUR) or None)
    assert rig.books == (1_000, 0, 0)


def test_timed_throws_that_equal_the_last_runs_count_once_one_differs(rig):
    rig.run([3] * 100, NOON)
    rig.run([3] * 60 + [6] + [3] * 39, NOON + HOUR)
    assert (rig.books, rig.errors) == ((200, 0, 0), [])


def test_a_timed_run_whose_start_was_lost_counts_and_shows_the_gap(rig):
    rig.run([3] * 100, NOON)
    rig.run([4] * 20, NOON + HOUR, first=6)
    assert rig.books == (120, 5, 0)
    rig.run([4] * 5, NOON + HOUR)
    assert rig.books == (125, 0, 0)


def test_a_clock_that_starts_again_with_the_numbers_does_no_harm(rig):
    for boot in range(4):
        rig.run(drawn(boot, 50, first=1 + boot), began=10 + boot)
    assert rig.books == (200, 0, 0)


@pytest.mark.parametrize("size", [5, 200])
def test_a_retry_with_a_fresh_time_stamp_is_a_duplicate(rig, size):
    rig.run(faces := drawn(1, size), NOON)
    rig.run(faces, NOON + HOUR)
    rig.run([6, 2], NOON + 2 * HOUR, first=size + 1)
    assert (rig.books, rig.totals.duplicates, rig.errors) == ((size + 2, 0, 0), size, [])


def test_fresh_stamps_on_the_latest_of_a_long_run_raise_no_alarm(rig):
    rig.run(faces := drawn(1, 2_000), NOON)
    rig.run(faces[-50:], NOON + HOUR, first=1_951)
    assert (rig.books, rig.errors) == ((2_000, 0, 0), [])


def test_a_retry_may_be_cut_and_spelled_in_another_way(rig):
    rig.send(1, faces=[6, 2, 6])
    rig.send(1, face="6")
    rig.send(1, faces=[6.0, 2, 6, 4])
    rig.send(1, source="blocks", counts={"6": 2, "1": 1})
    rig.send(1, source="blocks", counts={"1": 1.0, "3": 0, "06": 2})
    assert (rig.books, rig.errors) == ((7, 0, 0), [])


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize(
    "stragglers", [range(1), range(97, 100), range(100), range(5, 40)], ids=str
)
def test_stragglers_of_the_run_before_never_count(rig, timed, stragglers):
    old, new = drawn(1, 100, first=1), drawn(2, 150, first=2)
    rig.run(old, timed * NOON or None)
    rig.run(new[:10], timed * (NOON + HOUR) or None)
    rig.run(old[stragglers.start : stragglers.stop], timed * NOON or None, stragglers.start + 1)
    rig.run(new[10:], timed * (NOON + HOUR) or None, first=11)
    assert rig.books[:2] == (250, 0)
    assert rig.totals.losses == 0 or not timed


def test_a_run_that_cannot_be_told_from_a_repeat_is_dropped_and_admitted_once(rig):
    rig.run(drawn(1, 100, first=1))
    rig.run(drawn(2, 120, first=1))
    assert rig.books == (120, 0, 1)
    assert any("may have started its numbers again" in each for each in rig.errors)


def test_a_timed_run_that_is_first_heard_past_what_is_remembered_is_admitted(rig):
    rig.run(drawn(1, 2_000), NOON)
    rig.run(drawn(2, 20), NOON + HOUR, first=400)
    assert rig.books == (2_000, 0, 1)


def test_one_altered_repeat_is_an_error_and_no_loss(rig):
    rig.run([6, 2, 3])
    rig.send(2, face=5)
    assert rig.books == (3, 0, 0)
    assert "throw 2 of source 'rig' had another face" in rig.errors[0]


def test_replay_spells_faces_its_own_way_and_starts_no_run():
    rig = Rig("coin")
    rig.run(["heads", "tails", "tails"])
    for seq, face in enumerate("HTTH", 1):
        rig.send(seq, source="replay-1", face=face, replayed=["rig", seq])
    assert (rig.books, rig.errors) == ((4, 0, 0), [])


def test_a_replay_that_does_not_tell_its_runs_apart_counts_nothing_twice(rig):
    runs = [drawn(boot, 60 - 10 * boot, first=1 + boot) for boot in range(3)]
    for faces in runs:
        rig.run(faces)
    capture = [(seq, face) for faces in runs for seq, face in enumerate(faces, 1)]
    for line, (seq, face) in enumerate(capture, 1):
        rig.send(line, source="replay-1", face=face, replayed=["rig", seq])
    assert rig.books == (150, 0, 0)


def test_a_refused_number_counts_when_it_is_sent_rightly_and_no_other_does(rig):
    assert rig.send(1, faces=[6, 43, 6]).seq == 3
    again = rig.send(1, faces=[6, 43, 6])
    assert (again.seq, again.refused, "43 is not a face" in again.error) == (3, 1, True)
    for _ in range(2):
        assert rig.send(1, faces=[6, 4, 6]).error is None
    assert rig.books == (3, 0, 0)


def test_a_refused_number_is_closed_once_it_is_settled(rig):
    rig.send(1, face=43)
    rig.send(2, face=6, settled=1)
    rig.send(1, face=4)
    assert rig.books == (1, 0, 0)


@pytest.mark.parametrize("seed", range(40))
def test_timed_runs_are_exact_through_any_retries(rig, seed):
    random, sent, now, total = Random(seed), [], NOON, 0
    for boot in range(5):
        own = []
        for seq, face in enumerate(drawn(random.random(), random.randint(1, 40), 1 + boot), 1):
            own.append({"seq": seq, "face": face, "time": (now := now + 1)})
            sent.append(own[-1])
            rig.send(**own[-1])
            if random.random() < 0.2:
                rig.send(**random.choice(sent))
            if random.random() < 0.2:
                rig.send(**random.choice(own) | {"time": now + 0.5})
        total += len(own)
    assert rig.books == (total, 0, 0)


@pytest.mark.parametrize(
    ("first", "second"), [([1, 2, 3, 4], [1, 2, 3, 5, 6, 6]), ([1, 2], [1, 5, 3, 4])]
)
def test_a_timed_run_that_first_differs_at_the_highest_number_counts(rig, first, second):
    rig.run(first, began=1e9)
    rig.run(second, began=1e9 + 100)
    assert rig.books == (len(first) + len(second), 0, 0)


def test_a_timed_restart_of_a_line_that_only_passes_is_admitted(rig):
    rig.run([3] * 10, began=1e9)
    rig.run([3] * 10, began=1e9 + 100)
    assert (rig.totals.throws, rig.totals.losses) == (10, 1)


def test_a_restart_that_is_like_no_one_run_is_admitted(rig):
    for faces in ([1, 2, 3], [4, 5, 6], [1, 5, 6, 6, 2]):
        rig.run(faces)
    assert rig.totals.losses == 1


def test_a_timed_run_that_begins_as_an_earlier_one_did_counts_whole(rig):
    for boot, faces in enumerate([[3, 3, 3, 4, 3], [3] * 10, [3, 3, 3, 4, 3]]):
        rig.run(faces, began=1e9 + 100 * boot)
    assert rig.books == (20, 0, 0)


def test_a_short_timed_run_that_never_differs_is_admitted(rig):
    rig.run([3] * 10 + [4], began=1e9)
    rig.run([3] * 6, began=1e9 + 100)
    rig.run([4, 3], began=1e9 + 200)
    assert rig.books == (13, 0, 1)
    assert "`time`" not in rig.errors[0]
