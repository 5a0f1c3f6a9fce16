"""The reasons to stop a run, on which the ranks agree after each chunk of steps."""

import math
import signal
import sys
from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic, sleep
from typing import NoReturn

import numpy as np

from pyf3d.driver.console.progress import Progress
from pyf3d.driver.hook import News
from pyf3d.driver.job.signals import signals
from pyf3d.driver.job.wall_clock import WallClock
from pyf3d.driver.output import Output
from pyf3d.errors import RunError
from pyf3d.parallel.job import session
from pyf3d.parallel.world import MPI, World

_DOZE = 0.01  # s for which a rank of a paused run sleeps between its looks for a message
HALT, DEADLINE, REQUEST = -1, -2, -3  # the reasons that are not signals
REASONS: dict[int, str] = {  # if the ranks see several, the last in this list counts
    0: "",
    DEADLINE: "the wall-time limit",
    HALT: "the halt file",
    REQUEST: "a request",
    signal.SIGUSR1: "SIGUSR1",
    signal.SIGTERM: "SIGTERM",
    signal.SIGINT: "Ctrl-C",
}


def priority(reason: int) -> int:
    return list(REASONS).index(reason)


@dataclass(eq=False)
class StopConditions:
    """Each rank looks for its own news, and one small message makes that every rank's."""

    world: World
    wall: WallClock
    output: Output | None
    out_of_time: Callable[[float], bool]  # given the seconds that a chunk takes
    recall: Callable[[], bool] | None = None  # of the notebook that has made the present call
    chunk_seconds: float = 0.0  # that the last chunk took; rank 0's, once the ranks have agreed

    def _own_news(self, asked: bool) -> News:
        output, is_root = self.output, self.world.rank == 0
        reason = signals.pending if output or signals.pending == signal.SIGINT else 0
        if output and is_root and not reason:
            if output.halt_file.is_asking():
                reason = HALT
            elif self.out_of_time(self.chunk_seconds):
                reason = DEADLINE
        unsaved = bool(output and output.saver and output.saver.failed)
        recalled = bool(is_root and self.recall and self.recall())
        return News(reason, unsaved, asked, recalled)

    def agree(self, asked: bool, asleep: bool = False) -> News:
        """Collective. Return the news of all ranks, and bring the wall clock up to date.

        A paused run waits `asleep`, since a rank would spin in a blocking call.
        """
        news = self._own_news(asked)
        if self.world.size == 1:
            self.wall.now = monotonic()
            return news
        reason, *flags = news
        clock = [monotonic(), self.chunk_seconds] if self.world.rank == 0 else [-math.inf, 0.0]
        pool = np.array([*clock, priority(reason), *flags])
        if asleep:
            request = self.world.comm.Iallreduce(MPI.IN_PLACE, pool, MPI.MAX)
            while not (request.Test() or request.Test()):  # a test may only make progress
                sleep(_DOZE)
        else:
            self.world.comm.Allreduce(MPI.IN_PLACE, pool, MPI.MAX)
        self.wall.now, self.chunk_seconds, highest, *flags = pool.tolist()
        return News(list(REASONS)[int(highest)], *map(bool, flags))


def exit_call(reason: int, message: str, progress: Progress) -> NoReturn:
    """End a call that has been stopped. A script exits, and a notebook's cell raises."""
    signals.take()
    if reason == signal.SIGINT:
        progress.say(message)
        raise KeyboardInterrupt
    if session.is_script():
        progress.say(message)
        sys.exit(0)
    if reason == signal.SIGTERM:  # the process is meant to end, and will when the call has
        progress.say(message)
        signals.pending = reason
    raise RunError(message)
