"""Makes a run's plan on its ranks, refusing a run that does not fit before it allocates."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from pyf3d.driver.package import Resources
from pyf3d.errors import InputError
from pyf3d.lpi.backends.cpu import Cpu
from pyf3d.lpi.backends.device import Device
from pyf3d.lpi.beams.entrance import Entrance
from pyf3d.lpi.crossing.limits import is_slanted
from pyf3d.lpi.optics import Optics
from pyf3d.lpi.plan import step_choice
from pyf3d.lpi.plan.balance import balanced_starts
from pyf3d.lpi.plan.checks import (
    check_beams,
    check_choices,
    check_size,
    check_step,
    check_zones,
    warn_of_old_envelope,
)
from pyf3d.lpi.plan.choices import Plan, bundles_of, choose_layout, choose_plan, make_responses
from pyf3d.lpi.plan.footprint import Load
from pyf3d.lpi.problem import LaserProblem
from pyf3d.lpi.waves.table import WaveTable
from pyf3d.parallel.decomposition import Decomposition
from pyf3d.parallel.layout import Layout, even_layout
from pyf3d.parallel.vectors import vector_variant
from pyf3d.parallel.world import World
from pyf3d.plasma.flow.solver import Flow
from pyf3d.plasma.medium import Medium
from pyf3d.plasma.sampling import varying_axes

THREADED_ZONES = 4096  # a rank with fewer zones than this runs faster on one thread


def _decompose(problem: LaserProblem, resources: Resources, block_planes: int) -> Decomposition:
    """A resumed deck may ask for another step than its checkpoint has. The slabs suit both."""
    grid, world = problem.grid, resources.world
    block_planes = math.lcm(block_planes, problem.planes_per_step or 1)
    blocks, per_node = -(-grid.zones[2] // block_planes), round(world.maximum(world.node.size))
    ranks = choose_layout(problem, world.size, resources.ranks, per_node, block_planes)
    layout = even_layout(grid.shape, ranks, block_planes)
    if resources.shares is not None and len(resources.shares) == blocks:
        starts = balanced_starts(np.array(resources.shares), ranks[2])
        along_z = (*(start * block_planes for start in starts), grid.zones[2])
        layout = Layout((along_z, layout.edges[1], layout.edges[2]))
    return Decomposition(world, layout)


def _device(problem: LaserProblem, world: World, threads: int) -> Device:
    if len(set(world.all_gather(problem.device))) > 1:
        raise InputError("The ranks ask for different devices. Give every rank the same one.")
    if problem.device == "cuda":
        from pyf3d.lpi.backends.cuda.gpu import Gpu

        return Gpu(problem.grid, world)
    return Cpu(problem.grid, world, threads)


def _let_evolve(plan: Plan) -> Flow | None:
    problem, medium = plan.problem, plan.medium
    was_uniform = medium.uniform
    flow = None
    if problem.hydro or problem.conduction:
        slanted = is_slanted(plan.entrance, problem.beams)
        flow = Flow(problem.hydro, problem.conduction, medium, slanted)
    if medium.uniform != was_uniform:
        for response in plan.responses.values():
            response.refresh()
    return flow


def make_plan(
    problem: LaserProblem, resources: Resources, saved: Mapping[str, Any]
) -> tuple[Plan, Device, Flow | None, Load]:
    """Collective. `saved` holds a checkpoint's choices, or nothing."""
    grid, world = problem.grid, resources.world
    if saved:
        check_choices(problem, saved)
        warn_of_old_envelope(problem, saved, world)
    bundles = bundles_of(problem, saved)
    check_beams(problem, bundles, world)
    fixed = saved.get("planes_per_step", problem.planes_per_step)
    parts = _decompose(problem, resources, fixed or 1)
    threads = 1 if math.prod(grid.zones) < THREADED_ZONES * world.size else resources.threads
    device = _device(problem, world, threads)
    variant = vector_variant(world)
    # Until the step is known, the checks of size take the one that needs least memory.
    leanest = fixed or (1 if len(problem.draft.waves) > 1 else step_choice.longest_block(grid))
    # And until it is known where the beams meet, they count as meeting nowhere.
    load = Load(problem, problem.draft.without_meetings(), 1, leanest, {}, threads)
    check_size(load, parts, device)
    load = replace(load, varying=varying_axes(problem.plasma, grid, problem.wavelength, world))
    check_size(load, parts, device)
    medium = Medium(problem.plasma, grid, problem.wavelength, parts.box, world, variant, threads)
    medium.use(parts)

    def make_entrance(optics: Optics) -> Entrance:
        nonlocal load
        seed, seeds = resources.random_seed, problem.draft.seed_polarisations
        lines = problem.coupled_lines(bundles)
        entrance = Entrance(problem.beams, optics, seed, world, medium.parts, seeds, bundles, lines)
        load = replace(load, polarisations=entrance.polarisations)
        return entrance

    def check_table(table: WaveTable) -> None:
        check_size(replace(load, table=table), medium.parts, device)

    plan = choose_plan(problem, medium, saved, make_entrance, check_table)
    load = replace(load, table=plan.table)
    # Slabs must end on block boundaries, which were not known until now.
    if (final := _decompose(problem, resources, plan.block_planes)).layout != parts.layout:
        poles = plan.poles
        plan.responses.clear()
        medium.use(final)
        plan.entrance = make_entrance(plan.entrance.optics)
        plan.responses = make_responses(
            plan.table, problem, medium, plan.optics, plan.entrance, poles
        )
    load = replace(load, block_planes=plan.block_planes, poles=plan.poles)
    check_size(load, final, device, allocated=True)
    check_step(plan)
    if not saved:
        check_zones(plan, problem.beams)
    return plan, device, _let_evolve(plan), load
