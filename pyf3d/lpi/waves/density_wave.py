"""An ion or Langmuir wave on this rank's planes."""

import numpy as np
from mpi4py import MPI

from pyf3d.lpi.backends.device import Array
from pyf3d.lpi.waves.moving import Moving
from pyf3d.lpi.waves.response import Response
from pyf3d.lpi.waves.ring import Ring
from pyf3d.native import core
from pyf3d.plasma import planes
from pyf3d.plasma.planes import HALO


class DensityWave(Moving):
    """Collective. `values` has the rows of N = dn/n, and then those of each pole's state but the
    first, which is what they leave of N. It moves with the flow and its group velocity.

    `light` is the ring of the light that the wave scatters into.
    """

    def __init__(self, response: Response, with_halos: Array, light: Ring) -> None:
        super().__init__(response, with_halos, light.parts, light.device)
        self._delay = light.device.upload(light.delay)

    def _crossing(self) -> tuple[float, float, float]:
        return self.response.rates.crossing

    def _across(self, axis: int) -> np.ndarray:
        return self.response.speed_across(axis)

    def _along_z(self) -> tuple[np.ndarray, tuple[Array, Array, Array]]:
        response, device = self.response, self.device
        speed, detuning = response.speed, response.table[:, core.DETUNING]
        self._leaves_below = device.upload((speed[0] < 0).astype(np.float32))
        self._leaves_above = device.upload((speed[-1] > 0).astype(np.float32))
        held = device.upload(detuning) if device.on_gpu else detuning
        return speed, (held, self._delay, response.live)

    def _fill_ends(self) -> None:
        """Beyond the box the wave is zero where it flows in, and level where it flows out."""
        if self._below == MPI.PROC_NULL:
            self._with_halos[:HALO] = self.values[0] * self._leaves_below
        if self._above == MPI.PROC_NULL:
            self._with_halos[-HALO:] = self.values[-1] * self._leaves_above

    def density(self) -> np.ndarray:
        """N on this rank's zones."""
        return planes.joined(self.device.download(self.values[:, :2]), self.parts.box)

    def assign(self, values: np.ndarray, where: np.ndarray | bool) -> None:
        """Not collective. Set N in these zones, and share it among the poles as a steady drive at
        the wave's peak would."""
        box, device, response = self.parts.box, self.device, self.response
        rates, residues = (response.shapes.view(np.complex64)[..., k] for k in (0, 1))
        shares = residues / rates
        shares /= shares.sum(axis=1, keepdims=True)
        shares[:, 0] = 1  # the first rows hold the whole
        shapes = response.medium.zones_of(response.table)[core.SHAPE].astype(np.intc)
        for pole in range(response.poles):
            rows = self.values[:, 2 * pole : 2 * pole + 2]
            state = planes.joined(device.download(rows), box)
            # On a large slab `*` would swap its operands, and round differently.
            np.copyto(state, np.multiply(values, shares[shapes, pole]), where=where)
            rows[response.planes] = device.upload(planes.split(state, box)[response.planes])
