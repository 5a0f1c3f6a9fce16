"""Builds solvers from a deck's description, with the choices of the checkpoint that it has."""

import copy
import dataclasses
import warnings
from pathlib import Path
from typing import Any

from pyf3d.driver.console.warning_log import WarningLog, heard_by, unheard
from pyf3d.driver.deck.launch_options import launch_options
from pyf3d.driver.job import redistribute
from pyf3d.driver.job.balancing import SpareMemory
from pyf3d.driver.job.threads import choose_threads
from pyf3d.driver.live_run import LiveRun
from pyf3d.driver.options import Options
from pyf3d.driver.package import Problem, Resources, Solver
from pyf3d.driver.past.past import Past
from pyf3d.driver.restart import settings
from pyf3d.driver.restart.deck_record import DeckRecord
from pyf3d.driver.restart.portable import portable
from pyf3d.driver.restart.resume_point import Restart, ResumePoint, is_relaunch
from pyf3d.errors import ModelWarning, RunError
from pyf3d.io.filesystem import choose_scheme
from pyf3d.io.run_directory.lock import Lock
from pyf3d.parallel.world import World


class Setup:
    """It writes nothing. Making one is collective, and so are its methods."""

    def __init__(self, world: World, problem: Problem, options: Options) -> None:
        self._world = world
        self._problem = problem
        self.options = options
        with world.agreeing():
            launch_options().check_settings_used()
            self.deck = DeckRecord(world, problem, options)
        fresh = options.restart == "fresh" or launch_options().fresh
        own = {name: portable(value) for name, value in vars(options).items() if name != "threads"}
        settings.check_ranks_agree(
            world, own | self.deck.described["settings"] | {"--fresh": fresh}
        )
        self.threads = choose_threads(world, options.threads)
        self._resources = Resources(
            world,
            options.ranks,
            self.threads,
            options.random_seed,
            keeps_samples=bool(options.directory),
        )
        directory = options.directory
        choose_scheme(world, options.filesystem, directory or Path.cwd(), "checkpoints")
        self.lock = Lock(directory) if directory else None
        restart = Restart(directory, options.named_start, fresh)
        if directory and world.on_root(lambda: is_relaunch(directory)):
            restart = Restart(directory)
        self._resume_point = ResumePoint(world, restart, self.lock)
        self.spare = SpareMemory(world)

    def build_run(self, user: dict[str, Any]) -> LiveRun:
        """Build the run at step 0, with the choices and shares of the checkpoint that it has."""
        choices = self._earlier_choices()
        state = self._resume_point.state
        shares = state.shares if state and choices is not None else None
        log = WarningLog()
        with heard_by(lambda message: log.add(message, 0.0)):
            solver = self._build(choices, shares)
        past = Past(self._world, self.options, user)
        past.note_classes({settings.SOLVER: solver, **self._problem.extensions()})
        run = LiveRun(self._world, solver, shares, user, log, past)
        if state and choices is not None:
            run.later_fields |= state.later_fields
        return run

    def _build(self, choices: dict[str, Any] | None, shares: Any) -> Solver:
        return self._problem.build(dataclasses.replace(self._resources, shares=shares), choices)

    def rebuild(self, present: Solver, shares: Any) -> Solver:
        """Build a solver like the present one, at step 0, to copy the state to."""
        with warnings.catch_warnings(), unheard():
            warnings.simplefilter("ignore", ModelWarning)  # the first build gave them
            solver = self._build(present.choices, shares)
        if differing := settings.resampled(present.digests, solver.digests):
            raise RunError(
                f"The input of {', '.join(differing)} no longer gives the values that the run "
                "began with, so the run cannot be built a second time."
            )
        return solver

    def branch(self, run: LiveRun, user: dict[str, Any]) -> tuple["Setup", LiveRun]:
        """Return copies of this setup and of the run as it stands, with no directory."""
        solver = self.rebuild(run.solver, run.shares)
        redistribute.copy_state(self._world, run.solver.registry, solver.registry)
        options = self.options.without_directory()
        past = Past(self._world, options, user)
        branch = LiveRun(self._world, solver, run.shares, user, WarningLog(), past)
        branch.history.extend(run.history.rows)
        branch.changes.made += run.changes.made
        setup = copy.copy(self)
        setup.options = options
        setup.lock = None
        setup._resume_point = ResumePoint(self._world, Restart(), None)
        setup.deck = self.deck.for_branch(options)
        return setup, branch

    def _earlier_choices(self) -> dict[str, Any] | None:
        """Return the checkpoint's choices, unless this deck will be refused for differing from it.

        In that case they could cause errors that hide the deck's own faults.
        """
        if (state := self._resume_point.state) is None:
            return None
        changed = settings.changes(state.deck, self.deck.described, "settings")
        allowed = all(settings.is_allowed(name, self.options.allow_changes) for name in changed)
        return state.choices if allowed else None

    def current_resume_point(self) -> ResumePoint:
        """Choose again if the directory has changed, as it may between the build and a step."""
        if not self._resume_point.is_current():
            self._resume_point = ResumePoint(self._world, self._resume_point.restart, self.lock)
        return self._resume_point

    def undo_new_edits(self, run: LiveRun) -> None:
        """Build the solver again if the deck has edited a field that the checkpoint's run did not.

        Loading replaces only the fields that that run edited, so such an edit would stay in force.
        """
        state = self._resume_point.state
        if state and settings.is_allowed(settings.EDITS, self.options.allow_changes):
            edited = {change.edited for change in state.changes}
            if set(self.deck.first_edits) - edited:
                del run.solver  # to free its memory first
                run.solver = self._build(self._earlier_choices(), run.shares)
