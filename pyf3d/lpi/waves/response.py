"""How a plasma wave responds to the beat of its two light waves, zone by zone:

[d/dt + (u + v_g z) . grad + damping + i detuning] N = -i drive b_0 conj(b_1) + noise

With several poles, each zone also has a shape. It is fitted to Im K within 150 half widths of the
peak, and fades into the Lorentzian by 300. Its area is held to the kinetic one. The fit may miss by
nu / (2 w_r) of the peak and of the area, but by at least 0.5% and at most 2%. With three poles an
ion wave's area is within 1.1%, and a Langmuir wave's within 2.6%. A shape takes 300 bytes. A full
palette is emptied and filled again, and the run stops if a rank's zones need more at once.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pyf3d.errors import InputError
from pyf3d.lpi.optics import INTENSITY_SCALE, SLOWEST, WIDEST_BAND, Optics
from pyf3d.lpi.waves.arrays import coefficient_rows, planes_in, trapping_rows
from pyf3d.lpi.waves.ends import quieten_ends
from pyf3d.lpi.waves.ring import rounding
from pyf3d.lpi.waves.table import PlasmaWave
from pyf3d.native import core
from pyf3d.parallel.vectors import aligned_zeros
from pyf3d.parallel.world import MPI
from pyf3d.plasma.constants import (
    ELECTRON_REST_ENERGY,
    LIGHT_SPEED,
    UM3_PER_CM3,
    relativistic_intensity,
)
from pyf3d.plasma.medium import Medium

MATTERS = 0.1  # a zone limits the step if its resonant gain is this share of the largest
MOST_SHAPES = core.MOST_SHAPES  # on a rank, for each kind of wave
HEATINGS = (2.0, 0.7)  # the poles for a plasma that evolves must also suit these multiples of Te
MOST_UNEVEN = 0.2  # the most by which a zone's clock makes up for a ring's rounding


@dataclass(frozen=True)
class Rates:
    """The fastest things that a wave does where its gain matters."""

    damping: float  # 1/ps
    detuning: float  # rad/ps
    growth: float  # 1/ps at the intensity INTENSITY_SCALE
    gain: float  # 1/um on resonance, at that intensity
    mismatch: float  # rad/ps: the least detuning, less the damping
    crossing: tuple[float, float, float]  # zones per ps along x, y and z, anywhere

    def growth_at(self, intensity: float) -> float:
        return self.growth * math.sqrt(intensity / INTENSITY_SCALE)

    def gain_at(self, intensity: float) -> float:
        return self.gain * intensity / INTENSITY_SCALE


class _Largest(NamedTuple):
    """The pf_largest of csrc/kinetic/coefficients.h, over all ranks."""

    gain: float
    speed: float
    beyond_one: float
    beyond_two: float

    @property
    def poles(self) -> int:
        """The fewest that fit every zone whose gain matters."""
        return 1 + sum(gain > MATTERS * self.gain for gain in (self.beyond_one, self.beyond_two))


class Response:
    """Collective. The coefficients of one plasma wave on this rank's zones.

    `modes` multiplies the thermal level <|N|^2> = 8 g Te / (w_r n_e m c^2 V). Only the zones that
    the wave owns get noise and count in `rates`.

    `poles` is the number of poles in a shape. If it is not given, it is the fewest that fit every
    zone whose gain matters, and that will go on doing so if the plasma `evolves`.

    `openness` is the rate at which trapped particles leave a speckle, over their thermal speed.

    After `set_step`, with rows as long as the pitch, or of one value if the medium is uniform:

    table: (planes, WAVE_ROWS, row): nu dt, detuning dt / (2 pi), the drive G, the kick's size and
        the index of the zone's shape.
    shapes: (count, poles, 8): s, r, n and d of csrc/kinetic/shape.h, as (real, imaginary) pairs.
        Each refresh makes a new array, and a zone's index may differ from run to run.
    speed: (planes, row): along z, in um/ps.
    drift: (planes, 2, row): the speeds along x and y; or None if they are the flow's.
    trapping: (planes, TRAP_ROWS, row): those of csrc/light/rows.h; or None.
    phase_speed: (planes, 1 or 3, row): of trapped particles, as `speed` and `drift`; or None.
    live: (planes,): whether any zone of the whole plane, on any rank, is driven or kicked.

    Only `planes` of these are ever written.
    """

    def __init__(
        self,
        medium: Medium,
        optics: Optics,
        wave: PlasmaWave,
        modes: float,
        poles: int | None = None,
        evolves: bool = False,
        openness: float = 0.0,
    ) -> None:
        self.medium, self.optics, self.wave = medium, optics, wave
        self._noise = modes if wave.noise else 0.0
        self.openness = openness
        self._dt = 0.0
        self._rounding: np.ndarray | None = None
        self.planes = planes_in(wave.planes, medium.box)
        self._allocate()
        self.poles = poles or core.MOST_POLES
        self._complete(self._fill() if poles else self._choose_poles(evolves))

    def _choose_poles(self, evolves: bool) -> _Largest:
        """Collective. `_fill`, which also lowers `poles` to what the plasma needs."""
        largest = self._fill()
        needed = largest.poles
        if evolves and needed < core.MOST_POLES:
            needed = max(needed, *(self._fill(heating).poles for heating in HEATINGS))
            largest = self._fill()
        if needed == 1:
            self.table[self.planes, core.SHAPE] = 0
        self.poles = needed
        return largest

    def _fill(self, heating: float = 1) -> _Largest:
        """Collective. Fill the tables for the plasma with this multiple of its Te."""
        plasma = self.medium.for_kernels(self.planes)
        if heating != 1:
            plasma["Te"] = heating * plasma["Te"]
        found = core.fill_wave(plasma, self._for_kernels(), MOST_SHAPES if self.poles > 1 else 1)
        overflowed, *largest = self._largest(found is None, *(found or [0.0] * 4))
        if overflowed:
            raise InputError(
                f"The plasma varies in so many ways that the {self.wave.kind} wave's resonance has "
                f"over {MOST_SHAPES} shapes on one rank. Use more ranks, or fewer species that "
                "vary."
            )
        return _Largest(*largest)

    def _allocate(self) -> None:
        medium = self.medium
        tables = {role: medium.new_table(n) for role, n in coefficient_rows(self.wave).items()}
        self._tables = tables
        self.table = tables["coefficients"]
        self.speed = tables["speed"][:, 0]
        self.drift = tables.get("drift")
        self.trapping = tables.get("trapping")
        self.phase_speed = tables.get("phase_speed")
        self.live = np.zeros(medium.box.shape[0], bool)

    def set_step(self, dt: float, block_planes: int | None = None) -> None:
        """Collective. Scale the coefficients to a step of dt, in ps, and suit them to a ring of
        light with these blocks."""
        scaled, self._dt = self._dt, dt
        if block_planes and not (self.wave.carrier.forward_scatter or self.wave.opposite):
            self._rounding = rounding(self.optics, self.wave.carrier.lower, block_planes)
        if scaled:
            self.refresh()
        else:
            self._finish(self.medium.for_kernels(self.planes), self._for_kernels())

    def refresh(self) -> None:
        """Collective. Follow the medium: in place, unless the shape of its tables has changed."""
        medium = self.medium
        if self.speed.shape != (medium.box.shape[0], medium.width):
            self._allocate()
        self._complete(self._fill())

    def _complete(self, largest: _Largest) -> None:
        """Collective. Finish tables that have just been filled, and find `rates`."""
        self._strongest, self._fastest = largest.gain, largest.speed
        medium = self.medium
        plasma, wave = medium.for_kernels(self.planes), self._for_kernels()
        if self.wave.opposite:
            self._follow_upper_light(wave["slowness"])
        elif not self.wave.carrier.of_beams:
            quieten_ends(
                medium, self.optics, self.wave.carrier, self.table, self.speed, self.trapping
            )
        self.shapes = core.wave_shapes(plasma, wave, self.poles)
        fastest = (self._most(self.speed_across(axis)) for axis in (0, 1))
        damping, detuning, loop, nearness, *across = self._largest(
            *self._finish(plasma, wave), *fastest
        )
        if self.phase_speed is not None:
            speeds = (*map(self.phase_speed_across, (0, 1)), self.phase_speed[:, 0])
            self.phase_crossing = self._crossing(*self._largest(*map(self._most, speeds)))
        self.rates = Rates(
            damping=damping,
            detuning=detuning,
            growth=math.sqrt(loop * self.optics.frequency / 4),
            gain=self._strongest * self.optics.wavenumber / 2,
            mismatch=-nearness if self._strongest else 0.0,
            crossing=self._crossing(across[0], across[1], self._fastest),
        )

    def _follow_upper_light(self, slowness: np.ndarray) -> None:
        """The table has the detuning for lower light that strays from its carrier. An opposite
        wave's upper light does, which moves the beat's k and its Doppler shift the other way."""
        detuning, speed = self.table[self.planes, core.DETUNING], self.speed[self.planes]
        per_speed = slowness[:, 0] * np.float32(self.wave.carrier.upper.direction)
        for some in self.medium.slices():
            share = np.clip(speed[some] * per_speed[some], -0.5, 0.5)
            detuning[some] *= (1 + share) / (1 - share)

    def _most(self, speed: np.ndarray) -> float:
        own = speed[self.planes]
        return float(max(own.max(initial=0), -own.min(initial=0)))

    def _crossing(self, x: float, y: float, z: float) -> tuple[float, float, float]:
        """Zones per ps, at these speeds."""
        (nx, ny, _), (dx, dy, dz) = self.optics.grid.zones, self.optics.grid.spacing
        return x / dx * (nx > 1), y / dy * (ny > 1), z / dz

    def speed_across(self, axis: int) -> np.ndarray:
        """Along x or y, in um/ps, as (z, y, x) or what broadcasts to that."""
        if self.drift is None:
            return self.medium.fields["ux" if axis == 0 else "uy"]
        return np.asarray(self.medium.zones_of(self.drift)[axis])

    def phase_speed_across(self, axis: int) -> np.ndarray:
        """The same for its trapped particles."""
        if self.drift is None or self.phase_speed is None:
            return self.speed_across(axis)
        return np.asarray(self.medium.zones_of(self.phase_speed)[1 + axis])

    def trapping_rows(self, some: slice) -> np.ndarray:
        """Not collective. `trapping` in these of the box's planes, as (row, z, y, x). For a wave
        that does not trap, it is what they would be in 1/ps."""
        medium = self.medium
        if self.trapping is not None:
            return medium.zones_of(self.trapping[some])
        count = len(range(len(self.table))[some])
        rows = coefficient_rows(self.wave) | trapping_rows(self.wave)
        tables = {role: aligned_zeros((count, n, medium.width)) for role, n in rows.items()}
        core.fill_wave(medium.for_kernels(some), self._setup(some, tables), 1)
        return medium.zones_of(tables["trapping"])

    def _largest(self, *values: float) -> list[float]:
        found = np.array(values, float)
        self.medium.world.comm.Allreduce(MPI.IN_PLACE, found, MPI.MAX)
        return list(found.tolist())

    def _finish(self, plasma: dict[str, Any], wave: dict[str, Any]) -> list[float]:
        uneven = self._rounding
        if uneven is not None and self._fastest * abs(uneven).max() < MOST_UNEVEN:
            own = uneven[self.medium.box.slices[0]][self.planes, None, None]
            wave = wave | {"rounding": own.astype(np.float32)}
        rates = core.finish_wave(
            plasma, wave, MATTERS * self._strongest, self._dt, self.live[self.planes]
        )
        if not self.medium.parts.whole_planes:
            self.medium.parts.slab.comm.Allreduce(MPI.IN_PLACE, self.live, MPI.LOR)
        return list(rates)

    def _for_kernels(self) -> dict[str, Any]:
        tables = {role: table[self.planes] for role, table in self._tables.items()}
        return self._setup(self.planes, tables)

    def _setup(self, some: slice, tables: dict[str, np.ndarray]) -> dict[str, Any]:
        """The pf_wave_setup of csrc/kinetic/coefficients.h, to fill tables of these planes."""
        optics, detrapping = self.optics, self.wave.detrapping
        own = np.arange(self.medium.box.start[0], self.medium.box.stop[0])[some]
        beat = self.wave.carrier
        k2 = optics.wavenumber * beat.upper.direction * optics.beat_index(beat)[own]
        slowness = beat.lower.frequency / (LIGHT_SPEED * optics.index(beat.lower)[own])
        slowness *= -1 if beat.forward_scatter else 1
        reach = min(optics.reach(beat.upper), optics.reach(beat.lower))
        reached = own < reach
        electrons = self.medium.critical / UM3_PER_CM3 * math.prod(optics.grid.spacing)
        return {
            "langmuir": self.wave.kind == "langmuir",
            "forward": beat.forward_scatter,
            "direction": beat.upper.direction,
            "laser": optics.frequency,
            "light_speed": LIGHT_SPEED,
            "pump": beat.upper.frequency,
            "envelope": beat.lower.frequency,
            "pump_tilt": (beat.upper.kx, beat.upper.ky),
            "tilt": (beat.lower.kx, beat.lower.ky),
            "of_beams": beat.of_beams,
            "widest_band": WIDEST_BAND,
            "slowest": SLOWEST,
            "owns_from": self.wave.owns[0],
            "owns_to": self.wave.owns[1],
            "k2": k2.astype(np.float32)[:, None, None],
            "slowness": slowness.astype(np.float32)[:, None, None],
            "rounding": None,
            "open": reached.astype(np.float32)[:, None, None],
            "drive": INTENSITY_SCALE / relativistic_intensity(optics.wavelength),
            "level": 8 * self._noise / (electrons * ELECTRON_REST_ENERGY),
            "table": tables["coefficients"],
            "speed": tables["speed"][:, 0],
            "drift": tables.get("drift"),
            "trapping": tables.get("trapping"),
            "phase_speed": tables.get("phase_speed"),
            "detrapping": -1.0 if detrapping is None else detrapping,
            "openness": self.openness,
        }

    def narrowest(self) -> tuple[float, tuple[int, int, int]]:
        """Collective. The largest change of detuning from a zone to the next along z, in full
        widths of the resonance, where the gain matters in both; and the first's (z, y, x)."""
        medium, parts, table = self.medium, self.medium.parts, self.table
        shape = (len(table), 1, 1) if medium.uniform else medium.box.shape
        ne = np.broadcast_to(medium.fields["ne"], shape)
        pairs = {0: [(ne[:-1], table[:-1]), (ne[1:], table[1:])]}
        below, above = parts.neighbours(0, periodic=False)
        if parts.counts[0] > 1:
            first = (np.ascontiguousarray(ne[:1]), table[:1])
            beyond = (np.empty_like(first[0]), np.empty_like(first[1]))
            for sent, received in zip(first, beyond, strict=True):
                parts.lines[0].comm.Sendrecv(sent, below, recvbuf=received, source=above)
            if above != MPI.PROC_NULL:
                pairs[len(table) - 1] = [(ne[-1:], table[-1:]), beyond]
        found, kernels = [], (medium.for_kernels(self.planes), self._for_kernels())
        for start, pair in pairs.items():
            ratio, zone = core.steepest_change(*kernels, pair, MATTERS * self._strongest)
            z, y, x = np.add(np.unravel_index(zone, medium.box.shape), medium.box.start).tolist()
            found.append((-ratio, z + start, y, x))
        ratio, z, y, x = min(tuple(each) for each in medium.world.all_gather(min(found)))
        return abs(ratio) * (2 * math.pi if self._dt else 1), (z, y, x)
