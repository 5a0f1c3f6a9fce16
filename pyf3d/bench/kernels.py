"""Each kernel alone, and whole steps, on one thread and in each vector variant.

The scalar variant is the same C, built with one lane and the compiler's vectoriser off. On x86-64
it may use fused multiply-adds, so only the lanes differ. No deck can select it.
"""

import math
import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pyf3d.bench import decks, fftw, roofline
from pyf3d.bench.roofline import Roofline, Work
from pyf3d.bench.table import Row, Table
from pyf3d.bench.trial import Trial, Turn, Zones
from pyf3d.native import core
from pyf3d.parallel.box import Box
from pyf3d.parallel.vectors import aligned_zeros
from pyf3d.plasma.flow.description import Hydro
from pyf3d.plasma.heat.description import HeatConduction
from pyf3d.plasma.planes import pitch
from pyf3d.wording import shape_in_words

LONG_STEP = 8  # planes
TITLES = {False: "SBS", True: "SBS + SRS"}
SCALAR = "scalar"


def _random_planes(nx: int, ny: int, count: int) -> np.ndarray:
    planes = aligned_zeros((count, 2, pitch(Box.whole((count, ny, nx)))))
    planes[..., : nx * ny] = np.random.default_rng(0).standard_normal((2, nx * ny))
    return planes


def diffracting(trial: Trial, zones: Zones, variant: str) -> Turn:
    """The kernel also forms its propagator, from a different k on every plane."""
    (nx, ny, nz), (dx, dy, dz) = zones, decks.SPACING
    kernel, k = core.Diffraction(variant, nx, ny, dx, dy), np.linspace(17.0, 16.7, nz)
    return trial.turn(partial(kernel.apply, _random_planes(nx, ny, nz), k, dz), math.prod(zones))


def moving(trial: Trial, zones: Zones, variant: str, axis: int) -> Turn:
    nx, ny, nz = zones
    wave = _random_planes(nx, ny, nz + 2 * core.MOVE_HALO)
    speed = np.tanh(_random_planes(nx, ny, nz)[:, 0])
    ramp = (0.1 * speed, np.arange(len(wave), dtype=np.intc), np.ones(nz, bool))
    move = partial(core.move_wave, variant, wave, speed, 0.1, None, ramp, nx, ny, axis, 1)
    return trial.turn(move, math.prod(zones))


def interacting(trial: Trial, solver: Any) -> Turn:
    """The local physics of a classical step. The solver is no use as a run afterwards."""
    kernel, tallies = solver.kernels.kernel, np.zeros((solver.medium.box.shape[0], core.TALLIES))

    def interact() -> None:
        kernel.begin_step(solver.step, solver.waves.laser.turns, tallies, None, None)
        kernel.interact(core.Mode.CLASSICAL, 0)

    return trial.turn(interact, solver.zones)


def _tap(trial: Trial, owner: Any, method: str) -> list[float]:
    """The seconds of each call of the method from now on."""
    seconds: list[float] = []
    call: Callable[..., Any] = getattr(owner, method)

    def timed(*arguments: Any) -> Any:
        start = trial.now()
        result = call(*arguments)
        seconds.append(trial.now() - start)
        return result

    setattr(owner, method, timed)
    return seconds


def _plasma_rows(trial: Trial, zones: Zones, roof: Roofline) -> tuple[list[Row], int]:
    """These are timed inside a real run, since their work depends on what the light has done.
    Also gives the light's steps to one of the plasma's."""
    physics = [*decks.scatter(raman=True), Hydro(), HeatConduction(flux_limit=0.06)]
    sim = decks.filled(decks.standard(zones, physics, threads=1))
    solver = sim._solver
    flow, interval = solver.flow, solver.evolution.interval
    costs: dict[str, tuple[Any, Work]] = {
        f"coefficient refresh, {solver.plan.table.daughter_of(response.wave).title}": (
            _tap(trial, response, "refresh"),
            roofline.refresh(solver, response),
        )
        for response in solver.plan.responses.values()
    }
    whole, conduction = _tap(trial, flow, "advance"), _tap(trial, flow._conduction, "change")
    sim.step(trial.sizes.rounds * interval)
    conducting = np.reshape(conduction, (len(whole), -1))  # a call may take several steps
    flowing = (whole - conducting.sum(axis=1)) / conducting.shape[1]
    costs["flow"] = flowing, roofline.flow(len(flow.evolving))
    costs["conduction"] = conduction, roofline.CONDUCTION
    return [
        {"name": name, **roof.beside(1e9 * statistics.median(seconds) / solver.zones, work)}
        for name, (seconds, work) in costs.items()
    ], interval


def _rows(
    trial: Trial, ours: dict[str, tuple[Turn, Work]], theirs: dict[str, Turn], roof: Roofline
) -> list[Row]:
    turns = {("ours", name): turn for name, (turn, _) in ours.items()}
    ns = trial.medians(turns | {("theirs", name): turn for name, turn in theirs.items()})
    return [
        {"name": name, **roof.beside(ns["ours", name], work), "pyfftw_ns": ns.get(("theirs", name))}
        for name, (_, work) in ours.items()
    ]


def _light_rows(trial: Trial, zones: Zones, roof: Roofline) -> list[Row]:
    ours = {
        "diffraction": (diffracting(trial, zones, trial.variant), roofline.diffraction(*zones[:2]))
    }
    for raman, title in TITLES.items():
        sim = decks.standard(zones, decks.scatter(raman), threads=1)
        sim.step(2)
        work = roofline.local_physics(sim._solver)
        ours[f"local physics, {title}"] = interacting(trial, sim._solver), work
    for axis, name in enumerate("xyz"):
        ours[f"wave move along {name}"] = moving(trial, zones, trial.variant, axis), roofline.MOVE
    theirs = {"diffraction": fftw.bare_passes(trial, zones)} if fftw.library() else {}
    return _rows(trial, ours, theirs, roof)


def kernels(trial: Trial, roof: Roofline) -> Table:
    zones, shorter = trial.sizes.standard, trial.sizes.shorter(4)
    light = _light_rows(trial, zones, roof)
    plasma, interval = _plasma_rows(trial, shorter, roof)
    note = (
        f"Each figure is for one call. The last {len(plasma)} are from a run on "
        f"{shape_in_words(shorter)} zones, which calls them once in {interval} steps of the light. "
        "Their flops are not counted, so their roofline is memory's alone."
    )
    return Table(f"Kernels: one thread, {shape_in_words(zones)} zones", light + plasma, [note])


def steps(trial: Trial, roof: Roofline) -> Table:
    zones, ours, theirs = trial.sizes.shorter(2), {}, {}
    for raman, planes in ((False, 1), (True, 1), (False, LONG_STEP)):
        name = f"{TITLES[raman]}, " + ("classical" if planes == 1 else f"{planes} planes a step")
        sim = decks.standard(zones, decks.scatter(raman), threads=1, planes_per_step=planes)
        ours[name] = decks.stepping(trial, decks.filled(sim)), roofline.step(sim._solver)
        if fftw.library():
            theirs[name] = fftw.bare_passes(trial, zones, waves=2 + raman)
    notes = [f"The long step covers {LONG_STEP} times the time of a classical one."]
    if theirs:
        notes.append("pyFFTW does only a bare forward-multiply-inverse pass for each light wave.")
    title = f"Whole steps: one thread, {shape_in_words(zones)} zones"
    return Table(title, _rows(trial, ours, theirs, roof), notes)


def variants() -> list[str]:
    """On x86-64 the scalar build has AVX2's instructions, so that only the lanes differ."""
    try:
        core.Diffraction(SCALAR, 1, 1, 1.0, 1.0)
    except ValueError:
        return list(core.variants())
    return [SCALAR, *core.variants()]


def run_in(variant: str, zones: Zones) -> Any:
    """The standard SBS run, whose steps use this variant. No deck can ask for the scalar one."""
    sim = decks.standard(zones, decks.scatter(raman=False), threads=1)
    sim._solver.waves.device.variant = variant
    sim._solver.refresh()
    return sim


def vectors(trial: Trial) -> Table:
    """Each vector variant against the same source built with one lane."""
    zones, names = trial.sizes.shorter(4), variants()
    sims = {variant: run_in(variant, zones) for variant in names}
    contests = {
        "SBS step, classical": lambda v: decks.stepping(trial, sims[v], trial.sizes.steps // 4),
        "diffraction": lambda v: diffracting(trial, zones, v),
        "local physics, SBS": lambda v: interacting(trial, sims[v]._solver),
        "wave move along z": lambda v: moving(trial, zones, v, axis=2),
    }
    table = Table(f"Vector against scalar code: one thread, {shape_in_words(zones)} zones")
    for name, contender in contests.items():
        ns = trial.medians({variant: contender(variant) for variant in names})
        for variant in names:
            speed_up = ns[SCALAR] / ns[variant] if SCALAR in ns else None
            row = {"name": name, "variant": variant, "ns": ns[variant], "speed_up": speed_up}
            table.rows.append(row)
    if SCALAR not in names:
        table.notes.append("There is no scalar build for this processor. On x86-64 it needs AVX2.")
    return table
