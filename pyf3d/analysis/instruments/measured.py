"""A measured spectrum or history of backscatter, from a table that is read as any other input."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyf3d import units
from pyf3d.errors import InputError
from pyf3d.files import absolute
from pyf3d.io.readers.headings import TIME_NAMES, Vocabulary, kind_of, listing, parsed, words_of
from pyf3d.io.readers.labelled import labelled_section
from pyf3d.io.readers.stated_units import stated_unit
from pyf3d.io.readers.variable import Section, Variable
from pyf3d.io.readers.variables import open_sections
from pyf3d.unit_text import parse_unit

FEWEST_ROWS, MOST_ROWS = 3, 1_000_000
_VOCABULARY = Vocabulary(
    {
        "wavelength": "wavelengths lambda wl wavelen vacuumwavelength",
        "shift": "shifts redshift wavelengthshift dlambda deltalambda",
        "time": TIME_NAMES,
        "reflectivity": "r sbs srs sbsreflectivity srsreflectivity refl",
        "power": "p sbspower srspower backscatter",
        "signal": "spectrum counts intensity spectralpower fabs",
        "error": "err sigma std uncertainty errorbar",
    },
    {
        **dict.fromkeys(["wavelength", "shift"], "length"),
        **dict.fromkeys(["reflectivity", "signal", "error"], "number"),
        "time": "time",
        "power": "power",
    },
)
_AXES = {"wavelength": "um", "shift": "um", "time": "ps"}
_EXAMPLES = {"wavelength": "nm", "shift": "nm", "time": "ps"}
_ARBITRARY = re.compile(r"(?i)a\.?\s*u\.?|arb.*|counts?|adu|norm.*|rel.*")


@dataclass(frozen=True)
class Measured:
    """In rising order of `places`, which are in um or ps."""

    title: str
    axis: str  # "wavelength", "shift" or "time"
    places: np.ndarray
    values: np.ndarray
    errors: np.ndarray | None
    unit: str  # "W"; "1" for a share of the incident power; or "". In a spectrum it is per um.
    process: str  # that the column's name has, if it has one


def _axis(section: Section, columns: list[Variable]) -> tuple[Variable, str]:
    """By name, or else by unit. A wavelength comes before a shift that stands beside it."""
    roles = {column: _VOCABULARY.role(column) for column in columns}
    for column in (each for each in columns if not set(roles.values()) & _AXES.keys()):
        kind = kind_of(_VOCABULARY.parts(column)[1])
        roles[column] = {"length": "wavelength", "time": "time"}.get(kind, roles[column])
    found = [(column, axis) for axis in _AXES for column in columns if roles[column] == axis]
    if not found:
        raise InputError(
            f"{section.path} has no column of wavelengths or of times. {listing(columns)} Head "
            "one like 'wavelength (nm)', 'shift (nm)' or 'time (ns)'."
        )
    if len({_AXES[axis] for _, axis in found}) > 1:
        raise InputError(
            f"{section.path} has both times and wavelengths. Sum the streak over one of them."
        )
    return found[0]


def _label(section: Section, column: Variable, role: str, bare: str) -> str:
    if label := _VOCABULARY.parts(column)[1]:
        return label
    try:
        return stated_unit(section, column, role, _VOCABULARY, bare)[0]
    except InputError:
        raise InputError(
            f"In {section.path}, the unit of '{column.name}' is unclear. Put it in the heading, "
            f"as in '{role} ({bare})'."
        ) from None


def _signal(section: Section, columns: list[Variable], process: str) -> Variable:
    roles = {column: _VOCABULARY.role(column) for column in columns}
    found = [column for column in columns if roles[column] not in (*_AXES, "error")]
    found = [column for column in found if process in words_of(column.name)] or found
    found = [column for column in found if roles[column]] or found
    if len(found) != 1:
        raise InputError(
            f"In {section.path}, it is unclear which column was measured. {listing(columns)} Keep "
            "one, or give the process that its name has."
        )
    return found[0]


def _scale(label: str, axis: str, is_share: bool) -> tuple[float, str]:
    """The factor to the unit of a `Measured`, and that unit."""
    per = "" if axis == "time" else "/um"
    if not label or _ARBITRARY.fullmatch(label):
        return 1.0, "1" if is_share and not label and not per else ""
    if given := parsed(label):
        for unit, wanted in (("W", parsed(f"W{per}")), ("1", parsed(f"%{per}"))):
            if wanted and given.powers == wanted.powers:
                return given.scale / wanted.scale * (1 if unit == "W" else 0.01), unit
    return 1.0, ""


def _checked(title: str, used: list[Variable]) -> np.ndarray:
    """Rows of the place, the value and perhaps its error."""
    place, rows = used[0], np.column_stack([column.whole().ravel() for column in used])
    for row, column in np.argwhere(~np.isfinite(rows[:, :2]))[:1]:
        where = f"row {row}" if place.lines is None else f"line {place.lines[row]}"
        raise InputError(
            f"In {title}, {where} has no plain number for '{used[column].name}'. Mend it, or "
            "remove the row. A unit goes in the heading."
        )
    rows = rows[np.argsort(rows[:, 0])]
    if (twice := rows[1:, 0][np.diff(rows[:, 0]) == 0]).size:
        raise InputError(f"In {title}, '{place.name}' is {twice[0]:g} in two rows. Keep one.")
    if len(rows) < FEWEST_ROWS or not (rows[:, 1] > 0).any():
        raise InputError(f"{title} needs at least {FEWEST_ROWS} rows, and a value above zero.")
    return rows


def _measured(sections: Sequence[Section], process: str) -> Measured:
    section = sections[0]
    if len(sections) > 1:
        raise InputError(f"{section.path} holds {len(sections)} curves or blocks. Keep one.")
    columns = [v for v in section.variables if len(v.long_axes) == 1 and not v.is_complex]
    place, axis = _axis(section, columns)
    if max(place.shape) > MOST_ROWS:
        raise InputError(f"{section.path} has over {MOST_ROWS:,} rows. Thin it out.")
    columns = [v for v in columns if v is not place and max(v.shape) == max(place.shape)]
    signal = _signal(section, columns, process)
    error = [column for column in columns if _VOCABULARY.role(column) == "error"]
    if not (label := _label(section, place, axis, _EXAMPLES[axis])):
        raise InputError(
            f"{section.path} does not state the unit of '{place.name}'. Put it in the heading, as "
            f"in '{axis} ({_EXAMPLES[axis]})'."
        )
    heading = f"'{place.name}' in {section.path}"
    step = units.factor(parse_unit(label, heading, any_case=True), _AXES[axis], heading)
    words = words_of(_VOCABULARY.parts(signal)[0])
    is_share = bool({"reflectivity", "refl"} & set(words))
    own = _label(section, signal, "reflectivity", "%") if is_share else _VOCABULARY.parts(signal)[1]
    scale, unit = _scale(own, axis, is_share)
    used = [place, signal, *(error if len(error) == 1 else ())]
    rows = _checked(section.path, used)
    if unit == "1" and axis == "time" and np.median(rows[:, 1]) * scale > 1:
        raise InputError(
            f"In {section.path}, most of '{signal.name}' is above 1. If it is in percent, head it "
            "'reflectivity (%)'."
        )
    errors = None
    if (
        np.isfinite(rows[:, 2:]).any()
        and (theirs := _scale(_VOCABULARY.parts(used[2])[1] or own, axis, is_share))[1] == unit
    ):
        errors = abs(rows[:, 2]) * theirs[0]
    named = next((word for word in words if word in ("sbs", "srs")), "")
    title = os.path.basename(section.path)
    return Measured(title, axis, rows[:, 0] * step, rows[:, 1] * scale, errors, unit, named)


def read_measured(table: Any, process: str) -> Measured:
    """`table` is a file's path, or has named columns. `process` may choose among those."""
    if isinstance(table, str | os.PathLike):
        with open_sections(absolute(table), _VOCABULARY) as sections:
            return _measured(sections, process)
    try:
        section = labelled_section(table, "the measurement")
    except (AttributeError, TypeError):
        raise InputError(
            "measured takes a file's path, or a table with named columns such as a DataFrame; "
            f"not a {type(table).__name__}."
        ) from None
    return _measured([section], process)
