"""How fast trapped particles leave the side of a speckle.

A speckle's width is f lambda for a phase plate, and the full width at half the intensity for a
Gaussian beam. For a quad, a file or a function, it follows from the spread of the light's angles.
"""

import math
from collections.abc import Sequence

import numpy as np

from pyf3d.lpi.beams.description import Beam
from pyf3d.lpi.beams.entrance import Entrance
from pyf3d.lpi.beams.profiles import Gaussian, PhasePlate, resolved_axes
from pyf3d.lpi.crossing.bundles import SPREAD

# Half of a Maxwellian has left a slab, or a cylinder, of width L after ln 2 / the rate,
# where the rate is this times sqrt(T / m) / L.
FROM_SLAB, FROM_CYLINDER = 1.02, 2.08
PER_SPREAD = math.pi / math.sqrt(3)  # f lambda, times the rms k along a side of a square aperture


def _spread(beam: Beam, half_width: float) -> float:
    """The rms k along x or y of a square aperture whose speckles are as wide as the beam's."""
    if isinstance(beam.profile, PhasePlate):
        return float(PER_SPREAD / (beam.profile.f_number * beam.wavelength))
    if isinstance(beam.profile, Gaussian):
        return float(PER_SPREAD / (beam.profile.waist * math.sqrt(2 * math.log(2))))
    return half_width / SPREAD


def openness(entrance: Entrance, beams: Sequence[Beam], numbers: Sequence[int]) -> float:
    """The rate of that loss over the particles' thermal speed, in 1/um, under those of the beams
    that have these numbers. Together they make finer speckles than each does alone."""
    apertures = entrance.apertures()
    own = np.mean([_spread(beams[n], apertures[n].get("half_width", 0.0)) ** 2 for n in numbers])
    apart = np.var([entrance.direction(n) for n in numbers], axis=0).max()
    is_plane = len(resolved_axes(entrance.optics.grid)) == 1
    return (FROM_SLAB if is_plane else FROM_CYLINDER) * math.sqrt(own + apart) / PER_SPREAD
