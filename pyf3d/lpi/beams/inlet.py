"""Filling the plane that enters a ring, every step: a sum of patterns times factors."""

import cmath
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pyf3d.lpi.backends.device import Array, Device
from pyf3d.lpi.beams.entrance import Entrance
from pyf3d.lpi.beams.from_file.playback import NEAREST, Recording, polynomial_weights, weights_at
from pyf3d.lpi.beams.modulation import Modulation
from pyf3d.lpi.beams.patch import Patch
from pyf3d.native import core
from pyf3d.plasma import planes

# Light with SSD is a polynomial through its six nearest frames, which are this many radians of its
# highest frequency apart. The error at that frequency is 0.005 * 0.4^6 = 2e-5 of the amplitude.
FRAMES, FRAME_PHASE = NEAREST, 0.4


def as_rows(pattern: np.ndarray, part: planes.Part) -> np.ndarray:
    """Complex (component, y, x) as a ring has it: (2 * components, pitch)."""
    return planes.split(pattern, part).reshape(2 * len(pattern), -1)


def superpose(device: Any, plane: Array, patterns: Array, factors: Sequence[complex]) -> None:
    """As pf_superpose of csrc/entrance/superpose.h."""
    if not device.on_gpu:
        pairs = np.array(factors, np.complex64).view(np.float32).reshape(-1, 2)
        core.superpose(device.variant, plane, patterns, pairs, device.threads)
        return
    turns = np.array([[(z.real, -z.imag), (z.imag, z.real)] for z in factors], np.float32)
    parts = patterns.reshape(len(factors), -1, 1, 2, plane.shape[-1])
    terms = device.upload(turns)[:, None, :, :, None] * parts
    plane[...] = terms.sum(axis=(0, 3)).reshape(plane.shape)


class SeedInlet:
    """One pattern at one frequency."""

    def __init__(self, pattern: np.ndarray, offset: float, patch: Patch, device: Device) -> None:
        """`offset` is in rad/ps above the envelope."""
        self._pattern = device.upload(as_rows(pattern, patch.box)[None])
        self._offset, self._device = offset, device
        self.set_amplitude(0.0)

    def set_amplitude(self, amplitude: float) -> None:
        self._amplitude = amplitude
        self._steady = None if self._offset and self._amplitude else self._pattern * self._amplitude

    def fill(self, plane: Array, time: float) -> None:
        if self._steady is None:
            factor = self._amplitude * cmath.exp(-1j * self._offset * time)
            superpose(self._device, plane, self._pattern, [factor])
        else:
            plane[...] = self._steady


class _Dispersed(NamedTuple):
    modes: np.ndarray
    across: tuple[np.ndarray, np.ndarray]  # kx and ky from the aperture's centre
    modulation: Modulation


class _Played(NamedTuple):
    recording: Recording
    amplitude: float
    modulation: Modulation


class _Film:
    """Light that is a polynomial through its nearest frames. Those are at fixed times and in fixed
    slots, so the light depends on nothing but the time."""

    def __init__(self, slots: Array, patch: Patch, device: Device) -> None:
        self._slots, self._patch, self._device = slots, patch, device
        self._held: list[int | None] = [None] * FRAMES

    def _frame(self, number: int) -> np.ndarray:
        raise NotImplementedError

    def _weights(self, time: float) -> Mapping[int, complex]:
        raise NotImplementedError

    def factors(self, time: float) -> list[complex]:
        """Collective in the slab. Brings the slots up to this time, and weighs them."""
        factors = [0j] * FRAMES
        for number, weight in self._weights(time).items():
            slot = number % FRAMES
            if self._held[slot] != number:
                rows = as_rows(self._frame(number), self._patch.box)
                self._slots[slot] = self._device.upload(rows)
                self._held[slot] = number
            factors[slot] = weight
        return factors


class _DispersedFilm(_Film):
    """The beams with SSD that share a pulse. A frame takes a transform, and lasts many steps."""

    def __init__(self, beams: list[_Dispersed], slots: Array, patch: Patch, device: Device) -> None:
        super().__init__(slots, patch, device)
        self._beams = beams
        self._interval = FRAME_PHASE / max(beam.modulation.band for beam in beams)

    def _frame(self, number: int) -> np.ndarray:
        time = number * self._interval
        total = np.zeros_like(self._beams[0].modes)
        for modes, (kx, ky), modulation in self._beams:
            along_x = modulation.dispersion(0, kx, time) * modulation.carrier(time)
            term = modes * along_x.astype(np.complex64)
            term *= modulation.dispersion(1, ky, time).astype(np.complex64)
            total += term
        return self._patch.fft.inverse(total)

    def _weights(self, time: float) -> Mapping[int, complex]:
        place = time / self._interval
        first = math.floor(place) - FRAMES // 2 + 1
        height = self._beams[0].modulation.height(time)
        weights = polynomial_weights(place, range(first, first + FRAMES))
        return {number: height * weight for number, weight in weights.items()}


class _PlayedFilm(_Film):
    """A beam whose file is played."""

    def __init__(self, beam: _Played, slots: Array, patch: Patch, device: Device) -> None:
        super().__init__(slots, patch, device)
        (self._moments, self._timing), self._amplitude, self._modulation = beam

    def _frame(self, number: int) -> np.ndarray:
        return np.asarray(self._moments[number % self._timing.moments])

    def _weights(self, time: float) -> Mapping[int, complex]:
        whole = self._amplitude * self._modulation.height(time) * self._modulation.carrier(time)
        return {number: whole * weight for number, weight in weights_at(self._timing, time).items()}


class LaserInlet:
    """The beams with these `numbers`, as the entrance has them now.

    The terms are the sum of the steady beams, then each beam that varies as a whole, then frames.
    `fill` is collective in the first slab.
    """

    def __init__(self, entrance: Entrance, device: Device, numbers: Sequence[int]) -> None:
        self._entrance, self._device, self._numbers = entrance, device, numbers
        self.set_amplitudes([0.0] * len(entrance.offsets))

    def set_amplitudes(self, amplitudes: Sequence[float]) -> None:
        """|b| where a pattern is 1, for each beam at its pulse's peak."""
        self._amplitudes = list(amplitudes)
        self._followed: object = None  # the entrance's modulations that the terms were made for

    def _make_terms(self) -> None:
        entrance, patch, device = self._entrance, self._entrance.patch, self._device
        self._followed = entrance.modulations
        steady, varying, played = [], [], []
        by_pulse: dict[Any, list[_Dispersed]] = {}
        for number in self._numbers:
            modulation, aim = entrance.modulations[number], entrance.aims[number]
            scaled = entrance.patterns[number] * np.float32(self._amplitudes[number])
            if recording := entrance.recordings[number]:
                played.append(_Played(recording, self._amplitudes[number], modulation))
            elif modulation.steady or not self._amplitudes[number]:
                steady.append(scaled)
            elif modulation.dispersed:
                kx, ky = patch.wavenumbers_from(tuple(entrance.direction(number) - aim.carrier))
                across = kx / aim.squeeze[0, 0], ky / aim.squeeze[1, 1]
                pulse = id(modulation.pulse) if callable(modulation.pulse) else modulation.pulse
                beam = _Dispersed(patch.fft.forward(scaled), across, modulation)
                by_pulse.setdefault(pulse, []).append(beam)
            else:
                varying.append((scaled, modulation))
        self._ones = [1.0] if steady else []
        self._varying = [modulation for _, modulation in varying]
        fixed = ([np.sum(steady, axis=0)] if steady else []) + [each for each, _ in varying]
        count = len(fixed) + FRAMES * (len(by_pulse) + len(played))
        self._terms = device.zeros((count, 2 * entrance.polarisations, planes.pitch(patch.box)))
        for term, pattern in enumerate(fixed):
            self._terms[term] = device.upload(as_rows(pattern, patch.box))
        slots = (self._terms[first : first + FRAMES] for first in range(len(fixed), count, FRAMES))
        self._films: list[_Film] = [
            *(_DispersedFilm(beams, next(slots), patch, device) for beams in by_pulse.values()),
            *(_PlayedFilm(each, next(slots), patch, device) for each in played),
        ]

    def fill(self, plane: Array, time: float) -> None:
        if self._followed is not self._entrance.modulations:
            self._make_terms()
        if not (self._varying or self._films):
            plane[...] = self._terms
            return
        factors = [*self._ones, *(each.height(time) * each.carrier(time) for each in self._varying)]
        for film in self._films:
            factors += film.factors(time)
        superpose(self._device, plane, self._terms, factors)
