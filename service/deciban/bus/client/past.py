"""The past events that a request describes, and perhaps the new ones after them."""

from collections.abc import AsyncIterator

import msgspec

from deciban.bus.broker import Broker
from deciban.bus.client.consumer import Consumer
from deciban.bus.client.requests import Say, asking
from deciban.errors import InputError
from deciban.inference.reports import Event
from deciban.protocol.events import event_in
from deciban.protocol.history import Wanted
from deciban.protocol.messages import HistoryRequest


async def past_events(
    broker: Broker, asked: HistoryRequest, say: Say, *, follow: bool
) -> AsyncIterator[list[Event]]:
    """Some at a time, in order."""
    page = {"more": True, "through": 0}
    async with asking(broker, "history", say) as ask:
        while page["more"]:
            reply = await ask(msgspec.to_builtins(asked) | {"after": page["through"]})
            if "error" in reply:
                raise InputError(reply["error"])
            if not page["through"] and reply["first"] > 1:
                say(f"The first {reply['first'] - 1:,} events have been pruned.")
            yield [event_in(msgspec.json.encode(each)) for each in reply["events"]]
            page = reply
    if follow:
        wanted, after = Wanted.by(asked), f"{reply['log']}-{reply['through']}"
        async with Consumer(broker, after=after, on_trouble=say) as events:
            async for event in events:
                yield [event] if event in wanted else []
