"""The file by which a user stops a run.

The run removes an empty one. One that holds something is the user's: it stays, and stops the run
only if it is written or touched during the launch.
"""

import math
import os
import stat
from pathlib import Path
from time import monotonic

from pyf3d.io import durable
from pyf3d.io.run_directory.directory import HALT

_POLL = 0.1  # s between looks, at most
_SHARE = 0.02  # of the time may go on looking more often than that


class HaltFile:
    """For rank 0. An empty file asks the run to stop, and is used up by that.

    A file that holds something is the user's. It stays, and counts only if it is written or touched
    during the launch.
    """

    def __init__(self, directory: Path) -> None:
        self._path = directory / HALT
        self._earlier = (0, 0)  # the size and date of a file that has been there for a while
        self._next_look = -math.inf
        self._look_cost = math.inf

    def _found(self) -> tuple[int, int] | None:
        try:
            facts = os.stat(self._path)
        except OSError:
            return None
        return (facts.st_size, facts.st_mtime_ns) if stat.S_ISREG(facts.st_mode) else None

    def pass_over_users_file(self) -> None:
        if (found := self._found()) and found[0]:
            self._earlier = found

    def is_asking(self) -> bool:
        """On a slow file system this looks seldom."""
        if (now := monotonic()) < self._next_look:
            return False
        found = self._found()
        self._look_cost = min(monotonic() - now, 2 * self._look_cost + 1e-6)  # ignores a hiccup
        self._next_look = now + min(self._look_cost / _SHARE, _POLL)
        return found not in (None, self._earlier)

    def clear(self) -> None:
        if (found := self._found()) and not found[0]:
            with durable.storage_errors("remove", self._path):
                self._path.unlink(missing_ok=True)
        self.pass_over_users_file()
