"""Made-up pods, a real Prometheus that scrapes them, and a worker that pulls from it."""

import json
import subprocess
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.error import HTTPError, URLError
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np

from tests.programs import ROOT, Process, Serve, free_port, program, until

BOUNDS = 0.05, 0.1, 0.25, 0.5, 1, 2.5
MODELS = json.dumps([str(ROOT / f"examples/models/{name}.toml") for name in ("canary", "latency")])
ARM = 'arm = { label = "track", baseline = "stable", canary = "canary" }'
FACE = 'face = { label = "code", error = "5..", ok = ".*" }'


def fetch(url, body=None, **headers):
    """The status and the text."""
    data = None if body is None else json.dumps(body).encode()
    try:
        with build_opener(ProxyHandler({})).open(Request(url, data, headers), timeout=20) as reply:
            return reply.status, reply.read().decode()
    except HTTPError as error:
        return error.code, error.read().decode()
    except (URLError, OSError):
        return 0, ""


def config_for(url, matchers="", period="1s", more=""):
    return f"""model = {MODELS}
set = ["period={period}"]
[[pulls]]
url = "{url}"
counter = 'requests_total{{{matchers}}}'
die = [{{ label = "service" }}, "errors"]
{ARM}
{FACE}
{more}
[[pulls]]
url = "{url}"
histogram = 'seconds{{{matchers}}}'
die = [{{ label = "service" }}, "latency"]
{ARM}
model = "latency"
{more}
"""


class Pod:
    """It serves some requests just before each scrape, so `served` is exactly what it has shown."""

    def __init__(self, service, track, errors=0.02, slower=1.0, requests=500, is_up=True):
        self.service, self.track, self.errors, self.slower = service, track, errors, slower
        self.requests, self.is_up = requests, is_up
        self.served, self.scrapes, self.lock = Counter(), 0, threading.Lock()
        self._random = np.random.default_rng(list(f"{service} {track}".encode()))
        self.restart()

    def restart(self):
        with self.lock:
            self._codes, self._below, self._sum = Counter(), np.zeros(len(BOUNDS) + 1, int), 0.0

    def scrape(self):
        with self.lock:
            self.scrapes += 1
            errors = int(self._random.binomial(self.requests, self.errors))
            new = +Counter({"200": self.requests - errors, "503": errors})
            seconds = self.slower * self._random.lognormal(-2, 0.4, self.requests)
            self._codes, self.served = self._codes + new, self.served + new
            self._below += (seconds[:, None] <= [*BOUNDS, np.inf]).sum(axis=0)
            self._sum += seconds.sum()
            buckets = zip([*BOUNDS, "+Inf"], self._below, strict=True)
            lines = [f'requests_total{{code="{code}"}} {n}' for code, n in self._codes.items()]
            lines += [f'seconds_bucket{{le="{bound}"}} {count}' for bound, count in buckets]
            return "\n".join([*lines, f"seconds_sum {self._sum}", ""])

    def after_scrapes(self, count):
        wanted = self.scrapes + count
        until(lambda: self.scrapes >= wanted, 60)


class Site(ThreadingHTTPServer):
    """`answer` gives a request's status and text."""

    def __init__(self, answer):
        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_GET(self):
                status, text = answer(self)
                self.send_response(status)
                self.send_header("Content-Type", "text/plain; version=0.0.4")
                self.send_header("Content-Length", str(len(text.encode())))
                self.end_headers()
                self.wfile.write(text.encode())

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def handle_error(self, *_):
        pass  # Prometheus has been killed.

    def kill(self):
        self.shutdown()
        self.server_close()


def exporter(pods):
    def answer(request):
        pod = pods[int(request.path[1:])]
        return (200, pod.scrape()) if pod.is_up else (503, "")

    return Site(answer)


class Prometheus(Process):
    def __init__(self, folder, pods=(), address="", history=None):
        """`history` is in the OpenMetrics format."""
        self.url = f"http://127.0.0.1:{free_port()}"
        groups = [
            {
                "targets": [address],
                "labels": {"__metrics_path__": f"/{place}", "instance": f"pod-{place}"}
                | {"service": pod.service, "track": pod.track},
            }
            for place, pod in enumerate(pods)
        ]
        job = {"job_name": "api", "scrape_interval": "500ms", "static_configs": groups}
        (folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
        if history:
            (folder / "history.txt").write_text(f"{history}# EOF\n")
            command = [program("promtool"), "tsdb", "create-blocks-from", "openmetrics"]
            subprocess.run([*command, "history.txt", "series"], cwd=folder, check=True)
        command = [
            program("prometheus"),
            f"--config.file={folder / 'prometheus.yml'}",
            f"--storage.tsdb.path={folder / 'series'}",
            f"--web.listen-address={self.url.removeprefix('http://')}",
        ]
        super().__init__(command, folder / "prometheus.log")

    def start(self):
        self.spawn()
        until(lambda: fetch(f"{self.url}/-/ready")[0] == 200, 60)
        return self


class Worker(Serve):
    def __init__(self, folder, config, *arguments, broker="none", **options):
        (path := folder / "worker.toml").write_text(config)
        self.url = f"http://127.0.0.1:{(port := free_port())}"
        arguments = "--config", path, "--http", port, *arguments
        super().__init__(broker, folder / "state.db", *arguments, **options)

    def ask(self, path, body=None):
        status, text = fetch(f"{self.url}/v1/{path}", body)
        assert status == 200, text
        return json.loads(text)

    def gate(self, *dice, revision=None):
        return self.ask("gate", {"dice": dice, "revision": revision})

    def counted(self, die):
        """By arm, if nothing waits."""
        status, text = fetch(f"{self.url}/v1/dice/{die.replace(' ', '%20')}")
        if status != 200 or (report := json.loads(text)).get("waiting"):
            return None
        overall, unpaired = report["overall"], report.get("unpaired") or {}
        return overall.get("arms") or {
            arm: each["count"] + unpaired.get(arm, 0) for arm, each in overall["summary"].items()
        }
