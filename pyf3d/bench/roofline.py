"""A core's bandwidth and arithmetic peak, and the least time that they allow a kernel.

The roofline model is that of Williams, Waterman and Patterson (Commun. ACM 52, 65, 2009). The least
time is a kernel's bytes over the bandwidth, or its flops over the peak, whichever is longer.

The bandwidth is one core's, in bytes read plus bytes written, as it updates 1 GiB in place. The
peak is that of independent multiply-adds in registers, at two flops each, which an FFT cannot
reach. Bytes count each array that a kernel must read, and each that it must write, once. Scratch,
halos and repeated passes are left out, so an iterative solver lies far above its roofline; and
where the cache holds the whole grid, a kernel can beat it. Diffraction has the customary
5 log2(nx ny) flops for each transform, and 6 for the multiply.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

from pyf3d.bench.table import Row, Table
from pyf3d.bench.trial import Trial
from pyf3d.native import core
from pyf3d.parallel.memory import node_memory
from pyf3d.parallel.vectors import aligned_zeros

COMPLEX, REAL = 8, 4  # bytes

# Flops a zone, counted in csrc/light for the standard run's gentle plasma: one for each add,
# multiply, divide, root, minimum or maximum, and none for the noise's integer arithmetic.
PASSAGE_FLOPS = 34  # pass_strand
EXCHANGE_FLOPS = 100  # couple_strand, up to the push
WAVE_FLOPS = 14  # the turn and the kick
POLE_FLOPS = 57  # step_poles
MOVE_FLOPS = 65  # csrc/waves: the weights, and two sums of seven terms


@dataclass(frozen=True)
class Work:
    """What a kernel must do for each zone. `flops` is None where they are not counted."""

    bytes: float
    flops: float | None = None


MOVE = Work(2 * COMPLEX + REAL, MOVE_FLOPS)
CONDUCTION = Work(3 * REAL)


def diffraction(nx: int, ny: int) -> Work:
    return Work(2 * COMPLEX, 2 * 5 * math.log2(nx * ny) + 6)


def local_physics(solver: Any) -> Work:
    waves, long = len(solver.plan.table.waves), solver.plan.block_planes > 1
    tables = solver.kernels.light_table.nbytes
    tables += sum(response.table.nbytes for response in solver.plan.responses.values())
    poles = sum(solver.plan.poles.values())
    complex_fields = (1 + waves) / solver.plan.block_planes + poles + waves * long
    flops = (1 + waves) * PASSAGE_FLOPS + waves * ((1 + long) * EXCHANGE_FLOPS + WAVE_FLOPS)
    flops += poles * POLE_FLOPS
    return Work(2 * COMPLEX * complex_fields + tables / solver.zones, flops)


def step(solver: Any) -> Work:
    """Diffraction adds no bytes, since it shares a plane's stay in the cache."""
    local, transform = local_physics(solver), diffraction(*solver.plan.optics.grid.zones[:2])
    return Work(local.bytes, (local.flops or 0) + len(solver.waves.rings) * (transform.flops or 0))


def refresh(solver: Any, response: Any) -> Work:
    arrays = [*solver.medium.fields.values(), response.table, response.speed]
    return Work(sum(array.nbytes for array in arrays) / solver.zones)


def flow(evolving: int) -> Work:
    """An evolving field is a pair of floats, and four rows of the light drive them."""
    return Work(evolving * 2 * 2 * REAL + 4 * REAL)


@dataclass(frozen=True)
class Roofline:
    gigabytes_per_s: float
    gigaflops: float

    def beside(self, ns: float, work: Work) -> Row:
        floors = {
            "memory": work.bytes / self.gigabytes_per_s,
            "arithmetic": (work.flops or 0) / self.gigaflops,
        }
        limit = max(floors, key=floors.__getitem__)
        return {
            "ns": ns,
            "bytes": work.bytes,
            "flops": work.flops,
            "roofline_ns": floors[limit],
            "limit": limit,
            "share_of_roofline": floors[limit] / ns,
        }


def measure(trial: Trial) -> tuple[Table, Roofline]:
    """The limits in each variant that the processor runs, and the roofline of the one in use."""
    sizes = trial.sizes
    count = min(sizes.streamed, node_memory() // 16) // 2**16 * 2**16
    values = aligned_zeros((count - 64 * 1021,))  # streams a power of two apart would collide
    turns = {}
    for variant in core.variants():
        stream = partial(core.stream, variant, values)
        multiply_add = partial(core.multiply_add, variant, sizes.multiply_adds, 0.5, 1.0)
        turns[variant, "byte"] = trial.turn(stream, 2 * values.nbytes)
        turns[variant, "flop"] = trial.turn(multiply_add, multiply_add()[0])
    ns = trial.medians(turns)
    roofs = {v: Roofline(1 / ns[v, "byte"], 1 / ns[v, "flop"]) for v in core.variants()}
    rows = [{"variant": variant, **vars(roof)} for variant, roof in roofs.items()]
    note = (
        f"Bytes read plus bytes written, in place over {values.nbytes / 2**20:.0f} MiB; and "
        "single-precision multiply-adds in registers, at two flops each."
    )
    return Table("The limits of one core", rows, [note]), roofs[trial.variant]
