"""The step resolves the spikes of a pulse."""

import numpy as np
import pytest
from support.cases import HE, plasma

import pyf3d as pf


def spikes(period, count):
    corners = ((0, 0), (0.05, 1), (0.3, 1), (0.35, 0))
    return [((n + share) * period, power) for n in range(count) for share, power in corners]


@pytest.mark.parametrize(
    "pulse", [spikes(0.64, 6), spikes(1.28, 3), lambda t: float(t < 3.8 and t % 1.28 < 0.4)]
)
def test_a_train_of_spikes_heats_each_plane_as_its_energy_says(pulse):
    """A steady beam would take a long step here, and four of those are 0.64 ps."""

    def heat(pulse):
        grid, light = pf.Grid((48, 50, 480), (16, 1, 60)), pf.Beam(0.351, 1e14, pulse=pulse)
        physics = [pf.Absorption(), pf.Hydro("energy")]
        sim = pf.Simulation(grid, pf.Plasma(0.05, 2, 2, "He"), [light], physics)
        sim.run(7.7)
        return sim.gather("Te").values.astype(float).mean(axis=(1, 2)) - 2

    times = np.linspace(0, 4, 40001)
    powers = list(map(pulse, times)) if callable(pulse) else np.interp(times, *np.transpose(pulse))
    smooth = heat([(0, 0), (2, 1), (4, 0)]) / 2  # for each ps at the peak
    np.testing.assert_allclose(heat(pulse), smooth * np.trapezoid(powers, times), rtol=0.05)


def test_a_step_that_is_too_long_for_a_pulses_spikes_is_warned_of():
    grid, light = pf.Grid((48, 50, 480), (1, 1, 60)), pf.Beam(0.351, 1e14, pulse=spikes(0.64, 6))
    with pytest.warns(pf.ModelWarning, match="spikes of about 0.2.*planes_per_step=1"):
        pf.Simulation(grid, plasma(HE), [light], planes_per_step=6).step(1)
