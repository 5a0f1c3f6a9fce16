"""Checkpoint often to a RAM disk, and less often to the run's directory. Kill it; run it again.

To try this on one machine, have MPICH treat it as several nodes:

    MPIR_CVAR_NUM_CLIQUES=4 pyf3d run examples/cached_checkpoints.py -n 4
"""

import tempfile
from pathlib import Path

import pyf3d as pf

sim = pf.Simulation(
    grid=pf.Grid(size=(45, 45, 100), zones=(32, 32, 50)),
    plasma=pf.Plasma(ne=0.1, Te=2.0, Ti=1.0, ions={"C": 1, "H": 1}),
    beams=[pf.Beam(wavelength=0.351, intensity=1e15, profile=pf.PhasePlate(f_number=8))],
    physics=[pf.Absorption(), pf.SBS()],
    directory="runs/cached",
)
cache = "/dev/shm" if Path("/dev/shm").is_dir() else tempfile.gettempdir()
sim.add(pf.Checkpoint(every=0.25, cache=cache, flush_every=4))
sim.run(until=2)
