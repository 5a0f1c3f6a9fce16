"""The files that the deck's own code opens, with `open`, `np.loadtxt` or any other Python reader.

Python reports each to an audit hook. Only the process that reads the deck is watched.
"""

import functools
import os
import stat
import sys
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Any, NamedTuple

from pyf3d.hashes import short_hash, stream_checksum
from pyf3d.parallel.job.reports import is_installed, is_users

LARGEST_SUMMED = 1 << 26  # bytes: a larger file is known by its size and its time of change
MOST_FILES = 10_000
# These libraries open files in compiled code, of which Python hears nothing.
UNSEEN_READERS = {"h5py", "h5netcdf", "netCDF4", "tables", "xarray", "yt", "adios2", "openpmd_api"}
_SETTLING = 3 * 10**9  # ns: a file that is newer may change again, and keep its time of change
_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/share/", "/usr/lib", "/run/", "/var/lib/")
_CACHES = ("/.cache/", "/.config/", "/.local/share/", "/.astropy/", "/__pycache__/")
# These differ between two launches of one command.
_OF_JOB = (
    "SLURM",
    "PMI",
    "OMPI_",
    "OMP_",
    "MV2_",
    "PALS_",
    "PBS_",
    "LSB_",
    "FLUX_",
    "PYF3D_",
    "CUDA_VISIBLE",
    "HOSTNAME",
    "TMPDIR",
    "PWD",
)


class Version(NamedTuple):
    """A file as it was at some moment."""

    mark: list[int]  # its size and its time of change, which are cheap to find
    checksum: str


_read: dict[str, Version] = {}
_written: dict[str, int] = {}  # when each was last opened for writing, by `time.monotonic_ns`
_listeners: list[set[str]] = []
_is_watching = False


def mark(path: str) -> list[int] | None:
    """The size and the time of change of a file, or None if there is none."""
    with suppress(OSError, ValueError):
        found = os.stat(path)
        if stat.S_ISREG(found.st_mode):
            return [found.st_size, found.st_mtime_ns]
    return None


@functools.lru_cache(maxsize=MOST_FILES)
def _checksum(path: str, size: int, changed: int) -> str | None:
    if size > LARGEST_SUMMED:
        return f"size and time:{size} {changed}"
    try:
        with open(path, "rb") as file:
            return stream_checksum(file)
    except OSError:
        return None


def checksum(path: str) -> str | None:
    """Of a file as it is now, or None if it cannot be read."""
    if (found := mark(path)) is None:
        return None
    is_settled = abs(time.time_ns() - found[1]) > _SETTLING
    return (_checksum if is_settled else _checksum.__wrapped__)(path, *found)


def named_files(words: Collection[str]) -> list[str]:
    """The files whose names are among these words of some code."""
    paths = (os.path.expanduser(word) for word in words if "." in word and "\n" not in word)
    return sorted(os.path.abspath(path) for path in paths if mark(path))


def environment(words: Collection[str]) -> dict[str, str]:
    """A digest of each environment variable that code with these words may read."""
    if "environ" not in words and "getenv" not in words:
        return {}
    names = sorted(name for name in os.environ if name in words and not name.startswith(_OF_JOB))
    return {name: short_hash(os.fsencode(os.environ[name])) for name in names}


def _is_for_the_deck(frame: FrameType | None) -> bool:
    """Whether the user's code has asked, and not pyf3d's or that of an import."""
    while frame:
        if is_users(frame):
            return True
        module = frame.f_globals.get("__name__") or ""
        if module.startswith(("pyf3d", "importlib", "_frozen_importlib", "linecache")):
            return False
        frame = frame.f_back
    return False


def note(given: Any, is_written: bool, caller: FrameType | None) -> None:
    """Note that the code in this frame is about to open a file."""
    if not isinstance(given, str | bytes | os.PathLike) or not _is_for_the_deck(caller):
        return
    try:
        path = os.path.abspath(os.fsdecode(given))
    except OSError:  # the working directory has gone
        return
    is_system = path.startswith(_SYSTEM) and not path.startswith("/dev/shm/")
    if is_system or is_installed(path) or any(folder in path for folder in _CACHES):
        return
    if is_written:
        _written[path] = time.monotonic_ns()
        return
    is_new = path not in _read and path not in _written and len(_read) < MOST_FILES
    if is_new and (found := mark(path)) and (digest := checksum(path)):
        _read[path] = Version(found, digest)
    for listener in _listeners:
        listener.add(path)


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open":
        note(arguments[0], bool(arguments[2] & (os.O_WRONLY | os.O_RDWR)), sys._getframe().f_back)
    elif event == "os.rename":
        note(arguments[1], True, sys._getframe().f_back)


def watch() -> None:
    """From now on, note the files that the deck opens."""
    global _is_watching
    if not _is_watching:
        _is_watching = True
        sys.addaudithook(_hear)


@contextmanager
def noting(paths: set[str]) -> Iterator[None]:
    """Add to `paths` each file that the deck reads inside the `with`."""
    _listeners.append(paths)
    try:
        yield
    finally:
        _listeners.pop()


def files() -> dict[str, Version]:
    """Each file that the deck has read and has not written, as it was when first read."""
    return {path: found for path, found in _read.items() if path not in _written}


def is_written(path: str, since: int = 0) -> bool:
    """Whether the deck has written this file, since that reading of `time.monotonic_ns`."""
    return _written.get(path, -1) >= since
