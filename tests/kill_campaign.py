"""Kills runs with SIGKILL at seeded random moments, and compares their ends with an unbroken run's.

    python tests/kill_campaign.py [--kills 200] [--seed 0] [--jobs 1]

The product has no hooks for this. The deck wraps some of its functions, and reports on a pipe as
each rank enters and leaves them. A kill is aimed a random time into one; the last reports of the
rank that it hits say where it really landed. Between launches a node may lose its cache, and the
number of ranks may change.

The deck has all the laser package's physics. To save time, most jobs are forked from a process that
has made the imports (support/warm_jobs.py), and every hundredth is started by MPICH's own launcher.
"""

import argparse
import contextlib
import json
import os
import random
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from support.outcomes import differing, outcome
from support.ranks import NO_PICTURE, environment, launcher, run_script
from support.warm_jobs import Server

SIMULATION = """
import json, os, sys, time
import numpy as np
import pyf3d as pf

sim = pf.Simulation(
    grid=pf.Grid(size=(6, 4, 48), zones=(6, 2, 6)),
    plasma=pf.Plasma(ne=0.1, Te=2.0, Ti=1.0, ions={"C": 1, "H": 1}),
    beams=[
        pf.Beam(0.351, 1.5e15, profile=pf.PhasePlate(8), angle=(angle, 0), detuning=detuning)
        for angle, detuning in ((-15, 0), (15, -2))
    ],
    physics=[
        pf.Absorption(),
        pf.CBET(trapping=True),
        pf.SBS(trapping=True),
        pf.SRS(trapping=True),
        pf.Hydro("energy"),
        pf.HeatConduction("nonlocal"),
    ],
    planes_per_step=1,
    directory="run",
)
"""
DIAGNOSTICS = """
def report(words):
    os.write(pipe, f"{sim.rank} {time.monotonic()} {words}\\n".encode())

def watch(owner, name, phase):
    plain = getattr(owner, name)
    def watched(*args, **kwargs):
        report(f"enter {phase}")
        result = plain(*args, **kwargs)
        report(f"leave {phase}")
        return result
    setattr(owner, name, watched)

sim.add(pf.Snapshot(["laser1", "sbs_intensity", "Te"], every=pf.Steps(3), name="whole"))
sim.add(pf.Snapshot("srs_intensity", every=pf.Steps(11), average=True, name="mean"))
sim.add(pf.PlaneDump("sbs1_entrance", segment=16, name="face"))
if len(sys.argv) > 1:
    from pyf3d.driver.output import Output
    from pyf3d.io.checkpoints import catalogue, flush, inspection, store
    from pyf3d.io.dumps.series import Series
    from pyf3d.lpi.solver import LightSolver
    from pyf3d.plasma.flow.solver import Flow

    sim.add(pf.Checkpoint(every=pf.Steps(2), **json.loads(os.environ["STORAGE"])))
    pipe = os.dup2(int(sys.argv[1]), 200)  # a run records what the functions of its solver name
    report(f"pid {os.getpid()}")
    watch(LightSolver, "advance", "step")
    watch(Flow, "advance", "flow")
    watch(Series, "write", "dump")
    watch(store.Store, "write", "write")
    watch(catalogue.Catalogue, "commit_cached", "commit")
    watch(catalogue.Catalogue, "commit_durable", "commit")
    watch(flush.Flush, "_work", "flush")
    watch(inspection.Copy, "rebuild", "rebuild")
    watch(Output, "begin", "resume")
sim.step(20)
sim.set({"beams[0].intensity": 2e15})
sim.step(60)
fields = {name: sim.gather(name) for name in sim.state}
sim.close()
if sim.rank == 0:
    np.savez("fields.npz", **{name: field.values for name, field in fields.items()})
    json.dump(list(sys.modules), open("modules.json", "w"))
"""
DECK = NO_PICTURE + SIMULATION + DIAGNOSTICS
# Innermost first, each with its share of the aims.
PHASES = {
    "rebuild": 1,
    "commit": 2,
    "flush": 2,
    "write": 4,
    "dump": 4,
    "flow": 1,
    "step": 4,
    "resume": 2,
}
STORAGE = [
    '{"cache": "cache", "protection": "xor", "flush_every": 2}',
    '{"cache": "cache", "protection": "partner", "flush_every": 3, "writers": 1, "keep": 1}',
    '{"cache": "cache", "protection": "xor", "flush_every": 1}',
    '{"strategy": "n-to-n", "writers": 2}',
    '{"cache": "cache", "protection": "xor", "flush_every": 4}',
    '{"strategy": "n-to-1", "keep": 1}',
]
NODES = 3
RANKS = [1, 1, 2, 2, NODES]  # once there is a durable checkpoint
COLD_EVERY = 100
PATIENCE = 150  # s for a launch


def results(folder):
    """The last fields, the history and every dump."""
    return dict(np.load(folder / "fields.npz")) | outcome(folder / "run")


class Launch:
    """One job, in a process group of its own, and what its ranks have reported."""

    def __init__(self, folder, ranks, storage, durations, server):
        self.pids, self.open, self.durations = {}, defaultdict(dict), durations
        self.deadline, self.unread, self.log = time.monotonic() + PATIENCE, b"", folder / "log"
        self.pipe, sender = os.pipe()
        variables = {"STORAGE": storage, "MPIR_CVAR_NUM_CLIQUES": str(ranks)}
        with open(self.log, "w") as log:
            if server:
                self.pid = server.start(ranks, folder, variables, log.fileno(), sender)
                self.wait = server.wait
            else:
                process = subprocess.Popen(
                    [*launcher(ranks), sys.executable, "deck.py", str(sender)],
                    cwd=folder,
                    env=environment(**variables),
                    pass_fds=[sender],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
                self.pid, self.wait = process.pid, process.wait
        os.close(sender)

    def entries(self):
        """Each (rank, phase) as it is entered, until every process of the job has gone."""
        while True:
            if not select.select([self.pipe], [], [], max(0, self.deadline - time.monotonic()))[0]:
                self.kill_all()
                raise AssertionError(f"the job hangs:\n{self.log.read_text()}")
            if not (data := os.read(self.pipe, 1 << 16)):
                return
            *lines, self.unread = (self.unread + data).split(b"\n")
            entered = []
            for rank, now, event, what in (line.decode().split() for line in lines):
                if event == "pid":
                    self.pids[rank] = int(what)
                elif event == "enter":
                    self.open[rank][what] = float(now)
                    entered.append((rank, what))
                elif what in self.open[rank]:
                    self.durations[what] = float(now) - self.open[rank].pop(what)
            yield from entered

    def phase_of(self, rank):
        return next((phase for phase in PHASES if phase in self.open[rank]), "elsewhere")

    def kill_all(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)

    def end(self):
        for _ in self.entries():
            pass
        os.close(self.pipe)
        return self.wait()


def strike(job, dice, phase, count):
    """Kill in the count-th entry of the phase. Returns the victim and where it was, or None."""
    fraction, at_launcher, patient = dice.random(), dice.random() < 0.08, dice.random() < 0.1
    seen = Counter()
    for rank, entered in job.entries():
        seen[rank, entered] += 1
        if phase == "rebuild" and entered == "resume":  # there was nothing to rebuild
            phase = "resume"
        if seen[rank, phase] < count:
            continue
        until = time.monotonic() + fraction * job.durations.get(phase, 0.005)
        time.sleep(max(0, until - time.monotonic() - 2e-4))
        try:
            os.kill(job.pid if at_launcher else job.pids[rank], signal.SIGKILL)
        except ProcessLookupError:
            break
        if not at_launcher and not patient:  # as srun --kill-on-bad-exit would, after a moment
            time.sleep(0.01)
            job.kill_all()
        job.end()
        return ("launcher", job.phase_of("0")) if at_launcher else ("rank", job.phase_of(rank))
    assert job.end() == 0, job.log.read_text()
    return None


def campaign(root, kills, seed, say=lambda words: None):
    """Returns how many kills landed where, by (victim, phase), and how many runs were compared."""
    (root / "unbroken").mkdir()
    run_script(DECK, root / "unbroken", timeout=PATIENCE)
    expected = results(root / "unbroken")
    for name in ("sbs_reflectivity", "srs_reflectivity", "transfer_laser1_to_laser2"):
        assert expected[f"history {name}"][-1], f"the deck has no {name}"
    assert np.ptp(expected["Te"]) and np.ptp(expected["ne"]), "the deck's plasma has not evolved"
    modules = json.loads((root / "unbroken/modules.json").read_text())
    modules = [name for name in modules if name.split(".")[0] in ("pyf3d", "scipy", "xarray")]
    modules.remove("pyf3d.startup")
    with contextlib.closing(
        Server(modules, environment(MPIR_CVAR_NUM_CLIQUES=str(NODES)))
    ) as server:
        return kill_runs(root, kills, seed, say, expected, server)


def kill_runs(root, kills, seed, say, expected, server):
    dice = random.Random(seed)
    landed, aimed, durations, runs = Counter(), Counter(), {}, 0
    while landed.total() < kills:
        folder, storage = root / f"run{runs}", STORAGE[(seed * 3 + runs) % len(STORAGE)]
        folder.mkdir()
        (folder / "deck.py").write_text(DECK)
        cached, ranks, whole = "cache" in storage, NODES, True
        while True:
            held = sorted(folder.glob("cache/*/*/step*/part*.h5"))
            safe = any(folder.glob("run/checkpoints/*[0-9]/manifest.json"))
            committed = any(folder.glob("run/checkpoints/*.cached.json"))
            # Aim at the phase that is furthest behind its share. A rebuild needs a loss first.
            aims = [p for p in PHASES if cached or p not in ("rebuild", "flush")]
            is_guarded = committed and len({path.parents[1] for path in held}) > 1
            aims = [p for p in aims if p != "rebuild" or (is_guarded and (safe or whole))]
            aim = min(aims, key=lambda p: (aimed[p] + dice.uniform(0, 3)) / PHASES[p])
            aimed[aim] += 1
            if aim == "rebuild":
                shutil.rmtree(dice.choice(held).parent.parent)
                whole = False
            is_cold = landed.total() % COLD_EVERY == 5
            job = Launch(folder, ranks, storage, durations, None if is_cold else server)
            count = {"step": dice.randint(1, 4), "write": dice.randint(1, 2)}.get(aim, 1)
            hit = strike(job, dice, aim, count if landed.total() < kills else float("inf"))
            if hit is None:
                break
            landed[hit] += 1
            say(f"run {runs}, kill {landed.total()}: {hit[0]}, aimed at {aim}, in {hit[1]}")
            ranks = dice.choice(RANKS) if safe else NODES
        names = differing(results(folder), expected)
        assert not names, f"{folder} differs from the unbroken run in {names}"
        assert not list(folder.glob("cache/*")), f"{folder} has left files in its cache"
        runs += 1
    return landed, runs


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1, help="how many runs go at once")
    given = parser.parse_args()
    root = Path(tempfile.mkdtemp(prefix="kill-campaign-"))
    print(f"Working in {root}, which is kept if a run fails.")
    with ProcessPoolExecutor(given.jobs) as pool:
        shares = []
        for job in range(given.jobs):
            (folder := root / f"job{job}").mkdir()
            kills, say = len(range(job, given.kills, given.jobs)), partial(print, job, flush=True)
            shares.append(pool.submit(campaign, folder, kills, given.seed * given.jobs + job, say))
        landed = sum((share.result()[0] for share in shares), Counter())
        runs = sum(share.result()[1] for share in shares)
    shutil.rmtree(root)
    print(f"\n{landed.total()} kills in {runs} runs, each identical to the unbroken run.")
    print(f"{'died in':<12}{'rank':>6}{'launcher':>10}")
    for phase in [*PHASES, "elsewhere"]:
        print(f"{phase:<12}{landed['rank', phase]:>6}{landed['launcher', phase]:>10}")


if __name__ == "__main__":
    main()
