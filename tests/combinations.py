"""Decks of features drawn at random, each run straight and again with all that must not alter it.

    python tests/combinations.py [--seeds 0 50] [--ranks 3]

On one rank, a run is watched, crashes, and resumes with other threads. On several, its slabs also
move and it resumes on one rank; and a job that splits planes finishes it from a checkpoint.
"""

import argparse
import contextlib
import itertools
import random
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
from support.outcomes import differing, outcome
from support.ranks import launcher, run_command

import pyf3d as pf

STEPS = 70
CLOSE, APART = [(1, 0), (-1, 0)], [(12, 0), (-9, 0), (0, 14)]  # the angles of beams
ROUNDING = 1e-3  # between layouts that split planes differently, of a field's change since t = 0


class Crash(Exception):
    pass


class Dice(random.Random):
    def one(self, *options):
        return self.choice(options)

    def perhaps(self, chance=0.4, **keywords):
        return {name: value for name, value in keywords.items() if self.random() < chance}


def draw_plasma(dice):
    def bumpy(x, y, z):
        return 0.1 + 2e-5 * z + 2e-3 * np.cos(x / 3) * np.cos(y / 4 + z / 20)

    def cut_off(x, y, z):  # SRS ends at a quarter of the critical density
        return np.interp(z, [20, 26], [0.1, 0.3])

    mixed = {"C": lambda x, y, z: 1 + z / 60 + 0.1 * np.sin(x), "H": 1}
    ionised = {"Ar": (1, lambda x, y, z: 16 + 0.5 * np.cos(y) + z / 40), "H": 9}
    return pf.Plasma(
        ne=dice.one(0.1, bumpy, bumpy, cut_off, lambda x, y, z: 0.1 + 1e-3 * np.cos(y / 2)),
        Te=dice.one(2.0, lambda x, y, z: 2 + z / 400, lambda x, y, z: 2 + 0.05 * np.sin(x / 2)),
        Ti=1.0,
        ions=dice.one("CH", "He", mixed, ionised),
        flow=dice.one((0, 0, 0), (0.1, -0.2, 0.05), (0, 0, lambda x, y, z: z / 200 - 0.1)),
    )


def draw_beam(dice, angle, zones):
    smoothing = dice.perhaps(
        0.3,
        ssd=pf.SSD(depth=2, modulator="100 GHz"),
        broadband=pf.Broadband("0.2 THz", lines=16),
        pulse=[(0, 0.2), (0.3, 1)],
        polarisation=dice.one("y", 30, "left"),
        detuning=0.3,
    )
    if zones[0] == 1:
        return pf.Beam(0.351, 2e15, angle=angle if angle in APART else (0, 0), **smoothing)
    profile = dice.one(pf.PhasePlate(12), pf.PhasePlate(12), pf.Gaussian(2.5), pf.PlaneWave())
    if isinstance(profile, pf.PhasePlate):
        smoothing |= dice.perhaps(polarisation_smoothing=True)
    intensity = 4e14 if angle in APART else 2e15  # stronger transfer would need finer zones
    return pf.Beam(0.351, intensity, profile=profile, angle=angle, **smoothing)


def draw_physics(dice):
    def options():
        seed = dice.perhaps(0.2, seed_polarisation="y", noise=False)
        return dice.perhaps(seed=1e-4, saturation=1e-3, trapping=True, detrapping=0.5) | seed

    physics = [pf.Absorption(**dice.perhaps(langdon=True))] * dice.one(0, 1, 1)
    brillouin = options()
    if {"seed", "detrapping"} <= brillouin.keys():  # a blue seed, for the opposite ion wave
        brillouin["seed_wavelength"] = 0.3503
    physics += [pf.SBS(**brillouin)] * dice.one(0, 1, 1)
    two = [pf.SRS(wavelength=wavelength, **options()) for wavelength in (0.55, 0.56)]
    physics += dice.one([], [pf.SRS(**options())], two, [pf.SRS(waves=2, trapping=True)])
    physics += [pf.ForwardSRS(**options())] * dice.one(0, 0, 1)
    hydro = pf.Hydro(
        dice.one("isothermal", "energy", "adiabatic"),
        **dice.perhaps(hold_background=True, damping=0.1, boundaries={"z": "wall"}),
    )
    physics += [hydro] * dice.one(0, 1, 1)
    heat = pf.HeatConduction(dice.one("local", "nonlocal"), **dice.perhaps(flux_limit=0.06))
    return physics + [heat] * (dice.random() < 0.5 and hydro.electrons != "adiabatic")


def draw_diagnostics(dice, names):
    volume = [name for name in names if "entrance" not in name and "exit" not in name]
    face = dice.choice([name for name in names if name not in volume])

    def snapshot(name, **options):
        every = dice.one(pf.Steps(dice.randint(15, 30)), dice.uniform(0.25, 0.45))
        options |= dice.perhaps(0.3, stride=2, compress=True, at={"y": 0})
        return pf.Snapshot(dice.sample(volume, 2), every, name=name, **options)

    return [
        snapshot("instant"),
        snapshot("mean", average=dice.one(True, pf.Steps(3))),
        pf.PlaneDump(face, pf.Steps(dice.randint(1, 3)), segment=dice.one(25, 256), name="face"),
    ]


def cut_step(seed):
    return Dice(-seed - 1).randint(8, STEPS - 8)


def edit(sim, name):
    with sim.edit(name) as field:
        field *= 1 + 0.01 * np.cos(field.x / 2 + field.z / 5)


def save_fields(sim, path):
    fields = {name: sim.gather(name) for name in sorted(sim.state)}
    if sim.rank == 0:
        np.savez(path, **fields)


def run(seed, directory, more=lambda sim, names: [], **options):
    """The deck of this seed. `more` gives further diagnostics."""
    dice = Dice(seed)
    zones = (*dice.one((1, 1), (16, 1), (16, 12), (15, 10), (14, 7)), dice.one(12, 13, 17))
    if zones[0] == 1 and options.get("ranks"):
        return
    if zones[1] == 1 and (ranks := options.get("ranks")):
        options["ranks"] = (ranks[0] * ranks[1], 1, ranks[2])
    angles = dice.one(CLOSE[:1], CLOSE, APART[:2], APART)
    beams = [draw_beam(dice, angle, zones) for angle in angles]
    physics = draw_physics(dice)
    if angles[0] in APART:
        physics.append(pf.CBET(**dice.perhaps(saturation=1e-3, trapping=True, detrapping=0.05)))
    strategy = dice.one("n-to-n", "n-to-m", "baton", "n-to-1")
    with pf.Simulation(
        pf.Grid((12, 9, 36), zones, **dice.perhaps(0.3 * (zones[0] > 1), rim=2.6)),
        draw_plasma(dice),
        beams,
        physics,
        planes_per_step=dice.one(1, 2, 3),
        random_seed=seed,
        filesystem=pf.FileSystem(strategy=strategy, group=2),
        directory=directory,
        **options,
    ) as sim:
        names = sorted(sim.state)
        sim.add(draw_diagnostics(dice, names), more(sim, names))
        settings = [{"beams[0].intensity": 1.25 * beams[0].intensity}, {"beams[0].detuning": -0.2}]
        settings += [{"beams[0].ssd.depth": 1.0}, {"beams[0].pulse": [(0, 1), (2, 0.5)]}]
        seeded = [i for i, process in enumerate(physics) if hasattr(process, "seed")]
        settings += [{f"physics[{i}].seed": 1e-3} for i in seeded if physics[i].seed]
        edited = [n for n in names if n in ("ne", "Te", "Ti", "ux", "uz", "share_C") or "wave" in n]
        edited = [name for name in edited if not name.endswith("_slope")]
        if dice.random() < 0.3:
            sim.add(pf.Callback(partial(edit, name=dice.choice(edited)), dice.uniform(0.1, 0.5)))
        taken = 0
        for step in sorted(dice.sample(range(STEPS), 3)):
            sim.step(step - taken)
            taken = step
            if dice.random() < 0.5:
                sim.set(dice.choice(settings))
            else:
                edit(sim, dice.choice(edited))
        sim.step(STEPS - taken)
        save_fields(sim, f"{directory}.npz")


def straight(seed):
    def more(sim, names):
        save_fields(sim, f"{seed}-start.npz")
        return [pf.Checkpoint(every=pf.Steps(cut_step(seed)), keep="all")]

    run(seed, f"{seed}/straight", more)


def crashing(seed):
    dice, cut = Dice(seed + 0.5), cut_step(seed)
    storage = dice.one({}, {"strategy": "n-to-1"}, {"cache": "cache", "flush_every": 1})
    crash_after = cut + dice.randint(1, 7)

    def crash(sim):
        raise Crash

    def more(sim, names):
        return [
            pf.Callback(lambda sim: sim.gather(dice.choice(names)), pf.Steps(3)),
            pf.Checkpoint(every=pf.Steps(cut), **storage),
            pf.Callback(crash, pf.Steps(crash_after)),
        ]

    with contextlib.suppress(Crash):
        run(seed, f"{seed}/cut", more)
        raise AssertionError("it did not crash")


def resumed(seed):
    run(seed, f"{seed}/cut", threads=2)


def split(seed):
    from mpi4py import MPI

    size = MPI.COMM_WORLD.size
    layouts = [(size, 1, 1), (1, size, 1), *[(2, 2, 1), (2, 1, 2), (1, 2, 2)] * 2 * (size == 4)]
    start = f"{seed}/straight/checkpoints/step{cut_step(seed):09d}"
    run(seed, f"{seed}/split", ranks=Dice(seed).choice(layouts), restart=start)


def keep_the_slabs_moving():
    """Costs are measured as ever, but the answer is made up, so that nothing hangs on a timing."""
    from pyf3d.driver.job import balancing
    from pyf3d.lpi.plan import balance

    turns = itertools.cycle([None, 1, *[None] * 6, -1, *[None] * 6])

    def better_shares(light, *more):
        return (turn := next(turns)) and np.geomspace(1, 50, len(light))[::turn].tolist()

    balance.better_shares = better_shares
    balance.ENOUGH = balancing.FIRST = balancing.PAYBACK = 0


def faults(seed):
    """What differs from the straight run, in words."""
    cut, expected = (
        outcome(f"{seed}/{leg}") | dict(np.load(f"{seed}/{leg}.npz")) for leg in ("cut", "straight")
    )
    found = [f"{name} after the crash" for name in differing(cut, expected)]
    found += [f"{name} is not finite" for name, v in expected.items() if not np.isfinite(v).all()]
    warned = any("planes_per_step" in w["message"] for w in pf.open_run(f"{seed}/cut").warnings)
    if (error := abs(expected["history energy_error"]).max()) > 1e-3 and not warned:
        found.append(f"energy is out by {error:.2g}, with no warning of the step")
    if pf.open_run(f"{seed}/cut").launches[-1]["first_step"] != cut_step(seed):
        found.append("it did not resume from its checkpoint")
    if Path(f"{seed}/split").exists():
        first = np.load(f"{seed}-start.npz")
        for name, values in np.load(f"{seed}/split.npz").items():
            end = expected[name].astype(complex)
            error, change, size = map(np.linalg.norm, (values - end, end - first[name], end))
            if not error <= ROUNDING * change + np.finfo(np.float32).eps * size:
                found.append(f"{name} by {error / change:.2g} on split planes")
    return [f"seed {seed}: {fault}" for fault in found]


@contextlib.contextmanager
def for_small_runs():
    """No warnings or pictures, and threads however few the zones."""
    with (
        warnings.catch_warnings(action="ignore", category=pf.ModelWarning),
        mock.patch("pyf3d.driver.output.Output.draw"),
        mock.patch("pyf3d.lpi.plan.planner.THREADED_ZONES", 0),
    ):
        yield


def campaign(folder, seeds, ranks=1):
    """Returns the faults that it finds."""
    with contextlib.chdir(folder), for_small_runs():
        for seed in seeds:
            straight(seed)
            if ranks == 1:
                crashing(seed)
        if ranks > 1:
            command = [*launcher(ranks), sys.executable, __file__, "--job", *seeds]
            result = run_command(command, folder, 100 + 70 * len(seeds))
            assert result.returncode == 0, result.stdout[-2000:] + result.stderr
            assert "Moved the ranks' boundaries" in result.stdout
        for seed in seeds:
            resumed(seed)
        return [fault for seed in seeds for fault in faults(seed)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, nargs=2, default=(0, 50), metavar=("FIRST", "STOP"))
    parser.add_argument("--ranks", type=int, default=1, choices=(1, 2, 3, 4))
    parser.add_argument("--job", type=int, nargs="+", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.job:
        keep_the_slabs_moving()
        with for_small_runs():
            for seed in given.job:
                print(f"seed {seed}")
                crashing(seed)
                split(seed)
        return
    folder = Path(tempfile.mkdtemp(prefix="combinations-"))
    found = campaign(folder, range(*given.seeds), given.ranks)
    print(*found, f"{len(found)} faults. The runs are in {folder}.", sep="\n")
    sys.exit(bool(found))


if __name__ == "__main__":
    main()
