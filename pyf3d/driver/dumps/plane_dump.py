"""Frequent dumps of the light on the entrance and exit planes, in segments of many samples."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY
from typing import Any

import numpy as np

from pyf3d import units
from pyf3d.driver.diagnostic import Context, Diagnostic, Recorder
from pyf3d.driver.dumps import selection, series
from pyf3d.driver.dumps.selection import Selection
from pyf3d.driver.registry import Registry
from pyf3d.driver.schedules import Steps, as_schedule
from pyf3d.errors import InputError
from pyf3d.io.dumps.series import Mesh
from pyf3d.io.strategies.parts import Part
from pyf3d.parallel.box import Box

_EACH_STEP = Steps(1)
_HELD_BYTES = 64 << 20  # on the rank that holds the most


class PlaneDump(Diagnostic):
    """Record the complex light on the entrance and exit planes, from which spectra are made.

    Give it to `sim.add`, on every rank, and read it with `run.field_series(name)`.

    fields: names such as "sbs_entrance"; by default, every field on a face of the grid. Light
        with several envelopes is also recorded by envelope, which the instruments need.
    every: `Steps(n)`, which spaces the samples evenly; or ps, or `WallTime(...)`.
    stride, region, compress, name: as for `Snapshot`.
    segment: how many samples are kept in memory and written as one dump. A segment also ends
        at a checkpoint, at the end of `sim.run`, and when a rank holds 64 MiB.

    Each field is a complex envelope about its `wavelength` attribute, and its squared modulus is
    the intensity. A sample takes 8 bytes a zone of the plane, for each polarisation and envelope.
    The instruments refuse a dump with a `stride` or a `region`, whose angles and powers would be
    wrong.

    Making one is not collective.

    >>> import pyf3d as pf
    >>> pf.PlaneDump("sbs_entrance", every=pf.Steps(4)).fields
    ('sbs_entrance',)
    """

    fields: str | Sequence[str] | None = None
    every: Any = _EACH_STEP
    _: KW_ONLY
    stride: Any = 1
    region: Mapping[str, Any] | None = None
    segment: int = 256
    compress: bool = False
    name: str | None = None

    def _validate(self) -> None:
        if self.fields is not None:
            self.fields = series.as_field_names(self.fields, "PlaneDump")
        self.every = as_schedule(self.every, "PlaneDump: every")
        self.stride = selection.as_stride(self.stride, "PlaneDump: stride")
        self.region = selection.as_region(self.region, "PlaneDump: region")
        self.segment = units.whole(self.segment, "PlaneDump: segment")
        self.compress = units.flag(self.compress, "PlaneDump: compress")
        self.name = series.as_series_name(self.name, "PlaneDump")

    def _key(self) -> str:
        return series.readable_key("planes", super()._key())

    def _build(self, context: Context) -> Recorder:
        return _Segments(self, context)

    def _select(self, registry: Registry) -> list[Selection]:
        faces = registry.faces()
        named = [registry.find(name) for name in self.fields or faces]
        names = dict.fromkeys(name for field in named for name in (field.name, *field.parts))
        fields = [registry.find(name) for name in names]
        if not fields or any(field.name not in faces for field in fields):
            raise InputError(
                f"PlaneDump takes fields on a face of the grid, and this run's are: "
                f"{', '.join(faces) or 'none'}. For a plane of another field, use "
                'pf.Snapshot(name, every=..., at={"z": 100}).'
            )
        return selection.select(fields, self.stride, {}, self.region or {})


class _Segments(series.DumpRecorder):
    """Keeps no state for a checkpoint: `flush` comes first, and leaves nothing in memory."""

    def __init__(self, planes: PlaneDump, context: Context) -> None:
        self._planes = planes
        self._choose(context)
        super().__init__(context, "planes", planes.name, planes.compress)
        self.every = planes.every
        self._samples: list[list[np.ndarray]] = []
        self._times: list[float] = []
        self._step = -1  # of the last sample
        self._dt = 0.0

    def _choose(self, context: Context) -> None:
        self._revision = context.registry.revision
        self._chosen = self._planes._select(context.registry)
        held = sum(one.box.size * np.dtype(one.field.dtype).itemsize for one in self._chosen)
        self._length = min(self._planes.segment, int(_HELD_BYTES // context.world.maximum(held)))

    def fire(self) -> None:
        clock = self.context.clock
        if clock.step <= max(self._step, self.series.last_step):
            return
        if self._revision != self.context.registry.revision:
            self.flush()
            self._choose(self.context)
        self._samples.append([np.array(one.read()) for one in self._chosen])
        self._times.append(float(clock.time))
        self._step = clock.step
        self._dt = clock.dt
        if len(self._times) >= self._length:
            self.flush()

    def flush(self) -> None:
        if self._times:
            meshes = [self._mesh(number) for number in range(len(self._chosen))]
            self.write(meshes, self._step, self._times, self._dt)
            self._samples, self._times = [], []

    def _mesh(self, number: int) -> Mesh:
        one, times = self._chosen[number], self._times
        part = Part(
            one.field.name,
            (len(times), *one.shape),
            np.dtype(one.field.dtype),
            Box((0, *one.box.start), (len(times), *one.box.stop)),
            lambda a, b: np.stack([sample[number] for sample in self._samples[a:b]]),
        )
        spacing = (times[-1] - times[0]) / (len(times) - 1) if len(times) > 1 else self._dt
        axis = {"name": "time", "unit": self.time_unit, "spacing": spacing, "centres": times}
        return dataclasses.replace(series.mesh_of(one, part, {}), axes=[axis, *one.axes])
