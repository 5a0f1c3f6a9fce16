"""One plasma wave under a steady beat of light: in pyf3d, and in the Vlasov solver."""

import math

import numpy as np
from scipy.constants import c, physical_constants
from scipy.optimize import brentq
from support.cases import WAVELENGTH, beam, line, plasma, simulation
from support.trapping import vlasov

import pyf3d as pf

C, REST_ENERGY = c * 1e-6, 510.999  # um/ps and keV
LASER = 2 * math.pi * C / WAVELENGTH
WP = LASER * math.sqrt(0.1)
PER_AMU = 1 / physical_constants["electron mass in u"][0]
ELEMENTS = {"H": (1, 1.008), "He": (2, 4.0026), "C": (6, 12.011)}
ADIABATIC = 1.089 / math.sqrt(2 * math.pi)  # tests/kernels/test_trapping_shift.py derives it


def wavenumber(frequency):
    return np.sqrt(frequency**2 - WP**2) / C


def quiver(intensity, frequency):
    """|a| of light in the plasma."""
    return np.sqrt(
        intensity * WAVELENGTH**2 / 1.368e18 * LASER**2 / (frequency * wavenumber(frequency) * C)
    )


class DrivenWave:
    """At 0.1 nc, without collisions. Without `ions`, it is a Langmuir wave."""

    def __init__(self, Te, Ti=1.0, ions=None):
        self.Te, self.Ti, self.ions = Te, Ti, ions
        beats = np.linspace(2, 40, 8001) if ions else np.linspace(WP, 1.6 * WP, 40001)
        gains = self.response(beats, 1 / self.epsilon(beats)).imag
        self.peak = beats[gains.argmax()]
        self.width = np.ptp(beats[gains > gains.max() / 2]) / 2

    @classmethod
    def langmuir(cls, k_debye):
        return cls(brentq(lambda Te: cls(Te).k_debye - k_debye, 1, 6, xtol=1e-3))

    @property
    def k_debye(self):
        return self.species(self.peak)[0].screening ** -0.5

    def k(self, beat):
        return wavenumber(LASER) + wavenumber(LASER - beat)

    def species(self, beat):
        """The electrons, and then the ions."""
        speed = self.k(beat) * C * math.sqrt(self.Te / REST_ENERGY)
        found = [vlasov.Species((WP / speed) ** 2, speed)]
        charges = sum(ELEMENTS[symbol][0] for symbol in self.ions or ())
        for charge, mass in (ELEMENTS[symbol] for symbol in self.ions or ()):
            depth, slower = (
                charge * self.Te / self.Ti,
                math.sqrt(self.Ti / self.Te / mass / PER_AMU),
            )
            found.append(
                vlasov.Species(found[0].screening * depth * charge / charges, speed * slower, depth)
            )
        return found

    def epsilon(self, beat):
        return 1 + sum(each.chi(beat) for each in self.species(beat))

    def response(self, beat, inverse):
        """K, from 1 / epsilon."""
        electrons = self.species(beat)[0].chi(beat)
        return electrons * (1 - electrons * inverse) if self.ions else 1 - inverse

    def screened(self, beat):
        """What the particles would feel, over a_0 a_1, if epsilon were 1."""
        return (
            REST_ENERGY / (2 * self.Te) * abs(self.species(beat)[0].chi(beat) if self.ions else 1)
        )

    def bounce(self, beat, beating):
        """w_b of the lightest trapped particles under this a_0 a_1, if the response were linear."""
        trapped = self.species(beat)[1:] if self.ions else self.species(beat)
        potential = beating * self.screened(beat) / abs(self.epsilon(beat))
        return max(each.speed * math.sqrt(each.depth * potential) for each in trapped)

    def in_vlasov(self, beat, beating, detrapping):
        """The steady Im K. An ion wave's electrons are too quick to follow, so they are linear but
        for their adiabatic shift."""
        electrons, *ions = self.species(beat)

        def background(size):
            trapped = ADIABATIC * electrons.screening * math.sqrt(size)
            return 1 + (electrons.chi(beat) - trapped if ions else 0j)

        duration = max(8 / detrapping, 14 / self.width)
        drive, points = beating * self.screened(beat), (16, 384)
        _, inverse = vlasov.driven(
            ions or [electrons], background, beat, drive, duration, detrapping, points=points
        )
        return self.response(beat, inverse[-len(inverse) // 3 :].mean()).imag

    def in_pyf3d(self, beat, beating, detrapping):
        """The steady Im K far from where the particles flow in, and a_0 a_1 there."""
        light = LASER - beat
        intensity = beating / (quiver(1, LASER) * quiver(1, light))
        zones = max(64, round(40 * self.width / (0.1 * C)))  # so that nu dt is at most 0.1
        kind, grid = (pf.SBS, line(12, 32)) if self.ions else (pf.SRS, line(40, zones))
        options = {"noise": False, "trapping": True, "detrapping": detrapping}
        medium = plasma(
            dict.fromkeys(self.ions or ["C"], 1), Te=self.Te, Ti=self.Ti, coulomb_log=1e-3
        )
        physics = [kind(1, WAVELENGTH * LASER / light, **options)]
        sim = simulation(
            grid, physics, medium, beam(intensity), planes_per_step=16 if self.ions else 1
        )
        sim.run(until=0.3 + max(8 / detrapping, 14 / self.width))
        name = "sbs" if self.ions else "srs"
        pump, seed = (sim.gather(f"{n}_intensity").values.ravel()[-8:-1] for n in ("laser", name))
        rate = math.log(seed[0] / seed[-1]) / (6 * grid.spacing[2])
        a0, a1 = quiver(pump[3], LASER), quiver(seed[3], light)
        return 4 * wavenumber(light) * rate / (self.k(beat) * a0) ** 2, a0 * a1

    def absorbed(self, offset, bounces, detrapping):
        """pyf3d's absorbed power and the Vlasov solver's, over the linear one. The beat is `offset`
        half widths above the peak, and would give a linear response this bounce number."""
        beat = self.peak + offset * self.width
        beating = (2 * math.pi * bounces * detrapping / self.bounce(beat, 1)) ** 2
        found, beating = self.in_pyf3d(beat, beating, detrapping)
        linear = self.response(beat, 1 / self.epsilon(beat)).imag
        return found / linear, self.in_vlasov(beat, float(beating), detrapping) / linear
