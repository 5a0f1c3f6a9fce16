"""The times over which a measurement is averaged."""

from typing import TYPE_CHECKING, Any

import numpy as np

from pyf3d import units
from pyf3d.errors import InputError
from pyf3d.plasma.stretch import steady_stretch
from pyf3d.plasma.time_means import Window

if TYPE_CHECKING:
    import xarray as xr


def window_of(between: Any, history: "xr.Dataset", suffix: str = "") -> Window:
    """The user's pair of times, checked against the history's; or else its `steady_stretch`."""
    times = history["time"].values
    if not times.size:
        raise InputError("The run has taken no step, so it has nothing to average.")
    if between is None:
        return steady_stretch(history, suffix).window
    end = float(times[-1])
    start, stop = units.numbers(between, "ps", "between", 2)
    if not 0 <= start < min(stop, end) or stop > end + np.diff(times, prepend=0)[-1]:
        raise InputError(
            f"between is from {start:g} to {stop:g} ps, but it must be a rising pair of times "
            f"within the run, from 0 to {end:g} ps."
        )
    return start, min(stop, end)
