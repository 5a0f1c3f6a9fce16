"""The light that enters the box: the beams at z = 0, and the seeds at the far end."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from pyf3d.driver.restart.digests import Digest, near
from pyf3d.errors import InputError
from pyf3d.lpi.beams.aim import aim, profile_of
from pyf3d.lpi.beams.description import Beam, check_intensity
from pyf3d.lpi.beams.from_file.loading import BeamFiles
from pyf3d.lpi.beams.from_file.playback import Recording
from pyf3d.lpi.beams.from_file.pulse_files import PulseFiles
from pyf3d.lpi.beams.modulation import Modulation, band, smoothing_notes
from pyf3d.lpi.beams.patch import Patch
from pyf3d.lpi.beams.pattern import (
    Facts,
    Pattern,
    make_pattern,
    polarisations_of,
    put_in_quadrature,
)
from pyf3d.lpi.beams.polarisation import PARALLEL, Jones, Polarisation, all_parallel, along, jones
from pyf3d.lpi.beams.profiles import BeamFile
from pyf3d.lpi.beams.pulse import pulse_share, shares_while_valid
from pyf3d.lpi.beams.pulse_pace import pulse_pace
from pyf3d.lpi.beams.pulse_rows import PulseFile, Table
from pyf3d.lpi.crossing.bundles import Bundle, Sines
from pyf3d.lpi.optics import WIDEST_BAND, Optics, index
from pyf3d.parallel.decomposition import Decomposition
from pyf3d.parallel.layout import even_layout
from pyf3d.parallel.world import MPI, World
from pyf3d.plasma.constants import angular_frequency

PULSE_PROBES = (0.0, *np.geomspace(0.01, 1000, 41).tolist())  # ps


def frequency_offset(beam: Beam, wavelength: float) -> float:
    """How far the beam's frequency is above the envelope's, in rad/ps."""
    return angular_frequency(beam.wavelength) - angular_frequency(wavelength) + beam.detuning


def pump_frequency(beam: Beam, wavelength: float) -> float:
    """The beam's frequency, as a share of the envelope's."""
    return 1 + frequency_offset(beam, wavelength) / angular_frequency(wavelength)


def _pulse_digest(beam: Beam) -> Digest:
    shares = shares_while_valid(beam.pulse, PULSE_PROBES)
    return [near(np.dot(shares, np.sqrt(np.arange(1, len(shares) + 1))), sum(shares))]


def _rows_digest(rows: Table) -> Digest:
    weighted = np.array(rows) * np.sqrt(np.arange(1, len(rows) + 1))[:, None]
    return [near(column.sum(), abs(column).sum() / len(rows)) for column in weighted.T]


def _stays_parallel(vector: Jones, directions: Sequence[Sines]) -> bool:
    """Whether light with this polarisation, along these lines, scatters into no other."""
    if len(set(directions)) < 2:
        return True
    is_in_a_plane = not all(any(each[axis] for each in directions) for axis in (0, 1))
    return is_in_a_plane and min(map(abs, vector)) < PARALLEL


class Entrance:
    """Collective. Each rank of the first slab holds its patch of every beam's pattern.

    `basis` has the polarisation of each component of the light: the first beam's if all the light
    is parallel to it and stays so, and otherwise x and y. `coupled` has the direction of each light
    wave that may trade power with another.

    `bundles` are the beams of each envelope; by default there is one, along z. `tilts` are the
    (kx, ky) of their carriers, as shares of the laser's wavenumber in vacuum.
    """

    def __init__(
        self,
        beams: Sequence[Beam],
        optics: Optics,
        seed: int,
        world: World,
        parts: Decomposition | None = None,
        seed_polarisations: Iterable[Polarisation | None] = (),
        bundles: Sequence[Bundle] = (),
        coupled: Sequence[Sines] = (),
    ) -> None:
        self.optics, self._world, self._seed = optics, world, seed
        self._holds = parts.place[0] == 0 if parts else world.rank == 0
        whole = even_layout(optics.grid.shape, (1, 1, 1))
        parts = parts or Decomposition(World(MPI.COMM_SELF), whole)
        self.patch = Patch(optics.grid, parts)
        self.files = BeamFiles(beams, world)
        self.pulse_files = PulseFiles(beams, world)
        vectors = [each for i, beam in enumerate(beams) for each in self._vectors(beam, i)]
        vectors += [jones(each) for each in seed_polarisations if each is not None]
        self._first = vectors[0]
        # The polarisation of all the light that enters, if it has just one.
        self.common = self._first if all_parallel(vectors, self._first) else None
        parallel = self.common and _stays_parallel(self._first, coupled)
        self.basis: list[Jones] = [self._first] if parallel else [(1, 0), (0, 1)]
        self.polarisations = len(self.basis)
        self._aim_notes: list[str] = []
        self.bundles = list(bundles) or [Bundle(tuple(range(len(beams))), (0.0, 0.0))]
        of_beams = {number: bundle for bundle in self.bundles for number in bundle.beams}
        self.aims = [
            aim(beam, of_beams[i], optics, f"beams[{i}]", self._aim_notes)
            for i, beam in enumerate(beams)
        ]
        carriers = (self.aims[each.beams[0]].carrier / optics.wavenumber for each in self.bundles)
        self.tilts = [(float(x), float(y)) for x, y in carriers]
        self._beams: list[Beam] = []
        self.pace = 0.0  # the steps a ps that the pulses need
        self.patterns: list[np.ndarray] = []
        self.recordings: list[Recording | None] = []  # of the beams whose files are played
        self._facts: list[Facts] = []
        self.retune(beams)
        self.digests: dict[str, Digest] = {
            f"beams[{i}].profile": each.digest for i, each in enumerate(self._facts)
        }
        for i, beam in enumerate(beams):
            if callable(beam.pulse):
                self.digests[f"beams[{i}].pulse"] = _pulse_digest(beam)
            elif isinstance(beam.pulse, PulseFile):
                self.digests[f"beams[{i}].pulse"] = _rows_digest(self._beams[i].pulse)

    def _vectors(self, beam: Beam, number: int) -> list[Jones]:
        return polarisations_of(beam, self.files.polarisations(beam), f"beams[{number}]")

    def _pattern(self, beam: Beam, number: int) -> Pattern:
        pulse_share(beam.pulse, 0.0, f"beams[{number}]")
        shares = [[along(own, axis) for own in self._vectors(beam, number)] for axis in self.basis]
        own, patch = self.aims[number], self.patch
        make = partial(make_pattern, beam, number, own, shares, self.optics, patch, self._seed)
        if isinstance(beam.profile, BeamFile):
            return self.files.pattern(beam, f"beams[{number}]", patch, own.squeeze, make)
        return make()

    def _check(self, beam: Beam, number: int) -> None:
        name, vectors = f"beams[{number}]", self._vectors(beam, number)
        if self.polarisations == 1 and not all_parallel(vectors, self._first):
            raise InputError(
                f"This change gives {name} a second polarisation, and the run carries only one. "
                "Start the run with both: with polarisation_smoothing=True, which can be switched "
                "off, or with a beam of zero intensity polarised across the first."
            )
        reach, widest = self.bands([beam])[0], WIDEST_BAND * self.optics.frequency
        if reach > widest:
            raise InputError(
                f"{name} has light {reach:.4g} rad/ps from the first beam's wavelength, and one "
                f"envelope carries only {WIDEST_BAND:.0%} of its frequency, {widest:.4g} rad/ps. "
                "Bring its wavelength, detuning and bandwidth within that. A bare frequency is in "
                'rad/ps; give a unit for others, as in "90 GHz".'
            )

    def retune(self, beams: Sequence[Beam]) -> None:
        """Collective. Follow a `sim.set` of the beams. If it refuses, nothing has changed."""

        def polarised(some: Sequence[Beam]) -> list[Any]:
            return [(beam.polarisation, beam.polarisation_smoothing) for beam in some]

        beams = self.pulse_files.loaded(beams)
        for i, beam in enumerate(beams):
            self._check(beam, i)
        patterns, facts, recordings = self.patterns, self._facts, self.recordings
        if polarised(beams) != polarised(self._beams):
            with self._world.agreeing():  # the slab's ranks raise together, so they may talk
                made = [self._pattern(beam, i) for i, beam in enumerate(beams) if self._holds]
            patterns = [each.field for each in made]
            recordings = [each.recording for each in made]
            for bundle in self.bundles if made else ():
                plates = [patterns[i] for i in bundle.beams if made[i].facts.aperture["f_number"]]
                put_in_quadrature(plates, self.patch)
            facts = list(map(Facts._make, self._world.broadcast([each.facts for each in made])))
        self._intensities(beams, facts)  # which may refuse them
        if [beam.pulse for beam in beams] != [beam.pulse for beam in self._beams]:
            self.pace = self._world.maximum(max(pulse_pace(beam.pulse) for beam in beams))
        self._beams, self.patterns, self._facts = list(beams), patterns, facts
        self.recordings = recordings
        self.offsets = [frequency_offset(beam, self.optics.wavelength) for beam in beams]
        self.band = max(self.bands(beams))
        self.modulations = [
            Modulation(beam, self.offsets[i], i, self._seed) for i, beam in enumerate(beams)
        ]
        self.notes = self._aim_notes + self.files.notes(beams)
        for i, beam in enumerate(beams):
            self.notes += smoothing_notes(beam, f"beams[{i}]", self.optics.grid)

    def bands(self, beams: Sequence[Beam]) -> list[float]:
        """Each beam's largest |frequency offset| with real power in it, in rad/ps."""
        own = [band(beam, frequency_offset(beam, self.optics.wavelength)) for beam in beams]
        return [each + self.files.band(beam) for each, beam in zip(own, beams, strict=True)]

    def check_pulses(self, times: Iterable[float]) -> None:
        """Raise now, on whichever rank calls, what a pulse's function would raise in `fill`."""
        functions = [(i, beam.pulse) for i, beam in enumerate(self._beams) if callable(beam.pulse)]
        for time in times if functions else ():
            for i, pulse in functions:
                pulse_share(pulse, float(time), f"beams[{i}]")

    @staticmethod
    def _intensities(beams: Sequence[Beam], facts: Sequence[Facts]) -> list[float]:
        found = []
        for i, (beam, known) in enumerate(zip(beams, facts, strict=True)):
            if beam.power is None:
                found.append(known.own_intensity if beam.intensity is None else beam.intensity)
            else:
                found.append(beam.power / known.watts_per_intensity)
            check_intensity(found[-1], beam.wavelength, f"The intensity of beams[{i}]")
        return found

    def intensities(self, beams: Sequence[Beam]) -> list[float]:
        """Each beam's intensity in W/cm^2 at its pulse's peak, whether that or power was given."""
        return self._intensities(beams, self._facts)

    def mean_intensities(self, beams: Sequence[Beam]) -> list[float]:
        """As `intensities`, but a file's own amplitudes count too. Gain is taken at these."""
        pairs = zip(self.intensities(beams), beams, strict=True)
        return [intensity * self.files.level(beam) for intensity, beam in pairs]

    def typical_intensity(self, beams: Sequence[Beam]) -> float:
        """The intensity at which most of the power travels, when the pulses peak.

        It is the power-weighted mean: twice the plain mean for speckle. In an envelope, smooth
        beams are taken to add in phase, and speckles at random. The envelopes are taken to overlap.
        """
        intensities, total = self.intensities(beams), 0.0
        for bundle in self.bundles:
            smooth = speckled = 0.0
            for intensity, known in ((intensities[i], self._facts[i]) for i in bundle.beams):
                if known.aperture["f_number"] and self.patch.zones > 1:
                    speckled += intensity * known.brightness
                else:
                    smooth += (intensity * known.brightness) ** 0.5
            total += (smooth + speckled**0.5) ** 2
        return total

    def powers(self, beams: Sequence[Beam]) -> list[float]:
        """Each beam's, in W, at its pulse's peak."""
        pairs = zip(self.intensities(beams), self._facts, strict=True)
        return [intensity * known.watts_per_intensity for intensity, known in pairs]

    def power(self, beams: Sequence[Beam]) -> float:
        return sum(self.powers(beams))

    def peak_powers(self) -> list[float]:
        """Of the beams as they are now."""
        return self.powers(self._beams)

    @property
    def flickers(self) -> bool:
        """Whether bandwidth, or a beat between beams, makes the power of an envelope flicker."""
        beats = any(len({self.offsets[i] for i in each.beams}) > 1 for each in self.bundles)
        return beats or self.files.flicker or any(each.flickers for each in self.modulations)

    def mean_powers(self, times: np.ndarray) -> np.ndarray:
        """Each beam's power in W, as (time, beam), without that flicker."""
        heights = [[each.height(float(time)) for each in self.modulations] for time in times]
        return np.square(heights).reshape(-1, len(self.offsets)) * self.powers(self._beams)

    def apertures(self) -> list[dict[str, Any]]:
        """Each beam's "centre" (kx, ky) and "half_width" in rad/um, "shape", "f_number", and the
        "squeeze" of its aim."""
        return [dict(known.aperture) for known in self._facts]

    def lenses(self) -> list[dict[str, Any]]:
        """The apertures, each with its beam's "wavelength" in um."""
        pairs = zip(self.apertures(), self._beams, strict=True)
        return [aperture | {"wavelength": beam.wavelength} for aperture, beam in pairs]

    def direction(self, number: int) -> np.ndarray:
        """(kx, ky) of the middle of a beam's light, in rad/um."""
        own = self.aims[number]
        aimed = own.carrier + own.tilt + own.lens
        return np.array(self._facts[number].aperture.get("centre", aimed))

    def axis_of(self, number: int) -> np.ndarray:
        """x and y of a beam's axis in each plane, in um, through the planes' mean densities."""
        optics, beam, across = self.optics, self._beams[number], self.direction(number)
        grid, focus = optics.grid, profile_of(beam)._focus()
        k = optics.wavenumber * index(1.0, optics.reference)
        slopes = 1 / np.sqrt(np.maximum(k**2 - across @ across, 0.01 * k**2))
        travelled = (np.cumsum(slopes) - slopes / 2) * grid.spacing[2]
        inside = float(np.clip(focus, grid.z[0], grid.z[-1]))
        travelled -= np.interp(inside, grid.z, travelled) + (focus - inside) * slopes.mean()
        return np.asarray(np.array(beam.pointing)[:, None] + across[:, None] * travelled)

    @property
    def resolves_tilts(self) -> bool:
        """Whether one plane of the grid could hold all the beams, tilts included."""
        grid = self.optics.grid
        widest = np.where(np.array(grid.zones[:2]) > 1, np.pi / np.array(grid.spacing[:2]), 0)
        return all((abs(self.direction(i)) <= widest).all() for i in range(len(self.aims)))

    def plane_wave(self, polarisation: Polarisation | None, tilt: Sequence[float]) -> np.ndarray:
        """The pattern of |b| = 1 at (kx, ky) in rad/um. By default it is polarised as beams[0]."""
        vector = self._first if polarisation is None else jones(polarisation)
        wave = self.patch.plane_wave(tilt)
        return np.array([wave * along(vector, axis) for axis in self.basis])
