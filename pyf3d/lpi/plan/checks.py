"""What a problem is refused for, or warned of, while its plan is made."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pyf3d.driver.restart.settings import differing
from pyf3d.errors import InputError
from pyf3d.lpi.backends.cpu import fast_plane, slow_plane_advice
from pyf3d.lpi.backends.device import Device
from pyf3d.lpi.beams.aim import check_resolved, squeeze_of
from pyf3d.lpi.beams.description import Beam
from pyf3d.lpi.beams.profiles import BeamProfile
from pyf3d.lpi.crossing import limits
from pyf3d.lpi.crossing.bundles import Bundle
from pyf3d.lpi.crossing.meetings import mach_along_z
from pyf3d.lpi.plan import step_choice
from pyf3d.lpi.plan.choices import Plan
from pyf3d.lpi.plan.envelopes import saved_wavelengths
from pyf3d.lpi.plan.footprint import Load, footprint
from pyf3d.lpi.problem import LaserProblem
from pyf3d.parallel.decomposition import Decomposition
from pyf3d.parallel.memory import check_memory
from pyf3d.parallel.world import World

SLIGHT_TILT = 5.0  # degrees


def check_size(load: Load, parts: Decomposition, device: Device, allocated: bool = False) -> None:
    size = footprint(load, parts.box)
    device.check_room(parts.world, size.kernels)
    needed = size.setup + (size.tables if device.on_gpu else size.kernels)
    check_memory(parts.world, needed - allocated * size.tables, "Use fewer zones, or more nodes.")


def check_step(plan: Plan) -> None:
    grid, world, beams = plan.optics.grid, plan.medium.world, plan.problem.beams
    step_choice.check_carried(grid, plan.offsets(beams), plan.dt)
    if not fast_plane(grid):
        world.warn(slow_plane_advice(grid))
    densities = plan.medium.fields["ne"]
    reference = plan.optics.reference[plan.medium.box.slices[0]]
    contrast = np.maximum(densities.max((1, 2)) - reference, reference - densities.min((1, 2)))
    phase = world.maximum(contrast.max()) * math.pi * grid.spacing[2] / plan.optics.wavelength
    if phase > math.pi:
        world.warn(
            f"The density varies so much across a plane that one zone turns the laser's phase by "
            f"{phase:.3g} rad, so refraction is not resolved. Use at least "
            f"{math.ceil(grid.zones[2] * phase)} zones along z."
        )


def zone_needs(plan: Plan, beams: Sequence[Beam]) -> list[limits.Need]:
    """Collective. What these beams' tilts, and the beats between them, ask of the zones."""
    needs: list[limits.Need] = []
    if plan.problem.hydro:
        needs += limits.fluid_needs(plan.entrance, beams)
        needs += limits.channel_needs(plan.entrance, beams, mach_along_z(plan.medium))
    for pair, response in plan.pairs.items():
        needs += limits.crossing_needs(plan.entrance, beams, pair, response)
    return needs


def check_zones(plan: Plan, beams: Sequence[Beam], before: Sequence[Beam] = ()) -> None:
    """After a change from the beams `before`, only what is new is asked."""
    known = zone_needs(plan, before) if before else []
    needs = [need for need in zone_needs(plan, beams) if need not in known]
    otherwise = ""
    if plan.problem.hydro and not plan.problem.cbet and len(beams) > 1:
        otherwise = " Or leave out Hydro's damping, so that beams apart take an envelope each."
    limits.refuse_coarse(needs, plan.optics.grid, otherwise)


def check_choices(problem: LaserProblem, choices: Mapping[str, Any]) -> None:
    """The stored light has no meaning on other planes or envelopes."""
    pairs: dict[str, tuple[Any, Any]] = {
        "the number of zones along z": (len(choices["reference_density"]), problem.grid.zones[2]),
    }
    for name, lights in problem.draft.by_process().items():
        saved, title = saved_wavelengths(choices["wavelengths"], name), lights[0].process_title
        lights = list({light.colour: light for light in lights}.values())
        if saved and name not in problem.uncounted:
            pairs[f"the number of {title} waves"] = (len(saved), len(lights))
        for old, light in zip(saved, lights, strict=False):
            if not math.isnan(light.carrier.wavelength):
                pairs[f"the {light.title} wavelength"] = (old, light.carrier.wavelength)
    for name, (old, new) in pairs.items():
        if None not in (old, new) and differing({name: old}, {name: new}):
            raise InputError(
                f"In the checkpoint {name} is {old}, and in the deck {new}. A run cannot resume "
                'with that changed, whatever allow_changes says. Use restart="fresh" (--fresh).'
            )


def warn_of_old_envelope(problem: LaserProblem, choices: Mapping[str, Any], world: World) -> None:
    if "bundles" not in choices and any(math.hypot(*b.angle) > SLIGHT_TILT for b in problem.beams):
        world.warn(
            "This run was begun by pyf3d 0.1.0, so its tilted beams stay in one envelope along z. "
            "They are absorbed and scattered as if they went along z, and trade power only through "
            'the flow. For the right answer, use restart="fresh" (--fresh).'
        )


def check_beams(problem: LaserProblem, bundles: Sequence[Bundle], world: World) -> None:
    sines = {number: bundle.sines for bundle in bundles for number in bundle.beams}
    for number, beam in enumerate(problem.beams):
        check_resolved(
            beam, problem.grid, f"beams[{number}]", squeeze_of(sines[number], problem.grid)
        )
        if isinstance(beam.profile, BeamProfile) and (
            doubt := beam.profile._doubt(problem.grid, beam.wavelength)
        ):
            world.warn(doubt)
