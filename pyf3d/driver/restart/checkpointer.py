"""Writes a run's checkpoints: on their schedules, on request, and as the run stops or finishes."""

import math
from dataclasses import dataclass
from time import monotonic
from typing import Any

import numpy as np

from pyf3d.driver.agenda import Agenda
from pyf3d.driver.console import timing
from pyf3d.driver.hook import Hook, News
from pyf3d.driver.job import deadline
from pyf3d.driver.job.life_cycle import LifeCycle, Phase
from pyf3d.driver.job.wall_clock import WallClock
from pyf3d.driver.live_run import LiveRun
from pyf3d.driver.output import Output
from pyf3d.driver.restart.checkpoint import Checkpoint, common_policy, daly_interval
from pyf3d.driver.restart.deck_record import DeckRecord
from pyf3d.driver.restart.resume_point import ResumePoint
from pyf3d.driver.restart.saved_state import SavedState, stored_history
from pyf3d.driver.schedules import Due, WallTime, earliest, next_due
from pyf3d.errors import RunError

_GUESSED_RATE = 1e8  # bytes/s for each rank, until a checkpoint has been timed
_LONGEST_PAUSE = 60.0  # s: a longer gap between chunks is a person's, and is not expected again


@dataclass(eq=False)
class Checkpointer(Hook):
    """Every method is collective, unless it says otherwise."""

    run: LiveRun
    agenda: Agenda
    output: Output | None  # without it, the run has no directory and gets no checkpoints
    resume_point: ResumePoint
    life: LifeCycle
    wall: WallClock
    filesystem: Any  # as `Simulation` was given it
    deck: DeckRecord

    def __post_init__(self) -> None:
        saved = self.resume_point.saved
        self.added: list[Checkpoint] = []  # by the deck
        self.name = saved.name if saved else None  # of the newest checkpoint
        self._step = saved.step if saved and self.resume_point.continues else -1  # of that one
        self._due = Due()  # the next checkpoint
        self._scheduled = 0  # how many of `added` count toward `_due`
        self._cost: float | None = None  # s that a checkpoint takes
        self._policy = common_policy([])
        self._configured = False
        self._end = math.inf  # of the job, on rank 0's clock
        self._looked = math.inf  # when `out_of_time` was last asked

    def add(self, checkpoint: Checkpoint) -> None:
        self._policy = common_policy([*self.added, checkpoint])
        self.added.append(checkpoint)
        self._configured = False
        if checkpoint.wall_limit is not None:
            self._end = min(self._end, deadline.process_start() + float(checkpoint.wall_limit))

    def configure(self) -> None:
        """Check the storage. This touches the cache, so the directory's lock must be held."""
        if not self._configured:
            self.resume_point.store.configure(self._policy, self.filesystem)
            self._configured = True
            if self.run.world.rank == 0:
                self._end = min(self._end, deadline.slurm_end())

    def before_chunk(self) -> Due:
        if self.output:
            self._start_schedules()
        return self._due

    def after_chunk(self, news: News) -> News:
        # A run that is about to stop writes a durable checkpoint anyway.
        if not news.reason and self._due.is_reached(self.run.solver, self.wall.now):
            self.run.user.keep()
            self.write(durable=False)
        return news

    def _start_schedules(self) -> None:
        """Start each checkpoint schedule that has not started yet."""
        solver = self.run.solver
        if self._cost is None:
            arrays = solver.registry.stored.values()
            held = sum(array.box.size * np.dtype(array.dtype).itemsize for array in arrays)
            self._cost = 0.02 + self.run.world.maximum(held) / _GUESSED_RATE
        for checkpoint in self.added[self._scheduled :]:
            schedules = [checkpoint.every]
            if checkpoint.mtbf is not None:
                schedules.append(WallTime(daly_interval(self._cost, float(checkpoint.mtbf))))
            dues = (next_due(each, solver, self.wall.now) for each in schedules)
            self._due = earliest([self._due, *dues])
        self._scheduled = len(self.added)

    def out_of_time(self, chunk: float) -> bool:
        """Not collective. Whether the job must stop now, if a chunk takes this many seconds."""
        cycle = max(chunk, monotonic() - self._looked)
        self._looked = monotonic()
        return deadline.is_near(self._end, self._cost or 0.0, min(cycle, chunk + _LONGEST_PAUSE))

    def check_possible(self) -> None:
        """Not collective. Refuse a request for a checkpoint, if none can be written now."""
        step = self.run.solver.step
        if not self.output or not step:
            lack = "has taken no step" if self.output else 'has no directory="..."'
            raise RunError(f"There can be no checkpoint: the simulation {lack}.")
        if self.life.phase in (Phase.MID_STEP, Phase.BROKEN) or step != len(self.run.history):
            raise RunError("There can be no checkpoint: an error has cut the last step short.")

    def write_now(self) -> None:
        """Write a durable checkpoint, with sim.user as it is now."""
        self.run.user.keep()
        self.write(durable=True)

    def write_at_stop(self, why: str) -> None:
        """Write a durable checkpoint, and record that the run has stopped."""
        assert self.output is not None
        self.write_now()
        self.settle()
        self.output.mark("stopped", self.run.solver.step, self.run.solver.time, why)

    def write_final(self) -> None:
        """Write the checkpoint that ends a run, unless there is one or the deck wants none."""
        if self._step != self.run.solver.step and all(each.final for each in self.added):
            self.write(durable=True)

    def flush_output(self) -> None:
        """Make the dumps and the history durable, up to the present step."""
        with self.run.stopwatch(timing.IO):
            self.agenda.flush()
            if self.output:
                self.output.save_history()

    def write(self, durable: bool) -> None:
        """Write a checkpoint. Unless it must be `durable`, it may go to the nodes' cache."""
        assert self.output is not None
        self.flush_output()
        run, solver = self.run, self.run.solver
        state = self._state().as_plain()
        history = stored_history(run.history.rows, run.world.rank == 0)
        arrays = solver.registry.stored.values()
        with run.stopwatch(timing.IO):
            began = monotonic()
            self.configure()
            store = self.resume_point.store
            self.name = store.write(solver.step, solver.time, state, arrays, durable, history)
            self._step = solver.step
            self._cost = run.world.maximum(monotonic() - began)
            self.wall.read()
        self._due = Due()  # every schedule starts again from here
        self._scheduled = 0
        self._start_schedules()
        self.output.note_checkpoint()

    def _state(self) -> SavedState:
        run, solver = self.run, self.run.solver
        return SavedState(
            run=self.resume_point.identity,
            deck=self.deck.fingerprint(solver),
            choices=solver.choices,
            shares=run.shares,
            columns=[column["name"] for column in run.history.columns],
            components={name: one.save_state() for name, one in solver.registry.components.items()},
            diagnostics=self.agenda.save_state(),
            changes=run.changes.made,
            users=run.user.save_state(),
            past=run.past.as_plain(),
            spans=self.deck.parameter_spans(self.resume_point),
            later_fields=run.later_fields,
        )

    def settle(self) -> None:
        """Make the newest checkpoint durable, and empty the cache."""
        if self.output:
            self.resume_point.store.close()
