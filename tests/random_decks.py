"""Tiny laser decks whose features are drawn at random, for combinations.py."""

import itertools
import random
from functools import partial

import numpy as np

import pyf3d as pf

STEPS = 70
CLOSE, APART = [(1, 0), (0, 0)], [(12, 0), (-9, 0), (0, 14)]  # the angles of beams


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

    def ramp(x, y, z):  # SRS takes several envelopes
        return 0.09 + z / 900

    mixed = {"C": lambda x, y, z: 1 + z / 60 + 0.1 * np.sin(x), "H": 1}
    ionised = {"Ar": (1, lambda x, y, z: 16 + 0.5 * np.cos(y) + z / 40), "H": 9}
    return pf.Plasma(
        ne=dice.one(0.1, bumpy, ramp, cut_off, lambda x, y, z: 0.1 + 1e-3 * np.cos(y / 2)),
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
        polarisation=dice.one(80, 30, "left"),  # only rounding couples those at right angles
        detuning=0.3,
    )
    if zones[0] == 1:
        return pf.Beam(0.351, 2e15, angle=angle if angle in APART else (0, 0), **smoothing)
    profile = dice.one(pf.PhasePlate(12), pf.PhasePlate(12), pf.Gaussian(2.5), pf.PlaneWave())
    if isinstance(profile, pf.PhasePlate):
        smoothing |= dice.perhaps(polarisation_smoothing=True)
    intensity = 4e14 if angle in APART else 2e15  # stronger transfer would need finer zones
    return pf.Beam(0.351, intensity, profile=profile, angle=angle, **smoothing)


def draw_physics(dice, angles):
    def options():
        seed = dice.perhaps(0.2, seed_polarisation=60, noise=False)
        return dice.perhaps(seed=1e-4, saturation=1e-3, trapping=True, detrapping=0.5) | seed

    def backward():  # without an angle, the seed among crossing beams goes along none
        return options() | dice.perhaps(0.3 * (angles[0] in APART), seed_angle=(-12, 0))

    physics = [pf.Absorption(**dice.perhaps(langdon=True))] * dice.one(0, 1, 1)
    brillouin = backward()
    if {"seed", "detrapping"} <= brillouin.keys():  # a blue seed, for the opposite ion wave
        brillouin["seed_wavelength"] = 0.3503
    physics += [pf.SBS(**brillouin)] * dice.one(0, 1, 1)
    two = [pf.SRS(wavelength=wavelength, **backward()) for wavelength in (0.55, 0.56)]
    physics += dice.one([], [pf.SRS(**backward())], two, [pf.SRS(waves=2, **backward())])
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


def edit(sim, name):
    with sim.edit(name) as field:
        field *= 1 + 0.01 * np.cos(field.x / 2 + field.z / 5)


def save_fields(sim, path):
    fields = {name: sim.gather(name) for name in sorted(sim.state)}
    if sim.rank == 0:
        np.savez(path, **fields)


def draw_problem(dice):
    """The arguments of a Simulation that decide its answer."""
    zones = (*dice.one((1, 1), (16, 1), (16, 12), (15, 10), (14, 7)), dice.one(12, 13, 17))
    angles = dice.one(CLOSE[:1], CLOSE, APART[:2], APART)
    physics = draw_physics(dice, angles)
    if angles[0] in APART:
        physics.append(pf.CBET(**dice.perhaps(saturation=1e-3, trapping=True, detrapping=0.05)))
    return {
        "grid": pf.Grid((12, 9, 36), zones, **dice.perhaps(0.3 * (zones[0] > 1), rim=2.6)),
        "plasma": draw_plasma(dice),
        "beams": [draw_beam(dice, angle, zones) for angle in angles],
        "physics": physics,
        "planes_per_step": dice.one(1, 2, 3, "auto"),
    }


def seeds_with_everything(first=0):
    """Those of 3D decks with crossing beams, backscatter, trapping, flow and a long step."""
    for seed in itertools.count(first):
        problem = draw_problem(Dice(seed))
        kinds = {type(process) for process in problem["physics"]}
        if (
            kinds >= {pf.CBET, pf.SBS, pf.SRS, pf.Hydro}
            and any(getattr(process, "trapping", False) for process in problem["physics"])
            and problem["planes_per_step"] in (2, 3)
            and problem["grid"].zones[1] > 1
        ):
            yield seed


def draw_setting(dice, problem):
    which = dice.randrange(len(problem["beams"]))
    beam, intensity = f"beams[{which}]", 1.25 * problem["beams"][which].intensity
    settings = [{f"{beam}.intensity": intensity}, {f"{beam}.detuning": -0.2}]
    settings += [{f"{beam}.ssd.depth": 1.0}, {f"{beam}.pulse": [(0, 1), (2, 0.5)]}]
    for number, process in enumerate(problem["physics"]):
        if getattr(process, "seed", 0):
            settings.append({f"physics[{number}].seed": 1e-3})
    return dice.choice(settings)


def run(seed, leg, more=(), **options):
    """The deck of this seed, in the directory SEED/LEG, with `more` diagnostics. The leg "straight"
    comes first, and saves the fields at the start."""
    dice = Dice(seed)
    problem = draw_problem(dice)
    strategy = dice.one("n-to-n", "n-to-m", "baton", "n-to-1")
    with pf.Simulation(
        **problem,
        random_seed=seed,
        filesystem=pf.FileSystem(strategy=strategy, group=2),
        directory=f"{seed}/{leg}",
        **options,
    ) as sim:
        if leg == "straight":
            save_fields(sim, f"{seed}-start.npz")
        names = list(np.load(f"{seed}-start.npz"))  # a resumed run may have more envelopes
        sim.add(draw_diagnostics(dice, names), *more)
        edited = [n for n in names if n in ("ne", "Te", "Ti", "ux", "uz", "share_C") or "wave" in n]
        edited = [name for name in edited if not name.endswith("_slope")]
        if dice.random() < 0.3:
            sim.add(pf.Callback(partial(edit, name=dice.choice(edited)), dice.uniform(0.1, 0.5)))
        taken = 0
        for step in sorted(dice.sample(range(STEPS), 3)):
            sim.step(step - taken)
            taken = step
            if (chance := dice.random()) < 0.4:
                sim.set(draw_setting(dice, problem))
            elif chance < 0.8:
                edit(sim, dice.choice(edited))
            else:  # enough to move the resonance of SRS out of its envelopes
                with sim.edit("ne") as ne:
                    ne *= 0.75
        sim.step(STEPS - taken)
        save_fields(sim, f"{seed}/{leg}.npz")
