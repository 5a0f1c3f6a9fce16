"""The fully kinetic linear gain of scattered light along a line parallel to z:

G(w_1) = integral of k^2 |a_0|^2 Im K(w_0 - w_1 - k . u) / (4 |k_1z|) dz,

where k is the vector k_0 - k_1. Tilts are (kx, ky), as shares of the laser's wavenumber in vacuum.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from pyf3d.lpi.optics import index
from pyf3d.plasma.constants import LIGHT_SPEED, angular_frequency, relativistic_intensity
from pyf3d.plasma.kinetic.collisions import langdon_factor
from pyf3d.plasma.kinetic.resonance import Resonance
from pyf3d.plasma.kinetic.response import coupling_response
from pyf3d.plasma.medium import ACROSS, Conditions, Medium

Tilt = tuple[float, float]
ALONG_Z: Tilt = (0.0, 0.0)
BATCH = 65536  # values of K at a time
NUDGE = 1e-7  # of the laser's frequency, for a slope by finite difference
USUAL_LIGHT = {"ion": (0.99, 1.0), "langmuir": (0.5, 0.9)}  # its frequencies, by kind of wave


def evenly(count: int, most: int | None) -> np.ndarray:
    """The indices of at most so many of `count` points, spread from the first to the last."""
    return np.linspace(0, count - 1, min(count, most or count)).round().astype(int)


def refined(
    points: np.ndarray, values: np.ndarray, around: slice, parts: int, function: Callable
) -> tuple[np.ndarray, np.ndarray]:
    """A function's samples, with each step between the points `around` cut into so many parts."""
    finer = np.linspace(points[around][:-1], points[around][1:], parts + 1)[1:-1].ravel()
    points, first = np.unique(np.append(points, finer), return_index=True)
    return points, np.append(values, function(finer))[first]


def segment_means(values: np.ndarray) -> np.ndarray:
    """The mean of a function between neighbouring samples, taking its reciprocal as linear.

    That is exact through a pole, so a resonance narrower than a zone keeps its whole gain.
    """
    a, b = values[..., :-1], values[..., 1:]
    means = (a + b) / 2
    apart = (abs(a - b) > 1e-3 * abs(means)) & (a != 0) & (b != 0)
    a, b = a[apart], b[apart]
    ratios = a / b
    logarithms = np.log(abs(ratios)) + 1j * np.angle(ratios)  # a complex log is twice as slow
    means[apart] = a * b * logarithms / (a - b)
    return means


def _beyond(last: np.ndarray, inner: np.ndarray, share: float) -> np.ndarray:
    """The function at this share of a step beyond its last sample, as its detuning goes on."""
    found, known = last.copy(), (last != 0) & (inner != 0)
    last, inner = 1 / last[known], 1 / inner[known]
    found[known] = 1 / (last + share * (last - inner).real)
    return found


def stretch_means(values: np.ndarray, z: np.ndarray, dz: float) -> np.ndarray:
    """As `segment_means` of (frequency, z), with the half zone at each end of the box too. The
    nearest sample alone would make a spike there of any resonance narrower than a zone."""
    first, last = values[:, :1], values[:, -1:]
    if len(z) > 1:
        first = _beyond(first, values[:, 1:2], dz / 2 / (z[1] - z[0]))
        last = _beyond(last, values[:, -2:-1], dz / 2 / (z[-1] - z[-2]))
    return segment_means(np.concatenate([first, values, last], axis=1))


def index_along_z(frequency: float | np.ndarray, ne: np.ndarray, tilt: Tilt) -> np.ndarray:
    """|kz| c / w_0 of light that goes along the line of a laser with this tilt."""
    if not any(tilt):
        return index(frequency, ne)
    squared_sine = (tilt[0] ** 2 + tilt[1] ** 2) / index(1.0, ne) ** 2
    return index(frequency, ne + squared_sine * index(frequency, ne) ** 2)


def opacity(
    medium: Medium, at: Conditions, frequency: float | np.ndarray, tilt: Tilt = ALONG_Z
) -> np.ndarray:
    """kappa in 1/um of z, in weak light."""
    rate = medium.light_collisions(at, frequency) * at.ne
    return np.asarray(rate / (LIGHT_SPEED * frequency * index_along_z(frequency, at.ne, tilt)))


def langdon_alpha(
    medium: Medium, at: Conditions, frequency: float | np.ndarray, tilt: Tilt = ALONG_Z
) -> np.ndarray:
    """Z* v_osc^2 / v_e^2 for each W/cm^2 of light at this frequency."""
    along = index_along_z(frequency, at.ne, tilt)
    flux = relativistic_intensity(medium.wavelength) * frequency * along
    return np.asarray(medium.langdon_strength(at) / flux)


def light_left(depths: np.ndarray) -> np.ndarray:
    """The share of the light that reaches the middle of each of these depths, along axis 0."""
    return np.exp(depths / 2 - np.cumsum(depths, axis=0))


def langdon_depths(weak: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """Optical depths with Langdon's factor, from those in weak light and the alpha that the light
    would give if none were absorbed. Each pass lets more light through, up to the solution."""
    depths = weak
    for _ in range(100):
        before, depths = depths, weak * langdon_factor(alpha * light_left(depths))
        if (before - depths).sum(axis=0).max() < 1e-9:
            break
    return depths


class GainLine:
    """Gain per W/cm^2 at the entrance. Frequencies are shares of the laser envelope's.

    `langdon` is the intensity there that lowers the pump's absorption, in W/cm^2. The pump has
    `tilt`. The light goes along a laser with the tilt `lens`, which by default is the same.
    """

    def __init__(
        self,
        medium: Medium,
        line: Conditions,
        wave: str,
        pump: float,
        absorbing: bool,
        most_points: int | None = None,
        forward: bool = False,
        langdon: float = 0.0,
        tilt: Tilt = ALONG_Z,
        lens: Tilt | None = None,
    ) -> None:
        self.tilt, self.lens = tilt, tilt if lens is None else lens
        self.medium, self.wave, self.pump = medium, wave, pump
        self.sign = -1 if forward else 1
        self.frequency = angular_frequency(medium.wavelength)
        self.dz = medium.grid.spacing[2]
        count = len(line.ne)
        left = np.ones(count)
        if absorbing:
            alpha = langdon * langdon_alpha(medium, line, pump, tilt)
            left = light_left(langdon_depths(opacity(medium, line, pump, tilt) * self.dz, alpha))
        kept = evenly(count, most_points)
        self.z = medium.grid.z[kept]
        self.at = line.part(kept)
        # The densest plasma that light from each place meets on its way out.
        self.densest = np.maximum.accumulate(line.ne[:: self.sign])[:: self.sign][kept]
        self.pump_index = index_along_z(pump, self.at.ne, tilt)
        self.quiver = left[kept] / (relativistic_intensity(medium.wavelength) * self.pump_index)

    def _beat(self, scattered: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """|k_1z|, the size of the beat's k, and k . u."""
        vacuum, at = self.frequency / LIGHT_SPEED, self.at
        k1 = vacuum * index_along_z(scattered, at.ne, self.lens)
        k = vacuum * self.pump_index + self.sign * k1
        doppler = k * at.uz
        if any(self.tilt) or any(self.lens):
            ratio = self.sign * index(scattered, at.ne) / index(1.0, at.ne)
            for name, own, other in zip(ACROSS, self.tilt, self.lens, strict=True):
                across = vacuum * (own + ratio * other)
                k, doppler = np.hypot(k, across), doppler + across * at.across[name]
        return k1, k, doppler

    @functools.cached_property
    def _ions_and_collisions(self) -> tuple[Any, np.ndarray]:
        rate = self.medium.collisions(self.at) if self.wave == "langmuir" else np.zeros(())
        return self.medium.ions(self.at), rate

    def _kinetic(self, beat: np.ndarray, k: np.ndarray) -> np.ndarray:
        medium, at = self.medium, self.at
        ions, rate = self._ions_and_collisions
        warm = self.wave == "langmuir" and medium.plasma.relativistic
        return coupling_response(beat, k, at.ne * medium.critical, at.Te, at.Ti, ions, rate, warm)

    def _integrand(self, scattered: np.ndarray) -> np.ndarray:
        """At each (frequency, point). Its imaginary part is gain."""
        k1, k, doppler = self._beat(scattered)
        response = self._kinetic((self.pump - scattered) * self.frequency - doppler, k)
        return np.where(scattered**2 > self.densest, k**2 * self.quiver * response / (4 * k1), 0)

    def _batches(self, frequencies: np.ndarray) -> list[np.ndarray]:
        """As columns."""
        return np.array_split(frequencies[:, None], 1 + frequencies.size * len(self.z) // BATCH)

    def gain(self, frequencies: np.ndarray) -> np.ndarray:
        batches = (each for each in self._batches(frequencies) if each.size)
        return np.concatenate([np.empty(0), *map(self._gain, batches)])

    def _gain(self, scattered: np.ndarray) -> np.ndarray:
        return np.asarray(self._over_stretches(scattered).sum(axis=1))

    def stretches(self, frequencies: np.ndarray) -> np.ndarray:
        """The gain between each point and the next, as (frequency, stretch)."""
        return np.concatenate([self._over_stretches(each) for each in self._batches(frequencies)])

    def neutral_light(self) -> tuple[np.ndarray, np.ndarray]:
        """At each point: the frequency of the light whose beat with the pump is at rest in the
        plasma, and so neither gains nor loses; and the ion wave's frequency."""
        _, k, doppler = self._beat(np.full(self.z.shape, self.pump))
        pole = self.medium.resonance("ion", k, self.at)
        return self.pump - doppler / self.frequency, pole.frequency / self.frequency

    def _over_stretches(self, scattered: np.ndarray) -> np.ndarray:
        local = self._integrand(scattered)
        lengths = np.concatenate([[self.dz / 2], np.diff(self.z), [self.dz / 2]])
        return np.asarray(stretch_means(local, self.z, self.dz).imag * lengths)

    @functools.cached_property
    def _poles(self) -> tuple[np.ndarray, np.ndarray, Resonance]:
        """At each point: the frequency of the light that resonates, and its wave's k and pole."""
        scattered = np.full(self.z.shape, self.pump)
        for _ in range(6):  # Newton's method
            _, k, doppler = self._beat(scattered)
            pole = self.medium.resonance(self.wave, k, self.at)
            _, next_k, next_doppler = self._beat(scattered + NUDGE)
            change = pole.group_velocity * (abs(next_k) - abs(k)) + next_doppler - doppler
            slope = np.maximum(1 + change / (NUDGE * self.frequency), 0.5)
            step = (self.pump - scattered - (pole.frequency + doppler) / self.frequency) / slope
            scattered = scattered + step
            if abs(step).max(initial=0) < 1e-8:
                break
        return scattered, k, pole

    def _gets_out(self, scattered: np.ndarray, pole: Resonance) -> np.ndarray:
        """Which points have a resonance whose light is not cut off on its way out."""
        return np.asarray((pole.strength > 0) & (scattered > np.sqrt(self.densest)))

    def _resonances(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Where light can resonate: its frequency, the damping and the wave's frequency."""
        scattered, _, found = self._poles
        real = self._gets_out(scattered, found)
        scale = self.frequency
        return scattered[real], found.damping[real] / scale, found.frequency[real] / scale

    def resonant_light(self) -> tuple[np.ndarray, np.ndarray]:
        """The points that have a resonance whose light gets out, and that light's frequency."""
        scattered, _, found = self._poles
        points = np.flatnonzero(self._gets_out(scattered, found))
        return points, scattered[points]

    def spectrum(self, most_samples: int) -> tuple[np.ndarray, np.ndarray]:
        """Rising frequencies that span the resonances and include the peak, and their gains.

        Both are empty if the wave resonates nowhere on the line.
        """
        centres, widths, shifts = self._resonances()
        if not centres.size:
            return centres, centres
        margins = np.minimum(8 * widths, 0.5 * shifts) if self.wave == "langmuir" else shifts
        low = max((centres - margins).min(), np.sqrt(self.densest.min()), 0.05)
        high = (centres + margins).max()
        count = int(np.clip(6 * (high - low) / widths.min(), 201, most_samples))
        frequencies = np.union1d(
            np.linspace(low, high, count), np.quantile(centres, np.linspace(0, 1, 17))
        )
        frequencies = frequencies[np.diff(frequencies, prepend=0) > 1e-10]
        gains = self.gain(frequencies)
        if self.wave == "ion":  # a faster ion mode may lie far beyond the strongest
            beyond = np.linspace(low - 3 * shifts.max(), low, 96, endpoint=False)
            theirs = self.gain(beyond)
            kept = np.logical_or.accumulate(theirs > 0.005 * gains.max())
            frequencies = np.append(beyond[kept], frequencies)
            gains = np.append(theirs[kept], gains)
        for _ in range(3):
            best = int(gains.argmax())
            around = slice(max(best - 1, 0), best + 2)
            frequencies, gains = refined(frequencies, gains, around, 5, self.gain)
        return frequencies, gains
