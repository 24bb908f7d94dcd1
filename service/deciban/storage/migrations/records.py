"""Models, dice and journal entries of formats 1 and 2.

Both numbered the readings of evidence on from the faces, and then once more, for a part of a
reading that more parts would follow.
"""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from deciban.inference.arrays import Field, record_of
from deciban.inference.driver import look_at
from deciban.inference.models.model import Model
from deciban.inference.reports import Report, is_inexact
from deciban.inference.watches.alerts import TURNS_KEPT
from deciban.protocol.commands import Epilogue, Tallied
from deciban.storage.migrations import FORMAT
from deciban.tracking.journal import Ended, Entry, Read, Thrown
from deciban.tracking.table import DiceTable

Columns = dict[str, NDArray[Any]]

_RENAMED = {"fortune": "recovery", "spell": "fault", "spell_at": "fault_at", "hover": "level"}


def stored_model(name: str, definition: Any, digest: str) -> Model:
    """Format 1's test of fit knew one family, and one way to clear a die, so it named neither."""
    match definition:
        case {"hypotheses": dict(one), "stop": dict(stop)} if (
            len(one) == 1 and "suspect" not in stop
        ):
            definition = definition | {"stop": stop | {"suspect": ["any"], "clear": "separately"}}
    return Model(name, definition, digest)


def is_current(schema: str) -> bool:
    """Format 1 had no schemas, and the id of one of format 2 did not begin with its format."""
    return schema.startswith(f"{FORMAT}.")


def die_columns(model: Model, columns: Columns) -> Columns:
    sample = model.rule.sample
    counts = columns["counts"][:, : sample.width].copy()
    counts[:, sample.symbols :] += columns["counts"][:, sample.width :]
    return columns | {"counts": counts}


def watch_columns(columns: Columns) -> Columns:
    return {_RENAMED.get(name, name): column for name, column in columns.items()}


def columns_of_format_1(model: Model, records: bytes, dice: int) -> Columns:
    """It held sums in fixed point."""
    faces, own = len(model.faces), []
    if len(model.definition["hypotheses"]) == 1:
        own = [Field("factors", shape=(4,)), Field("ruled_out", "?", (2, faces))]

    def record(alternatives: int) -> np.dtype[np.void]:
        return record_of(
            [
                *map(Field, ("round", "ending", "throws")),
                Field("counts", shape=(2 * model.rule.sample.width - faces,)),
                Field("seen", shape=(faces,)),
                *map(Field, ("total", "last_face", "streak")),
                Field("bets", shape=(6,)),
                Field("cusums", shape=(alternatives,)),
                Field("spans", shape=(alternatives,)),
                *map(Field, ("changed", "stuck", "dependent")),
                *own,
            ]
        )

    kind = record((len(records) // dice - record(0).itemsize) // 16)
    stored = np.frombuffer(records, kind)
    columns = {name: stored[name] for name in kind.names or ()}
    if own:
        columns["factors"] = columns["factors"] / 2**32
    columns["turned"] = np.sign(columns["changed"])
    columns["turns"] = np.pad(columns["changed"][:, None], ((0, 0), (TURNS_KEPT - 1, 0)))
    return columns | {"wealth": np.exp((columns["bets"] / 2**22).clip(-690, 690))}


def throw_again(table: DiceTable, row: int, symbols: Sequence[int]) -> None:
    """What a large die was saved as, since its last record. A finding then won every tie."""
    model, state, reading = table.model, table.records.state, list[int]()
    for symbol in symbols:
        if symbol >= model.rule.sample.symbols:
            reading.append(symbol)
            if symbol < model.rule.sample.width:
                table.read(row, model.rule.sample.counts_of(_parts(model, reading)), None)
                reading = []
            continue
        for _, event in table.throw(np.array([row]), np.array([symbol], np.uint16), None).events:
            if isinstance(event, Report) and is_inexact(event):
                _, state["ending"][row], _ = look_at(model.face_rule.test(state), row)


class _OldEntry(msgspec.Struct, array_like=True, gc=False):
    """With no symbols and no counts, it is a reset."""

    die: str
    round: int
    model_digest: str
    symbols: list[int]
    time: float
    source: str | None = None
    seq: int | None = None
    forget: bool = False
    counts: list[int] | None = None
    epilogue: Epilogue | None = None


_decode_entries = msgspec.msgpack.Decoder(list[Entry]).decode
_decode_old_entries = msgspec.msgpack.Decoder(list[_OldEntry]).decode


def entries_in(page: bytes, models: Mapping[str, Model]) -> list[Entry]:
    """Of a page of the journal, in any format. `models` are by digest."""
    with contextlib.suppress(msgspec.ValidationError):
        return _decode_entries(page)
    return list(_tagged(_decode_old_entries(page), models))


def _tagged(entries: list[_OldEntry], models: Mapping[str, Model]) -> Iterator[Entry]:
    for old in entries:
        model = models[old.model_digest]
        what: Thrown | Tallied | Read | Ended
        if old.counts is not None:
            what = Tallied(old.counts)
        elif not old.symbols:
            what = Ended(old.forget, old.epilogue)
        elif old.symbols[0] < model.rule.sample.symbols:
            what = Thrown(old.symbols)
        else:
            what = Read(_parts(model, old.symbols))
        yield Entry(old.die, old.round, old.model_digest, what, old.time, old.source, old.seq)


def _parts(model: Model, symbols: list[int]) -> list[int]:
    sample = model.rule.sample
    return [(symbol - sample.symbols) % len(sample.evidence.readings) for symbol in symbols]
