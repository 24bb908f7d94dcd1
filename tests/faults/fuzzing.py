"""Any bytes give a result or one clear error, and cost no other message.

Every choice comes from one seed, so a failure can be run again:

    python -m tests.faults.fuzzing FIRST_SEED [COUNT]
"""

import copy
import json
import sys
from collections import Counter
from random import Random

import msgspec

from deciban import Model, Tracker
from deciban.bus.inbox import Splitter
from deciban.cluster.batches import Work, packed, split
from deciban.cluster.records import Batch, Rules
from deciban.engine.delivery import Delivery
from deciban.protocol.inputs import Input
from deciban.protocol.router import Router
from deciban.protocol.topics import Topics
from deciban.sources.mqtt.intake import Intake
from deciban.storage.dice import Keeper
from deciban.storage.log import pack, unpack
from tests.hosted import packet
from tests.programs import ROOT

MODELS = ROOT / "examples" / "models"
SERVED = [Model.load(each) for each in ("tub", MODELS / "canary.toml", MODELS / "diagnosis.toml")]
GAUGE = {"faces": ["low", "ok"], "limits": [1], "hypotheses": {"good": {"pmf": "uniform"}}}
SERVED += [Model.from_dict("gauge", GAUGE | {"stop": {"tolerance": 1, "alpha": 0.1, "beta": 0.1}})]
INPUTS = [
    {"topic": "rolls/+", "die": {"level": 1}, "face": "rolls.*", "seq": "n", "time": "at"},
    {"topic": "dice/#", "die": "dice.*.name", "face": "dice.*.top", "where": {"dice.*.state": 1}},
    {
        "topic": "drops",
        "die": ["table", "build"],
        "counts": "items",
        "seq": "n",
        "source": ["host", "boot"],
        "where": {"pity": False},
    },
    {
        "topic": "query",
        "die": {"jmespath": "runs[*].id"},
        "face": {"jmespath": "runs[*].to_number(ms)"},
        "seq": {"jmespath": "ceil(n)"},
        "model_from": "kind",
        "where": {"jmespath": "length(runs) > `0` && contains(kind, 'g')"},
    },
]
NUMBERED = {"die": "red", "source": "s", "seq": 1}
ITEMS = {"items": {"6": 2, "1": 3}, "host": "a", "boot": 1, "pity": False}
EXAMPLES = [
    ("deciban/throws", NUMBERED | {"faces": [6, 2], "time": "2026-03-01T10:04:07Z", "check": "c"}),
    ("deciban/throws", NUMBERED | {"seq": 3, "face": 6, "settled": 1, "replayed": ["t", 2]}),
    ("deciban/throws", NUMBERED | {"model": "canary", "arm": "canary", "counts": {"ok": 5}}),
    ("deciban/throws", NUMBERED | {"model": "diagnosis", "evidence": {"float_test": "tilts"}}),
    ("deciban/throws", [{"die": 7, "face": 0.5, "model": "gauge", "time": 1_772_359_447}]),
    ("deciban/throws/red", [6, "2", {"face": 1, "count": 1}]),
    ("deciban/request/reset", {"die": "red", "forget": True, "transaction": 1}),
    ("deciban/request/get", {"die": "red", "files": True, "after": 0, "transaction": "t"}),
    ("deciban/request/history", {"since": "2026-03-01", "flagged": True, "die": "red"}),
    ("rolls/red", {"rolls": [6, 2, 6], "n": 1, "at": 1_772_359_447_000}),
    ("dice/table", {"dice": {"0": {"name": "red", "top": 6, "state": 1}, "1": {"state": 2}}}),
    ("drops", {"table": "chest", "build": 7, "n": 2, **ITEMS}),
    ("query", {"runs": [{"id": "a", "ms": "0.5"}, {"id": "b", "ms": 3}], "kind": "gauge", "n": 1}),
]
ODD = [None, True, False, 0, -1, 1, 2, 257, 10**12, 2**53 - 1, 2**63, 2**64, -(10**30), 10**400]
ODD += [0.5, 1e308, -0.0, float("nan"), float("inf"), "", " ", "6", "ok", "d6", "\0", "\ud800"]
ODD += ["²", "٦", "é" * 300, "9" * 5_000, "1e999", "9999-12-31T23:59:59-23:00"]
ODD += [[], {}, [[]], ["s", 1]]
SNIPPETS = [b'"', b"\\", b"{", b"]", b",", b"\xff", b"\0", b"\\ud800", b"9" * 5_000, b"[" * 2_000]


def with_a_change(rng, value):
    """Somewhere in a JSON value."""
    if isinstance(value, dict | list) and value and rng.random() < 0.85:
        value = copy.copy(value)
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        choice = rng.random()
        if choice < 0.1:
            del value[key]
        elif choice < 0.2 and isinstance(value, dict):
            value[str(rng.choice(ODD))] = value[key]
        else:
            value[key] = with_a_change(rng, value[key])
        return value
    return rng.choice([rng.choice(ODD), rng.choice(ODD), [value, value], rng.choice(EXAMPLES)[1]])


def garbled(rng, data):
    for _ in range(rng.randint(1, 3)):
        place = rng.randint(0, len(data))
        insert = rng.choice([b"", rng.randbytes(1), rng.randbytes(4), rng.choice(SNIPPETS)])
        data = data[:place] + insert + data[place + rng.choice([0, 1, 1, 8]) :]
    return data


def odd_message(rng):
    topic, value = rng.choice(EXAMPLES)
    for _ in range(rng.randint(0, 3)):
        value = with_a_change(rng, value)
    topic, payload = topic.encode(), json.dumps(value).encode()
    return (
        garbled(rng, topic) if rng.random() < 0.1 else topic,
        garbled(rng, payload) if rng.random() < 0.3 else payload,
    )


def read_in_pieces(rng, stream, v5):
    splitter, cuts = Splitter(v5), sorted(rng.choices(range(len(stream) + 1), k=rng.randint(0, 9)))
    pieces = (stream[start:stop] for start, stop in zip([0, *cuts], [*cuts, None], strict=True))
    return [message for piece in pieces for message in splitter.feed(piece)], splitter.others


def try_the_packet_reader(rng, sent, seen):
    """Packets come out as they went in. Broken ones end the connection, wherever it is cut."""
    v5, stream = rng.random() < 0.5, b""
    for number, (topic, payload) in enumerate(sent, 1):
        properties = packet(0, rng.randbytes(rng.choice([0, 3, 200])))[1:] if v5 else b""
        head = len(topic).to_bytes(2) + topic + number.to_bytes(2) + properties
        stream += packet(0x32, head + payload) + rng.choice([b"", b"\xd0\0"])
    messages, _ = read_in_pieces(rng, stream, v5)
    assert [(each.topic, each.payload) for each in messages] == sent

    broken, results = garbled(rng, stream[:300]), []
    for _ in range(2):
        try:
            results.append(read_in_pieces(rng, broken, v5))
        except ConnectionError as error:
            results.append(str(error))
    assert results[0] == results[1]
    seen["malformed packets"] += isinstance(results[0], str)
    return messages


def try_a_batch(intake, tracker, messages, seen):
    """Every other message is a good throw."""
    for message in messages[1::2]:
        alone = intake.read([message])
        is_heard = alone.commands or alone.requests or alone.faults or alone.totals.skipped
        assert is_heard or intake._router.reader(message.topic) is None, "it met with silence"
    delivery = intake.read(messages)
    outcome = tracker.apply(delivery.commands)
    good = tracker.report("good")
    assert good.throws + good.late == len(messages[::2]), "a good throw was lost"
    for _, reason in delivery.faults_with(outcome):
        assert len(reason) < 1_000 and reason.encode(), "an error is not clear"
        seen["errors"] += 1
    seen["throws"] += outcome.totals.throws - len(messages[::2])

    # All that a worker stores and says of it, and all that a gateway passes on.
    pack([Keeper(tracker).changes(outcome), outcome.journal, outcome.apart])
    reports = list(tracker.reports(detailed=True))
    msgspec.json.encode([outcome.receipts, outcome.events, outcome.totals, reports])
    msgspec.json.encode([asked.request for asked in delivery.requests])
    [(batch, _)] = split(delivery, Batch("main", 0.0, Rules([], {}, None)), 1).values()
    passed_on = Work(Delivery(), [unpack(packed(batch), Batch)], {}).delivery.commands
    refusals = Tracker(*SERVED).apply(passed_on).refusals
    assert refusals == outcome.refusals, "the cluster answers in another way"


def fuzz(seed):
    """Raises an AssertionError that names the seed. Returns how often each thing came up."""
    rng, seen = Random(seed), Counter()
    intake = Intake(Router(Topics("deciban"), msgspec.convert(INPUTS, list[Input])))
    good, sent = (b"deciban/throws/good", b"3"), []
    for _ in range(20):
        sent += [good, odd_message(rng)]
    try:
        messages = try_the_packet_reader(rng, sent, seen)
        try_a_batch(intake, Tracker(*SERVED), messages, seen)
    except Exception as error:
        raise AssertionError(f"seed {seed} fails: {error!r:.300}") from error
    return seen


if __name__ == "__main__":
    first, count = int(sys.argv[1]), int((sys.argv[2:] or [1])[0])
    total = sum(map(fuzz, range(first, first + count)), Counter())
    print(f"{count} seeds of 20 odd messages pass, with {json.dumps(total)}")
