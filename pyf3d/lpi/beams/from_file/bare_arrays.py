"""A beam given as a plain (y, x) array: a complex field, an amplitude, an intensity or a phase."""

import math
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pyf3d import units
from pyf3d.errors import InputError, suggestion
from pyf3d.io.readers.headings import Vocabulary, key, kind_of, words_of
from pyf3d.io.readers.stated_units import stated_unit
from pyf3d.io.readers.variable import Section, Variable
from pyf3d.io.readers.variables import open_sections
from pyf3d.lpi.beams.from_file.stored import (
    WATTS_PER_FIELD,
    StoredBeam,
    check_coordinates,
    check_size,
)
from pyf3d.lpi.beams.profiles import BeamFile
from pyf3d.lpi.beams.pulse_rows import NOISE
from pyf3d.plasma.from_file.axes import meshgrid_axis
from pyf3d.unit_text import parse_unit

_VOCABULARY = Vocabulary(
    {
        "x": "xs xaxis",
        "y": "ys yaxis",
        "amplitude": "e a ex ey field efield envelope",
        "intensity": "i irradiance fluence",
        "phase": "phi",
    },
    {
        "x": "length",
        "y": "length",
        "amplitude": "field",
        "intensity": "intensity",
        "phase": "angle",
    },
)
_BY_UNIT = {
    "field": "amplitude",
    "intensity": "intensity",
    "fluence": "intensity",
    "angle": "phase",
}
_RELATIVE = re.compile(r"(?i)a\.? ?u\.?|arb.*|rel.*|norm.*")
_COUNTS = re.compile(r"(?i)counts?|adu")
_WAVES = re.compile(r"(?i)waves?|cycles?|lambda")
_ROOT = re.compile(r"(\w+)\^0\.5/(\w+)")  # as in a dump's W^0.5/cm


def _label(variable: Variable) -> str:
    label = _VOCABULARY.parts(variable)[1]
    return "" if _RELATIVE.fullmatch(label) else label


def _holds(variable: Variable) -> str:
    """What its unit says that it is, or else its type or its name; or ""."""
    if label := _label(variable):
        patterns = {"intensity": _COUNTS, "phase": _WAVES, "amplitude": _ROOT}
        matched = (kind for kind, pattern in patterns.items() if pattern.fullmatch(label))
        return next(matched, "") or _BY_UNIT.get(kind_of(label), "")
    if variable.is_complex:
        return "amplitude"
    words = words_of(variable.name.rpartition("/")[2])
    roles = set(_VOCABULARY.roles_among([w for w in words if len(w) > 1 or len(words) == 1]))
    roles -= {"x", "y"}
    return roles.pop() if len(roles) == 1 else ""


def _choose(file: BeamFile, path: Path, variables: Sequence[Variable]) -> dict[str, Variable]:
    """By what each holds: one array, or a real one with a phase."""
    arrays = [v for v in variables if len(v.shape) > 1 and _VOCABULARY.role(v) not in ("x", "y")]
    if file.dataset is not None:
        names = [variable.name for variable in arrays]
        if not (arrays := [v for v in arrays if v.name == file.dataset.strip("/")]):
            hint = suggestion(file.dataset, names)
            raise InputError(f"{path} has no array {file.dataset!r}. {hint}")
    arrays = (
        [v for v in arrays if len(v.long_axes) > 1] or [v for v in arrays if v.long_axes] or arrays
    )
    kinds = {_holds(variable): variable for variable in arrays}
    is_pair = len(arrays) == len(kinds) == 2 and "phase" in kinds and "" not in kinds
    if is_pair and not file.holds and not any(variable.is_complex for variable in arrays):
        return kinds
    if len(arrays) != 1:
        listed = ", ".join(variable.name for variable in arrays[:40]) or "none"
        raise InputError(
            f"{path} has {len(arrays)} arrays that could be a beam: {listed}. It needs one 2D "
            "array or laser envelope; name it with BeamFile(path, dataset=...)."
        )
    (array,) = arrays
    kind = file.holds or _holds(array)
    if array.is_complex and kind != "amplitude":
        raise InputError(
            f"'{array.name}' in {path} is complex, so it can only be an amplitude. Label it V/m, "
            'or give BeamFile holds="amplitude".'
        )
    if not kind or (kind == "phase" and not (file.holds or _label(array))):
        why = f"its unit, {_label(array)!r}, does not say" if _label(array) else "it has no unit"
        raise InputError(
            f"It is unclear what '{array.name}' in {path} holds: it is real, and {why}. Label it "
            'V/m, W/cm^2, rad or waves; or give BeamFile holds="amplitude", "intensity" or '
            '"phase", which is in radians.'
        )
    return {kind: array}


def _scale(variable: Variable, kind: str, path: Path) -> float | None:
    """What turns it into W/cm^2, the root of that, or radians; None if its unit does not say."""
    label, title = _label(variable), f"'{variable.name}' in {path}"
    if not label or _holds(variable) != kind:
        return None
    if root := _ROOT.fullmatch(label):
        return math.sqrt(units.number(f"1 {root[1]}/{root[2]}^2", "W/cm^2", title))
    if _WAVES.fullmatch(label):
        return 2 * math.pi
    if _COUNTS.fullmatch(label) or kind_of(label) == "fluence":
        return None
    in_si = parse_unit(label, title, True).scale
    return in_si * {"amplitude": math.sqrt(WATTS_PER_FIELD), "intensity": 1e-4, "phase": 1}[kind]


def _factor(variable: Variable, kind: str, path: Path) -> np.ndarray:
    """What the array gives the field."""
    if len(variable.shape) != 2:
        raise InputError(
            f"'{variable.name}' in {path} has the shape {variable.shape}; a beam is (y, x)."
        )
    check_size(variable.name, variable.shape, variable.size, path)
    values = variable.whole() * (_scale(variable, kind, path) or 1.0)
    if kind != "intensity":
        return np.asarray(np.exp(1j * values) if kind == "phase" else values, complex)
    if values.min() < -NOISE * values.max():
        raise InputError(
            f"'{variable.name}' in {path} is an intensity, but falls to {values.min():.3g} against "
            f"a peak of {values.max():.3g}. Check what it holds, and its background."
        )
    return np.sqrt(np.maximum(values, 0)).astype(complex)


def _coordinates(section: Section, array: Variable) -> dict[str, Variable]:
    """x and y: those beside the array, or else the file's."""
    found = {}
    for axis in "xy":
        own = [v for v in section.variables if _VOCABULARY.role(v) == axis and not v.is_complex]
        group = array.name.rpartition("/")[0]
        own = [v for v in own if v.name.rpartition("/")[0] == group] or own
        if len(own) == 1:
            found[axis] = own[0]
    return found


def _places(section: Section, variable: Variable, axis: str, path: Path) -> tuple[np.ndarray, str]:
    """In um; and the unit that they were in."""
    check_size(variable.name, variable.shape or (1,), variable.size, path)
    along = meshgrid_axis(variable)
    if along is None and variable.long_axes:
        raise InputError(f"In {path}, '{variable.name}' must vary along only one axis.")
    values = variable.whole()
    places = np.moveaxis(values, along or 0, 0) if values.ndim else values[None]
    label = _VOCABULARY.parts(variable)[1]
    label = label or stated_unit(section, variable, axis, _VOCABULARY, "um")[0]
    title = f"{axis} in {path}"
    scale = units.factor(parse_unit(label or "um", title, True), "um", title)
    return places.reshape(len(places), -1)[:, 0] * scale, label or "um (no unit is stated)"


def _is_transposed(array: Variable, coordinates: dict[str, Variable]) -> bool:
    x = coordinates.get("x")
    if x and len(x.long_axes) == 2:
        return meshgrid_axis(x) == 0
    return [key(dim.rpartition("/")[2]) for dim in array.dims] == ["x", "y"]


def bare_beam(file: BeamFile, path: Path) -> StoredBeam:
    with open_sections(path, _VOCABULARY) as sections, np.errstate(all="ignore"):
        variables = [variable for section in sections for variable in section.variables]
        arrays = _choose(file, path, variables)
        kind, first = min(arrays.items())  # a phase comes last
        section = next(each for each in sections if first in each.variables)
        coordinates = _coordinates(section, first)
        factors = [_factor(array, each, path) for each, array in arrays.items()]
        turned = [_is_transposed(array, coordinates) for array in arrays.values()]
        factors = [f.T if is_turned else f for f, is_turned in zip(factors, turned, strict=True)]
        coordinates = coordinates if len(coordinates) == 2 else {}
        places = {axis: _places(section, v, axis, path) for axis, v in coordinates.items()}
    if len(arrays) == 2 and (factors[0].shape != factors[1].shape or not _label(arrays["phase"])):
        raise InputError(
            f"In {path}, '{arrays['phase'].name}' must have a unit, such as rad, and the shape of "
            f"'{first.name}'. Or use one of them alone, with BeamFile(path, dataset=...)."
        )
    values = factors[0] * factors[1] if len(factors) == 2 else factors[0]
    x, y = (places[axis][0] if places else None for axis in "xy")
    if x is not None and y is not None:
        if y.shape + x.shape != values.shape:
            raise InputError(
                f"'{first.name}' in {path} has the shape {values.shape}, which is not (y, x) for "
                f"the coordinates beside it, of shapes {y.shape} and {x.shape}."
            )
        check_coordinates({"x": x, "y": y}, path)
    remarks = [
        f"'{array.name}' is the {each}{f' in {_label(array)}' if _label(array) else ''}"
        for each, array in arrays.items()
    ]
    remarks += [f"'{v.name}' is {axis} in {places[axis][1]}" for axis, v in coordinates.items()]
    used = (*arrays.values(), *coordinates.values())
    if spare := [f"'{v.name}'" for v in variables if v not in used][:40]:
        remarks.append(f"not used: {', '.join(spare)}")
    absolute = kind != "phase" and _scale(first, kind, path) is not None
    return StoredBeam(
        path,
        lambda _: values[None],
        x,
        y,
        np.zeros(1),
        [0.0],
        absolute,
        is_shape=kind == "intensity" and not absolute,
        remarks=remarks,
    )
