"""Writes a tub's throws to a file, in place of the bus."""

import contextlib
import csv
import sys
from pathlib import Path

import msgspec

from deciban.feeder.tub import Tub
from deciban.protocol.commands import as_fields


def record(tub: Tub, path: Path, per_die: int, batch: int, source: str) -> None:
    """As CSV, or else as JSON Lines, each a numbered message as the bus would carry it."""
    numbered = tub.throw_all(per_die, batch)
    messages = (({"die": each.die} | as_fields(each), seq) for seq, each in numbered)
    with contextlib.ExitStack() as stack:
        out = (
            sys.stdout
            if str(path) == "-"
            else stack.enter_context(path.open("w", encoding="utf-8"))
        )
        if path.suffix.lower() == ".csv":
            header = ["die", "arm", "face"] if tub.model.arms else ["die", "face"]
            writer = csv.writer(out, lineterminator="\n")
            writer.writerow(header)
            for message, _ in messages:
                faces = message.pop("faces")
                writer.writerows([*message.values(), face] for face in faces)
            return
        for message, seq in messages:
            if batch == 1:
                message["face"] = message.pop("faces")[0]
            out.write(msgspec.json.encode(message | {"source": source, "seq": seq}).decode() + "\n")
