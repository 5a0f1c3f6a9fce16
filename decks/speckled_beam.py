"""A speckled beam crosses a gas-bag plasma, and SBS and SRS grow from thermal noise.

pyf3d run decks/speckled_beam.py -n 2 --set intensity=6e14
"""

import pyf3d as pf

p = pf.parameters(
    intensity=1e15,
    profile="gas_bag.csv",
    length=400.0,
    width=36.0,
    across=64,
    along=256,
    until=15.0,
    directory="runs/speckled_beam",
    device="cpu",
)

sim = pf.Simulation(
    grid=pf.Grid(size=(p.width, p.width, p.length), zones=(p.across, p.across, p.along)),
    plasma=pf.Plasma.from_file(p.profile, ions={"C": 1, "H": 1}),
    beams=[pf.Beam(wavelength=0.351, intensity=p.intensity, profile=pf.PhasePlate(f_number=8))],
    physics=[pf.Absorption(), pf.SBS(), pf.SRS(trapping=True)],
    directory=p.directory,
    device=p.device,
)
sim.run(until=p.until)
