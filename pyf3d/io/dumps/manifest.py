"""What an index file says of its dump, read and checked without HDF5.

So pyf3d's reader takes no file lock, and never hands a damaged file to the library.
"""

import json
import os
import re
import struct
from pathlib import Path
from typing import Annotated, Any, NotRequired, TypedDict

from xxhash import xxh3_64_intdigest as checksum

from pyf3d.io.strategies.entries import Dtype, Entry, make_up
from pyf3d.io.strategies.reader import DamagedFileError, damage_errors
from pyf3d.io.validation import NOT_EMPTY, Count, Finite, fault_in, names_differ
from pyf3d.io.versions import is_foreign, refuse_newer

FORMAT_VERSION = 1
MAGIC = b"pyf3dump"
# The summary's offset, length and checksum; the manifest's offset and length; the checksum of all
# before the trailer, and its length; then the version and MAGIC, which every version keeps.
_TRAILER = struct.Struct("<8Q8s")

Span = tuple[int, int]  # an offset and a length

_INDEX = re.compile(r"vol[0-9]{1,18}/step([0-9]{1,18})\.h5")


class FieldSummary(TypedDict):
    points: Count
    averaged: bool


class Summary(TypedDict):
    run_id: NotRequired[str]
    step: Count
    times: Annotated[list[Finite], NOT_EMPTY]
    dt: Finite
    time_unit: str
    previous: str | None  # the index of the series' last dump
    fields: dict[str, FieldSummary]
    outdone: NotRequired[list[str]]  # the fields that earlier dumps hold otherwise, or alone


class FieldAxis(TypedDict):
    name: str
    unit: str
    spacing: Finite
    centres: Annotated[list[Finite], NOT_EMPTY]


class DumpedField(TypedDict):
    title: str
    unit: str
    dtype: Dtype
    attributes: dict[str, Any]
    axes: Annotated[list[FieldAxis], NOT_EMPTY]


class DumpManifest(TypedDict):
    fields: dict[str, DumpedField]
    files: list[Entry]


def seal(body: bytes, summary: Span, manifest: Span) -> bytes:
    """The index file: an HDF5 file, then a trailer that HDF5 ignores."""
    head = checksum(body[summary[0] : sum(summary)])
    whole = checksum(body), len(body)
    return body + _TRAILER.pack(*summary, head, *manifest, *whole, FORMAT_VERSION, MAGIC)


def _read(path: Path, whole: bool) -> Any:
    """The manifest, having checked the `whole` file; or else the summary."""
    damaged = DamagedFileError(path, "has been cut short or altered")
    with damage_errors(path), open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size - _TRAILER.size
        trailer = os.pread(file.fileno(), _TRAILER.size, max(size, 0))
        if size < 0 or not trailer.endswith(MAGIC):
            raise damaged
        at, length, head, *manifest, expected, sealed, version, _ = _TRAILER.unpack(trailer)
        refuse_newer(path, version, FORMAT_VERSION)
        if sealed != size or not version or max(at + length, sum(manifest)) > size:
            raise damaged
        data = file.read(size) if whole else os.pread(file.fileno(), length, at)
    if checksum(data) != (expected if whole else head):
        raise damaged
    try:
        found = json.loads(data[manifest[0] : sum(manifest)] if whole else data)
    except (ValueError, RecursionError):
        raise damaged from None
    if fault := fault_in(found, DumpManifest if whole else Summary):
        raise DamagedFileError(path, fault)
    return found


def _agree(summary: Summary, manifest: DumpManifest) -> bool:
    axes = {name: field["axes"] for name, field in manifest["fields"].items()}
    shapes = {name: [len(axis["centres"]) for axis in own] for name, own in axes.items()}
    samples = {shapes[name][0] if axes[name][0]["name"] == "time" else 1 for name in axes}
    same = axes.keys() == summary["fields"].keys() and samples <= {len(summary["times"])}
    return same and all(map(names_differ, axes.values())) and make_up(manifest["files"], shapes)


def read_summary(path: Path, run_id: str | None = None) -> Summary:
    """The dump's times and the names of its fields: two small reads. It must be of this run."""
    summary = _read(path, whole=False)
    if is_foreign(summary, run_id):
        raise DamagedFileError(path, "is of another run")
    earlier = _INDEX.fullmatch(summary["previous"] or "")
    if summary["previous"] is not None and not (earlier and int(earlier[1]) < summary["step"]):
        raise DamagedFileError(path, "has been altered: previous is not an earlier index")
    return summary


def read_manifest(path: Path) -> DumpManifest:
    """The dump's fields and data files. Checks every byte of the index."""
    manifest = _read(path, whole=True)
    if not _agree(read_summary(path), manifest):
        raise DamagedFileError(path, "has been altered: its fields and files do not agree")
    return manifest


def time_from(summary: Summary, time: float) -> float:
    """To the dump's nearest sample."""
    return min(abs(each - time) for each in summary["times"])


def is_at(summary: Summary, time: float) -> bool:
    """A dump is taken at the first step at or after the time that it was asked for."""
    return time_from(summary, time) <= summary["dt"] * (1 + 1e-9)
