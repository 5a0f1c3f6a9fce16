"""The state of a run in this process: its solver, and the records that grow as it steps."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any

from pyf3d.driver.console.timing import Stopwatch
from pyf3d.driver.console.warning_log import WarningLog, heard_by
from pyf3d.driver.history import History
from pyf3d.driver.package import Solver
from pyf3d.driver.past.past import Past
from pyf3d.driver.restart.change_log import Change, ChangeLog
from pyf3d.driver.restart.portable import set_call
from pyf3d.driver.restart.user_data import UserData
from pyf3d.parallel.world import World


class LiveRun:
    """Balancing replaces `solver` and `shares`, so keep no reference to either across steps."""

    def __init__(
        self,
        world: World,
        solver: Solver,
        shares: Any,
        user: dict[str, Any],
        warnings: WarningLog,
        past: Past,
    ) -> None:
        self.world = world
        self.solver = solver
        self.shares = shares  # the `Resources.shares` to build the next solver with
        self.history = History(solver.columns)
        self.changes = ChangeLog()
        self.user = UserData(world, user)
        self.warnings = warnings
        self.past = past
        self.stopwatch = Stopwatch()
        self.later_fields: dict[str, list[int]] = {}  # the `extent` at which each was added
        self._first_fields = set(solver.registry.derived)

    @property
    def extent(self) -> list[int]:
        """How many steps it has taken, and how many sets and edits it has made."""
        return [int(self.solver.step), len(self.changes.made)]

    def note_fields(self) -> None:
        """Not collective. Note new fields, so that a replay can list only those of its time."""
        for name in self.solver.registry.derived:
            if name not in self._first_fields:
                self.later_fields.setdefault(name, self.extent)

    def set(
        self,
        settings: Mapping[str, Any],
        in_callback: bool = False,
        request: str | None = None,
        call: str = "",
    ) -> dict[str, Any]:
        """Collective. Change settings and log that. Returns the values that the solver accepted."""
        accepted = self.solver.change(settings)
        self.log(call or set_call(settings), in_callback, settings=accepted, request=request)
        return accepted

    def log(self, call: str, in_callback: bool, **details: Any) -> None:
        """Not collective. Log a `Change` at the present step."""
        solver = self.solver
        self.changes.add(Change(int(solver.step), float(solver.time), call, in_callback, **details))
        self.note_fields()

    def logging_warnings(self) -> AbstractContextManager[None]:
        """Not collective. Warnings that are given inside the `with` are saved with the run."""
        return heard_by(lambda message: self.warnings.add(message, self.solver.time))
