"""Where the laser's power goes: the history, and the energy balance that checks it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from mpi4py import MPI

from pyf3d.driver.package import StepError
from pyf3d.lpi.backends.device import Array
from pyf3d.lpi.beams.entrance import Entrance
from pyf3d.lpi.diagnostics.collector import Collector
from pyf3d.lpi.diagnostics.columns import (
    STOKES,
    column_of,
    history_columns,
    lens_column,
    process_column,
    transfer_name,
)
from pyf3d.lpi.diagnostics.meter import BeamMeter, stokes_sums
from pyf3d.lpi.waves.arrays import tally_count
from pyf3d.lpi.waves.state import Waves
from pyf3d.native import core

AUDIT_STEPS = 32
LOSSES = {"absorption": core.ABSORBED, "side_loss": core.SIDEWAYS, "wave_heating": core.TO_WAVES}
# A face's power is kept in parts: the whole first, then each set of beams, then that in the lenses.
IN_LENS = -1
DOUBTFUL, UNSTABLE = 0.01, 1.0  # energy errors at which a run warns, and stops


def next_audit(step: int) -> int:
    """The light inside the box is measured at steps 1, 2, 4, ..., and then every AUDIT_STEPS."""
    return min(1 << step.bit_length(), step - step % AUDIT_STEPS + AUDIT_STEPS)


class Ledger:
    """Gathers powers on each rank for up to AUDIT_STEPS steps, then combines them in order."""

    def __init__(
        self,
        waves: Waves,
        entrance: Entrance,
        counted: Mapping[str, int],
        bounces: bool,
        keeps_samples: bool,
    ) -> None:
        self.rings = rings = list(waves.rings.values())
        self.parts, self.device, self._entrance = waves.parts, waves.device, entrance
        self.watts = entrance.optics.watts
        self.world = self.parts.world
        self._dt = waves.dt
        # The columns to which each light wave adds the power that leaves in it.
        self._keys = [{column_of(one).name, process_column(one).name} for one in waves.table.lights]
        self._table = table = waves.table
        self._meter = meter = BeamMeter(entrance, self.parts, self.device)
        self._owners = [meter.sole_owner(light) for light in table.lights] if meter.sets else []
        self.columns = history_columns(table, sum(map(len, meter.sets)), counted, bounces)
        self.collector = Collector(waves, entrance, AUDIT_STEPS, keeps_samples)
        self._lens_keys = {
            n: lens_column(one).name
            for n, one in enumerate(table.lights)
            if not one.carrier.forward
        }
        self._tallies = self.device.zeros(
            (AUDIT_STEPS, self.parts.box.shape[0], tally_count(table)), np.float64
        )
        self._faces = self.device.zeros((AUDIT_STEPS, 2, len(rings)), np.float64)
        self._by_set = np.zeros((AUDIT_STEPS, 2, len(rings), len(meter.sets)))
        self._stokes = np.zeros((AUDIT_STEPS, len(table.lasers) if table.pairs else 0, 4))
        self._entered = self._gone = self.error = 0.0
        self._warned = False

    def _measure(self, row: int, face: int, wave: int, plane: Array) -> None:
        """`face` is 0 where the light enters, and 1 where it leaves."""
        self.device.power(plane, self._faces[row, face, wave : wave + 1])
        if self._owners and self._owners[wave] is None and (face or wave < len(self._table.lasers)):
            self._by_set[row, face, wave] = self._meter.measure(plane, self._table.lights[wave])
        if face and wave < self._stokes.shape[1]:
            self._stokes[row, wave] = stokes_sums(plane, self._entrance.basis)

    def open_step(self, row: int) -> Array:
        """Measure the light that enters. Returns the tallies for the kernels to add to."""
        for wave, ring in enumerate(self.rings):
            if ring.has_entry:
                self._measure(row, 0, wave, ring.entering)
        return self._tallies[row]

    def close_step(self, row: int) -> None:
        for wave, ring in enumerate(self.rings):
            if ring.has_exit:
                self._measure(row, 1, wave, ring.leaving)
        self.collector.take(row)

    def settle(self, times: np.ndarray, audit: bool) -> np.ndarray:
        """Collective. The history of the steps since the last call, which ended at `times`."""
        count, world, parts = len(times), self.world, self.parts
        tallies = self.device.download(self._tallies[:count]).swapaxes(0, 1)
        whole = parts.plane_sums(self.device.download(self._faces[:count]))
        faces = np.concatenate(
            [whole[..., None], self._by_set[:count], 0 * whole[..., None]], axis=3
        )
        faces[:, 1, :, IN_LENS] = self.collector.settle(times)
        for wave, owner in enumerate(self._owners):
            if owner is not None:
                faces[:, :, wave, 1 + owner] = whole[:, :, wave]
        faces *= [[ring.frequency] for ring in self.rings]
        if parts.counts[0] > 1:
            parts.lines[0].comm.Allreduce(MPI.IN_PLACE, faces)  # exact: one slab holds each face
        losses = parts.total(tallies)
        finite = np.isfinite(losses).all(axis=1) & np.isfinite(faces).all(axis=(1, 2, 3))
        if not finite.all():
            good = slice(int(finite.argmin()))
            rows = self._rows(times[good], faces[good], losses[good], audit=False)
            raise StepError(self._where_it_failed(times, tallies), rows)
        self._tallies[:count] = 0
        rows = self._rows(times, faces, losses, audit)
        if abs(self.error) > UNSTABLE:
            raise StepError(self._imbalance(times[-1], "so the run is unstable"), rows)
        if abs(self.error) > DOUBTFUL and not self._warned:
            self._warned = True
            world.warn(self._imbalance(times[-1], "so the reflectivity is no more accurate"))
        return rows

    def _inside(self) -> float:
        return sum(float(self.parts.total(ring.powers_inside())[0]) for ring in self.rings)

    def take_over(self, old: "Ledger") -> None:
        """Collective. Go on from the accounts of other rings. Energy is counted in steps, and rings
        of another step or density hold the same power for a slightly different time."""
        self.restore_state(old.save_state())
        self._warned = old._warned
        self.collector.samples = old.collector.samples
        self._entered *= old._dt / self._dt
        self._gone = (old._gone + old._inside()) * old._dt / self._dt - self._inside()

    def _imbalance(self, time: float, meaning: str) -> str:
        return (
            f"At t = {time:.6g} ps the energy balance is off by {abs(self.error):.2g} of what has "
            f"entered, {meaning}. Run again with planes_per_step=1, which conserves energy."
        )

    def _rows(
        self, times: np.ndarray, faces: np.ndarray, losses: np.ndarray, audit: bool
    ) -> np.ndarray:
        count, entering, leaving = len(times), faces[:, 0], faces[:, 1]
        for row in range(count):
            self._entered += float(entering[row, :, 0].sum())
            self._gone += float(leaving[row, :, 0].sum() + losses[row, : core.TALLIES].sum())
        errors = np.full(count, self.error)
        if audit and self._entered > 0:
            inside = self._inside()
            errors[-1] = self.error = (self._entered - self._gone - inside) / self._entered

        values: dict[str, Any] = {"time": times, "energy_error": errors}
        entrance, sets, lasers = self._entrance, self._meter.sets, self._table.lasers
        incident = entering[:, : len(lasers)].sum(axis=1)
        means = entrance.mean_powers(times - self._dt) if entrance.flickers or sets else None
        peaks = np.array([entrance.peak_powers()])

        def add(suffix: str, parts: list[int], beams: Sequence[int], part: Any = 1.0) -> np.ndarray:
            """The columns of these beams, from these parts of the faces. Returns their divisor."""
            reference = entered = incident[:, parts].sum(axis=1)
            if means is not None and entrance.flickers:
                reference = means[:, beams].sum(axis=1) / self.watts
            # Light still leaves while a pulse is off.
            reference = np.where(reference > 0, reference, peaks[:, beams].sum() / self.watts)
            divisor = np.where(reference > 0, reference, np.inf)
            values[f"incident_power{suffix}"] = entered * part * self.watts
            values[f"reference_power{suffix}"] = reference * part * self.watts
            for wave, names in enumerate(self._keys):
                for key in (name + suffix for name in names):
                    values[key] = values.get(key, 0) + leaving[:, wave, parts].sum(axis=1) / divisor
            return divisor

        divisor = add("", [0], range(peaks.size))
        for wave, key in self._lens_keys.items():
            values[key] = values.get(key, 0) + leaving[:, wave, IN_LENS] / divisor
        for name, tally in LOSSES.items():
            values[name] = losses[:, tally] / divisor
        for tally, pair in enumerate(self._table.pairs, core.TALLIES):
            values[transfer_name(*pair)] = losses[:, tally] / divisor
        for place, beams in enumerate(sets, 1):
            assert means is not None
            # Beams that overlap share their light in proportion to their powers.
            is_on = means[:, beams].any(axis=1, keepdims=True)
            weights = np.where(is_on, means[:, beams], peaks[:, beams])
            total = weights.sum(axis=1)
            for beam, weight in zip(beams, weights.T, strict=True):
                add(f"_{beam}", [place], beams, weight / np.where(total > 0, total, np.inf))
        if self._table.pairs:
            for laser, bundle in zip(lasers, entrance.bundles, strict=True):
                places = sorted({1 + self._meter.set_of[number] for number in bundle.beams})
                add(f"_{laser.name}", places, bundle.beams)
        values |= self._polarisations(count)
        return np.column_stack([values.get(each.name, 0 * times) for each in self.columns])

    def _polarisations(self, count: int) -> dict[str, np.ndarray]:
        """Collective. The columns of Stokes's parameters, as shares of each envelope's power."""
        if not self._stokes.size:
            return {}
        sums = self.parts.plane_sums(self._stokes[:count].copy())
        if self.parts.counts[0] > 1:
            self.parts.lines[0].comm.Allreduce(MPI.IN_PLACE, sums)  # exact: one slab has the exit
        shares = sums[..., 1:] / np.where(sums[..., :1] > 0, sums[..., :1], np.inf)
        return {
            f"stokes_{letter}_{laser.name}": shares[:, place, component]
            for place, laser in enumerate(self._table.lasers)
            for component, letter in enumerate(STOKES)
        }

    def _where_it_failed(self, times: np.ndarray, tallies: np.ndarray) -> str:
        bad, box = np.argwhere(~np.isfinite(tallies).all(axis=2).T), self.parts.box
        own = bad[0].tolist() if len(bad) else [len(times), box.shape[0] - 1]
        everyone = self.world.all_gather([own[0], self.world.rank, own[1] + box.start[0]])
        row, rank, plane = min(everyone)
        return (
            f"The light became NaN or infinite at t = {times[min(row, len(times) - 1)]:.6g} ps, on "
            f"rank {rank}, near z = {self.rings[0].grid.z[plane]:.4g} um. Check what the deck "
            "edited before then; if nothing, lower the intensity or use planes_per_step=1."
        )

    def save_state(self) -> dict[str, Any]:
        return {"entered": self._entered, "gone": self._gone, "error": self.error}

    def restore_state(self, state: dict[str, Any]) -> None:
        self._entered, self._gone, self.error = state["entered"], state["gone"], state["error"]
