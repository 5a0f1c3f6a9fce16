"""The history on disk: immutable segments, each a range of steps (io/run-format.md)."""

import io
import json
import math
import os
import re
import weakref
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from pyf3d.errors import StorageError
from pyf3d.files import PARTIAL
from pyf3d.io import durable
from pyf3d.io.versions import check_version, stamp

if TYPE_CHECKING:
    import xarray as xr

FOLDER = "history"
_NAME = re.compile(r"steps(\d+)-(\d+)\.npz")


class Saver(Protocol):
    def try_to_save(self) -> None: ...


# The runs of this process by id, so that a reader here need not wait for their next segment.
live: "weakref.WeakValueDictionary[str, Saver]" = weakref.WeakValueDictionary()


class Segment(NamedTuple):
    first: int
    last: int
    path: Path


def segments(directory: Path, name: str = FOLDER) -> list[Segment]:
    folder = directory / name
    with durable.storage_errors("list", folder):
        names = os.listdir(folder) if folder.exists() else []
    matches = filter(None, map(_NAME.fullmatch, names))
    return sorted(Segment(int(match[1]), int(match[2]), folder / match[0]) for match in matches)


def write_arrays(
    folder: Path, kind: str, about: dict[str, Any], arrays: dict[str, Any], permit: durable.Permit
) -> None:
    """A segment. Each array holds a row for each step from the "first_step" of `about` on."""
    first = about["first_step"]
    data = io.BytesIO()
    np.savez(data, about=json.dumps(stamp(kind) | about).encode(), **arrays)
    durable.make_directory(folder)
    last = first + len(next(iter(arrays.values()))) - 1
    durable.write_bytes(folder / f"steps{first:09d}-{last:09d}.npz", data.getvalue(), permit)


def write_segment(
    directory: Path, run_id: str, first: int, rows: np.ndarray, permit: durable.Permit
) -> None:
    """`rows` holds a row for each step from `first` on."""
    about = {"run_id": run_id, "first_step": first}
    arrays = {"rows": np.ascontiguousarray(rows, "<f8")}
    write_arrays(directory / FOLDER, "history", about, arrays, permit)


def _member(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    return np.load(io.BytesIO(archive.read(f"{name}.npy")), allow_pickle=False)


def read_arrays(
    segment: Segment, kind: str, run_id: str
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """What a segment says about itself, and its arrays."""
    path = segment.path
    with durable.storage_errors("read", path):
        data = path.read_bytes()
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:  # `read` checks each member's CRC
            if sum(member.file_size for member in archive.infolist()) > len(data):
                raise ValueError("it is compressed")  # and could unpack to any size
            about = json.loads(_member(archive, "about").item())
            check_version(about, kind, path)
            names = (name.removesuffix(".npy") for name in archive.namelist())
            wanted = ["rows"] if kind == "history" else [n for n in names if n != "about"]
            arrays = {name: _member(archive, name) for name in wanted}
    except StorageError:
        raise
    except Exception as error:  # damage shows as any of a dozen kinds
        raise StorageError(f"{path} is cut or altered ({error}). Restore it.") from None
    if not arrays or any(not each.ndim or each.dtype.kind != "f" for each in arrays.values()):
        raise StorageError(f"{path} has been altered: it holds no rows of numbers. Restore it.")
    held = (about.get("run_id"), about.get("first_step"), {len(each) for each in arrays.values()})
    if held != (run_id, segment.first, {segment.last - segment.first + 1}):
        raise StorageError(f"{path} is of another run, or of other steps. Restore it.")
    return about, arrays


def read_segment(segment: Segment, run_id: str) -> np.ndarray:
    rows = read_arrays(segment, "history", run_id)[1]["rows"]
    if rows.ndim != 2 or rows.dtype != "<f8":
        raise StorageError(
            f"{segment.path} has been altered: it holds no rows of numbers. Restore it."
        )
    return rows


def read_all(
    directory: Path, run_id: str, at_least: int, only: float = math.inf
) -> Iterator[np.ndarray]:
    """The segments' rows in order. There must be no gap, nor fewer than `at_least` steps.

    Segments that begin after the step `only` are left alone.
    """
    done = 0
    for segment in segments(directory):
        if done >= only:
            break
        if segment.first != done + 1:
            at_least = segment.first
            break
        yield read_segment(segment, run_id)
        done = segment.last
    if done < at_least:
        raise StorageError(
            f"{directory / FOLDER}/steps{done + 1:09d}-*.npz is missing, or another segment "
            "overlaps it, so the history is broken there. Restore it."
        )


def remove_half_written(folder: Path) -> None:
    for partial in folder.glob(f".steps*{PARTIAL}"):
        with durable.storage_errors("remove", partial):
            partial.unlink()


def keep_matching(directory: Path, run_id: str, rows: np.ndarray, aside: Path) -> int:
    """Set aside every segment from the first that is not part of `rows`. Returns the steps kept."""
    found, kept = segments(directory), 0
    for number, segment in enumerate(found):
        try:
            held = read_segment(segment, run_id).tobytes()
        except StorageError:
            held = None
        if segment.first != kept + 1 or held != rows[kept : segment.last].astype("<f8").tobytes():
            for later in reversed(found[number:]):
                durable.move(later.path, aside / FOLDER / later.path.name)
            break
        kept = segment.last
    remove_half_written(directory / FOLDER)
    return kept


def as_dataset(columns: Sequence[dict[str, Any]], rows: np.ndarray) -> "xr.Dataset":
    """The first column is time. The variables are views of `rows`."""
    import xarray as xr

    time = columns[0]["name"]
    variables = {
        column["name"]: (time, values, {"long_name": column["title"], "units": column["unit"]})
        for column, values in zip(columns, rows.T, strict=True)
    }
    coordinates = {time: variables.pop(time)}
    return xr.Dataset(variables, coordinates)
