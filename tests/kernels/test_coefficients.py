"""The coefficients of the light and the plasma waves, zone by zone."""

import dataclasses
import math

import numpy as np
import pytest
from support.cases import beam, line, plasma_wave, seeded_gain, simulation
from support.ranks import ROOT, run_script

import pyf3d as pf
from pyf3d.lpi.linear.gain import GainLine
from pyf3d.lpi.optics import INTENSITY_SCALE, SLOWEST, WIDEST_BAND, Optics, index
from pyf3d.lpi.waves.response import Response
from pyf3d.native import core
from pyf3d.parallel.box import Box
from pyf3d.parallel.world import job_world
from pyf3d.plasma import constants, planes
from pyf3d.plasma.composition import mixture
from pyf3d.plasma.constants import ELECTRON_REST_ENERGY, LIGHT_SPEED
from pyf3d.plasma.kinetic.collisions import collision_rate
from pyf3d.plasma.kinetic.resonance import find_resonance
from pyf3d.plasma.medium import Medium

GRID, DT = pf.Grid((40, 30, 60), (19, 7, 4)), 0.001
WAVES = {
    "sbs": {"kind": "ion", "frequency": 0.998},
    "srs": {"kind": "langmuir", "frequency": 0.635},
    "forward": {"kind": "langmuir", "frequency": 0.68, "forward": True},
}
ALL = slice(None)


@pytest.fixture(autouse=True)
def sharp_ends(monkeypatch):
    """Here a zone's coefficients are its own. tests/physics/test_box_ends.py has the ends'."""
    monkeypatch.setattr("pyf3d.lpi.waves.response.quieten_ends", lambda *_: None)


def below_cutoff(frequency, density):
    """Falls smoothly from 1 to 0 as the density nears the wave's critical one."""
    t = np.clip((1 - density / frequency**2) / SLOWEST**2, 0, 1)
    return t * t * (3 - 2 * t)


def lumpy(ions="CH", **changes):
    profiles = {
        "ne": lambda x, y, z: 0.1 + 0.02 * np.sin(x / 7) * np.cos(y / 9) + z / 6e3,
        "Te": lambda x, y, z: 2 + x / 50 + 0 * z,
        "Ti": lambda x, y, z: 0.9 + y / 40 + z / 300,
        "flow": (0.2, lambda x, y, z: -z / 100, lambda x, y, z: np.cos(z / 20)),
    }
    return pf.Plasma(**profiles | changes, ions=ions)


def gold_in_helium():
    share = lambda x, y, z: np.clip(x / 150, 0, None) + 0 * z  # noqa: E731
    return lumpy({"He": 1, "Au": (share, lambda x, y, z: 45 + z / 10)}, Ti=0.8)


def medium_of(plasma, grid=GRID, variant=None, threads=1):
    variant = variant or core.variants()[-1]
    return Medium(plasma, grid, 0.351, Box.whole(grid.shape), job_world(), variant, threads)


def response_of(medium, name, optics=None, noise=1.0, **options):
    optics = optics or Optics(medium.grid, 0.351, medium.plane_means())
    response = Response(medium, optics, plasma_wave(**WAVES[name] | options), noise)
    response.set_step(DT)
    return response


def rows_of(response):
    """nu dt, detuning in turns, G, the kick, the speed and any rows of trapping, as (z, y, x)."""
    more = [response.speed[:, None], response.trapping, response.phase_speed]
    more = [rows for rows in more if rows is not None]
    table = response.table[:, : core.SHAPE]
    return response.medium.zones_of(np.concatenate([table, *more], axis=1))


def plain_rows(response):
    """The same from a search of every zone, and the light that each resonates with."""
    medium, optics, envelope = (
        response.medium,
        response.optics,
        response.wave.carrier.lower.frequency,
    )
    at, sign, ion = (
        medium.conditions(ALL),
        -1 if response.wave.carrier.forward_scatter else 1,
        response.wave.kind == "ion",
    )
    ions = mixture(medium.plasma.ions, medium.fields)
    electrons = at.ne * medium.critical
    nu_ei = collision_rate(electrons, at.Te, ions, medium.plasma.coulomb_log)
    resonant = envelope
    for _ in range(1 if ion else 2):
        light = np.clip(resonant, envelope - WIDEST_BAND, envelope + WIDEST_BAND)
        k = optics.wavenumber * (index(1, at.ne) + sign * index(light, at.ne))
        w, nu, strength, vg = find_resonance(
            response.wave.kind,
            k,
            electrons,
            at.Te,
            at.Ti,
            ions,
            nu_ei,
            None,
            medium.plasma.relativistic,
        )
        slope = 1 + sign * (vg + at.uz) * light / (index(light, at.ne) * LIGHT_SPEED)
        resonant = light + (1 - light - (w + k * at.uz) / optics.frequency) / slope
    reference = optics.reference[:, None, None]
    k2 = optics.wavenumber * (index(1, reference) + sign * index(envelope, reference))
    scaling = index(envelope, at.ne) / index(light, at.ne)
    g = strength * (k / optics.wavenumber) ** 2 / (2 * at.ne) * scaling
    per_zone = electrons * 1e-12 * math.prod(optics.grid.spacing)
    level = 8 * g * at.Te / (w * per_zone * ELECTRON_REST_ENERGY)
    refracted = optics.wavenumber * (index(1, at.ne) + sign * index(envelope, at.ne)) - k2
    detuning = (envelope - resonant) * optics.frequency - (vg + at.uz) * refracted / slope
    rows = [
        nu * DT,
        detuning * DT / (2 * math.pi),
        g * DT * INTENSITY_SCALE / constants.relativistic_intensity(0.351),
        np.sqrt(level * 2 * nu * DT),
        at.uz + vg,
    ]
    return np.array(np.broadcast_arrays(*rows)), resonant


def misses(response):
    """Each zone's errors: of the detuning in units of nu, and of the rest relative."""
    found, expected = rows_of(response), plain_rows(response)[0]
    scales = [expected[0], expected[0] / (2 * math.pi), *expected[2:4], abs(expected[4]) + 1]
    return abs(found - expected) / scales


@pytest.mark.parametrize("name", WAVES)
def test_coefficients_equal_those_of_a_search(name):
    grid = pf.Grid(GRID.size, (9, 15, 2))
    for variant in core.variants():
        errors = misses(response_of(medium_of(lumpy(), grid, variant), name)).max(axis=(1, 2, 3))
        assert (errors < [3e-3, 0.05, 3e-3, 3e-3, 1e-2]).all(), variant


@pytest.mark.parametrize("name", WAVES)
def test_coefficients_follow_shares_and_charges_that_vary(name):
    medium = medium_of(gold_in_helium(), pf.Grid(GRID.size, (35, 2, 3)))
    errors = misses(response_of(medium, name)).max(axis=(1, 2, 3))
    assert (errors < [8e-3, 0.05, 8e-3, 8e-3, 1e-2]).all()


def test_a_langmuir_wave_feels_the_mass_of_the_local_ions():
    """Between hydrogen and tritium its frequency shifts by several widths."""
    ions = {"H": lambda x, y, z: z, "T": lambda x, y, z: 60 - z}
    plasma = pf.Plasma(0.1, 4, 1, ions)
    response = response_of(medium_of(plasma, pf.Grid((1, 1, 60), (1, 1, 9))), "forward")
    damping, detuning = rows_of(response)[:2]
    assert np.ptp(detuning) * 2 * math.pi > 3 * damping.max()
    assert misses(response)[1].max() < 0.05


@pytest.mark.parametrize(
    ("ions", "within"), [("C5H12", 0.003), ({"C": 5, "H": lambda x, y, z: 12 + z / 1e4}, 0.01)]
)
def test_two_ion_modes_are_never_blended(ions, within):
    plasma = pf.Plasma(0.1, 2, lambda x, y, z: 0.45 + z / 400, ions)
    medium = medium_of(plasma, pf.Grid((1, 1, 60), (1, 1, 600)))
    response, Ti = response_of(medium, "sbs"), medium.fields["Ti"].ravel()
    found, expected = (rows.reshape(5, -1) for rows in (rows_of(response), plain_rows(response)[0]))
    steps = [abs(np.diff(rows[1])) * 2 * math.pi / expected[0, 1:] for rows in (found, expected)]
    assert steps[1].max() > 0.4
    assert steps[0].max() == pytest.approx(steps[1].max(), rel=0.1)
    assert np.sort(steps[0])[-2] < 0.05
    wrong = misses(response)[1].ravel() > 0.05
    assert (abs(Ti[wrong] / Ti[steps[1].argmax()] - 1) < within).all()


@pytest.mark.parametrize("plasma", [lumpy("C5H12"), gold_in_helium()], ids=["fixed", "mixed"])
def test_a_zone_depends_on_its_own_values_alone(plasma):
    """Not on its neighbours, the threads, or what the tables were asked before."""
    first, second = medium_of(plasma), medium_of(plasma, threads=3)
    optics = Optics(GRID, 0.351, np.full(4, 0.1))
    order = np.random.default_rng(0).permutation(math.prod(GRID.shape))
    second.expand(list(second.fields))
    for values in second.fields.values():
        values[...] = values.ravel()[order].reshape(GRID.shape)
    for name in WAVES:
        plain, shuffled = (response_of(m, name, optics, trapping=True) for m in (first, second))
        assert np.array_equal(
            rows_of(plain).reshape(13, -1)[:, order], rows_of(shuffled).reshape(13, -1)
        )
        assert plain.rates == shuffled.rates


@pytest.mark.parametrize("name", WAVES)
def test_a_refresh_equals_a_new_response_and_stays_in_place(name):
    medium = medium_of(pf.Plasma(lambda x, y, z: 0.1 + z / 6e3, 2, 1, "CH"))
    by_plane = response_of(medium, name, trapping=True)
    assert medium.uniform and by_plane.table.shape == (4, core.WAVE_ROWS, 1)
    medium.expand(["ne", "Te"])
    response = response_of(medium, name, trapping=True)
    assert not medium.uniform and (rows_of(response) == rows_of(by_plane)).all()
    assert response.rates == by_plane.rates

    table, before = response.table, response.table.copy()
    medium.fields["ne"][1:3] *= 1.05
    medium.fields["Te"][..., 3] = 2.5
    response.refresh()
    new = response_of(medium, name, response.optics, trapping=True)
    assert response.table is table and not np.array_equal(table, before)
    assert np.array_equal(rows_of(response), rows_of(new)) and response.rates == new.rates
    assert not table[..., planes.zone_count(GRID) :].any()
    response.set_step(2 * DT)
    np.testing.assert_allclose(table[:, :3], 2 * new.table[:, :3], rtol=1e-6)


def test_rates_are_those_of_the_zones_whose_gain_matters():
    medium = medium_of(lumpy(ne=lambda x, y, z: 0.08 + x / 400 + z / 6e3))
    response = response_of(medium, "srs")
    damping, turns, drive, _, speed = rows_of(response)
    ne, dz = medium.fields["ne"], GRID.spacing[2]
    flux = below_cutoff(0.635, ne) / np.sqrt(index(1, ne) * index(0.635, ne))
    loop = drive * flux * ne * response.optics.wavenumber * flux * dz / 8
    matters = loop / damping > 0.1 * (loop / damping).max()
    assert 0.1 < matters.mean() < 0.9
    detuning = 2 * math.pi * abs(turns)
    *rates, crossing = dataclasses.astuple(response.rates)
    expected = [
        damping[matters].max() / DT,
        detuning[matters].max() / DT,
        math.sqrt(2 * loop[matters].max() / DT * LIGHT_SPEED / dz),
        4 * (loop / damping).max() / dz,
        (detuning - damping)[matters].min() / DT,
    ]
    np.testing.assert_allclose(rates, expected, rtol=1e-5)
    np.testing.assert_allclose(
        crossing, np.divide([0.2, 0.525, abs(speed).max()], GRID.spacing), 1e-6
    )


def test_a_resonance_that_the_step_would_alias_is_not_driven():
    medium = medium_of(pf.Plasma(lambda x, y, z: 0.05 + z / 400, 2, 1, "CH"), line(60, 200))
    response = response_of(medium, "srs")
    response.set_step(0.02)
    _, turns, drive, kick, _ = rows_of(response).reshape(5, -1)
    near, far = abs(turns) < 2 / (2 * math.pi), abs(turns) > 2.8 / (2 * math.pi)
    assert near.any() and drive[near].all() and kick[near].all()
    assert far.any() and not drive[far].any() and not kick[far].any()
    assert not response.live[far].any()


def test_waves_that_share_a_band_give_each_zone_noise_once():
    medium = medium_of(lumpy())
    red = response_of(medium, "srs", frequency=0.62, owns=(0.0, 0.63))
    blue = response_of(medium, "srs", frequency=0.65, owns=(0.63, math.inf))
    light, share = plain_rows(red)[1], 0
    for response, frequency in ((red, 0.62), (blue, 0.65)):
        alone = response_of(medium, "srs", frequency=frequency)
        own = (rows_of(response)[3] / rows_of(alone)[3]) ** 2
        assert (own[(light - 0.63) * (frequency - 0.63) > 0] > 0.49).all()
        assert not own[(light - 0.63) * np.sign(frequency - 0.63) < -6e-4].any()
        share += own
    np.testing.assert_allclose(share, 1, atol=0.02)
    assert (rows_of(blue)[2] > 0).all()
    assert blue.rates.detuning < 0.5 * response_of(medium, "srs", frequency=0.65).rates.detuning


@pytest.mark.parametrize("name", WAVES)
def test_there_is_no_wave_in_vacuum_or_beyond_the_lights_reach(name):
    density = lambda x, y, z: np.interp(z, [10, 20, 30, 35], [0, 0.1, 0.1, 0.999]) * (z < 45)  # noqa: E731
    plasma = pf.Plasma(lambda x, y, z: density(x, y, z) + 0.1 * (z > 45), 2, 1, "CH", (0, 0, 1))
    medium = medium_of(plasma)
    for expanded in ([], ["Te"]):
        medium.expand(expanded)
        response = response_of(medium, name, trapping=True)
        rows = rows_of(response)
        assert response.live.tolist() == [False, True, False, False]
        assert np.isfinite(rows).all() and (rows[0] > 0).all()
        assert not rows[2:, [0, 2, 3]].any() and rows[2:5, 1].all()


def test_extreme_plasma_gives_finite_coefficients():
    ions = {"H": lambda x, y, z: z, "Au": (1, 50)}
    for plasma in (pf.Plasma(0.1, 2, 1, "H"), pf.Plasma(0.1, 2, 1, ions)):
        medium = medium_of(plasma, pf.Grid((1, 1, 1), (5, 3, 2)))
        medium.expand(["ne", "Te", "Ti"])
        optics = Optics(medium.grid, 0.351, medium.plane_means())
        medium.fields["ne"][...] = [0, 1e-38, 1e-9, 0.3, 1.2]
        medium.fields["Te"][...] = np.array([1e-6, 2, 500])[:, None]
        medium.fields["Ti"][0] = 0
        assert np.isfinite(medium.light_table(True)).all()
        for name in WAVES:
            rows = rows_of(response_of(medium, name, optics, trapping=True))
            assert np.isfinite(rows).all() and (rows[0] > 0).all()


def test_the_narrowest_resonance_of_uniform_planes():
    flow = (0, 0, lambda x, y, z: np.interp(z, [0, 150, 151, 200], [0, 3, 4, 4]))
    medium = medium_of(pf.Plasma(0.1, 2, 1, "CH", flow), pf.Grid((1, 1, 200), (3, 2, 200)))
    assert response_of(medium, "sbs").narrowest()[1] in [(149, 0, 0), (150, 0, 0)]


def test_the_narrowest_resonance_is_found_with_its_place():
    step = lambda x, y, z: 4.0 * (z > 30) * (x > 10) * (y < -5)  # noqa: E731
    response = response_of(medium_of(pf.Plasma(0.1, 2, 1, "CH", (0, 0, step))), "sbs")
    ratio, (z, y, x) = response.narrowest()
    k2 = response.optics.wavenumber * (index(1, 0.1) + index(0.998, 0.1))
    assert ratio == pytest.approx(4 * k2 / (1 + 4 / 284.4) / (2 * 1.113), rel=5e-3)
    assert z == 1 and GRID.x[x] > 10 and GRID.y[y] < -5


@pytest.mark.parametrize(
    "plasma", [lumpy(), lumpy(coulomb_log=7), lumpy(Te=1e-3), gold_in_helium()]
)
def test_the_lights_table_holds_the_collisions_that_absorb_the_laser(plasma):
    for variant in core.variants():
        medium = medium_of(plasma, variant=variant)
        at, table = medium.conditions(ALL), medium.light_table(True)
        ions = mixture(plasma.ions, medium.fields)
        rate = at.ne * medium.light_collisions(at, 1.0)
        np.testing.assert_allclose(medium.zones_of(table), [at.ne, rate], rtol=5e-6)
        np.testing.assert_allclose(medium.zstar(), ions.effective_charge, rtol=1e-6)
        assert np.shares_memory(medium.fields["ne"], table)

        temperatures, scale = medium.langdon_table()
        found = scale / medium.zones_of(temperatures[:, None])[0]
        expected = ions.effective_charge * ELECTRON_REST_ENERGY / at.Te
        np.testing.assert_allclose(*np.broadcast_arrays(found, expected), rtol=2e-6)
        assert not medium.light_table(False)[:, 1].any()


def test_a_temperature_for_every_zone_is_held_once():
    medium = medium_of(lumpy(Te=lambda x, y, z: 2 + x / 50 + y / 70))
    table, _ = medium.langdon_table()
    assert np.shares_memory(medium.fields["Te"], table)
    assert medium_of(lumpy(Te=2)).langdon_table()[0].shape[1] == 1


def test_the_gain_of_forward_srs():
    textbook = pf.Plasma(0.1, 2, 1, "CH", coulomb_log=7, relativistic=False)
    medium = medium_of(textbook, pf.Grid((1, 1, 1000), (1, 1, 4)))
    axis = GainLine(medium, medium.lineout(0, 0), "langmuir", 1, False, forward=True)
    frequencies, gains = axis.spectrum(301)
    peak = frequencies[gains.argmax()]
    assert 351 / peak == pytest.approx(515.040, abs=0.005)
    assert gains.max() * 1e15 == pytest.approx(129.5, rel=5e-3)
    rates = response_of(medium, "forward", frequency=peak).rates
    assert rates.damping == pytest.approx(0.545, rel=5e-3)
    assert rates.gain_at(1e15) * 1000 == pytest.approx(129.5, rel=5e-3)


@pytest.mark.parametrize("wave, forward", [("ion", False), ("langmuir", False), ("langmuir", True)])
def test_a_lines_resonant_light_is_on_the_peak_that_a_search_finds(wave, forward):
    """The Langmuir wave's table is of other shares, whose peak is 1e-4 of wp away."""
    plasma = lumpy({"He": 1, "H": lambda x, y, z: z**3 / 1e4}, Te=lambda x, y, z: 0.6 + z / 20)
    medium = medium_of(plasma, pf.Grid((1, 1, 60), (1, 1, 24)))
    at, laser = medium.axis(), Optics(medium.grid, 0.351, medium.plane_means())
    points, light = GainLine(medium, at, wave, 1, False, forward=forward).resonant_light()
    assert len(points) == 24
    k = laser.wavenumber * (index(1, at.ne) + (-1 if forward else 1) * index(light, at.ne))
    ne, ions, rate = at.ne * medium.critical, medium.ions(at), medium.collisions(at)
    searched = find_resonance(wave, k, ne, at.Te, at.Ti, ions, rate, None, plasma.relativistic)
    miss = (1 - light) * laser.frequency - k * at.uz - searched.frequency
    assert (abs(miss) < 4e-3 * searched.damping).all()  # the tolerance of the table
    np.testing.assert_allclose(medium.resonance(wave, k, at)[1:3], searched[1:3], rtol=1e-3)


def test_the_gain_line_follows_the_composition():
    """Half a millimetre of helium and then half of plastic give the sum of their gains."""
    plastic = lambda x, y, z: 1.0 * (z > 500)  # noqa: E731
    ions = {"He": lambda x, y, z: 1 - plastic(x, y, z), "C": plastic, "H": plastic}
    frequencies, gains = 351 / np.array([351.7086, 351.9153]), []
    for each in (ions, "He", "CH"):
        medium = medium_of(pf.Plasma(0.1, 2, 1, each), pf.Grid((1, 1, 1000), (1, 1, 1000)))
        gains.append(GainLine(medium, medium.lineout(0, 0), "ion", 1, False).gain(frequencies))
    np.testing.assert_allclose(gains[0], (gains[1] + gains[2]) / 2, rtol=5e-3)


def test_a_seed_gains_what_the_kinetic_theory_of_a_mixing_layer_says():
    plasma = pf.Plasma(0.1, 2, 1, {"He": 1, "H": lambda x, y, z: 0.5 + z / 1000})
    physics = [pf.SBS(seed=1e-9, noise=False)]
    sim = simulation(line(200, 100), physics, plasma, beam(2e15))
    gain = float(sim.gain_spectrum("sbs").max())
    assert gain > 2
    assert seeded_gain(sim, "sbs", 1e-9, 10) == pytest.approx(gain, rel=0.02)


def test_too_many_varying_species_are_refused():
    ions = dict.fromkeys(["He", "Li", "Be", "B", "C", "N", "O", "F"], 1) | {"H": lambda x, y, z: z}
    with pytest.raises(pf.Error, match="9 species, but at most 8"):
        medium_of(pf.Plasma(0.1, 2, 1, ions))


def test_split_planes_give_what_one_rank_does(tmp_path):
    source = """
        import numpy as np
        import pyf3d as pf
        from pyf3d.plasma.medium import Medium
        from support.cases import plasma_wave
        from pyf3d.lpi.optics import Optics
        from pyf3d.lpi.waves.response import Response
        from pyf3d.parallel.box import Box
        from pyf3d.parallel.decomposition import Decomposition
        from pyf3d.parallel.layout import even_layout
        from pyf3d.parallel.world import MPI, World, job_world

        world, grid = job_world(), pf.Grid((3, 2, 40), (3, 2, 4))
        flow = (0, 0, lambda x, y, z: (z > 20) * (x > 0.5) * 1.0)
        plasma = pf.Plasma(lambda x, y, z: 0.1 + x / 100 + z / 1e4, 2, 1, "CH", flow)
        whole = Medium(plasma, grid, 0.351, Box.whole(grid.shape), World(MPI.COMM_SELF))
        optics = Optics(grid, 0.351, whole.plane_means())
        expected = Response(whole, optics, plasma_wave("ion", 0.998), 1)
        medium = None
        for ranks in [(2, 1, 1), (1, 2, 1), (1, 1, 2)]:
            parts = Decomposition(world, even_layout(grid.shape, ranks))
            medium = medium or Medium(plasma, grid, 0.351, parts.box, world)
            medium.use(parts)
            assert not medium.uniform
            np.testing.assert_allclose(medium.plane_means(), optics.reference, rtol=2e-7)
            assert np.array_equal(medium.lineout(2, 1).ne, whole.lineout(2, 1).ne)
            found = Response(medium, optics, plasma_wave("ion", 0.998), 1)
            own = whole.zones_of(expected.table)[:, *parts.box.slices]
            *rows, shape = medium.zones_of(found.table)
            assert np.array_equal(rows, own[:-1]) and found.poles == expected.poles
            shapes = expected.shapes[own[-1].astype(int)]
            assert np.array_equal(found.shapes[shape.astype(int)], shapes)
            assert found.rates == expected.rates
            assert found.narrowest() == expected.narrowest()
            assert found.narrowest()[1] == (1, 0, 2)

            for name in ("ne", "uz"):
                medium.assign(name, np.full(parts.box.shape, 0.1))
                medium.compact(name)
            assert medium.uniform
            medium.assign("ne", np.full(parts.box.shape, 0.1 + world.rank / 100))
            medium.compact("ne")
            assert medium.uniform == parts.whole_planes

        narrow = pf.Grid((2, 1, 40), (2, 1, 4))
        box = even_layout(narrow.shape, (2, 1, 1)).box(world.rank)
        assert not Medium(plasma, narrow, 0.351, box, world).uniform
    """
    run_script(source, tmp_path, 2, timeout=60, env={"PYTHONPATH": str(ROOT / "tests")})
