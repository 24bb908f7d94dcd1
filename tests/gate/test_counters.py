"""Rises from samples, against what the pods have really served."""

from collections import Counter

import numpy as np

from deciban.worker.pulls.counters import COUNT, Counters, by_target
from deciban.worker.pulls.prometheus import Series


def risen(*series):
    """Each is its labels, its first second, and its values a minute apart."""
    samples = [
        Series(labels, [(first + 60 * step, str(value)) for step, value in enumerate(values)])
        for labels, first, values in series
    ]
    totals, targets = Counter(), by_target(samples, 0, is_histogram=False)
    for rise in Counters().rises(targets, 2**60, lambda _key, _time, previous: previous):
        totals[" ".join(value for _, value in sorted(rise.key))] += rise.by[COUNT]
    return totals


def test_one_pods_restart_does_not_count_its_neighbour_again():
    restarting = {"track": "a"}, 1, [9_000, 9_100, 100, 200]
    assert risen(restarting, ({"track": "b"}, 20, [5_000, 5_010, 5_020, 5_030])) == {
        "a": 300,
        "b": 30,
    }


def test_errors_that_overtake_their_old_count_at_a_restart_all_count():
    series = ({"code": "200"}, 1, [9_000, 9_100, 100]), ({"code": "500"}, 1, [3, 3, 5])
    assert risen(*series) == {"200": 200, "500": 5}


def test_a_pod_that_restarts_between_every_two_scrapes_keeps_its_error_rate():
    random = np.random.default_rng(0)
    ok, errors = random.poisson(1_000, 500), random.poisson(10, 500)
    totals = risen(({"code": "200"}, 1, ok), ({"code": "500"}, 1, errors))
    assert abs(totals["500"] / totals["200"] / (errors.sum() / ok.sum()) - 1) < 0.02


def test_a_series_that_has_only_come_into_view_counts_from_there():
    steady = {"code": "200"}, 1, range(0, 6_000, 1_000)
    totals = risen(
        steady, ({"code": "404"}, 181, [10**6, 10**6 + 5]), ({"code": "500"}, 181, [7, 9])
    )
    assert (totals["404"], totals["500"]) == (5, 9)
