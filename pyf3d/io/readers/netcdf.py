"""Classic netCDF files, and netCDF's conventions for the attributes of any array."""

import io
import os
import warnings
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from pyf3d.io.readers.hdf5_datasets import as_text
from pyf3d.io.readers.variable import Note, Section, Variable, check_count, reading

_NEVER_WRITTEN = 9.9692099683868690e36  # netCDF's fill for floating-point values
_PACKING = ("_FillValue", "missing_value", "scale_factor", "add_offset")


def _decoded(stored: np.ndarray, attributes: Mapping[str, Any]) -> np.ndarray:
    if not attributes:
        return stored
    import xarray as xr

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", xr.SerializationWarning)
        packed = xr.Dataset({"values": ("point", stored.ravel(), attributes)})
        return xr.decode_cf(packed)["values"].values.reshape(stored.shape)


def _unpacked(stored: np.ndarray, attributes: Mapping[str, Any]) -> np.ndarray:
    """xarray knows the conventions, except that of a valid range."""
    sign = {"_Unsigned": as_text(attributes["_Unsigned"])} if "_Unsigned" in attributes else {}
    packing = {key: np.squeeze(attributes[key])[()] for key in _PACKING if key in attributes}
    for key in packing:
        if key in ("scale_factor", "add_offset"):
            packing[key] = np.float64(packing[key])
        elif stored.dtype.kind == "f":
            packing[key] = np.asarray(packing[key]).astype(stored.dtype)[()]
    packing = {key: value for key, value in packing.items() if np.any(value == value)}  # not NaN
    values = _decoded(stored, sign | packing).astype(np.float64)
    if stored.dtype.kind == "f" and stored.dtype.itemsize > 2:
        values[stored == stored.dtype.type(_NEVER_WRITTEN)] = np.nan
    limits = dict(zip(("valid_min", "valid_max"), attributes.get("valid_range", ()), strict=False))
    for key, is_beyond in (("valid_min", np.less), ("valid_max", np.greater)):
        if (limit := attributes.get(key, limits.get(key))) is None:
            continue
        limit = np.asarray(limit).reshape(())
        if limit.dtype.kind == "f" and stored.dtype.kind != "f":  # so it is of unpacked values
            values[is_beyond(values, limit)] = np.nan
        else:
            values[is_beyond(_decoded(stored, sign), _decoded(limit, sign))] = np.nan
    return values


def netcdf_variable(
    path: Path | str,
    name: str,
    shape: Any,
    dims: Any,
    attributes: Mapping[str, Any],
    stored: Callable[[tuple[slice, ...]], Any],
) -> Variable:
    """A real variable whose attributes give its unit, gaps and packing. `stored` reads a window."""

    def read(window: tuple[slice, ...]) -> np.ndarray:
        with reading(path), np.errstate(all="ignore"):
            return _unpacked(np.array(stored(window)), attributes)

    return Variable(name, tuple(shape), tuple(dims), unit_in(attributes), read)


def unit_in(attributes: Mapping[Any, Any]) -> str:
    keys = (key for key in attributes if str(key).lower() in ("units", "unit"))
    return next((as_text(attributes[key]) for key in keys), "")


def notes_in(attributes: Mapping[Any, Any], owner: str = "") -> list[Note]:
    """The attributes that are text: of the variable `owner`, or else of a file or a group."""
    notes = []
    for key in attributes:
        if str(key).startswith(("_", "DIMENSION_", "REFERENCE_LIST")):
            continue
        if owner and str(key).lower() in ("units", "unit"):
            continue
        if isinstance(value := attributes[key], str | bytes):
            subject = owner.rpartition("/")[2] or str(key)
            notes.append(Note(f"the attribute '{key}'", f"{subject}: {as_text(value)}"))
    return notes


class _NoFurtherThanItsEnd(io.FileIO):
    """Python would set aside as much memory as a damaged header asks for, and then read."""

    def read(self, size: int | None = -1) -> bytes:
        if size is None or not 0 <= size <= os.fstat(self.fileno()).st_size - self.tell():
            raise EOFError("its header describes more than it holds")
        return super().read(size)


def classic_section(path: Path, stack: ExitStack) -> Section:
    from scipy.io import netcdf_file

    stream = stack.enter_context(_NoFurtherThanItsEnd(path))
    file = stack.enter_context(netcdf_file(stream, mmap=True))
    check_count(len(file.variables), path)
    notes = notes_in(file._attributes)

    def variable(name: str) -> Variable:
        # No view of the mapped file may outlive it, so the data are looked up at each read.
        found = file.variables[name]
        shape, dims, attributes = found.shape, found.dimensions, found._attributes
        notes.extend(notes_in(attributes, name))
        return netcdf_variable(
            path, name, shape, dims, attributes, lambda window: file.variables[name].data[window]
        )

    numeric = [name for name in file.variables if file.variables[name].data.dtype.kind in "fiu"]
    return Section(str(path), list(map(variable, numeric)), notes)
