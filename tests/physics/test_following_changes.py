"""The envelopes and the step follow what changes in a run: edits, sets, heating and bursts."""

import shutil

import numpy as np
import pytest
from support.cases import (
    HE,
    beam,
    departure,
    envelopes,
    line,
    mean_after,
    peak_at,
    plasma,
    simulation,
    srs_ramp,
)

import pyf3d as pf

pytestmark = pytest.mark.filterwarnings("ignore::pyf3d.ModelWarning")


def test_an_envelope_is_added_where_the_plasma_has_bent_the_beam():
    """It is aimed along z, and falls down a gradient as x = -(dn/dx) z^2 / (4 (1 - n))."""
    medium = plasma(HE, Te=1.2, ne=lambda x, y, z: 0.15 + 1.2e-3 * np.clip(x, -25, 15) + 0 * z)
    grid, laser = pf.Grid((192, 16, 500), (256, 1, 64), rim=8), beam(2e13, profile=pf.Gaussian(6))
    sim = simulation(grid, [pf.SRS()], medium, laser)
    beyond = peak_at(sim, x=-50)
    assert min(envelopes(sim)) > 1.03 * beyond
    sim.step(256)
    assert abs(np.array(envelopes(sim)) / beyond - 1).min() < 0.03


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
    given, turned = srs_ramp(), srs_ramp(intensity=1e13)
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


def test_a_resumed_deck_lists_the_fields_that_it_listed_the_first_time(tmp_path):
    def listed(last):
        with srs_ramp(intensity=1e13, directory=tmp_path) as sim:
            found = [list(sim.state)]
            sim.add(pf.Snapshot([name for name in sim.state if "srs" in name], every=pf.Steps(4)))
            sim.step(5)
            found.append(list(sim.state))
            sim.set({"beams[0].intensity": 1e15})
            found.append(list(sim.state))
            sim.step(last)
            return [*map(set, found), set(sim.state)]

    first = listed(5)
    assert "srs2" in first[2] - first[1]
    assert listed(10) == listed(15) == first


def test_a_set_that_cannot_be_followed_changes_nothing():
    sim, untouched = (srs_ramp(length=3000, zones=40, intensity=1e12) for _ in range(2))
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
