"""Takes a resumed deck through the calls that its checkpoint has already made, and loads it."""

from bisect import bisect_right

import numpy as np

from pyf3d.driver.agenda import Agenda
from pyf3d.driver.live_run import LiveRun
from pyf3d.driver.restart.resume_point import ResumePoint
from pyf3d.driver.restart.saved_state import stored_history
from pyf3d.driver.restart.settings import EDITS, is_allowed
from pyf3d.driver.schedules import SLACK, Due
from pyf3d.errors import InputError, RunError


class Replay:
    """A clock that moves through the saved history, while the solver stays at step 0.

    The call that reaches the checkpoint's step is the one that wrote it, and loads it.
    """

    def __init__(self, resume_point: ResumePoint, run: LiveRun, allowed: tuple[str, ...]) -> None:
        """Collective. Checks the sets and edits that the deck has made before its first step."""
        assert resume_point.saved and resume_point.state
        self.saved = resume_point.saved
        self._state = resume_point.state
        self._store = resume_point.store
        self._run = run
        self._allowed = allowed
        self._first_dt = run.solver.dt
        self.step = 0
        self.time = 0.0
        run.changes.expect(self._state.changes)
        for change in run.changes.made:
            self.skip(change.call)
        self._rows = self._saved_history()
        self.times = self._rows[:, 0]

    def _saved_history(self) -> np.ndarray:
        """Collective. Return the checkpoint's history. Columns that it lacks hold NaN."""
        world, names, columns = self._run.world, self._state.columns, self._run.history.columns
        saved = np.empty((self.saved.step, len(names)))
        self._store.load(self.saved, [stored_history(saved, world.rank == 0)])
        saved = np.frombuffer(world.broadcast_bytes(saved.tobytes())).reshape(saved.shape)
        rows = np.full((len(saved), len(columns)), np.nan)
        for number, column in enumerate(columns):
            if column["name"] in names:
                rows[:, number] = saved[:, names.index(column["name"])]
        return rows

    @property
    def dt(self) -> float:
        if self.step == len(self._rows):
            return float(np.diff(self.times[-2:], prepend=0)[-1])
        taken = float(self._rows[self.step, 0]) - self.time
        if self.step and self._run.changes.unrepeated(self.step):
            # A set or an edit that is still to come may be what changed a steady step.
            before = np.diff(self._rows[: self.step, 0][-3:], prepend=0)[-2:]
            taken = float(before[-1]) if np.ptp(before) < SLACK * taken else taken
        return self._first_dt if abs(taken - self._first_dt) < SLACK * taken else taken

    @property
    def extent(self) -> list[int]:
        """What `LiveRun.extent` was when the deck was first here."""
        made = bisect_right(self._state.changes, self.step, key=lambda change: change.step)
        return [self.step, made - len(self._run.changes.unrepeated(self.step))]

    def move(self, goal: Due) -> bool:
        """Go to the goal, but not past the checkpoint. Returns whether it is at the checkpoint."""
        history, first = self._run.history, self.step + 1
        while self.step < len(self._rows) and not goal.is_reached(self):
            self.time = float(self._rows[self.step, 0])
            self.step += 1
        history.extend(self._rows[len(history) : self.step])
        self._run.user.replay(self._state.users, first, self.step)
        return self.step == len(self._rows)

    def load(self, agenda: Agenda) -> list[str]:
        """Collective. Load the checkpoint. Returns remarks on what the deck no longer has."""
        saved, state, run, solver = self.saved, self._state, self._run, self._run.solver
        if not is_allowed(EDITS, self._allowed):
            run.user.check_doubts(state.users, f"allow_changes=['{EDITS}']")
        self._store.load(saved, solver.registry.stored.values())
        for name, component in solver.registry.components.items():
            if name in state.components:
                component.restore_state(state.components[name])
        if abs(solver.time - saved.time) > SLACK * solver.dt:
            raise InputError(
                f"The checkpoint {saved.name} is of t = {saved.time:.6g}, but with this deck's "
                f"step it would be of t = {solver.time:.6g}. A change that alters the step cannot "
                'be allowed. Put the deck back as it was, or start again with restart="fresh" '
                "(--fresh)."
            )
        run.user.restore_state(state.users)
        run.changes.made[:] = state.changes
        gone = agenda.restore_state(state.diagnostics)
        return [f"No longer in the deck, so not carried on: {', '.join(gone)}."] if gone else []

    def skip(self, call: str) -> None:
        """Pass over a set or an edit. It is refused unless the checkpoint holds its effect."""
        saved, changes = self.saved, self._run.changes
        if changes.repeats(self.step, call):
            return
        cause = (
            f"The deck calls {call} at step {self.step}, but the run is resuming from "
            f"{saved.name}, at step {saved.step} (t = {saved.time:.6g}), so it can have no effect."
        )
        if is_allowed(EDITS, self._allowed):
            self._run.world.warn(cause)
            return
        earlier = ", ".join(changes.unrepeated(self.step)) or "no such call there"
        raise InputError(
            f"{cause} The earlier run made {earlier}. Move the call after sim.run(until="
            f'{saved.time!r}), start again with restart="fresh" (--fresh), or pass over it with '
            f"allow_changes=['{EDITS}']."
        )

    def refuse_read(self, what: str) -> None:
        if self.step:
            raise RunError(
                f"{what} cannot be read at step {self.step}: the deck is being replayed up to its "
                f"checkpoint {self.saved.name} (t = {self.saved.time:.6g}), and until then only "
                "sim.time and sim.history are known. Read fields in a Callback, after the last "
                "`run`, or under `if not sim.replaying:`; or choose an earlier checkpoint, or "
                'restart="fresh" (--fresh).'
            )
