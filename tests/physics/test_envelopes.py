"""Envelopes are placed so that they cover the gain where the light goes."""

import re
import warnings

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
from pyf3d.lpi.plan.sketch import sketch

pytestmark = pytest.mark.filterwarnings("ignore::pyf3d.ModelWarning")


def channel(centre, width=30):
    """0.15 nc in it, and 0.177 outside. `centre` is a function of z."""

    def density(x, y, z):
        return 0.177 - 0.027 * np.exp(-((((x - centre(z) + 64) % 128 - 64) / width) ** 12))

    return plasma(ne=density)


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
        srs_ramp(length=3000, zones=40).step(1)
    zones = int(re.search(r"\((\d+) zones along z\)", str(caught.value))[1])
    assert 8 < len(envelopes(srs_ramp(length=3000, zones=zones))) <= 14


def test_a_deck_keeps_its_own_envelopes_and_is_told_what_they_miss():
    with pytest.warns(pf.ModelWarning, match="Leave out its wavelength and waves"):
        assert envelopes(srs_ramp([pf.SRS(wavelength=0.56)])) == [pytest.approx(0.56)]
    assert len(envelopes(srs_ramp([pf.SRS(waves=7)]))) == 7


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
    sim = srs_ramp()
    sim.step(50)
    first, whole = sim.gather("langmuir_wave1"), sim.gather("langmuir_wave")
    with sim.edit("langmuir_wave") as wave:
        wave[100:] *= 2j
    assert departure(sim.gather("langmuir_wave"), whole.where(whole.z < 150, 2j * whole)) < 1e-6
    np.testing.assert_array_equal(sim.gather("langmuir_wave1")[:100], first[:100])
    with pytest.raises(pf.Error, match="langmuir_wave NaN"), sim.edit("langmuir_wave") as wave:
        wave[3] = np.nan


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
