"""Two or three quads cross in a hohlraum's gas fill, trade power (CBET), and backscatter.

pyf3d run decks/crossing_beams.py -n 2 --set beams=3

The box lies along a quad of the 23.5 degree cone. Its neighbours in the 30 degree cone are 15
degrees to either side. Each shift in wavelength is a run of its own.
"""

import numpy as np
from matplotlib.figure import Figure

import pyf3d as pf

p = pf.parameters(
    beams=2,  # quads
    intensity=7e14,  # of each quad
    shifts=(-1.0, 0.0, 1.0),  # the inner quad's wavelength less its neighbours', in angstrom
    spot=70.0,
    depth=0.0,  # the size along y in um; 0 is 2D
    length=400.0,
    until=30.0,
    directory="runs/crossing_beams",
)
ANGLES = (0, 15, -15)
width = 1.6 * p.spot + 0.3 * p.length + 20


def quad(angle, shift):
    plate = pf.PhasePlate(f_number=8, spot=p.spot, focus=p.length / 2)
    wavelength = 0.351 - 1e-4 * shift * (angle != 0)
    whole = pf.Beam(
        wavelength, p.intensity, profile=plate, angle=(angle, 0), polarisation_smoothing=True
    )
    return pf.quad(whole)


def run(shift):
    zones = (32 * round(width / 32 / 0.55 + 0.5), round(p.depth / 2) or 1, round(p.length / 2.5))
    sim = pf.Simulation(
        grid=pf.Grid((width, p.depth or p.spot, p.length), zones, rim=8),
        plasma=pf.Plasma(
            ne=lambda x, y, z: 0.11 + 0.005 * z / p.length,
            Te=2.8,
            Ti=0.5,
            ions="He",
            flow=(0.05, 0, lambda x, y, z: -0.1 * z / p.length),  # um/ps
        ),
        beams=[beam for angle in ANGLES[: p.beams] for beam in quad(angle, shift)],
        physics=[
            pf.Absorption(),
            pf.CBET(),
            pf.SBS(trapping=True),
            pf.SRS(trapping=True),
            pf.Hydro(),
        ],
        directory=f"{p.directory}/{p.beams}/{shift:+g}",
    )
    with sim:
        sim.run(until=p.until)
    return sim


figure = Figure(figsize=(9, 3.4), layout="constrained")
panels = figure.subplots(1, 3)
for shift in np.atleast_1d(p.shifts):
    sim = run(shift)
    columns = ("transmission", "sbs_reflectivity", "srs_reflectivity")
    shares = [sim.history[f"{name}_laser1"] for name in columns]
    for axes, share, title in zip(panels, shares, ("transmitted", "SBS", "SRS"), strict=True):
        axes.plot(share["time"], share, label=f"{shift:+g} Å")
        axes.set(xlabel="time (ps)", title=title)
    if sim.rank == 0:
        late = (float(share.sel(time=slice(p.until / 2, None)).mean()) for share in shares)
        said = "{:.1%} transmitted, {:.2%} SBS, {:.2%} SRS".format(*late)
        print(f"At {shift:+g} angstrom the inner quad has {said}.")

if sim.rank == 0:
    panels[0].set_ylabel("share of the inner quad's power")
    panels[0].legend()
    figure.savefig(f"{p.directory}/{p.beams}/shifts.png", dpi=100)
