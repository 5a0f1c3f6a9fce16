"""The hashes by which records know a text or a file. They are stored, so they never change."""

import hashlib
from typing import Any


def short_hash(text: str | bytes) -> str:
    data = text if isinstance(text, bytes) else text.encode(errors="backslashreplace")
    return hashlib.sha256(data).hexdigest()[:16]


def stream_checksum(stream: Any) -> str:
    """Of all the bytes in a binary file that has just been opened, or in a BytesIO."""
    import xxhash

    return f"xxh3_128:{hashlib.file_digest(stream, xxhash.xxh3_128).hexdigest()}"
