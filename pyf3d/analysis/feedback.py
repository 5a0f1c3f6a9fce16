"""What a run gives back to the rad-hydro code. The file is described in io/feedback-format.md."""

import math
import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from scipy.optimize import brentq

from pyf3d.analysis.averaging import window_of
from pyf3d.analysis.binning import SnapshotMesh
from pyf3d.analysis.choosing import check_replaceable
from pyf3d.analysis.laser_run import (
    ALWAYS_LISTED,
    Waves,
    about,
    beam_count,
    history_and_waves,
    processes_of,
    settings_of,
)
from pyf3d.analysis.reader import RunReader
from pyf3d.errors import InputError, ModelWarning
from pyf3d.io import durable
from pyf3d.io.versions import stamp
from pyf3d.plasma.time_means import Window, time_weights, watts

DEPOSITION = {
    "electron_heating": "power given to electrons",
    "ion_heating": "power given to ions",
    "light_force": "force on the plasma",
}
FORCES = {"light_force": 2, "light_force_x": 0, "light_force_y": 1}  # and their axes in the box
ZONES_AT_ONCE = 1 << 19
_TITLES = {
    "incident": "incident power",
    "transmitted": "transmitted power",
    "backscattered": "backscattered power",
    "transferred": "power gained from the other beams",
}


def export_feedback(run: RunReader, path: Any, between: Any) -> xr.Dataset:
    if not isinstance(path, str | os.PathLike) or not Path(path).name:
        raise InputError(f'export_feedback needs a file\'s name, such as "back.nc", not {path!r}.')
    target = Path(path).expanduser()
    history, waves = history_and_waves(run)
    check_replaceable(target, "feedback")
    window = window_of(between, history)
    record = run.launches[-1]["records"].get("mesh")
    data = _beam_powers(history, waves, window, _slants(settings_of(run)))
    is_tilted = any(any(wave.carrier[:2]) for wave in waves.light)
    deposition = _deposition(
        run, window, record, [*(DEPOSITION | FORCES if is_tilted else DEPOSITION)]
    )
    data = data.merge(deposition).assign_attrs(deposition.attrs)
    basis = np.array(record["basis"] if record else np.eye(3))
    data.coords["component"] = ["x", "y", "z"]
    data["origin"] = ("component", record["origin"] if record else np.zeros(3), {"units": "um"})
    data["direction"] = ("component", basis[2], {"units": "1"})
    data.attrs |= stamp("feedback") | {"start_ps": window[0], "stop_ps": window[1]}
    # Given a path, HDF5 would lock the file, which some file systems refuse.
    with durable.replacing(target) as partial, open(partial, "w+b") as file:
        data.to_netcdf(file, engine="h5netcdf")
    return data


def _slants(settings: Mapping[str, Any]) -> np.ndarray:
    """Each beam's path through the box, over the box's length."""
    angles = [settings[f"beams[{number}].angle"] for number in range(beam_count(settings))]
    return np.asarray(1 / np.sqrt(1 - (np.sin(np.radians(angles)) ** 2).sum(axis=1)))


def _without_transfer(incident: np.ndarray, slants: np.ndarray, total: float) -> np.ndarray:
    """What each beam would keep of `total`, if all were absorbed alike along their paths."""
    if not (total and incident.any()):
        return np.zeros_like(incident)
    depth = math.log(incident.sum() / total)
    reach = abs(depth) + 1
    depth = brentq(lambda own: incident @ np.exp(-own * slants) - total, -reach, reach)
    return np.asarray(incident * np.exp(-depth * slants))


def _beam_powers(
    history: xr.Dataset, waves: Waves, window: Window, slants: np.ndarray
) -> xr.Dataset:
    count = len(slants)
    weights = time_weights(history["time"].values, window)
    backward = {each.name: each for each in (*ALWAYS_LISTED, *processes_of(waves.backward))}
    titles = _TITLES | {n: f"power backscattered by {p.title}" for n, p in backward.items()}
    attributes = {name: about(title, "W") for name, title in titles.items()}

    def powers(suffix: str) -> dict[str, float]:
        found = {"incident": weights @ history[f"incident_power{suffix}"].values}
        for name, process in ({"transmitted": waves.light[0].process} | backward).items():
            kept = process.column + suffix in history
            found[name] = weights @ watts(history, process.column, suffix) if kept else 0.0
        return found | {"backscattered": sum(found[name] for name in backward)}

    total = powers("")
    data = xr.Dataset(
        {f"total_{n}_power": ((), value, attributes[n]) for n, value in total.items()}
    )
    if count > 1 and "incident_power_0" not in history:
        warnings.warn(
            "The beams' apertures overlap, so the run could not tell their light apart. Only the "
            "powers of all the beams together are exported.",
            ModelWarning,
            stacklevel=4,
        )
        return data
    beams = [powers(f"_{n}") for n in range(count)] if count > 1 else [total]
    each = {name: np.array([beam[name] for beam in beams]) for name in total}
    leaving = each["transmitted"] + each["backscattered"]
    each["transferred"] = leaving - _without_transfer(each["incident"], slants, leaving.sum())
    data = data.assign({f"{n}_power": ("beam", power, attributes[n]) for n, power in each.items()})
    return data.assign_coords(beam=np.arange(len(beams)))


def _deposition(
    run: RunReader, window: Window, record: dict[str, Any] | None, names: list[str]
) -> xr.Dataset:
    dumped = run.field_names
    if missing := [name for name in names if name not in dumped]:
        warnings.warn(
            f"The export lacks {', '.join(missing)}, which the run did not dump. A deck asks for "
            f"them with sim.add(pf.Snapshot({names}, every=..., average=True)).",
            ModelWarning,
            stacklevel=4,
        )
    series = {name: run.field_series(name) for name in names if name in dumped}
    settings = settings_of(run)
    size = settings["grid.size"][::-1]
    for field in series.values():
        _check_whole(field, size, settings["grid.zones"][::-1], window)
    if not series:
        return xr.Dataset()
    mesh = SnapshotMesh(record or _own_mesh(next(iter(series.values()))))
    coords = {a["name"]: (a["name"], a["centres"], {"units": a["unit"]}) for a in mesh.axes}
    volumes, power = mesh.volumes()
    data = xr.Dataset(coords=coords, attrs={"geometry": mesh.geometry})
    data["cell_volume"] = (mesh.names, volumes, {"units": f"cm^{power}"})
    forces, total_force = {way: np.zeros(mesh.shape) for way in mesh.directions}, np.zeros(3)
    for name, field in series.items():
        if name in FORCES:
            along = mesh.basis[FORCES[name]]
            total_force += along * _bin(field, window, size, mesh, forces, along)
        else:
            heat, attributes = np.zeros(mesh.shape), about(DEPOSITION[name], "W")
            data[f"total_{name}"] = ((), _bin(field, window, size, mesh, {"": heat}), attributes)
            data[name] = (mesh.names, heat, attributes)
    if series.keys() & FORCES.keys():
        attributes = about(DEPOSITION["light_force"], "N")
        data["total_light_force"] = ("component", total_force, attributes)
        for way, values in forces.items():
            data[f"light_force_{way}"] = (mesh.names, values, attributes)
    return data


def _check_whole(field: xr.DataArray, size: Any, zones: Any, window: Window) -> None:
    """Refuse a dump of a part of the box, or of other times, whose sum would mislead."""
    for axis, length, count in zip("zyx", size, zones, strict=True):
        centres = field[axis].values
        step = centres[1] - centres[0] if centres.size > 1 else length / count
        if centres.size * step < length - step / 2 or (centres.size == 1 and count > 1):
            raise InputError(
                f"The dump of {field.name} holds only a part of the box along {axis}. Feedback "
                "needs all of it: dump it without at= or region=. A stride is fine."
            )
    times = field["time"].values
    if not ((times > window[0]) & (times <= window[1] * (1 + 1e-9))).any():
        raise InputError(
            f"There is no dump of {field.name} from {window[0]:g} to {window[1]:g} ps: it has "
            f"{times.size}, from {times[0]:g} to {times[-1]:g} ps. Give other times as between=."
        )


def _own_mesh(field: xr.DataArray) -> dict[str, Any]:
    """Without a snapshot, the cells are the dump's own zones."""
    axes = [
        {"name": axis, "unit": "um", "um": 1.0, "centres": field[axis].values}
        for axis in "zyx"
        if field.sizes[axis] > 1
    ]
    return {"origin": np.zeros(3), "basis": np.eye(3), "radial": "", "axes": axes}


def _bin(
    field: xr.DataArray,
    window: Window,
    size: Any,
    mesh: SnapshotMesh,
    totals: dict[str, np.ndarray],
    vector: np.ndarray | None = None,
) -> float:
    """Deposit the mean over time of an amount per cm^3. Returns its integral over the box."""
    weights = time_weights(field["time"].values, window)
    z, y, x = centres = [field[axis].values for axis in "zyx"]
    volume = math.prod(size) * 1e-12 / (z.size * y.size * x.size)
    # Along an axis of one zone, all goes where the plasma was sampled.
    widths = [own[1] - own[0] if own.size > 1 else 0.0 for own in centres]
    cuts = mesh.cuts(centres, widths)
    planes = max(1, ZONES_AT_ONCE // (y.size * x.size * math.prod(cuts)))
    whole = 0.0
    for first in range(0, z.size, planes):
        some = slice(first, first + planes)
        amounts = np.zeros((z[some].size, y.size, x.size))
        for sample in np.flatnonzero(weights).tolist():
            amounts += weights[sample] * volume * field.isel(time=sample, z=some).values
        mesh.deposit(totals, amounts, (z[some], y, x), widths, cuts, vector)
        whole += amounts.sum()
    return whole
