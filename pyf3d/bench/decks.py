"""The runs that are timed: a speckled beam, with noise and absorption on."""

import io
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any

import numpy as np

from pyf3d.bench.trial import Trial, Turn, Zones
from pyf3d.driver.grid import Grid
from pyf3d.errors import ModelWarning
from pyf3d.lpi.beams.description import Beam
from pyf3d.lpi.beams.profiles import PhasePlate
from pyf3d.lpi.processes import SBS, SRS, Absorption
from pyf3d.lpi.simulation import Simulation
from pyf3d.plasma.description import Plasma
from pyf3d.plasma.flow.description import Hydro
from pyf3d.plasma.heat.description import HeatConduction

SPACING = (0.7, 0.7, 1.5)  # um
PLASMAS = {
    "z": lambda x, y, z: 0.1 + 2e-6 * z,
    "x, y, z": lambda x, y, z: 0.1 + 2e-6 * z + 1e-3 * np.cos(x / 20) * np.cos(y / 25),
}


def scatter(raman: bool) -> list[Any]:
    return [SBS(), SRS()] if raman else [SBS()]


def standard(
    zones: Zones, physics: Sequence[Any], varies: str = "x, y, z", ions: Any = "CH", **options: Any
) -> Any:
    """Not yet built. Its step is the classical one, unless the options say otherwise."""
    size = tuple(count * spacing for count, spacing in zip(zones, SPACING, strict=True))
    return Simulation(
        grid=Grid(size=size, zones=zones),
        plasma=Plasma(ne=PLASMAS[varies], Te=2.0, Ti=1.0, ions=ions),
        beams=[Beam(0.351, intensity=5e14, profile=PhasePlate(f_number=8))],
        physics=[Absorption(), *physics],
        **{"planes_per_step": 1, **options},
    )


def production(
    zones: Zones,
    dz: float = 8,
    ions: str = "C5H12",
    intensity: float = 2e15,
    seed: float = 0,
    **options: Any,
) -> Any:
    """SBS in a long box of flowing gas, pentane by default, with flow and conduction."""
    return Simulation(
        grid=Grid(size=(1.4 * zones[0], 1.4 * zones[1], dz * zones[2]), zones=zones),
        plasma=Plasma(
            ne=lambda x, y, z: 0.06 + 1e-6 * (x + y + z),
            Te=3.0,
            Ti=0.7,
            ions=ions,
            flow=(0, 0, lambda x, y, z: z / 8000 - 0.1),
        ),
        beams=[Beam(0.351, intensity=intensity, profile=PhasePlate(f_number=6.7))],
        physics=[Absorption(), SBS(seed=seed), Hydro(hold_background=True), HeatConduction()],
        **options,
    )


def ramp(zones: Zones, dz: float = 2.5, waves: Any = "auto", **options: Any) -> Any:
    """SRS in helium, whose density rises by 0.045 nc in 900 um."""
    return Simulation(
        grid=Grid(size=(1.4 * zones[0], 1.4 * zones[1], dz * zones[2]), zones=zones),
        plasma=Plasma(ne=lambda x, y, z: 0.085 + 5e-5 * z, Te=2.5, Ti=1.0, ions="He"),
        beams=[Beam(0.351, intensity=1e15, profile=PhasePlate(f_number=8))],
        physics=[Absorption(), SRS(waves=waves)],
        **options,
    )


def mixed(zones: Zones) -> Any:
    """The standard run with SBS and SRS, in three species whose shares vary in space."""
    size = tuple(count * spacing for count, spacing in zip(zones, SPACING, strict=True))
    ions = {
        "He": 1,
        "C": lambda x, y, z: 0.2 + 0.3 * z / size[2] + 0.05 * np.cos(x / 20),
        "H": lambda x, y, z: 0.2 + 0.3 * z / size[2] + 0.05 * np.cos(y / 25),
    }
    return standard(zones, scatter(raman=True), ions=ions)


def filled(sim: Any) -> Any:
    """Steps until the laser has crossed the box, and on to a multiple of 32 steps."""
    sim.step(32 * (sim.grid.zones[2] // (28 * sim.planes_per_step) + 1))
    return sim


def speckled(zones: Zones, varies: str, raman: bool = False, **options: Any) -> Any:
    """A classical SBS run, stepped until light fills the box."""
    return filled(standard(zones, scatter(raman), varies, **options))


def stepping(trial: Trial, sim: Any, steps: int | None = None) -> Turn:
    """Its cost is in ns a zone and a step."""
    count = steps or trial.sizes.steps
    sim.step(2)  # touches its memory
    return lambda: 1e9 * trial.seconds(lambda: sim.step(count)) / count / math.prod(sim.grid.zones)


def late_reflectivity(sim: Any, until: float, process: str = "sbs") -> np.ndarray:
    """Its values at 4096 even times over the second half of the run."""
    history = sim.history
    times = np.linspace(until / 2, until, 4096)
    return np.interp(times, history["time"], history[f"{process}_reflectivity"])


@contextmanager
def silence() -> Iterator[None]:
    """The runs' outlines, progress and advice on physics are no part of a benchmark."""
    with redirect_stdout(io.StringIO()), warnings.catch_warnings():
        warnings.simplefilter("ignore", ModelWarning)
        yield
