"""The particles that a plasma wave has trapped, as csrc/light/trapping.h describes them.

Trapping changes epsilon, while the poles stand for K. Let D be the damping that the poles give N,
D_s be D less the lost share of its Landau part, and delta the fall in frequency that the trapped
particles' Re chi alone gives. The wave's fall in frequency and its damping are then

    Delta = delta + B (D^2 - D_s^2),   D' = D_s (1 + B^2 D_s^2) / ((1 - B Delta)^2 + B^2 D^2).

B is 1 / strength - 1 / (2 w_r) for a Langmuir wave, and has chi_e^2 / (1 + chi_e) in place of the
first 1 for an ion wave. The noise falls with the damping, and so stays thermal. In a mixture, each
property of the ions is a mean weighted by their Landau damping.

A coarse step hands back too little. At k lambda_De = 0.45, a driven wave's absorption is up to 27%
off with nu dt = 0.35, and 44% with 0.7.
"""

import numpy as np

from pyf3d.lpi.backends.device import Array
from pyf3d.lpi.waves.moving import Moving
from pyf3d.native import core
from pyf3d.plasma import planes

PER_BOUNCE = 1.96 / (2 * np.pi)  # the bounce number, over b / nu_d


def _rates(rows: np.ndarray, root: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """b and nu_d, from the rows of `trapping` and sqrt|N|."""
    root = np.maximum(root, 1e-5)
    return rows[core.BOUNCE] * root, rows[core.ESCAPE] + rows[core.DIFFUSION] / root**2


def bounce_number(rows: np.ndarray, size: np.ndarray) -> np.ndarray:
    """How often a trapped particle goes round before it is replaced: w_b / (2 pi nu_d)."""
    bounce, loss = _rates(rows, np.sqrt(size))
    return PER_BOUNCE * bounce / (loss + 1e-30)


def slope_left(rows: np.ndarray, size: np.ndarray, held: np.ndarray | None = None) -> np.ndarray:
    """The share of the distribution's slope that a wave of this |N| leaves in the next step, if
    its particles have followed it up to W = `held`; or else once it is steady."""
    root = np.sqrt(size)
    held = root if held is None else np.maximum(held, 0)
    widest = np.maximum(np.maximum(root, held), 1e-5)
    bounce, loss = _rates(rows, widest)
    rate = 1.5 * rows[core.BOUNCE] * root + loss / 4
    followed = np.maximum((held + rate * root) / (1 + rate), held) / widest
    return np.asarray(
        1 - followed**8 * bounce**3 / ((loss + bounce) * (loss**2 + bounce**2) + 1e-36)
    )


def damping_left(rows: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """The share of the wave's damping, with what is not Landau's."""
    return np.asarray(slope + (1 - slope) * rows[core.LASTING])


class TrappedParticles(Moving):
    """Collective. `values` has one row, W, which moves with the flow and the wave's phase velocity.
    The particles that flow into the box hold nothing."""

    def _crossing(self) -> tuple[float, float, float]:
        return self.response.phase_crossing

    def _across(self, axis: int) -> np.ndarray:
        return self.response.phase_speed_across(axis)

    def _along_z(self) -> tuple[np.ndarray, tuple[Array, Array, Array]]:
        assert self.response.phase_speed is not None
        return self.response.phase_speed[:, 0], (None, None, self.response.live)

    def held(self, some: slice) -> np.ndarray:
        """W in these of the rank's planes."""
        return planes.unpadded(self.device.download(self.values[some, 0]), self.parts.box)

    def slope(self, density: np.ndarray) -> np.ndarray:
        """On this rank's zones, where the wave is `density`."""
        response, found = self.response, np.empty(density.shape, np.float32)
        for some in response.medium.slices():
            rows = response.trapping_rows(some)
            found[some] = slope_left(rows, abs(density[some]).astype(float), self.held(some))
        return found
