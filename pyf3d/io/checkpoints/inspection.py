"""Finds a checkpoint's files at one level, checks every byte, and rebuilds what a cache lost."""

import hashlib
import os
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any, cast

from xxhash import xxh3_64

from pyf3d.errors import StorageError
from pyf3d.files import PARTIAL
from pyf3d.io.checkpoints import ledger
from pyf3d.io.checkpoints.cache import Cache, Nodes
from pyf3d.io.checkpoints.catalogue import Listed
from pyf3d.io.checkpoints.contents import Guard, Manifest, writer_of
from pyf3d.io.checkpoints.exchange import Span, XorTask, exchange
from pyf3d.io.checkpoints.parity import Extent, Recipe, guard_recipe, rebuilding
from pyf3d.io.durable import storage_errors
from pyf3d.io.strategies.entries import Entry
from pyf3d.io.strategies.reader import DamagedFileError, Reader, damage_errors
from pyf3d.parallel.world import World

_NAMED_FAULTS = 20
Location = tuple[int, str]  # a rank, and the path at which it reaches a file


def cache_name(manifest: Manifest) -> str:
    """The checkpoint's folder in a cache. No other writing, even of the same step, shares it."""
    return f"{manifest['name']}.{manifest['token']}"


def verify_file(path: Path, file: Entry | Guard) -> None:
    """Raise DamagedFileError unless this data file or guard is as the manifest says."""
    if "pieces" in file:
        return Reader(path.parent, []).verify(cast(Entry, file) | {"path": path.name})
    with damage_errors(path), open(path, "rb") as stream:
        checksum, size = hashlib.file_digest(stream, xxh3_64), stream.tell()
    if size < file["bytes"]:
        raise DamagedFileError(
            path, f"has been cut short: it has {size} bytes, not {file['bytes']}"
        )
    if checksum.hexdigest() != file["checksum"]:
        raise DamagedFileError(path, "has been altered or is stale: it does not match its checksum")


def _checks_by_rank(manifest: Manifest, ranks: int) -> list[list[Entry]]:
    """The chunks that each rank checks: with whole planes, nearly those that it will load."""
    checks: list[list[Entry]] = [[] for _ in range(ranks)]
    for file in manifest["files"]:
        pieces = defaultdict(list)
        for piece in file["pieces"]:
            count = len(piece["blocks"])
            chunks = defaultdict(list)
            for number, chunk in enumerate(piece["blocks"], writer_of(piece) * count):
                chunks[number * ranks // (manifest["ranks"] * count)].append(chunk)
            for rank in chunks:
                pieces[rank].append(piece | {"blocks": chunks[rank]})
        for rank in pieces:
            checks[rank].append(file | {"pieces": pieces[rank]})
    return checks


class Copy:
    """Collective. One level of one checkpoint, as this job finds it. Changes nothing.

    Every rank has the `header`, the `faults` and the verdict, `usable`: whether the checkpoint
    loads, after `rebuild` if need be. Only rank 0 has the `manifest` and the files' `locations`.
    """

    def __init__(self, world: World, nodes: Nodes, listed: Listed, level: str) -> None:
        self.world, self.nodes, self.listed, self.level = world, nodes, listed, level
        self.manifest: Any = {}  # a Manifest or a CachedManifest, according to the level
        self.locations: dict[str, Location] = {}
        self._faults: dict[str, str] = {}
        self.header = world.on_root(self._read_manifest)  # the manifest less files and guards
        if self.header:
            (self._check_cached if level == "cached" else self._check_durable)()
        self.usable, self.faults = world.on_root(self._verdict)

    @property
    def cache(self) -> Cache:
        return Cache(self.header["cache"], self.nodes.label)

    def rebuild(self) -> list[str]:
        """Collective. Make the lost data files of a usable copy, then its lost guards."""
        notes = []
        lost = self._files().keys() - self.locations.keys()
        homes = self._new_homes(lost) if self.manifest else {}
        guards = [guard for guard in self.manifest.get("guards", []) if guard["path"] in lost]
        recipes = rebuilding(self.manifest, lost) if self.manifest else None
        self._make(recipes or [], homes)
        try:
            self._make([guard_recipe(guard) for guard in guards], homes)
        except StorageError as error:
            notes.append(f"The cache is unprotected until the next checkpoint. {error}")
        return notes

    def _files(self) -> dict[str, Entry | Guard]:
        files = [*self.manifest.get("files", []), *self.manifest.get("guards", [])]
        return {file["path"]: file for file in files}

    def _read_manifest(self) -> Any:
        try:
            self.manifest = self.listed.manifest(self.level)
            if "ledger" in self.manifest:
                ledger.verify(self.listed.holder(self.level), self.manifest["ledger"])
        except DamagedFileError as error:
            self.manifest = {}
            self._faults[""] = f"{error.path} {error.fault}."
        return {key: self.manifest[key] for key in self.manifest.keys() - {"files", "guards"}}

    def _verdict(self) -> tuple[bool, list[str]]:
        faults = list(self._faults.values())
        if len(faults) > _NAMED_FAULTS:
            faults[_NAMED_FAULTS:] = [f"{len(faults) - _NAMED_FAULTS} more files are damaged."]
        if "guards" in self.manifest:
            return rebuilding(self.manifest, self._faults) is not None, faults
        return not faults, faults

    def _verify(self, tasks: list[list]) -> list[tuple[str, Location]]:
        """Each rank checks its [path, file] pairs. Notes the faults; rank 0 gets the sound ones."""
        results = []
        for path, file in self.world.scatter(tasks):
            try:
                verify_file(Path(path), file)
                results.append([file["path"], path, None])
            except DamagedFileError as error:
                results.append([file["path"], path, f"{path} {error.fault}."])
        sound = []
        for rank, found in enumerate(self.world.gather(results)):
            for name, path, fault in found:
                if fault:
                    self._faults.setdefault(name, fault)
                else:
                    sound.append((name, (rank, path)))
        return sound

    def _check_durable(self) -> None:
        root = self.listed.folder / self.listed.name
        checks = _checks_by_rank(self.manifest, self.world.size) if self.manifest else []
        tasks = [[[str(root / file["path"]), file] for file in files] for files in checks]
        self.locations = dict(self._verify(tasks))

    def _check_cached(self) -> None:
        nodes, files = self.nodes, self._files()
        seen = self.cache.seen(cache_name(self.header)) if nodes.leading else []
        nodes_that_see = defaultdict(list)
        for rank, found in enumerate(self.world.gather(seen)):
            for label, folder, name in found:
                if name in files:
                    nodes_that_see[label, folder, name].append(nodes.of_rank[rank])
        tasks: list[list] = [[] for _ in range(self.world.size)]
        for (label, folder, name), near in nodes_that_see.items():
            # Where nodes share a disk, each folder is still read by just one of them.
            writer = files[name]["rank"]
            named = [node for node in near if nodes.labels[node] == label]
            rank = self._rank_on((named or near)[writer % len(named or near)], writer)
            tasks[rank].append([os.path.join(folder, name), files[name]])
        self.locations = dict(self._verify(tasks))
        for name in self.locations:
            self._faults.pop(name, None)
        for name, file in files.items():
            if name not in self.locations:
                home = self.cache.own.parent / self._old_label(file)
                self._faults.setdefault(
                    name, f"{home / cache_name(self.header) / name} is missing."
                )

    def _old_label(self, file: Entry | Guard) -> str:
        return self.header["labels"][self.header["nodes"][file["rank"]]]

    def _rank_on(self, node: int, writer: int) -> int:
        ranks = self.nodes.ranks[node]
        return writer if writer in ranks else ranks[writer % len(ranks)]

    def _new_homes(self, lost: set[str]) -> dict[str, int]:
        """What one node held stays together, and goes to the node that now holds least."""
        files = self._files()
        nodes = self.nodes
        homes = {}
        successor = {
            self._old_label(files[n]): nodes.of_rank[r] for n, (r, _) in self.locations.items()
        }
        load = Counter(successor.values())
        for name in sorted(lost):
            label = self._old_label(files[name])
            if label not in successor:
                choices = range(len(nodes.ranks))
                successor[label] = min((load[n], nodes.labels[n] != label, n) for n in choices)[2]
                load[successor[label]] += 1
            homes[name] = self._rank_on(successor[label], files[name]["rank"])
        return homes

    def _make(self, recipes: list[Recipe], homes: dict[str, int]) -> None:
        """A file gets its name only once it is whole and matches the manifest."""
        files = self._files()
        tasks: list[list] = [[] for _ in range(self.world.size)]
        for name in dict.fromkeys(target.path for target, _ in recipes):
            tasks[homes[name]].append(files[name])
        mine = self.world.scatter(tasks)
        with self.world.agreeing():
            folder = self.cache.make(cache_name(self.header)) if mine else Path()

        def held(source: Extent) -> Span:
            return Span(*self.locations[source.path], *source[1:])

        xors = [
            XorTask(
                Span(homes[name], name + PARTIAL, *at), files[name]["bytes"], [*map(held, sources)]
            )
            for (name, *at), sources in recipes
        ]
        exchange(self.world, xors, folder)
        with self.world.agreeing(), storage_errors("write", folder):
            for file in mine:
                verify_file(folder / (file["path"] + PARTIAL), file)
                os.replace(folder / (file["path"] + PARTIAL), folder / file["path"])
        for rank, place in enumerate(self.world.gather(str(folder))):
            for file in tasks[rank]:
                self.locations[file["path"]] = (rank, os.path.join(place, file["path"]))
