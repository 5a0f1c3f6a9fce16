"""When a run looks at whether its envelopes and its step still suit it.

It looks only at fixed steps, so the cuts between calls and launches change nothing.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pyf3d.lpi.diagnostics.columns import process_column
from pyf3d.lpi.diagnostics.ledger import AUDIT_STEPS, DOUBTFUL
from pyf3d.lpi.plan.choices import Plan
from pyf3d.lpi.plan.rays import Rays, measured_rays
from pyf3d.lpi.waves.state import Waves
from pyf3d.parallel.world import MPI
from pyf3d.plasma import planes
from pyf3d.plasma.medium import Medium

SURVEY_STEPS = {1: 256, 2: 128, 3: 64}  # between surveys, by the planes of a step: 1, 2, or more
# Past each of these reflectivities, a long step is judged again after so many steps. A burst goes
# from BURSTING to 1 in about ten long steps.
RISING, ALERT_STEPS = 1e-3, 8
BURSTING, BURST_STEPS = 0.25, 2
TOO_BRIGHT = 0.75  # the long step oscillates above a reflectivity of about 0.85
LAGGING = 3  # steps' worth of the laser's energy, by which a sound long step may be out
MEASURED_PLANES = 32


def _may_oscillate(plan: Plan) -> bool:
    """Whether the step is automatic, and takes two sweeps."""
    backward = plan.table.forward_count < len(plan.table.lights)
    return backward and plan.block_planes > 1 and not plan.problem.planes_per_step


@dataclass
class Lookout:
    """Its fields are its state, and are the same on every rank."""

    brightest: float = 0.0  # the highest reflectivity under a long step
    is_alert: bool = False
    is_bursting: bool = False
    changed: int = 0  # the step of the last set or edit
    is_owed: bool = False  # whether to look before the next step, after a refusal or a change

    def pace(self, plan: Plan) -> int:
        """It must be asked after each step whose number is a multiple of this."""
        if not (self.is_alert and _may_oscillate(plan)):
            return AUDIT_STEPS
        return BURST_STEPS if self.is_bursting else ALERT_STEPS

    def note(self, plan: Plan, names: Sequence[str], rows: np.ndarray) -> None:
        """Take in these rows of the history, whose columns have these names."""
        if _may_oscillate(plan):
            backward = plan.table.lights[plan.table.forward_count :]
            columns = sorted({names.index(process_column(light).name) for light in backward})
            self.brightest = max(self.brightest, *map(sum, rows[:, columns].tolist()))

    def note_gratings(self, plan: Plan, waves: Waves) -> None:
        """Collective. Take in the most that the plasma waves could reflect, after an edit."""
        if not _may_oscillate(plan):
            return
        medium, optics = plan.medium, plan.optics
        for wave in waves.plasma_waves.values():
            beat = wave.response.wave.carrier
            if beat.forward_scatter:
                continue
            ripples = (abs(wave.density()) * medium.fields["ne"]).max(axis=(1, 2))
            largest = np.zeros(optics.grid.zones[2])
            largest[medium.box.slices[0]] = ripples
            medium.world.comm.Allreduce(MPI.IN_PLACE, largest, MPI.MAX)
            mean_index = np.sqrt(optics.index(beat.upper) * optics.index(beat.lower))
            rates = optics.wavenumber / 4 / mean_index
            reflected = math.tanh(largest @ rates * optics.grid.spacing[2]) ** 2
            self.brightest = max(self.brightest, reflected)
        self.is_owed |= self.brightest > TOO_BRIGHT

    def long_step_fails(self, plan: Plan, step: int, energy_error: float) -> bool:
        """Whether it is about to. A hot spot may reflect everything while the beam does not, and
        then the energy tells."""
        if not _may_oscillate(plan) or (step % self.pace(plan) and not self.is_owed):
            return False
        self.is_alert, self.is_bursting = self.brightest > RISING, self.brightest > BURSTING
        is_unbalanced = abs(energy_error) > max(DOUBTFUL / 2, LAGGING / max(step, 1))
        return self.brightest > TOO_BRIGHT or is_unbalanced

    def is_due(self, plan: Plan, step: int) -> bool:
        """Whether to survey the gain. A frozen plasma can only bend the laser, which soon settles,
        so there the gaps double."""
        period = SURVEY_STEPS[min(plan.block_planes, 3)]
        if step % period or not plan.table.waves:
            return False
        surveys = step // period - self.changed // period
        return bool(plan.slow_steps) or (surveys.bit_count() == 1 and not plan.medium.uniform)


def laser_rays(waves: Waves, medium: Medium) -> list[Rays]:
    """Collective. Through each of the laser's envelopes, as it is about to enter some blocks."""
    box, z, found = medium.box, waves.optics.grid.z[:: waves.block_planes], []
    stride, first = 1 + len(z) // MEASURED_PLANES, box.start[0] // waves.block_planes
    for light, ring in zip(waves.table.lasers, waves.lasers, strict=True):
        lit = {}
        for own in range(-first % stride, -(-ring.reach // waves.block_planes), stride):
            plane = waves.device.download(ring.planes[ring.slot(int(ring.position[own]))])
            lit[(first + own) // stride] = (planes.unpadded(plane, box) ** 2).sum(axis=0)
        found += measured_rays(lit, z[::stride], medium, (light.carrier.kx, light.carrier.ky))
    return found
