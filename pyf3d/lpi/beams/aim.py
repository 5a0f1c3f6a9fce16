"""Where a beam points, and whether the grid can carry it there."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyf3d.driver.grid import Grid
from pyf3d.errors import InputError
from pyf3d.lpi.beams.description import Beam
from pyf3d.lpi.beams.profiles import BeamProfile, resolved_axes
from pyf3d.lpi.crossing.bundles import Bundle, sines_of
from pyf3d.lpi.optics import Optics, index


def profile_of(beam: Beam) -> BeamProfile:
    """A deck's own function counts as a profile with no aperture, focus or edge."""
    return beam.profile if isinstance(beam.profile, BeamProfile) else BeamProfile()


def squeeze_of(sines: Sequence[float] | np.ndarray, grid: Grid) -> np.ndarray:
    """The matrix that takes (x, y) on a plane to a place across a ray with these sines. It also
    takes a wavenumber across the ray to (kx, ky). Axes with one zone are left alone."""
    lean = np.array(sines) * (np.array(grid.zones[:2]) > 1)
    cosine = math.sqrt(max(1 - lean @ lean, 0.01))
    return np.asarray(np.eye(2) - np.outer(lean, lean) / (1 + cosine))


def check_resolved(
    beam: Beam, grid: Grid, name: str, squeeze: np.ndarray, centre: Sequence[float] = (0, 0)
) -> None:
    """Refuse a grid too coarse for the beam's aperture, whose centre is this far from the carrier
    of its envelope, in rad/um."""
    profile = profile_of(beam)
    profile._check(grid, beam.wavelength)
    for axis, letter in enumerate("xy"):
        band = profile._bandwidth(beam.wavelength) * squeeze[axis, axis]
        if grid.zones[axis] == 1:
            if centre[axis] or beam.pointing[axis]:
                verb = (
                    "tilts from its envelope toward" if centre[axis] else "points off the axis in"
                )
                raise InputError(
                    f"{name} {verb} {letter}, but the grid has one zone along {letter}."
                )
            continue
        room = grid.size[axis] / 2 - grid.rim
        if abs(beam.pointing[axis]) > room:
            raise InputError(
                f"{name} points at {letter} = {beam.pointing[axis]:g} um, but the box is open only "
                f"from {-room:g} to {room:g} um. Widen the box, or move the beam."
            )
        needed = band + abs(centre[axis])
        # A tilt of exactly the grid's highest wavenumber has no direction.
        if needed * grid.spacing[axis] > math.pi * (1 + 1e-9 if band else 1 - 1e-9):
            what = "aperture and tilt" if centre[axis] and band else "aperture" if band else "tilt"
            raise InputError(
                f"The grid is too coarse for the {what} of {name}: d{letter} is "
                f"{grid.spacing[axis]:.3g} um and must be under {math.pi / needed:.3g} um. Use at "
                f"least {math.floor(grid.size[axis] * needed / math.pi) + 1} zones along {letter}."
            )


def wavenumber_to_focus(optics: Optics, focus: float, carrier: np.ndarray) -> float:
    """The kz that diffracts as the plasma between z = 0 and the focus does, for a carrier with this
    (kx, ky) in rad/um."""
    on_the_way = np.interp(np.linspace(0, focus, 257), optics.grid.z, optics.reference)
    across = carrier @ carrier / optics.wavenumber**2
    return optics.wavenumber / float(np.mean(1 / index(1.0, on_the_way + across)))


def _check_entry(
    beam: Beam, optics: Optics, centre: np.ndarray, squeeze: np.ndarray, name: str
) -> None:
    """Refuse a spot that a box with a rim would cut, at the entrance or at focus."""
    grid, profile = optics.grid, profile_of(beam)
    focus = profile._focus()
    along = wavenumber_to_focus(optics, focus, centre)
    path = focus / np.linalg.det(squeeze)
    for axis in resolved_axes(grid):
        reach = profile._reach(axis, path, beam.wavelength)
        entry = beam.pointing[axis] - focus * centre[axis] / along
        if reach is None:
            continue
        reach /= squeeze[axis, axis]
        if entry and abs(entry) + reach > grid.size[axis] / 2 - grid.rim:
            raise InputError(
                f"{name} enters at {'xy'[axis]} = {entry:.4g} um with a radius of {reach:.3g} um, "
                f"so the rim cuts it. Make the box {math.ceil(2 * (abs(entry) + reach + grid.rim))}"
                " um wide or more, or change the beam's pointing, angle or focus."
            )
        at_focus = (profile._reach(axis, 0, beam.wavelength) or 0) / squeeze[axis, axis]
        edge = abs(beam.pointing[axis]) + at_focus
        if beam.pointing[axis] and edge > grid.size[axis] / 2:
            raise InputError(
                f"The focal spot of {name} crosses the box's edge along {'xy'[axis]}. Make the box "
                f"{math.ceil(2 * (edge + grid.rim))} um wide or more, or change its pointing."
            )


def _snapped(tilt: np.ndarray, grid: Grid) -> np.ndarray:
    """The nearest mode of a periodic box. A box with a rim takes any tilt."""
    found = tilt.copy()
    for axis in resolved_axes(grid) if grid.rim == 0 else ():
        mode = 2 * math.pi / grid.size[axis]
        found[axis] = round(tilt[axis] / mode) * mode
    return found


class Aim(NamedTuple):
    """Wavenumbers are (kx, ky) in rad/um."""

    carrier: np.ndarray  # of the beam's envelope
    tilt: np.ndarray  # of its axis, from that
    lens: np.ndarray  # the middle of its aperture, from its axis
    squeeze: np.ndarray  # `squeeze_of` the carrier


def aim(beam: Beam, bundle: Bundle, optics: Optics, name: str, notes: list[str]) -> Aim:
    grid, k = optics.grid, optics.wavenumber * float(index(1.0, optics.reference[0]))
    carrier = k * np.array(bundle.sines)
    if bundle.snaps:
        carrier = _snapped(carrier, grid)
    wanted = k * np.array(sines_of(beam.angle))
    tilt = _snapped(wanted - carrier, grid)
    if grid.rim == 0 and wanted.any() and (bundle.snaps or (wanted != carrier).any()):
        x, y = np.degrees(np.arcsin(np.clip((carrier + tilt) / k, -1, 1)))
        notes.append(
            f"{name}: the angle ({beam.angle[0]:g}, {beam.angle[1]:g}) snaps to "
            f"({x:.4g}, {y:.4g}) degrees, the nearest mode of the periodic box"
        )
    squeeze = squeeze_of(carrier / k, grid)
    lens = squeeze @ profile_of(beam)._off_axis(grid, beam.wavelength)
    check_resolved(beam, grid, name, squeeze, (tilt + lens).tolist())
    if grid.rim:
        _check_entry(beam, optics, carrier + tilt + lens, squeeze, name)
    return Aim(carrier, tilt, lens, squeeze)
