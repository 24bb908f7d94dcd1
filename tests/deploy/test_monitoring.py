"""The shipped Prometheus settings, rules and Grafana dashboard, with a real Prometheus."""

import json
import re
import shutil
import subprocess
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from tests.programs import ROOT, Process, free_port, listening, program, until

SHIPPED = ROOT / "deploy" / "prometheus"
RULES = (SHIPPED / "rules.yml").read_text()
TOKEN = "0123456789abcdef"


def test_each_rule_fires_and_only_when_it_should():
    cases = ROOT / "tests" / "deploy" / "rules_test.yml"
    done = subprocess.run([program("promtool"), "test", "rules", cases], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    tested = re.findall(r"alertname: (\w+)\n +exp_alerts", cases.read_text())
    assert set(tested) == set(re.findall(r"alert: (\w+)", RULES))


def test_prometheus_scrapes_the_worker_and_every_query_has_data(serve, bus, started, tmp_path):
    page, port, config = free_port(), free_port(), tmp_path / "prometheus.yml"
    serve("--model", "tub", "--http", page, "--http-token", TOKEN)
    shutil.copy(SHIPPED / "rules.yml", tmp_path)
    (tmp_path / "token").write_text(f"{TOKEN}\n")
    settings = (SHIPPED / "prometheus.yml").read_text().replace("15s", "500ms")
    settings = settings.replace("worker:8080", f"127.0.0.1:{page}")
    config.write_text(settings.replace("/tmp/deciban-token", str(tmp_path / "token")))
    subprocess.run([program("promtool"), "check", "config", config], check=True)
    command = [
        program("prometheus"),
        f"--config.file={config}",
        f"--storage.tsdb.path={tmp_path / 'series'}",
        f"--web.listen-address=127.0.0.1:{port}",
    ]
    started(Process(command, tmp_path / "prometheus.log")).spawn()
    until(lambda: listening(port))
    bus.throw("red", *[6] * 30)

    def query(expression):
        url = f"http://127.0.0.1:{port}/api/v1/query?{urlencode({'query': expression})}"
        try:
            with build_opener(ProxyHandler({})).open(url) as response:
                return json.load(response)["data"]["result"]
        except HTTPError as error:
            assert error.code == 503, expression  # It is still starting.
            return []

    until(lambda: query("deciban_throws_total == 30 and count_over_time(deciban_ready[1m]) > 2"))
    panels = json.loads((ROOT / "deploy" / "grafana" / "deciban.json").read_text())["panels"]
    expressions = [target["expr"] for panel in panels for target in panel["targets"]]
    metrics = set(re.findall(r"deciban_\w+", RULES + str(expressions)))
    assert len(expressions) > 10
    for expression in (*expressions, *metrics):
        assert query(expression.replace("$__rate_interval", "1m")), expression

    def firing():
        return {each["metric"]["alertname"] for each in query('ALERTS{alertstate="firing"}')}

    until(lambda: firing() == {"DecibanDieFlagged", "DecibanDieSuspicious"})
