"""A tiny run with several envelopes of each light, CBET and trapped particles, on the automatic
step. It is not meant to be resolved."""

import time

import pyf3d as pf

p = pf.parameters(steps=60, pause=0.0)

sim = pf.Simulation(
    grid=pf.Grid(size=(4, 4, 24), zones=(4, 1, 12)),
    plasma=pf.Plasma(
        ne=lambda x, y, z: 0.1 + 3e-5 * z,
        Te=2,
        Ti=0.5,
        ions={"C": 1, "H": lambda x, y, z: 2 + z / 50},
        flow=(0.1, 0, -0.05),
    ),
    beams=[
        pf.Beam(0.351, 2e15, pf.PhasePlate(12), angle=(-15, 0)),
        pf.Beam(0.351, 1e15, pf.PhasePlate(12), angle=(15, 0), detuning=-3, polarisation=30),
    ],
    physics=[
        pf.Absorption(),
        pf.SBS(1e-3, trapping=True),
        pf.SRS(1e-3, waves=2, trapping=True),
        pf.ForwardSRS(),
        pf.CBET(trapping=True),
        pf.Hydro("energy"),
        pf.HeatConduction("nonlocal"),
    ],
    directory="run",
)


def wait(sim):
    time.sleep(p.pause)  # for a client to get a word in


waves = ["ion_wave_laser1_to_laser2", "ion_wave", "langmuir_wave2", "langmuir_wave2_slope"]
sim.add(pf.Snapshot(["laser2_intensity", "srs_intensity", *waves, "Te", "ux"], pf.Steps(18)))
sim.add(pf.PlaneDump("srs_entrance_x", pf.Steps(3), name="face"))
sim.add(pf.Callback(wait, pf.Steps(1)), pf.Checkpoint(keep=1))
sim.step(p.steps)
