"""The `sim` of a deck: the part of a Simulation that knows no physics.

Making one must load neither NumPy nor MPI, so most of the driver is imported where it is used.
"""

import copy
import math
import os
import sys
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, Self

from pyf3d import units
from pyf3d.description import brief, checked_keywords, html_table, no_attribute
from pyf3d.driver.deck.study import current_study
from pyf3d.driver.diagnostic import Diagnostic, as_diagnostics
from pyf3d.driver.job.placing import check_size, placed
from pyf3d.driver.options import Options, as_directory
from pyf3d.driver.package import Problem, Solver
from pyf3d.driver.restart.portable import check_settings, portable, set_call
from pyf3d.driver.schedules import Due
from pyf3d.errors import InputError, RunError, UnknownAttributeError
from pyf3d.parallel.job.library import load_mpi

if TYPE_CHECKING:
    import xarray as xr
    from mpi4py import MPI

    from pyf3d.driver.console.timing import Timing
    from pyf3d.driver.fields import State
    from pyf3d.driver.live_run import LiveRun
    from pyf3d.driver.loop import Loop
    from pyf3d.driver.restart.replay import Replay
    from pyf3d.driver.setup import Setup
    from pyf3d.parallel.world import World


class Driver:
    """Runs a physics problem. Making one allocates nothing, sends nothing and writes nothing.

    The first use of `dt` or `state` builds the solver, and so is collective; later uses
    are not. The directory is not touched before the first `run` or `step`.
    """

    @checked_keywords
    def __init__(
        self,
        problem: Problem,
        *,
        directory: str | os.PathLike | None = None,
        random_seed: int = 0,
        ranks: tuple[int, int, int] | None = None,
        threads: int | None = None,
        filesystem: Any = "auto",
        restart: str | os.PathLike = "auto",
        allow_changes: Iterable[str] = (),
        placement: Sequence[int] | None = None,
    ) -> None:
        self._problem = problem
        self._options = Options(
            directory, random_seed, ranks, threads, filesystem, restart, allow_changes, placement
        )
        self._user: dict[str, Any] = {}
        self._diagnostics: list[Diagnostic] = []  # those added before the loop is made
        self._followed: tuple[Path, list[dict[str, Any]]] | None = None  # by `replay`: run, changes
        self._setup: Setup | None = None  # made at the first use, like `_built`
        self._built: LiveRun | None = None
        self._loop: Loop | None = None  # made at the first `run` or `step`
        self._closed = False
        self._editing: str | None = None  # the call of `edit` whose `with` is open
        current_study().on_made(self)

    @property
    def _world(self) -> "World":
        """Every call that builds the simulation, or sends a message for it, asks for this first."""
        current_study().on_use(self)
        from pyf3d.parallel.world import job_world

        placement = self._options.placement
        return placed(job_world(), placement)[0] if placement else job_world()

    def _build(self) -> "tuple[Setup, LiveRun]":
        """Collective on first use."""
        if self._setup is None or self._built is None:
            with self._collective("the first use of a Simulation, which builds it"):
                from pyf3d.driver.setup import Setup

                setup = Setup(self._world, self._problem, self._options)
                run = setup.build_run(self._user)
            self._setup = setup
            self._built = run
        return self._setup, self._built

    @property
    def _live(self) -> "LiveRun":
        """Collective on first use."""
        return self._build()[1]

    @property
    def _solver(self) -> Solver:
        """Collective on first use."""
        return self._live.solver

    @property
    def _replay(self) -> "Replay | None":
        """There is one while a resumed deck is still short of its checkpoint."""
        return self._loop.replay if self._loop else None

    @property
    def _steps_taken(self) -> int:
        return int(self._loop.clock.step) if self._loop else 0

    @property
    def time(self) -> float:
        """The simulated time, in ps if the package has units. Not collective."""
        return float(self._loop.clock.time) if self._loop else 0.0

    @property
    def dt(self) -> float:
        """The length of a step, in the unit of `time`. Collective as a simulation's first use."""
        return float(self._loop.clock.dt if self._loop else self._solver.dt)

    @property
    def replaying(self) -> bool:
        """Whether a resumed deck is still short of its checkpoint, and cannot read fields.
        Not collective.

        Meanwhile `run` and `step` only advance `time` and reveal the history, and neither callbacks
        nor dumps fire. A `set` or `edit` that the earlier run made is not applied twice: `edit`
        hands out NaN, and discards the array. One that the earlier run did not make at that step is
        refused, since it could have no effect. Leaving one out is refused too, unless `if not
        sim.replaying:` is the reason.
        """
        if self._replay:
            self._live.past.note_replaying(self._replay.step, sys._getframe(1))
        return self._replay is not None

    @property
    def comm(self) -> "MPI.Intracomm":
        """The job's mpi4py communicator, for the deck's own messages. Not collective, unless
        a `placement` reorders it and this is the simulation's first use."""
        if current_study().dry_run:
            return load_mpi().COMM_SELF
        if placement := self._options.placement:
            from pyf3d.parallel.world import job_world

            return placed(job_world(), placement)[1]
        return load_mpi().COMM_WORLD

    @property
    def rank(self) -> int:
        """This process's rank in `comm`. Not collective."""
        if current_study().dry_run:  # a placement is for the real job, not for this process
            return 0
        job, placement = load_mpi().COMM_WORLD, self._options.placement
        if not placement:
            return job.Get_rank()
        check_size(placement, job.Get_size())
        return placement.index(job.Get_rank())

    @property
    def user(self) -> dict[str, Any]:
        """The deck's own data, checkpointed: numbers, strings, arrays, lists, dicts.
        Not collective.

        It is restored in place when the checkpoint is loaded, so a callback may hold on to a list
        in it. Any other kind of value is refused early, by its key. If the ranks' dicts differ,
        each rank gets its own back; on another number of ranks, all get rank 0's, with a warning.

        A replayed deck reads the values that it read the first time. For that, a checkpoint has
        room for 256 KiB of copies, one for each call whose callbacks changed the dict. Past that
        size, the changes appear only when the checkpoint is loaded.

        A quick loop of `step` calls does not look inside the old items of a list or dict of over
        200. If such an item has changed in place, and the replayed deck does not confirm the saved
        copy, the resume is refused. allow_changes="edits" accepts the copy.
        """
        if self._replay and self._replay.step:
            self._live.past.note_user(sys._getframe(1))
        return self._user

    @user.setter
    def user(self, values: Mapping[str, Any]) -> None:
        if not isinstance(values, Mapping):
            raise InputError(f"sim.user must be a dict, not {values!r}.")
        given = dict(values)
        self._user.clear()
        self._user.update(given)

    @property
    def history(self) -> "xr.Dataset":
        """A read-only dataset over `time`, with a sample for each step. Not collective,
        except that as a simulation's first use it may be."""
        if self._built is None and (columns := self._problem.columns):
            from pyf3d.driver.history import History

            return History(columns).dataset()
        return self._live.history.dataset()

    @property
    def state(self) -> "State":
        """`sim.state["ne"]` is this rank's part of a field, in physical units and with its
        coordinates. It is read-only, and valid until the next step. It is collective only as a
        simulation's first use, and for the light's fields when ranks split the planes."""
        from pyf3d.driver.fields import State

        return State(lambda: self._solver.registry, self._field_names, self._reading)

    def _field_names(self) -> list[str]:
        """A resumed solver has its checkpoint's fields from the start. The later ones are left
        out until the deck has come to them."""
        run = self._live
        now = (self._replay or run).extent
        return [n for n in run.solver.registry.derived if run.later_fields.get(n, now) <= now]

    @checked_keywords
    def run(self, until: float | str) -> None:
        """Collective. Step until the time reaches `until`, in ps or with a unit.

        The run ends with a summary and, if it has a directory, a checkpoint and a picture.
        For example, ``sim.run(until=20)`` or ``sim.run("0.1 ns")``.

        The last step is the first that reaches `until`, to within a millionth of a step. The speed
        in the summary counts only the solver's time. In a quick series of calls, the fourth and
        later ones that last under 2 s leave those endings to `close` or to the end of the deck.
        """
        self._run(until)

    def _run(self, until: float | str, recall: Callable[[], bool] | None = None) -> bool:
        """As `run`, but return False as soon as rank 0's `recall()` is true. For notebooks."""
        time = units.number(until, "ps", "sim.run: until")
        current_study().on_use(self, until=time)
        if time < 0:
            raise InputError(f"sim.run: until must not be negative, but is {time:g}.")
        with self._stepping(f"sim.run(until={time!r})"):
            loop = self._started()
            loop.check_until(time, until)
            return loop.advance(Due(time=time), is_run=True, recall=recall)

    @checked_keywords
    def step(self, n: int = 1) -> None:
        """Collective. Take `n` steps, quietly. For example, ``sim.step(10)``."""
        self._step(n)

    def _step(self, n: int, recall: Callable[[], bool] | None = None) -> bool:
        count = units.whole(n, "sim.step: n", 0)
        current_study().on_use(self, steps=count)
        with self._stepping(f"sim.step({count})"):
            loop = self._started()
            return loop.advance(Due(step=loop.clock.step + count), is_run=False, recall=recall)

    def add(self, *diagnostics: Diagnostic | Sequence[Diagnostic]) -> None:
        """Collective. Add snapshots, callbacks or checkpoints. Those due at one step act in the
        order of adding, and checkpoints last. For example, ``sim.add(Checkpoint(every=5))``."""
        from pyf3d.driver.restart.checkpoint import Checkpoint

        self._check_open("sim.add")
        added = as_diagnostics(diagnostics)
        if self._options.directory is None and any(isinstance(one, Checkpoint) for one in added):
            raise InputError(
                'A Checkpoint needs somewhere to go. Give the Simulation a directory="...".'
            )
        if self._loop is None:
            self._diagnostics += added
            return
        with self._collective(f"sim.add({', '.join(one._describe() for one in added)})"):
            for diagnostic in added:
                self._loop.add(diagnostic)

    @checked_keywords
    def gather(self, name: str) -> "xr.DataArray | None":
        """Collective. A copy of a whole field, with axes (z, y, x) and units, on rank 0; None on
        the other ranks. For example, ``sim.gather("ne")``."""
        from pyf3d.driver.fields import gather

        call = f"sim.gather({name!r})"
        with self._collective(call):
            field = self._solver.registry.find(name)
            self._check_readable(call)
            return gather(self._world, field)

    def field(self, name: str, *, stride: Any = 1, **where: Any) -> "xr.DataArray | None":
        """Collective. A copy of part of a field on rank 0, and None on the other ranks.

        Each axis takes a place, for the nearest plane, or a range; `stride` is as for `Snapshot`.
        Only that part is sent. For example, ``sim.field("ne", y=0, z=(100, 200), stride=2)``.
        """
        from pyf3d.driver.live import slices

        part = self._cut(name, where, stride)
        return slices.as_array(part, self.time, self._solver.columns[0].unit) if part else None

    def _cut(self, name: str, where: Any, stride: Any, largest: float = math.inf) -> dict[str, Any]:
        from pyf3d.driver.live import slices

        call = f"sim.field({name!r}, {portable([where, stride])})"
        with self._collective(call):
            field = self._solver.registry.find(name)
            self._check_readable(f"sim.field({name!r})")
            return slices.cut(self._world, field, where, stride, largest)

    @checked_keywords
    @contextmanager
    def edit(self, name: str) -> "Iterator[xr.DataArray]":
        """Collective. This rank's part of a field, to change in place, in physical units.

        The run takes the new values at the end of the block, unless that raises. For example,
        ``with sim.edit("ne") as ne: ne *= 1.1``.
        """
        import numpy as np

        from pyf3d.driver.fields import editable, labelled

        call = f"sim.edit({name!r})"
        self._check_open(call)
        with self._collective(call):
            field = editable(self._solver.registry, name)
            array = labelled(field, np.array(field.read(), field.dtype, order="C"), field.box)
        is_held = self._is_in_checkpoint(call)
        if is_held and self._replay and array.dtype.kind in "fc":
            array[...] = np.nan
        outer = self._editing
        self._editing = call
        past = self._live.past
        watch = past.editing(array, self._steps_taken, is_held, sys._getframe(1))
        try:
            with nullcontext() if self._in_callback else watch:
                yield array
        finally:
            self._editing = outer
        with self._changing(f"the end of {call}"):
            if is_held and self._loop:
                self._loop.progress.say(*past.verdict())
            if not is_held:
                assert field.write is not None
                values = np.asarray(array.values, field.dtype)
                setup, run = self._build()
                with run.logging_warnings():
                    field.write(values)
                if self._loop is None:
                    setup.deck.note_first_edit(name, values)
                run.log(call, self._in_callback, edited=name)

    @checked_keywords
    def set(self, settings: Mapping[str, Any]) -> None:
        """Collective. Change settings between steps: all of them, or none if one is refused.

        The change is logged with the run. For example, ``sim.set({"beams[0].intensity": 1e15})``.

        Every rank and every checkpoint holds the whole log of sets and edits. So to vary a beam's
        power at every step of a long run, give the beam a `pulse`.
        """
        check_settings(settings, "sim.set")
        call = set_call(settings)
        self._check_open(call)
        with self._changing(call):
            run = self._live
            is_held = not settings or self._is_in_checkpoint(call)
            if not self._in_callback:
                settings = run.past.note_set(settings, self._steps_taken, is_held)
            if not is_held:
                with run.logging_warnings():
                    run.set(settings, self._in_callback, call=call)

    def _set_by_hand(self, settings: Mapping[str, Any]) -> None:
        """As `set`, from a dashboard. A deck that resumes the run need not repeat it."""
        self.set(settings)
        self._live.past.waive(int(self._solver.step), set_call(settings))

    def branch(self) -> Self:
        """Collective. A second simulation in memory, which goes on from here as this one would.

        It has copies of the state, the settings, the history and `user`, and the same callbacks,
        but no directory, and so no dumps or checkpoints. For example, ``other = sim.branch()``.

        The copy is built from the deck again, so the input files must not have changed.
        """
        from pyf3d.driver.callback import Callback

        self._check_between_calls("sim.branch()")
        with self._collective("sim.branch()"):
            self._check_readable("The state for sim.branch()")
            if self._loop and not self._loop.is_sound:
                raise RunError(
                    "sim.branch(): the last step was cut off, so the state is not whole."
                )
            setup, run = self._build()
            twin = copy.copy(self)
            twin._user = copy.deepcopy(self._user)
            twin._loop = None
            twin._closed = False
            twin._setup, twin._built = setup.branch(run, twin._user)
            twin._options = twin._setup.options
            added = self._loop.agenda.diagnostics if self._loop else self._diagnostics
            twin._diagnostics = [one for one in added if isinstance(one, Callback)]
            if twin._solver.step:
                twin._started()
            return twin

    @checked_keywords
    def replay(self, directory: str | os.PathLike) -> None:
        """Collective. Make the sets that another run has logged, each at the step that it had.

        Call it before the first step. With the same deck, this run then ends as that one did, bit
        for bit, however that was steered. For example, ``sim.replay("runs/steered")``.

        The log names edits, but does not hold their arrays. So the replay stops with an error at an
        edit that the deck does not repeat.
        """
        from pyf3d.driver.restart.change_log import read_changes

        path = as_directory(directory, "sim.replay", "the path of a run's directory")
        self._world.meet(f"sim.replay({str(path)!r})")
        if self._loop:
            raise RunError("sim.replay comes too late. Call it before the first `run` or `step`.")
        own = self._options.directory
        self._followed = path, self._world.on_root(lambda: read_changes(path, own))

    def timing(self) -> "Timing":
        """Collective. Where the wall time has gone since this process took its first step.

        ``print(sim.timing())`` gives a table, ``sim.timing()["messages"]`` each rank's seconds, and
        ``sim.timing().imbalance`` the busiest rank's work over the mean.

        The categories are the solver's own, such as light, flow and messages, and then I/O,
        callbacks, steering and balancing. Pauses are left out.
        """
        from pyf3d.driver.console import timing

        self._world.meet("sim.timing()")
        return timing.collect(self._world, self._live.stopwatch, self._solver)

    def close(self) -> None:
        """Collective. Finish the output, write the final checkpoint, and free the directory.

        The end of a `with` block or of the deck does the same. Fields and history stay readable.
        """
        if current_study().dry_run:
            return
        if self._loop and not self._closed:
            self._check_between_calls("sim.close()")
            with self._collective("sim.close()"):
                self._closed = True
                self._loop.close()
        self._closed = True

    def __repr__(self) -> str:
        place = f", in {self._options.directory}" if self._options.directory else ""
        return f"<{type(self).__name__} at t = {self.time:.6g}{place}>"

    def _repr_html_(self) -> str:
        """Show the simulation in a notebook. This builds nothing and sends no message."""
        from pyf3d.driver.console import display

        run, loop = self._built, self._loop
        rows = []
        if run and len(run.history):
            rows += display.latest(run.history.columns, run.history.rows[-1].tolist())
            rows.append(("steps", f"{len(run.history)}, now of {self.dt:.4g}"))
        changes = run.changes.as_plain() if run else []
        rows += display.setting_rows(self._problem.describe(), changes)
        added = [*loop.agenda.diagnostics, *loop.checkpointer.added] if loop else self._diagnostics
        rows += [("added", brief(diagnostic)) for diagnostic in added]
        if run:
            rows.append(("fields", ", ".join(run.solver.registry.derived)))
            rows.append(("ranks", str(run.world.size)))
        rows.append(("directory", str(self._options.directory or "none, so no files")))
        state = (loop.life.why_ended or "open") if loop else "not started"
        return html_table(f"{type(self).__name__}: {'closed' if self._closed else state}", rows)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if error is None:
            self.close()
        elif not isinstance(error, SystemExit):  # after an exit, the deck's end closes it
            self._abandon("it has been closed")  # the other ranks may not be here

    def _abandon(self, why: str) -> None:
        self._closed = True
        if self._loop:
            self._loop.abandon(why)

    @contextmanager
    def _collective(self, call: str) -> Iterator[None]:
        """Wrap a public call. Every rank must enter it, and all must return or all must raise."""
        world = self._world
        world.meet(call)
        with world.in_step(call):
            yield

    @contextmanager
    def _changing(self, call: str) -> Iterator[None]:
        """As `_collective`, for a set or an edit. If that is left half made, the run ends."""
        from pyf3d.parallel.world import OutOfStepError

        self._world.meet(call)
        try:
            with self._world.in_step(call):
                yield
        except (OutOfStepError, MemoryError):
            self._abandon(f"{call} was left half done")
            raise

    def _stepping(self, call: str) -> AbstractContextManager[None]:
        self._check_open(call)
        self._check_between_calls(call)
        return self._collective(call)

    def _started(self) -> "Loop":
        if self._loop is None:
            from pyf3d.driver.loop import Loop
            from pyf3d.driver.restart.settings import check_ranks_agree

            current_study().on_start(self)
            added = {f"sim.add #{n}": one._describe() for n, one in enumerate(self._diagnostics, 1)}
            check_ranks_agree(self._world, added)
            setup, run = self._build()
            if self._followed:
                run.changes.follow(*self._followed)
            self._loop = Loop(setup, run, self._diagnostics, weakref.ref(self))
        return self._loop

    @property
    def _in_callback(self) -> bool:
        return bool(self._loop and self._loop.life.in_call)

    def _is_in_checkpoint(self, call: str) -> bool:
        """Whether the checkpoint that the run resumes from holds this edit or set already."""
        if self._loop is None or self._in_callback:
            return False
        if self._replay:
            self._replay.skip(call)
            return True
        return self._live.changes.repeats(self._solver.step, call)

    @contextmanager
    def _reading(self, what: str, collective: bool) -> Iterator[None]:
        with self._collective(what) if collective else nullcontext():
            self._check_readable(what)
            yield

    def _check_readable(self, what: str) -> None:
        if self._replay:
            self._replay.refuse_read(what)

    def _check_open(self, call: str) -> None:
        if self._closed:
            raise RunError(
                f"{call}: this simulation is closed. Make a new one; with the same directory, it "
                "resumes."
            )

    def _check_between_calls(self, call: str) -> None:
        if self._in_callback:
            raise RunError(f"{call} cannot be called from a callback: the run is already stepping.")
        if self._editing:
            raise RunError(
                f"{call} cannot be called inside `with {self._editing}`. End that first."
            )

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_") or name == "user":
            super().__setattr__(name, value)
        elif not hasattr(type(self), name):
            no_attribute(self, name)
        else:
            raise UnknownAttributeError(
                f"sim.{name} cannot be assigned. Change a setting with sim.set({{...}}) and a "
                "field with sim.edit(name); keep data of your own in sim.user."
            )

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> NoReturn:
            if isinstance(getattr(type(self), name, None), property):
                return getattr(type(self), name).fget(self)  # shows the error that it raised
            no_attribute(self, name)
