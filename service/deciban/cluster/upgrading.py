"""Brings a cluster's records from format 1 to format 2. Any step can be taken again.

Dice, batches and results only gain fields with defaults, so they are read as they are.
"""

import contextlib

import msgspec

from deciban.cluster.records import Post, unpack
from deciban.cluster.streams import Conflict, Streams
from deciban.storage.session import Packets, Session
from deciban.storage.store import pack


class _PostOfFormat1(msgspec.Struct):
    name: str
    client_id: str | None = None
    wanted: list[str] = []
    subscribed: list[str] = []


async def upgrade(streams: Streams) -> None:
    for record in await streams.all("config", "gateway.*"):
        old = unpack(record.data, _PostOfFormat1)
        if old.client_id is None:
            continue
        remembered = [unpack(each.data, Packets) for each in await streams.all("packets", old.name)]
        session = Session(old.client_id, old.client_id, old.subscribed)
        # An empty record stood for the start of a session.
        session.since = max((each.count for each in remembered if not each.ids), default=0)
        if not old.wanted and old.name != "main":  # Retired: others have counted what it queued.
            session = Session.new()
            session.since = remembered[-1].count if remembered else 0
        post = Post(old.name, session, old.wanted)
        with contextlib.suppress(Conflict):  # Another process is upgrading it too.
            await streams.swap("config", f"gateway.{old.name}", pack(post), after=record.seq)
