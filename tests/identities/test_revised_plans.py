"""A run that adds envelopes and shortens its step is the same on any ranks, and across restarts."""

import re

import numpy as np
import pytest
from support.cases import beam, departure, line, plasma, simulation
from support.outcomes import differing, outcome
from support.ranks import NO_PICTURE, run_script

import pyf3d as pf

pytestmark = pytest.mark.filterwarnings("ignore::pyf3d.ModelWarning")

DECK = f"""
    import sys
    import pyf3d as pf
    from pyf3d.lpi.plan import planner
    {NO_PICTURE}

    planner.THREADED_ZONES = 0
    threads, last, cut = map(int, sys.argv[1:])
    sim = pf.Simulation(
        pf.Grid((160, 16, 48), (8, 1, 96)),
        pf.Plasma(0.16, 0.6, 0.3, {{"Ar": 1}}),
        [pf.Beam(0.351, 1e13, pf.Gaussian(40), pointing=(20, 0))],
        [pf.Absorption(), pf.Hydro(electrons="energy"), pf.SBS(), pf.SRS()],
        threads=threads,
        directory="run",
    )
    sim.add(pf.PlaneDump(every=pf.Steps(3)), pf.Snapshot("srs", pf.Steps(50), average=True))
    sim.add(pf.Snapshot(["laser", "langmuir_wave", "ion_wave", "Te"], pf.Steps(100)))
    seen = [sim.planes_per_step]

    def reach(step):
        while (left := min(step, last) - sim.history.sizes["time"]) > 0:
            sim.step(min(left, cut))
        if step > last:
            sys.exit()
        seen.append(sim.planes_per_step)

    with sim.edit("ne") as ne:
        ne[...] = 0.15
    reach(41)
    sim.set({{"beams[0].intensity": 2e15}})
    reach(90)
    with sim.edit("ne") as ne:
        ne *= 1 + 0.1 * ne.z / 48
    reach(800)
    if sim.rank == 0:
        print("steps", seen)
"""


def launches(folder, *each):
    """Each is (ranks, threads, the last step, the longest call)."""
    return "".join(
        run_script(DECK, folder, ranks, args=list(map(str, rest))).stdout for ranks, *rest in each
    )


@pytest.fixture(scope="module")
def straight(tmp_path_factory):
    folder = tmp_path_factory.mktemp("straight")
    said = launches(folder, (None, 1, 800, 800))
    assert "the step becomes" in said
    assert "is added" in said
    return outcome(folder / "run"), said


@pytest.mark.parametrize(
    "each",
    [
        pytest.param([(3, 1, 800, 7)], marks=pytest.mark.slow),
        [(2, 1, 60, 800), (None, 2, 256, 13), (None, 1, 800, 800)],
    ],
    ids=["slabs", "restarts"],
)
@pytest.mark.slow
def test_revisions_are_the_same_however_the_run_is_cut(straight, tmp_path, each):
    said = launches(tmp_path, *each)
    assert differing(outcome(tmp_path / "run"), straight[0]) == []
    assert re.findall("steps .*]", said) == re.findall("steps .*]", straight[1]) != []


@pytest.mark.parametrize(("before", "after"), [(4, 1), (3, 2), (1, 4), ("auto", 1)])
def test_a_resume_may_change_the_step(tmp_path, before, after):
    def amplifier(planes, **options):
        physics = [pf.Absorption(), pf.SBS(1e-4, noise=False), pf.Hydro()]
        return simulation(
            line(96, 96), physics, plasma(), beam(), planes_per_step=planes, **options
        )

    with amplifier(before, directory=tmp_path) as sim:
        sim.run(until=1.5)
        early = sim.history
    with pytest.raises(pf.Error, match=r"allow_changes=..planes_per_step"):
        amplifier(after, directory=tmp_path).run(until=3)
    with amplifier(after, directory=tmp_path, allow_changes=["planes_per_step"]) as sim:
        sim.run(until=2)
    with amplifier(after, directory=tmp_path) as sim:
        sim.run(until=3)
    assert sim.planes_per_step == after
    assert sim.history.isel(time=slice(early.sizes["time"])).equals(early)
    assert abs(sim.history["energy_error"][-1]) < 1e-3
    classical = amplifier(1)
    classical.run(until=sim.time)
    found = sim.history["sbs_reflectivity"].sel(time=slice(1.5, None))
    assert np.allclose(
        found, classical.history["sbs_reflectivity"].interp(time=found.time), 0.05, 0
    )
    assert departure(sim.gather("ion_wave"), classical.gather("ion_wave")) < 0.03


def test_a_resume_follows_what_the_deck_is_allowed_to_change(tmp_path):
    def run(intensity, steps):
        medium, laser = plasma(ne=lambda x, y, z: 0.09 + z / 5e3), beam(intensity)
        options = {"directory": tmp_path, "allow_changes": ["beams"]}
        with simulation(line(300, 200), [pf.SRS()], medium, laser, **options) as sim:
            sim.step(steps)
        return sim

    assert "srs2" not in run(1e12, 5).state
    assert run(1e15, 10).gather("langmuir_wave2").any()


@pytest.mark.parametrize("noise", [True, False])
def test_a_seed_along_no_beam_leaves_the_envelopes_in_their_order(tmp_path, capsys, noise):
    """The seed's own envelope is numbered first, although it has the second wavelength."""

    def run(directory, steps):
        srs = pf.SRS(1e-3, noise=noise, seed_wavelength=0.558, waves=2)
        medium = plasma(ne=lambda x, y, z: 0.1 + z / 5e3)
        laser = pf.Beam(0.351, 1e15, angle=(20, 0))
        with simulation(line(24, 24), [srs], medium, laser, directory=tmp_path / directory) as sim:
            sim.step(4)
            sim.set({"beams[0].intensity": 2e15})
            sim.step(steps - 4)
        return outcome(tmp_path / directory)

    run("cut", 6)
    assert differing(run("cut", 30), run("straight", 30)) == []
    assert "is added" not in capsys.readouterr().out


def test_a_stated_number_of_envelopes_is_kept_where_nothing_resonates(tmp_path):
    for steps in (2, 4):
        medium = plasma(ne=0.3)
        with simulation(line(24, 24), [pf.SRS(waves=2)], medium, directory=tmp_path) as sim:
            sim.step(steps)
    assert "srs2" in sim.state
    assert pf.open_run(tmp_path).launches[-1]["first_step"] == 2
