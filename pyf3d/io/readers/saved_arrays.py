"""Arrays as NumPy and MATLAB save them, and as xarray holds them."""

import dataclasses
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pyf3d import units
from pyf3d.errors import InputError
from pyf3d.io.readers.netcdf import netcdf_variable, notes_in, unit_in
from pyf3d.io.readers.variable import Note, Section, Variable, check_count, in_memory

LARGEST_WHOLE = 1 << 30  # bytes of a file that can only be read whole


def _check_size(size: int, path: Path) -> None:
    if size > LARGEST_WHOLE:
        raise InputError(
            f"{path} is read whole, and is over the limit of {LARGEST_WHOLE >> 30} GiB for that. "
            "Save it as HDF5 or netCDF, or with MATLAB's -v7.3."
        )


def _section(path: Path, arrays: Mapping[str, Any]) -> Section:
    """Structures and records are opened up. Text becomes a note."""
    variables: list[Variable] = []
    notes: list[Note] = []

    def add(name: str, values: Any) -> None:
        values = np.asarray(values)
        if values.dtype.names:
            for member in values.dtype.names:
                add(f"{name}/{member}", values[member])
        elif values.dtype.kind == "O" and values.size == 1:  # a member of a MATLAB structure
            if isinstance(values.item(), np.ndarray):
                add(name, values.item())
        elif values.dtype.kind in "fiuc":
            variables.append(in_memory(name, values))
            check_count(len(variables), path)
        elif values.dtype.kind in "US":
            text = ", ".join(values.ravel()[:100].astype(str))
            notes.append(Note(f"'{name}'", f"{name.replace('/', ' ')}: {text}"))

    for name, values in arrays.items():
        add(name, values)
    return Section(str(path), variables, notes)


def numpy_section(path: Path) -> Section:
    """From .npz, or from .npy, whose one array goes by the file's name."""
    with path.open("rb") as stream:
        if stream.read(2) != b"PK":
            section = _section(path, {path.stem: np.load(path, "r", allow_pickle=False)})
            if len(section.variables) > 1:
                return section
            variables = [dataclasses.replace(each, alias=path.name) for each in section.variables]
            return section._replace(variables=variables)
        members = zipfile.ZipFile(stream).infolist() if zipfile.is_zipfile(stream) else []
        if not members or not all(member.filename.endswith(".npy") for member in members):
            raise InputError(f"{path} is a spreadsheet or a zip archive. Save the table as CSV.")
        _check_size(sum(member.file_size for member in members), path)
        stream.seek(0)
        with np.load(stream, allow_pickle=False) as file:
            try:
                return _section(path, file)
            except ValueError as error:
                if "allow_pickle" not in str(error):
                    raise
    raise InputError(f"{path} holds pickled objects, which are never loaded. Save plain arrays.")


def matlab_section(path: Path) -> Section:
    """From a MAT-file of version 5 to 7. Version 7.3 is HDF5."""
    from scipy.io import loadmat, whosmat

    with path.open("rb") as stream:
        claimed = sum(8 * int(np.prod(shape, dtype=float)) for _, shape, _ in whosmat(stream))
        _check_size(max(claimed, path.stat().st_size), path)
        arrays = loadmat(stream)
    return _section(path, {name: each for name, each in arrays.items() if name[:2] != "__"})


def dataset_section(title: str, dataset: Any) -> Section:
    """From an xarray Dataset."""
    notes = notes_in(dataset.attrs)

    def variable(name: str, array: Any) -> Variable:
        notes.extend(notes_in(array.attrs, name))
        carried = units.split(array[(slice(0, 1),) * array.ndim].data, f"'{name}' in {title}")[1]
        label = {"units": carried.text if carried else unit_in(array.attrs)}

        def stored(window: tuple[slice, ...]) -> Any:
            return units.split(array[window].data, title)[0]

        attributes = label | {key: each for key, each in array.attrs.items() if key != "units"}
        return netcdf_variable(title, name, array.shape, map(str, array.dims), attributes, stored)

    numeric = ((str(name), a) for name, a in dataset.variables.items() if a.dtype.kind in "fiu")
    return Section(title, [variable(*each) for each in numeric], notes)
