"""A coarse sample of the whole plasma, with the laser's mean intensity in it.

The beams go straight, widen away from their foci, and are absorbed along z. The sample is taken at
fixed zones of the grid, so it does not depend on the ranks.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pyf3d.driver.grid import Grid
from pyf3d.lpi.beams.aim import profile_of
from pyf3d.lpi.beams.description import Beam
from pyf3d.lpi.beams.entrance import Entrance
from pyf3d.lpi.beams.patch import wrapped
from pyf3d.lpi.beams.profiles import PhasePlate, has_formula, resolved_axes
from pyf3d.lpi.linear.gain import evenly, langdon_alpha, langdon_depths, light_left, opacity
from pyf3d.lpi.plan.choices import Plan
from pyf3d.parallel.world import World
from pyf3d.plasma.medium import STATE, Conditions, Medium

ALONG = 256  # points along z
ACROSS = {0: 1, 1: 127, 2: 15}  # along x and y, by how many of those the grid resolves


@dataclass(frozen=True)
class LitPlasma:
    """Arrays are (z, y, x), and intensities in W/cm^2 at the pulses' peak."""

    places: list[np.ndarray]  # z, y and x, in um
    at: Conditions
    aimed: np.ndarray  # the intensity if none were absorbed
    intensity: np.ndarray

    def lit(self, share: float) -> np.ndarray:
        """Where the beams bring more than this share of their most."""
        return np.asarray(self.aimed > share * self.aimed.max())


def _chosen_zones(grid: Grid) -> list[np.ndarray]:
    across = ACROSS[len(resolved_axes(grid))]
    return list(map(evenly, grid.shape, (ALONG, across, across)))


def _gather_plasma(
    medium: Medium, fields: Mapping[str, np.ndarray], zones: list[np.ndarray]
) -> Conditions:
    """Collective. Only rank 0 gets the values."""
    box, names = medium.box, (*STATE, *medium.composition)
    held = [
        np.flatnonzero((start <= each) & (each < stop))
        for each, start, stop in zip(zones, box.start, box.stop, strict=True)
    ]
    own = np.ix_(*(zones[axis][held[axis]] - box.start[axis] for axis in range(3)))
    values = np.array([np.broadcast_to(fields[name], box.shape)[own] for name in names])
    whole = np.zeros((len(names), *map(len, zones)))
    for where, part in medium.world.gather([held, values]):
        whole[:, *np.ix_(*where)] = part
    return Conditions.of(dict(zip(names, whole, strict=True)))


def _nearest(points: np.ndarray, places: np.ndarray) -> np.ndarray:
    return np.searchsorted((points[1:] + points[:-1]) / 2, places)


def mean_brightness(
    entrance: Entrance, number: int, world: World, y: np.ndarray, x: np.ndarray
) -> np.ndarray:
    """Collective. The mean |pattern|^2 of a beam around each (y, x) of the entrance plane. It is 1
    if the pattern has not been made, as in a forecast."""
    sums = []
    for pattern in entrance.patterns[number : number + 1]:
        if pattern.size:
            cells = _nearest(y, entrance.patch.y) * len(x) + _nearest(x, entrance.patch.x)
            weights = ((abs(pattern) ** 2).sum(axis=0).ravel(), None)
            sums.append([np.bincount(cells.ravel(), each, len(y) * len(x)) for each in weights])
    found = [each for rank in world.all_gather(sums) for each in rank]
    if not found:
        return np.ones((len(y), len(x)))
    total, count = np.sum(found, axis=0)
    return np.asarray(total / np.maximum(count, 1)).reshape(len(y), len(x))


def _from_the_axis(entrance: Entrance, number: int, places: list[np.ndarray]) -> list[np.ndarray]:
    """x and y from a beam's axis, each as (z, point)."""
    z, axes = entrance.optics.grid.z, entrance.axis_of(number)
    return [places[2 - axis] - np.interp(places[0], z, axes[axis])[:, None] for axis in (0, 1)]


def _wrapped(offsets: np.ndarray, grid: Grid, axis: int) -> np.ndarray:
    return offsets if grid.rim else wrapped(offsets, grid.size[axis])


def _spot(beam: Beam, entrance: Entrance, number: int, places: list[np.ndarray]) -> np.ndarray:
    """The most that the beam's profile reaches about each point, as a share of its intensity."""
    grid, profile = entrance.optics.grid, profile_of(beam)
    moved, squeeze = _from_the_axis(entrance, number, places), entrance.aims[number].squeeze
    height, radius2 = np.ones((1, 1, 1)), np.zeros((1, 1, 1))
    for axis in resolved_axes(grid):
        if (least := profile._reach(axis, 0, beam.wavelength)) is None:
            continue
        distances = (places[0] - profile._focus()).tolist()
        reach = np.array([[profile._reach(axis, z, beam.wavelength)] for z in distances])
        unseen = (np.diff(places[2 - axis]).max(initial=0) - grid.spacing[axis]) / 2
        offsets = abs(_wrapped(moved[axis], grid, axis)) * squeeze[axis, axis]
        radius2 = radius2 + np.expand_dims(np.maximum(offsets - unseen, 0) / reach, 1 + axis) ** 2
        if isinstance(profile, PhasePlate):  # a flat top stays until it is blurred away
            reach = np.sqrt(np.maximum(reach**2 - least**2, least**2))
        height = height * least / reach[:, None]
    if isinstance(profile, PhasePlate):
        return np.asarray(height * 0.5 ** (radius2 ** (profile.order / 2)))
    return np.asarray(height * np.exp(-2 * radius2))


def _carried(
    pattern: np.ndarray, beam: Beam, entrance: Entrance, number: int, places: list[np.ndarray]
) -> np.ndarray:
    """The brightness on the entrance plane, carried along the beam's axis to each z."""
    grid = entrance.optics.grid
    x, y = (
        _nearest(places[2 - axis], _wrapped(moved + beam.pointing[axis], grid, axis))
        for axis, moved in enumerate(_from_the_axis(entrance, number, places))
    )
    return np.asarray(pattern[y[:, :, None], x[:, None, :]])


def _absorbed(plan: Plan, at: Conditions, z: np.ndarray, aimed: np.ndarray) -> np.ndarray:
    edges = np.concatenate([[0], (z[1:] + z[:-1]) / 2, [plan.optics.grid.size[2]]])
    weak = opacity(plan.medium, at, 1.0) * np.diff(edges)[:, None, None]
    alpha = plan.problem.langdon * aimed * langdon_alpha(plan.medium, at, 1.0)
    return np.asarray(aimed * light_left(langdon_depths(weak, alpha)))


def lit_plasma(
    plan: Plan, beams: Sequence[Beam], fields: Mapping[str, np.ndarray]
) -> LitPlasma | None:
    """Collective. The plasma that has these fields on each rank's box. Only rank 0 gets it."""
    medium, grid = plan.medium, plan.medium.grid
    zones = _chosen_zones(grid)
    places = [axis[each] for axis, each in zip((grid.z, grid.y, grid.x), zones, strict=True)]
    at = _gather_plasma(medium, fields, zones)
    patterns = {
        number: mean_brightness(plan.entrance, number, medium.world, *places[1:])
        for number, beam in enumerate(beams)
        if not has_formula(beam.profile)
    }
    intensities = plan.entrance.intensities(beams)
    if medium.world.rank:
        return None
    aimed = np.zeros(at.ne.shape)
    for number, beam in enumerate(beams):
        if number in patterns:
            shares = _carried(patterns[number], beam, plan.entrance, number, places)
        else:
            shares = _spot(beam, plan.entrance, number, places)
        aimed += intensities[number] * shares
    intensity = _absorbed(plan, at, places[0], aimed) if plan.problem.absorbing else aimed
    return LitPlasma(places, at, aimed, intensity)
