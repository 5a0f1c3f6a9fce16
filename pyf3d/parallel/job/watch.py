"""Watches over a job of several ranks, so that it ends whole and never hangs.

A rank that has been waiting for a second, or has ended, enters a *round* on a communicator kept
for the purpose. When all have entered, rank 0 collects what each is doing now, and decides: the
job is over, or it goes on, or every rank waits for another and the job is aborted with their
names. A job whose ranks are at work sends no message at all.

A thread takes part for a rank that is held in a blocking MPI call. If the MPI library allows no
threads, only waits in `World.meet` and at the end of the deck are seen.

Seeing into a blocking call also takes the handler of SIGURG. Without the thread or the handler, a
rank whose call has raised waits just 3 to 6 s for the others (10 to 13 s with a `pf.Error`), as a
rank of a notebook's cluster does. A blocking call that moves data is given 2 s more for each GB of
a rank's memory.
"""

import os
import select
import threading
import time
from array import array
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from pyf3d.parallel.job import host, reports, session
from pyf3d.parallel.job.blocking import MainThread
from pyf3d.parallel.job.library import load_mpi, running_ranks
from pyf3d.parallel.messages import pause, waiting_since

_STATUS_BYTES = 512
_ENTER_AFTER = 1.0  # s of waiting before a rank enters a round
_STUCK_AFTER = 3.0  # s for which all must have waited
_SLOWEST_TRANSFER = 5e8  # bytes/s: one MPI call may rightly last as long as moving a rank's memory
_GRACE = 2.0  # s that a failed rank waits to learn whether the others fail too
_GOES_ON, _OVER, _STRANDED = range(3)  # rank 0's verdicts


def abort(text: str, status: int) -> NoReturn:
    """Print the reason and end every rank."""
    reports.say(text)
    if running_ranks():
        time.sleep(0.2)  # a launcher drops output that it has not yet passed on
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # MPI's own remarks would bury the reason
        load_mpi().COMM_WORLD.Abort(status)
    os._exit(status)


class Watch:
    """Collective to build.

    `duties` are polled by the thread, and say whether they found work. `afterwards` lists what to
    do once every rank has ended.
    """

    def __init__(self) -> None:
        mpi = load_mpi()
        self.comm = mpi.COMM_WORLD.Dup()
        # Made now, while all ranks are here, so that a rank alone can ask for the job's World.
        self.spare_comms = (mpi.COMM_WORLD.Dup(), mpi.COMM_WORLD.Dup())
        # A deck's first lower-case reduction duplicates its communicator without letting other
        # threads run, which would blind the watch. Have that happen now.
        mpi.COMM_WORLD.reduce(0)
        self.rank, self.size = self.comm.Get_rank(), self.comm.Get_size()
        self.duties: list[Callable[[], bool]] = []
        self.afterwards: list[Callable[[], object]] = []
        self.over = self.failing = False
        self.stranded = False  # the ranks all wait, in vain, for one whose call has raised
        self.process = os.getpid()
        self._state: tuple[str, str, float] | None = None  # kind, words, since when
        self._held: tuple[str | None, float] = (None, 0.0)
        self._rounds = self._take_part()
        self._launcher = select.poll()
        if os.environ.get("PMI_FD", "").isdecimal():
            self._launcher.register(int(os.environ["PMI_FD"]), select.POLLHUP)
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._keep_watch, name="pyf3d watch", daemon=True)
        on_main = threading.current_thread() is threading.main_thread()
        self.threaded = on_main and mpi.Query_thread() == mpi.THREAD_MULTIPLE
        if self.threaded:
            self._main = MainThread()
            self._thread.start()

    def _keep_watch(self) -> None:
        worked = sampled = 0.0
        try:
            while not self._stop.wait(0.002 if time.monotonic() - worked < 0.3 else 0.05):
                if self._poll():
                    worked = time.monotonic()
                if time.monotonic() - sampled > 0.2:
                    sampled = time.monotonic()
                    self._sample()
        except Exception as error:  # without its watch, the job could only hang
            abort(f"Rank {self.rank} lost its watch: {reports.describe(error)}", 1)

    def _sample(self) -> None:
        held = self._main.held_for()
        since = time.monotonic() - held
        if held < _ENTER_AFTER / 2:
            self._held = (None, 0.0)
        elif not self._held[1]:
            self._held = (self._main.mpi_call(), since)

    def _poll(self) -> bool:
        if any(event & select.POLLHUP for _, event in self._launcher.poll(0)):
            os._exit(1)  # the launcher is dead
        next(self._rounds, None)
        return sum(duty() for duty in self.duties) > 0

    def _status(self) -> tuple[str, str, float]:
        """The kind of wait, words for it, and for how many seconds it has lasted."""
        state, (call, since) = self._state, self._held
        if state is None and call is not None:
            state = ("mpi", call, since)
        elif state is None and (since := waiting_since.get(threading.main_thread().ident or 0, 0)):
            state = ("polling", "waiting", since)
        return (*state[:2], time.monotonic() - state[2]) if state else ("busy", "", 0.0)

    def _take_part(self) -> Iterator[None]:
        def complete(request: Any) -> Iterator[None]:
            while not any(request.Test() for _ in range(4)):
                yield

        while not self.over:
            yield
            kind, _, waited = self._status()
            if kind not in ("ended", "failed") and waited < _ENTER_AFTER:
                continue
            yield from complete(self.comm.Ibarrier())
            kind, words, waited = self._status()
            status = f"{kind}\t{waited}\t{host.peak_memory()}\t{words}".encode(errors="replace")
            mine = status[:_STATUS_BYTES].ljust(_STATUS_BYTES)
            everyones = bytearray(_STATUS_BYTES * self.size) if self.rank == 0 else None
            yield from complete(self.comm.Igather(mine, everyones))
            verdict = bytearray([_GOES_ON if everyones is None else _judge(everyones)])
            yield from complete(self.comm.Ibcast(verdict))
            self.over = verdict[0] == _OVER
            self.stranded |= verdict[0] == _STRANDED

    def wait(self, request: Any, kind: str, words: Callable[[], str]) -> None:
        """Wait for a request to complete, as one whom the others may have left waiting."""
        start = time.monotonic()
        try:
            while not request.Test():
                waited = time.monotonic() - start
                if waited > _ENTER_AFTER / 2 and not self.over:
                    self._state = self._state or (kind, words(), start)
                    if not self.threaded:
                        self._poll()
                pause(waited)
        finally:
            self._state = None

    def wait_having_raised(self, request: Any, longest: float) -> bool:
        """Wait for as long as some rank is at work. Returns whether the request completed."""
        start = time.monotonic()
        self._state = ("raised", "raised", start)
        try:
            while not request.Test():
                if self.stranded or (waited := time.monotonic() - start) > longest:
                    return False
                pause(waited)
            return True
        finally:
            self._state = None

    def end(
        self, words: str, failure: str | None = None, status: int = 1, only_if_alone: bool = False
    ) -> None:
        """Wait until every rank has ended, and print each different failure once.

        If this rank has failed and the others do not soon end too, abort the job. With
        `only_if_alone`, it is no failure if they do.
        """
        self._stop.set()
        if self.threaded:
            self._thread.join()
        start = time.monotonic()
        self._state = ("failed" if failure else "ended", words, start)
        # Lower ranks speak first, and their abort silences the rest.
        grace = _GRACE + min(0.5 * self.rank.bit_length(), 3.0)
        worked = start
        while not self.over:
            if self._poll():
                worked = time.monotonic()
            if failure and time.monotonic() - start > grace and not self.over:
                heading = f"On rank {self.rank} of {self.size}, which ends the job:"
                abort(f"{heading}\n{failure}", status)
            pause(time.monotonic() - worked)
        self._report(None if only_if_alone else failure)
        for action in self.afterwards:
            action()
        if self.rank == 0:
            session.send_receipt()

    def _report(self, failure: str | None) -> None:
        from zlib import crc32

        mine = 1 + crc32(reports.gist(failure).encode(errors="replace")) if failure else 0
        marks = array("q", bytes(8 * self.size))
        self.comm.Allgather(array("q", [mine]), marks)
        if failure and marks.index(mine) == self.rank:
            same = [rank for rank, mark in enumerate(marks) if mark == mine]
            if len(same) == self.size:
                reports.say(failure)
            elif len(set(marks[: self.rank]) - {0}) < 4:
                reports.say(f"On {reports.name_ranks(same)} of {self.size}:\n{failure}")
        if any(marks):
            self.comm.Barrier()  # a launcher may kill the rest when the first rank exits


def _judge(statuses: bytearray) -> int:
    """Aborts a job that can never be over, unless a rank that has raised can say why."""
    rows = [
        statuses[start : start + _STATUS_BYTES].decode(errors="replace").rstrip().split("\t", 3)
        for start in range(0, len(statuses), _STATUS_BYTES)
    ]
    kinds = {row[0] for row in rows}
    if kinds <= {"ended", "failed"}:
        return _OVER
    raised = "raised" in kinds
    if kinds & {"busy", "failed"} or kinds == {"mpi"} or ("polling" in kinds and not raised):
        return _GOES_ON
    moving = any(row[0] == "mpi" and "barrier" not in row[3].lower() for row in rows)
    transfer = max(float(row[2]) for row in rows) / _SLOWEST_TRANSFER if moving else 0.0
    if min(float(row[1]) for row in rows) > _STUCK_AFTER + transfer:
        if raised:
            return _STRANDED
        abort(f"RunError: {reports.disagreement([row[3] for row in rows])}", 1)
    return _GOES_ON
