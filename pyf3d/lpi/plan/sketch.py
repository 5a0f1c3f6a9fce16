"""A run's plan, made on a copy of its plasma with only a few zones across."""

import math

import numpy as np

from pyf3d.driver.grid import Grid
from pyf3d.errors import InputError
from pyf3d.lpi.beams.description import Beam
from pyf3d.lpi.beams.entrance import Entrance
from pyf3d.lpi.beams.pattern import Facts, Pattern
from pyf3d.lpi.beams.profiles import PhasePlate
from pyf3d.lpi.dimensions import effective_area
from pyf3d.lpi.optics import INTENSITY_SCALE, Optics
from pyf3d.lpi.plan.checks import check_beams
from pyf3d.lpi.plan.choices import Plan, choose_plan
from pyf3d.lpi.problem import LaserProblem
from pyf3d.parallel.box import Box
from pyf3d.parallel.vectors import vector_variant
from pyf3d.parallel.world import MPI, World
from pyf3d.plasma.constants import CM2_PER_UM2
from pyf3d.plasma.medium import Medium

SKETCH_ZONES = 1 << 18
SMALL_PLANE = 1 << 16  # zones, on which a beam's pattern is really made
MOST_AXIS = 1 << 22  # zones


class _UnlitEntrance(Entrance):
    """On a large plane, it knows the beams by the statistics of their patterns."""

    def _pattern(self, beam: Beam, number: int) -> Pattern:
        grid = self.optics.grid
        if self.patch.zones <= SMALL_PLANE:
            return super()._pattern(beam, number)
        area = effective_area(beam, grid)
        speckled = isinstance(beam.profile, PhasePlate)
        patterns = 1 if beam.polarisation_smoothing is False else 2
        facts = Facts(
            watts_per_intensity=(area or math.prod(grid.size[:2])) * CM2_PER_UM2,
            own_intensity=INTENSITY_SCALE,
            brightness=1 + 1 / patterns if speckled else 1,
            digest=[],
            aperture={"f_number": beam.profile.f_number if speckled else None},
        )
        return Pattern(np.empty(0), facts)


def _coarse(grid: Grid) -> Grid:
    """Odd counts keep the axis on a zone, and the outermost zones inside the real ones."""
    nx, ny, nz = grid.zones
    room = SKETCH_ZONES // nz
    side = max(1, room if 1 in (nx, ny) else math.isqrt(room))
    side -= 1 - side % 2
    return Grid(grid.size, (min(nx, side), min(ny, side), nz))


def sketch(problem: LaserProblem) -> Plan:
    """Not collective. Its medium is the coarse one, and its optics are of the real grid."""
    world = World(MPI.COMM_SELF)
    if max(problem.grid.zones) > MOST_AXIS:
        raise InputError(f"A forecast takes at most {MOST_AXIS:,} zones along an axis.")
    check_beams(problem, problem.bundles, world)

    def make_entrance(optics: Optics) -> Entrance:
        seeds = problem.draft.seed_polarisations
        lines = problem.coupled_lines(problem.bundles)
        return _UnlitEntrance(problem.beams, optics, 0, world, None, seeds, problem.bundles, lines)

    grid, variant = _coarse(problem.grid), vector_variant(world)
    medium = Medium(problem.plasma, grid, problem.wavelength, Box.whole(grid.shape), world, variant)
    return choose_plan(problem, medium, {}, make_entrance)


def guesses(plan: Plan) -> list[str]:
    """Notes on what the sketch has had to guess."""
    problem = plan.problem
    unknown = any(effective_area(beam, problem.grid) is None for beam in problem.beams)
    unlit = plan.entrance.patch.zones > SMALL_PLANE
    if not (unknown and unlit and plan.table.waves) or problem.planes_per_step:
        return []
    intensity = plan.entrance.typical_intensity(problem.beams)
    return [
        f"A beam from a file or a function is taken as smooth, at {intensity:.2g} W/cm^2, so "
        "the run may choose another planes_per_step."
    ]
