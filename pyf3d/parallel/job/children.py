"""What every command that starts other processes needs, to pass on signals and exit statuses."""

import ctypes
import math
import os
import signal
import stat
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from threading import Thread
from typing import Any

STOPPING = (signal.SIGUSR1, signal.SIGTERM, signal.SIGINT)
_PR_SET_PDEATHSIG = 1


def die_with_parent() -> None:
    """For a child's `preexec_fn`."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


@contextmanager
def handling(numbers: Iterable[int], handler: Callable[[int], None]) -> Iterator[None]:
    """Within the `with` statement, these signals go to the handler."""
    earlier = {number: signal.signal(number, lambda n, _: handler(n)) for number in numbers}
    try:
        yield
    finally:
        for number, usual in earlier.items():
            signal.signal(number, usual)


def wait_awake(child: "subprocess.Popen[Any]") -> int:
    """Wait for a child, in short sleeps. Python runs no handler during an endless wait, if the
    signal came just before that began or went to another thread."""
    return child.wait(math.inf)


def _copy(source: int, target: int) -> None:
    while data := os.read(source, 1 << 16):
        with suppress(OSError):
            while data:
                data = data[os.write(target, data) :]
    os.close(source)


@contextmanager
def relayed_output() -> Iterator[tuple[int | None, int | None]]:
    """Give a launcher its `stdout` and `stderr`. What is bound for a pipe passes through this
    process, because Open MPI's launcher aborts the job if the pipe's reader leaves."""
    relays: dict[tuple[int, int], int] = {}  # one for both, if they go to the same pipe

    def relay(target: int) -> int | None:
        with suppress(OSError):  # it is closed
            facts = os.fstat(target)
            if stat.S_ISFIFO(facts.st_mode) or stat.S_ISSOCK(facts.st_mode):
                if (pipe := (facts.st_dev, facts.st_ino)) not in relays:
                    source, relays[pipe] = os.pipe()
                    (thread := Thread(target=_copy, args=(source, target), daemon=True)).start()
                    ending.callback(thread.join)
                    ending.callback(os.close, relays[pipe])
                return relays[pipe]
        return None

    with ExitStack() as ending:
        yield relay(1), relay(2)


def shell_status(returncode: int) -> int:
    """As a shell gives it: 128 and the signal's number, for a child that was killed."""
    return 128 - returncode if returncode < 0 else returncode
