"""The light that a PlaneDump recorded on a face of the box, read in batches as modes."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from scipy import fft

from pyf3d.analysis.averaging import window_of
from pyf3d.analysis.laser_run import LightWave, settings_of
from pyf3d.analysis.reader import RunReader
from pyf3d.errors import InputError, UnknownNameError
from pyf3d.plasma.constants import CM2_PER_UM2
from pyf3d.plasma.lenses import Lens, combined_share, face_modes, read_lenses
from pyf3d.plasma.time_means import Window, time_weights

BYTES_AT_ONCE = 32 << 20
RECORD = "sim.add(pf.PlaneDump())"


def recorded_names(dumped: list[str], name: str) -> list[str]:
    """The field's polarisations, or else the field, if any of them has been dumped."""
    both = [f"{name}_x", f"{name}_y"]
    if name in dumped and not set(both) <= set(dumped):
        return [name]
    return both if set(both) & set(dumped) else []


def _recorded(run: RunReader, name: str) -> list[xr.DataArray]:
    """Each of the field's polarisations."""
    dumped = run.field_names
    names = recorded_names(dumped, name) or [name]
    if missing := [each for each in names if each not in dumped]:
        unwritten = " If it is there, its first segment of samples has not been written."
        raise UnknownNameError(
            f"The run did not record {missing[0]}, which this measurement is made from. Put "
            f"{RECORD} in the deck, before sim.run."
            + (unwritten if run.status in ("running", "died") else "")
        )
    return [run.field_series(each) for each in names]


def faces_of(run: RunReader, waves: Sequence[LightWave], side: str) -> list["Face"]:
    """Of these light waves. `side` is "entrance" or "exit"."""
    faces = []
    for wave in waves:
        whole, first = f"{wave.process.name}_{side}", wave.name == f"{wave.process.name}1"
        face = Face(run, wave, side)
        if wave.name != wave.process.name and recorded_names(run.field_names, whole):
            face.begin_with(_recorded(run, whole), lit=first)
        faces.append(face)
    return faces


class Recording:
    """Light that was sampled at `times`, in ps."""

    name: str
    times: np.ndarray

    def covering(self, window: Window) -> tuple[int, np.ndarray]:
        """The first sample of the window, and the weight of each from there."""
        times = self.times
        start, stop = window
        gap = 1.001 * (np.diff(times).max() if times.size > 1 else 0)
        if times[0] - gap > start or times[-1] + gap < stop or times[-1] <= start:
            raise InputError(
                f"{self.name} was recorded from {times[0]:.6g} to {times[-1]:.6g} ps, which does "
                f"not cover the average from {start:.6g} to {stop:.6g} ps. Give other times as "
                "between=."
            )
        weights = time_weights(times, window)
        first, last = np.flatnonzero(weights)[[0, -1]]
        return int(first), weights[first : last + 1]

    def window(self, between: Any, history: xr.Dataset, suffix: str = "") -> Window:
        """By default, what was recorded of the usual stretch: a live run has more history."""
        if between is not None:
            return window_of(between, history)
        gap = float(np.diff(self.times).max(initial=0))
        if self.times.size < 2:
            raise InputError(f"{self.name} has only one sample. Record it more often: {RECORD}.")
        recorded = history.sel(time=slice(None, self.times[-1] + gap))
        start, stop = window_of(None, recorded, suffix)
        return max(start, min(float(self.times[0]), stop) - gap), stop


class Face(Recording):
    """One light wave on one face, with all its polarisations."""

    def __init__(self, run: RunReader, wave: LightWave, side: str) -> None:
        self.name = f"{wave.name}_{side}"
        self._parts = _recorded(run, self.name)
        self._earlier: list[xr.DataArray] = []  # the samples before its own, unless they are dark
        self._late = 0  # how many those are
        names = [str(part.name) for part in self._parts]
        settings = settings_of(run)
        self.attributes: Mapping[str, Any] = self._parts[0].attrs
        self.wavelength = float(self.attributes["wavelength"])
        self._backward = wave.carrier[2] < 0
        self._carrier = json.loads(self.attributes.get("carrier", "[0, 0]"))
        along = self.lenses()[wave.beams[0]] if wave.beams else None
        self.modes = face_modes(settings["grid.zones"], settings["grid.size"], self._carrier, along)
        for part in self._parts:
            if part.shape[1:] != self.modes.shape:
                raise InputError(
                    f"The dump of {part.name} holds only some of the plane's zones, which would "
                    "give wrong angles and powers. Record it without stride= or region=; a larger "
                    "every=pf.Steps(n) makes it smaller instead."
                )
        count = min(part.sizes["time"] for part in self._parts)  # a live run may be between them
        self.times = self._parts[0]["time"].values[:count]
        if not np.array_equal(self._parts[-1]["time"].values[:count], self.times):
            raise InputError(f"{' and '.join(names)} were recorded at different times: {RECORD}.")
        self.polarisations = len(names)

    def begin_with(self, whole: list[xr.DataArray], lit: bool) -> None:
        """An envelope may be recorded only from when the run added one. Until then the first was
        its process's `whole` light, and an added one was dark."""
        if whole[0].attrs["series"] == self.attributes["series"]:
            times = whole[0]["time"].values
            self._late = int(np.searchsorted(times, self.times[0]))
            self._earlier = whole if lit else []
            self.times = np.append(times[: self._late], self.times)

    def _samples(self, start: int, stop: int) -> np.ndarray:
        """As (time, polarisation, y, x), without the carrier's tilt."""
        light = np.zeros((stop - start, self.polarisations, *self.modes.shape), np.complex64)
        own = min(max(start, self._late), stop)
        for number, part in enumerate(self._earlier if own > start else ()):
            light[: own - start, number] = part.isel(time=slice(start, own)).values
        for number, part in enumerate(self._parts if own < stop else ()):
            some = slice(own - self._late, stop - self._late)
            light[own - start :, number] = part.isel(time=some).values
        if any(self._carrier):
            x, y = (self._parts[0][letter].values for letter in "xy")
            phase = self._carrier[0] * x + self._carrier[1] * y[:, None]
            light *= np.exp(-1j * phase).astype(np.complex64)
        return light

    def lenses(self, f_number: Any = None) -> list[Lens]:
        """Each beam's, as this light sees it."""
        lenses = read_lenses(self.attributes, f_number)
        return [lens.seen_by(self.wavelength, self._backward) for lens in lenses]

    def into_lenses(self, f_number: Any, beams: Sequence[int]) -> np.ndarray:
        """The share of each mode that the lenses of these beams collect."""
        lenses = self.lenses(f_number)
        return combined_share([lenses[number] for number in beams], self.modes)

    def nearest_to(self, f_number: Any, beams: Sequence[int]) -> np.ndarray:
        """Whether each mode is as near to the lens of one of these beams as to any other."""
        beyond = np.array([lens.beyond(self.modes) for lens in self.lenses(f_number)])
        return np.asarray(beyond[list(beams)].min(axis=0) <= beyond.min(axis=0) + 1e-9)

    def amplitudes(self, first: int, last: int) -> Iterator[np.ndarray]:
        """Batches of (time, polarisation, y, x), scaled so that |mode|^2 is its power in W."""
        zones = math.prod(self.modes.zones)
        scale = np.float32(math.sqrt(math.prod(self.modes.size) * CM2_PER_UM2) / zones)
        step = max(1, BYTES_AT_ONCE // (8 * zones * self.polarisations))
        for start in range(first, last, step):
            light = self._samples(start, min(start + step, last))
            yield fft.fftshift(fft.fft2(light * scale, overwrite_x=True), axes=(2, 3))

    def powers(self, first: int, last: int) -> Iterator[np.ndarray]:
        """Batches of (time, y, x), in W."""
        for batch in self.amplitudes(first, last):
            yield (abs(batch).astype(float) ** 2).sum(axis=1)

    def mean_powers(self, window: Window) -> np.ndarray:
        """Of each mode, in W."""
        first, weights = self.covering(window)
        total = np.zeros(self.modes.shape)
        done = 0
        for batch in self.powers(first, first + len(weights)):
            total += np.tensordot(weights[done : done + len(batch)], batch, 1)
            done += len(batch)
        return total
