"""The backscatter that goes into the lenses at each step: its power, and what its spectrum needs.

Keeping every mode of a lens would cost as much as a PlaneDump. So the modes are added, with random
signs, into CHANNELS channels. The signs cancel the cross terms on average, so the channels' spectra
sum to the modes' without bias; and exactly, if no two modes share a channel.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pyf3d.driver.grid import Grid
from pyf3d.driver.randomness import mixed
from pyf3d.io.run_directory.samples import Samples
from pyf3d.lpi.backends.device import Array
from pyf3d.lpi.beams.entrance import Entrance
from pyf3d.lpi.diagnostics.plane_modes import PlaneModes
from pyf3d.lpi.waves.state import Waves
from pyf3d.lpi.waves.table import LightWave, WaveTable
from pyf3d.plasma import planes
from pyf3d.plasma.lenses import Lens, Modes, combined_share, face_modes, lenses_of

CHANNELS = 64
HELD_FLOATS = 1 << 17  # of the planes that wait to be transformed together, which is quicker


def most_bytes_a_step(table: WaveTable, grid: Grid) -> int:
    """On disk, if each backward wave reaches the lenses of one envelope."""
    count = sum(not light.carrier.forward for light in table.lights)
    return 8 + count * (8 + 4 * min(CHANNELS, planes.zone_count(grid))) if count else 0


def _mixing(shares: np.ndarray, own: np.ndarray, polarisations: int) -> tuple[np.ndarray, ...]:
    """Where each channel's terms are in a plane's modes on this rank, and their weights: both as
    (real or imaginary, term, channel). `own` has the place in `shares` of each of those modes."""
    lit = np.flatnonzero(shares)
    count = len(lit) * polarisations
    width = min(count, CHANNELS)
    bits = mixed(np.arange(1, count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15))
    order = np.argsort(np.argsort(bits, kind="stable"), kind="stable")
    places = np.flatnonzero(shares[own])
    polarisation = np.arange(polarisations)[:, None]
    terms = (np.searchsorted(lit, own[places]) + len(lit) * polarisation).ravel()
    found = (places + 2 * len(own) * polarisation).ravel()
    signed = np.tile(np.sqrt(shares[own[places]]), polarisations)
    signed[bits[terms] % np.uint64(2) == 1] *= -1
    by_channel = np.argsort(order[terms] % width, kind="stable")
    channels = order[terms[by_channel]] % width
    rows = np.arange(len(channels)) - np.searchsorted(channels, channels)
    indices = np.zeros((2, rows.max(initial=0) + 1, width), np.intp)
    weights = np.zeros(indices.shape, np.float32)
    indices[:, rows, channels] = found[by_channel] + np.array([[0], [len(own)]])
    weights[:, rows, channels] = signed[by_channel]
    return indices, weights


@dataclass
class _Stream:
    """One light wave in the lenses of one of the laser's envelopes."""

    about: dict[str, Any]
    indices: Array
    weights: Array
    powers: Array  # at each step since the last `settle`
    channels: Array


class Collector:
    """Collective in the slab. Its bits depend on np and nq, and on nothing else."""

    def __init__(self, waves: Waves, entrance: Entrance, steps: int, keeps_samples: bool) -> None:
        """It is settled at least every so many `steps`."""
        self._parts, self._device, self._optics = waves.parts, waves.device, entrance.optics
        self._keeps_samples, self._steps = keeps_samples, steps
        self._count = len(waves.table.lights)
        self._rings = list(waves.rings.values())
        self._streams: dict[int, list[_Stream]] = {}  # by the place of their light in the table
        self._held: dict[int, Array] = {}
        self._done = 0  # the steps whose planes have been transformed
        self._depth = steps
        self.samples: list[Samples] = []
        grid = self._optics.grid
        back = [n for n, ring in enumerate(self._rings) if ring.has_exit and not ring.forward]
        if not back:
            return
        is_line = planes.zone_count(grid) == 1
        self._modes = None if is_line else PlaneModes(grid, self._parts, self._device)
        if not is_line:  # the GPU's library may round differently in batches of another size
            floats = 2 * entrance.polarisations * planes.zone_count(grid) * len(back)
            self._depth = 1 if self._device.on_gpu else min(max(HELD_FLOATS // floats, 1), steps)
        for place in back:
            self._streams[place] = self._streams_of(waves.table.lights[place], entrance)
            if self._depth > 1:
                shape = (self._depth, *self._rings[place].planes.shape[1:])
                self._held[place] = self._device.zeros(shape)

    def _own_modes(self, modes: Modes) -> np.ndarray:
        """The place of each of this rank's modes among all of them, as the lenses order those."""
        if self._modes is None:
            return np.zeros(1, np.intp)
        i, j = (
            (np.rint(k / modes.cell(axis)).astype(np.intp) + count // 2) % count
            for axis, k, count in zip(
                (0, 1), (self._modes.kx, self._modes.ky), modes.zones, strict=True
            )
        )
        return np.ravel(j * modes.zones[0] + i)

    def _streams_of(self, light: LightWave, entrance: Entrance) -> list[_Stream]:
        optics, device, carrier = self._optics, self._device, light.carrier
        lenses: list[Lens] = [
            lens.seen_by(optics.wavelength / carrier.frequency, backward=True)
            for lens in lenses_of(entrance.lenses())
        ]
        along = None if light.lens is None else lenses[entrance.bundles[light.lens].beams[0]]
        modes = face_modes(optics.grid.zones, optics.grid.size, optics.tilt(carrier), along)
        own, free, streams = self._own_modes(modes), np.ones(modes.shape), []
        for bundle in entrance.bundles:
            shares = np.minimum(combined_share([lenses[n] for n in bundle.beams], modes), free)
            free -= shares
            if not shares.any():
                continue
            indices, weights = _mixing(shares.ravel(), own, entrance.polarisations)
            about = {
                "process": light.process,
                "wavelength": carrier.wavelength,
                "carrier": [carrier.kx, carrier.ky],
                "beams": list(bundle.beams),
                "modes": int(np.count_nonzero(shares)) * entrance.polarisations,
            }
            powers = device.zeros((self._steps,))
            channels = device.zeros((self._steps, 2, indices.shape[2]))
            streams.append(
                _Stream(about, device.upload(indices), device.upload(weights), powers, channels)
            )
        return streams

    def take(self, row: int) -> None:
        """The light that has left in this step, counted from the last `settle`."""
        for place, held in self._held.items():
            held[row - self._done] = self._rings[place].leaving[0]
        if row + 1 - self._done == self._depth:
            self._collect(row + 1)

    def _collect(self, stop: int) -> None:
        rows, count = slice(self._done, stop), stop - self._done
        self._done = stop
        for place, streams in self._streams.items() if count else ():
            held = self._held[place][:count] if self._held else self._rings[place].leaving
            modes = (self._modes.of(held) if self._modes else held[..., 0]).reshape(count, -1)
            for stream in streams if modes.size else ():  # a rank may have none of a narrow plane's
                terms = modes.take(stream.indices, axis=1)
                terms *= stream.weights
                if self._keeps_samples:
                    stream.channels[rows] = terms.sum(axis=2)
                terms *= terms
                stream.powers[rows] = terms.reshape(count, -1).sum(axis=1)

    def settle(self, times: np.ndarray) -> np.ndarray:
        """The sum of |b|^2 in the lenses, as (step, light wave), for the steps that ended at these
        times. It is zero but in the slab that holds the entrance."""
        count, download = len(times), self._device.download
        self._collect(count)
        self._done = 0
        sums, zones = np.zeros((count, self._count)), planes.zone_count(self._optics.grid)
        arrays, about = {"time": times}, list[dict[str, Any]]()
        for place, streams in self._streams.items():
            for stream in streams:
                power = self._parts.plane_sums(download(stream.powers[:count]).astype(float))
                sums[:, place] += zones * power
                if not self._keeps_samples:
                    continue
                channels = self._parts.plane_sums(download(stream.channels[:count]).astype(float))
                with np.errstate(invalid="ignore"):  # the ledger reports light that is not finite
                    channels /= np.sqrt(np.where(power > 0, power, 1))[:, None, None]
                watts = zones * self._rings[place].frequency * self._optics.watts
                arrays[f"power{len(about)}"] = watts * power
                arrays[f"channels{len(about)}"] = channels.astype(np.float16)
                about.append(stream.about)
        if about and self._parts.world.rank == 0:
            self.samples.append(Samples(about, arrays))
        return sums
