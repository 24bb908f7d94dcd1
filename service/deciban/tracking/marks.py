"""Small hashes of what a sender's numbers stood for, to tell a retry from a new throw.

A time stamp is no part of them, since a retry may have a fresh one.
"""

import functools
import zlib

from deciban.inference.labels import spelling
from deciban.protocol.commands import Throws

UNKNOWN = 0


def marks_of(throws: Throws, most: int) -> bytes:
    """A byte for each of the message's first numbers."""
    if throws.fault:
        return bytes(min(throws.size, most))
    marks = [
        _usual_mark(face) if type(face) in (int, str) else _face_mark(face)
        for face in throws.faces[:most]
    ]
    if len(marks) < min(throws.size, most):
        marks.append(_mark(_besides_faces(throws)))
    return bytes(marks)


def digest_of(throws: Throws) -> int:
    """Of the whole message, and far less likely than a mark to be another's too."""
    first_face = [spelling(face) for face in throws.faces[:1]]
    start = zlib.crc32(ascii([first_face, _besides_faces(throws)]).encode())
    return zlib.crc32(marks_of(throws, throws.size), start)


def first_difference(known: bytes, seq: int, marks: bytes) -> int | None:
    """The first number from `seq` on whose mark is not the one that is known, from number 1 on."""
    for number, (before, now) in enumerate(zip(known[seq - 1 :], marks, strict=False), seq):
        if before != now and UNKNOWN not in (before, now):
            return number
    return None


def _besides_faces(throws: Throws) -> list[object]:
    content: list[object] = [throws.arm]
    for face, count in (throws.counts or {}).items():
        if count:
            content.append((spelling(face), count))
    for kind, value in (throws.evidence or {}).items():
        content.append((spelling(kind), spelling(value)))
    content += map(digest_of, throws.bundle or ())
    return sorted(content, key=ascii)


def _mark(content: object) -> int:
    return 1 + zlib.crc32(ascii(content).encode()) % 255


def _face_mark(face: object) -> int:
    return _mark(spelling(face))


_usual_mark = functools.lru_cache(128)(_face_mark)
