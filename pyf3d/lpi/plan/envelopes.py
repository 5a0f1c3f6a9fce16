"""Where the scattered waves' envelopes are put, and what linear theory expects of them there.

A process takes the fewest envelopes that carry its seed, and each resonance whose light has half
the peak's gain, or is within 3 e-folds of it and has a tenth. If the peak is under 1, or there is
no noise, only the seed counts. One envelope sits at the peak if it covers all that. Otherwise they
share it evenly. The faint light at the ends of a spectrum may lie further from its envelope than
the light that carries the power.
"""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from pyf3d.driver.grid import Grid
from pyf3d.errors import InputError
from pyf3d.lpi.beams.description import Beam
from pyf3d.lpi.beams.profiles import PhasePlate
from pyf3d.lpi.crossing.bundles import nearest_bundle, sines_of
from pyf3d.lpi.crossing.limits import slides_far
from pyf3d.lpi.crossing.meetings import FAR, fastest_sound, least_phase_speed, meeting_planes
from pyf3d.lpi.linear.gain import USUAL_LIGHT, Tilt
from pyf3d.lpi.optics import Optics, index
from pyf3d.lpi.plan import losses, step_choice
from pyf3d.lpi.plan.gain_survey import FAINTER, NEAR_QUARTER, GainSurvey
from pyf3d.lpi.plan.losses import AMPLIFIES
from pyf3d.lpi.problem import LaserProblem
from pyf3d.lpi.processes import MOST_ENVELOPES, Scatter
from pyf3d.lpi.waves.rows import Need, Site
from pyf3d.lpi.waves.table import FORWARD, Beams, Coupling, LightWave, Seed, WaveTable
from pyf3d.native import core

AHEAD = 0.7  # of its band: how far a new envelope may be put beyond the light that it is added for


@dataclass(frozen=True)
class ExpectedGain:
    """Of one plasma wave, where the laser goes. Only the laser's intensity is known before the run,
    so all are zero for a wave that other light pumps."""

    per_intensity: float = 0.0  # the exponent at the peak of its spectrum, per W/cm^2
    in_lens: float = 0.0  # that along its light's own beam, while each beam keeps its power
    band: float = 0.0  # rad/ps from the envelope to where the gain has fallen to half its peak
    farthest: float = 0.0  # rad/ps from the envelope to the farthest resonance within that


def saved_wavelengths(saved: Mapping[str, float], process: str) -> list[float]:
    """Each in the place of its last envelope, since a seed's own comes first, out of order."""
    names = [process, *(f"{process}{number + 1}" for number in range(len(saved)))]
    return list(dict.fromkeys(saved[name] for name in names[::-1] if name in saved))[::-1]


def _groups(frequencies: np.ndarray, band: float) -> list[tuple[float, float]]:
    """The fewest ranges that hold these frequencies, each within `band` of its middle."""
    found, left = [], np.sort(frequencies)
    while left.size:
        width = 2 * min(band, step_choice.STRAY * left[0])
        count = int(np.searchsorted(left, left[0] + width, "right"))
        found.append((float(left[0]), float(left[count - 1])))
        left = left[count:]
    return found


def _even_groups(frequencies: np.ndarray, band: float) -> list[tuple[float, float]]:
    """As few, but as narrow as they then can be."""
    count, low, high = len(_groups(frequencies, band)), 0.0, band
    for _ in range(16):
        middle = (low + high) / 2
        low, high = (middle, high) if len(_groups(frequencies, middle)) > count else (low, middle)
    return _groups(frequencies, high)


def _offsets(frequencies: np.ndarray, centres: Sequence[float], band: float) -> np.ndarray:
    """How far each frequency is from the nearest envelope, over what that carries."""
    carried = np.minimum(band, step_choice.STRAY * np.array(centres))
    return np.asarray((abs(frequencies[:, None] - centres) / carried).min(axis=1))


def _drawn_in(frequencies: np.ndarray, gains: np.ndarray, band: float) -> np.ndarray:
    """These frequencies, with the faint ones at either end moved toward the rest by as much as
    they may stray further. `gains` are their exponents."""
    if not frequencies.size:
        return frequencies
    bright = frequencies[gains >= min(gains.max() - FAINTER, step_choice.threshold(0))]
    furthest = np.minimum(band, step_choice.FAINT_STRAY * frequencies)
    slack = np.maximum(furthest - step_choice.STRAY * frequencies, 0)
    inward = np.clip(frequencies, bright.min(), bright.max()) - frequencies
    return np.asarray(frequencies + np.clip(inward, -slack, slack))


def _added(wanted: np.ndarray, kept: Sequence[float], band: float) -> list[float]:
    """Envelopes for the light that has left the kept ones. They are put ahead of it, where it is
    likely to go on, but no further than keeps their bands touching."""
    offsets, found = _offsets(wanted, kept, band), []
    if offsets.max(initial=0) <= step_choice.OUTGROWN_BAND:
        return []
    for low, high in _even_groups(wanted[offsets > 1], band):
        middle, carried = (low + high) / 2, min(band, step_choice.STRAY * low)
        gap = min((middle - centre for centre in kept), key=abs)
        shift = min(AHEAD * carried - (high - low) / 2, 2 * carried - abs(gap))
        found.append(middle + math.copysign(max(shift, 0), gap))
    return found


class PlasmaSite(Site):
    """Collective. It answers from the linear gain where the laser goes.

    `saved` has the choices that stand: a checkpoint's, or the run's so far. With `grows`, envelopes
    are added to those as the gain needs. `seeds` has the seeds' shares by process. `before` has
    the choices of an earlier plan that this one replaces before the first step.
    """

    def __init__(
        self,
        problem: LaserProblem,
        optics: Optics,
        survey: GainSurvey,
        saved: Mapping[str, Any],
        seeds: Mapping[str, float],
        grows: bool = False,
        before: Mapping[str, Any] | None = None,
    ) -> None:
        entrance = survey.entrance
        super().__init__(
            problem.wavelength, problem.processes, problem.grid, entrance.bundles, entrance.tilts
        )
        self.seed_lenses = dict(saved.get("seed_lenses", {}))
        self._problem, self._optics, self._survey = problem, optics, survey
        self._saved, self._seeds, self._grows = saved, seeds, grows
        self._before = before or {}
        self.peaks: dict[str, float] = dict(saved.get("peaks", {}))
        self.remarks: list[str] = []
        self._meetings: dict[tuple[int, int], tuple[int, int] | None] = {}

    def saved_wavelengths(self, process: str) -> list[float]:
        return saved_wavelengths(self._saved.get("wavelengths", {}), process)

    def saved_seeded(self, process: str, wavelength: float) -> int | None:
        number, was = self._saved.get("seeded", {}).get(process, (None, math.nan))
        return number if math.isclose(was, wavelength) else None

    def seed_lens(self, key: str, seed: Seed, direction: int) -> int | None:
        if self._saved and "seed_lenses" not in self._saved:  # as release 0.1.0 stored it
            self.seed_lenses[key] = 0
        return super().seed_lens(key, seed, direction)

    def entering_index(self, wavelength: float, direction: int) -> float:
        density = self._survey.entrance.optics.reference[0 if direction == FORWARD else -1]
        return float(index(self._optics.wavelength / wavelength, density))

    def resonant_ratio(self, wavelength: float) -> float:
        frequency, means = (
            self._optics.wavelength / wavelength,
            self._survey.entrance.optics.reference,
        )
        density = np.clip((1 - frequency) ** 2, means.min(), means.max())
        return float(index(frequency, density) / index(1.0, density))

    def meeting(self, one: int, other: int) -> tuple[int, int] | None:
        pair = min(one, other), max(one, other)
        if pair not in self._meetings:
            self._meetings[pair] = meeting_planes(self._survey.entrance, self._survey.beams, *pair)
        return self._meetings[pair]

    def may_trade(self, one: int, other: int) -> bool:
        """A pair that has traded goes on doing so, for its waves hold their state."""
        if [one, other] in self._saved.get("pairs", []):
            return True
        if self._saved and not self._grows:
            return False
        survey = self._survey
        speed = least_phase_speed(survey.entrance, survey.beams, one, other)
        return not speed or speed < FAR * self._fastest_wave

    def halves_zones(self, one: int, other: int) -> bool:
        if [one, other] in self._saved.get("pairs", []):
            return [one, other] in self._saved.get("halved_pairs", [])
        return slides_far(self._survey.entrance, self._survey.beams, (one, other))

    @functools.cached_property
    def _fastest_wave(self) -> float:
        return fastest_sound(self._survey.medium, ("ux", "uy", "uz"))

    def gives_back(self, lights: Sequence[LightWave], noise: bool) -> bool:
        """Once it does, it goes on doing so, for the waves hold their state and have fields."""
        if self._saved.get("opposite_waves") or self._before.get("opposite_waves"):
            return True
        if self._saved and not self._grows:
            return False
        survey = self._survey
        seeded = (light for light in lights if light.seed and self._seeds.get(light.process))
        noisy = {light.lens: light for light in lights if noise and light.lens is not None}
        found = chain(map(survey.seed_loss, seeded), map(survey.noise_loss, noisy.values()))
        return any(loss > losses.MATTERS for loss in found)

    def _lone_seed(self, kind: str, direction: int) -> Tilt | None:
        """The tilt of a seed of backscatter that goes along no beam, and so resonates elsewhere."""
        for each in self.physics if direction != FORWARD else ():
            if isinstance(each, Scatter) and (each._kind, each._direction) == (kind, direction):
                x, y = (-sine for sine in sines_of(each.seed_angle))
                lens = nearest_bundle(self._bundles, (x, y), self._grid, self._optics.wavelength)
                if each.seed and lens is None:
                    k = self.entering_index(self._optics.wavelength, direction)
                    return k * x, k * y
        return None

    def peak(self, kind: str, direction: int) -> float:
        if (key := f"{kind} {direction:+d}") not in self.peaks:
            spectrum, best = self._survey.spectrum(kind, direction), USUAL_LIGHT[kind][1]
            if tilt := self._lone_seed(kind, direction):
                spectrum = self._survey.of_seed(kind, tilt)
            if spectrum.frequencies.size:
                best = float(spectrum.frequencies[spectrum.scores.argmax()])
            self.peaks[key] = self._optics.wavelength / best
        return self.peaks[key]

    def cover(self, need: Need) -> list[float]:
        kept = self.saved_wavelengths(need.process)
        if len(kept) == 1:  # where the peak was, if a checkpoint does not say
            self.peaks.setdefault(f"{need.kind} {need.direction:+d}", kept[0])
        if kept and (need.count or not self._grows):
            return kept
        laser, spectrum = self._optics.wavelength, self._survey.spectrum(need.kind, need.direction)
        peak = self.peak(need.kind, need.direction)
        if not (kept or spectrum.frequencies.size or need.seed_wavelength):
            self.remarks.append(
                f"{need.title} has no resonance where the laser goes in this plasma, so its "
                f"envelope is put at {peak:.4g} um. Give it a wavelength, or leave it out of "
                "physics."
            )
        if need.count is None:
            return self._as_needed(need, kept, peak)
        strong = spectrum.strong
        if need.count == 1:
            return [peak]
        if strong.size < 2:  # the deck still gets its number of them, each with its own wavelength
            strong = laser / peak * np.array([1 - 1e-6, 1 + 1e-6])
        low, high = strong.min(), strong.max()
        shares = ((i + 0.5) / need.count for i in range(need.count))
        return [laser / float(high - (high - low) * share) for share in shares]

    def _wanted(self, need: Need, band: float) -> np.ndarray:
        """The frequencies that must be carried: the seed's, and those where noise gains."""
        optics, spectrum = self._optics, self._survey.spectrum(need.kind, need.direction)
        matters = spectrum.matters(self._survey.intensity) & need.noise
        densest = np.interp(spectrum.z, optics.grid.z, np.maximum.accumulate(optics.reference))
        cut_off = matters & (spectrum.ne < NEAR_QUARTER) & (spectrum.resonances**2 <= densest)
        if cut_off.any():
            point = int(cut_off.argmax())
            raise InputError(
                f"{need.title} gains at z = {spectrum.z[point]:.4g} um, where the laser meets "
                f"{spectrum.ne[point]:.3g} nc, but its light is cut off there by the mean density "
                f"of a plane at the start, {densest[point]:.3g} nc. Start from a box whose planes "
                "hold less dense plasma, or give the process a wavelength."
            )
        seed = need.seed_wavelength
        if seed is None and not need.noise:
            seed = self.peak(need.kind, need.direction)
        gains = spectrum.resonant_gains[matters] * self._survey.intensity
        from_noise = _drawn_in(spectrum.resonances[matters], gains, band)
        return np.append(from_noise, [optics.wavelength / seed] if seed else [])

    def _as_needed(self, need: Need, kept: list[float], peak: float) -> list[float]:
        optics, spectrum = self._optics, self._survey.spectrum(need.kind, need.direction)
        laser, planes = optics.wavelength, self._problem.planes_per_step
        gain, seed = spectrum.peak * self._survey.intensity, self._seeds.get(need.process, 0.0)
        dt = optics.step_length(planes or 1)
        band = step_choice.band_times_step(planes or 1, gain, seed) / (dt * optics.frequency)
        wanted = self._wanted(need, band)
        if self._seeds.get(need.process) and not need.seed_wavelength:
            wanted = np.append(wanted, laser / peak)
        if kept:
            centres = [laser / each for each in kept]
            found = kept + [laser / new for new in _added(wanted, centres, band)]
        elif not need.noise:
            found = [need.seed_wavelength or peak]
        elif _offsets(wanted, [laser / peak], band).max(initial=0) <= 1:
            found = [peak]
        else:
            found = sorted(2 * laser / (low + high) for low, high in _even_groups(wanted, band))
        # The history keeps the columns that it was made with, so their envelopes stay too.
        before = saved_wavelengths(self._before.get("wavelengths", {}), need.process)
        while len(found) < len(before):
            found.append(max(before, key=lambda old: abs(old - np.array(found)).min()))
        lasers, waves = len(self.lasers), len({each.wave.name for each in self.couplings})
        lights = len({*self.lasers, *(each.made for each in self.couplings)})
        most = min(
            MOST_ENVELOPES,
            (core.MAX_PLASMA_WAVES - waves) // lasers**2,
            (core.MAX_LIGHT_WAVES - lights) // (need.lights * lasers),
        )
        if len(found) > most:
            self._refuse(need, np.append(wanted, laser / np.array(kept)), len(found), most)
        return found

    def _refuse(self, need: Need, wanted: np.ndarray, count: int, most: int) -> None:
        optics = self._optics
        # Finer zones may resonate between these frequencies, and at a little more on each side.
        band = max(float(np.ptp(wanted)), 1e-6) * optics.frequency / (2 * max(most - 1, 1))
        remedy = step_choice.remedy(optics.grid, step_choice.WIDE_BAND / band, long=False)
        remedy += " Or state"
        if len(_groups(wanted, math.inf)) > most:  # at any step
            remedy = "Use fewer beams or processes, or state"
        first, last = (1e3 * optics.wavelength / each for each in (wanted.max(), wanted.min()))
        raise InputError(
            f"{need.title} gains from {first:.5g} to {last:.5g} nm, which takes {count} envelopes "
            f"at this step, and there is room for {most}. {remedy} the process's "
            "wavelength or waves, to leave some of that light out."
        )

    def expected_gain(self, coupling: Coupling) -> ExpectedGain:
        if coupling.of_beams or not isinstance(coupling.pump.source, Beams):
            return ExpectedGain()
        wave, carrier = coupling.wave, coupling.daughter.carrier
        spectrum = self._survey.spectrum(wave.kind, carrier.direction)

        def owned(frequencies: np.ndarray) -> np.ndarray:
            return (wave.owns[0] <= frequencies) & (frequencies < wave.owns[1])

        def reach(frequencies: np.ndarray) -> float:
            offsets = abs(frequencies[owned(frequencies)] - carrier.frequency)
            return float(offsets.max(initial=0)) * self._optics.frequency

        own, lens = owned(spectrum.frequencies), coupling.daughter.lens or 0
        peak = float(spectrum.bounds[own].max(initial=0))
        in_lens = float(spectrum.gains[own & (spectrum.lenses == lens)].max(initial=0))
        if not wave.noise or spectrum.peak * self._survey.intensity <= AMPLIFIES:
            return ExpectedGain(peak, in_lens)
        resonances = spectrum.resonances[spectrum.resonant_gains >= spectrum.peak / 2]
        return ExpectedGain(peak, in_lens, reach(spectrum.strong), reach(resonances))


def check_crosses(light: LightWave, optics: Optics) -> None:
    carrier, reach = light.carrier, optics.reach(light.carrier)
    if reach < optics.grid.zones[2]:
        others = ", a shorter box, or no seed" if reach else ""
        raise InputError(
            f"{light.title} light at {carrier.wavelength:.6g} um cannot cross the box: at "
            f"z = {optics.grid.z[reach]:.4g} um the density, {optics.reference[reach]:.3g} nc, "
            f"is above its critical density of {carrier.turning_density:.3g} nc. Use a shorter "
            f"wavelength{others}."
        )


def seed_tilt(light: LightWave, optics: Optics) -> list[float]:
    """(kx, ky) of the light's seed from its carrier: the mode of the box that is nearest."""
    grid, density = optics.grid, optics.reference[0 if light.carrier.forward else -1]
    k = optics.wavenumber * float(index(light.carrier.frequency, density))
    tilt = []
    for axis, angle in enumerate(light.seed.angle if light.seed else ()):
        per_k = grid.size[axis] / (2 * math.pi) * (grid.zones[axis] > 1)
        mode = round((k * math.sin(math.radians(angle)) - optics.tilt(light.carrier)[axis]) * per_k)
        if 2 * abs(mode) >= grid.zones[axis]:
            raise InputError(
                f"The grid is too coarse for the seed_angle of {light.title}. Use at least "
                f"{2 * abs(mode) + 2} zones along {'xy'[axis]}."
            )
        tilt.append(2 * math.pi * mode / grid.size[axis])
    return tilt


def aperture_modes(beams: Sequence[Beam], grid: Grid, wavelength: float) -> float:
    """How many of the phase plates' modes the one mode of the unresolved axes stands for.

    Lenses that only those axes tell apart, such as a quad's in 2D, each count."""
    flat = [axis for axis in (0, 1) if grid.zones[axis] == 1]
    lenses: dict[tuple[float, ...], float] = {}
    for beam in beams:
        if isinstance(plate := beam.profile, PhasePlate):
            place = tuple(beam.angle[axis] + plate.off_axis[axis] for axis in flat)
            lenses[place] = max(lenses.get(place, 1.0), plate._modes_per_zone(grid, wavelength))
    return float(sum(lenses.values()) or 1)


def copies_of(light: LightWave, table: WaveTable, optics: Optics) -> int:
    """How many envelopes hold this one's colour and direction, and so share its thermal noise.
    There are several if the zones resolve the angle between two beams."""
    grid = optics.grid
    widest = np.where(np.array(grid.zones) > 1, math.pi / np.array(grid.spacing), 0)[:2]
    alike = (
        each
        for each in table.by_process()[light.process]
        if each.colour == light.colour and (each.lens is not None or each is light)
    )
    own = np.array(optics.tilt(light.carrier))
    return sum(bool((abs(optics.tilt(each.carrier) - own) <= widest).all()) for each in alike)
