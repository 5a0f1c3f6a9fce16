"""The laser's envelopes as linear theory sees them: a mean intensity that moves along each one's
axis without spreading, and a sample of the rays and colours that make it up."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pyf3d.driver.grid import Grid
from pyf3d.lpi.beams.aim import profile_of, squeeze_of
from pyf3d.lpi.beams.description import Beam
from pyf3d.lpi.beams.entrance import pump_frequency
from pyf3d.lpi.beams.modulation import quantiles
from pyf3d.lpi.beams.patch import mapped, wrapped
from pyf3d.lpi.beams.profiles import Gaussian, PhasePlate, resolved_axes
from pyf3d.lpi.beams.speckle import spot_intensity
from pyf3d.lpi.crossing.bundles import Bundle, sines_of
from pyf3d.lpi.crossing.polarisations import products
from pyf3d.lpi.linear.gain import Tilt
from pyf3d.lpi.optics import index
from pyf3d.plasma.constants import CM2_PER_UM2, angular_frequency

CELLS = {0: 1, 1: 256, 2: 64}  # along x and y, by how many of those the grid resolves
RAYS = 256
DRAWS = 6  # numbers that pick a ray: its beam, two for its direction, and three for its colour


class Rays(NamedTuple):
    """Of equal power."""

    tilts: np.ndarray  # (ray, 2)
    frequencies: np.ndarray  # as shares of the envelope's


def coarse_plane(grid: Grid) -> Grid:
    most = CELLS[len(resolved_axes(grid))]
    return Grid(grid.size, (min(grid.zones[0], most), min(grid.zones[1], most), 1))


@dataclass(frozen=True)
class Ingredient:
    """One beam of an envelope."""

    beam: Beam
    intensity: float  # W/cm^2
    power: float  # W
    vectors: list[tuple[complex, complex]]  # its polarisations, which share its power equally
    brightness: np.ndarray | None = None  # on the coarse plane, if only its pattern can tell
    spread: float = 0.0  # and then the rms of its kx or ky, in rad/um


def _colours(beam: Beam, draws: np.ndarray) -> np.ndarray:
    """Offsets in rad/ps that have the beam's spectrum, from three columns of numbers in (0, 1)."""
    offsets = np.zeros(len(draws))
    if beam.broadband:
        offsets += quantiles(beam.broadband, beam.wavelength, draws[:, 2])
    for axis, depth, frequency, _ in beam.ssd._axes(beam.wavelength) if beam.ssd else ():
        from scipy import special  # SciPy is slow to import, and most runs do without

        lines = np.arange(-math.ceil(depth) - 8, math.ceil(depth) + 9)
        below = np.cumsum(special.jv(lines, depth) ** 2)
        offsets += frequency * lines[np.searchsorted(below / below[-1], draws[:, axis])]
    return offsets


@dataclass(frozen=True)
class Laser:
    """One envelope. Tilts are (kx, ky), as shares of the laser's wavenumber in vacuum."""

    name: str
    bundle: Bundle
    ingredients: Sequence[Ingredient]
    grid: Grid
    wavelength: float  # of the envelope, um
    densities: np.ndarray  # evenly along z

    @property
    def beams(self) -> list[Beam]:
        return [each.beam for each in self.ingredients]

    @property
    def intensity(self) -> float:
        return sum(each.intensity for each in self.ingredients)

    @property
    def power(self) -> float:
        return sum(each.power for each in self.ingredients)

    @property
    def frequency(self) -> float:
        """The first beam's, as a share of the envelope's."""
        return pump_frequency(self.beams[0], self.wavelength)

    def _tilt_of(self, sines: Sequence[float]) -> Tilt:
        x, y = float(index(1.0, self.densities[0])) * np.array(sines)
        return float(x), float(y)

    @property
    def tilt(self) -> Tilt:
        return self._tilt_of(self.bundle.sines)

    @cached_property
    def _shares(self) -> np.ndarray:
        """Of the power, by beam. An envelope with none stands for a weak probe."""
        powers = np.array([each.power if self.power else 1.0 for each in self.ingredients])
        return np.asarray(powers / powers.sum())

    @cached_property
    def coherency(self) -> np.ndarray:
        """The mean of e e^+ over its light."""
        matrices = [
            np.mean([np.outer(vector, np.conj(vector)) for vector in each.vectors], axis=0)
            for each in self.ingredients
        ]
        return np.tensordot(self._shares, matrices, 1)

    def walk(self, z: np.ndarray | float) -> np.ndarray:
        """How far its axis has moved in x and y since z = 0, in um, as (..., 2)."""
        edges = np.linspace(0, self.grid.size[2], len(self.densities) + 1)
        slopes = 1 / index(1.0, self.densities + math.hypot(*self.tilt) ** 2)
        travelled = np.append(0, np.cumsum(slopes * np.diff(edges)))
        inside = np.clip(z, 0, edges[-1])
        distance = np.interp(inside, edges, travelled) + (z - inside) * slopes.mean()
        return np.multiply.outer(distance, self.tilt)

    def moved(self, values: np.ndarray, by: np.ndarray) -> np.ndarray:
        """Values on the coarse plane, moved by (x, y) in um."""
        cells = (by[::-1] / self.grid.size[1::-1]) * values.shape * (np.array(values.shape) > 1)
        if not cells.any():
            return values
        from scipy import ndimage

        mode = "grid-constant" if self.grid.rim else "grid-wrap"
        return np.asarray(ndimage.shift(values, cells, order=1, mode=mode))

    def _shape(self, one: Ingredient, plane: Grid) -> np.ndarray:
        if one.brightness is not None:
            return one.brightness
        beam = one.beam
        entry = beam.pointing - self.walk(profile_of(beam)._focus())
        offsets = [
            wrapped(places - entry[axis], plane.size[axis]) * (len(places) > 1)
            for axis, places in enumerate((plane.x, plane.y))
        ]
        x, y = mapped(squeeze_of(self.bundle.sines, self.grid), offsets[0], offsets[1][:, None])
        shape = np.ones(plane.shape[1:])
        if isinstance(beam.profile, PhasePlate) and beam.profile.spot:
            shape *= spot_intensity(beam.profile, x, y)
        elif isinstance(beam.profile, Gaussian):
            shape *= np.exp(-2 * (x**2 + y**2) / max(beam.profile.waist, self._cell) ** 2)
        return shape

    @property
    def _cell(self) -> float:
        plane = coarse_plane(self.grid)
        return max((plane.spacing[axis] for axis in resolved_axes(plane)), default=0.0)

    @cached_property
    def spot(self) -> np.ndarray:
        """On the coarse plane at z = 0, in W/cm^2 for each W."""
        plane = coarse_plane(self.grid)
        area = plane.spacing[0] * plane.spacing[1] * CM2_PER_UM2
        shapes = [self._shape(each, plane) for each in self.ingredients]
        return np.tensordot(self._shares, [each / (each.sum() * area) for each in shapes], 1)

    def overlap(self, other: "Laser", z: np.ndarray) -> np.ndarray:
        """The mean intensity in W/cm^2 that its light meets at each z, for each W of the other."""
        from scipy import ndimage

        shape = np.array(self.spot.shape)
        rim = bool(self.grid.rim)
        padded = np.where(rim & (shape > 1), 2 * shape, shape).tolist()  # so that nothing wraps
        own, theirs = (np.fft.fft2(each.spot, padded) for each in (self, other))
        at_gaps = np.maximum(np.fft.ifft2(own * theirs.conj()).real, 0) / self.spot.sum()
        gaps = (other.walk(z) - self.walk(z))[:, ::-1] / self.grid.size[1::-1] * shape * (shape > 1)
        found = ndimage.map_coordinates(at_gaps, gaps.T, order=1, mode="grid-wrap")
        return np.asarray(found * ((abs(gaps) < shape).all(axis=1) | (not rim)))

    def met(self, pump: "Laser", z: np.ndarray) -> np.ndarray:
        """The share of the pump's intensity that its light meets at each z."""
        return np.minimum(self.overlap(pump, z) / pump.spot.max(), 1)

    def _directions(self, one: Ingredient, draws: np.ndarray) -> np.ndarray:
        """As (ray, 2) in rad/um from the beam's axis, from two columns of numbers in (0, 1)."""
        beam, profile = one.beam, profile_of(one.beam)
        if not isinstance(profile, PhasePlate):
            from scipy import special

            spread = 1 / profile.waist if isinstance(profile, Gaussian) else one.spread
            return np.asarray(spread * special.ndtri(draws))
        places = 2 * draws - 1
        if profile.aperture == "round" and len(resolved_axes(self.grid)) == 2:
            turned = np.sqrt(draws[:, 0]) * np.exp(2j * math.pi * draws[:, 1])
            places = np.column_stack([turned.real, turned.imag])
        edge = profile._bandwidth(beam.wavelength)
        return np.asarray(edge * places + profile._off_axis(self.grid, beam.wavelength))

    def rays(self, draws: np.ndarray) -> Rays:
        """One for each row of DRAWS numbers in (0, 1)."""
        owners = np.searchsorted(np.cumsum(self._shares)[:-1], draws[:, 0])
        tilts, frequencies = np.empty((len(draws), 2)), np.empty(len(draws))
        squeeze = squeeze_of(self.bundle.sines, self.grid) * (np.array(self.grid.zones[:2]) > 1)
        for number, one in enumerate(self.ingredients):
            own, beam = owners == number, one.beam
            across = self._directions(one, draws[own, 1:3]) * self.wavelength / (2 * math.pi)
            tilts[own] = self._tilt_of(sines_of(beam.angle)) + across @ squeeze.T
            offsets = _colours(beam, draws[own, 3:]) / angular_frequency(self.wavelength)
            frequencies[own] = pump_frequency(beam, self.wavelength) + offsets
        return Rays(tilts, frequencies)


def lasers_of(
    grid: Grid, bundles: Sequence[Bundle], beams: Sequence[Ingredient], densities: np.ndarray
) -> list[Laser]:
    names = [f"laser{n + 1}" for n in range(len(bundles))] if len(bundles) > 1 else ["laser"]
    wavelength = beams[0].beam.wavelength
    return [
        Laser(name, each, [beams[i] for i in each.beams], grid, wavelength, densities)
        for name, each in zip(names, bundles, strict=True)
    ]


def alignment(one: Laser, other: Laser, tilt: Tilt, densities: np.ndarray) -> np.ndarray:
    """The mean of |e . e|^2 at each density, if the other's polarisation goes at this tilt."""

    def ray(across: Tilt) -> np.ndarray:
        along = index(1.0, densities + math.hypot(*across) ** 2)
        vectors = np.column_stack([np.broadcast_to(across, (len(along), 2)), along])
        return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))

    matrices = products(ray(one.tilt), ray(tilt))
    seen = matrices @ other.coherency @ matrices.swapaxes(1, 2)
    return np.asarray(np.einsum("ij,zji->z", one.coherency, seen).real)


def pumping(pump: Laser, own: Laser, tilt: Tilt, densities: np.ndarray) -> np.ndarray:
    """`alignment` with the backscatter of `own`, over that which `own` itself has."""
    purity = np.trace(own.coherency @ own.coherency).real
    return np.asarray(alignment(pump, own, tilt, densities) / purity)


def ray_pairs(one: Laser, other: Laser) -> tuple[Rays, Rays]:
    """A ray of each, RAYS times; or once if neither has a spread."""
    from scipy.stats import qmc  # which is slow to import

    draws = qmc.Sobol(2 * DRAWS, scramble=False).random(RAYS) + 0.5 / RAYS
    first, second = one.rays(draws[:, 0::2]), other.rays(draws[:, 1::2])
    count = RAYS if any(np.ptp(each, axis=0).any() for each in (*first, *second)) else 1
    return Rays(*(each[:count] for each in first)), Rays(*(each[:count] for each in second))
