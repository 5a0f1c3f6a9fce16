"""An exception on only some ranks, in the middle of collective work, never hangs a job."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

import pytest
from support.live import attached
from support.ranks import environment, launcher, run_script

import pyf3d as pf

slow, thorough = pytest.mark.slow, pytest.mark.thorough

# The two ranks share each plane. `starve` has rank 1 run out of memory in a function of pyf3d's.
OPENING = """
from unittest import mock
import pyf3d as pf

def starve(name):
    def fail(*arguments, **keywords):
        raise MemoryError("starved in " + name.rpartition(".")[2])
    if sim.rank == 1:
        mock.patch(name, fail).start()

sim = pf.Simulation(
    pf.Grid(size=(20, 20, 12), zones=(8, 8, 8)),
    pf.Plasma(ne=0.1, Te=2.0, Ti=1.0, ions="He"),
    [pf.Beam(wavelength=0.351, intensity=1e14)],
    ranks=(2, 1, 1),
    directory="run",
)
"""
SOLVER = "pyf3d.lpi.solver.LightSolver"
WAVES = "pyf3d.lpi.waves.state.Waves"


@contextmanager
def launched(folder, more):
    (folder / "deck.py").write_text(f"{OPENING}\nsim.step(1)\n{more}\nsim.run(1e6)\n")
    command = [*launcher(2), sys.executable, "deck.py"]
    options = {"cwd": folder, "env": environment(), "start_new_session": True}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as child:
        try:
            yield child, attached(folder / "run")
        finally:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)


@pytest.mark.parametrize(
    ("starved", "ask"),
    [
        (f"{SOLVER}._aim", lambda job: job.set({"beams[0].intensity": 2e14})),
        pytest.param(f"{WAVES}.new_volume", lambda job: job.field("laser", y=0), marks=slow),
    ],
    ids=["set", "field"],
)
def test_a_clients_request_that_fails_on_one_rank_ends_the_job(tmp_path, starved, ask):
    """After the `set`, all ranks go on, with different beams. In `field`, one waits in vain."""
    with launched(tmp_path, f"starve({starved!r})") as (child, job):
        with pytest.raises(pf.Error):
            ask(job)
        said = child.communicate(timeout=40)[1]
    assert child.returncode == 1
    assert said.count("MemoryError: starved") == 1 and "rank 1 of 2" in said
    assert not list((tmp_path / "run").glob("checkpoints/step*"))


@pytest.mark.parametrize(
    ("starved", "call"),
    [
        pytest.param(f"{WAVES}.new_volume", "sim.gather('laser_intensity')", marks=slow),
        *(
            pytest.param(*case, marks=thorough)
            for case in [
                ("pyf3d.lpi.waves.ring.Ring.__init__", "sim.dt"),
                (f"{WAVES}.new_volume", "sim.state['laser']"),
                (f"{SOLVER}._take_step", "sim.step(5)"),
                (f"{SOLVER}.refresh", "with sim.edit('Te') as Te: Te *= 2"),
                ("pyf3d.driver.dumps.selection.Selection.read", "sim.add(SNAPSHOT); sim.step(2)"),
                ("pyf3d.io.strategies.writer.Writer.write", "sim.run(0.1)"),
            ]
        ),
    ],
)
def test_a_deck_that_catches_the_exception_does_not_hang(tmp_path, starved, call):
    source = f"""{OPENING}
SNAPSHOT = pf.Snapshot(["ne"], every=pf.Steps(1))
starve({starved!r})
try:
    {call}
except MemoryError:
    pass
sim.comm.Barrier()
"""
    result = run_script(source, tmp_path, 2, timeout=40, check=False)
    assert result.returncode == 1
    assert result.stderr.count("MemoryError: starved") == 1 and "rank 1 of 2" in result.stderr


@slow
def test_a_set_that_is_made_on_only_some_ranks_is_an_error_on_all(tmp_path):
    source = f"""{OPENING}
sim.step(1)
starve("{SOLVER}._aim")
for call in (lambda: sim.set({{"beams[0].intensity": 2e14}}), sim.step):
    try:
        call()
    except pf.Error as error:
        print(str(error).splitlines()[0])
"""
    said = run_script(source, tmp_path, 2, timeout=40).stdout
    assert said.count("Only some of the ranks have failed. On rank 1 of 2") == 2
    assert said.count("this simulation is closed") == 2
    assert not list((tmp_path / "run").glob("checkpoints/step*"))


@slow
def test_a_rank_that_is_late_to_raise_the_same_is_awaited(tmp_path):
    source = f"""{OPENING}
import time
def enough(sim):
    time.sleep(7 * (sim.rank == 0))
    raise LookupError
sim.add(pf.Callback(enough, pf.Steps(2)))
try:
    sim.step(5)
except LookupError:
    print("caught")
"""
    assert run_script(source, tmp_path, 2, timeout=40).stdout.count("caught") == 2


@thorough
def test_a_notebooks_rank_gives_up_waiting_and_can_still_meet_the_others(tmp_path):
    source = """
        import builtins, os, time
        builtins.__IPYTHON__ = True
        import pyf3d as pf
        from pyf3d.parallel.world import job_world

        world = job_world()
        try:
            with world.in_step("the work"):
                while 1 / (1 - world.rank) and not os.path.exists("given up"):
                    time.sleep(0.05)
        except pf.Error as error:
            print(str(error).splitlines()[-1])
            open("given up", "w").close()
        world.meet("what comes next")
    """
    said = run_script(source, tmp_path, 2, timeout=40).stdout
    assert said.count("ZeroDivisionError") == 2
