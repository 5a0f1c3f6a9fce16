"""The lines that open a laser-plasma run, and those that follow a change of its plan."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from pyf3d.lpi.beams.description import Beam
from pyf3d.lpi.plan.choices import Plan
from pyf3d.plasma.from_file.account import account_lines
from pyf3d.wording import counted

GIVES_BACK = "also gives power back to the laser, through the opposite ion wave"


def _envelopes(plan: Plan) -> list[str]:
    """Those of the laser, if it has several, and where they trade power."""
    table = plan.table
    if not table.pairs:
        return []
    dz = plan.optics.grid.spacing[2]
    lines = []
    for laser, bundle in zip(table.lasers, plan.entrance.bundles, strict=True):
        x, y = np.degrees(np.arcsin(bundle.sines))
        beams = ", ".join(f"beams[{number}]" for number in bundle.beams)
        lines.append(f"{laser.name:<8} at ({x:.4g}, {y:.4g}) degrees: {beams}")
    for (one, other), response in plan.pairs.items():
        first, stop = response.wave.planes or (0, plan.optics.grid.zones[2])
        names = f"{table.lasers[one].name} and {table.lasers[other].name}"
        where = f"from z = {first * dz:.4g} to {stop * dz:.4g} um"
        often = ", twice in each zone" if response.wave.length < 1 else ""
        lines.append(f"CBET     {names}, {where}{often}")
    return lines


def input_files(plan: Plan) -> Iterator[tuple[str, str]]:
    """What became of their variables: rows of text, with a title on the first of each file."""
    accounts = {"plasma": plan.medium.account, "pulse": plan.entrance.pulse_files.account}
    for title, account in accounts.items():
        for text in account_lines(account):
            yield title if text.startswith("from ") else "", text


def outline(plan: Plan, beams: Sequence[Beam], device: str, flow_notes: list[str]) -> list[str]:
    grid, parts, entrance = plan.optics.grid, plan.medium.parts, plan.entrance
    zones, size = (" x ".join(f"{n:g}" for n in values) for values in (grid.zones, grid.size))
    ranks = counted(parts.world.size, "rank")
    if not parts.whole_planes:
        ranks += f" as {parts.counts[::-1]}"
    planes = plan.block_planes
    kind = "the classical step" if planes == 1 else f"a long step of {planes} planes"
    laser = [f"{plan.optics.wavelength * 1e3:.6g} nm", f"{entrance.power(beams):.3g} W"]
    if len(beams) > 1:
        laser.append(f"{len(beams)} beams")
    if entrance.polarisations > 1:
        laser.append("two polarisations")
    lines = [
        f"grid     {zones} zones in {size} um; {ranks}, {device}",
        f"step     {plan.dt:.4g} ps, {kind}",
        f"laser    {', '.join(laser)}",
    ]
    lines += _envelopes(plan)
    for each in {each.made.name: each for each in plan.table.scatterings}.values():
        gain = plan.gains[each.wave.name].in_lens * sum(entrance.mean_intensities(beams))
        about = f"the peak linear gain is {gain:.3g}"
        if each.is_anti_stokes:
            about = f"off the wave of {plan.table.daughter_of(each.wave).title}"
        elif each.pump not in plan.table.lasers:
            about = f"pumped by {each.pump.title}"
        light = each.made
        if light.lens is None:
            about = "in the direction of its seed"
        elif plan.table.pairs:
            about = f"along {plan.table.lasers[light.lens].name}; {about}"
        lines.append(f"{light.title:<8} {light.carrier.wavelength * 1e3:.7g} nm; {about}")
    if plan.table.has_opposite_waves:
        lines.append(f"{'SBS':<8} {GIVES_BACK}")
    if plan.slow_steps:
        lines.append(f"plasma   follows the light every {plan.slow_steps * plan.dt:.3g} ps")
    lines += [f"{title:<8} {text}" for title, text in input_files(plan)]
    return lines + flow_notes + entrance.notes


def pulses(beams: Sequence[Beam], until: float) -> list[str]:
    """How long each pulse that is a table lasts, beside the run, which lasts `until` ps."""
    run = f"the run goes to {until:.4g} ps" if math.isfinite(until) else "the run has no set end"
    return [
        f"pulse    of beams[{number}] is given from {beam.pulse[0][0]:.4g} to "
        f"{beam.pulse[-1][0]:.4g} ps; {run}"
        for number, beam in enumerate(beams)
        if isinstance(beam.pulse, tuple)
    ]


def revisions(old: Plan, new: Plan, time: float) -> list[str]:
    """What a run has changed in its plan."""
    carriers = {light.carrier for light in old.table.lights}
    daughters = [each.daughter for each in new.table.couplings]
    lines = [
        f"At t = {time:.4g} ps the gain of {light.process_title} has moved, so the envelope "
        f"{light.name} is added at {light.carrier.wavelength * 1e3:.7g} nm."
        for light in new.table.lights
        if light.carrier not in carriers and light in daughters
    ]
    if new.table.has_opposite_waves and not old.table.has_opposite_waves:
        lines.append(f"From t = {time:.4g} ps, SBS {GIVES_BACK}.")
    if new.block_planes != old.block_planes:
        lines.append(
            f"At t = {time:.4g} ps the step becomes {new.dt:.4g} ps, with planes_per_step = "
            f"{new.block_planes}."
        )
    return lines
