"""Who gets in, and what monitoring sees."""

import base64
import os
import re
import socket

import pytest
from aiohttp import web as server
from aiohttp.test_utils import TestClient as Client
from aiohttp.test_utils import TestServer as Server
from prometheus_client.parser import text_string_to_metric_families

from deciban.errors import InputError
from deciban.web.access import guard
from deciban.worker.settings import Site
from tests.programs import until

TOKEN = "s3cret-0123456789abcdef"


@pytest.mark.parametrize(
    ("address", "host"),
    [
        (8080, "127.0.0.1"),
        (":8080", "127.0.0.1"),
        ("localhost:8080", "localhost"),
        ("[::1]:8080", "::1"),
    ],
)
def test_loopback_needs_no_token(address, host):
    assert Site.at(address) == Site(host, 8080)


@pytest.mark.parametrize(
    ("address", "token", "message"),
    [
        ("0.0.0.0:80", None, "needs a token"),
        ("[::]:80", None, "needs a token"),
        ("localhost.example:80", None, "needs a token"),
        ("0.0.0.0:80", "short", "16 or more"),
        ("localhost", None, "give HOST:PORT"),
        ("localhost:65536", None, "give HOST:PORT"),
    ],
)
def test_an_open_or_wrong_address_is_refused(address, token, message):
    with pytest.raises(InputError, match=message):
        Site.at(address, token)


async def test_on_an_open_address_any_host_passes_but_only_with_the_token():
    async def hello(_):
        return server.Response(text="hello")

    application = server.Application(middlewares=[guard(Site("0.0.0.0", 80, TOKEN))])
    application.router.add_get("/", hello)
    async with Client(Server(application, host="127.0.0.1")) as client:
        headers = {"Host": "dice.example"}
        assert (await client.get("/", headers=headers)).status == 401
        headers["Authorization"] = f"Bearer {TOKEN}"
        assert (await client.get("/", headers=headers)).status == 200


def test_loopback_refuses_foreign_hosts_and_is_read_only(worker, web):
    for host in ("evil.example", "127.0.0.1.evil.example", "evil@localhost", "[", ""):
        assert web.status("/api/dice", Host=host) == 403
    for host in ("localhost", f"127.0.0.1:{web.port}", "[::1]:9"):
        assert web.status("/api/dice", Host=host) == 200
    assert web.status("/api/dice", "POST") == 405
    assert web.status("/..%2Fweb.py") == 404
    assert web.status("/api/dice?page=-1") == 400
    assert "no such die" in web.json("/api/die?die=nobody")["missing"]
    assert "default-src 'self'" in web.request("/").headers["Content-Security-Policy"]


def test_a_token_guards_all_but_the_probes_and_is_never_logged(serve, web, tmp_path):
    config = tmp_path / "deciban.toml"
    config.write_text(f'model = "tub"\nhttp = {web.port}\nhttp_token = "outranked-by-the-variable"')
    worker = serve("--config", config, env=os.environ | {"DECIBAN_HTTP_TOKEN": TOKEN})
    basic = base64.b64encode(f"anyone:{TOKEN}".encode()).decode()
    for path in ("/", "/metrics", "/api/events", "/api/dice", "/api/die?die=a", "/v1/dice"):
        for wrong in ("", "Bearer outranked-by-the-variable", "Basic =a", "Bearer \xe9"):
            assert web.status(path, Authorization=wrong) == 401
        for right in (f"Bearer {TOKEN}", f"Basic {basic}"):
            assert web.status(path, Authorization=right) == 200
    assert web.status("/healthz") == web.status("/readyz") == 200
    with socket.create_connection(("127.0.0.1", web.port)) as malformed:
        malformed.sendall(f"GET / HTTP/1.1\r\nAuthorization: Bearer {TOKEN}\0\r\n\r\n".encode())
        assert b" 400 " in malformed.recv(100)
    assert worker.stop() == 0
    assert TOKEN not in worker.output()
    assert "Traceback" not in worker.output()


def samples(web):
    families = text_string_to_metric_families(web.request("/metrics").read().decode())
    return {
        (sample.name, *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
    }


def test_metrics_count_by_model_and_readyz_follows_the_broker(mosquitto, worker, web, bus):
    bus.throw("die-red", *[6] * 30)
    bus.throw("die-blue", 1, 1, 1, 1, 7)
    bus.throw("die-green", 20, model="d20")
    bus.ask("ping")
    wanted = {
        ("deciban_throws_total",): 35,
        ("deciban_late_throws_total",): 16,
        ("deciban_invalid_throws_total",): 1,
        ("deciban_decisions_total", "1", "tub", "loaded"): 1,
        ("deciban_decisions_total", "1", "d20", "loaded"): 0,
        ("deciban_alerts_total", "stuck", "tub"): 1,
        ("deciban_dice", "-1", "tub", "fair"): 1,
        ("deciban_dice", "0", "d20", "undecided"): 1,
        ("deciban_ready",): 1,
    }
    found = samples(web)
    assert {name: found[name] for name in wanted} == wanted
    assert "die-" not in str(found)

    mosquitto.kill()
    until(lambda: web.status("/readyz") == 503)
    assert web.status("/healthz") == 200
    assert samples(web)["deciban_ready",] == 0
    mosquitto.start()
    until(lambda: web.status("/readyz") == 200)


def test_a_port_in_use_is_named(deciban, broker):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = deciban("serve", "--model", "tub", "--broker", broker.url, "--http", port)
    assert done.returncode == 1
    assert f"cannot listen on 127.0.0.1:{port}: Address already in use" in done.stderr


def test_without_a_page_aiohttp_is_not_imported(serve):
    worker = serve(env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}, fresh=True)
    imported = re.findall(r"^import time:.*\| +(\S+)$", worker.output(), re.MULTILINE)
    assert "aiomqtt" in imported
    assert "aiohttp" not in imported
