"""`sim.gain_spectrum`: the linear gain of a built simulation, labelled for the user."""

from typing import Any

import numpy as np
import xarray as xr

from pyf3d.errors import InputError
from pyf3d.lpi.beams.description import vacuum_wavelength
from pyf3d.lpi.linear.gain import USUAL_LIGHT, GainLine
from pyf3d.lpi.linear.lens_gain import LensGain
from pyf3d.lpi.linear.line import LineProblem
from pyf3d.lpi.linear.transfer import ProbeGain, steady_transfer
from pyf3d.lpi.processes import KINDS, Scatter
from pyf3d.lpi.waves.table import FORWARD

SAMPLES = 1001


def wanted_wavelengths(given: Any) -> np.ndarray | None:
    if given is None:
        return None
    name = "gain_spectrum wavelength"
    if not isinstance(given, list | tuple | range) and getattr(given, "ndim", 0) == 0:
        return np.array(vacuum_wavelength(given, name))
    if not len(given):
        raise InputError(f"{name} is empty.")
    return np.array([vacuum_wavelength(value, name) for value in given])


def _labelled(gains: np.ndarray, wavelengths: np.ndarray, name: str, title: str) -> xr.DataArray:
    dims = ("wavelength",) * wavelengths.ndim
    return xr.DataArray(
        gains.reshape(wavelengths.shape),
        {"wavelength": (dims, wavelengths, {"units": "um", "long_name": "vacuum wavelength"})},
        dims,
        name=f"{name}_gain",
        attrs={"units": "1", "long_name": f"{title} intensity gain exponent"},
    )


def _line(along: LineProblem, kind: type[Scatter], lens: int, pumps: list[int]) -> GainLine:
    if len(along.lasers) > 1:
        transfer = steady_transfer(along)
        return LensGain(along, transfer, kind._kind, kind._direction, lens, pumps=pumps)
    return GainLine(
        along.medium,
        along.conditions,
        kind._kind,
        along.lasers[0].frequency,
        along.problem.absorbing,
        forward=kind._direction == FORWARD,
        langdon=along.langdon,
        tilt=along.lasers[0].tilt,
    )


def _of_scatter(
    line: GainLine, intensity: float, kind: type[Scatter], wavelengths: np.ndarray | None
) -> xr.DataArray:
    laser = line.medium.wavelength
    if wavelengths is None:
        frequencies, gains = line.spectrum(SAMPLES)
        if not frequencies.size:
            frequencies = np.linspace(*USUAL_LIGHT[kind._kind], 201)
            gains = line.gain(frequencies)
        wavelengths, gains = laser / frequencies[::-1], gains[::-1]
    else:
        gains = line.gain(laser / wavelengths.ravel())
    return _labelled(gains * intensity, wavelengths, kind._name, kind.__name__)


def probe_spectrum(
    along: LineProblem, probe: int, pumps: list[int], wavelengths: np.ndarray | None = None
) -> xr.DataArray:
    """Against the wavelength of the probe's first beam, and its `shift` from the first pump's."""
    laser, own = along.problem.wavelength, along.lasers[probe]
    gain = ProbeGain(along, own, [along.lasers[number] for number in pumps])
    if wavelengths is None:
        lowerings, gains = gain.spectrum()
        wavelengths = laser / (own.frequency - lowerings)
    else:
        gains = gain.at(own.frequency - laser / wavelengths.ravel())
    found = _labelled(gains, wavelengths, "cbet", "CBET")
    shifts = wavelengths - laser / along.lasers[pumps[0]].frequency
    about = {"units": "um", "long_name": "the probe's wavelength less the pump's"}
    return found.assign_coords(shift=(found.dims, shifts, about))


def gain_spectrum(
    along: LineProblem, process: str, wavelengths: np.ndarray | None, beam: Any, pump: Any
) -> xr.DataArray:
    place = None if beam is None else along.envelope(beam, "gain_spectrum beam")
    pumps = [] if pump is None else [along.envelope(pump, "gain_spectrum pump")]
    if process in KINDS:
        line = _line(along, KINDS[process], place or 0, pumps)
        return _of_scatter(line, along.intensity, KINDS[process], wavelengths)
    places = range(len(along.lasers))
    if place is None:
        place = 0 if pumps == [1] else 1  # the second envelope, unless that is the pump
    if len(places) == 1 or pumps == [place]:
        raise InputError(
            'gain_spectrum("cbet") needs a probe and a pump in separate envelopes. Beams share one '
            "if their apertures adjoin, or if Hydro is given a damping."
        )
    return probe_spectrum(along, place, pumps or [n for n in places if n != place], wavelengths)
