"""Gives servers that have joined their share of the partitions. NATS moves no stream by itself."""

import asyncio
import json
from collections import Counter
from collections.abc import AsyncIterator

import nats.errors
from nats.js import api

from deciban.cluster.setup import Setup
from deciban.cluster.streams import Streams
from deciban.errors import InputError, ServiceError

MOST_REPLICAS = 5


class NoRoom(ServiceError):
    pass


def servers_of(info: api.StreamInfo) -> list[str]:
    if not info.cluster or not info.cluster.leader:
        return []
    return [info.cluster.leader, *(each.name or "" for each in info.cluster.replicas or ())]


async def spread(setup: Setup) -> AsyncIterator[str]:
    """Moves one replica at a time, and says so. The other replicas go on serving meanwhile."""
    streams, replicas = setup.streams, setup.terms.replicas
    if not 3 <= replicas < MOST_REPLICAS:
        raise InputError("only a cluster with three or four replicas can be spread.")
    for kind in ("log", "journal"):
        names = [name for name in setup.own_streams if name.startswith(kind)]
        places = {name: await _settled(streams, name, replicas) for name in names}
        for name in names * replicas:
            held = Counter(dict.fromkeys(await _some_servers(streams, replicas + 1), 0))
            held.update(server for servers in places.values() for server in servers)
            fullest = max(places[name], key=held.__getitem__)
            if held[fullest] > 1 + min(held[each] for each in held.keys() - places[name]):
                await _remove(streams, name, fullest)
                places[name] = await _settled(streams, name, replicas, without=fullest)
                yield f"{streams.stream(name)} has left {fullest}."


async def _some_servers(streams: Streams, count: int) -> list[str]:
    """NATS would take a replica away even with nowhere to put it, so make sure that there is."""
    config = api.StreamConfig(streams.stream("trial"), num_replicas=count)
    try:
        return servers_of(await streams.js.add_stream(config))
    except nats.errors.Error:
        raise NoRoom(f"spreading needs {count} servers or more to be up.") from None
    finally:
        await streams.delete("trial")


async def _remove(streams: Streams, stream: str, server: str) -> None:
    subject = f"$JS.API.STREAM.PEER.REMOVE.{streams.stream(stream)}"
    request = json.dumps({"peer": server}).encode()
    reply = await streams.patiently(lambda: streams.client.request(subject, request, 5))
    if error := json.loads(reply.data).get("error"):
        raise ServiceError(f"NATS does not move {streams.stream(stream)}: {error['description']}.")


async def _settled(streams: Streams, stream: str, replicas: int, without: str = "") -> set[str]:
    """Its servers, once each of them has all of it."""
    while True:
        info = await streams.info(stream)
        servers, followers = set(servers_of(info)), (info.cluster and info.cluster.replicas) or ()
        if len(servers - {without}) == replicas and all(each.current for each in followers):
            return servers
        await asyncio.sleep(0.2)
