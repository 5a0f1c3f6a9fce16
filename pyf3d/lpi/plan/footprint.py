"""The memory that a rank's box of a laser-plasma run takes, in bytes."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from pyf3d.lpi.backends.cpu import fast_plane
from pyf3d.lpi.beams.inlet import FRAMES
from pyf3d.lpi.diagnostics.ledger import AUDIT_STEPS
from pyf3d.lpi.problem import LaserProblem
from pyf3d.lpi.waves.arrays import Form, WaveArray, list_arrays, planes_in, tally_count
from pyf3d.lpi.waves.table import WaveTable
from pyf3d.parallel.box import Box
from pyf3d.placement.pattern import batch_planes
from pyf3d.plasma import planes
from pyf3d.plasma.flow import solver as flow
from pyf3d.plasma.quantities import counts_ions

RING_SLACK = 1.1  # light is slower than c, so a ring has more slots than there are blocks
GLOBAL_TABLES = 200  # bytes per plane of the whole grid
FLOW_HALOS = 940  # bytes per zone of the box's face, during a sweep along an axis that is split
# Complex planes that are held for a moment, for each polarisation:
PATTERN_PLANES = 12  # while a beam's pattern is made, before the light is allocated
FILL_PLANES = 3  # while the entering plane is made, or its edges measured


@dataclass(frozen=True)
class Footprint:
    parts: dict[str, float]  # all that is held during a step, by name
    kernels: float  # the arrays that the light's kernels work on, on the CPU or the GPU
    tables: float  # the part of `kernels` that is made on the CPU
    reading: float  # more, while a field of the light is derived

    @property
    def setup(self) -> float:
        """What always stays on the CPU."""
        return sum(self.parts.values()) - self.kernels


@dataclass(frozen=True)
class Load:
    """What the size of a run depends on, besides its layout."""

    problem: LaserProblem
    table: WaveTable
    polarisations: int
    block_planes: int
    varying: Mapping[str, tuple[bool, bool]]  # whether each field varies along y and along x
    threads: int = 1
    ring_slots: int | None = None  # of all this rank's rings, if they are known
    overlapped: bool = False  # whether a slab spans nodes
    poles: Mapping[str, int] = field(default_factory=dict)  # of each plasma wave, once known

    @property
    def arrays(self) -> list[WaveArray]:
        return list_arrays(
            self.problem, self.table, self.poles, self.polarisations, self.block_planes
        )

    @property
    def evolving(self) -> list[str]:
        """The plasma's fields that flow and conduction change."""
        hydro, conduction = self.problem.hydro, self.problem.conduction
        ions = filter(counts_ions, self.varying)
        return flow.evolving(hydro, conduction, ions) if hydro or conduction else []


def _entrance_planes(problem: LaserProblem) -> int:
    """Each beam's pattern, the terms that make the entering plane, and the frames of SSD."""
    beams = problem.beams
    varying = sum(bool(b.ssd or b.broadband or b.detuning or b.pulse is not None) for b in beams)
    films = {id(b.pulse) if callable(b.pulse) else b.pulse for b in beams if b.ssd}
    return len(beams) + varying + (varying < len(beams)) + FRAMES * len(films) + FILL_PLANES


def _buffers(problem: LaserProblem, box: Box, load: Load) -> float:
    """Those of the all-to-alls, as far as a step's batches fill them."""
    (own, ny, nx), (_, whole_y, whole_x) = box.shape, problem.grid.shape
    slab = round(whole_x * whole_y / (nx * ny))
    if slab == 1:
        return 0.0
    capacity = batch_planes(whole_x * whole_y, slab, load.threads)
    forward = load.table.forward_count
    waves = max(forward, len(load.table.lights) - forward) * load.polarisations
    light = min(capacity, waves * math.ceil(own / load.block_planes))
    damping = min(capacity, 3 * own) / 2 * bool(problem.hydro)
    copies = (2 + 2 * (nx < whole_x and ny < whole_y)) * (1 + load.overlapped)
    return 8 * nx * ny * (light + damping) * copies


def _flow(problem: LaserProblem, box: Box, given: Mapping[str, tuple[bool, bool]]) -> float:
    if not (problem.hydro or problem.conduction):
        return 0.0
    whole = problem.grid.shape
    species = sum(map(counts_ions, given))
    full = [name for name, axes in given.items() if axes == (whole[1] > 1, whole[2] > 1)]
    split = box.shape[1:] != whole[1:]
    per_zone = flow.footprint(problem.hydro, problem.conduction, species, full, split)
    faces = [box.size // own for own, total in zip(box.shape, whole, strict=True) if own < total]
    return box.size * per_zone + FLOW_HALOS * max(faces, default=0) * bool(problem.hydro)


def footprint(load: Load, box: Box) -> Footprint:
    problem, table = load.problem, load.table
    own, ny, nx = box.shape
    fused = problem.device == "cpu" and (nx, ny) == problem.grid.zones[:2]
    staged = not (fused and fast_plane(problem.grid))  # a step is then a series of stages
    row = 4 * planes.pitch(box)
    light = 2 * row * load.polarisations
    everywhere = (problem.grid.shape[1] > 1, problem.grid.shape[2] > 1)
    varying = dict(load.varying) | dict.fromkeys(load.evolving, everywhere)
    slots = own * RING_SLACK / load.block_planes + 2
    if load.ring_slots:
        slots = load.ring_slots / len(table.lights)

    kernels: dict[str, float] = defaultdict(float)
    setup: dict[str, float] = defaultdict(float)
    tables, is_uniform = 0.0, not any(map(any, varying.values()))
    for array in load.arrays:
        some = planes_in(array.planes, box)
        count = slots if array.form is Form.RING else some.stop - some.start + 2 * array.halo
        one_value = array.form is Form.TABLE and is_uniform
        size = count * array.rows * (4 if one_value else row)
        kernels[array.purpose] += size
        tables += size if array.form is Form.TABLE else 0
    if load.block_planes > 1 and table.forward_count < len(table.lights):
        recorded = own if staged else load.block_planes * load.threads
        kernels["the long step's records"] += recorded * light * len(table.lasers)
        if problem.device == "cpu" and not is_uniform:  # it keeps the shares of these waves
            backward = sum(not wave.carrier.forward_scatter for wave in table.waves)
            kernels["the long step's records"] += backward * own * row
    kernels["tallies"] = own * AUDIT_STEPS * tally_count(table) * 8

    ions = list(filter(counts_ions, varying))
    if problem.langdon and any(any(varying.get(name, ())) for name in ("Te", *ions)):
        kernels["coefficients"] += own * row
        tables += own * row
        if not ions and varying["Te"] == everywhere:  # that table is then the field
            del varying["Te"]
    if varying.get("ne") == everywhere:  # it is then a row of the light's table
        del varying["ne"]
    at_entrance = box.start[0] == 0
    seeds = 2 * len(table.seed_settings)
    entrance = (seeds + _entrance_planes(problem) * at_entrance) * light
    # Patterns are made before the light is allocated, so only their excess over it counts.
    excess = PATTERN_PLANES * light * at_entrance - sum(kernels.values()) + tables
    for along_y, along_x in varying.values():
        setup["plasma"] += 4 * own * (ny if along_y else 1) * (nx if along_x else 1)
    setup["flow and conduction"] = _flow(problem, box, load.varying)
    setup["entrance"] = max(entrance, excess)
    setup["diffraction's buffers"] = _buffers(problem, box, load) or 2 * row * load.threads
    setup["tables along z"] = problem.grid.zones[2] * GLOBAL_TABLES + 2 * kernels["tallies"]
    # A record of the wave; a staged pass also copies the forward rings.
    reading = own * light + table.forward_count * slots * light * staged
    return Footprint({**kernels, **setup}, sum(kernels.values()), tables, reading)
