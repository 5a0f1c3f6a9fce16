"""The slow step, under which the light is sub-cycled: flow and conduction.

During an interval the light sees the plasma of that interval's middle: its fields, each moved on as
csrc/flow/fluid.h says. The mixture is that of the interval's start. So the exchange between beams
that beat at W rad/ps has an error of order (W interval)^2.
"""

from typing import Any

import numpy as np

from pyf3d.lpi import deposits
from pyf3d.lpi.backends.device import Array
from pyf3d.lpi.beams.entrance import Entrance
from pyf3d.lpi.waves.arrays import shared_deposit_rows
from pyf3d.lpi.waves.state import Waves
from pyf3d.native import core
from pyf3d.plasma.flow.solver import Flow
from pyf3d.plasma.medium import ACROSS, STATE, Medium

KEV_PER_PS = 1.602176634e-4  # in W
# Where that follows the beams' beats and their pulses, the light is sampled once in so many planes;
# and in at most every other step, if that leaves so many samples in an interval.
PLANES_BETWEEN_SAMPLES, ENOUGH_SAMPLES = 4, 4


class Evolution:
    """Collective. Averages the light over `interval` steps, then advances the plasma under it."""

    def __init__(self, waves: Waves, medium: Medium, flow: Flow, interval: int) -> None:
        self._waves, self._medium, self._flow = waves, medium, flow
        self.interval = interval
        self._sums = waves.volumes["deposits"]
        self._samples = 0

    def sample(self, step: int, entrance: Entrance) -> Array | None:
        """Where this step adds its deposits, if it is one of those that are averaged."""
        stride = PLANES_BETWEEN_SAMPLES // self._waves.block_planes
        if self.interval >= 2 * ENOUGH_SAMPLES:
            stride = max(stride, 2)
        if stride > 1 and self.interval % stride == 0:
            slow = max(2 * entrance.band, entrance.pace) * self._waves.dt * stride < 1
            window, place = divmod(step, stride)
            if slow and place != (stride - window % 2) // 2:  # either side of its middle in turn
                return None
        self._samples += 1
        return self._sums

    def advance(self, step: int, light_table: np.ndarray) -> None:
        """Bring the plasma up to this step of the light, and show the light that of half an
        interval later. The collisions in `light_table` and the plasma waves' tables serve as
        scratch, so they must then be filled again."""
        drive, dt = self._waves.device.download(self._sums), self._waves.dt
        per_watt = 1 / (KEV_PER_PS * self._medium.critical)
        deposits.convert(drive, self._waves, self._medium, max(self._samples, 1), per_watt)
        spare = [self._medium.zones_of(light_table)[core.COLLISIONS]]
        for wave in self._waves.plasma_waves.values():
            if not wave.response.wave.planes:
                spare.extend(self._medium.zones_of(wave.response.table))
        table = self._waves.table
        seen: tuple[str, ...] = STATE if table.waves else ("ne", "Te")
        if any(any(wave.carrier.across) for wave in table.waves):
            seen += ACROSS
        with self._flow.leading(seen, spare):
            start = (step - self.interval) * dt
            self._flow.advance(self.interval * dt, drive[:, : shared_deposit_rows(table)], start)
        self._sums[...] = 0
        self._samples = 0

    def save_state(self) -> dict[str, Any]:
        return {"samples": self._samples}

    def restore_state(self, state: dict[str, Any]) -> None:
        self._samples = state["samples"]
