"""The frequency shift that a plasma wave's coefficients give trapped particles, against theory."""

import math

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.special import ellipe, ellipk, wofz
from support.cases import plasma_wave

import pyf3d as pf
from pyf3d.lpi.linear.gain import GainLine
from pyf3d.lpi.optics import Optics, index
from pyf3d.lpi.waves.response import Response
from pyf3d.native import core
from pyf3d.parallel.box import Box
from pyf3d.parallel.world import job_world
from pyf3d.plasma.constants import ELECTRON_MASS_AMU, ELECTRON_REST_ENERGY, LIGHT_SPEED
from pyf3d.plasma.medium import Medium

DT = 0.001


@pytest.fixture(autouse=True)
def sharp_ends(monkeypatch):
    """The one zone here stands for the middle of a plasma."""
    monkeypatch.setattr("pyf3d.lpi.waves.response.quieten_ends", lambda *_: None)


def resonant_response(plasma, wave):
    """With the envelope on the peak of the gain. Also the wave's pole and its k lambda_De."""
    grid = pf.Grid((1, 1, 1), (1, 1, 1))
    medium = Medium(plasma, grid, 0.351, Box.whole(grid.shape), job_world())
    optics, at = Optics(grid, 0.351, medium.plane_means()), medium.lineout(0, 0)
    frequencies, gains = GainLine(medium, at, wave, 1, False).spectrum(301)
    on_peak = plasma_wave(wave, frequencies[gains.argmax()], trapping=True)
    response = Response(medium, optics, on_peak, 1.0)
    response.set_step(DT)
    k = optics.wavenumber * (index(1, at.ne) + index(response.wave.carrier.lower.frequency, at.ne))
    kve = k * LIGHT_SPEED * np.sqrt(at.Te / ELECTRON_REST_ENERGY)
    rows, damping = response.trapping[0], response.table[0, core.DAMPING]
    landau = damping * (1 - rows[core.LASTING])
    shift = (rows[core.RAISING] - rows[core.LOWERING] * landau) / DT
    return shift, medium.resonance(wave, k, at).frequency, kve, optics.frequency * np.sqrt(at.ne)


def trapping_coefficient(sudden):
    """Dewar's alpha, from the orbits of energy W in the potential -cos(x), once they have mixed.

    The curved part of the distribution is u^2 / 2. A wave that rises suddenly leaves its mean on
    each orbit, and one that rises slowly keeps each orbit's action.
    """

    def bunching(W):
        m = (W + 1) / 2
        K, E = ellipk(min(m, 1 / m)), ellipe(min(m, 1 / m))
        if m < 1:
            period, cosine, speed = 4 * K, 2 * E / K - 1, 4 / math.pi * (E - (1 - m) * K)
        else:
            period, cosine, speed = (
                4 * K / m**0.5,
                1 - 2 * m * (1 - E / K),
                4 / math.pi * E * m**0.5,
            )
        return period / (2 * math.pi) * cosine * (W + cosine if sudden else speed**2 / 2)

    total = sum(quad(bunching, *span)[0] for span in [(-1, 1), (1, 10), (10, 1000)])
    return 2 * total + math.sqrt(2000)  # less the linear response of the same orbits


def test_trapped_electrons_lower_a_langmuir_waves_frequency():
    """Morales and O'Neil: -alpha sqrt(e phi / m) (wp / k)^2 f'' / (d epsilon / dw)."""
    shift, w, kve, wp = resonant_response(
        pf.Plasma(0.13, 2, 1, "H", relativistic=False), "langmuir"
    )
    debye, v = kve / wp, w / kve
    curvature = (v**2 - 1) * np.exp(-(v**2) / 2) / math.sqrt(2 * math.pi)
    zeta = v / math.sqrt(2)
    z = 1j * math.sqrt(math.pi) * wofz(zeta)
    slope = (z - 2 * zeta * (1 + zeta * z)).real * zeta / w / debye**2
    alpha = trapping_coefficient(sudden=True)
    assert shift == pytest.approx(-alpha * curvature / debye**3 / slope, rel=0.03)


@pytest.mark.parametrize(("ions", "Ti"), [("He", 0.04), ("He", 0.25), ("DT", 0.12)])
def test_the_trapping_shift_of_a_weakly_damped_ion_wave(ions, Ti):
    """Berger et al.: adiabatic electrons and sudden ions, with the slope of the real epsilon."""
    plasma = pf.Plasma(0.1, 2, Ti, ions)
    shift, w, kve, wp = resonant_response(plasma, "ion")
    electrons = sum(s.share * s.charge for s in plasma.ions)
    adiabatic, sudden = trapping_coefficient(False), trapping_coefficient(True)
    assert (adiabatic, sudden) == pytest.approx((1.089, 1.645), abs=1e-3)
    species = [(1, 1, 1, 1, adiabatic)] + [
        (s.share / electrons, s.charge, s.mass / ELECTRON_MASS_AMU, Ti / 2, sudden)
        for s in plasma.ions
    ]
    trapped = slope = 0
    for density, charge, mass, temperature, alpha in species:
        v = w / kve * math.sqrt(mass / temperature)
        screening, zeta = density * charge**2 / temperature * (wp / kve) ** 2, v / math.sqrt(2)
        z = 1j * math.sqrt(math.pi) * wofz(zeta)
        slope += screening * (z - 2 * zeta * (1 + zeta * z)).real * zeta / w
        curvature = (v**2 - 1) * np.exp(-(v**2) / 2) / math.sqrt(2 * math.pi)
        trapped += alpha * screening * math.sqrt(charge / temperature) * curvature
    assert shift == pytest.approx(-trapped / slope, rel=0.05)


def test_trapped_electrons_raise_an_ion_waves_frequency_and_trapped_ions_lower_it():
    """Berger et al. find that the electrons win from about Z Te / Ti = 10."""
    cold, warm = (
        resonant_response(pf.Plasma(0.1, 2, Ti, "He"), "ion")[0] for Ti in (4 / 12, 4 / 8)
    )
    assert cold > 0 > warm
