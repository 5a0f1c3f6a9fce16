"""A list of points in any order, which must fill a line or a rectangular mesh."""

import itertools
import math
from dataclasses import replace

import numpy as np

from pyf3d.errors import InputError
from pyf3d.io.readers.variable import Variable

SHORTEST_BLOCK = 3  # rows. Two do if text parts the blocks, or if the values zigzag once sorted.


def _row(field: Variable, i: int) -> str:
    return f"index {i}" if field.lines is None else f"line {field.lines[i]}"


def from_rows(
    path: str, positions: dict[str, tuple[str, np.ndarray]], field: Variable, named: set[str]
) -> tuple[dict[str, np.ndarray], Variable]:
    """The nodes of the axes that vary, and the field over them.

    `positions` has each axis's name in the file, and its value at each of the field's points.
    """
    columns = {axis: column for axis, (_, column) in positions.items()}
    values = field.whole().ravel()
    mesh_size = math.prod(np.unique(column).size for column in columns.values())
    if named & set(columns) and mesh_size > values.size:  # then the other columns are not axes
        columns = {axis: column for axis, column in columns.items() if axis in named}
    nodes = {}
    slot = np.zeros(len(values), np.int64)
    for axis, column in columns.items():
        if not (finite := np.isfinite(column)).all():
            raise InputError(
                f"In {path}, '{positions[axis][0]}' is not a finite number (NaN, infinite or "
                f"text) at {_row(field, int(finite.argmin()))}. Give each row its position."
            )
        distinct, index = np.unique(column, return_inverse=True)
        if distinct.size > 1:
            nodes[axis] = distinct
            slot = slot * distinct.size + index
    shape = tuple(map(len, nodes.values()))
    filled, first, slot = np.unique(slot, return_index=True, return_inverse=True)
    if not nodes or len(nodes) > 3 or filled.size < math.prod(shape):
        spare = "z" if "z" in columns and positions["z"][0] == "Z" else list(columns)[-1]
        raise InputError(
            f"In {path}, the points given by {' and '.join(columns)} do not fill a line or a "
            "rectangular mesh. Add the missing points; or, if a column is not an axis, leave it "
            f'out, as in names={{"{spare}": None}}.'
        )
    kept = values[first][slot]
    differs = (values != kept) & ~(np.isnan(values) & np.isnan(kept))
    if len(nodes) == 1:
        slopes = np.sign(np.diff(values[first]))
        zigzags = slopes.size > 2 and bool((slopes[1:] * slopes[:-1] < 0).all())
        _check_one_block(path, field, columns[next(iter(nodes))], bool(differs.any()), zigzags)
    if differs.any():
        i = int(differs.argmax())
        where = ", ".join(f"{axis} = {column[i]:g}" for axis, column in columns.items())
        raise InputError(
            f"In {path}, {where} is repeated, at {_row(field, first[slot[i]])} and "
            f"{_row(field, i)}, with different values of '{field.name}'. Give each position once."
        )
    cited = None if field.lines is None else field.lines[first].reshape(shape)
    read = values[first].reshape(shape).__getitem__
    return nodes, replace(field, shape=shape, dims=tuple(nodes), read=read, lines=cited)


def _check_one_block(
    path: str, field: Variable, column: np.ndarray, differs: bool, zigzags: bool
) -> None:
    """Refuse rows that sweep over the same ground twice: they are two moments, or two lines."""
    steps = np.diff(column)
    onward = 1 if (steps > 0).sum() >= (steps < 0).sum() else -1
    starts = [0, *(np.flatnonzero(steps * onward < 0) + 1).tolist(), len(column)]
    if len(starts) == 2:
        return
    is_parted = field.lines is not None and all(
        field.lines[start] > field.lines[start - 1] + 1 for start in starts[1:-1]
    )
    if min(np.diff(starts)) < (2 if is_parted or zigzags else SHORTEST_BLOCK):
        return
    blocks = [column[start:stop] for start, stop in itertools.pairwise(starts)]
    for n, (before, after) in enumerate(itertools.pairwise(blocks), 1):
        overlaps = max(before.min(), after.min()) < min(before.max(), after.max())
        if overlaps and (differs or not np.isin(after, before).all()):
            raise InputError(
                f"In {path}, the positions start again at {_row(field, starts[n])}, so its rows "
                f"seem to be {len(blocks)} blocks, one for each moment. To choose one with time=, "
                'name the column that holds the times, as in names={"time": "cycle"}, or put a '
                "line such as '# time = 1 ns' above each block. If they are one profile, sort "
                "them by position."
            )
