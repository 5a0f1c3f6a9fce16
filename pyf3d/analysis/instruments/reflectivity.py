"""The mean reflectivity, in total or into the lenses."""

import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from pyf3d import units
from pyf3d.analysis.averaging import window_of
from pyf3d.analysis.instruments.faces import Face, faces_of
from pyf3d.analysis.instruments.lens_light import Kept, kept_light
from pyf3d.analysis.laser_run import (
    LightWave,
    Waves,
    beam_count,
    history_and_waves,
    processes_of,
    reduction_of,
    settings_of,
)
from pyf3d.analysis.reader import RunReader
from pyf3d.errors import InputError, ModelWarning
from pyf3d.plasma.time_means import ENOUGH_SAMPLES, Average, Window, mean_share, watts


def beam_suffix(history: xr.Dataset, waves: Waves, beams: list[int], count: int) -> str:
    """Of the history's columns for these beams, out of `count`."""
    if len(beams) == count:
        return ""
    if len(beams) > 1:
        return next(f"_{wave.name}" for wave in waves.lasers if beams[0] in wave.beams)
    if "incident_power_0" not in history:
        raise InputError(
            "The beams' apertures overlap, so the run could not tell their light apart. Leave "
            "out beam= to measure them together."
        )
    return f"_{beams[0]}"


def _share_collected(faces: list[Face], lenses: list[Any], window: Window, times: Any) -> Any:
    """Of the faces' light together, at the history's times. The planes give only the share, so they
    may be few."""
    sampled, sums = None, np.zeros(())
    for face, seen in zip(faces, lenses, strict=True):
        first, weights = face.covering(window)
        first, last = max(first - 1, 0), first + len(weights)
        sampled = face.times[first:last] if sampled is None else sampled
        own = [[np.tensordot(p, seen), p.sum(axis=(1, 2))] for p in face.powers(first, last)]
        rows = np.concatenate(own, axis=1)
        sums = sums + [np.interp(sampled, face.times[first:last], row) for row in rows]
    inside, whole = sums
    if sampled is None or not (lit := whole > 0).any():
        return 0.0
    return np.interp(times, sampled[lit], inside[lit] / whole[lit])


def _by_column(chosen: list[LightWave], waves: Waves, suffix: str) -> dict[str, list[LightWave]]:
    """The history's columns that hold the chosen light, each with its waves. A beam's history is
    kept only by process, and so is that of a process to which the run has added envelopes."""
    found: dict[str, list[LightWave]] = {}
    for wave in chosen:
        kin = [each for each in waves.backward if each.process == wave.process]
        whole = set(kin) <= set(chosen)
        if not whole and (suffix or not wave.column):
            what = (
                "A beam's history is not kept by wave" if suffix else f"{wave.name} has no history"
            )
            raise InputError(f"{what}. Ask for '{wave.process.name}' as a whole.")
        together = whole and (suffix or not all(each.column for each in kin))
        found.setdefault(wave.process.column if together else wave.column, []).append(wave)
    return found


def _kept_over(
    run: RunReader, chosen: list[LightWave], beams: list[int], window: Window, times: np.ndarray
) -> list[Kept]:
    """The light that the run has kept, if that begins by the window's first step."""
    kept = kept_light(run, chosen, beams, len(times))
    return kept if kept and kept[0].times[0] <= times[times > window[0]][0] else []


class Backscatter(NamedTuple):
    history: xr.Dataset
    title: str
    power: np.ndarray  # W at each step; it may be right only within the window
    window: Window
    suffix: str  # of the history's columns for its beams


def backscattered_power(
    run: RunReader, process: Any, between: Any, aperture: Any, beam: Any, f_number: Any
) -> Backscatter:
    history, waves = history_and_waves(run)
    chosen, title = waves.backscattered(process)
    times = history["time"].values
    beams = waves.beams(beam, count := beam_count(settings_of(run)))
    suffix = beam_suffix(history, waves, beams, count)
    aperture = units.flag(aperture, "aperture")
    if f_number is not None and not aperture:
        raise InputError("f_number is that of the lens, so give aperture=True with it.")
    window = window_of(between, history, suffix)
    kin = [wave for wave in waves.backward if wave.process in processes_of(chosen)]
    in_lens = [f"{process.column}_in_lens" for process in processes_of(chosen)]
    if not aperture or list(settings_of(run)["grid.zones"][:2]) == [1, 1]:
        columns = sorted(_by_column(chosen, waves, suffix))
        power = np.sum([watts(history, column, suffix) for column in columns], axis=0)
    elif f_number is None and not suffix and kin == chosen and in_lens[0] in history:
        power = np.sum([watts(history, column) for column in in_lens], axis=0)
    elif f_number is None and (kept := _kept_over(run, chosen, beams, window, times)):
        power = np.sum([np.interp(times, each.times, each.power) for each in kept], axis=0)
    else:
        faces = dict(zip(chosen, faces_of(run, chosen, "entrance"), strict=True))
        window, power = faces[chosen[0]].window(between, history, suffix), np.zeros(len(times))
        for column, some in _by_column(chosen, waves, "").items():
            own = [faces[wave] for wave in some]
            lenses = [face.into_lenses(f_number, beams) for face in own]
            power += watts(history, column) * _share_collected(own, lenses, window, times)
    return Backscatter(history, title, power, window, suffix)


def reflectivity(
    run: RunReader,
    process: Any,
    between: Any,
    aperture: Any,
    beam: Any = None,
    f_number: Any = None,
) -> Average:
    found = backscattered_power(run, process, between, aperture, beam, f_number)
    history, title, power, window, suffix = found
    mean = replace(mean_share(history, power, window, suffix), reduction=reduction_of(run))
    if mean._is_doubtful:
        warnings.warn(
            f"The {title} power has fewer than {ENOUGH_SAMPLES} independent "
            f"samples from {window[0]:.4g} to {window[1]:.4g} ps, so the error of its mean is "
            "rough, and it may not have settled. Run for longer.",
            ModelWarning,
            stacklevel=4,
        )
    return mean
