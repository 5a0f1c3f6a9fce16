"""Reading a run's directory, during the run or after it."""

from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pyf3d.description import checked_keywords
from pyf3d.errors import StorageError
from pyf3d.io.run_directory import history, lock, spans
from pyf3d.io.run_directory.directory import RunDirectory

if TYPE_CHECKING:
    import xarray as xr

    from pyf3d.analysis.fields import Fields


class RunReader:
    """What a run has stored. The instruments, figures and exports are all made from this."""

    def __init__(self, directory: Path) -> None:
        self._directory = RunDirectory(directory)
        self._directory.identity()

    @property
    def directory(self) -> Path:
        """The run's directory."""
        return self._directory.path

    @property
    def history(self) -> "xr.Dataset":
        """A dataset over `time`, with a sample for each step that has been saved.

        It is saved every second at first, then at a tenth of the run's age, and at least every 5
        minutes; also at each checkpoint, when the run stands still, and when it fails. If the state
        becomes NaN, the history ends at the last sound step. A missing or altered segment is an
        error that names it.
        """
        attempts = 3  # a listing can miss a new file, and a resume can move one
        while True:
            try:
                record = self._directory.identity()
                status = self._directory.read("status")
                steps = status["step"] if status and status["state"] != "running" else 0
                parts = list(history.read_all(self.directory, record["run_id"], steps))
                break
            except StorageError:
                if not (attempts := attempts - 1):
                    raise
        columns = record["columns"]
        if any(part.shape[1:] != (len(columns),) for part in parts):
            raise StorageError(f"{self.directory / 'run.json'} does not match the history.")
        return history.as_dataset(columns, np.concatenate([np.empty((0, len(columns))), *parts]))

    @property
    def status(self) -> str:
        """One of "running", "finished", "stopped" (with a checkpoint, on request) and "died"."""
        held = lock.is_held(self.directory)
        state = (self._directory.read("status") or {"state": "running"})["state"]
        return "died" if state == "running" and not held else state

    @property
    def launches(self) -> list[dict[str, Any]]:
        """What each start or resume was made from, oldest first: "deck", "included", "parameters",
        "inputs" (checksums), "settings", "versions", "ranks", "threads" and "resumed_from"."""
        return self._directory.launches()

    @property
    def parameters(self) -> dict[str, Any]:
        """The values of the deck's `parameters` at the latest launch. Earlier steps may have had
        others: see `parameter_history`."""
        return next((launch["parameters"] for launch in reversed(self.launches)), {})

    @property
    def parameter_history(self) -> list[dict[str, Any]]:
        """Which `parameters` held for which steps: for each stretch of the history, its
        "first_step" and "last_step" (from 1), its "start" and "stop" times, and "parameters"."""
        found, history = spans.of_launches(self.launches), self.history
        times = [0.0, *history[next(iter(history.sizes))].values.tolist()]
        edges = [min(span["step"], len(times) - 1) for span in found] + [len(times) - 1]
        return [
            {"first_step": first + 1, "last_step": last, "start": times[first], "stop": times[last]}
            | {"parameters": span["parameters"]}
            for span, (first, last) in zip(found, pairwise(edges), strict=True)
            if first < last
        ]

    @property
    def changes(self) -> list[dict[str, Any]]:
        """Each `sim.set` and `sim.edit`: "step", "time", "call", and "settings" or "edited".

        One that came through `attach` or `sim.replay` has "request" too.
        """
        self._directory.identity()
        return (self._directory.read("changes") or {"changes": []})["changes"]

    @property
    def warnings(self) -> list[dict[str, Any]]:
        """Each warning that the run gave: its "message", and the "time" when it first did."""
        self._directory.identity()
        return (self._directory.read("warnings") or {"warnings": []})["warnings"]

    @cached_property
    def _fields(self) -> "Fields":
        from pyf3d.analysis.fields import Fields

        return Fields(self.directory)

    @property
    def field_names(self) -> list[str]:
        """The fields that have been dumped."""
        return self._fields.names()

    @checked_keywords
    def field(self, name: str, time: Any = None, *, series: str | None = None) -> "xr.DataArray":
        """A dumped field within a step of `time` (ps, or with a unit), or the latest.

        It is lazy: a slice opens only the files that it needs. `series` names the diagnostic, if
        several hold the field. For example, ``run.field("ne", time=20).isel(y=0)``.

        By default the series with the most zones is used, and an instant is preferred to an
        average. The result's `series` attribute says which. What is read is checked against
        checksums, and a missing, cut or altered file is an error that names it. The exception is a
        series' last index: without it that dump counts as unfinished. To delete a series' earliest
        dumps, delete both their indexes and their data.
        """
        return self._fields.at(name, time, series)

    @checked_keywords
    def field_series(self, name: str, *, series: str | None = None) -> "xr.DataArray":
        """Every dump of a field, as one lazy array with a leading `time` axis."""
        return self._fields.over_time(name, series)
