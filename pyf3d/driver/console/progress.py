"""What a run says: a bar on a terminal or in a notebook, and plain lines anywhere else.

The bar is not tqdm's: under a launcher its width must come from the environment, it must stay in
ASCII, and it must clear itself when a callback prints.
"""

import math
import os
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from time import monotonic

import numpy as np

from pyf3d.driver.package import Column
from pyf3d.driver.schedules import Clock, Due
from pyf3d.parallel.job import session

_ERASE = "\x1b[1G\x1b[K"


def duration(seconds: float) -> str:
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes} min {rest:02d} s"
    return f"{minutes // 60} h {minutes % 60} min"


def _in_notebook() -> bool:
    return type(sys.stdout).__module__.startswith("ipykernel")


def _printable(text: str) -> str:
    """Escape what cannot be printed. MPICH's gforker closes the output at any non-ASCII byte."""
    piped = session.launched_sizes() and not _in_notebook()
    encoding = "ascii" if piped else getattr(sys.stdout, "encoding", None) or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def _show(text: str, flush: bool = True) -> None:
    """Text that cannot be printed is no reason to lose a run."""
    with suppress(OSError, ValueError):
        print(text, end="", flush=flush)


def _bar_width() -> int:
    """Return the width of a bar, or 0 for plain lines. Under a launcher, the environment tells."""
    if _in_notebook():
        return 100
    if os.environ.get("TERM") == "dumb":
        return 0
    # Open MPI gives each rank a terminal of its own, even when the job's output goes to a file.
    with suppress(AttributeError, ValueError):  # there is no output, or it is closed
        if sys.stdout.isatty() and "OMPI_COMM_WORLD_SIZE" not in os.environ:
            return shutil.get_terminal_size().columns
    told = os.environ.get("PYF3D_TERMINAL", "")
    return int(told) if told.isdecimal() else 0


class Progress:
    """All ranks call these methods, but only rank 0 prints. None of them is collective."""

    def __init__(self, speaks: bool, columns: Sequence[Column]) -> None:
        self._speaks = speaks
        self._columns = columns
        self.unit = "" if columns[0].unit in ("", "1") else f" {columns[0].unit}"
        self._drawn = 0  # the length of the bar that is on the screen

    def say(self, *lines: str) -> None:
        if self._speaks and lines:
            self.end_bar()
            _show(_printable("\n".join(lines)) + "\n")

    def where(self, step: int, time: float) -> str:
        return f"step {step}, t = {time:.6g}{self.unit}"

    def begin(self, clock: Clock, goal: Due, quiet: bool) -> None:
        """Start to follow a call. A quiet one is shown only if it lasts over 2 s."""
        self._from = Due(clock.step, clock.time)
        self._to = goal
        self._began = self._shown = monotonic()
        self._silent_until = self._began + (2.0 if quiet else 0.0)
        self._share = 0.0  # of the call that was done when it was last shown
        self._spoke = not quiet
        self._width: int | None = None

    def leave_out(self, seconds: float) -> None:
        """Leave a pause out of the estimate of the time that is left."""
        self._began += seconds

    def update(self, clock: Clock, row: np.ndarray, last: bool) -> None:
        now = monotonic()
        if not self._speaks or now < self._silent_until:
            return
        if self._width is None:
            self._width = _bar_width()
        if math.isfinite(self._to.step):
            share = (clock.step - self._from.step) / (self._to.step - self._from.step)
        else:
            share = (clock.time - self._from.time) / (self._to.time - self._from.time)
        share = 1.0 if last else min(share, 1.0)
        waited = now - self._shown
        if self._width:
            due = waited >= 0.2 or not self._drawn
        else:
            due = waited >= 60 or (waited >= 2 and int(10 * share) > int(10 * self._share))
        if not (due or (last and self._spoke)):
            return
        self._shown = now
        self._share = share
        self._spoke = True
        left = (now - self._began) * (1 - share) / max(share, 1e-12)
        facts = [f"t = {clock.time:.4g}{self.unit}", f"{duration(left)} left"]
        facts += [
            f"{column.label} {100 * value:.3g}%"
            for column, value in zip(self._columns, row, strict=True)
            if column.label
        ]
        if self._width:
            self._draw(share, "  ".join(facts), self._width - 1)
        else:
            self.say("  ".join([f"{int(100 * share):3d}%", f"step {clock.step}", *facts]))

    def _draw(self, share: float, facts: str, width: int) -> None:
        cells = min(max(width - len(facts) - 8, 5), 30)
        full = "█" if _printable("█") == "█" else "#"
        bar = (full * int(share * cells)).ljust(cells)
        self._line = f"{int(100 * share):3d}% |{bar}| {facts}"[:width]
        _show(f"\r{self._line.ljust(self._drawn)}")
        self._drawn = len(self._line)
        if not getattr(sys.stdout, "write_through", True):
            _show(_ERASE, False)  # waits in the buffer, to clear the line if a callback prints

    def end_bar(self) -> None:
        if self._drawn:
            _show(f"\r{self._line}\n")
            self._drawn = 0
