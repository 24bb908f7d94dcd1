"""Seeded dice of every kind come to the same reports and alerts as under the last release."""

import json
import subprocess
import sys

import numpy as np

from tests import releases, seeded


def test_every_report_and_alert_is_as_it_was():
    command, release = [sys.executable, seeded.__file__, "0"], releases.checked_out("0.2.0")
    done = subprocess.run(command, env=release.environment, capture_output=True, check=True)
    before = list(map(json.loads, done.stdout.splitlines()))
    now = [
        each.to_dict()
        for place, model in enumerate(seeded.models())
        for each in seeded.story(model, np.random.default_rng([0, place]))
    ]
    assert now == before
    assert {each.get("kind") for each in now} >= {"changed", "recovered", "stuck"}
    assert {each.get("decision") for each in now} >= {"accept", "reject", "inconclusive"}
