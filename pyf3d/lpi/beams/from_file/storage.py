"""Opening a beam file: openPMD's LaserEnvelope extension, as lasy writes it, or a bare array.

Only rank 0 calls anything here.
"""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from pyf3d.errors import InputError, StorageError, suggestion
from pyf3d.io import broadcast, durable
from pyf3d.io.readers.hdf5_datasets import as_text, check_written
from pyf3d.io.readers.openpmd_meshes import axes_of
from pyf3d.io.readers.variables import is_hdf5
from pyf3d.io.versions import refuse_newer
from pyf3d.lpi.beams.from_file.bare_arrays import bare_beam
from pyf3d.lpi.beams.from_file.stored import (
    MOST_MODES,
    WATTS_PER_FIELD,
    StoredBeam,
    check_coordinates,
    check_size,
)
from pyf3d.lpi.beams.polarisation import parse_polarisation
from pyf3d.lpi.beams.profiles import BeamFile
from pyf3d.plasma.constants import LIGHT_SPEED, relativistic_intensity

FORMAT_VERSION = 1
COMPONENTS = ("laserEnvelope_x", "laserEnvelope_y")  # of light that has two polarisations


def _read_envelope(data: h5py.Dataset, path: Path) -> StoredBeam:
    attrs = data.attrs
    described = axes_of(attrs, attrs)
    labels = [axis.label for axis in described]
    cylindrical = as_text(attrs["geometry"]) == "thetaMode"
    if sorted(labels) != (["r", "t"] if cylindrical else ["t", "x", "y"]) or data.ndim != 3:
        raise InputError(f"The axes of {path} are {labels}; a beam needs (t, y, x) or (t, r).")
    along = labels.index("t") + cylindrical
    if data.dtype.kind not in "iufc":
        raise InputError(f"{data.name} in {path} does not hold numbers.")
    check_size(data.name, data.shape, data.size // max(1, data.shape[along]), path)
    check_written(data, path)
    if cylindrical and len(data) > MOST_MODES:
        raise InputError(f"{path} has over {MOST_MODES} azimuthal modes, which is the limit.")
    axes = {
        axis.label: axis.places(np.arange(count)) * (1e12 if axis.label == "t" else 1e6)
        for axis, count in zip(described, data.shape[-len(labels) :], strict=True)
    }
    check_coordinates(axes, path)
    wavelength = 2 * math.pi * LIGHT_SPEED * 1e12 / float(attrs["angularFrequency"])
    amplitude: complex = math.sqrt(WATTS_PER_FIELD)
    if as_text(attrs.get("envelopeField", "")) == "normalized_vector_potential":
        amplitude = 1j * math.sqrt(relativistic_intensity(wavelength))
    unit = float(attrs.get("unitSI", 1.0))

    def read(moment: int) -> np.ndarray:
        values = data[(slice(None),) * along + (moment,)].astype(complex) * unit * amplitude
        return (values if cylindrical or labels.index("y") < labels.index("x") else values.T)[None]

    x, y = (axes["r"], None) if cylindrical else (axes["x"], axes["y"])
    nominal = float(attrs.get("nominalIntensity", 0)) or None
    return StoredBeam(path, read, x, y, axes["t"], [], True, nominal, wavelength)


def _envelopes(file: h5py.File, path: Path, dataset: str | None) -> list[h5py.Dataset]:
    """The beam's one envelope, or its two components. Empty for a bare array."""
    found: dict[str, h5py.Dataset] = {}

    def note(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and "angularFrequency" in item.attrs:
            found[name] = item

    file.visititems(note)
    if dataset is not None:
        if found and dataset.strip("/") not in file:
            raise InputError(f"{path} has no array {dataset!r}. {suggestion(dataset, found)}")
        return [item for name, item in found.items() if name == dataset.strip("/")]
    if len(found) > 1 and tuple(name.rpartition("/")[2] for name in found) != COMPONENTS:
        raise InputError(
            f"{path} has {len(found)} arrays that could be a beam: {', '.join(found)}. It needs "
            "one 2D array or laser envelope; name it with BeamFile(path, dataset=...)."
        )
    return list(found.values())


@contextmanager
def _opened(path: Path, dataset: str | None) -> Iterator[list[h5py.Dataset]]:
    with durable.storage_errors("read the beam file", path):
        handle = path.open("rb")
    try:
        with ExitStack() as stack:
            if not is_hdf5(stack.enter_context(handle)):
                yield []
                return
            file = stack.enter_context(h5py.File(handle, "r"))
            refuse_newer(path, int(file.attrs.get("pyf3d_beam_format", 0)), FORMAT_VERSION)
            yield _envelopes(file, path, dataset)
    except InputError:
        raise
    except (OSError, LookupError, ValueError, TypeError, ArithmeticError, RuntimeError) as error:
        raise StorageError(
            f"{path} cannot be read as an HDF5 beam file: {error}. Is it whole, and HDF5?"
        ) from error


@contextmanager
def open_beam(file: BeamFile) -> Iterator[StoredBeam]:
    path = broadcast.locate(file.path)
    with _opened(path, file.dataset) as arrays:
        if arrays and file.holds not in (None, "amplitude"):
            raise InputError(f"{path} holds a laser envelope, an amplitude. Leave holds= out.")
        if arrays:
            parts = [_read_envelope(data, path) for data in arrays]
            title = f"The polarization in {path}"
            yield replace(
                parts[0],
                read=lambda moment: np.concatenate([part.read(moment) for part in parts]),
                polarisations=[
                    parse_polarisation(a.attrs.get("polarization", 0.0), title) for a in arrays
                ],
            )
            return
    yield bare_beam(file, path)
