"""A beam's power against time, and the two-column tables that pulses and spectra share."""

import bisect
import math
import os
import reprlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

from pyf3d import units
from pyf3d.errors import InputError
from pyf3d.lpi.beams.pulse_rows import (
    MOST_ROWS,
    PulseFile,
    Rows,
    Table,
    advice_on_rows,
    checked_rows,
)

Pulse = Table | PulseFile | Callable[[float], Any] | None


def _has_named_columns(rows: Any) -> bool:
    if units.is_instance(rows, "xarray", "DataArray"):
        return bool(rows.ndim == 1 and rows.dims[0] in rows.coords)
    is_frame = any(units.is_instance(rows, "pandas", kind) for kind in ("DataFrame", "Series"))
    return is_frame or bool(getattr(getattr(rows, "dtype", None), "names", None))


def parse_table(rows: Any, unit: str, name: str, column: str) -> Table:
    """Rows of (`column` in `unit`, power), with the powers scaled to a peak of 1.

    Two rows at one place make a step.
    """
    if isinstance(rows, Rows):
        return rows
    if _has_named_columns(rows) and len(rows) <= MOST_ROWS:
        from pyf3d.lpi.beams.from_file.pulses import table_rows

        if found := table_rows(rows, column, name):
            return tuple(found)
    if isinstance(rows, Mapping):
        rows = list(rows.items())
    advice = advice_on_rows(column)
    if isinstance(rows, Iterator):
        rows = list(islice(rows, MOST_ROWS + 1))
    if not units.is_sequence(rows):
        raise InputError(f"{name} cannot be {reprlib.repr(rows)}. {advice}")
    rows = getattr(rows, "values", rows)
    if len(rows) > MOST_ROWS:
        raise InputError(f"{name} has too many rows: it may have {MOST_ROWS}. Thin it out.")
    if len(rows) < 2:
        raise InputError(f"{name} is too short. {advice}")
    table = []
    for number, row in enumerate(rows):
        try:
            place, power = units.items(row, name, 2)
        except InputError:
            raise InputError(f"{name} has the row {reprlib.repr(row)}. {advice}") from None
        where = f"in row {number} of {name}"
        place = units.number(place, unit, f"The {column} {where}")
        table.append((place, units.number(power, "", f"The power {where}")))
    return tuple(checked_rows(table, unit, name, column))


def parse_pulse(value: Any, name: str) -> Pulse:
    if isinstance(value, str | os.PathLike):
        return PulseFile(value)
    if value is None or isinstance(value, PulseFile) or callable(value):
        return value
    return parse_table(value, "ps", name, "time")


def pulse_share(pulse: Table | Callable[[float], Any] | None, time: float, name: str) -> float:
    """The share of its peak power that the beam `name` has at this time in ps."""
    if pulse is None:
        return 1.0
    if not callable(pulse):
        after = bisect.bisect(pulse, (time, math.inf))
        if after in (0, len(pulse)):
            return pulse[min(after, len(pulse) - 1)][1]
        (start, first), (stop, last) = pulse[after - 1 : after + 1]
        return max(0.0, first + (last - first) * (time - start) / (stop - start))
    try:
        share = float(pulse(time))
    except Exception as error:
        raise InputError(
            f"The pulse of {name} must take a time in ps and give one real number. At "
            f"t = {time:g} ps it failed with {type(error).__name__}: {error}"
        ) from error
    if not -1e-6 <= share <= 1 + 1e-6:
        raise InputError(
            f"The pulse of {name} is {share:.7g} at t = {time:g} ps. It is the share of the beam's "
            "peak power, from 0 to 1: give the peak as the beam's intensity or power."
        )
    return max(0.0, share)


def shares_while_valid(pulse: Callable[[float], Any], times: Iterable[float]) -> list[float]:
    """A function's shares at these times, up to the first at which it fails. It need hold only for
    as long as the run lasts."""
    shares = []
    with suppress(InputError):
        for time in times:
            shares.append(pulse_share(pulse, time, ""))
    return shares
