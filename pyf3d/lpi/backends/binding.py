"""Points the light's kernels at a rank's waves, and runs their passes."""

import math
from typing import Any, cast

import numpy as np

from pyf3d.driver.grid import Grid
from pyf3d.lpi.backends.cpu import Cpu, cpu_sweeper
from pyf3d.lpi.backends.device import Array
from pyf3d.lpi.beams.polarisation import Jones
from pyf3d.lpi.crossing import polarisations
from pyf3d.lpi.optics import INTENSITY_SCALE, SLOWEST
from pyf3d.lpi.problem import LaserProblem
from pyf3d.lpi.waves import arrays
from pyf3d.lpi.waves.mismatch import mismatch_rows
from pyf3d.lpi.waves.state import Waves
from pyf3d.lpi.waves.table import Beams, Beat, Coupling, LightWave, PlasmaWave
from pyf3d.native import core
from pyf3d.parallel.box import Box
from pyf3d.plasma import planes
from pyf3d.plasma.constants import ELECTRON_REST_ENERGY, relativistic_intensity
from pyf3d.plasma.medium import Medium

# The rim's amplitude absorption per um of z, at the box's edge, is this over the rim's width. Light
# at 0.1 rad to the axis, crossing the rims on both sides, keeps exp(-13) of its power. The rim
# is as much stronger as the steepest beam is steeper than that.
RIM_STRENGTH, RIM_SLOPE = 1.0, 0.1


def _rim(grid: Grid, box: Box, slope: float) -> np.ndarray:
    """The amplitude that the rim leaves per zone. It rises as the square of the depth."""
    rate, (_, ys, xs) = np.zeros(box.shape[1:]), box.slices
    for axis, centres in enumerate((grid.x[None, xs], grid.y[ys, None])):
        if grid.zones[axis] > 1:
            depth = np.clip(abs(centres) - (grid.size[axis] / 2 - grid.rim), 0, None) / grid.rim
            rate = rate + RIM_STRENGTH * max(1.0, slope / RIM_SLOPE) / grid.rim * depth**2
    return planes.padded(np.exp(-rate * grid.spacing[2]), box)


def _zone_index(grid: Grid, box: Box) -> np.ndarray:
    found, (y, x) = np.zeros(planes.pitch(box), np.uint32), np.ogrid[box.slices[1:]]
    planes.unpadded(found, box)[...] = y * grid.zones[0] + x
    return found


class Kernels:
    """Collective. It fills the tables of the plasma that the light alone reads."""

    def __init__(
        self,
        waves: Waves,
        medium: Medium,
        random_seed: int,
        problem: LaserProblem,
        basis: list[Jones],
    ) -> None:
        self._basis = basis
        self._waves, self._medium = waves, medium
        self._random_seed = random_seed
        self._problem = problem
        self._temperature: np.ndarray | None = None
        self._langdon = 0.0
        self._unchecked: tuple[Any, Any, Any] | None = None
        self._upload = waves.device.upload
        self._places = {light.name: place for place, light in enumerate(waves.table.lights)}

    def _steepest(self) -> float:
        """The largest slope of a laser's carrier."""
        carriers = (light.carrier for light in self._waves.table.lasers)
        return max(math.hypot(c.kx, c.ky) / self._waves.optics.index(c).min() for c in carriers)

    def _fill_prompts(self) -> None:
        """Beside its poles, K has the constant chi_e / (1 + chi_e) that the electrons leave. A pair
        of beams has two waves, and each takes half of it."""
        optics, medium = self._waves.optics, self._medium
        drive = INTENSITY_SCALE / relativistic_intensity(optics.wavelength)
        warmth = medium.means_of("Te") / ELECTRON_REST_ENERGY
        for beat, rows in self._prompts:
            k2 = optics.beat_index(beat)[medium.box.slices[0]] ** 2 + math.hypot(*beat.across) ** 2
            rows[:, core.PROMPT] = -drive * k2 / 4
            rows[:, core.SCREENING] = k2 * warmth + 1e-12

    def _fill_tables(self) -> None:
        medium, rings = self._medium, self._waves.rings
        self.light_table = medium.light_table(self._problem.absorbing)
        if self._problem.langdon:
            self._temperature, self._langdon = medium.langdon_table()
        if self._problem.absorbing:
            ratios = medium.opacity_ratios(np.array([ring.frequency for ring in rings.values()]))
            for (name, ring), ratio in zip(rings.items(), ratios, strict=True):
                self._paths[name][:, core.OPACITY] = ring.path[:, core.OPACITY] * ratio

    def bind(self) -> None:
        """Call it before the first pass, and whenever the plasma's tables may have new shapes."""
        waves, medium, box = self._waves, self._medium, self._medium.box
        optics, grid, device = waves.optics, waves.optics.grid, waves.device
        self._tables: list[tuple[np.ndarray, Array]] = []
        self._prompts: list[tuple[Beat, np.ndarray]] = []
        self._paths = {name: ring.path.copy() for name, ring in waves.rings.items()}
        self._fill_tables()
        split = not waves.parts.whole_planes
        layout = {
            "zones": planes.zone_count(box),
            "pitch": planes.pitch(box),
            "planes": box.shape[0],
            "first_plane": box.start[0],
            "block_planes": waves.block_planes,
            "polarisations": waves.laser.planes.shape[1] // 2,
            "uniform": medium.uniform,
            "coupling": optics.wavenumber * grid.spacing[2] / 8,
            "seed": self._random_seed,
            "deposit_rows": arrays.deposit_rows(waves.table),
            "tally_count": arrays.tally_count(waves.table),
            "tilted": waves.table.is_tilted,
            "medium": self._table(self.light_table),
            "temperature": self._table(self._temperature),
            "langdon": self._langdon * INTENSITY_SCALE / relativistic_intensity(optics.wavelength),
            "reference": self._upload(optics.reference[box.slices[0]].astype(np.float32)),
            "rim": self._upload(_rim(grid, box, self._steepest())) if grid.rim else None,
            "zone_index": self._upload(_zone_index(grid, box)) if split else None,
        }
        densest = medium.world.maximum(medium.fields["ne"].max())
        lights = [self._light_wave(light, densest) for light in waves.table.lights]
        plasma_waves = [self._plasma_wave(wave) for wave in waves.table.waves]
        if self._prompts:
            self._fill_prompts()
            self._send_tables()
        self.kernel = core.Light(layout, lights, plasma_waves, device.on_gpu)
        if isinstance(device, Cpu):
            self.sweeper = cpu_sweeper(device, waves, self.kernel)
        else:
            from pyf3d.lpi.backends.cuda.sweeper import GpuSweeper

            self.sweeper = GpuSweeper(cast(Any, device), waves, self.kernel)
            self._unchecked = (layout, lights, plasma_waves)
        self.kernel.keep_shares()

    def check_device(self) -> None:
        """Collective. Call it between `bind` and a step: a card must then show that it agrees with
        the CPU. If it does not, every call raises ImpasseError."""
        if self._unchecked:
            from pyf3d.lpi.backends.cuda.self_check import Table, check_cards

            check_cards(cast(Any, self.sweeper), Table(*self._unchecked), self._medium.world)
            self._unchecked = None

    def _table(self, table: np.ndarray | None) -> Array | None:
        if table is None:
            return None
        self._tables.append((table, self._upload(table)))
        return self._tables[-1][1]

    def _light_wave(self, light: LightWave, densest: float) -> dict[str, Any]:
        ring, critical = self._waves.rings[light.name], light.carrier.turning_density
        of_beams = isinstance(light.source, Beams)
        may_rise = bool(self._problem.hydro)
        fades = not of_beams and (may_rise or densest > (1 - SLOWEST**2) * critical)
        return {
            "carrier": light.carrier,
            "tilt": ring.tilt,
            "of_beams": of_beams,
            "ring": ring.planes,
            "kept": self._waves.volumes.get(arrays.kept_name(light)),
            "position": self._upload(ring.position),
            "path": self._table(self._paths[light.name]),
            "reach": ring.reach,
            "cutoff": 1 / critical if fades else 0.0,
        }

    def _mismatch(self, coupling: Coupling) -> Array | None:
        if coupling.is_matched:
            return None
        rows = mismatch_rows(coupling, self._waves.optics, self._waves.block_planes)
        return self._upload(rows[self._medium.box.slices[0]])

    def _overlap(self, coupling: Coupling) -> Array | None:
        lights = (coupling.pump, coupling.daughter)
        rays = [polarisations.ray_of(light.carrier, self._waves.optics) for light in lights]
        if not (coupling.of_beams or polarisations.is_oblique(*rays)):
            return None
        rows = polarisations.overlap_rows(rays[0], rays[1], self._basis)[self._medium.box.slices[0]]
        if coupling.of_beams:
            self._prompts.append((coupling.wave.carrier, rows))
        return self._table(rows)

    def _tally(self, coupling: Coupling) -> int:
        """That of pf_plasma_wave."""
        if not coupling.of_beams:
            return 0
        pairs, pair = self._waves.table.pairs, (coupling.pump, coupling.daughter)
        if pair in pairs:
            return int(core.TALLIES + pairs.index(pair))
        return int(-core.TALLIES - pairs.index(pair[::-1]))

    def _plasma_wave(self, wave: PlasmaWave) -> dict[str, Any]:
        table, response = self._waves.table, self._waves.plasma_waves[wave.name].response
        couplings = [
            (
                self._places[each.pump.name],
                self._places[each.daughter.name],
                self._mismatch(each),
                self._overlap(each),
            )
            for each in table.couplings_of(wave)
        ]
        return {
            "upper": wave.carrier.upper,
            "lower": wave.carrier.lower,
            "couplings": couplings,
            "amplitude": self._waves.volumes[wave.name],
            "coefficients": self._table(response.table),
            "shapes": self._upload(response.shapes),
            "trapping": self._table(response.trapping),
            "trapped": self._waves.volumes.get(arrays.trapped_name(wave)),
            "live": self._table(response.live),
            "saturation": wave.saturation**-2 if wave.saturation else 0.0,
            "length": wave.length,
            "between": wave.between,
            "noisy": wave.noise,
            "turns_light": wave is table.leading_wave(table.daughter_of(wave)),
            "stream": wave.stream,
            "tally": self._tally(table.couplings_of(wave)[0]),
            "quanta_row": arrays.quanta_rows(table).get(wave.name),
        }

    def _send_tables(self) -> None:
        for table, copy in self._tables:
            if not isinstance(copy, np.ndarray):
                copy.set(table)

    def update(self) -> None:
        """After the plasma has changed in place, and the plasma waves' tables have followed."""
        self._fill_tables()
        if self._prompts:
            self._fill_prompts()
        self._send_tables()
        for place, wave in enumerate(self._waves.plasma_waves.values()):
            self.kernel.set_shapes(place, self._upload(wave.response.shapes))
        self.kernel.keep_shares()

    def observe(self, light: LightWave) -> Array:
        """Collective in the slab. The light's b in mid-zone, as the kernels lay it out."""
        record = self._waves.new_volume(self._waves.laser.planes.shape[1])
        self.sweeper.observe(self._places[light.name], record, None)
        return record

    def observe_deposits(self) -> Array:
        """Collective in the slab. What a step would deposit now."""
        sums = self._waves.new_volume(arrays.deposit_rows(self._waves.table))
        self.sweeper.observe(-1, None, sums)
        return sums
