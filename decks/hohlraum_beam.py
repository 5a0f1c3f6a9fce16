"""A piece of one beam in the gas fill of a hohlraum, cut from a rad-hydro snapshot.

The manual's tutorial takes it through a design study. make_snapshot.py writes the snapshot.
"""

import pyf3d as pf

p = pf.parameters(
    intensity=6e14, dimensions="3d", across=32, until=60.0, snapshot="snapshot.nc", dumps=True
)

plasma = pf.Plasma.from_file(
    p.snapshot,
    materials={"helium": "He", "gold": "Au"},
    origin=(500, 0, 4134),  # um: 1 mm past where the beam enters the hohlraum
    direction=(0.5, 0, -0.866),
)
sim = pf.Simulation(
    grid=pf.Grid(size=(1.4 * p.across, 1.4 * p.across, 2000), zones=(p.across, p.across, 160)),
    plasma=plasma,
    beams=[pf.Beam(wavelength=0.351, intensity=p.intensity, profile=pf.PhasePlate(f_number=8))],
    physics=[pf.Absorption(), pf.SBS()],
    dimensions=p.dimensions,
    directory="runs/hohlraum_beam",
)
if p.dumps:  # for the images and the feedback; a scan needs none
    sim.add(pf.PlaneDump(every=pf.Steps(2)))
    sim.add(pf.Snapshot(["laser_intensity", "sbs_intensity"], every=10))
    deposits = ["electron_heating", "ion_heating", "light_force"]
    sim.add(pf.Snapshot(deposits, every=10, average=pf.Steps(8)))
sim.run(until=p.until)
