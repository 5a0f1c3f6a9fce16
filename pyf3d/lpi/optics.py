"""Light in the reference plasma: wavenumbers, group speeds and free propagation.

Frequencies here are shares of the laser's, and densities shares of its critical density.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pyf3d.driver.grid import Grid
from pyf3d.lpi.waves.table import Beat, Carrier
from pyf3d.native import core
from pyf3d.plasma.constants import CM2_PER_UM2, LIGHT_SPEED, angular_frequency

# The kernels carry b with flux = INTENSITY_SCALE * frequency * |b|^2, in W/cm^2.
INTENSITY_SCALE = 1e15
SLOWEST = 0.2  # of c: the floor on group speeds, which is PF_SLOWEST of csrc/light/rows.h
# Of the laser's frequency. An envelope gives all its light one wavenumber, and so carries none that
# is further than this from its centre.
WIDEST_BAND = 0.1


def index(frequency: float | np.ndarray, density: np.ndarray) -> np.ndarray:
    """k c / w_0 of a light wave."""
    return np.sqrt(np.maximum(frequency**2 - density, (SLOWEST * frequency) ** 2))


def added_squares(kx: np.ndarray, ky: np.ndarray, tilt: Sequence[float]) -> np.ndarray:
    """What these modes add to the kx^2 + ky^2 of a carrier with this tilt, all in rad/um."""
    return np.asarray(kx * (kx + 2 * tilt[0]) + ky * (ky + 2 * tilt[1]))


def squared_wavenumbers(grid: Grid, tilt: Sequence[float] = (0, 0)) -> np.ndarray:
    """`added_squares` for each mode of a plane, in FFT order."""
    kx, ky = (2 * math.pi * np.fft.fftfreq(grid.zones[a], grid.spacing[a]) for a in (0, 1))
    return added_squares(kx, ky[:, None], tilt)


@dataclass(frozen=True)
class Optics:
    grid: Grid
    wavelength: float  # the laser envelope's, um
    reference: np.ndarray  # n_ref of every plane of the grid

    @property
    def frequency(self) -> float:
        """w_0 in rad/ps."""
        return angular_frequency(self.wavelength)

    @property
    def wavenumber(self) -> float:
        """w_0 / c in rad/um."""
        return 2 * math.pi / self.wavelength

    @property
    def watts(self) -> float:
        """The power that one zone carries at the laser's frequency and |b| = 1."""
        return INTENSITY_SCALE * self.grid.spacing[0] * self.grid.spacing[1] * CM2_PER_UM2

    def step_length(self, block_planes: int) -> float:
        """In ps."""
        return block_planes * self.grid.spacing[2] / LIGHT_SPEED

    def tilt(self, carrier: Carrier) -> tuple[float, float]:
        """Its kx and ky in rad/um."""
        return self.wavenumber * carrier.kx, self.wavenumber * carrier.ky

    def reach(self, carrier: Carrier) -> int:
        """How many planes lie before the first one whose mean density cuts this wave off."""
        blocked = np.flatnonzero(self.reference >= carrier.turning_density)
        return int(blocked[0]) if blocked.size else len(self.reference)

    def index(self, carrier: Carrier) -> np.ndarray:
        """|kz| c / w_0 of a light wave in each plane."""
        floor = (SLOWEST * carrier.frequency) ** 2
        return np.sqrt(np.maximum(carrier.turning_density - self.reference, floor))

    def beat_index(self, beat: Beat) -> np.ndarray:
        """kz c / w_0 of a plasma wave in each plane, with its sign."""
        upper, lower = beat.upper, beat.lower
        return upper.direction * self.index(upper) - lower.direction * self.index(lower)

    def path(self, carrier: Carrier) -> np.ndarray:
        """Per plane, the rows of a wave's `path` in csrc/light/rows.h.

        Light meets the plasma at zone centres, so it diffracts from one centre to the next, and
        for half a zone between the entrance and the first. The opacity is for the laser's
        Coulomb logarithm.
        """
        dz, own = self.grid.spacing[2], self.index(carrier)
        before = np.concatenate([own[:1], own[:-1]])
        path = np.empty((len(own), core.PATH_ROWS))
        path[:, core.REFRACTION] = -dz / (2 * own * self.wavelength)
        path[:, core.OPACITY] = dz / (2 * LIGHT_SPEED * carrier.frequency * own)
        path[:, core.SWELLING] = 1 / own
        path[:, core.WAVENUMBER] = self.wavenumber * 2 * own * before / (own + before)
        path[:, core.DISTANCE] = dz
        path[0, core.DISTANCE] = dz / 2
        return path
