"""The rows of a pulse or a spectrum, and the file that a pulse's rows may come from."""

import math
import os
import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY
from itertools import pairwise
from typing import Any

from pyf3d.description import Description
from pyf3d.errors import InputError

Table = tuple[tuple[float, float], ...]

MOST_ROWS = 10_000
MOST_ROWS_IN_FILE = 200_000
NOISE = 0.05  # of the peak: a measured baseline may be this far below zero


class Rows(Table):
    """A table that has been checked."""


class PulseFile(Description):
    """A beam's power against time, from any file of columns that `Plasma.from_file` reads.

    Its times must have a unit, from the file or from `units`. The power may be on any scale: its
    peak is the beam's `intensity` or `power`. A path alone stands for `PulseFile(path)`.

    names: what the file calls "time" and "power", or their columns' numbers from 0. Two columns
        with unknown names are taken in that order.
    units: the unit of "time", which overrules the file's.

    The file may have 200,000 rows.

    Making one is not collective. One rank reads it, at first use.

    >>> beam = pf.Beam(0.351, 1e15, pulse=pf.PulseFile("shot.txt", units={"time": "ns"}))
    """

    path: Any
    _: KW_ONLY
    names: Any = None
    units: Any = None

    def _validate(self) -> None:
        if not isinstance(self.path, str | os.PathLike):
            raise InputError(f"PulseFile path must be a string or a path, not {self.path!r}.")
        self.path = os.fsdecode(self.path)
        for name, kinds in (("names", str | int), ("units", object)):
            given = {} if getattr(self, name) is None else getattr(self, name)
            if not (
                isinstance(given, Mapping)
                and set(given) <= {"time", "power"}
                and all(isinstance(value, kinds) for value in given.values())
            ):
                raise InputError(
                    f'PulseFile {name} must be a dict with the keys "time" or "power", not '
                    f"{reprlib.repr(given)}."
                )
            setattr(self, name, dict(given))
        self.units = {key: str(label) for key, label in self.units.items()}


def advice_on_rows(column: str) -> str:
    return f"Give two or more rows of ({column}, power); zip() makes them from two columns."


def checked_rows(
    table: list[tuple[float, float]],
    unit: str,
    name: str,
    column: str,
    lines: Sequence[int] | None = None,
) -> Rows:
    """Scaled to a peak of 1, with a baseline's noise cut off at 0. `lines` are a file's."""

    def row(number: int) -> str:
        return f"row {number}" if lines is None else f"line {lines[number]}"

    for number, values in enumerate(table):
        if not all(map(math.isfinite, values)):
            raise InputError(f"In {name}, {row(number)} must have a finite {column} and power.")
    peak = max(power for _, power in table)
    for number, (_, power) in enumerate(table):
        if power < -NOISE * max(peak, 0):
            raise InputError(
                f"The power in {row(number)} of {name} is {power:g}, and cannot be negative, "
                f"except for noise within {NOISE:.0%} of its peak of {peak:g}."
            )
    for number, (before, after) in enumerate(pairwise(table), 1):
        if after[0] < before[0] or table[0][0] == table[-1][0]:
            advice = advice_on_rows(column) if lines is None else "Sort its rows."
            raise InputError(
                f"The {column} must rise down {name}, but {row(number)} has {after[0]:g} {unit} "
                f"after {before[0]:g}. {advice}"
            )
    if peak == 0:
        raise InputError(f"The power in {name} is zero throughout.")
    return Rows((place, max(power, 0.0) / peak) for place, power in table)
