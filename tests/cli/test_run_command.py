"""`pyf3d run`: its arguments, its launcher and its signals."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from support.ranks import BIN, OPEN_MPI, environment, launcher, ranks_own, run_command

PYF3D = BIN / "pyf3d"
REPORTER = """
import os, sys
import psutil
import pyf3d as pf
from mpi4py import MPI
from pyf3d.driver.deck.launch_options import launch_options
p = pf.parameters(intensity=5e14)
assert __name__ == "__main__" and sys.modules["__main__"].p is p
assert sys.path[0] == os.path.dirname(__file__)
assert not [each for each in psutil.Process().net_connections() if each.status == "LISTEN"]
print(MPI.COMM_WORLD.size, p.intensity, launch_options().fresh, os.environ["OMP_NUM_THREADS"])
"""


@pytest.mark.parametrize(
    ("before", "after", "ranks"),
    [
        ([sys.executable, "-m", "pyf3d"], [], 1),
        ([PYF3D], ["-n", 3], 3),
        ([*launcher(2), PYF3D], [], 2),
    ],
)
def test_options_reach_every_rank_and_none_opens_a_port(tmp_path, before, after, ranks):
    (tmp_path / "my decks").mkdir()
    (tmp_path / "my decks/deck.py").write_text("\ufeff" + REPORTER, newline="\r\n")
    options = ["--set", "intensity=1e15", "--fresh", "--threads", 2]
    result = run_command([*before, "run", "my decks/deck.py", *options, *after], tmp_path)
    assert result.returncode == 0, result.stderr
    assert result.stdout.splitlines() == [f"{ranks} 1000000000000000.0 True 2"] * ranks


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("rn deck.py", "Did you mean 'run'?"),
        ("deck.py", "pyf3d run deck.py"),
        ("run deck.py --frsh", "Did you mean '--fresh'?"),
        ("run deck.py -n 0", "from 1 to"),
        ("run dek.py -n 2", "Did you mean 'deck.py'?"),
        ("run .", "is a directory"),
        ("run deck.py --set intensity", "name=value"),
        ("run deck.py --set intensity=1", "the deck has no parameters"),
    ],
)
def test_a_bad_command_line_is_refused_once(tmp_path, words, message):
    (tmp_path / "deck.py").touch()
    result = run_command([PYF3D, *words.split()], tmp_path)
    assert result.returncode != 0
    assert len(result.stderr.splitlines()) == 1
    assert message in result.stderr


@pytest.mark.parametrize("command", [[PYF3D, "run", "-n", 2], [*launcher(2), sys.executable]])
def test_a_deck_may_print_any_character(tmp_path, command):
    deck = 'import sys, time, pyf3d\nprint("5 µm")\nprint("é", file=sys.stderr)\ntime.sleep(0.2)\n'
    (tmp_path / "deck.py").write_text(deck + 'print("done")', encoding="utf-8")
    result = run_command([*command, "deck.py"], tmp_path)
    assert (result.returncode, result.stdout.count("done")) == (0, 2)
    assert result.stdout.count("5 µm" if OPEN_MPI else "5 \\xb5m") == 2


def test_a_syntax_error_shows_the_deck_and_nothing_else(tmp_path):
    (tmp_path / "deck.py").write_text("a = 1\nb = (\n")
    result = run_command([PYF3D, "run", "deck.py"], tmp_path)
    assert result.returncode == 1
    assert result.stderr.startswith(f'  File "{tmp_path}/deck.py", line 2')


@pytest.mark.parametrize(
    ("command", "env", "message"),
    [
        ([PYF3D, "run", "deck.py"], {"OMPI_COMM_WORLD_SIZE": "4"}, "another MPI"),
        (
            [sys.executable, "deck.py"],
            {"PMIX_RANK": "0", "OMPI_COMM_WORLD_SIZE": "2"},
            "another MPI",
        ),
        ([sys.executable, "deck.py"], {"SLURM_STEP_NUM_TASKS": "4"}, "another MPI"),
        ([PYF3D, "run", "deck.py", "-n", 2], {"MPI4PY_LIBMPI": "/absent.so"}, "install mpich"),
        ([sys.executable, "deck.py"], {"MPI4PY_LIBMPI": "/absent.so"}, "install mpich"),
        ([*launcher(2), PYF3D, "run", "deck.py", "-n", 3], {}, "leave -n out"),
    ],
)
def test_a_wrong_or_missing_mpi_is_explained(tmp_path, command, env, message):
    (tmp_path / "deck.py").write_text("import pyf3d as pf\npf.read_file('deck.py')\nprint('ran')")
    result = run_command(command, tmp_path, env=env)
    assert result.returncode != 0
    assert result.stderr.count(message) == 1
    assert "Traceback" not in result.stderr
    assert result.stdout == ""


SLEEPER = """
import os, signal, time
import pyf3d
signal.signal(signal.SIGUSR1, lambda *_: os.write(1, b"usr1\\n"))
print(os.getpid())
for _ in range(1000):  # Python leaves a signal that comes just before a sleep until its end
    time.sleep(0.1)
"""


def is_alive(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


@contextmanager
def sleeping_job(command, folder):
    """The job's first process. On leaving the block, its two ranks must be gone within 10 s."""
    (folder / "deck.py").write_text(SLEEPER)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL}
    job = subprocess.Popen(command, cwd=folder, env=environment(), text=True, **pipes)
    ranks = []
    try:
        ranks += [int(job.stdout.readline()) for _ in range(2)]
        yield job
        deadline = time.monotonic() + 10
        while any(map(is_alive, ranks)) and time.monotonic() < deadline:
            time.sleep(0.05)
        assert not any(map(is_alive, ranks))
    finally:
        job.kill()
        for pid in filter(is_alive, ranks):
            os.kill(pid, signal.SIGKILL)
        job.communicate()


LOCAL = [PYF3D, "run", "deck.py", "-n", "2"]


@pytest.mark.parametrize(
    ("ending", "said"),
    [
        (signal.SIGINT, "Interrupted.\n"),
        pytest.param(signal.SIGTERM, None, marks=pytest.mark.slow),
    ],
)
def test_signals_reach_each_rank_once(tmp_path, ending, said):
    with sleeping_job(LOCAL, tmp_path) as job:
        job.send_signal(signal.SIGUSR1)
        assert [job.stdout.readline() for _ in range(2)] == ["usr1\n"] * 2
        job.send_signal(ending)
        out, err = job.communicate(timeout=30)
        assert (job.returncode, out) == (128 + ending, "")
        assert said in (None, ranks_own(err))


def test_a_signal_that_wakes_another_thread_of_the_launcher_is_passed_on(tmp_path):
    with sleeping_job(LOCAL, tmp_path) as job:
        threads = {int(name) for name in os.listdir(f"/proc/{job.pid}/task")}
        os.kill(max(threads - {job.pid}), signal.SIGTERM)  # Linux gives it to that thread
        assert job.wait(timeout=20) == 128 + signal.SIGTERM


@pytest.mark.parametrize("command", [LOCAL, [*launcher(2), sys.executable, "deck.py"]])
def test_ranks_die_with_their_launcher(tmp_path, command):
    with sleeping_job(command, tmp_path) as job:
        job.kill()


@pytest.mark.slow
@pytest.mark.parametrize("death", ["os.kill(os.getpid(), 9)", "os._exit(0)", "os._exit(4)"])
def test_a_rank_that_dies_without_a_word_ends_the_job(tmp_path, death):
    deck = f"import os\nfrom mpi4py import MPI\nif MPI.COMM_WORLD.rank: {death}\n"
    (tmp_path / "deck.py").write_text(deck + "MPI.COMM_WORLD.Barrier()")
    assert run_command(LOCAL, tmp_path, timeout=30).returncode != 0


def test_the_list_of_commands_loads_none_of_them():
    """So it is quick, whatever they import."""
    script = "import sys; from pyf3d.cli import main; main([]); print(*sys.modules)"
    text = subprocess.check_output([sys.executable, "-c", script], env=environment(), text=True)
    assert "io-tune" in text
    assert not {"numpy", "msgspec", "pyf3d.cli.commands"} & set(text.split())
