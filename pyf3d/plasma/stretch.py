"""The stretch of a run that stands for it: one set of settings, with the beam on."""

from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pyf3d.plasma.time_means import Window

if TYPE_CHECKING:
    import xarray as xr

ON = 0.05  # of its peak: the beam is off while its power is less
LATE = 0.1  # of a stretch: a beam that comes on within this has been on throughout
FEWEST_STEPS = 4  # in a stretch
FREQUENT = 8  # changes in the second half of a run, past which they are a part of how it runs


class Stretch(NamedTuple):
    window: Window  # ps
    words: str  # such as "the second half of the run"


def _nominal_power(history: "xr.Dataset", suffix: str) -> np.ndarray:
    """The pulse's power, without the flicker that bandwidth gives."""
    incident = history[f"incident_power{suffix}"].values
    return np.where(incident > 0, history[f"reference_power{suffix}"].values, 0)


def _is_steered(changes: np.ndarray, end: float) -> bool:
    """Whether the changes are frequent, as feedback's are, and go on to the end."""
    late = changes[changes > end / 2]
    return len(late) > FREQUENT and end - late[-1] <= 2 * np.diff(late).max()


def _lit_part(times: np.ndarray, power: np.ndarray, start: float, stop: float) -> Window | None:
    """The last time within these for which the beam is on without a break."""
    first, last = np.searchsorted(times, np.array([start, stop]) * (1 + 1e-12), "right")
    power = power[first:last]
    if len(power) < min(FEWEST_STEPS, len(times)) or not power.any():
        return None
    edges = np.flatnonzero(np.diff(power >= ON * power.max(), prepend=False, append=False))
    on, off = edges[-2:]
    began = float(times[first + on - 1]) if on else start
    ended = float(times[first + off - 1])
    return (began if began - start > LATE * (stop - start) else start), ended


def steady_stretch(history: "xr.Dataset", suffix: str = "") -> Stretch:
    """The second half of the last stretch that has no set or edit in it, and has the beam on.

    The history's attribute `changed_at` has the times of the changes. `suffix` picks one beam.
    """
    times, power = history["time"].values, _nominal_power(history, suffix)
    end = float(times[-1])
    changes = np.unique([time for time in history.attrs.get("changed_at", ()) if 0 < time < end])
    cuts = [] if _is_steered(changes, end) else changes.tolist()
    for start, stop in [*reversed(list(pairwise([0.0, *cuts, end]))), (0.0, end)]:
        if (lit := _lit_part(times, power, start, stop)) is None:
            continue
        began, ended = lit
        window = (began + ended) / 2, ended
        opening = "the start" if not began else f"the change at {began:.4g} ps"
        closing = "the end" if ended == end else f"the change at {ended:.4g} ps"
        if began > start:
            opening = f"the beam's rise at {began:.4g} ps"
        if ended < stop * (1 - 1e-9):
            closing = f"the beam's fall at {ended:.4g} ps"
        whole = "the run" if lit == (0, end) else f"the time from {opening} to {closing}"
        count = int(((changes > window[0]) & (changes < ended)).sum())
        steered = f", with {count} changes in it" if count else ""
        return Stretch(window, f"the second half of {whole}{steered}")
    return Stretch((end / 2, end), "the second half of the run")
