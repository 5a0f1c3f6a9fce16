"""Light of known colour, direction and power, as the synthetic instruments see it."""

import math
import warnings

import numpy as np
import pytest
import xarray as xr
from scipy.signal import lfilter
from support import cases
from support.measured_runs import (
    GRID,
    INDEX,
    SEED,
    approx,
    centroid,
    full_width,
    mean_power,
    plasma_angles,
    run_of,
    seeded,
)

import pyf3d as pf
from pyf3d.analysis.balance import power_balance
from pyf3d.analysis.instruments import faces, streak
from pyf3d.plasma.lenses import Lens, Modes
from pyf3d.plasma.time_means import mean_share, time_average

pytestmark = pytest.mark.filterwarnings("ignore::pyf3d.errors.ModelWarning")


@pytest.fixture(scope="module")
def seeds(tmp_path_factory):
    """SBS light that is red of its envelope, in the lens; and blue SRS light, outside it."""
    physics = [seeded(pf.SBS, 0.3515, 0.3521, (2, -1)), seeded(pf.SRS, 0.55, 0.549, (-5, 3))]
    return run_of(tmp_path_factory.mktemp("seeds"), physics=physics, until=4)


def test_a_seed_in_the_lens_is_in_fabs_at_its_wavelength(seeds):
    fabs = seeds.fabs("sbs", between=(1.5, 3))
    assert centroid(fabs.spectrum, "wavelength") == approx(0.3521, abs=2e-6)
    assert centroid(fabs.spectrum, "red_shift") == approx(+0.0011, abs=2e-6)
    assert centroid(fabs.streak.sel(time=2, method="nearest"), "wavelength") == approx(
        0.3521, abs=2e-6
    )
    incident = float(seeds.history.incident_power[-1])
    assert float(fabs.power) == approx(SEED * incident, rel=1e-3)
    assert float(fabs.spectrum.integrate("wavelength")) == approx(fabs.power, rel=1e-4)
    steady = fabs.streak.sel(time=slice(1, None)).integrate("wavelength")
    assert steady.values == approx(float(fabs.power), rel=2e-3)
    assert seeds.nbi("sbs").power < 1e-8 * fabs.power


def test_the_end_of_the_record_gives_a_line_no_wings(seeds):
    fabs = seeds.fabs("sbs", resolution="0.5 nm")
    wings = fabs.spectrum.where(abs(fabs.wavelength - 0.3521) > 10 * 0.0005)
    assert wings.sum() < 1e-5 * fabs.spectrum.sum()


def test_a_seed_outside_the_lens_is_in_nbi_at_its_angle_in_vacuum(seeds):
    nbi, index = seeds.nbi("srs"), math.sqrt(1 - 0.1 * (0.55 / 0.351) ** 2)
    for axis, inside in zip(("angle_x", "angle_y"), plasma_angles((-5, 3), 0.55), strict=True):
        snell = math.degrees(math.asin(index * math.sin(math.radians(inside))))
        assert centroid(nbi.image, axis) == approx(snell, abs=1e-4)
        assert abs(snell - inside) > 0.5
    assert seeds.fabs("srs").power < 1e-8 * nbi.power
    wide = seeds.fabs("srs", between=(1.5, 3), f_number=2)
    assert centroid(wide.spectrum, "wavelength") == approx(0.549, abs=1e-5)
    assert seeds.reflectivity("srs", aperture=True, f_number=2).value == approx(SEED, rel=1e-3)


@pytest.mark.parametrize("f_number", [None, 17, 4.5])  # the last two cut through a seed's mode
def test_fabs_and_nbi_add_up_to_the_history(seeds, f_number):
    window, total = (0.05, 0.71), 0  # while the seeds arrive
    for process in ("sbs", "srs"):
        inside = seeds.fabs(process, between=window, f_number=f_number).power
        outside = seeds.nbi(process, between=window, f_number=f_number).power
        total += (power := mean_power(seeds, f"{process}_reflectivity", window))
        assert float(inside + outside) == approx(power, rel=1e-5)
        share = seeds.reflectivity(process, between=window, aperture=True, f_number=f_number).value
        assert float(share * float(seeds.history.incident_power[0])) == approx(
            inside, abs=1e-5 * power
        )
    both = seeds.nbi("all", between=window, f_number=f_number)
    assert float(both.whole_image.sum()) == approx(total, rel=1e-5)
    assert float(seeds.fabs("all", between=window, f_number=f_number).power + both.power) == approx(
        total, 1e-5
    )


@pytest.mark.parametrize(("nm", "ps"), [(0.8, None), (None, 0.25), (2.0, 0.4), (9.0, 0.3)])
def test_the_instrument_has_the_response_that_was_asked_for(seeds, nm, ps):
    fabs = seeds.fabs("sbs", resolution=nm and f"{nm} nm", time_resolution=ps)
    product = 2 * math.log(2) / math.pi * 351.5**2 / 299792.458  # nm ps
    nm, ps = nm or product / ps, ps or product / nm
    line = fabs.streak.sel(time=2, method="nearest")
    assert 1e3 * full_width(line, "wavelength") == approx(nm, rel=0.02)
    assert fabs.attrs["time_resolution"] == approx(ps)


@pytest.mark.parametrize(("nm", "ps"), [(None, 0.3), (3.0, 0.6)])
def test_a_flash_lasts_as_long_as_the_response(tmp_path, nm, ps):
    flash = cases.beam(1e10)
    physics = [pf.SBS(0, 0.3515, noise=False)]
    with cases.simulation(cases.line(40, 8), physics, laser=flash, directory=tmp_path) as sim:
        sim.add(pf.PlaneDump("sbs_entrance"))
        sim.run(until=2)
        sim.set({"physics[0].seed": SEED})
        sim.step(1)
        sim.set({"physics[0].seed": 0})
        sim.run(until=4)
    run = pf.open_run(tmp_path)
    fabs = run.fabs(resolution=nm and f"{nm} nm", time_resolution=ps)
    power, history = fabs.streak.integrate("wavelength"), run.history.sbs_reflectivity
    assert centroid(power, "time") == approx(centroid(history, "time"), abs=0.01)
    assert full_width(power, "time") == approx(ps, rel=0.04)


def test_thermal_noise_fills_the_lens_by_its_solid_angle_in_any_batches(tmp_path, monkeypatch):
    beam = cases.beam(
        1e13, profile=pf.PhasePlate(12, aperture="round"), polarisation_smoothing=True
    )
    run = run_of(tmp_path, physics=[pf.SRS()], beams=[beam], until=2.5)
    assert "srs_entrance_y" in run.field_names
    fabs, nbi = run.fabs("srs", between=(0.3, 2.4)), run.nbi("srs", between=(0.3, 2.4))
    assert float(fabs.power + nbi.power) == approx(
        mean_power(run, "srs_reflectivity", (0.3, 2.4)), 1e-5
    )
    solid_angle = math.pi / (2 * 12) ** 2
    assert float(fabs.power / nbi.whole_image.sum()) == approx(
        solid_angle / nbi.solid_angle.sum(), 0.15
    )
    monkeypatch.setattr(faces, "BYTES_AT_ONCE", 40_000)
    monkeypatch.setattr(streak, "HELD_BYTES", 40_000)
    again = run.fabs("srs", between=(0.3, 2.4))
    assert cases.departure(again.streak, fabs.streak) < 1e-6
    assert float(again.power) == approx(fabs.power)


def test_each_tilted_beam_has_its_own_lens_and_a_seed_each_envelope(tmp_path):
    grid = pf.Grid(size=(48, 20, 40), zones=(64, 1, 8))
    plate, tilt = pf.PhasePlate(f_number=16), plasma_angles((16, 0), 0.351, grid)[0]
    beams = [cases.beam(i, profile=plate, angle=(a, 0)) for i, a in ((1e10, tilt), (3e10, -tilt))]
    # Straight back along the first beam, a longer wave has a smaller wavenumber.
    physics = [
        seeded(pf.SRS, 0.53, 0.531, (-11, 0), grid),
        seeded(pf.SRS, 0.56, 0.56, (0, 0), grid),
    ]
    run = run_of(tmp_path, grid, physics, beams, until=3)
    first = run.fabs("srs", between=(1, 2), beam=0)
    assert centroid(first.spectrum, "wavelength") == approx(0.531, abs=2e-5)
    assert run.fabs("srs", beam=1).power < 1e-6 * first.power
    assert run.reflectivity("srs", aperture=True, beam=0).value == approx(4 * SEED, rel=1e-3)
    assert run.reflectivity("srs").value == approx(2 * SEED, rel=1e-3)
    by_beam = [run.reflectivity("srs", beam=beam).value for beam in (0, 1)]
    assert np.dot(by_beam, [0.25, 0.75]) == approx(2 * SEED, rel=1e-3)
    assert centroid(run.nbi("srs").image, "angle_x") == approx(0, abs=1e-3)
    second = run.transmitted(beam=1)
    assert float(second.power) == approx(0.75 * float(run.history.incident_power[-1]), rel=1e-3)
    vacuum = math.degrees(math.asin(INDEX * math.sin(math.radians(tilt))))
    assert centroid(second.image, "angle_x") == approx(-vacuum, abs=0.01)
    assert [float(second.deflection_x), float(second.spray)] == approx((0, 0), abs=1e-3)
    with pytest.raises(pf.Error, match="no beam 2: the run has 2"):
        run.fabs("srs", beam=2)


def test_a_wedge_of_plasma_deflects_the_beam_down_its_gradient(tmp_path):
    grid, slope = pf.Grid(size=(128, 10, 100), zones=(128, 1, 40), rim=8), 3e-4
    wedge = cases.plasma(ne=lambda x, y, z: 0.1 + slope * x)
    beam = cases.beam(1e10, profile=pf.Gaussian(waist=10))
    found = run_of(tmp_path, grid, beams=[beam], medium=wedge, until=0.8).transmitted()
    assert float(found.deflection_x) == approx(-math.degrees(slope * 100 / (2 * INDEX)), rel=0.01)
    assert float(found.incident_spread) == approx(
        math.degrees(0.351 / (2 * math.pi * 10)), rel=0.01
    )
    assert float(found.spread) == approx(found.incident_spread, rel=0.01)


def test_a_grating_sprays_the_share_that_its_orders_hold(tmp_path):
    from scipy.special import j0

    grid, depth = pf.Grid(size=(128, 10, 20), zones=(64, 1, 10)), 4e-3
    grating = cases.plasma(ne=lambda x, y, z: 0.1 + depth * np.sin(2 * math.pi * x / 32))
    run = run_of(tmp_path, grid, beams=[cases.beam(1e10)], medium=grating, until=0.3)
    phase = math.pi * depth * 20 / (0.351 * INDEX)
    assert float(run.transmitted().spray) == approx(1 - j0(phase) ** 2, rel=0.01)
    assert run.transmitted(f_number=8).spray < 1e-6


def test_the_speckle_of_a_phase_plate_is_as_theory_has_it(tmp_path):
    grid = pf.Grid(size=(96, 96, 120), zones=(128, 128, 24))
    beams = [cases.beam(1e10, profile=pf.PhasePlate(f_number=6))]
    dumps = [pf.Snapshot("laser_intensity", every=0.5)]
    run = run_of(tmp_path, grid, beams=beams, dumps=dumps, until=0.5)
    found = run.speckle()
    assert float(found.mean_intensity) == approx(1e10, rel=1e-3)
    assert found.contrast_along_z.values == approx(1, abs=0.06)
    assert [float(found.width_x), float(found.width_y)] == approx([0.886 * 6 * 0.351] * 2, rel=0.05)
    # The square aperture's |field correlation|^2 along z, by summing over its modes.
    k, z = np.linspace(-1, 1, 2001) * math.pi / (6 * 0.351), np.linspace(0, 60, 601)[:, None]
    along = abs(np.exp(1j * k**2 * z * 0.351 / (4 * math.pi * INDEX)).mean(axis=1)) ** 4
    assert float(found.length) == approx(2 * z[np.argmax(along < 0.5), 0], rel=0.08)
    assert found.power_above.sel(level=[0, 1, 3]).values == approx(
        [1, 2 / math.e, 4 / math.e**3], abs=0.03
    )
    with pytest.raises(pf.Error, match="no light at z"):
        run.speckle(time=0)
    with pytest.raises(pf.Error, match="outside the box"):
        run.speckle(z="1 mm")


@pytest.mark.parametrize("lasting", [0.1, 8, 60])
def test_the_error_of_a_bursty_mean_is_its_scatter_between_records(lasting):
    random, times, decay = np.random.default_rng(1), np.arange(1.0, 2001), math.exp(-1 / lasting)
    noise = lfilter([math.sqrt(1 - decay**2)], [1, -decay], random.normal(size=(300, 2500)))
    means = [time_average(times, np.exp(record[500:]), (0, 2000)) for record in noise]
    stated = math.sqrt(np.mean([mean.error**2 for mean in means]))
    assert stated == approx(np.std([mean.value for mean in means]), rel=0.15)


def test_a_mean_is_of_energy_and_a_steady_one_has_no_error():
    times, power = np.arange(1.0, 101), np.repeat([1.0, 3.0], 50)
    history = xr.Dataset({"incident_power": ("time", power)}, {"time": times})
    assert mean_share(history, power * np.repeat([0.0, 0.4], 50), (0, 100)).value == approx(0.3)
    assert mean_share(history, power / 4, (0, 100)).error < 1e-15


@pytest.mark.parametrize(
    ("beams", "length", "zones"),
    [
        ([{}, {"detuning": 2 * math.pi}], 5, 2),
        ([{"broadband": pf.Broadband("1 THz"), "pulse": [(0, 1), (3, 1), (3, 0)]}], 5, 2),
        ([{"pulse": [(0, 1), (1, 1), (1, 0)]}], 150, 8),
    ],
    ids=["beating", "flickering", "switched off"],
)
def test_clear_plasma_transmits_all_of_a_power_that_varies(tmp_path, beams, length, zones):
    beams, whole = [cases.beam(1e10, **more) for more in beams], (0, 4)
    physics = [pf.SBS(SEED, 0.3515, noise=False)]
    run = run_of(tmp_path / "run", cases.line(length, zones), physics, beams, until=4)
    back = run.export_feedback(tmp_path / "back.nc", between=whole)
    incident, collected = (
        float(back.total_incident_power),
        float(run.fabs("sbs", between=whole).power),
    )
    assert float(back.total_transmitted_power) == approx(incident, rel=0.02)
    assert power_balance(run, whole).shares["transmitted"].value == approx(1, rel=0.02)
    assert float(back.total_sbs_power) == approx(collected, rel=1e-4)
    assert run.reflectivity("sbs", between=whole).value * incident == approx(collected, rel=1e-4)


@pytest.mark.parametrize("shape", ["round", "square"])
def test_a_lens_covers_its_area(shape):
    modes, random = Modes((32, 25), (40, 31)), np.random.default_rng(0)
    for x, y, half in random.uniform((-1, -1, 0.25), (1, 1, 1.2), (20, 3)):
        area = Lens((x, y), half, shape, 0.351).share(modes).sum() * modes.cell(0) * modes.cell(1)
        assert area == approx(half**2 * (math.pi if shape == "round" else 4), rel=0.01)


def test_slow_sampling_warns_of_aliasing_and_still_gives_the_reflectivity(tmp_path):
    physics = [seeded(pf.SBS, 0.3515, 0.3535)]
    dumps = [pf.PlaneDump("sbs_entrance", every=pf.Steps(10))]
    run = run_of(tmp_path, physics=physics, dumps=dumps, until=4)
    with pytest.warns(pf.ModelWarning, match=r"every 10 steps.*aliased.*Steps\(4\)"):
        run.fabs(f_number=8)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        found = run.reflectivity("sbs", aperture=True, f_number=8)
        assert found.value == approx(SEED, rel=1e-3)
    with pytest.warns(pf.ModelWarning, match="independent samples"):
        run.reflectivity("sbs", between=(0, 0.3))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda run: run.fabs("sbz"), "Did you mean 'sbs'"),
        (lambda run: run.fabs(resolution=0.1), 'write "0.1 nm"'),
        (lambda run: run.fabs(resolution="0.01 nm"), "resolves only 0.045"),
        (lambda run: run.fabs(resolution="0.1 nm", time_resolution=1), "product is at least 0.182"),
        (lambda run: run.fabs(time_resolution="1 fs"), "twice the time between samples"),
        (lambda run: run.fabs(resolutoin=1), "Did you mean 'resolution'"),
        (lambda run: run.nbi(between=(3, 9)), "within the run"),
        (lambda run: run.nbi(f_number=0), "above zero"),
        (lambda run: run.reflectivity(f_number=8), "aperture=True"),
        (lambda run: run.transmitted("forward_srs"), "transmits no light named"),
        (lambda run: run.speckle(), r"pf.Snapshot\(\['laser_intensity'\]"),
        (lambda run: run.speckle("laser_exit"), "is not one"),
    ],
)
def test_bad_requests_are_explained(seeds, call, message):
    with pytest.raises(pf.Error, match=message):
        call(seeds)


@pytest.mark.parametrize(
    ("dumps", "message"),
    [
        ([], r"did not record sbs_entrance.*pf.PlaneDump\(\)"),
        ([pf.PlaneDump(stride=2)], "without stride="),
        ([pf.PlaneDump(every=0.025)], "needs them even"),
        ([pf.PlaneDump(every=pf.Steps(20))], "needs more than 16 samples"),
    ],
)
def test_a_record_that_will_not_do_is_explained(tmp_path, dumps, message):
    run = run_of(tmp_path, GRID, [seeded(pf.SBS, 0.3515, 0.3515)], dumps=dumps)
    assert run.reflectivity().value == approx(SEED, rel=1e-3)
    with pytest.raises(pf.Error, match=message):
        run.fabs(f_number=8)
    with pytest.raises(pf.Error, match="has no SRS"):
        run.fabs("srs")


def test_a_dump_that_was_added_late_gives_what_it_covers(tmp_path):
    physics = [pf.SBS(SEED, 0.3515, noise=False)]
    weak = cases.beam(1e10)
    with cases.simulation(cases.line(40, 8), physics, laser=weak, directory=tmp_path) as sim:
        sim.run(until=3)
        sim.add(pf.PlaneDump(every=pf.Steps(2)))
        sim.run(until=4)
    run = pf.open_run(tmp_path)
    assert run.fabs(f_number=8).attrs["between"][0] == approx(3, abs=0.05)
    assert float(run.fabs().power) == approx(SEED * float(run.history.incident_power[0]), rel=1e-3)
    assert run.reflectivity(aperture=True) == run.reflectivity()
    with pytest.raises(pf.Error, match="does not cover the average from 2 to 4"):
        run.fabs(between=(2, 4), f_number=8)
    with pytest.raises(pf.Error, match="1D run has no angles"):
        run.nbi()


@pytest.mark.parametrize("zones", [(32, 16), (32, 1)])
def test_each_quad_has_its_own_lens_however_far_it_is_tilted(zones, tmp_path):
    """Neither direction is on the grid, and the seed goes back along the second. A pixel is
    half a degree."""
    grid, angles = pf.Grid((45, 40, 40), (*zones, 8)), ((30, 0), (-10, 25))
    quads = [
        pf.quad(cases.beam(intensity, profile=pf.PhasePlate(8), angle=angle))
        for intensity, angle in zip((1e10, 3e10), angles, strict=True)
    ]
    seed = pf.SBS(SEED, 0.3515, False, seed_wavelength=0.352, seed_angle=(10, -25))
    run = run_of(tmp_path, grid, [seed], [*quads[0], *quads[1]], until=2)
    incident = float(run.history.incident_power[-1])
    for name, angle, share in zip(("laser1", "laser2"), angles, (0.25, 0.75), strict=True):
        found = run.transmitted(beam=name)
        assert float(found.power) == approx(share * incident, rel=0.02)
        vacuum = np.degrees(np.arcsin(INDEX * np.sin(np.radians(angle))))
        assert [centroid(found.image, f"angle_{a}") for a in "xy"] == approx(vacuum, abs=0.25)
        assert float(found.spray) < 1e-3
    fabs = run.fabs("sbs", beam="laser2", f_number=8)
    assert centroid(fabs.spectrum, "wavelength") == approx(0.352, abs=1e-5)
    assert float(fabs.power) == approx(SEED * incident, rel=1e-3)
    assert run.fabs("sbs", beam="laser1").power < 1e-6 * fabs.power
    assert run.reflectivity("sbs", beam="laser2").value == approx(SEED / 0.75, rel=0.02)
    image = run.nbi("sbs", beam="laser2").whole_image
    assert [centroid(image, f"angle_{a}") for a in "xy"] == approx(-vacuum, abs=0.25)
    with pytest.raises(pf.Error, match="Did you mean 'laser"):
        run.nbi("sbs", beam="laser3")
