"""Keeps compiled loops on disk, where the worst that can befall them costs only time.

numba's own cache notices only a change in a loop's own file, though the machine code has constants
and helpers of other files built in. And it runs whatever it finds. So here each entry is sealed
with a hash of the whole package, of what it was compiled for, and of its own bytes.

This reaches into numba's private attributes, which is why its version has an upper bound.
"""

import contextlib
import functools
import hashlib
import inspect
import os
import pickle
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numba
from numba.core import serialize
from numba.core.caching import FunctionCache

PACKAGE = Path(__file__).parent.parent


def keep_machine_code(dispatcher: Any) -> None:
    with contextlib.suppress(RuntimeError):  # No folder can be written, so each run compiles.
        cache: Any = FunctionCache(dispatcher.py_func)
        cache._cache_file = _SealedFiles(Path(cache.cache_path, cache._impl.filename_base))
        dispatcher._cache = cache


class _SealedFiles:
    """One for each `key`, which begins with the types of the arguments and the processor."""

    def __init__(self, stem: Path) -> None:
        self._stem = stem

    def save(self, key: Any, entry: Any) -> None:
        path, packed = self._path(key), serialize.dumps(entry)
        draft = Path(f"{path}.{os.getpid()}")
        with contextlib.suppress(OSError):  # As on a full disk.
            try:
                draft.write_bytes(_seal(key, packed) + packed)
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)

    def load(self, key: Any) -> Any:
        with contextlib.suppress(OSError):
            sealed = self._path(key).read_bytes()
            seal, packed = sealed[:32], sealed[32:]
            if seal == _seal(key, packed):
                return pickle.loads(packed)
        return None

    def _path(self, key: Any) -> Path:
        digest = hashlib.sha256(repr([key[:2], *_classes_in(key[0])]).encode())
        return Path(f"{self._stem}.{digest.hexdigest()[:16]}.nbc")


def _seal(key: Any, packed: bytes) -> bytes:
    sources = [Path(inspect.getfile(each)).read_bytes() for each in _classes_in(key[0])]
    return hashlib.sha256(b"".join([_package_digest(), *sources, packed])).digest()


def _classes_in(arguments: Iterable[Any]) -> Iterator[type]:
    """The named tuples, whose methods are built in, and may come from outside the package."""
    for each in arguments:
        if hasattr(each, "instance_class"):
            yield each.instance_class
            yield from _classes_in(each)


@functools.cache
def _package_digest() -> bytes:
    digest = hashlib.sha256(numba.__version__.encode())
    for path in sorted(PACKAGE.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.digest()
