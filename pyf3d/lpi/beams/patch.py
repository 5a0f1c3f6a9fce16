"""A rank's patch of a plane, in space and in wavenumber."""

import math
from collections.abc import Sequence

import numpy as np

from pyf3d.driver.grid import Grid
from pyf3d.parallel.box import Box
from pyf3d.parallel.decomposition import Decomposition
from pyf3d.parallel.plane_fft import PlaneFFT
from pyf3d.plasma import planes


def mapped(matrix: np.ndarray, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The matrix times (x, y). A row and a column stay so, if they can."""
    if not matrix[0, 1]:
        return matrix[0, 0] * x, matrix[1, 1] * y
    return matrix[0, 0] * x + matrix[0, 1] * y, matrix[1, 0] * x + matrix[1, 1] * y


def wrapped(offsets: np.ndarray, period: float) -> np.ndarray:
    """Moved by whole periods, to within half of one from 0."""
    return (offsets + period / 2) % period - period / 2


class Patch:
    """Every method that transforms or sums is collective in the slab.

    x and kx are rows, and y and ky columns. `columns` are the indices of kx, in FFT order.
    """

    def __init__(self, grid: Grid, parts: Decomposition) -> None:
        self.grid, self.parts, self.box, self.slab = grid, parts, parts.box, parts.slab
        self.shape = parts.box.shape[1:]
        self.x, self.y = grid.x[None, self.box.slices[2]], grid.y[self.box.slices[1], None]
        self.fft = PlaneFFT(parts)
        self.ky, self.kx = self.fft.wavenumbers(grid.shape, *grid.spacing[:2])
        self.columns = range(grid.zones[0])[self.fft.modes.slices[1]]
        self.zones = grid.zones[0] * grid.zones[1]

    def field(self, plane: np.ndarray) -> np.ndarray:
        """A ring's plane as complex (component, y, x)."""
        return planes.joined(plane.reshape(-1, 2, plane.shape[-1]), self.box)

    def plane_wave(self, tilt: Sequence[float]) -> np.ndarray:
        """Of unit amplitude, at (kx, ky) in rad/um."""
        return np.exp(1j * tilt[0] * self.x) * np.exp(1j * tilt[1] * self.y)

    def boxes(self) -> list[Box]:
        """The patch of each of the slab's ranks, as (y, x)."""
        boxes = (self.parts.layout.box(rank) for rank in range(self.slab.size))
        return [Box(box.start[1:], box.stop[1:]) for box in boxes]

    def sums(self, *values: np.ndarray) -> np.ndarray:
        """Each array's sum over the whole plane."""
        return self.parts.plane_sums(np.array([np.sum(each, dtype=float) for each in values]))

    def around(
        self, place: tuple[float, ...], squeeze: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """x and y across a ray through this place; in a periodic box, through its nearest image."""
        x, y = (
            wrapped(own - centre, size) if centre and not self.grid.rim else own - centre
            for own, centre, size in zip((self.x, self.y), place, self.grid.size, strict=False)
        )
        return mapped(squeeze, x, y)

    def shifted(self, plane: np.ndarray, by: tuple[float, ...]) -> np.ndarray:
        if not any(by):
            return plane
        ramp = np.exp(-1j * self.kx * by[0]) * np.exp(-1j * self.ky * by[1])
        return self.fft.inverse(self.fft.forward(plane) * ramp)

    def wavenumbers_from(self, centre: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
        """kx and ky from this centre. A mode at the grid's edge counts as the nearer alias."""
        along_x, along_y = (2 * math.pi / spacing for spacing in self.grid.spacing[:2])
        return wrapped(self.kx - centre[0], along_x), wrapped(self.ky - centre[1], along_y)
