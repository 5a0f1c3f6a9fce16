"""The calls that steer a run, wherever it is."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

from pyf3d.description import brief, checked_keywords, html_table, no_attribute
from pyf3d.driver.restart.portable import check_settings
from pyf3d.errors import InputError, ModelWarning

if TYPE_CHECKING:
    import numpy as np
    import xarray as xr


caught: ContextVar[list[str] | None] = ContextVar("caught", default=None)


def pass_on(message: str, category: type[Warning]) -> None:
    """Give a run's warning here. A thread cannot use `catch_warnings`, and sets `caught`."""
    if (listed := caught.get()) is None:
        warnings.warn(message, category, stacklevel=3)
    else:
        listed.append(message)


@dataclass(frozen=True, repr=False)
class Status:
    """Where a run stands.

    state: "running", "paused", "idle" (between the deck's calls), or "stopped" after `stop()`.
    step, time: of the last step taken; `time` is in `time_unit`.
    until: the time that the call under way is to reach, if it has one.
    latest: the history's last sample, by name.
    settings: the numbers that `set` can change, with their present values.
    change_count: how many sets and edits the run has had.
    checkpoint: the name of the newest, if there is one.
    """

    state: str
    step: int
    time: float
    time_unit: str
    until: float | None
    ranks: int
    latest: dict[str, float]
    settings: dict[str, float]
    change_count: int
    checkpoint: str | None

    def _headline(self) -> str:
        goal = "" if self.until is None else f" of {self.until:.6g}"
        where = f"step {self.step}, t = {self.time:.6g}{goal} {self.time_unit}".strip()
        ranks = "1 rank" if self.ranks == 1 else f"{self.ranks} ranks"
        return f"{self.state} at {where}, on {ranks}"

    def _rows(self) -> list[tuple[str, str]]:
        facts = {**self.latest, **self.settings, "checkpoint": self.checkpoint or "none"}
        return [(name, brief(value)) for name, value in facts.items()]

    def __repr__(self) -> str:
        width = max(len(name) for name, _ in self._rows())
        return "\n".join([self._headline(), *(f"  {n:<{width}}  {v}" for n, v in self._rows())])

    def _repr_html_(self) -> str:
        return html_table(self._headline(), self._rows())


class Handle:
    """None of its calls is collective. Each returns once all ranks have acted, at one step."""

    _columns: list[dict[str, Any]] | None = None
    _rows: "np.ndarray | None" = None
    _warned: Sequence[str] = ()  # the run's warnings, when its history was last fetched

    def _ask(self, kind: str, **arguments: Any) -> dict[str, Any]:
        """Send one of `pyf3d.driver.live.requests`, and return its reply. A refusal is raised."""
        raise NotImplementedError

    def _between_steps(self) -> AbstractContextManager[None]:
        """Let several calls see the same step, where that saves holding the run up for each."""
        return nullcontext()

    def _acknowledged(self, kind: str, **arguments: Any) -> Status:
        reply = self._ask(kind, **arguments)
        for message in reply.get("warnings", ()):
            pass_on(message, ModelWarning)
        return Status(**reply["status"])

    def status(self) -> Status:
        """Where the run stands. For example, ``job.status().time``."""
        return Status(**self._ask("status"))

    def pause(self) -> Status:
        """Take no more steps until `resume`. The ranks sleep, and still answer."""
        return self._acknowledged("pause")

    def resume(self) -> Status:
        """Go on after a `pause`."""
        return self._acknowledged("resume")

    def checkpoint(self) -> Status:
        """Write a durable checkpoint now. Its name is ``job.checkpoint().checkpoint``."""
        return self._acknowledged("checkpoint")

    def stop(self) -> Status:
        """End the run here, with a checkpoint if it has a directory."""
        return self._acknowledged("stop")

    @checked_keywords
    def set(self, settings: Mapping[str, Any]) -> Status:
        """Change settings as `sim.set` does: all of them, or none if one is refused.

        For example, ``job.set({"beams[0].intensity": 5e14}).step`` is the step of the change.
        """
        check_settings(settings, "set")
        return self._acknowledged("set", settings=dict(settings))

    def field(self, name: str, *, stride: Any = 1, **where: Any) -> "xr.DataArray":
        """Part of a field as it is now. Only that part is sent.

        Each axis takes a place, for the nearest plane, or a range; `stride` is as for `Snapshot`.
        For example, ``job.field("laser_intensity", y=0, z=(100, 200), stride=2)``.
        """
        from pyf3d.driver.dumps import selection
        from pyf3d.driver.live import slices

        spans = {axis: at for axis, at in where.items() if isinstance(at, slice)}
        if any(at.step is not None for at in spans.values()):
            raise InputError(f"field({name!r}): a range has two ends and no step. Give a stride.")
        ends = {axis: (at.start, at.stop) for axis, at in spans.items()}
        stride = selection.as_stride(stride, f"field({name!r}): stride")
        reply = self._ask("field", name=name, where=where | ends, stride=stride)
        status = reply["status"]
        return slices.as_array(reply["slice"], status["time"], status["time_unit"])

    @property
    def history(self) -> "xr.Dataset":
        """A dataset over `time`, with a sample for each step so far. Only new ones are sent."""
        import numpy as np

        from pyf3d.io.run_directory.history import as_dataset

        if self._columns is None:
            self._columns = self._ask("outline")["columns"]
        rows = np.empty((0, len(self._columns))) if self._rows is None else self._rows
        while True:
            reply = self._ask("history", first=len(rows))
            rows = np.concatenate([rows, reply["rows"]])
            if len(rows) >= reply["steps"]:
                break
        rows.flags.writeable = False
        self._rows = rows
        self._warned = reply.get("warned", ())
        return as_dataset(self._columns, rows)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> NoReturn:
            no_attribute(self, name)
