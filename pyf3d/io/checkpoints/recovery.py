"""Chooses the checkpoint to resume from, and rescues cached ones."""

import json
import os
from pathlib import Path
from typing import Any

from pyf3d.errors import InputError, StorageError
from pyf3d.files import absolute
from pyf3d.io.checkpoints.cache import Nodes
from pyf3d.io.checkpoints.catalogue import CACHED, FOLDER, MANIFEST, Catalogue, Listed
from pyf3d.io.checkpoints.flush import Flush
from pyf3d.io.checkpoints.inspection import Copy
from pyf3d.parallel import plain
from pyf3d.parallel.world import World


class Saved:
    """A checkpoint whose every byte has been checked. The same on every rank."""

    def __init__(
        self, copy: Copy, foreign: bool, notes: list[str], damaged: dict[str, list[str]]
    ) -> None:
        self.copy = copy
        self.foreign = foreign
        self.notes = notes
        self.damaged = damaged  # the faults of each later checkpoint that was passed over
        self.level = copy.level
        self.name: str = copy.header["name"]
        self.step: int = copy.header["step"]
        self.time: float = copy.header["time"]
        self.arrays: tuple[str, ...] = tuple(copy.header["arrays"])
        self.state: dict[str, Any] = plain.decode(json.dumps(copy.header["state"]).encode())


def _named(catalogue: Catalogue, given: str) -> list[Listed]:
    """What a checkpoint's name, its path, or the path of a run stands for."""
    own = catalogue.listed()
    if found := [listed for listed in own if listed.name == given]:
        return found
    path = absolute(given)
    path = path.parent if path.name == MANIFEST else path
    run = path.parent if path.name == FOLDER else path
    if os.path.isdir(run / FOLDER) and (found := Catalogue(run).listed()):
        return found
    if path.parent.name == FOLDER:
        own = Catalogue(path.parent.parent).listed()
        if found := [listed for listed in own if listed.name == path.name.removesuffix(CACHED)]:
            return found
    if os.path.exists(path / MANIFEST):
        return [Listed(path.parent, path.name, ("durable",))]
    names = ", ".join(listed.name for listed in own[-10:])
    there = f"{own[0].folder} holds {names}" if own else f"{catalogue.directory} holds none"
    raise InputError(
        f"There is no checkpoint '{given}': {there}. Give a checkpoint's name, or the path of "
        "another run or of one of its checkpoints."
    )


def candidates(world: World, catalogue: Catalogue, name: str | None = None) -> list[Listed]:
    """Collective. Newest first. Only rank 0 looks, so that all ranks try the same ones."""

    def look() -> list[list]:
        found = catalogue.listed() if name is None else _named(catalogue, name)
        return [[str(listed.folder), listed.name, listed.levels] for listed in reversed(found)]

    return [Listed(Path(folder), *rest) for folder, *rest in world.on_root(look)]


def _mended(world: World, nodes: Nodes, listed: Listed, level: str) -> tuple[Copy, list[str]]:
    """Collective. The copy, rebuilt if it needs that and can be, and what to say of it."""
    copy = Copy(world, nodes, listed, level)
    notes = list(copy.faults)
    if copy.usable and copy.faults:
        try:
            notes += [f"Rebuilt those files of {listed.name} from other nodes.", *copy.rebuild()]
        except StorageError as error:
            copy.usable = False
            notes.append(f"Rebuilding failed. {error}")
    return copy, notes


def choose(world: World, nodes: Nodes, catalogue: Catalogue, name: str | None) -> Saved | None:
    """Collective. The newest candidate that loads."""
    notes: list[str] = []
    damaged: dict[str, list[str]] = {}
    found = candidates(world, catalogue, name)
    for listed in found:
        faults: list[str] = []
        for level in listed.levels:
            copy, remarks = _mended(world, nodes, listed, level)
            notes += remarks
            if copy.usable:
                own = os.path.realpath(listed.folder) == os.path.realpath(catalogue.folder)
                foreign = world.broadcast(not own or copy.header["name"] != listed.name)
                return Saved(copy, foreign, notes, damaged)
            faults += remarks
            notes.append(f"The {level} checkpoint {listed.name} cannot be used.")
        damaged[listed.name] = faults
    if not found:
        return None
    which = f"Checkpoint {found[0].name}" if len(found) == 1 else "Every checkpoint"
    raise StorageError(
        "\n  ".join([f"{which} in {found[0].folder} is damaged, so the run cannot resume:", *notes])
        + "\nNothing has been changed. Restore those files, choose another checkpoint, or start "
        'again with restart="fresh" (--fresh), which sets the earlier output aside.'
    )


def rescue(
    world: World, nodes: Nodes, catalogue: Catalogue, listed: Listed, prune: bool
) -> tuple[bool, list[str]]:
    """Collective. Make a cached checkpoint durable. Returns whether it could be, and remarks."""
    copy, notes = _mended(world, nodes, listed, "cached")
    if not copy.usable:
        return False, notes
    if "durable" in listed.levels:  # which is damaged, and is made again
        world.on_root(lambda: catalogue.withdraw([listed.name]))
    fault = Flush(world, catalogue, listed.name, copy.manifest, copy.locations, prune).finish()
    return fault is None, [*notes, *filter(None, [fault])]
