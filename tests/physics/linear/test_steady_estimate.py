"""`sim.estimate()` against closed forms, and against the simulation."""

import numpy as np
import pytest
from scipy.integrate import solve_bvp
from scipy.optimize import brentq
from support.cases import HE, beam, line, plasma, simulation

import pyf3d as pf
from pyf3d.lpi.linear import steady


def tang(gain, seed, frequency):
    """The reflectivity r w_1 / w_0, from r (1 - r + s) = s exp(G (1 - r + s)) in photons."""
    s = seed / frequency
    root = brentq(lambda r: np.log(r * (1 - r + s) / s) - gain * (1 - r + s), 2 * s, 1 - 0.1 / gain)
    return root * frequency


@pytest.mark.parametrize(
    ("process", "length", "zones", "expected"),
    [(pf.SBS, 400, 100, 0.4437), (pf.SBS, 400, 4, 0.4437), (pf.SRS, 200, 100, 0.2462)],
)
def test_tangs_reflectivity(process, length, zones, expected, agrees):
    found = simulation(line(length, zones), [process(seed=1e-4, noise=False)]).estimate()
    case = f"{process.__name__} reflectivity, {length} um, seed 1e-4, against Tang's formula"
    agrees(case, found[f"{process.__name__.lower()}_reflectivity"], expected, rel=0.01)


@pytest.mark.parametrize("gain", [3, 30, 1000])
def test_tangs_formula_holds_at_any_gain(gain, agrees):
    sim = simulation(line(1000 * gain / 35.16, 32), [pf.SBS(seed=1e-6, noise=False)])
    expected = tang(gain, 1e-6, 351 / 351.7086)
    case = f"SBS reflectivity at a gain of {gain}, seed 1e-6, likewise"
    agrees(case, sim.estimate()["sbs_reflectivity"], expected, rel=0.01)


def test_thermal_sbs(agrees):
    found = simulation(line(140, 70), [pf.SBS()]).estimate()
    agrees(
        "Thermal SBS from one mode, 140 um, fully kinetic, W",
        found["sbs_reflectivity"] * found["incident_power"],
        3.91,
        rel=0.03,
    )
    spectrum = found["sbs_spectrum"]
    assert abs(spectrum.integrate("sbs_wavelength") / found["sbs_reflectivity"] - 1) < 1e-3
    assert 1000 * spectrum.idxmax() - 351 == pytest.approx(0.7086, rel=0.01)
    assert found["sbs_gain"].max() == pytest.approx(4.92, rel=0.005)


def test_absorption_alone():
    found = simulation(line(1000, 50), [pf.Absorption(langdon=False)]).estimate()
    assert found["transmission"] == pytest.approx(0.6818, rel=0.002)
    assert found["absorption"] == pytest.approx(1 - 0.6818, rel=0.005)
    assert found["sbs_reflectivity"] == 0


def test_a_seed_gains_kinetically_through_a_flow_gradient():
    medium = plasma(HE, flow=(0, 0, lambda x, y, z: z / 1000 - 0.5))
    seeded = pf.SBS(seed=1e-9, wavelength=0.3519153, noise=False)
    found = simulation(line(1000, 200), [seeded], medium).estimate()
    assert np.log(found["sbs_reflectivity"] / 1e-9) == pytest.approx(3.62, rel=0.005)


def test_two_competing_waves_with_absorption_match_a_collocation_solver():
    gains, sources, depths = np.array([14.0, 9.0]), np.array([1e-4, 1e-3]), np.array([0.3, 0.9])
    costs, count = np.array([1.0, 1.6]), 200
    alphas = np.array([0.4, 1.1])

    def slopes(z, y):
        moved = gains[:, None] * y[0] * (y[1:] + sources[:, None])
        alpha = abs(0.4 * y[0] + alphas @ y[1:]) + 1e-30
        left = 1 - 0.553 / (1 + (0.27 / alpha) ** 0.75)
        return np.vstack(
            [-costs @ moved - 0.3 * left * y[0], depths[:, None] * left * y[1:] - moved]
        )

    def ends(first, last):
        return [first[0] - 1, last[1], last[2]]

    def rows(values):
        return np.tile(values, (count, 1))

    tables = (rows(gains / count), rows(sources), rows(depths / count), np.full(count, 0.3 / count))
    found = steady.solve(
        steady.Line(*tables, rows(alphas), np.full(count, 0.4), costs, np.zeros(2))
    )
    z = np.linspace(0, 1, count + 1)
    guess = np.vstack([1 - z / 2, 0.3 * np.exp(-8 * z), 0.05 * np.exp(-5 * z)])
    twin = solve_bvp(slopes, ends, z, guess, tol=1e-7, max_nodes=20_000)
    assert twin.success
    np.testing.assert_allclose(found.light[0], twin.y[1:, 0], rtol=1e-3)
    np.testing.assert_allclose(found.pump, twin.sol(z)[0], rtol=1e-3)
    total = found.pump[-1] + found.light[0].sum() + found.absorbed + found.heating
    assert total == pytest.approx(1, abs=1e-5)


def test_it_agrees_with_a_run_that_absorbs_and_depletes_and_follows_its_settings():
    sim = simulation(line(400, 100), [pf.Absorption(), pf.SBS(seed=1e-6, noise=False)])
    before = sim.estimate()
    sim.set({"physics[1].seed": 1e-3, "beams[0].intensity": 6e14})
    sim.run(until=40)
    found = sim.estimate()
    for name in ("sbs_reflectivity", "transmission", "absorption", "incident_power"):
        assert found[name] == pytest.approx(float(sim.history[name][-1]), rel=0.02)
    assert before["incident_power"] == pytest.approx(1e11)


def test_it_needs_no_memory_and_writes_nothing(tmp_path):
    laser = pf.Beam(0.351, power="1 TW", profile=pf.PhasePlate(8, spot=400))
    grid = pf.Grid((1000, 1000, 140), (2**16, 2**16, 70))
    vast = simulation(grid, [pf.SBS()], laser=laser, directory=tmp_path / "run").estimate()
    assert vast["incident_power"] == pytest.approx(1e12)
    assert not list(tmp_path.iterdir())
    # Under a phase plate, the aperture has a mode for each (f lambda)^2 of the spot.
    area = np.pi * 200**2 * 0.906403 / np.log(2) ** 0.25
    one = simulation(line(140, 70), [pf.SBS()], laser=beam(1e20 / area)).estimate()
    watts = one["sbs_reflectivity"] * one["incident_power"] * area / (8 * 0.3517) ** 2
    assert vast["sbs_reflectivity"] * 1e12 == pytest.approx(float(watts), rel=0.005)


def test_what_it_cannot_do_is_said():
    with pytest.raises(pf.Error, match="no power"):
        simulation(line(100, 8), [pf.SBS()], laser=beam(0)).estimate()
    with pytest.raises(pf.Error, match="cannot cross the box"):
        simulation(line(100, 8), [pf.SRS(seed=1e-6, wavelength=1.2)]).estimate()
    with pytest.warns(pf.ModelWarning, match="leaves forward SRS out"):
        simulation(line(100, 8), [pf.ForwardSRS()]).estimate()
    for density in (0, 0.4):
        quiet = simulation(line(100, 8), [pf.SRS()], plasma(ne=density)).estimate()
        assert (quiet["srs_reflectivity"], quiet["transmission"]) == (0, 1)
