"""Times checkpoints of an SBS + SRS run beside plain writes of the same bytes, in one run.

    python benchmarks/checkpoints.py [DIR] [--cache /dev/shm] [--nodes 4] [--zones 256 256 128]

A durable checkpoint should reach 0.85 of the rate of a raw write with fsync. A cached XOR one
should stall the solver for at most 2.5 times a plain write to the cache. At most 60 bytes a zone
should be stored. Each rank is a simulated node, which takes MPICH. A checkpoint's time includes
its check for NaN, its checksums, its guards and its commit. The contenders take turns, and the
median of the repeats counts.
"""

import argparse
import math
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from pyf3d.parallel.job.launch import launch


def measure(disk: Path, cache: Path, zones: list[int], repeats: int) -> None:
    import numpy as np

    import pyf3d as pf
    from pyf3d.io.checkpoints.policy import Policy
    from pyf3d.io.checkpoints.store import Store
    from pyf3d.io.durable import sync
    from pyf3d.parallel.messages import wait
    from pyf3d.parallel.world import job_world

    world = job_world()
    sim = pf.Simulation(
        grid=pf.Grid(size=(zones[0], zones[1], 2 * zones[2]), zones=zones),
        plasma=pf.Plasma(ne=0.1, Te=2.0, Ti=1.0, ions={"C": 1, "H": 1}),
        beams=[pf.Beam(wavelength=0.351, intensity=1e15, profile=pf.PhasePlate(f_number=8))],
        physics=[pf.Absorption(), pf.SBS(), pf.SRS()],
        planes_per_step=1,
        threads=1,
    )
    sim.step(2)
    arrays = sim._solver.registry.stored
    own = sum(one.box.size * one.dtype.itemsize for one in arrays.values() if one.needed())
    noise, total = np.random.default_rng(world.rank).bytes(own), sum(world.all_gather(own))

    def timed(work: Callable[[], object]) -> float:
        wait(world.comm.Ibarrier())
        began = time.perf_counter()
        work()
        wait(world.comm.Ibarrier())
        return world.maximum(time.perf_counter() - began)

    def plain(folder: Path, durable: bool, step: int) -> float:
        def write() -> None:
            with open(path, "wb") as file:
                file.write(noise)
                file.flush()
                if durable:
                    os.fsync(file.fileno())

        path = folder / f"plain{world.rank}"
        seconds = timed(write)
        path.unlink()
        sync(folder)
        return seconds

    def checkpoint(store: Store, step: int) -> float:
        seconds = timed(partial(store.write, step, sim.time, {}, arrays.values()))
        store.wait()  # for what would go on beside the solver
        sync(disk)
        return seconds

    stores = {name: Store(world, disk / name) for name in ("durable", "single", "partner", "xor")}
    contenders = {"raw write and fsync": partial(plain, disk, True)}
    for name, store in stores.items():
        cached = {"cache": cache, "protection": name, "flush_every": repeats + 1}
        store.configure(Policy() if name == "durable" else Policy(**cached))
        if name == "single":
            contenders["plain write to the cache"] = partial(plain, cache, False)
        contenders[f"{name} checkpoint"] = partial(checkpoint, store)
    rounds = [[run(step) for run in contenders.values()] for step in range(repeats + 1)]
    if world.rank:
        return
    times = dict(zip(contenders, zip(*rounds[1:], strict=True), strict=True))  # warmed up
    median = {name: statistics.median(seconds) for name, seconds in times.items()}
    nodes = len(stores["xor"].nodes.ranks)
    print(f"\n{total / 2**20:.0f} MiB from {world.size} ranks on {nodes} nodes")
    print(f"{'':26}{'median ms':>10}{'least':>8}{'most':>8}{'MB/s':>8}")
    for name, seconds in times.items():
        spread = f"{1e3 * min(seconds):8.0f}{1e3 * max(seconds):8.0f}"
        print(f"{name:26}{1e3 * median[name]:10.0f}{spread}{total / median[name] / 1e6:8.0f}")
    rate = median["raw write and fsync"] / median["durable checkpoint"]
    stall = median["xor checkpoint"] / median["plain write to the cache"]
    files = (disk / f"durable/checkpoints/step{repeats:09d}").rglob("*")
    stored = sum(path.stat().st_size for path in files) / math.prod(zones)
    print(f"durable rate / raw write and fsync  {rate:5.2f}  (goal: 0.85 or more)")
    print(f"XOR stall / plain write to cache    {stall:5.2f}  (goal: 2.5 or less)")
    print(f"bytes a zone                        {stored:5.1f}  (goal: 60 or less)")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", nargs="?", default=".", help="on the disk to measure")
    parser.add_argument("--cache", default="/dev/shm")
    parser.add_argument("--nodes", type=int, default=4)
    parser.add_argument("--zones", type=int, nargs=3, default=[256, 256, 128])
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--as-rank", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.as_rank:
        measure(Path(given.directory), Path(given.cache), given.zones, given.repeats)
        return 0
    os.environ["MPIR_CVAR_NUM_CLIQUES"] = str(given.nodes)
    scratch = partial(tempfile.TemporaryDirectory, prefix="checkpoint-benchmark-")
    with scratch(dir=given.directory) as disk, scratch(dir=given.cache) as cache:
        options = [
            "--cache",
            cache,
            f"--repeats={given.repeats}",
            "--zones",
            *map(str, given.zones),
        ]
        return launch([sys.executable, __file__, disk, "--as-rank", *options], given.nodes)


if __name__ == "__main__":
    sys.exit(main())
