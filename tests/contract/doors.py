"""The two services that one contract holds for, and the ways in to them."""

import signal

import pytest

DOORS = ["serve", "cluster", "serve-http", "cluster-http"]
bus_only = pytest.mark.parametrize("door", DOORS[:2])
http_only = pytest.mark.parametrize("door", DOORS[2:])


class Single:
    def __init__(self, request, door):
        self._door = door
        self._serve, self._deciban = map(request.getfixturevalue, ["serve", "deciban"])

    def start(self, *models, options=(), limits=()):
        named = [f"--model={model}" for model in models or ["tub"]]
        self.front = self._serve(*named, *options, *limits, *self._door)

    def export(self):
        return self._deciban("export", "--state", self.front.state).stdout

    def crash(self):
        self.front.kill()
        self.front.start()

    def reload(self, _):
        self.front.process.send_signal(signal.SIGHUP)
        return self.front


class Clustered:
    def __init__(self, request, door):
        self._door = door
        self._cluster, self._broker = map(request.getfixturevalue, ["cluster", "broker"])

    def start(self, *models, options=(), limits=()):
        named = [f"--model={model}" for model in models or ["tub"]]
        self._cluster.output("init", *named, "--partitions=2", "--change-models", *limits)
        self._worker = self._cluster.node("worker").spawn()
        options = "--broker", self._broker.url, *options, *self._door
        self.front = self._cluster.node("gateway", *options).start()

    def export(self):
        return self._cluster.output("export")

    def crash(self):
        self._cluster.kill()
        self._worker.spawn()
        self.front.start()

    def reload(self, model):
        self._cluster.output("init", f"--model={model}", "--change-models")
        self.front.process.send_signal(signal.SIGHUP)
        return self.front
