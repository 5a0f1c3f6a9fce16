"""A run's directory and its small records (io/run-format.md). For one process to use."""

import json
import os
import platform
import sys
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pyf3d.errors import StorageError
from pyf3d.io import durable
from pyf3d.io.records import read_record, write_record
from pyf3d.io.run_directory import history, samples
from pyf3d.io.run_directory.contents import RECORD_TYPES
from pyf3d.io.validation import names_differ
from pyf3d.io.versions import is_foreign, is_stamped
from pyf3d.version import __version__

SUMMARY = "summary.png"
HALT = "halt"
ASIDE = "set-aside"
_ASIDE_WITHIN = ".set-aside"  # in a folder that is a link
LAUNCHES = "launches"
# What a run writes, in the order of setting aside: run.json marks the rest as ours, so goes last.
OUTPUT = (
    "checkpoints",
    "dumps",
    samples.FOLDER,
    history.FOLDER,
    SUMMARY,
    "changes.json",
    "steering.json",
    "warnings.json",
    LAUNCHES,
    "status.json",
    "run.json",
)


def _next_folder(parent: Path) -> Path:
    return parent / f"{max(_numbers(parent), default=0) + 1:04d}"


def _numbers(parent: Path) -> list[int]:
    with durable.storage_errors("list", parent):
        names = os.listdir(parent) if parent.exists() else []
    return sorted(int(name) for name in names if name.isascii() and name.isdecimal())


def _entries(folder: Path) -> list[Path]:
    with durable.storage_errors("list", folder):
        return [entry for entry in folder.iterdir() if entry.name != _ASIDE_WITHIN]


def _is_taken(path: Path) -> bool:
    """A user may make an empty folder for the run to fill, such as a link to a larger disk."""
    is_folder = not path.suffix and os.path.isdir(path)
    return bool(_entries(path)) if is_folder else os.path.lexists(path)


def _versions() -> dict[str, str]:
    loaded = (sys.modules.get(name) for name in ("numpy", "scipy", "h5py", "mpi4py", "xarray"))
    versions = {"pyf3d": __version__, "python": platform.python_version()}
    versions |= {module.__name__: module.__version__ for module in loaded if module}
    if mpi := sys.modules.get("mpi4py.MPI"):
        versions["mpi"] = " ".join(mpi.Get_library_version().strip("\0").splitlines()[0].split())
    return versions


class RunDirectory:
    """A run that writes gives its `run_id`, and its lock's `permit`."""

    def __init__(
        self, path: Path, run_id: str | None = None, permit: durable.Permit = durable.unlocked
    ) -> None:
        self.path = path
        self._run_id = run_id
        self._permit = permit

    def read(self, kind: str, folder: Path | None = None) -> dict[str, Any] | None:
        """The record <kind>.json, or None if there is none."""
        record = read_record(folder or self.path, kind, RECORD_TYPES[kind])
        if record and kind == "run" and not names_differ(record["columns"]):
            path = self.path / "run.json"
            raise StorageError(f"{path} has been altered: two columns have one name. Restore it.")
        if record and kind != "run" and is_foreign(record, self.run_id()):
            path = (folder or self.path) / f"{kind}.json"
            raise StorageError(f"{path} is of another run. Restore this run's, or remove it.")
        return record

    def run_id(self) -> str | None:
        """None if there is no run.json that can be read."""
        with suppress(StorageError):
            return self._run_id or (self.read("run") or {}).get("run_id")
        return None

    def write(self, kind: str, record: dict[str, Any], folder: Path | None = None) -> None:
        written = datetime.now(UTC).isoformat(timespec="seconds")
        about = {"written": written, "run_id": self._run_id}
        write_record(folder or self.path, kind, about | record, self._permit)

    def identity(self, hint: str = "Check the path.") -> dict[str, Any]:
        """run.json, which must be there. If the run is this process's own, it saves its latest
        steps first."""
        if (record := self.read("run")) is None:
            inner = sorted(found.parent.name for found in self.path.glob("*/run.json"))
            why = "has no run.json" if self.path.exists() else "does not exist"
            if (self.path / "scan.json").exists():
                hint = "It is a scan, whose runs are in cases/."
            elif inner:
                hint = f"It holds the runs {', '.join(inner[:8])}."
            raise StorageError(f"There is no pyf3d run in {self.path}, which {why}. {hint}")
        if saver := history.live.get(record["run_id"]):
            saver.try_to_save()
        return record

    def holds_run(self) -> bool:
        try:
            return is_stamped(json.loads((self.path / "run.json").read_bytes()), "run")
        except (OSError, ValueError, RecursionError):
            return False

    def present(self) -> list[str]:
        """Which of the names that a run writes are taken."""
        nearest = next(path for path in (self.path, *self.path.parents) if os.path.lexists(path))
        if not os.path.isdir(nearest):
            raise StorageError(
                f"The directory {self.path} cannot be used: {nearest} is a file, or a broken "
                "link. Choose another directory."
            )
        return [name for name in OUTPUT if _is_taken(self.path / name)]

    def next_aside(self) -> Path:
        """A new place for output that is set aside. It is not made here."""
        return _next_folder(self.path / ASIDE)

    def set_all_aside(self, aside: Path) -> None:
        """A folder that is a link stays one, and what it held stays on its file system."""
        for name in self.present():
            self._permit()
            source, target = self.path / name, aside / name
            with durable.storage_errors("move", source):
                if source.is_symlink() and source.is_dir() and not target.exists():
                    within = _next_folder(source.resolve() / _ASIDE_WITHIN)
                    durable.make_directory(within)
                    durable.make_directory(aside)
                    target.symlink_to(within)
                if not target.exists():
                    durable.move(source, target)
                    continue
                for entry in _entries(source):  # of a link; or the checkpoints have gone ahead
                    durable.move(entry, target / entry.name)

    def record_launch(self, facts: dict[str, Any]) -> None:
        """Keep these facts, which hold the deck and its inputs' checksums, with the versions."""
        self._permit()
        folder = _next_folder(self.path / LAUNCHES)
        durable.make_directory(folder)
        if facts["deck"]:
            durable.write_bytes(folder / "deck.py", facts["deck"]["text"].encode(errors="replace"))
        about = {
            "command": sys.argv,
            "host": platform.node(),
            "slurm_job": os.environ.get("SLURM_JOB_ID"),
            "versions": _versions(),
        }
        self.write("launch", facts | about, folder)

    def revise_launch(self, facts: dict[str, Any]) -> None:
        """Change these facts of the latest launch."""
        folder = self.path / LAUNCHES / f"{max(_numbers(self.path / LAUNCHES), default=0):04d}"
        if launch := self.read("launch", folder):
            self.write("launch", launch | facts, folder)

    def launches(self) -> list[dict[str, Any]]:
        parent = self.path / LAUNCHES
        found = (self.read("launch", parent / f"{n:04d}") for n in _numbers(parent))
        return [launch for launch in found if launch]
