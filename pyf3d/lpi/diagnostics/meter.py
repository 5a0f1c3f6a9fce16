"""Sorting the light on a plane by its direction: into beams, and at the edges of the grid."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pyf3d.driver.grid import Grid
from pyf3d.lpi.backends.device import Array, Device
from pyf3d.lpi.beams.entrance import Entrance
from pyf3d.lpi.beams.patch import Patch, mapped
from pyf3d.lpi.beams.polarisation import Jones
from pyf3d.lpi.beams.profiles import resolved_axes
from pyf3d.lpi.crossing.bundles import linked
from pyf3d.lpi.diagnostics.plane_modes import PlaneModes
from pyf3d.lpi.waves.table import LightWave
from pyf3d.parallel.decomposition import Decomposition
from pyf3d.plasma import planes

EDGE = 0.9  # of the way from the middle of the k-grid or the box to its end


def _squared(field: np.ndarray) -> np.ndarray:
    return (field.real**2 + field.imag**2).sum(axis=0)


def _beyond(aperture: dict[str, Any], kx: Any, ky: Any) -> Any:
    """How far these wavenumbers lie outside the aperture; negative inside it."""
    x, y = np.asarray(kx - aperture["centre"][0]), np.asarray(ky - aperture["centre"][1])
    x, y = map(abs, mapped(np.linalg.inv(aperture["squeeze"]), x, y))
    half = aperture["half_width"]
    if aperture["shape"] == "round":
        return np.hypot(x, y) - half
    outside = np.hypot(np.maximum(x - half, 0), np.maximum(y - half, 0))
    return outside + np.minimum(np.maximum(x, y) - half, 0)


def _apart(one: dict[str, Any], other: dict[str, Any], grid: Grid) -> bool:
    """Whether two apertures of one envelope at most touch, with their centres a mode or more from
    each other."""
    apart = np.subtract(one["centre"], other["centre"])
    gaps = abs(np.linalg.solve(one["squeeze"], apart))
    if max(abs(apart) * grid.size[:2]) < 2 * math.pi * (1 - 1e-6):
        return False
    if one["shape"] == other["shape"] == "square":
        return max(gaps) >= (one["half_width"] + other["half_width"]) * (1 - 1e-9)
    disc, rest = (one, other) if one["shape"] == "round" else (other, one)
    return _beyond(rest, *disc["centre"]) >= disc["half_width"] * (1 - 1e-9)


class BeamMeter:
    """Shares out the light on a face among `sets`: the beams whose apertures overlap, each set by
    their numbers. It has none if all the beams are one set.

    Each mode of each envelope counts for the beam whose aperture is nearest.
    """

    def __init__(self, entrance: Entrance, parts: Decomposition, device: Device) -> None:
        self._entrance, self._parts, self._device = entrance, parts, device
        self._grid, self._apertures = entrance.optics.grid, entrance.apertures()

        def overlap(one: int, other: int) -> bool:
            return not _apart(self._apertures[one], self._apertures[other], self._grid)

        sets = [each for bundle in entrance.bundles for each in linked(bundle.beams, overlap)]
        self.sets = sets if len(sets) > 1 else []
        self.set_of = {number: place for place, each in enumerate(sets) for number in each}
        self._sectors: dict[LightWave, list[Array]] = {}

    @functools.cached_property
    def _spectrum(self) -> PlaneModes:
        return PlaneModes(self._grid, self._parts, self._device)

    def _owners(self, light: LightWave, kx: np.ndarray, ky: np.ndarray) -> np.ndarray:
        """The set of each of these modes of the light's envelope.

        Light goes back into a lens if its direction in vacuum is the beam's reversed, which is at
        (kx, ky) = -frequency times the beam's. An envelope along a beam counts as aimed at it.
        """
        entrance, carrier = self._entrance, light.carrier
        scale = carrier.direction * carrier.frequency
        middle = np.divide(entrance.optics.tilt(carrier), scale)
        if light.lens is not None:
            middle = entrance.aims[entrance.bundles[light.lens].beams[0]].carrier
        kx, ky = np.broadcast_arrays(middle[0] + kx / scale, middle[1] + ky / scale)
        nearest, owner = np.full(kx.shape, np.inf), np.zeros(kx.shape, int)
        for number, aperture in enumerate(self._apertures):
            distance = _beyond(aperture, kx, ky)
            owner[distance < nearest] = self.set_of[number]
            nearest = np.minimum(nearest, distance)
        return owner

    def sole_owner(self, light: LightWave) -> int | None:
        """The set that all the modes of this light count for, if there is one."""
        widest = np.where(np.array(self._grid.zones) > 1, math.pi / np.array(self._grid.spacing), 0)
        kx, ky = np.linspace(-widest[:2], widest[:2], 65).T
        owners = np.unique(self._owners(light, kx, ky[:, None]))
        return int(owners[0]) if len(owners) == 1 else None

    def measure(self, plane: Array, light: LightWave) -> np.ndarray:
        """Collective in the slab. The sum of |b|^2 over the plane, for each set."""
        if light not in self._sectors:
            owners = self._owners(light, self._spectrum.kx, self._spectrum.ky)
            modes = (np.flatnonzero(owners == place) for place in range(len(self.sets)))
            self._sectors[light] = [self._device.upload(each) for each in modes]
        power = self._spectrum.powers(plane)
        sums = np.array([float(power.take(modes).sum()) for modes in self._sectors[light]])
        return self._parts.plane_sums(sums * planes.zone_count(self._grid))


def stokes_sums(plane: Array, basis: Sequence[Jones]) -> np.ndarray:
    """Stokes's I, Q, U and V, summed over this rank's part of a ring's plane."""
    rows = plane[0]
    if len(basis) == 1:
        x, y = basis[0]
        beat = 2 * x.conjugate() * y
        shares = (1, abs(x) ** 2 - abs(y) ** 2, beat.real, beat.imag)
        return np.multiply(shares, float(rows.any()))

    def summed(*pairs: tuple[int, int]) -> float:
        return sum(float((rows[i] * rows[j]).sum(dtype=float)) for i, j in pairs)

    along_x, along_y = summed((0, 0), (1, 1)), summed((2, 2), (3, 3))
    turning = summed((0, 3)) - summed((1, 2))
    return np.array([along_x + along_y, along_x - along_y, 2 * summed((0, 2), (1, 3)), 2 * turning])


def edge_shares(
    plane: Array, parts: Decomposition, grid: Grid, device: Device
) -> tuple[float, float]:
    """Collective in the slab. The shares of the power near the edge of the k-grid, and of the box.

    The first is in the outer tenth of kx or ky. The second is in the rim, or with none in the
    outer tenth of x or y, where a beam that fills the box has 19% of its power.
    """
    patch = Patch(grid, parts)
    field = patch.field(device.download(plane)).astype(complex)
    here, modes = _squared(field), _squared(patch.fft.forward(field))
    steep, outer = np.zeros(modes.shape, bool), np.zeros(here.shape, bool)
    for axis in resolved_axes(grid):
        steep |= abs((patch.kx, patch.ky)[axis]) * grid.spacing[axis] > EDGE * math.pi
        half = grid.size[axis] / 2
        outer |= abs((patch.x, patch.y)[axis]) > (half - grid.rim if grid.rim else EDGE * half)
    total, at_k_edge, at_box_edge = patch.sums(here, modes[steep], here[outer]).tolist()
    return (at_k_edge / patch.zones / total, at_box_edge / total) if total else (0.0, 0.0)
