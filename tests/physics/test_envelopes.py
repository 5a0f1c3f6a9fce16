"""Envelopes cover the gain where the light goes, and they and the step follow what changes."""

import re
import shutil
import warnings

import numpy as np
import pytest
from support.cases import HE, beam, departure, line, mean_after, plasma, simulation

import pyf3d as pf
from pyf3d.lpi.plan.sketch import sketch

pytestmark = pytest.mark.filterwarnings("ignore::pyf3d.ModelWarning")


def envelopes(sim, process="srs"):
    """Their wavelengths in um."""
    names = [name for name in sim.state if re.fullmatch(rf"{process}\d+", name)] or [process]
    return [sim.state[name].attrs["wavelength"] for name in names]


def peak_at(sim, process="srs", **where):
    return float(sim.gain_spectrum(process, **where).idxmax())


def channel(centre, width=30):
    """0.15 nc in it, and 0.177 outside. `centre` is a function of z."""

    def density(x, y, z):
        return 0.177 - 0.027 * np.exp(-((((x - centre(z) + 64) % 128 - 64) / width) ** 12))

    return plasma(ne=density)


def ramp(physics=None, length=300, zones=200, intensity=1e15, **options):
    medium = plasma(HE, Te=2.5, ne=lambda x, y, z: 0.09 + 0.06 * z / length)
    return simulation(
        line(length, zones), physics or [pf.SRS()], medium, beam(intensity), **options
    )


def test_srs_is_the_same_wherever_the_beam_sits_in_the_box():
    found = []
    for x0 in (0, 48):
        laser = beam(2.4e14, profile=pf.Gaussian(15), pointing=(x0, 0))
        grid = pf.Grid((128, 16, 100), (32, 1, 64))
        sim = simulation(grid, [pf.SRS(waves=1)], channel(lambda z, x0=x0: x0 + 0 * z), laser)
        assert envelopes(sim) == [pytest.approx(peak_at(sim, x=x0), abs=1e-4)]
        sim.run(until=12)
        found.append(mean_after(sim, "srs_reflectivity", 6))
    assert found[0] > 0.1
    assert found[1] == pytest.approx(found[0], rel=0.15)


@pytest.mark.parametrize(
    ("laser", "centre"),
    [
        ({"profile": pf.Gaussian(12, focus=50), "pointing": (40, 0)}, lambda z: 40 + 0 * z),
        ({"profile": pf.Gaussian(12), "angle": (9, 0)}, lambda z: np.tan(np.radians(9)) * z),
        ({"profile": pf.PhasePlate(8, spot=24), "pointing": (-45, 0)}, lambda z: -45 + 0 * z),
        ({"profile": lambda x, y: np.exp(-(((x - 44) / 10) ** 2)) + 0 * y}, lambda z: 44 + 0 * z),
    ],
    ids=["pointing", "angle", "spot", "function"],
)
def test_plasma_that_the_light_misses_gets_no_envelope(laser, centre):
    grid, laser = pf.Grid((128, 16, 300), (256, 1, 96)), beam(2e14, **laser)
    sim = simulation(grid, [pf.SRS()], channel(centre), laser)
    inside = simulation(line(300, 96), [pf.SRS()], plasma(ne=0.15), beam(2e14))
    assert envelopes(sim) == pytest.approx(envelopes(inside), abs=2e-4)
    forecast = sketch(sim._problem).table.scattered
    assert [light.carrier.wavelength for light in forecast] == pytest.approx(envelopes(sim))


def test_a_plasma_that_varies_across_the_beam_scatters_as_its_parts_do():
    def reflectivity(density, across):
        grid = pf.Grid((400 * across, 100, 60), (across, 1, 40))
        sim = simulation(grid, [pf.SRS()], plasma(ne=density), beam(3e14))
        sim.run(until=12)
        return mean_after(sim, "srs_reflectivity", 6)

    halves = reflectivity(lambda x, y, z: np.where(x < 0, 0.15, 0.18) + 0 * z, 4)
    parts = [reflectivity(density, 1) for density in (0.15, 0.18)]
    assert min(parts) > 0.1
    assert halves == pytest.approx(np.mean(parts), rel=0.15)


def test_an_envelope_is_added_where_the_plasma_has_bent_the_beam():
    """It is aimed along z, and falls down a gradient as x = -(dn/dx) z^2 / (4 (1 - n))."""
    medium = plasma(HE, Te=1.2, ne=lambda x, y, z: 0.15 + 1.2e-3 * np.clip(x, -25, 15) + 0 * z)
    grid, laser = pf.Grid((192, 16, 500), (256, 1, 64), rim=8), beam(2e13, profile=pf.Gaussian(6))
    sim = simulation(grid, [pf.SRS()], medium, laser)
    beyond = peak_at(sim, x=-50)
    assert min(envelopes(sim)) > 1.03 * beyond
    sim.step(256)
    assert abs(np.array(envelopes(sim)) / beyond - 1).min() < 0.03


def test_noise_over_several_srs_envelopes_is_that_over_one_that_holds_it_all():
    medium, found = plasma(HE, Te=2.5, ne=lambda x, y, z: 0.09 + z / 7e3), []
    for srs in (pf.SRS(), pf.SRS(wavelength=0.573)):
        sim = simulation(line(300, 150), [srs], medium)
        assert len(envelopes(sim)) == (1 if srs.wavelength else 2)
        sim.step(2000)
        found.append(mean_after(sim, "srs_reflectivity", 3))
    assert found[0] == pytest.approx(found[1], rel=0.1)


def test_sbs_in_a_flow_takes_several_envelopes_in_long_zones():
    medium = plasma(HE, Ti=0.3, flow=(0, 0, lambda x, y, z: z / 1e4 - 0.3))
    sim = simulation(line(6400, 96), [pf.SBS()], medium, beam(1e14))
    assert len(envelopes(sim, "sbs")) > 1
    expected = float(sim.estimate()["sbs_reflectivity"])
    sim.run(until=600)
    assert mean_after(sim, "sbs_reflectivity", 100) == pytest.approx(expected, rel=0.15)


def test_forward_srs_in_a_ramp_is_covered():
    medium = plasma(HE, ne=lambda x, y, z: 0.05 + z / 3e4)
    sim = simulation(line(3000, 2000), [pf.ForwardSRS()], medium, beam(4e16))
    gain = sim.gain_spectrum("forward_srs")
    strong = gain.wavelength[gain > gain.quantile(0.7)].values
    found = envelopes(sim, "forward_srs")
    assert len(found) > 1
    assert abs(strong[:, None] / found - 1).min(axis=1).max() < 0.035
    sim.step(3)
    assert sim.gather("forward_srs_exit").shape == (1, 1)


def test_a_spike_near_quarter_critical_does_not_capture_the_envelope():
    def density(x, y, z):
        return np.interp(z, [0, 500, 510, 540], [0.1, 0.11, 0.225, 0.225]) + 0 * x

    sims = [
        simulation(line(540, 270), [pf.SRS(waves=waves)], plasma(HE, ne=density), beam(3e14))
        for waves in (1, "auto")
    ]
    bulk = float(sims[0].gain_spectrum("srs").sel(wavelength=slice(0.6)).idxmax())
    assert peak_at(sims[0]) > 0.66
    assert envelopes(sims[0]) == [pytest.approx(bulk, abs=2e-3)]
    assert min(envelopes(sims[1])) == pytest.approx(bulk, abs=0.01)


def test_gain_that_cannot_be_covered_is_refused_with_zones_that_would_do():
    with pytest.raises(pf.Error, match=r"takes \d+ envelopes") as caught:
        ramp(length=3000, zones=40).step(1)
    zones = int(re.search(r"\((\d+) zones along z\)", str(caught.value))[1])
    assert 8 < len(envelopes(ramp(length=3000, zones=zones))) <= 14


def test_a_deck_keeps_its_own_envelopes_and_is_told_what_they_miss():
    with pytest.warns(pf.ModelWarning, match="Leave out its wavelength and waves"):
        assert envelopes(ramp([pf.SRS(wavelength=0.56)])) == [pytest.approx(0.56)]
    assert len(envelopes(ramp([pf.SRS(waves=7)]))) == 7


def test_a_seed_far_from_the_gain_is_carried_when_it_is_set_later():
    medium = plasma(ne=lambda x, y, z: np.where(z < 25, 0.1, 0.15) + 0 * x)
    sim = simulation(line(100, 64), [pf.SRS(seed_wavelength=0.553)], medium, beam(1.5e14))
    sim.step(10)
    sim.set({"physics[0].seed": 1e-3})
    sim.run(until=1.5)
    gain = np.log(mean_after(sim, "srs_reflectivity", 1.2) / 1e-3)
    assert gain == pytest.approx(float(sim.gain_spectrum("srs", 0.553)), rel=0.05)
    assert envelopes(sim) == pytest.approx([0.553, peak_at(sim)], abs=1e-3)


def test_the_fields_of_a_process_are_the_sum_of_its_envelopes():
    """A seed in the second envelope must show its own frequency and wavenumber."""
    physics = [pf.SRS(wavelength=0.55, noise=False), pf.SRS(1e-3, wavelength=0.56, noise=False)]
    sim = simulation(line(20, 40), physics)
    sim.run(until=0.5)
    before, whole, part = (sim.gather(name) for name in ("srs_entrance", "srs", "srs2"))
    assert whole.attrs["wavelength"] == pytest.approx(0.55)
    assert departure(abs(whole) ** 2, sim.gather("srs_intensity")) < 1e-5
    k1, k2 = (2 * np.pi * np.sqrt(each**-2 - 0.1 / 0.351**2) for each in (0.55, 0.56))
    turns = np.diff(np.unwrap(np.angle(whole / part).ravel()))
    np.testing.assert_allclose(turns, -(k2 - k1) * 0.5, rtol=1e-3)
    beat = (sim.gather("langmuir_wave") * whole) / (sim.gather("langmuir_wave2") * part)
    np.testing.assert_allclose(beat, 1, atol=1e-4)
    sim.step(1)
    turn = np.angle(sim.gather("srs_entrance") / before).item()
    assert turn == pytest.approx(-2 * np.pi * 299.792458 * (1 / 0.56 - 1 / 0.55) * sim.dt, rel=0.01)


def test_the_plasma_wave_of_several_envelopes_is_edited_as_one():
    sim = ramp()
    sim.step(50)
    first, whole = sim.gather("langmuir_wave1"), sim.gather("langmuir_wave")
    with sim.edit("langmuir_wave") as wave:
        wave[100:] *= 2j
    assert departure(sim.gather("langmuir_wave"), whole.where(whole.z < 150, 2j * whole)) < 1e-6
    np.testing.assert_array_equal(sim.gather("langmuir_wave1")[:100], first[:100])
    with pytest.raises(pf.Error, match="langmuir_wave NaN"), sim.edit("langmuir_wave") as wave:
        wave[3] = np.nan


@pytest.mark.parametrize("steps_before", [0, 300])
def test_srs_is_the_same_whether_the_deck_or_an_edit_gives_the_density(steps_before):
    given, edited = (
        simulation(line(100, 64), [pf.SRS()], plasma(ne=ne), beam(2e14)) for ne in (0.1755, 0.15)
    )
    edited.step(steps_before)
    with edited.edit("ne") as ne:
        ne[...] = 0.1755
    for sim in (given, edited):
        sim.run(until=20)
    expected = mean_after(given, "srs_reflectivity", 12)
    assert expected > 0.3
    close = pytest.approx(expected, rel=0.1 if steps_before else 1e-3)
    assert mean_after(edited, "srs_reflectivity", 12) == close
    assert abs(edited.history["energy_error"]).max() < 1e-3


def test_an_edit_that_moves_the_reference_density_leaves_a_steady_amplifier_steady():
    """Only the dark half of the plane changes, so the lit half must not notice."""
    grid, lit = pf.Grid((4000, 100, 100), (4, 1, 64)), beam(profile=lambda x, y: (x < 0) + 0 * y)
    sim = simulation(grid, [pf.SBS(1e-6, noise=False)], laser=lit, planes_per_step=1)
    sim.run(until=10)
    with sim.edit("ne") as ne:
        ne[..., 2:] = 0.11
    reference, steady = sim._light.plan.optics.reference, float(sim.history["sbs_reflectivity"][-1])
    np.testing.assert_allclose(reference, 0.105)
    sim.step(400)
    np.testing.assert_allclose(sim.history["sbs_reflectivity"][-400:], steady, rtol=0.03)


@pytest.mark.slow
def test_a_beam_that_is_turned_up_gets_the_envelopes_that_it_then_needs():
    given, turned = ramp(), ramp(intensity=1e13)
    turned.step(20)
    assert len(envelopes(turned)) == 1
    turned.set({"beams[0].intensity": 1e15})
    for sim in (given, turned):
        sim.run(until=10)
    expected = mean_after(given, "srs_reflectivity", 3)
    assert mean_after(turned, "srs_reflectivity", 3) == pytest.approx(expected, rel=0.15)


def heated(srs, Te=1.0, ions="Ne", intensity=6e14, **options):
    return simulation(
        pf.Grid((320, 16, 100), (16, 1, 64)),
        [pf.Absorption(), pf.Hydro(electrons="energy"), srs],
        pf.Plasma(0.17, Te, 0.3, {ions: 1}),
        beam(intensity, profile=pf.Gaussian(50)),
        **options,
    )


@pytest.mark.slow
def test_srs_follows_a_resonance_that_heating_moves():
    """It comes in bursts, a few ps apart, so the mean is over many of them."""

    def late(srs):
        sims = [heated(srs, 0.5, "Kr", 2e15, planes_per_step=1, random_seed=n) for n in range(3)]
        for sim in sims:
            sim.run(until=20)
        return sims[0], np.mean([mean_after(sim, "srs_reflectivity", 7) for sim in sims])

    sim, found = late(pf.SRS())
    assert peak_at(sim) > 1.04 * envelopes(sim)[0]
    assert found == pytest.approx(late(pf.SRS(wavelength=peak_at(sim)))[1], rel=0.3)


@pytest.mark.filterwarnings("ignore::pyf3d.ModelWarning")
@pytest.mark.parametrize("trapping", [False, True])
def test_a_wave_leaves_only_its_own_energy_when_its_plasma_changes(trapping):
    """Heating takes some zones' resonances to the edge of the band, where their drive fades."""
    physics = [pf.SRS(1e-3, noise=False, trapping=trapping), pf.Hydro(electrons="energy")]
    grid = pf.Grid((4000, 100, 60), (200, 1, 12))
    sim = simulation(grid, physics, plasma(), beam(2e15), planes_per_step=1)
    sim.step(96)
    with sim.edit("Te") as Te:
        Te += 2 + np.sin(np.pi * Te.x / 2000)
    before, largest = sim.gather("Te"), float(abs(sim.gather("langmuir_wave")).max())
    sim.step(48)
    quiver = 511 * 0.25**2 * largest**2 / 2  # keV for each electron, at a phase speed of c / 4
    assert quiver > 1e-4
    assert float((sim.gather("Te") - before).max()) < 4 * quiver


@pytest.mark.slow
def test_the_automatic_step_stays_right_under_heating():
    automatic, classical = heated(pf.SRS()), heated(pf.SRS(), planes_per_step=1)
    assert automatic.planes_per_step > 1
    for sim in (automatic, classical):
        sim.run(until=30)
    assert abs(automatic.history["energy_error"][-1]) < 1e-3
    expected = mean_after(classical, "srs_reflectivity", 15)
    assert mean_after(automatic, "srs_reflectivity", 15) == pytest.approx(expected, rel=0.25)


def test_a_shortened_step_carries_speckled_light_on_as_it_was():
    def amplifier(planes):
        grid, laser = pf.Grid((24, 10, 192), (32, 1, 128)), beam(2e14, profile=pf.PhasePlate(6))
        physics = [pf.Absorption(), pf.SBS(1e-4, noise=False)]
        return simulation(grid, physics, plasma(HE), laser, planes_per_step=planes)

    automatic, classical = amplifier("auto"), amplifier(1)
    first = automatic.planes_per_step
    assert first >= 4
    automatic.step(100)
    classical.step(100 * first)
    for sim in (automatic, classical):
        sim.set({"beams[0].detuning": 40})
        sim.step(60)
    assert automatic.planes_per_step == 1
    assert automatic.time == pytest.approx(classical.time)
    for name, most in (("laser", 1e-3), ("sbs", 0.01), ("ion_wave", 0.04)):
        assert departure(automatic.gather(name), classical.gather(name)) < most
    for name in ("transmission", "sbs_reflectivity"):
        np.testing.assert_allclose(
            automatic.history[name][-60:], classical.history[name][-60:], 0.01
        )
    automatic.step(200)
    assert abs(automatic.history["energy_error"][-1]) < 1e-3


def test_the_automatic_step_is_stable_at_any_reflectivity():
    """An edit makes a grating that linear theory knows nothing of."""

    def grating(planes):
        medium = plasma(HE, Ti=0.1)
        sim = simulation(line(200, 128), [pf.SBS()], medium, beam(2e12), planes_per_step=planes)
        sim.step(0)
        with sim.edit("ion_wave") as wave:
            wave[...] = 0.05
        return sim

    automatic, classical = grating("auto"), grating(1)
    assert automatic.planes_per_step > 1
    for sim in (automatic, classical):
        sim.run(until=10)
    assert automatic.planes_per_step == 1
    expected = mean_after(classical, "sbs_reflectivity", 3)
    assert expected > 0.9
    assert mean_after(automatic, "sbs_reflectivity", 3) == pytest.approx(expected, rel=0.02)


def test_the_long_step_ends_as_a_burst_nears_where_it_fails(monkeypatch):
    """As if linear theory had not foreseen it."""
    monkeypatch.setattr("pyf3d.lpi.plan.step_choice.Demand.exhausts_pump", False)

    def burst(planes):
        medium, seeded = plasma(HE, Ti=0.3), [pf.SBS(1e-3, noise=False)]
        return simulation(line(400, 256), seeded, medium, beam(8e14), planes_per_step=planes)

    automatic, classical = burst("auto"), burst(1)
    assert automatic.planes_per_step > 1
    for sim in (automatic, classical):
        sim.run(until=12)
    assert automatic.planes_per_step == 1
    found, expected = (sim.history["sbs_reflectivity"] for sim in (automatic, classical))
    assert expected.max() > 0.9
    assert float(found.max()) == pytest.approx(float(expected.max()), rel=0.03)
    assert abs(found - expected.interp(time=found.time)).sel(time=slice(4, None)).max() < 0.03


def test_sbs_in_coarse_zones_is_right_and_is_not_warned_of():
    found = []
    for zones in (64, 256):
        medium = pf.Plasma(0.06, 3, 0.7, "C5H12")
        with warnings.catch_warnings():
            warnings.simplefilter("error", pf.ModelWarning)
            sim = simulation(line(1600, zones), [pf.SBS(1e-8)], medium, beam(1.5e15))
            sim.run(until=40)
        found.append(np.log(mean_after(sim, "sbs_reflectivity", 30) / 1e-8))
    assert found[0] == pytest.approx(found[1], rel=0.02)


def test_a_change_that_cannot_be_followed_stops_the_run_with_a_checkpoint(tmp_path):
    def run(srs, **options):
        sim = simulation(
            line(3000, 40), [srs], plasma(HE, Te=2.5), beam(3e14), directory=tmp_path, **options
        )
        sim.step(5)
        with sim.edit("ne") as ne:
            ne += 0.07 * ne.z / 3000
        return sim

    sim = run(pf.SRS())
    with pytest.raises(pf.Error, match=r"cannot follow.*takes dz under.*The checkpoint is"):
        sim.step(5)
    sim.close()
    assert pf.open_run(tmp_path).status == "stopped"
    resumed = run(pf.SRS(waves=1), allow_changes=["physics"])
    resumed.step(5)
    resumed.close()
    assert pf.open_run(tmp_path).launches[-1]["first_step"] == 5


def test_a_set_that_cannot_be_followed_changes_nothing():
    sim, untouched = (ramp(length=3000, zones=40, intensity=1e12) for _ in range(2))
    sim.step(5)
    with pytest.raises(pf.Error, match="envelopes"):
        sim.set({"beams[0].intensity": 2e15})
    sim.step(5)
    untouched.step(10)
    assert sim.history.equals(untouched.history)


@pytest.mark.slow
def test_the_instruments_see_light_from_before_and_after_the_plan_changes(tmp_path):
    medium, laser = plasma(ne=0.15), beam(2e14)
    sim = simulation(
        pf.Grid((800, 100, 100), (2, 1, 64)), [pf.SRS()], medium, laser, directory=tmp_path
    )
    sim.add(pf.PlaneDump("srs_entrance"), pf.Snapshot(["srs", "langmuir_wave"], every=6))
    sim.run(until=12)
    first, long = peak_at(sim), sim.planes_per_step
    with sim.edit("ne") as ne:
        ne[...] = 0.18
    sim.run(until=24)
    sim.close()
    assert sim.planes_per_step < long
    run = pf.open_run(tmp_path)
    assert run.field_series("srs_entrance").sizes["time"] == run.history.sizes["time"]
    assert run.field("langmuir_wave").values.any()
    for between, wavelength in (((7, 11), first), ((19, 23), peak_at(sim))):
        seen = run.fabs("srs", between=between, f_number=4)
        assert float(seen["spectrum"].idxmax()) == pytest.approx(wavelength, abs=2e-3)
        streak = seen["streak"].sel(time=slice(*between)).mean("time")
        assert float(streak.idxmax()) == pytest.approx(wavelength, abs=2e-3)
    mean, seen = (
        run.reflectivity("srs", between=(7, 23)),
        run.fabs("srs", between=(7, 23), f_number=4),
    )
    incident = float(run.history["incident_power"][-1])
    assert float(seen["power"]) / incident == pytest.approx(mean.value, rel=1e-3)
    assert float(seen["spectrum"].integrate("wavelength") / seen["power"]) == pytest.approx(1, 1e-3)
    collected = run.reflectivity("srs", between=(7, 23), aperture=True, f_number=4)
    assert collected.value == pytest.approx(mean.value, rel=1e-3)
    with pytest.raises(pf.Error, match="as a whole"):
        run.reflectivity("srs2")
    shutil.rmtree(tmp_path / "dumps")  # which leaves the light that every run keeps
    for between, wavelength in (((7, 11), first), ((19, 23), peak_at(sim))):
        seen = pf.open_run(tmp_path).fabs("srs", between=between)
        assert float(seen["spectrum"].idxmax()) == pytest.approx(wavelength, abs=2e-3)
        in_lens = run.reflectivity("srs", between=between, aperture=True)
        assert float(seen["power"]) / incident == pytest.approx(in_lens.value, rel=1e-5)


@pytest.mark.slow
def test_faint_ends_of_a_spectrum_take_no_envelopes_of_their_own():
    """The resonances span 6.8%, but the light at the blue end has half of the peak's gain."""
    medium, found = plasma(HE, Te=2.5, ne=lambda x, y, z: 0.085 + 5e-5 * z), []
    for srs in (pf.SRS(), pf.SRS(waves=4)):
        sim = simulation(line(900, 360), [srs], medium, beam(2e15))
        assert len(envelopes(sim)) == (4 if srs.waves == 4 else 1)
        sim.run(until=100)
        found.append(mean_after(sim, "srs_reflectivity", 20))
    assert found[0] == pytest.approx(found[1], rel=0.05)


def test_a_wave_takes_no_more_than_its_energy_into_plasma_too_thin_to_hold_it():
    """Beyond the step, k lambda_De is near 1.5, where the wave's strength has all but faded."""
    for thin in np.linspace(0.00685, 0.007, 7):
        medium = pf.Plasma(lambda x, y, z, thin=thin: np.where(z < 30, 0.05, thin), 2, 0.02, "He")
        sim = simulation(line(40, 40), [pf.SBS(1e-4, noise=False)], medium, beam(3e13))
        sim.run(until=8)
        heat = sim.gather("ion_heating").values.ravel()
        assert heat[30:].sum() < 1e-3 * heat[:30].sum()
