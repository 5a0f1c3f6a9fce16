"""Smoothing in time: spectral dispersion, and broadband light."""

import math
from dataclasses import KW_ONLY
from typing import Any

from pyf3d import units
from pyf3d.description import Description
from pyf3d.errors import InputError, suggestion
from pyf3d.lpi.beams.pulse import parse_table
from pyf3d.plasma.constants import angular_frequency

DEEPEST = 200.0  # rad
INFRARED = 1.053  # um
MOST_LINES = 2**16
# Where each named spectrum is cut off on either side, in full widths at half maximum.
SPECTRA = {"gaussian": 1.3, "flat": 0.5, "lorentzian": 5.0}
SSD_STRENGTHS = ("bandwidth", "infrared_bandwidth", "depth")
_BARE = 'A bare frequency is in rad/ps; give a unit for others, as in "90 GHz".'


def per_axis(value: Any, unit: str, name: str) -> float | tuple[float, ...]:
    """One number, or a pair for x and y."""
    if units.is_sequence(value):
        return units.numbers(value, unit, name, 2)
    return units.number(value, unit, name)


def both(value: Any) -> tuple[float, float]:
    """The result of `per_axis`, where one number stands for both axes."""
    return (value[0], value[1]) if isinstance(value, tuple) else (value, value)


def harmonic(wavelength: float) -> int:
    """Which harmonic of a neodymium or ytterbium laser this is; 0 if it is none."""
    number = round(INFRARED / wavelength)
    return number if number <= 5 and abs(number * wavelength / INFRARED - 1) < 0.03 else 0


def _is_length(value: Any) -> bool:
    unit = units.split(value, "A bandwidth")[1]
    return unit is not None and unit.powers == {"m": 1}


class SSD(Description):
    """Smoothing by spectral dispersion (Skupsky et al., J. Appl. Phys. 66, 3456, 1989).

    The light at the place u across the lens, from -1/2 to 1/2, has the extra phase
    depth * sin(modulator * t + 2 pi * colour_cycles * u). Give exactly one of the first three
    arguments: one value disperses along x, and a pair (x, y) along both.

    bandwidth: 2 * depth * modulator, on target: AFTER frequency tripling. In rad/ps, or with a
        unit such as "270 GHz".
    infrared_bandwidth: the same BEFORE tripling, as facilities quote it. The target sees three
        times as much at 351 nm, twice as much at 527 nm, and the same at 1053 nm.
    depth: the depth of the phase modulation on target, in radians.
    modulator: its frequency, in rad/ps or with a unit; a pair for x and y.
    colour_cycles: how many periods lie across the aperture; a pair for x and y.

    `infrared_bandwidth` is refused for a beam that is not within 3% of one of the first five
    harmonics of 1053 nm. The depth may be up to 200. With no colour cycles, or with no phase plate,
    or along an axis of one zone, only the beam's phase is modulated and its speckles stay still.
    All beams' modulators are in step. The light is interpolated between frames at fixed times, to
    2e-5 of its amplitude.

    Not collective.

    >>> ssd = pf.SSD(infrared_bandwidth="45 GHz", modulator="17 GHz")
    """

    bandwidth: Any = None
    _: KW_ONLY
    infrared_bandwidth: Any = None
    depth: Any = None
    modulator: Any = "17 GHz"
    colour_cycles: Any = 1.0

    def _validate(self) -> None:
        given = [name for name in SSD_STRENGTHS if getattr(self, name) is not None]
        if len(given) != 1:
            raise InputError(
                "SSD takes exactly one of bandwidth (after frequency tripling), "
                "infrared_bandwidth (before it) and depth (radians on target)."
            )
        if isinstance(width := getattr(self, given[0]), str) and _is_length(width):
            raise InputError(
                f"SSD {given[0]} = {width!r} must be a frequency. One angstrom is 27.0 GHz at "
                "1053 nm, before tripling, and 243 GHz at 351 nm, after it."
            )
        for name in (*given, "modulator", "colour_cycles"):
            unit = "" if name in ("depth", "colour_cycles") else "rad/ps"
            setattr(self, name, per_axis(getattr(self, name), unit, f"SSD {name}"))
            if min(both(getattr(self, name))) < 0:
                raise InputError(f"SSD {name} = {getattr(self, name)} cannot be negative.")
        if not all(both(self.modulator)):
            raise InputError("SSD modulator must be above zero. Use a depth of 0 for no SSD.")
        self._check_depth(INFRARED)

    def _check_depth(self, wavelength: float) -> None:
        if (deepest := max(self._depths(wavelength))) > DEEPEST:
            raise InputError(
                f"This SSD has a depth of {deepest:.4g} rad, and may have {DEEPEST:g}. {_BARE}"
            )

    def _depths(self, wavelength: float) -> tuple[float, float]:
        """On target, along x and y, for a beam of this wavelength."""
        (name,) = (name for name in SSD_STRENGTHS if getattr(self, name) is not None)
        value = getattr(self, name)
        x, y = value if isinstance(value, tuple) else (value, 0.0)
        if name == "depth":
            return x, y
        half = (harmonic(wavelength) if name == "infrared_bandwidth" else 1) / 2
        if not half:
            raise InputError(
                f"SSD infrared_bandwidth needs a harmonic of a laser near {INFRARED * 1e3:g} nm, "
                f"and the beam is at {wavelength * 1e3:.4g} nm. Give the bandwidth on target."
            )
        along_x, along_y = both(self.modulator)
        return half * x / along_x, half * y / along_y

    def _axes(self, wavelength: float) -> list[tuple[int, float, float, float]]:
        """The axis, depth, modulator frequency and colour cycles of each modulator that is on."""
        rows = zip(
            (0, 1),
            self._depths(wavelength),
            both(self.modulator),
            both(self.colour_cycles),
            strict=True,
        )
        return [row for row in rows if row[1]]

    def _band(self, wavelength: float) -> float:
        """The largest offset with real power in it, in rad/ps: Carson's rule, which holds 98%."""
        return sum((depth + 1) * modulator for _, depth, modulator, _ in self._axes(wavelength))


def _bandwidth(value: Any) -> float | str:
    """In rad/ps; or, until the beam's wavelength is known, as text in % or in um."""
    name = "Broadband bandwidth"
    given = units.split(value, name)[1]
    unit = "rad/ps" if given is None or given.powers else "%"
    if _is_length(value):
        unit = "um"
    width = units.number(value, unit, name)
    if width < 0:
        raise InputError(f"{name} = {value} cannot be negative.")
    return width if unit == "rad/ps" else f"{width:.12g} {unit}"


class Broadband(Description):
    """Light of a given spectrum: many lines of equal power and random phase.

    The lines crowd where the spectrum is high. Their sum flickers as thermal light does, about
    the beam's intensity. It depends only on the time, the beam's number and `random_seed`.

    bandwidth: the full width at half maximum on target, after any frequency tripling. In rad/ps,
        with a unit such as "5 THz" or "2 nm", or as a share of the frequency such as "1%".
    spectrum: "gaussian", "flat", "lorentzian", or rows of (frequency offset in rad/ps, power).
        A table needs no `bandwidth`; given one, it is stretched to that width.
    lines: how many.

    Each line is placed at random in its own share of the spectrum, so the light does not repeat. A
    Gaussian spectrum is cut off at 1.3 widths on each side, and a Lorentzian at 5. There may be
    65,536 lines. Keep bandwidth / lines well below the damping rate of the plasma waves.

    Not collective.

    >>> light = pf.Broadband("0.5%", spectrum="flat")
    """

    bandwidth: Any = None
    _: KW_ONLY
    spectrum: Any = "gaussian"
    lines: int = 1024

    def _validate(self) -> None:
        if not isinstance(self.spectrum, str):
            self.spectrum = parse_table(self.spectrum, "rad/ps", "Broadband spectrum", "offset")
        elif self.spectrum not in SPECTRA:
            hint = suggestion(self.spectrum, SPECTRA)
            raise InputError(f"Broadband has no spectrum {self.spectrum!r}. {hint}")
        elif self.bandwidth is None:
            raise InputError('Broadband needs a bandwidth, such as "5 THz" or "0.5%".')
        if self.bandwidth is not None:
            self.bandwidth = _bandwidth(self.bandwidth)
        self.lines = units.whole(self.lines, "Broadband lines", 2)
        if self.lines > MOST_LINES:
            raise InputError(
                f"Broadband lines = {self.lines} is more than the {MOST_LINES} allowed."
            )

    def _width(self, wavelength: float) -> float | None:
        """In rad/ps, if it was given."""
        if not isinstance(self.bandwidth, str):
            return self.bandwidth
        number, unit = self.bandwidth.split()
        return float(number) / (100 if unit == "%" else wavelength) * angular_frequency(wavelength)


def gigahertz(frequency: float) -> float:
    """From rad/ps."""
    return frequency * 1e3 / (2 * math.pi)
