"""Fair throws in random layouts, among decoys: read exactly, or asked about, and never misread."""

import contextlib
import random
from collections import Counter
from dataclasses import dataclass, field

from deciban import InputError
from deciban.sources.files.options import Doubt
from tests.programs import cases

SEEDS = range(cases(450))
MODELS = {
    "coin": [["H", "T"], ["1", "0"]],
    **{f"d{sides}": [list(map(str, range(1, sides + 1)))] for sides in (4, 6, 20)},
}
KNOWN = {
    "face": ["face", "Result", "OUTCOME", "value", "Roll"],
    "die": ["die", "Dice", "die_id"],
    "dice": [["red", "Blue", "green"], ["Die 1", "Die 2", "Die 3"], ["coin A", "coin B", "coin C"]],
    "count": ["count", "Frequency", "n"],
}
UNKNOWN = {
    "face": ["Augen", "pocket", "x"],
    "die": ["Würfel", "which"],
    "dice": [["Ann", "Bob", "Cy"], ["x", "x", "x"]],
    "count": ["Anzahl", "users"],
}
DECOYS = {
    "row numbers": (["#", "", "index", "Trial", "Nr"], lambda row, rng: row + 1),
    "stations": (["station", "machine", "Platz"], lambda row, rng: rng.randint(1, 3)),
    "flags": (["is_even", "flag", "checked"], lambda row, rng: rng.randint(0, 1)),
    "repeated ids": (["session_id", "batch", "order"], lambda row, rng: 100 + row // 7),
    "dates": (["date", "Datum"], lambda row, rng: f"2025-01-{1 + row % 28:02}"),
    "a late column": (["note", "extra"], lambda row, rng: rng.choice("xy") * (row > 520)),
    "a ragged column": (["comment"], lambda row, rng: "cocked" * (rng.random() < 0.1)),
}


@dataclass
class Written:
    model: str
    has_known_names: bool
    columns: list = field(default_factory=list)
    """Each is its name and its cells."""
    dice: list = field(default_factory=list)
    """Each is the list of its faces."""

    def truth(self):
        spelled = {"1": "H", "0": "T"} if self.model == "coin" else {}
        return canonical(Counter(spelled.get(face, face) for face in die) for die in self.dice)


def canonical(dice):
    return sorted(sorted(counts.items()) for counts in dice)


def written(rng):
    file = Written(rng.choice(list(MODELS)), rng.random() < 0.7)
    faces, size = rng.choice(MODELS[file.model]), rng.choice([30, 100, 700])
    name = {key: rng.choice(each) for key, each in (UNKNOWN, KNOWN)[file.has_known_names].items()}
    shape = rng.choice(["one die", "rows", "columns", "tally"])
    several = 1 if shape == "one die" else rng.randint(1 + (shape != "tally"), 3)
    file.dice = [rng.choices(faces, k=size - rng.choice([0, 0, 9])) for _ in range(several)]
    if shape == "columns":
        file.columns = list(zip(name["dice"], file.dice, strict=False))
    else:
        ids = rng.choice([["red", "blue", "green"], ["1", "2", "3"]])
        if shape == "tally":
            rows = [(ids[n], f, die.count(f)) for n, die in enumerate(file.dice) for f in faces]
        else:
            rows = [(ids[n], face) for n, die in enumerate(file.dice) for face in die]
            rng.shuffle(rows)
        names = name["die"], name["face"], name["count"]
        file.columns = list(zip(names, zip(*rows, strict=True), strict=False))[several == 1 :]
    height = max(len(cells) for _, cells in file.columns)
    decoys = rng.sample(list(DECOYS.values()), rng.randint(0, 1 if shape == "tally" else 3))
    for names, cell in decoys:
        decoy = rng.choice(names), [cell(row, rng) for row in range(height)]
        file.columns += [decoy] * rng.choice([1] * 9 + [2])
    rng.shuffle(file.columns)
    return file


def text_of(file, rng):
    separator, height = rng.choice(",;\t"), max(len(cells) for _, cells in file.columns)
    padded = ([name, *cells, *[""] * (height - len(cells))] for name, cells in file.columns)
    lines = [separator.join(map(str, row)) for row in zip(*padded, strict=True)]
    lines = [line.rstrip(separator) for line in lines] if rng.random() < 0.5 else lines
    return rng.choice(["", "", "Dice, by hand\n\n"]) + "\n".join(lines)


def test_a_table_is_read_exactly_or_by_a_command_that_is_offered(replayed):
    def read(**options):
        return canonical(replayed(text, file.model, **options).counts.values())

    def tried(ways):
        for way in ways:
            with contextlib.suppress(InputError):  # A wrong one may stop at a later row.
                yield read(**way.options)

    asked, wrong = Counter(), []
    for seed in SEEDS:
        file = written(rng := random.Random(seed))
        text = text_of(file, rng)
        try:
            readings, doubted = [read()], False
        except Doubt as doubt:
            readings, doubted = tried(doubt.ways), True
        asked[file.has_known_names, doubted] += 1
        if file.truth() not in readings:
            wrong.append((seed, "not offered" if doubted else "misread", text[:80]))
    print(f"By known names and a question: {asked}", *wrong, sep="\n")
    assert not wrong
    assert asked[True, False] >= 0.95 * (asked[True, False] + asked[True, True])
