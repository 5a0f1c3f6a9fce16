"""Fields as a deck sees them: labelled arrays of this rank's part, or of the whole."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from pyf3d.driver.registry import Derived, Registry
from pyf3d.errors import Error, InputError, RunError
from pyf3d.parallel.box import Box

if TYPE_CHECKING:
    import xarray as xr

    from pyf3d.parallel.world import World

_MESSAGE = 1 << 26  # bytes: far below what a 32-bit count allows, and little to hold twice


def labelled(field: Derived, values: np.ndarray, box: Box) -> "xr.DataArray":
    import xarray as xr

    coordinates = {
        axis.name: (axis.name, axis.centres[part], {"units": axis.unit})
        for axis, part in zip(field.axes, box.slices, strict=True)
    }
    about = {**field.attributes, "long_name": field.title, "units": field.unit}
    return xr.DataArray(values, coordinates, list(coordinates), field.name, about)


def gather(world: "World", field: Derived) -> "xr.DataArray | None":
    """Collective. Return the whole field on rank 0, and None on the other ranks."""
    values = collect(world, field, field.shape, field.box, field.read)
    return None if values is None else labelled(field, values, Box.whole(field.shape))


def _no_room(world: "World", field: Derived) -> RunError:
    return RunError(f"Rank {world.rank} has no room to derive '{field.name}'. Use more nodes.")


def collect(
    world: "World", field: Derived, shape: tuple[int, ...], own: Box, read: Callable[[], np.ndarray]
) -> np.ndarray | None:
    """Collective. Assemble an array of `shape` on rank 0. `read` gives this rank's box, `own`."""
    dtype = np.dtype(field.dtype)
    size = math.prod(shape) * dtype.itemsize
    with world.agreeing():
        try:
            values = np.empty(shape if world.rank == 0 else 0, dtype)
        except MemoryError:
            raise RunError(
                f"Rank 0 has no room for the whole of '{field.name}', "
                f"{size / 1e9:.1f} GB. Write it with a Snapshot instead."
            ) from None
        try:  # try the least memory that deriving takes, while a refusal is still safe
            np.empty((2 * field.collective, field.box.size), dtype)
        except MemoryError:
            raise _no_room(world, field) from None
    boxes = [Box(*corners) for corners in world.all_gather((own.start, own.stop))]
    refusal: Error | None = None
    try:
        mine = read() if own.size or field.collective else values
    except MemoryError:
        if field.collective:  # other ranks may be waiting for this one in the middle of it
            raise
        refusal = _no_room(world, field)
    except Error as error:
        refusal = error
    with world.agreeing():  # or rank 0 would wait for ever for a rank that has failed
        if refusal:
            raise refusal
    if world.rank:
        for piece in own.pieces(_MESSAGE // dtype.itemsize):
            part = np.ascontiguousarray(mine[piece.within(own)], dtype)
            world.comm.Send(part.reshape(-1).view(np.uint8), 0)
        return None
    if own.size:
        values[own.slices] = mine
    for rank, box in enumerate(boxes[1:], 1):
        for piece in box.pieces(_MESSAGE // dtype.itemsize):
            part = np.empty(piece.shape, dtype)
            world.comm.Recv(part.reshape(-1).view(np.uint8), rank)
            values[piece.slices] = part
    return values


def editable(registry: Registry, name: str) -> Derived:
    field = registry.find(name)
    if field.write is None:
        names = [name for name, other in registry.derived.items() if other.write]
        raise InputError(
            f"The field '{name}' is derived from others, and cannot be edited. "
            f"These can be: {', '.join(names) or 'none'}."
        )
    return field


class State(Mapping[str, "xr.DataArray"]):
    """This rank's part of each field, by name: read-only, and valid until the next step."""

    def __init__(
        self,
        registry: Callable[[], Registry],
        names: Callable[[], list[str]],
        reading: Callable[[str, bool], AbstractContextManager[None]],
    ) -> None:
        self._registry = registry
        self._names = names
        self._reading = reading

    def __getitem__(self, name: str) -> "xr.DataArray":
        field = self._registry().find(name)
        with self._reading(f"sim.state[{name!r}]", field.collective):
            values = field.read().view()
        values.flags.writeable = False
        return labelled(field, values, field.box)

    def __setitem__(self, name: str, value: Any) -> NoReturn:
        raise InputError(
            f"sim.state is read-only. Change a field with `with sim.edit({name!r}) as a: "
            "a[...] = ...`."
        )

    def __contains__(self, name: object) -> bool:
        return name in self._names()

    def __iter__(self) -> Iterator[str]:
        return iter(self._names())

    def __len__(self) -> int:
        return len(self._names())

    def __repr__(self) -> str:
        return f"<state: {', '.join(self)}>"
