"""The messages of the bus. These types parse them, and the AsyncAPI document is made from them."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, Struct

from deciban.inference.reports import Alert, Decision, Report
from deciban.protocol.checks import MAX_COUNT, MAX_NAME

MAX_BYTES = 2**20
TOO_LARGE = "the message is past the limit of 1 MiB."
MAX_THROWS = 100_000
MAX_GATED = 200
MAX_SEQ = 2**53 - 1
SCHEMA = "#/components/schemas/{name}"

Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME)] | int
# Whether a value is a face is for the model to say, so that a bad one spoils no other.
Face = Annotated[Any, Meta(extra_json_schema={"type": ["string", "number", "boolean"]})]
Seq = Annotated[int, Meta(ge=1, le=MAX_SEQ)]
Time = Annotated[str | float, Meta(description="RFC 3339, or Unix seconds or milliseconds.")]
Status = Literal["online", "offline"]


class Progress(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """One die in a receipt. Every number up to `seq` has been dealt with."""

    seq: int
    decision: Decision
    log_odds: float
    error: str | None = None
    """Why some of the source's throws in this commit were refused."""
    refused: int = 0
    """How many of the source's throws of this die have been refused so far."""
    code: int = 0


class Receipt(msgspec.Struct, frozen=True):
    """What has been committed of one source's throws."""

    dice: dict[str, Progress]


class SentFile(msgspec.Struct):
    """How much of a file a die has had."""

    source: str
    seq: int
    """Every number up to this has been dealt with."""
    checked: int
    check: str
    """What the sender said of its throws up to the number `checked`."""


class Totals(msgspec.Struct):
    """Running totals. `missing` falls again when a gap in the numbers is filled."""

    throws: int = 0
    late: int = 0
    duplicates: int = 0
    invalid: int = 0
    skipped: int = 0
    missing: int = 0
    accepted: int = 0
    rejected: int = 0
    inconclusive: int = 0
    alerts: int = 0
    qos0: int = 0
    losses: int = 0
    """The times that throws may have been dropped before they reached the worker."""
    uncertain: int = 0
    """The throws that may have counted twice."""

    def add(self, other: "Totals") -> None:
        for name in self.__struct_fields__:
            if more := getattr(other, name):
                setattr(self, name, capped(getattr(self, name) + more))


def capped(total: int) -> int:
    """Gaps in `seq` can add up to any size, and a total must stay a number that JSON holds."""
    return max(-(2**53), min(total, 2**53))


class Numbering(Struct, gc=False):
    """The part of a throw that must be right for its numbers to be used up."""

    die: Name | None = None
    source: Annotated[Name, Meta(description="One run of the sender.")] | None = None
    seq: Annotated[Seq, Meta(description="The first throw's number at `source`.")] | None = None


class ThrowMessage(Numbering, gc=False):
    """Throws of one die, which the topic may name. Give `face`, `faces`, `evidence`, `counts`,
    `totals`, `value`, `values` or `buckets`."""

    face: Face = UNSET
    faces: list[Face] | None = None
    evidence: dict[str, Any] | None = None
    counts: dict[str, Annotated[int, Meta(ge=0, le=MAX_COUNT)]] | None = None
    totals: dict[str, Annotated[int, Meta(ge=0, le=MAX_COUNT)]] | None = None
    value: Annotated[Any, Meta(description="A number. Beside faces it is ignored.")] = UNSET
    values: Annotated[Any, Meta(description="A list of numbers.")] = UNSET
    exposure: Annotated[
        Any, Meta(description="The time or product that a value is a total over.")
    ] = UNSET
    buckets: Annotated[
        Any, Meta(description="New values, cumulative by upper bound, with +Inf.")
    ] = UNSET
    sum: Annotated[Any, Meta(description="Of the values in `buckets`.")] = UNSET
    arm: Face = UNSET
    count: Annotated[Any, Meta(description="If it is there, it must be 1.")] = UNSET
    settled: (
        Annotated[int, Meta(ge=0, description="Numbers up to this will never be sent again.")]
        | None
    ) = None
    check: Annotated[Any, Meta(description="Text that is kept for `get` with `files`.")] = UNSET
    replayed: Annotated[Any, Meta(description="The `[source, seq]` that it had before.")] = UNSET
    opening: Annotated[Any, Meta(description="With `replayed`: tells its run, in hex.")] = UNSET
    model: Name | None = None
    time: Time | None = None


class Exchange(Struct, kw_only=True, omit_defaults=True):
    """The reply echoes the request's `transaction`."""

    transaction: Annotated[str, Meta(max_length=MAX_NAME)] | int | None = None


class GetRequest(Exchange, kw_only=True):
    """`definition` asks for the model's definition too, and `files` for the files sent to it."""

    die: Name
    definition: bool = False
    files: bool = False
    after: Annotated[int, Meta(ge=0, le=2**62, description="How many files to pass over.")] = 0


class HistoryRequest(Exchange, kw_only=True):
    """Asks for the decisions and alerts after a `number`. `flagged` keeps only the decisions with
    code 1, and `alerts` only the alerts. Times go by `thrown_at`, or else `time`."""

    after: Annotated[int, Meta(ge=0, le=2**62)] = 0
    die: Name | None = None
    since: Time | None = None
    until: Time | None = None
    flagged: bool = False
    alerts: bool = False


class ShortlistRequest(Exchange, kw_only=True):
    """Asks which dice are off. On average at most the share `fdr` of the list is false."""

    fdr: Annotated[float, Meta(gt=0, lt=1)] = 0.05


class GateRequest(Exchange, kw_only=True):
    """Asks whether a release may go on. Only the rounds of its `revision` are heeded."""

    dice: Annotated[list[Name], Meta(max_length=MAX_GATED)]
    revision: Name | None = None


class FlaggerRequest(Struct):
    """`metadata.dice` has the dice, between commas. The `checksum` is the revision."""

    checksum: Annotated[str, Meta(min_length=1)]
    metadata: dict[str, str]


class ResetRequest(Exchange, kw_only=True):
    """Starts the next round, or with `forget` removes the die. Once a die and `transaction`.
    With a `revision` the round is that one's, and goes on if it is already."""

    die: Name
    forget: bool = False
    revision: Name | None = None


class CloseRequest(Exchange, kw_only=True):
    """Judges what waits, and ends the round. Once a die and `transaction`."""

    die: Name


class RetractRequest(Exchange, kw_only=True):
    """Takes back one of the round's last 100 throws. Once a die and `transaction`."""

    die: Name
    source: Name
    seq: Seq


REQUESTS: dict[str, type[Exchange]] = {
    "ping": Exchange,
    "get": GetRequest,
    "history": HistoryRequest,
    "shortlist": ShortlistRequest,
    "gate": GateRequest,
    "reset": ResetRequest,
    "close": CloseRequest,
    "retract": RetractRequest,
}


class Refused(Exchange, kw_only=True):
    """Why a request was refused."""

    error: str


class PingReply(Exchange, kw_only=True):
    """`models` gives each served model's digest. `overrides` reach the presets too."""

    version: str
    log: str
    models: dict[str, str]
    overrides: dict[str, Any] = {}
    catching_up: bool = False
    resuming: Annotated[
        bool, Meta(description="What was queued in its absence is yet to come.")
    ] = False


class GetReply(Report, frozen=True, kw_only=True):
    """A detailed report."""

    transaction: str | int | None = None
    definition: dict[str, Any] | None = None
    files: list[SentFile] | None = None
    more: bool | None = None


# msgspec has no union of untagged structs.
_EVENTS = {"oneOf": [{"$ref": SCHEMA.format(name=kind.__name__)} for kind in (Report, Alert)]}


class HistoryReply(Exchange, kw_only=True):
    """A page of decisions and alerts. The numbers from `first` to `last` are kept."""

    log: str
    events: list[Annotated[Any, Meta(extra_json_schema=_EVENTS)]]
    first: int
    last: int
    through: Annotated[int, Meta(description="The `after` of the next page.")]
    more: bool


class ShortlistReply(Exchange, kw_only=True):
    """The strongest first, as many as fit in a message. The list has `total`."""

    dice: list[str]
    total: int


class GateReply(Exchange, kw_only=True):
    """`rounds` and `reports` are of the dice whose round is the revision's. On the bus, there are
    as many reports as fit."""

    status: Literal["pass", "fail", "wait"]
    text: str
    rounds: dict[str, int]
    reports: list[Report]


class ResetReply(Exchange, kw_only=True):
    """`round` is the one that starts, unless the die was forgotten."""

    die: str
    forgotten: bool
    round: int | None = None


class CloseReply(Exchange, kw_only=True):
    """Where the round stands, after a close or a retraction."""

    die: str
    round: int
    decision: Decision
    verdict: str
    code: int


class ThrowsReply(Struct):
    """Where the message's dice stand, and why any of its throws were refused."""

    reports: list[Report]
    errors: list[str]


class DiceRequest(Struct):
    page: Annotated[str, Meta(description="The `next` of the page before.")] | None = None
    limit: Annotated[int, Meta(ge=1, le=1_000)] = 100


class DiceReply(Struct, omit_defaults=True):
    """The last page has no `next`."""

    dice: list[Report]
    next: str | None = None


class Fault(Struct):
    """A message on `errors`. One that concerns no single message has no topic or payload."""

    reason: str
    topic: str = ""
    payload: Annotated[str, Meta(description="The start of it.")] = ""
    suppressed: Annotated[int, Meta(description="Errors before this that were left out.")] = 0


class Metrics(Totals, kw_only=True):
    """The totals survive a restart. The rest describe this moment."""

    dice: int = 0
    open: int = 0
    stalls: int = 0
    """The parts that have work, and get no further with it."""
    failing_pulls: int = 0
    """Those that cannot be read, or match nothing."""
    failing_webhooks: int = 0
    refused_webhook_events: int = 0
    """Since the start: the events that were set aside, because a webhook would not take them."""
    throws_per_second: float = 0.0
    latency_p50_ms: float = 0.0
    """From a deciding throw's arrival to its commit, over the last thousand deciding commits."""
    latency_p99_ms: float = 0.0
    uptime_seconds: float = 0.0


class Owner(Struct):
    """The state that serves the prefix, and its session at the broker."""

    holder: str
    tenure: str
    log: str
    client_id: str
    filters: list[str]
