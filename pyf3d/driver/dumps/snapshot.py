"""Dumps of whole or partial fields, at an instant or averaged over time."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY
from typing import Any

import numpy as np

from pyf3d import units
from pyf3d.driver.diagnostic import Context, Diagnostic, Recorder
from pyf3d.driver.dumps import selection, series
from pyf3d.driver.dumps.selection import Selection
from pyf3d.driver.registry import Stored
from pyf3d.driver.schedules import Steps, as_schedule
from pyf3d.io.strategies.parts import Part


class Snapshot(Diagnostic):
    """Dump fields at time 0 and then on a schedule. Give it to `sim.add`, on every rank.

    fields: a name, or a list of them.
    every: ps, `Steps(n)` or `WallTime(...)`.
    stride: keep every n-th zone: one number, (x, y, z), or a dict such as {"z": 4}.
    at: keep the zones nearest a place in um, such as {"y": 0}. Two axes give a line.
    region: keep the zones whose centres lie between two places in um, such as {"z": (100, 200)}.
    average: True dumps the mean over all steps since the last dump, and nothing at time 0.
        `Steps(n)` samples only every n-th step, which is cheaper.
    compress: deflate the data, without loss.
    name: of the series, which is its directory under dumps/. By default it is made from the
        fields and the settings.

    `stride` does not smooth. An axis in `at` stays, with length 1. With `compress`, each rank holds
    its compressed part in memory.

    A light field in the volume costs about one step to derive, so average=True on one about doubles
    a run's time. An average keeps a double-precision sum of the chosen zones, in memory and in
    checkpoints. Its attribute `averaged_from` is the start of its window.

    A resumed run sets aside the dumps that are later than its checkpoint, and writes them again. A
    snapshot whose settings have changed is a new one: its average starts afresh, and unless it has
    a `name` it starts a new series.

    Making one is not collective.

    >>> import pyf3d as pf
    >>> pf.Snapshot(["laser_intensity", "ne"], every="500 fs", at={"y": 0}).every
    0.5
    """

    fields: str | Sequence[str]
    every: Any
    _: KW_ONLY
    stride: Any = 1
    at: Mapping[str, Any] | None = None
    region: Mapping[str, Any] | None = None
    average: bool | Steps = False
    compress: bool = False
    name: str | None = None

    def _validate(self) -> None:
        self.fields = series.as_field_names(self.fields, "Snapshot")
        self.every = as_schedule(self.every, "Snapshot: every")
        self.stride = selection.as_stride(self.stride, "Snapshot: stride")
        self.at = selection.as_plane(self.at, "Snapshot: at")
        self.region = selection.as_region(self.region, "Snapshot: region")
        if not isinstance(self.average, Steps):
            self.average = units.flag(self.average, "Snapshot: average, unless it is pf.Steps(n),")
        self.compress = units.flag(self.compress, "Snapshot: compress")
        self.name = series.as_series_name(self.name, "Snapshot")

    def _key(self) -> str:
        return series.readable_key("+".join(self.fields), super()._key())

    def _build(self, context: Context) -> Recorder:
        fields = [context.registry.find(name) for name in self.fields]
        chosen = selection.select(fields, self.stride, self.at or {}, self.region or {})
        return (_Averages if self.average else _Instants)(self, context, chosen)


class _Latest:
    """Derives a field when its first rows are asked for, so that only one is held at a time.

    Ranks write at different times, so a collective field is derived beforehand.
    """

    def __init__(self) -> None:
        self._of: Selection | None = None
        self._values = np.empty(0)

    def part(self, chosen: Selection) -> Part:
        early = np.ascontiguousarray(chosen.read()) if chosen.field.collective else None

        def read(start: int, stop: int) -> np.ndarray:
            first = chosen.box.start[0]
            if early is not None:
                return early[start - first : stop - first]
            if self._of is not chosen:
                self._values = np.empty(0)
                self._of, self._values = chosen, chosen.read()
            return self._values[start - first : stop - first]

        field = chosen.field
        return Part(field.name, chosen.shape, np.dtype(field.dtype), chosen.box, read)


class _Instants(series.DumpRecorder):
    def __init__(self, snapshot: Snapshot, context: Context, chosen: list[Selection]) -> None:
        super().__init__(context, "snapshots", snapshot.name, snapshot.compress)
        self.every = snapshot.every
        self._chosen = chosen

    def start(self, resumed: bool) -> None:
        super().start(resumed)
        if not resumed and self.context.clock.step == 0:
            self.fire()

    def fire(self) -> None:
        clock, latest = self.context.clock, _Latest()
        if clock.step > self.series.last_step:
            meshes = [series.mesh_of(one, latest.part(one), {}) for one in self._chosen]
            self.write(meshes, clock.step, [clock.time], clock.dt)


class _Sum:
    """A field's integral over time, in double precision."""

    def __init__(self, chosen: Selection) -> None:
        self.chosen = chosen
        self.values = np.zeros(chosen.box.shape, np.result_type(chosen.field.dtype, np.float64))

    def rows(self, start: int, stop: int) -> np.ndarray:
        first = self.chosen.box.start[0]
        return self.values[max(start - first, 0) : max(stop - first, 0)]

    def put(self, start: int, rows: np.ndarray) -> None:
        self.rows(start, start + len(rows))[...] = rows

    def add(self, weight: float) -> None:
        sample = self.chosen.read()
        batch = max(1, (1 << 15) * len(sample) // max(sample.size, 1))  # temporaries stay in cache
        for first in range(0, len(sample), batch):
            rows = slice(first, first + batch)
            self.values[rows] += np.multiply(sample[rows], weight, dtype=self.values.dtype)

    def mean(self, duration: float) -> Part:
        field, chosen = self.chosen.field, self.chosen
        dtype = np.dtype(field.dtype if np.dtype(field.dtype).kind in "fc" else np.float64)
        return Part(
            field.name, chosen.shape, dtype, chosen.box, lambda a, b: self.rows(a, b) / duration
        )


class _Averages(series.DumpRecorder):
    """Dumps means over time. Each sample is weighted by the time since the one before it."""

    def __init__(self, snapshot: Snapshot, context: Context, chosen: list[Selection]) -> None:
        super().__init__(context, "snapshots", snapshot.name, snapshot.compress)
        self.every = snapshot.every
        self.sample_every = snapshot.average if isinstance(snapshot.average, Steps) else Steps(1)
        self._sums = [_Sum(one) for one in chosen]
        self._opened = self._sampled = 0.0  # the times between which the sums run
        for total in self._sums:
            one = total.chosen
            context.registry.add(
                Stored(
                    f"{context.key}.{one.field.name}",
                    one.shape,
                    total.values.dtype,
                    one.box,
                    total.rows,
                    total.put,
                    needed=lambda: self._sampled > self._opened,
                )
            )

    def start(self, resumed: bool) -> None:
        super().start(resumed)
        if not resumed:
            self._opened = self._sampled = self.context.clock.time

    def sample(self) -> None:
        now = self.context.clock.time
        if now > self._sampled:
            for total in self._sums:
                total.add(now - self._sampled)
            self._sampled = now

    def fire(self) -> None:
        self.sample()
        clock, duration = self.context.clock, self._sampled - self._opened
        if duration > 0 and clock.step > self.series.last_step:
            window = {"averaged_from": self._opened}
            meshes = [series.mesh_of(one.chosen, one.mean(duration), window) for one in self._sums]
            self.write(meshes, clock.step, [clock.time], clock.dt)
        self._reopen(self._sampled)

    def _reopen(self, time: float) -> None:
        self._opened = self._sampled = time
        for total in self._sums:
            total.values[...] = 0

    def save_state(self) -> dict[str, Any]:
        return {"opened": self._opened, "sampled": self._sampled}

    def restore_state(self, state: dict[str, Any]) -> None:
        self._opened, self._sampled = state["opened"], state["sampled"]
        if self._opened == self._sampled:  # the checkpoint left the sums out
            self._reopen(self._sampled)
