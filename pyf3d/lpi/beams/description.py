"""A laser beam, as a deck describes it."""

import dataclasses
import os
from collections.abc import Mapping
from dataclasses import KW_ONLY
from typing import Any

from pyf3d import units
from pyf3d.description import Description, arguments
from pyf3d.errors import InputError
from pyf3d.lpi.beams.polarisation import parse_polarisation
from pyf3d.lpi.beams.profiles import BeamFile, BeamProfile, PhasePlate, PlaneWave
from pyf3d.lpi.beams.pulse import parse_pulse
from pyf3d.lpi.beams.pulse_rows import PulseFile
from pyf3d.lpi.beams.smoothing import SSD, SSD_STRENGTHS, Broadband
from pyf3d.plasma.constants import relativistic_intensity

SHORTEST_WAVELENGTH, LONGEST_WAVELENGTH = 0.01, 30.0  # um
DIMMEST = 1e4  # W/cm^2
LARGEST_QUIVER = 0.5  # |a|^2
SMOOTHING: dict[str, Any] = {"ssd": SSD, "broadband": Broadband}


def vacuum_wavelength(value: Any, name: str) -> float:
    wavelength = units.positive(value, "um", name)
    if SHORTEST_WAVELENGTH <= wavelength <= LONGEST_WAVELENGTH:
        return wavelength
    meant = "nm" if wavelength > LONGEST_WAVELENGTH else "m" if wavelength < 1e-5 else "cm"
    raise InputError(
        f"{name} = {wavelength:g} um is outside {SHORTEST_WAVELENGTH:g} to "
        f"{LONGEST_WAVELENGTH:g} um. A bare number is in um; if this is in {meant}, "
        f'write "{wavelength:g} {meant}".'
    )


def check_intensity(intensity: float, wavelength: float, name: str) -> None:
    """Refuse an intensity, in W/cm^2, that must be in other units or is beyond the model."""
    brightest = LARGEST_QUIVER * relativistic_intensity(wavelength)
    if 0 < intensity < DIMMEST:
        raise InputError(
            f"{name} is only {intensity:g} W/cm^2. A bare intensity is in W/cm^2 and a bare power "
            'in W; give a unit for others, as in "1 PW/cm^2" or "2 TW".'
        )
    if intensity > brightest:
        raise InputError(
            f"{name} is {intensity:g} W/cm^2, which is relativistic: the model holds well below "
            f"{brightest:.1e} W/cm^2 at this wavelength. A bare intensity is in W/cm^2; "
            f'if this is in W/m^2, write "{intensity:g} W/m^2".'
        )


class Beam(Description):
    """A laser beam that enters at z = 0 and travels toward +z.

    wavelength: in um, in vacuum.
    intensity: in W/cm^2, as a flux along z. Each profile says where it applies.
    power: in W, in place of `intensity`.
    profile: `PlaneWave()`, `Gaussian(...)`, `PhasePlate(...)`, `BeamFile(...)`, or a function
        f(x, y) of broadcastable arrays in um that gives the complex amplitude relative to
        `intensity`.
    angle: the tilt toward x and toward y, in degrees, in the plasma at the entrance.
    detuning: a frequency offset in rad/ps; positive is a higher frequency.
    pointing: (x, y) in um, where the beam's axis crosses the z of its profile's `focus`, or z = 0
        if the profile has none.
    polarisation: degrees from x toward y; "x" or "y"; a Jones pair (x, y) of complex numbers; or
        "left" or "right" for the circular (1, 1j) and (1, -1j). By default x, or a file's own.
    polarisation_smoothing: True puts half the power in the other polarisation, with speckles of
        its own. A pair (x, y) in um gives that half the same speckles, shifted as by a wedge.
    pulse: the power against time in ps, of which `intensity` or `power` is the peak: a function
        f(t) from 0 to 1, or rows of (time, power) on any scale, joined by straight lines.
        The rows may be a DataFrame, whose headings' units count; a file's path; or a `PulseFile`.
    ssd: `SSD(...)`.
    broadband: `Broadband(...)`.

    `angle` may be up to 60 degrees from z. A profile lies across the beam's axis, so a tilted spot
    is longer on the entrance plane. The way back from a focus to the entrance is worked out in the
    mean density of each plane, so a density that varies across the beam still bends it. Where
    planes are split among ranks, a function is called with each rank's own x and y. Fields go as
    exp(-i w t). A wedge's shift should be at least f lambda.

    A pulse's function may depend on nothing but t, and a value outside 0 to 1 stops the run. A
    pulse may have 10,000 rows. Two rows at one time make a step, and the ends are held. A measured
    baseline may dip below zero by 5% of the peak, and counts as 0 there. Besides a DataFrame, the
    rows may be a Series, an Astropy table or an xarray array.

    Beams that share an envelope need pi / dx to exceed each aperture's half-width plus its distance
    from their middle, as wavenumbers. A Gaussian's, a function's or a file's aperture is three
    standard deviations of its spectrum. Beams whose apertures overlap share the history's light in
    proportion to their powers.

    `sim.set` takes a pulse as rows, a table with named columns or None, but not as a file. It takes
    `ssd` and `broadband` as a dict of arguments or None, and setting one of their arguments
    switches the smoothing on. It can change a polarisation only if the run already carries the
    components for it.

    Not collective.

    >>> beam = pf.Beam("351 nm", intensity=1e15, profile=pf.PhasePlate(f_number=8))
    """

    wavelength: Any
    intensity: Any = None
    profile: Any = PlaneWave()
    angle: Any = (0.0, 0.0)
    detuning: Any = 0.0
    _: KW_ONLY
    power: Any = None
    pointing: Any = (0.0, 0.0)
    polarisation: Any = None
    polarisation_smoothing: Any = False
    pulse: Any = None
    ssd: SSD | None = None
    broadband: Broadband | None = None

    def _validate(self) -> None:
        self.wavelength = vacuum_wavelength(self.wavelength, "Beam wavelength")
        if isinstance(self.profile, type) and issubclass(self.profile, BeamProfile):
            raise InputError(f"Beam profile needs brackets: pf.{self.profile.__name__}(...).")
        if not (isinstance(self.profile, BeamProfile) or callable(self.profile)):
            raise InputError(
                f"Beam profile cannot be {self.profile!r}. Give pf.PlaneWave(), pf.Gaussian(...), "
                "pf.PhasePlate(...), pf.BeamFile(...) or a function f(x, y)."
            )
        given = [name for name in ("intensity", "power") if getattr(self, name) is not None]
        if len(given) == 2 or not (given or isinstance(self.profile, BeamFile)):
            raise InputError("A Beam takes exactly one of intensity (W/cm^2) and power (W).")
        for name in given:
            unit = "W" if name == "power" else "W/cm^2"
            setattr(self, name, units.number(getattr(self, name), unit, f"Beam {name}"))
            if getattr(self, name) < 0:
                raise InputError(f"Beam {name} = {getattr(self, name):g} cannot be negative.")
        check_intensity(self.intensity or 0, self.wavelength, "Beam intensity")
        self.angle = units.numbers(self.angle, "degree", "Beam angle", 2)
        if sum(angle**2 for angle in self.angle) > 60**2:
            raise InputError(f"Beam angle = {self.angle} degrees must be within 60 of the z axis.")
        self.detuning = units.number(self.detuning, "rad/ps", "Beam detuning")
        self.pointing = units.numbers(self.pointing, "um", "Beam pointing", 2)
        if self.polarisation is not None:
            self.polarisation = parse_polarisation(self.polarisation, "Beam polarisation")
        self.pulse = parse_pulse(self.pulse, "Beam pulse")
        self._validate_smoothing()

    def _validate_smoothing(self) -> None:
        name, wedge = "Beam polarisation_smoothing", self.polarisation_smoothing
        if units.is_sequence(wedge):
            self.polarisation_smoothing = units.numbers(wedge, "um", name, 2)
        else:
            self.polarisation_smoothing = units.flag(wedge, f"{name}, if not a shift (x, y),")
        if self.polarisation_smoothing is True and not isinstance(self.profile, PhasePlate):
            raise InputError(
                f"{name}=True needs speckles to smooth. Give profile=pf.PhasePlate(...), or the "
                "shift (x, y) in um between the two polarisations."
            )
        for name, kind in SMOOTHING.items():
            value = getattr(self, name)
            if isinstance(value, Mapping):
                setattr(self, name, kind(**{str(key): each for key, each in value.items()}))
            elif value is False:
                setattr(self, name, None)
            elif not (value is None or isinstance(value, kind)):
                raise InputError(
                    f"Beam {name} must be pf.{kind.__name__}(...), a dict of its arguments, or "
                    f"None; not {value!r}."
                )
        if self.ssd:
            self.ssd._check_depth(self.wavelength)


def _plain(value: Any) -> Any:
    if isinstance(value, SSD | Broadband):
        return arguments(value)
    if isinstance(value, PulseFile):
        return f"the file {value.path}"
    return "a function" if callable(value) else value


def changeable(beam: Beam) -> dict[str, Any]:
    """The dotted names that `changed` takes, with their present values as plain data."""
    own = ("intensity", "power", "detuning", "polarisation", "polarisation_smoothing", "pulse")
    values = {name: _plain(getattr(beam, name)) for name in (*own, *SMOOTHING)}
    for name, kind in SMOOTHING.items():
        for field in dataclasses.fields(kind):
            values[f"{name}.{field.name}"] = (values[name] or {}).get(field.name)
    return values


def changed(beam: Beam, name: str, value: Any) -> Beam:
    """The beam with one of `changeable`'s names changed."""
    outer, _, inner = name.partition(".")
    if callable(value):
        raise InputError(
            f"A beam's {name} cannot be set to a function during a run, since a checkpoint could "
            "not hold it. Give plain values, such as a table."
        )
    if name == "pulse" and isinstance(value, str | os.PathLike | PulseFile):
        raise InputError(
            "A beam's pulse cannot be set to a file during a run, since a checkpoint must hold its "
            "rows. Give those, or a DataFrame."
        )
    if value is None and name not in ("pulse", *SMOOTHING):
        raise InputError(f"A beam's {name} needs a value.")
    if inner:
        off = {"depth": 0.0} if outer == "ssd" else {"bandwidth": 0.0}
        fields = _plain(getattr(beam, outer)) or off
        if outer == "ssd" and inner in SSD_STRENGTHS:
            fields |= dict.fromkeys(SSD_STRENGTHS)
        value = fields | {inner: value}
    others = {"intensity": None, "power": None} if name in ("intensity", "power") else {}
    return dataclasses.replace(beam, **(others | {outer: value}))
