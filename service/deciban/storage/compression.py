"""The state file's large values are mostly zeros. Compressed, a commit writes an eighth as much."""

import zstandard

Damaged = zstandard.ZstdError


def compressor() -> zstandard.ZstdCompressor:
    """For one thread at a time."""
    return zstandard.ZstdCompressor(level=1, write_checksum=True)


def expanded(stored: bytes) -> bytes:
    """Formats 1 and 2 compressed nothing."""
    return zstandard.decompress(stored) if stored.startswith(zstandard.FRAME_HEADER) else stored


def expanded_size(stored: bytes) -> int:
    is_compressed = stored.startswith(zstandard.FRAME_HEADER)
    return zstandard.frame_content_size(stored) if is_compressed else len(stored)
