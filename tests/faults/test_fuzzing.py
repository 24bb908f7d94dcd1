import pytest

from deciban.protocol import parser
from tests.faults.fuzzing import fuzz


def test_any_bytes_give_a_result_or_a_clear_error_and_cost_no_other_message():
    found = [fuzz(seed) for seed in range(400)]
    for kind in ("errors", "throws", "malformed packets"):
        assert sum(each[kind] > 0 for each in found) >= 10, kind


def test_a_value_that_the_cluster_could_not_read_back_turns_it_red(monkeypatch):
    monkeypatch.setattr(parser, "_origin", tuple)
    with pytest.raises(AssertionError, match=r"seed \d+ fails"):
        for seed in range(400):
            fuzz(seed)
