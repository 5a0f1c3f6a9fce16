"""What the light leaves in the plasma, from the kernels' `deposits` to physical units."""

import math

import numpy as np

from pyf3d.lpi.optics import INTENSITY_SCALE
from pyf3d.lpi.waves.arrays import quanta_rows
from pyf3d.lpi.waves.state import Waves
from pyf3d.native import core
from pyf3d.plasma import planes
from pyf3d.plasma.constants import LIGHT_SPEED, relativistic_intensity
from pyf3d.plasma.medium import Medium

UM_PER_CM = 1e4


def convert(
    sums: np.ndarray, waves: Waves, medium: Medium, samples: int, per_watt: float = 1.0
) -> None:
    """Turn the sums of this many steps, in place, into the means of: sum |a|^2; the heat to the
    electrons and to the ions, in W/cm^3; and the force, in W/cm^3 per um/ps.

    `per_watt` scales all but the first. The heat is that in the plasma's own frame: what absorption
    and damping leave, less the work that the force does on the flow. An ion wave's quanta have the
    frequency of their own zone, since in a flow that varies the envelope's is far from that.
    """
    optics, box = waves.optics, medium.box
    to_heat = per_watt * INTENSITY_SCALE * UM_PER_CM / optics.grid.spacing[2] / samples
    scales = np.full((sums.shape[1], 1), to_heat, np.float32)
    scales[core.QUIVER] = INTENSITY_SCALE / relativistic_intensity(optics.wavelength) / samples
    pushes = {"uz": core.PUSH}
    if waves.table.is_tilted:
        pushes |= {"ux": core.PUSH_X, "uy": core.PUSH_Y}
    scales[list(pushes.values())] = to_heat / LIGHT_SPEED
    per_turn = np.float32(2 * math.pi / (waves.dt * optics.frequency))
    ion_waves = []
    for name, row in quanta_rows(waves.table).items():
        response = waves.plasma_waves[name].response
        beat = response.wave.carrier
        scales[row] *= response.wave.length
        k = np.empty((box.shape[0], 3, 1, 1), np.float32)  # along z, x and y, over c
        k[:, 0, 0, 0] = optics.beat_index(beat)[box.slices[0]] / LIGHT_SPEED
        k[:, 1:, 0, 0] = np.divide(beat.across, LIGHT_SPEED)
        ion_waves.append((row, response, k))
    for some in medium.slices():
        sums[some] *= scales
        rows = planes.unpadded(sums[some], box).swapaxes(0, 1)
        flows = [(push, medium.fields[name][some]) for name, push in pushes.items()]
        for push, flow in flows:
            rows[core.HEAT] -= rows[push] * flow
        for row, response, k in ion_waves:
            detuning = medium.zones_of(response.table[some])[core.DETUNING] * per_turn
            frequency = detuning + np.float32(response.wave.carrier.frequency)
            for axis, (push, flow) in enumerate(flows):
                rows[push] += rows[row] * k[some, axis]
                frequency = frequency - k[some, axis] * flow
            rows[row] *= frequency
            if row != core.ION_QUANTA:
                rows[core.ION_QUANTA] += rows[row]
