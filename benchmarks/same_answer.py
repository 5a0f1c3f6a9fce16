"""The whole runs with default settings, beside the classical step in zones half as long.

python benchmarks/same_answer.py [--across 24]

SBS is seeded, so that the answers can be compared closely. SRS grows from noise, in bursts.
"""

import argparse
from typing import Any

import pyf3d as pf
from pyf3d.bench import decks
from pyf3d.bench.targets import SEED


def sbs(across: int, fine: bool, **gas: Any) -> pf.Simulation:
    if fine:
        return decks.production((across, across, 400), dz=4, seed=SEED, planes_per_step=1, **gas)
    return decks.production((across, across, 200), seed=SEED, **gas)


def srs(across: int, fine: bool) -> pf.Simulation:
    if fine:
        return decks.ramp((across, across, 720), dz=1.25, waves=3)
    return decks.ramp((across, across, 360))


def reflected(sim: pf.Simulation, process: str, until: float) -> str:
    """The mean over the second half of the run, with the error that its four parts give."""
    with decks.silence():
        sim.run(until)
    parts = decks.late_reflectivity(sim, until, process).reshape(4, -1).mean(axis=1)
    return f"{parts.mean():.4f} +/- {parts.std(ddof=1) / 2:.4f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--across", type=int, default=24, help="zones along x and y")
    across = parser.parse_args().across
    for fine in (False, True):
        print("Classical steps in zones half as long" if fine else "Default settings")
        print("  SBS in pentane:", reflected(sbs(across, fine), "sbs", 30))
        helium = sbs(across, fine, ions="He", intensity=8e14)
        print("  SBS in helium: ", reflected(helium, "sbs", 30))
        print("  SRS in a ramp: ", reflected(srs(2 * across // 3, fine), "srs", 20), flush=True)


if __name__ == "__main__":
    main()
