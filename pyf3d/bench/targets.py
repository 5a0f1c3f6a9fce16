"""The speeds that pyf3d is held to. Each row is measured afresh, beside its yardstick.

Light would take minutes to fill the larger boxes. So those rows time the first steps of both
contenders: the classical step does the same arithmetic in dark zones.
"""

import gc
import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from pyf3d.bench import decks, fftw, job, kernels
from pyf3d.bench.table import Row, Table
from pyf3d.bench.trial import Trial, Zones
from pyf3d.errors import RunError
from pyf3d.lpi.processes import SBS
from pyf3d.wording import shape_in_words

SAME_ANSWER = 0.05
SEED = 1e-4  # of the laser's power: far above the noise, so that the answer is not a random one
SLICES = 20  # turns that the long and the classical step take on their way


@dataclass(frozen=True)
class Result:
    """`figures` are what `value` is formed from, and `basis` is a sentence with places for them."""

    name: str
    value: float
    bound: float
    at_most: bool
    basis: str
    figures: dict[str, float] = field(default_factory=dict)
    sound: bool = True  # whether the comparison itself holds

    @property
    def met(self) -> bool:
        within = self.value <= self.bound if self.at_most else self.value >= self.bound
        return within and self.sound


def _need_fftw() -> None:
    if not fftw.library():
        raise RunError(fftw.MISSING)


def _against_fftw(trial: Trial, raman: bool, bound: float) -> Iterator[Result]:
    _need_fftw()
    zones, waves = trial.sizes.standard, 2 + raman
    sim = decks.speckled(zones, "x, y, z", raman, threads=1)
    ours = decks.stepping(trial, sim, 2 * trial.sizes.steps)
    ns = trial.medians({"ns": ours, "pyfftw_ns": fftw.bare_passes(trial, zones, waves)})
    name = f"{kernels.TITLES[raman]} step over {waves} pyFFTW passes"
    basis = "{ns:.2f} against {pyfftw_ns:.2f} ns a zone"
    yield Result(name, ns["ns"] / ns["pyfftw_ns"], bound, True, basis, ns)


def _diffraction(trial: Trial) -> Iterator[Result]:
    _need_fftw()
    for nx, ny in trial.sizes.planes:
        zones = (nx, ny, math.prod(trial.sizes.standard) // (nx * ny))
        ours = kernels.diffracting(trial, zones, trial.variant)
        ns = trial.medians({"ns": ours, "pyfftw_ns": fftw.bare_passes(trial, zones)})
        name = f"diffraction's speed-up on pyFFTW, {nx} x {ny}"
        basis = "{ns:.2f} against {pyfftw_ns:.2f} ns a zone"
        yield Result(name, ns["pyfftw_ns"] / ns["ns"], 1.8, False, basis, ns)


def _step_until(sim: Any, time: float) -> None:
    sim.step(max(0, round((time - sim.time) / sim.dt)))


def _long_step(trial: Trial) -> Iterator[Result]:
    zones, until = trial.sizes.amplifier, trial.sizes.amplified_until
    amplifier = partial(decks.standard, zones, [SBS(seed=SEED)], threads=1)
    amplifier().step(1)  # neither contender pays for the imports or the kinetic tables
    sims = [amplifier(planes_per_step="auto"), amplifier(planes_per_step=1)]
    turns = [
        [trial.seconds(partial(_step_until, sim, time)) for sim in sims]
        for time in np.linspace(0, until, SLICES + 1)[1:]
    ]
    long, classical = np.sum(turns, axis=0).tolist()
    answer, reference = (float(decks.late_reflectivity(sim, until).mean()) for sim in sims)
    figures = {
        "planes_per_step": sims[0].planes_per_step,
        "seconds": long,
        "classical_seconds": classical,
        "reflectivity": answer,
        "classical_reflectivity": reference,
        "difference": answer / reference - 1,
    }
    basis = (
        f"{shape_in_words(zones)} zones to {until:g} ps; {{planes_per_step}} planes a step take "
        "{seconds:.2f} s and reflect {reflectivity:.4g}; the classical step takes "
        "{classical_seconds:.2f} s and reflects {classical_reflectivity:.4g}; they differ by "
        f"{{difference:+.1%}}, and may by {SAME_ANSWER:.0%}"
    )
    same = abs(figures["difference"]) <= SAME_ANSWER
    yield Result("long step's speed-up", classical / long, 10, False, basis, figures, same)


def _whole_run(trial: Trial, which: str, process: str) -> Iterator[Result]:
    """With default settings, set-up included. It has no bound, since it is a time and no ratio."""
    zones, until = getattr(trial.sizes, which), trial.sizes.amplified_until
    sim = getattr(decks, which)(zones, threads=1)
    seconds = trial.seconds(lambda: sim.run(until))
    figures = {
        "seconds": seconds,
        "planes_per_step": sim.planes_per_step,
        "reflectivity": float(decks.late_reflectivity(sim, until, process).mean()),
    }
    basis = (
        f"{shape_in_words(zones)} zones to {until:g} ps take {{seconds:.1f}} s at "
        "{planes_per_step} planes a step, and reflect {reflectivity:.3g}"
    )
    cost = 1e9 * seconds / until / math.prod(zones)
    yield Result(f"the {which} run, in ns a zone and a ps", cost, math.inf, True, basis, figures)


def _two_cores(trial: Trial, ranks: int, threads: int) -> Iterator[Result]:
    if trial.cores < 2:
        raise RunError("It needs two cores.")
    zones = trial.sizes.standard
    ns = job.OneCore(trial, zones).against(zones, ranks, threads, apart=True)
    name = f"speed-up on two {'ranks' if ranks > 1 else 'threads'}"
    basis = (
        "{ns:.2f} against {one_core_ns:.2f} ns a zone of wall time; two unconnected halves of the "
        "box, run at once, take {apart_ns:.2f}"
    )
    yield Result(name, ns["one_core_ns"] / ns["ns"], 1.8, False, basis, ns)


def _other_grid(trial: Trial, which: str, bound: float) -> Iterator[Result]:
    sizes = trial.sizes
    other: Zones = getattr(sizes, which)
    grids = {"ns": other, "standard_ns": sizes.standard}
    turns = {}
    for key, zones in grids.items():
        steps = sizes.steps * max(1, math.prod(sizes.standard) // math.prod(zones))
        sim = decks.standard(zones, decks.scatter(raman=False), threads=1)
        turns[key] = decks.stepping(trial, sim, steps)
    ns = trial.medians(turns, rounds=2 if math.prod(other) > math.prod(sizes.standard) else 3)
    name = f"time a zone on {shape_in_words(other)}, relative"
    basis = "{ns:.2f} against {standard_ns:.2f} ns a zone"
    yield Result(name, ns["ns"] / ns["standard_ns"], bound, True, basis, ns)


def _set_up(trial: Trial) -> Iterator[Result]:
    times = []
    for _ in range(min(3, trial.sizes.rounds)):
        with ExitStack() as stack:
            fresh = job.WaitingJob(stack, trial.sizes.standard, 1, 1, steps=1, mixed=True)
            times.append(fresh.set_up_cpu_time if trial.cpu_time else fresh.set_up_wall_time)
    basis = "SBS + SRS in three species that vary, from the start of Python to the first step"
    yield Result("set-up, in s", statistics.median(times), 2, True, basis)


ROWS: dict[str, Callable[[Trial], Iterator[Result]]] = {
    "sbs": partial(_against_fftw, raman=False, bound=1.0),
    "sbs-srs": partial(_against_fftw, raman=True, bound=1.1),
    "diffraction": _diffraction,
    "long-step": _long_step,
    "production": partial(_whole_run, which="production", process="sbs"),
    "ramp": partial(_whole_run, which="ramp", process="srs"),
    "threads": partial(_two_cores, ranks=1, threads=2),
    "ranks": partial(_two_cores, ranks=2, threads=1),
    "longer": partial(_other_grid, which="longer", bound=1.15),
    "wider": partial(_other_grid, which="wider", bound=1.6),
    "2d": partial(_other_grid, which="flat", bound=1.5),
    "set-up": _set_up,
}


def _row(key: str, result: Result, judged: bool) -> Row:
    is_bound = math.isfinite(result.bound)
    return {
        "row": key,
        "name": result.name,
        "value": result.value,
        "target": f"at {'most' if result.at_most else 'least'} {result.bound:g}"
        if is_bound
        else None,
        "bound": result.bound if is_bound else None,
        "at_most": result.at_most,
        "verdict": ("met" if result.met else "MISSED") if judged and is_bound else None,
        "figures": result.figures,
    }


def targets(trial: Trial, rows: Sequence[str] = ()) -> Table:
    """All the rows, unless some are named."""
    table = Table(
        f"Targets: one thread and {shape_in_words(trial.sizes.standard)} zones, unless stated"
    )
    for key in dict.fromkeys(rows or ROWS):
        try:
            for result in ROWS[key](trial):
                table.rows.append(_row(key, result, judged=not trial.quick))
                table.notes.append(f"{result.name}: {result.basis.format(**result.figures)}.")
        except RunError as error:
            table.notes.append(f"The row {key} was not measured. {error}")
        gc.collect()  # a run is held by cycles, and the next may need its memory
    return table
