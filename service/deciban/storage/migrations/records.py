"""The records of format 1, which had no schema and held sums in fixed point."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from deciban.inference.arrays import Field, record_of
from deciban.inference.models.model import Model
from deciban.inference.rules.alerts import TURNS_KEPT


def columns_of_format_1(model: Model, records: bytes, dice: int) -> dict[str, NDArray[Any]]:
    faces, own = len(model.faces), []
    if len(model.definition["hypotheses"]) == 1:
        own = [Field("factors", shape=(4,)), Field("ruled_out", "?", (2, faces))]

    def record(alternatives: int) -> np.dtype[np.void]:
        return record_of(
            [
                *map(Field, ("round", "ending", "throws")),
                Field("counts", shape=(model.rule.symbols,)),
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
