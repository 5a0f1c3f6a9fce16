"""What Brillouin light gives back to the laser, by linear theory.

Light gains where w_0 - w_1 - k . u is positive, and loses where that is negative, to the opposite
ion wave. A run has that wave only if the loss matters. Frequencies are shares of the laser
envelope's, and losses are shares of the light's power.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyf3d.lpi.linear.gain import GainLine
from pyf3d.lpi.plan.step_choice import threshold

MATTERS = 0.02  # a smaller loss is left out
AMPLIFIES = 1.0  # a gain exponent under this leaves noise as it was
# Of the ion wave's frequency. If no more than this lies between a place of gain and a later place
# of loss, only light that hardly gains meets both, and it hardly loses.
NEAR_ZERO = 0.25
QUANTILES = np.linspace(0, 1, 33)


class Pump(NamedTuple):
    """One of the laser's envelopes, as the light along one line meets it."""

    line: GainLine
    intensity: float  # W/cm^2
    offsets: np.ndarray  # of colours with equal power, from the line's own pump


def _exponents(pump: Pump, frequencies: np.ndarray) -> np.ndarray:
    """The gain and the loss in each stretch, as (2, frequency, stretch). Each is the mean over the
    pump's colours, which shift the whole spectrum."""
    offsets, counts = np.unique(pump.offsets, return_counts=True)
    shifted = frequencies - offsets[:, None]
    known, most = np.unique(shifted), max(2 * len(frequencies), len(offsets))
    if len(known) > most:
        known = np.linspace(known[0], known[-1], most)
    places = np.interp(shifted, known, np.arange(len(known)))
    rows = np.broadcast_to(np.arange(len(frequencies)), places.shape)
    weights = np.zeros((len(frequencies), len(known)))
    shares = counts[:, None] / counts.sum()
    np.add.at(weights, (rows, np.floor(places).astype(int)), shares * (1 - places % 1))
    np.add.at(weights, (rows, np.ceil(places).astype(int)), shares * (places % 1))
    signed = pump.intensity * pump.line.stretches(known)
    return np.asarray(weights @ np.maximum([signed, -signed], 0))


def seed_loss(pumps: Sequence[Pump], frequency: float) -> float:
    """Of light that crosses the whole box."""
    exponent = sum(_exponents(pump, np.array([frequency]))[1].sum() for pump in pumps)
    return -math.expm1(-exponent)


def _may_lose(pumps: Sequence[Pump]) -> bool:
    """Whether light that gains in one place can lose there, or on its way out. This needs no
    spectrum, so it spares that work in most plasmas."""
    neutral, shifts = zip(*(pump.line.neutral_light() for pump in pumps), strict=True)
    pairs = list(zip(neutral, pumps, strict=True))
    highest = np.max([light + pump.offsets.max() for light, pump in pairs], axis=0)
    lowest = np.min([light + pump.offsets.min() for light, pump in pairs], axis=0)
    rise = highest - np.minimum.accumulate(lowest)
    return bool((rise > NEAR_ZERO * np.min(shifts, axis=0)).any())


def _amplified(pumps: Sequence[Pump], samples: int) -> np.ndarray:
    """Frequencies that span the light that gains, and are densest where most of it resonates."""
    found = []
    for pump in pumps:
        centres = np.add.outer(pump.line.resonant_light()[1], np.unique(pump.offsets))
        found.append(np.quantile(centres, QUANTILES) if centres.size else np.empty(0))
    if not (centres := np.concatenate(found)).size:
        return centres
    margin = max(pump.line.neutral_light()[1].max() for pump in pumps)
    return np.union1d(centres, np.linspace(centres.min() - margin, centres.max() + margin, samples))


def noise_loss(lines: Sequence[Sequence[Pump]], samples: int) -> float:
    """Of the light that grows from noise along these lines. Each stretch makes light in proportion
    to its gain, and that light then crosses the stretches before it."""
    if not any(map(_may_lose, lines)):
        return 0.0
    spectra = []
    for pumps in lines:
        if (frequencies := _amplified(pumps, samples)).size > 1:
            gains, losses = np.sum([_exponents(pump, frequencies) for pump in pumps], axis=0)
            spectra.append((np.gradient(frequencies), gains, losses))
    peak = max((gains.sum(axis=1).max() for _, gains, _ in spectra), default=0.0)
    if peak <= AMPLIFIES:
        return 0.0
    scale = min(1.0, threshold(0) / peak)  # beyond this the pump is depleted, which evens the light
    made = lost = 0.0
    for widths, gains, losses in spectra:
        light = widths[:, None] * np.diff(np.exp(scale * gains.cumsum(axis=1)), prepend=1)
        made += light.sum()
        lost -= (light * np.expm1(losses / 2 - losses.cumsum(axis=1))).sum()
    return lost / made
