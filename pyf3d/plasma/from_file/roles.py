"""Which of a file's variables is which."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence

import numpy as np

from pyf3d.errors import InputError
from pyf3d.io.readers.headings import Vocabulary, key, kind_of, listing, parsed, shown
from pyf3d.io.readers.variable import POSITION, Section, Variable
from pyf3d.plasma.from_file.axes import MOST_NODES, meshgrid_axis
from pyf3d.plasma.from_file.description import AXES, COMPONENTS, FromFile, PlasmaFile
from pyf3d.plasma.from_file.naming import DENSITIES, Labeller

HIGHEST_CHARGE = 120
_ROUNDING = 1e-6  # a mass fraction may be this far below 0
_FIELDS = ("ne", "Te", "Ti", *COMPONENTS, "Zbar")

Coordinates = list[tuple[str, Variable]]  # each with its axis; edges come after centres


class Roles:
    """`fields` has the variable for each role that the file fills, and `sources` those that the
    shares of ions are made from. `coordinates` has a list for each of the `sections`.

    The file must fill the roles that are `wanted`. It may fill others that are `needed`, such as
    the flow, and only those must be unambiguous. `species` is the number of the deck's ions.
    """

    def __init__(
        self,
        file: PlasmaFile,
        title: str,
        sections: list[Section],
        vocabulary: Vocabulary,
        givens: Sequence[FromFile],
        species: int,
    ) -> None:
        self.file = file
        self.title = title
        self.sections = sections
        self.vocabulary = vocabulary
        self.labeller = Labeller(file, vocabulary)
        self.variables = [variable for section in sections for variable in section.variables]
        self._homes = {v: n for n, section in enumerate(sections) for v in section.variables}
        self.sources = [self._asked_for("materials", name) for name in file.materials]
        self.fields = self._of_ions(givens)
        self.wanted = {given.field for given in givens if not given.optional} | set(self.fields)
        self.needed = set(self.wanted)
        if self.wanted & set(COMPONENTS):
            self.needed |= set(COMPONENTS)
        if any(given.field not in self.wanted for given in givens):
            self.needed.add("Zbar")
        for role, name in file.names.items():
            if name is not None and role in _FIELDS:
                self.fields[role] = self._asked_for(f"names['{role}']", name, role)
        self.charges_called_z: list[Variable] = []
        self.coordinates = [self._coordinates(section) for section in sections]
        self._check_named_axes()
        self._settle_positions()
        self._assign_fields(species)
        self._check_unit_keys()

    def home(self, variable: Variable) -> int:
        """The number of its section."""
        return self._homes[variable]

    def section_of(self, variable: Variable) -> Section:
        """The coordinates of an adaptive mesh are in no section, but its file has only one."""
        return self.sections[self.home(variable) if len(self.sections) > 1 else 0]

    @property
    def placed(self) -> Coordinates:
        """The coordinates of all the sections."""
        return [pair for coordinates in self.coordinates for pair in coordinates]

    def _asked_for(self, asker: str, name: str | int, role: str = "") -> Variable:
        variable = self.vocabulary.asked_for(self.title, asker, name, self.variables, role)
        if variable.is_complex:
            raise InputError(f"In {self.title}, '{variable.name}' is complex, and {asker} is real.")
        return variable

    def _is_free(self, variable: Variable) -> bool:
        return not variable.is_complex and variable not in (*self.fields.values(), *self.sources)

    def _of_ions(self, givens: Sequence[FromFile]) -> dict[str, Variable]:
        """The variable for each share and charge, unless it is optional and absent."""
        _check_one_unit(self.title, [self.vocabulary.parts(v)[1] for v in self.sources])
        roles = _from_materials(self.file.materials, self.title, self.sources)
        self._homes |= {share: self.home(self.sources[0]) for share in roles.values()}
        if len(set(map(self.home, self.sources))) > 1:
            _check_one_mesh(self.title, [self.section_of(v) for v in self.sources])
        for given in givens:
            name = given.variable or given.field
            if given.optional and not self.vocabulary.named(name, self.variables):
                continue
            if given.field.startswith(("share_", "charge_")) and given.field not in roles:
                roles[given.field] = self._asked_for("ions", name)
        return roles

    def _best(self, role: str, found: list[Variable], is_needed: bool) -> Variable:
        names = {variable: self.vocabulary.parts(variable)[0] for variable in found}
        best = (
            [v for v in found if names[v] == role == "z"]
            or [v for v in found if key(names[v]) == role.lower()]
            or [v for v in found if key(names[v]) not in DENSITIES]
            or found
        )
        if len(best) > 1 and is_needed:
            alike = len({shown(variable) for variable in best}) == 1
            remedy = (
                f"Choose one by its name or its column's number from 0: "
                f"names={{'{role}': '{shown(best[0])}'}}."
            )
            if alike and len(set(map(self.home, best))) > 1:
                remedy = "Keep one, or put a line such as '# time = 1 ns' above each moment."
            raise InputError(
                f"In {self.title}, more than one variable could be {role}. {listing(best)} {remedy}"
            )
        return best[0]

    def _coordinates(self, section: Section) -> Coordinates:
        named = {}
        for axis in AXES:
            if (name := self.file.names.get(axis)) is not None:
                free = list(filter(self._is_free, section.variables))
                if self.vocabulary.named(name, free):
                    named[axis] = self.vocabulary.asked_for(section.path, axis, name, free)
        found: dict[str, list[Variable]] = {}
        for variable in filter(self._is_free, section.variables):
            role = self.vocabulary.role(variable)
            axis, *edges = role.split() or [""]
            is_spoken_for = axis in self.file.names or variable in named.values()
            if is_spoken_for or (edges and variable.lines is not None):
                continue
            if axis in AXES or (axis == POSITION and not named):
                found.setdefault(role, []).append(variable)
        self._set_charges_aside(section, found, len(named))
        for role, variables in found.items():
            found[role] = [v for v in variables if meshgrid_axis(v) is not None or not v.long_axes]
        chosen = {role: self._best(role, each, True) for role, each in found.items() if each}
        if POSITION in chosen and set(chosen) & set(AXES):
            del chosen[POSITION]
        ordered = [*AXES, POSITION, *(f"{axis} edges" for axis in AXES)]
        chosen |= named
        return [(role.split()[0], chosen[role]) for role in ordered if role in chosen]

    def _set_charges_aside(
        self, section: Section, found: dict[str, list[Variable]], named: int
    ) -> None:
        """An unlabelled Z is the ions' charge if the points are placed without it."""
        others = [v for variables in found.values() for v in variables]
        for variable in list(found.get("z", ())):
            name, label = self.vocabulary.parts(variable)
            if name != "Z" or kind_of(label) == "length" or len(others) + named < 2:
                continue
            if self.labeller.from_deck("z" if len(found["z"]) == 1 else "", variable):
                continue
            if len(variable.long_axes) > 1:
                is_charge = meshgrid_axis(variable) is None
            else:
                is_charge = _looks_like_charge(section, variable, self.vocabulary, self.file)
            if is_charge:
                found["z"].remove(variable)
                self.charges_called_z.append(variable)

    def _check_named_axes(self) -> None:
        for axis in set(AXES) - dict(self.placed).keys():
            if (name := self.file.names.get(axis)) is not None:
                self._asked_for(f"names['{axis}']", name)

    def _settle_positions(self) -> None:
        """Decide what a position of no stated axis is, and whether a lone r is a radius."""
        pairs = self.placed
        axes = {axis for axis, _ in pairs}
        unplaced = [variable for axis, variable in pairs if axis == POSITION]
        is_stated = {axis for axis in AXES if axis in self.file.units or self.file.names.get(axis)}
        if axes == {"r"} and "r" not in is_stated and "r" not in self.file.names:
            # HYADES calls the position R in a slab too.
            is_slab = any(variable.name == "R" and _is_signed(variable) for _, variable in pairs)
            if not (is_slab or len(is_stated) == 1):
                return
            unplaced = [variable for _, variable in pairs]
            axes = set()
        if not unplaced:
            return
        choices = is_stated or axes - {POSITION}
        if not choices and self.file.origin is None and any(map(_is_signed, unplaced)):
            choices = {"z"}  # a radius is never negative
        if len(choices) != 1:
            raise _unplaced(self.section_of(unplaced[0]), unplaced[0], self.vocabulary)
        (chosen,) = choices
        self.coordinates = [
            [(chosen if variable in unplaced else axis, variable) for axis, variable in each]
            for each in self.coordinates
        ]

    def _assign_fields(self, species: int) -> None:
        placed = {variable for _, variable in self.placed}
        axes = {axis for axis, variable in self.placed if variable.long_axes}
        found: dict[str, list[Variable]] = {}
        for variable in filter(self._is_free, self.variables):
            if variable not in placed:
                found.setdefault(self.vocabulary.role(variable), []).append(variable)
        # Beside r alone, or x and y, a Z may yet be a position.
        is_doubtful = all(key(self.vocabulary.parts(v)[0]) in ("x", "y", "r") for v in placed)
        charges = [] if is_doubtful else self.charges_called_z
        found.setdefault("Zbar", (found.get("Zeff", []) if species == 1 else []) or charges)
        if any(self.vocabulary.role(v) == "r" for v in placed) and axes == {"z"}:
            found.setdefault("u", found.pop("ur", []))
        # A unit of speed from the deck says that a variable is the flow.
        speeds = (v for v in found.get("", ()) if self._is_given_a_speed(v))
        found["u"] = found.get("u") or list(speeds)
        for role in (role for role in _FIELDS if found.get(role) and role not in self.file.names):
            self.fields[role] = self._best(role, found[role], role in self.needed)
        if "u" in self.fields and any(
            role in (*self.fields, *self.file.names) for role in COMPONENTS if role != "u"
        ):
            del self.fields["u"]

    def _is_given_a_speed(self, variable: Variable) -> bool:
        return kind_of(self.labeller.from_deck("", variable) or "") == "speed"

    def _check_unit_keys(self) -> None:
        """Refuse a key of `units` that names nothing. `leftovers.find_flow` checks the flow's."""
        known = {*self.fields, *dict(self.placed), *COMPONENTS, "time"}
        for name in set(self.file.units) - known:
            if not self.vocabulary.named(name, self.variables):
                self._asked_for("units", name)


def _is_signed(variable: Variable) -> bool:
    return variable.size <= MOST_NODES and bool((variable.whole() < 0).any())


def _looks_like_charge(
    section: Section, variable: Variable, vocabulary: Vocabulary, file: PlasmaFile
) -> bool:
    """Whether it has the values of a charge, and another variable tells all its points apart."""
    if variable.size > MOST_NODES:
        return False
    values = variable.whole()
    values = values[np.isfinite(values)]
    if not (values.size and values.min() >= 0 and 0 < values.max() <= HIGHEST_CHARGE):
        return False
    if not values.min() and any(vocabulary.role(v) in ("x", "y", "r") for v in section.variables):
        return False
    if not variable.long_axes:
        return True
    if any(len(v.long_axes) > 1 and vocabulary.role(v) in _FIELDS for v in section.variables):
        return False
    named = [file.names[axis] for axis in AXES if file.names.get(axis) is not None]
    positions = [v for name in named for v in vocabulary.named(name, section.variables)]
    positions += [v for v in section.variables if vocabulary.role(v) in (*AXES, POSITION)]
    count = max(variable.shape)
    return any(
        len(each.long_axes) == 1
        and max(each.shape) - count in (0, 1)
        and np.unique(each.whole()).size >= count
        for each in positions
        if each is not variable
    )


def _unplaced(section: Section, variable: Variable, vocabulary: Vocabulary) -> InputError:
    if variable.name.isdigit():
        return InputError(
            f"{section.path} does not say what its first column is. Give its axis and unit: "
            'units={"z": "cm"} along the beam, or units={"r": "cm"} for the radius of a sphere.'
        )
    why = "has negative values" if vocabulary.role(variable) == "r" else "has no stated geometry"
    return InputError(
        f"In {section.path}, the position '{variable.name}' {why}. Say "
        f'names={{"z": "{variable.name}"}} for a slab, or names={{"r": "{variable.name}"}} for a '
        "sphere."
    )


def _check_one_mesh(title: str, sections: Sequence[Section]) -> None:
    """Refuse materials that are in several sections, unless those have the same points."""

    def places(section: Section) -> list[bytes]:
        own = (v for v in section.variables if v.role == POSITION or v.name in (*AXES, *v.dims))
        return [variable.whole().tobytes() for variable in own]

    if not places(sections[0]) or any(places(each) != places(sections[0]) for each in sections):
        raise InputError(f"In {title}, the materials are not at the same points. Save them so.")


def _check_one_unit(title: str, labels: Sequence[str]) -> None:
    """The materials are weighed against each other as the file has them."""
    if len(set(labels)) > 1:
        scales = [unit.scale if label and (unit := parsed(label)) else 1.0 for label in labels]
        if not np.allclose(scales, scales[0], atol=0):
            named = ", ".join(label or "none" for label in labels)
            raise InputError(f"In {title}, the materials' units are {named}. Save them in one.")


def _from_materials(
    materials: Mapping[str, Mapping[str, float]], path: str, sources: Sequence[Variable]
) -> dict[str, Variable]:
    """Shares by number at the file's own points, so that they interpolate as its Zbar does."""
    if len({(source.shape, source.dims) for source in sources}) > 1:
        raise InputError(
            f"In {path}, the materials {', '.join(materials)} do not have the same axes in the "
            "same order. Save them so."
        )

    def read(symbol: str, window: tuple[slice, ...]) -> np.ndarray:
        own = total = np.zeros(())
        for source, ions in zip(sources, materials.values(), strict=True):
            mass = source.read(window)
            mass = np.where(mass > -_ROUNDING, np.maximum(mass, 0), np.nan)
            own = own + mass * ions.get(symbol, 0)
            total = total + mass * sum(ions.values())
        return own / np.where(total > 0, total, np.nan)

    name = "' and '".join(materials)
    return {
        f"share_{symbol}": dataclasses.replace(
            sources[0],
            name=name,
            unit="",
            role=f"share_{symbol}",
            read=functools.partial(read, symbol),
        )
        for ions in materials.values()
        for symbol in ions
    }
