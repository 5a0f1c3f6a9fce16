"""The light and the plasma waves of one rank, and the step that advances them."""

import math
from collections.abc import Collection, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pyf3d.driver.package import Resources, Solver, StepError
from pyf3d.driver.registry import Registry
from pyf3d.errors import Error
from pyf3d.io.run_directory.samples import Samples
from pyf3d.lpi.backends.binding import Kernels
from pyf3d.lpi.diagnostics import report, summary
from pyf3d.lpi.diagnostics.bounces import Bounces
from pyf3d.lpi.diagnostics.columns import table_record, with_reduction
from pyf3d.lpi.diagnostics.fields import WaveFields
from pyf3d.lpi.diagnostics.ledger import Ledger, next_audit
from pyf3d.lpi.diagnostics.validity import CHECK_STEPS, Validity, is_due
from pyf3d.lpi.evolution import Evolution
from pyf3d.lpi.follower import Follower
from pyf3d.lpi.linear.thresholds import Thresholds
from pyf3d.lpi.lookout import Lookout
from pyf3d.lpi.plan import balance, step_choice
from pyf3d.lpi.plan.checks import check_size, check_zones
from pyf3d.lpi.plan.choices import Plan
from pyf3d.lpi.plan.envelopes import check_crosses
from pyf3d.lpi.plan.planner import make_plan
from pyf3d.lpi.problem import LaserProblem
from pyf3d.lpi.settings import Settings
from pyf3d.lpi.sources import Sources
from pyf3d.lpi.stopwatch import Stopwatch
from pyf3d.lpi.waves.carry import carry_light, carry_plasma_waves
from pyf3d.lpi.waves.state import Waves
from pyf3d.plasma.fields import add_plasma_field

if TYPE_CHECKING:
    import xarray as xr


class LightSolver(Solver):
    """Collective throughout. It makes the parts, and calls them in order."""

    kernels: Kernels
    ledger: Ledger
    validity: Validity

    def __init__(
        self, problem: LaserProblem, resources: Resources, choices: Mapping[str, Any] | None
    ) -> None:
        plan, device, self.flow, self._load = make_plan(problem, resources, choices or {})
        self.problem, self.world = problem, resources.world
        self.medium, self.entrance = plan.medium, plan.entrance
        self._ranges = self.medium.ranges()
        self._random_seed = resources.random_seed
        self._thresholds = Thresholds(plan)
        self._thresholds.check_start(plan, resumed=bool(choices))
        self.step = 0
        self.time = 0.0
        # The time is `_origin` and `clock_steps` of the present length. The plasma's step and the
        # waves' moves go by that count too.
        self._origin = 0.0
        self.clock_steps = 0
        self.zones = math.prod(problem.grid.zones)
        self._keeps_samples = resources.keeps_samples
        self.choices = plan.resumed_choices(choices) if choices else plan.choices()
        self.digests = self.medium.digests | self.entrance.digests
        self.settings = Settings(problem, plan.table)
        self._watch = Stopwatch()
        self.timings = self._watch.seconds
        self._revisions: list[str] = []
        self._follower = Follower(self, list(plan.opening) if choices else [])
        self._bounces = Bounces()

        self._assemble(plan, Waves(plan, device))
        if "poles" not in (choices or {}):  # a revised plan is no longer for the deck's plasma
            self._follower.warn_of_step()
        self.columns = with_reduction(self.ledger.columns, problem.reduction)
        self._bind()
        self.kernels.check_device()
        self._aim()
        self.registry = self._make_registry()
        self.validity.check_resonances()
        if self._follower.opening:
            self.dt = plan.optics.step_length(self._follower.opening[0])

    def _assemble(self, plan: Plan, waves: Waves) -> None:
        """Make the parts that depend on the envelopes or on the step."""
        self.plan, self.waves = plan, waves
        self.dt = plan.dt
        self.records = {"mesh": self.medium.mesh, "waves": table_record(plan.table, plan.counted)}
        self.records["variables"] = self.medium.account + plan.entrance.pulse_files.account
        self.records["ranges"] = self._ranges
        self.records["reduction"] = self.problem.reduction
        self.records["limits"] = [limit._asdict() for limit in self._thresholds.limits]
        for response in plan.responses.values():
            response.set_step(plan.dt, plan.block_planes)
        self.evolution = None
        if self.flow and plan.slow_steps:
            self.evolution = Evolution(waves, self.medium, self.flow, plan.slow_steps)
        self.kernels = Kernels(
            waves, self.medium, self._random_seed, self.problem, self.entrance.basis
        )
        self._sources = Sources(waves, self.entrance)
        self.ledger = Ledger(waves, self.entrance, plan.counted, plan.bounces, self._keeps_samples)
        self.validity = Validity(waves, flows=bool(self.flow))

    def _make_registry(self) -> Registry:
        registry, entrance = Registry(), self.entrance
        fields = WaveFields(registry, self.waves, self.kernels, lambda: self.time)
        fields.add_light(entrance, entrance.lenses(), self.plan.bands())
        for wave in self.plan.table.waves:
            fields.add_plasma_wave(
                wave, lambda: self._follower.lookout.note_gratings(self.plan, self.waves)
            )
        fields.add_whole_waves()
        for name in self.medium.fields:
            add_plasma_field(
                registry, name, self.medium, self.flow, self._check_edit, self._follow_edit
            )
        fields.add_deposits(self.medium)
        fields.explain_absent()
        self.waves.register(registry)
        if self.evolution:
            registry.components["evolution"] = self.evolution
        if self.flow:
            self.flow.register(registry)
        registry.components["light"] = self  # last, for it follows the plasma that is restored
        self._stored = list(registry.stored)
        return registry

    def adopt(self, plan: Plan) -> None:
        """Go on under a revised plan, with the light and the plasma waves as they are."""
        old, waves = self.plan, self.waves
        if plan.responses is old.responses and plan.block_planes == old.block_planes:
            self.plan = plan
            return
        load = replace(self._load, table=plan.table, block_planes=plan.block_planes)
        load = replace(load, poles=plan.poles)
        check_size(load, waves.parts, waves.device, allocated=True)
        new = Waves(plan, waves.device)
        if old.block_planes % plan.block_planes:
            self._origin = self.time
            self.clock_steps = 0
        else:
            self.clock_steps *= old.block_planes // plan.block_planes
        carry_light(waves, new, self.kernels.observe)
        evolution, ledger, validity = self.evolution, self.ledger, self.validity
        self._assemble(plan, new)
        carry_plasma_waves(waves, new, rephase=self.step > 0)
        if evolution and self.evolution:
            self.evolution.restore_state(evolution.save_state())
        self.ledger.take_over(ledger)
        self.validity.given = validity.given
        self.settings = self.settings.for_table(plan.table)
        self.time = self._origin + self.clock_steps * plan.dt
        self.refresh()
        self._forget_dead_planes()
        self._aim()
        stored = self._stored
        self.registry.revise(self._make_registry(), stored)
        self.choices = plan.revised_choices()
        if self.step:
            self._revisions += report.revisions(old, plan, self.time)

    def reconsider(self) -> None:
        self._follower.lookout.is_owed = True

    def revisions(self) -> list[str]:
        lines, self._revisions = self._revisions, []
        return lines

    def samples(self) -> list[Samples]:
        collector = self.ledger.collector
        taken = collector.samples
        collector.samples = []
        return taken

    def _adopt_speeds(self) -> None:
        for wave in self.waves.moving:
            wave.adopt_speeds(self.plan.dt, self.plan.slow_steps)

    def _bind(self) -> None:
        self._adopt_speeds()
        self.kernels.bind()

    def refresh(self) -> None:
        """Follow a plasma that has been edited or restored."""
        for name in sorted(self.medium.edited):
            self.medium.compact(name)
        for response in self.plan.responses.values():
            response.refresh()
        self._bind()

    def _check_edit(self, name: str, values: np.ndarray) -> None:
        beams = self.settings.beams
        self._thresholds.check_change(self.plan, beams, beams, {name: values})

    def _forget_dead_planes(self) -> None:
        for wave in self.waves.moving:
            wave.forget_dead_planes()

    def _follow_edit(self, name: str) -> None:
        self.refresh()
        with self._follower.owed_if_refused():
            self._follower.follow_change(name)
        self._forget_dead_planes()

    def _evolve(self, evolution: Evolution) -> None:
        evolution.advance(self.clock_steps, self.kernels.light_table)
        self._watch.lap("flow")
        for wave in self.waves.plasma_waves.values():
            wave.response.refresh()
        self._forget_dead_planes()
        self._adopt_speeds()
        self.kernels.update()
        self._watch.lap("coefficients")

    def _aim(self) -> None:
        """Set the light that enters from the beams and seeds as they are now."""
        self._sources.aim(self.settings.beams, self.settings.seeds)
        self._sources.let_in(self.time)

    def _take_step(self, row: int) -> None:
        watch, evolution = self._watch, self.evolution
        tallies = self.ledger.open_step(row)
        watch.start_work()
        deposits = evolution.sample(self.clock_steps, self.entrance) if evolution else None
        waited = self.kernels.sweeper.step(self.step, tallies, deposits)
        watch.end_work("light")
        watch.move("light", "messages", waited)
        self.step += 1
        self.clock_steps += 1
        self.time = self._origin + self.clock_steps * self.plan.dt
        for wave in self.waves.moving:
            for move in wave.due(self.clock_steps):
                edges = wave.fetch(move)
                watch.lap("messages")
                watch.start_work()
                wave.move(move, edges)
                watch.end_work("plasma waves")
        for ring in self.waves.rings.values():
            ring.turn()
        watch.lap("messages")
        self.ledger.close_step(row)
        self._sources.let_in(self.time)
        watch.lap("light")

    def _steps_to_pause(self, until: float) -> int:
        """The steps to `until`, or to the next after which the history is brought up to date."""
        period = self.evolution.interval if self.evolution else CHECK_STEPS
        pace = self._follower.lookout.pace(self.plan)
        steps = min(next_audit(self.step) - self.step, pace - self.step % pace)
        if math.isfinite(until):
            steps = min(
                steps, math.ceil((until - self._origin) / self.plan.dt - 1e-6) - self.clock_steps
            )
        return min(steps, period - self.clock_steps % period)

    def advance(self, steps: int, until: float) -> np.ndarray:
        self._follower.look_if_owed()
        self.kernels.check_device()
        last = self.step + steps
        history = [np.empty((0, len(self.columns)))]
        names = [column.name for column in self.columns]
        self._watch.restart()
        try:
            while (count := min(last - self.step, self._steps_to_pause(until))) > 0:
                first = self.step
                times = self._origin + (self.clock_steps + np.arange(1, count + 1)) * self.plan.dt
                self.entrance.check_pulses(times)
                self.entrance.files.check_lasts(self.settings.beams, times[-1] - self.plan.dt)
                for row in range(count):
                    self._take_step(row)
                history.append(self.ledger.settle(times, audit=self.step == next_audit(first)))
                self._bounces.fill(self.waves, self.step, names, history[-1])
                self._follower.lookout.note(self.plan, names, history[-1])
                self._watch.lap("messages" if self.world.size > 1 else "light")
                if self.evolution and self.clock_steps % self.evolution.interval == 0:
                    self._evolve(self.evolution)
                if is_due(self.step):
                    self.review(dict(zip(names, history[-1][-1], strict=True)))
                if not self._follower.opening:
                    with self._follower.owed_if_refused():
                        self._follower.look()
                        self.kernels.check_device()
                    self._watch.lap("coefficients")
                if self._follower.lookout.is_owed:
                    break
        except StepError as error:
            error.rows = np.concatenate(history if error.rows is None else [*history, error.rows])
            raise
        return np.concatenate(history)

    def review(self, last_row: dict[str, float]) -> None:
        self.validity.check(self.step, self.time, last_row)
        if self.flow:
            self._thresholds.check_evolved(self.plan, self.settings.beams, self.validity.given)

    def starting_values(self, arrays: Collection[str]) -> dict[str, str]:
        stored = (name for name in self.medium.fields if name in arrays)
        flow = self.flow
        return {f"plasma.{name}": flow.background_role(name) if flow else "" for name in stored}

    def rebalanced(self) -> list[float] | None:
        """Each block's share of the work, if the slabs should move."""
        if self.waves.device.on_gpu or self.waves.parts.counts[0] == 1:
            return None
        worked = self._watch.worked
        if self.world.maximum(worked) < balance.ENOUGH:
            return None
        self._watch.worked = 0.0
        return balance.better_costs(self.waves, self.timings, worked)

    def time_functions(self) -> dict[str, Any]:
        beams = enumerate(self.settings.beams)
        return {f"beams[{i}].pulse": beam.pulse for i, beam in beams if callable(beam.pulse)}

    def controls(self) -> dict[str, tuple[float, str]]:
        return self.settings.controls(self.entrance)

    def _take(self, settings: Settings) -> None:
        self.entrance.intensities(settings.beams)
        for light in self.plan.table.scattered:
            if settings.seeds.get(light.name):
                check_crosses(light, self.plan.optics)
        shortest = self.plan.optics.step_length(self.problem.planes_per_step or 1)
        step_choice.check_carried(self.problem.grid, self.plan.offsets(settings.beams), shortest)
        self.entrance.retune(settings.beams)
        self.settings = settings

    def change(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        before = self.settings
        changed = before.changed(settings)
        self._thresholds.check_change(self.plan, before.beams, changed.beams, {})
        check_zones(self.plan, changed.beams, before.beams)
        self._take(changed)
        try:
            self._follower.follow_change()
        except Error:
            self._take(before)
            raise
        finally:
            self._aim()
        return self.settings.latest

    def save_state(self) -> dict[str, Any]:
        return {
            "step": self.step,
            "clock": [self._origin, self.clock_steps],
            "lookout": asdict(self._follower.lookout),
            "changes": [list(change) for change in self.settings.changes.items()],
            "poles": self.plan.poles,
            "ledger": self.ledger.save_state(),
            "bounces": dict(self._bounces.latest),
            "warned": sorted(map(list, self.validity.given)),
        }

    def restore_state(self, state: dict[str, Any]) -> None:
        self.step = state["step"]
        self._origin, self.clock_steps = state.get("clock", (0.0, self.step))
        self.dt = self.plan.dt
        self.time = self._origin + self.clock_steps * self.dt
        self._follower.opening = []
        self._follower.lookout = Lookout(**state.get("lookout", {}))
        self._bounces.latest = dict(state.get("bounces", {}))
        self.ledger.restore_state(state["ledger"])
        self.validity.given |= {(cause, wave) for cause, wave in state.get("warned", ())}
        if self.medium.edited or self.evolution:
            self.refresh()
        for name, wave in self.waves.plasma_waves.items():
            if state.get("poles", {}).get(name, 1) != wave.response.poles:  # only N was loaded
                wave.assign(wave.density(), True)
        self._take(Settings(self.problem, self.plan.table).changed(dict(state["changes"])))
        self._aim()
        if self.problem.planes_per_step not in (None, self.plan.block_planes):
            with self._follower.owed_if_refused():
                self._follower.look()

    def outline(self) -> list[str]:
        notes = self.flow.notes if self.flow else []
        return report.outline(self.plan, self.settings.beams, self.waves.device.title, notes)

    def look_ahead(self, until: float) -> list[str]:
        if math.isfinite(until):
            self.entrance.files.check_lasts(self.settings.beams, until - self.dt)
        return report.pulses(self.entrance.pulse_files.loaded(self.settings.beams), until)

    def summary(self, history: "xr.Dataset") -> list[str]:
        history = self._bounces.added_to(history)
        return summary.lines(self.plan.table, history, self.problem.reduction)

    def draw(self, history: "xr.Dataset", path: Path) -> None:
        from pyf3d.lpi.diagnostics.picture import draw

        density = self.medium.fields["ne"] if self.problem.hydro else None
        draw(self.waves, self.kernels, density, history, len(self.problem.beams), path)
