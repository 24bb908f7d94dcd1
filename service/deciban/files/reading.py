"""A file's throws, as commands."""

import io
from collections.abc import Iterator

from deciban.files.capture import is_capture, read_capture
from deciban.files.cells import Faces
from deciban.files.delimited import delimited
from deciban.files.formats import unpacked
from deciban.files.input_file import Batch, InputFile
from deciban.files.messages import Export, read_json
from deciban.files.records import is_json, records
from deciban.files.tables import read_table
from deciban.files.text import Text
from deciban.inference.models.model import Model
from deciban.protocol.commands import MAX_NAME


def usual_faces(infile: InputFile) -> Faces:
    """Those by which to find a table's top, before any row has named its model."""
    return Faces(infile.catalogue.served[:1] or [Model.load("d6")])


def read(stream: io.BufferedReader, infile: InputFile) -> Iterator[Batch | Export]:
    faces = usual_faces(infile)
    with unpacked(stream, infile, faces.are_in) as content:
        if not isinstance(content, Text):
            for name, table in content.items():
                if len(content) > 1 and not infile.options.one_die:
                    infile.die = name[:MAX_NAME]
                yield from read_table(table, infile, faces)
        elif is_json(content.head):
            yield from read_json(records(content, infile), infile, faces)
        elif is_capture(content.head):
            yield from read_capture(content, infile)
        else:
            yield from read_table(delimited(content, infile, faces.is_thrown), infile, faces)
