"""Real NATS servers on loopback, and the cluster's processes."""

import asyncio
import contextlib
import json
import re
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import nats

from tests import forks
from tests.forks import DECIBAN
from tests.programs import Process, free_port, listening, program, until


class Nats:
    def __init__(self, folder, count=3, extra="", jetstream=True, routing="", seeds=3):
        """The first `seeds` servers are the only ones that the configs name."""
        self.ports = [free_port() for _ in range(count)]
        self.url = ",".join(f"nats://127.0.0.1:{port}" for port in self.ports)
        peers = [free_port() for _ in range(count)]
        routes = ", ".join(f'"nats://127.0.0.1:{port}"' for port in peers[:seeds])
        self.servers = {}
        for number, (port, peer) in enumerate(zip(self.ports, peers, strict=True)):
            name = f"server{number}"
            config = folder / f"{name}.conf"
            door = f'listen: "127.0.0.1:{peer}"'
            cluster = f"cluster {{ name: test, {door}, routes: [{routes}]\n{routing} }}"
            storage = f'jetstream {{ store_dir: "{folder / name}" }}'
            config.write_text(
                f'server_name: {name}\nlisten: "127.0.0.1:{port}"\n'
                f"{storage * jetstream}\n{cluster * (count > 1)}\n{extra}\n"
            )
            command = [program("nats-server"), "-c", config]
            self.servers[name] = Process(command, config.with_suffix(".log"))

    def start(self, first=0, stop=None):
        for server in list(self.servers.values())[first:stop]:
            server.spawn()
        until(lambda: all(map(listening, self.ports[first:stop])))
        return self

    def join(self, number):
        """One at a time: two new servers would elect a leader of their own."""

        async def has_joined():
            async with await nats.connect(self.url.split(",")[0]) as client:
                with contextlib.suppress(nats.errors.Error):
                    await client.jetstream().add_stream(name="everywhere", num_replicas=number + 1)
                    return await client.jetstream().delete_stream("everywhere")

        self.start(number, number + 1)
        until(lambda: asyncio.run(has_joined()), 90)

    def remove_streams(self):
        """Replicas keep in touch even when they are idle, which would slow each later test."""

        async def remove():
            async with await nats.connect(self.url.split(",")) as client:
                js = client.jetstream()
                names = [each.config.name for each in await js.streams_info()]
                await asyncio.gather(*map(js.delete_stream, names))

        with contextlib.suppress(nats.errors.Error, OSError), ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, remove()).result()

    def kill(self):
        for server in self.servers.values():
            server.kill()


class Node(Process):
    """A gateway or a worker."""

    def start(self):
        return self.spawn().wait_for('"online"')

    @property
    def name(self):
        """A worker's."""
        return re.findall(r'"worker": "([^"]+)"', self.output())[-1]


class Cluster:
    def __init__(self, url, folder, name="deciban", options=()):
        self.folder, self.nodes, self.environment = folder, [], None
        self.options = ["--nats", url, "--cluster", name, *options]

    def run(self, verb, *arguments):
        command = [*DECIBAN, "cluster", verb, *self.options, *arguments]
        return forks.run(command, timeout=300, env=self.environment)

    def output(self, verb, *arguments):
        done = self.run(verb, *arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def status(self):
        return json.loads(self.output("status", "--json"))

    def records(self, stream, key):
        """How many NATS holds."""

        async def count():
            url, name = self.options[1], self.options[3]
            async with await nats.connect(url.split(",")) as client:
                info = client.jetstream().stream_info(f"{name}_{stream}", f"{name}.{stream}.{key}")
                return sum(((await info).state.subjects or {}).values())

        return asyncio.run(count())

    def shares(self, workers, timeout=60):
        """By worker: its partitions, once so many workers have even shares."""

        def even():
            held = defaultdict(list)
            for each in self.status()["partitions"]:
                held[each["worker"]].append(each)
            sizes = list(map(len, held.values()))
            return (
                None not in held and len(held) == workers and max(sizes) - min(sizes) < 2 and held
            )

        return until(even, timeout)

    def node(self, verb, *arguments):
        log = self.folder / f"{verb}-{len(self.nodes)}.log"
        command = [*DECIBAN, "cluster", verb, *self.options, *arguments]
        self.nodes.append(Node(command, log, env=self.environment))
        return self.nodes[-1]

    def kill(self):
        for node in self.nodes:
            node.kill()
