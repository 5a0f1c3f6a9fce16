"""The kinetic linear gain, on uniform plasmas and on a real corona."""

import numpy as np
import pytest
from support.cases import CH, HE, beam, last, line, plasma, seeded_gain, simulation

import pyf3d as pf

pytestmark = pytest.mark.usefixtures("on_device")


@pytest.mark.parametrize(
    ("ions", "Te", "process", "nanometres", "gain"),
    [
        (CH, 2.0, "sbs", 351.7086, 35.16),
        (CH, 2.0, "srs", 553.095, 59.78),
        (HE, 2.0, "sbs", 351.9153, 21.49),
        (HE, 2.0, "srs", 553.094, 60.80),
        (HE, 2.5, "sbs", 351.9737, 21.93),
        (HE, 2.5, "srs", 563.589, 29.48),
    ],
)
def test_the_peak_of_a_uniform_plasma(ions, Te, process, nanometres, gain, agrees):
    spectrum = simulation(line(1000, 8), medium=plasma(ions, Te=Te)).gain_spectrum(process)
    assert spectrum.wavelength.attrs["units"] == "um"
    assert (np.diff(spectrum.wavelength) > 0).all()
    name = f"{process.upper()} in {''.join(ions)} at {Te:g} keV"
    agrees(f"{name}: gain per mm", spectrum.max(), gain, rel=5e-3)
    agrees(f"{name}: shift, nm", float(spectrum.idxmax()) * 1e3 - 351, nanometres - 351, rel=5e-3)


RELATIVISTIC = [(0.1, 2, 551.03, 72.84), (0.1, 3, 570.28, 20.85), (0.15, 4, 630.90, 84.69)]


def collisionless_helium(ne, Te):
    return pf.Plasma(ne, Te, 1.0, HE, coulomb_log=1e-6)


@pytest.mark.parametrize(("ne", "Te", "nanometres", "gain"), RELATIVISTIC)
def test_electrons_are_relativistic_by_default(ne, Te, nanometres, gain, agrees):
    sim = simulation(line(1000, 8), medium=collisionless_helium(ne, Te))
    spectrum = sim.gain_spectrum("srs")
    name = f"Relativistic SRS in He at {ne:g} nc and {Te:g} keV"
    agrees(f"{name}: gain per mm", spectrum.max(), gain, rel=5e-3)
    agrees(f"{name}: shift, nm", float(spectrum.idxmax()) * 1e3 - 351, nanometres - 351, rel=1e-3)
    deck = pf.Simulation(line(1000, 8), collisionless_helium(ne, Te), beam(), [pf.SRS(noise=False)])
    assert deck.estimate()["srs_gain"].max() == pytest.approx(gain, rel=5e-3)


@pytest.mark.parametrize(("ne", "Te", "nanometres", "gain"), RELATIVISTIC)
def test_a_run_has_the_relativistic_gain(ne, Te, nanometres, gain, agrees):
    """The beam is weak, since the Langmuir wave's motion adds a share as large as the gain over
    one damping length."""
    physics = [pf.SRS(seed=1e-9, seed_wavelength=nanometres / 1e3, noise=False)]
    sim = simulation(line(400, 400), physics, collisionless_helium(ne, Te), beam(1e14))
    case = f"Relativistic SRS in He at {ne:g} nc and {Te:g} keV: simulated gain per mm"
    agrees(case, seeded_gain(sim, "srs", 1e-9, until=6) / 0.04, gain, rel=0.02)


def test_forward_srs_resonates_at_the_relativistic_plasma_frequency():
    """Its Langmuir wave is faster than light here, and only collisions damp it. To first order in
    theta = Te / (m c^2), w^2 = wp^2 (1 - 5 theta / 2) + 3 k^2 c^2 theta."""
    ne, theta, scattered = 0.04, 4 / 511, 0.8
    for _ in range(5):
        k = np.sqrt(1 - ne) - np.sqrt(scattered**2 - ne)
        scattered = 1 - np.sqrt(ne * (1 + 1 / 3648 - 2.5 * theta) + 3 * k**2 * theta)
    medium = pf.Plasma(ne, 4.0, 1.0, HE)
    spectrum = simulation(line(1000, 8), medium=medium).gain_spectrum("forward_srs")
    assert 1 - 0.351 / spectrum.idxmax() == pytest.approx(1 - scattered, rel=5e-4)


def test_the_spectrum_spans_both_ion_modes():
    medium = plasma({"C": 5, "H": 12}, ne=0.06, Te=3, Ti=0.7)
    spectrum = simulation(line(1000, 8), medium=medium).gain_spectrum("sbs")
    assert (spectrum[[0, -1]] < 0.01 * spectrum.max()).all()


def test_absorption_weakens_the_pump():
    absorbed = simulation(line(1000, 50), [pf.Absorption(langdon=False)]).gain_spectrum("sbs").max()
    assert absorbed == pytest.approx(35.16 * (1 - 0.6818) / -np.log(0.6818), rel=5e-3)


def test_a_resonance_narrower_than_a_zone_keeps_its_gain():
    ramp = plasma(HE, Te=0.6, Ti=0.3, ne=lambda x, y, z: 0.08 + 0.04 * z / 1000)
    wavelengths = np.linspace(0.52, 0.535, 7)
    coarse, fine = (
        simulation(line(1000, zones), medium=ramp).gain_spectrum("srs", wavelengths)
        for zones in (25, 4000)
    )
    assert fine.min() > 5
    np.testing.assert_allclose(coarse, fine, rtol=0.01)


def test_such_a_resonance_makes_no_spike_at_an_end_of_the_box():
    ramp = pf.Plasma(lambda x, y, z: 0.14 + 0.04 * z / 1000, 2, 1, CH)
    coarse, fine = (
        simulation(line(1000, zones), medium=ramp).gain_spectrum("srs") for zones in (16, 1000)
    )
    assert coarse.max() == pytest.approx(float(fine.max()), rel=0.02)


@pytest.mark.filterwarnings("ignore:.*refraction is not resolved")
def test_the_line_can_be_off_the_axis_and_follows_changes():
    halves = plasma(ne=lambda x, y, z: np.where(x < 0, 0.1, 0.05))
    sim = simulation(pf.Grid((100, 100, 1000), (4, 1, 8)), medium=halves)
    assert sim.gain_spectrum("sbs", x=-25).max() == pytest.approx(35.16, rel=5e-3)
    assert sim.gain_spectrum("sbs").max() < 25
    sim.set({"beams[0].intensity": 2e15})
    with sim.edit("ne") as ne:
        ne[...] = 0.1
    assert sim.gain_spectrum("SBS").max() == pytest.approx(2 * 35.16, rel=5e-3)


def test_no_resonance_means_no_gain():
    assert not simulation(line(100, 8), medium=plasma(ne=0)).gain_spectrum("sbs").any()
    assert simulation(line(100, 8), medium=plasma(ne=0.4)).gain_spectrum("srs").max() < 0.01


def corona(folder, physics=(), zones=500):
    medium = pf.Plasma.from_file(
        folder / "corona_lineout.csv", ions=CH, coulomb_log=7, relativistic=False
    )
    return simulation(line(1000, zones), physics, medium, beam(5e14))


def test_the_spectra_of_a_real_corona(real_data, agrees):
    sim = corona(real_data)
    sbs, srs = sim.gain_spectrum("sbs"), sim.gain_spectrum("srs")
    agrees("Kinetic SBS gain at its peak", sbs.max(), 3.425, rel=0.02)
    agrees("The shift of that peak, nm", float(sbs.idxmax()) * 1e3 - 351, 350.45 - 351, rel=0.02)
    agrees("Kinetic SBS gain at 350.2 nm", sbs.interp(wavelength=0.3502), 2.682, rel=0.02)
    agrees("Kinetic SRS gain at 560 nm", srs.interp(wavelength=0.56), 1.471, rel=0.02)
    agrees("Kinetic SRS gain at 600 nm", srs.interp(wavelength=0.6), 1.492, rel=0.02)


@pytest.mark.parametrize(
    ("nanometres", "gain"), [(350.2, 2.682), (350.45, 3.425), (350.6, 2.437), (350.8, 0.935)]
)
def test_simulated_sbs_gain_in_a_real_corona(nanometres, gain, real_data, agrees):
    sim = corona(real_data, [pf.SBS(seed=1e-9, seed_wavelength=nanometres / 1000, noise=False)])
    case = f"Simulated SBS gain at {nanometres} nm"
    agrees(case, seeded_gain(sim, "sbs", 1e-9, until=18), gain, abs=0.1)


@pytest.mark.parametrize(("nanometres", "gain"), [(560, 1.471), (600, 1.492)])
def test_simulated_srs_gain_in_a_real_corona(nanometres, gain, real_data, agrees):
    physics = [pf.SRS(seed=1e-9, seed_wavelength=nanometres / 1000, noise=False)]
    sim = corona(real_data, physics, zones=1000)
    case = f"Simulated SRS gain at {nanometres} nm, in 1000 zones"
    agrees(case, seeded_gain(sim, "srs", 1e-9, until=9), gain, rel=0.03)


def test_absorption_in_a_real_corona(real_data, agrees):
    sim = corona(real_data, [pf.Absorption(langdon=False)])
    sim.run(until=5)
    agrees("Transmission, with absorption", last(sim, "transmission"), 0.8418, rel=3e-3)


def test_the_gain_is_that_of_all_the_beams_together():
    beams = [beam(4e14), beam(6e14)]
    both = pf.Simulation(grid=line(1000, 8), plasma=plasma(), beams=beams, device="cpu")
    assert both.gain_spectrum("forward_srs").max() == pytest.approx(129.5, rel=5e-3)
