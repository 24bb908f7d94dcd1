"""One state serves a prefix. A retained message says which, so that no throw counts in two."""

import asyncio
import contextlib
import secrets
from collections.abc import AsyncIterator
from urllib.parse import unquote

import msgspec
import structlog

from deciban.bus.connection import connect, discard_session
from deciban.bus.dispatch import Publication
from deciban.bus.inbox import Message
from deciban.bus.link import Link
from deciban.engine.interface import Engine
from deciban.errors import ServiceError
from deciban.protocol.messages import Owner
from deciban.storage.session import Session

log = structlog.get_logger()


class _Decision(msgspec.Struct):
    die: str
    log: str
    number: int


async def claim(link: Link, engine: Engine, filters: list[str], *, take_over: bool) -> None:
    """Become the prefix's owner, or raise. What another owner left retained is cleared."""
    topic, session, owner = link.broker.topics("markers", "owner"), engine.session, None
    async for message in _retained(link, engine, topic):
        with contextlib.suppress(msgspec.DecodeError):
            owner = msgspec.json.decode(message.payload, type=Owner)
    is_ours = not owner or owner.tenure in session.succeeds or _is_this_state(owner, session)
    if owner and not is_ours and not take_over:
        raise ServiceError(
            f"the prefix {link.broker.topics.prefix} on {link.broker} was last served from other "
            f"state (the log {owner.log}), and throws must not count in two places. Go back to "
            "that, choose another --prefix, or add --take-over to serve it from here instead."
        )
    if owner and owner.tenure not in (session.tenure, *session.succeeds):
        # Under a new name, so that the state which it succeeds cannot take it for a forerunner.
        session.succeeds, session.tenure = [*session.succeeds[-3:], owner.tenure], ""
        await engine.save_session()
    if owner and (not is_ours or owner.client_id != session.client_id):
        await _adopt(link, engine, owner)
    if owner is None or owner.tenure != session.tenure:
        await _clear_foreign_decisions(link, engine)
    tenure = session.tenure or secrets.token_hex(4)
    ours = Owner(session.holder, tenure, engine.queries.log, session.client_id, filters)
    if ours != owner:
        await link.deliver([Publication(topic, msgspec.json.encode(ours), retain=True)])
    if not session.tenure:  # Only now, or a crash would shut this state out of its own prefix.
        session.tenure = tenure
        await engine.save_session()


def _is_this_state(owner: Owner, session: Session) -> bool:
    """A backup or an import, which has no tenure yet, stands for its original."""
    return owner.holder == session.holder and session.tenure in ("", owner.tenure)


async def _adopt(link: Link, engine: Engine, owner: Owner) -> None:
    """Take the owner's session, with what has been queued since it stopped."""
    session = engine.session
    if session.client_id != owner.client_id:  # It holds copies of what the owner has counted.
        await discard_session(link.broker, session.client_id)
    session.start_afresh(await engine.packets())
    session.client_id, session.filters = owner.client_id, owner.filters
    await engine.save_session()
    log.info("taken over", log=owner.log)


async def _clear_foreign_decisions(link: Link, engine: Engine) -> None:
    stale = [
        Publication(message.topic.decode(), b"", retain=True)
        async for message in _retained(link, engine, f"{link.broker.topics('decisions')}/+")
        if not await _is_ours(message, engine)
    ]
    if stale:
        await link.deliver(stale)
        dice = [unquote(each.topic.rpartition("/")[2]) for each in stale[:10]]
        log.info("cleared decisions that this state did not make", count=len(stale), dice=dice)


async def _is_ours(message: Message, engine: Engine) -> bool:
    try:
        decision = msgspec.json.decode(message.payload, type=_Decision)
    except msgspec.DecodeError:
        return False
    history = await engine.queries.history(max(decision.number - 1, 0), limit=1)
    if decision.number < history.first:
        return bool(await engine.queries.reports([decision.die]))
    return [msgspec.json.decode(each, type=_Decision) for each in history.events] == [decision]


async def _retained(link: Link, engine: Engine, wanted: str) -> AsyncIterator[Message]:
    """The retained messages of a filter. They all come before a message published after them."""
    scratch = f"{link.broker.topics('markers', engine.session.holder)}/scratch"
    end = Publication(scratch, secrets.token_hex(8).encode())
    async with connect(link.broker) as reader:
        await reader.listen([wanted, scratch])
        reader.send(end)
        while True:
            try:
                async with asyncio.timeout(1):
                    messages = await reader.take()
            except TimeoutError:  # They may have filled the queue.
                reader.send(end)
                continue
            reader.acknowledge(messages)
            for message in messages:
                if message.payload == end.payload:
                    return
                if message.retained:
                    yield message
