"""A tiny run of two tilted beams, with thermal noise and flow, that is killed with its newest
checkpoint in the caches of two nodes. It is not meant to be resolved."""

import os
import signal

import pyf3d as pf

p = pf.parameters(steps=60, killed_at=0)
os.environ["NODE_DISK"] = os.path.abspath("cache")

sim = pf.Simulation(
    grid=pf.Grid(size=(8, 8, 40), zones=(16, 1, 16)),
    plasma=pf.Plasma(
        ne=lambda x, y, z: 0.1 + 1e-5 * z, Te=2, Ti=0.4, ions="He", flow=(0.1, 0, -0.05)
    ),
    beams=[
        pf.Beam(0.351, 3e15, pf.PhasePlate(12), angle=(-5, 0)),
        pf.Beam(0.351, 2e15, pf.PhasePlate(12), angle=(5, 0), detuning=-1),
    ],
    physics=[pf.Absorption(), pf.SBS(), pf.SRS(), pf.Hydro()],
    directory="run",
)


def kill(sim):
    os.kill(os.getpid(), signal.SIGKILL)


sim.add(pf.Snapshot(["laser", "sbs", "srs", "ion_wave", "langmuir_wave", "ne", "ux"], pf.Steps(30)))
sim.add(pf.PlaneDump("sbs_entrance", pf.Steps(3), name="face"))
sim.add(pf.Checkpoint(every=pf.Steps(18), cache="$NODE_DISK"))
if p.killed_at:
    sim.add(pf.Callback(kill, pf.Steps(p.killed_at)))
sim.step(p.steps)
