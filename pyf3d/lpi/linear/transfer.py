"""Crossed-beam energy transfer in steady state, by kinetic theory along one line of the plasma:

    dI_j/dz = I_j sum over i of c_ij I_i - kappa_j I_j,
    c_ij I_i = k^2 |a_i|^2 |e_i . e_j|^2 Im K(w_i - w_j - k . u) / (4 k_jz),

with k = k_i - k_j. c_ij is the mean over the rays and colours of both beams, whose intensities move
along their own axes. Their polarisations are those with which they enter.
"""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from pyf3d.lpi.linear.gain import evenly, refined, stretch_means
from pyf3d.lpi.linear.lasers import Laser, alignment, ray_pairs
from pyf3d.lpi.linear.line import LineProblem, LocalGain
from pyf3d.lpi.optics import index
from pyf3d.lpi.waves.table import BACKWARD
from pyf3d.plasma.constants import LIGHT_SPEED, angular_frequency, relativistic_intensity
from pyf3d.plasma.kinetic.response import coupling_response
from pyf3d.plasma.medium import ACROSS

STEEPEST = 0.1  # the largest exponent of one step
SPECTRUM_POINTS = 48  # along z, for a gain spectrum in a plasma that varies
SHIFTS = 161


class PairGain:
    """c_ij, for these points of the line. The stretches lie between them, as in `LocalGain`."""

    def __init__(self, line: LocalGain, pump: Laser, probe: Laser, most: int | None = None) -> None:
        at = line.at
        fields = [at.ne, at.Te, at.Ti, at.uz, *at.across.values(), *at.composition.values()]
        self._is_uniform = not any(np.ptp(each) for each in fields)
        kept = evenly(len(line.z), most)
        self._z, self._dz, self._medium = line.z[kept], line.dz, line.medium
        self.edges = np.concatenate([[0], self._z, line.edges[-1:]])
        self._at = at = at.part(kept[:1] if self._is_uniform else kept)
        self._frequency = frequency = angular_frequency(self._medium.wavelength)
        first, second = ray_pairs(pump, probe)
        along = [
            index(1.0, at.ne + (rays.tilts**2).sum(axis=1)[:, None]) for rays in (first, second)
        ]
        vacuum = frequency / LIGHT_SPEED
        kx, ky = vacuum * (first.tilts - second.tilts).T[..., None]
        kz = vacuum * (along[0] - along[1])
        self._k = np.sqrt(kx**2 + ky**2 + kz**2) + 1e-9
        doppler = kz * at.uz + kx * at.across[ACROSS[0]] + ky * at.across[ACROSS[1]]
        # In the plasma's frame, as (ray, point).
        self._beats = (first.frequencies - second.frequencies)[:, None] * frequency - doppler
        quiver = alignment(pump, probe, probe.tilt, at.ne) / along[0]
        quiver /= relativistic_intensity(self._medium.wavelength)
        self._scale = self._k**2 * quiver / (4 * vacuum * along[1])

    def stretches(self, lowering: float = 0.0) -> np.ndarray:
        """The exponent in each, for each W/cm^2 of the pump, with the probe's frequency lowered by
        this share of the envelope's."""
        at, medium = self._at, self._medium
        beats = self._beats + lowering * self._frequency
        electrons = at.ne * medium.critical
        local = self._scale * coupling_response(
            beats, self._k, electrons, at.Te, at.Ti, medium.ions(at), 0.0
        )
        means = local if self._is_uniform else stretch_means(local, self._z, self._dz)
        return np.asarray(means.imag.mean(axis=0) * np.diff(self.edges))

    def lowerings(self) -> np.ndarray:
        """Even values that span the resonances of both signs."""
        wave = self._medium.resonance("ion", self._k, self._at)
        reach = 2 * wave.frequency + 4 * wave.damping
        low, high = (-self._beats - reach).min(), (-self._beats + reach).max()
        return np.linspace(low, high, SHIFTS) / self._frequency


@dataclass(frozen=True)
class Transfer:
    """The beams, absorbed and trading power, with no backscatter."""

    lines: list[LocalGain]  # of each envelope, for its own backscatter off ion waves
    left: np.ndarray  # (envelope, edge): its power over its own at z = 0
    given: dict[tuple[int, int], np.ndarray]  # in each stretch, by the first to the second, in W

    @property
    def within(self) -> np.ndarray:
        """`left` in the middle of each stretch."""
        return np.sqrt(self.left[:, 1:] * self.left[:, :-1])


def _cross(
    lasers: list[Laser], gains: np.ndarray, spots: np.ndarray, start: float, stop: float
) -> np.ndarray:
    """Take the spots across one stretch, in place. They are in their own frames, for each W that
    entered. `gains` has the exponent that i gives j. Returns the W that i has given to j."""
    powers = np.array([laser.power for laser in lasers])
    area = 1 / lasers[0].spot.sum()
    walks = np.array([laser.walk(np.array([start, stop])) for laser in lasers])
    parting = np.ptp(walks[:, 1] - walks[:, 0], axis=0) / lasers[0].grid.size[:2]
    cells = (parting * (np.array(spots.shape[:0:-1]) - 1)).max()
    steepest = (spots.max(axis=(1, 2)) * powers @ abs(gains)).max()
    steps = max(1, math.ceil(cells / 2), math.ceil(steepest / STEEPEST))
    given = np.zeros(gains.shape)

    def exponents(now: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        seen = np.array(list(map(Laser.moved, lasers, now, places))) * powers[:, None, None]
        rates = np.tensordot(gains.T / steps, seen, 1)
        return np.array(list(map(Laser.moved, lasers, rates, -places))), seen

    for share in (np.arange(steps) + 0.5) / steps:
        places = walks[:, 0] + share * (walks[:, 1] - walks[:, 0])
        middle = spots * np.exp(exponents(spots, places)[0] / 2)
        whole, seen = exponents(middle, places)
        spots *= np.exp(whole)
        given += gains / steps * area * np.tensordot(seen, seen, ((1, 2), (1, 2)))
    return given


def steady_transfer(axis: LineProblem) -> Transfer:
    lasers = axis.lasers
    lines = [LocalGain(axis, "ion", BACKWARD, laser) for laser in lasers]
    depths, edges = np.array([line.pump_depths() for line in lines]), lines[0].edges
    left = np.exp(-np.cumsum(np.pad(depths, ((0, 0), (1, 0))), axis=1))
    pairs = list(combinations(range(len(lasers)), 2)) if axis.problem.cbet else []
    if not pairs:
        return Transfer(lines, left, {})
    gains = np.zeros((len(edges) - 1, len(lasers), len(lasers)))
    for i, j in pairs:
        gains[:, i, j] = PairGain(lines[0], lasers[i], lasers[j]).stretches()
        gains[:, j, i] = -gains[:, i, j]
    spots, given = np.array([laser.spot for laser in lasers]), np.zeros_like(gains)
    for n, half in enumerate(np.exp(-depths.T / 2)[..., None, None]):
        spots *= half
        given[n] = _cross(lasers, gains[n], spots, edges[n], edges[n + 1])
        spots *= half
        left[:, n + 1] = spots.sum(axis=(1, 2)) / lasers[0].spot.sum()
    return Transfer(lines, left, {(i, j): given[:, i, j] for i, j in pairs})


class ProbeGain:
    """The exponent of a weak probe that has one envelope's rays and spot, from pumps that are only
    absorbed. It is the mean over the probe's power."""

    def __init__(
        self, axis: LineProblem, probe: Laser, pumps: list[Laser], points: int = SPECTRUM_POINTS
    ) -> None:
        self._parts = []
        for pump in pumps:
            line = LocalGain(axis, "ion", BACKWARD, pump)
            gain = PairGain(line, pump, probe, points)
            fine = np.linspace(0, line.edges[-1], 513)
            middles = (fine[1:] + fine[:-1]) / 2
            left = np.interp(middles, line.middles, line.pump_left())
            met = np.append(0, np.cumsum(pump.power * left * probe.overlap(pump, middles)))
            means = np.diff(np.interp(gain.edges, fine, met)) * fine[1] / np.diff(gain.edges)
            self._parts.append((gain, means))

    def at(self, lowerings: np.ndarray) -> np.ndarray:
        """With the probe's frequency lowered by these shares of the envelope's."""
        return np.array(
            [sum(gain.stretches(each) @ met for gain, met in self._parts) for each in lowerings]
        )

    def spectrum(self) -> tuple[np.ndarray, np.ndarray]:
        """Rising lowerings that span the resonances and include both extremes, and their gains."""
        spans = np.concatenate([gain.lowerings() for gain, _ in self._parts])
        lowerings = np.linspace(spans.min(), spans.max(), SHIFTS)
        gains = self.at(lowerings)
        for sign in (1, -1) * 2:
            best = int((sign * gains).argmax())
            around = slice(max(best - 2, 0), best + 3)
            lowerings, gains = refined(lowerings, gains, around, 4, self.at)
        return lowerings, gains
