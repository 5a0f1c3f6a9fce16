"""The one path from an input file to its variables, whichever of the known formats it is in."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from pyf3d.errors import InputError, StorageError
from pyf3d.hashes import stream_checksum
from pyf3d.io import broadcast
from pyf3d.io.readers import dumps, hdf5, netcdf, saved_arrays
from pyf3d.io.readers.headings import Vocabulary
from pyf3d.io.readers.tables.sections import table_sections
from pyf3d.io.readers.variable import Section, reading

_HDF5 = b"\x89HDF\r\n\x1a\n"
_NOT_READ = {
    b"\xd0\xcf\x11\xe0": "is a spreadsheet. Save the table as CSV",
    b"\x1f\x8b": "is compressed with gzip. Unpack it first",
    b"CDF\x05": "is in netCDF's CDF-5 format. Convert it with `nccopy -k nc4`",
}


@contextmanager
def open_sections(
    path: Path, vocabulary: Vocabulary, time: float | None = None
) -> Iterator[list[Section]]:
    """What a file holds. Its format is told from its content.

    The `vocabulary` finds a table's header among its titles. `time`, in ps, picks the moment of a
    pyf3d dump. This process opens the file, so call it on rank 0 only.
    """
    with ExitStack() as stack:
        if not os.path.isfile(path) or not os.access(path, os.R_OK):
            _refuse_unreadable(path)
        with reading(path):
            stream = stack.enter_context(path.open("rb"))
            start = stream.read(10)
            for magic, problem in _NOT_READ.items():
                if start.startswith(magic):
                    raise InputError(f"{path} {problem}.")
            if dumps.is_dump(path):
                sections = [dumps.dump_section(path, time)]
            elif start.startswith((b"CDF\x01", b"CDF\x02")):
                sections = [netcdf.classic_section(path, stack)]
            elif start.startswith((b"PK\x03\x04", b"\x93NUMPY")):
                sections = [saved_arrays.numpy_section(path)]
            elif is_hdf5(stream):
                sections = hdf5.hdf5_sections(path, stack)
            elif start == b"MATLAB 5.0":
                sections = [saved_arrays.matlab_section(path)]
            else:
                sections = table_sections(path, stream, vocabulary)
        yield sections


def file_checksum(path: Path) -> str:
    """As broadcast.checksum, for a file of any size."""
    with reading(path), path.open("rb") as stream:
        return stream_checksum(stream)


def _refuse_unreadable(path: Path) -> None:
    if os.path.exists(path) and not (os.path.isdir(path) or os.path.isfile(path)):
        raise StorageError(f"{path} is a pipe or a device. Give the name of a file.")
    broadcast.read_here(path)  # fails, in the words used for any input


def is_hdf5(stream: IO[bytes]) -> bool:
    """The signature comes first, or after a user block of 512 bytes times a power of two."""
    for offset in (0, *(512 << n for n in range(12))):
        stream.seek(offset)
        if stream.read(len(_HDF5)) == _HDF5:
            return True
    return False
