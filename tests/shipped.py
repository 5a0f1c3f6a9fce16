"""Runs a shipped script as `pyf3d run` does, and can kill it part of the way through.

    python shipped.py SCRIPT LEG [SETTING ...]

The script is not edited. Each simulation in it is given a directory if it has none, and resumes
even if it asks for a fresh start. LEG is "straight"; "N:STEP", to write a checkpoint at that step
of the N-th simulation and be killed three steps later; or "again". Only the first draws pictures.
"""

import builtins
import json
import multiprocessing
import os
import signal
import sys
from pathlib import Path

import numpy as np

MOST_WORK = 2e8  # zone-steps of one script
SMALL = {
    "decks/crossing_beams.py": "beams=3 spot=12 length=50 until=3 shifts=1 intensity=3e15",
    "decks/filamentation.py": "depth=0",
    "decks/first_run.py": "until=2",
    "decks/hohlraum_beam.py": "across=8 until=11",
    "decks/probe_gain.py": "points=3 widest=2.39 dwell=20",
    "decks/rayleigh_taylor_multimode.py": "zones=24 until=1.6",
    "decks/rayleigh_taylor_single_mode.py": "zones=32 until=2.5",
    "decks/smoothing.py": "width=22.4 points=3 until=16",
    "decks/speckled_beam.py": "across=16 width=22 along=128 until=2",
    "decks/srs_bursts.py": "width=16 until=16",
    "decks/srs_inflation.py": "width=32 points=3 until=6",
}
# Loading these takes longer than most of the runs, so the processes are forked from one that has.
LIBRARIES = ["h5py", "xarray", "pint", "scipy.fft", "scipy.special", "scipy.interpolate"]
LIBRARIES += ["scipy.optimize", "matplotlib.figure", "matplotlib.backends.backend_agg"]


def run(script, leg, *settings):
    import pyf3d as pf
    from pyf3d import cli
    from pyf3d.driver.output import Output
    from pyf3d.driver.simulation import Driver

    sims, made, plain_print, work = [], Driver.__init__, print, []

    def count(sim):
        work.append(16 * sim._solver.zones)
        assert sum(work) < MOST_WORK, "too large for CI: see SMALL in tests/shipped.py"

    def make(sim, problem, directory=None, restart=None, **options):
        made(sim, problem, directory=directory or f"runs/unnamed{len(sims)}", **options)
        sim.add(pf.Callback(count, pf.Steps(16)))
        which, _, step = leg.partition(":")
        if which == str(len(sims)):
            sim.add(pf.Checkpoint(every=pf.Steps(int(step))))
            sim.add(pf.Callback(die, pf.Steps(int(step) + 3)))
        sims.append(sim)

    def die(sim):
        os.kill(os.getpid(), signal.SIGKILL)

    def keep_and_print(*words, **options):
        if sys._getframe(1).f_code.co_filename == script:
            with open("printed.txt", "a") as file:
                plain_print(*words, **options, file=file)
        plain_print(*words, **options)

    Driver.__init__, builtins.print = make, keep_and_print
    if leg != "straight":
        Output.draw = lambda *_: None
    status = cli.main(["run", script, *(f"--set={setting}" for setting in settings)])
    if status:
        sys.exit(status)
    fields = {}
    for number, sim in enumerate(sims):
        sim.close()
        fields |= {f"{number} {name}": sim.gather(name) for name in sim._solver.registry.derived}
    if not sims or sims[0].rank == 0:
        np.savez("fields.npz", **fields)
        directories = [os.path.relpath(sim._options.directory) for sim in sims]
        Path("runs.json").write_text(json.dumps(directories))


def run_in(folder, *words):
    os.chdir(folder)
    for number, name in ((1, "out.txt"), (2, "err.txt")):
        os.dup2(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), number)
    sys.argv[:] = [__file__]
    run(*words)


def launch(folder, *words, timeout=150):
    """In a process of its own. Returns its exit status, its output and its errors."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(LIBRARIES)
    process = context.Process(target=run_in, args=(folder, *map(str, words)))
    process.start()
    try:
        process.join(timeout)
        status = process.exitcode
    finally:
        process.kill()
    return status, (folder / "out.txt").read_text(), (folder / "err.txt").read_text()


if __name__ == "__main__":
    run(*sys.argv[1:])
