"""Moves a run to a new solver, when the present one finds its ranks' work uneven.

A laser run moves the boundaries along z if that would make a step at least 1.08 times as fast, by
each rank's processor time. No bit of the result changes. A move needs room for a second copy of the
state; without it, the boundaries move at the next restart. Boundaries along x and y, and those of
GPU runs, stay even.
"""

import gc
import math
from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic
from typing import Any

from pyf3d.driver.agenda import Agenda
from pyf3d.driver.console.progress import Progress
from pyf3d.driver.console.timing import BALANCING
from pyf3d.driver.hook import Hook, News
from pyf3d.driver.job.wall_clock import WallClock
from pyf3d.driver.live_run import LiveRun
from pyf3d.driver.package import Solver
from pyf3d.errors import Error, RunError
from pyf3d.parallel import memory
from pyf3d.parallel.job import host
from pyf3d.parallel.world import World

FIRST, LONGEST = 2.0, 120.0  # s of stepping between checks, doubling from one to the other
PAYBACK = 20  # after a move, the run steps for this many times its cost before the next check
_MARGIN = 1.1  # on the memory that a second solver is expected to take


class SpareMemory:
    """Collective. Make it before the solver: a container's limit does not shrink with use."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._at_first = memory.node_memory() if world.size == 1 or world.node.rank == 0 else 0
        self._resident = host.resident_memory()

    def fits_another(self) -> bool:
        """Whether every node has room for a second copy of all that its ranks have taken since."""
        node = self._world.node
        taken = _MARGIN * sum(node.all_gather(max(host.resident_memory() - self._resident, 0)))
        full = node.rank == 0 and (2 * taken > self._at_first or taken > memory.node_memory())
        return not self._world.maximum(full)


@dataclass(eq=False)
class Balancer(Hook):
    """Asks the solver now and then for better shares of the work, and moves the run to them."""

    run: LiveRun
    agenda: Agenda
    wall: WallClock
    progress: Progress
    spare: SpareMemory
    rebuild: Callable[[Solver, Any], Solver]  # a solver like this one, with these shares
    on_move: Callable[[], None]  # drops other references to the old solver

    def __post_init__(self) -> None:
        self._interval = FIRST
        self._next = FIRST  # the next check, in seconds of stepping

    def after_chunk(self, news: News) -> News:
        run, stepped, began = self.run, self.wall.stepped, monotonic()
        if news.reason or news.arrived or stepped < self._next:
            return news
        self._interval = min(2 * self._interval, LONGEST)
        self._next = stepped + self._interval
        with run.stopwatch(BALANCING):
            shares = run.solver.rebalanced()
            if shares is None or not self._move(shares):
                return news
        self._next = max(self._next, stepped + PAYBACK * run.world.maximum(monotonic() - began))
        where = self.progress.where(run.solver.step, run.solver.time)
        self.progress.say(f"Moved the ranks' boundaries to even out their work, at {where}.")
        return news

    def _move(self, shares: Any) -> bool:
        """Returns whether the run has moved. If it cannot, its next launch uses the shares."""
        run = self.run
        run.shares = shares
        try:
            if not self.spare.fits_another():
                raise RunError("There is not enough memory for a second copy of the run.")
            solver = self.rebuild(run.solver, shares)
        except Error as error:
            self._next = math.inf
            self.progress.say(f"The ranks keep their uneven shares until a restart. {error}")
            return False
        self.agenda.flush()
        self.agenda.move_to(solver)
        run.stopwatch.retire(run.solver)
        run.solver = solver
        self.on_move()
        gc.collect()  # a solver and its registry refer to each other
        return True
