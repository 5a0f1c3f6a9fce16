"""How often a pulse must be sampled. Light enters once a step, at the pulse's power just then."""

import numpy as np

from pyf3d.lpi.beams.pulse import Pulse, shares_while_valid

HORIZON = 1000.0  # ps, up to which a function is searched for spikes
SAMPLES_A_SPIKE = 20  # so that its energy is right to 5% even if its edges are square


def _samples(pulse: Pulse) -> np.ndarray:
    """Rows of time and power. A function's times are uneven, so that no period hides in them."""
    if not callable(pulse):
        rows = np.array(pulse, float)
        return np.vstack([rows, rows[-1] + [HORIZON, 0]])
    times = HORIZON * np.linspace(0, 1, 4096) ** 2
    shares = shares_while_valid(pulse, times.tolist())
    return np.column_stack([times[: len(shares)], shares])


def pulse_pace(pulse: Pulse) -> float:
    """The steps a ps that its shortest spikes need. A single edge or gap needs none, since it puts
    the energy out by half a step only once."""
    if pulse is None:
        return 0.0
    times, powers = _samples(pulse).T
    if not np.any(powers):
        return 0.0
    powers = powers / powers.max()
    varied = np.cumsum(abs(np.diff(powers, prepend=0)))
    energy = np.append(0, np.cumsum(np.diff(times) * (powers[1:] + powers[:-1]) / 2))
    # Two falls and two rises hold a whole spike. Its width is its energy over the peak power.
    ends = np.searchsorted(varied, varied + 4 - 1e-6)
    starts = ends < len(ends)
    widths = energy[ends[starts]] - energy[starts]
    alone = energy[-1] if varied[-1] > 1.5 else np.inf
    return SAMPLES_A_SPIKE / max(float(widths.min(initial=alone)), 1e-6)
