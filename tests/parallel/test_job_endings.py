"""A job of several ranks ends whole, promptly, and says why once."""

import textwrap

import pytest
from support.ranks import BIN, run_command, run_script

slow = pytest.mark.slow

OPENING = """\
import sys, time
import pyf3d as pf
from mpi4py import MPI
from pyf3d.errors import InputError
comm = MPI.COMM_WORLD
rank = comm.rank
def world():
    from pyf3d.parallel.world import job_world
    return job_world()
"""


def run(how, body, folder, ranks=2, env=None):
    """Nothing here should take long, so a job that has not ended in 40 s has hung."""
    source = OPENING + textwrap.dedent(body)
    if how == "mpirun":
        return run_script(source, folder, ranks, check=False, timeout=40, env=env)
    (folder / "deck.py").write_text(source)
    return run_command([BIN / "pyf3d", "run", "deck.py", "-n", ranks], folder, 40, env)


@pytest.mark.parametrize(
    ("how", "failure", "words", "status"),
    [
        ("mpirun", "1 / 0", "ZeroDivisionError", 1),
        pytest.param("pyf3d", "raise SystemExit(7)", "sys.exit(7)", 7, marks=slow),
        pytest.param("pyf3d", "1 / 0", "ZeroDivisionError", 1, marks=slow),
        pytest.param("mpirun", "sys.exit(3)", "sys.exit(3)", 3, marks=slow),
        pytest.param("mpirun", "exit('no target')", "no target", 1, marks=slow),
        pytest.param("mpirun", "raise InputError('too hot')", "too hot", 1, marks=slow),
    ],
)
def test_a_failure_on_one_rank_ends_ranks_that_are_busy(tmp_path, how, failure, words, status):
    result = run(how, f"if rank == 1:\n    {failure}\ntime.sleep(100)", tmp_path)
    assert result.returncode == status
    assert words in result.stderr
    assert "rank 1 of 2" in result.stderr
    assert "line 11" in result.stderr


@pytest.mark.parametrize(
    ("how", "first", "second", "words"),
    [
        ("mpirun", "sys.exit(0)", "comm.Barrier()", ["sys.exit(0) at deck.py, line 12", "Barrier"]),
        *(
            pytest.param(*case, marks=slow)
            for case in [
                ("pyf3d", "world().meet('sim.gather')", "pass", ["sim.gather", "end of the deck"]),
                ("mpirun", "pass", "world().meet('sim.run')", ["sim.run", "end of the deck"]),
                ("pyf3d", "sys.exit()", "world().meet('sim.run')", ["sys.exit(0)", "sim.run"]),
                ("mpirun", "raise SystemExit", "comm.bcast(1)", ["SystemExit", "bcast"]),
                ("mpirun", "sys.exit(0)", "comm.allreduce(1)", ["allreduce"]),
                ("mpirun", "world().meet('sim.gather')", "world().maximum(1)", ["middle"]),
                ("mpirun", "world().meet('sim.gather')", "world().on_root(int)", ["middle"]),
                ("pyf3d", "pf.include('deck.py')", "comm.barrier()", ["pf.include", "barrier"]),
            ]
        ),
    ],
)
def test_ranks_that_wait_in_vain_are_named(tmp_path, how, first, second, words):
    body = f"world()\nif rank == 0:\n    {first}\nelse:\n    {second}"
    result = run(how, body, tmp_path, ranks=3)
    assert result.returncode != 0
    assert result.stderr.count("Only some of the ranks") == 1
    for word in ["rank 0: ", "ranks 1-2: ", *words]:
        assert word in result.stderr


def test_different_calls_are_an_error_on_every_rank(tmp_path):
    body = """
        if rank == 1:
            world().meet("sim.gather('ne')")
        world().meet("sim.run")
    """
    result = run("mpirun", body, tmp_path, ranks=3)
    assert result.returncode == 1
    assert result.stderr.count("rank 1: called sim.gather('ne') at deck.py, line 12") == 1
    assert result.stderr.count("ranks 0, 2: called sim.run at deck.py, line 13") == 1


@pytest.mark.parametrize(("how", "ranks"), [("mpirun", None), ("mpirun", 3), ("pyf3d", 2)])
def test_an_error_on_every_rank_is_told_once_without_a_traceback(tmp_path, how, ranks):
    result = run(how, "pf.Simulaton", tmp_path, ranks)
    assert result.returncode == 1
    assert result.stderr.splitlines() == [
        "UnknownAttributeError: pyf3d has no 'Simulaton'. Did you mean 'Simulation'?",
        f"  in {tmp_path / 'deck.py'}, line 10: pf.Simulaton",
    ]


def test_a_warning_is_a_plain_line(tmp_path):
    result = run("mpirun", "world().warn('Zones are coarse.')", tmp_path)
    assert (result.returncode, result.stderr) == (0, "Warning: Zones are coarse.\n")


@slow
@pytest.mark.parametrize("how", [pytest.param("mpirun", marks=pytest.mark.thorough), "pyf3d"])
def test_ranks_may_end_at_different_times(tmp_path, how):
    """One has left, two exchange messages without a pause, and then rank 0 works on alone."""
    body = """
        try:
            sys.exit(5)
        except SystemExit:
            pass
        pair = comm.Split(rank // 2)
        if rank == 2:
            sys.exit(0)
        start = time.monotonic()
        while pair.allreduce(time.monotonic() < start + 7):
            pass
        if rank == 0:
            time.sleep(5)
            print("plotted")
    """
    result = run(how, body, tmp_path, ranks=3)
    assert (result.returncode, result.stdout, result.stderr) == (0, "plotted\n", "")


@slow
def test_a_long_wait_at_a_meeting_leaves_the_processor_free(tmp_path):
    body = """
        world()
        before = time.process_time()
        time.sleep(6 * (rank == 0))
        world().meet("sim.run")
        assert time.process_time() - before < 1
    """
    result = run("mpirun", body, tmp_path)
    assert result.returncode == 0, result.stderr


@slow
def test_a_lone_call_is_named_without_threads_too(tmp_path):
    body = "if rank == 0:\n    world().meet('sim.gather')"
    result = run("mpirun", body, tmp_path, env={"MPI4PY_RC_THREAD_LEVEL": "funneled"})
    assert result.returncode != 0
    assert "rank 0: called sim.gather" in result.stderr


def test_a_deck_may_start_children_and_finalize_mpi(tmp_path):
    body = """
        import subprocess
        child = "from pyf3d.parallel.world import job_world; print(job_world().size)"
        if rank == 1:
            subprocess.run([sys.executable, "-c", child], check=True)
        MPI.Finalize()
        import colorsys
    """
    result = run("mpirun", body, tmp_path)
    assert (result.returncode, result.stdout, result.stderr) == (0, "1\n", "")


def test_one_rank_alone_may_import_pyf3d(tmp_path):
    source = """
        from mpi4py import MPI
        if MPI.COMM_WORLD.rank == 0:
            import pyf3d
        MPI.COMM_WORLD.Barrier()
    """
    assert run_script(source, tmp_path, 2, timeout=40).stderr == ""


def test_a_notebook_gets_no_hooks_and_no_settings(tmp_path):
    source = """
        import builtins, sys
        builtins.__IPYTHON__ = True
        before = sys.excepthook, sys.exit
        import pyf3d as pf
        assert before == (sys.excepthook, sys.exit)
        assert pf.parameters(a=1).a == 1
        assert not {"numpy", "mpi4py"} & set(sys.modules)
    """
    run_script(source, tmp_path, 2, args=["--set", "a=2"])


SIMULATION = """
sim = pf.Simulation(
    pf.Grid(size=(100, 100, 140), zones=(1, 1, 70)),
    pf.Plasma(ne=0.1, Te=2.0, Ti=1.0, ions={"H": 1}),
    [pf.Beam(wavelength=0.351, intensity=1e14)],
    directory="run",
)
def on_rank_1(action):
    sim.add(pf.Callback(lambda sim: sim.rank == 1 and sim.time and action(), pf.Steps(2)))
    sim.step(5)
"""


@pytest.mark.parametrize(
    ("how", "body", "words"),
    [
        ("mpirun", "on_rank_1(lambda: sys.exit(0))", "rank 1"),
        *(
            pytest.param(*case, marks=slow)
            for case in [
                ("pyf3d", "on_rank_1(lambda: sys.exit(0))", "rank 1"),
                ("pyf3d", "on_rank_1(lambda: 1 / 0)", "ZeroDivisionError"),
                ("mpirun", "on_rank_1(lambda: sys.exit('too hot'))", "too hot"),
                ("mpirun", "on_rank_1(lambda: sim.gather('ne'))", "rank 1: called sim.gather"),
                ("mpirun", "sim.step(1)\nif rank == 0: sim.gather('ne')", "0: called sim.gather"),
                ("pyf3d", "if rank == 0: sim.step(1)", "rank 1: reached the end of the deck"),
                (
                    "mpirun",
                    "sim.step(1)\nif rank == 0: sim.gather('ne')\nsim.comm.Barrier()",
                    "rank 1: waiting in MPI's Barrier",
                ),
            ]
        ),
    ],
)
def test_one_rank_going_its_own_way_ends_a_simulation(tmp_path, how, body, words):
    result = run(how, SIMULATION + body, tmp_path)
    assert result.returncode != 0
    assert words in result.stderr
