"""Playing a beam file: the light is a polynomial through its nearest moments."""

import math
from typing import NamedTuple

import numpy as np

from pyf3d.lpi.beams.from_file.facts import Timing

NEAREST = 6  # moments


class Recording(NamedTuple):
    """A rank's patch of the entering light, as (moment, component, y, x)."""

    moments: np.ndarray
    timing: Timing


def polynomial_weights(place: float, moments: range) -> dict[int, float]:
    """Lagrange's, for the polynomial through these moments."""
    return {m: math.prod((place - n) / (m - n) for n in moments if n != m) for m in moments}


def weights_at(timing: Timing, time: float) -> dict[int, float]:
    """The weight of each moment in the light at this time. Their numbers count on through the
    periods of a file that repeats. The last moment of another lasts for one interval."""
    place = time / timing.interval
    count = NEAREST
    first = math.floor(place) - count // 2 + 1
    if timing.ending != "repeat":
        if timing.ending == "dark" and place >= timing.moments:
            return {}
        place = min(place, timing.moments - 1)
        count = min(count, timing.moments)
        first = min(max(first, 0), timing.moments - count)
    return polynomial_weights(place, range(first, first + count))
