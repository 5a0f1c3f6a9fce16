"""A run's light in the lens, as the instrument would have seen it, beside what that measured."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr
from scipy.interpolate import PchipInterpolator
from scipy.ndimage import gaussian_filter1d

from pyf3d import units
from pyf3d.analysis.instruments.measured import FEWEST_ROWS, Measured, read_measured
from pyf3d.analysis.instruments.reflectivity import backscattered_power, beam_suffix
from pyf3d.analysis.instruments.streak import SIGMAS, fabs
from pyf3d.analysis.laser_run import (
    Waves,
    about,
    beam_count,
    history_and_waves,
    processes_of,
    reduction_of,
    settings_of,
)
from pyf3d.analysis.reader import RunReader
from pyf3d.errors import InputError
from pyf3d.plasma.time_means import time_weights
from pyf3d.wording import labelled

FLOOR = 0.1  # of the peak: a centroid leaves out what is fainter, as a baseline would pull it
MOST_SAMPLES = 1 << 14  # of a history, as it is blurred
SOURCES = ("measured", "simulated")


@dataclass(frozen=True)
class Request:
    """The arguments of `Run.compare`."""

    process: Any = None
    between: Any = None
    resolution: Any = None
    time_resolution: Any = None
    start: Any = None
    incident_power: Any = None
    beam: Any = None
    f_number: Any = None


def _edges(places: np.ndarray) -> np.ndarray:
    middles = (places[1:] + places[:-1]) / 2
    return np.concatenate([[2 * places[0] - middles[0]], middles, [2 * places[-1] - middles[-1]]])


def _rebinned(values: np.ndarray, edges: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The means between the `wanted` edges, of values that are zero beyond their own."""
    below = np.append(0, np.cumsum(values * np.diff(edges)))
    return np.diff(PchipInterpolator(edges, below)(wanted.clip(*edges[[0, -1]]))) / np.diff(wanted)


def _centroid(places: np.ndarray, values: np.ndarray) -> float:
    weights = np.where(values >= FLOOR * values.max(), values, 0) * np.diff(_edges(places))
    return float(places @ weights / weights.sum()) if values.max() > 0 else math.nan


def _full_width(places: np.ndarray, values: np.ndarray) -> float:
    """Between the outermost places at half the peak; or the ends, if it is not down by then."""
    if not (half := values.max() / 2) > 0:
        return math.nan
    first, last = np.flatnonzero(values >= half)[[0, -1]]
    rise, fall = [max(first - 1, 0), first], [min(last + 1, len(values) - 1), last]
    low, high = (np.interp(half, values[pair], places[pair]) for pair in (rise, fall))
    return float(high - low)


def _spectrum(
    run: RunReader, table: Measured, ask: Request, waves: Waves
) -> tuple[Measured, np.ndarray, dict[str, Any]]:
    """The table against wavelength; the run's W/um in its pixels; and facts."""
    if table.axis == "shift":
        table = replace(table, axis="wavelength", places=table.places + waves.light[0].wavelength)
    middle, edges = _centroid(table.places, table.values), _edges(table.places)
    nearest = min(waves.backscattered("all")[0], key=lambda wave: abs(wave.wavelength - middle))
    process = ask.process or table.process or nearest.process.name
    data = fabs(run, process, ask.between, ask.resolution, None, ask.beam, ask.f_number)
    own = data["wavelength"].values
    values = _rebinned(data["spectrum"].values, _edges(own), edges)
    if not 0.5 < middle / own.mean() < 2:
        raise InputError(
            f"{table.title} is at {1e3 * middle:.5g} nm, and the run's light at "
            f"{1e3 * own.mean():.5g} nm. Check its unit; head a shift from the laser's wavelength "
            "'shift (nm)'."
        )
    total = float(data["power"])
    outside = max(1 - values @ np.diff(edges) / total, 0) if total else 0.0
    facts = {name: data.attrs[name] for name in ("between", "resolution")}
    return table, values, facts | {"outside": outside, "process": process}


def _history(
    run: RunReader, table: Measured, ask: Request, history: xr.Dataset
) -> tuple[Measured, np.ndarray, np.ndarray, dict[str, Any]]:
    """The rows within the run, at its times; its W in the lens, and incident; and facts."""
    times = history["time"].values
    end, start = float(times[-1]), units.number(ask.start or 0, "ps", "start")
    within = (table.places >= start) & (table.places <= start + end)
    if within.sum() < FEWEST_ROWS:
        raise InputError(
            f"{table.title} goes from {table.places[0]:.6g} to {table.places[-1]:.6g} ps, and has "
            f"under {FEWEST_ROWS} rows within the run, from {start:.6g} to {start + end:.6g} ps. "
            "Give `start`, the time in the table at which the run begins; or run for longer."
        )
    errors = None if table.errors is None else table.errors[within]
    table = replace(
        table, places=table.places[within] - start, values=table.values[within], errors=errors
    )
    duration = 0.0
    if ask.time_resolution is not None:
        duration = units.positive(ask.time_resolution, "ps", "time_resolution")
    process = ask.process or table.process or "all"
    found = backscattered_power(run, process, (0, end), True, ask.beam, ask.f_number)
    even = np.linspace(0, end, min(len(times), MOST_SAMPLES) + 1)
    blur = min(duration, 10 * end) / SIGMAS / even[1]

    def seen(power: np.ndarray) -> np.ndarray:
        values = _rebinned(power, np.append(0, times), even)
        if blur > 0.1:  # what came before the run and after it is not known, and has no weight
            values, weights = gaussian_filter1d([values, values * 0 + 1], blur, mode="constant")
            values = values / weights
        return _rebinned(values, even, _edges(table.places).clip(0, end))

    incident = found.history[f"incident_power{found.suffix}"].values
    span = float(table.places[0]), float(table.places[-1])
    facts = {"between": span, "time_resolution": duration, "process": process}
    return table, seen(found.power), seen(incident), facts


def compare(run: RunReader, measured: Any, ask: Request) -> xr.Dataset:
    table = read_measured(measured, str(ask.process or "").lower())
    history, waves = history_and_waves(run)
    if not history.sizes["time"]:
        raise InputError("The run has taken no step, so it has nothing to compare.")
    incident: Any
    if table.axis == "time":
        table, values, incident, facts = _history(run, table, ask, history)
        peak = incident.max()
    else:
        table, values, facts = _spectrum(run, table, ask, waves)
        beams = waves.beams(ask.beam, count := beam_count(settings_of(run)))
        column = history[f"incident_power{beam_suffix(history, waves, beams, count)}"]
        incident = peak = time_weights(history["time"].values, facts["between"]) @ column.values
    if not peak > 0:
        raise InputError("No laser power entered at the times that are compared.")
    if table.unit == "1":
        values = values / np.where(incident > FLOOR * peak, incident, peak)
    elif table.unit == "W" and ask.incident_power is not None:
        values = values * units.positive(ask.incident_power, "W", "incident_power") / peak
    chosen, name = waves.backscattered(facts["process"])
    if name == "backscattered":
        name = " and ".join(process.title for process in processes_of(chosen))
    facts |= {"file": table.title, "reduction": reduction_of(run), "light": name}
    if table.unit == "W" and ask.incident_power is None:
        facts["incident_power"] = float(peak)
    return _side_by_side(table, values, facts)


def _side_by_side(table: Measured, simulated: np.ndarray, facts: dict[str, Any]) -> xr.Dataset:
    places, axis, is_history = table.places, table.axis, table.axis == "time"
    widths, along = np.diff(_edges(places)), "ps" if is_history else "um"
    curves = np.array([table.values, simulated])
    sums = curves @ widths / (widths.sum() if is_history else 1)
    if not table.unit:  # only the shapes can be compared
        curves[1] *= sums[0] / sums[1] if sums[1] else 0
        sums = sums * np.nan
    quantity = {"W": "power", "1": "reflectivity", "": "signal"}[table.unit]
    title = f"{facts['light']} {quantity} into the lens"
    unit = (table.unit + ("" if is_history else "/um")) if table.unit else "arbitrary"
    variables = {
        "signal": (("source", axis), curves, about(title, unit)),
        "centroid": ("source", [_centroid(places, c) for c in curves], about("centroid", along)),
        "width": (
            "source",
            [_full_width(places, curve) for curve in curves],
            about("full width at half maximum", along),
        ),
        "power": ("source", sums, about(labelled(f"mean {title}", facts["reduction"]), table.unit)),
    }
    if table.errors is not None:
        variables["error"] = ((axis,), table.errors, about("error of the measurement", unit))
    name = "time" if is_history else "vacuum wavelength"
    return xr.Dataset(
        variables, {axis: (axis, places, about(name, along)), "source": list(SOURCES)}, facts
    )
