"""Pages of bytes that wait in a temporary file, to be read once in order."""

import tempfile
from array import array
from collections.abc import Iterator


class Spool:
    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._sizes = array("q")

    def add(self, page: bytes) -> None:
        self._sizes.append(self._file.write(page))

    def __iter__(self) -> Iterator[bytes]:
        with self._file as file:
            file.seek(0)
            yield from map(file.read, self._sizes)
