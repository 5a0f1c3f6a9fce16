"""The standard case of the physics tests, and ways to measure it."""

import re

import numpy as np

import pyf3d as pf

CH, HE = {"C": 1, "H": 1}, {"He": 1}
WAVELENGTH = 0.351
DEVICE = "cpu"


def plasma(ions=CH, **changes):
    textbook = {"coulomb_log": 7, "relativistic": False}
    return pf.Plasma(**{"ne": 0.1, "Te": 2.0, "Ti": 1.0, **textbook, **changes}, ions=ions)


def beam(intensity=1e15, **more):
    return pf.Beam(WAVELENGTH, intensity=intensity, **more)


def line(length, zones):
    return pf.Grid(size=(100, 100, length), zones=(1, 1, zones))


def simulation(grid, physics=(), medium=None, laser=None, **options):
    options.setdefault("device", DEVICE)
    return pf.Simulation(
        grid=grid, plasma=medium or plasma(), beams=[laser or beam()], physics=physics, **options
    )


def last(sim, name):
    return float(sim.history[name][-1])


def mean_after(sim, name, time):
    """Over time, and not over steps, which may have been shortened."""
    times, values = sim.history["time"].values, sim.history[name].values
    return float(np.average(values, weights=np.diff(times, prepend=0) * (times >= time)))


def seeded_gain(sim, process, seed, until):
    sim.run(until=until)
    return np.log(last(sim, f"{process}_reflectivity") / seed)


def departure(found, expected):
    """The L2 norm of the difference, relative to that of `expected`."""
    found, expected = (np.asarray(values).astype(complex) for values in (found, expected))
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def envelopes(sim, process="srs"):
    """The wavelengths of a process's envelopes, in um."""
    names = [name for name in sim.state if re.fullmatch(rf"{process}\d+", name)] or [process]
    return [sim.state[name].attrs["wavelength"] for name in names]


def peak_at(sim, process="srs", **where):
    return float(sim.gain_spectrum(process, **where).idxmax())


def srs_ramp(physics=None, length=300, zones=200, intensity=1e15, **options):
    medium = plasma(HE, Te=2.5, ne=lambda x, y, z: 0.09 + 0.06 * z / length)
    return simulation(
        line(length, zones), physics or [pf.SRS()], medium, beam(intensity), **options
    )


def plasma_wave(kind, frequency, forward=False, **options):
    """The row of a wave that scatters the laser to this share of its frequency."""
    from pyf3d.lpi.waves.table import Beat, Carrier, PlasmaWave

    scattered = Carrier(WAVELENGTH / frequency, frequency, 1 if forward else -1)
    return PlasmaWave("wave", kind, Beat(Carrier(WAVELENGTH, 1.0, 1), scattered), 0, **options)
