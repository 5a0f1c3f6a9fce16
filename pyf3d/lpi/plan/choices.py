"""What a run chooses for itself: its waves, its steps and its layout.

A run and its forecast both choose here. The choices come from the whole grid, so they do not depend
on the ranks. A run revises them as its plasma and its beams change, and a resumed run takes them
from its checkpoint.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast

from pyf3d.errors import InputError
from pyf3d.lpi.beams.description import Beam
from pyf3d.lpi.beams.entrance import Entrance
from pyf3d.lpi.beams.side_loss import openness
from pyf3d.lpi.crossing.bundles import Bundle
from pyf3d.lpi.crossing.limits import check_passes, check_paths, check_trade
from pyf3d.lpi.crossing.meetings import fastest_sound, widest_beat
from pyf3d.lpi.optics import Optics
from pyf3d.lpi.plan import envelopes, step_choice
from pyf3d.lpi.plan.gain_survey import AT_THE_START, DURING_THE_RUN, GainSurvey
from pyf3d.lpi.plan.rays import Rays
from pyf3d.lpi.plan.step_choice import Demand
from pyf3d.lpi.problem import LaserProblem
from pyf3d.lpi.settings import Settings
from pyf3d.lpi.waves.response import Response
from pyf3d.lpi.waves.rows import make_table
from pyf3d.lpi.waves.table import Beams, WaveTable
from pyf3d.native import core
from pyf3d.parallel.layout import Ranks, choose_ranks
from pyf3d.plasma.medium import ACROSS, Medium

SLIGHT_TURN = 0.05  # rad a zone: an edit that turns the light by less leaves the reference density


@dataclass
class Plan:
    """`gains` and `responses` go by the names of the table's plasma waves."""

    problem: LaserProblem
    medium: Medium
    optics: Optics
    table: WaveTable
    entrance: Entrance
    gains: dict[str, envelopes.ExpectedGain]
    responses: dict[str, Response]
    peaks: dict[str, float]  # the wavelengths that gained most at the start
    counted: dict[str, int]  # how many envelopes of each process the history has columns for
    seed_lenses: dict[str, int | None]  # as the table's site has them
    block_planes: int = 1
    slow_steps: int | None = None  # light steps to one of the plasma, if that evolves
    # The planes of a step when the run was built, and after each change before its first step.
    opening: list[int] = field(default_factory=list)
    bounces: bool = True  # whether the history has columns for them, as that of 0.1.0 had not

    @property
    def dt(self) -> float:
        return self.optics.step_length(self.block_planes)

    @property
    def poles(self) -> dict[str, int]:
        return {name: response.poles for name, response in self.responses.items()}

    @property
    def pairs(self) -> dict[tuple[int, int], Response]:
        """The places of the laser's envelopes that trade power, and one of their waves."""
        places = {light.name: place for place, light in enumerate(self.table.lasers)}
        return {
            (places[each.pump.name], places[each.daughter.name]): self.responses[each.wave.name]
            for each in self.table.couplings
            if each.of_beams and places[each.pump.name] < places[each.daughter.name]
        }

    def choices(self) -> dict[str, Any]:
        """What a checkpoint keeps of it."""
        return {
            "planes_per_step": self.block_planes,
            "slow_steps": self.slow_steps,
            "reference_density": self.optics.reference,
            "wavelengths": {each.name: each.carrier.wavelength for each in self.table.scattered},
            "peaks": self.peaks,
            "seeded": {
                light.process: [light.colour, light.seed.wavelength]
                for light in self.table.scattered
                if light.seed and light.seed.wavelength
            },
            "bundles": [
                [list(each.beams), list(each.sines), each.snaps] for each in self.entrance.bundles
            ],
            "pairs": [list(pair) for pair in self.pairs],
            "halved_pairs": [list(pair) for pair, one in self.pairs.items() if one.wave.length < 1],
            "opposite_waves": self.table.has_opposite_waves,
            "seed_lenses": self.seed_lenses,
            "counted": self.counted,
            "bounces": self.bounces,
            "opening": list(self.opening),
        }

    def resumed_choices(self, stored: Mapping[str, Any]) -> dict[str, Any]:
        """Those, as far as a checkpoint has them, to be compared with its own. Release 0.1.0 had no
        anti-Stokes light, and took slow steps for Langdon's factor alone."""
        own = self.choices()
        found = {name: own.get(name, was) for name, was in stored.items()}
        now, then = own["wavelengths"], stored["wavelengths"]
        if now.keys() - then.keys() <= {"anti_stokes"}:
            found["wavelengths"] = {name: now[name] for name in then if name in now}
        if not self.problem.evolves:
            found["slow_steps"] = stored["slow_steps"]
        return found

    def revised_choices(self) -> dict[str, Any]:
        """Those, and what no longer follows from the deck's plasma."""
        first = self.entrance.optics.reference  # which the beams were aimed through
        return self.choices() | {"poles": self.poles, "first_reference_density": first}

    def demands(self, beams: Sequence[Beam], seeds: Mapping[str, float]) -> list[Demand]:
        """What each plasma wave asks of the step, under these beams and these seeds' shares. An
        opposite wave asks nothing more: it has its twin's rates, and matters only in its band."""
        intensity = self.entrance.typical_intensity(beams)
        demands = []
        for wave in (each for each in self.table.waves if not each.opposite):
            light, gain = self.table.daughter_of(wave), self.gains[wave.name]
            demand = Demand(
                light=light,
                rates=self.responses[wave.name].rates,
                intensity=intensity,
                gain=gain.per_intensity * intensity,
                band=gain.band,
                farthest=gain.farthest,
                seed=seeds.get(light.name, 0.0),
                of_beams=wave.carrier.of_beams,
                traps=wave.trapping,
            )
            demands.append(demand)
        return demands

    def offsets(self, beams: Sequence[Beam]) -> dict[str, float]:
        """How far each beam and each seed reaches from its envelope, in rad/ps."""
        offsets = {f"beams[{i}]": band for i, band in enumerate(self.entrance.bands(beams))}
        for one, other in self.pairs:
            beat = widest_beat(self.entrance, beams, one, other)
            offsets[f"The beat of laser{one + 1} and laser{other + 1}"] = beat
        return offsets | {
            f"The seed of {one.title}": one.seed_offset for one in self.table.scattered
        }

    def bands(self) -> dict[str, float]:
        """How far each light wave's power is expected to lie from its envelope, in rad/ps."""
        bands = {
            one.name: max(self.entrance.band, abs(one.seed_offset)) for one in self.table.lights
        }
        for each in self.table.couplings:
            name = each.made.name
            bands[name] = max(bands[name], self.gains[each.wave.name].band)
        return bands

    def step_warnings(
        self, beams: Sequence[Beam], seeds: Mapping[str, float]
    ) -> dict[tuple[str, str], str]:
        """Why the step or an envelope does not suit these beams and seeds, if it does not."""
        grid, demands = self.optics.grid, self.demands(beams, seeds)
        return step_choice.step_warnings(
            grid, demands, self.entrance.band, self.entrance.pace, self.block_planes
        )


def make_responses(
    table: WaveTable,
    problem: LaserProblem,
    medium: Medium,
    optics: Optics,
    entrance: Entrance,
    poles: Mapping[str, int] | None = None,
) -> dict[str, Response]:
    """Collective. A wave that `poles` does not name gets as many as the plasma needs."""
    responses = {}
    for wave in table.waves:
        source = table.lasers[table.daughter_of(wave).lens or 0].source
        numbers = cast(Beams, source).numbers
        beams = [problem.beams[number] for number in numbers]
        modes = envelopes.aperture_modes(beams, optics.grid, wave.carrier.lower.wavelength)
        modes /= envelopes.copies_of(table.daughter_of(wave), table, optics)
        count = (poles or {}).get(wave.name)
        loss = openness(entrance, problem.beams, numbers)
        responses[wave.name] = Response(medium, optics, wave, modes, count, problem.evolves, loss)
    return responses


def _slow_step(plan: Plan) -> float:
    """Collective. The longest that the plasma's own step may be, in ps."""
    problem = plan.problem
    if not problem.evolves:
        return math.inf
    sound = fastest_sound(plan.medium, ACROSS) if problem.hydro else 0
    return step_choice.longest_slow_step(problem.grid, sound)


def _choose_steps(plan: Plan, saved: Mapping[str, Any]) -> None:
    problem = plan.problem
    slow_step = _slow_step(plan)
    demands = plan.demands(problem.beams, plan.table.seed_shares({}))
    beams = step_choice.beams_rate(demands, plan.entrance.band, plan.entrance.pace)
    automatic = step_choice.automatic_planes(problem.grid, demands, beams, slow_step)
    plan.block_planes = saved.get("planes_per_step", problem.planes_per_step) or automatic
    if problem.evolves:
        plan.slow_steps = saved.get("slow_steps") or step_choice.slow_steps(slow_step, plan.dt)
    plan.opening = list(saved.get("opening", [plan.block_planes]))


def _by_process(table: WaveTable, seeds: Mapping[str, float]) -> dict[str, float]:
    return {light.process: seeds[light.name] for light in table.lights if light.name in seeds}


def _checked_table(
    site: envelopes.PlasmaSite, optics: Optics, changes: Mapping[str, Any]
) -> WaveTable:
    table = make_table(site)
    for what, rows, most in (
        ("light waves", table.lights, core.MAX_LIGHT_WAVES),
        ("plasma waves", table.waves, core.MAX_PLASMA_WAVES),
        ("couplings", table.couplings, core.MAX_COUPLINGS),
    ):
        if len(rows) > most:
            cause = ", with the opposite ion waves of SBS" if table.has_opposite_waves else ""
            raise InputError(
                f"physics needs {len(rows)} {what}{cause}, and the limit is {most}. Use fewer "
                "beams or processes."
            )
    seeds = table.seed_shares(changes)
    for light in table.scattered:
        if seeds.get(light.name) or optics.reach(light.carrier) == 0:
            envelopes.check_crosses(light, optics)
        envelopes.seed_tilt(light, optics)
    return table


def bundles_of(problem: LaserProblem, saved: Mapping[str, Any]) -> list[Bundle]:
    """A resumed run keeps the envelopes that hold its light. Release 0.1.0 had one, along z."""
    if not saved:
        return problem.bundles
    stored = saved.get("bundles", [[[], [0.0, 0.0], True]])
    found = [Bundle(tuple(numbers), (x, y), snaps) for numbers, (x, y), snaps in stored]
    if len(found) == 1:
        return [found[0]._replace(beams=tuple(range(len(problem.beams))))]
    if sum(len(each.beams) for each in found) != len(problem.beams):
        raise InputError(
            "The checkpoint has another number of beams than the deck, in several envelopes. A run "
            "cannot resume with that changed, whatever allow_changes says. "
            'Use restart="fresh" (--fresh).'
        )
    return found


def _check_sharing(problem: LaserProblem, entrance: Entrance) -> None:
    if problem.cbet and not problem.hydro:
        check_trade(entrance.bundles, problem.beams)
    if problem.absorbing or problem.draft.scatterings:
        remedy = "Tilt z toward those beams, or leave gaps between their apertures."
        if problem.hydro and not problem.cbet:
            remedy = "Add pf.CBET(), so that beams apart take an envelope each."
        check_paths(entrance, remedy)


def choose_plan(
    problem: LaserProblem,
    medium: Medium,
    saved: Mapping[str, Any],
    make_entrance: Callable[[Optics], Entrance],
    check_size: Callable[[WaveTable], None] = lambda table: None,
) -> Plan:
    """Collective. `saved` holds a checkpoint's choices, or nothing. `check_size` is called once the
    waves are known, and before their coefficients are allocated."""
    reference = saved["reference_density"] if saved else medium.plane_means()
    optics = Optics(problem.grid, problem.wavelength, reference)
    first = saved.get("first_reference_density", reference)
    entrance = make_entrance(replace(optics, reference=first))
    if not saved:
        check_passes(entrance, reference)
        _check_sharing(problem, entrance)
    survey = GainSurvey(problem, medium, entrance, problem.beams, AT_THE_START)
    seeds = _by_process(problem.draft, problem.draft.seed_shares({}))
    site = envelopes.PlasmaSite(problem, optics, survey, saved, seeds)
    table = _checked_table(site, optics, {})
    for remark in site.remarks:
        medium.world.warn(remark)
    check_size(table)
    gains = {wave.name: site.expected_gain(table.couplings_of(wave)[0]) for wave in table.waves}
    responses = make_responses(table, problem, medium, optics, entrance, saved.get("poles"))
    counted = {process: len(lights) for process, lights in table.by_process().items()}
    counted |= saved.get("counted", {})
    plan = Plan(
        problem,
        medium,
        optics,
        table,
        entrance,
        gains,
        responses,
        site.peaks,
        counted,
        site.seed_lenses,
    )
    plan.bounces = saved.get("bounces", not saved)
    _choose_steps(plan, saved)
    return plan


def _optics_after_edit(plan: Plan, begun: bool) -> Optics:
    """Collective. The reference density follows an edit, unless that would cut a wave off sooner.
    Far from it, light turns so fast along z that the zones do not resolve the plasma waves."""
    old = plan.optics
    new = replace(old, reference=plan.medium.plane_means())
    carriers = [light.carrier for light in plan.table.lights]
    shift = max(abs(new.index(each) - old.index(each)).max() for each in carriers)
    turn = shift * old.wavenumber * old.grid.spacing[2]
    is_cut_off = any(new.reach(each) < old.reach(each) for each in carriers)
    return old if is_cut_off or turn <= (SLIGHT_TURN if begun else 0) else new


def revised_plan(
    plan: Plan, settings: Settings, begun: bool, measured: Sequence[Rays], edited: str | None
) -> Plan:
    """Collective. The plan for the plasma and the settings as they are now. `edited` names a
    field just edited. It has the same responses if nothing but the step changes.

    Until the run has `begun`, envelopes are placed afresh. After that they stay, for they hold
    light, and others are added. The automatic step is only ever shortened.
    """
    problem, medium, entrance = plan.problem, plan.medium, plan.entrance
    if edited == "ne":
        check_passes(entrance, medium.plane_means())
    optics = _optics_after_edit(plan, begun) if edited == "ne" else plan.optics
    beams, standing = settings.beams, plan.choices()
    detail = DURING_THE_RUN if begun else AT_THE_START
    survey = GainSurvey(problem, medium, entrance, beams, detail, measured)
    seeds = _by_process(plan.table, settings.seeds)
    if begun:
        site = envelopes.PlasmaSite(problem, optics, survey, standing, seeds, grows=True)
    else:
        site = envelopes.PlasmaSite(problem, optics, survey, {}, seeds, before=standing)
    table = _checked_table(site, optics, settings.changes)
    gains = {wave.name: site.expected_gain(table.couplings_of(wave)[0]) for wave in table.waves}
    new = replace(plan, gains=gains, peaks=site.peaks)
    has_moved = table.couplings != plan.table.couplings or optics is not plan.optics
    if has_moved or edited:
        kept = {wave.stream: plan.poles[wave.name] for wave in plan.table.waves}
        poles = {wave.name: kept[wave.stream] for wave in table.waves if wave.stream in kept}
        responses = make_responses(
            table, problem, medium, optics, entrance, None if edited else poles
        )
        if has_moved or any(each.poles > poles[name] for name, each in responses.items()):
            new = replace(new, optics=optics, table=table, responses=responses)
    if problem.planes_per_step:
        return new
    demands = new.demands(beams, table.seed_shares(settings.changes))
    rate = step_choice.beams_rate(demands, entrance.band, entrance.pace)
    if begun:
        most = step_choice.followed_planes(problem.grid, demands, rate, plan.block_planes)
    else:
        most = step_choice.automatic_planes(problem.grid, demands, rate, math.inf)
    return with_step(new, step_choice.shortened(plan.block_planes, most))


def with_step(plan: Plan, block_planes: int) -> Plan:
    """Collective. A step that divides the present one leaves the plasma's own step as it is."""
    new = replace(plan, block_planes=block_planes)
    if plan.slow_steps and plan.block_planes % block_planes:
        new.slow_steps = step_choice.slow_steps(_slow_step(plan), new.dt)
    elif plan.slow_steps:
        new.slow_steps = plan.slow_steps * plan.block_planes // block_planes
    return new


def choose_layout(
    problem: LaserProblem, size: int, asked: Ranks | None, per_node: int, block_planes: int
) -> Ranks:
    """(np, nq, nr) for a job of `size` ranks."""
    grid = problem.grid
    blocks = -(-grid.zones[2] // block_planes)
    try:
        ranks = choose_ranks(grid.shape, size, blocks, asked, per_node)
    except InputError as error:
        slabs = asked[2] if asked else size
        if not blocks < slabs <= grid.zones[2]:
            raise
        shorter = f"Or use planes_per_step={grid.zones[2] // slabs}, for more blocks."
        raise InputError(f"{error} {shorter}") from None
    if problem.device == "cuda" and ranks[2] != size:
        raise InputError(
            f'device="cuda" needs whole planes on each rank, but the layout is {ranks}. Use '
            f"ranks=(1, 1, n), with at most {blocks} ranks."
        )
    return ranks
