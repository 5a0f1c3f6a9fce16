"""The flow by itself, under a drive that the test writes."""

import numpy as np

import pyf3d as pf
from pyf3d.parallel.decomposition import Decomposition
from pyf3d.parallel.layout import Layout
from pyf3d.parallel.vectors import vector_variant
from pyf3d.parallel.world import MPI, World
from pyf3d.plasma import planes
from pyf3d.plasma.flow.solver import Flow
from pyf3d.plasma.medium import Medium

AMU = 931494.10372 / 299.792458**2  # keV ps^2 / um^2
HELIUM = 4.0026 * AMU
POTENTIAL = 510.99895 / 4  # keV at |a| = 1
SOUND = np.sqrt((2 * 2 + 5 / 3) / HELIUM)  # of the standard plasma, with isothermal electrons
ALONE = World(MPI.COMM_SELF)


def helium(**changes):
    return pf.Plasma(**{"ne": 0.1, "Te": 2, "Ti": 1, "ions": "He", "coulomb_log": 7, **changes})


def complex_frequency(samples, interval):
    """s of a signal that goes as the real part of exp(s t)."""
    fit = np.linalg.lstsq(np.stack([samples[1:-1], samples[:-2]], 1), samples[2:], rcond=None)[0]
    return np.log(np.roots([1, *-fit])[0]) / interval


class Rig:
    def __init__(self, grid, plasma, hydro, conduction=None, edges=None, world=ALONE, **options):
        parts = Decomposition(world, Layout(edges or tuple((0, n) for n in grid.shape)))
        self.grid, self.box, self.time = grid, parts.box, 0.0
        variant = options.get("variant") or vector_variant(world)
        threads = options.get("threads", 1)
        self.medium = Medium(plasma, grid, 0.351, parts.box, world, variant, threads)
        self.flow = Flow(hydro, conduction, self.medium, options.get("slanted", False))
        self.table = np.zeros((self.box.shape[0], 4, planes.pitch(self.box)), np.float32)
        self.drive = planes.unpadded(self.table, self.box).swapaxes(0, 1)
        z, y, x = self.box.slices
        self.z, self.y, self.x = np.ix_(grid.z[z], grid.y[y], grid.x[x])

    def run(self, duration, steps=1):
        for _ in range(steps):
            self.flow.advance(duration / steps, self.table, self.time)
            self.time += duration / steps
        return self

    def __getitem__(self, name):
        return np.broadcast_to(self.medium.fields[name], self.box.shape).astype(float)

    def edit(self, name, values):
        self.medium.fields[name][...] = values
        self.flow.adopt(name)
