"""Sets the disk going on what has been written, so that little is left for the closing fsync.

Without it, a large dump to a local disk takes about 2.6 times as long by "n-to-1", and 1.1 to 1.2
times as long by "n-to-m" and "baton". It makes no measurable difference to "n-to-n".
"""

import os
import queue
import threading
from contextlib import suppress

STRIDE_BYTES = 4 << 20
_LAG_BYTES = 32 << 20  # pages this far back have reached the disk, and are freed for reuse


class WriteBehind:
    """The advice takes a third as long as the writing, so a thread gives it. Only a large file
    gets one, and `close` ends it."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._start = self._end = 0  # of the bytes that the disk has not been told of
        self._spans: queue.SimpleQueue[tuple[int, int] | None] = queue.SimpleQueue()
        self._thread: threading.Thread | None = None

    def note(self, offset: int, length: int) -> None:
        start = self._start if self._end == offset else offset
        self._end = offset + length
        boundary = self._end - self._end % STRIDE_BYTES
        self._start = max(start, boundary)
        if boundary <= start or not hasattr(os, "posix_fadvise"):
            return
        self._spans.put((max(0, start - _LAG_BYTES), boundary))
        if self._thread is None:
            thread = threading.Thread(target=self._advise, daemon=True)
            with suppress(RuntimeError):  # a Python that is exiting may start none
                thread.start()
                self._thread = thread

    def _advise(self) -> None:
        for start, end in iter(self._spans.get, None):
            with suppress(OSError):  # fsync reports any fault of the disk's
                os.posix_fadvise(self._descriptor, start, end - start, os.POSIX_FADV_DONTNEED)

    def close(self) -> None:
        if self._thread:
            self._spans.put(None)
            self._thread.join()
