"""A spectrometer and a streak camera: the power against time and vacuum wavelength.

The response is a Gaussian in each. A transform under a Gaussian gate gives the narrowest such
response that light allows, duration * bandwidth = 4 ln 2, and blurring widens it to the one asked
for. Widths are full widths at half maximum of the power.
"""

import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np
import xarray as xr
from scipy import fft, special
from scipy.interpolate import PchipInterpolator
from scipy.ndimage import gaussian_filter1d

from pyf3d import units
from pyf3d.analysis.averaging import window_of
from pyf3d.analysis.instruments.faces import RECORD, faces_of
from pyf3d.analysis.instruments.lens_light import Dumped, LensLight, kept_light
from pyf3d.analysis.laser_run import LightWave, about, beam_count, history_and_waves, settings_of
from pyf3d.analysis.reader import RunReader
from pyf3d.errors import InputError, ModelWarning, UnknownNameError
from pyf3d.plasma.constants import LIGHT_SPEED
from pyf3d.plasma.time_means import Window

TWO_PI_C = 2 * math.pi * LIGHT_SPEED  # um/ps
LIMIT = 4 * math.log(2)
SIGMAS = math.sqrt(2 * LIMIT)  # in a full width at half maximum
GATE_REACH = 2.5  # durations from a gate's middle to where it is cut, at 3e-8 of the power
FEWEST_SAMPLES = 16  # in a record
SHORTEST_GATE = 4  # samples
DEFAULT_GATES = 12  # in a record
MOST_FRAMES = 512  # along time
MOST_PIXELS = 32_768  # along wavelength
MOST_GATES = 8192
HELD_BYTES = 256 << 20
EDGE = 0.8  # of the Nyquist frequency
AT_EDGE = 0.05  # more than this share of the power past the edge is suspect


def _even_stretches(face: LensLight, steps: np.ndarray) -> list[tuple[int, int]]:
    """The first and the stop of each evenly spaced stretch of samples. `steps` has the history's
    times. A dump that was added mid-run may begin off its beat, and the step may change."""
    gaps = np.diff(face.times)
    if len(gaps) < FEWEST_SAMPLES:
        raise InputError(
            f"A spectrum needs more than {FEWEST_SAMPLES} samples, and {face.name} has "
            f"{len(face.times)}. Run for longer"
            + (f", or record it more often, as with {RECORD}." if face.power is None else ".")
        )
    ends = [0, *_changes(gaps).tolist(), len(gaps)]
    stretches = sorted(pairwise(ends), key=lambda pair: pair[0] - pair[1])
    new_steps = len(_changes(np.diff(steps, prepend=0)))
    if len(stretches) > 3 + 2 * new_steps or (
        not new_steps and stretches[0][1] - stretches[0][0] < len(gaps) - 2
    ):
        raise InputError(
            f"The samples of {face.name} are from {gaps.min():.4g} to {gaps.max():.4g} ps apart, "
            "and a spectrum needs them even. Give the PlaneDump every=pf.Steps(n)."
        )
    long = [pair for pair in stretches[1:] if pair[1] - pair[0] >= SHORTEST_GATE]
    return [(first, last + 1) for first, last in sorted([stretches[0], *long])]


def _changes(gaps: np.ndarray) -> np.ndarray:
    return np.flatnonzero(abs(np.diff(gaps)) > 1e-6 * gaps[1:]) + 1


def _gated(batches: Iterable[np.ndarray], gate: np.ndarray, hop: int) -> Iterator[np.ndarray]:
    """The (time, mode) samples under a gate on every hop-th one, with zeros past the record."""
    held = None
    seen = centre = 0
    for batch in batches:
        held = np.zeros((len(gate) // 2, batch.shape[1]), batch.dtype) if held is None else held
        held = np.concatenate([held, batch])
        seen = seen + len(batch)
        while len(held) >= len(gate):
            yield held[: len(gate)] * gate[:, None]
            held = held[hop:]
            centre = centre + hop
    while held is not None and centre < seen:
        yield held[: len(gate)] * gate[: len(held), None]
        held = held[hop:]
        centre = centre + hop


class _Channel:
    """One envelope's light in the lenses over one even stretch, as power in each (gate, frequency).

    It stands for the times within `span`, in ps.
    """

    def __init__(
        self,
        face: LensLight,
        stretch: tuple[int, int],
        span: Window,
        bandwidth: float,
        longest: float,
    ) -> None:
        self.face, self.span = face, span
        self._first, self._last = stretch
        times = face.times[self._first : self._last]
        self.spacing = spacing = float(times[-1] - times[0]) / (len(times) - 1)
        shortest = spacing * max(SHORTEST_GATE, 3 * len(times) / MOST_GATES)
        self.duration = max(LIMIT / bandwidth, min(shortest, longest), 2 * spacing)
        self._hop = max(1, int(self.duration / spacing / 3))
        half = math.ceil(GATE_REACH * self.duration / spacing)
        lags = np.arange(-half, half + 1) * spacing
        self._gate = np.exp(-LIMIT / 2 * (lags / self.duration) ** 2).astype(np.float32)
        self.times = times[:: self._hop]
        # A record that ended abruptly would give every line wings.
        inside = np.minimum(times - times[0], times[-1] - times) + spacing
        rise = min(self.duration, float(np.ptp(times)) / 4)
        self._taper = np.sin(np.minimum(inside / rise, 1) * math.pi / 2) ** 2
        self._count = fft.next_fast_len(2 * len(self._gate))
        # The envelope multiplies exp(-i w t), so the inverse transform finds w.
        self.offsets = 2 * math.pi * fft.fftshift(fft.fftfreq(self._count, spacing))
        self.collected = np.zeros(len(face.times))  # W
        self.powers = self._transform()

    def _collected(self, chosen: np.ndarray) -> Iterator[np.ndarray]:
        done = 0
        for batch in self.face.batches(chosen):
            self.collected[done : done + len(batch)] += (abs(batch).astype(float) ** 2).sum(axis=1)
            light = batch[max(self._first - done, 0) : max(self._last - done, 0)]
            taper = self._taper[max(done - self._first, 0) :][: len(light), None]
            yield light * taper.astype(np.float32)
            done += len(batch)

    def _transform(self) -> np.ndarray:
        powers = np.zeros((len(self.times), self._count))
        modes = np.arange(self.face.width)
        passes = math.ceil(len(modes) * self._count * 24 / HELD_BYTES)
        for chosen in np.array_split(modes, passes) if passes else ():
            for row, light in enumerate(_gated(self._collected(chosen), self._gate, self._hop)):
                lines = fft.ifft(light, self._count, axis=0, norm="ortho")
                powers[row] += (abs(lines) ** 2).sum(axis=1, dtype=float)
        if (true := self.face.power) is not None:  # its signals have only the spectrum's shape
            self.collected = true
            moduli = np.sqrt(true[self._first : self._last, None]) * self._taper[:, None]
            gated = np.array([(part**2).sum() for part in _gated([moduli], self._gate, self._hop)])
            sums = powers.sum(axis=1)
            powers *= (gated / np.where(sums > 0, sums, np.inf))[:, None]
        # Near the record's ends, only a part of the gate is filled.
        filled = [(part**2).sum() for part in _gated([self._taper[:, None]], self._gate, self._hop)]
        return fft.fftshift(powers, axes=1) / np.array(filled)[:, None]

    def wavelengths(self, offsets: Any) -> Any:
        """The band of a very short step reaches past any light that the envelope can carry."""
        centre = TWO_PI_C / self.face.wavelength
        return TWO_PI_C / (centre + np.clip(offsets, -centre / 2, centre))

    def check_sampling(self, times: np.ndarray) -> None:
        """`times` are the history's."""
        later = min(int(np.searchsorted(times, self.face.times[self._last - 1])), len(times) - 1)
        step = float(np.diff(times, prepend=0)[later])
        nyquist = math.pi / self.spacing
        steps = round(self.spacing / step)
        spectrum = self.powers.sum(axis=0)
        band = self.face.band
        crowded = spectrum[abs(self.offsets) > EDGE * nyquist].sum() > AT_EDGE * spectrum.sum()
        if steps > 1 and (band > nyquist or crowded):
            low, high = 1e3 * self.wavelengths(np.array([nyquist, -nyquist]))
            enough = min(steps // 2, int(EDGE * math.pi / (band * step)) if band else steps)
            warnings.warn(
                f"{self.face.name} was sampled every {steps} steps, which spans only {low:.6g} to "
                f"{high:.6g} nm, and the light is wider. What lies outside is aliased to wrong "
                f"wavelengths. Give the PlaneDump every=pf.Steps({max(enough, 1)}).",
                ModelWarning,
                stacklevel=5,
            )

    def on_pixels(self, edges: np.ndarray, resolution: float) -> np.ndarray:
        """W in each (gate, pixel). No power is lost between the two grids."""
        half = (self.offsets[1] - self.offsets[0]) / 2
        own = self.wavelengths(np.append(self.offsets - half, self.offsets[-1] + half))[::-1]
        below = np.cumsum(np.pad(self.powers[:, ::-1], ((0, 0), (1, 0))), axis=1)
        rising = np.append(True, np.diff(own) > 0)
        smooth = PchipInterpolator(own[rising], below[:, rising], axis=1)
        pixels = np.diff(smooth(edges.clip(own[0], own[-1])), axis=1)
        sharpest = self.face.wavelength**2 / TWO_PI_C * LIMIT / self.duration
        if (blur := math.sqrt(max(resolution**2 - sharpest**2, 0)) / (edges[1] - edges[0])) > 0.1:
            pixels = gaussian_filter1d(pixels, blur / SIGMAS, axis=1, truncate=6)
        return pixels.clip(0)

    def to_frames(self, frames: np.ndarray, duration: float) -> np.ndarray:
        """The weight of each gate in each frame."""
        blur = math.sqrt(max(duration**2 - self.duration**2, 0)) / SIGMAS
        hop = self._hop * self.spacing
        lags = (frames[:, None] - self.times) / hop
        if blur < hop / 2:  # Keys's cubic, which unlike a straight line does not widen a flash
            t = abs(lags).clip(max=2)
            weights = np.where(t < 1, 1 + t * t * (1.5 * t - 2.5), -(t - 1) * (t - 2) ** 2 / 2)
            return weights / weights.sum(axis=1, keepdims=True)
        return special.softmax(-((lags * hop / blur) ** 2) / 2, axis=1)


def _response(
    resolution: Any, duration: Any, wavelength: float, record: float, spacing: float
) -> tuple[float, float]:
    """The widths in um and ps. One that is not given is the narrowest that the other allows."""
    product = LIMIT * wavelength**2 / TWO_PI_C
    if resolution is not None:
        resolution = units.positive(resolution, "um", "resolution")
        if resolution > wavelength / 10:
            raise InputError(
                f"resolution = {resolution:g} um is over a tenth of the wavelength. A bare number "
                f'is in um: for nanometres write "{resolution:g} nm".'
            )
    if duration is not None:
        duration = units.positive(duration, "ps", "time_resolution")
        if duration < 2 * spacing:
            raise InputError(
                f"time_resolution = {duration:g} ps must be at least {2 * spacing:.3g} ps, twice "
                "the time between samples."
            )
    if duration is None:
        duration = max(product / resolution if resolution else record / DEFAULT_GATES, 2 * spacing)
    resolution = resolution or product / min(duration, record)
    if resolution * record < product * (1 - 1e-9):
        raise InputError(
            f"A record of {record:.4g} ps resolves only {1e3 * product / record:.3g} nm, not "
            f"{1e3 * resolution:g} nm. Give a larger resolution, or run for longer."
        )
    if resolution * duration < product * (1 - 1e-9):
        raise InputError(
            f"No instrument resolves both {1e3 * resolution:g} nm and {duration:g} ps at "
            f"{1e3 * wavelength:.4g} nm: their product is at least {1e3 * product:.3g} nm ps. "
            "Raise one, or leave one out."
        )
    return resolution, duration


def _pixel_edges(channels: list[_Channel], resolution: float) -> np.ndarray:
    """Over all but the faintest millionth of each envelope's light, at either end."""
    ends = []
    for each in channels:
        below = np.cumsum(each.powers.sum(axis=0))
        places = np.searchsorted(below, np.array([1e-6, 1 - 1e-6]) * below[-1])
        ends += list(each.wavelengths(each.offsets[places] if below[-1] else np.zeros(1)))
    low, high = min(ends) - 3 * resolution, max(ends) + 3 * resolution
    return np.linspace(low, high, min(math.ceil(8 * (high - low) / resolution), MOST_PIXELS) + 1)


def _frames(channels: list[_Channel], duration: float) -> np.ndarray:
    start, stop = max(c.face.times[0] for c in channels), min(c.face.times[-1] for c in channels)
    count = min(max(math.ceil(3 * (stop - start) / duration), 32), MOST_FRAMES)
    return np.linspace(start, stop, count + 1)


def _means(channel: _Channel, pixels: np.ndarray, window: Window) -> tuple[np.ndarray, float]:
    """The spectrum of the gates in the window, holding exactly the power of the samples in it."""
    first, weights = channel.face.covering(window)
    some, (start, stop) = slice(first, first + len(weights)), channel.span
    own = (start < channel.face.times[some]) & (channel.face.times[some] <= stop)
    power = float((weights * own) @ channel.collected[some])
    edges = np.concatenate([[-np.inf], (channel.times[1:] + channel.times[:-1]) / 2, [np.inf]])
    spectrum = np.diff(edges.clip(*window)) @ pixels
    return spectrum * power / (spectrum.sum() or 1), power


def _best_record(
    run: RunReader,
    chosen: list[LightWave],
    beams: list[int],
    f_number: Any,
    history: xr.Dataset,
    between: Any,
) -> Sequence[LensLight]:
    """A dump of every step has every mode. Any other may be aliased, and what the run has kept
    cannot be; but that is only of each envelope's own lenses."""
    steps = history["time"].values
    start, stop = window_of(between, history)

    def dumped() -> list[Dumped]:
        faces = faces_of(run, chosen, "entrance")
        lights = [Dumped(face, face.into_lenses(f_number, beams)) for face in faces]
        return [light for light in lights if light.width] or lights

    if f_number is not None:
        return dumped()
    dumps: list[Dumped] = []
    with suppress(InputError, UnknownNameError):
        dumps = dumped()
    if dumps and all(np.isin(steps[steps <= stop], each.times).all() for each in dumps):
        return dumps
    kept = kept_light(run, chosen, beams, len(steps))
    is_late = kept and dumps and kept[0].times[0] > max(start, dumps[0].times[0], steps[0])
    return dumps if is_late else kept or dumps or dumped()


def fabs(
    run: RunReader,
    process: Any,
    between: Any,
    resolution: Any,
    duration: Any,
    beam: Any,
    f_number: Any,
) -> xr.Dataset:
    history, waves = history_and_waves(run)
    chosen, title = waves.backscattered(process)
    beams = waves.beams(beam, beam_count(settings_of(run)))
    faces = _best_record(run, chosen, beams, f_number, history, between)
    window = faces[0].window(between, history)
    steps = history["time"].values
    reddest = max(face.wavelength for face in faces)
    for face in faces:
        _even_stretches(face, steps)
        face.covering(window)
    record = min(float(np.ptp(face.times)) for face in faces)
    spacing = max(float(np.median(np.diff(face.times))) for face in faces)
    resolution, duration = _response(resolution, duration, reddest, record, spacing)
    channels = []
    for face in faces:
        bandwidth = TWO_PI_C * resolution / face.wavelength**2
        stretches = _even_stretches(face, steps)
        cuts = [-math.inf, *(float(face.times[first]) for first, _ in stretches[1:]), math.inf]
        for stretch, span in zip(stretches, pairwise(cuts), strict=True):
            channels.append(_Channel(face, stretch, span, bandwidth, duration))
            channels[-1].check_sampling(steps)
    edges = _pixel_edges(channels, resolution)
    frames = _frames(channels, duration)
    width = edges[1] - edges[0]
    wavelengths = (edges[1:] + edges[:-1]) / 2
    duration = max(duration, float(frames[1] - frames[0]))
    resolution = max(resolution, width)
    streak = np.zeros((len(frames), len(wavelengths)))
    means = []
    for channel in channels:
        pixels = channel.on_pixels(edges, resolution)
        own = (channel.span[0] < frames) & (frames <= channel.span[1])
        streak[own] += (channel.to_frames(frames[own], duration) @ pixels).clip(0)
        means.append(_means(channel, pixels, window))
    spectrum, power = map(sum, zip(*means, strict=True))
    light = f"{title} power into the lens"
    shift = wavelengths - waves.light[0].wavelength
    return xr.Dataset(
        {
            "streak": (("time", "wavelength"), streak / width, about(light, "W/um")),
            "spectrum": ("wavelength", spectrum / width, about(f"mean {light}", "W/um")),
            "power": ((), power, about(f"mean {light}", "W")),
        },
        {
            "time": ("time", frames, about("time", "ps")),
            "wavelength": ("wavelength", wavelengths, about("vacuum wavelength", "um")),
            "red_shift": ("wavelength", shift, about("shift from the laser's wavelength", "um")),
        },
        {"between": window, "resolution": resolution, "time_resolution": duration},
    )
