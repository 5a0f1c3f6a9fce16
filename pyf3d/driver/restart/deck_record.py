"""What a run records of its deck, and how a resumed deck is compared with that."""

import copy
from pathlib import Path
from typing import Any

import numpy as np
from xxhash import xxh3_64_hexdigest

from pyf3d.driver.live_run import LiveRun
from pyf3d.driver.options import Options
from pyf3d.driver.package import Problem, Solver
from pyf3d.driver.past.past import record_of_launch
from pyf3d.driver.restart import settings
from pyf3d.driver.restart.resume_point import ResumePoint
from pyf3d.errors import RunError, StorageError
from pyf3d.io.broadcast import provenance
from pyf3d.io.checkpoints.catalogue import FOLDER
from pyf3d.io.run_directory import spans
from pyf3d.io.run_directory.directory import RunDirectory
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


class DeckRecord:
    """Its methods are collective unless they say not. `start` is where the run starts from."""

    def __init__(self, world: World, problem: Problem, options: Options) -> None:
        """Not collective."""
        self._world = world
        self._problem = problem
        self._options = options
        self.described = settings.record(problem.describe(), options.random_seed)
        self.first_edits: dict[str, list] = {}  # before the first step: [ranks, checksum] by field
        self._launches: list[dict[str, Any]] | None = None

    def for_branch(self, options: Options) -> "DeckRecord":
        """Not collective. Return a copy for a run with these options."""
        other = copy.copy(self)
        other._options = options
        other.first_edits = dict(self.first_edits)
        return other

    def checksum(self, solver: Solver) -> str:
        """Not collective. Return a text that is equal for decks that describe the same run."""
        parts = (settings.lasting(self.described), solver.digests)
        problem = [sorted(part.items()) for part in parts]
        return xxh3_64_hexdigest(plain.encode(problem))

    def provenance(self) -> dict[str, Any]:
        """Return, on rank 0, the deck and the files that the run was made from."""
        reader = self._options.deck_reader
        own = provenance() if self._world.rank in (0, reader) else {}
        if reader == 0:
            return own
        decks = self._world.broadcast(own, reader)
        return decks | {"inputs": decks["inputs"] | own.get("inputs", {})}

    def note_first_edit(self, name: str, values: np.ndarray) -> None:
        """Record an edit before the first step. A resume compares it, as it does the settings."""
        own = xxh3_64_hexdigest(np.ascontiguousarray(values).reshape(-1).view(np.uint8).data)
        checksum = xxh3_64_hexdigest("".join(self._world.all_gather(own)).encode())
        self.first_edits[name] = [self._world.size, checksum]

    def fingerprint(self, solver: Solver) -> dict[str, Any]:
        """Return what must not change when the run resumes."""
        made_from = self.provenance()

        def inputs() -> dict[str, list[str]]:
            code = {*made_from["included"], (made_from["deck"] or {}).get("path")}
            files = {path: sum_ for path, sum_ in made_from["inputs"].items() if path not in code}
            # A notebook's inputs are those of every run that it has ever built.
            return settings.by_file_name(files) if session.is_script() else {}

        known = self.described | {"digests": dict(solver.digests)}
        known["corrections"] = len(self._problem.corrections)
        return known | {"inputs": self._world.on_root(inputs), "edits": self.first_edits}

    def _compared(
        self, start: ResumePoint, solver: Solver
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the checkpoint's fingerprint and this deck's. With no checkpoint, they are equal.

        A pulse's digest is left out of both if the checkpoint has its value at every step, since
        `Past` then compares those.
        """
        state = start.state
        new = self.fingerprint(solver)
        known = (state.past or {}).get("functions", {}) if state else {}
        old, new = (
            deck | {"digests": {n: each for n, each in deck["digests"].items() if n not in known}}
            for deck in (state.deck if state else new, new)
        )
        return old, new

    def _source(self, start: ResumePoint) -> str:
        assert start.saved
        place = start.branched_from if start.saved.foreign else self._options.directory
        return f"The checkpoint {start.saved.name} in {place}"

    def check_resume(self, start: ResumePoint, run: LiveRun) -> list[str]:
        """Refuse a directory that cannot be used, or a deck that differs from its checkpoint.

        Returns remarks on the differences that are allowed, and on physics corrected since.
        """
        allowed = self._options.allow_changes
        saved, state, solver = start.saved, start.state, run.solver
        old, new = self._compared(start, solver)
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
        remarks = settings.check_changes(old, new, allowed, self._source(start), causes)
        if plain.encode(state.choices) != plain.encode(solver.choices) and not remarks:
            raise RunError(
                f"The checkpoint {saved.name} was made with {state.choices}, but this "
                f"simulation was built with {solver.choices}. Make the Simulation again."
            )
        starting = solver.starting_values(saved.arrays)
        for message in settings.overruled(old, new, state.changes, starting):
            self._world.warn(message)
        return [*self._problem.corrections[old.get("corrections", 0) :], *remarks]

    def begin_replay(self, start: ResumePoint, run: LiveRun, times: np.ndarray) -> None:
        """Have the run's `past` hold the deck to the checkpoint, whose steps ended at `times`."""
        saved, state = start.saved, start.state
        assert saved and state
        old, new = self._compared(start, run.solver)
        record = state.past or record_of_launch(self._earlier_launches(start)[-1:])
        run.past.expect(record, self._source(start), times, state.changes)
        run.past.compare_first_edits(by_values=settings.compares_first_edits(old, new))
        if settings.changes(old, new, "inputs"):  # which has been allowed, and may alter them
            run.past.allow(run.solver.time_functions())
        if other := run.changes.first_unshared(state.changes, saved.step):
            words = f"sim.replay: only one of the two runs has {other.call} at step {other.step}"
            run.past.find(settings.EDITS, words)

    def _earlier_launches(self, start: ResumePoint) -> list[dict[str, Any]]:
        """Return those that led to the checkpoint, if its run's directory is at hand."""
        if self._launches is None:
            step = start.saved.step if start.saved else 0
            path = self._options.directory if start.continues else start.branched_from
            self._launches = self._world.on_root(lambda: _launches_before(path, step))
        return self._launches

    def parameter_spans(self, start: ResumePoint) -> list[spans.Span]:
        """Return which parameters have held for which steps, this launch's included."""
        saved, state = start.saved, start.state
        earlier = (state.spans or spans.of_launches(self._earlier_launches(start))) if state else []
        parameters = self._world.broadcast(self.provenance().get("parameters"))
        return spans.continued(earlier, saved.step if saved else 0, parameters)

    def launch(self, start: ResumePoint, solver: Solver, threads: int) -> dict[str, Any]:
        """Return what the directory records of this launch."""
        saved = start.saved
        return self.provenance() | {
            "settings": self.described["settings"],
            "digests": solver.digests,
            "choices": solver.choices,
            "records": dict(solver.records),
            "ranks": self._world.size,
            "threads": threads,
            "resumed_from": saved and saved.name,
            "first_step": int(solver.step),
            "spans": self.parameter_spans(start),
            "allow_changes": list(self._options.allow_changes),
        }
