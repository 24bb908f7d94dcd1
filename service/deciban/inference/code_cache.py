"""Keeps compiled loops on disk, where the worst that can befall them costs only time.

numba's own cache notices only a change in a loop's own file, though the machine code has constants
and helpers of other files built in. And it runs whatever it finds. So here each entry is sealed
with a hash of the whole package, of what it was compiled for, and of its own bytes.

This reaches into numba's private attributes, which is why its version has an upper bound.
"""

import contextlib
import functools
import hashlib
import pickle
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile

PACKAGE = Path(__file__).parent.parent


def keep_machine_code(dispatcher: Any) -> None:
    with contextlib.suppress(RuntimeError):  # No folder can be written, so each run compiles.
        dispatcher._cache = _Cache(dispatcher.py_func)


class _Cache(FunctionCache):
    def __init__(self, loop: Any) -> None:
        super().__init__(loop)
        self._cache_file = _SealedFile(self.cache_path, self._impl.filename_base, _package_digest())

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(OSError):  # As on a full disk.
            super().save_overload(signature, result)


class _SealedFile(IndexDataCacheFile):
    def save(self, key: Any, entry: Any) -> None:
        packed = self._dump(entry)
        super().save(key, (_seal(key, packed), packed))

    def load(self, key: Any) -> Any:
        with contextlib.suppress(Exception):  # A damaged pickle can raise anything.
            seal, packed = super().load(key)
            if seal == _seal(key, packed):
                return pickle.loads(packed)
        return None

    def _load_index(self) -> Any:
        with contextlib.suppress(Exception):
            return dict(super()._load_index())
        return {}


def _seal(key: object, packed: bytes) -> bytes:
    return hashlib.sha256(_package_digest() + repr(key).encode() + packed).digest()


@functools.cache
def _package_digest() -> bytes:
    digest = hashlib.sha256()
    for path in sorted(PACKAGE.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.digest()
