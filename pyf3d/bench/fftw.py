"""The yardstick: pyFFTW's forward FFT, a multiply by a ready table, and its inverse FFT.

It works in place, in single precision, with measured plans and no scaling, on as many planes as
pyf3d does. pyf3d's diffraction also forms its table afresh for every plane.
"""

import math
from importlib import import_module
from typing import Any

import numpy as np

from pyf3d.bench.trial import Trial, Turn, Zones

MISSING = "pyFFTW is not installed, so nothing is compared with it. `pip install pyfftw` adds it."


def library() -> Any:
    """pyFFTW, or None."""
    try:
        return import_module("pyfftw")
    except ImportError:
        return None


def bare_passes(trial: Trial, zones: Zones, waves: int = 1) -> Turn:
    """A pass over each plane of each wave: in place, in single precision, by measured plans, and
    with no scaling but the table's. Its cost is in ns a zone."""
    pyfftw = library()
    nx, ny, nz = zones
    planes = pyfftw.empty_aligned((waves * nz, ny, nx), "complex64", n=64)
    forward, inverse = (
        pyfftw.FFTW(planes[0], planes[0], (0, 1), way, ("FFTW_MEASURE",), threads=1)
        for way in ("FFTW_FORWARD", "FFTW_BACKWARD")
    )
    planes[...], table = np.exp(2j * np.pi * np.random.default_rng(0).random((2, ny, nx)))
    table = (table / (nx * ny)).astype(np.complex64)

    def passes() -> None:
        for plane in planes:
            forward.update_arrays(plane, plane)
            forward.execute()
            plane *= table
            inverse.update_arrays(plane, plane)
            inverse.execute()

    return trial.turn(passes, math.prod(zones))
