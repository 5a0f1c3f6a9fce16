"""Many features in one run: one that has nearly all, and some that are drawn at random."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from itertools import islice

import combinations
import numpy as np
import psutil
import pytest
from random_decks import seeds_with_everything
from support.cases import departure
from support.live import attached, wait_for
from support.outcomes import differing, outcome
from support.ranks import NO_PICTURE, OPEN_MPI, environment, launcher, run_script

import pyf3d as pf

SIMULATION = """
import numpy as np
import pyf3d as pf

def simulation(directory, ranks):
    plate, ssd = pf.PhasePlate(12), pf.SSD(depth=2, modulator="100 GHz")
    sim = pf.Simulation(
        pf.Grid((12, 9, 36), (20, 10, 14)),
        pf.Plasma(
            lambda x, y, z: 0.1 + 2e-5 * z + 2e-3 * np.cos(x / 3) * np.cos(y / 4),
            2.2, 1, {"He": 1, "H": lambda x, y, z: z / 30}, flow=(0.1, -0.2, 0.05),
        ),
        [
            pf.Beam(0.351, 2e15, plate, (8, 0), polarisation_smoothing=True, ssd=ssd),
            pf.Beam(0.351, 1e15, plate, (-8, 0), 0.3, pulse=[(0, 0), (0.5, 1)]),
        ],
        [
            pf.Absorption(langdon=True), pf.SBS(1e-4, saturation=0.01), pf.ForwardSRS(),
            pf.SRS(waves=2, trapping=True), pf.Hydro(), pf.HeatConduction("nonlocal"),
        ],
        planes_per_step=3,
        ranks=ranks,
        directory=directory,
    )
    sim.add(pf.Snapshot(FIELDS, pf.Steps(60), name="ends"))
    sim.add(pf.Snapshot("sbs_intensity", pf.Steps(16), average=pf.Steps(3), name="mean"))
    sim.add(pf.PlaneDump("srs2_entrance_x", name="face"))
    sim.add(pf.Callback(warm, pf.Steps(25)))
    return sim

def warm(sim):
    with sim.edit("Te") as Te:
        Te *= 1.01

FIELDS = ["laser_y", "sbs_x", "ion_wave", "langmuir_wave2", "forward_srs_y", "share_H", "Te", "ux"]
"""
STEERED = """
from mpi4py import MPI

def wait_for_the_client(sim):
    sim._loop.server.paused = sim.history.sizes["time"] in (13, 34, 39)

is_first = MPI.COMM_WORLD.size == 8
with simulation("run", (2, 2, 2 if is_first else 1)) as sim:
    sim.add(pf.Checkpoint(every=pf.Steps(10), cache="cache"))
    sim.add([pf.Callback(wait_for_the_client, pf.Steps(1))] * is_first)
    sim.step(60)

with simulation("unbroken", (2, 2, 1)) as sim:
    sim.step(13)
    sim.set({"beams[0].intensity": 3e15, "physics[1].seed": 1e-3})
    sim.step(21)
    sim.set({"beams[1].detuning": -0.2, "beams[0].ssd.depth": 1.0})
    sim.step(26)
"""


def steer_and_kill(folder, nodes):
    def paused_at(step):
        assert process.poll() is None
        return (status := job.status()).state == "paused" and status.step == step

    command, env = [*launcher(8), sys.executable, "deck.py"], environment(**nodes)
    with subprocess.Popen(command, cwd=folder, env=env, start_new_session=True) as process:
        try:
            job = attached(folder / "run", 200)
            wait_for(lambda: paused_at(13), 200)
            job.set({"beams[0].intensity": 3e15, "physics[1].seed": 1e-3})
            assert job.field("laser_intensity", y=0).max() > 2e15
            job.checkpoint()
            job.resume()
            wait_for(lambda: paused_at(34), 200)
            job.set({"beams[1].detuning": -0.2, "beams[0].ssd.depth": 1.0})
            job.resume()
            ranks = json.loads((folder / "run/pyf3d.lock").read_text())["processes"]
            ranks = [psutil.Process(pid) for pid, _ in ranks]
            for rank in ranks:
                with suppress(psutil.NoSuchProcess):
                    rank.kill()
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    wait_for(lambda: pf.open_run(folder / "run").status == "died")


@pytest.mark.thorough
@pytest.mark.timeout(900)
@pytest.mark.filterwarnings("ignore::pyf3d.ModelWarning")
def test_a_steered_run_of_all_the_physics_on_a_3d_layout_outlives_a_kill_and_a_lost_node(tmp_path):
    """Long steps, two smoothed beams and every process, on 2 x 2 x 2 ranks. It resumes from its
    cache on 2 x 2 x 1, between two steps of the plasma, and before the client's last change."""
    deck = NO_PICTURE + SIMULATION + STEERED
    nodes = {} if OPEN_MPI else {"MPIR_CVAR_NUM_CLIQUES": "4"}
    (tmp_path / "deck.py").write_text(deck)
    steer_and_kill(tmp_path, nodes)
    if nodes:
        (lost,) = tmp_path.glob("cache/*/*-node2")
        shutil.rmtree(lost)
    said = run_script(deck, tmp_path, 4, env=nodes, timeout=400).stdout
    assert "cached checkpoint step000000030" in said and "to be set again at step 34" in said
    assert ("ebuilt" in said) == bool(nodes)
    assert not list(tmp_path.glob("cache/*"))
    resumed = outcome(tmp_path / "run")
    assert differing(resumed, outcome(tmp_path / "unbroken")) == []

    names = {}
    exec(SIMULATION, names)
    with names["simulation"](tmp_path / "serial", None) as sim:
        sim.replay(tmp_path / "run")
        sim.step(60)
    serial = outcome(tmp_path / "serial")
    for name in names["FIELDS"]:
        changes = [np.diff(run[f"ends {name}"], axis=0) for run in (resumed, serial)]
        assert departure(*changes) < 1e-3, name
    assert abs(serial["history energy_error"]).max() < 1e-3


def with_everything(start, stop):
    return list(islice(seeds_with_everything(), start, stop))


@pytest.mark.parametrize(
    ("seeds", "ranks"),
    [
        ([3], 1),
        pytest.param([0, 5], 2, marks=pytest.mark.slow),
        pytest.param(range(10, 50), 1, marks=pytest.mark.thorough),
        pytest.param(range(50, 70), 4, marks=pytest.mark.thorough),
        pytest.param(with_everything(0, 5), 8, marks=pytest.mark.thorough),
    ],
)
@pytest.mark.ranks
@pytest.mark.timeout(1800)
def test_features_drawn_at_random_give_one_answer_however_the_run_goes(seeds, ranks, tmp_path):
    assert list(combinations.campaign(tmp_path, seeds, ranks)) == []
