"""Past its first lines, a regular file is cut up by another library. That must change nothing."""

import random
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from deciban import InputError

ROWS = 6_000
START = datetime(2026, 3, 1, tzinfo=UTC)


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    monkeypatch.setattr("deciban.sources.files.formats.content.BLOCK", 4_096)
    monkeypatch.setattr("deciban.sources.files.formats.delimited.MANY_LINES", 500)
    monkeypatch.setattr("deciban.sources.files.times.MANY", 500)


@pytest.fixture
def throws():
    rng = random.Random(0)
    return [(rng.choice(["red", "blue"]), rng.choice("123456")) for _ in range(ROWS)]


def counts(throws):
    return {die: dict(Counter(f for d, f in throws if d == die)) for die in ("red", "blue")}


@pytest.mark.parametrize(
    "odd",
    [
        "{},{},",
        '"{}","{}","a, b"',
        ' {} , {}, "a, b"',
        '{},{},"one\ntwo\nred,6,three"',
        '{},{},a 5" die',
        "{},{}",
        "{},{},\n",
        "{},{},\n,,",
        "{},{},\n# red,6,",
        "{},{},\nDie,Face,Note",
        "{},{},NULL",
    ],
)
@pytest.mark.parametrize("every", [1, 701])
def test_an_odd_row_is_read_as_in_a_short_file(replayed, throws, odd, every):
    lines = [
        (odd if at > 600 and at % every == 0 else "{},{},").format(*each)
        for at, each in enumerate(throws)
    ]
    assert replayed("\n".join(["die,face,note", *lines])).counts == counts(throws)


@pytest.mark.parametrize(
    ("bad", "message"),
    [("red,7", "7 is not a face"), (",6", "name is empty"), ('"red,6', "opens with a quote")],
)
def test_a_late_fault_is_named_by_its_line(replayed, throws, bad, message):
    lines = [",".join(each) for each in throws]
    lines[5_000] = bad
    with pytest.raises(InputError, match=f"line 5002: .*{message}"):
        replayed("\n".join(["die,face", *lines]))


@pytest.mark.parametrize("zone", ["Z", "+02:00", ""])
def test_times_are_sorted_as_in_a_short_file(replayed, throws, zone):
    lines = [
        f"{START + timedelta(seconds=at / 4):%Y-%m-%dT%H:%M:%S.%f}{zone},{die},{face}"
        for at, (die, face) in enumerate(throws)
    ]
    plain = replayed("\n".join(["die,face", *map(",".join, throws)])).reports
    random.Random(1).shuffle(lines)
    assert replayed("\n".join(["time,die,face", *lines])).reports == plain
