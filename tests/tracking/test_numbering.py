from hypothesis import given
from hypothesis import strategies as st

from deciban import Model, Tracker
from deciban.protocol.commands import Command, Faces, Reset, Wrong
from deciban.protocol.messages import Totals
from deciban.storage.dice import Keeper

TUB = Model.load("tub")


def numbered(seq, *faces, source="rig", **fields):
    return Command("red", Faces(list(faces)), source=source, seq=seq, **fields)


@given(
    st.lists(st.tuples(st.sampled_from("ab"), st.integers(1, 40), st.integers(1, 6)), min_size=1)
)
def test_each_number_counts_once_in_any_order(messages):
    tracker, totals, seen = Tracker(TUB), Totals(), {"a": set(), "b": set()}
    for source, seq, size in messages:
        numbers = range(seq, seq + size)
        outcome = tracker.apply([numbered(seq, *(n % 6 + 1 for n in numbers), source=source)])
        totals.add(outcome.totals)
        seen[source].update(numbers)
        through = min(set(range(1, 99)) - seen[source]) - 1
        assert outcome.receipts[source].dice["red"].seq == through
    unique = sum(map(len, seen.values()))
    report = tracker.report("red")
    assert totals.throws == report.throws + report.late == unique
    assert totals.duplicates == sum(size for *_, size in messages) - unique
    assert totals.missing == sum(max(numbers, default=0) for numbers in seen.values()) - unique


def test_equal_faces_without_numbers_are_not_duplicates():
    assert Tracker(TUB).apply([Command("red", Faces([3]))] * 5).totals.throws == 5


def test_a_refused_throw_uses_up_its_number():
    wrong = Command("red", Wrong("no."), "rig", 5)
    commands = [numbered(1, 6, 43, 6), numbered(4, 6, model="d20"), wrong]
    outcome = Tracker(TUB).apply(commands)
    progress = outcome.receipts["rig"].dice["red"]
    assert (progress.seq, outcome.totals.throws, outcome.totals.invalid) == (5, 2, 3)
    assert "43 is not a face" in progress.error
    assert [(entry.seq, entry.what.symbols) for entry in outcome.journal] == [(1, [5]), (3, [5])]


def test_a_number_that_had_another_face_is_reported():
    tracker = Tracker(TUB)
    tracker.apply([numbered(1, 6), numbered(2, 2)])
    assert not tracker.apply([numbered(1, "6", 2.0)]).refusals
    [refusal] = tracker.apply([numbered(1, 6, 5)]).refusals
    assert "throw 2 of source 'rig' had another face" in refusal.reason


def test_a_reset_keeps_the_numbers_and_forgetting_drops_them():
    tracker = Tracker(TUB)
    assert (
        tracker.apply([numbered(1, 6), Command("red", Reset()), numbered(1, 6)]).totals.duplicates
        == 1
    )
    assert tracker.apply([Command("red", Reset(forget=True)), numbered(1, 6)]).totals.throws == 1
    assert (tracker.report("red").round, tracker.report("red").throws) == (1, 1)


def test_a_sender_can_give_up_a_gap():
    outcome = Tracker(TUB).apply([numbered(501, 6), numbered(501, 6, settled=500)])
    assert outcome.receipts["rig"].dice["red"].seq == 501
    assert (outcome.totals.throws, outcome.totals.missing) == (1, 500)


def test_a_dies_state_does_not_grow_with_its_throws_or_gaps():
    tracker = Tracker(TUB)

    def size_after(start):
        outcome = tracker.apply(numbered(start + 2 * n, 3) for n in range(1_000))
        assert outcome.totals.throws == 1_000
        assert "limit of 256 gaps" in outcome.refusals[0].reason
        [saved] = Keeper(tracker).save(["red"])
        return len(saved.record) + len(saved.sources)

    assert size_after(100_000) == size_after(200_000) < 5_000


def test_a_source_past_the_limit_is_refused_by_name_and_the_others_go_on(monkeypatch):
    monkeypatch.setattr("deciban.tracking.sources.MAX_SOURCES", 100)
    tracker = Tracker(TUB)
    first, again = (
        tracker.apply(numbered(1, 3, source=f"boot {n}") for n in range(101)) for _ in range(2)
    )
    assert (first.totals.throws, again.totals.throws, again.totals.duplicates) == (100, 0, 100)
    assert "'boot 100' is past the limit of 100 sources" in first.refusals[0].reason


def test_a_receipt_counts_the_refusals_of_earlier_ones_which_may_be_lost():
    tracker = Tracker(TUB)
    tracker.apply([numbered(1, 43)])
    assert tracker.apply([numbered(1, 43)]).receipts["rig"].dice["red"].refused == 1


def test_a_new_die_past_max_dice_is_refused_and_the_others_go_on():
    outcome = Tracker(TUB, max_dice=1).apply(
        [
            Command("blue", Faces([1])),
            numbered(1, 6),
            Command("green", Faces([1])),
            Command("blue", Faces([2])),
        ]
    )
    assert (outcome.totals.throws, outcome.totals.invalid) == (2, 2)
    assert "max_dice" in outcome.receipts["rig"].dice["red"].error
