"""What only format 2 could hold: large dice saved as their throws, and commands of every kind."""

import pytest

from tests import releases
from tests.cluster_programs import Cluster

MANY = list(range(1, 131))
WIDE = f"""
faces = {MANY}
hypotheses.fair.pmf = "uniform"
hypotheses.loaded.weights = {[1] * 129 + [20]}
evidence.float_test = {{ values = ["level", "tilts"], fair = [0.6, 0.4], loaded = [0.4, 0.6] }}
evidence.spin_test = {{ values = ["steady", "wobbles"], fair = [0.7, 0.3], loaded = [0.3, 0.7] }}
stop = {{ alpha = 0.001, beta = 0.001 }}
"""
PATIENT = f"""
faces = {MANY[:64]}
hypotheses.fair.pmf = "uniform"
stop = {{ tolerance = 0.9, alpha = 0.01, beta = 0.01, min_throws = 19205 }}
"""


@pytest.fixture
def last_release():
    return releases.checked_out("0.2.0").environment


def test_a_large_die_keeps_its_readings_and_a_finding_that_won_a_tie(
    last_release, serve, bus, deciban, tmp_path
):
    (wide := tmp_path / "wide.toml").write_text(WIDE)
    (patient := tmp_path / "patient.toml").write_text(PATIENT)
    models = f"--model={wide}", f"--model={patient}"
    old = serve(*models, env=last_release)
    slightly_off = [*MANY[:64], *MANY[:64], *MANY[:32], *MANY[:64], *MANY[:64], *MANY[:32]] * 60
    reading = {"evidence": {"float_test": "tilts", "spin_test": "wobbles"}}
    for die, content in [
        *(("read", each) for each in [reading, {"face": 130}, reading, {"faces": [1, 2]}]),
        *(("tied", {"faces": each, "model": "patient"}) for each in [slightly_off, MANY[:10]]),
    ]:
        bus.publish("deciban/throws", {"die": die} | content)
        bus.ask("get", die=die)  # So that each has a commit of its own.
    before = [bus.ask("get", die=die, transaction=die) for die in ("read", "tied")]
    exported = deciban("export", "--state", old.state, env=last_release).stdout
    assert (before[1]["verdict"], before[1]["cleared"], before[1]["late"]) == ("loaded", 1, 5)
    old.stop()

    new = serve(*models)
    after = [bus.ask("get", die=die, transaction=die) for die in ("read", "tied")]
    assert [
        {key: now[key] for key in then} for now, then in zip(after, before, strict=True)
    ] == before
    again = deciban("export", "--state", new.state).stdout
    assert again == exported.replace('"format":2', '"format":3')


def test_commands_that_wait_in_a_cluster_at_the_upgrade_are_carried_out(
    last_release, lone_nats, broker, bus, started, tmp_path
):
    models = [
        releases.checked_out("0.2.0").folder / "examples/models" / name
        for name in ("diagnosis.toml", "canary.toml")
    ]
    (config := tmp_path / "inputs.toml").write_text(
        '[[inputs]]\ntopic = "rig"\ndie = "die"\nface = "faces.*"\nseq = "n"\n'
    )
    cluster = started(Cluster(lone_nats.url, tmp_path, "waiting"))
    cluster.environment = last_release
    cluster.output("init", "--partitions=1", *(f"--model={each}" for each in models))
    gateway = "gateway", "--broker", broker.url, "--config", config
    old = cluster.node(*gateway).start()
    rig = {"die": "read", "source": "rig"}
    bus.publish("deciban/throws", {"die": "read", "faces": [1, 1]})
    bus.publish("deciban/request/reset", {"die": "read", "transaction": "once"})
    bus.publish("rig", {"die": "bundled", "faces": [6, 6, 2], "n": 1})
    bus.publish(
        "deciban/throws",
        [
            rig | {"seq": 1, "faces": [6, 2], "evidence": {"float_test": "tilts"}},
            rig | {"seq": 4, "faces": [6, 6], "time": "never"},
            {"die": "api", "model": "canary", "arm": "canary", "counts": {"ok": 9, "error": 1}},
        ],
    )
    bus.ask("history")  # The gateway answers this itself, once it has stored all before it.
    assert cluster.status()["partitions"][0]["backlog"]
    cluster.environment = None
    too_soon = cluster.run("status")
    assert (too_soon.returncode, "earlier release still runs" in too_soon.stderr) == (1, True)
    old.stop()

    cluster.node("worker").start()
    cluster.node(*gateway).start()
    read, bundled, api = (bus.ask("get", die=die) for die in ("read", "bundled", "api"))
    assert (read["round"], read["throws"], read["readings"]) == (2, 2, {"float_test": {"tilts": 1}})
    assert (bundled["throws"], api["arms"]["canary"]) == (3, {"ok": 9, "error": 1})
    bus.metrics(throws=17, invalid=2, missing=0, losses=0)
