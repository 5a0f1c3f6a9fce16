"""What every reader gives: a file's named arrays, in sections that share their coordinates."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pyf3d.errors import Error, InputError, StorageError
from pyf3d.io.readers.blocks import BlockMesh

MOST_VARIABLES = 10_000
POSITION = "position"  # the role of a coordinate that does not say which axis it is


@dataclass(frozen=True, eq=False)
class Variable:
    """An array of numbers. `dims` names its axes, with "" where the file does not.

    `read` takes a slice for each axis and gives double precision, with NaN for missing values.
    `lines` holds the line numbers of a table's rows, and `column` its place in them. A coordinate's
    `reach` is the span that its cells cover, if the file says. With `blocks`, each row of the array
    is a padded leaf.

    `role` is given where the format decides it, and is then "" for a variable that has none.
    `alias` is the name of the file, for a variable that has no telling name of its own.
    """

    name: str
    shape: tuple[int, ...]
    dims: tuple[str, ...]
    unit: str
    read: Callable[[tuple[slice, ...]], np.ndarray]
    lines: np.ndarray | None = None
    reach: tuple[float, float] | None = None
    blocks: BlockMesh | None = None
    column: int | None = None
    role: str | None = None
    alias: str = ""
    is_complex: bool = False

    @property
    def size(self) -> int:
        return math.prod(map(int, self.shape))

    @property
    def long_axes(self) -> list[int]:
        return [n for n, length in enumerate(self.shape) if length > 1]

    def whole(self) -> np.ndarray:
        return self.read(tuple(slice(0, n) for n in self.shape))


class Note(NamedTuple):
    """Words in a file, which may state units: a comment, a title or an attribute."""

    place: str  # such as "line 3"
    text: str


class Section(NamedTuple):
    """Variables that share their coordinates: most whole files, or one curve, block or mesh.

    `moment` is its time in ps, if the reader has already chosen one.
    """

    path: str
    variables: list[Variable]
    notes: Sequence[Note] = ()
    moment: float | None = None


def in_memory(name: str, values: np.ndarray, unit: str = "", dims: Sequence[str] = ()) -> Variable:
    is_complex = values.dtype.kind == "c"

    def read(window: tuple[slice, ...]) -> np.ndarray:
        return np.asarray(values[window], complex if is_complex else np.float64)

    named = tuple(dims) or ("",) * values.ndim
    return Variable(name, values.shape, named, unit, read, is_complex=is_complex)


def sample_of(variable: Variable, axis: int, index: int) -> Variable:
    """The variable at one place along an axis, which is left with the length 1."""

    def read(window: tuple[slice, ...]) -> np.ndarray:
        return variable.read((*window[:axis], slice(index, index + 1), *window[axis + 1 :]))

    shape = (*variable.shape[:axis], 1, *variable.shape[axis + 1 :])
    return replace(variable, shape=shape, read=read)


def check_count(count: int, path: Path | str) -> None:
    if count > MOST_VARIABLES:
        raise InputError(
            f"{path} has over {MOST_VARIABLES} arrays, which is the limit. "
            "Copy those that are needed to a file of their own."
        )


@contextmanager
def reading(path: Path | str) -> Iterator[None]:
    """Turn what a library raises for a damaged file into a StorageError."""
    try:
        yield
    except Error:
        raise
    except Exception as error:  # each library has its own kinds
        raise StorageError(
            f"{path} cannot be read: {error}. It may be cut short or damaged, or still being "
            "written. Copy or save it again."
        ) from error
