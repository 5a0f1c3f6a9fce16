"""Rank 0's reading of a plasma file: its variables, each with its role, unit and mesh."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pyf3d.errors import InputError
from pyf3d.io import broadcast
from pyf3d.io.readers.blocks import BlockMesh
from pyf3d.io.readers.dumps import choose_dump
from pyf3d.io.readers.headings import Vocabulary, listing, parsed, shown
from pyf3d.io.readers.saved_arrays import dataset_section
from pyf3d.io.readers.variable import POSITION, Section, Variable
from pyf3d.io.readers.variables import file_checksum, open_sections
from pyf3d.io.served import FileServer
from pyf3d.plasma.from_file import leftovers
from pyf3d.plasma.from_file.account import MOST_UNUSED, UNUSED, Entry
from pyf3d.plasma.from_file.axes import MOST_NODES, Arranged, Nodes, arrange
from pyf3d.plasma.from_file.description import AXES, COMPONENTS, FromFile, PlasmaFile
from pyf3d.plasma.from_file.moments import choose_moment
from pyf3d.plasma.from_file.naming import Label, scale_of, title_of, vocabulary_for
from pyf3d.plasma.from_file.roles import Roles
from pyf3d.plasma.mesh import check_label, check_nodes
from pyf3d.plasma.quantities import FLOW, counts_ions, deck_unit

LARGEST_BROADCAST = 1 << 15  # values; a larger variable is sent in windows, as ranks ask


def remedy_for(role: str) -> str:
    return f'Then overrule the file, as in units={{"{role}": "{{unit}}"}}'


def read_contents(
    file: PlasmaFile,
    givens: Sequence[FromFile],
    species: int,
    wavelength: float,
    server: FileServer,
    record: bool,
) -> dict[str, Any]:
    """What the ranks need to know, as plain data: the "axes" of the file, its "blocks", the
    "entries" of its fields, and the "account" of all its variables."""
    others = [given.variable or given.field for given in givens if counts_ions(given.field)]
    vocabulary = vocabulary_for(file, others)
    title, sections = _open(file, vocabulary, server, record)
    sections = choose_moment(file, title, sections, vocabulary)
    roles = Roles(file, title, sections, vocabulary, givens, species)
    _check_complete(roles)
    mesh = next((v.blocks for role, v in roles.fields.items() if role in roles.needed), None)
    # The axes tell which flow to look for. One that is found is then arranged with the rest.
    axes = _axes_of(roles, _arrange(roles, mesh))
    leftovers.find_flow(roles, axes)
    leftovers.check_charge(roles, givens)
    arranged = _arrange(roles, mesh)
    _settle_flow(roles, arranged, axes)
    labels = {role: _label(roles, role, roles.fields[role]) for role in arranged}
    entries = {
        role: _entry(roles, role, each, labels[role], wavelength, server)
        for role, each in arranged.items()
    }
    _check_temperatures(entries, labels)
    if record:
        _warn_of_overruled(roles, server)
    return {
        "axes": axes,
        "entries": entries,
        "blocks": mesh and dataclasses.asdict(mesh),
        "account": [entry._asdict() for entry in _account(roles, arranged, labels)],
    }


def _open(
    file: PlasmaFile, vocabulary: Vocabulary, server: FileServer, record: bool
) -> tuple[str, list[Section]]:
    """What messages call the files, and all their sections."""
    if not file.paths:
        return file.title, [dataset_section(file.title, file.path)]
    locations = [choose_dump(broadcast.locate(p), file.time, vocabulary.known) for p in file.paths]
    sections = []
    for location in locations:
        sections += server.enter_context(open_sections(location, vocabulary, file.time))
        if record:
            broadcast.record_input(server.world, location, file_checksum(location))
    return " with ".join(map(str, locations)), sections


def _check_complete(roles: Roles) -> None:
    if missing := [n for n in ("ne", "Te", "Ti") if n in roles.wanted and n not in roles.fields]:
        flash = "ne" in missing and any(variable.blocks for variable in roles.variables)
        why = " FLASH's ne needs 'ye' and 'dens' among its plot variables." if flash else ""
        raise InputError(
            f"{roles.title} has no {' or '.join(missing)}.{why} {listing(roles.variables)} Say "
            f'which is which, as in names={{"{missing[0]}": ...}}, or give {missing[0]}= in the '
            "deck."
        )


def _arrange(roles: Roles, mesh: BlockMesh | None) -> dict[str, Arranged]:
    """The fields that the deck needs. One that has no coordinates beside it takes those of the
    files that hold nothing else."""
    fields = {role: variable for role, variable in roles.fields.items() if role in roles.needed}
    if mesh:
        nodes = tuple(_finest_nodes(mesh, n) for n in range(len(mesh.axes)))
        return {role: Arranged(variable, nodes) for role, variable in fields.items()}
    homes = {role: roles.home(variable) for role, variable in fields.items()}
    apart = [
        pair
        for section, own in zip(roles.sections, roles.coordinates, strict=True)
        for pair in own
        if len(own) == len(section.variables)
    ]
    arranged: dict[str, Arranged] = {}
    for n in dict.fromkeys(homes.values()):
        own = {role: variable for role, variable in fields.items() if homes[role] == n}
        coordinates = roles.coordinates[n] or apart
        arranged |= arrange(roles.sections[n].path, coordinates, own, set(roles.file.names))
    return arranged


def _finest_nodes(mesh: BlockMesh, n: int) -> Nodes:
    """The centres that an adaptive mesh would have along an axis at its finest level."""
    count = min((mesh.roots[n] * mesh.cells[n]) << int(mesh.levels.max()), MOST_NODES >> 4)
    axis, low, high = mesh.axes[n], mesh.low[n], mesh.high[n]
    centres = low + (np.arange(count) + 0.5) * ((high - low) / count)
    source = Variable(axis, (count,), (axis,), mesh.unit, centres.__getitem__, role=axis)
    return Nodes(axis, centres, (low, high), source)


def _axes_of(roles: Roles, arranged: dict[str, Arranged]) -> list[str]:
    spans: dict[int, set[str]] = {}
    for role, each in arranged.items():
        spans.setdefault(roles.home(roles.fields[role]), set()).update(n.axis for n in each.nodes)
    used = set().union(*spans.values())
    if not used:
        raise InputError(
            f"{roles.title} holds a single point, which cannot cover a box. Give two or more "
            "positions, or put the numbers in pf.Plasma(...)."
        )
    if used not in spans.values():
        raise InputError(
            f"In {roles.title}, the variables lie along different axes: {', '.join(sorted(used))}. "
            "Give their coordinates one name."
        )
    return [axis for axis in AXES if axis in used]


def _title(roles: Roles, role: str) -> str:
    return title_of(roles.section_of(roles.fields[role]), role, roles.fields[role])


def _settle_flow(roles: Roles, arranged: dict[str, Arranged], axes: list[str]) -> None:
    """Keep the components of flow that the file's geometry gives a meaning to."""

    if "u" in arranged:
        if len(axes) > 1:
            raise InputError(
                f"{_title(roles, 'u')} has no direction. Say which component it is, as in "
                'names={"uz": ...}, or give flow=.'
            )
        arranged[f"u{axes[0]}"] = arranged.pop("u")
        roles.fields[f"u{axes[0]}"] = roles.fields.pop("u")
    meaningful = {"ur", *(f"u{axis}" for axis in axes)} if "r" in axes else set(FLOW)
    for role in sorted(set(arranged) & set(COMPONENTS) - meaningful):
        field = arranged.pop(role).field
        if field.blocks or field.size > LARGEST_BROADCAST or field.whole().any():
            raise InputError(
                f"{_title(roles, role)} has no clear direction in a file whose axes are "
                f"{', '.join(axes)}. Use names= to make it one of {', '.join(sorted(meaningful))} "
                f'or to name the radius; or leave it out, with names={{"{role}": None}}.'
            )


def _label(roles: Roles, role: str, variable: Variable) -> Label:
    section = roles.section_of(variable)
    label = roles.labeller.label(section, role, variable)
    title = title_of(section, role, variable)
    if role in COMPONENTS and leftovers.is_mach(variable.name) and not label.unit:
        raise InputError(
            f"{title} is a Mach number. Give the speed of Mach 1 as its unit, as in "
            f'units={{"{role}": "400 km/s"}}.'
        )
    is_guessed = roles.vocabulary.role(variable) == POSITION and role not in roles.file.names
    if is_guessed and not label.unit:
        raise InputError(f'{title} has no unit. Give it, as in units={{"{role}": "cm"}}.')
    return label


def _axis(roles: Roles, nodes: Nodes, wavelength: float) -> dict[str, Any]:
    """The arguments of a MeshAxis."""
    title = title_of(roles.section_of(nodes.source), nodes.axis, nodes.source)
    unit = _label(roles, nodes.axis, nodes.source).unit
    scale = scale_of(nodes.axis, unit, wavelength, title)
    check_nodes(nodes.own * scale, title)
    own = {"name": nodes.axis, "own": nodes.own, "reach": nodes.reach}
    return own | {"scale": scale, "unit": unit or "um"}


def _entry(
    roles: Roles, role: str, each: Arranged, label: Label, wavelength: float, server: FileServer
) -> dict[str, Any]:
    field = each.field
    title = title_of(roles.section_of(roles.fields[role]), role, field)
    axes = [_axis(roles, nodes, wavelength) for nodes in each.nodes]
    scale = scale_of(role, label.unit, wavelength, title)
    entry = {"title": title, "axes": axes, "scale": scale}
    # The deck's word and FLASH's units stand, unless the box shows them to be wrong.
    if label.source != "the deck" and not field.blocks:
        check_label(role, title, remedy_for(role), label.unit, scale, field.shape, field.read)
    if field.blocks or field.size > LARGEST_BROADCAST:
        return entry | {"key": server.offer(field.read)}
    return entry | {"values": field.whole(), "lines": field.lines}


def _check_temperatures(entries: dict[str, dict[str, Any]], labels: dict[str, Label]) -> None:
    """Refuse to take one temperature in keV if it is more like the other in that one's unit."""
    for bare, other in (("Te", "Ti"), ("Ti", "Te")):
        if not all("values" in entries.get(role, ()) for role in (bare, other)):
            continue
        if labels[bare].unit or not parsed(labels[other].unit):
            continue
        peaks = [np.nanmax(entries[role]["values"], initial=0) for role in (bare, other)]
        scale = entries[other]["scale"]
        if scale < 1 and peaks[0] > peaks[1] * math.sqrt(scale):
            raise InputError(
                f"{entries[bare]['title']} has no unit, and {other} is in {labels[other].unit}. "
                f'State it, as in units={{"{bare}": "{labels[other].unit}"}}.'
            )


def _warn_of_overruled(roles: Roles, server: FileServer) -> None:
    for role in sorted(roles.fields):
        if role not in roles.needed:
            instead = "flow" if role in COMPONENTS else "every charge" if role == "Zbar" else role
            server.world.warn(
                f"{_title(roles, role)} is not used, because "
                f"the deck gives {instead}. Leave that out to use the file's."
            )
    symbols = [
        v.name.removeprefix("share_") for v in roles.variables if v.name.startswith("share_")
    ]
    if symbols and not any(role.startswith("share_") for role in roles.fields):
        server.world.warn(
            f"The composition in {roles.title} is not used, because the deck gives the shares. "
            f"Write ions={symbols} to use the file's."
        )


def _account(roles: Roles, arranged: dict[str, Arranged], labels: dict[str, Label]) -> list[Entry]:
    def entry(variable: Variable, role: str, *label: str) -> Entry:
        return Entry.of(roles.section_of(variable).path, variable, role, *label)

    entries = [
        Entry(section.path, "", f"at {section.moment:.6g} ps")
        for section in roles.sections
        if section.moment is not None
    ]
    nodes = [each for field in arranged.values() for each in field.nodes]
    for each in nodes:
        unit, source = _label(roles, each.axis, each.source)
        role = f"the zones' edges along {each.axis}" if each.is_between_edges else each.axis
        entries.append(entry(each.source, role, unit or "um", source))
    used = {*(each.source for each in nodes), *roles.sources}
    entries += [entry(variable, "a material's share by mass") for variable in roles.sources]
    for role, label in labels.items():
        if (variable := roles.fields[role]) in roles.variables:
            bare = "" if counts_ions(role) else deck_unit(role)
            entries.append(entry(variable, role, label.unit or bare, label.source))
            used.add(variable)
    clocks = [v for v in roles.variables if v.role == "time"]
    entries += [entry(clock, "the time") for clock in clocks if clock.shape]
    spare = [v for v in roles.variables if v not in used and v not in clocks]
    names = {shown(variable) for variable in used}
    entries += [entry(v, UNUSED) for v in spare[:MOST_UNUSED] if shown(v) not in names]
    first = roles.sections[0].path
    if "u" in roles.needed and not set(COMPONENTS) & set(arranged):
        entries.append(Entry(first, "", "no flow is read, so the plasma is at rest"))
    if "Zbar" in roles.needed and "Zbar" not in arranged:
        entries.append(Entry(first, "", "no mean charge is read, so ions without one are bare"))
    return list(dict.fromkeys(entries))
