"""Whole runs with all the physics on: any layout against one rank, and resumed on another."""

import json
import math
import re

import pytest
from support.cases import departure
from support.ranks import NO_PICTURE, run_script

import pyf3d as pf

WAVES = ["laser_x", "laser_y", "sbs_x", "srs_y", "ion_wave", "langmuir_wave"]
PLASMA = ["ne", "Te", "Ti", "ux", "uy", "uz"]
HISTORY = ["transmission", "sbs_reflectivity", "srs_reflectivity"]
END = 3.4  # ps. Light crosses the box in 0.13.
SAVED = 100  # the step that runs resume from: between two of the plasma's, with two to go

# Shares are uneven on most layouts, and the last block is short.
DECK = f"""
    import json, sys
    import numpy as np
    import pyf3d as pf
    {NO_PICTURE}

    def bumpy(x, y, z):
        return 0.1 + 1e-5 * z + 2e-3 * np.cos(x / 3) * np.cos(y / 4 + z / 20)

    layout, until, runs = json.loads(sys.argv[1])
    for directory, restart in runs.items():
        sim = pf.Simulation(
            pf.Grid((18, 15, 37.5), (25, 20, 9), rim=2),
            pf.Plasma(bumpy, 2, 1, "CH", flow=(0.1, -0.2, 0.05)),
            [pf.Beam(0.351, 2e15, profile=pf.PhasePlate(8), polarisation_smoothing=True)],
            [pf.Absorption(), pf.SBS(), pf.SRS(), pf.Hydro(), pf.HeatConduction("nonlocal")],
            planes_per_step=2,
            ranks=layout,
            directory=directory,
            restart=restart,
        )
        sim.add(pf.Snapshot({WAVES + PLASMA}, every={END}))
        sim.add(pf.Checkpoint(every=pf.Steps({SAVED}), final=False))
        sim.run(until=until)
        sim.close()
"""
WHOLE = {"whole": "fresh"}


def resuming(folder):
    return {"resumed": str(folder / "whole" / "checkpoints" / f"step{SAVED:09d}")}


def launch(folder, layout, runs, until=END, ranks=None):
    """`runs` maps each directory to its `restart`. Returns what the job printed."""
    folder.mkdir(exist_ok=True)
    count, words = ranks or math.prod(layout), [json.dumps([layout, until, runs])]
    return run_script(DECK, folder, count if count > 1 else None, args=words, timeout=800).stdout


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    """The folder of one rank's run."""
    folder = tmp_path_factory.mktemp("serial")
    said = launch(folder, (1, 1, 1), WHOLE)
    slow_step = float(re.search(r"follows the light every (\S+) ps", said)[1])
    assert END / slow_step > 10
    return folder


def assert_matches(directory, serial):
    found, expected = pf.open_run(directory), pf.open_run(serial / "whole")
    for name in WAVES + PLASMA:
        start = expected.field(name, time=0).values
        changes = [run.field(name, time=END).values - start for run in (found, expected)]
        assert departure(*changes) < 1e-3, name
    for name in HISTORY:
        assert departure(found.history[name][-10:], expected.history[name][-10:]) < 1e-3, name


def test_two_ranks_that_share_planes_finish_the_run_of_one(tmp_path, serial):
    said = launch(tmp_path, (2, 1, 1), resuming(serial))
    assert f"step{SAVED:09d}" in said
    assert_matches(tmp_path / "resumed", serial)


@pytest.mark.slow
def test_a_wave_flows_on_into_a_ranks_part_of_a_plane_where_nothing_drives_it(tmp_path):
    source = """
        import numpy as np
        import pyf3d as pf

        def half(x, y, z):  # the thinner half resonates far outside the envelope
            return np.where(x < 0, 0.1, 0.02)

        def wave(**options):
            sim = pf.Simulation(
                pf.Grid((8, 8, 12), (16, 1, 8)),
                pf.Plasma(half, 1, 0.5, "He", flow=(2, 0, 0)),
                [pf.Beam(0.351, 1e15)],
                [pf.SRS(1e-2, wavelength=0.533, noise=False, trapping=True)],
                planes_per_step=1,
                **options,
            )
            sim.step(100)
            return sim.gather("langmuir_wave")

        split, whole = wave(ranks=(2, 1, 1)), wave(ranks=(1, 1, 2))
        if whole is not None:
            assert abs(split - whole)[..., 8:].max() < 1e-3 * abs(whole)[..., 8:].max()
    """
    run_script(source, tmp_path, 2)


@pytest.mark.thorough
@pytest.mark.timeout(900)
def test_layouts_match_one_rank_and_resume_one_another(tmp_path, serial):
    """Each makes a whole run, and finishes that of the one before from its checkpoint."""
    earlier = serial
    for layout in [(2, 1, 1), (1, 3, 1), (2, 2, 2), (3, 2, 1), (1, 1, 1)]:
        own = tmp_path / "".join(map(str, layout))
        runs = resuming(earlier) | (WHOLE if layout != (1, 1, 1) else {})
        assert f"step{SAVED:09d}" in launch(own, layout, runs)
        for name in runs:
            assert_matches(own / name, serial)
        earlier = own


@pytest.mark.thorough
@pytest.mark.timeout(900)
def test_a_run_on_64_ranks_chooses_its_layout_and_matches_one(tmp_path, serial):
    """There are 5 blocks, so planes are split. The run takes one step of the plasma, and one more
    of the light."""
    launch(tmp_path, None, WHOLE, until=0.23, ranks=64)
    found, expected = (pf.open_run(folder / "whole").history for folder in (tmp_path, serial))
    assert found["transmission"][-1] > 0.1
    for name in HISTORY:
        assert departure(found[name], expected[name][: len(found[name])]) < 1e-3, name
