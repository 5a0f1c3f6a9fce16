"""A run's checkpoints at every level: the one object that the driver talks to."""

import dataclasses
import functools
import math
import os
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from pyf3d.errors import Error, RunError, StorageError
from pyf3d.io.checkpoints import loading, recovery
from pyf3d.io.checkpoints.background import in_background
from pyf3d.io.checkpoints.cache import Nodes
from pyf3d.io.checkpoints.cached_level import CachedLevel
from pyf3d.io.checkpoints.catalogue import Catalogue, order, remove
from pyf3d.io.checkpoints.contents import Manifest
from pyf3d.io.checkpoints.flush import Flush
from pyf3d.io.checkpoints.inspection import Copy, cache_name
from pyf3d.io.checkpoints.ledger import Ledger
from pyf3d.io.checkpoints.policy import Policy
from pyf3d.io.checkpoints.recovery import Saved
from pyf3d.io.durable import Permit, unlocked
from pyf3d.io.filesystem import choose_scheme, make_striped
from pyf3d.io.strategies.parts import Part, Stored
from pyf3d.io.strategies.scheme import Scheme
from pyf3d.io.strategies.writer import Writer, Written
from pyf3d.parallel import plain
from pyf3d.parallel.world import World
from pyf3d.version import __version__

_FLUSH_EVERY = 10
_SMALL_BYTES = 4096  # a growing array is written whole while it is within these
_SMALL_SHARE = 1 / 16  # or within this share of the other arrays


def _without_nan(array: Stored) -> Part:
    """The array, checked chunk by chunk while each is in the processor's cache."""

    def read(start: int, stop: int) -> np.ndarray:
        chunk = np.ascontiguousarray(array.read(start, stop))
        if chunk.dtype.kind in "fc" and np.isnan(chunk.view(chunk.real.dtype).max()):
            raise RunError(
                f"The state '{array.name}' holds NaN, so it has not been checkpointed. Earlier "
                "checkpoints are intact. Check any edits that the deck makes, and the time step."
            )
        return chunk

    return Part(array.name, array.shape, array.dtype, array.box, read)


def _bytes(array: Part) -> int:
    return math.prod(array.shape) * np.dtype(array.dtype).itemsize


def _file_name(scheme: Scheme, count: int, number: int) -> str:
    folders = [f"grp{number:05d}"] if scheme.directories == "per-group" else []
    if count >= scheme.directory_entries:
        folders.insert(0, f"set{number // scheme.directory_entries:04d}")
    return "/".join([*folders, f"part{number:05d}.h5"])


class Store:
    """See the package's description. Every method is collective."""

    def __init__(self, world: World, directory: Path, permit: Permit = unlocked) -> None:
        self.world, self.catalogue = world, Catalogue(directory, permit)
        self._ledger = Ledger(self.catalogue.folder)
        self._policy = Policy()
        self._scheme: Scheme | None = None
        self._writers: dict[Scheme, Writer] = {}
        self._flush: Flush | None = None
        self._removal: threading.Thread | None = None  # of old durable checkpoints
        self._serial = 0  # of the last checkpoint
        self._flushed: int | None = None  # the serial of the last durable or flushing one

    @functools.cached_property
    def nodes(self) -> Nodes:
        return Nodes(self.world)

    @functools.cached_property
    def _cache(self) -> CachedLevel:
        return CachedLevel(self.world, self.nodes, self.catalogue)

    def choose(self, name: str | os.PathLike | None = None) -> Saved | None:
        self.wait()
        given = None if name is None else os.fspath(name)
        return recovery.choose(self.world, self.nodes, self.catalogue, given)

    def load(self, saved: Saved, arrays: Iterable[Stored]) -> None:
        loading.load(saved.copy, arrays)

    def continue_from(self, saved: Saved | None, aside: Path) -> list[str]:
        world, catalogue = self.world, self.catalogue
        own = saved if saved and not saved.foreign else None
        damaged = own.damaged if own else {}
        found = recovery.candidates(world, catalogue)
        later = [listed for listed in found if not own or order(listed.name) > order(own.name)]
        for listed in later:
            if listed.levels == ("cached",) and listed.name not in damaged:
                with suppress(StorageError):  # its record is set aside in any case
                    recovery.rescue(world, self.nodes, catalogue, listed, prune=False)
        names = [listed.name for listed in later]

        def move() -> int | None:
            catalogue.sweep()
            moved = os.path.relpath(aside, catalogue.directory)
            catalogue.remember([{"name": n, "faults": damaged[n], "moved": moved} for n in damaged])
            catalogue.set_aside(names, Path(aside))
            return self._last_durable()

        self._flushed = world.on_root(move)
        self._serial = own.copy.header["serial"] if own else 0
        kept = {own.name: cache_name(own.copy.header)} if own and own.level == "cached" else {}
        self._cache.clear(kept)
        return names

    def configure(self, policy: Policy, filesystem: Any = "auto") -> None:
        world, directory = self.world, self.catalogue.directory
        self.wait()
        scheme = choose_scheme(world, filesystem, directory, "checkpoints")
        given: dict[str, Any] = {"strategy": policy.strategy, "writers": policy.writers}
        scheme = dataclasses.replace(scheme, **{k: v for k, v in given.items() if v is not None})
        self._cache.configure(policy)
        self._policy, self._scheme = policy, scheme

    def write(
        self,
        step: int,
        time: float,
        state: dict[str, Any],
        arrays: Iterable[Stored],
        durable: bool = False,
        growing: Stored | None = None,
    ) -> str:
        if self._scheme is None:
            self.configure(self._policy)
        scheme = self._scheme
        assert scheme is not None
        needed = [array for array in arrays if array.needed()]
        small = max(_SMALL_BYTES, _SMALL_SHARE * sum(map(_bytes, needed)))
        if growing and _bytes(growing) <= small:
            needed.append(growing)
            growing = None
        parts = [_without_nan(array) for array in needed]
        self._serial += 1
        every = self._policy.flush_every or _FLUSH_EVERY
        durable = durable or self._cache.place is None

        def due() -> bool:
            return self._flushed is None or self._serial - self._flushed >= every

        if self._flush and (durable or due() or self._flush.ready()):
            self.wait()
        self._cache.await_pruning()
        packed: Any = None

        def begin() -> list[str]:
            nonlocal packed
            self.catalogue.permit()
            packed = plain.pack(state)
            if not os.path.isdir(folder := self.catalogue.folder):
                make_striped(folder, scheme, self.world)
            return [self.catalogue.next_name(int(step)), os.urandom(8).hex()]

        name, token = self.world.on_root(begin)
        keep = self._policy.keep
        manifest: Manifest = {
            "name": name,
            "token": token,
            "serial": self._serial,
            "step": int(step),
            "time": float(time),
            "pyf3d": __version__,
            "ranks": self.world.size,
            "keep": "all" if isinstance(keep, str) else keep,
            "writers": scheme.writers,
            "arrays": {part.name: loading.array_type(part) for part in parts},
            "state": packed,
            "files": [],
        }
        if growing:
            manifest["arrays"][growing.name] = loading.array_type(growing)
            manifest["ledger"] = self.world.on_root(lambda: self._ledger.write(growing))
        if not durable:
            flushing = self._flush.name if self._flush else None
            write_files = functools.partial(self._write_files, parts, scheme, True)
            if written := self._cache.write(manifest, needed, write_files, flushing):
                cached, locations = written
                if due():
                    self._flush = Flush(self.world, self.catalogue, name, cached, locations)
                    self._flushed = self._serial
                    self._ledger.turn()
                return name
        self._write_durable(manifest, parts, scheme)
        return name

    def wait(self) -> None:
        self._cache.await_pruning()
        if self._removal:
            self._removal.join()
        flush, self._flush = self._flush, None
        if flush:
            serial, self._flushed = self._flushed, None
            if fault := flush.finish():
                self.world.warn(f"{flush.name} was not flushed, so the next one will be: {fault}")
            else:
                self._flushed = serial

    def scavenge(self) -> tuple[str | None, list[str]]:
        """Make the newest sound checkpoint durable. Returns its name, if any, and remarks.

        The cache is emptied only if that is the newest of all: another job may reach nodes that
        this one does not.
        """
        world, nodes, catalogue = self.world, self.nodes, self.catalogue
        self.wait()
        notes: list[str] = []
        found = recovery.candidates(world, catalogue)
        for listed in found:
            sound = False
            if "durable" in listed.levels:
                copy = Copy(world, nodes, listed, "durable")
                sound, notes = copy.usable, notes + copy.faults
            if not sound and "cached" in listed.levels:
                sound, remarks = recovery.rescue(world, nodes, catalogue, listed, prune=True)
                notes += remarks
            if sound:
                if listed == found[0]:
                    self._cache.clear({})
                return listed.name, notes
            notes.append(f"{listed.name} cannot be used.")
        if not found:
            self._cache.clear({})
        return None, notes

    def close(self) -> None:
        self.wait()
        if self._cache.held and (notes := self.scavenge()[1]):
            self.world.warn(" ".join(notes))
        self._cache.held = {}

    def _last_durable(self) -> int | None:
        durable = [listed for listed in self.catalogue.listed() if "durable" in listed.levels]
        with suppress(StorageError):
            return durable[-1].manifest("durable")["serial"] if durable else None
        return None

    def _write_files(self, parts: list[Part], scheme: Scheme, cached: bool, root: Path) -> Written:
        used = Scheme() if cached else scheme
        if used not in self._writers:
            self._writers[used] = Writer(self.world, used)
        writer = self._writers[used]
        name_of = functools.partial(_file_name, scheme, writer.groups.count)
        return writer.write(parts, root, name_of, sync=not cached, reuse=cached)

    def _write_durable(self, manifest: Manifest, parts: list[Part], scheme: Scheme) -> None:
        world, catalogue = self.world, self.catalogue
        partial = catalogue.partial(manifest["name"])
        self.wait()

        def commit() -> None:
            if old := catalogue.commit_durable(manifest):
                self._removal = in_background(remove, old)

        try:
            world.on_root(lambda: catalogue.begin(manifest["name"]))
            manifest["files"] = self._write_files(parts, scheme, False, partial).entries
            world.on_root(commit)
        except Error:
            if world.rank == 0:
                catalogue.discard(manifest["name"])
            raise
        self._flushed = self._serial
        self._ledger.turn()
        self._cache.clear({})
