"""What tilted and crossing beams need of the box and of its zones."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from pyf3d.driver.grid import Grid
from pyf3d.errors import InputError
from pyf3d.lpi.beams.aim import profile_of
from pyf3d.lpi.beams.description import Beam
from pyf3d.lpi.beams.entrance import Entrance, pump_frequency
from pyf3d.lpi.beams.profiles import resolved_axes
from pyf3d.lpi.crossing.bundles import Bundle, adjoin, half_width
from pyf3d.lpi.optics import SLOWEST, index
from pyf3d.lpi.waves.response import Response

# With these zones, the gain of a probe on resonance is within 4% of that on a fine grid.
FLUID_ZONES = 8.0  # to a wavelength of the ion wave through which beams of one envelope trade
ALONG_ZONES = 6.0  # likewise along z, where the light samples that wave but nothing moves it far
SPREADS = 0.5  # of the damping: speckles that spread a resonance by less need not be resolved
# With these, the gain of f/8 beams is within 6% of its peak on a fine grid. Zones three times as
# long alias the beats between their speckles, which then scatter the light to and fro.
BEAT_ZONE = math.pi  # rad of the farthest mode in the beat of two envelopes, across a zone
SLIDE_ZONE = 3 * math.pi  # and along a zone, as the speckles of one slide past the other's
# The error of the transfer is that of its gain exponent, which falls about as the cube of dx or
# faster. So where the exponent can pass this, BEAT_ZONE is divided by the cube root of their ratio.
STRONG_GAIN = 1.0
# Strong transfer needs the beams to meet at least this often. Its error goes as the square of the
# slide, and from 2 pi the beats of the farthest modes alias. So longer zones are taken in halves.
SLIDE_AT_ONCE = SLIDE_ZONE / 2
# A flow along z crosses a tilted beam, and bends it. From this Mach number across the beam, the
# channels that its speckles dig need this many zones to their shortest wavelength along z.
BENDING_MACH, CHANNEL_ZONES = 0.1, 4.0
PATH_ERROR = 0.1  # by which a beam's path through a zone may differ from its envelope's


class Need(NamedTuple):
    axis: int
    spacing: float  # the widest zone that will do, in um
    cause: str


def check_passes(entrance: Entrance, means: np.ndarray) -> None:
    """Refuse a beam that turns before it has crossed planes of these mean densities."""
    optics, grid = entrance.optics, entrance.optics.grid
    for number in range(len(entrance.offsets)):
        across = float((entrance.direction(number) ** 2).sum()) / optics.wavenumber**2
        turned = np.flatnonzero(means > 1 - SLOWEST**2 - across)
        if across > SLOWEST**2 / 4 and turned.size:
            length = math.floor(turned[0] * grid.spacing[2])
            raise InputError(
                f"beams[{number}] turns back at {1 - across:.3g} nc, and at z = "
                f"{grid.z[turned[0]]:.4g} um the density is already {means[turned[0]]:.3g} nc. "
                f"Light must cross the box: end it at z = {length} um, or tilt z toward the beam."
            )


def check_paths(entrance: Entrance, remedy: str) -> None:
    """Refuse an envelope whose beams' paths differ, since it absorbs and scatters them alike."""
    for bundle, tilt in zip(entrance.bundles, entrance.tilts, strict=True):
        carrier = _along_z(entrance, entrance.optics.wavenumber * np.array(tilt))
        for number in bundle.beams:
            ratio = float((carrier / _along_z(entrance, entrance.direction(number))).mean())
            if abs(ratio - 1) > PATH_ERROR:
                raise InputError(
                    f"beams[{number}] shares an envelope with beams at other angles, and its path "
                    f"is {ratio:.3g} times that envelope's, so its absorption and its gains would "
                    f"be wrong by as much. {remedy}"
                )


def check_trade(bundles: Sequence[Bundle], beams: Sequence[Beam]) -> None:
    """Refuse beams that cross in one envelope, for a deck that asks for CBET and has no flow."""
    for bundle in bundles:
        for one, other in combinations(bundle.beams, 2):
            if beams[one].angle != beams[other].angle:
                raise InputError(
                    f"beams[{one}] and beams[{other}] have apertures so near that they share an "
                    "envelope, so only the flow can pass power between them, and pf.CBET() would "
                    "pass none. Add pf.Hydro(), or move them further apart."
                )


def _along_z(entrance: Entrance, across: np.ndarray) -> np.ndarray:
    """kz in each plane, of light with this (kx, ky) in rad/um."""
    optics = entrance.optics
    return optics.wavenumber * index(1.0, optics.reference + across @ across / optics.wavenumber**2)


def fluid_needs(entrance: Entrance, beams: Sequence[Beam]) -> Iterator[Need]:
    """Of the flow, which carries the beats between the beams of one envelope."""
    grid, wavelength = entrance.optics.grid, entrance.optics.wavelength
    for bundle in entrance.bundles:
        for pair in combinations(bundle.beams, 2):
            first, second = (entrance.direction(number) for number in pair)
            one, other = (beams[number] for number in pair)
            detuned = pump_frequency(one, wavelength) != pump_frequency(other, wavelength)
            if not detuned and adjoin(one, other, grid):
                continue  # they are the speckles of one wide beam
            cause = (
                f"the ion wave that the flow carries between beams[{pair[0]}] and beams[{pair[1]}]"
            )
            for axis in resolved_axes(grid):
                if beat := abs(first[axis] - second[axis]):
                    yield Need(axis, 2 * math.pi / beat / FLUID_ZONES, cause)
            along = [_along_z(entrance, each) for each in (first, second)]
            if beat := abs(along[0] - along[1]).max():
                yield Need(2, 2 * math.pi / beat / ALONG_ZONES, cause)
            # That wave also scatters each beam outward. Zones that hid the mismatch of that light
            # would let it grow.
            for k, own, others in ((along[0], first, second), (along[1], second, first)):
                if mismatch := abs(
                    k - _along_z(entrance, 2 * own - others) + k - _along_z(entrance, others)
                ).max():
                    yield Need(2, math.pi / mismatch, cause)


def _beat_width(entrance: Entrance, beams: Sequence[Beam], one: int, other: int) -> np.ndarray:
    """How far the beat of two envelopes reaches from its carrier along x and y, in rad/um."""
    k, total = entrance.optics.wavenumber, np.zeros(2)
    for bundle in (one, other):
        total += np.max(
            [
                abs(entrance.direction(number) - k * np.array(entrance.tilts[bundle]))
                + k * half_width(beams[number]) * entrance.aims[number].squeeze.diagonal()
                for number in entrance.bundles[bundle].beams
            ],
            axis=0,
        )
    return total * (np.array(entrance.optics.grid.zones[:2]) > 1)


def _parting(entrance: Entrance, pair: tuple[int, int]) -> np.ndarray:
    """The largest difference of two envelopes' slopes, along x and y."""
    tilts = [entrance.optics.wavenumber * np.array(entrance.tilts[each]) for each in pair]
    slopes = [tilt[:, None] / _along_z(entrance, tilt) for tilt in tilts]
    return np.asarray(abs(slopes[0] - slopes[1]).max(axis=1))


def _slants(entrance: Entrance, beams: Sequence[Beam]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each envelope, along x and y: its steepest slope, and the farthest mode of its intensity
    in rad/um. Their product is that mode's kz."""
    for number, tilt in enumerate(entrance.optics.wavenumber * np.array(entrance.tilts)):
        slopes = abs(tilt) / _along_z(entrance, tilt).min()
        yield slopes, _beat_width(entrance, beams, number, number)


def is_slanted(entrance: Entrance, beams: Sequence[Beam]) -> bool:
    """Whether the channels of tilted speckles are so short along z that upwinding damps them."""
    along = max((slopes * widths).max() for slopes, widths in _slants(entrance, beams))
    return bool(along * entrance.optics.grid.spacing[2] > 2 * math.pi / FLUID_ZONES)


def channel_needs(entrance: Entrance, beams: Sequence[Beam], mach: float) -> Iterator[Need]:
    """Of a flow along z at up to this Mach number, through the channels of tilted beams."""
    for bundle, (slopes, widths) in zip(entrance.bundles, _slants(entrance, beams), strict=True):
        for slope, width in zip(slopes, widths, strict=True):
            if width and slope * mach > BENDING_MACH:
                cause = f"the flow along z through the tilted channels of beams[{bundle.beams[0]}]"
                yield Need(2, 2 * math.pi / (slope * width) / CHANNEL_ZONES, cause)


def slides_far(entrance: Entrance, beams: Sequence[Beam], pair: tuple[int, int]) -> bool:
    """Whether the speckles of two envelopes pass each other too fast to trade once in a zone."""
    slides = _beat_width(entrance, beams, *pair) * _parting(entrance, pair)
    return bool(slides.max() * entrance.optics.grid.spacing[2] > SLIDE_AT_ONCE)


def _plane_wave_gain(
    entrance: Entrance, beams: Sequence[Beam], pair: tuple[int, int], response: Response
) -> float:
    """The exponent on resonance, under the brighter envelope, for as long as they overlap."""
    grid, parting = entrance.optics.grid, _parting(entrance, pair)
    first, stop = response.wave.planes or (0, grid.zones[2])
    length = (stop - first) * grid.spacing[2]
    numbers = [entrance.bundles[each].beams for each in pair]
    own = [beams[number] for each in numbers for number in each]
    for axis in resolved_axes(grid):
        radii = [profile_of(beam)._reach(axis, 0, beam.wavelength) for beam in own]
        if all(radii) and parting[axis]:
            length = min(length, 2 * max(filter(None, radii)) / parting[axis])
    intensities = entrance.mean_intensities(beams)
    brighter = max(sum(intensities[number] for number in each) for each in numbers)
    return response.rates.gain_at(brighter) * length


def crossing_needs(
    entrance: Entrance, beams: Sequence[Beam], pair: tuple[int, int], response: Response
) -> Iterator[Need]:
    """Of two envelopes that trade power through this wave, at any shift in wavelength."""
    grid, rates = entrance.optics.grid, response.rates
    names = f"laser{pair[0] + 1} and laser{pair[1] + 1}"
    widths = _beat_width(entrance, beams, *pair)
    parting = _parting(entrance, pair)
    spreads = widths * rates.crossing[:2] * grid.spacing[:2]  # of the resonance, in rad/ps
    gain = _plane_wave_gain(entrance, beams, pair, response)
    for axis in resolved_axes(grid):
        if spreads[axis] > SPREADS * rates.damping:
            peak = gain * rates.damping / (rates.damping + spreads.max() / math.pi)
            finer = max(1.0, peak / STRONG_GAIN) ** (1 / 3)
            cause = f"the speckles in the beat of {names}"
            cause += f", whose gain can reach about {peak:.2g}" if finer > 1 else ""
            yield Need(axis, BEAT_ZONE / finer / widths[axis], cause)
        if not parting[axis]:
            continue
        own = [beams[number] for each in pair for number in entrance.bundles[each].beams]
        radii = [profile_of(beam)._reach(axis, 0, beam.wavelength) for beam in own]
        if all(radii):
            yield Need(2, min(filter(None, radii)) / parting[axis], f"the crossing of {names}")
        if widths[axis]:
            cause = f"the way in which the speckles of {names} cross"
            yield Need(2, SLIDE_ZONE / (widths[axis] * parting[axis]), cause)


def refuse_coarse(needs: Sequence[Need], grid: Grid, otherwise: str) -> None:
    unmet = [need for need in needs if grid.spacing[need.axis] > need.spacing * (1 + 1e-6)]
    if not unmet:
        return
    zones = list(grid.zones)
    for need in unmet:
        zones[need.axis] = max(zones[need.axis], math.ceil(grid.size[need.axis] / need.spacing))
    worst = max(unmet, key=lambda need: grid.spacing[need.axis] / need.spacing)
    raise InputError(
        f"The grid is too coarse for {worst.cause}: d{'xyz'[worst.axis]} is "
        f"{grid.spacing[worst.axis]:.3g} um and must be under {worst.spacing:.3g} um. Use at least "
        f"{zones[0]} x {zones[1]} x {zones[2]} zones.{otherwise}"
    )
