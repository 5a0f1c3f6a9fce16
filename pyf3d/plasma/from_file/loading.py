"""Profiles from a file. Rank 0 reads it, and tells the other ranks what it holds."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from pyf3d.io.readers.blocks import BlockMesh
from pyf3d.io.served import FileServer
from pyf3d.plasma.frame import Frame, place_beam
from pyf3d.plasma.from_file.contents import read_contents, remedy_for
from pyf3d.plasma.from_file.description import COMPONENTS, FromFile, PlasmaFile
from pyf3d.plasma.from_file.leaves import OnLeaves
from pyf3d.plasma.mesh import MeshAxis, Meshed, Rotated
from pyf3d.plasma.profiles import Profile, Uniform
from pyf3d.plasma.quantities import FLOW


def load_profiles(
    file: PlasmaFile,
    wanted: Sequence[FromFile],
    species: int,
    wavelength: float,
    server: FileServer,
    record: bool,
) -> tuple[dict[str, Profile], list[dict[str, str]]]:
    """Collective. The `wanted` fields in the beam's frame, to be evaluated while `server` serves;
    and the account of the file's variables. The deck's ions are of so many `species`.

    In place of optional charges that the file lacks, there is its "Zbar" if it has that.
    If `record`, the file's checksum joins the run's inputs and any warning is given.
    """
    opened = server.world.on_root(
        lambda: read_contents(file, wanted, species, wavelength, server, record)
    )
    mesh = BlockMesh(**opened["blocks"]) if opened["blocks"] else None
    frame = place_beam(file, opened["axes"])
    meshed = {
        role: _meshed(role, entry, frame, server, mesh) for role, entry in opened["entries"].items()
    }
    profiles: dict[str, Profile] = {role: m for role, m in meshed.items() if role not in COMPONENTS}
    for beam_axis, name in enumerate(FLOW):
        parts = {
            role[1]: part
            for role, part in meshed.items()
            if role in COMPONENTS and frame.feeds(role[1], beam_axis)
        }
        profiles[name] = Uniform(name, 0.0, wavelength)
        if parts:
            title = " with ".join(part.title for part in parts.values())
            profiles[name] = Rotated(title, next(iter(parts.values())).remedy, parts, beam_axis)
    return profiles, opened["account"]


def _meshed(
    role: str,
    entry: dict[str, Any],
    frame: Frame,
    server: FileServer,
    mesh: BlockMesh | None,
) -> Meshed:
    def read(window: tuple[slice, ...]) -> np.ndarray:
        if "key" in entry:
            return server.fetch(entry["key"], window)
        return np.asarray(entry["values"][window])

    def cite(index: tuple[int, ...]) -> str:
        return "" if entry.get("lines") is None else f" (line {entry['lines'][index]})"

    own = [MeshAxis(**axis) for axis in entry["axes"]]
    make = Meshed if mesh is None else partial(OnLeaves, mesh=mesh)
    return make(role, entry["title"], remedy_for(role), own, read, entry["scale"], frame, cite)
