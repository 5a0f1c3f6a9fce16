"""The parts of a recipe: the short texts that stand for plain values, and the names of some."""

import datetime
import enum
import os
import time
from collections.abc import Iterable
from typing import Any

import numpy as np
from xxhash import xxh3_64

from pyf3d.driver.job.deadline import process_start
from pyf3d.io import opened

CODE = "its code"  # the name of the part for a function's own code
FILE = "the file "  # begins the name of the part for a file
ARRAY = "an array of shape "  # begins the text of an array
UNKNOWN = "NaN"  # begins the text of a value that holds one, as an edit's field does in a replay
_CLOCK = "a time of day"  # which differs at every launch, and so is not recorded
_AT_ONCE = 1 << 16  # values of an array, so that no copy of a large one is made


def _is_clock_reading(value: float) -> bool:
    """Whether it is the time at which this process did something, which no other will repeat."""
    if float(f"{value:.10g}") == value:
        return False
    age = time.monotonic() - process_start() + 1
    return any(0 <= now - value <= age for now in (time.time(), time.monotonic()))


def of_scalar(value: Any) -> str | None:
    """The text of a number, a date or the like. None for any other value."""
    if isinstance(value, float):
        if value != value:
            return UNKNOWN
        return _CLOCK if _is_clock_reading(value) else f"{value:.12g}"
    if value is None or isinstance(value, int | complex | range | slice | enum.Enum):
        return repr(value)
    return _CLOCK if isinstance(value, datetime.date) else None


def of_array(values: np.ndarray) -> str:
    """The last bits of computed values depend on the processor, so they are rounded away."""
    digest, has_nan = xxh3_64(), False
    for first in range(0, values.size, _AT_ONCE):
        data = values.flat[first : first + _AT_ONCE]
        if values.dtype.kind in "fc":
            data = data.view(data.real.dtype).astype(np.float64)
            data[is_nan := np.isnan(data)] = 0
            has_nan |= bool(is_nan.any())
            data = data.view(np.int64) + (1 << 19) >> 20
        digest.update(data.tobytes())
    return f"{UNKNOWN if has_nan else ARRAY + str(values.shape)} #{digest.hexdigest()}"


def of_files(paths: Iterable[str]) -> dict[str, str]:
    """The parts that stand for these files. Their folders change when a run is moved."""
    return {FILE + os.path.basename(path): f"#{opened.checksum(path)}" for path in sorted(paths)}
