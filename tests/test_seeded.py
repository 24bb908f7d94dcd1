"""Seeded dice of every kind come to the same reports and alerts as under the last release."""

import json
import subprocess
import sys

import numpy as np

from tests import releases, seeded

ADDED = {"now", "overall", "recent"}
FOLLOW_THE_DIE = {"posteriors", "map", "readings", "action", "expected_utility", "utilities"}


def unchanged(told):
    """Less what the changelog says is new. A `fit` die that has changed now has further alerts."""
    changed = set()
    for each in told:
        key = each["model"], each["die"]
        if each.get("kind") == "changed" and "hypothesis" not in each and "arm" not in each:
            if key not in changed:
                yield each
            changed.add(key)
        elif key not in changed or "kind" not in each:
            left_out = ADDED | ({"alerts", "change", "watch"} if key in changed else set())
            left_out |= FOLLOW_THE_DIE if "shares" in each and each["late"] else set()
            left_out |= {"estimate"} if each.get("code") == 1 else set()
            yield {name: value for name, value in each.items() if name not in left_out}


def test_every_report_and_alert_is_as_it_was():
    release = releases.checked_out("0.2.0")
    command = [sys.executable, seeded.__file__, "0", models := release.folder / "examples/models"]
    done = subprocess.run(command, env=release.environment, capture_output=True, check=True)
    before = list(unchanged(map(json.loads, done.stdout.splitlines())))
    told = (
        each.to_dict()
        for place, model in enumerate(seeded.models(models))
        for each in seeded.story(model, np.random.default_rng([0, place]))
    )
    now = list(unchanged(told))
    for ours, theirs in zip(now, before, strict=True):
        assert ours == theirs
    assert {each.get("kind") for each in now} >= {"changed", "recovered", "stuck"}
    assert {each.get("decision") for each in now} >= {"accept", "reject", "inconclusive"}
