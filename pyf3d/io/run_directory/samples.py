"""What a solver keeps of each step beside its history, on disk (io/run-format.md)."""

import itertools
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pyf3d.errors import StorageError
from pyf3d.io import durable
from pyf3d.io.run_directory.history import read_arrays, remove_half_written, segments, write_arrays

FOLDER = "step-samples"


class Samples(NamedTuple):
    """Of consecutive steps. Each array has a row for each, and `streams` says what they hold."""

    streams: list[dict[str, Any]]  # fit for JSON
    arrays: dict[str, np.ndarray]

    @property
    def steps(self) -> int:
        return len(next(iter(self.arrays.values())))


class Unsaved:
    """The samples that wait for the thread that saves the history."""

    def __init__(self) -> None:
        self._blocks: list[tuple[int, Samples]] = []  # each with its first step
        self._lock = threading.Lock()

    def add(self, first: int, last: int, blocks: Iterable[Samples]) -> None:
        """Those of the steps from `first`. Any past `last` are of steps that failed."""
        with self._lock:
            for streams, arrays in blocks:
                kept = {name: array[: last + 1 - first] for name, array in arrays.items()}
                if (block := Samples(streams, kept)).steps:
                    self._blocks.append((first, block))
                    first += block.steps

    def save(self, directory: Path, run_id: str, permit: durable.Permit) -> None:
        """For one thread at a time. What fails to be written is kept."""
        with self._lock:
            blocks = list(self._blocks)
        for streams, group in itertools.groupby(blocks, lambda each: each[1].streams):
            firsts, alike = zip(*group, strict=True)
            arrays = {
                name: np.concatenate([block.arrays[name] for block in alike])
                for name in alike[0].arrays
            }
            about = {"run_id": run_id, "first_step": firsts[0], "streams": streams}
            write_arrays(directory / FOLDER, "samples", about, arrays, permit)
            with self._lock:
                del self._blocks[: len(alike)]


def read_all(directory: Path, run_id: str, at_least: int) -> Iterator[Samples]:
    """In order. They may begin at any step, but must go on with no gap to the step `at_least`."""
    done = None
    for segment in segments(directory, FOLDER):
        if done is not None and segment.first != done + 1:
            at_least = max(at_least, done + 1)
            break
        about, arrays = read_arrays(segment, "samples", run_id)
        if not isinstance(about.get("streams"), list):
            raise StorageError(f"{segment.path} has been altered: it has no streams. Restore it.")
        yield Samples(about["streams"], arrays)
        done = segment.last
    if done is not None and done < at_least:
        raise StorageError(
            f"{directory / FOLDER}/steps{done + 1:09d}-*.npz is missing, or another segment "
            "overlaps it. Restore it, or remove the earlier ones."
        )


def set_aside_after(directory: Path, step: int, aside: Path) -> None:
    """A segment ends at each checkpoint, so none is cut by a resume."""
    for segment in reversed(segments(directory, FOLDER)):
        if segment.last > step:
            durable.move(segment.path, aside / FOLDER / segment.path.name)
    remove_half_written(directory / FOLDER)
