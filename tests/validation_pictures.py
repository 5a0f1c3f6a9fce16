"""Draws the pictures of docs/validation.md from 1D runs, and prints how far each is from theory.

python tests/validation_pictures.py [sbs] [srs] [cbet] [trapping]
"""

import contextlib
import io
import sys
import warnings
from pathlib import Path

import kinetic_theory
import numpy as np
from matplotlib.figure import Figure
from support.cases import CH, HE, beam, last, line, plasma, seeded_gain, simulation
from support.trapping import adept
from support.trapping.driven_waves import DrivenWave

import pyf3d as pf

DOCS = Path(__file__).parents[1] / "docs"
PENTANE = {"C": 5, "H": 12}
WEAK, NO_COLLISIONS = 1e-9, 1e-3  # a seed's share of the laser's power; a Coulomb logarithm
OTHER_CODE = {"marker": "x", "color": "k", "linestyle": "", "zorder": 3}


def amplified(process, nanometres, grid, medium, intensity, until):
    """The steady gain of a weak seed, in a run that chooses its own step and envelopes."""
    physics = [process(seed=WEAK, seed_wavelength=nanometres / 1e3, noise=False)]
    sim = simulation(grid, physics, medium, beam(intensity))
    return seeded_gain(sim, process.__name__.lower(), WEAK, until)


def exact(nanometres, length, intensity, ne, Te, Ti, ions, uz=0.0, **more):
    """`ne` and `uz` are numbers, or functions of z."""
    z = np.linspace(0, length, 2001)
    ne, uz = (each(z) if callable(each) else each for each in (ne, uz))
    rates = kinetic_theory.gain_rate(
        nanometres[:, None] / 1e3, intensity, ne, Te, Ti, ions, uz, **more
    )
    return length * rates.mean(axis=1)


def compare(axes, places, found, theory, colour="C0", curve="kinetic theory", runs="pyf3d"):
    """The runs as points, on the curve that `theory` gives."""
    fine = np.linspace(places[0], places[-1], 400)
    axes.plot(fine, theory(fine), colour, linewidth=1.2, label=curve)
    axes.plot(places, found, f"{colour}o", markersize=4.5, label=runs)
    miss = abs(found - theory(places)).max() / abs(theory(fine)).max()
    title = axes.get_title().replace("\n", " ")
    print(f"{title}, {runs}: the largest miss is {miss:.1%} of the peak", file=sys.stderr)


def sbs(left, right):
    left.set_title("SBS with two ion modes\n800 µm of uniform C$_5$H$_{12}$")
    places, medium = np.linspace(351.1, 352.7, 17), pf.Plasma(0.06, 3, 0.7, PENTANE)
    found = [amplified(pf.SBS, each, line(800, 320), medium, 1.5e15, 25) for each in places]
    compare(left, places, found, lambda nm: exact(nm, 800, 1.5e15, 0.06, 3, 0.7, PENTANE))

    def flow(z):
        return 0.9 * z / 1000 - 0.5

    right.set_title("SBS through a gradient of flow\n1 mm of CH, from -500 to 400 km/s")
    places, medium = (
        np.linspace(348.6, 353.2, 24),
        pf.Plasma(0.1, 2, 1, CH, (0, 0, lambda x, y, z: flow(z))),
    )
    found = [amplified(pf.SBS, each, line(1000, 400), medium, 1e15, 25) for each in places]

    compare(right, places, found, lambda nm: exact(nm, 1000, 1e15, 0.1, 2, 1, CH, flow))
    for axes in (left, right):
        axes.set(xlabel="scattered wavelength (nm)", ylabel="gain exponent")
        axes.locator_params(axis="x", nbins=6)


def srs(left, right):
    left.set_title("SRS beside a Vlasov code\n12 µm of uniform plasma at 3 keV")
    places, grid, intensity = np.linspace(552, 592, 17), line(12, 48), adept.SRS_INTENSITY
    for colour, name, electrons in (
        ("C0", "", kinetic_theory.juttner),
        ("C1", ", not relativistic", kinetic_theory.maxwellian),
    ):
        relativistic = electrons is kinetic_theory.juttner
        medium = plasma(HE, Te=3, coulomb_log=NO_COLLISIONS, relativistic=relativistic)
        found = [amplified(pf.SRS, each, grid, medium, intensity, 0.6) / 0.012 for each in places]

        def theory(nm, electrons=electrons):
            return exact(nm, 1000, intensity, 0.1, 3, 1, HE, electrons=electrons)

        compare(left, places, found, theory, colour, f"kinetic theory{name}", f"pyf3d{name}")
    gains = adept.SRS_GAINS
    left.plot(list(gains), list(gains.values()), **OTHER_CODE, label="ADEPT, not relativistic")
    left.set(xlabel="scattered wavelength (nm)", ylabel="gain exponent per mm", ylim=(0, 74))

    def ramp(z):
        return 0.08 + 0.04 * z / 1000

    right.set_title("SRS through a gradient of density\n1 mm of He, from 0.08 to 0.12 n$_c$")
    places = np.linspace(518, 582, 17)
    medium = pf.Plasma(lambda x, y, z: ramp(z), 2, 1, HE, coulomb_log=NO_COLLISIONS)
    found = [amplified(pf.SRS, each, line(1000, 640), medium, 2e14, 10) for each in places]
    more = {"electrons": kinetic_theory.juttner}
    compare(right, places, found, lambda nm: exact(nm, 1000, 2e14, ramp, 2, 1, HE, **more))
    right.set(xlabel="scattered wavelength (nm)", ylabel="gain exponent")


def probe_gain(angstroms, medium):
    beams = [
        pf.Beam(0.351, 5e14, angle=(12.5, 0), polarisation="y"),
        pf.Beam(0.351 + 1e-4 * angstroms, 5e10, angle=(-12.5, 0), polarisation="y"),
    ]
    sim = pf.Simulation(line(100, 8), medium, beams, [pf.CBET()])
    sim.run(until=30)
    return np.log(last(sim, "transmission_laser2"))


def cbet(left, right):
    for axes, name, ions, Ti, places in (
        (left, "He", HE, 1, np.linspace(-3.2, 3.2, 33)),
        (right, "C$_5$H$_{12}$", PENTANE, 0.7, np.linspace(-4.5, 4.5, 31)),
    ):
        axes.set_title(f"CBET from a pump to a weak probe\n100 µm of {name}, beams 25° apart")
        found = [probe_gain(each, pf.Plasma(0.06, 3, Ti, ions)) for each in places]

        def theory(shift, ions=ions, Ti=Ti):
            return exact(351 + shift / 10, 100, 5e14, 0.06, 3, Ti, ions, angle=25)

        compare(axes, places, found, theory)
        axes.set(xlabel="the probe's wavelength less the pump's (Å)", ylabel="gain exponent")


def trapping(left, right):
    left.set_title("SRS of a strong seed\n12 µm of uniform plasma at 3 keV")
    Te, intensity, nanometres, ratios = adept.STRONG_SEEDS[0]
    seeds = np.geomspace(1e-6, 2e-2, 14)
    for colour, traps in (("C0", True), ("C1", False)):
        weak, *gains = (
            adept.srs_gain(Te, intensity, adept.KROOK, seed, nanometres, adept.STEADY, traps)
            for seed in (1e-8, *seeds)
        )
        label = "pyf3d with trapping" if traps else "pyf3d without"
        left.semilogx(seeds, np.divide(gains, weak), f"{colour}o-", markersize=4.5, label=label)
    left.plot(list(ratios), list(ratios.values()), **OTHER_CODE, label="ADEPT")
    left.set(xlabel="the seed's share of the laser's power", ylabel="gain, over a weak seed's")

    right.set_title("A driven Langmuir wave\n$k\\lambda_{De}$ = 0.33, bounce number 0.5")
    wave, offsets = DrivenWave.langmuir(0.33), np.linspace(-2.5, 2, 10)

    def linear(offset):
        beat = wave.peak + offset * wave.width
        return wave.response(beat, 1 / wave.epsilon(beat)).imag

    fine, shares = np.linspace(offsets[0], offsets[-1], 200), linear(offsets) / linear(0)
    found, expected = shares * np.transpose([wave.absorbed(each, 0.5, 15) for each in offsets])
    right.plot(fine, linear(fine) / linear(0), "C1", linewidth=1.2, label="linear theory")
    right.plot(offsets, found, "C0o", markersize=4.5, label="pyf3d with trapping")
    right.plot(offsets, expected, **OTHER_CODE, label="Vlasov solver")
    right.set(
        xlabel="the drive's frequency less the peak's (half widths)",
        ylabel="absorption, over the linear peak's",
    )
    print(
        f"The driven wave: the largest miss is {abs(found / expected - 1).max():.0%}",
        file=sys.stderr,
    )


PICTURES = {draw.__name__: draw for draw in (sbs, srs, cbet, trapping)}

if __name__ == "__main__":
    warnings.simplefilter("ignore", pf.ModelWarning)
    for name in sys.argv[1:] or PICTURES:
        figure = Figure(figsize=(9.6, 3.9), layout="constrained")
        panels = figure.subplots(1, 2)
        with contextlib.redirect_stdout(io.StringIO()):  # each run's outline and summary
            PICTURES[name](*panels)
        for axes in panels:
            axes.title.set_fontsize(11)
            axes.grid(alpha=0.3)
            axes.legend(fontsize=9)
        figure.savefig(DOCS / f"validation_{name}.png", dpi=100)
