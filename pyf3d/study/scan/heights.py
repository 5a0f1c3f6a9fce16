"""The scale on which a search sees reflectivity: the logarithm of the gain that would give it.

By Tang's formula, a gain exponent of about exp(R) ln(R / noise) reflects a share R. That gain is
nearly a power of the intensity or the length, from the noise to saturation, and another pattern of
speckles multiplies it by about the same factor all the way. So its logarithm is nearly a straight
line with even scatter, which ln R is not. The search relies on that only near the crossing.
"""

from functools import cache

import numpy as np

NOISE = 1e-9  # the share of a beam that thermal noise reflects with no gain, roughly


def _log_gain(reflectivity: np.ndarray | float, level: float) -> np.ndarray:
    noise = min(NOISE, 1e-4 * level)
    return np.log(np.log(np.e + np.maximum(reflectivity, 0) / noise)) + reflectivity


def height(reflectivity: np.ndarray, level: float) -> np.ndarray:
    """Above the level, in units that make it ln(R / level) close to the level."""
    at_level = _log_gain(level, level)
    per_fold = (_log_gain(level * (1 + 1e-6), level) - at_level) / 1e-6
    return np.asarray((_log_gain(reflectivity, level) - at_level) / per_fold)


@cache
def _lifts(level: float) -> tuple[np.ndarray, np.ndarray]:
    reflectivities = np.geomspace(1e-12 * level, 2, 600)
    heights = height(reflectivities, level)
    lucks = np.linspace(-3, 16, 60)
    weights = np.exp(-lucks - np.exp(-lucks))
    draws = (lucks - np.euler_gamma) / (np.pi / np.sqrt(6))
    scatters = np.linspace(0, 4, 41)
    centres = np.linspace(-12, 2, 141)
    drawn = centres[:, None] + scatters[:, None, None] * draws
    means = np.exp(np.interp(drawn, heights, np.log(reflectivities))) @ weights / weights.sum()
    lifts = np.array([-np.interp(0, np.log(each / level), centres) for each in means])
    return scatters, lifts - lifts[0]


def lift(scatters: np.ndarray, level: float) -> np.ndarray:
    """How far the mean height is below zero where the mean of R is the level, if the heights have
    these standard deviations. They follow Gumbel's law, as the brightest speckle's gain does."""
    known, lifts = _lifts(level)
    return np.asarray(np.interp(scatters**2, known**2, lifts))
