"""The processes that a deck switches on by listing them in `physics`."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, replace
from itertools import combinations, product
from typing import Any, ClassVar

from pyf3d import units
from pyf3d.errors import InputError
from pyf3d.lpi.beams.description import vacuum_wavelength
from pyf3d.lpi.beams.polarisation import parse_polarisation
from pyf3d.lpi.crossing.bundles import sines_of
from pyf3d.lpi.waves.rows import APART, Need, Site, WaveProcess
from pyf3d.lpi.waves.table import (
    BACKWARD,
    FORWARD,
    Beat,
    Coupling,
    LightWave,
    PlasmaWave,
    Seed,
)
from pyf3d.plasma.process import Process

MOST_ENVELOPES = 14  # of one process
STREAMS_APART = 8  # between the noise streams of one process's waves
OPPOSITE_STREAM = 2**31  # from that of an ion wave to that of its opposite


def _stream_number(colour: int, pump: int, lens: int) -> int:
    """Tells apart the waves of a process. Each argument is under 16."""
    return STREAMS_APART * (colour + 16 * (pump + 16 * lens))


class Absorption(Process):
    """Collisional (inverse bremsstrahlung) absorption of every light wave.

    langdon: whether intense light absorbs less, by flattening the electrons' distribution.
        Each zone's factor follows the light that is in it. False gives the textbook's absorption.

    Making one is not collective.

    >>> physics = [pf.Absorption(), pf.SBS()]
    """

    _: KW_ONLY
    langdon: bool = True

    def _validate(self) -> None:
        self.langdon = units.flag(self.langdon, "Absorption langdon")


def seed_share(value: Any, name: str) -> float:
    share = units.number(value, "", name)
    if not 0 <= share <= 1:
        raise InputError(f"{name} = {share:g} must be a share of the laser's power, from 0 to 1.")
    return share


def _saturation(value: Any, title: str) -> float | None:
    if value is None:
        return None
    if isinstance(value, bool):
        raise InputError(f"{title} saturation is an amplitude dn/n, such as 0.05, or None.")
    amplitude = units.number(value, "", f"{title} saturation")
    if not 1e-6 <= amplitude <= 1:
        raise InputError(
            f"{title} saturation = {amplitude:g} must be an amplitude dn/n, from 1e-6 to 1."
        )
    return amplitude


def _detrapping(value: Any, title: str) -> float | None:
    if value is None:
        return None
    if isinstance(value, bool):
        raise InputError(f"{title} detrapping is a rate in 1/ps, such as 10, or None.")
    rate = units.number(value, "1/ps", f"{title} detrapping")
    if not 0 <= rate <= 1e6:
        raise InputError(f"{title} detrapping = {rate:g} must be a rate from 0 to 1e6 per ps.")
    return rate


def _nearest_to(own: float, frequencies: Sequence[float]) -> tuple[float, float]:
    """The range of frequencies that are nearer to this one than to the others."""
    halfway = [(own + each) / 2 for each in frequencies]
    low = max((each for each in halfway if each < own), default=0.0)
    return low, min((each for each in halfway if each > own), default=math.inf)


class Scatter(WaveProcess):
    """The laser scatters off one kind of plasma wave, into one light wave or several."""

    seed: Any = 0.0
    wavelength: Any = None
    noise: bool = True
    _: KW_ONLY
    seed_wavelength: Any = None
    seed_angle: Any = (0.0, 0.0)
    seed_polarisation: Any = None
    saturation: Any = None
    trapping: bool = False
    detrapping: Any = None
    waves: Any = "auto"

    _name: ClassVar[str]  # of its light
    _title: ClassVar[str]
    _direction: ClassVar[int] = BACKWARD
    _kind: ClassVar[str]  # of its plasma wave
    _field: ClassVar[str]  # the name of that wave
    _stream: ClassVar[int]

    def _validate(self) -> None:
        title = type(self).__name__
        self.seed = seed_share(self.seed, f"{title} seed")
        self.noise = units.flag(self.noise, f"{title} noise")
        for name in ("wavelength", "seed_wavelength"):
            if getattr(self, name) is not None:
                setattr(self, name, vacuum_wavelength(getattr(self, name), f"{title} {name}"))
        self.seed_angle = units.numbers(self.seed_angle, "degree", f"{title} seed_angle", 2)
        if sum(angle**2 for angle in self.seed_angle) > 60**2:
            raise InputError(f"{title} seed_angle must be within 60 degrees of the z axis.")
        if self.seed_polarisation is not None:
            name = f"{title} seed_polarisation"
            self.seed_polarisation = parse_polarisation(self.seed_polarisation, name)
        self.saturation = _saturation(self.saturation, title)
        self.trapping = units.flag(self.trapping, f"{title} trapping")
        self.detrapping = _detrapping(self.detrapping, title)
        if not (isinstance(self.waves, str) and self.waves == "auto"):
            self.waves = units.whole(self.waves, f'{title} waves (or "auto")')
            if self.waves > MOST_ENVELOPES:
                raise InputError(
                    f"{title} waves = {self.waves} is over the limit, {MOST_ENVELOPES}."
                )
            if self.waves > 1 and self.wavelength is not None:
                raise InputError(
                    f"{title} takes waves or a wavelength, not both. For several chosen SRS "
                    "wavelengths, list an SRS(wavelength=...) for each."
                )

    def _order(self) -> tuple[float, float, str]:
        return self._stream, self.wavelength or 0, ""

    def _need(self) -> Need:
        count = None if self.waves == "auto" else self.waves
        title, seed = self._title, self.seed_wavelength
        return Need(self._name, title, self._kind, self._direction, count, self.noise, seed)

    def _couplings(self, site: Site) -> list[Coupling]:
        """Where a deck lists a process several times, each has one wave, at its own wavelength."""
        listed = [p for p in site.physics if isinstance(p, Scatter) and p._name == self._name]
        given = sorted(each.wavelength for each in listed if each.wavelength)
        seed_wavelength = self.seed_wavelength
        if given:
            wavelengths = site.saved_wavelengths(self._name) or given
            own = [seeded := given.index(self.wavelength)]
        else:
            wavelengths = site.cover(self._need())
            own = list(range(len(wavelengths)))
            target = seed_wavelength or site.peak(self._kind, self._direction)
            if not math.isnan(target):
                seed_wavelength = target
            nearest = min(own, key=lambda i: abs(1 / wavelengths[i] - 1 / target))
            saved = site.saved_seeded(self._name, target)
            seeded = nearest if saved is None else saved
        seed = Seed(self.seed, seed_wavelength, self.seed_angle, self.seed_polarisation)
        if not (given or self.noise) and site.seed_lens(self._name, seed, self._direction) == APART:
            wavelengths = [wavelengths[seeded]]  # no other would have any light
            own = [seeded := 0]
        lights = self._lights(site, wavelengths, own, seeded, seed)
        frequencies = [
            site.laser.carrier.scattered(w, self._direction).frequency for w in wavelengths
        ]
        couplings: dict[tuple[int | None, ...], Coupling] = {}
        for light in lights:
            for pump, laser in enumerate(site.lasers):
                twin = (
                    couplings.get((light.colour, light.lens, pump)) if self._kind == "ion" else None
                )
                owns = _nearest_to(light.carrier.frequency, frequencies)
                if wave := twin.wave if twin else self._wave(site, pump, light, owns):
                    couplings[light.colour, pump, light.lens] = Coupling(laser, light, wave)
        return list(couplings.values())

    def _lights(
        self, site: Site, wavelengths: list[float], own: list[int], seeded: int, seed: Seed
    ) -> list[LightWave]:
        """For each wavelength, one along each of the laser's envelopes. A seed that goes along none
        has its own, which comes first; with no noise, the others would then stay dark."""
        key = f"{self._name} {seeded if self.wavelength else ''}".strip()
        way, found = self._direction, []
        seed_lens = site.seed_lens(key, seed, way)
        if seed_lens == APART:
            k = site.entering_index(wavelengths[seeded], way)
            kx, ky = (sine and k * sine for sine in sines_of(seed.angle))
            carrier = replace(site.laser.carrier.scattered(wavelengths[seeded], way), kx=kx, ky=ky)
            found.append(LightWave(self._name, self._title, carrier, seed, None, seeded, None))
        for colour in own if self.noise or seed_lens != APART else ():
            # Brillouin light has the laser's own tilt, so that two beams share their ion wave.
            ratio = 1.0 if self._kind == "ion" else site.resonant_ratio(wavelengths[colour])
            for lens, laser in enumerate(site.lasers):
                carrier = laser.carrier.scattered(wavelengths[colour], way, ratio)
                source = seed if (colour, lens) == (seeded, seed_lens) else None
                found.append(
                    LightWave(self._name, self._title, carrier, source, None, colour, lens)
                )
        if len(found) == len(wavelengths) == 1:
            return found
        before = len(
            {each.daughter.name for each in site.couplings if each.daughter.process == self._name}
        )
        return [replace(light, number=before + i + 1) for i, light in enumerate(found)]

    def _wave(
        self, site: Site, pump: int, light: LightWave, owns: tuple[float, float]
    ) -> PlasmaWave | None:
        """That through which this envelope of the laser amplifies the light, if they meet."""
        laser, name, planes = site.lasers[pump], f"{self._field}{light.number or ''}", None
        if light.lens != pump and len(site.lasers) > 1:
            name += f"_of_{laser.name}"
        if light.lens is not None and light.lens != pump:
            planes = site.meeting(pump, light.lens)
            if light.carrier.forward or not planes:
                return None
        lens = 15 if light.lens is None else light.lens
        return PlasmaWave(
            name=name,
            kind=self._kind,
            carrier=Beat(laser.carrier, light.carrier),
            stream=self._stream + _stream_number(light.colour, pump, lens),
            noise=self.noise and light.lens is not None,
            owns=owns if light.lens is not None else (0.0, math.inf),
            saturation=self.saturation,
            trapping=self.trapping,
            detrapping=self.detrapping,
            whole=self._field if name != self._field else "",
            planes=planes,
        )


def _opposite(wave: PlasmaWave) -> PlasmaWave:
    """The ion wave that goes the other way. It has no noise, so a run makes the same light with it
    as without it."""
    return replace(
        wave,
        name=f"opposite_{wave.name}",
        carrier=Beat(wave.carrier.lower, wave.carrier.upper),
        stream=wave.stream + OPPOSITE_STREAM,
        noise=False,
        owns=(0.0, math.inf),
        whole=wave.whole and f"opposite_{wave.whole}",
        opposite=True,
    )


class SBS(Scatter):
    """Stimulated Brillouin backscatter, off an ion acoustic wave.

    seed: a plane wave that enters at the far end, as a share of the laser's power.
    wavelength: the centre of the scattered light's envelope, in um in vacuum. By default the run
        places its envelopes by the linear gain where the laser goes.
    noise: whether thermal fluctuations drive the plasma wave.
    seed_wavelength: the seed's own wavelength. By default it is `wavelength`, or else the peak
        of the gain at the start.
    seed_angle: its tilt toward x and toward y, in degrees, in the plasma where it enters. It goes
        back along a beam if it has minus the beam's angle.
    seed_polarisation: as a Beam's. By default it is the first beam's.
    saturation: the amplitude dn/n at which the plasma wave's damping has doubled; or None.
    trapping: whether trapped particles lower the plasma wave's Landau damping, and shift its
        frequency. The scatter may then start well below the linear threshold.
    detrapping: the rate at which trapped particles are replaced, in 1/ps. By default they leave
        the side of a speckle, and collide. It sets the bounce number, with trapping or without.
    waves: "auto" takes as many envelopes as cover the gain, and adds more if that moves. A number
        of them share the wavelengths with over half the peak's gain at the start, and stay there.

    A seed is a share of the laser's peak power, and does not follow the pulse. Near a beam, its
    angle snaps to a mode of the box. A seed within 7 degrees of a beam's line joins that beam's
    envelope, if the grid can carry it there, and any other seed has an envelope of its own.
    `sim.set` can change `physics[i].seed`.

    Several envelopes are numbered in order of wavelength, and added ones take the next numbers. A
    seed goes to the nearest at the start. An envelope that is added during a run has no column of
    its own in the history, and counts only in its process's.

    Light that is bluer than the laser in the plasma's frame gives power back to it, through the ion
    wave that goes the other way. A run adds that wave once linear theory says that the seed, or
    noise that has gained, loses over 2% so. It then has the field `opposite_ion_wave`.

    Making one is not collective.

    >>> amplifier = pf.SBS(seed=1e-6, wavelength="351.7 nm", noise=False)
    """

    _name, _title = "sbs", "SBS"
    _kind, _field = "ion", "ion_wave"
    _stream = 0

    def _couplings(self, site: Site) -> list[Coupling]:
        couplings = super()._couplings(site)
        lights = list(dict.fromkeys(each.daughter for each in couplings))
        if site.gives_back(lights, self.noise):
            couplings += [Coupling(c.daughter, c.pump, _opposite(c.wave)) for c in couplings]
        return couplings


class SRS(Scatter):
    """Stimulated Raman backscatter, off a Langmuir wave. The arguments are those of `SBS`. To
    choose several envelopes yourself, list an SRS for each wavelength.

    Making one is not collective.

    >>> two_bands = [pf.SRS(wavelength=0.55), pf.SRS(wavelength=0.58)]
    """

    _name, _title = "srs", "SRS"
    _kind, _field = "langmuir", "langmuir_wave"
    _stream = 1


class ForwardSRS(Scatter):
    """Stimulated Raman scatter along the laser. The arguments are those of `SBS`, but the seed
    enters at z = 0. The Langmuir wave also scatters the laser up in frequency, into anti-Stokes
    light, which lowers the gain in thin plasma.

    Making one is not collective.

    >>> physics = [pf.SRS(), pf.ForwardSRS()]
    """

    _name, _title = "forward_srs", "forward SRS"
    _kind, _field = "langmuir", "forward_langmuir_wave"
    _direction = FORWARD
    _stream = 2

    def _need(self) -> Need:
        return replace(super()._need(), lights=2)

    def _couplings(self, site: Site) -> list[Coupling]:
        couplings = super()._couplings(site)
        if self._name in site.uncounted:
            site.uncounted.add("anti_stokes")
        for stokes in [each for each in couplings if each.daughter.lens is not None]:
            laser, beat = stokes.pump.carrier, stokes.wave.carrier
            wavelength = laser.wavelength / (laser.frequency + beat.frequency)
            kx, ky = laser.kx + beat.across[0], laser.ky + beat.across[1]
            carrier = replace(laser.scattered(wavelength, FORWARD), kx=kx, ky=ky)
            light = replace(
                stokes.daughter,
                process="anti_stokes",
                process_title="anti-Stokes",
                carrier=carrier,
                source=None,
            )
            couplings.append(Coupling(light, stokes.pump, stokes.wave))
        return couplings


class CBET(WaveProcess):
    """Crossed-beam energy transfer: beams in separate envelopes trade power, and turn each other's
    polarisation, through the kinetic ion wave of their beat. `Hydro` implies it.

    saturation, trapping, detrapping: as those of `SBS`.

    Beams share an envelope if they are of one quad, or if the gap between their apertures is under
    half the width of the narrower. Such beams trade power only through the flow. If they differ in
    `angle`, they snap to the modes of a periodic box, and a deck that has them with `CBET` and no
    `Hydro` is refused. With `Hydro(damping=...)` and no `CBET`, all the beams share one envelope. A
    run is refused if a beam's path through a zone differs from its envelope's by over 10%.

    With `Hydro`, two beams of one envelope need 8 zones to a wavelength of their beat along x and
    y, and 6 along z, unless they adjoin and have one frequency. The zones must also resolve the
    mismatch of the light that this beat scatters outward.

    A pair of envelopes has ion waves only in the planes where its spots can overlap, and only while
    its beat is slower than five times the fastest ion wave. A `set` that brings the beat nearer
    adds them. All the laser's envelopes have the first beam's frequency, so a shift in wavelength
    is a turning phase, which the automatic step keeps under 1 rad a step.

    Making one is not collective.

    >>> physics = [pf.Absorption(), pf.CBET()]
    """

    _: KW_ONLY
    saturation: Any = None
    trapping: bool = False
    detrapping: Any = None

    def _validate(self) -> None:
        self.saturation = _saturation(self.saturation, "CBET")
        self.trapping = units.flag(self.trapping, "CBET trapping")
        self.detrapping = _detrapping(self.detrapping, "CBET")

    def _order(self) -> tuple[float, float, str]:
        return -1, 0, ""

    def _couplings(self, site: Site) -> list[Coupling]:
        """A pair has two waves, one for each sign of the frequency in the plasma's frame. If
        its speckles slide far in a zone, it has two more between the planes."""
        couplings = []
        for pair in combinations(range(len(site.lasers)), 2):
            if not ((planes := site.meeting(*pair)) and site.may_trade(*pair)):
                continue
            places = (False, True) if site.halves_zones(*pair) else (False,)
            for between, (giver, taker) in product(places, (pair, pair[::-1])):
                pump, daughter = site.lasers[giver], site.lasers[taker]
                wave = PlasmaWave(
                    name=f"ion_wave_{pump.name}_to_{daughter.name}{'_between' if between else ''}",
                    kind="ion",
                    carrier=Beat(pump.carrier, daughter.carrier),
                    stream=_stream_number(14 if between else 15, giver, taker),
                    noise=False,
                    saturation=self.saturation,
                    trapping=self.trapping,
                    detrapping=self.detrapping,
                    planes=planes,
                    length=1 / len(places),
                    between=between,
                )
                couplings.append(Coupling(pump, daughter, wave))
        return couplings


KINDS: dict[str, type[Scatter]] = {kind._name: kind for kind in (SBS, SRS, ForwardSRS)}
