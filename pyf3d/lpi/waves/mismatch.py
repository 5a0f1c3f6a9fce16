"""Light that shares a plasma wave's frequency but not its wavenumber, as anti-Stokes light does,
and the second of two beams that share an ion wave."""

import math

import numpy as np

from pyf3d.lpi.optics import Optics
from pyf3d.lpi.waves.ring import positions
from pyf3d.lpi.waves.table import Beat, Carrier, Coupling
from pyf3d.native import core


def _early(optics: Optics, carrier: Carrier, block_planes: int) -> np.ndarray:
    """By how many steps a wave's ring brings it early to each plane."""
    slowness = carrier.frequency / optics.index(carrier) / block_planes
    places, way = positions(optics, carrier, block_planes), carrier.direction
    blocks = np.arange(len(slowness)) // block_planes
    met = np.clip(blocks if carrier.forward else len(places) - 2 - blocks, 0, len(places) - 1)
    return np.asarray(np.cumsum(slowness[::way])[::way] - places[met])


def mismatch_rows(coupling: Coupling, optics: Optics, block_planes: int) -> np.ndarray:
    """The `mismatch` of csrc/light/rows.h in every plane of the grid.

    The light that this coupling makes is as far from its envelope as that of the wave's first.
    Their rings round their delays differently, which the lag takes out.
    """
    own, pump = coupling.wave.carrier, coupling.pump.carrier
    excess = optics.beat_index(own) - optics.beat_index(Beat(pump, coupling.daughter.carrier))
    radians = excess * optics.wavenumber * optics.grid.spacing[2]
    rows = np.empty((len(radians), core.MISMATCH_ROWS), np.float32)
    # Zones would alias a larger mismatch, at which the light does next to nothing.
    rows[:, core.KEPT] = np.interp(abs(radians), core.FADE, [1, 0])
    rows[:, core.TURNS] = np.cumsum(radians) / (2 * math.pi) % 1
    first = own.upper if coupling.wave.opposite else own.lower
    rows[:, core.LAG] = _early(optics, first, block_planes) - _early(
        optics, coupling.made.carrier, block_planes
    )
    return rows
