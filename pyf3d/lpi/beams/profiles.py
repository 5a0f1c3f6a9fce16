"""The patterns that a beam can have across the entrance plane."""

import math
import os
from dataclasses import KW_ONLY
from typing import Any

from pyf3d import units
from pyf3d.description import Description
from pyf3d.driver.grid import Grid
from pyf3d.errors import InputError
from pyf3d.lpi.beams.smoothing import both, per_axis

ZONES_PER_WAIST = 1.5  # the spectrum's amplitude at the grid's edge is then 0.4% of its peak


def resolved_axes(grid: Grid) -> list[int]:
    """The transverse axes with more than one zone: 0 is x, 1 is y."""
    return [axis for axis in (0, 1) if grid.zones[axis] > 1]


class BeamProfile(Description):
    def _bandwidth(self, wavelength: float) -> float:
        """The largest transverse wavenumber that the grid must carry, in rad/um."""
        return 0.0

    def _off_axis(self, grid: Grid, wavelength: float) -> tuple[float, ...]:
        """(kx, ky) of the aperture's centre from the beam's axis."""
        return 0.0, 0.0

    def _focus(self) -> float:
        return getattr(self, "focus", 0.0)

    def _reach(self, axis: int, distance: float, wavelength: float) -> float | None:
        """How far the light extends from its centre, this far from focus. None if it has no end."""
        return None

    def _check(self, grid: Grid, wavelength: float) -> None:
        """Refuse a grid that the pattern does not fit."""

    def _doubt(self, grid: Grid, wavelength: float) -> str | None:
        """Why the pattern may fit the grid badly."""
        return None


class PlaneWave(BeamProfile):
    """The beam's intensity everywhere on the entrance plane.

    Making one is not collective.

    >>> beam = pf.Beam(0.351, intensity=1e15, profile=pf.PlaneWave())
    """


class Gaussian(BeamProfile):
    """A Gaussian beam. The beam's intensity is the peak at best focus.

    waist: the radius at which the intensity falls to 1/e^2 at best focus, in um.
    focus: the z of best focus, in um.

    Making one is not collective.

    >>> profile = pf.Gaussian(waist=5, focus=200)
    """

    waist: Any
    focus: Any = 0.0

    def _validate(self) -> None:
        self.waist = units.positive(self.waist, "um", "Gaussian waist")
        self.focus = units.number(self.focus, "um", "Gaussian focus")

    def _bandwidth(self, wavelength: float) -> float:
        return math.pi * ZONES_PER_WAIST / self.waist

    def _reach(self, axis: int, distance: float, wavelength: float) -> float:
        return math.hypot(self.waist, distance * wavelength / (math.pi * self.waist))

    def _doubt(self, grid: Grid, wavelength: float) -> str | None:
        farthest = max(abs(self.focus), abs(grid.size[2] - self.focus))
        radius = self._reach(0, farthest, wavelength)
        for axis in resolved_axes(grid):
            if grid.size[axis] - 2 * grid.rim < 3 * radius:  # over 1% of the peak at the edge
                fate = "the rim cuts it" if grid.rim else "it wraps round"
                return (
                    f"The Gaussian beam's radius reaches {radius:.3g} um, so {fate} in a box "
                    f"{grid.size[axis]:g} um wide along {'xy'[axis]}. Leave it 3 radii or more."
                )
        return None


class PhasePlate(BeamProfile):
    """The speckle of a phase plate: the lens aperture filled evenly with random phases.

    The beam's intensity is the mean over the box, or over the flat top of a finite spot.
    The pattern depends on the simulation's `random_seed` and the box's size, not on its zones.

    f_number: the lens's focal length over the aperture's width, in vacuum.
    aperture: "square" or "round".
    spot: the focal spot's full width at half maximum in um, or the pair (x, y) of an ellipse.
        None fills the whole periodic box.
    focus: the z of the focal spot, in um.
    order: the spot's mean intensity is the super-Gaussian 2^-((2 r / spot)^order).
    rotation: turns the ellipse from x toward y, in degrees.
    off_axis: where the lens sits beside the beam's axis, as the angles (x, y) in degrees, in
        vacuum, that its light makes with that axis. `quad` uses it.

    The grid needs dx under f lambda. `focus` may lie outside the box. The pattern also depends on
    the beam's place in the list. Where phase plates' apertures overlap, each is given the overall
    phase at which its power adds to the others', to 1%. That holds for pairs, and for more if their
    intensities are equal.

    Making one is not collective.

    >>> profile = pf.PhasePlate(f_number=8, aperture="round", spot=(60, 40), focus=200)
    """

    f_number: Any
    _: KW_ONLY
    aperture: str = "square"
    spot: Any = None
    focus: Any = 0.0
    order: Any = 8.0
    rotation: Any = 0.0
    off_axis: Any = (0.0, 0.0)

    def _validate(self) -> None:
        self.f_number = units.positive(self.f_number, "", "PhasePlate f_number")
        if self.f_number < 1:
            raise InputError(f"PhasePlate f_number = {self.f_number:g} must be at least 1.")
        self.aperture = units.choice(self.aperture, ("square", "round"), "PhasePlate aperture")
        if self.spot is not None:
            self.spot = per_axis(self.spot, "um", "PhasePlate spot")
            units.positive(min(both(self.spot)), "um", "PhasePlate spot")
        self.order = units.number(self.order, "", "PhasePlate order")
        if not 2 <= self.order <= 32:
            raise InputError(f"PhasePlate order = {self.order:g} must be from 2 (Gaussian) to 32.")
        self.rotation = units.number(self.rotation, "degree", "PhasePlate rotation")
        self.off_axis = units.numbers(self.off_axis, "degree", "PhasePlate off_axis", 2)
        if math.hypot(*self.off_axis) >= 30:
            raise InputError(f"PhasePlate off_axis = {self.off_axis} must be within 30 degrees.")
        self.focus = units.number(self.focus, "um", "PhasePlate focus")

    def _bandwidth(self, wavelength: float) -> float:
        return math.pi / (self.f_number * wavelength)

    def _off_axis(self, grid: Grid, wavelength: float) -> tuple[float, ...]:
        return tuple(
            2 * math.pi / wavelength * math.sin(math.radians(angle)) * (zones > 1)
            for angle, zones in zip(self.off_axis, grid.zones, strict=False)
        )

    def _width(self, axis: int) -> float:
        """Of the spot's half-maximum contour, along x or y."""
        turn, (first, second) = math.radians(self.rotation - 90 * axis), both(self.spot)
        return round(math.hypot(first * math.cos(turn), second * math.sin(turn)), 9)

    def _reach(self, axis: int, distance: float, wavelength: float) -> float | None:
        if self.spot is None:
            return None
        return math.hypot(self._width(axis), distance / self.f_number) / 2

    def _check(self, grid: Grid, wavelength: float) -> None:
        if any(self.off_axis) and not resolved_axes(grid):
            raise InputError(
                "A quad, or a PhasePlate off the axis, needs more than one zone along x or y. "
                "In 1D, use one beam with the whole intensity."
            )
        if self.spot is None:
            return
        speckle = self.f_number * wavelength
        if (narrowest := min(both(self.spot))) < speckle:
            raise InputError(
                f"PhasePlate spot = {narrowest:g} um is smaller than one speckle, {speckle:.3g} um."
            )
        for axis in resolved_axes(grid):
            room = grid.size[axis] - 2 * grid.rim
            if (width := self._width(axis)) > room:
                raise InputError(
                    f"PhasePlate spot = {width:g} um is wider than the {room:g} um that the "
                    f"box leaves along {'xy'[axis]}. Widen the box, or drop `spot` to fill it."
                )

    def _modes_per_zone(self, grid: Grid, wavelength: float) -> float:
        """How many of the aperture's modes the one mode of the unresolved axes stands for."""
        flat = [axis for axis in (0, 1) if grid.zones[axis] == 1]
        modes = math.prod(max(1.0, grid.size[a] / (self.f_number * wavelength)) for a in flat)
        return max(1.0, modes * math.pi / 4) if self.aperture == "round" else modes


def has_formula(profile: Any) -> bool:
    """Whether its spot is known without making its pattern, as a file's or a function's is not."""
    return isinstance(profile, Gaussian | PhasePlate | PlaneWave)


class BeamFile(BeamProfile):
    """A field from a file: an openPMD laser envelope, as lasy and `sim.save_beam` write, or a
    (y, x) array in HDF5, netCDF, NumPy's or MATLAB's format. A complex array with no unit holds
    amplitudes relative to the beam's intensity. The field is that across the beam's own axis.

    An envelope has its own intensity, so the `Beam` needs neither `intensity` nor `power`; either
    one rescales it. It has its own polarisation too, unless the `Beam` gives one. The field is
    interpolated onto the grid. One rank reads it, at first use.

    dataset: the array's path in the file, if there are several.
    time: a moment to hold, in ps. By default a file whose pattern changes is played from its first
        moment, and one pattern that only grows and fades is held at its peak.
    play: "once" or "repeat" plays any file, and says what follows its last moment: darkness, or
        its first. Without it a run cannot outlast a file that ends bright.
    holds: "amplitude", "intensity" or "phase", for a real array whose unit does not say. A phase
        is then in radians.

    An envelope may be Cartesian or cylindrical, in either dataOrder. A plain array has its
    coordinates in arrays x and y beside it, in um unless the file states a unit. Without them its
    shape must be the grid's. An array in V/m is an amplitude, and one in W/cm^2 is an intensity
    with a flat phase; both have their own intensity. One in J/cm^2 or counts is the shape of an
    intensity, and one in rad, degrees or waves is a phase; these need the beam's. A real array with
    no unit goes by a name such as "amplitude" or "intensity", and is otherwise refused until
    `holds` says. A file with one real amplitude or intensity and one phase gives their product.

    Except for relative amplitudes, the beam's `intensity` rescales the mean of a file's speckles,
    the peak of a smooth beam, or a saved beam's nominal intensity, which is the sum of its beams'.
    Gain is taken at the mean of speckles, and a 1D or 2D cut through them keeps that mean. A file
    that is played is interpolated between its moments, and is refused if the power between them
    would be 5% off.

    The grid must hold 99% of the file's power, in place and in angle. A beam whose axes start at 0
    is centred on the box. One that fills a periodic box fits any grid of that box which is fine
    enough. With an `angle`, the beam is stretched over the entrance plane by 1 / cos(angle), and
    keeps its own power. A pattern that fills the box keeps its period too, since each of its modes
    moves to the nearest mode of the box. That is exact if the box is 1 / cos(angle) wider than the
    file. A saved beam already has its tilt, and needs no `angle`. If it has two polarisations, its
    envelopes laserEnvelope_x and laserEnvelope_y are read together.

    A file may have 2^28 points a plane, 65,536 along any axis, 128 azimuthal modes, and 32 GiB in
    all. A large array that was hardly written is refused. Rank 0 holds the file's own plane while
    it hands out the patches.

    Making one is not collective.

    >>> beam = pf.Beam(0.351, profile=pf.BeamFile("speckle.h5"))
    """

    path: Any
    _: KW_ONLY
    dataset: str | None = None
    time: Any = None
    play: str | None = None
    holds: str | None = None

    def _validate(self) -> None:
        if not isinstance(self.path, str | os.PathLike):
            raise InputError(f"BeamFile path must be a string or a path, not {self.path!r}.")
        self.path = os.fspath(self.path)
        if not isinstance(self.dataset, str | None):
            raise InputError(f"BeamFile dataset must be a name, not {self.dataset!r}.")
        if self.time is not None:
            self.time = units.number(self.time, "ps", "BeamFile time")
        if self.holds is not None:
            kinds = ("amplitude", "intensity", "phase")
            self.holds = units.choice(self.holds, kinds, "BeamFile holds")
        if self.play is not None:
            self.play = units.choice(self.play, ("once", "repeat"), "BeamFile play")
            if self.time is not None:
                raise InputError("BeamFile takes time, which holds a moment, or play; not both.")
