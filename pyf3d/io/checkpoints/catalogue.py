"""The checkpoints in a run's directory: their names, commits and removal. Needs no MPI.

A checkpoint exists from the moment that one name appears here by a rename: the folder NAME for a
durable one, or the file NAME.cached.json for one whose data is in the nodes' caches.
"""

import math
import os
import re
import shutil
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pyf3d.errors import Error, StorageError
from pyf3d.files import PARTIAL
from pyf3d.io.checkpoints.contents import (
    CachedManifest,
    Damaged,
    Manifest,
    Place,
    cache_agrees,
    files_agree,
)
from pyf3d.io.checkpoints.sealed import read_sealed, write_sealed
from pyf3d.io.durable import Permit, make_directory, move, share, storage_errors, sync, unlocked
from pyf3d.io.strategies.reader import DamagedFileError
from pyf3d.io.validation import fault_in

FOLDER = "checkpoints"
MANIFEST = "manifest.json"
CACHED = ".cached.json"
LEDGER = "ledger-"  # how the name of a ledger's file begins
_NAME = re.compile(r"step([0-9]{9,})(?:-([0-9]+))?")
_REMEMBERED = 100  # damaged checkpoints


def remove(folders: Iterable[Path]) -> None:
    """What cannot be removed now is swept when the run next resumes."""
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


def order(name: str) -> tuple[int, int]:
    """The step, and which checkpoint of that step it is."""
    match = _NAME.fullmatch(name)
    return (int(match[1]), int(match[2] or 1)) if match else (-1, 0)


def _keep_of(manifest: Manifest) -> float:
    keep = manifest["keep"]
    return math.inf if keep == "all" else keep


@dataclass(frozen=True)
class Listed:
    """A committed checkpoint, and its levels in the order in which they are tried."""

    folder: Path
    name: str
    levels: tuple[str, ...]

    def holder(self, level: str) -> Path:
        """The folder of its manifest, and of its ledger."""
        return self.folder if level == "cached" else self.folder / self.name

    def manifest(self, level: str) -> Any:
        """A CachedManifest or a Manifest, according to the level."""
        cached = level == "cached"
        path = self.holder(level) / (self.name + CACHED if cached else MANIFEST)
        manifest = read_sealed(path)
        is_manifest = isinstance(manifest, dict) and "files" in manifest
        if not is_manifest or ("cache" in manifest) != cached:
            raise DamagedFileError(path, "has been replaced by another file")
        if fault := fault_in(manifest, CachedManifest if cached else Manifest):
            raise DamagedFileError(path, fault)
        if not files_agree(manifest) or (cached and not cache_agrees(manifest)):
            raise DamagedFileError(path, "has been altered: its arrays and files do not agree")
        if _NAME.fullmatch(self.name) and manifest["name"] != self.name:
            raise DamagedFileError(path, f"is stale: it belongs to {manifest['name']}")
        return manifest


class Catalogue:
    """Every change of a name here comes just after the `permit` of the directory's lock."""

    def __init__(self, directory: Path, permit: Permit = unlocked) -> None:
        self.permit = permit
        self._keeps: dict[str, float] = {}  # the `keep` that each checkpoint was written under
        self.directory = Path(directory).absolute()
        self.folder = self.directory / FOLDER

    def listed(self) -> list[Listed]:
        """Oldest first."""
        entries = self._entries()
        cached = {entry.removesuffix(CACHED) for entry in entries if entry.endswith(CACHED)}
        held = {"cached": cached, "durable": entries}
        return [
            Listed(self.folder, name, tuple(level for level in held if name in held[level]))
            for name in sorted(filter(_NAME.fullmatch, cached | entries), key=order)
        ]

    def names(self, level: str) -> list[str]:
        return [listed.name for listed in self.listed() if level in listed.levels]

    def last_step(self) -> int:
        """-1 if there is no checkpoint."""
        return max((order(listed.name)[0] for listed in self.listed()), default=-1)

    def next_name(self, step: int) -> str:
        last, count = max((order(listed.name) for listed in self.listed()), default=(-1, 0))
        if last > step:
            raise StorageError(
                f"{self.folder} holds a checkpoint of step {last}, later than this run's step "
                f"{step}. Has another run written there? Repeat the command to resume from it."
            )
        return f"step{step:09d}" + (f"-{count + 1}" if last == step else "")

    def partial(self, name: str) -> Path:
        """Where a durable checkpoint is put together."""
        return self.folder / (name + PARTIAL)

    def discard(self, name: str) -> None:
        """Remove a durable checkpoint that could not be finished."""
        with suppress(Error):
            self.permit()
            remove([self.partial(name)])

    def begin(self, name: str) -> None:
        self.permit()
        with storage_errors("write", self.folder):
            make_directory(self.folder)
            remove([self.partial(name)])
            self.partial(name).mkdir()

    def commit_durable(self, manifest: Manifest, prune: bool = True) -> list[Path]:
        """Every data file is on the disk. Returns the folders of those that are now too old."""
        name, keep = manifest["name"], _keep_of(manifest)
        with storage_errors("write", self.folder / name):
            if ledger := manifest.get("ledger"):
                self.permit()
                share(self.folder / ledger["path"], self.partial(name) / ledger["path"])
            write_sealed(self.partial(name) / MANIFEST, manifest, self.permit)
            self.partial(name).rename(self.folder / name)
            sync(self.folder)
        self._keeps[name] = keep
        return self.withdraw(self._outdated(name, keep) if prune and keep < math.inf else [])

    def _outdated(self, newest: str, keep: float) -> list[str]:
        """Those that neither this `keep` holds, nor the one that they were written under."""
        so_far = [old for old in self.names("durable") if order(old) <= order(newest)]
        later = {old: count for count, old in enumerate(reversed(so_far))}
        return [old for old in so_far if later[old] >= keep and later[old] >= self._own_keep(old)]

    def _own_keep(self, name: str) -> float:
        if name not in self._keeps:
            try:
                self._keeps[name] = _keep_of(Listed(self.folder, name, ()).manifest("durable"))
            except StorageError:  # it may have been meant to stay
                return math.inf
        return self._keeps[name]

    def withdraw(self, names: list[str]) -> list[Path]:
        """The names go first: a half-removed checkpoint must not look like a damaged one."""
        if not names:
            return []
        self.permit()
        remove(map(self.partial, names))
        for name in names:
            with storage_errors("remove", self.folder / name):
                (self.folder / name).rename(self.partial(name))
        sync(self.folder)
        return [*map(self.partial, names)]

    def commit_cached(self, manifest: CachedManifest, flushing: str | None) -> None:
        with storage_errors("write", self.folder):
            write_sealed(self.folder / (manifest["name"] + CACHED), manifest, self.permit)
        self.forget_cached(but=[manifest["name"], flushing])

    def forget_cached(self, but: Collection[str | None] = ()) -> None:
        self.permit()
        with storage_errors("write", self.folder):
            for name in self.names("cached"):
                if name not in but:
                    (self.folder / (name + CACHED)).unlink()

    def set_aside(self, names: Collection[str], aside: Path) -> None:
        """Newest first, so that a crash leaves an unbroken series behind."""
        entries = self._entries()
        with storage_errors("write", aside):
            for name in sorted(names, key=order, reverse=True):
                self.permit()
                entry = name if name in entries else name + CACHED
                if entry == name:
                    (self.folder / (name + CACHED)).unlink(missing_ok=True)
                move(self.folder / entry, aside / FOLDER / entry)

    def sweep(self) -> None:
        """Remove what a crash left half written or half removed, and ledgers that are done with."""
        self.permit()
        needed = set()
        for name in self.names("cached"):
            with suppress(StorageError):
                if ledger := Listed(self.folder, name, ()).manifest("cached").get("ledger"):
                    needed.add(ledger["path"])
        for entry in self._entries():
            if entry.endswith(PARTIAL) and _NAME.fullmatch(entry.removesuffix(PARTIAL)):
                remove([self.folder / entry])
            elif entry.endswith(".json" + PARTIAL) or (
                entry.startswith(LEDGER) and entry not in needed
            ):
                with suppress(OSError):
                    (self.folder / entry).unlink()

    def damaged(self) -> list[Damaged]:
        return self._items("damaged.json", list[Damaged])

    def remember(self, damaged: list[Damaged]) -> None:
        if damaged:
            self._keep_items("damaged.json", (self.damaged() + damaged)[-_REMEMBERED:])

    def caches(self) -> list[Place]:
        """The places where this run may have left files in a cache."""
        return self._items("caches.json", list[Place])

    def note_caches(self, places: list[Place]) -> None:
        self._keep_items("caches.json", places)

    def _items(self, name: str, list_type: Any) -> list:
        """No checkpoint depends on these lists, so one that is damaged counts as empty."""
        try:
            record = read_sealed(self.folder / name)
        except StorageError:
            return []
        items: Any = record.get("items") if isinstance(record, dict) else None
        return [] if fault_in(items, list_type) else items

    def _keep_items(self, name: str, items: list) -> None:
        self.permit()
        with storage_errors("write", self.folder):
            if items:
                make_directory(self.folder)
                write_sealed(self.folder / name, {"items": items}, self.permit)
            else:
                (self.folder / name).unlink(missing_ok=True)

    def _entries(self) -> set[str]:
        try:
            return set(os.listdir(self.folder))
        except FileNotFoundError:
            return set()
        except OSError as error:
            raise StorageError(
                f"Cannot list {self.folder}: {error.strerror}. Check that it is a folder that you "
                "may read."
            ) from None
