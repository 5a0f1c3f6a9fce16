"""Writing the laser on the entrance plane as openPMD laser envelopes, a patch at a time."""

import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from pyf3d.errors import InputError, StorageError
from pyf3d.io import durable
from pyf3d.io.openpmd import root_attributes, text
from pyf3d.lpi.backends.device import Array, Device
from pyf3d.lpi.beams.description import Beam
from pyf3d.lpi.beams.entrance import Entrance
from pyf3d.lpi.beams.from_file.storage import COMPONENTS, FORMAT_VERSION
from pyf3d.lpi.beams.from_file.stored import WATTS_PER_FIELD
from pyf3d.lpi.beams.polarisation import Jones
from pyf3d.lpi.optics import INTENSITY_SCALE, Optics
from pyf3d.parallel.world import World


def _envelope(file: h5py.File, name: str, vector: Jones, intensity: float, optics: Optics) -> Any:
    grid = optics.grid
    data = file.create_dataset(f"data/0/meshes/{name}", (1, *grid.shape[1:]), complex)
    data.attrs.update(
        geometry=text("cartesian"),
        dataOrder=text("C"),
        axisLabels=np.array(["t", "y", "x"], "S1"),
        gridSpacing=[1e-12, grid.spacing[1] * 1e-6, grid.spacing[0] * 1e-6],
        gridGlobalOffset=[0.0, grid.y[0] * 1e-6, grid.x[0] * 1e-6],
        gridUnitSI=1.0,
        position=np.zeros(3),
        timeOffset=0.0,
        unitSI=1.0,
        unitDimension=[1.0, 1.0, -3.0, -1.0, 0.0, 0.0, 0.0],
        envelopeField=text("electric_field"),
        angularFrequency=optics.frequency * 1e12,
        polarization=np.array(vector, complex),
        nominalIntensity=intensity,
    )
    return data


def _write(given: Any, patches: Iterator[np.ndarray], intensity: float, entrance: Entrance) -> None:
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"A file's name must be a string or a path, not {given!r}.")
    path = Path(given).expanduser()
    if path.exists():
        raise StorageError(f"{path} exists, and is not written over. Remove it or use a new name.")
    durable.make_directory(path.parent)
    with durable.replacing(path) as partial, h5py.File(partial, "w", locking=False) as file:
        file.attrs.update(
            root_attributes("groupBased", "/data/%T/"),
            pyf3d_beam_format=FORMAT_VERSION,
        )
        file.create_group("data/0").attrs.update(time=0.0, dt=1.0, timeUnitSI=1.0)
        names = COMPONENTS if entrance.polarisations == 2 else ("laserEnvelope",)
        envelopes = [
            _envelope(file, name, vector, intensity, entrance.optics)
            for name, vector in zip(names, entrance.basis, strict=True)
        ]
        lit = False
        volts = math.sqrt(INTENSITY_SCALE / WATTS_PER_FIELD)
        for box, patch in zip(entrance.patch.boxes(), patches, strict=True):
            for envelope, component in zip(envelopes, patch, strict=True):
                envelope[0, *box.slices] = component.astype(complex) * volts
            lit = lit or bool(patch.any())
        if not lit:
            raise InputError("The laser is dark at this moment. Save it when its pulse is on.")


def save_entrance(
    path: Any,
    entrance: Entrance,
    beams: Sequence[Beam],
    entering: Sequence[Array],
    device: Device,
    world: World,
) -> None:
    """Collective. In the first slab, `entering` has the plane that enters each envelope."""
    patch, slab = entrance.patch, entrance.patch.slab
    if not entrance.resolves_tilts:
        raise InputError(
            "A beam file holds the tilts in its field, and this grid is too coarse for them. Save "
            "each beam with no angle, and give the angle to the Beam that reads it."
        )

    def tilted(plane: Array, tilt: Sequence[float]) -> np.ndarray:
        ramp = patch.plane_wave([entrance.optics.wavenumber * each for each in tilt])
        return patch.field(device.download(plane)) * ramp.astype(np.complex64)

    def collected(own: np.ndarray) -> Iterator[np.ndarray]:
        yield own
        for rank, box in enumerate(patch.boxes()[1:], 1):
            other = np.empty((len(own), *box.shape), own.dtype)
            slab.comm.Recv(other, rank)
            yield other

    with world.agreeing():
        if entering:
            own = np.sum([tilted(*pair) for pair in zip(entering, entrance.tilts, strict=True)], 0)
            if slab.rank:
                slab.comm.Ssend(own, 0)
            else:
                patches = collected(own)
                try:
                    _write(path, patches, sum(entrance.intensities(beams)), entrance)
                finally:
                    for _ in patches:  # after a failure, the others are still waiting to send
                        pass
