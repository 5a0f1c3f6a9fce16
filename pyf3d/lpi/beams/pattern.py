"""One beam's field on the entrance plane, before anything that varies in time."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pyf3d import units
from pyf3d.driver.restart.digests import near
from pyf3d.errors import Error, InputError
from pyf3d.lpi.beams.aim import Aim, profile_of, wavenumber_to_focus
from pyf3d.lpi.beams.description import Beam
from pyf3d.lpi.beams.from_file.playback import Recording
from pyf3d.lpi.beams.patch import Patch
from pyf3d.lpi.beams.polarisation import Jones, Polarisation, jones, orthogonal
from pyf3d.lpi.beams.profiles import Gaussian, PhasePlate, PlaneWave
from pyf3d.lpi.beams.speckle import speckle
from pyf3d.lpi.crossing.bundles import SPREAD
from pyf3d.lpi.optics import INTENSITY_SCALE, Optics, added_squares
from pyf3d.named_axes import call_on_axes
from pyf3d.plasma.fourier.lines import propagator

SLIGHT_OVERLAP = 0.01  # of two patterns: the phase of a smaller one would depend on rounding


class Facts(NamedTuple):
    """What every rank knows of a beam's pattern."""

    watts_per_intensity: float
    own_intensity: float  # in W/cm^2, if its file gives one
    brightness: float  # at which most of the power travels, over the beam's intensity
    digest: list[list[float]]
    aperture: dict[str, Any]  # as `Entrance.apertures` gives it


class Pattern(NamedTuple):
    field: np.ndarray  # this rank's patch, as (component, y, x)
    facts: Facts
    recording: Recording | None = None  # of a file that is played


def _relative(amplitude: Any, name: str) -> Any:
    title = f"The profile of {name}, which is relative to its intensity,"
    magnitude, unit = units.split(amplitude, title)
    return magnitude if unit is None else magnitude * units.factor(unit, "", title)


def _from_function(
    profile: Callable[..., Any], patch: Patch, x: np.ndarray, y: np.ndarray, name: str
) -> np.ndarray:
    try:
        pattern = np.asarray(_relative(call_on_axes(profile, x=x, y=y), name), complex)
        pattern = pattern + np.zeros(patch.shape)
    except Error:
        raise
    except Exception as error:
        raise InputError(
            f"The profile of {name} must take arrays x and y and give an amplitude of their "
            f"shape, {patch.shape}. It failed with {type(error).__name__}: {error}"
        ) from error
    if pattern.shape != patch.shape:
        raise InputError(f"The profile of {name} gave the shape {pattern.shape}, not a plane's.")
    if not np.isfinite(pattern).all():
        j, i = np.argwhere(~np.isfinite(pattern))[0]
        x, y = np.broadcast_arrays(x, y)
        raise InputError(
            f"The profile of {name} is {pattern[j, i]} at x = {x[j, i]:g} um, y = {y[j, i]:g} um."
        )
    return pattern


def polarisations_of(beam: Beam, in_file: list[Polarisation], name: str) -> list[Jones]:
    """That of each of the beam's fields. `in_file` is what its file says, if it has one."""
    smoothed = beam.polarisation_smoothing is not False
    if len(in_file) == 2:
        if smoothed or beam.polarisation is not None:
            raise InputError(
                f"{beam.profile.path} holds two polarisations, so {name} takes no polarisation "
                "or polarisation_smoothing. Drop that, or pick one with BeamFile(dataset=...)."
            )
        return [jones(each) for each in in_file]
    default = in_file[0] if in_file else 0.0
    vector = jones(default if beam.polarisation is None else beam.polarisation)
    return [vector, orthogonal(vector)] if smoothed else [vector]


def _at_focus(
    beam: Beam,
    patch: Patch,
    aim: Aim,
    seed: list[int],
    name: str,
    stored: tuple[np.ndarray, float] | None,
) -> tuple[list[np.ndarray], float]:
    """A field for each of the beam's polarisations, and the intensity that a file gives them."""
    profile, own = beam.profile, 0.0
    if stored:
        fields, own = list(patch.shifted(stored[0], beam.pointing)), stored[1]
    elif isinstance(profile, PhasePlate):
        fields = [speckle(profile, beam.wavelength, patch, beam.pointing, aim, seed)]
    elif isinstance(profile, Gaussian):
        x, y = patch.around(beam.pointing, aim.squeeze)
        fields = [np.exp(-(x**2 + y**2) / profile.waist**2).astype(complex)]
    elif isinstance(profile, PlaneWave):
        fields = [np.ones(patch.shape, complex)]
    else:
        x, y = patch.around(beam.pointing, aim.squeeze)
        with patch.slab.agreeing():
            fields = [_from_function(profile, patch, x, y, name)]
    if beam.polarisation_smoothing is False:
        return fields, own
    if beam.polarisation_smoothing is True:
        other = speckle(profile, beam.wavelength, patch, beam.pointing, aim, [*seed, 2])
    else:
        shift = np.linalg.solve(aim.squeeze, beam.polarisation_smoothing)
        other = patch.shifted(fields[0], tuple(shift))
    return [fields[0] / math.sqrt(2), other / math.sqrt(2)], own


def _aperture(beam: Beam, pattern: np.ndarray, patch: Patch, aim: Aim) -> dict[str, Any]:
    profile = beam.profile
    centre = aim.carrier + aim.tilt + aim.lens
    shape, f_number = "round", None
    if isinstance(profile, PhasePlate):
        shape, f_number = profile.aperture, profile.f_number
        half_width = profile._bandwidth(beam.wavelength)
    elif isinstance(profile, Gaussian | PlaneWave):
        half_width = SPREAD / profile.waist if isinstance(profile, Gaussian) else 0.0
    else:
        power = (abs(patch.fft.forward(pattern)) ** 2).sum(axis=0)
        across = patch.wavenumbers_from(tuple(aim.tilt))
        moments = patch.sums(power, *(power * k**order for order in (1, 2) for k in across))
        mean, square = moments[1:].reshape(2, 2) / moments[0]
        variances = (square - mean**2) / aim.squeeze.diagonal() ** 2
        centre, half_width = centre + mean, SPREAD * math.sqrt(max(0, *variances))
    return {
        "centre": tuple(centre.tolist()),
        "half_width": half_width,
        "shape": shape,
        "f_number": f_number,
        "squeeze": aim.squeeze.tolist(),
    }


def _digest(
    pattern: np.ndarray, brightness: np.ndarray, patch: Patch, own: float
) -> list[list[float]]:
    j, i = np.ogrid[patch.box.slices[1:]]
    probe = ((i + 1) ** 2 * 7919 + (j + 2) ** 2 * 104729 + i * j * 1299709) % 10007 / 10007
    weighted = sum((number + 1) * part for number, part in enumerate(pattern)) * probe
    total, real, imaginary, spread = (
        patch.sums(brightness, np.real(weighted), np.imag(weighted), brightness * probe)
        / patch.zones
    )
    # Not their modulus, which is the same for a beam whose tilt or curvature has been reversed.
    amplitude = near(real + math.sqrt(2) * imaginary, math.sqrt(total))
    return [near(total, total), amplitude, near(spread, total), near(own, own)]


def put_in_quadrature(patterns: Sequence[np.ndarray], patch: Patch) -> None:
    """Collective in the slab. Turn each speckle pattern's phase, in place, so that its power adds
    to that of those before it. Lenses that share a few modes would otherwise gain or lose much of
    their power by chance."""
    if len(patterns) < 2:
        return
    before = patterns[0].astype(complex)
    for pattern in patterns[1:]:
        beat = (before * pattern.conj()).sum(axis=0)
        powers = ((abs(each) ** 2).sum(axis=0, dtype=float) for each in (before, pattern))
        real, imaginary, theirs, own = patch.sums(beat.real, beat.imag, *powers).tolist()
        overlap = complex(real, imaginary)
        if abs(overlap) > SLIGHT_OVERLAP * math.sqrt(theirs * own):
            pattern *= np.complex64(1j * overlap / abs(overlap))
        before += pattern


def make_pattern(
    beam: Beam,
    number: int,
    aim: Aim,
    shares: list[list[complex]],
    optics: Optics,
    patch: Patch,
    seed: int,
    stored: tuple[np.ndarray, float] | None = None,
) -> Pattern:
    """Collective in the slab. The field at z = 0.

    `shares` has, for each component, how much of each of the beam's polarisations lies along it.
    `stored` is a moment of its file: amplitudes as (array, y, x), and their intensity or 0.
    """
    name = f"beams[{number}]"
    fields, own = _at_focus(beam, patch, aim, [seed, number], name, stored)
    pattern = np.array([sum(map(np.multiply, fields, row)) for row in shares])
    profile = profile_of(beam)
    ramp = patch.plane_wave(aim.tilt.tolist())
    # With a rim the tilt is not periodic, so a beam that fills the box takes it last: its seam
    # then stays in the rim.
    tilt_last = optics.grid.rim and profile._reach(0, 0, beam.wavelength) is None
    if not tilt_last:
        pattern *= ramp
    if focus := profile._focus():
        across = added_squares(patch.kx, patch.ky, aim.carrier.tolist())
        back = propagator(across, wavenumber_to_focus(optics, focus, aim.carrier), -focus)
        pattern = patch.fft.inverse(patch.fft.forward(pattern) * back)
    if tilt_last:
        pattern *= ramp
    brightness = (abs(pattern) ** 2).sum(axis=0)
    total, squares = patch.sums(brightness, brightness**2).tolist()
    if not total:
        raise InputError(f"The profile of {name} is zero everywhere on the entrance plane.")
    facts = Facts(
        watts_per_intensity=total * optics.watts / INTENSITY_SCALE,
        own_intensity=own,
        # A Gaussian beam may be brighter at a focus inside the box.
        brightness=1.0 if isinstance(beam.profile, Gaussian) else squares / total,
        digest=_digest(pattern, brightness, patch, own),
        aperture=_aperture(beam, pattern, patch, aim),
    )
    return Pattern(pattern.astype(np.complex64), facts)
