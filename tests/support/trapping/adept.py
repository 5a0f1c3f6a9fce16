"""SRS in 12 um at 0.1 nc, as the 1D Vlasov solver of ADEPT finds it. See docs/validation.md."""

import math

import numpy as np
from support.cases import beam, line, plasma, simulation

import pyf3d as pf

# A weak seed at 3 keV: the gain per mm, by its wavelength in nm.
SRS_INTENSITY = 2.028e15
SRS_GAINS = {
    587.72: 9.4,
    583.17: 17.0,
    578.69: 28.1,
    574.28: 36.7,
    569.94: 34.6,
    565.66: 25.6,
    561.45: 18.2,
    557.29: 13.7,
}
KROOK = 15  # 1/ps
STEADY = (0.42, 0.54)  # ps after the seed arrives
# Te, the intensity and the seed's wavelength; and by the seed, its steady gain over a weak one's.
STRONG_SEEDS = [
    (3, 2.045e15, 573.41, {1e-4: 1.05, 1e-3: 1.28, 1e-2: 1.01}),
    (3, 2.045e15, 568.22, {1e-3: 1.48}),
    (2.5, 1.023e15, 563.63, {1e-4: 1.03, 1e-3: 1.18}),
]


def collision_rate(Te, zstar, logarithm):
    return 2.91e-18 * zstar * 9.05e20 * logarithm / (1e3 * Te) ** 1.5


def srs_gain(Te, intensity, krook, seed, nanometres, between, trapping=True):
    """Over 6 um, from 4 um past the entrance. Collisions stand for the damping of the wave that
    the other code's Krook term gives."""
    medium = plasma({"Ar": 1}, Te=Te, coulomb_log=max(krook / collision_rate(Te, 18, 1), 1e-3))
    srs = pf.SRS(seed, nanometres / 1e3, noise=False, trapping=trapping, detrapping=krook)
    sim, gains = simulation(line(11.6, 116), [srs], medium, beam(intensity), planes_per_step=1), []
    for time in np.linspace(*between, 13):
        sim.run(until=0.04 + time)
        light = sim.gather("srs_intensity").values.ravel()
        gains.append(math.log(light[38] / light[98]))
    return np.trapezoid(gains)
