"""Keeps an end of the box from reflecting, where it cuts off a plasma wave's moving resonance.

A ramp without ends amplifies convectively. A sharp end turns the plasma wave that reaches it back
into light, and that loop grows in time. It needs the wave to travel against its light, whereas the
gain through a ramp depends on neither the wave's speed nor its damping. So near such an end the
wave is brought to rest, and damped enough for the zones to resolve it there.

Lengths are in units of sqrt(v / w'), for a wave of speed v whose resonance moves by w' a um, and
rates in units of sqrt(v w'). The figures were chosen from the eigenvalues of the linear equations.

The loop grows once the gain is over about 2.5. The added damping spreads some gain beyond the box.
At 0.17 nc and 2.5 keV, where the unit of length is 2.5 um, light that resonates 5, 12 and 20 um
from the end gains 15%, 7% and 3% less than `gain_spectrum` says. The end still reflects about 1e-3.
So in CH from 0.12 to 0.17 nc over 150 um, at 2.5 keV, SRS stays convective at a gain of 11.5 with
dz = 1 um and of 14 with 0.5 um, but not at 14 and 18.
"""

from typing import NamedTuple

import numpy as np

from pyf3d.lpi.optics import SLOWEST, Optics
from pyf3d.lpi.waves.table import Beat
from pyf3d.native import core
from pyf3d.parallel.world import MPI
from pyf3d.plasma.constants import LIGHT_SPEED
from pyf3d.plasma.medium import CHUNK, Medium

WIDTH, REACH = 9.0, 4.0  # of the Gaussian in which the wave slows; and its extent, in those widths
SLAB, RAMP = 4.0, 8.0  # a box up to the first length is a slab, whose ends are the plasma's own
WEAK, STRONG = 2.5, 3.5  # damping above the second allows no growth in time, whatever the end
LEAST_DAMPING, RESOLVED = 0.8, 1.7  # the second is in units of the resonance's move across a zone
BASELINE = 16  # w' is measured over this part of the box


class End(NamedTuple):
    """What each column of zones needs at one end."""

    share: np.ndarray  # of the wave's speed, that is taken away there
    damping: np.ndarray  # that is added there, in 1/ps
    per_width: np.ndarray  # 1 / the Gaussian's width in zones


def _rising(x: np.ndarray, start: float, end: float) -> np.ndarray:
    return np.asarray(np.clip((x - start) / (end - start), 0, 1))


def _end(probe: np.ndarray, baseline: int, medium: Medium, direction: int) -> End:
    """From the end plane's damping, speed and drive, and its detuning and that further in."""
    damping, speed, drive, detuning, inner = probe
    dz, count = medium.grid.spacing[2], medium.grid.zones[2]
    per_zone = abs(detuning - inner) / baseline
    against = np.maximum(-direction * speed / dz, np.float32(1e-12))
    per_unit, unit_rate = np.sqrt(per_zone / against), np.sqrt(per_zone * against)
    share = _rising(count * per_unit, SLAB, RAMP) * (drive > 0) * (direction * speed < 0)
    share *= 1 - _rising(damping / np.maximum(unit_rate, np.float32(1e-12)), WEAK, STRONG)
    least = np.maximum(LEAST_DAMPING * unit_rate, RESOLVED * per_zone)
    return End(share, share * np.maximum(least - damping, 0), per_unit / WIDTH)


def _find_ends(medium: Medium, rows: np.ndarray, speed: np.ndarray, direction: int) -> list[End]:
    """Collective along z. Only one rank adds to each number, so any slabs give the same bits."""
    count, own = medium.grid.zones[2], range(medium.box.start[0], medium.box.stop[0])
    baseline = max(1, count // BASELINE)
    probes = np.zeros((2, 5, *speed.shape[1:]), np.float32)
    for probe, (last, inner) in zip(
        probes, ((0, baseline), (count - 1, count - 1 - baseline)), strict=True
    ):
        if last in own:
            at = rows[:, last - own.start]
            probe[:4] = at[core.DAMPING], speed[last - own.start], at[core.DRIVE], at[core.DETUNING]
        if inner in own:
            probe[4] = rows[core.DETUNING, inner - own.start]
    if medium.parts.counts[0] > 1:
        medium.parts.lines[0].comm.Allreduce(MPI.IN_PLACE, probes, MPI.SUM)
    return [_end(probe, baseline, medium, direction) for probe in probes]


def _slow(
    rows: np.ndarray, speed: np.ndarray, kept: np.ndarray, slowness: np.ndarray, ramp: np.ndarray
) -> None:
    """Multiply the speed by `kept`, and leave the steady response to each light as it is.

    The beat's kz changes with its frequency by -slowness, so a wave that moves is off resonance by
    1 + speed * slowness times as much as its light. Refraction adds `ramp` to that kz, and its
    Doppler shift is in the detuning: see csrc/kinetic/coefficients.simd.c.
    """
    before, after = (np.maximum(1 + each * slowness, 0.5) for each in (speed, speed * kept))
    rows[core.DETUNING] += ramp * (speed / before - speed * kept / after)
    for row in (core.DAMPING, core.DRIVE, core.KICK):
        rows[row] *= after / before
    speed *= kept


def quieten_ends(
    medium: Medium,
    optics: Optics,
    beat: Beat,
    table: np.ndarray,
    speeds: np.ndarray,
    trapping: np.ndarray | None,
) -> None:
    """Collective. Changes a table that pf_fill_wave has just filled, and the wave's speeds.
    The damping that it adds is of the kind that `trapping` leaves alone."""
    count, low = medium.grid.zones[2], medium.box.start[0]
    if count < 2:
        return
    rows, speed = medium.zones_of(table), medium.zones_of(speeds[:, None])[0]
    light, planes = beat.lower, np.arange(low, medium.box.stop[0])
    ends = _find_ends(medium, rows, speed, light.direction)
    for end, distances in zip(ends, (planes + 0.5, count - 0.5 - planes), strict=True):
        if not end.share.any():
            continue
        near = np.flatnonzero(distances * end.per_width[end.share > 0].min() < REACH)
        step = max(1, CHUNK // end.share.size)
        slowness = -light.direction * light.frequency / (LIGHT_SPEED * optics.index(light))
        for start in near[::step]:
            some = slice(start, min(start + step, near[-1] + 1))
            widths = distances[some, None, None].astype(np.float32) * end.per_width
            depth = np.exp(-(np.minimum(widths, REACH) ** 2)) * (widths < REACH)
            ramp = -optics.beat_index(beat)[planes[some], None, None]
            for sign, each in ((1, beat.upper), (-1, light)):
                squared = each.turning_density - medium.fields["ne"][some].astype(float)
                local = np.sqrt(np.maximum(squared, (SLOWEST * each.frequency) ** 2))
                ramp = ramp + sign * each.direction * local
            _slow(
                rows[:, some],
                speed[some],
                1 - end.share * depth,
                slowness[planes[some], None, None].astype(np.float32),
                (ramp * optics.wavenumber).astype(np.float32),
            )
            added = end.damping * depth
            rows[core.DAMPING, some] += added
            if trapping is not None:
                lasting = medium.zones_of(trapping[some])[core.LASTING]
                lasting += (1 - lasting) * added / (rows[core.DAMPING, some] + np.float32(1e-30))
