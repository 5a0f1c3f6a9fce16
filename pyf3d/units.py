"""Numbers as users give them: bare, as strings with a unit, or as a library's quantities.

A string is one number, then unit names with powers, joined by spaces, * or /. It holds at most 200
characters, a power is one digit, and it is never evaluated. Any unit name that Pint defines is
known, except those with an offset, such as Celsius. Pint is loaded only for uncommon names. A whole
number must be below 2^64.
"""

import math
import re
import reprlib
import sys
from collections.abc import Collection, Mapping, Set
from numbers import Integral
from typing import Any

from pyf3d.errors import InputError, suggestion
from pyf3d.unit_text import (
    LONGEST_TEXT,
    Unit,
    from_astropy,
    from_pint,
    from_unyt,
    leading_number,
    parse_unit,
    plain_text,
)

_KINDS = {
    "um": "a length",
    "ps": "a time",
    "s": "a time",
    "keV": "a temperature",
    "W/cm^2": "an intensity",
    "W": "a power",
    "um/ps": "a speed",
    "rad/ps": "a frequency",
    "1/ps": "a rate",
    "degree": "an angle",
    "cm^-3": "a number density",
    "": "a pure number",
}
_EXAMPLES = {"um": "1.5 mm", "W/cm^2": "5e14 W/cm^2", "W": "2 TW", "cm^-3": "9e20 cm^-3"}


def factor(given: Unit, unit: str, name: str) -> float:
    """What turns a number in the `given` unit into one in `unit`."""
    wanted = parse_unit(unit, name)
    powers, scale = dict(given.powers), given.scale / wanted.scale
    if unit in ("rad/ps", "1/ps"):
        cycles = powers.pop("cycle", 0)
        powers["rad"] = 1
        if unit == "1/ps":
            del powers["rad"]
        elif cycles:
            scale *= 2 * math.pi
    if powers != wanted.powers:
        advice = f"Use {unit} or a unit like it." if unit else "Leave the unit out."
        raise InputError(
            f"{name} must be {_KINDS.get(unit, f'in {unit}')}, "
            f"but is given in {given.text or 'no unit'!r}. {advice}"
        )
    return _tidy(scale)


def _tidy(value: float) -> float:
    """Drop the rounding error of a conversion, so that "351 nm" is exactly 0.351."""
    return float(f"{value:.14e}")


def split(value: Any, name: str, wanted: str = "") -> tuple[Any, Unit | None]:
    """The magnitude of a number or array, and its unit if it carries one. A refusal gives an
    example in the `wanted` unit."""
    if isinstance(value, str):
        magnitude, rest = leading_number(plain_text(value[:LONGEST_TEXT]))
        if (
            magnitude is None
            or len(value) > LONGEST_TEXT
            or re.match(r"(?!1\s*/)[\d,.^]|\*\s*[\d*]", rest)
        ):
            like = _EXAMPLES.get(wanted, f"1.5 {wanted}")
            example = f" (such as '{like}')" if wanted else ""
            raise InputError(
                f"{name} must be a finite number, perhaps with a unit{example}, "
                f"not {reprlib.repr(value)}."
            )
        return magnitude, parse_unit(rest, name) if rest else None
    if is_instance(value, "pint", "Quantity"):
        return value.magnitude, from_pint(value, str(value.units))
    if is_instance(value, "astropy.units", "Quantity"):
        return value.value, from_astropy(value.unit)
    if is_instance(value, "unyt", "unyt_array"):
        return value.d, from_unyt(value.units)
    if is_instance(value, "xarray", "DataArray"):
        magnitude, unit = split(value.data, name)
        label = value.attrs.get("units", value.attrs.get("unit"))
        return magnitude, parse_unit(str(label), name) if unit is None and label else unit
    if label := _foreign_unit(value):
        raise InputError(
            f"{name} is a {type(value).__name__} in {reprlib.repr(label)}, whose unit pyf3d cannot "
            "convert. Give a string with a unit, or a Pint, Astropy or unyt quantity."
        )
    return value, None


def _foreign_unit(value: Any) -> str:
    """The unit that any other object carries, or that the items of a list do."""
    if isinstance(value, list | tuple):
        return next(filter(None, map(_foreign_unit, value[:1])), "")
    attributes = getattr(value, "attrs", None)
    labels = [getattr(value, key, None) for key in ("units", "unit", "dimensionality")]
    labels.append(getattr(getattr(value, "dtype", None), "units", None))
    if isinstance(attributes, Mapping):
        labels += [attributes.get("units"), attributes.get("unit")]
    return next((str(label) for label in labels if label is not None and str(label)), "")


def is_instance(value: object, module: str, kind: str) -> bool:
    """isinstance, without importing the library: if it is not loaded, it made no values."""
    return isinstance(value, getattr(sys.modules.get(module), kind, ()))


def is_sequence(value: Any) -> bool:
    """Whether it is a list, a tuple, or an array with at least one axis."""
    return isinstance(value, list | tuple) or bool(getattr(value, "shape", None))


def number(value: Any, unit: str, name: str) -> float:
    """A finite number in `unit`, which a bare number is taken to be in already."""
    magnitude, given = split(value, name, unit)
    kind = getattr(getattr(magnitude, "dtype", None), "kind", "f")
    try:
        if (
            isinstance(magnitude, bool | bytes)
            or kind not in "fiu"
            or getattr(magnitude, "shape", None)
        ):
            raise TypeError
        result = float(magnitude)
    except (TypeError, ValueError):
        within = f" in {unit}" if unit else ""
        raise InputError(f"{name} must be one number{within}, not {reprlib.repr(value)}.") from None
    except OverflowError:
        result = math.inf
    scale = 1.0 if given is None else factor(given, unit, name)
    result = result if scale == 1 else _tidy(result * scale)
    if not math.isfinite(result):
        raise InputError(f"{name} must be a finite number, not {result}.")
    return result


def positive(value: Any, unit: str, name: str) -> float:
    """A finite number above zero, in `unit`."""
    result = number(value, unit, name)
    if result <= 0:
        raise InputError(f"{name} must be above zero, not {f'{result:g} {unit}'.strip()}.")
    return result


def whole(value: Any, name: str, minimum: int = 1) -> int:
    """An integer of at least `minimum`. 64.0 and "64" count; 64.5 and True do not."""
    result = value if isinstance(value, Integral) else number(value, "", name)
    if abs(int(result)) >= 2**64:
        raise InputError(f"{name} must be a whole number below 2**64.")
    if isinstance(value, bool) or result != int(result) or result < minimum:
        raise InputError(f"{name} must be a whole number of at least {minimum}, not {value}.")
    return int(result)


def items(values: Any, name: str, count: int) -> tuple[Any, ...]:
    """The members of a sequence or array that must have `count` of them."""
    try:
        if not isinstance(values, str | bytes | Mapping | Set) and len(values) == count:
            return tuple(values)
    except TypeError:
        pass
    raise InputError(f"{name} must be a sequence of {count} values, not {reprlib.repr(values)}.")


def numbers(values: Any, unit: str, name: str, count: int) -> tuple[float, ...]:
    """`count` finite numbers in `unit`."""
    members = items(values, name, count)
    return tuple(number(value, unit, f"{name}[{i}]") for i, value in enumerate(members))


def flag(value: Any, name: str) -> bool:
    """True or False, which 1 and 0 stand for too. A string never does: "no" would be true."""
    if (isinstance(value, Integral) and value in (0, 1)) or is_instance(value, "numpy", "bool_"):
        return bool(value)
    raise InputError(f"{name} must be True or False, not {reprlib.repr(value)}.")


def choice(value: Any, choices: Collection[str], name: str) -> str:
    """One of these lower-case words, which may be given in any case."""
    if not isinstance(value, str) or value.lower() not in choices:
        raise InputError(f"{name} cannot be {reprlib.repr(value)}. {suggestion(value, choices)}")
    return value.lower()
