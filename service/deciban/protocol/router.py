"""What a message on a topic means. The bus and captures of it are both read by this."""

import functools
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any
from urllib.parse import unquote

import msgspec

from deciban.errors import InputError, shown
from deciban.protocol.checks import checked_name
from deciban.protocol.commands import Close, Command, Reset, Retract, Skip, mark_of
from deciban.protocol.events import Wanted
from deciban.protocol.inputs import Input, bundled
from deciban.protocol.messages import (
    REQUESTS,
    CloseRequest,
    Exchange,
    GateRequest,
    HistoryRequest,
    ResetRequest,
    RetractRequest,
)
from deciban.protocol.parser import commands_in, converted, decode
from deciban.protocol.topics import SAMPLE, Topics, covers, overlap

OWN_OUTPUT = {"decisions", "dice", "alerts", "metrics", "status", "errors", "receipts"}
OWN_OUTPUT |= {"response", "markers"}


class Asked(msgspec.Struct):
    """A request. One that is wrong has only its transaction, and the `error`."""

    verb: str
    request: Exchange
    error: str | None = None
    command: int | None = None
    """For an action: its place among the commands that it came with."""

    def action(self) -> Command | None:
        """What it tells the tracker, unless it only asks."""
        request = self.request
        once = None if request.transaction is None else ascii(request.transaction)
        if isinstance(request, ResetRequest):
            revision = None if request.revision is None else str(request.revision)
            return Command(str(request.die), Reset(request.forget, once, revision=revision))
        if isinstance(request, CloseRequest):
            return Command(str(request.die), Close(once and f"close {once}"))
        if isinstance(request, RetractRequest):
            mark = mark_of(str(request.source), request.seq)
            return Command(str(request.die), Retract(mark, once and f"retract {once}"))
        return None


Meaning = Sequence[Command | Asked | InputError]


class Router:
    """`share` narrows the throws that it takes to some filters under `throws`."""

    def __init__(
        self,
        topics: Topics,
        inputs: Sequence[Input] = (),
        share: Sequence[str] | None = None,
        *,
        requests: bool = True,
    ) -> None:
        check_reach(inputs, topics)
        self.topics, self.inputs, self.requests = topics, inputs, requests
        self.share = [f"{topics('throws')}/#"] if share is None else list(share)
        self.dots_split = False
        """Whether the broker turns a topic's dots into slashes."""
        self.strays_are_errors = False
        self.reader = functools.lru_cache(maxsize=4096)(self._reader)

    def take_inputs(self, inputs: Sequence[Input]) -> None:
        check_reach(inputs, self.topics)
        self.inputs = inputs
        self.reader.cache_clear()

    def _reader(self, encoded: bytes) -> Callable[[bytes], Meaning] | None:
        """What reads a topic's payloads, or None if the topic is to be ignored."""
        topic = encoded.decode(errors="replace")
        match self.topics.split(topic):
            case ("throws" | "request", rest) if rest == SAMPLE:
                return None
            case ("throws", die) if any(overlap(each, topic) for each in self.share):
                # A slash in the id would have been percent-encoded.
                name = _die_in(die.replace("/", ".") if self.dots_split else die)
                return partial(commands_in, die=name) if name else commands_in
            case ("request", verb) if self.requests:
                return partial(_request, verb)
            case (kind, _) if kind in OWN_OUTPUT:  # A wide input filter hears the worker itself.
                return None
        inputs = [each for each in self.inputs if overlap(each.topic, topic)]
        if self.strays_are_errors and not inputs:
            raise InputError("this was queued for a retired gateway, and no input here reads it.")
        return partial(_mapped, inputs, topic.split("/"))


def is_skip(meant: Command | Asked | InputError) -> bool:
    return isinstance(meant, Command) and type(meant.what) is Skip


def _die_in(levels: str) -> str | None:
    try:
        return checked_name("die", unquote(levels, errors="strict")) if levels else None
    except UnicodeError:
        raise InputError("the die in the topic is not percent-encoded UTF-8.") from None


def _mapped(inputs: Sequence[Input], levels: Sequence[str], payload: bytes) -> Meaning:
    """The throws that the first matching input finds, and later ones too if it says `also`; and
    the numbers that were filtered out."""
    if not inputs or not payload:
        return []
    document = decode(payload)
    found: list[Command | InputError] = []
    for each in inputs:
        own = each.commands(levels, document)
        found += own
        if not (each.also or all(map(is_skip, own))):
            break
    skips, throws = [*filter(is_skip, found)], [each for each in found if not is_skip(each)]
    numbers = [(e.die, e.source, e.seq) for e in throws if isinstance(e, Command) and e.seq]
    return [*(bundled(throws) if len(set(numbers)) < len(numbers) else throws), *skips]


def check_reach(inputs: Sequence[Input], topics: Topics) -> None:
    """Raises InputError for one that can never match."""
    own = [f"{topics(kind)}/#" for kind in sorted(OWN_OUTPUT)] + [f"{topics('throws')}/#"]
    for place, each in enumerate(inputs):
        which = f"input {place + 1}, for {each.topic}, can never match"
        if any(covers(topic, each.topic) for topic in (*own, f"{topics('request')}/#")):
            raise InputError(f"{which}: that is one of the worker's own topics.")
        for number, earlier in enumerate(inputs[:place], 1):
            takes_all = not earlier.also and earlier.where in ({}, each.where)
            if takes_all and covers(earlier.topic, each.topic):
                raise InputError(
                    f"{which}: input {number} takes all its messages. Give that one `also = true`, "
                    "or a `where`."
                )


def checked_request(verb: str, fields: dict[str, Any]) -> Exchange:
    if verb in ("get", "reset", "close", "retract") or (verb == "history" and "die" in fields):
        fields = fields | {"die": checked_name("die", fields.get("die"))}
    request = converted(fields, REQUESTS[verb])
    if request.transaction not in (None, ""):
        checked_name("transaction", request.transaction)
    if isinstance(request, ResetRequest | GateRequest) and request.revision is not None:
        request.revision = checked_name("revision", request.revision)
        if isinstance(request, ResetRequest) and request.forget:
            raise InputError("give `forget` or `revision`, not both.")
    if isinstance(request, RetractRequest):
        checked_name("source", request.source)
    if isinstance(request, GateRequest):
        request.dice = list(dict.fromkeys(checked_name("die", each) for each in request.dice))
    if isinstance(request, HistoryRequest):
        Wanted.by(request)
    return request


def _request(verb: str, payload: bytes) -> Meaning:
    if verb not in REQUESTS:
        raise InputError(f"{shown(verb)} is not a request; there are {', '.join(REQUESTS)}.")
    request = Exchange()
    try:
        fields = decode(payload or b"{}")
        if not isinstance(fields, dict):
            raise InputError('a request is a JSON object, such as {"die": "red"}.')
        fields = {name: value for name, value in fields.items() if value is not None}
        request = checked_request("ping", fields)  # First, so that an error in the rest echoes it.
        return [Asked(verb, checked_request(verb, fields))]
    except InputError as error:
        return [Asked(verb, request, str(error)), error]
