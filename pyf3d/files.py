"""Paths and small files, as every layer meets them. pyf3d.io.durable has what outlives a crash."""

import os
from contextlib import suppress
from pathlib import Path

PARTIAL = ".partial"  # ends the name of a file that is still being written
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


def absolute(path: str | os.PathLike[str]) -> Path:
    """With "~" and ".." worked out, and links left as they are."""
    return Path(os.path.abspath(os.path.expanduser(path)))


def decode_text(data: bytes) -> str:
    """Text in UTF-8, UTF-16, UTF-32 or Windows-1252. The caller's parser refuses other data."""
    import chardet

    found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)
    return data.decode(found["encoding"] or "cp1252", "replace")


def write_whole(path: Path, data: bytes) -> None:
    """The file appears whole or not at all, however many write it at once. It is not synced."""
    draft = path.with_name(f"{path.name}.{os.urandom(4).hex()}{PARTIAL}")
    try:
        with open(draft, "xb") as file:
            file.write(data)
        os.replace(draft, path)
    except BaseException:
        with suppress(OSError):
            draft.unlink()
        raise
