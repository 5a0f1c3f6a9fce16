"""Every strategy and layout, on any number of ranks, reads back equal to `sim.gather`."""

import os
import re

import h5py
import numpy as np
import pytest
from support.dump_decks import DECK, simulation
from support.ranks import OPEN_MPI, run_script

import pyf3d as pf

CASES = """
cases = {
    f"{strategy}_{layout}": pf.FileSystem(strategy=strategy, directories=layout, group=3, writers=2)
    for strategy in ("n-to-n", "n-to-m", "baton", "n-to-1")
    for layout in ("per-group", "shared")
}
cases["function"] = pf.FileSystem(group=lambda rank: f"half {rank % 2}", message_bytes=1000)
cases["node"] = "gpfs"
cases["tree"] = pf.FileSystem(strategy="n-to-n", directories="per-group", directory_entries=4)
names = ["laser", "sbs_intensity", "ne"]
for case, filesystem in cases.items():
    sim = simulation(case, zones=(12, 10, steps - 2), filesystem=filesystem)
    sim.add(pf.Snapshot(names, pf.Steps(steps), compress=case == "function", name="all"))
    sim.add(pf.PlaneDump(name="faces", every=pf.Steps(steps // 2)))
    sim.step(steps)
    gathered = {name: sim.gather(name) for name in [*names, "laser_exit", "sbs_entrance"]}
    sim.close()
    if sim.rank == 0:
        run = pf.open_run(case)
        for name, expected in gathered.items():
            found = run.field(name, time=sim.time)
            assert found.dims == expected.dims and found.dtype == expected.dtype
            assert found.attrs["units"] == expected.attrs["units"]
            assert all(np.array_equal(found[axis], expected[axis]) for axis in found.dims)
            assert np.abs(expected).max() > 0 and np.array_equal(found, expected), (case, name)
        np.save("laser", gathered["laser"])
"""

# A physics package may give its ranks any boxes, and a dump may keep any part of them.
ANY_BOXES = """
from pathlib import Path
from types import SimpleNamespace
import numpy as np
import pyf3d as pf
from pyf3d.driver.diagnostic import Context
from pyf3d.driver.registry import Axis, Derived, Registry
from pyf3d.parallel.box import Box
from pyf3d.parallel.world import job_world

world, random = job_world(), np.random.default_rng(5)
for trial in range(12):
    shape = tuple(random.integers(1, 9, 3).tolist())
    whole = random.normal(size=shape)
    boxes = [Box.whole(shape)]
    while len(boxes) < world.size:  # cut anywhere, at an edge too, which leaves an empty box
        box, axis = boxes.pop(random.integers(len(boxes))), random.integers(3)
        cut = int(random.integers(box.start[axis], box.stop[axis] + 1))
        at = lambda corner: (*corner[:axis], cut, *corner[axis + 1 :])
        boxes += [Box(box.start, at(box.stop)), Box(at(box.start), box.stop)]
    box, registry, clock = boxes[world.rank], Registry(), SimpleNamespace(step=0, time=0.0, dt=1.0)
    axes = tuple(Axis(name, np.arange(n) + 0.5, 1.0, "") for name, n in zip("zyx", shape))
    registry.add(Derived("f", "f", "", whole.dtype, axes, box, lambda: whole[box.slices]))
    cuts = [slice(a := random.integers(n), random.integers(a, n) + 1, random.integers(1, 4))
            for n in shape]
    snapshot = pf.Snapshot(
        "f", 1, average=trial % 2, stride={name: cut.step for name, cut in zip("zyx", cuts)},
        region={name: (cut.start, cut.stop) for name, cut in zip("zyx", cuts)},
    )
    strategy = ("n-to-n", "n-to-m", "baton", "n-to-1")[trial // 3]
    choice, directory = pf.FileSystem(strategy=strategy, group=2), Path(str(trial)).absolute()
    recorder = snapshot._build(Context(world, registry, clock, directory, "0", choice, "key"))
    recorder.start(False)
    clock.step, clock.time = 1, 1.0
    recorder.fire()
    if world.rank == 0:
        from pyf3d.analysis.fields import Fields
        assert np.array_equal(Fields(directory).at("f", 1), whole[tuple(cuts)])
"""


@pytest.mark.parametrize(
    "ranks",
    [1, 3, *(pytest.param(many, marks=pytest.mark.thorough) for many in (7, 16))],
)
@pytest.mark.slow
def test_every_strategy_and_layout_equals_gather(tmp_path, monkeypatch, ranks):
    nodes = 1 if OPEN_MPI else min(ranks, 2)
    steps = ranks // 2 * 2 + 8  # the light crosses uneven slabs
    sequence = f"seq{steps:06d}"
    deck = f"steps = {steps}" + CASES + ANY_BOXES * (ranks in (3, 7))
    if ranks == 1:
        monkeypatch.chdir(tmp_path)
        exec(deck, {"np": np, "pf": pf, "simulation": simulation})
    else:
        run_script(
            DECK + deck, tmp_path, ranks, env={"MPIR_CVAR_NUM_CLIQUES": str(nodes)}, timeout=170
        )
    groups = -(-ranks // 3)
    files = {"n-to-n": ranks, "n-to-m": groups, "baton": groups, "n-to-1": 1}
    files |= {"function": min(ranks, 2), "node": nodes, "tree": ranks}
    volumes = list(tmp_path.glob("*/dumps/all/vol000"))
    assert len(volumes) == 11
    for volume in volumes:
        strategy, _, layout = volume.parts[-4].partition("_")
        data = [path for path in volume.rglob("grp*.h5") if sequence in path.parts]
        assert len(data) == files[strategy]
        if layout:
            folder = rf"data/grp\d{{4}}/{sequence}" if layout == "per-group" else f"data/{sequence}"
            assert all(re.fullmatch(folder, str(path.parent.relative_to(volume))) for path in data)
        with h5py.File(volume / f"step{steps:06d}.h5") as index:
            assert np.array_equal(index["laser"][...], np.load(tmp_path / "laser.npy"))
    walk = os.walk(tmp_path / "tree" / "dumps")
    assert max(len(folders) + len(names) for _, folders, names in walk) <= 4


def test_a_long_series_keeps_directories_under_their_limit(tmp_path):
    sim = simulation(tmp_path / "run", filesystem=pf.FileSystem(directory_entries=5))
    sim.add(pf.Snapshot("ne", pf.Steps(1), at={"y": 0}))
    sim.step(10)
    sim.close()
    walk = os.walk(tmp_path / "run" / "dumps")
    assert max(len(folders) + len(names) for _, folders, names in walk) <= 5
    times = pf.open_run(tmp_path / "run").field_series("ne").time
    np.testing.assert_allclose(times, np.arange(11) * sim.dt)
