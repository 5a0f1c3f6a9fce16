"""What a deck says about a plasma file. Nothing here reads it."""

import math
import os
import reprlib
from collections.abc import Mapping
from typing import Any, NamedTuple

from pyf3d import units
from pyf3d.description import Description
from pyf3d.errors import InputError, suggestion

AXES = ("x", "y", "z", "r")
ROLES = (*AXES, "ne", "Te", "Ti", "ux", "uy", "uz", "ur", "Zbar", "time")
COMPONENTS = ("ux", "uy", "uz", "ur", "u")  # of flow; u is that along a file's only axis
MOST_FILES = 1000
_ROLE_BY_LOWER = {role.lower(): role for role in ROLES}


class PlasmaFile(Description):
    """The arguments of Plasma.from_file that concern the file.

    `path` is one path, a tuple of several, or an xarray Dataset.
    `materials` maps each variable of mass fraction to the ions of each symbol in 1 amu of it.
    """

    path: Any
    names: Any
    units: Any
    origin: Any
    direction: Any
    time: Any
    materials: dict[str, dict[str, float]]

    def _validate(self) -> None:
        if not units.is_instance(self.path, "xarray", "Dataset"):
            self.path = _paths(self.path)
        self.names = _by_role(self.names, "names", '{"r": "xs", "ur": "vr"}')
        for role, name in self.names.items():
            if role not in ROLES:
                raise InputError(
                    f"names has the key '{role}', but its keys are pyf3d's names and its values "
                    f"the file's. {suggestion(role, ROLES)}"
                )
            if isinstance(name, bool) or not isinstance(name, str | int | None):
                raise InputError(
                    f"names['{role}'] must be a name in the file, a column's number from 0, or "
                    f"None, not {reprlib.repr(name)}."
                )
        labels = _by_role(self.units, "units", '{"ne": "m^-3"}')
        self.units = {key: str(label) for key, label in labels.items()}
        if self.time is not None:
            self.time = units.number(self.time, "ps", "time")
        if self.origin is not None:
            self.origin = _vector(self.origin, "um", "origin")
        if self.direction is not None:
            self.direction = _vector(self.direction, "", "direction")
            if not 0 < math.hypot(*self.direction) < math.inf:
                raise InputError("direction must have a length, as (0, 0, -1) has.")

    @property
    def paths(self) -> tuple[str, ...]:
        """Empty for a Dataset."""
        if isinstance(self.path, str):
            return (self.path,)
        return self.path if isinstance(self.path, tuple) else ()

    @property
    def title(self) -> str:
        return " with ".join(self.paths) or "the Dataset"


class FromFile(NamedTuple):
    """Stands for a field that a file gives. Only a charge can be `optional`."""

    file: PlasmaFile
    field: str
    variable: str = ""
    optional: bool = False


def _paths(given: Any) -> str | tuple[str, ...]:
    listed = list(given) if isinstance(given, list | tuple) else [given]
    if not listed or not all(isinstance(p, str | os.PathLike) and os.fspath(p) for p in listed):
        raise InputError(
            "Plasma.from_file needs a file's name, a list of them, or an xarray Dataset; not "
            f"{reprlib.repr(given)}."
        )
    if len(listed) > MOST_FILES:
        raise InputError(f"Plasma.from_file takes at most {MOST_FILES} files. Give one moment's.")
    paths = tuple(dict.fromkeys(map(os.fsdecode, listed)))
    return paths if len(paths) > 1 else paths[0]


def _by_role(given: Any, title: str, example: str) -> dict[str, Any]:
    if given is None:
        return {}
    if not isinstance(given, Mapping) or not all(isinstance(key, str) for key in given):
        raise InputError(f"{title} must be a dict such as {example}, not {reprlib.repr(given)}.")
    result = {_ROLE_BY_LOWER.get(key.lower()) or str(key): value for key, value in given.items()}
    if len(result) < len(given):
        raise InputError(f"{title} has one key twice, in different letter case. Keep one.")
    return result


def _vector(given: Any, unit: str, title: str) -> tuple[float, ...]:
    """Three components, or one for each axis of a file that has fewer."""
    try:
        count = 0 if isinstance(given, str) else len(given)
    except TypeError:
        count = 0
    if count == 0:
        return (units.number(given, unit, title),)
    return units.numbers(given, unit, title, min(count, 3))
