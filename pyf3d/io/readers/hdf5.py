"""HDF5 files: plain ones, netCDF-4 and MATLAB 7.3. FLASH and openPMD have readers of their own."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from pyf3d.io.readers import flash, hdf5_datasets, openpmd_meshes
from pyf3d.io.readers.hdf5_datasets import as_text
from pyf3d.io.readers.netcdf import netcdf_variable, notes_in, unit_in
from pyf3d.io.readers.variable import Note, Section, Variable, check_count, reading

LONGEST_NOTE = 4096  # characters in a dataset that is text
_AXES_ATTRIBUTES = ("axisLabels", "axes", "dims", "dimensions", "_ARRAY_DIMENSIONS")


def hdf5_sections(path: Path, stack: ExitStack) -> list[Section]:
    import h5py

    try:
        file = stack.enter_context(h5py.File(path, "r", locking=False))
    except OSError:  # this process may have it open already, with HDF5's usual locking
        file = stack.enter_context(h5py.File(path, "r"))
    if flash.is_flash(file):
        flash.check_sizes(file, path)
        return [Section(str(path), flash.flash_variables(file, path, stack))]
    if meshes := openpmd_meshes.mesh_sections(file, path):
        return meshes
    variables: list[Variable] = []
    notes = notes_in(file.attrs)

    def visit(name: str, found: Any) -> None:
        if name.startswith("#"):  # MATLAB's own
            return
        if not isinstance(found, h5py.Dataset):
            notes.extend(notes_in(found.attrs))
        elif found.shape is None:
            return
        elif (text := _text_in(found)) is not None:
            notes.append(Note(f"'{name}'", f"{name.rpartition('/')[2]}: {text}"))
        elif _holds_numbers(found):
            variables.append(_variable(path, name, found))
            notes.extend(notes_in(found.attrs, name))
            check_count(len(variables), path)

    file.visititems(visit)
    return [Section(str(path), variables, notes)]


def _text_in(dataset: Any) -> str | None:
    if as_text(dataset.attrs.get("MATLAB_class", "")) == "char":
        return "".join(map(chr, np.ravel(dataset))) if dataset.size <= LONGEST_NOTE else ""
    if dataset.dtype.kind in "SO" and dataset.size == 1 and dataset.dtype.itemsize <= LONGEST_NOTE:
        return as_text(dataset[()])
    return None


def _is_pair(dataset: Any) -> bool:
    """Whether it holds complex numbers as MATLAB saves them."""
    return dataset.dtype.names == ("real", "imag")


def _holds_numbers(dataset: Any) -> bool:
    only_a_dimension = as_text(dataset.attrs.get("NAME", "")).startswith("This is a netCDF dim")
    return (dataset.dtype.kind in "fiuc" or _is_pair(dataset)) and not only_a_dimension


def _variable(path: Path, name: str, dataset: Any) -> Variable:
    # MATLAB's arrays are stored with their axes in reverse.
    order = slice(None, None, -1 if "MATLAB_class" in dataset.attrs else 1)
    shape, dims = dataset.shape[order], tuple(_dims(dataset)[order])

    def stored(window: tuple[slice, ...]) -> np.ndarray:
        if window == tuple(slice(0, n) for n in shape):
            hdf5_datasets.check_written(dataset, path)
        values = np.asarray(dataset[window[order]])
        return values.transpose(list(range(values.ndim))[order])

    def read_complex(window: tuple[slice, ...]) -> np.ndarray:
        with reading(path):
            values = stored(window)
            joined = values["real"] + 1j * values["imag"] if _is_pair(dataset) else values
            return np.asarray(joined, complex)

    if dataset.dtype.kind == "c" or _is_pair(dataset):
        return Variable(name, shape, dims, unit_in(dataset.attrs), read_complex, is_complex=True)
    return netcdf_variable(path, name, shape, dims, dataset.attrs, stored)


def _dims(dataset: Any) -> list[str]:
    """From dimension scales or labels, or an attribute of the dataset or of its group."""
    listed = [""] * dataset.ndim
    for attributes in (dataset.parent.attrs, dataset.attrs):
        for key in _AXES_ATTRIBUTES:
            text = as_text(attributes.get(key, ""))
            words = "".join(c if c.isalnum() or c in "_/" else " " for c in text).split()
            if len(words) == 1 and set(text) <= set("xyzrt"):
                words = list(text)
            if len(words) == dataset.ndim:
                listed = words[:: openpmd_meshes.order_of(attributes)]
    if hdf5_datasets.is_scale(dataset) and dataset.ndim == 1:
        return [dataset.name.lstrip("/")]
    ways = zip(hdf5_datasets.scales(dataset), hdf5_datasets.labels(dataset), listed, strict=True)
    return [scale or label or word for scale, label, word in ways]
