"""Beams at any angle: the power that they trade, their backscatter, and what is refused.

The values are those of kinetic theory for plane waves, computed apart from the product.
"""

import re

import numpy as np
import pytest
from support import cases
from support.cases import beam, last, line
from support.commands import command
from support.ranks import ROOT

import pyf3d as pf

pytestmark = pytest.mark.usefixtures("on_device")

HELIUM = pf.Plasma(0.06, 3, 1, "He")
PLATE = pf.PhasePlate(8)


def pair(shift, angles=(12.5, -12.5), pump=5e14, probe=5e10, **more):
    """The shift is in angstrom."""
    more.setdefault("polarisation", "y")
    return [
        pf.Beam(0.351, pump, angle=(angles[0], 0), **more),
        pf.Beam(0.351 + 1e-4 * shift, probe, angle=(angles[1], 0), **more),
    ]


def simulation(beams, grid=None, plasma=HELIUM, physics=None, **options):
    physics = [pf.CBET()] if physics is None else physics
    return pf.Simulation(
        grid or line(100, 8), plasma, beams, physics, device=cases.DEVICE, **options
    )


def probe_gain(sim, until=30):
    sim.step(round(until / sim.dt))
    return np.log(last(sim, "transmission_1"))


def theory(sim):
    return np.log(float(sim.estimate()["transmission_laser2"]))


@pytest.mark.parametrize(
    ("shift", "gain"), [(2.0, 0.265), (2.39, 1.066), (2.8, 0.064), (-2.39, -1.064)]
)
def test_a_probes_gain_against_its_shift(shift, gain, agrees):
    sim = simulation(pair(shift))
    assert theory(sim) == pytest.approx(gain, abs=0.003)
    case = f"Gain of a probe 25 degrees from a pump, shifted by {shift} angstrom, He, 100 um"
    agrees(case, probe_gain(sim), gain, abs=0.035)


def test_a_flow_takes_the_place_of_the_shift(agrees):
    sim = simulation(pair(0), plasma=pf.Plasma(0.06, 3, 1, "He", flow=(-0.487, 0, 0)))
    assert theory(sim) == pytest.approx(1.065, rel=0.005)
    agrees("The same with no shift, in a flow of -0.487 um/ps", probe_gain(sim), 1.065, rel=0.03)


@pytest.mark.parametrize(
    ("angles", "shift", "gain", "until"),
    [((5, -5), 0.97, 1.060, 70), ((40, -40), 6.81, 1.255, 12), ((0, 45), 4.16, 1.306, 20)],
)
def test_the_gain_at_other_angles(angles, shift, gain, until, agrees):
    sim = simulation(pair(shift, angles), line(100, 16 if until < 30 else 4))
    assert theory(sim) == pytest.approx(gain, rel=0.005)
    case = "The same on resonance, with the beams at {} and {} degrees".format(*angles)
    agrees(case, probe_gain(sim, until), gain, rel=0.03)


def test_beams_polarised_in_their_plane_gain_as_the_square_of_their_cosine(agrees):
    sim = simulation(pair(6.81, (40, -40), polarisation=None), line(100, 16))
    assert theory(sim) == pytest.approx(0.0378, rel=0.005)
    case = "At 40 and -40 degrees, polarised in the plane of the beams"
    agrees(case, probe_gain(sim, 12), 0.0378, rel=0.05)


@pytest.mark.parametrize(
    ("shift", "gain"), [(0.8, 0.033), (1.5, 0.230), (2.2, 0.346), (2.9, 0.292)]
)
def test_two_ion_modes(shift, gain, agrees):
    sim = simulation(pair(shift), plasma=pf.Plasma(0.06, 3, 0.7, "C5H12"))
    case = f"At 25 degrees in C5H12, shifted by {shift} angstrom"
    agrees(case, probe_gain(sim, 20), gain, abs=0.015)


def test_the_plasma_is_a_wave_plate(agrees):
    pump, probe = pair(2.0)[0], pair(2.0, polarisation=45)[1]
    sim = simulation([pump, probe])
    probe_gain(sim)
    q, u, v = (last(sim, f"stokes_{letter}_laser2") for letter in "quv")
    case = "Phase between the parts of a probe polarised at 45 degrees, 2 angstrom, rad"
    agrees(case, np.arctan2(v, u), 0.188, rel=0.1)
    assert np.log((1 - q) / (1 + q)) == pytest.approx(0.265, abs=0.035)
    assert last(sim, "stokes_q_laser1") == pytest.approx(-1, abs=1e-4)


def test_equal_beams_deplete_each_other(agrees):
    sim = simulation(pair(2.39, probe=5e14), line(50, 4))
    assert np.exp(theory(sim)) == pytest.approx(1.488, rel=0.002)
    agrees("Equal beams, 50 um: out over in", np.exp(probe_gain(sim)), 1.488, rel=0.015)
    given = last(sim, "transfer_laser1_to_laser2")
    assert 2 * given == pytest.approx(1 - last(sim, "transmission_laser1"), rel=2e-3)


def gaussians(turn):
    """The same crossing, turned in the box. A beam's intensity is its flux along z."""
    beams = [
        pf.Beam(
            0.351 + 1e-4 * shift,
            5e14 * np.cos(np.radians(angle + turn)) / np.cos(np.radians(angle)),
            profile=pf.Gaussian(40, focus=300),
            angle=(angle + turn, 0),
            polarisation="y",
        )
        for angle, shift in ((12.5, 0), (-12.5, 2.39))
    ]
    return simulation(beams, pf.Grid((440 + 16 * turn, 10, 600), (64, 1, 32), rim=30))


def test_gaussian_beams_trade_the_same_power_however_the_box_is_turned(agrees):
    straight, turned = gaussians(0), gaussians(20)
    assert np.exp([theory(straight), theory(turned)]) == pytest.approx([1.813] * 2, rel=0.005)
    found = np.exp(probe_gain(straight))
    agrees("Equal Gaussian beams of waist 40 um, in 2D: out over in", found, 1.813, rel=0.03)
    probe_gain(turned)
    watts = [
        last(sim, "transfer_laser1_to_laser2") * last(sim, "incident_power")
        for sim in (straight, turned)
    ]
    agrees("The power that they trade, if turned by 20 degrees", watts[1] / watts[0], 1, rel=0.03)


@pytest.mark.parametrize(("shift", "gain"), [(2.0, 0.352), (2.39, 0.510), (2.8, 0.256)])
def test_speckles_spread_the_resonance(shift, gain, agrees):
    beams = pair(shift, pump=1e14, probe=1e10, profile=PLATE)
    sim = simulation(beams, pf.Grid((256, 10, 100), (256, 1, 12)))
    assert 5 * theory(sim) == pytest.approx(gain, abs=0.015)
    case = f"With f/8 phase plates, a pump of 1e14 W/cm^2 and {shift} angstrom: 5 times the gain"
    agrees(case, 5 * probe_gain(sim), gain, abs=0.05)


def test_bandwidth_lowers_the_gain_as_theory_says():
    beams = pair(2.39, pump=1e14, probe=1e10)
    beams[0] = pf.Beam(
        0.351, 1e14, angle=(12.5, 0), polarisation="y", ssd=pf.SSD(depth=2, modulator=1)
    )
    sim = simulation(beams)
    probe_gain(sim, 25 + 2 * np.pi)
    gain = np.log(cases.mean_after(sim, "transmission_1", 25))
    assert gain == pytest.approx(theory(sim), rel=0.15)
    assert gain < 0.2 * 1.066 / 5


def test_a_tilted_beam_has_its_backscatter(agrees):
    seed = pf.SBS(seed=1e-9, noise=False, seed_angle=(-30, 0))
    sim = simulation([beam(5e14, angle=(30, 0))], line(140, 32), cases.plasma(), [seed])
    assert float(sim.gain_spectrum("sbs").max()) == pytest.approx(3.281, rel=0.002)
    case = "SBS gain of a beam at 30 degrees, CH, 140 um, 5e14 W/cm^2"
    agrees(case, cases.seeded_gain(sim, "sbs", 1e-9, 12), 3.281, rel=0.02)


def test_two_beams_amplify_one_seed(agrees):
    beams = [beam(5e14, angle=(angle, 0), polarisation="y") for angle in (20, -20)]
    seed = pf.SBS(seed=1e-9, wavelength=0.3517, noise=False)
    sim = simulation(beams, line(140, 32), cases.plasma(), [seed])
    estimate = np.log(float(sim.estimate()["sbs_reflectivity"]) / 1e-9)
    assert estimate == pytest.approx(5.256, rel=0.002)
    case = "SBS gain along -z, from two such beams at 20 and -20 degrees"
    agrees(case, cases.seeded_gain(sim, "sbs", 1e-9, 14), 5.256, rel=0.03)


def test_raman_light_that_only_a_neighbour_amplifies_is_carried():
    """It resonates 17 nm from each beam's own light, which hardly gains."""
    beams = [beam(5e13, angle=(angle, 0), polarisation="y") for angle in (40, -40)]
    sim = simulation(beams, line(140, 16), pf.Plasma(0.1, 2, 1, "CH"), [pf.SRS()])
    estimate = float(sim.estimate()["srs_reflectivity"])
    sim.run(until=40)
    ratio = cases.mean_after(sim, "srs_reflectivity", 8) / estimate
    assert 0.4 < ratio < 2.5  # the noise of so narrow a line wanders slowly


@pytest.mark.parametrize(
    ("angles", "back"), [((40,), 0), ((30, -30), 0), ((30, -30), -30)], ids=["one", "two", "along"]
)
def test_a_seed_is_at_the_peak_of_the_gain_in_its_own_direction(angles, back):
    beams = [beam(1e14, angle=(angle, 0), polarisation="y") for angle in angles]
    seed = pf.SRS(seed=1e-9, seed_angle=(back, 0), noise=False)
    sim = simulation(beams, line(140, 32), cases.plasma(), [seed])
    estimate = np.log(float(sim.estimate()["srs_reflectivity"]) / 1e-9)
    assert estimate > 1
    assert cases.seeded_gain(sim, "srs", 1e-9, 6) == pytest.approx(estimate, rel=0.05)


@pytest.mark.parametrize("apart", [0, 10, 70])
def test_the_outline_has_the_gain_along_each_beam(apart, capsys):
    beams = [
        beam(intensity, profile=pf.Gaussian(10), angle=(angle, 0), pointing=(side * apart, 0))
        for intensity, angle, side in ((1e15, 20, 1), (3e14, -15, -1))
    ]
    grid = pf.Grid((320, 10, 100), (64, 1, 32), rim=12)
    sim = simulation(beams, grid, cases.plasma(), [pf.SBS()])
    sim.step()
    said = re.findall(r"the peak linear gain is (\S+)", capsys.readouterr().out)
    peaks = [float(sim.gain_spectrum("sbs", beam=number).max()) for number in (0, 1)]
    assert list(map(float, said)) == pytest.approx(peaks, rel=0.02)


@pytest.mark.parametrize(
    ("angles", "physics", "words"),
    [
        ((23.5, 30), [pf.CBET()], r"pass none\. Add pf\.Hydro"),
        ((28, 36, 46, 58), [pf.Absorption()], r"beams\[0\].* path is 0\.8.* Tilt z"),
        ((50, -50), [pf.Absorption(), pf.Hydro(damping=0.1)], r"path is 1\.5.* Add pf\.CBET"),
    ],
)
def test_beams_that_one_envelope_would_get_wrong_are_refused(angles, physics, words):
    beams = [beam(profile=PLATE, angle=(angle, 0)) for angle in angles]
    with pytest.raises(pf.Error, match=words):
        simulation(beams, pf.Grid((32, 10, 100), (256, 1, 16)), physics=physics).step()


@pytest.mark.parametrize("angle", [23, 44, 55])
def test_a_tilted_beam_is_absorbed_along_its_path(angle, agrees):
    depths = []
    for tilt in ((0, 0), (angle, 0)):
        sim = simulation(
            [beam(1e10, angle=tilt)], line(1000, 20), cases.plasma(), [pf.Absorption()]
        )
        sim.run(until=8)
        depths.append(-np.log(last(sim, "transmission")))
    assert -np.log(float(sim.estimate()["transmission"])) == pytest.approx(depths[1], rel=1e-4)
    case = f"Optical depth at {angle} degrees, over that along z"
    agrees(case, depths[1] / depths[0], 1 / np.cos(np.radians(angle)), rel=0.005)


def three_beams(physics, **more):
    beams = [
        beam(3e15, profile=PLATE, angle=angle, detuning=detuning, **more)
        for angle, detuning in (((0, 0), -1.2), ((14, 0), 0), ((-12, 8), 0.3))
    ]
    grid = pf.Grid((24, 20, 90), (32, 1, 48))
    return simulation(beams, grid, cases.plasma(), physics, planes_per_step=1)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::pyf3d.ModelWarning")
def test_energy_balances_with_three_beams_and_everything_on():
    scatter = {"seed": 1e-3, "saturation": 0.2, "trapping": True}
    physics = [pf.Absorption(), pf.SBS(**scatter), pf.SRS(**scatter), pf.ForwardSRS()]
    physics += [pf.CBET(trapping=True), pf.Hydro(), pf.HeatConduction()]
    sim = three_beams(physics, polarisation_smoothing=True)
    sim.run(until=3)
    assert abs(sim.history["energy_error"]).max() < 1e-3
    for name in ("sbs_reflectivity", "srs_reflectivity", "transfer_laser1_to_laser2"):
        assert abs(sim.history[name]).max() > 2e-3


@pytest.mark.filterwarnings("ignore::pyf3d.ModelWarning")
def test_photons_are_conserved_among_three_beams_and_their_backscatter():
    physics = [pf.CBET(), pf.SBS(seed=1e-3), pf.SRS(seed=1e-3, wavelength=0.553)]
    sim = three_beams(physics, pulse=[(0, 1), (1.2, 1), (1.2, 0)])
    sim.run(until=1.2)
    sim.set({"physics[1].seed": 0, "physics[2].seed": 0})
    sim.run(until=2.2)  # until the box is dark
    history = sim.history
    shares = {name: history[name] * history["reference_power"] for name in history}
    shares = {n: float(each.sum() / history["incident_power"].sum()) for n, each in shares.items()}
    raman = 0.553 / 0.351
    photons = (
        shares["transmission"] + shares["sbs_reflectivity"] + raman * shares["srs_reflectivity"]
    )
    assert photons == pytest.approx(1 + 1e-3 + 1e-3 * raman, abs=1e-4)
    assert shares["srs_reflectivity"] > 0.05 and abs(shares["transfer_laser1_to_laser2"]) > 0.01


def test_damped_waves_push_the_plasma_across_the_box():
    sim = simulation(pair(2.39, probe=5e14), line(50, 4))
    probe_gain(sim)
    force = [float(sim.gather(name).mean()) * 50e-4 for name in ("light_force_x", "light_force")]
    flux = last(sim, "transfer_laser1_to_laser2") * 1e15
    turned = 2 * np.sqrt(0.94) * np.sin(np.radians(12.5)) * flux / 299792458
    assert force == pytest.approx([turned, 0], abs=0.01 * turned)


def test_thermal_backscatter_does_not_double_when_the_grid_holds_both_lenses():
    def reflected(zones):
        beams = [beam(1e13, profile=pf.PhasePlate(20), angle=(a, 0)) for a in (6, -6)]
        grid = pf.Grid((45, 45, 100), (zones, 1, 32))
        sim = simulation(beams, grid, cases.plasma(), [pf.SBS()], planes_per_step=1)
        sim.run(until=8)
        return cases.mean_after(sim, "sbs_reflectivity", 3)

    # Noise goes by modes: each beam has 24 of its own on the coarse grid, and they share the 96.
    assert reflected(24) / (2 * 24) == pytest.approx(reflected(96) / 96, rel=0.15)


def test_pairs_that_never_meet_or_resonate_have_no_wave():
    def waves(beams, grid=None):
        return [name for name in simulation(beams, grid).state if name.startswith("ion_wave")]

    assert waves(pair(2)) == ["ion_wave_laser1_to_laser2", "ion_wave_laser2_to_laser1"]
    assert not waves(pair(20), line(100, 32))
    apart = [
        beam(profile=pf.Gaussian(10), angle=(a, 0), pointing=(5 * a, 0)) for a in (12.5, -12.5)
    ]
    assert not waves(apart, pf.Grid((320, 10, 100), (64, 1, 16), rim=12))


def test_a_pair_begins_to_trade_when_it_is_tuned_into_resonance():
    sim = simulation(pair(20), line(100, 32))
    sim.run(until=1)
    sim.set({"beams[1].detuning": 1.5289 * (20 - 2.39) / (1 + 22.39 / 3510)})
    assert probe_gain(sim) == pytest.approx(1.066, abs=0.035)


def test_eight_envelopes_trade_as_theory_says():
    turns = np.exp(2j * np.pi * np.arange(8) / 8)
    beams = [
        beam(1e14, angle=(25 * turn.real, 25 * turn.imag), detuning=-1.5 * (i % 2))
        for i, turn in enumerate(turns)
    ]
    sim = simulation(beams, plasma=pf.Plasma(0.06, 3, 1, "C5H12", flow=(0.3, 0, 0)))
    estimate = sim.estimate()
    probe_gain(sim, 15)
    names = [f"transmission_laser{i + 1}" for i in range(8)]
    expected = np.array([float(estimate[name]) for name in names])
    assert np.ptp(expected) > 0.1
    assert [last(sim, name) for name in names] == pytest.approx(expected, abs=0.012)


def test_the_gain_spectrum_of_a_pair():
    sim = simulation(pair(1.0))
    gain = sim.gain_spectrum("cbet")
    best = gain.isel(wavelength=gain.argmax("wavelength"))
    assert [float(best), 1e4 * float(best["shift"])] == pytest.approx([1.066, 2.39], rel=0.003)
    assert float(gain.min()) == pytest.approx(-1.064, rel=0.003)
    back = sim.gain_spectrum("cbet", 0.3511 + 2.39e-4, beam=0, pump="laser2")
    assert float(back) == pytest.approx(1.066e-4, rel=0.003)
    for wrong, words in (({"pump": 1, "beam": 1}, "separate"), ({"beam": 2}, "from 0 to 1")):
        with pytest.raises(pf.Error, match=words):
            sim.gain_spectrum("cbet", **wrong)


def test_a_beam_that_would_turn_is_refused_with_the_box_that_fits():
    ramp = cases.plasma(ne=lambda x, y, z: 0.1 + z / 1000)
    with pytest.raises(pf.Error, match=r"turns back at 0.397 nc.*end it at z = 25\d um"):
        simulation([beam(angle=(55, 0))], line(400, 100), ramp, []).step()
    simulation([beam(angle=(55, 0))], line(250, 100), ramp, []).step()


@pytest.mark.parametrize(
    ("zones", "physics", "words"),
    [
        ((16, 1, 16), [pf.CBET()], "speckles in the beat.* 23 x 1 x 16 zones"),
        ((32, 1, 4), [pf.CBET()], "speckles of laser1 and laser2 cross.* 32 x 1 x 11 zones"),
        ((64, 1, 16), [pf.Hydro(damping=0.1)], "the flow carries.*leave out Hydro's damping"),
    ],
)
def test_zones_that_do_not_resolve_a_beat_are_refused(zones, physics, words):
    sim = simulation(pair(2, profile=PLATE), pf.Grid((32, 10, 100), zones), physics=physics)
    with pytest.raises(pf.Error, match=words):
        sim.step()


def test_a_detuning_that_a_quads_zones_cannot_follow_is_refused():
    grid = pf.Grid((45, 45, 100), (32, 1, 16))
    sim = simulation(pf.quad(beam(profile=PLATE)), grid, physics=[pf.Hydro()])
    sim.step()
    with pytest.raises(pf.Error, match=r"between beams\[0\] and beams\[1\]"):
        sim.set({"beams[1].detuning": 0.5})
    sim.step()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::pyf3d.ModelWarning")
@pytest.mark.parametrize("process", [pf.CBET, pf.Hydro])
def test_strong_transfer_does_not_depend_on_the_zones(process):
    """The beams trade their power to and fro before they settle. In the longest zones, a speckle
    slides past a whole one of the other beam's."""

    def traded(zones):
        beams = pair(2, (12, -12), 6e14, 6e14, profile=PLATE)
        sim = simulation(beams, pf.Grid((32, 32, 1000), (48, 1, zones)), physics=[process()])
        probe_gain(sim, 31)
        return sim.history["transmission_1"].interp(time=np.arange(5, 30.0)).values

    coarse, middle, fine = traded(128), traded(256), traded(512)
    assert np.ptp(fine) > 1
    assert coarse == pytest.approx(fine, abs=0.08)
    assert middle == pytest.approx(fine, abs=0.08)
    assert coarse.mean() == pytest.approx(fine.mean(), rel=0.02)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::pyf3d.ModelWarning")
@pytest.mark.parametrize("process", ["CBET", "Hydro"])
def test_strong_transfer_is_converged_at_the_zones_that_check_proposes(process, tmp_path):
    """With 32 zones across, which would do for a weak probe, it is 11% off, or 20% with flow."""
    deck = f"""import pyf3d as pf
plate, ways = pf.PhasePlate(8), ((0.351, 12), (0.3512, -12))
sim = pf.Simulation(
    pf.Grid((32, 32, 1000), (40, 1, 128)),
    pf.Plasma(0.06, 3, 1, "He"),
    [pf.Beam(w, 6e14, plate, angle=(a, 0), polarisation="y") for w, a in ways],
    [pf.{process}()],
)
sim.run(until=16)
"""
    (tmp_path / "deck.py").write_text(deck)
    text = command(tmp_path, "check", "deck.py", "--no-figure")[1]
    nx, nz = map(int, re.search(r"zones=\((\d+), 1, (\d+)\)", text).groups())

    def left(nx, nz):
        beams = pair(2, (12, -12), 6e14, 6e14, profile=PLATE)
        grid = pf.Grid((32, 32, 1000), (nx, 1, nz))
        sim = simulation(beams, grid, physics=[getattr(pf, process)()])
        probe_gain(sim, 16)
        return cases.mean_after(sim, "transmission_1", 11)

    assert left(nx, nz) == pytest.approx(left(2 * nx, 3 * nz), rel=0.05)
    with pytest.raises(pf.Error, match=r"gain can reach about 5.* 40 x 1 x 128 zones"):
        left(32, 128)


@pytest.mark.filterwarnings("ignore::pyf3d.ModelWarning")
@pytest.mark.parametrize("across", [48, 49], ids=["fused", "in stages"])
def test_beams_that_trade_twice_in_a_zone_keep_energy_and_momentum(across):
    """Their meetings are then a quarter of a zone early, which is 3% of this box."""
    plasma = pf.Plasma(0.06, 3, 0.7, "C5H12")

    def settled(zones):
        beams = pair(2.2, (12, -12), 6e14, 6e14, profile=PLATE)
        sim = simulation(beams, pf.Grid((32, 32, 64), (across, 1, zones)), plasma)
        probe_gain(sim, 10)
        return sim

    sim, fine = settled(8), settled(16)
    assert "ion_wave_laser1_to_laser2_between" in set(sim.state) - set(fine.state)
    given = last(sim, "transfer_laser1_to_laser2")
    assert given > 0.05 and given == pytest.approx(
        last(fine, "transfer_laser1_to_laser2"), rel=0.03
    )
    assert 2 * given == pytest.approx(last(sim, "transmission_laser2") - 1, rel=0.01)
    assert abs(sim.history["energy_error"]).max() < 1e-5
    turned = 2 * np.sqrt(0.94) * np.sin(np.radians(12)) * given * 1.2e15 / 299792458
    assert float(sim.gather("light_force_x").mean()) * 64e-4 == pytest.approx(turned, rel=0.02)


@pytest.mark.filterwarnings("ignore::pyf3d.ModelWarning")
def test_a_flow_along_z_bends_a_tilted_beam_alike_in_any_zones_that_are_allowed():
    def mean_kx(sim, time):
        sim.step(round((time - sim.time) / sim.dt))
        tilt = 2 * np.pi / 0.351 * np.sqrt(0.94) * np.sin(np.radians(12))
        light = sim.gather("laser_exit").values[0] * np.exp(-1j * tilt * sim.grid.x)
        return np.average(
            np.fft.fftfreq(64, 40 / 64 / 2 / np.pi), weights=abs(np.fft.fft(light)) ** 2
        )

    def bent(zones):
        grid = pf.Grid((40, 32, 250), (64, 1, zones))
        plasma = pf.Plasma(0.06, 3, 1, "He", flow=(0, 0, -1))
        sim = simulation([beam(5e14, profile=PLATE, angle=(12, 0))], grid, plasma, [pf.Hydro()])
        return np.diff([mean_kx(sim, time) for time in (1.5, 12)]).item()

    with pytest.raises(pf.Error, match=r"tilted channels of beams\[0\].* 64 x 1 x 75 zones"):
        bent(64)
    fine = bent(192)
    assert fine > 0.03 and bent(75) == pytest.approx(fine, rel=0.05)


def test_the_manuals_deck_agrees_with_its_estimate(capsys):
    page = (ROOT / "docs/crossing.md").read_text()
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    estimate, run = map(float, capsys.readouterr().out.split()[-2:])
    assert estimate > 1.2 and run == pytest.approx(estimate, rel=0.05)


@pytest.mark.filterwarnings("ignore::pyf3d.ModelWarning")
def test_mirror_images_reflect_alike_however_strong_the_scatter():
    """The gain is over 1 in each zone, so it would matter which beam scattered first."""
    beams = [beam(3e15, profile=PLATE, angle=(angle, 0)) for angle in (12, -12)]
    grid, plasma = pf.Grid((64, 80, 300), (64, 1, 96)), pf.Plasma(0.12, 2, 1, "He")
    sim = simulation(beams, grid, plasma, [pf.SRS()])
    sim.run(until=5)
    one, other = (cases.mean_after(sim, f"srs_reflectivity_laser{n}", 2) for n in (1, 2))
    assert one > 0.3 and one == pytest.approx(other, rel=0.4)  # their speckles differ


@pytest.mark.filterwarnings("ignore::pyf3d.ModelWarning")
@pytest.mark.parametrize("steps", [40, 41])
def test_a_finished_run_shows_the_same_light_when_it_is_resumed(steps, tmp_path):
    def light():
        beams = [beam(3e15, profile=PLATE, angle=(angle, 0)) for angle in (12, -12)]
        grid, plasma = pf.Grid((28, 80, 60), (32, 1, 16)), pf.Plasma(0.12, 2, 1, "He")
        physics = [pf.CBET(), pf.SRS()]
        with pf.Simulation(grid, plasma, beams, physics, directory=tmp_path) as sim:
            sim.step(steps)
            return sim.gather("laser1")

    np.testing.assert_array_equal(light(), light())
