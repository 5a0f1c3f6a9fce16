"""Light that is bluer than the laser in the plasma's frame gives power back to it."""

import kinetic_theory
import numpy as np
import pytest
from support.cases import CH, HE, beam, last, line, mean_after, plasma, seeded_gain, simulation
from support.outcomes import differing, outcome
from support.ranks import NO_PICTURE, run_script

import pyf3d as pf

pytestmark = pytest.mark.usefixtures("on_device")
WEAK, BLUE, RED = 1e-9, 350.307, 351.695  # the two resonances of the standard case, in nm
LIGHT_SPEED = 2.99792458e10  # cm/s


def seeded(nanometres, seed=WEAK, **more):
    return [pf.SBS(seed=seed, seed_wavelength=nanometres / 1000, noise=False, **more)]


def sheared(first, last, length):
    """The standard plasma, with uz going from one speed to the other."""
    return plasma(flow=(0, 0, lambda x, y, z: first + (last - first) * z / length))


def rates(nanometres, first=0.0, last=0.0, intensity=1e15, Ti=1, ions=CH):
    """The kinetic gain per um, as (wavelength, place)."""
    uz = first + (last - first) * (np.arange(1000) + 0.5) / 1000
    wavelengths = np.reshape(nanometres, (-1, 1)) / 1000
    return kinetic_theory.gain_rate(wavelengths, intensity, 0.1, 2, Ti, ions, uz)


def has_it(sim):
    return any(name.startswith("opposite_ion_wave") for name in sim.state)


@pytest.mark.parametrize("flow", [(-0.5, 0.4), (0.4, -0.5)], ids=["rising", "falling"])
@pytest.mark.parametrize("nanometres", [350.4, 351.0, 351.4])
def test_a_seed_that_crosses_both_resonances(nanometres, flow, agrees):
    sim = simulation(line(1000, 400), seeded(nanometres), sheared(*flow, 1000))
    case = f"SBS gain less loss at {nanometres} nm, 1 mm of CH, uz from {flow[0]} to {flow[1]}"
    theory = 1000 * rates(nanometres, *flow).mean()
    agrees(case, seeded_gain(sim, "sbs", WEAK, until=15), theory, abs=0.1)


@pytest.mark.parametrize("planes", [1, "auto"])
@pytest.mark.parametrize("nanometres", [350.1, BLUE, 350.5])
def test_a_blue_seed_loses_in_plasma_at_rest(nanometres, planes, agrees):
    sim = simulation(line(140, 56), seeded(nanometres), planes_per_step=planes)
    case = f"SBS of a blue seed at {nanometres} nm, in 140 um of CH at rest"
    agrees(case, seeded_gain(sim, "sbs", WEAK, until=12), 140 * rates(nanometres).mean(), abs=0.1)


@pytest.mark.parametrize("envelope", [0.345, 0.356])
def test_a_narrow_resonance_is_in_its_place_far_from_the_envelope(envelope):
    """The seed is on its flank, where a shift of 0.1 rad/ps changes the loss by a fifth."""
    fine = np.linspace(349, 351, 2001)
    loss = -40 * rates(fine, -0.3, -0.3, 2e14, 0.4, HE)[:, 0]
    flank = np.flatnonzero(loss > loss.max() / 2)[0]
    medium = plasma(HE, Ti=0.4, flow=(0, 0, -0.3))
    sim = simulation(line(40, 16), seeded(fine[flank], wavelength=envelope), medium, beam(2e14))
    assert seeded_gain(sim, "sbs", WEAK, until=30) == pytest.approx(-loss[flank], rel=0.05)


@pytest.mark.slow
def test_noise_loses_in_a_flow_that_rises_toward_the_entrance(agrees):
    def grown(*flow):
        """Each place makes light in proportion to its gain."""
        gains = rates(np.linspace(348.5, 353.5, 500), *flow, intensity=2e15) * 0.6
        return (np.maximum(gains, 0) * np.exp(gains.cumsum(axis=1) - gains / 2)).sum()

    def run(*flow):
        sim = simulation(line(600, 150), [pf.SBS()], sheared(*flow, 600), beam(2e15))
        sim.run(until=300)
        return mean_after(sim, "sbs_reflectivity", 12), has_it(sim)

    (falling, needed), (rising, also_needed) = run(0.7, -0.7), run(-0.7, 0.7)
    assert needed and not also_needed
    case = "SBS from noise in uz from 0.7 to -0.7, over that in the reverse"
    agrees(case, falling / rising, grown(0.7, -0.7) / grown(-0.7, 0.7), rel=0.15)


@pytest.mark.parametrize(
    ("physics", "flow", "laser"),
    [
        ([pf.SBS()], (0, 0), beam()),
        ([pf.SBS()], (-1, 0.2), beam()),
        ([pf.SBS()], (0.15, -0.15), beam()),
        ([pf.SBS()], (0.7, -0.7), beam(1e13)),
        ([pf.SBS()], (0, 0), beam(broadband=pf.Broadband("0.5 THz"))),
        ([pf.SBS(seed=WEAK)], (0, 0), beam()),
        (seeded(352.2), (-0.5, 0.4), beam()),
        (seeded(BLUE), (0, 0), beam(1e12)),
        (seeded(BLUE, seed=0), (0, 0), beam()),
    ],
    ids=["rest", "corona", "subsonic", "no gain", "band", "peak", "red", "faint", "no seed"],
)
@pytest.mark.filterwarnings("ignore::pyf3d.ModelWarning")
def test_a_run_that_would_lose_next_to_nothing_keeps_one_wave(physics, flow, laser):
    assert not has_it(simulation(line(300, 100), physics, sheared(*flow, 300), laser))


@pytest.mark.parametrize("planes", [1, 4])
def test_a_strong_seed_gives_the_laser_its_photons(planes):
    """Manley and Rowe: each photon leaves its loss of frequency, and twice its momentum."""
    sim = simulation(line(60, 60), seeded(BLUE, seed=0.3), planes_per_step=planes)
    sim.run(until=12)
    lost = 0.3 - last(sim, "sbs_reflectivity")
    assert lost > 0.25
    assert last(sim, "transmission") - 1 == pytest.approx(lost * BLUE / 351, rel=1e-3)
    assert abs(last(sim, "energy_error")) < 2e-3
    assert last(sim, "wave_heating") == pytest.approx(lost * (1 - BLUE / 351), rel=0.01)
    heat, force = (float(sim.gather(name).sum()) * 1e-4 for name in ("ion_heating", "light_force"))
    assert heat == pytest.approx(1e15 * lost * (1 - BLUE / 351), rel=0.02)
    assert force == pytest.approx(-2e15 * lost * 0.9**0.5 / LIGHT_SPEED * 100, rel=0.02)
    assert abs(sim.gather("opposite_ion_wave")).max() > 10 * abs(sim.gather("ion_wave")).max()


def test_a_seed_between_two_colours_gains_from_one_and_loses_to_the_other():
    """Each colour also scatters off the other's wave, so the gains add only while they are low."""
    colours = {351.0: 2.5e14, 352.39: 1.25e14}
    beams = [pf.Beam(nanometres / 1000, intensity) for nanometres, intensity in colours.items()]
    sim = pf.Simulation(line(60, 24), plasma(), beams, seeded(RED))
    sim.run(until=20)
    gains = [60 * rates(RED * 351 / own, intensity=each).mean() for own, each in colours.items()]
    assert gains[1] < -0.2
    found = np.log(mean_after(sim, "sbs_reflectivity", 8) / WEAK)
    assert found == pytest.approx(sum(gains), abs=0.02)


@pytest.mark.slow
def test_a_broadband_laser_takes_back_what_it_gives():
    laser = beam(5e14, broadband=pf.Broadband(80, spectrum="flat", lines=512))
    sim = simulation(line(100, 50), seeded(RED), laser=laser)
    sim.run(until=60)
    shifts = np.linspace(-40, 40, 401) / kinetic_theory.LASER
    spectrum = 100 * rates(RED * (1 + shifts), intensity=5e14)[:, 0]
    assert np.maximum(spectrum, 0).mean() > 0.08
    found = np.log(mean_after(sim, "sbs_reflectivity", 2) / WEAK)
    assert found == pytest.approx(spectrum.mean(), abs=0.03)


@pytest.mark.parametrize("back", [0, -25], ids=["apart", "along"])
@pytest.mark.filterwarnings("ignore::pyf3d.ModelWarning")
def test_a_seed_loses_to_each_of_two_beams(back):
    beams = [beam(2e14, angle=(angle, 0), polarisation="y") for angle in (25, -15)]
    physics = seeded(350.33, seed_angle=(back, 0))
    sim = pf.Simulation(line(40, 16), plasma(), beams, physics)
    estimate = np.log(float(sim.estimate()["sbs_reflectivity"]) / WEAK)
    assert estimate < -0.4
    sim.run(until=12)
    own = last(sim, "sbs1_reflectivity" if back else "sbs_reflectivity")
    assert np.log(own / WEAK) == pytest.approx(estimate, abs=0.03)


def test_a_flow_across_the_box_puts_a_seed_on_the_opposite_resonance():
    medium = plasma(ne=lambda x, y, z: 0.1 + 1e-7 * x, flow=(2.2, 0, 0))
    physics = seeded(RED, seed_angle=(-35, 0))
    sim = simulation(pf.Grid((200, 100, 30), (4, 1, 12)), physics, medium)
    estimate = np.log(float(sim.estimate()["sbs_reflectivity"]) / WEAK)
    assert estimate < -0.3
    assert seeded_gain(sim, "sbs", WEAK, until=8) == pytest.approx(estimate, rel=0.05)


@pytest.mark.parametrize("change", ["seed", "intensity", "flow"])
def test_it_is_added_when_a_change_calls_for_it(change, capsys):
    nanometres = RED if change == "flow" else BLUE
    physics = seeded(nanometres, seed=0 if change == "seed" else WEAK)
    sim = simulation(line(60, 24), physics, laser=beam(1e12 if change == "intensity" else 1e15))
    sim.run(until=1)
    assert not has_it(sim)
    uz = 0.62 * (change == "flow")
    if uz:
        with sim.edit("uz") as flow:
            flow[...] = uz
    else:
        sim.set({"physics[0].seed": WEAK, "beams[0].intensity": 1e15})
    theory = 60 * rates(nanometres, uz, uz).mean()
    assert theory < -1.5
    assert seeded_gain(sim, "sbs", WEAK, until=14) == pytest.approx(theory, rel=0.03)
    assert "opposite ion wave" in capsys.readouterr().out


@pytest.mark.slow
def test_a_run_with_no_room_for_the_waves_is_refused():
    angles = [(x, y) for x in (-30, -10, 10, 30) for y in (-20, 0, 20)]
    beams = [beam(1e14, angle=angle) for angle in angles]
    physics = [pf.CBET(), *seeded(BLUE, seed_angle=(10, 0)), pf.SRS(wavelength=0.553)]
    with pytest.raises(pf.Error, match=r"opposite ion waves of SBS.*fewer beams"):
        pf.Simulation(line(40, 16), plasma(), beams, physics).step(1)


DECK = f"""
    import sys
    import pyf3d as pf
    {NO_PICTURE}

    sim = pf.Simulation(
        pf.Grid((16, 16, 96), (8, 1, 48)),
        pf.Plasma(0.1, 2, 1, "CH", flow=(0, 0, lambda x, y, z: z / 2000)),
        [pf.Beam(0.351, 1e15, pf.PhasePlate(8))],
        [pf.Absorption(), pf.Hydro(), pf.SBS(seed_wavelength=0.3503, trapping=True)],
        directory="run",
    )
    sim.add(pf.Snapshot(["sbs", "ion_wave", "Ti", "uz"], pf.Steps(40)))
    last = int(sys.argv[1])
    sim.step(21)
    if last > 21:
        sim.set({{"physics[2].seed": 0.05}})
        sim.step(last - 21)
"""


@pytest.mark.slow
def test_it_is_the_same_on_slabs_and_across_restarts(tmp_path):
    said = {}
    for name, launches in {"straight": [(None, 160)], "cut": [(None, 70), (2, 160)]}.items():
        (folder := tmp_path / name).mkdir()
        runs = (run_script(DECK, folder, ranks, args=[str(steps)]) for ranks, steps in launches)
        said[name] = "".join(each.stdout for each in runs)
    assert "From t = " in said["straight"] and "Resuming" in said["cut"]
    assert differing(outcome(tmp_path / "cut/run"), outcome(tmp_path / "straight/run")) == []
