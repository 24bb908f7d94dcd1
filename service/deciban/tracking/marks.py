"""Small hashes of what a sender's numbers stood for, to tell a retry from a new throw.

A time stamp is no part of them, since a retry may have a fresh one.
"""

import functools
import zlib

from deciban.inference.labels import spelling
from deciban.protocol.commands import Bundle, Command, Counts, Faces, Reading, Wrong

UNKNOWN = 0


def marks_of(command: Command, most: int) -> bytes:
    """A byte for each of the message's first numbers."""
    what = command.what
    if isinstance(what, Faces):
        return bytes(
            [
                _usual_mark(face) if type(face) in (int, str) else _face_mark(face)
                for face in what.faces[:most]
            ]
        )
    if isinstance(what, Wrong):
        return bytes([UNKNOWN]) * min(what.size, most)
    return bytes([_mark(_besides_faces(command))])


def digest_of(command: Command) -> int:
    """Of the whole message, and far less likely than a mark to be another's too."""
    first_face = command.what.faces[:1] if isinstance(command.what, Faces) else []
    start = zlib.crc32(ascii([*map(spelling, first_face), _besides_faces(command)]).encode())
    return zlib.crc32(marks_of(command, command.size), start)


def first_difference(known: bytes, seq: int, marks: bytes) -> int | None:
    """The first number from `seq` on whose mark is not the one that is known, from number 1 on."""
    for number, (before, now) in enumerate(zip(known[seq - 1 :], marks, strict=False), seq):
        if before != now and UNKNOWN not in (before, now):
            return number
    return None


def _besides_faces(command: Command) -> list[object]:
    content: list[object] = [command.arm]
    match command.what:
        case Counts(counts):
            content += [(spelling(face), count) for face, count in counts.items() if count]
        case Reading(evidence):
            content += [(spelling(kind), spelling(value)) for kind, value in evidence.items()]
        case Bundle(parts):
            content += map(digest_of, parts)
    return sorted(content, key=ascii)


def _mark(content: object) -> int:
    return 1 + zlib.crc32(ascii(content).encode()) % 255


def _face_mark(face: object) -> int:
    return _mark(spelling(face))


_usual_mark = functools.lru_cache(128)(_face_mark)
