"""Pulses from files and from labelled tables, which are read as a plasma's profiles are."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pyf3d import units
from pyf3d.errors import InputError
from pyf3d.io import broadcast
from pyf3d.io.readers.headings import LONGEST_UNIT, TIME_NAMES, Vocabulary, kind_of, listing
from pyf3d.io.readers.labelled import labelled_section
from pyf3d.io.readers.stated_units import stated_unit
from pyf3d.io.readers.variable import Section, Variable
from pyf3d.io.readers.variables import file_checksum, open_sections
from pyf3d.lpi.beams.pulse_rows import MOST_ROWS_IN_FILE, PulseFile, Rows, checked_rows
from pyf3d.plasma.from_file.account import MOST_UNUSED, UNUSED, Entry
from pyf3d.unit_text import parse_unit

if TYPE_CHECKING:
    from pyf3d.parallel.world import World

_ALIASES = {"time": TIME_NAMES, "offset": "detuning frequency f df omega"}
_POWER = "p i intensity laser laserpower pulse signal"
_KINDS = {"time": "time", "offset": "frequency", "power": "power"}
_UNITS = {"time": "ps", "offset": "rad/ps"}


def _vocabulary(role: str, names: Mapping[str, Any]) -> Vocabulary:
    asked = [name for name in names.values() if isinstance(name, str)]
    return Vocabulary({role: _ALIASES[role], "power": _POWER}, _KINDS, asked=asked)


def _columns(
    section: Section, role: str, names: Mapping[str, Any], vocabulary: Vocabulary
) -> tuple[Variable, Variable]:
    """Those of `role` and of the power: by name, or by unit, or else the two that there are."""
    lists = [v for v in section.variables if len(v.long_axes) == 1 and not v.is_complex]
    chosen = {
        each: vocabulary.asked_for(section.path, f"names['{each}']", name, lists)
        for each, name in names.items()
    }
    for each, kinds in ((role, [_KINDS[role]]), ("power", ["power", "intensity"])):
        free = [v for v in lists if v not in chosen.values()]
        found = [v for v in free if vocabulary.role(v) == each]
        found = found or [v for v in free if kind_of(vocabulary.parts(v)[1]) in kinds]
        if len(found) == 1:
            chosen.setdefault(each, found[0])
    rest = [variable for variable in lists if variable not in chosen.values()]
    missing = [each for each in (role, "power") if each not in chosen]
    if missing and len(rest) != len(missing):
        raise InputError(
            f"In {section.path}, it is unclear which column is the {missing[0]}. "
            f"{listing(section.variables)} Keep two, or give a PulseFile "
            f'names={{"{missing[0]}": ...}}.'
        )
    chosen |= dict(zip(missing, rest, strict=False))
    name, label = vocabulary.parts(chosen["power"])
    if "power" not in names and (kind_of(label) == "field" or re.search("(?i)ampl|field", name)):
        raise InputError(
            f"In {section.path}, '{chosen['power'].name}' seems to be an amplitude. Square it, and "
            "call it the power."
        )
    if max(chosen[role].shape) != max(chosen["power"].shape):
        raise InputError(f"In {section.path}, the {role} and the power differ in length.")
    return chosen[role], chosen["power"]


def _label(
    section: Section, variable: Variable, role: str, vocabulary: Vocabulary, bare: str
) -> tuple[str, str]:
    """Its unit, and who states it."""
    name, label = vocabulary.parts(variable)
    *stem, suffix = re.split("[ _/]", name)  # of a name that is not known, such as delay_ns
    if label or (stem and kind_of(suffix) == _KINDS[role]):
        return label or suffix, "its label"
    return stated_unit(section, variable, role, vocabulary, bare)


def _rows(section: Section, place: Variable, power: Variable, role: str, label: str) -> Rows:
    title = f"'{place.name}' in {section.path}"
    scale = units.factor(parse_unit(label, title, True), _UNITS[role], title) if label else 1.0
    if role == "time" and scale > LONGEST_UNIT["time"]:
        raise InputError(f"{title} is labelled {label!r}, which is {scale:g} ps. Correct it.")
    if max(place.shape) > MOST_ROWS_IN_FILE:
        raise InputError(
            f"{section.path} has too many rows: it may have {MOST_ROWS_IN_FILE}. Thin it out."
        )
    pairs = zip(
        (place.whole().ravel() * scale).tolist(), power.whole().ravel().tolist(), strict=True
    )
    lines = None if place.lines is None else place.lines.tolist()
    return checked_rows(list(pairs), _UNITS[role], section.path, role, lines)


def table_rows(table: Any, role: str, title: str) -> Rows | None:
    """From a table in memory with named columns. None if its cells are not plain numbers."""
    section, vocabulary = labelled_section(table, title), _vocabulary(role, {})
    if len(section.variables) < 2 or len(table) < 2:
        return None
    place, power = _columns(section, role, {}, vocabulary)
    label, _ = _label(section, place, role, vocabulary, _UNITS[role])
    return _rows(section, dataclasses.replace(place, lines=None), power, role, label)


def _one_pulse(sections: Sequence[Section], file: PulseFile, vocabulary: Vocabulary) -> Section:
    name = file.names.get("power")
    found = [s for s in sections if name is not None and vocabulary.named(name, s.variables)]
    if len(found or sections) > 1:
        variables = [v for section in sections for v in section.variables[1:]]
        raise InputError(
            f"{sections[0].path} holds {len(sections)} curves or blocks. {listing(variables)} Keep "
            'one, or choose it with pf.PulseFile(path, names={"power": ...}).'
        )
    return (found or sections)[0]


def read_pulse(file: PulseFile, world: "World") -> dict[str, Any]:
    """On rank 0. The "rows" as an array, and the "account" of the file."""
    path, vocabulary = broadcast.locate(file.path), _vocabulary("time", file.names)
    with open_sections(path, vocabulary) as sections:
        section = _one_pulse(sections, file, vocabulary)
        time, power = _columns(section, "time", file.names, vocabulary)
        label, source = file.units.get("time"), "the deck"
        if not label:
            label, source = _label(section, time, "time", vocabulary, "ps")
        if not label:
            raise InputError(
                f"{path} does not state the unit of its times. Give it, as in "
                f'pulse=pf.PulseFile("{file.path}", units={{"time": "ns"}}).'
            )
        rows = _rows(section, time, power, "time", label)
        peak = f"{power.whole().max():.4g} {vocabulary.parts(power)[1]}".strip()
    broadcast.record_input(world, path, file_checksum(path))
    spare = [variable for variable in section.variables if variable not in (time, power)]
    account = [
        Entry.of(section.path, time, "the time", label, source),
        Entry.of(section.path, power, f"the power, whose peak of {peak} is scaled to the beam's"),
        *(Entry.of(section.path, variable, UNUSED) for variable in spare[:MOST_UNUSED]),
    ]
    return {"rows": np.array(rows), "account": [entry._asdict() for entry in account]}
