"""A killed job leaves no file in /dev/shm, and a file that another job has left does no harm."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from support.ranks import BIN, OPEN_MPI, launcher, run_command, run_script

pytestmark = pytest.mark.skipif(
    bool(OPEN_MPI) or sys.platform != "linux", reason="about MPICH on Linux"
)

OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]
# As in a container, two jobs that start alike then get the same process ids.
OWN_IDS = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]

FILES = r"/dev/shm/mpich_shm_\w+"
DECK = """
import pyf3d as pf
pf.Simulation(
    grid=pf.Grid(size=(8, 8, 8), zones=(4, 4, 4)),
    plasma=pf.Plasma(ne=0.1, Te=2, Ti=1, ions={"H": 1}),
    beams=[pf.Beam(wavelength=0.351, intensity=1e14)],
).comm
print(*(line for line in open("/proc/self/maps") if "/dev/shm" in line), flush=True)
"""
NOTEBOOK = """
import pyf3d as pf
with pf.Cluster(2) as cluster:
    print(*cluster.apply(lambda: open("/proc/self/maps").read()))
"""
# The first launch shows the names of the job's files. Files that are too short then take those
# names. MPICH fails on such a file every time, and on a killed job's real file only most times.
TWICE = f"""
import json, re, subprocess, sys
_, mode, *command = sys.argv
subprocess.run(["mount", "-t", "tmpfs", "none", "/dev/shm"], check=True)
first = subprocess.run(command, capture_output=True, text=True, timeout=40, check=True)
for name in re.findall({FILES!r}, first.stdout):
    with open(name, "w") as file:
        file.write("from a killed job")
subprocess.run(["mount", "--bind", "-o", mode, "/dev/shm", "/dev/shm"], check=True)
second = subprocess.run(command, capture_output=True, text=True, timeout=40)
print(json.dumps([first.stdout, second.returncode, second.stdout, second.stderr]))
"""


def files_in(text):
    return set(re.findall(FILES, text))


def launch_over_leftovers(source, command, folder, nodes=1, mode="rw"):
    """The files that were left for the job, and its exit status, output and errors."""
    if not shutil.which("unshare") or subprocess.call([*OWN_MOUNTS, *OWN_IDS, "true"]):
        pytest.skip("needs namespaces for mounts and process ids")
    (folder / "deck.py").write_text(source)
    whole = [*OWN_MOUNTS, sys.executable, "-c", TWICE, mode, *OWN_IDS, *command]
    result = run_command(whole, folder, env={"MPIR_CVAR_NUM_CLIQUES": str(nodes)})
    assert result.returncode == 0, result.stderr
    before, *outcome = json.loads(result.stdout)
    assert len(files_in(before)) == nodes
    return files_in(before), *outcome


@pytest.mark.parametrize(
    ("source", "command", "nodes"),
    [
        pytest.param(DECK, [BIN / "pyf3d", "run", "deck.py", "-n", 2], 1, id="pyf3d run"),
        pytest.param(DECK, [*launcher(3), sys.executable, "deck.py"], 2, id="gforker"),
        pytest.param(
            NOTEBOOK, [sys.executable, "deck.py"], 1, id="cluster", marks=pytest.mark.slow
        ),
    ],
)
def test_a_job_starts_though_a_killed_one_had_its_process_id(tmp_path, source, command, nodes):
    left, status, out, err = launch_over_leftovers(source, command, tmp_path, nodes)
    assert status == 0, err
    assert files_in(out) == left


def test_a_leftover_that_cannot_be_removed_is_named(tmp_path):
    command = [BIN / "pyf3d", "run", "deck.py", "-n", 2]
    left, status, _, err = launch_over_leftovers(DECK, command, tmp_path, mode="ro")
    assert status == 1
    assert f"another job has left {left.pop()}, and it cannot be removed" in err


@pytest.mark.parametrize(
    ("opening", "ranks"),
    [(DECK, None), ("import pyf3d", 2), ("from mpi4py import MPI\nimport pyf3d", 2)],
    ids=["one rank", "pyf3d first", "mpi4py first"],
)
def test_a_job_that_is_killed_before_any_work_leaves_no_file(tmp_path, opening, ranks):
    kill = """
import os, shutil
shutil.copy("/proc/self/maps", f"maps {os.getpid()}")
os.kill(os.getpid(), 9)
"""
    run_script(opening + kill, tmp_path, ranks, check=False)
    mapped = files_in("".join(path.read_text() for path in tmp_path.glob("maps *")))
    assert mapped and not any(map(os.path.exists, mapped))
