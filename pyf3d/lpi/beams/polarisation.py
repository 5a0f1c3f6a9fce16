"""Polarisations as a deck gives them, and as Jones vectors (x, y) of a field exp(-i w t)."""

import cmath
import math
import reprlib
from collections.abc import Iterable
from numbers import Complex
from typing import Any

from pyf3d import units
from pyf3d.errors import InputError, suggestion

Jones = tuple[complex, complex]
Polarisation = float | str | tuple[tuple[float, ...], ...]

NAMED: dict[str, Jones] = {"x": (1, 0), "y": (0, 1), "left": (1, 1j), "right": (1, -1j)}
PARALLEL = 1e-7  # the amplitude across a polarisation that counts as none


def _component(value: Any, name: str) -> tuple[float, ...]:
    if isinstance(value, Complex) and not isinstance(value, bool):
        value = (value.real, value.imag)
    elif not isinstance(value, list | tuple):
        raise InputError(f"{name} must be a real or complex number, not {reprlib.repr(value)}.")
    return units.numbers(value, "", name, 2)


def parse_polarisation(value: Any, name: str) -> Polarisation:
    """Degrees from x, a name, or a Jones pair as ((re, im), (re, im)). It reads its own result."""
    if isinstance(value, str) and value.strip()[:1].isalpha():
        word = value.strip().lower().removesuffix(" circular")
        if word not in NAMED:
            raise InputError(
                f"{name} cannot be {reprlib.repr(value)}. Give degrees from x, a Jones pair such "
                f"as (1, 1j), or a name. {suggestion(word, NAMED)}"
            )
        return word
    if not units.is_sequence(value):
        return units.number(value, "degree", name)
    pair = tuple(
        _component(each, f"{name}[{i}]") for i, each in enumerate(units.items(value, name, 2))
    )
    if not any(map(any, pair)):
        raise InputError(f"{name} is the Jones pair (0, 0), which has no direction.")
    return pair


def jones(polarisation: Polarisation) -> Jones:
    """Of unit length."""
    if isinstance(polarisation, str):
        x, y = NAMED[polarisation]
    elif isinstance(polarisation, tuple):
        x, y = (complex(*part) for part in polarisation)
    else:
        turn = cmath.exp(1j * math.radians(polarisation))
        x, y = round(turn.real, 15), round(turn.imag, 15)
    length = math.hypot(abs(x), abs(y))
    return complex(x / length), complex(y / length)


def orthogonal(vector: Jones) -> Jones:
    return -vector[1].conjugate(), vector[0].conjugate()


def along(vector: Jones, direction: Jones) -> complex:
    return direction[0].conjugate() * vector[0] + direction[1].conjugate() * vector[1]


def all_parallel(vectors: Iterable[Jones], direction: Jones) -> bool:
    return all(abs(along(vector, orthogonal(direction))) < PARALLEL for vector in vectors)
