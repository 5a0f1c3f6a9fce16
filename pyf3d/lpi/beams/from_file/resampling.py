"""Putting a beam file's field on the grid's entrance plane, or saying why it does not fit."""

import functools
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import xxhash
from scipy import fft
from scipy.interpolate import make_interp_spline

from pyf3d.driver.grid import Grid
from pyf3d.errors import InputError
from pyf3d.io import broadcast
from pyf3d.lpi.beams.description import Beam
from pyf3d.lpi.beams.from_file.facts import FileFacts
from pyf3d.lpi.beams.from_file.storage import open_beam
from pyf3d.lpi.beams.from_file.stored import StoredBeam, starts_at_zero
from pyf3d.lpi.beams.from_file.stretching import Plane, on_nearest_modes, stretched
from pyf3d.lpi.beams.from_file.survey import blurred, brightness
from pyf3d.lpi.beams.patch import Patch
from pyf3d.parallel.box import Box

NEGLIGIBLE = 0.01  # of the power, or of the peak intensity
SAME_WAVELENGTH = 0.005
SAME_BOX = 0.01  # of the distance between two of the file's points

Sampler = Callable[[np.ndarray], np.ndarray]


def _spline(values: np.ndarray, known: np.ndarray) -> Sampler:
    """Along axis 0; zero outside what is known."""
    slack = 1e-6 * (known[-1] - known[0]) / len(known)
    spline = make_interp_spline(known, values, min(5, len(known) - 1))

    def at(wanted: np.ndarray) -> np.ndarray:
        inside = (wanted >= known[0] - slack) & (wanted <= known[-1] + slack)
        result = np.zeros((*wanted.shape, *values.shape[1:]), complex)
        result[inside] = spline(wanted[inside])
        return result

    return at


def _matches(known: np.ndarray, grid: Grid, axis: int) -> bool:
    wanted = (grid.x, grid.y)[axis]
    return len(known) == len(wanted) and abs(known - wanted).max() < 1e-6 * grid.spacing[axis]


def _is_period(known: np.ndarray, grid: Grid, axis: int) -> bool:
    """Whether these points are evenly spread over one period of the box."""
    steps = np.diff(known, append=known[0] + grid.size[axis]) * len(known) / grid.size[axis]
    return bool(abs(steps - 1).max() < SAME_BOX)


def _centred(known: np.ndarray, grid: Grid, axis: int) -> np.ndarray:
    """Rising coordinates that start at a corner, moved to start from the middle as the box's do."""
    if not starts_at_zero(known):
        return known
    middle = known[len(known) // 2] if _is_period(known, grid, axis) else known[[0, -1]].mean()
    return np.asarray(known - middle)


def _periodic(values: np.ndarray, known: np.ndarray, wanted: np.ndarray, size: float) -> np.ndarray:
    """The Fourier series through axis 0, at other points that are evenly spread over its period."""
    numbers = np.rint(fft.fftfreq(len(known)) * len(known)).astype(int)
    turn = np.exp(2j * math.pi * numbers * (wanted[0] - known[0]) / size)
    modes = np.zeros((len(wanted), values.shape[1]), complex)
    np.add.at(modes, numbers % len(wanted), fft.fft(values, axis=0, norm="forward") * turn[:, None])
    return np.asarray(fft.ifft(modes, axis=0, norm="forward"))


def _along(
    values: np.ndarray, known: np.ndarray, grid: Grid, axis: int, wraps: bool
) -> Callable[[slice], np.ndarray]:
    """Resamples axis 0 of `values` onto a stretch of the grid's x or y."""
    wanted = (grid.x, grid.y)[axis]
    if len(known) == 1:
        return lambda part: values.repeat(len(wanted[part]), axis=0)
    if _matches(known, grid, axis):
        return values.__getitem__
    if wraps:
        return _periodic(values, known, wanted, grid.size[axis]).__getitem__
    spline = _spline(values, known)
    return lambda part: spline(wanted[part])


def _check_fit(values: np.ndarray, known: np.ndarray, grid: Grid, axis: int, path: Path) -> bool:
    """Along axis 0 of `values`. Returns whether the beam covers the box only by wrapping round."""
    wanted, letter, spacing = (grid.x, grid.y)[axis], "xy"[axis], grid.spacing[axis]
    if 1 in (len(known), len(wanted)) or _matches(known, grid, axis) or not values.any():
        return False
    power = (abs(values) ** 2).sum(axis=1)
    step = np.diff(known).mean()
    extents = (
        f"the file has {letter} from {known[0]:.4g} to {known[-1]:.4g} um, and the box from "
        f"{wanted[0]:.4g} to {wanted[-1]:.4g} um"
    )
    fitting = f"Make the box {len(known) * step:.6g} um wide along {letter}"
    edges = power[[0, -1]] > NEGLIGIBLE * power.max()
    cut = (edges & [wanted[0] < known[0] - 1e-6, wanted[-1] > known[-1] + 1e-6]).any()
    wraps = bool(cut) and _is_period(known, grid, axis)
    lost = power[abs(known) > grid.size[axis] / 2 + spacing].sum() / power.sum()
    if lost > NEGLIGIBLE and not wraps:
        remedy = fitting if edges.any() else "Widen the box"
        raise InputError(f"{lost:.0%} of the power in {path} misses the box: {extents}. {remedy}.")
    if cut and not wraps:
        raise InputError(
            f"{path} does not cover the box, and is still bright at its edge: {extents}. "
            f"{fitting}, or check the file's units."
        )
    k = 2 * math.pi * fft.fftfreq(len(known), step)
    modes = (abs(fft.fft(values, axis=0)) ** 2).sum(axis=1)
    if (lost := modes[abs(k) > math.pi / spacing].sum() / modes.sum()) > NEGLIGIBLE:
        raise InputError(
            f"The grid is too coarse for {path}: {lost:.0%} of its power is at angles that "
            f"d{letter} = {spacing:.3g} um cannot carry. Use more zones along {letter}."
        )
    return wraps


def _from_modes(modes: np.ndarray, radii: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sum the azimuthal modes (0, cos 1, sin 1, ...) on a square mesh as fine as theirs."""
    line = np.linspace(-radii[-1], radii[-1], min(2 * len(radii) - 1, 2049))
    radius, angle = np.hypot(line, line[:, None]), np.arctan2(line[:, None], line)
    values = np.zeros(radius.shape, complex)
    for number, mode in enumerate(modes):
        turn = (np.sin if number and number % 2 == 0 else np.cos)((number + 1) // 2 * angle)
        values += turn * _spline(mode, radii)(np.maximum(radius, radii[0]))
    return values, line, line


class Source:
    """A file's moments on the grid. The first that is asked for decides how they fit.

    `spread` is how many times a tilt has enlarged the beam's area.
    """

    def __init__(
        self, stored: StoredBeam, facts: FileFacts, grid: Grid, squeeze: np.ndarray
    ) -> None:
        self._stored, self._facts, self._grid = stored, facts, grid
        self._squeeze = None if np.array_equal(squeeze, np.eye(2)) else squeeze
        self.spread = 1.0
        self._is_bright: bool | None = None  # at its edge
        self._kept: dict[int, float] = {}  # by array, the factor that restores merged modes' power
        self._wraps: dict[tuple[int, int], bool] = {}  # by array and axis
        self._cuts: dict[int, np.ndarray] = {}  # by moment, if the grid is a cut through speckles
        self._in_spot = np.ones((1, 1), bool)  # where such a cut lies in the spot
        self.checksums = [xxhash.xxh3_128() for _ in facts.polarisations]

    def _tilted(self, array: int, plane: Plane, squeeze: np.ndarray) -> Plane:
        grid, (values, *known) = self._grid, plane
        axes = [axis for axis in (0, 1) if grid.zones[axis] > 1 and len(known[axis]) > 1]
        is_periodic = self._facts.fills and all(
            _is_period(known[axis], grid, axis)
            or _is_period(known[axis] / squeeze[axis, axis], grid, axis)
            for axis in axes
        )
        if is_periodic:
            moved, x, y = on_nearest_modes(plane, squeeze, grid)
            if array not in self._kept and moved.any():
                self._kept[array] = float(np.linalg.norm(values) / np.linalg.norm(moved))
            self.spread = math.prod(
                grid.size[a] / len(known[a]) / np.diff(known[a]).mean() for a in axes
            )
            return moved * self._kept.get(array, 1.0), x, y
        self.spread = 1 / float(np.linalg.det(squeeze[np.ix_(axes, axes)]))
        if self._is_bright is None and values.any():
            edges = np.concatenate([values[[0, -1]].ravel(), values[:, [0, -1]].ravel()])
            self._is_bright = bool(abs(edges).max() ** 2 > NEGLIGIBLE * abs(values).max() ** 2)
        return stretched(plane, squeeze, grid, self._stored.path, bool(self._is_bright))

    def _on_grid(self, array: int, values: np.ndarray) -> Callable[[Box], np.ndarray]:
        grid, path, x, y = self._grid, self._stored.path, self._stored.x, self._stored.y
        if x is None:
            if values.shape != grid.shape[1:]:
                raise InputError(
                    f"The beam in {path} has the shape {values.shape}, and the grid's planes "
                    f"{grid.shape[1:]} as (y, x). Match them, or add datasets x and y to the file."
                )
            if self._squeeze is None:
                return lambda box: values[box.slices]
            x, y = grid.x, grid.y
        if y is None:
            values, x, y = _from_modes(values, x)
        down, across = (slice(None, None, -1 if k[0] > k[-1] else 1) for k in (y, x))
        values = values[down, across]
        x, y = _centred(x[across], grid, 0), _centred(y[down], grid, 1)
        if self._squeeze is not None:
            values, x, y = self._tilted(array, (values, x, y), self._squeeze)
        if (array, 1) not in self._wraps:
            self._wraps[array, 1] = _check_fit(values, y, grid, 1, path)
        rows = _along(values, y, grid, 1, self._wraps[array, 1])
        if (array, 0) not in self._wraps:
            seen = values if grid.zones[1] > 1 else rows(slice(1))
            self._wraps[array, 0] = _check_fit(seen.T, x, grid, 0, path)

        @functools.lru_cache(1)  # patches come a band at a time
        def band(start: int, stop: int) -> Callable[[slice], np.ndarray]:
            return _along(rows(slice(start, stop)).T, x, grid, 0, self._wraps[array, 0])

        return lambda box: band(box.start[0], box.stop[0])(box.slices[1]).T

    def at(self, moment: int) -> Callable[[Box], np.ndarray]:
        """What gives this moment's relative amplitudes on any (y, x) patch, as (array, y, x)."""
        arrays = self._stored.read(moment)
        if self._facts.scale:
            arrays = arrays / math.sqrt(self._facts.scale)
        for checksum, values in zip(self.checksums, arrays, strict=True):
            checksum.update(values.tobytes())
        samplers = [self._on_grid(*each) for each in enumerate(arrays)]

        def sample(box: Box) -> np.ndarray:
            return np.array([sampler(box) for sampler in samplers])

        plane = self._grid.shape[1:]
        is_cut = any(own > 1 == zones for own, zones in zip(arrays.shape[1:], plane, strict=True))
        if is_cut and self._facts.speckled:
            self._cuts[moment] = sample(Box.whole(plane))
            if moment == self._facts.moment and not self._facts.fills:
                spot = self._on_grid(0, blurred(brightness(arrays)))
                self._in_spot = spot(Box.whole(plane)).real >= 0.5
        return sample

    def gain(self) -> float:
        """The factor in brightness that gives a cut through speckles their mean, once every moment
        has been asked for."""
        facts = self._facts
        if not (self._cuts and self._in_spot.any()):
            return 1.0
        each = np.array([brightness(cut) for cut in self._cuts.values()])
        mean = each.mean(axis=0)
        if facts.timing and facts.timing.is_pulse:
            mean *= each.sum(axis=(1, 2)).max() / mean.sum()
        return facts.level / float(mean.mean(where=self._in_spot))


@contextmanager
def resampled(beam: Beam, facts: FileFacts, patch: Patch, squeeze: np.ndarray) -> Iterator[Source]:
    """For rank 0. The checksum of what has been read joins the run's inputs."""
    with open_beam(beam.profile) as stored:
        if stored.wavelength and abs(stored.wavelength / beam.wavelength - 1) > SAME_WAVELENGTH:
            raise InputError(
                f"{stored.path} holds light of {stored.wavelength:.5g} um, but the beam's "
                f"wavelength is {beam.wavelength:.5g} um. Make them agree."
            )
        yield (source := Source(stored, facts, patch.grid, squeeze))
    checksums = (f"xxh3_128:{each.hexdigest()}" for each in source.checksums)
    broadcast.record_input(patch.slab, stored.path, " ".join(checksums))
