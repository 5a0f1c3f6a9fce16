"""Mixing runs on real ranks: layouts, both parallel methods, kills, dumps, and the decks."""

import re
import signal
import subprocess
import sys
import time
from textwrap import dedent

import numpy as np
import pytest
from support.mixing_cases import largest_difference, rippled, snapshot
from support.ranks import NO_PICTURE, ROOT, environment, run_script

import pyf3d as pf
from pyf3d.mixing.compact import choose_method
from pyf3d.parallel.layout import even_layout

TESTS = {"PYTHONPATH": str(ROOT / "tests")}

OPERATORS = """
    import itertools, numpy as np
    from pyf3d.mixing.compact import EVEN, ODD, Compact
    from pyf3d.mixing.poisson import Poisson
    from pyf3d.native import core
    from pyf3d.parallel.decomposition import Decomposition
    from pyf3d.parallel.layout import even_layout
    from pyf3d.parallel.world import MPI, World, job_world

    def results(world, whole, ranks, method):
        parts = Decomposition(world, even_layout(whole.shape, ranks))
        kernels, own = core.MixingKernels(core.variants()[-1], 1), whole[parts.box.slices].copy()
        compact, found = Compact(kernels, parts, (1, 1, 1), method), np.array([own] * 7)
        compact.gradient(own, found[:3])
        compact.divergence([own] * 3, found[3], add=True)
        compact.filter(found[4], EVEN, 1)
        compact.filter(found[5], ODD, 1)
        found[6] = Poisson(kernels, parts, (0.1, 0.1, 0.1), 1).solve(own)
        return found, parts.box

    world = job_world()
    n = world.size
    whole = np.random.default_rng(0).normal(size=(4 * n + 3, 4 * n, 4 * n + 5))
    expected, _ = results(World(MPI.COMM_SELF), whole, (1, 1, 1), "auto")
    layouts = [r for r in itertools.product(range(1, n + 1), repeat=3) if np.prod(r) == n]
    for ranks, method in itertools.product(layouts, ("transpose", "direct")):
        found, box = results(world, whole, ranks, method)
        assert abs(found - expected[:, *box.slices]).max() < 1e-12, (ranks, method)
"""

RUNS = """
    import pyf3d as pf
    from support.mixing_cases import rippled, snapshot

    def save(name, sim):
        spectrum, found = sim.spectrum(), snapshot(sim)
        if found:
            np.savez(name, spectrum=spectrum, **found)

    for name, options in CASES.items():
        with rippled(**options) as sim:
            sim.step(STEPS)
            save(name, sim)
"""


def on_ranks(folder, ranks, cases, steps, more=""):
    source = f"{OPERATORS}\n    {NO_PICTURE}\n    CASES, STEPS = {cases!r}, {steps}\n{RUNS}{more}"
    run_script(source, folder, ranks, env=TESTS, timeout=170)
    return {name: dict(np.load(folder / f"{name}.npz")) for name in cases}


def alone(steps, **options):
    sim = rippled(**options)
    sim.step(steps)
    return snapshot(sim) | {"spectrum": sim.spectrum().values}


@pytest.mark.parametrize(
    ("slabs", "resumed", "placed"),
    [
        ((1, 1, 2), (2, 1, 1), (1, 2, 1)),
        pytest.param((1, 1, 4), (2, 1, 2), (2, 2, 1), marks=pytest.mark.thorough),
    ],
)
def test_every_layout_and_method_gives_what_one_rank_does(slabs, resumed, placed, tmp_path):
    with rippled(directory=tmp_path / "begun") as sim:
        sim.step(2)
    ranks = slabs[2]
    cases = {
        "slabs": {"ranks": slabs, "method": "transpose"},
        "resumed": {"ranks": resumed, "method": "direct", "directory": "begun"},
        "placed": {"ranks": placed, "placement": [*range(1, ranks), 0]},
    }
    refusal = """
    try:
        grid = pf.Grid((1, 1, 1), (3 * n, 1, 8))
        pf.mixing.Simulation(grid, 1, ranks=(n, 1, 1), method="direct").step()
    except pf.Error as error:
        assert "ranks leave only 3" in str(error)
    else:
        raise AssertionError("too few zones were not refused")
    """
    found, expected = on_ranks(tmp_path, ranks, cases, 4, refusal), alone(4)
    assert largest_difference(expected, found["slabs"]) == 0
    assert largest_difference(expected, found["placed"]) < 1e-12
    assert largest_difference(expected, found["resumed"]) < 1e-11
    assert pf.open_run(tmp_path / "begun").launches[-1]["first_step"] == 2


@pytest.mark.slow
def test_the_operators_on_a_cube_of_ranks(tmp_path):
    run_script(OPERATORS, tmp_path, 8, timeout=170)


def test_the_automatic_method_is_direct_for_thick_pieces_and_transpose_for_many_thin_ones():
    assert choose_method(even_layout((512,) * 3, (8, 8, 8)), 2, "auto") == "direct"
    assert choose_method(even_layout((512,) * 3, (32, 16, 1)), 2, "auto") == "transpose"
    assert choose_method(even_layout((6,) * 3, (2, 1, 1)), 2, "auto") == "transpose"


KILLED = """
    import os, signal
    import pyf3d as pf
    from support.mixing_cases import rippled

    def steer(sim):
        if len(sim.history.time) == 3:
            sim.set({"gravity": 1.5})
        if len(sim.history.time) == 6:
            with sim.edit("ux") as ux:
                ux += 0.01

    def kill(sim):
        if len(sim.history.time) == int(os.environ.get("KILL_AT", 0)):
            os.kill(os.getpid(), signal.SIGKILL)

    sim = rippled(directory=os.environ.get("RUN"))
    sim.add(pf.Callback(steer, every=pf.Steps(1)), pf.Callback(kill, every=pf.Steps(1)))
"""


@pytest.mark.parametrize("last", [pytest.param(6, marks=pytest.mark.slow), 9])
def test_a_killed_run_resumes_bit_for_bit(last, tmp_path, monkeypatch):
    """The checkpoint at step 6 holds an edit that is yet to be projected."""

    def deck():
        names = {}
        exec(dedent(KILLED), names)
        return names["sim"]

    outputs = (
        "    sim.add(pf.Checkpoint(every=pf.Steps(3)), pf.Snapshot('uz', every=pf.Steps(4)))\n"
    )
    env = TESTS | {"RUN": str(tmp_path / "run"), "KILL_AT": str(last + 2)}
    killed = run_script(f"{KILLED}{outputs}    sim.step(16)", tmp_path, env=env, check=False)
    assert killed.returncode == -signal.SIGKILL, killed.stderr

    straight = deck()
    straight.step(16)
    monkeypatch.setenv("RUN", env["RUN"])
    with deck() as resumed:
        resumed.add(pf.Snapshot("uz", every=pf.Steps(4)))
        resumed.step(16)
    assert largest_difference(snapshot(straight), snapshot(resumed)) == 0
    run = pf.open_run(tmp_path / "run")
    assert run.launches[-1]["first_step"] == last
    np.testing.assert_array_equal(run.field("uz", time=straight.time), straight.gather("uz"))


def test_a_changed_function_is_noticed_on_resuming(tmp_path):
    def deck(shift):
        grid = pf.Grid((1, 1, 1), (8, 1, 4))
        return pf.mixing.Simulation(
            grid, lambda x, y, z: 2 + np.cos(2 * np.pi * (x - shift)), directory=tmp_path
        )

    sim = deck(0)
    sim.add(pf.Checkpoint(every=pf.Steps(1)))
    sim.step()
    with pytest.raises(pf.Error, match="density: its values have changed"):
        deck(0.25).step(2)


@pytest.mark.slow
def test_the_manuals_deck_runs(tmp_path):
    deck = re.search(r"```python\n(.*?)```", (ROOT / "docs/mixing.md").read_text(), re.DOTALL)[1]
    assert "Mixing width" in run_script(deck, tmp_path).stdout


@pytest.mark.slow
def test_a_live_job_is_steered_as_a_deck_would_steer_it(tmp_path):
    source = "from support.mixing_cases import rippled\n"
    source += "rippled((12, 1, 18), directory='run').step(10**6)"
    (tmp_path / "deck.py").write_text(source)
    command, deadline = [sys.executable, "deck.py"], time.monotonic() + 120
    with subprocess.Popen(command, cwd=tmp_path, env=environment(**TESTS)) as child:
        try:
            while not list(tmp_path.glob("run/history/*")):
                assert child.poll() is None and time.monotonic() < deadline
                time.sleep(0.1)
            job = pf.attach(tmp_path / "run")
            changed = job.set({"gravity": -1}).step
            paused = job.pause()
            line = job.field("uz", x=0)
            job.stop()
            assert child.wait(60) == 0
        finally:
            child.kill()
    sim = rippled((12, 1, 18))
    sim.step(changed)
    sim.set({"gravity": -1})
    sim.step(paused.step - changed)
    assert paused.time == sim.time
    np.testing.assert_array_equal(line.squeeze(), sim.gather("uz").sel(x=0).squeeze())
