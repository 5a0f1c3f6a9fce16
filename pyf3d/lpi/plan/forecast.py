"""The layout, memory, messages and work of a run of any size, from one process.

The run's automatic choices are made by its own code, on a plasma that keeps every plane but has
only a few zones across. Nothing of the size of a large plane is allocated.
"""

import math
import time
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from pyf3d.driver.forecast import Forecast, PlannedJob
from pyf3d.driver.grid import Grid
from pyf3d.driver.package import Resources
from pyf3d.errors import ModelWarning
from pyf3d.lpi.backends.cpu import fast_plane, slow_plane_advice
from pyf3d.lpi.beams.description import Beam
from pyf3d.lpi.plan.choices import Plan, choose_layout
from pyf3d.lpi.plan.footprint import Footprint, Load, footprint
from pyf3d.lpi.plan.sketch import guesses, sketch
from pyf3d.lpi.problem import LaserProblem
from pyf3d.lpi.processes import Scatter
from pyf3d.lpi.solver import LightSolver
from pyf3d.lpi.waves.arrays import Form
from pyf3d.lpi.waves.moving import LONGEST_MOVE, steps_between
from pyf3d.lpi.waves.ring import positions
from pyf3d.native import core
from pyf3d.parallel.box import Box
from pyf3d.parallel.layout import Layout, Ranks, even_layout
from pyf3d.placement.pattern import ALL_TO_ALLS, Pattern, Phase, batch_planes, round_trips
from pyf3d.plasma.planes import HALO
from pyf3d.plasma.sampling import varying_axes

TRIAL_ZONES, TRIAL_PLANE = 1 << 18, 1 << 14
TRIAL_STEPS = 8  # at least
SLOW_LENGTH = 112  # of a trial's plane: it stands for any with a prime factor of 7 or more


def _ring_slots(plan: Plan, layout: Layout) -> np.ndarray:
    """How many planes of light each slab holds."""
    starts, total = -(-np.array(layout.edges[0]) // plan.block_planes), 0
    for light in plan.table.lights:
        places = positions(plan.optics, light.carrier, plan.block_planes)
        places[-1] += 1
        met = np.minimum(starts, len(places) - 1)
        total += abs(np.diff(places[met] if light.carrier.forward else places[::-1][met]))
    return np.asarray(total)


def _fullest(layout: Layout, load: Load, slots: np.ndarray) -> tuple[Box, Footprint]:
    """The first slab also has the entrance, but another may have more planes or slower light."""
    edges = layout.edges[0]
    ny, nx = (int(np.diff(each).max()) for each in layout.edges[1:])
    sizes = []
    for slab in {0, int(slots.argmax()), int(np.diff(edges).argmax())}:
        box = Box((edges[slab], 0, 0), (edges[slab + 1], ny, nx))
        own = replace(load, ring_slots=int(slots[slab]) + len(load.table.lights))
        sizes.append((box, footprint(own, box)))
    return max(sizes, key=lambda pair: pair[1].kernels + pair[1].setup)


def _checkpoint(load: Load, slots: int) -> float:
    """`slots` is of all the rings together."""
    nx, ny, nz = load.problem.grid.zones
    rows = 2 * nz * len(load.evolving)  # each with its rounding
    rows += nz * ("ne" in load.evolving)  # its last change
    rows += 2 * slots * load.polarisations
    for array in load.arrays:
        if array.form is Form.VOLUME:
            rows += (array.planes[1] - array.planes[0] if array.planes else nz) * array.rows
    return 4.0 * nx * ny * rows


def _pattern(problem: LaserProblem, plan: Plan, ranks: Ranks, box: Box, load: Load) -> Pattern:
    """The light's messages, and the halos of the plasma waves and of the flow."""
    light = Pattern.step(
        ranks,
        problem.grid.zones,
        forward=plan.table.forward_count,
        backward=len(plan.table.lights) - plan.table.forward_count,
        polarisations=load.polarisations,
        planes_per_step=load.block_planes,
        threads=load.threads,
    )
    phases, hydro, period = list(light.phases), problem.hydro, plan.slow_steps or 1
    if plan.table.halves_zones:
        phases += [
            each
            for each in light.phases
            if each.name.startswith("forward") and each.among in ALL_TO_ALLS
        ]
    for axis, letter in enumerate("xyz"):
        face, moves = box.size // box.shape[2 - axis], 0.0
        for response in plan.responses.values():
            rates = response.rates
            moving = [(rates.crossing, float(response.poles))]  # and its pairs of rows
            moving += [(response.phase_crossing, 0.5)] if response.wave.trapping else []
            for crossing, pairs in moving:
                if crossed := crossing[axis] * plan.dt:
                    interval = steps_between(crossed, rates.damping * plan.dt, plan.slow_steps)
                    moves += pairs * math.ceil(crossed * interval / LONGEST_MOVE) / interval
        for way in (f"+{letter}", f"-{letter}"):
            if moves:
                phases.append(Phase("plasma waves: halos", way, 8 * HALO * face, repeats=moves))
            if hydro:
                size = 4 * core.FLOW_HALO * face * (2 * len(load.evolving) + 1)
                phases.append(Phase("flow: halos", way, size, repeats=1 / period))
    if hydro and hydro.damping != 0:
        planes, zones = 3 * box.shape[0], math.prod(problem.grid.zones[:2])
        batches = math.ceil(planes / batch_planes(zones, ranks[0] * ranks[1], load.threads))
        phases += round_trips("Landau damping", ranks, 12 * box.size / batches, batches / period)
    return Pattern(ranks, phases)


def _trial_problem(problem: LaserProblem, plan: Plan, load: Load) -> LaserProblem:
    """The same physics and zones, in a small box that has the axis's plasma squeezed into it."""
    grid, block = problem.grid, plan.block_planes
    side = TRIAL_PLANE if 1 in grid.zones[:2] else math.isqrt(TRIAL_PLANE)
    nx, ny = (n if n <= side else side if fast_plane(grid) else SLOW_LENGTH for n in grid.zones[:2])
    nz = min(grid.zones[2], max(2, TRIAL_ZONES // (nx * ny * block)) * block)
    size = tuple(n * step for n, step in zip((nx, ny, nz), grid.spacing, strict=True))
    line, squeeze = plan.medium.axis(), grid.zones[2] / nz

    def profile(name: str) -> Any:
        def along(x: Any, y: Any, z: Any) -> Any:
            values = np.interp(z * squeeze, grid.z, getattr(line, name))
            varies = name == "ne" and any(map(any, load.varying.values()))
            return values * (1 - 1e-4 * np.cos(x + y) ** 2) if varies else values

        return along

    given = problem.plasma
    flow = (0, 0, profile("uz"))
    ions = [replace(ion, given_share=None, given_charge=None) for ion in given.ions]
    plasma = replace(
        given, ne=profile("ne"), Te=profile("Te"), Ti=profile("Ti"), ions=ions, flow=flow
    )
    second = (0.0, 0.0) if load.polarisations > 1 else False
    beams = [
        Beam(
            problem.wavelength,
            1e12,
            angle=np.degrees(np.arcsin(each.sines)),
            polarisation_smoothing=second,
        )
        for each in problem.bundles
    ]
    physics = [
        replace(each, seed=0) if isinstance(each, Scatter) else each for each in problem.processes
    ]
    return LaserProblem(Grid(size, (nx, ny, nz)), plasma, beams, physics, block, "cpu")


def _seconds_per_zone(problem: LaserProblem, plan: Plan, load: Load) -> float:
    """Of this processor, in a step of the trial, with its share of the plasma's slow step."""
    trial = _trial_problem(problem, plan, load)
    grid = trial.grid
    squeezed = grid.z * problem.grid.zones[2] / grid.zones[2]
    reference = np.interp(squeezed, problem.grid.z, plan.optics.reference)
    choices = plan.choices() | {"reference_density": reference, "seed_lenses": {}}
    choices["bundles"] = [[[i], each.sines, False] for i, each in enumerate(problem.bundles)]
    period = plan.slow_steps or 1
    steps = math.ceil(TRIAL_STEPS / period) * period
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ModelWarning)
        solver = LightSolver(trial, Resources(plan.medium.world, None, 1, 0), choices)
        solver.advance(2, math.inf)  # the first steps touch the memory
        began = time.thread_time()
        solver.advance(steps, math.inf)
        return (time.thread_time() - began) / (steps * solver.zones)


def forecast(problem: LaserProblem, job: PlannedJob) -> Forecast:
    """Not collective."""
    grid, plan = problem.grid, sketch(problem)
    block = plan.block_planes
    notes = guesses(plan)
    on_gpu = problem.device != "cpu"
    ranks = choose_layout(problem, job.ranks, job.layout, job.ranks_per_node, block)
    slab, layout = ranks[0] * ranks[1], even_layout(grid.shape, ranks, block)
    spans = job.ranks > job.ranks_per_node and job.ranks_per_node % slab > 0
    varying = varying_axes(problem.plasma, grid, problem.wavelength, plan.medium.world)
    load = Load(problem, plan.table, plan.entrance.polarisations, block, varying, job.threads)
    load = replace(load, overlapped=spans, poles=plan.poles)
    slots = _ring_slots(plan, layout)
    box, size = _fullest(layout, load, slots)
    memory = size.parts
    if on_gpu:
        memory = {"coefficients": size.tables, "the rest": size.setup}
        notes.append("The time on a GPU is not predicted.")
    elif not fast_plane(grid):
        notes.append(slow_plane_advice(grid))
    if problem.conduction and job.ranks > 1:
        notes.append("Conduction's messages depend on its iterations, and are left out.")
    work = None
    if job.timed and not on_gpu:
        # Threads share out a rank's blocks.
        own = math.ceil(box.shape[0] / block)
        work = _seconds_per_zone(problem, plan, load) * box.size
        work *= math.ceil(own / job.threads) / own
    choices = {"planes a step": block, "scattered waves": len(plan.table.scattered)}
    choices["polarisations"] = load.polarisations
    if plan.slow_steps:
        choices["steps to one of the plasma"] = plan.slow_steps
    return Forecast(
        zones=grid.zones,
        share=box.shape[::-1],
        pattern=_pattern(problem, plan, ranks, box, load),
        dt=plan.dt,
        time_unit="ps",
        choices=choices,
        memory={name: float(part) for name, part in memory.items() if part},
        device_memory=size.kernels * on_gpu,
        reading=4 * box.size if on_gpu else size.reading,
        checkpoint=_checkpoint(load, int(slots.sum())),
        work=work,
        notes=notes,
    )
