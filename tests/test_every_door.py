"""The same commands give the same reports from Python, files, HTTP, `serve` and the cluster."""

import contextlib
import json
from collections import defaultdict
from functools import partial
from itertools import chain, count, groupby
from random import Random

import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from deciban import InputError, Model, Tracker
from deciban.protocol.parser import parse_one
from tests.cluster_programs import Cluster, Nats
from tests.over_http import Web
from tests.programs import ROOT, Bus, Serve

DICE = ["a", "b", "c", "d", "e", "f"]
PRESETS = ["d8", "coin", "tub"]
REFUSED = "refused"
"""Python cannot be refused for a die that does not exist yet, as a numbered message can."""
FIELDS = [
    *("round", "model", "model_digest", "decision", "verdict", "code", "throws", "late", "counts"),
    *("log_odds", "posterior", "lower", "upper", "cleared", "posteriors", "map", "action"),
]
TWO_HYPOTHESES = """
faces = [1, 2, 3, 4, 5, 6]
hypotheses.fair = { prior = 0.9, pmf = "uniform" }
hypotheses.loaded = { prior = 0.1, pmf = [0.05, 0.15, 0.15, 0.15, 0.15, 0.35] }
evidence.float_test = { values = ["level", "tilts"], fair = [0.95, 0.05], loaded = [0.3, 0.7] }
stop = { p1 = 0.001, p2 = 0.99 }
"""

# 0 is a face of the coin alone, 8 of the d8 alone, and "edge" of none.
faces = st.sampled_from([6, 1, 6, 1, 6, 2, 3, 4, 5, 0, 8, "edge"])
contents = st.one_of(
    st.fixed_dictionaries({"face": faces}),
    st.fixed_dictionaries({"faces": st.lists(faces, min_size=1, max_size=8)}),
    st.builds(lambda face, times: {"faces": [face] * times}, faces, st.integers(2, 30)),
    st.sampled_from(["tilts", "level", "sinks"]).map(lambda it: {"evidence": {"float_test": it}}),
    st.fixed_dictionaries(
        {"counts": st.dictionaries(faces.map(str), st.integers(1, 20), min_size=1, max_size=3)}
    ),
)


@st.composite
def commands(draw):
    command = {"die": draw(st.sampled_from(DICE))}
    if draw(st.integers(0, 7)) == 7:
        # A refused number makes a die known, which Python cannot imitate. So one throw counts.
        return [command | {"face": 1}, command | {"forget": draw(st.booleans())}]
    if model := draw(st.sampled_from([None, None, None, *PRESETS])):
        command["model"] = model
    if source := draw(st.sampled_from([None, "left", "right"])):
        command |= {"source": source, "seq": draw(st.integers(1, 6))}
    return [command | draw(contents)]


scripts = st.lists(commands(), min_size=40, max_size=80).map(lambda each: list(chain(*each)))
ONE_OF_EACH = [
    {"die": "a", "faces": [8, 8, "edge", 8], "model": "d8", "source": "left", "seq": 1},
    {"die": "a", "faces": [8, 1, 2], "source": "left", "seq": 3},
    {"die": "b", "evidence": {"float_test": "tilts"}},
    {"die": "b", "counts": {"1": 5, "6": 9}, "source": "left", "seq": 1},
    {"die": "b", "faces": [1, 6], "source": "left", "seq": 1},
    {"die": "c", "faces": [6] * 20, "model": "tub"},
    {"die": "d", "face": 1, "model": "coin", "source": "left", "seq": 1},
    {"die": "d", "forget": False},
    {"die": "d", "faces": [1, 0], "source": "left", "seq": 1},
    {"die": "e", "face": 1, "model": "coin", "source": "left", "seq": 1},
    {"die": "e", "forget": True},
    {"die": "e", "faces": [1, 6], "source": "left", "seq": 1},
]


def from_honest_senders(script):
    """A message with a number that its source has used becomes a retry, or moves on past a gap."""
    sent = defaultdict(list)
    for command in script:
        if "seq" in command:
            own = sent[command["die"], command["source"]]
            if command["seq"] <= min(len(own), 3):
                command = own[-command["seq"]]
            else:
                last = own[-1]["seq"] + len(own[-1].get("faces", "1")) - 1 if own else 0
                own.append(command := command | {"seq": last + 1 + command["seq"] % 2})
        yield command


def topic(command):
    return "request/reset" if "forget" in command else "throws"


def tally(tracker, die, counts, model):
    """`Tracker.tally` raises for a face that the other doors set aside as unknown."""
    try:
        tracker.tally(die, counts, model=model)
    except InputError:
        outcome = tracker.apply(parse_one({"die": die, "counts": counts, "model": model}))
        if outcome.totals.invalid:
            raise


def calls(tracker, command):
    """A call for each `seq` that the command takes."""
    if "evidence" in command:
        return [(tracker.observe, command["evidence"])]
    if "counts" in command:
        return [(partial(tally, tracker), command["counts"])]
    return [(tracker.throw, face) for face in command.get("faces") or [command["face"]]]


def through_python(tracker, script):
    """Python takes no numbers, so the duplicates are dropped here."""
    seen = defaultdict(set)
    for command in script:
        die = command["die"]
        if "forget" in command:
            with contextlib.suppress(InputError):
                tracker.reset(die, forget=command["forget"])
            if command["forget"]:
                seen[die].clear()
            continue
        for seq, (call, value) in enumerate(calls(tracker, command), command.get("seq", 0)):
            if "seq" in command and (command["source"], seq) in seen[die]:
                continue
            with contextlib.suppress(InputError):
                call(die, value, model=command.get("model"))
                seen[die].add((command.get("source"), seq))
    return {
        report.die: {name: getattr(report, name) for name in FIELDS}
        | {
            "alerts": [
                (alert.kind, alert.throw) for alert in report.alerts if alert.kind != REFUSED
            ]
        }
        for report in tracker.reports(detailed=True)
    }


def through_capture(deciban, options, script):
    capture = "".join(f"deciban/{topic(each)} {json.dumps(each)}\n" for each in script)
    done = deciban("replay", "-", "--json", "--skip-invalid", *options, input=capture)
    assert done.returncode == 0, done.stderr
    return last_of_each(map(json.loads, done.stdout.splitlines()))


def through_bus(bus, script):
    """The throws between two resets share a message, where the capture has a line for each."""
    for name, run in groupby(script, topic):
        for payload in [list(run)] if name == "throws" else run:
            bus.publish(f"{bus.prefix}/{name}", payload)
    return last_of_each(bus.ask("get", die=die) for die in {each["die"] for each in script})


def last_of_each(reports):
    return {
        report["die"]: {name: report.get(name) for name in FIELDS}
        | {
            "alerts": [
                (alert["kind"], alert["throw"])
                for alert in report["alerts"]
                if alert["kind"] != REFUSED
            ]
        }
        for report in reports
    }


@pytest.mark.parametrize(
    "overrides",
    [{}, {"alpha": 0.01, "beta": 0.02}],
    ids=["plain", "overridden"],
)
def test_every_door_gives_the_same_reports(overrides, deciban, broker, started, tmp_path):
    default = ROOT / "examples" / "models" / "diagnosis.toml"
    if overrides:  # Three hypotheses take no alpha and beta.
        (default := tmp_path / "floated.toml").write_text(TWO_HYPOTHESES)
    models = [Model.load(str(source), **overrides) for source in (default, *PRESETS)]
    options = [f"--model={default}", *(f"--{key}={value}" for key, value in overrides.items())]

    started(Serve(broker.url, tmp_path / "state.db", "--prefix=single", *options))
    cluster = started(Cluster(started(Nats(tmp_path, 1)).url, tmp_path))
    cluster.output("init", "--partitions=2", *options)
    cluster.node("worker").spawn()
    cluster.node("gateway", "--broker", broker.url, "--prefix=cluster").start()
    single, clustered = (
        started(Bus(broker.port, f"{prefix}/response/+", prefix))
        for prefix in ("single", "cluster")
    )
    runs = count()

    def renamed(script):
        run = next(runs)
        return [each | {"die": f"{each['die']}{run}"} for each in script]

    # Each example starts a process, so there are few of them, long, and none is shrunk.
    @settings(max_examples=6, phases=[Phase.explicit, Phase.generate])
    @given(scripts)
    @example(ONE_OF_EACH)
    def check(script):
        # A last throw that every model takes, since `replay` also prints the dice that are gone.
        script = [*script, *({"die": die, "face": 1} for die in DICE)]
        honest = renamed(from_honest_senders(script))
        expected = through_python(Tracker(*models), honest)
        assert through_capture(deciban, options, honest) == expected
        assert through_bus(single, honest) == expected
        assert through_bus(clustered, honest) == expected

        # Numbers that clash make new runs and doubts, which Python has no way to be told of.
        clashing = renamed(script)
        expected = through_capture(deciban, options, clashing)
        assert through_bus(single, clashing) == expected
        assert through_bus(clustered, clashing) == expected

    check()


def test_counts_are_taken_in_mid_round_and_use_one_number():
    """Or else the doors could agree by all refusing them."""
    tracker = Tracker(Model.load(str(ROOT / "examples" / "models" / "diagnosis.toml")))
    assert through_python(tracker, ONE_OF_EACH)["b"]["throws"] == 15


@pytest.mark.parametrize(
    ("source", "weights"),
    [
        ("tub", [1, 3, 3, 3, 3, 7]),
        ("d6", [1, 3, 3, 3, 3, 7]),
        ("d6:mean", [1, 1, 1, 2, 2, 3]),
        (ROOT / "examples" / "models" / "canary.toml", [4, 1]),
    ],
    ids=["hypotheses", "fit", "mean", "compare"],
)
def test_seeded_dice_of_each_kind_get_the_same_reports_by_every_door(
    source, weights, deciban, serve, broker, bus, tmp_path
):
    model, random = Model.load(source), Random(5)
    arms, rows = model.definition.get("arms", [None]), []
    for _ in range(3_000):
        die, arm = random.choice(["even", "odd"]), random.choice(arms)
        is_off = die == "odd" and arm == arms[-1]
        healthy = [19, 1] if arm else None
        [face] = random.choices(model.faces.names, weights if is_off else healthy)
        rows.append({"die": die, "face": face} | ({"arm": arm} if arm else {}))

    tracker = Tracker(model)
    for row in rows:
        tracker.throw(row["die"], row["face"], arm=row.get("arm"))
    expected = {each.die: each.to_dict() for each in tracker.reports(detailed=True)}
    assert expected["odd"]["code"] == 1

    table = [",".join(rows[0]), *(",".join(row.values()) for row in rows)]
    for name, lines in {"throws.csv": table, "throws.jsonl": map(json.dumps, rows)}.items():
        (path := tmp_path / name).write_text("\n".join(lines))
        printed = deciban("replay", path, "--json", f"--model={source}").stdout.splitlines()
        assert {each["die"]: each for each in map(json.loads, printed)} == expected, name

    serve(f"--model={source}", *(web := Web()).writable)
    bus.publish("deciban/throws", rows)
    for die in expected:
        assert bus.ask("get", die=die, transaction="") == expected[die] | {"transaction": ""}
        bus.ask("reset", die=die, forget=True)
    web.call("/v1/throws", rows)
    assert {die: web.get(die) for die in expected} == expected
