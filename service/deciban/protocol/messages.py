"""Types for the messages that the worker reads or writes field by field.

Only the AsyncAPI document is made from them; a test holds them to real messages.
"""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from deciban.protocol.commands import MAX_NAME
from deciban.protocol.parsing import MAX_SEQ, MAX_THROWS
from deciban.protocol.reports import Alert, Report, SentFile

Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME)] | int
Face = str | float
Status = Literal["online", "offline"]

SCHEMA = "#/components/schemas/{name}"
# msgspec has no union of untagged structs.
_EVENTS = [{"$ref": SCHEMA.format(name=kind.__name__)} for kind in (Report, Alert)]


class DieThrows(Struct, kw_only=True):
    """Throws of the die that the topic names. Give `face`, `faces` or `evidence`."""

    die: Name | None = None
    face: Face | None = None
    faces: Annotated[list[Face], Meta(max_length=MAX_THROWS)] | None = None
    evidence: dict[str, Face] | None = None
    source: Annotated[Name, Meta(description="One run of the sender.")] | None = None
    seq: (
        Annotated[int, Meta(ge=1, le=MAX_SEQ, description="The first throw's number at `source`.")]
        | None
    ) = None
    settled: (
        Annotated[int, Meta(ge=0, description="Numbers up to this will never be sent again.")]
        | None
    ) = None
    check: (
        Annotated[str, Meta(max_length=MAX_NAME, description="Kept for `get` with `files`.")] | None
    ) = None
    model: Name | None = None
    time: Annotated[str | float, Meta(description="RFC 3339, or Unix seconds.")] | None = None


class Throws(DieThrows, kw_only=True):
    """Throws of one die. Give `face`, `faces` or `evidence`."""

    die: Name


class Exchange(Struct, kw_only=True):
    """The reply echoes the request's `transaction`."""

    transaction: Annotated[str, Meta(max_length=200)] | int | None = None


class GetRequest(Exchange, kw_only=True):
    """`definition` asks for the model's definition too, and `files` for the files sent to it."""

    die: Name
    definition: bool = False
    files: bool = False
    after: Annotated[int, Meta(ge=0, description="How many files to pass over.")] = 0


class HistoryRequest(Exchange, kw_only=True):
    """Asks for the decisions and alerts after a `number`."""

    after: Annotated[int, Meta(ge=0)] = 0


class ResetRequest(Exchange, kw_only=True):
    """Starts the next round, or with `forget` removes the die. Once a die and `transaction`."""

    die: Name
    forget: bool = False


class Refused(Exchange, kw_only=True):
    """Why a request was refused."""

    error: str


class PingReply(Exchange, kw_only=True):
    """`models` gives each served model's digest."""

    version: str
    log: str
    models: dict[str, str]
    catching_up: bool = False


class GetReply(Report, frozen=True, kw_only=True):
    """A detailed report."""

    transaction: str | int | None = None
    definition: dict[str, Any] | None = None
    files: list[SentFile] | None = None
    more: bool | None = None


class HistoryReply(Exchange, kw_only=True):
    """A page of decisions and alerts. The numbers from `first` to `last` are kept."""

    log: str
    events: Annotated[list[Any], Meta(extra_json_schema={"items": {"oneOf": _EVENTS}})]
    first: int
    last: int
    more: bool


class ResetReply(Exchange, kw_only=True):
    """`round` is the one that starts, unless the die was forgotten."""

    die: str
    forgotten: bool
    round: int | None = None
