"""The deck's own code, on a schedule."""

import inspect
from collections.abc import Callable
from typing import Any

from pyf3d.driver.diagnostic import Context, Diagnostic, Recorder
from pyf3d.driver.schedules import Schedule, as_schedule
from pyf3d.errors import InputError


class Callback(Diagnostic):
    """Calls `function(sim)` on every rank, after each step that `every` names. For `sim.add`.

    every: ps, a string with a unit, `Steps(n)` or `WallTime(...)`.

    The function may read, gather, edit and set. What it must remember across a restart belongs in
    `sim.user`. Making one is not collective.

    A callback never fires at time zero, and may not step. It does not fire while a resumed deck is
    replayed, so its results cannot be compared with the earlier run's. The run compares its recipe
    instead, as it does that of an edit's `with` block. A recipe is the compiled code, the code of
    your own functions and modules that it calls, and every value that it takes from outside:
    variables, parameters, entries of `sim.user`, environment variables and files. Only what the
    code names counts, so a callback that reads `p.limit` does not depend on `p.until`.

    A callback steers if it calls `sim.set` or `sim.edit`, or changes something that a pulse or
    another steering callback reads. If it was due before the checkpoint, any change of its schedule
    or its recipe is refused, even new words in a `print`. So keep code that only watches in a
    callback of its own. A steering callback that has never acted may be removed. To add one from
    the checkpoint on, call `sim.run` up to the checkpoint's time, and then `sim.add`.

    A callback that only watches may change freely. If it keeps data in `sim.user`, a change gives a
    warning, unless the deck uses that data before the checkpoint, when it is refused. A diagnostic
    that a callback added is not added again on a resume; if that diagnostic can steer, the resume
    is refused.

    A recipe does not look inside installed packages, other than the callback's own. It does not
    follow a variable once a callback has changed it, read an xarray array of over 256 MiB, or see a
    file that a compiled library such as h5py opens under a computed name. Readings of the clock are
    passed over. If a script is repeated unchanged, so are other values that differ anyway, such as
    a process's id.

    Three things cannot be compared: code under another version of Python, an array of one rank's
    zones on another number of ranks, and a set or an edit under `if not sim.replaying:`. A script
    is then held to the text of that passage, and to the parameters and modules that it names. A
    notebook is not.

    >>> Callback(lambda sim: print(sim.time), every="500 fs").every
    0.5
    """

    function: Callable[[Any], object]
    every: Schedule

    def _validate(self) -> None:
        self.every = as_schedule(self.every, "Callback: every")
        try:
            inspect.signature(self.function).bind(None)
        except ValueError:  # a built-in function may have no signature
            pass
        except TypeError:
            raise InputError(
                "Callback takes a function of one argument, the simulation, such as "
                f"`lambda sim: print(sim.time)`; not {self.function!r}."
            ) from None

    def _build(self, context: Context) -> Recorder:
        return _Caller(self, context)


class _Caller(Recorder):
    def __init__(self, callback: Callback, context: Context) -> None:
        self.every = callback.every
        self._function = callback.function
        self._context = context
        self._end = f"the end of the callback {getattr(self._function, '__name__', '')}".strip()

    def fire(self) -> None:
        self._function(self._context.simulation())
        self._context.world.meet(self._end)
