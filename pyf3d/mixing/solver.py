"""A mixing problem that has been built: it steps, keeps its history's sums, and can be steered."""

import math
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pyf3d.driver.grid import Grid
from pyf3d.driver.package import Column, Resources, Solver, StepError
from pyf3d.driver.picture import axial_slice
from pyf3d.driver.restart.digests import Digest, of_parts, part_sums
from pyf3d.errors import InputError
from pyf3d.mixing import initial, report
from pyf3d.mixing.columns import COLUMNS
from pyf3d.mixing.compact import Compact
from pyf3d.mixing.fields import COMPONENTS, make_registry
from pyf3d.mixing.fluid import ARRAYS, Fluid
from pyf3d.mixing.integrator import longest_step
from pyf3d.mixing.interface import Interface
from pyf3d.mixing.measures import Budget, Layer, Measures, measure
from pyf3d.mixing.poisson import Poisson
from pyf3d.mixing.settings import Settings
from pyf3d.native import core
from pyf3d.parallel.decomposition import Decomposition
from pyf3d.parallel.layout import choose_ranks, even_layout
from pyf3d.parallel.memory import check_memory
from pyf3d.parallel.vectors import vector_variant

if TYPE_CHECKING:
    import xarray as xr

FIRST_STEP = 0.25  # of the automatic step, since it has no history
STEP_GROWTH = 1.2  # at most, from one step to the next
IDLE_STEP = 1.0  # when nothing moves, and nothing could


class MixingSolver(Solver):
    """Collective to make. See `pyf3d.driver.package.Solver`."""

    columns: Sequence[Column] = COLUMNS
    step = 0
    time = 0.0
    measures: Measures
    dt: float  # the next step

    def __init__(
        self,
        grid: Grid,
        density: Any,
        velocity: Mapping[str, Any],
        settings: Settings,
        method: str,
        resources: Resources,
    ) -> None:
        self.grid = grid
        self.world = world = resources.world
        self.zones = math.prod(grid.zones)
        self.threads = resources.threads
        self.choices: dict[str, Any] = {}
        self.digests: dict[str, Digest] = {}
        check_memory(world, 8 * ARRAYS * self.zones / world.size, "Use fewer zones, or more nodes.")
        per_node = round(world.maximum(world.node.size))
        ranks = choose_ranks(grid.shape, world.size, grid.zones[2], resources.ranks, per_node)
        self.decomposition = parts = Decomposition(world, even_layout(grid.shape, ranks))
        self.variant = vector_variant(self.world)
        kernels = core.MixingKernels(self.variant, self.threads)
        compact = Compact(kernels, parts, grid.spacing[::-1], method)
        poisson = Poisson(kernels, parts, grid.spacing[::-1], self.threads)
        self.fluid = Fluid(kernels, parts, compact, poisson, settings)
        self.registry = make_registry(self.fluid, grid, lambda: self.measures.profile, self.edit)
        self.registry.components["mixing"] = self
        self._first_settings = settings
        self._changed: dict[str, Any] = {}
        self._has_warned = False

        rho = self._sample("density", density, resources.random_seed)
        initial.check_density(world, rho)
        initial.check_resolved(parts, rho)
        self.fluid.density[...] = rho
        for name, i in COMPONENTS.items():
            self.fluid.momentum[i] = rho * self._sample(f"velocity.{name}", velocity[name])
        self._find_fluids(density)
        self._begin()
        self._check_fixed_step(settings)

    def _sample(self, name: str, profile: Any, seed: int = 0) -> np.ndarray:
        with self.world.agreeing():
            values = initial.sample(profile, name, self.grid, self.decomposition.box, seed)
        if callable(profile):
            initial.check_finite(self.world, values, name)
            own = part_sums(values, self.decomposition.box.start)
            self.digests[name] = of_parts(self.world.all_gather(own))
        return values

    def _find_fluids(self, given: Any) -> None:
        """Take the two fluids from the `given` Interface, or else from the density's extremes."""
        light, heavy = initial.extremes(self.world, self.fluid.density)
        self.layer = Layer(light, heavy, heavy_on_top=True)
        self.fluid.refresh()
        self._adopt(self._measure())
        self.budget = Budget(given=self.measures.kinetic)
        self.layer.heavy_on_top = self.measures.moment >= 0
        if isinstance(given, Interface):
            light, heavy = sorted([given.below, given.above])
            self.layer = Layer(light, heavy, given.above >= given.below)
        self.fluid.bounds = [self.layer.light, self.layer.heavy]

    def _measure(self, filtered: np.ndarray | None = None) -> Measures:
        return measure(self.fluid, self.grid, self.layer.light, filtered)

    def _adopt(self, state: Measures) -> None:
        self.measures = state
        self.dt = self._next_step()

    def _measure_again(self) -> None:
        """After a change from outside, whose energy is not the budget's error."""
        old = self.measures
        self._adopt(self._measure())
        self.budget.given += self.measures.kinetic - old.kinetic

    def _begin(self) -> None:
        self.fluid.begin(self.measures.high / self.measures.low, self.dt)
        self._measure_again()
        self._edited = False

    def longest_step(self, settings: Settings) -> float:
        state = self.measures
        return longest_step(
            state.crossing,
            max(4 / 3 * settings.viscosity / state.low, settings.diffusivity),
            math.sqrt(abs(settings.gravity) * state.steepness),
            [d for d, n in zip(self.grid.spacing, self.grid.zones, strict=True) if n > 1],
        )

    def _next_step(self) -> float:
        settings = self.fluid.settings
        last = self.fluid.integrator.last_step
        if not isinstance(settings.dt, str):
            return settings.dt
        longest = settings.cfl * self.longest_step(settings)
        if math.isinf(longest):
            return last or IDLE_STEP
        return min(longest, STEP_GROWTH * last) if last else FIRST_STEP * longest

    def _check_fixed_step(self, settings: Settings) -> None:
        longest = self.longest_step(settings)
        if not isinstance(settings.dt, str) and settings.dt > longest:
            raise InputError(
                f"dt = {settings.dt:g} is too long for this flow, which allows "
                f'{longest:.3g} at most. Shorten it, or use dt="auto".'
            )

    def advance(self, steps: int, until: float) -> np.ndarray:
        rows: list[tuple[float, ...]] = []
        with np.errstate(all="ignore"):
            if self._edited:
                self._begin()
            while len(rows) < steps and not (rows and self.time >= until):
                old = self.measures
                h = self.dt
                new = self._measure(self.fluid.step(h, old.high / old.low))
                self.budget.add_step(old, new, h, self.fluid.settings.gravity)
                self.step += 1
                self.time += h
                if symptom := report.instability(self.fluid, old, new, self.energy_error(new)):
                    settings = self.fluid.settings
                    longest = self.longest_step(settings)
                    message = report.advice(symptom, settings, longest, self.step, self.time)
                    raise StepError(message, np.reshape(rows, (-1, len(COLUMNS))))
                self._adopt(new)
                rows.append(self._row(old, h))
        caution = report.overshoot(self.fluid.bounds, self.measures, self.time)
        if caution and not self._has_warned:
            self._has_warned = True
            self.world.warn(caution)
        return np.array(rows)

    def energy_error(self, state: Measures) -> float:
        weight = abs(self.fluid.settings.gravity) * state.mass
        return self.budget.error(state.kinetic, 1e-10 * weight * self.grid.size[2])

    def _row(self, old: Measures, h: float) -> tuple[float, ...]:
        new = self.measures
        layer = self.layer
        budget = self.budget
        dz = self.grid.spacing[2]
        before, width = layer.width(old, dz), layer.width(new, dz)
        drive = 2 * layer.atwood * self.fluid.settings.gravity * (before + width)
        return (
            self.time,
            width,
            *layer.shape(new, dz),
            ((width - before) / h) ** 2 / drive if drive > 0 else 0.0,
            new.mass,
            budget.leaked / new.mass,
            new.low,
            new.high,
            new.kinetic,
            budget.released,
            budget.work,
            budget.dissipated,
            budget.filtered,
            self.energy_error(new),
        )

    def edit(self, name: str, values: np.ndarray) -> None:
        """The projection waits for the next step, so that components can be edited one by one."""
        fluid = self.fluid
        if name == "density":
            initial.check_density(self.world, values)
            if self.step == 0:
                initial.check_resolved(self.decomposition, values)
            low, high = initial.extremes(self.world, values[values != fluid.density])
            fluid.bounds = [min(fluid.bounds[0], low), max(fluid.bounds[1], high)]
            fluid.density[...] = values
            np.multiply(fluid.velocity, values, out=fluid.momentum)
            if self.step == 0:
                self._find_fluids(None)
        else:
            initial.check_finite(self.world, values, name)
            fluid.momentum[COMPONENTS[name]] = values * fluid.density
        self._start_again()

    def _start_again(self) -> None:
        self._edited = True
        self.fluid.integrator.last_step = 0.0
        self.fluid.refresh()
        self._measure_again()

    def change(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        fluid = self.fluid
        integrator = fluid.integrator
        old, new = fluid.settings, fluid.settings.changed(settings)
        self._check_fixed_step(new)
        fluid.settings = new
        if new.diffusivity != old.diffusivity or self.step == 0:
            self._start_again()
        else:  # the history is shifted as the rate is, so that a ramp of gravity keeps it
            integrator.old_rate -= integrator.rate
            fluid.refresh()
            integrator.old_rate += integrator.rate
            self._measure_again()
        changed = {name: getattr(new, name) for name in settings}
        self._changed |= changed
        return changed

    def controls(self) -> dict[str, tuple[float, str]]:
        names = ("gravity", "viscosity", "diffusivity", "filter", "cfl")
        return {name: (getattr(self.fluid.settings, name), "") for name in names}

    def starting_values(self, arrays: Collection[str]) -> dict[str, str]:
        names = ["density", "random_seed", *(f"velocity.{name}" for name in COMPONENTS)]
        return dict.fromkeys(names, "")

    def save_state(self) -> dict[str, Any]:
        return {
            "step": self.step,
            "time": self.time,
            "last_step": self.fluid.integrator.last_step,
            "span": self.fluid.span,
            "edited": self._edited,
            "changed": self._changed,
            "diffusivity": self.fluid.settings.diffusivity,
            "bounds": self.fluid.bounds,
            "layer": vars(self.layer),
            "budget": vars(self.budget),
        }

    def restore_state(self, state: dict[str, Any]) -> None:
        self.step, self.time = state["step"], state["time"]
        self._edited = state["edited"]
        self._changed = dict(state["changed"])
        self.layer = Layer(**state["layer"])
        self.budget = Budget(**state["budget"])
        fluid = self.fluid
        fluid.integrator.last_step = state["last_step"]
        fluid.span = state["span"]
        fluid.bounds = list(state["bounds"])
        fluid.settings = self._first_settings.changed(self._changed)
        fluid.refresh()
        self._adopt(self._measure())
        if fluid.settings.diffusivity != state["diffusivity"]:  # an allowed change of the deck
            self._start_again()

    def outline(self) -> list[str]:
        return report.outline(self.fluid, self.layer, self.threads, self.variant)

    def summary(self, history: "xr.Dataset") -> list[str]:
        return report.summary(self.layer, history)

    def draw(self, history: "xr.Dataset", path: Path) -> None:
        density = axial_slice(self.decomposition, self.fluid.density)
        if self.world.rank == 0:
            report.draw(density, self.grid, self.layer, self.time, history, path)
