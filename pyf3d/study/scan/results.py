"""What a scan's cases measured, combined over seeds, and the thresholds of a grid."""

import math
import statistics
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from pyf3d.analysis.averaging import window_of
from pyf3d.analysis.laser_run import (
    Process,
    history_and_waves,
    processes_of,
    reduction_of,
    settings_of,
)
from pyf3d.analysis.run import open_run
from pyf3d.errors import Error, ModelWarning
from pyf3d.plasma.time_means import mean_share, watts
from pyf3d.study.scan.cases import Case, read_record
from pyf3d.study.scan.inputs import why_stale

SHARES = ("transmission", "absorption")  # measured besides the reflectivities
LEFT_OUT = ("not needed", "not possible")  # states of a refinement that has no run
_UNITS = {"intensity": "W/cm^2", "power": "W", "ne": "n/nc", "Te": "keV", "Ti": "keV"}


class Mean(NamedTuple):
    value: float
    error: float  # standard


def quoted(means: Mapping[str, Mean], process: str) -> Mean | None:
    """The reflectivity into the lens, if that is known: the total grows with the grid's modes."""
    return means.get(f"{process}_aperture") or means.get(process)


@dataclass
class Result:
    """Of one case."""

    case: Case
    state: str  # "finished", "failed", "unfinished", "stale", "not needed" or "not possible"
    remark: str = ""
    processes: list[Process] = field(default_factory=list)  # those that scatter light back
    means: dict[str, Mean] = field(default_factory=dict)
    estimate: dict[str, float] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    reduced: str = ""  # "1D", "2D" or "slab", if the grid is one of those
    run: Path | None = None  # its directory, once it has been measured
    between: Any = None  # the times that were averaged, unless they were the run's own choice


def _measure(result: Result, name: str, steps: int | None, between: Any) -> None:
    """Of the run's first `steps`, or all of them."""
    run = open_run(result.case.folder / name)
    history, waves = history_and_waves(run)
    result.processes = processes_of(waves.backward)
    history = history.isel(time=slice(steps))
    times = history["time"].values
    end = times[-1] if steps and len(times) else math.inf
    result.warnings += [each["message"] for each in run.warnings if each["time"] <= end]
    result.settings = settings_of(run)
    result.reduced = reduction_of(run)
    window = window_of(between, history)
    between = window if steps else between
    result.run = run.directory
    result.between = between
    for column in SHARES:
        found = mean_share(history, watts(history, column), window)
        result.means[column] = Mean(found.value, found.error)
    for process in result.processes:
        with warnings.catch_warnings(record=True):
            warnings.simplefilter("ignore", ModelWarning)
            found = run.reflectivity(process.name, between=between)
            result.means[process.name] = Mean(found.value, found.error)
            if found._is_doubtful:
                result.warnings.append(
                    f"The {process.title} power has few independent samples, so its error is "
                    "rough and it may not have settled. Run for longer, or use more seeds."
                )
            try:
                found = run.reflectivity(process.name, between=between, aperture=True)
                result.means[f"{process.name}_aperture"] = Mean(found.value, found.error)
            except Error as error:
                result.warnings.append(f"There is no reflectivity into the lens. {error}")


def result_of(case: Case, between: Any, with_stale: bool) -> Result:
    """A case that cannot be read counts as failed."""
    try:
        if (outcome := read_record(case.folder, "outcome")) is None:
            if refusal := case.refusal():
                return Result(case, "not possible", refusal)
            failure = case.failure()
            return Result(case, "failed", failure) if failure else Result(case, "unfinished")
        if outcome["request"] != case.request:
            return Result(case, "stale", "It was run with other settings.")
        if not with_stale and (cause := why_stale(outcome)):
            return Result(case, "stale", cause)
        if outcome["run"] is None:
            return Result(case, "not needed")
        result = Result(case, "finished", estimate=outcome["estimate"])
        _measure(result, outcome["run"], outcome.get("steps"), between)
    except Error as error:
        return Result(case, "failed", str(error))
    return result


def combined(means: Sequence[Mean]) -> Mean:
    """Over seeds. Their scatter holds the error from both the speckle and the bursts, but a few
    seeds may agree by chance, so it is never less than the error from the bursts alone."""
    values = [mean.value for mean in means]
    within = math.hypot(*(mean.error for mean in means)) / len(means)
    if len(means) == 1:
        return Mean(values[0], within)
    between = statistics.stdev(values) / math.sqrt(len(means))
    return Mean(statistics.fmean(values), max(between, within))


class Row:
    """The results of one point and refinement."""

    def __init__(self, results: list[Result]) -> None:
        self.results = results
        self.point = results[0].case.point
        self.refinement = results[0].case.refinement
        self.finished = [each for each in self.results if each.state == "finished"]
        self.means = {
            name: combined([each.means[name] for each in self.finished if name in each.means])
            for name in {name for each in self.finished for name in each.means}
        }
        self.estimate = next((each.estimate for each in self.finished if each.estimate), {})
        self.reduced = next((each.reduced for each in self.finished), "")


def rows_of(results: Sequence[Result]) -> list[Row]:
    rows: dict[tuple[str, ...], list[Result]] = {}
    for each in results:
        rows.setdefault((*each.case.point.values(), each.case.refinement), []).append(each)
    return [Row(same) for same in rows.values() if any(e.state not in LEFT_OUT for e in same)]


def unit_of(name: str, rows: Sequence[Row]) -> str:
    """Of bare numbers that the deck passes on unchanged, to a setting whose unit is known."""
    pairs = [(float(row.point[name]), each.settings) for row in rows for each in row.finished]
    for key in pairs[0][1] if pairs else ():
        if (unit := _UNITS.get(key.rpartition(".")[2])) and all(s.get(key) == v for v, s in pairs):
            return unit
    return ""


def _crossing(places: Sequence[float], values: Sequence[float], level: float) -> float:
    """Below threshold it is the logarithm of a reflectivity that is nearly linear."""
    logarithms = [math.log(max(value, 1e-300) / level) for value in values]
    for (a, low), (b, high) in pairwise(zip(places, logarithms, strict=True)):
        if (low < 0) != (high < 0):
            return min(a + (b - a) * low / (low - high), b)
    return math.nan


def threshold(places: Sequence[float], means: Sequence[Mean], level: float) -> tuple[float, ...]:
    """Where the reflectivity first crosses `level` along rising `places`; then the least and the
    most that one standard error makes that. NaN where it does not cross."""
    curves = (
        [m.value * (1 + m.error / m.value) ** sign if m.value > 0 else 0 for m in means]
        for sign in (0, 1, -1)
    )
    best, *ends = (_crossing(places, curve, level) for curve in curves)
    return (best, *(ends if means and means[0].value < level else ends[::-1]))
