"""The third-order predictor-corrector with a variable step, and its longest stable step.

The projection estimates u to second order, which is then the order where the density varies. Above
a density ratio of 4.8 the projection is iterated.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pyf3d.mixing.compact import LARGEST_WAVENUMBER
from pyf3d.parallel.vectors import aligned_zeros

# The stability region, in step times rate, holds the triangle with these corners on the two axes.
OSCILLATING_LIMIT, DECAYING_LIMIT = 1.2, 2.4
BUOYANT_LIMIT = 0.3  # for accuracy: these are the waves and the growth that a run is about


class PredictorCorrector:
    """Adams-Bashforth predicts and Adams-Moulton corrects, in place. The caller keeps `rate` as
    d(state)/dt, and sets `trial_rate` between `predict` and `correct`.

    While `last_step` is 0 there is no history, and the step is Heun's, which errs by h^3.
    """

    def __init__(self, kernels: Any, state: np.ndarray) -> None:
        self._kernels = kernels
        self._state = state
        self.rate, self.old_rate, self.trial_rate = (
            aligned_zeros(state.shape, np.float64) for _ in range(3)
        )
        self.last_step = 0.0

    def _weights(self, h: float) -> tuple[float, float, float, float]:
        k = self.last_step
        if not k:
            return 0.0, 0.5, 0.5, 0.0
        return (
            h / (2 * k),
            (2 * h + 3 * k) / (6 * (h + k)),
            (h + 3 * k) / (6 * k),
            -h / k * h / (6 * (h + k)),
        )

    def predict(self, h: float) -> None:
        r = self._weights(h)[0]
        terms = [(1.0, self._state), (h * (1 + r), self.rate), (-h * r, self.old_rate)]
        self._kernels.combine(self._state, terms)

    def correct(self, h: float) -> None:
        r, a, b, c = self._weights(h)
        rates = [(a, self.trial_rate), (b - r - 1, self.rate), (c + r, self.old_rate)]
        terms = [(1.0, self._state), *((h * weight, rate) for weight, rate in rates)]
        self._kernels.combine(self._state, terms)
        self.rate, self.old_rate = self.old_rate, self.rate
        self.last_step = h


def longest_step(
    crossing: float, diffusion: float, buoyancy: float, spacing: Sequence[float]
) -> float:
    """`crossing` is the largest sum of |u_i| / dx_i, `diffusion` the largest diffusivity of mass or
    momentum, and `buoyancy` the largest Brunt-Vaisala frequency. Infinite if nothing happens."""
    rate = (
        LARGEST_WAVENUMBER * crossing / OSCILLATING_LIMIT
        + diffusion * sum((LARGEST_WAVENUMBER / d) ** 2 for d in spacing) / DECAYING_LIMIT
    )
    rate = max(rate + buoyancy / OSCILLATING_LIMIT, buoyancy / BUOYANT_LIMIT)
    return 1 / rate if rate > 1e-150 else math.inf
