"""Each file of deploy/, checked by its own program."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from deciban.worker.settings import Settings
from tests.programs import ROOT, Process, Serve, free_port, listening, program, until

DEPLOY = ROOT / "deploy"


def run(*command, **options):
    words = list(map(str, command))
    return subprocess.run(words, capture_output=True, text=True, timeout=60, **options)


@pytest.fixture
def deploy(tmp_path):
    """A copy, with new passwords."""
    copy = shutil.copytree(DEPLOY, tmp_path / "deploy", ignore=shutil.ignore_patterns(".env"))
    assert run(copy / "make-env.sh").returncode == 0
    return copy


def test_compose_keeps_its_ports_on_loopback_and_needs_passwords(deploy):
    done = run(program("docker-compose"), "config", cwd=deploy)
    assert done.returncode == 0, done.stderr
    published = len(re.findall(r"127\.0\.0\.1:\d+:\d+|host_ip: 127\.0\.0\.1", done.stdout))
    assert published == done.stdout.count("ports:") == 3
    for mounted in re.findall(r"- (\./\S+?):", (deploy / "compose.yaml").read_text()):
        assert (deploy / mounted).exists()

    assert (deploy / ".env").stat().st_mode & 0o077 == 0
    assert run(deploy / "make-env.sh").returncode == 1
    (deploy / ".env").unlink()
    assert "run make-env.sh first" in run(program("docker-compose"), "config", cwd=deploy).stderr


def test_the_clusters_compose_file_gives_nats_a_config_that_it_accepts(deploy):
    folder = deploy / "cluster"
    done = run(program("docker-compose"), "--env-file", "../.env", "config", cwd=folder)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("ports:") == len(re.findall(r"127\.0\.0\.1", done.stdout)) == 2
    settings = yaml.safe_load(done.stdout)["services"]["nats1"]["environment"]
    if " v2.9." in run(program("nats-server"), "-v").stdout:  # It has no `sync_interval`.
        config = (folder / "nats.conf").read_text()
        (folder / "nats.conf").write_text(config.replace("sync_interval: always", ""))
    checked = run(program("nats-server"), "-t", "-c", "nats.conf", cwd=folder, env=settings)
    assert checked.returncode == 0, checked.stderr


def test_the_broker_keeps_each_login_to_its_role(deploy, started, deciban, tmp_path):
    secrets = dict(line.split("=") for line in (deploy / ".env").read_text().split())
    port, folder = free_port(), Path(program("mosquitto")).parent
    places = {"DATA": str(tmp_path), "TMPDIR": str(tmp_path), "LISTENER": f"{port} 127.0.0.1"}
    places["PATH"] = f"{folder}{os.pathsep}{os.environ['PATH']}"
    script = ["sh", deploy / "mosquitto-start.sh"]
    started(Process(script, tmp_path / "broker.log", env=secrets | places)).spawn()
    until(lambda: listening(port))
    url = f"mqtt://127.0.0.1:{port}"

    def login(user):
        password = secrets[f"{user.upper()}_PASSWORD"]
        return os.environ | {"DECIBAN_USERNAME": user, "DECIBAN_PASSWORD": password}

    def client(name, user, *arguments):
        who = ["-u", user, "-P", login(user)["DECIBAN_PASSWORD"]] if user else []
        return run(program(name), "-h", "127.0.0.1", "-p", port, "-q", 1, *who, *arguments)

    started(Serve(url, tmp_path / "state.db", "--model", "tub", env=login("worker")))
    feed = deciban("feed", "--broker", url, "--dice", 3, "--seed", 1, "--json", env=login("feeder"))
    die = json.loads(feed.stdout)["accepted"]

    assert "not authorised" in client("mosquitto_pub", None, "-t", "a", "-m", "6").stderr
    client("mosquitto_pub", "feeder", "-r", "-t", f"deciban/decisions/{die}", "-m", "forged")
    client("mosquitto_pub", "reader", "-t", "deciban/request/reset", "-m", json.dumps({"die": die}))
    client("mosquitto_pub", "reader", "-t", f"deciban/throws/{die}", "-m", "6")
    report = json.loads(deciban("get", die, "--broker", url, "--json", env=login("reader")).stdout)
    assert (report["round"], report["late"]) == (1, 0)
    retained = client("mosquitto_sub", "reader", "-C", 1, "-t", f"deciban/decisions/{die}")
    assert json.loads(retained.stdout)["verdict"] == "loaded"


def test_systemd_accepts_the_unit_and_finds_it_confined(tmp_path):
    unit, analyze = tmp_path / "deciban.service", program("systemd-analyze")
    shipped = (DEPLOY / unit.name).read_text()
    unit.write_text(shipped.replace("/opt/deciban/bin/deciban", f"{sys.executable} -m deciban"))
    done = run(analyze, "verify", unit)
    assert (done.returncode, "deciban.service" in done.stderr) == (0, False), done.stderr
    assert run(analyze, "security", "--offline=true", "--threshold=15", unit).returncode == 0
    assert Settings.gather(DEPLOY / "deciban.toml").catalogue().served[0].name == "tub"


def test_the_images_health_check_tells_a_worker_from_none(serve):
    port, dockerfile = free_port(), (DEPLOY / "Dockerfile").read_text()
    _, *check = json.loads(re.search(r"HEALTHCHECK .*\n +CMD (.*)", dockerfile)[1])
    check = [sys.executable, *(word.replace("8080", str(port)) for word in check)]
    assert run(*check).returncode == 1
    serve("--model", "tub", "--http", port, "--http-token", "0123456789abcdef")
    assert run(*check).returncode == 0
