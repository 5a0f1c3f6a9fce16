"""Builds solvers from a deck's description, and checks the deck against its checkpoint."""

import copy
import dataclasses
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from xxhash import xxh3_64_hexdigest

from pyf3d.driver.console.warning_log import WarningLog, heard_by, unheard
from pyf3d.driver.deck.launch_options import launch_options
from pyf3d.driver.job import redistribute
from pyf3d.driver.job.balancing import SpareMemory
from pyf3d.driver.job.threads import choose_threads
from pyf3d.driver.live_run import LiveRun
from pyf3d.driver.options import Options
from pyf3d.driver.package import Problem, Resources, Solver
from pyf3d.driver.past.past import Past, record_of_launch
from pyf3d.driver.restart import settings
from pyf3d.driver.restart.portable import portable
from pyf3d.driver.restart.resume_point import Restart, ResumePoint, is_relaunch
from pyf3d.errors import ModelWarning, RunError, StorageError
from pyf3d.io.broadcast import provenance
from pyf3d.io.checkpoints.catalogue import FOLDER
from pyf3d.io.filesystem import choose_scheme
from pyf3d.io.run_directory import spans
from pyf3d.io.run_directory.directory import RunDirectory
from pyf3d.io.run_directory.lock import Lock
from pyf3d.parallel import plain
from pyf3d.parallel.job import session
from pyf3d.parallel.world import World

_COMPARED = ("settings", "digests", "inputs")


def _launches_before(path: Path | str | None, step: int) -> list[dict[str, Any]]:
    """`path` is a run's directory, or one of its checkpoints."""
    if path is None:
        return []
    folder = Path(path).parents[1] if Path(path).parent.name == FOLDER else Path(path)
    try:
        return [
            each for each in RunDirectory(folder).launches() if each.get("first_step", 0) < step
        ]
    except StorageError:  # the checkpoint is complete without them
        return []


class Setup:
    """It writes nothing. Making one is collective, and so are its methods unless they say not."""

    def __init__(self, world: World, problem: Problem, options: Options) -> None:
        self._world = world
        self._problem = problem
        self.options = options
        with world.agreeing():
            launch_options().check_settings_used()
            self._deck = settings.record(problem.describe(), options.random_seed)
        fresh = options.restart == "fresh" or launch_options().fresh
        own = {name: portable(value) for name, value in vars(options).items() if name != "threads"}
        settings.check_ranks_agree(world, own | self._deck["settings"] | {"--fresh": fresh})
        threads = choose_threads(world, options.threads)
        self._resources = Resources(
            world,
            options.ranks,
            threads,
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
        self._edits: dict[str, list] = {}  # made before the first step: [ranks, checksum] by field
        self._launches: list[dict[str, Any]] | None = None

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
        return LiveRun(self._world, solver, shares, user, log, past)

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
        setup._edits = dict(self._edits)
        return setup, branch

    def checksum(self, solver: Solver) -> str:
        """Not collective. Return a text that is equal for decks that describe the same run."""
        parts = (settings.lasting(self._deck), solver.digests)
        problem = [sorted(part.items()) for part in parts]
        return xxh3_64_hexdigest(plain.encode(problem))

    def provenance(self) -> dict[str, Any]:
        """Return, on rank 0, the deck and the files that the run was made from."""
        reader = self.options.deck_reader
        own = provenance() if self._world.rank in (0, reader) else {}
        if reader == 0:
            return own
        decks = self._world.broadcast(own, reader)
        return decks | {"inputs": decks["inputs"] | own.get("inputs", {})}

    def note_first_edit(self, name: str, values: np.ndarray) -> None:
        """Record an edit before the first step. A resume compares it, as it does the settings."""
        own = xxh3_64_hexdigest(np.ascontiguousarray(values).reshape(-1).view(np.uint8).data)
        checksum = xxh3_64_hexdigest("".join(self._world.all_gather(own)).encode())
        self._edits[name] = [self._world.size, checksum]

    def _earlier_choices(self) -> dict[str, Any] | None:
        """Return the checkpoint's choices, unless this deck will be refused for differing from it.

        In that case they could cause errors that hide the deck's own faults.
        """
        if (state := self._resume_point.state) is None:
            return None
        changed = settings.changes(state.deck, self._deck, "settings")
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
            if set(self._edits) - edited:
                del run.solver  # to free its memory first
                run.solver = self._build(self._earlier_choices(), run.shares)

    def fingerprint(self, solver: Solver) -> dict[str, Any]:
        """Return what must not change when the run resumes."""
        made_from = self.provenance()

        def inputs() -> dict[str, list[str]]:
            code = {*made_from["included"], (made_from["deck"] or {}).get("path")}
            files = {path: sum_ for path, sum_ in made_from["inputs"].items() if path not in code}
            # A notebook's inputs are those of every run that it has ever built.
            return settings.by_file_name(files) if session.is_script() else {}

        known = self._deck | {"digests": dict(solver.digests)}
        known["corrections"] = len(self._problem.corrections)
        return known | {"inputs": self._world.on_root(inputs), "edits": self._edits}

    def _compared(self, solver: Solver) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the checkpoint's fingerprint and this deck's. With no checkpoint, they are equal.

        A pulse's digest is left out of both if the checkpoint has its value at every step, since
        `Past` then compares those.
        """
        state = self._resume_point.state
        new = self.fingerprint(solver)
        known = (state.past or {}).get("functions", {}) if state else {}
        old, new = (
            deck | {"digests": {n: each for n, each in deck["digests"].items() if n not in known}}
            for deck in (state.deck if state else new, new)
        )
        return old, new

    @property
    def _source(self) -> str:
        start = self._resume_point
        assert start.saved
        place = start.branched_from if start.saved.foreign else self.options.directory
        return f"The checkpoint {start.saved.name} in {place}"

    def check_resume(self, run: LiveRun) -> list[str]:
        """Refuse a directory that cannot be used, or a deck that differs from its checkpoint.

        Returns remarks on the differences that are allowed, and on physics corrected since.
        """
        start, allowed = self._resume_point, self.options.allow_changes
        saved, state, solver = start.saved, start.state, run.solver
        old, new = self._compared(solver)
        if start.refusal:
            raise start.refusal
        names = [name for deck in (old, new) for part in _COMPARED for name in deck[part]]
        names += self._world.broadcast(
            list(settings.by_file_name(self.provenance().get("inputs", {})))
        )
        settings.check_allowed_names(allowed, names)
        if saved is None or state is None:
            return []
        causes = run.past.causes(state.past or {})
        remarks = settings.check_changes(old, new, allowed, self._source, causes)
        if plain.encode(state.choices) != plain.encode(solver.choices) and not remarks:
            raise RunError(
                f"The checkpoint {saved.name} was made with {state.choices}, but this "
                f"simulation was built with {solver.choices}. Make the Simulation again."
            )
        starting = solver.starting_values(saved.arrays)
        for message in settings.overruled(old, new, state.changes, starting):
            self._world.warn(message)
        return [*self._problem.corrections[old.get("corrections", 0) :], *remarks]

    def begin_replay(self, run: LiveRun, times: np.ndarray) -> None:
        """Have the run's `past` hold the deck to the checkpoint, whose steps ended at `times`."""
        saved, state = self._resume_point.saved, self._resume_point.state
        assert saved and state
        old, new = self._compared(run.solver)
        record = state.past or record_of_launch(self._earlier_launches()[-1:])
        run.past.expect(record, self._source, times, state.changes)
        run.past.compare_first_edits(by_values=settings.compares_first_edits(old, new))
        if settings.changes(old, new, "inputs"):  # which has been allowed, and may alter them
            run.past.allow(run.solver.time_functions())
        if other := run.changes.first_unshared(state.changes, saved.step):
            words = f"sim.replay: only one of the two runs has {other.call} at step {other.step}"
            run.past.find(settings.EDITS, words)

    def _earlier_launches(self) -> list[dict[str, Any]]:
        """Return those that led to the checkpoint, if its run's directory is at hand."""
        saved, start = self._resume_point.saved, self._resume_point
        if self._launches is None:
            step = saved.step if saved else 0
            path = self.options.directory if start.continues else start.branched_from
            self._launches = self._world.on_root(lambda: _launches_before(path, step))
        return self._launches

    def parameter_spans(self) -> list[spans.Span]:
        """Return which parameters have held for which steps, this launch's included."""
        saved, state = self._resume_point.saved, self._resume_point.state
        earlier = (state.spans or spans.of_launches(self._earlier_launches())) if state else []
        parameters = self._world.broadcast(self.provenance().get("parameters"))
        return spans.continued(earlier, saved.step if saved else 0, parameters)

    def launch(self, solver: Solver) -> dict[str, Any]:
        """Return what the directory records of this launch."""
        saved = self._resume_point.saved
        return self.provenance() | {
            "settings": self._deck["settings"],
            "digests": solver.digests,
            "choices": solver.choices,
            "records": dict(solver.records),
            "ranks": self._world.size,
            "threads": self._resources.threads,
            "resumed_from": saved and saved.name,
            "first_step": int(solver.step),
            "spans": self.parameter_spans(),
            "allow_changes": list(self.options.allow_changes),
        }
