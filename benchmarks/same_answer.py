"""The whole runs with default settings, beside the classical step in zones half as long.

python benchmarks/same_answer.py [--across 24]

SBS is seeded, so that the answers can be compared closely. SRS grows from noise, in bursts.
"""

import argparse
import warnings

import numpy as np

import pyf3d as pf
from pyf3d.bench.decks import silence


def sbs(across: int, ions: str, intensity: float, fine: bool) -> pf.Simulation:
    grid = pf.Grid((1.4 * across, 1.4 * across, 1600), (across, across, 400 if fine else 200))
    flow = (0, 0, lambda x, y, z: z / 8000 - 0.1)
    plasma = pf.Plasma(lambda x, y, z: 0.06 + 1e-6 * (x + y + z), 3, 0.7, ions, flow=flow)
    beam = pf.Beam(0.351, intensity, profile=pf.PhasePlate(6.7))
    slow = [pf.Hydro(hold_background=True), pf.HeatConduction()]
    physics = [pf.Absorption(), pf.SBS(seed=1e-4), *slow]
    return pf.Simulation(grid, plasma, [beam], physics, planes_per_step=1 if fine else "auto")


def srs(across: int, fine: bool) -> pf.Simulation:
    grid = pf.Grid((1.4 * across, 1.4 * across, 900), (across, across, 720 if fine else 360))
    plasma = pf.Plasma(lambda x, y, z: 0.085 + 5e-5 * z, 2.5, 1, "He")
    beam = pf.Beam(0.351, 1e15, profile=pf.PhasePlate(8))
    return pf.Simulation(
        grid, plasma, [beam], [pf.Absorption(), pf.SRS(waves=3 if fine else "auto")]
    )


def reflected(sim: pf.Simulation, process: str, until: float) -> str:
    """The mean over the second half of the run, with the error that its four parts give."""
    with silence():
        sim.run(until)
    times = np.linspace(until / 2, until, 4000)
    values = np.interp(times, sim.history["time"], sim.history[f"{process}_reflectivity"])
    parts = values.reshape(4, -1).mean(axis=1)
    return f"{parts.mean():.4f} +/- {parts.std(ddof=1) / 2:.4f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--across", type=int, default=24, help="zones along x and y")
    across = parser.parse_args().across
    warnings.simplefilter("ignore", pf.ModelWarning)
    for fine in (False, True):
        print("Classical steps in zones half as long" if fine else "Default settings")
        print("  SBS in pentane:", reflected(sbs(across, "C5H12", 2e15, fine), "sbs", 30))
        print("  SBS in helium: ", reflected(sbs(across, "He", 8e14, fine), "sbs", 30))
        print("  SRS in a ramp: ", reflected(srs(2 * across // 3, fine), "srs", 20), flush=True)


if __name__ == "__main__":
    main()
