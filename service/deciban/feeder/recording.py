"""Writes a tub's throws to a file, in place of the bus."""

import csv
from typing import TextIO

import msgspec

from deciban.feeder.tub import Tub


def write_csv(tub: Tub, out: TextIO, per_die: int, batch: int) -> None:
    rows = csv.writer(out, lineterminator="\n")
    rows.writerow(["die", "face"])
    rows.writerows((die, face) for die, _, faces in tub.throw_all(per_die, batch) for face in faces)


def write_messages(tub: Tub, out: TextIO, per_die: int, batch: int, source: str) -> None:
    """JSON Lines, each a numbered message as the bus would carry it."""
    for die, seq, faces in tub.throw_all(per_die, batch):
        thrown = {"face": faces[0]} if batch == 1 else {"faces": faces}
        message = {"die": die, **thrown, "source": source, "seq": seq}
        out.write(msgspec.json.encode(message).decode() + "\n")
