"""Decks of features drawn at random, each run straight and again with all that must not alter it.

    python tests/combinations.py [--seeds 0 50] [--ranks 8] [--everything]

Each deck runs straight on one rank. A job of real ranks then runs it again while it is watched and
its slabs move, until a rank gets SIGKILL. It resumes on fewer slabs with other threads, and must
end the same in every bit. If the job splits planes, that is against an unbroken run on its layout,
which must agree with the straight one to rounding.
"""

import argparse
import contextlib
import itertools
import json
import math
import os
import re
import select
import signal
import sys
import tempfile
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
from random_decks import STEPS, Dice, draw_problem, run, seeds_with_everything
from support.live import wait_for
from support.outcomes import differing, outcome
from support.ranks import OPEN_MPI, environment, launcher, run_command
from support.warm_jobs import Server

import pyf3d as pf

ROUNDING = 1e-3  # between layouts that split planes differently, of a field's change since t = 0
LAYOUTS = {
    1: [(1, 1, 1)],
    2: [(1, 1, 2), (1, 1, 2), (2, 1, 1), (1, 2, 1)],
    3: [(1, 1, 3), (1, 1, 3), (3, 1, 1), (1, 3, 1)],
    4: [(1, 1, 4), (2, 2, 1), (2, 1, 2), (1, 2, 2), (4, 1, 1)],
    8: [(2, 2, 2)],
}
PATIENCE = 400  # s for a job
IMPORTS = ["pyf3d.lpi.solver", "pyf3d.lpi.simulation", "pyf3d.driver.loop", "xarray", "pytest"]
JOB = f"""
import os, sys
sys.path.append({str(Path(__file__).parent)!r})
import combinations
combinations.take_legs(os.environ["LEGS"])
"""


def cut_step(seed):
    return Dice(-seed - 1).randint(8, STEPS - 8)


def draw_layout(seed, ranks):
    """An axis with one zone leaves its ranks to x or, in 1D, goes without."""
    zones = draw_problem(Dice(seed))["grid"].zones
    along_x, along_y, slabs = Dice(seed + 0.25).choice(LAYOUTS[ranks])
    if zones[0] == 1:
        return 1, 1, slabs
    return (along_x * along_y, 1, slabs) if zones[1] == 1 else (along_x, along_y, slabs)


def unbroken(seed, layout):
    run(seed, "unbroken", ranks=layout)


def killed(seed, layout):
    dice, cut = Dice(seed + 0.5), cut_step(seed)
    storage = dice.one({}, {"strategy": "n-to-1"}, {"cache": "cache", "flush_every": 1})
    victim, last = dice.randrange(math.prod(layout)), cut + dice.randint(1, 7)

    def watch(sim):
        sim.gather(dice.choice(sorted(sim.state)))
        if dice.random() < 0.1:
            sim.gain_spectrum("sbs", 0.352)

    def kill(sim):
        if sim.rank == victim:
            os.write(1, f"Killing rank {victim}.\n".encode())
            os.kill(os.getpid(), signal.SIGKILL)

    more = [
        pf.Callback(watch, pf.Steps(3)),
        pf.Checkpoint(every=pf.Steps(cut), **storage),
        pf.Callback(kill, pf.Steps(last)),
    ]
    run(seed, "cut", more, ranks=layout)


def resumed(seed, layout):
    run(seed, "cut", ranks=layout, threads=2)


def keep_the_slabs_moving():
    """Costs are measured as ever, but the answer is made up, so that nothing hangs on a timing."""
    from pyf3d.driver.job import balancing
    from pyf3d.lpi.plan import balance

    turns = itertools.cycle([None, 1, *[None] * 6, -1, *[None] * 6])

    def better_shares(light, *more):
        return (turn := next(turns)) and np.geomspace(1, 50, len(light))[::turn].tolist()

    balance.better_shares = better_shares
    balance.ENOUGH = balancing.FIRST = balancing.PAYBACK = 0


@contextlib.contextmanager
def for_small_runs():
    """No warnings or pictures, and threads however few the zones."""
    with (
        warnings.catch_warnings(action="ignore", category=pf.ModelWarning),
        mock.patch("pyf3d.driver.output.Output.draw"),
        mock.patch("pyf3d.lpi.plan.planner.THREADED_ZONES", 0),
    ):
        yield


def take_legs(text):
    """On each rank of a job."""
    legs, seed, layout = json.loads(text)
    keep_the_slabs_moving()
    with for_small_runs():
        for leg in legs:
            globals()[leg](seed, tuple(layout))


def job(server, legs, seed, layout):
    """Returns its exit status and what it printed. MPICH's ranks are forked, to spare imports."""
    ranks, variables = math.prod(layout), {"LEGS": json.dumps([legs, seed, layout])}
    if OPEN_MPI:
        command = [*launcher(ranks), sys.executable, "deck.py"]
        result = run_command(command, ".", PATIENCE, variables)
        return result.returncode, result.stdout + result.stderr
    pipe, held = os.pipe()  # it closes when the job's last process has gone
    with open(f"{seed}/{legs[-1]}.log", "w+") as log:
        group = server.start(ranks, Path.cwd(), variables, log.fileno(), held)
        os.close(held)
        if not select.select([pipe], [], [], PATIENCE)[0]:
            os.killpg(group, signal.SIGKILL)
        os.close(pipe)
        status = server.wait()
        log.seek(0)
        return status, log.read()


def results(seed, leg):
    return outcome(f"{seed}/{leg}") | dict(np.load(f"{seed}/{leg}.npz"))


def beyond_rounding(seed):
    """The fields of the unbroken run that differ from the straight run's, and by what share.

    A dark polarisation or envelope holds the rounding of the bright ones that it is coupled to.
    """

    def kind(name):
        return re.sub(r"_of_laser|\d+|_[xy]$", "", name)

    start = np.load(f"{seed}-start.npz")
    ends, found = np.load(f"{seed}/straight.npz"), np.load(f"{seed}/unbroken.npz")
    sizes = {name: np.linalg.norm(ends[name].astype(complex)) for name in start}
    for name, size in sizes.items():
        end = ends[name].astype(complex)
        error, change = np.linalg.norm(found[name] - end), np.linalg.norm(end - start[name])
        others = [sizes[other] for other in sizes if other != name and kind(other) == kind(name)]
        floor = np.finfo(np.float32).eps * (size + math.sqrt(STEPS) * max(others, default=0))
        if not error <= ROUNDING * change + floor:
            yield name, error / change


def faults(seed):
    """What differs from the straight run, in words."""
    expected, cut = results(seed, "straight"), pf.open_run(f"{seed}/cut")
    found = [f"{name} is not finite" for name, v in expected.items() if not np.isfinite(v).all()]
    warned = any("planes_per_step" in warning["message"] for warning in cut.warnings)
    if (error := abs(expected["history energy_error"]).max()) > 1e-3 and not warned:
        found.append(f"energy is out by {error:.2g}, with no warning of the step")
    if cut.launches[-1]["first_step"] != cut_step(seed):
        found.append("it did not resume from its checkpoint")
    if Path(f"{seed}/unbroken").exists():
        found += [f"{name} by {by:.2g} on split planes" for name, by in beyond_rounding(seed)]
        expected = results(seed, "unbroken")
    if names := differing(results(seed, "cut"), expected):
        found.append(f"{len(names)} arrays differ after the kill, such as {names[0]:.60}")
    return found


def trial(server, seed, ranks):
    """Returns the faults that it finds."""
    run(seed, "straight")
    layout = draw_layout(seed, ranks)
    slab = (*layout[:2], 1)
    _, said = job(server, ["killed"] if slab == (1, 1, 1) else ["unbroken", "killed"], seed, layout)
    if "Killing rank" not in said:
        return [f"it failed on {layout}: {said[-1000:]}"]
    wait_for(lambda: pf.open_run(f"{seed}/cut").status == "died")
    if slab == (1, 1, 1):
        resumed(seed, slab)
    else:
        status, said = job(server, ["resumed"], seed, slab)
        if status:
            return [f"it did not resume on {slab}: {said[-1000:]}"]
    return faults(seed)


def campaign(folder, seeds, ranks=1):
    """Yields the faults that it finds."""
    (folder / "deck.py").write_text(JOB)
    server = Server(IMPORTS, environment())
    with contextlib.closing(server), contextlib.chdir(folder), for_small_runs():
        for seed in seeds:
            try:
                found = trial(server, seed, ranks)
            except pf.Error as error:
                found = [f"{type(error).__name__}: {error}"]
            yield from (f"seed {seed}: {fault}" for fault in found)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, nargs=2, default=(0, 50), metavar=("FIRST", "STOP"))
    parser.add_argument("--ranks", type=int, default=1, choices=LAYOUTS)
    parser.add_argument(
        "--everything",
        action="store_true",
        help="only the 3D decks with crossing beams, trapping, flow and a long step",
    )
    given = parser.parse_args()
    seeds = range(*given.seeds)
    if given.everything:
        seeds = list(itertools.takewhile(seeds.__contains__, seeds_with_everything(seeds.start)))
    folder, count = Path(tempfile.mkdtemp(prefix="combinations-")), 0
    for fault in campaign(folder, seeds, given.ranks):
        print(fault, file=sys.stderr)
        count += 1
    print(f"{count} faults in {len(seeds)} decks. The runs are in {folder}.", file=sys.stderr)
    sys.exit(bool(count))


if __name__ == "__main__":
    main()
