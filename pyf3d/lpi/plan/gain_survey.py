"""The linear gain where the laser goes. Frequencies are shares of the laser envelope's."""

import math
from collections.abc import Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from pyf3d.lpi.beams.description import Beam
from pyf3d.lpi.beams.entrance import Entrance, pump_frequency
from pyf3d.lpi.beams.pattern import polarisations_of
from pyf3d.lpi.linear.gain import GainLine, Tilt
from pyf3d.lpi.linear.lasers import DRAWS, Ingredient, Laser, lasers_of, pumping
from pyf3d.lpi.plan import losses
from pyf3d.lpi.plan.losses import AMPLIFIES
from pyf3d.lpi.plan.rays import Line, Rays, aimed_rays, distinct_lines
from pyf3d.lpi.problem import LaserProblem
from pyf3d.lpi.waves.table import FORWARD, LightWave
from pyf3d.plasma.medium import Medium

FAINTER = 3.0  # e-folds under the peak, within which light matters even with under half its gain
NEAR_QUARTER = 0.2  # n/nc
SLIGHT = 1e-3  # of all the beams' intensity: a neighbour that brings less amplifies nothing
SPIKE = 0.02  # gain from plasma that dense is averaged over this range of frequencies
# Points that fill the unit cube evenly, each of which picks one colour of an envelope of the laser.
COLOUR_DRAWS = np.outer(np.arange(64) + 0.5, [1 / 64, *np.sqrt([2, 3, 5, 7, 11, 13])]) % 1


class Detail(NamedTuple):
    lines: int
    points: int  # along z
    samples: int  # in frequency


Pumps = list[tuple[GainLine, float]]  # of one line, each with its share of the intensity
AT_THE_START, DURING_THE_RUN = Detail(16, 256, 301), Detail(8, 64, 48)


class Spectrum(NamedTuple):
    """Of all the lines together. Gains are exponents per W/cm^2."""

    frequencies: np.ndarray
    gains: np.ndarray
    scores: np.ndarray  # the gains, with any narrow spike near quarter critical levelled
    bounds: np.ndarray  # the gains, or those if one beam took all the power, whichever are higher
    lenses: np.ndarray  # the envelope of the laser along which each frequency has its gain
    resonances: np.ndarray  # the light that each point's noise goes to
    resonant_gains: np.ndarray
    z: np.ndarray  # of those points, in um
    ne: np.ndarray

    @property
    def peak(self) -> float:
        return float(self.scores.max(initial=0))

    @property
    def strong(self) -> np.ndarray:
        """The frequencies with at least half the peak's gain."""
        return self.frequencies[self.scores >= self.peak / 2]

    def matters(self, intensity: float) -> np.ndarray:
        """Which resonances give light that matters, at this intensity in W/cm^2."""
        peak = self.peak * intensity
        if peak <= AMPLIFIES:
            return np.zeros(len(self.resonances), bool)
        return self.resonant_gains * intensity >= min(peak / 2, max(peak - FAINTER, peak / 10))


def _levelled(frequencies: np.ndarray, gains: np.ndarray) -> np.ndarray:
    areas = np.cumsum(np.diff(frequencies) * (gains[1:] + gains[:-1]) / 2)
    low, high = (
        np.interp(frequencies + side * SPIKE / 2, frequencies, np.append(0, areas))
        for side in (-1, 1)
    )
    return np.minimum(gains, (high - low) / SPIKE)


def _of_line(pumps: Pumps, lens: int, samples: int) -> Spectrum:
    """Each pump has its share of the intensity. The first is the lens's own beam, which may take
    the power of the others."""
    line, spectra = pumps[0][0], [each.spectrum(samples) for each, _ in pumps]
    frequencies = np.unique(np.concatenate([own for own, _ in spectra]))
    if not frequencies.size:
        return Spectrum._make([np.empty(0)] * len(Spectrum._fields))
    parts = np.array(
        [
            np.interp(frequencies, *each, 0, 0) if each[0].size else 0 * frequencies
            for each in spectra
        ]
    )
    shares = np.array([share for _, share in pumps])
    scores = gains = shares @ parts
    bounds = np.maximum(gains, shares.sum() * parts[0])
    lit = zip(*(each.resonant_light() for each, _ in pumps), strict=True)
    points, resonances = map(np.concatenate, lit)
    ne = line.at.ne[points]
    thin = resonances[ne < NEAR_QUARTER]
    if line.wave == "langmuir" and 0 < thin.size < ne.size:
        scores = np.where(frequencies < thin.min(), _levelled(frequencies, gains), gains)
    at_resonances = np.interp(resonances, frequencies, gains)
    lenses, z = np.full(frequencies.shape, lens), line.z[points]
    return Spectrum(frequencies, gains, scores, bounds, lenses, resonances, at_resonances, z, ne)


class GainSurvey:
    """Collective. Without `measured` rays, it follows those along which the beams are aimed."""

    def __init__(
        self,
        problem: LaserProblem,
        medium: Medium,
        entrance: Entrance,
        beams: Sequence[Beam],
        detail: Detail,
        measured: Sequence[Rays] = (),
    ) -> None:
        self._problem, self._detail = problem, detail
        self.medium, self.entrance, self.beams = medium, entrance, beams
        self._pump = pump_frequency(beams[0], problem.wavelength)
        self.intensity = entrance.typical_intensity(beams)
        self._spectra: dict[tuple[str, int], Spectrum] = {}
        self._pumped: dict[tuple[str, bool], list[Pumps]] = {}
        if medium.uniform or not problem.draft.scatterings:
            axis = medium.axis()
            self._lines = [Line(axis, 1.0, tilt) for tilt in entrance.tilts]
        else:
            rays = measured or aimed_rays(entrance, beams, medium.world)
            oblique = any(any(seed.angle) for light in problem.draft.lights if (seed := light.seed))
            self._lines = distinct_lines(medium, rays, not problem.grid.rim, detail.lines, oblique)

    @cached_property
    def _lasers(self) -> list[Laser]:
        """A beam from a file or a function counts as filling the box."""
        entrance, beams = self.entrance, self.beams
        vectors = (polarisations_of(beam, entrance.files.polarisations(beam), "") for beam in beams)
        intensities = entrance.mean_intensities(beams)
        ingredients = list(map(Ingredient, beams, intensities, entrance.powers(beams), vectors))
        return lasers_of(
            self._problem.grid, entrance.bundles, ingredients, entrance.optics.reference
        )

    def _lens_of(self, tilt: Tilt) -> int:
        return int(np.argmin([math.dist(tilt, each) for each in self.entrance.tilts]))

    def _gain_line(
        self, line: Line, kind: str, forward: bool, frequency: float, tilt: Tilt
    ) -> GainLine:
        """Of light along the line, from a pump with this frequency and tilt."""
        problem = self._problem
        langdon = line.share * self.intensity if problem.langdon else 0.0
        return GainLine(
            self.medium,
            line.at,
            kind,
            frequency,
            problem.absorbing,
            most_points=self._detail.points,
            forward=forward,
            langdon=langdon,
            tilt=tilt,
            lens=line.tilt,
        )

    def _pumps(self, line: Line, kind: str, forward: bool) -> Pumps:
        """The envelopes that amplify light along this line, and their shares of the intensity."""
        gain_line = partial(self._gain_line, line, kind, forward)
        if len(self.entrance.bundles) == 1:
            return [(gain_line(self._pump, line.tilt), line.share)]
        lens, lasers = self._lens_of(line.tilt), self._lasers
        own, shares = lasers[lens], np.array([laser.intensity for laser in lasers])
        shares = shares / shares.sum() if shares.any() else np.full(len(lasers), 1 / len(lasers))
        brightest = max(each.share for each in self._lines if self._lens_of(each.tilt) == lens)
        found = [(gain_line(own.frequency, line.tilt), shares[lens] * line.share / brightest)]
        for pump, tilt, share in zip(lasers, self.entrance.tilts, shares, strict=True):
            if pump is own or forward:
                continue
            gain = gain_line(pump.frequency, tilt)
            met = own.met(pump, gain.z)
            gain.quiver *= met / (met.max() or 1) * pumping(pump, own, line.tilt, gain.at.ne)
            if share * met.max() > SLIGHT:
                found.append((gain, share * met.max()))
        return found

    def _pumps_by_line(self, kind: str, forward: bool) -> list[Pumps]:
        if (kind, forward) not in self._pumped:
            self._pumped[kind, forward] = [self._pumps(line, kind, forward) for line in self._lines]
        return self._pumped[kind, forward]

    def _joined(self, kind: str, forward: bool) -> list[np.ndarray]:
        spectra = [
            _of_line(pumps, self._lens_of(line.tilt), self._detail.samples)
            for line, pumps in zip(self._lines, self._pumps_by_line(kind, forward), strict=True)
        ]
        return [np.concatenate(parts) for parts in zip(*spectra, strict=True)]

    def _seed_pumps(self, line: Line, kind: str, tilt: Tilt) -> Pumps:
        """As `_pumps`, for backscatter that fills the box and has this tilt."""
        lasers, pumps = self._lasers, []
        total = sum(laser.intensity for laser in lasers)
        for laser, own in zip(lasers, self.entrance.tilts, strict=True):
            gain = self._gain_line(line._replace(tilt=tilt), kind, False, laser.frequency, own)
            gain.quiver *= pumping(laser, lasers[0], tilt, gain.at.ne)
            pumps.append((gain, laser.intensity / total if total else 1.0))
        return pumps

    def of_seed(self, kind: str, tilt: Tilt) -> Spectrum:
        """Of backscatter that fills the box, and goes along a line with this tilt."""

        def summed() -> list[np.ndarray]:
            pumps = self._seed_pumps(self._lines[0], kind, tilt)
            return list(_of_line(pumps, 0, self._detail.samples))

        return Spectrum._make(self.medium.world.on_root(summed))

    def spectrum(self, kind: str, direction: int) -> Spectrum:
        if (kind, direction) not in self._spectra:
            found = self.medium.world.on_root(lambda: self._joined(kind, direction == FORWARD))
            self._spectra[kind, direction] = Spectrum._make(found)
        return self._spectra[kind, direction]

    @cached_property
    def _colours(self) -> list[np.ndarray]:
        """For each of the laser's envelopes, frequencies of equal power. A file's light is taken
        to fill its band."""
        entrance, found = self.entrance, []
        for laser in self._lasers:
            band = max(map(entrance.files.band, laser.beams)) / entrance.optics.frequency
            own = laser.rays(COLOUR_DRAWS[:, :DRAWS]).frequencies
            found.append(own + band * (2 * COLOUR_DRAWS[:, DRAWS] - 1))
        return found

    def _coloured(self, pumps: Pumps) -> list[losses.Pump]:
        return [
            losses.Pump(
                gain, share * self.intensity, self._colours[self._lens_of(gain.tilt)] - gain.pump
            )
            for gain, share in pumps
        ]

    def _brillouin_lines(self, light: LightWave) -> list[list[losses.Pump]]:
        """The pumps of each line along which this light goes."""
        if light.lens is None:
            tilt = -light.carrier.kx, -light.carrier.ky
            return [self._coloured(self._seed_pumps(line, "ion", tilt)) for line in self._lines]
        return [
            self._coloured(pumps)
            for line, pumps in zip(self._lines, self._pumps_by_line("ion", False), strict=True)
            if self._lens_of(line.tilt) == light.lens
        ]

    def seed_loss(self, light: LightWave) -> float:
        """The largest share of this Brillouin light's seed that goes back to the laser."""
        frequency = light.carrier.frequency + light.seed_offset / self.entrance.optics.frequency

        def largest() -> float:
            lines = self._brillouin_lines(light)
            return max((losses.seed_loss(pumps, frequency) for pumps in lines), default=0.0)

        return self.medium.world.on_root(largest)

    def noise_loss(self, light: LightWave) -> float:
        """That share of all the Brillouin light that grows from noise in this one's direction."""
        return self.medium.world.on_root(
            lambda: losses.noise_loss(self._brillouin_lines(light), self._detail.samples)
        )
