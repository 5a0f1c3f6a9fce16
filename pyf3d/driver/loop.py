"""The loop: it takes chunks of steps, and between them runs the diagnostics and the hooks.

The package's docstring follows a step, a set and a checkpoint through it.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from time import monotonic
from typing import NoReturn

import numpy as np

from pyf3d.driver.agenda import Agenda
from pyf3d.driver.callback import Callback
from pyf3d.driver.console import closing, timing
from pyf3d.driver.console.progress import Progress
from pyf3d.driver.diagnostic import Context, Diagnostic, has_unit
from pyf3d.driver.hook import Hook, News
from pyf3d.driver.job import shutdown
from pyf3d.driver.job.balancing import Balancer
from pyf3d.driver.job.life_cycle import LifeCycle, Phase
from pyf3d.driver.job.signals import signals
from pyf3d.driver.job.stop_conditions import REASONS, StopConditions, exit_call
from pyf3d.driver.job.wall_clock import WallClock
from pyf3d.driver.live.request_server import RequestServer
from pyf3d.driver.live_run import LiveRun
from pyf3d.driver.output import Output
from pyf3d.driver.package import ImpasseError, StepError
from pyf3d.driver.restart.checkpoint import Checkpoint
from pyf3d.driver.restart.checkpointer import Checkpointer
from pyf3d.driver.restart.replay import Replay
from pyf3d.driver.schedules import SLACK, Clock, Due, earliest
from pyf3d.driver.setup import Setup
from pyf3d.errors import Error, InputError, RunError
from pyf3d.io.durable import unlocked
from pyf3d.parallel.job import reports, session

# A deck may call `run` in a tight loop. Those calls then skip the final checkpoint and summary.
_FULL_ENDINGS = 3  # the first so many calls never skip them
_PAUSE = 2.0  # s: nor does a call that lasts this long, or comes after a wait this long


class Loop:
    """Made at the first `run` or `step`. Every method is collective unless it says otherwise."""

    def __init__(
        self,
        setup: Setup,
        run: LiveRun,
        diagnostics: list[Diagnostic],
        simulation: Callable[[], object],
    ) -> None:
        """Check the deck against the directory, and then lock that. Nothing else is written yet.

        `simulation` is a weak reference to what callbacks are given.
        """
        options, world = setup.options, run.world
        if session.is_script():
            reports.outlive_output()
        shutdown.finish_earlier(options.directory)
        start = self._resume_point = setup.current_resume_point()
        setup.undo_new_edits(run)
        self._setup = setup
        self._run = run
        self.world = world
        self.life = life = LifeCycle(Phase.FINISHED if run.solver.step else Phase.NEW)
        self.wall = wall = WallClock(world)
        self.progress = progress = Progress(world.rank == 0, run.solver.columns)
        self.output = output = Output(run, start, setup.lock) if setup.lock else None
        self._run_calls = 0
        self._callback_chunks = 0  # how many chunks have ended with a callback
        self._returned = 0.0  # when the last call ended
        self._ending_cost = 0.0  # s that the last `finish` took

        context = Context(
            world=world,
            registry=run.solver.registry,
            clock=run.solver,
            directory=options.directory,
            run_id=start.run_id,
            filesystem=options.filesystem,
            key="",
            simulation=simulation,
            permit=setup.lock.verify if setup.lock else unlocked,
        )
        self.agenda = agenda = Agenda(context, run.stopwatch)
        self.checkpointer = checkpointer = Checkpointer(
            run,
            agenda,
            output,
            start,
            life,
            wall,
            options.filesystem,
            setup.deck,
        )
        self._stops = StopConditions(world, wall, output, checkpointer.out_of_time)
        self.server = RequestServer(run, output, checkpointer, self._stops, life, wall, progress)
        balancer = Balancer(
            run, agenda, wall, progress, setup.spare, setup.rebuild, self.server.drop_probe
        )
        self._hooks: list[Hook] = [checkpointer, self.server, balancer]

        for diagnostic in diagnostics:
            self.add(diagnostic)
        remarks = setup.deck.check_resume(start, run)
        remarks += start.carry_on_requests(run.changes, setup.deck.checksum(run.solver))
        self.replay = Replay(start, run, options.allow_changes) if start.saved else None
        if self.replay:
            setup.deck.begin_replay(start, run, self.replay.times)
            remarks += run.past.verdict()
        if output:
            with signals.listening(shutdown.any_unfinished):
                output.take_lock()
                shutdown.take_over(output.path, self)
        self.server.open()
        progress.say(*start.remarks(progress.where), *remarks)

    @property
    def is_sound(self) -> bool:
        """Not collective. Whether the state is that of a whole step, and was loaded in full."""
        run = self._run
        return run.solver.step == len(run.history) and self.life.phase is not Phase.BROKEN

    @property
    def clock(self) -> Clock:
        """Not collective. Where the deck stands: on a resume, that is the replay until it loads."""
        return self.replay or self._run.solver

    def add(self, diagnostic: Diagnostic) -> None:
        if diagnostic._with_units and not self.progress.unit:
            raise InputError(
                f"{type(diagnostic).__name__}: {diagnostic._with_units[0]} has a unit, but this "
                "run has none. Give a bare number."
            )
        if isinstance(diagnostic, Checkpoint):
            self.checkpointer.add(diagnostic)
        else:
            self.agenda.add(diagnostic)
        if isinstance(diagnostic, Callback):
            self._run.past.add_callback(diagnostic, by_callback=self.life.in_call)

    def check_until(self, time: float, given: float | str) -> None:
        """Catch slips in the argument of `sim.run`, which is `time` once it has been converted."""
        unit, clock = self.progress.unit, self.clock
        if not unit and has_unit(given):
            raise InputError(
                f"sim.run(until={given!r}): this run has no units. Give a bare number."
            )
        if 0 < time <= SLACK * clock.dt:
            hint = f' A bare time is in{unit}; for seconds, write "{time:g} s".' if unit else ""
            raise InputError(
                f"sim.run(until={time:g}) would take no step: a step is {clock.dt:.3g}{unit}.{hint}"
            )
        if time < clock.time - 1.01 * clock.dt:
            self.world.warn(
                f"sim.run(until={time:g}) does nothing: the time is already {clock.time:.6g}. "
                "`until` is a time, not a duration."
            )

    def advance(self, goal: Due, is_run: bool, recall: Callable[[], bool] | None = None) -> bool:
        """Serve one call of `sim.run` or `sim.step`. Returns whether it has reached the goal,
        which it has not if rank 0's `recall()` came true first."""
        if self.life.has_ended:
            raise RunError(f"This simulation takes no more steps: {self.life.why_ended}.")
        past = self._run.past
        if self.server.paused or not goal.is_reached(self.clock):
            past.begin_call(
                self._run.solver.time_functions(), self.clock, is_replay=self.replay is not None
            )
        try:
            if self.replay and not self._replay_to(goal, self.replay):
                return True
            return self._advance(goal, is_run, recall)
        finally:
            past.end_call()

    def _replay_to(self, goal: Due, replay: Replay) -> bool:
        """Returns whether it is at the checkpoint. Refuses a deck that has parted from that."""
        past = self._run.past
        is_there = replay.move(goal)
        past.compare(replay, is_there)
        past.note_omitted(self._run.changes.stop_expecting(replay.step - 1))
        self.progress.say(*past.verdict())
        for message in past.stale_user() if is_there else ():
            self.world.warn(message)
        return is_there

    def _advance(self, goal: Due, is_run: bool, recall: Callable[[], bool] | None) -> bool:
        """A `run` ends with a checkpoint and a summary, unless it is one of many in a loop."""
        began = monotonic()
        self._stops.recall = recall
        self._run_calls += is_run
        stands_alone = self._run_calls <= _FULL_ENDINGS or began - self._returned > _PAUSE
        with self._calling(goal):
            arrived = self._reach(goal, quiet=not (is_run and stands_alone))
            if is_run and arrived and self.life.owes_ending:
                is_long = monotonic() - began > max(_PAUSE, 10 * self._ending_cost)
                if self.world.broadcast(stands_alone or is_long or recall is not None):
                    self.finish()
                else:
                    self.agenda.flush()
        return arrived

    @contextmanager
    def _calling(self, goal: Due) -> Iterator[None]:
        """The span of a call: signals wait for the end of a chunk, and warnings are logged."""
        with (
            signals.listening(shutdown.any_unfinished if self.output else None),
            self._run.logging_warnings(),
        ):
            self.life.goal = goal
            try:
                yield
            except BaseException:
                self.try_to_save()
                if self.life.phase is Phase.CLOSED:  # by a request that was left half done
                    self.abandon(self.life.why_ended)
                raise
            finally:
                self.life.goal = None
                self._returned = monotonic()
                self.progress.end_bar()

    def _reach(self, goal: Due, quiet: bool) -> bool:
        """Load the checkpoint if one is waiting, and step. Returns whether the goal is reached."""
        run = self._run
        loads = self.replay is not None
        if self.replay:
            self._load(self.replay)
        will_step = self.server.paused or not goal.is_reached(run.solver)
        if will_step:
            self._keep_user()
        user_before = run.user.revision
        if will_step:
            run.past.note_omitted(run.changes.stop_expecting(run.solver.step))
            self.progress.say(*run.past.last_verdict())
            self._prepare()
            self.progress.begin(run.solver, goal, quiet)
            self._step_to(goal)
            self._keep_user()  # a checkpoint that `close` writes is loaded at the end of this call
        elif run.solver.step == 0:
            self._prepare()  # for the initial dumps
        if loads or run.user.revision != user_before:
            run.user.mark(run.solver.step)
        return goal.is_reached(run.solver) and not self.server.paused

    def _step_to(self, goal: Due) -> None:
        run = self._run
        news = self.server.serve(News())  # a paused run waits here
        while not (news.reason or news.recalled or goal.is_reached(run.solver)):
            limits = [hook.before_chunk() for hook in self._hooks]
            self.life.enter(Phase.MID_STEP)
            try:
                news = self._take_chunk(earliest([goal, self.agenda.due(), *limits]))
            except ImpasseError as error:
                self._give_up(error)
            self._note_revisions()
            self._run_diagnostics()
            self.life.enter(Phase.UNFINISHED)
            news = news._replace(arrived=goal.is_reached(run.solver))
            self.progress.update(run.solver, run.history.rows[-1], news.arrived)
            for hook in self._hooks:
                news = hook.after_chunk(news)
        if news.reason:
            self._stop(news.reason)

    def _take_chunk(self, limit: Due) -> News:
        """Step until the limit, or for about `wall_clock.CHUNK`. Returns the ranks' news."""
        run, solver = self._run, self._run.solver
        count = min(self.wall.steps_before(limit.wall), limit.step - solver.step)
        first_time = solver.time
        began = monotonic()
        try:
            rows = solver.advance(int(max(count, 1)), limit.time - SLACK * solver.dt)
            self._record(rows)
            run.past.note_steps(solver.time_functions(), rows[:, 0])
        except BaseException as error:
            if not isinstance(error, Error) or solver.step != len(run.history):
                self.life.enter(Phase.BROKEN, "a step failed or was cut off")
            if isinstance(error, StepError) and error.rows is not None:
                self._record(error.rows)
            raise
        seconds = self._stops.chunk_seconds = max(monotonic() - began, 1e-9)
        run.stopwatch.add(timing.STEPS, seconds)
        news = self._stops.agree(self.server.is_asked)
        self.wall.count_chunk(self._stops.chunk_seconds, len(rows), solver.time - first_time)
        if self.world.size > 1:
            run.stopwatch.add(timing.MESSAGES, monotonic() - began - seconds)
        if news.unsaved and self.output:
            self.output.save_history()  # raises on every rank, if it fails again
        return news

    def _record(self, rows: np.ndarray) -> None:
        """The samples go first, so that on disk they never lag the history."""
        history, samples = self._run.history, self._run.solver.samples()
        if self.output:
            self.output.samples.add(len(history) + 1, len(history) + len(rows), samples)
        history.extend(rows)

    def _note_revisions(self) -> None:
        solver = self._run.solver
        self.progress.say(*solver.revisions())
        self._run.note_fields()
        if self.output:
            self.output.revise_launch(dict(solver.records))

    def _give_up(self, error: ImpasseError) -> NoReturn:
        """The solver can take no right step from here. Save the run, and raise its error."""
        message = str(error)
        self.life.enter(Phase.UNFINISHED)
        if self.output and self._run.solver.step:
            self.checkpointer.write_at_stop("a change that it cannot follow")
            message += f" The checkpoint is {self.checkpointer.name}."
        shutdown.unfinished.pop(self, None)
        self.life.enter(Phase.FINISHED)
        raise RunError(message) from None

    def _run_diagnostics(self) -> None:
        run = self._run
        watch = partial(run.past.firing, step=int(run.solver.step), log=run.changes)
        if self.agenda.act(self.wall.now, watch):
            self._callback_chunks += 1
            if self._callback_chunks.bit_count() == 1:  # after 1, 2, 4, ... of them
                self._keep_user()  # so that data which cannot be saved is refused early

    def _keep_user(self) -> None:
        if self.output:
            self._run.user.keep(thorough=False)

    def _load(self, replay: Replay) -> None:
        # The deck may have read more files by now.
        differences = self._setup.deck.check_resume(self._resume_point, self._run)
        try:
            remarks = replay.load(self.agenda)
        except BaseException:
            self.life.enter(Phase.BROKEN, "its checkpoint could not be loaded")
            raise
        self.replay = None
        if differences:
            self._run.solver.reconsider()
        self.progress.say(*remarks)
        self.server.make_planned_sets(just_stepped=True)
        saved, start = replay.saved, self._resume_point
        was_cut_short = not (start.restart.named or start.finished)
        if self.output and (saved.foreign or was_cut_short or self.output.is_damaged(saved.step)):
            self._prepare()
            if saved.foreign:  # a branch must be able to resume without its parent
                self.checkpointer.write(durable=True)

    def _prepare(self) -> None:
        """Do all that must be done before a step is taken. The run then owes an ending."""
        output, solver = self.output, self._run.solver
        until = solver.time
        if goal := self.life.goal:
            until = min(goal.time, solver.time + (goal.step - solver.step) * solver.dt)
        ahead = solver.look_ahead(until)
        if output:
            self.checkpointer.configure()
        if self.life.phase is Phase.NEW:
            self.progress.say(*solver.outline(), *ahead)
        if output:
            if not output.begun:
                launch = self._setup.deck.launch(self._resume_point, solver, self._setup.threads)
                self.progress.say(*output.begin(launch))
            output.mark("running", solver.step, solver.time)
            shutdown.unfinished[self] = output.path
        if not self.life.owes_ending:
            self.life.enter(Phase.UNFINISHED)
        self.agenda.start(self.wall.read())

    def checkpoint_now(self) -> None:
        """Write a durable checkpoint between two calls."""
        self.checkpointer.check_possible()
        if self.output and not self.output.begun:  # the run has been loaded, and has not stepped
            self._prepare()
        self.checkpointer.write_now()

    def _stop(self, reason: int) -> NoReturn:
        why = REASONS[reason]
        solver = self._run.solver
        message = f"Stopped by {why} at {self.progress.where(solver.step, solver.time)}."
        if self.output:
            self.checkpointer.write_at_stop(why)
            self.world.on_root(self.output.halt_file.clear)
            self.progress.say(*closing.timing_lines(self._run))
            shutdown.unfinished.pop(self, None)
            advice = closing.how_to_resume(self._resume_point, self._setup.options.restart)
            message += f" The checkpoint is {self.checkpointer.name}: {advice}."
        self.life.enter(Phase.FINISHED)
        self.server.stopped()
        exit_call(reason, message, self.progress)

    def finish(self) -> None:
        """Write all that the run owes: its output, final checkpoint, picture and summary."""
        if not self.life.owes_ending:
            return
        began = monotonic()
        run, solver, output = self._run, self._run.solver, self.output
        is_whole = self.life.phase is not Phase.MID_STEP
        if is_whole and solver.step:
            names = (column.name for column in solver.columns)
            solver.review(dict(zip(names, run.history.rows[-1], strict=True)))
        self.checkpointer.flush_output()
        if not is_whole:  # a checkpoint now would lose what was still due at this step
            self.checkpointer.settle()
            return
        if solver.step == 0:
            shutdown.unfinished.pop(self, None)
            return
        if output:
            self.checkpointer.write_final()
            with run.stopwatch(timing.IO):
                self.checkpointer.settle()
                if self._setup.options.picture:
                    output.draw()
            output.mark("finished", solver.step, solver.time)
            shutdown.unfinished.pop(self, None)
        self.life.enter(Phase.FINISHED)
        self.progress.say(
            *closing.summary_lines(run),
            *self.wall.report(solver.zones, self.progress.unit),
            *closing.timing_lines(run),
            *([f"Output: {output.path}"] if output else []),
        )
        self._ending_cost = monotonic() - began

    def try_to_save(self) -> None:
        """Not collective. Save the history and the logs, and let any failure pass."""
        if self.output:
            self.output.try_to_save()

    def close(self) -> None:
        """Finish the run, unless another has taken its directory, and then end it."""
        try:
            if self.life.owes_ending and (not self.output or self.output.is_ours()):
                with self._calling(Due()):
                    self.finish()
        finally:
            self.abandon("it has been closed")

    def abandon(self, why: str) -> None:
        """Not collective. End the run where it is: save the history, and give up the directory."""
        self.life.enter(Phase.CLOSED, why)
        shutdown.unfinished.pop(self, None)
        if self.output:
            self.output.release()
