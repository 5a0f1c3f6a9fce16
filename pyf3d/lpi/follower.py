"""How a run revises its plan as its plasma and its settings change."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from pyf3d.driver.package import ImpasseError
from pyf3d.errors import Error
from pyf3d.lpi.diagnostics.ledger import Ledger
from pyf3d.lpi.diagnostics.validity import Validity
from pyf3d.lpi.lookout import Lookout, laser_rays
from pyf3d.lpi.plan.choices import Plan, revised_plan, with_step
from pyf3d.lpi.settings import Settings
from pyf3d.lpi.waves.state import Waves


class Followed(Protocol):
    """What a follower needs of the solver."""

    plan: Plan
    settings: Settings
    waves: Waves
    ledger: Ledger
    validity: Validity
    step: int
    clock_steps: int
    time: float
    dt: float

    def adopt(self, plan: Plan) -> None: ...


class Follower:
    """Collective. It decides on each new plan, and the solver adopts it.

    A resumed run follows nothing until it has the checkpoint's state. Until then it shows the deck
    the steps that the first launch did, whose planes are `opening`.
    """

    def __init__(self, solver: Followed, opening: list[int]) -> None:
        self._solver, self.opening = solver, opening
        self.lookout = Lookout()

    def _follow(self, measure: bool = False, edited: str | None = None) -> None:
        """Revise the plan for the plasma and the settings as they are now, and with `measure` for
        where the laser is. If it refuses, nothing has changed."""
        solver, medium = self._solver, self._solver.plan.medium
        rays = laser_rays(solver.waves, medium) if measure and not medium.uniform else []
        plan = revised_plan(solver.plan, solver.settings, solver.step > 0, rays, edited)
        if not solver.step:
            plan.opening = [*plan.opening, plan.block_planes]
        solver.adopt(plan)
        self.lookout.is_owed = False

    def follow_change(self, edited: str | None = None) -> None:
        """After a set or an edit. Warns if the deck's own step or envelopes no longer suit."""
        solver = self._solver
        if self.opening:
            self.opening = self.opening[1:] or self.opening
            solver.dt = solver.plan.optics.step_length(self.opening[0])
            return
        self._follow(edited=edited)
        self.lookout.changed = solver.step
        self.warn_of_step()

    def _step_warnings(self) -> dict[tuple[str, str], str]:
        settings = self._solver.settings
        return self._solver.plan.step_warnings(settings.beams, settings.seeds)

    def warn_of_step(self) -> None:
        found = self._step_warnings()
        self._solver.validity.given |= found.keys()
        for message in found.values():
            self._solver.plan.medium.world.warn(message)

    def look(self) -> None:
        """Between steps, revise the plan if that is due."""
        solver, lookout, plan = self._solver, self.lookout, self._solver.plan
        wanted = plan.problem.planes_per_step
        if wanted and wanted != plan.block_planes:  # as a resumed deck may ask
            if plan.block_planes % wanted and solver.clock_steps % (plan.slow_steps or 1):
                return
            solver.adopt(with_step(plan, wanted))
        elif lookout.long_step_fails(plan, solver.step, solver.ledger.error):
            solver.adopt(with_step(plan, 1))
        elif not (lookout.is_due(plan, solver.step) or lookout.is_owed):
            return
        crossing = max(ring.length for ring in solver.waves.lasers) * solver.plan.dt
        self._follow(measure=solver.time > crossing)
        solver.validity.warn_of_step(solver.time, self._step_warnings())

    @contextmanager
    def owed_if_refused(self) -> Iterator[None]:
        """The run then looks again before its next step, and stops unless all is well by then."""
        try:
            yield
        except Error:
            self.lookout.is_owed = True

    def look_if_owed(self) -> None:
        try:
            if self.lookout.is_owed:
                self.look()
        except Error as error:
            raise ImpasseError(
                f"At t = {self._solver.time:.6g} ps the run cannot follow its plasma. {error}"
            ) from None
