"""The flow's step along each axis, with the zones that it borrows from other ranks."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from pyf3d.native import core
from pyf3d.plasma.flow.description import BOUNDARIES
from pyf3d.plasma.flow.fluid import VELOCITIES, Fluid

HALO: int = core.FLOW_HALO
# From zone to zone, a gentle background's density and temperatures change by at most this share of
# themselves, and its velocities by this share of the sound speed.
GENTLE = 0.02

Fields = list[np.ndarray | None]


class Sweeps:
    """Collective. Axes and `boundaries` go along (z, y, x)."""

    def __init__(self, fluid: Fluid, boundaries: Sequence[str], slanted: bool) -> None:
        self._slanted = slanted
        self._fluid = fluid
        self._parts = parts = fluid.medium.parts
        self._boundaries = boundaries
        self.axes = [axis for axis in (2, 1, 0) if parts.shape[axis] > 1]
        self._holds = {axis: self._holding(axis) if fluid.held else core.EVEN for axis in self.axes}
        self._background_halos = {
            axis: self._halos(
                [fluid.background[name] if self._holds[axis] else None for name in fluid.names],
                axis,
            )
            for axis in self.axes
            if parts.counts[axis] > 1
        }

    def _holding(self, axis: int) -> int:
        """The pf_holding of csrc/flow/fluid.h."""
        fluid, world = self._fluid, self._parts.world
        slowest = -world.maximum(-fluid.slowest_sound())
        jump = 0.0
        for name, values in fluid.background.items():
            for below, above in self._neighbours(name, values, axis):
                scale = slowest if name in VELOCITIES else np.maximum(below, above).clip(1e-30)
                jump = max(jump, np.max(abs(above - below) / scale, initial=0))
        jump = world.maximum(jump)
        if jump == 0:
            return int(core.EVEN)
        is_gentle = jump <= GENTLE and not fluid.medium.composition
        return int(core.DEPARTURE if is_gentle else core.DRIFT)

    def _neighbours(
        self, name: str, values: np.ndarray, axis: int
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """A field's values on either side of each face along the axis, some at a time."""
        parts, boundary = self._parts, self._boundaries[axis]
        if boundary == "wall" and name == VELOCITIES[axis]:
            if parts.box.start[axis] == 0:
                yield -values.take([0], axis), values.take([0], axis)
            if parts.box.stop[axis] == parts.shape[axis]:
                yield values.take([-1], axis), -values.take([-1], axis)
        below, above = parts.neighbours(axis, boundary == "periodic")
        first = np.broadcast_to(values, parts.box.shape).take([0], axis)
        beyond = first.copy()
        last = np.broadcast_to(values, parts.box.shape).take([-1], axis)
        parts.lines[axis].comm.Sendrecv(last, above, recvbuf=beyond, source=below)
        yield beyond, first
        if axis == 0:
            yield from pairwise(values)
        else:
            for plane in values.swapaxes(1, axis):
                yield plane[:-1], plane[1:]

    def _halos(self, fields: Fields, axis: int) -> Fields:
        """For each, the zones below this rank's box and then those above, all in one message each
        way. The kernel fills any that lie off the grid."""
        parts = self._parts
        own = [
            np.moveaxis(np.broadcast_to(values, parts.box.shape), axis, 0)
            for values in fields
            if values is not None
        ]
        if not own:
            return fields
        halos = np.zeros((2, HALO, len(own), *own[0].shape[1:]), np.float32)
        outgoing = np.empty_like(halos[0])
        count = min(HALO, len(own[0]))
        comm = parts.lines[axis].comm
        below, above = parts.neighbours(axis, self._boundaries[axis] == "periodic")
        # A box thinner than the halo passes its neighbours' zones on, in further rounds.
        for _ in range(-(-HALO // parts.thinnest[axis])):
            np.stack([values[-count:] for values in own], 1, outgoing[-count:])
            outgoing[:-count] = halos[0, count:]
            comm.Sendrecv(outgoing, above, recvbuf=halos[0], source=below)
            np.stack([values[:count] for values in own], 1, outgoing[:count])
            outgoing[count:] = halos[1, :-count]
            comm.Sendrecv(outgoing, below, recvbuf=halos[1], source=above)
        each = iter(np.moveaxis(halos.reshape(-1, *halos.shape[2:]), 0, axis + 1))
        return [None if values is None else next(each) for values in fields]

    def step(self, dt: float, light: np.ndarray, axes: Sequence[int]) -> None:
        """Sweep these axes in turn."""
        fluid, parts, kernels = self._fluid, self._parts, self._fluid.kernels()
        for axis in axes:
            halos = []
            if parts.counts[axis] > 1:
                fields = [*map(fluid.high, fluid.names), *map(fluid.low.get, fluid.names), light]
                halos = self._halos(fields, axis) + self._background_halos[axis]
            boundary = BOUNDARIES.index(self._boundaries[axis])
            place = parts.box.start[axis], parts.shape[axis]
            step = dt / fluid.medium.grid.spacing[2 - axis]
            spares = self._slanted and axis == 0
            kernels.sweep(axis, boundary, *place, step, light, self._holds[axis], spares, halos)
