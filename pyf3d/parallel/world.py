"""The ranks of a job, and the small collective operations that every layer needs."""

import functools
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from time import monotonic
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar
from zlib import crc32

import numpy as np

from pyf3d import errors
from pyf3d.parallel import messages, plain
from pyf3d.parallel.job import endings, library, reports
from pyf3d.parallel.job.watch import abort

if TYPE_CHECKING:
    from mpi4py import MPI
else:
    MPI = library.load_mpi()

T = TypeVar("T")
listeners: list[Callable[[str], None]] = []  # told of each warning, on rank 0
# s for which a rank that has failed waits to learn whether all have, if no watch can tell it what
# they are doing. An Error is nearly always on every rank, though rank 0 may have files to save.
_PATIENCE, _PATIENCE_WITH_ERROR = 3.0, 10.0
_LONGEST_WAIT = 600.0  # s with a watch, which takes a wait in MPI's file operations for work


class OutOfStepError(errors.RunError):
    """The ranks have not done the same things, so neither their state nor their messages match."""


class _Meeting(NamedTuple):
    request: MPI.Request
    extremes: np.ndarray  # will be the largest of the ranks' marks, and minus the smallest
    words: Callable[[], str]
    failure: str


def _wait(request: MPI.Request, kind: str, words: Callable[[], str]) -> None:
    if watch := endings.current_watch():
        watch.wait(request, kind, words)
    else:
        messages.wait(request)


def _decode_each(joined: np.ndarray, lengths: np.ndarray) -> list[Any]:
    return [plain.decode(part.tobytes()) for part in np.split(joined, lengths.cumsum()[:-1])]


class World:
    """A communicator of pyf3d's own. Values are plain data: nothing is pickled."""

    def __init__(self, comm: MPI.Intracomm, meetings: MPI.Intracomm | None = None) -> None:
        self.comm = comm
        # With a communicator of their own, meetings cannot be mistaken for another rank's step.
        self._meetings = comm if meetings is None else meetings
        self.rank = comm.Get_rank()
        self.size = comm.Get_size()
        self._overdue: _Meeting | None = None  # that this rank has given up waiting for

    @functools.cached_property
    def node(self) -> "World":
        """Collective on first use. The ranks that share this one's memory."""
        return World(MPI.Intracomm(self.comm.Split_type(MPI.COMM_TYPE_SHARED, key=self.rank)))

    def meet(self, call: str) -> None:
        """Collective. Raise if some ranks are not making this same public call.

        `call` is its name as the user knows it, such as "sim.gather('ne')". If the other ranks
        never come, because they have ended or wait elsewhere, the job's watch names them.
        """
        if self.size == 1:
            return
        caller, pending = sys._getframe(1), sys.exception()

        def words() -> str:
            doing = f"called {call}{reports.user_line(caller)}"
            return f"{doing}, after {pending!r}{reports.line_of(pending)}" if pending else doing

        self._conclude(self._propose(call, words))

    @contextmanager
    def in_step(self, call: str) -> Iterator[None]:
        """Collective. For code that makes collective calls, and could fail between two of them.

        An exception gets out only if every rank has one. If just some do, all raise an
        OutOfStepError; or, if the others are held up waiting for those, the job is aborted.
        """
        if self.size == 1:
            yield
            return
        caller = sys._getframe(2)

        def words() -> str:
            return f"finished {call}{reports.user_line(caller)}"

        try:
            yield
        except OutOfStepError:
            raise
        except Exception as error:
            is_ours = isinstance(error, errors.Error)
            mark = f"{call} raised {'an Error' if is_ours else type(error).__name__}"
            failure = f"In {call}{reports.user_line(caller)}:\n{reports.describe(error)}"
            meeting = self._propose(mark, words, failure)
            self._await_others(meeting, _PATIENCE_WITH_ERROR if is_ours else _PATIENCE)
            self._conclude(meeting)
            raise
        self._conclude(self._propose(f"{call} returned", words))

    def _propose(self, call: str, words: Callable[[], str], failure: str = "") -> _Meeting:
        if overdue := self._overdue:
            self._overdue = None
            with suppress(OutOfStepError):  # this rank has raised it already
                self._conclude(overdue)
        mark = crc32(call.encode(errors="replace"))
        extremes = np.array([mark, -mark], np.int64)
        request = self._meetings.Iallreduce(MPI.IN_PLACE, extremes, MPI.MAX)
        return _Meeting(request, extremes, words, failure)

    def _await_others(self, meeting: _Meeting, patience: float) -> None:
        """On a rank that has failed. Lower ranks speak first, and their abort silences the rest."""
        if (watch := endings.current_watch()) and watch.threaded:
            if watch.wait_having_raised(meeting.request, _LONGEST_WAIT):
                return
            patience = 0.0
        start, patience = monotonic(), patience + min(0.5 * self.rank.bit_length(), 3.0)
        while not meeting.request.Test():
            if (waited := monotonic() - start) > patience:
                heading = f"On rank {self.rank} of {self.size}, which ends the job:"
                if endings.current_watch():
                    abort(f"{heading}\n{meeting.failure}", 1)
                self._overdue = meeting  # a notebook's ranks are not ours to end
                raise OutOfStepError(f"{heading}\n{meeting.failure}") from None
            messages.pause(waited)

    def _conclude(self, meeting: _Meeting) -> None:
        _wait(meeting.request, "meeting", meeting.words)
        if meeting.extremes[0] != -meeting.extremes[1]:
            told = World(self._meetings).all_gather([meeting.words(), meeting.failure])
            doings, failures = map(list, zip(*told, strict=True))
            text = reports.failures(failures) if any(failures) else reports.disagreement(doings)
            raise OutOfStepError(text) from None

    def broadcast(self, value: Any, root: int = 0) -> Any:
        """Collective. The root's value."""
        if self.size == 1:
            return value
        data = self.broadcast_bytes(plain.encode(value) if self.rank == root else b"", root)
        return value if self.rank == root else plain.decode(data)

    def broadcast_bytes(self, data: bytes, root: int = 0) -> bytes:
        """Collective. The root's bytes, however many."""
        return data if self.size == 1 else messages.broadcast_bytes(self.comm, data, root)

    def all_gather(self, value: Any) -> list[Any]:
        """Collective. Every rank's value, in rank order."""
        if self.size == 1:
            return [value]
        data = plain.encode(value)
        lengths = np.empty(self.size, np.int64)
        self.comm.Allgather(np.array([len(data)], np.int64), lengths)
        joined = np.empty(lengths.sum(), np.uint8)
        self.comm.Allgatherv(np.frombuffer(data, np.uint8), (joined, lengths))
        return _decode_each(joined, lengths)

    def maximum(self, value: float) -> float:
        """Collective. The largest of the ranks' values."""
        largest = np.array([value], np.float64)
        self.comm.Allreduce(MPI.IN_PLACE, largest, MPI.MAX)
        return float(largest[0])

    # Ranks that come early to the next four leave the processor to those that are awaited.

    def gather(self, value: Any) -> list[Any]:
        """Collective. Every rank's value on rank 0, and an empty list elsewhere."""
        if self.size == 1:
            return [value]
        data = np.frombuffer(plain.encode(value), np.uint8)
        length, lengths = np.array([len(data)], np.int64), np.zeros(self.size, np.int64)
        messages.wait(self.comm.Igather(length, lengths))
        joined = np.empty(lengths.sum(), np.uint8)
        messages.wait(self.comm.Igatherv(data, (joined, lengths) if self.rank == 0 else None))
        return _decode_each(joined, lengths) if self.rank == 0 else []

    def scatter(self, values: list[Any]) -> Any:
        """Collective. This rank's item of rank 0's list."""
        if self.size == 1:
            return values[0]
        items = [plain.encode(value) for value in values] if self.rank == 0 else []
        length, lengths = np.zeros(1, np.int64), np.array([len(item) for item in items], np.int64)
        messages.wait(self.comm.Iscatter(lengths if items else None, length))
        joined, data = np.frombuffer(b"".join(items), np.uint8), np.empty(length[0], np.uint8)
        messages.wait(self.comm.Iscatterv((joined, lengths) if items else None, data))
        return plain.decode(data.tobytes())

    def anywhere(self, truth: bool) -> bool:
        """Collective. Whether it holds on any rank."""
        flag = np.array([truth], np.int8)
        messages.wait(self.comm.Iallreduce(MPI.IN_PLACE, flag, MPI.MAX))
        return bool(flag[0])

    def barrier(self) -> None:
        messages.wait(self.comm.Ibarrier())

    @contextmanager
    def agreeing(self) -> Iterator[None]:
        """Collective. An Error that any rank raises in the `with` is raised on all, the first
        rank's. That code itself must make no collective call."""
        failure = None
        try:
            yield
        except errors.Error as error:
            failure = error
        lowest = np.array([self.size if failure is None else self.rank], np.int64)
        if self.size > 1:
            request = self.comm.Iallreduce(MPI.IN_PLACE, lowest, MPI.MIN)
            _wait(request, "mpi", lambda: reports.in_mid_call(sys._getframe()))
        first = int(lowest[0])
        if first == self.size:
            return
        kind, message = self.broadcast((type(failure).__name__, str(failure)), first)
        if failure is not None and self.rank == first:
            raise failure
        raise getattr(errors, kind, errors.Error)(message)

    def on_root(self, work: Callable[[], T]) -> T:
        """Collective. Rank 0 does the work; every rank gets its result or its Error."""
        result = None
        with self.agreeing():
            if self.rank == 0:
                result = work()
        return self.broadcast(result)

    def warn(self, message: str) -> None:
        """Give a ModelWarning once for the job. Every rank may call this."""
        if self.rank == 0:
            for listener in listeners:
                listener(message)
            warnings.warn(message, errors.ModelWarning, stacklevel=2)


def _duplicates() -> tuple[MPI.Intracomm, MPI.Intracomm]:
    watch = endings.current_watch()
    return watch.spare_comms if watch else (MPI.COMM_WORLD.Dup(), MPI.COMM_WORLD.Dup())


@functools.cache
def job_world() -> World:
    """Collective on first use. All the ranks that the launcher started."""
    library.check_launcher()
    endings.start_watch()
    return World(*_duplicates())
