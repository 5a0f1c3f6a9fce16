"""The meshes of an openPMD file, of version 1 or 2, in HDF5."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pyf3d.errors import InputError
from pyf3d.io.readers.hdf5_datasets import as_text, check_written
from pyf3d.io.readers.variable import Section, Variable, check_count, in_memory, reading

_SYMBOLS = ("m", "kg", "s", "A", "K", "mol", "cd")


class Axis(NamedTuple):
    """In SI units. `shift` is the place of a value in its cell, from 0 to 1."""

    label: str
    offset: float
    spacing: float
    shift: float

    def places(self, numbers: np.ndarray) -> np.ndarray:
        return self.offset + (numbers + self.shift) * self.spacing


def order_of(attributes: Mapping[str, Any]) -> int:
    """-1 if the attributes list the axes in the reverse of HDF5's order, as Fortran's do."""
    return -1 if as_text(attributes.get("dataOrder", "C")) == "F" else 1


def axes_of(record: Mapping[str, Any], component: Mapping[str, Any]) -> list[Axis]:
    """From the attributes of a record and of one component, in the order of the stored array."""
    labels = [as_text(label) for label in np.ravel(record["axisLabels"])]
    scale = np.broadcast_to(record.get("gridUnitSI", 1.0), len(labels)).astype(float)
    shifts = np.ravel(component.get("position", ()))
    if len(shifts) != len(labels):
        shifts = np.zeros(len(labels))
    offsets, spacings = (
        np.ravel(record[key]) * scale for key in ("gridGlobalOffset", "gridSpacing")
    )
    rows = zip(labels, offsets, spacings, shifts, strict=True)
    return [Axis(label, *map(float, numbers)) for label, *numbers in rows][:: order_of(record)]


def mesh_sections(file: Any, path: Path) -> list[Section]:
    """One for each component of each mesh, in each iteration. Empty if the file is not openPMD."""
    import h5py

    sections: list[Section] = []
    if "openPMD" not in file.attrs or "data" not in file:
        return sections
    folder = as_text(file.attrs.get("meshesPath", "meshes/"))
    iterations = [file["data"]] if folder in file["data"] else file["data"].values()
    for iteration in iterations:
        seconds = iteration.attrs.get("time", 0.0) * iteration.attrs.get("timeUnitSI", 1.0)
        for record in iteration.get(folder, {}).values():
            is_scalar = isinstance(record, h5py.Dataset) or "value" in record.attrs
            for suffix, component in {"": record}.items() if is_scalar else record.items():
                name = f"{record.name.lstrip('/')}_{suffix}".rstrip("_")
                variables = _component(path, name, record.attrs, component)
                if not any(variable.name == "t" for variable in variables):
                    variables.append(in_memory("time", np.array(float(seconds)), "s"))
                sections.append(Section(str(path), variables))
                check_count(len(sections), path)
    return sections


def _unit(record: Mapping[str, Any], component: Mapping[str, Any]) -> str:
    factor = float(np.squeeze(component.get("unitSI", 1.0)))
    powers = zip(_SYMBOLS, np.ravel(record.get("unitDimension", ())), strict=False)
    words = [base if power == 1 else f"{base}^{power:g}" for base, power in powers if power]
    return " ".join(words if factor == 1 else [repr(factor), *words])


def _coordinate(axis: Axis, count: int) -> Variable:
    def read(window: tuple[slice, ...]) -> np.ndarray:
        return axis.places(np.arange(*window[0].indices(count)))

    low, high = sorted((axis.offset, axis.offset + count * axis.spacing))
    unit = "s" if axis.label == "t" else "m"
    reach = (low, high) if axis.shift else None
    return Variable(axis.label, (count,), (axis.label,), unit, read, reach=reach)


def _component(path: Path, name: str, record: Mapping[str, Any], data: Any) -> list[Variable]:
    """The component, and then its coordinates."""
    axes = axes_of(record, data.attrs)
    constant = data.attrs.get("value")
    shape = data.shape if constant is None else np.ravel(data.attrs["shape"])[:: order_of(record)]
    modes, shape = tuple(shape[: -len(axes)]), tuple(map(int, shape[-len(axes) :]))
    is_complex = (data.dtype if constant is None else np.asarray(constant).dtype).kind == "c"
    geometry = as_text(record.get("geometry", "cartesian"))

    def read(window: tuple[slice, ...]) -> np.ndarray:
        if modes not in ((), (1,)) or geometry not in ("cartesian", "thetaMode", "cylindrical"):
            raise InputError(
                f"In {path}, '{name}' is neither Cartesian nor symmetric about its axis. Save it "
                "so, or keep only its azimuthal mode 0."
            )
        with reading(path):
            if constant is None and window == tuple(slice(0, n) for n in shape):
                check_written(data, path)
            stored = data if constant is None else np.broadcast_to(constant, modes + shape)
            return np.asarray(stored[(0,) * len(modes) + window], complex if is_complex else float)

    dims = tuple(axis.label for axis in axes)
    field = Variable(name, shape, dims, _unit(record, data.attrs), read)
    coordinates = [_coordinate(axis, count) for axis, count in zip(axes, shape, strict=True)]
    return [dataclasses.replace(field, is_complex=is_complex), *coordinates]
