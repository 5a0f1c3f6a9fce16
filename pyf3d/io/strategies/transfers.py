"""How the chunks of a group's members reach the group's file: a function for each strategy.

A rank that meets a fault notes it and goes on with its messages, so that nobody waits for ever.
"""

import os
import re
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from pyf3d.errors import Error, StorageError
from pyf3d.io.filesystem import filesystem_type
from pyf3d.io.strategies.frame import Frame
from pyf3d.io.strategies.groups import await_token, give_token
from pyf3d.io.strategies.parts import Payload
from pyf3d.io.strategies.scheme import Scheme
from pyf3d.io.strategies.write_behind import STRIDE_BYTES, WriteBehind
from pyf3d.parallel.messages import wait
from pyf3d.parallel.world import MPI, World

_DATA = 2
_EAGER_BYTES = 1 << 16  # a smaller payload is sent without waiting to be called on
_STREAM_BYTES = 1 << 20  # still in the leader's cache when it is written
_AHEAD_BYTES = 16 << 20  # of a stream, that a member has ready before the leader takes it
_ROUND_BYTES = 16 << 20  # that a rank gives to one collective write
_NAP = 1e-4  # s: leaves the leader the processor, and still moves a message that needs its sender
_LARGEST_CALL = 1 << 30  # MPI counts are 32-bit
_RESERVING = ("ext4", "xfs", "overlay")  # elsewhere, reserving room may mean writing zeros

Extent = tuple[int, int]  # a chunk's offset in the file, and its length


def cannot_write(path: Path, reason: object) -> StorageError:
    return StorageError(
        f"Cannot write {path}: {reason}. Earlier output is intact. Free some space or check the "
        "directory's permissions, then repeat the command."
    )


@dataclass
class Transfer:
    """One rank's side of the writing of one file."""

    members: World
    scheme: Scheme
    path: Path
    sync: bool
    payload: Payload
    frame: Frame | None = None  # on the leader
    extents: list[list[Extent]] = field(default_factory=list)  # on the leader, by member
    own: list[Extent] = field(default_factory=list)
    needed: bool = False  # whether any member has something to write
    failure: Error | None = None
    created: bool = False
    reuse: bool = False  # whether to write over a file that is there, rather than replace it
    _descriptor: int | None = None
    _behind: WriteBehind | None = None

    @contextmanager
    def guarded(self) -> Iterator[None]:
        try:
            yield
        except Error as error:
            self.failure = self.failure or error
        except OSError as error:
            self.failure = self.failure or cannot_write(self.path, error.strerror or error)
        except MPI.Exception as error:
            reason = error.Get_error_string().strip().splitlines()[-1]
            reason = re.sub(r"^.*\)\.*: (Other I/O error)?", "", reason)  # MPICH names its source
            self.failure = self.failure or cannot_write(self.path, reason.strip())

    @contextmanager
    def opened(self, create: bool) -> Iterator[None]:
        with self.guarded():
            if create:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                if self.reuse and self.frame and self.path.exists():
                    os.truncate(self.path, self.frame.size)
                else:
                    self.path.unlink(missing_ok=True)  # another name of an old file keeps its data
            new = os.O_CREAT | (0 if self.reuse else os.O_EXCL)
            flags = os.O_WRONLY | (new if create else 0)
            self._descriptor = os.open(self.path, flags, 0o666)
            self.created |= create
            self._behind = WriteBehind(self._descriptor) if self.sync else None
        if self.frame:
            self._reserve(self.frame.size)
            for offset, data in self.frame.fragments:
                self.put(offset, np.frombuffer(data, np.uint8))
        yield
        if self._behind:
            self._behind.close()
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            with self.guarded():
                if self.sync and not self.failure:
                    os.fsync(descriptor)
            with self.guarded():
                os.close(descriptor)

    def _reserve(self, size: int) -> None:
        """Finding a large file's room at once takes far less time than finding it page by page."""
        if self._descriptor is None or size <= STRIDE_BYTES:
            return
        if filesystem_type(self.path.parent) in _RESERVING:
            with self.guarded():
                os.posix_fallocate(self._descriptor, 0, size)

    def put(self, offset: int, data: np.ndarray) -> None:
        if self.failure or self._descriptor is None:
            return
        with self.guarded():
            done = 0
            while done < len(data):
                done += os.pwrite(self._descriptor, data[done:].data, offset + done)
            self.write_behind(offset, done)

    def write_behind(self, offset: int, length: int) -> None:
        if self._behind:
            self._behind.note(offset, length)

    def put_own(self) -> None:
        with self.guarded():
            for (offset, _), chunk in zip(self.own, self.payload.chunks(), strict=True):
                self.put(offset, chunk)

    def packed(self, batches: list[list[Extent]], depth: int = 1) -> Iterator[np.ndarray]:
        """This rank's chunks, a batch at a time. The latest `depth` batches stay valid."""
        buffers = np.empty((depth, max(map(_length, batches), default=0)), np.uint8)
        chunks = self.payload.chunks()
        for number, batch in enumerate(batches):
            data, end = buffers[number % depth, : _length(batch)], 0
            with self.guarded():
                for _, length in () if self.failure else batch:
                    if len(batch) == depth == 1:
                        data = next(chunks)  # needs no packing
                    else:
                        data[end : end + length] = next(chunks)
                    end += length
            yield data


def _length(batch: Sequence[Extent]) -> int:
    return sum(length for _, length in batch)


def _batches(extents: Sequence[Extent], limit: int, adjacent: bool) -> list[list[Extent]]:
    """Runs of chunks of at most `limit` bytes, or one chunk; if `adjacent`, without gaps."""
    batches: list[list[Extent]] = []
    total = end = 0
    for offset, length in extents:
        if not batches or total + length > limit or (adjacent and offset != end):
            batches.append([])
            total = 0
        batches[-1].append((offset, length))
        total, end = total + length, offset + length
    return batches


def _messages(extents: Sequence[Extent], limit: int) -> list[list[Extent]]:
    """A payload within the limit is one message. A larger one is streamed through the cache."""
    size = limit if _length(extents) <= limit else min(limit, _STREAM_BYTES)
    return _batches(extents, size, adjacent=False)


def _calls(data: np.ndarray) -> list[np.ndarray]:
    return [data[start : start + _LARGEST_CALL] for start in range(0, len(data), _LARGEST_CALL)]


def _send_payload(transfer: Transfer) -> None:
    """A member packs and checksums its next messages while the leader writes the earlier ones."""
    comm, batches = transfer.members.comm, _messages(transfer.own, transfer.scheme.message_bytes)
    if _length(transfer.own) <= _EAGER_BYTES:
        for message in transfer.packed(batches):
            wait(comm.Isend(message, 0, _DATA))
        return
    depth = max(1, min(len(batches), _AHEAD_BYTES // max(map(_length, batches))))
    sending: deque[list[MPI.Request]] = deque()
    for number, message in enumerate(transfer.packed(batches, depth)):
        if number == 0:
            await_token(transfer.members, 0)
        sending.append([comm.Isend(data, 0, _DATA) for data in _calls(message)])
        while len(sending) >= (depth if number + 1 < len(batches) else 1):
            for request in sending.popleft():
                wait(request, lambda _: time.sleep(_NAP))


def by_message(transfer: Transfer) -> None:
    """The leader holds one message at a time, and calls on each member when its turn has come."""
    members, limit = transfer.members, transfer.scheme.message_bytes
    if members.rank:
        _send_payload(transfer)
        return
    expected = {m: _messages(transfer.extents[m], limit) for m in range(1, members.size)}
    largest = max((_length(one) for batches in expected.values() for one in batches), default=0)
    buffer = np.empty(largest, np.uint8)
    with transfer.opened(create=True):
        transfer.put_own()
        for member, batches in expected.items():
            small = _length(transfer.extents[member]) <= _EAGER_BYTES
            if not small:
                give_token(members, member)
            for batch in batches:
                message = buffer[: _length(batch)]
                if small:
                    wait(members.comm.Irecv(message, member, _DATA))
                else:
                    for data in _calls(message):
                        members.comm.Recv(data, member, _DATA)
                for run in _batches(batch, STRIDE_BYTES, adjacent=True):
                    transfer.put(run[0][0], message[: _length(run)])
                    message = message[_length(run) :]


def by_baton(transfer: Transfer) -> None:
    """Each member opens, writes and closes the file in turn; the baton ends with the leader."""
    members = transfer.members
    if members.rank:
        await_token(members, members.rank - 1)
    if transfer.own or members.rank == 0:
        # Each syncs for itself: on a network file system, fsync flushes only this node's pages.
        with transfer.opened(create=members.rank == 0):
            transfer.put_own()
    if members.size > 1:
        give_token(members, (members.rank + 1) % members.size)
        if members.rank == 0:
            await_token(members, members.size - 1)


def by_mpi_io(transfer: Transfer) -> None:
    """Collective writes at known offsets, in rounds in which at most `writers` ranks take part."""
    members, scheme = transfer.members, transfer.scheme
    batches = _batches(transfer.own, min(scheme.message_bytes, _ROUND_BYTES), adjacent=True)
    counts = members.all_gather(sum(-(-_length(batch) // _LARGEST_CALL) for batch in batches))
    with_data = [rank for rank, count in enumerate(counts) if count]
    at_once = scheme.writers or len(with_data)
    shifts = [with_data[first : first + at_once] for first in range(0, len(with_data), at_once)]
    calls = (
        (batch[0][0] + number * _LARGEST_CALL, data)
        for batch, packed in zip(batches, transfer.packed(batches), strict=True)
        for number, data in enumerate(_calls(packed))
    )
    if members.rank == 0:
        with transfer.guarded():
            transfer.path.parent.mkdir(parents=True, exist_ok=True)
            transfer.path.unlink(missing_ok=True)
    if members.anywhere(transfer.failure is not None):
        return
    hints = {"striping_factor": scheme.stripe_count, "striping_unit": scheme.stripe_bytes}
    info = MPI.Info.Create({name: str(value) for name, value in hints.items() if value})
    file = None
    with transfer.guarded():
        # ROMIO takes whatever comes before a colon for the name of a file system's driver.
        colon = ":" in str(transfer.path) and MPI.get_vendor()[0] != "Open MPI"
        name = ("ufs:" if colon else "") + str(transfer.path)
        file = MPI.File.Open(members.comm, name, MPI.MODE_WRONLY | MPI.MODE_CREATE, info)
    info.Free()
    transfer.created = members.rank == 0
    if members.anywhere(file is None) or file is None:
        return
    status, nothing = MPI.Status(), (0, np.empty(0, np.uint8))

    # Open MPI's collective write reports success on a full disk. Its independent one does not.
    write = file.Write_at if MPI.get_vendor()[0] == "Open MPI" else file.Write_at_all

    # The plain descriptor is for the frame, and for fsync once MPI has closed the file.
    with transfer.opened(create=False):
        for shift in shifts:
            for _ in range(max(counts[rank] for rank in shift)):
                offset, data = next(calls, nothing) if members.rank in shift else nothing
                members.barrier()
                with transfer.guarded():
                    write(offset, [data, MPI.BYTE], status)
                    if len(data) and status.Get_count(MPI.BYTE) != len(data):
                        raise cannot_write(transfer.path, "only part of a chunk was written")
                    transfer.write_behind(offset, len(data))
        members.barrier()
        with transfer.guarded():
            file.Close()


TRANSFERS = {"n-to-n": by_message, "n-to-m": by_message, "baton": by_baton, "n-to-1": by_mpi_io}
