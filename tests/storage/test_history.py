"""The history's index, against a plain filter."""

import contextlib
import itertools
import sqlite3
from random import Random

import pytest

from deciban.protocol.events import Sort, Wanted
from deciban.storage import history
from deciban.storage.history import numbers_in


def history_of(size):
    """Times mostly rise, but a sender may give any."""
    rng, database = Random(0), sqlite3.connect(":memory:")
    rows = [
        (n, rng.choice("abc"), rng.choice([0, 0, 0, 1, 2]), n if n % 50 else rng.randrange(n))
        for n in range(1, size + 1)
    ]
    database.executescript(history.TABLE)
    database.executemany("INSERT INTO history VALUES (?, '', ?, ?, ?)", rows)
    return contextlib.closing(database), rows


@pytest.mark.parametrize("few", [10, 10_000])
def test_every_filter_finds_what_a_scan_does(monkeypatch, few):
    monkeypatch.setattr(history, "FEW", few)
    closing, rows = history_of(2_000)
    choices = (
        [None, "b"],
        [None, 700],
        [None, 1_500],
        [tuple(Sort), (Sort.FLAGGED,), (Sort.FLAGGED, Sort.ALERT)],
    )
    with closing as database:
        for die, since, until, sorts in itertools.product(*choices):
            numbers = [
                number
                for number, name, sort, time in rows[99:1_899]
                if die in (None, name) and sort in sorts and (since or 0) <= time < (until or 1e9)
            ]
            asked = database, Wanted(die, since, until, sorts), range(100, 1_900), 40
            assert numbers_in(*asked) == numbers[:40]
            assert numbers_in(*asked, newest=True) == numbers[::-1][:40]


def test_the_work_follows_the_answer_and_not_the_history():
    def steps(size):
        counter = itertools.count()
        with history_of(size)[0] as database:
            database.set_progress_handler(lambda: next(counter) < 0, 10)
            assert numbers_in(
                database, Wanted(since=size - 500, sorts=[Sort.FLAGGED]), range(size), 500
            )
        return next(counter)

    assert steps(100_000) < 1.5 * steps(1_000)
