"""The waves of the table, as one rank holds them."""

import numpy as np

from pyf3d.driver.registry import Registry, Stored
from pyf3d.lpi.backends.device import Array, Device
from pyf3d.lpi.plan.choices import Plan
from pyf3d.lpi.waves.arrays import Form, list_arrays, ring_name, trapped_name
from pyf3d.lpi.waves.density_wave import DensityWave
from pyf3d.lpi.waves.moving import Moving
from pyf3d.lpi.waves.ring import Ring
from pyf3d.lpi.waves.trapped import TrappedParticles
from pyf3d.native import core
from pyf3d.parallel.box import Box
from pyf3d.plasma import planes


class Waves:
    """Collective. `rings`, `plasma_waves` and `trapped` go by the names of the table's rows.
    `volumes` has the other arrays that are stored, without their halos."""

    def __init__(self, plan: Plan, device: Device) -> None:
        table, optics, parts = plan.table, plan.optics, plan.medium.parts
        self.table, self.optics, self.parts, self.device = table, optics, parts, device
        self.block_planes, self.dt = plan.block_planes, plan.dt
        polarisations = plan.entrance.polarisations
        arrays = list_arrays(plan.problem, table, plan.poles, polarisations, plan.block_planes)
        rows = {array.name: array.rows for array in arrays}
        self.rings: dict[str, Ring] = {}
        for light in table.lights:
            ring = Ring(
                optics, light.carrier, plan.block_planes, rows[ring_name(light)], parts, device
            )
            if ring.forward and table.halves_zones:
                ring.path[:, core.DISTANCE] /= 2
            self.rings[light.name] = ring
        self.lasers = [self.rings[light.name] for light in table.lasers]
        self.laser = self.lasers[0]  # all rings have its shape of plane, and turn with it
        self.volumes: dict[str, Array] = {}
        with_halos = {}
        count = parts.box.shape[0]
        for array in arrays:
            if array.form is Form.VOLUME:
                shape = (count + 2 * array.halo, array.rows, planes.pitch(parts.box))
                with_halos[array.name] = device.zeros(shape, np.float32)
                self.volumes[array.name] = with_halos[array.name][array.halo :][:count]
        self.plasma_waves = {
            wave.name: DensityWave(
                plan.responses[wave.name],
                with_halos[wave.name],
                self.rings[table.daughter_of(wave).name],
            )
            for wave in table.waves
        }
        self.trapped = {
            wave.name: TrappedParticles(
                plan.responses[wave.name], with_halos[trapped_name(wave)], parts, device
            )
            for wave in table.waves
            if wave.trapping
        }
        self.moving: list[Moving] = [*self.plasma_waves.values(), *self.trapped.values()]

    def new_volume(self, rows: int) -> Array:
        """Zeros, with this many rows in each of this rank's planes."""
        return self.device.zeros((self.parts.box.shape[0], rows, planes.pitch(self.parts.box)))

    def register(self, registry: Registry) -> None:
        for light in self.table.lights:
            registry.add(self.rings[light.name].stored(ring_name(light)))
        spans = {wave.name: wave.planes for wave in self.table.waves}
        spans |= {trapped_name(wave): wave.planes for wave in self.table.waves}
        for name, array in self.volumes.items():
            if name in self.plasma_waves and array.shape[1] > 2:
                # States mean nothing under another count of poles, so their name has the count.
                registry.add(
                    self._stored(
                        f"{name}_of_{array.shape[1] // 2}_poles", array[:, 2:], spans[name]
                    )
                )
                array = array[:, :2]
            registry.add(self._stored(name, array, spans.get(name)))

    def _stored(self, name: str, array: Array, span: tuple[int, int] | None) -> Stored:
        """The kernels' (z, row, pitch) as (z, row, y, x), for the planes of `span`."""
        box, grid, device = self.parts.box, self.optics.grid, self.device
        first, last = span or (0, grid.zones[2])
        low = box.start[0] - first

        def read(start: int, stop: int) -> np.ndarray:
            some = array[start - low : stop - low]
            return planes.unpadded(device.download(some), box)

        def write(start: int, rows: np.ndarray) -> None:
            some = planes.padded(rows, box)
            array[start - low : start - low + len(rows)] = device.upload(some)

        start, stop = (min(max(z - first, 0), last - first) for z in (box.start[0], box.stop[0]))
        own = Box((start, 0, *box.start[1:]), (stop, array.shape[1], *box.stop[1:]))
        shape = (last - first, array.shape[1], *grid.shape[1:])
        return Stored(name, shape, np.dtype(np.float32), own, read, write)
