"""The layout, memory, messages and work of a mixing run of any size, from one process."""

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
from pyf3d.mixing import initial
from pyf3d.mixing.compact import DERIVATIVE, ROUGHNESS, choose_method
from pyf3d.mixing.fields import COMPONENTS
from pyf3d.mixing.fluid import ARRAYS, STEP_RESIDUE, projection_passes
from pyf3d.mixing.interface import Interface
from pyf3d.mixing.settings import Settings
from pyf3d.mixing.solver import MixingSolver
from pyf3d.parallel.box import Box
from pyf3d.parallel.layout import Ranks, choose_ranks, even_layout
from pyf3d.parallel.world import MPI, World
from pyf3d.placement.pattern import Pattern, Phase

STORED_ARRAYS = 13  # as fields.py lists them
SAMPLED_ZONES = (32, 32, 256)  # at most, at which a function's density is looked at
TRIAL_ZONES, TRIAL_STEPS = 1 << 18, 2
WAVE_ZONES = 16  # at least, in the trial's one wave of density


def _density_ratio(grid: Grid, given: Any, alone: World) -> float:
    if isinstance(given, Interface):
        density = np.array([given.below, given.above])
    else:
        coarse = Grid(grid.size, tuple(map(min, grid.zones, SAMPLED_ZONES)))
        density = initial.sample(given, "density", coarse, Box.whole(coarse.shape), 0)
    initial.check_density(alone, density)
    return float(density.max() / density.min())


def _line_phases(
    letter: str, method: str, ranks: int, lines: int, length: int, settings: Settings, solves: int
) -> list[Phase]:
    """Those of `Fluid.step` along one axis, where a rank has `lines` of `length` zones."""
    rates = 3 + 3 * bool(settings.viscosity)
    derivatives = 2 * (1 + bool(settings.diffusivity) + rates) + 2 * solves
    filters = 5 * bool(settings.filter)
    title = f"derivatives along {letter}"
    if method == "transpose":
        size = 8 * lines * length / ranks
        return [Phase(f"{title}: transposes", letter, size, repeats=2 * (derivatives + filters))]
    halos = [
        Phase(f"{name} along {letter}: halos", way + letter, 8 * lines * reach, repeats=count)
        for name, reach, count in (
            ("derivatives", len(DERIVATIVE.stencil), derivatives),
            ("filters", len(ROUGHNESS.stencil), filters),
        )
        for way in "+-"
        if count
    ]
    edges = Phase(f"{title}: overlap planes", letter, 8 * 4 * lines, repeats=derivatives + filters)
    return [*halos, edges]


def _poisson_phases(ranks: Ranks, zones: int, solves: int) -> list[Phase]:
    """A rank's `zones` go to rows, to columns and to lines along z, and back. Half as many
    complex modes are as large."""
    stages = (("rows", "x", ranks[0]), ("slab", "slab", ranks[0] * ranks[1]), ("z", "z", ranks[2]))
    return [
        Phase(f"pressure: {name}", among, 8 * zones / count, repeats=2 * solves)
        for name, among, count in stages
    ]


def _seconds_per_zone(grid: Grid, settings: Settings, ratio: float, alone: World) -> float:
    """Of this processor, in a small box with the same zones, settings and ratio of densities."""
    zones = list(grid.zones)
    while math.prod(zones) > TRIAL_ZONES:
        longest = zones.index(max(zones))
        zones[longest] = 2 ** ((zones[longest] - 1).bit_length() - 1)  # the next power down
    axis = zones.index(max(zones))
    zones[axis] = max(zones[axis], WAVE_ZONES)
    size = tuple(n * step for n, step in zip(zones, grid.spacing, strict=True))

    def density(*place: Any) -> Any:
        return 1 + (ratio - 1) * np.sin(math.pi * place[axis] / size[axis]) ** 2

    small = Grid(size, tuple(zones))
    at_rest = dict.fromkeys(COMPONENTS, 0.0)
    settings = replace(settings, dt="auto")
    with warnings.catch_warnings(action="ignore", category=ModelWarning):
        solver = MixingSolver(
            small, density, at_rest, settings, "auto", Resources(alone, None, 1, 0)
        )
        solver.advance(1, math.inf)  # the first step touches the memory
        began = time.thread_time()
        solver.advance(TRIAL_STEPS, math.inf)
        return (time.thread_time() - began) / (TRIAL_STEPS * solver.zones)


def forecast(
    grid: Grid, density: Any, settings: Settings, asked_method: str, job: PlannedJob
) -> Forecast:
    """Not collective."""
    alone = World(MPI.COMM_SELF)
    ranks = choose_ranks(grid.shape, job.ranks, grid.zones[2], job.layout, job.ranks_per_node)
    layout = even_layout(grid.shape, ranks)
    ratio = _density_ratio(grid, density, alone)
    box = tuple(int(np.diff(edges).max()) for edges in layout.edges[::-1])
    zones = math.prod(box)
    solves = 2 * projection_passes(ratio, STEP_RESIDUE)[0]
    choices: dict[str, int | str] = {"solves for the pressure": solves}
    phases = []
    for axis, (letter, count, length) in enumerate(zip("xyz", ranks, box, strict=True)):
        if count > 1:
            method = choose_method(layout, 2 - axis, asked_method)
            choices[f"method along {letter}"] = method
            phases += _line_phases(letter, method, count, zones // length, length, settings, solves)
    fixed = None if isinstance(settings.dt, str) else settings.dt
    work = (
        _seconds_per_zone(grid, settings, ratio, alone) * zones / job.threads if job.timed else None
    )
    return Forecast(
        zones=grid.zones,
        share=box,
        pattern=Pattern(ranks, [*phases, *_poisson_phases(ranks, zones, solves)]),
        dt=fixed,
        time_unit="",
        choices=choices,
        memory={"the fluid, and the room for a step": 8.0 * ARRAYS * zones},
        device_memory=0,
        reading=8 * zones,
        checkpoint=8.0 * STORED_ARRAYS * math.prod(grid.zones),
        work=work,
        notes=[] if fixed else ["The step follows the flow, so the number of steps is not known."],
    )
