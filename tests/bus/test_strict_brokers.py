"""Brokers that refuse some messages, or pass them on in their own way."""

import asyncio

import pytest
import trustme

from deciban import Broker, Producer, ServiceError
from deciban.bus.client.requests import request
from tests.brokers import Aedes, Rabbit
from tests.programs import Bus, Mosquitto, Serve, assert_no_alarm, free_port, listening, until


@pytest.fixture
def on(started, tmp_path):
    """Starts a broker, a worker and a client."""

    def start(broker, *arguments):
        bus = started(Bus(started(broker).port))
        return started(Serve(broker.url, tmp_path / "state.db", "--model=tub", *arguments)), bus

    return start


def with_acl(tmp_path, *lines):
    (acl := tmp_path / "acl").write_text("".join(f"topic {line}\n" for line in lines))
    return Mosquitto(tmp_path, f"allow_anonymous true\nacl_file {acl}")


@pytest.mark.parametrize(
    ("rule", "die", "reason"),
    [("short-topics", "é" * 60, "limit of 256 bytes"), ("no-red", "red", "closes the connection")],
    ids=["long topic", "any other cause"],
)
def test_a_decision_that_the_broker_hangs_up_on_blocks_no_other(on, tmp_path, rule, die, reason):
    _, bus = on(Aedes(tmp_path, rule))
    for each in ("before", die, "after"):
        bus.throw(each, 1, 1, 1, 1, source="rig", seq=1)
    bus.heard("decisions/after", 1)
    assert reason in bus.heard("errors", 1)[0]["reason"]
    assert [each["die"] for each in bus.history()] == ["before", die, "after"]
    assert bus.metrics(throws=12)["losses"] == 0


@pytest.mark.parametrize("kind", ["128 KB, unsaid", "8 KB, unsaid", "8 KB, said"])
def test_pages_and_receipts_fit_the_brokers_packets(on, deciban, tmp_path, kind):
    if kind == "8 KB, said":
        broker = Mosquitto(tmp_path, "allow_anonymous true\nmax_packet_size 8192", ["max_packet"])
    else:
        broker = Aedes(tmp_path, "tiny-packets" if kind == "8 KB, unsaid" else "small-packets")
    on(broker)

    async def throw():
        async with asyncio.timeout(60), Producer(broker.url) as rig:
            for die in range(600):
                await rig.throw(f"die {die:>150}", [1] * 4)
            await rig.throw("long", [3] * (2_000 if kind == "8 KB, unsaid" else 90_000))

    async def history():
        events, page = [], {"more": True}
        while page["more"]:
            page = await request(Broker.at(broker.url), "history", after=len(events))
            events += page["events"]
        return events

    asyncio.run(throw())
    assert sum("decision" in each for each in asyncio.run(history())) == 601


def test_a_reply_too_large_for_the_broker_says_so(on, deciban, tmp_path):
    broker = Mosquitto(tmp_path, "allow_anonymous true\nmax_packet_size 4096", ["max_packet"])
    _, bus = on(broker)
    bus.throw("big", 1, model="d100")
    assert "limit of 4,096 bytes" in deciban("get", "big", "--broker", broker.url).stderr


def test_a_decision_that_the_access_list_refuses_blocks_no_other(on, tmp_path):
    _, bus = on(with_acl(tmp_path, "deny deciban/decisions/red", "readwrite deciban/#"))
    for die in ("red", "blue"):
        bus.throw(die, 1, 1, 1, 1)
    bus.heard("decisions/blue", 1)
    assert "Not authorized" in bus.heard("errors", 1)[0]["reason"]


@pytest.mark.parametrize("kind", ["mosquitto", "aedes"])
def test_a_broker_that_retains_nothing_works(on, deciban, tmp_path, kind):
    stern = "allow_anonymous true\nretain_available false"
    broker = Aedes(tmp_path, "no-retain") if kind == "aedes" else Mosquitto(tmp_path, stern)
    worker, bus = on(broker)
    bus.throw("red", *[6] * 14)
    assert bus.heard("decisions/red", 1)[0]["verdict"] == "loaded"
    assert_no_alarm(bus, worker)
    second = deciban("serve", "--model=tub", "--broker", broker.url, timeout=30)
    assert "another worker is serving" in second.stderr


def test_a_producer_is_heard_where_a_wildcard_does_not_match_its_parent(on, deciban, tmp_path):
    on(broker := Aedes(tmp_path, "no-parent"))
    fed = deciban("feed", "--dice=2", "--throws=10", "--broker", broker.url, timeout=30)
    assert "has all 20 throws" in fed.stdout


@pytest.mark.parametrize(
    "readable", [[], ["markers/#", "request/+"]], ids=["nothing", "all but throws"]
)
def test_a_worker_that_would_be_deaf_says_so(started, deciban, tmp_path, readable):
    lines = ["write deciban/#", *(f"read deciban/{each}" for each in readable)]
    done = deciban("serve", "--model=tub", "--broker", started(with_acl(tmp_path, *lines)).url)
    assert done.returncode == 1
    assert "but delivers nothing on it. In its access list" in done.stderr


def test_a_worker_need_not_be_allowed_to_throw_but_a_producer_must(on, tmp_path):
    own = ["markers/#", "status", "metrics", "request/+", "response/+", "receipts/+"]
    broker = with_acl(tmp_path, "read deciban/#", *(f"readwrite deciban/{each}" for each in own))
    on(broker)

    async def throw():
        async with asyncio.timeout(20), Producer(broker.url) as rig:
            await rig.throw("red", 6)

    with pytest.raises(ServiceError, match="refused a throw on deciban/throws: Not authorized"):
        asyncio.run(throw())


@pytest.mark.parametrize("scheme", ["ws", "wss"])
@pytest.mark.conda
def test_everything_works_over_websockets(started, deciban, tmp_path, scheme):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(ca := tmp_path / "ca.pem")
    proof = authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem
    proof.write_to_path(pem := tmp_path / "pem")
    port = free_port()
    tls = f"web_mqtt.ssl.certfile = {pem}\nweb_mqtt.ssl.keyfile = {pem}\n"
    door = "ssl" if scheme == "wss" else "tcp"
    listener = f"web_mqtt.{door}.ip = 127.0.0.1\nweb_mqtt.{door}.port = {port}\n"
    started(
        Rabbit(tmp_path, listener + (f"{tls}web_mqtt.tcp.listener = none" if door == "ssl" else ""))
    )
    until(lambda: listening(port))
    url = f"{scheme}://127.0.0.1:{port}/ws?token=s3cret"
    trust = ["--ca-file", ca] if scheme == "wss" else []
    worker = started(Serve(url, tmp_path / "state.db", "--model=tub", *trust))
    fed = deciban("feed", "--dice=3", "--throws=90000", "--batch=30000", "--broker", url, *trust)
    assert "has all 270,000 throws" in fed.stdout
    assert "s3cret" not in worker.output()
