"""A number that is just on a limit, and a look at which both verdicts arrive."""

import pytest

from deciban import Model, Tracker

STOP = {"tolerance": 0.25, "alpha": 0.001, "beta": 0.01}
GAUGE = {"faces": ["low", "ok", "high"], "limits": [9.95, 10.05], "stop": STOP}
PASS_OR_FAIL = {"faces": ["pass", "fail"], "limits": [10.05], "stop": STOP | {"tolerance": 0.01}}
GOLD = {"hypotheses": {"fair": {"weights": {"gold": 659, "other": 341}}}, "stop": STOP}
MEAN = {"kind": "mean", "faces": [0, 1, 2, 10], "target": 0.659, "stop": STOP | {"tolerance": 0.02}}


def tracker_of(document, **stop):
    return Tracker(Model.from_dict("test", document | {"stop": document["stop"] | stop}))


@pytest.mark.parametrize(
    ("document", "faces"),
    [
        (GAUGE | {"hypotheses": {"good": {"pmf": [0.01, 0.98, 0.01]}}}, ["ok", "ok"]),
        (GAUGE | {"hypotheses": {"good": {"pmf": [0.6, 0.1, 0.3]}}}, ["low", "high"]),
        (GAUGE | {"hypotheses": {"good": {"pmf": "uniform"}}}, ["ok", "high"]),
        (GAUGE | {"kind": "compare", "event": "high", "arms": ["a", "b"]}, ["ok", "high"]),
        (PASS_OR_FAIL | {"kind": "mean", "values": [0, 1], "target": 0.01}, ["pass", "pass"]),
    ],
    ids=["gauge", "two humps", "equal", "unsaid", "a failure rate"],
)
def test_a_number_on_a_limit_belongs_to_the_likelier_face(document, faces):
    tracker, arm = tracker_of(document), "a" if "arms" in document else None
    for number, face in zip([9.95, "10.05"], faces, strict=True):
        assert tracker.throw(str(number), number, arm=arm).counts[face] == 1


@pytest.mark.parametrize(
    ("document", "faces"), [(GOLD, ["gold", "other"]), (MEAN, [1, 0])], ids=["fit", "mean"]
)
def test_a_million_throws_that_are_off_by_a_hair_clear_the_die(document, faces):
    one, other = faces
    block = tracker_of(document).tally("block", {one: 663_000, other: 337_000})
    late_look = tracker_of(document, min_throws=10**6).throw(
        "single", ([one] * 663 + [other] * 337) * 1_000
    )
    for report in (block, late_look):
        assert (report.code, report.throws, report.log_odds > report.upper) == (-1, 10**6, True)


@pytest.mark.parametrize("is_a_block", [False, True])
def test_edges_that_were_ruled_out_earlier_do_not_outweigh_a_finding(is_a_block):
    tracker = tracker_of(GOLD, min_throws=20_000)
    tracker.throw("red", (["gold"] * 659 + ["other"] * 341) * 10)
    if is_a_block:
        assert tracker.tally("red", {"gold": 10_000}).verdict == "loaded"
    else:
        assert tracker.throw("red", ["gold"] * 10_000).verdict == "loaded"


def test_a_forbidden_face_is_a_finding_however_few_show_it():
    weights = {"new": 1, "other": 1, "old": 0}
    tracker = tracker_of({"hypotheses": {"fair": {"weights": weights}}, "stop": STOP})
    assert tracker.tally("split", {"new": 10**6, "other": 10**6, "old": 1}).verdict == "loaded"
