"""Where the beams of two envelopes overlap, and whether their beat can resonate."""

import functools
import math
from collections.abc import Sequence
from itertools import product

import numpy as np

from pyf3d.lpi.beams.aim import profile_of
from pyf3d.lpi.beams.description import Beam
from pyf3d.lpi.beams.entrance import Entrance, frequency_offset
from pyf3d.lpi.beams.modulation import band
from pyf3d.lpi.beams.profiles import resolved_axes
from pyf3d.lpi.optics import index
from pyf3d.plasma.composition import mixture
from pyf3d.plasma.constants import ELECTRON_MASS_AMU, ELECTRON_REST_ENERGY, LIGHT_SPEED
from pyf3d.plasma.medium import Medium

RADII = 2.0  # beams meet while their axes are within this many times the sum of their radii
BENDING = 0.05  # and this share of z more, since the plasma may bend them and spread them
FAR = 5.0  # of the fastest ion wave's frequency: a beat beyond it trades nothing


def _meets(entrance: Entrance, beams: Sequence[Beam], one: int, other: int) -> np.ndarray:
    """In each plane."""
    grid = entrance.optics.grid
    found = np.ones(grid.zones[2], bool)
    for axis in resolved_axes(grid):
        room = BENDING * grid.z
        for number in (one, other):
            beam = beams[number]
            profile = profile_of(beam)
            stretch = 1 / np.linalg.det(entrance.aims[number].squeeze)
            ends = [
                profile._reach(axis, z - profile._focus(), beam.wavelength)
                for z in (0, grid.size[2])
            ]
            room = room + RADII * stretch**2 * max(math.inf if end is None else end for end in ends)
        gap = entrance.axis_of(one)[axis] - entrance.axis_of(other)[axis]
        if not grid.rim:
            gap = (gap + grid.size[axis] / 2) % grid.size[axis] - grid.size[axis] / 2
        found &= abs(gap) < room
    return found


def meeting_planes(
    entrance: Entrance, beams: Sequence[Beam], one: int, other: int
) -> tuple[int, int] | None:
    """The first and the stop of the planes in which the beams of these two envelopes may meet."""
    pairs = product(entrance.bundles[one].beams, entrance.bundles[other].beams)
    planes = np.flatnonzero(np.any([_meets(entrance, beams, *pair) for pair in pairs], axis=0))
    return (int(planes[0]), int(planes[-1]) + 1) if planes.size else None


def _beats(entrance: Entrance, beams: Sequence[Beam], one: int, other: int) -> np.ndarray:
    """For each beam of one envelope with each of the other, in rad/ps: how far apart their
    frequencies are, and the sum of their bands."""
    wavelength, found = entrance.optics.wavelength, []
    for pair in product(entrance.bundles[one].beams, entrance.bundles[other].beams):
        first, second = (beams[number] for number in pair)
        apart = frequency_offset(first, wavelength) - frequency_offset(second, wavelength)
        found.append((abs(apart), band(first, 0.0) + band(second, 0.0)))
    return np.transpose(found)


def widest_beat(entrance: Entrance, beams: Sequence[Beam], one: int, other: int) -> float:
    """The highest frequency of a beat between the beams of two envelopes, in rad/ps."""
    return float(_beats(entrance, beams, one, other).sum(axis=0).max())


def least_phase_speed(entrance: Entrance, beams: Sequence[Beam], one: int, other: int) -> float:
    """Of any beat between the beams of two envelopes, in um/ps."""
    optics, (apart, bands) = entrance.optics, _beats(entrance, beams, one, other)
    tilts = np.array([entrance.tilts[one], entrance.tilts[other]])
    along = index(1.0, optics.reference + (tilts**2).sum(axis=1)[:, None])
    k = np.hypot(np.linalg.norm(tilts[0] - tilts[1]), along[0] - along[1]).max()
    return max(float((apart - bands).min()), 0.0) / max(float(k) * optics.wavenumber, 1e-9)


def _sound(medium: Medium, some: slice) -> np.ndarray:
    """Its speed in um/ps, in these of the box's planes."""
    fields, ions = medium.fields, mixture(medium.plasma.ions, medium.fields, some)
    energy = ions.mean_charge * fields["Te"][some] + 5 / 3 * fields["Ti"][some]
    squared = energy / ions.mean_mass * (ELECTRON_MASS_AMU / ELECTRON_REST_ENERGY)
    return np.asarray(LIGHT_SPEED * np.sqrt(squared))


def fastest_sound(medium: Medium, flows: Sequence[str]) -> float:
    """Collective. The speed of ion waves in um/ps, with these components of the flow."""
    fastest = 0.0
    for some in medium.slices():
        flow = functools.reduce(np.hypot, (medium.fields[name][some] for name in flows))
        fastest = max(fastest, (_sound(medium, some) + flow).max())
    return medium.world.maximum(fastest)


def mach_along_z(medium: Medium) -> float:
    """Collective. The largest Mach number of the flow along z."""
    own = (abs(medium.fields["uz"][some]) / _sound(medium, some) for some in medium.slices())
    return medium.world.maximum(max(each.max() for each in own))
