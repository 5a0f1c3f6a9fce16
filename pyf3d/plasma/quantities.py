"""The plasma's fields: their units, and the values that they can have."""

import math
from collections.abc import Callable
from typing import Any

from pyf3d import units
from pyf3d.errors import InputError
from pyf3d.plasma.constants import critical_density
from pyf3d.plasma.ions import atomic_number
from pyf3d.unit_text import Unit

FLOW = ("ux", "uy", "uz")
FIELD_UNITS = {"ne": "nc", "Te": "keV", "Ti": "keV", **dict.fromkeys(FLOW, "um/ps")}

# Past these, a number is taken to be in some other unit: the model is not relativistic.
DENSEST = 1e4  # n/nc, more than any solid
HOTTEST = 100.0  # keV
FASTEST = 30.0  # um/ps, a tenth of the speed of light
COLDEST = 1e-12  # keV; a temperature in joules lies below
THINNEST = 1e10  # cm^-3, for the peak of a profile; a density in n/nc lies below
LARGEST_SHARE = 1e37  # before normalising, when it may be a number density

_LIMITS = {
    "nc": "n/nc, below 1",
    "keV": f"keV, below {HOTTEST:g}",
    "um/ps": f"um/ps, below {FASTEST:g}",
}
_OTHER_UNITS = {
    "nc": ("cm^-3", "m^-3"),
    "keV": ("eV", "K"),
    "um/ps": ("km/s", "m/s", "cm/s"),
}


def deck_unit(name: str) -> str:
    """The unit of a bare number for a field, a component of flow, a coordinate or the time."""
    if counts_ions(name):
        return "1"
    if name == "time":
        return "ps"
    return FIELD_UNITS.get(name, "um/ps" if name.startswith("u") else "um")


def counts_ions(name: str) -> bool:
    """Whether this is a share or a charge, of a species or of the ions together."""
    return name.startswith(("share_", "charge_")) or name == "Zbar"


def is_absolute_density(unit: Unit | None) -> bool:
    return unit is not None and unit.powers not in ({}, {"nc": 1})


def scale_to_deck(name: str, unit: Unit | None, wavelength: float, title: str) -> float:
    """What turns values of `name` in `unit` into the deck's units."""
    if unit is None:
        return 1.0
    if counts_ions(name):
        return unit.scale
    if name != "ne":
        return units.factor(unit, deck_unit(name), title)
    if is_absolute_density(unit):
        return units.factor(unit, "cm^-3", title) / critical_density(wavelength)
    return unit.scale


def is_physical(name: str, values: Any) -> Any:
    """Where values are finite and have a possible sign, whatever their unit."""
    if name == "ne" or counts_ions(name):
        return (values >= 0) & (values < math.inf)
    return (values > (0 if name in ("Te", "Ti") else -math.inf)) & (values < math.inf)


def is_usable(name: str, values: Any) -> Any:
    """Where values, in the deck's units, are ones that the model can run with."""
    if name == "ne":
        return (values >= 0) & (values < 1 - 2.0**-25)  # still under 1 in single precision
    if name in ("Te", "Ti"):
        return (values > COLDEST) & (values < HOTTEST)
    if counts_ions(name):
        return (values >= 0) & (values <= _most(name) * (1 + 1e-5))  # files round
    return abs(values) < FASTEST


def _most(name: str) -> float:
    kind, _, symbol = name.partition("_")
    return atomic_number(symbol) if kind == "charge" else LARGEST_SHARE


def unphysical(name: str, value: float, place: str) -> str:
    """The end of a sentence on a value that `is_physical` refuses."""
    if math.isnan(value):
        return f"is NaN (not a number){place}. Give a finite value there."
    if math.isinf(value):
        return f"is infinite{place}. Give a finite value there."
    need = "0 or more" if name == "ne" or counts_ions(name) else "above 0"
    return f"is {f'negative ({value:g})' if value else 'zero'}{place}. It must be {need}."


def other_units(name: str) -> str:
    """The units that people give this field in, as words."""
    return " or ".join(_OTHER_UNITS[deck_unit(name)])


def likely_unit(name: str, value: float) -> str:
    """The unit in which a number too large for the deck's unit would be an ordinary one."""
    choices = _OTHER_UNITS[deck_unit(name)]
    limits = {"nc": (1e24,), "keV": (1e5,), "um/ps": (1e4, 3e6)}[deck_unit(name)]
    return choices[sum(abs(value) > limit for limit in limits)]


def complaint(name: str, value: float, place: str = "", remedy: str = "") -> str:
    """The end of a sentence on a value that `is_usable` refuses.

    `remedy` says how to state a unit, with {unit} standing for the likely one.
    """
    if not is_physical(name, value):
        return unphysical(name, value, place)
    if counts_ions(name):
        return f"is {value:g}{place}, but it can be at most {_most(name):g}. Check what it holds."
    if name == "ne" and value < DENSEST:
        ending = "End the box before that place" if place else "Lower it"
        return (
            f"is {value:.4g} times the critical density{place}, and light cannot travel at or "
            f"above critical. {ending}, or check the unit and the first beam's wavelength."
        )
    unit = deck_unit(name)
    if value <= COLDEST and unit == "keV":
        return f"is {value:g} keV{place}, far too cold for a plasma. Check its unit."
    limit = _LIMITS[unit]
    advice = remedy.replace("{unit}", likely_unit(name, value)) or "Convert it"
    return (
        f"comes to {value:g} {unit}{place}, which cannot be right: {name} is in {limit}. "
        f"Is it in {other_units(name)}? {advice}."
    )


def check_values(
    name: str,
    values: Any,
    locate: Callable[[tuple[int, ...]], str],
    title: str | None = None,
    remedy: str = "",
    neutral: bool = False,
) -> None:
    """Raise InputError for the first unusable value in an array of a field in the deck's units.

    `locate` puts that value's index into words, such as "z = 12 um". `neutral` lets a charge be
    0. Not collective.
    """
    usable = is_usable(name, values)
    if name.startswith("charge_") and not neutral and not (values != 0).all():
        place = locate(first_false(values != 0))
        raise InputError(f"{title or name} is zero at {place}. It must be above 0.")
    if not usable.all():
        index = first_false(usable)
        problem = complaint(name, float(values[index]), f" at {locate(index)}", remedy)
        raise InputError(f"{title or name} {problem}")


def first_false(mask: Any) -> tuple[int, ...]:
    import numpy as np

    return tuple(int(i) for i in np.unravel_index(mask.argmin(), mask.shape))
