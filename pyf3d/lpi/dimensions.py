"""`Simulation(dimensions=...)`: a deck's grid and beams, cut down to a line, a plane or a slab.

A line and a plane keep the box's size, and their noise is scaled to the aperture's modes. A slab
has fewer modes and less power in the same proportion. So the reflectivity that noise gives within
the aperture is the same in all.
"""

import math
from dataclasses import replace
from typing import Any

from pyf3d.description import stated
from pyf3d.driver.grid import Grid
from pyf3d.errors import InputError, suggestion
from pyf3d.lpi.beams.description import Beam
from pyf3d.lpi.beams.profiles import Gaussian, PhasePlate, PlaneWave, resolved_axes
from pyf3d.lpi.beams.smoothing import both
from pyf3d.lpi.crossing.bundles import sines_of
from pyf3d.plasma.constants import CM2_PER_UM2

DIMENSIONS = ("1d", "2d", "slab", "3d")
SLAB_SPECKLES = 4  # across a slab, at least
SLAB_ZONES = 8  # likewise


class SlabPlate(PhasePlate):
    """A phase plate whose spot may be wider along y than the box, which is a cut through it."""

    def _check(self, grid: Grid, wavelength: float) -> None:
        super()._check(replace(grid, zones=(grid.zones[0], 1, 1)), wavelength)


def effective_area(beam: Beam, grid: Grid) -> float | None:
    """The beam's power over its intensity, in um^2. None if only its pattern can tell."""
    profile, whole = beam.profile, grid.size[0] * grid.size[1]
    if isinstance(profile, PlaneWave) or (isinstance(profile, PhasePlate) and not profile.spot):
        return whole
    if isinstance(profile, Gaussian):
        widths, order = (profile.waist * math.sqrt(2 * math.log(2)),) * 2, 2.0
    elif isinstance(profile, PhasePlate):
        widths, order = both(profile.spot), profile.order
    else:
        return None
    resolved = resolved_axes(grid)
    slant = 1 / math.sqrt(1 - sum(sines_of(beam.angle)[axis] ** 2 for axis in resolved))
    if len(resolved) == 2:
        shape = math.gamma(1 + 2 / order) / math.log(2) ** (2 / order)
        return min(whole, math.pi / 4 * widths[0] * widths[1] * shape * slant)
    if not resolved:
        return whole
    turn = math.radians(getattr(profile, "rotation", 0) - 90 * resolved[0])
    chord = 1 / math.hypot(math.cos(turn) / widths[0], math.sin(turn) / widths[1])
    shape = math.gamma(1 + 1 / order) / math.log(2) ** (1 / order)
    return min(whole, chord * shape * slant * grid.size[1 - resolved[0]])


def fast_length(fewest: float) -> int:
    """The first count of zones from this one on that has no prime factor above 5."""
    from scipy.fft import next_fast_len

    return int(next_fast_len(max(1, math.ceil(fewest - 1e-9)), real=True))


def _slab(grid: Grid, beams: tuple[Beam, ...]) -> Grid:
    dy = grid.spacing[1]
    speckles = [
        b.profile.f_number * b.wavelength for b in beams if isinstance(b.profile, PhasePlate)
    ]
    count = fast_length(max(SLAB_ZONES, SLAB_SPECKLES * max(speckles, default=0) / dy))
    if count >= grid.zones[1]:
        return grid
    for number, beam in enumerate(beams):
        if not isinstance(beam.profile, PhasePlate | PlaneWave):
            raise InputError(
                f'dimensions="slab" is periodic in y, which suits only a phase plate or a plane '
                f'wave, and beams[{number}] is neither. Use "2d" or "3d".'
            )
    (width, _, length), (nx, _, nz) = grid.size, grid.zones
    return Grid((width, count * dy, length), (nx, count, nz))


def _at_same_intensity(beam: Beam, number: int, whole: Grid, dimensions: str) -> Beam:
    if dimensions == "slab" and isinstance(beam.profile, PhasePlate) and beam.profile.spot:
        beam = replace(beam, profile=SlabPlate(**stated(beam.profile)))
    if beam.power is None:
        return beam
    if (area := effective_area(beam, whole)) is None:
        raise InputError(
            f'dimensions="{dimensions}" keeps the intensity of each beam, but that of '
            f"beams[{number}] depends on its whole pattern. Give its intensity, not its power."
        )
    return replace(beam, power=None, intensity=beam.power / (area * CM2_PER_UM2))


def reduced(grid: Grid, beams: tuple[Beam, ...], dimensions: Any) -> tuple[Grid, tuple[Beam, ...]]:
    """It never adds zones: "3d" is the deck as it stands."""
    name = f"{dimensions}d" if type(dimensions) is int else str(dimensions).strip().lower()
    if name not in DIMENSIONS:
        raise InputError(f"dimensions cannot be {dimensions!r}. {suggestion(name, DIMENSIONS)}")
    nx, ny, nz = grid.zones
    if name == "3d" or (nx, ny) == (1, 1) or (name != "1d" and 1 in (nx, ny)):
        return grid, beams
    if name == "slab":
        smaller = _slab(grid, beams)
    else:
        smaller = replace(grid, zones=(nx if name == "2d" else 1, 1, nz))
    if smaller is grid:
        return grid, beams
    return smaller, tuple(_at_same_intensity(b, i, grid, name) for i, b in enumerate(beams))
