"""What every openPMD file of ours says of itself, and units as openPMD states them."""

import functools
import re
from typing import Any

import numpy as np

from pyf3d.errors import InputError
from pyf3d.unit_text import Unit, parse_unit
from pyf3d.version import __version__

_BASES = ("m", "kg", "s", "ampere", "K", "mole", "candela")  # as a `Unit` names them
_ROOT = re.compile(r"(\w+)\^0\.5(.*)")  # an amplitude's, such as W^0.5/cm


def text(value: str) -> np.bytes_:
    """Of fixed length, as openPMD wants; and h5py can write no other once Python is exiting."""
    return np.bytes_(value.encode())


def root_attributes(encoding: str, iteration_format: str) -> dict[str, Any]:
    return {
        "openPMD": text("1.1.0"),
        "openPMDextension": np.uint32(0),
        "basePath": text("/data/%T/"),
        "meshesPath": text("meshes/"),
        "iterationEncoding": text(encoding),
        "iterationFormat": text(iteration_format),
        "software": text("pyf3d"),
        "softwareVersion": text(__version__),
    }


def _parsed(text: str) -> Unit:
    try:
        return parse_unit("" if text == "1" else text, "unit")
    except InputError:
        return Unit(1.0, {})


@functools.cache
def to_si(unit: str) -> tuple[float, tuple[float, ...]]:
    """A factor to SI, and powers of the seven base quantities. A temperature is an energy, and a
    share of the critical density is a pure number."""
    amplitude = _ROOT.fullmatch(unit)
    root, rest = map(_parsed, (amplitude[1], "1" + amplitude[2]) if amplitude else ("", unit))
    powers = (root.powers.get(base, 0) / 2 + rest.powers.get(base, 0) for base in _BASES)
    return root.scale**0.5 * rest.scale, tuple(powers)
