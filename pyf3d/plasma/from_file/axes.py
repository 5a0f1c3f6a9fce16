"""The mesh of a plasma file: which coordinate goes with each axis of each variable."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pyf3d.errors import InputError
from pyf3d.io.readers.variable import Variable, sample_of
from pyf3d.plasma.from_file.rows import from_rows

MOST_NODES = 1 << 22  # along one axis


class Nodes(NamedTuple):
    """Where a field's values lie along one axis, in the unit of the coordinate `source`.

    `reach` is the span that its cells cover, if that is known. `source` may hold their edges.
    """

    axis: str
    own: np.ndarray
    reach: tuple[float, float] | None
    source: Variable
    is_between_edges: bool = False


class Arranged(NamedTuple):
    """A field whose axes, each of two or more nodes, are those of `nodes`."""

    field: Variable
    nodes: tuple[Nodes, ...]


class _Coordinate(NamedTuple):
    """A coordinate, and the one axis of it along which it varies."""

    axis: str
    source: Variable
    along: int

    @property
    def size(self) -> int:
        return self.source.shape[self.along]

    def values(self) -> np.ndarray:
        line = self.source
        for n in set(line.long_axes) - {self.along}:
            line = sample_of(line, n, 0)
        return line.whole().ravel()


def meshgrid_axis(variable: Variable) -> int | None:
    """The only axis along which a coordinate varies, as those that meshgrid makes have."""
    long = variable.long_axes
    if len(long) < 2:
        return next(iter(long), None)
    if variable.size > 4 * MOST_NODES:
        return None
    values = variable.whole()
    varying = [n for n in long if (values != values.take([0], n)).any()]
    return varying[0] if len(varying) == 1 else None


def arrange(
    path: str,
    given: Sequence[tuple[str, Variable]],
    fields: dict[str, Variable],
    named: set[str],
) -> dict[str, Arranged]:
    """Put fields on the coordinates beside them. `named` are the axes that the deck asked for."""
    for variable in (*(variable for _, variable in given), *fields.values()):
        if 0 in variable.shape:
            raise InputError(f"In {path}, '{variable.name}' is empty. Save the file again.")
    coordinates = []
    for axis, variable in (pair for pair in given if pair[1].long_axes):
        along = meshgrid_axis(variable)
        if along is None or variable.shape[along] > MOST_NODES:
            raise InputError(
                f"In {path}, '{variable.name}' has shape {variable.shape}, but the coordinate "
                f"{axis} must be one list of at most {MOST_NODES} values. {_OR_TIME}"
            )
        coordinates.append(_Coordinate(axis, variable, along))
    arranged = {}
    for role, field in fields.items():
        bound = _match_axes(path, field, coordinates)
        if len(bound) == 1:
            arranged[role] = _along_list(path, field, bound[0], named)
            continue
        axes = [each.axis for choices in bound for each in choices]
        if len(set(axes)) != len(bound) or len(axes) > min(len(set(axes)), 3):
            raise _unnamed(path, field)
        pairs = zip(bound, field.long_axes, strict=True)
        nodes = tuple(_nodes(path, each, field.shape[n]) for (each,), n in pairs)
        arranged[role] = Arranged(_squeezed(field), nodes)
    return arranged


_OR_TIME = (
    'If an axis is time, name the variable that holds the times, as in names={"time": "tout"}, or '
    "save one moment."
)


def _squeezed(variable: Variable) -> Variable:
    def read(window: tuple[slice, ...]) -> np.ndarray:
        parts = iter(window)
        values = variable.read(tuple(next(parts) if n > 1 else slice(0, 1) for n in variable.shape))
        return values.reshape([part.stop - part.start for part in window])

    shape = tuple(n for n in variable.shape if n > 1)
    return replace(variable, shape=shape, read=read, lines=None)


def _unnamed(path: str, variable: Variable) -> InputError:
    return InputError(
        f"In {path}, the order of the axes of '{variable.name}', of shape {variable.shape}, "
        "is ambiguous. Name them, with dimension scales or an attribute such as axes='z y x'; or "
        "save the coordinates as meshgrid makes them."
    )


def _short(name: str) -> str:
    return name.rpartition("/")[2].lower()


def _named_along(field: Variable, n: int, coordinates: list[_Coordinate]) -> list[_Coordinate]:
    """The coordinates that the file ties to axis n of the field. A list of points has several."""
    dim = _short(field.dims[n])
    if not dim:
        is_grid = len(field.long_axes) > 1
        return [c for c in coordinates if is_grid and (c.source.shape, c.along) == (field.shape, n)]
    found = [
        c for c in coordinates if dim in (_short(c.source.name), _short(c.source.dims[c.along]))
    ]
    return found or [each for each in coordinates if each.axis == dim]


def _match_axes(
    path: str, field: Variable, coordinates: list[_Coordinate]
) -> list[list[_Coordinate]]:
    """The coordinates along each of a field's long axes. Where no name ties one to an axis, its
    length must: either all such coordinates have as many points as the field, or all one more."""
    bound = {n: _named_along(field, n, coordinates) for n in field.long_axes}
    taken = {each.axis for found in bound.values() for each in found}
    loose = [n for n, found in bound.items() if not found]
    for extra in (0, 1):
        fitting = {
            n: [c for c in coordinates if c.size == field.shape[n] + extra and c.axis not in taken]
            for n in loose
            if (extra or not field.dims[n]) and _short(field.dims[n]) not in ("t", "time", *"xyzr")
        }
        choices = [{each.axis for each in found} for found in fitting.values()]
        if len(fitting) == len(loose) and all(choices):
            if len(set().union(*choices)) < len(loose) and not extra:
                continue
            if any(len(axes) > 1 for axes in choices) and len(bound) > 1:
                raise _unnamed(path, field)
            bound |= fitting
            break
    else:
        raise _unplaced(path, field, loose, coordinates)
    for n, found in bound.items():
        found.sort(key=lambda each: each.size != field.shape[n])  # centres are preferred to edges
        bound[n] = [c for i, c in enumerate(found) if c.axis not in [f.axis for f in found[:i]]]
    return list(bound.values())


def _unplaced(
    path: str, field: Variable, loose: list[int], coordinates: list[_Coordinate]
) -> InputError:
    if field.lines is not None:
        return InputError(
            f"{path} has no column of positions: x, y, z or r. If it has another heading, say "
            'so, as in names={"z": "depth"}.'
        )
    sizes = {each.size for each in coordinates}
    n = next((n for n in loose if not {field.shape[n], field.shape[n] + 1} & sizes), loose[0])
    dim = field.dims[n]
    if not dim and field.shape[n] in sizes:
        return _unnamed(path, field)
    return InputError(
        f"In {path}, '{field.name}' has an axis {f'{dim!r} ' if dim else ''}of length "
        f"{field.shape[n]} with no coordinate x, y, z or r. A coordinate is one list, of the "
        f'points or of the edges between them; name it as in names={{"z": "depth"}}. {_OR_TIME}'
    )


def _nodes(path: str, coordinate: _Coordinate, count: int) -> Nodes:
    """The coordinate of `count` values. One that has a point more holds their edges."""
    values, name = coordinate.values(), coordinate.source.name
    if coordinate.size == count:
        return Nodes(coordinate.axis, values, coordinate.source.reach, coordinate.source)
    if coordinate.size != count + 1:
        raise InputError(
            f"In {path}, a variable has {count} values along {coordinate.axis}, but the coordinate "
            f"'{name}' has {coordinate.size}. Give one position for each value, or their "
            f"{count + 1} edges."
        )
    steps = np.diff(values) * (1 if values[-1] > values[0] else -1)
    if not (steps >= 0).all():
        raise InputError(
            f"In {path}, the edges in '{name}' turn back or are not numbers at index "
            f"{int((steps >= 0).argmin()) + 1}. They must rise or fall throughout."
        )
    reach = (float(values.min()), float(values.max()))
    return Nodes(coordinate.axis, (values[1:] + values[:-1]) / 2, reach, coordinate.source, True)


def _along_list(
    path: str, field: Variable, coordinates: list[_Coordinate], named: set[str]
) -> Arranged:
    listed = {each.axis: _nodes(path, each, max(field.shape)) for each in coordinates}
    columns = {axis: (nodes.source.name, nodes.own) for axis, nodes in listed.items()}
    distinct, on_mesh = from_rows(path, columns, field, named)
    return Arranged(
        on_mesh, tuple(listed[axis]._replace(own=own) for axis, own in distinct.items())
    )
