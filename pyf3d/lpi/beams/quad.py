"""Four beams that share a focal spot, as at the National Ignition Facility."""

import dataclasses
import math
from typing import Any

from pyf3d import units
from pyf3d.description import checked_keywords
from pyf3d.errors import InputError
from pyf3d.lpi.beams.description import Beam
from pyf3d.lpi.beams.polarisation import jones, orthogonal
from pyf3d.lpi.beams.profiles import PhasePlate

CORNERS = ((-1, -1), (1, -1), (-1, 1), (1, 1))


@checked_keywords
def quad(
    beam: Beam,
    *,
    f_number: Any = 20.0,
    detunings: Any = (0.0, 0.0, 0.0, 0.0),
) -> list[Beam]:
    """Split a phase-plate beam into four square apertures at the corners of its own.

    Each has a quarter of the intensity or power, speckles of its own, and the beam's spot, focus,
    pointing, pulse and bandwidth. They tilt toward (-x, -y), (+x, -y), (-x, +y) and (+x, +y), in
    that order. If the beam has `polarisation_smoothing=True`, the second and third are polarised
    across the other two, like a chequerboard.

    beam: the whole quad. Its `PhasePlate` has the quad's f-number, about 8 at NIF.
    f_number: that of each of the four.
    detunings: added to each one's frequency, in rad/ps.

    The defaults are round figures, and are not taken from NIF's drawings. In 2D the apertures fall
    on each other in pairs, and 1D is refused.

    Not collective.

    >>> beams = pf.quad(pf.Beam(0.351, 1e15, profile=pf.PhasePlate(8), polarisation_smoothing=True))
    """
    plate = beam.profile if isinstance(beam, Beam) else None
    if not isinstance(plate, PhasePlate) or plate.aperture != "square" or any(plate.off_axis):
        raise InputError(
            "quad takes a Beam with a square phase plate on its axis, as in "
            "pf.quad(pf.Beam(0.351, 1e15, profile=pf.PhasePlate(8)))."
        )
    f_number = units.positive(f_number, "", "quad f_number")
    if f_number < 2 * plate.f_number:
        raise InputError(
            f"Four f/{f_number:g} apertures do not fit in one of f/{plate.f_number:g}. The beam's "
            f"PhasePlate is the whole quad's, so give f_number={2 * plate.f_number:g} or more."
        )
    shifts = units.numbers(detunings, "rad/ps", "quad detunings", 4)
    angle = math.degrees(math.asin((1 / plate.f_number - 1 / f_number) / 2))
    given = "intensity" if beam.power is None else "power"
    beams = []
    for (x, y), shift in zip(CORNERS, shifts, strict=True):
        lens = dataclasses.replace(plate, f_number=f_number, off_axis=(x * angle, y * angle))
        own = {"profile": lens, given: getattr(beam, given) / 4, "detuning": beam.detuning + shift}
        if beam.polarisation_smoothing is True:
            own["polarisation_smoothing"] = False
            if x != y:
                own["polarisation"] = orthogonal(jones(beam.polarisation or 0.0))
        beams.append(dataclasses.replace(beam, **own))
    return beams
