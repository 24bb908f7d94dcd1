"""Sorts a batch of MQTT messages into commands, requests and faults."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any
from urllib.parse import unquote

import msgspec

from deciban.bus.codec import Message
from deciban.bus.quirks import Quirks
from deciban.errors import InputError, shown
from deciban.protocol import parsing
from deciban.protocol.commands import Command, Reset, Throws, checked_name
from deciban.protocol.inputs import Input
from deciban.protocol.reports import Totals
from deciban.protocol.topics import SAMPLE, Topics, overlap, without_overlap
from deciban.worker.redelivery import Packets

VERBS = ("ping", "get", "history", "reset")
OWN_OUTPUT = {"decisions", "dice", "alerts", "metrics", "status", "errors", "receipts", "response"}
OWN_OUTPUT |= {"markers"}
MAX_FAULTS = 100
"""Further faults in a batch are only counted."""

Transaction = Annotated[str, msgspec.Meta(max_length=200)] | int | None


class Request(msgspec.Struct):
    verb: str = ""
    transaction: Transaction = None
    die: Any = None
    forget: bool = False
    definition: bool = False
    after: Annotated[int, msgspec.Meta(ge=0, le=2**62)] = 0
    error: str | None = None
    """Why it is refused."""
    command: int | None = None
    """For a reset: its place among the delivery's commands."""
    files: bool = False
    huge: bool = False
    """Whether `transaction` is the digits of a number too large to store as one."""
    catching_up: bool = False
    """For a ping: what to answer."""


@dataclass
class Delivery:
    commands: list[Command] = field(default_factory=list)
    origins: list[Message] = field(default_factory=list)
    """The message of each command."""
    requests: list[Request] = field(default_factory=list)
    pings: list[Request] = field(default_factory=list)
    """The requests that need not wait their turn."""
    faults: list[tuple[Message, str]] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    """Why `losses` or `uncertain` rises."""
    packets: Packets | None = None
    totals: Totals = field(default_factory=Totals)
    arrived: float = 0.0
    """By `time.monotonic`."""

    def refuse(self, message: Message, error: InputError) -> None:
        self.totals.invalid += 1
        if len(self.faults) < MAX_FAULTS:
            self.faults.append((message, str(error)))


@dataclass(frozen=True)
class _Route:
    """What a topic is for. With nothing set, its messages are skipped."""

    throws: bool = False
    die: str | None = None
    verb: str | None = None
    inputs: Sequence[Input] = ()
    levels: Sequence[str] = ()
    ignored: bool = False


class Intake:
    """`share` narrows the throws that it takes to some filters under `throws`."""

    def __init__(
        self,
        topics: Topics,
        inputs: Sequence[Input] = (),
        share: Sequence[str] | None = None,
        *,
        requests: bool = True,
    ) -> None:
        self._topics, self._inputs, self._requests = topics, inputs, requests
        self._share = [f"{topics('throws')}/#"] if share is None else share
        self.wanted = [*self._share, *(each.topic for each in inputs)]
        throws, request = f"{topics('throws')}/{SAMPLE}", f"{topics('request')}/{SAMPLE}"
        self.samples = [throws] * any(overlap(each, throws) for each in self._share)
        """Topics on which to try whether the worker can hear."""
        self.samples += [request] * requests
        self._dots_split = False
        self._route = functools.lru_cache(maxsize=4096)(self._find_route)

    def filters_on(self, quirks: Quirks, markers: str) -> list[str]:
        """What to subscribe to on a broker. From now on its topics are read as it means them."""
        own = [f"{self._topics('request')}/+"] * self._requests
        filters = without_overlap([*self.wanted, *own, markers])
        self._dots_split = quirks.splits_at_dots
        if self._dots_split and (dotted := next((each for each in filters if "." in each), None)):
            raise InputError(
                f"this broker reads the dot in {dotted} as a slash. Write it as a slash, "
                "or choose a name without a dot."
            )
        if quirks.skips_parent:
            filters += [each.removesuffix("/#") for each in filters if each.endswith("/#")]
        return filters

    def tolerate(self, filters: Sequence[str]) -> None:
        """Also take throws that were queued under these filters, without subscribing to them."""
        self._share = [*self._share, *filters]

    def give_up_topics(self) -> None:
        """Subscribe to nothing. What has been queued already is still taken."""
        self.wanted, self.samples = [], []

    def read(self, messages: list[Message]) -> Delivery:
        delivery = Delivery()
        for message in messages:
            # A retained message is an old event that the broker replays to each new subscription.
            if not message.retained:
                try:
                    self._read_one(message, delivery)
                except InputError as error:
                    delivery.refuse(message, error)
        if count := delivery.totals.uncertain:
            delivery.notices.append(
                f"{count:,} throws may have counted twice: after a crash, the broker sent messages "
                "that cannot be told from ones already counted. Give throws a `source` and `seq`."
            )
        return delivery

    def _read_one(self, message: Message, delivery: Delivery) -> None:
        route = self._route(message.topic)
        if route.ignored:
            return
        if message.oversized:
            raise InputError("the message is past the limit of 1 MiB.")
        if route.verb is not None:
            self._read_request(route.verb, message, delivery)
            return
        if route.throws:
            found = parsing.parse(parsing.decode(message.payload), route.die)
        else:
            found = _mapped(route, message.payload)
            delivery.totals.skipped += not found
        for throws in found:
            if isinstance(throws, InputError):
                delivery.refuse(message, throws)
            else:
                delivery.commands.append(throws)
                delivery.origins.append(message)
                if not message.packet_id:
                    delivery.totals.qos0 += len(throws.faces)
                elif message.doubtful and throws.seq is None:
                    delivery.totals.uncertain += len(throws.faces) + (throws.evidence is not None)

    def _read_request(self, verb: str, message: Message, delivery: Delivery) -> None:
        request = Request(verb)
        try:
            fields = parsing.decode(message.payload or b"{}")
            if not isinstance(fields, dict):
                raise InputError('a request is a JSON object, such as {"die": "red"}.')
            # The transaction goes first, so that an error in the rest echoes it.
            for names in (["transaction"], ["die", "forget", "definition", "files", "after"]):
                request = _filled(request, fields, names)
            if verb not in VERBS:
                raise InputError(f"{shown(verb)} is not a request; there are {', '.join(VERBS)}.")
            if verb in ("get", "reset"):
                request.die = checked_name("die", request.die)
        except InputError as error:
            request.error = str(error)
            delivery.refuse(message, error)
        if verb == "reset" and not request.error:
            request.command = len(delivery.commands)
            once = None if request.transaction is None else ascii(request.transaction)
            once = str(request.transaction) if request.huge else once
            delivery.commands.append(Reset(request.die, request.forget, once))
            delivery.origins.append(message)
        if verb == "ping" and not request.error:
            delivery.pings.append(request)
        elif verb in VERBS:
            delivery.requests.append(request)

    def _find_route(self, encoded: bytes) -> _Route:
        topic = encoded.decode(errors="replace")
        match self._topics.split(topic):
            case ("throws" | "request", rest) if rest == SAMPLE:
                return _Route(ignored=True)
            case ("throws", die) if any(overlap(each, topic) for each in self._share):
                if self._dots_split:  # A slash in the id would have been percent-encoded.
                    die = die.replace("/", ".")
                try:
                    name = checked_name("die", unquote(die, errors="strict")) if die else None
                except UnicodeError:
                    raise InputError("the die in the topic is not percent-encoded UTF-8.") from None
                return _Route(throws=True, die=name)
            case ("request", verb) if self._requests:
                return _Route(verb=verb)
            case (kind, _) if kind in OWN_OUTPUT:  # A wide input filter hears the worker itself.
                return _Route(ignored=True)
        inputs = [each for each in self._inputs if overlap(each.topic, topic)]
        if not (inputs or self.wanted):
            raise InputError("this was queued for a retired gateway, and no input here reads it.")
        return _Route(inputs=inputs, levels=topic.split("/"))


def _mapped(route: _Route, payload: bytes) -> list[Throws | InputError]:
    """The throws that the first matching input finds."""
    if not route.inputs or not payload:
        return []
    document = parsing.decode(payload)
    found = (each.throws(route.levels, document) for each in route.inputs)
    return next(filter(None, found), [])


def _filled(request: Request, fields: dict[str, Any], names: list[str]) -> Request:
    given = {name: fields[name] for name in names if fields.get(name) is not None}
    if type(number := given.get("transaction")) is int and abs(number) >= 2**63:
        given |= {"transaction": str(number), "huge": True}
    try:
        filled = msgspec.convert(msgspec.structs.asdict(request) | given, Request)
        msgspec.json.encode(filled.transaction)
    except (ValueError, msgspec.MsgspecError) as error:
        raise InputError(f"the request is wrong: {error}.") from None
    return filled
