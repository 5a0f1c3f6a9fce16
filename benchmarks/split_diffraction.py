"""Times diffraction of planes that two ranks share, beside eight all-to-alls around pyFFTW.

    python benchmarks/split_diffraction.py [--ranks 2] [--megabytes 32] [256x256 640x192 ...]

The baseline is the textbook scheme: each of the four one-dimensional passes has an all-to-all to
whole lines before it, and one back to the rank's box after it. It has measured plans, complex64,
ready buffers and a ready table, and batches that fit the cache. On two ranks four of its
all-to-alls stay within a rank, so "lean" is the same with those left out. pyf3d forms its table
from a different k on every plane. Bursts alternate, and the least wall time of the slower rank
counts, so the machine must be idle. The results are checked against each other.
"""

import argparse
import os
import sys
import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

SHAPES = ["128x128", "256x256", "640x192", "1024x1024"]
DX, DZ, K = 0.7, 1.5, 17.0
BATCH_ZONES = 1 << 16


class WholeLines:
    """From a batch of a rank's boxes to whole lines along axis 1 or 2, and back. Even shares."""

    def __init__(self, comm: Any, shape: tuple[int, ...], axis: int, lean: bool) -> None:
        import pyfftw

        self.comm, self.axis, self.local = comm, axis, lean and comm.size == 1
        parcel, lines = list(shape), list(shape)
        parcel[3 - axis] = lines[3 - axis] = shape[3 - axis] // comm.size
        lines[axis] *= comm.size
        self.sent, self.received = np.zeros((2, comm.size, *parcel), np.complex64)
        self.lines = pyfftw.empty_aligned(lines, "complex64", n=64)
        self.plans = [
            pyfftw.FFTW(self.lines, self.lines, (axis,), direction, flags=["FFTW_MEASURE"])
            for direction in ("FFTW_FORWARD", "FFTW_BACKWARD")
        ]

    def _move(self, source: np.ndarray, cut: int, target: np.ndarray, joined: int) -> None:
        for parcel, part in zip(self.sent, np.split(source, self.comm.size, cut), strict=True):
            parcel[...] = part
        self.comm.Alltoall(self.sent, self.received)
        for parcel, part in zip(
            self.received, np.split(target, self.comm.size, joined), strict=True
        ):
            part[...] = parcel

    def transform(self, boxes: np.ndarray, inverse: bool) -> None:
        if self.local:
            self.plans[inverse].update_arrays(boxes, boxes)
            self.plans[inverse].execute()
            return
        self._move(boxes, 3 - self.axis, self.lines, self.axis)
        self.plans[inverse].execute()
        self._move(self.lines, self.axis, boxes, 3 - self.axis)


def baseline(grid: Any, parts: Any, light: np.ndarray, lean: bool) -> tuple[Callable, Callable]:
    import pyfftw

    from pyf3d.lpi.optics import squared_wavenumbers
    from pyf3d.plasma.fourier.lines import propagator

    count = max(1, min(len(light), BATCH_ZONES // light[0].size))
    batches = pyfftw.empty_aligned(
        (len(light) // count, count, *light.shape[1:]), "complex64", n=64
    )
    batches[...] = light.reshape(batches.shape)
    x, y = (WholeLines(parts.lines[axis].comm, batches.shape[1:], axis, lean) for axis in (2, 1))
    table = propagator(squared_wavenumbers(grid), K, DZ) / np.prod(grid.zones[:2])
    table = table[parts.box.slices[1:]].astype(np.complex64)

    def sweep() -> None:
        for boxes in batches:
            x.transform(boxes, False)
            y.transform(boxes, False)
            boxes *= table
            y.transform(boxes, True)
            x.transform(boxes, True)

    return sweep, lambda: batches[0, 0]


def ours(grid: Any, parts: Any, light: np.ndarray) -> tuple[Callable, Callable]:
    from pyf3d.lpi.backends.cpu import aligned_zeros, vector_variant
    from pyf3d.lpi.backends.split_diffraction import SplitDiffraction
    from pyf3d.plasma import planes

    count = len(light)
    path = np.zeros((count, 4))
    path[:, 2], path[:, 3] = np.linspace(K, 0.98 * K, count), DZ
    ring: Any = SimpleNamespace(
        frequency=1.0,
        reach=count,
        position=np.arange(count),
        slot=lambda at: at,
        path=path,
        tilt=(0.0, 0.0),
    )
    array = aligned_zeros((count, 2, planes.pitch(parts.box)))
    array[...] = planes.split(light, parts.box)
    split = SplitDiffraction(grid, parts, [ring], 1, vector_variant(parts.world), 1)
    return lambda: split.diffract([0], [array], 0, None), lambda: planes.joined(array[0], parts.box)


def measure(options: argparse.Namespace) -> None:
    from pyf3d.driver.grid import Grid
    from pyf3d.parallel.decomposition import Decomposition
    from pyf3d.parallel.layout import even_layout
    from pyf3d.parallel.world import job_world

    world = job_world()
    say = print if world.rank == 0 else lambda *words, **how: None
    say(f"ns per point of the whole plane, on {world.size} ranks")
    say("     plane  np x nq   pyf3d   eight  ratio    lean  ratio")
    for shape in options.shapes:
        nx, ny = map(int, shape.split("x"))
        batch = max(1, BATCH_ZONES * world.size // (nx * ny))
        count = batch * max(1, int(options.megabytes * 2**20 / (8 * nx * ny * batch)))
        grid = Grid(size=(nx * DX, ny * DX, count * DZ), zones=(nx, ny, count))
        for ranks in [(1, world.size, 1), (world.size, 1, 1)]:
            parts = Decomposition(world, even_layout(grid.shape, ranks))
            pairs = np.random.default_rng(world.rank).random((*parts.box.shape, 2), np.float32)
            light = pairs.view(np.complex64)[..., 0]
            rivals = [ours(grid, parts, light)]
            rivals += [baseline(grid, parts, light, lean) for lean in (False, True)]
            least = np.full(3, np.inf)
            for _ in range(options.bursts):
                for number, (sweep, _result) in enumerate(rivals):
                    world.comm.Barrier()
                    start = time.perf_counter()
                    sweep()
                    least[number] = min(least[number], world.maximum(time.perf_counter() - start))
            for _, result in rivals[1:]:
                np.testing.assert_allclose(rivals[0][1](), result(), atol=1e-4)
            own, eight, lean = 1e9 * least / np.prod(grid.zones)
            say(
                f"{shape:>10} {f'{ranks[0]} x {ranks[1]}':>8} {own:7.2f} {eight:7.2f} "
                f"{eight / own:6.2f} {lean:7.2f} {lean / own:6.2f}",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("shapes", nargs="*", default=SHAPES, metavar="NXxNY")
    parser.add_argument("--ranks", type=int, default=2, help="must divide nx and ny")
    parser.add_argument("--megabytes", type=float, default=32, help="of planes in a burst")
    parser.add_argument("--bursts", type=int, default=8)
    options = parser.parse_args()
    from pyf3d.parallel.job import launch, session

    if session.LAUNCHED_RANKS in os.environ:
        measure(options)
    else:
        sys.exit(launch.launch([sys.executable, *sys.argv], options.ranks))


if __name__ == "__main__":
    main()
