"""How a deck's process ends: its errors, its exits, and the death of its launcher.

These hooks are for scripts. A notebook's kernel outlives its errors, and gets none of them.
"""

import atexit
import builtins
import os
import sys
import time
from _thread import get_ident, start_new_thread
from collections.abc import Callable
from types import FrameType, TracebackType
from typing import TYPE_CHECKING, Any

from pyf3d.errors import Error
from pyf3d.parallel.job import library, reports, session

if TYPE_CHECKING:
    from pyf3d.parallel.job.watch import Watch

_watch: "Watch | None" = None
_installed = False
_failed = False
_exit: SystemExit | None = None
_deck_frame: FrameType | None = None


def current_watch() -> "Watch | None":
    """The watch over this job, while there is one. A forked child has none."""
    return _watch if _watch and not _watch.over and _watch.process == os.getpid() else None


def start_watch() -> "Watch | None":
    """Collective on first use. Only a script on several ranks is watched."""
    global _watch
    mpi = library.load_mpi()
    if _watch is None and _installed and library.running_ranks() > 1:
        from pyf3d.parallel.job.watch import Watch

        _watch = Watch()
        # If the deck calls MPI.Finalize itself, MPI deletes this attribute first.
        key = mpi.Comm.Create_keyval(delete_fn=_end_at_finalize)
        mpi.COMM_SELF.Set_attr(key, True)
    return current_watch()


def _end_at_finalize(*_: object) -> None:
    if watch := current_watch():
        watch.end("called MPI.Finalize")


def exit_status(error: BaseException) -> int:
    if not isinstance(error, SystemExit):
        return 130 if isinstance(error, KeyboardInterrupt) else 1
    if not error.code and not isinstance(error.code, str):
        return 0
    return (error.code % 256 or 1) if isinstance(error.code, int) else 1


def fail(error: BaseException) -> int:
    """Report what ended this rank's deck, once for the job. Returns the status to exit with,
    unless other ranks are still at work: then the whole job is aborted."""
    global _failed
    _failed = True
    if watch := current_watch():
        watch.failing = True
    text, status = reports.describe(error), exit_status(error)
    if watch:
        watch.end("failed", text, status)
    elif _watch is None and library.running_ranks() > 1:
        from pyf3d.parallel.job.watch import abort

        abort(text, status)
    elif not isinstance(error, SystemExit):
        reports.say(text)
    return status


def has_failed() -> bool:
    """At exit: whether the deck ended by an exception, or by asking for a non-zero status."""
    asked = _exit is not None and not _deck_has_returned() and exit_status(_exit) != 0
    return _failed or asked or hasattr(sys, "last_value")


def _deck_has_returned() -> bool:
    from opcode import opname

    frame = _deck_frame
    if frame is None:
        return _exit is None
    return opname[frame.f_code.co_code[frame.f_lasti]].startswith("RETURN")


def note_exit(request: SystemExit) -> None:
    """Keep a copy, because Python strips the original of its traceback."""
    global _exit
    _exit = SystemExit(request.code).with_traceback(request.__traceback__)


def _noting(leave: Callable[..., Any]) -> Callable[..., Any]:
    """Python tells no hook of an exit's status, so `sys.exit` is made to leave a note of it."""
    main_thread = get_ident()

    def exit(code: Any = None) -> None:
        trace, frame = None, sys._getframe().f_back
        while frame is not None:
            trace = TracebackType(trace, frame, frame.f_lasti, frame.f_lineno or 0)
            frame = frame.f_back
        if get_ident() == main_thread:
            note_exit(SystemExit(code).with_traceback(trace))
        leave(code)

    return exit


def _is_from_a_callback(request: SystemExit) -> bool:
    trace = request.__traceback__
    while trace is not None:
        module = trace.tb_frame.f_globals.get("__name__", "")
        if module.startswith("pyf3d.driver.") and module != "pyf3d.driver.deck.runner":
            return True
        trace = trace.tb_next
    return False


def _at_exit() -> None:
    watch = current_watch()
    if watch is None:
        if _watch is None and _exit and exit_status(_exit) and not _deck_has_returned():
            fail(_exit)
    elif _deck_has_returned():  # any exit that it asked for on the way was caught
        watch.end("reached the end of the deck")
    elif _exit is None:
        watch.end(f"raised SystemExit{reports.user_line(_deck_frame)}")
    elif exit_status(_exit):
        fail(_exit)
    elif _is_from_a_callback(_exit):
        watch.end("left a run", reports.describe(_exit), only_if_alone=True)
    elif line := reports.line_of(_exit):
        watch.end(f"called sys.exit(0){line}")
    else:
        watch.end("reached the end of the deck")


def exit_with_parent(parent: int) -> None:
    """For a thread of its own."""
    while os.getppid() == parent:
        time.sleep(0.25)
    os._exit(1)


def install() -> None:
    """Put the hooks in place. Loads neither MPI nor anything else of weight."""
    global _installed, _deck_frame
    _installed = True
    earlier_hook = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        if isinstance(error, Error | KeyboardInterrupt) or library.running_ranks() > 1:
            fail(error)
        else:
            earlier_hook(kind, error, trace)

    sys.excepthook = hook
    atexit.register(_at_exit)
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if frame.f_globals.get("__name__") == "__main__":
            _deck_frame = frame
        frame = frame.f_back
    if session.claim_rank():
        start_new_thread(exit_with_parent, (os.getppid(),))
        for owner, name in ((sys, "exit"), (builtins, "exit"), (builtins, "quit")):
            if hasattr(owner, name):
                setattr(owner, name, _noting(getattr(owner, name)))
        if hasattr(sys.stdout, "reconfigure"):  # an abort must not swallow what was printed
            sys.stdout.reconfigure(line_buffering=True, write_through=False)
        if session.is_under_gforker():  # which closes a rank's output at a byte that is not ASCII
            for stream in (sys.stdout, sys.stderr):
                if hasattr(stream, "reconfigure"):
                    stream.reconfigure(encoding="ascii", errors="backslashreplace")
