"""Writes a tub's throws to a file, in place of the bus."""

import contextlib
import csv
import sys
from itertools import chain
from pathlib import Path

import msgspec

from deciban.feeder.tub import Tub


def record(tub: Tub, path: Path, per_die: int, batch: int, source: str) -> None:
    """As CSV, or else as JSON Lines, each a numbered message as the bus would carry it."""
    thrown = tub.throw_all(per_die, batch)
    with contextlib.ExitStack() as stack:
        out = (
            sys.stdout
            if str(path) == "-"
            else stack.enter_context(path.open("w", encoding="utf-8"))
        )
        if path.suffix.lower() == ".csv":
            arm = ["arm"] if tub.model.arms else []
            rows = ((t.die, *[t.arm] * len(arm), face) for _, t in thrown for face in t.faces)
            csv.writer(out, lineterminator="\n").writerows(chain([("die", *arm, "face")], rows))
            return
        for seq, throws in thrown:
            body = {"arm": throws.arm} if throws.arm else {}
            body |= {"face": throws.faces[0]} if batch == 1 else {"faces": throws.faces}
            message = {"die": throws.die, **body, "source": source, "seq": seq}
            out.write(msgspec.json.encode(message).decode() + "\n")
