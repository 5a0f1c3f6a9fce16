"""Short runs that between them use every kernel, on a grid of any shape."""

import os
from unittest import mock

import numpy as np

import pyf3d as pf
from pyf3d.native import core


def bumpy(x, y, z):
    return 0.1 + 1e-5 * z + 2e-3 * np.cos(x / 5) * np.cos(y / 7 + z / 40)


def gold(x, y, z):
    return 0.1 + 0.01 * np.cos(x / 4 + y / 6) + 1e-4 * z


def uniform(grid):
    plasma = pf.Plasma(0.1, 2, 1, "CH")
    return plasma, [pf.Beam(0.351, 2e15)], [pf.Absorption(), pf.SBS(), pf.SRS()]


def everything(grid):
    plasma = pf.Plasma(bumpy, 2, 1, "CH", flow=(0.5, -1, lambda x, y, z: 1e-3 * z - 0.04))
    beams = [
        pf.Beam(0.351, 2e15, profile=lambda x, y: 1 + 0.3 * np.cos(x / 2 + y / 3)),
        pf.Beam(0.351, 1e15, polarisation="y", detuning=1),
    ]
    physics = [pf.Absorption(langdon=True), pf.SBS(seed=1e-6, saturation=0.1, trapping=True)]
    physics += [pf.SRS(wavelength=0.553), pf.ForwardSRS(), pf.Hydro(), pf.HeatConduction()]
    return plasma, beams, physics


def walled_mixture(grid):
    plasma = pf.Plasma(bumpy, lambda x, y, z: 2 + bumpy(y, x, z), 1, {"He": 3, "Au": (gold, 40)})
    flow = pf.Hydro("energy", boundaries=("wall", "open", "wall"), hold_background=True)
    heat = pf.HeatConduction("nonlocal", flux_limit=0.06)
    return plasma, [pf.Beam(0.351, 1e15)], [pf.Absorption(), pf.SBS(), flow, heat]


def gentle(grid):
    plasma = pf.Plasma(lambda x, y, z: 0.1 + 1e-5 * (x + y + z), 2, 1, "He", flow=(1e-3, 0, 0.1))
    flow = pf.Hydro(boundaries=("wall", "periodic", "open"), hold_background=True)
    return plasma, [pf.Beam(0.351, 1e15, profile=lambda x, y: 1 + 0.3 * np.cos(x + y))], [flow]


def cut_off(grid):
    def cliff(x, y, z):
        return np.where(z > 0.7 * grid.size[2], 0.6, 0.1)

    physics = [pf.SBS(), pf.SRS(wavelength=0.553), pf.Hydro("adiabatic", boundaries="periodic")]
    return pf.Plasma(cliff, 2, 1, "He"), [pf.Beam(0.351, 1e15)], physics


def crossing(grid):
    beams = [
        pf.Beam(0.351, 1e15, angle=angle, detuning=detuning, polarisation="left")
        for angle, detuning in (((14, 0), 0), ((-12, 5), -3), ((2, 22), 2))
    ]
    physics = [pf.Absorption(), pf.CBET(saturation=0.05, trapping=True), pf.SBS(), pf.SRS(waves=1)]
    return pf.Plasma(bumpy, 2, 1, "CH", flow=(0.3, -0.2, 0.1)), beams, physics


DECKS = {
    deck.__name__: deck for deck in (uniform, everything, walled_mixture, gentle, cut_off, crossing)
}


def laser_run(deck, zones, planes, **options):
    nx, ny, nz = zones
    rim = 2.5 if deck == "walled_mixture" and all(n == 1 or n > 6 for n in (nx, ny)) else 0
    grid = pf.Grid((1.25 * nx, 1.25 * ny, 1.5 * nz), zones, rim=rim)
    sim = pf.Simulation(grid, *DECKS[deck](grid), planes_per_step=planes, **options)
    sim.step(nz // planes + 40)
    return sim


def mixing_run(zones, **options):
    def density(x, y, z):
        return 2 + np.tanh(2 * z - 1 + 0.1 * np.sin(2 * np.pi * x + 1) * np.cos(2 * np.pi * y + 2))

    settings = {"gravity": 1, "viscosity": 4e-3, "diffusivity": 2e-3, "filter": 0.5, **options}
    sim = pf.mixing.Simulation(pf.Grid((1, 1, 1), zones), density, **settings)
    sim.step(2)
    return sim


def fields_of(run, variant, **options):
    with mock.patch.dict(os.environ, PYF3D_VECTOR=variant):
        sim = run(**options)
    return {name: sim.state[name].values for name in sim.state}


def check_variants_and_threads_agree(run, tolerance, threads=3):
    """`run(threads=...)` gives a simulation. Variants differ by rounding, threads not at all."""
    reference = fields_of(run, "baseline", threads=1)
    for variant in core.variants():
        alone = reference if variant == "baseline" else fields_of(run, variant, threads=1)
        shared = fields_of(run, variant, threads=threads)
        for name, expected in reference.items():
            assert np.isfinite(alone[name]).all(), (variant, name)
            assert np.array_equal(alone[name], shared[name]), (variant, name)
            speeds = [reference[each] for each in ("ux", "uy", "uz")]
            alike = speeds if name in ("ux", "uy", "uz") else [expected]
            scale = max(np.abs(values).max(initial=0) for values in alike)
            error = np.abs(alone[name] - expected).max(initial=0)
            assert error <= tolerance * scale, (variant, name, error / scale)
