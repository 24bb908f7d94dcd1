"""Prints all that seeded dice of every kind come to. It uses only the names in the manual, so a
release can run it too."""

import json
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np

from deciban import Model, Tracker

WATCHED = {"watch.false_alarm_every": 1_000}
LOOSE = {"alpha": 0.05, "beta": 0.1}


def models(folder):
    """With those in a folder of examples."""
    yield Model.load("tub", WATCHED)
    yield Model.load("tub", repeat=True, min_throws=5, max_throws=40)
    yield Model.load("coin", WATCHED, tolerance=0.4, **LOOSE)
    yield Model.load("d6", WATCHED, tolerance=0.6, **LOOSE)
    yield Model.load("d6", WATCHED | {"stop.clear": "separately"}, tolerance=0.6, **LOOSE)
    yield Model.load("d8", {"stop.suspect": ["opposite faces"]}, tolerance=0.7, max_throws=300)
    yield Model.load("d6:mean", WATCHED, tolerance=0.6, **LOOSE)
    yield Model.load(folder / "canary.toml", WATCHED, side="both", tolerance=2, **LOOSE)
    for path in sorted(folder.glob("*.toml")):
        yield Model.load(path, WATCHED)


def story(model, random):
    """Each die is healthy, then off, then healthy again; in throws and readings. Counts
    come as one block, since a series of them is no longer judged as it was."""
    tracker, definition = Tracker(model, keep_rounds=True), model.definition
    faces, arms = definition["faces"], definition.get("arms")
    stated = next(iter(definition.get("hypotheses", {"": {}}).values()))
    healthy = np.ones(len(faces))
    if isinstance(stated.get("pmf"), list):
        healthy = np.array([float(Fraction(str(each))) for each in stated["pmf"]])
    kinds = {
        kind: values
        for name, table in definition.get("evidence", {}).items()
        for kind, values in (
            table["values"] if isinstance(table["values"], dict) else {name: table["values"]}
        ).items()
    }
    for die in range(12):
        off = healthy * random.uniform(0.2, 2, len(faces))
        for turn in range(30):
            pmf = off if (turn + 5 * die) % 30 in range(10, 20) else healthy
            places = random.choice(len(faces), 60, p=pmf / pmf.sum())
            sides = random.integers(2, size=60) if arms else None
            if arms:  # Only the second arm is ever off.
                places = np.where(sides, places, random.choice(len(faces), 60))
            if kinds and turn % 7 == 0:
                reading = {kind: values[random.integers(2)] for kind, values in kinds.items()}
                yield tracker.observe(die, reading)
            if die % 3 == 0 and turn == 0:
                for side, arm in enumerate(arms or [None]):
                    own = places[sides == side] if arms else places
                    counts = np.bincount(own, minlength=len(faces)).tolist()
                    yield tracker.tally(die, dict(zip(faces, counts, strict=True)), arm=arm)
            else:
                yield from tracker.throw_arrays([die], np.zeros(60, int), places, arms=sides)
    yield from tracker.rounds()


if __name__ == "__main__":
    for place, model in enumerate(models(Path(sys.argv[2]))):
        for each in story(model, np.random.default_rng([int(sys.argv[1]), place])):
            print(json.dumps(each.to_dict()))
