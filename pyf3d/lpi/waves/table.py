"""The table of waves: the light waves, plasma waves and couplings of a run, as plain data.

It is made before anything is allocated. A process only adds rows to it. The kernels, the fields,
the history, the forecast and analysis all follow from it.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from pyf3d.errors import InputError
from pyf3d.plasma.constants import angular_frequency

FORWARD, BACKWARD = 1, -1
WAVE_TITLES = {"ion": "ion wave", "langmuir": "Langmuir wave"}


@dataclass(frozen=True)
class Carrier:
    """What a light wave's envelope multiplies. Frequencies and wavenumbers are shares of the
    laser's in vacuum. The size of kz follows from the density, plane by plane."""

    wavelength: float  # um, in vacuum
    frequency: float
    direction: int  # the sign of kz
    kx: float = 0.0
    ky: float = 0.0

    @property
    def forward(self) -> bool:
        return self.direction == FORWARD

    @property
    def is_tilted(self) -> bool:
        return bool(self.kx or self.ky)

    @property
    def turning_density(self) -> float:
        """The density at which kz falls to zero, in n/nc."""
        return self.frequency**2 - (self.kx**2 + self.ky**2)

    def scattered(self, wavelength: float, direction: int, ratio: float = 1.0) -> "Carrier":
        """The carrier of light that is scattered along this one's line. `ratio` is its wavenumber
        over this one's."""
        kx, ky = (k and k * direction * self.direction * ratio for k in (self.kx, self.ky))
        return Carrier(wavelength, self.frequency * self.wavelength / wavelength, direction, kx, ky)


@dataclass(frozen=True)
class Beat:
    """A plasma wave's carrier: the frequency and wavevector of `upper`, less those of `lower`."""

    upper: Carrier
    lower: Carrier

    @property
    def frequency(self) -> float:
        return self.upper.frequency - self.lower.frequency

    @property
    def across(self) -> tuple[float, float]:
        """Its kx and ky."""
        return self.upper.kx - self.lower.kx, self.upper.ky - self.lower.ky

    @property
    def forward_scatter(self) -> bool:
        return self.upper.direction == self.lower.direction

    @property
    def of_beams(self) -> bool:
        """Whether it is that of two of the laser's envelopes."""
        return self.forward_scatter and self.frequency == 0


@dataclass(frozen=True)
class Beams:
    """The source of a light wave that carries some of the deck's beams."""

    numbers: tuple[int, ...]


@dataclass(frozen=True)
class Seed:
    """The source of a light wave that starts as a plane wave, at the end where it enters."""

    share: float  # of the laser's power
    wavelength: float | None = None  # um, if it is not the carrier's
    angle: tuple[float, float] = (0.0, 0.0)  # degrees toward x and y, in the plasma
    polarisation: Any = None  # as a Beam's; by default the first beam's


@dataclass(frozen=True)
class LightWave:
    process: str  # such as "srs"
    process_title: str  # such as "SRS"
    carrier: Carrier
    source: Beams | Seed | None = None
    number: int | None = None  # from 1, if its process has several light waves
    colour: int = 0  # which of its process's wavelengths it has
    # The place of the laser's envelope along which it goes; None if it has a direction of its own.
    lens: int | None = 0

    @property
    def name(self) -> str:
        return f"{self.process}{self.number or ''}"

    @property
    def title(self) -> str:
        return f"{self.process_title} {self.number}" if self.number else self.process_title

    @property
    def seed(self) -> Seed | None:
        return self.source if isinstance(self.source, Seed) else None

    @property
    def seed_offset(self) -> float:
        """How far the seed's frequency is above the carrier's, in rad/ps."""
        if self.seed is None or self.seed.wavelength is None:
            return 0.0
        return angular_frequency(self.seed.wavelength) - angular_frequency(self.carrier.wavelength)


@dataclass(frozen=True)
class PlasmaWave:
    name: str  # of its field, such as "ion_wave"
    kind: str  # "ion" or "langmuir"
    carrier: Beat
    stream: int  # keys its noise, so that adding a wave leaves the others' noise alone
    noise: bool = True
    # It has noise only in zones that resonate with light between these frequencies.
    owns: tuple[float, float] = (0.0, float("inf"))
    saturation: float | None = None  # the dn/n at which its damping has doubled
    trapping: bool = False
    whole: str = ""  # the name of the field that sums it with others, if there is one
    planes: tuple[int, int] | None = None  # the first and the stop of those that it has; or all
    detrapping: float | None = None  # 1/ps; by default from the speckles and the collisions
    length: float = 1.0  # over which light meets it in each zone, as a share of dz
    between: bool = False  # whether it lies half a zone before each plane
    opposite: bool = False  # whether it is that through which backscatter pumps the laser


@dataclass(frozen=True)
class Coupling:
    """The pump scatters off the wave into the daughter, and their beat drives the wave. Anti-Stokes
    light is the pump of a second coupling, whose daughter is the pump of the wave's first. Two
    beams that scatter into each other's lenses are two couplings of one ion wave."""

    pump: LightWave
    daughter: LightWave
    wave: PlasmaWave

    @property
    def forward(self) -> bool:
        return self.pump.carrier.forward and self.daughter.carrier.forward

    @property
    def is_matched(self) -> bool:
        """Whether the beat of its light is the wave's carrier."""
        return self.wave.carrier == Beat(self.pump.carrier, self.daughter.carrier)

    @property
    def is_anti_stokes(self) -> bool:
        return self.forward and not self.is_matched

    @property
    def of_beams(self) -> bool:
        """Whether it trades power between two of the laser's envelopes."""
        return isinstance(self.pump.source, Beams) and isinstance(self.daughter.source, Beams)

    @property
    def made(self) -> LightWave:
        """The light that the laser scatters into, which is the one that strays from its carrier."""
        return self.pump if self.is_anti_stokes or self.wave.opposite else self.daughter


def _refuse_repeats(what: str, values: Iterable[object]) -> None:
    for value, count in Counter(values).items():
        if count > 1:
            raise InputError(f"Two waves have the {what} {value!r}. Give each its own.")


class WaveTable:
    """The rows in the kernels' order: the laser's envelopes, then all else that goes forward.

    `seed_settings` has the name by which `sim.set` knows each light wave's seed.
    """

    def __init__(
        self,
        lasers: Sequence[LightWave],
        couplings: Sequence[Coupling],
        seed_settings: Mapping[str, str],
    ) -> None:
        self.lasers = list(lasers)
        self.couplings = sorted(couplings, key=lambda each: not each.forward)
        self.seed_settings = seed_settings
        coupled = (light for each in self.couplings for light in (each.pump, each.daughter))
        lights = dict.fromkeys([*lasers, *coupled])
        self.lights = sorted(lights, key=lambda light: not light.carrier.forward)
        self.waves = list(dict.fromkeys(each.wave for each in self.couplings))
        self._of_waves: dict[str, list[Coupling]] = {}
        for each in self.couplings:
            self._of_waves.setdefault(each.wave.name, []).append(each)
        self._check()

    def _check(self) -> None:
        _refuse_repeats(
            "name", [row.name for row in self.lights] + [row.name for row in self.waves]
        )
        _refuse_repeats("noise stream", (wave.stream for wave in self.waves))
        for light in self.lights:
            if light.carrier.direction not in (FORWARD, BACKWARD):
                raise InputError(f"The direction of {light.title} must be FORWARD or BACKWARD.")
            if light.seed and not 0 <= light.seed.share <= 1:
                raise InputError(f"The seed of {light.title} must be a share, from 0 to 1.")
        for wave in self.waves:
            if not 0 <= wave.stream < 2**32:
                raise InputError(f"The noise stream of {wave.name} must be from 0 to 2^32 - 1.")
        for each in self.couplings:
            if each.wave.kind not in WAVE_TITLES:
                raise InputError(f'The kind of {each.wave.name} must be "ion" or "langmuir".')
            if not (each.is_matched or self._may_share(each)):
                raise InputError(
                    f"The carrier of {each.wave.name} must be the beat of {each.pump.name} and "
                    f"{each.daughter.name}, which it couples."
                )

    def _may_share(self, coupling: Coupling) -> bool:
        """Whether its beat differs from that of the wave's first coupling only in kz."""
        first = self.couplings_of(coupling.wave)[0]
        own, beat = first.wave.carrier, Beat(coupling.pump.carrier, coupling.daughter.carrier)
        pairs = zip((beat.frequency, *beat.across), (own.frequency, *own.across), strict=True)
        is_off = any(abs(one - other) > 1e-9 for one, other in pairs)  # not in a draft
        is_alike = coupling.forward == first.forward and beat.upper.direction == own.upper.direction
        return first.is_matched and is_alike and not is_off

    @property
    def scattered(self) -> list[LightWave]:
        return self.lights[len(self.lasers) :]

    @property
    def scatterings(self) -> list[Coupling]:
        """The couplings that make light, as those between the beams and opposite ones do not."""
        return [each for each in self.couplings if not (each.of_beams or each.wave.opposite)]

    @property
    def has_opposite_waves(self) -> bool:
        return any(wave.opposite for wave in self.waves)

    @property
    def is_tilted(self) -> bool:
        return any(light.carrier.is_tilted for light in self.lights)

    @property
    def halves_zones(self) -> bool:
        """Whether the forward light crosses a zone in two hops, to meet waves between planes."""
        return any(wave.between for wave in self.waves)

    @property
    def pairs(self) -> list[tuple[LightWave, LightWave]]:
        """Of the laser's envelopes."""
        return list(combinations(self.lasers, 2))

    @property
    def forward_count(self) -> int:
        """How many of the light waves go forward, the laser included."""
        return sum(light.carrier.forward for light in self.lights)

    @property
    def seed_polarisations(self) -> list[Any]:
        return [light.seed.polarisation for light in self.lights if light.seed]

    def without_meetings(self) -> "WaveTable":
        """The same, less the waves that exist only where two of the laser's envelopes overlap."""
        kept = [each for each in self.couplings if each.wave.planes is None]
        return WaveTable(self.lasers, kept, self.seed_settings)

    def by_process(self) -> dict[str, list[LightWave]]:
        processes: dict[str, list[LightWave]] = {}
        for light in self.lights:
            processes.setdefault(light.process, []).append(light)
        return processes

    def couplings_of(self, wave: PlasmaWave) -> list[Coupling]:
        return self._of_waves[wave.name]

    def daughter_of(self, wave: PlasmaWave) -> LightWave:
        """The light by which users know a plasma wave."""
        first = self.couplings_of(wave)[0]
        return first.pump if wave.opposite else first.daughter

    def leading_wave(self, light: LightWave) -> PlasmaWave | None:
        """The first that amplifies this backward light in every plane."""
        whole = (wave for wave in self.waves if not (wave.planes or wave.opposite))
        own = (wave for wave in whole if self.daughter_of(wave) is light)
        return None if light.carrier.forward else next(own, None)

    def seed_shares(self, changes: Mapping[str, Any]) -> dict[str, float]:
        """The share of each seed, by the name of its light, after these changes of settings."""
        return {
            light.name: changes.get(self.seed_settings[light.name], light.seed.share)
            for light in self.lights
            if light.seed
        }
