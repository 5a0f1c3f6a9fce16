"""The driver in real jobs: ranks, signals, exits and kills."""

import os
import shutil
import signal
import subprocess
import sys
import textwrap
import time
from contextlib import contextmanager

import numpy as np
import pytest
from support.outcomes import differing
from support.ranks import ROOT, environment, launcher, run_script
from support.toy import contents, toy

import pyf3d as pf

TOY = f"""
import os, signal, sys, time
sys.path.insert(0, {str(ROOT / "tests")!r})
import numpy as np
from support.toy import pf, toy, every_step
"""


def run_toy(source, folder, ranks, **options):
    return run_script(TOY + textwrap.dedent(source), folder, ranks, **options)


def assert_resumes_exactly(directory):
    """The checkpoint is of the last step that was taken."""
    steps = pf.open_run(directory).history.sizes["time"]
    sim, reference = toy(directory=directory), toy()
    for each in (sim, reference):
        each.run((steps + 5) / 10)
    assert sum(sim._solver.calls) == 5
    assert sim.gather("u").identical(reference.gather("u"))
    assert pf.open_run(directory).history.identical(reference.history)


def test_a_deck_that_just_ends_is_gathered_saved_and_recorded(tmp_path):
    source = """
        import pyf3d.driver.fields
        pyf3d.driver.fields._MESSAGE = 16
        p = pf.parameters(steps=1)
        sim = toy(directory="résumé")
        for _ in range(p.steps):
            sim.step()
        whole = sim.gather("u")
        assert (whole is None) == (sim.rank > 0)
        if sim.rank == 0:
            np.save("u.npy", whole)
        else:
            assert "xarray" not in sys.modules
    """
    result = run_toy(source, tmp_path, 3, args=["--set", "steps=12"])
    reference = toy()
    reference.step(12)
    np.testing.assert_array_equal(np.load(tmp_path / "u.npy"), reference.gather("u"))
    assert result.stdout.count("Tally") == 1
    run = pf.open_run(tmp_path / "résumé")
    assert (run.status, run.parameters) == ("finished", {"steps": 12})
    assert (run.directory / "launches/0001/deck.py").read_text() == (
        tmp_path / "deck.py"
    ).read_text()
    assert not (run.directory / "pyf3d.lock").exists()
    assert_resumes_exactly(run.directory)


def test_differing_ranks_are_named_and_keep_their_own_user_data(tmp_path):
    source = """
        rank = toy().rank
        def refused(sim, *words):
            try:
                sim.step(2)
            except pf.Error as error:
                assert all(word in str(error) for word in words), error
            else:
                sys.exit("not refused")

        refused(toy(rate=3.9 - rank / 2), "map.rate: 3.9 on rank 0, 3.4 on rank 1")
        refused(toy(directory=f"run{rank}"), "directory", "run1")
        sim = toy()
        sim.add(pf.Callback(print, every=1 + rank))
        refused(sim, "sim.add #1", "every=2.0")
        sim = toy()
        sim.add(every_step(lambda sim: rank or sim.gather("u")))
        refused(sim, "sim.gather('u')", "the end of the callback")

        for steps in (2, 5):
            with toy(directory="run") as sim:
                sim.add(every_step(lambda sim: sim.user.setdefault("seen", []).append(rank)))
                sim.step(steps)
            assert sim.user == {"seen": [rank] * steps}
    """
    run_toy(source, tmp_path, 2)
    assert not list(tmp_path.glob("run?"))
    with (
        pytest.warns(pf.ModelWarning, match="what the earlier deck put there"),
        pytest.warns(pf.ModelWarning, match="rank 0's"),
    ):
        assert_resumes_exactly(tmp_path / "run")


def test_the_history_survives_a_failure_on_another_rank(tmp_path):
    source = """
        sim = toy(directory="run")
        sim.add(pf.Callback(lambda sim: 1 / (1 - sim.rank), every=pf.Steps(17)))
        sim.run(5)
    """
    result = run_toy(source, tmp_path, 2, check=False)
    assert result.returncode != 0
    assert "ZeroDivisionError" in result.stderr
    run = pf.open_run(tmp_path / "run")
    limit = time.monotonic() + 20
    while run.status == "running" and time.monotonic() < limit:  # rank 0 outlives its launcher
        time.sleep(0.05)
    assert (run.history.sizes["time"], run.status) == (17, "died")


def test_describing_a_run_starts_no_mpi_and_loads_nothing_heavy(tmp_path):
    source = """
        import sys
        import pyf3d as pf

        grid, beam = pf.Grid((9, 9, 9), (1, 1, 9)), pf.Beam(0.351, intensity=1e15)
        sim = pf.Simulation(grid, pf.Plasma(0.1, 2, 1, {"H": 1}), [beam], directory="run")
        sim.add(pf.Checkpoint(every=pf.WallTime("1 h")), pf.Callback(print, every=1))
        print(sim.time, sorted({"mpi4py.MPI", "h5py", "xarray", "scipy", "pint"} & {*sys.modules}))
    """
    assert run_script(source, tmp_path).stdout == "0.0 []\n"
    assert os.listdir(tmp_path) == ["deck.py"]


def test_the_bar_passes_through_the_launcher_only_to_a_terminal(tmp_path):
    logged = run_toy("toy().run(1)", tmp_path, 2, env={"TERM": "xterm"}).stdout
    assert "100%  step" in logged and "\x1b" not in logged
    terminal = {"PYF3D_TERMINAL": "80", "TERM": "xterm"}
    assert "100% |####" in run_toy("toy().run(1)", tmp_path, 2, env=terminal).stdout


@pytest.mark.slow
@pytest.mark.parametrize("status", [0, 3])
def test_an_exit_on_one_rank_between_steps_ends_the_job(tmp_path, status):
    source = f"""
        sim = toy(directory="run")
        sim.step(4)
        if sim.rank == 1:
            sys.exit({status})
        sim.step(4)
    """
    result = run_toy(source, tmp_path, 2, check=False)
    assert result.returncode != 0
    assert ("sys.exit(3)" if status else "sim.step(4)") in result.stderr
    assert pf.open_run(tmp_path / "run").history.sizes["time"] == 4


@pytest.mark.parametrize(
    ("name", "loop", "ranks"),
    [
        ("SIGUSR1", "sim.run(1000)", 2),
        ("SIGTERM", "while True: sim.step(); poke(sim)", 2),
        ("SIGINT", "sim.run(1000)", None),
        pytest.param("SIGINT", "while True: sim.step(); poke(sim)", 3, marks=pytest.mark.slow),
        pytest.param("SIGTERM", "sim.run(1000)", 3, marks=pytest.mark.slow),
    ],
)
def test_a_signal_to_one_rank_checkpoints_and_ends_the_job(tmp_path, name, loop, ranks):
    source = f"""
        def poke(sim):
            if sim.rank == sim.comm.size - 1 and round(10 * sim.time) == 6:
                os.kill(os.getpid(), signal.{name})

        sim = toy(directory="run")
        if "poke" not in {loop!r}:
            sim.add(every_step(poke))
        {loop}
        print("went on")
    """
    result = run_toy(source, tmp_path, ranks, check=False)
    assert "Interrupted" in result.stderr if name == "SIGINT" else result.returncode == 0
    assert result.stdout.count("at step 7") == 1
    assert "went on" not in result.stdout
    assert "Traceback" not in result.stderr
    assert_resumes_exactly(tmp_path / "run")


def test_sigterm_after_the_run_still_ends_the_process(tmp_path):
    source = """
        toy(directory="run").run(1)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(60)
    """
    assert run_toy(source, tmp_path, None, check=False).returncode == -signal.SIGTERM


@contextmanager
def live_run(folder, ranks):
    source = 'sim = toy(directory="run", pause=0.05)\nsim.run(1000)'
    (folder / "deck.py").write_text(TOY + source)
    command = [*launcher(ranks), sys.executable, "deck.py"]
    with subprocess.Popen(command, cwd=folder, env=environment(), start_new_session=True) as job:
        try:
            limit = time.monotonic() + 60
            while not list(folder.glob("run/history/*.npz")):
                assert job.poll() is None and time.monotonic() < limit
                time.sleep(0.05)
            yield job
        finally:
            os.killpg(job.pid, signal.SIGKILL)


def test_a_live_run_can_be_read_but_not_entered_until_it_is_dead(tmp_path):
    directory = tmp_path / "run"
    with live_run(tmp_path, None):
        run = pf.open_run(directory)
        assert run.status == "running"
        assert run.history.sizes["time"] > 0
        for restart in ("auto", "fresh"):
            with pytest.raises(pf.Error, match="in use by a live run"):
                toy(directory=directory, restart=restart).step()
        assert not (directory / "set-aside").exists()
        (tmp_path / "copy").mkdir()
        for name in ("pyf3d.lock", "run.json", "status.json"):
            shutil.copy(directory / name, tmp_path / "copy")
        assert pf.open_run(tmp_path / "copy").status == "died"
        toy(directory=tmp_path / "copy").run(1)
    assert run.status == "died"
    before = contents(directory)
    toy(directory=directory).run(1)
    assert contents(directory / "set-aside/0001") == before


LASER = """
    import numpy as np
    import pyf3d as pf

    p = pf.parameters(until=0.5, name="run", Te=2.0)
    pf.read_file("notes.txt")
    sim = pf.Simulation(
        grid=pf.Grid(size=(20, 20, 100), zones=(16, 16, 26)),
        plasma=pf.Plasma(ne=lambda x, y, z: 0.1 + z / 1e4, Te=p.Te, Ti=1.0, ions={"C": 1, "H": 1}),
        beams=[pf.Beam(wavelength=0.351, intensity=2e15, profile=pf.PhasePlate(f_number=8))],
        physics=[pf.Absorption(), pf.SBS(), pf.SRS()],
        directory=p.name,
    )
    sim.add(pf.Snapshot(["sbs_intensity"], every=0.2, average=True), pf.PlaneDump())
    sim.step(8)
    with sim.edit("Te") as Te:
        Te *= 1.1
    sim.set({"beams[0].intensity": 3e15})
    sim.run(p.until)
    fields = {name: sim.gather(name) for name in sim.state}
    if sim.rank == 0:
        run = pf.open_run(p.name)
        fields |= {f"dumps of {name}": run.field_series(name) for name in run.field_names}
        np.savez(p.name, history=run.history.to_dataarray(), **fields)
"""


def run_laser(folder, ranks, check=True, **settings):
    args = [word for name, value in settings.items() for word in ("--set", f"{name}={value}")]
    return run_script(LASER, folder, ranks, args=args, check=check, timeout=170)


@pytest.mark.thorough
@pytest.mark.timeout(400)
def test_backscatter_resumes_bit_for_bit_on_other_rank_counts(tmp_path):
    (tmp_path / "notes.txt").write_text("as it was")
    run_laser(tmp_path, None, name="whole")
    run_laser(tmp_path, 4, until=0.27)
    whole = dict(np.load(tmp_path / "whole.npz"))
    assert whole["sbs_intensity"].min() > 0
    for ranks in (1, 3, 6):
        shutil.copytree(tmp_path / "run", tmp_path / f"on{ranks}")
        assert "Resuming" in run_laser(tmp_path, ranks, name=f"on{ranks}").stdout
        resumed = dict(np.load(tmp_path / f"on{ranks}.npz"))
        assert differing(resumed, whole) == []


@pytest.mark.slow
def test_a_changed_plasma_or_input_file_is_refused(tmp_path):
    (tmp_path / "notes.txt").write_text("as it was")
    run_laser(tmp_path, None, until=0.2)
    before = contents(tmp_path / "run")
    assert "plasma.Te: was 2.0, is now 2.5" in run_laser(tmp_path, 2, False, Te=2.5).stderr
    (tmp_path / "notes.txt").write_text("as it is")
    result = run_laser(tmp_path, 2, False)
    assert result.returncode != 0
    assert result.stderr.count("notes.txt: the file's checksum was") == 1
    assert contents(tmp_path / "run") == before
