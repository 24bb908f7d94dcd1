"""Tells what a file is from its content, whatever its name, and reads it."""

import gzip
import io
import zlib
from functools import partial
from typing import IO, cast

from deciban.files.capture import is_capture, read_capture
from deciban.files.cells import Faces
from deciban.files.delimited import delimited
from deciban.files.input_file import InputFile
from deciban.files.messages import read_json
from deciban.files.records import is_json, records
from deciban.files.tables import has_faces, read_table
from deciban.files.text import Text
from deciban.inference.models.model import Model

_GZIP = b"\x1f\x8b"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read(stream: io.BufferedReader, infile: InputFile) -> None:
    """Give all of a file's throws to `reading.tracker`, and say how they were found."""
    try:
        if stream.peek(2).startswith(_GZIP):
            unpacked = gzip.GzipFile(fileobj=stream)
            _read(cast(IO[bytes], unpacked), unpacked.peek(4), infile)
        else:
            _read(stream, stream.peek(4), infile)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise infile.error(f"the gzip data is damaged ({error}). Copy the file again.") from None
    if infile.skipped:
        infile.note(f"skipped {infile.skipped:,} invalid, and took {infile.throws:,}.")
    if not infile.throws:
        raise infile.error("there are no throws in it. Check that it is the right file.")


def _read(stream: IO[bytes], start: bytes, infile: InputFile) -> None:
    faces = Faces(infile.catalogue.served[:1] or [Model.load("d6")])
    if start.startswith(_WORKBOOKS):
        from deciban.files.workbook import sheet  # Few files need its library.

        return read_table(sheet(stream, infile, partial(has_faces, faces=faces)), infile, faces)
    text = Text(stream, infile)
    if is_json(text.head):
        return read_json(records(text, infile), infile, faces)
    if is_capture(text.head):
        return read_capture(text, infile)
    return read_table(delimited(text, infile, faces), infile, faces)
