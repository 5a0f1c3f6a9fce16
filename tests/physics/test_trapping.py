"""Trapping lowers a wave's damping and shifts it, as Vlasov solvers find."""

import math
import re

import numpy as np
import pytest
from scipy.special import erf
from support.cases import CH, HE, beam, departure, last, line, plasma, simulation
from support.trapping import adept, vlasov
from support.trapping.adept import collision_rate, srs_gain
from support.trapping.driven_waves import REST_ENERGY, WP, C, DrivenWave

import pyf3d as pf

pytestmark = [
    pytest.mark.usefixtures("on_device"),
    pytest.mark.filterwarnings("ignore::pyf3d.ModelWarning"),
]
DARK = beam(1e9)


@pytest.mark.slow
@pytest.mark.parametrize(("Te", "intensity", "nanometres", "ratios"), adept.STRONG_SEEDS)
def test_the_steady_gain_of_a_strong_seed(agrees, Te, intensity, nanometres, ratios):
    weak = srs_gain(Te, intensity, adept.KROOK, 1e-8, nanometres, adept.STEADY, trapping=False)
    for seed, ratio in ratios.items():
        found = srs_gain(Te, intensity, adept.KROOK, seed, nanometres, adept.STEADY) / weak
        case = f"{Te} keV, {nanometres} nm, seed {seed:g}, 15 per ps: gain over a weak seed's"
        agrees(case, found, ratio, rel=0.15)


def test_the_gain_of_a_strong_seed_when_no_particle_is_replaced(agrees):
    weak, strong, strongest = (
        srs_gain(3, 2.045e15, 0, seed, 573.41, (0.12, 0.42), trapping=seed > 1e-8)
        for seed in (1e-8, 1e-3, 2e-2)
    )
    case = "3 keV, 573.41 nm, seed {:g}, no replacement: mean gain over a weak seed's"
    agrees(case.format(1e-3), strong / weak, 1.54, rel=0.2)
    agrees(case.format(2e-2), strongest / weak, 0.20, abs=0.3)


# How far the drive is above the peak, in half widths; and the bounce number of a linear response.
DRIVES = [(0, 0.25), (-1, 0.5), (0, 0.5), (1, 0.5)]
STRONG_DRIVES = [(0, 1), (1, 1)]


@pytest.mark.slow
@pytest.mark.parametrize(("k_debye", "detrapping"), [(0.27, 8), (0.33, 15), (0.39, 15), (0.45, 15)])
def test_the_power_that_a_driven_langmuir_wave_absorbs(agrees, k_debye, detrapping):
    wave = DrivenWave.langmuir(k_debye)
    found, expected = np.transpose([wave.absorbed(*d, detrapping) for d in DRIVES + STRONG_DRIVES])
    case = f"Driven Langmuir wave, k lambda_De = {k_debye}: absorbed power over the linear one"
    agrees(case, found, expected, rel=0.25)


@pytest.mark.slow
@pytest.mark.parametrize(("ions", "Ti"), [(HE, 1), (HE, 0.5), (CH, 1), (CH, 0.3)])
def test_the_power_that_a_driven_ion_wave_absorbs(agrees, ions, Ti):
    wave, name = DrivenWave(2, Ti, ions), f"{''.join(ions)}, Ti = {Ti} keV"
    found, expected = np.transpose([wave.absorbed(*drive, 0.2) for drive in DRIVES])
    agrees(
        f"Driven ion wave, {name}: absorbed power over the linear one", found, expected, rel=0.25
    )
    found, expected = np.transpose([wave.absorbed(*drive, 0.2) for drive in STRONG_DRIVES])
    agrees(f"The same for {name}, beyond the model's range", found, expected, rel=0.35)


def in_a_given_wave(bounce, duration, **replacement):
    """The times; and the shares of the Landau damping and of Morales and O'Neil's shift, for
    particles too few to change a wave at 3.6 of their thermal speeds."""
    few, speed = vlasov.Species(1e-3, 1.0), 3.6
    times, inverse = vlasov.driven([few], lambda _: 1, speed, bounce**2, duration, **replacement)
    chi = np.convolve(1 / inverse - 1, np.hanning(21) / 10, "same")[:-10]
    shift = (
        1.646 * 1e-3 * bounce * (speed**2 - 1) * math.exp(-(speed**2) / 2) / math.sqrt(2 * math.pi)
    )
    return times[:-10], chi.imag / few.chi(speed).imag, (chi - few.chi(speed)).real / shift


@pytest.mark.slow
def test_the_models_constants_are_those_of_the_vlasov_solver():
    for ratio in (0.1, 1, 1.5, 2, 3, 5, 8, 14):  # w_b / nu_d
        _, slope, shift = in_a_given_wave(0.02 * ratio, 300, krook=0.02)
        b = ratio / 1.96
        flat = b**3 / ((1 + b) * (1 + b * b))
        assert slope[-100:].mean() == pytest.approx(1 - flat, abs=0.02)
        if ratio >= 1:
            assert shift[-100:].mean() == pytest.approx(flat * (4 - flat) / 3, abs=0.06)
    for krook in (0, 0.01, 0.025, 0.05):  # how long the slope takes to fall half way
        times, slope, shift = in_a_given_wave(0.08, 175, krook=krook)
        steady, rate = slope[-1] * bool(krook), 1.5 * 0.08 / 1.96 + krook / 4
        half = times[np.argmax((slope < (1 + steady) / 2) & (times > 5))]
        assert half == pytest.approx(-math.log(1 - 0.5 ** (1 / 8)) / rate, rel=0.15)
    _, slope, _ = in_a_given_wave(0.15, 400, diffusion=0.1 * 0.15**3, points=(32, 512))
    assert slope[-300:].mean() == pytest.approx(1.76 * 0.1, rel=0.1)


@pytest.mark.parametrize("kind", [pf.SBS, pf.SRS, pf.ForwardSRS])
def test_weak_waves_give_the_linear_results(kind):
    found = []
    for trapping in (False, True):
        laser = beam(3e14, profile=pf.PhasePlate(8))
        grid = pf.Grid((24, 24, 40), (16, 1, 40))
        sim = simulation(grid, [kind(trapping=trapping)], None, laser, planes_per_step=1)
        sim.step(150)
        found.append(sim.gather(kind._name))
    assert found[0].any()
    assert departure(*found) < 1e-3


def test_crossing_beams_trap_ions_unless_they_are_replaced():
    def transfer(**options):
        """Between two plane waves in helium, whose beat is on the ion wave's resonance."""
        beams = [
            pf.Beam(0.351 + shift, 2e14, angle=(angle, 0))
            for shift, angle in ((0, 12.5), (2.39e-4, -12.5))
        ]
        medium, physics = plasma(HE, ne=0.06, Te=3.0), [pf.CBET(**options)]
        sim = pf.Simulation(line(24, 8), medium, beams, physics, planes_per_step=8)
        sim.run(until=40)
        return last(sim, "transfer_laser1_to_laser2"), last(sim, "cbet_damping_left")

    linear, foreseen = transfer(detrapping=0.05)
    assert transfer(trapping=True, detrapping=50) == pytest.approx((linear, 1), rel=1e-3)
    trapped, left = transfer(trapping=True, detrapping=0.05)
    assert abs(trapped / linear - 1) > 0.1
    assert max(left, foreseen) < 0.9  # linear damping does not hold


@pytest.mark.parametrize("seed", range(6))
def test_a_wave_that_nothing_drives_lasts_but_never_grows(seed):
    """With no replacement, so that all its Landau damping is handed back."""
    random, ions = np.random.default_rng(seed), ["CH", "He", "C5H12"][seed % 3]
    kind, grid, planes = [(pf.SBS, line(32, 32), 16), (pf.SRS, line(100, 200), 1)][seed % 2]
    medium = plasma(ions, Te=random.uniform(2, 3), Ti=random.uniform(0.5, 1))
    physics = [kind(noise=False, trapping=True, detrapping=0)]
    sim, energies = simulation(grid, physics, medium, DARK, planes_per_step=planes), []
    with sim.edit(kind._field) as wave:
        wave[...] = random.uniform(0.02, 0.04)
    for _ in range(9):
        energies.append(float((abs(sim.gather(kind._field)) ** 2).sum()))
        sim.step(20)
    assert max(energies[1:]) < energies[0]
    assert energies[-1] > 1e-3 * energies[0]  # a linear wave has long gone


def test_noise_stays_thermal_where_no_particle_is_replaced():
    def level(trapping):
        physics = [pf.SRS(trapping=trapping, detrapping=0)]
        sim = simulation(pf.Grid((8, 1, 200), (16, 1, 200)), physics, plasma(Te=2.5), DARK)
        sim.step(500)
        slope = sim.gather("langmuir_wave_slope").mean() if trapping else 1
        return float((abs(sim.gather("langmuir_wave")) ** 2).mean()), slope

    (linear, _), (trapped, slope) = level(False), level(True)
    assert slope < 0.5
    assert trapped < 1.1 * linear


@pytest.mark.parametrize(
    ("kind", "detrapping", "until", "heat"),
    [(pf.SRS, 15, 1.5, "electron_heating"), (pf.SBS, 0.3, 30, "ion_heating")],
)
def test_what_a_trapping_wave_takes_from_the_light_heats_the_plasma(kind, detrapping, until, heat):
    physics = [kind(0.05, noise=False, trapping=True, detrapping=detrapping)]
    planes = 1 if kind is pf.SRS else 8
    sim = simulation(line(60, 96), physics, plasma(Te=2.5), beam(3e14), planes_per_step=planes)
    sim.run(until=until)
    assert last(sim, f"{kind._name}_damping_left") < 0.7
    assert abs(last(sim, "energy_error")) < 1e-3
    taken = last(sim, "wave_heating") * 3e14
    assert float(sim.gather(heat).mean()) * 60e-4 == pytest.approx(taken, rel=0.06)


def test_trapped_electrons_move_at_the_phase_speed():
    """They carry the flat distribution out of a patch of wave, into a weak wave beyond it."""
    wave = DrivenWave(1.5)
    physics = [pf.SRS(noise=False, trapping=True, detrapping=0)]
    sim = simulation(line(100, 400), physics, plasma(Te=1.5), DARK, planes_per_step=1)
    with sim.edit("langmuir_wave") as values:
        values[...] = np.where(values.z < 20, 1e-4, 1e-7)[:, None, None]

    def front(time):
        sim.run(until=time)
        held = sim._solver.waves.trapped["langmuir_wave"].held(slice(None)).ravel()
        return sim.time, np.flatnonzero(held > (held[120:].max() + held[-1]) / 2)[-1] / 4

    (start, near), (end, far) = front(0.4), front(0.8)
    assert (far - near) / (end - start) == pytest.approx(wave.peak / wave.k(wave.peak), rel=0.05)


def bounce_number(kind, grid, medium, profile=None, size=1e-3, **options):
    """Of a wave with this dn/n, after a step too short to damp it."""
    laser = beam(1e9, profile=profile or pf.PlaneWave())
    sim = simulation(grid, [kind(noise=False, **options)], medium, laser, planes_per_step=1)
    with sim.edit(kind._field) as wave:
        wave[...] = size
    sim.step(1)
    return last(sim, f"{kind._name}_bounce_number")


def half_life(dimensions):
    """Of particles spread through a slab or a cylinder of unit width, at unit thermal speed."""
    random = np.random.default_rng(0)
    place, speed = (
        random.uniform(-0.5, 0.5, (dimensions, 200_000)),
        random.normal(size=(dimensions, 200_000)),
    )
    a, b, c = (speed**2).sum(0), (place * speed).sum(0), (place**2).sum(0) - 0.25
    a, b, c = a[c < 0], b[c < 0], c[c < 0]
    return np.median((np.sqrt(b * b - a * c) - b) / a)


@pytest.mark.parametrize("dimensions", [1, 2])
def test_electrons_leave_the_side_of_a_speckle(dimensions):
    grid = pf.Grid((24, 24, 1), (16, 16 if dimensions == 2 else 1, 32))
    found = bounce_number(pf.SRS, grid, plasma(coulomb_log=1e-3), pf.PhasePlate(8))
    rate = C * math.sqrt(2 / REST_ENERGY) / (8 * 0.351) * math.log(2) / half_life(dimensions)
    assert found == pytest.approx(WP * 1e-3**0.5 / (2 * math.pi * rate), rel=0.02)
    given = bounce_number(pf.SRS, grid, plasma(), pf.PhasePlate(8), detrapping="5 1/ps")
    assert given == pytest.approx(WP * 1e-3**0.5 / (2 * math.pi * 5), rel=0.02)


def diffusion(speed, own, struck):
    """Along z, by Chandrasekhar's coefficients, for particles with this v_z and otherwise the
    thermal speed `own`, in units of 4 pi n (q q')^2 lnL / m^2."""
    across = own * np.sqrt(-2 * np.log((np.arange(4000) + 0.5) / 4000))
    v = np.hypot(speed, across)
    x = v / (math.sqrt(2) * struck)
    G = (erf(x) - 2 * x * np.exp(-x * x) / math.sqrt(math.pi)) / (2 * x * x)
    return np.mean((G * speed**2 + (erf(x) - G) / 2 * across**2) / v**3)


@pytest.mark.parametrize("kind", [pf.SRS, pf.SBS])
def test_collisions_diffuse_particles_out_of_the_wave(kind):
    wave, size = DrivenWave(2, 1, HE if kind is pf.SBS else None), 1e-3
    k, thermal = wave.k(wave.peak), C * math.sqrt(2 / REST_ENERGY)
    strength = 3 * math.sqrt(math.pi / 2) * collision_rate(2, 2, 7) * thermal**3
    if kind is pf.SRS:
        bounce = WP * size**0.5
        spread = sum(
            diffusion(wave.peak / k, thermal, v) * n for v, n in ((1e-3, 1), (thermal, 0.5))
        )
    else:
        lightness, own = 2 / (4.0026 * 1822.9), wave.species(wave.peak)[1].speed / k
        bounce = k * thermal * math.sqrt(lightness * size)
        spread = lightness**2 * diffusion(wave.peak / k, own, own)
    rate = 1.76 / 1.96 * k**2 * strength * spread / bounce**2
    found = bounce_number(kind, line(1, 32), plasma(HE), size=size)
    assert found == pytest.approx(bounce / (2 * math.pi * rate), rel=0.15)


@pytest.mark.parametrize(
    ("seed", "trapping", "words"),
    [
        (1e-9, False, r"is 0\.0\d+, and linear damping held\."),
        (1e-2, False, r"did not hold: trapping would leave \d+% of it\. Give SRS trapping=True\."),
        (1e-2, True, r"did not hold: trapping left \d+% of it\."),
    ],
)
def test_the_summary_says_whether_linear_damping_held(seed, trapping, words, capsys):
    physics = [pf.SRS(seed, noise=False, trapping=trapping, detrapping=15)]
    simulation(line(20, 20), physics, plasma(Te=2.5)).run(until=1)
    assert re.search(f"Where SRS scatters, the bounce number .*{words}", capsys.readouterr().out)


@pytest.mark.slow
def test_the_report_says_it_too(tmp_path, capsys):
    physics = [pf.SBS(), pf.SRS(1e-2, noise=False)]
    sim = simulation(line(20, 20), physics, plasma(Te=2.5), directory=tmp_path / "run")
    sim.run(until=1)
    sim.close()
    lines = [each for each in capsys.readouterr().out.splitlines() if "bounce number" in each]
    page = pf.open_run(tmp_path / "run").report().read_text()
    assert len(lines) == 2 and all(each in page for each in lines)


@pytest.mark.parametrize("kind", [pf.SRS, pf.CBET])
@pytest.mark.parametrize("value", [-1, True, math.nan, math.inf, "3 um", [1, 2]])
def test_a_bad_detrapping_is_refused(kind, value):
    with pytest.raises(pf.Error, match="detrapping"):
        kind(trapping=True, detrapping=value)


def test_the_slope_needs_trapping():
    with pytest.raises(pf.Error, match="trapping=True"):
        simulation(line(8, 8), [pf.SRS()]).gather("langmuir_wave_slope")
