"""The names that people give a plasma's variables, and the unit that a file gives each."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from pyf3d.errors import InputError
from pyf3d.io.readers.headings import LONGEST_UNIT, TIME_NAMES, Vocabulary, kind_of, shown
from pyf3d.io.readers.stated_units import stated_unit
from pyf3d.io.readers.variable import POSITION, Section, Variable
from pyf3d.plasma import quantities
from pyf3d.plasma.from_file.description import AXES, COMPONENTS, PlasmaFile
from pyf3d.plasma.quantities import deck_unit
from pyf3d.unit_text import parse_unit


def _along(pattern: str, axis: str) -> str:
    return " ".join(form.format(axis) for form in pattern.split())


_PLACE = "{}s {}coord {}axis {}pos {}position {}centre {}centres {}center {}centers"
_EDGES = "{}edge {}faces {}nodes {}bounds {}boundaries"
_VELOCITY = "v{} vel{} velocity{} {}velocity {}vel flow{} {}flow flowvelocity{} fluidvelocity{}"
# "u" is a flow along the file's only axis. "Zeff" is the charge if there is one species.
_ALIASES = {
    **{axis: _along(_PLACE, axis) for axis in "xy"},
    POSITION: "zoneboundaries zoneedges zonecenters zonecentres",
    "z": _along(_PLACE, "z") + " distance",
    "r": _along(_PLACE, "r") + " radius radii",
    **{f"{axis} edges": _along(_EDGES, axis) for axis in AXES},
    "time": TIME_NAMES,
    "ne": "nele nelec nelectron edens edensity elecdensity eledensity electrondensity "
    "electronnumberdensity dene n density",
    "Te": "tele telec telectron etemp tempe electemperature electrontemperature electrontemp",
    "Ti": "tion itemp tempi iontemperature iontemp",
    **{f"u{axis}": _along(_VELOCITY, axis) for axis in "xyz"},
    "ur": _along(_VELOCITY, "r") + " radialvelocity",
    "Zbar": "zmean zavg meanz meancharge averagecharge meanionisation meanionization",
    "Zeff": "zeffective effectivecharge",
    "u": "v vel velocity flow flowvelocity fluidvelocity",
}
_KINDS = {
    **dict.fromkeys((*AXES, POSITION, *(f"{axis} edges" for axis in AXES)), "length"),
    **dict.fromkeys(COMPONENTS, "speed"),
    "time": "time",
    "ne": "density",
    "Te": "temperature",
    "Ti": "temperature",
}
DENSITIES = ("n", "density")  # taken for ne only if a unit shows that they count particles


class _PlasmaVocabulary(Vocabulary):
    def role_of_name(self, name: str, label: str = "") -> str:
        """A variable called "position" lies along the beam, <Z> is a charge, and T is no time."""
        role = super().role_of_name(name, label)
        if role == "time" and (kind_of(label) != "time" if label else name == "T"):
            return ""
        return {POSITION: "z", "<z>": "Zbar", "z*": "Zeff"}.get(name.lower(), role)


def vocabulary_for(file: PlasmaFile, others: Sequence[str] = ()) -> Vocabulary:
    """`others` are the variables that the deck names for its ions' shares and charges."""
    asked = (*file.names.values(), *file.materials, *others)
    return _vocabulary(tuple(name for name in asked if isinstance(name, str)))


@functools.lru_cache(8)
def _vocabulary(asked: tuple[str, ...]) -> Vocabulary:
    return _PlasmaVocabulary(_ALIASES, _KINDS, DENSITIES, asked)


class Label(NamedTuple):
    """A unit as text, and who states it: "the deck", "its label", a place in the file, or ""."""

    unit: str
    source: str


class Labeller:
    """Finds units: the deck's word first, then the variable's label, then the file's notes."""

    def __init__(self, file: PlasmaFile, vocabulary: Vocabulary) -> None:
        self._file = file
        self._vocabulary = vocabulary

    def from_deck(self, role: str, variable: Variable) -> str | None:
        """The unit that `units=` gives it: by this role, by its usual one, or by its name."""
        given = self._file.units
        if role in given:
            return given[role]
        usual = self._vocabulary.role(variable)
        if role and usual in given and _KINDS.get(usual) == _KINDS.get(role):
            return given[usual]
        if usual == "u" and (keys := [key for key in COMPONENTS if key in given]):
            return given[keys[0]]
        by_name = (key for key in given if key not in _KINDS or not role)
        return next((given[k] for k in by_name if self._vocabulary.named(k, [variable])), None)

    def label(self, section: Section, role: str, variable: Variable) -> Label:
        if self._file.materials and role.startswith("share_"):  # derived, so it has no heading
            return Label("", "")
        if (unit := self.from_deck(role, variable)) is not None:
            return Label(unit, "the deck")
        if unit := self._vocabulary.parts(variable)[1]:
            return Label(unit, "its label")
        if role not in _KINDS:
            return Label("", "")
        return Label(*stated_unit(section, variable, role, self._vocabulary, deck_unit(role)))


def title_of(section: Section, role: str, variable: Variable) -> str:
    """What begins a sentence on the variable."""
    if variable.name == role or variable.alias:
        return f"{role} in {section.path}"
    return f"{role} ('{shown(variable)}' in {section.path})"


def scale_of(role: str, label: str, wavelength: float, title: str) -> float:
    """What turns a variable's values into the deck's units."""
    if not label or role == "Zbar" or role.startswith("charge_"):  # a charge can only be in e
        return 1.0
    try:
        scale = quantities.scale_to_deck(role, parse_unit(label, title, True), wavelength, title)
        if scale > LONGEST_UNIT.get(_KINDS.get(role, ""), scale):
            raise InputError(
                f"{title} is labelled {label!r}, which is {scale:g} {deck_unit(role)}."
            )
    except InputError as error:
        example = "cm^-3" if role == "ne" else deck_unit(role)
        remedy = f'To overrule the file, write for example units={{"{role}": "{example}"}}.'
        raise InputError(f"{error} {remedy}") from None
    return scale
