"""Brokers as people run them: restarted, not up yet, behind a password, or behind TLS."""

import asyncio
import json
import os
import subprocess
from pathlib import Path

import trustme

from deciban import Broker
from deciban.bus.connection import connect
from deciban.bus.dispatch import Publication
from tests.programs import Bus, Mosquitto, Serve, assert_no_alarm, program, until

SECRET = "s3cret/w@rd"


def test_the_worker_waits_for_its_broker_and_is_not_deaf_after_it_restarts(started, tmp_path):
    mosquitto = Mosquitto(tmp_path, without=["persistence"])
    worker = Serve(mosquitto.url, tmp_path / "state.db", "--model=tub")
    try:
        worker.spawn().wait_for("Start one with: mosquitto")
        bus = started(Bus(started(mosquitto).port))
        worker.wait_for('"online"')
        assert worker.output().count("waiting") == 1
        bus.throw("red", 6, 6, 6)
        bus.metrics(throws=3)
        mosquitto.kill()
        mosquitto.start()
        until(lambda: worker.output().count('"online"') == 2)
        bus.throw("red", 6)
        assert bus.ask("get", die="red")["throws"] == 4
    finally:
        worker.kill()


def test_a_backlog_of_mixed_qos_strands_no_throw(mosquitto, serve, bus):
    worker = serve()
    worker.stop()
    for qos, count in ((1, 1_500), (0, 5)):
        publish = mosquitto.client("mosquitto_pub", "-q", qos, "-t", "deciban/throws/red", "-l")
        subprocess.run(publish, input=b"3\n" * count, check=True, timeout=60)
    worker.start()
    bus.metrics(throws=1_505, qos0=5)
    assert_no_alarm(bus, worker)


async def test_only_acknowledged_messages_are_forgotten_by_the_broker(mosquitto):
    broker = Broker.at(mosquitto.url)

    async def take(link, count):
        messages = []
        async with asyncio.timeout(20):
            while len(messages) < count:
                messages += await link.take()
        return messages

    async with connect(broker, session="guard") as link:
        await link.listen(["t"])
        await link.deliver([Publication("t", b"a"), Publication("t", b"b")])
        link.acknowledge((await take(link, 2))[:1])
        await link.deliver([Publication("elsewhere", b"")])
    async with connect(broker, session="guard") as link:
        assert link.session_present
        assert [(each.payload, each.resent) for each in await take(link, 1)] == [(b"b", True)]


def test_a_password_works_and_is_never_shown(started, deciban, tmp_path):
    passwords = tmp_path / "passwords"
    subprocess.run([program("mosquitto_passwd"), "-c", "-b", passwords, "rig", SECRET], check=True)
    mosquitto = started(Mosquitto(tmp_path, f"password_file {passwords}"))
    url = f"mqtt://rig:s3cret%2Fw%40rd@127.0.0.1:{mosquitto.port}"
    worker = started(Serve(url, tmp_path / "state.db", "--model=tub"))
    login = os.environ | {"DECIBAN_USERNAME": "rig", "DECIBAN_PASSWORD": SECRET}
    assert deciban("feed", "--dice=2", "--broker", mosquitto.url, env=login).returncode == 0
    worker.stop()

    refused = deciban("serve", "--model=tub", "--broker", url.replace("rig", "other"))
    malformed = deciban("serve", "--model=tub", "--broker", f"mqtt://rig:{SECRET}@127.0.0.1")
    assert (refused.returncode, malformed.returncode) == (1, 2)
    assert "refused the login" in refused.stderr
    assert "s3cret" not in worker.output() + refused.stderr + malformed.stderr + repr(
        Broker.at(url)
    )
    for path in tmp_path.rglob("*.db*"):
        assert b"s3cret" not in bytes(path) + path.read_bytes()


def test_a_refused_subscription_is_an_error(started, deciban, tmp_path):
    plugins = Path(program("mosquitto")).parents[1].glob("lib/**/mosquitto_dynamic_security.so")
    plugin = next(plugins, None) or program("mosquitto_dynamic_security.so")
    rules = tmp_path / "rules.json"
    rules.write_text(json.dumps({"defaultACLAccess": {"subscribe": False}}))
    extra = f"allow_anonymous true\nplugin {plugin}\nplugin_opt_config_file {rules}"
    done = deciban("serve", "--model=tub", "--broker", started(Mosquitto(tmp_path, extra)).url)
    assert done.returncode == 1
    assert "refused the subscription to deciban/" in done.stderr


def test_tls_verifies_both_sides(started, deciban, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(ca := tmp_path / "ca.pem")
    for name in ("127.0.0.1", "rig"):
        authority.issue_cert(name).private_key_and_cert_chain_pem.write_to_path(tmp_path / name)
    server = tmp_path / "127.0.0.1"
    extra = f"cafile {ca}\ncertfile {server}\nkeyfile {server}\nrequire_certificate true"
    port = started(Mosquitto(tmp_path, f"allow_anonymous true\n{extra}")).port
    url, proof = f"mqtts://127.0.0.1:{port}", ["--ca-file", ca, "--cert-file", tmp_path / "rig"]

    for arguments, reason in [
        (["--broker", url], "is not trusted"),
        (["--broker", f"mqtts://localhost:{port}", *proof], "Hostname mismatch"),
        (["--broker", url, "--ca-file", ca], "cert"),
    ]:
        done = deciban("get", "red", *arguments)
        assert done.returncode == 1
        assert reason in done.stderr
    assert deciban("serve", "--model=tub", "--broker", url).returncode == 1

    started(Serve(url, tmp_path / "state.db", "--model=tub", *proof))
    fed = deciban("feed", "--dice=3", "--throws=90000", "--batch=30000", "--broker", url, *proof)
    assert "has all 270,000 throws" in fed.stdout
