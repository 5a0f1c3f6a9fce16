"""Where the laser goes: rays through the box, and the plasma along them.

A ray's places are in um, one for each plane of the grid. They depend on no layout of the ranks.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pyf3d.driver.grid import Grid
from pyf3d.lpi.beams.aim import profile_of
from pyf3d.lpi.beams.description import Beam
from pyf3d.lpi.beams.entrance import Entrance
from pyf3d.lpi.beams.profiles import PhasePlate, has_formula, resolved_axes
from pyf3d.parallel.box import Box
from pyf3d.parallel.world import MPI, World
from pyf3d.plasma.medium import ACROSS, STATE, Conditions, Medium

FAN = {1: 33, 2: 9}  # rays across a beam along each axis, by the number of resolved axes
MOST_RAYS = 400  # of all the beams together, unless that leaves one under three across
OUTERMOST = 0.9  # of the way to the edge of a spot
# Two rays whose plasmas differ by less than this, everywhere, resonate alike: a difference of
# ne and of the flow, and a ratio of the rest.
ALIKE = {"ne": 0.002, "uz": 0.02, "ux": 0.02, "uy": 0.02}
ALIKE_RATIO = 0.05
ALIKE_TILT = 0.01
COMPARED_PLANES = 128


class Fan(NamedTuple):
    """A beam's rays, as seen along one axis."""

    places: np.ndarray  # (ray, plane)
    shares: np.ndarray  # (ray,): of the beam's typical intensity


class Rays(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    shares: np.ndarray
    tilts: np.ndarray  # (ray, 2): of the carrier of its envelope


class Line(NamedTuple):
    at: Conditions
    share: float  # of the brightest ray, that it stands for
    tilt: tuple[float, float]


def _steps_across(grid: Grid, axis: int, beams: int) -> np.ndarray:
    """Evenly from -1 to 1, but with the middle first, so that it wins a tie."""
    axes = resolved_axes(grid)
    if axis not in axes:
        return np.zeros(1)
    half = max(1, min(FAN[len(axes)], int((MOST_RAYS / beams) ** (1 / len(axes)))) // 2)
    return np.array(sorted(range(-half, half + 1), key=abs)) / half


def _crossed(along_x: Fan, along_y: Fan, tilt: ArrayLike, share: float = 1.0) -> Rays:
    i, j = np.indices((len(along_x.shares), len(along_y.shares))).reshape(2, -1)
    shares = share * along_x.shares[i] * along_y.shares[j]
    return Rays(along_x.places[i], along_y.places[j], shares, np.tile(tilt, (len(i), 1)))


def _profiles(
    lit: Mapping[int, np.ndarray], count: int, grid: Grid, box: Box, world: World
) -> list[np.ndarray]:
    """Collective. The power against x, and against y, in `count` planes. `lit` has the intensity on
    this rank's box of those that it holds."""
    sums = np.zeros((count, sum(grid.zones[:2])))
    along_x, along_y = np.split(sums, [grid.zones[0]], axis=1)
    for number, intensity in lit.items():
        along_x[number, box.slices[2]] = intensity.sum(axis=0, dtype=float)
        along_y[number, box.slices[1]] = intensity.sum(axis=1, dtype=float)
    world.comm.Allreduce(MPI.IN_PLACE, sums)
    return [along_x, along_y]


def _quantiles(powers: np.ndarray, steps: np.ndarray, centres: np.ndarray) -> Fan:
    """Rays with equal powers between them, through planes with these `powers` along an axis."""
    below = np.cumsum(powers, axis=1)
    wanted = (1 + steps * (1 - 1 / len(steps))) / 2
    zones = np.array([np.searchsorted(row, wanted * row[-1]) for row in below])
    typical = (powers**2).sum(axis=1, keepdims=True) / below[:, -1:]
    shares = (np.take_along_axis(powers, zones, axis=1) / typical).mean(axis=0)
    return Fan(centres[zones.T], np.minimum(shares, 1))


def _spot(beam: Beam, grid: Grid, axis: int, steps: np.ndarray) -> Fan:
    """About the beam's own axis. A beam that has no edge fills the box."""
    profile = profile_of(beam)
    if profile._reach(axis, 0, beam.wavelength) is None:
        room = (grid.size[axis] / 2 - grid.rim) * (1 - 1 / len(steps))
        return Fan(np.outer(steps * room, np.ones(grid.zones[2])), np.ones(len(steps)))
    radii = [profile._reach(axis, z - profile._focus(), beam.wavelength) for z in grid.z.tolist()]
    steps = OUTERMOST * steps
    shares = np.exp(-2 * steps**2)
    if isinstance(profile, PhasePlate):
        shares = 0.5 ** (abs(steps) ** profile.order)
    return Fan(np.outer(steps, np.array(radii)), shares)


def _aimed(entrance: Entrance, beams: Sequence[Beam], number: int, world: World) -> list[Fan]:
    optics, beam = entrance.optics, beams[number]
    grid, profile = optics.grid, profile_of(beam)
    moved = entrance.axis_of(number) - np.array(beam.pointing)[:, None]
    powers = None
    if not has_formula(beam.profile):
        held = [each for each in entrance.patterns[number : number + 1] if each.size]
        lit = dict(enumerate((abs(pattern) ** 2).sum(axis=0) for pattern in held))
        powers = _profiles(lit, 1, grid, entrance.patch.box, world)
    fans = []
    for axis, centres in enumerate((grid.x, grid.y)):
        steps = _steps_across(grid, axis, len(beams))
        if powers and powers[axis].any():
            places, shares = _quantiles(powers[axis], steps, centres)
        else:
            places, shares = _spot(beam, grid, axis, steps)
            if profile._reach(axis, 0, beam.wavelength) is not None:
                places = places / entrance.aims[number].squeeze[axis, axis] + beam.pointing[axis]
        fans.append(Fan(places + moved[axis], shares))
    return fans


def aimed_rays(entrance: Entrance, beams: Sequence[Beam], world: World) -> list[Rays]:
    """Collective. Each beam's, from its pointing, its angle and its spot."""
    intensities = np.array(entrance.intensities(beams))
    shares = intensities / intensities.max() if intensities.any() else np.ones(len(beams))
    found = []
    for number in np.flatnonzero(shares).tolist():
        along_x, along_y = _aimed(entrance, beams, number, world)
        tilt = entrance.aims[number].carrier / entrance.optics.wavenumber
        found.append(_crossed(along_x, along_y, tilt, shares[number]))
    return found


def measured_rays(
    lit: Mapping[int, np.ndarray], z: np.ndarray, medium: Medium, tilt: Sequence[float]
) -> list[Rays]:
    """Collective. The lines along which the power flows, however the plasma has bent them. `lit`
    has an envelope's intensity in those of the planes at `z` that this rank holds."""
    grid, fans = medium.grid, []
    for axis, powers in enumerate(_profiles(lit, len(z), grid, medium.box, medium.world)):
        if not (reached := powers.any(axis=1)).any():
            return []
        steps = _steps_across(grid, axis, 1)
        places, shares = _quantiles(powers[reached], steps, (grid.x, grid.y)[axis])
        nearest = abs(grid.z[:, None] - z[reached]).argmin(axis=1)
        fans.append(Fan(places[:, nearest], shares))
    return [_crossed(fans[0], fans[1], tilt)]


def _zones(places: np.ndarray, grid: Grid, axis: int, periodic: bool) -> np.ndarray:
    count = grid.zones[axis]
    zones = np.rint(places / grid.spacing[axis]).astype(int) + count // 2
    return zones % count if periodic else zones.clip(0, count - 1)


def _along(medium: Medium, rays: Rays, periodic: bool, oblique: bool) -> dict[str, np.ndarray]:
    """Collective. Each field as (ray, plane)."""
    box, grid = medium.box, medium.grid
    names = (*STATE, *(ACROSS if oblique or rays.tilts.any() else ()), *medium.composition)
    own = box.slices[0]
    i = _zones(rays.x[:, own], grid, 0, periodic) - box.start[2]
    j = _zones(rays.y[:, own], grid, 1, periodic) - box.start[1]
    ray, z = np.nonzero((i >= 0) & (i < box.shape[2]) & (j >= 0) & (j < box.shape[1]))
    values = np.zeros((len(names), *rays.x.shape), np.float32)
    for row, name in zip(values, names, strict=True):
        field = np.broadcast_to(medium.fields[name], box.shape)
        row[ray, z + own.start] = field[z, j[ray, z], i[ray, z]]
    medium.world.comm.Allreduce(MPI.IN_PLACE, values)  # exact: one rank holds each zone
    return dict(zip(names, values.astype(float), strict=True))


def distinct_lines(
    medium: Medium, bundles: Sequence[Rays], periodic: bool, most: int, oblique: bool = False
) -> list[Line]:
    """Collective. The plasma along the brightest ray and those least like it. If the rays are
    tilted, or `oblique` light crosses them, it has the flow across z too."""
    rays = Rays(*(np.concatenate(parts) for parts in zip(*bundles, strict=True)))
    fields = _along(medium, rays, periodic, oblique)
    stride = 1 + medium.grid.zones[2] // COMPARED_PLANES
    scaled = [
        values / ALIKE[name] if name in ALIKE else np.log(values + 0.01) / ALIKE_RATIO
        for name, values in ((name, whole[:, ::stride]) for name, whole in fields.items())
    ]
    features = np.concatenate([*scaled, rays.tilts / ALIKE_TILT], axis=1)
    kept, distances = [int(rays.shares.argmax())], []
    while True:
        distances.append(abs(features - features[kept[-1]]).max(axis=1))
        nearest = np.min(distances, axis=0)
        if nearest.max() < 1 or len(kept) == most:
            break
        kept.append(int(nearest.argmax()))
    owners, every = np.argmin(distances, axis=0), Conditions.of(fields)
    return [
        Line(every.part(ray), rays.shares[owners == n].max(), tuple(rays.tilts[ray]))
        for n, ray in enumerate(kept)
    ]
