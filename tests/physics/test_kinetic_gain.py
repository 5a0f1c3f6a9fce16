"""The gain that a run gives, with its own choice of step, against kinetic theory."""

import numpy as np
import pytest
from support.cases import CH, HE, beam, line, mean_after, plasma, seeded_gain, simulation
from support.trapping import adept

import pyf3d as pf

pytestmark = pytest.mark.usefixtures("on_device")
WEAK = 1e-9
PENTANE = {"C": 5, "H": 12}


def seeded(process, nanometres):
    return [process(seed=WEAK, seed_wavelength=nanometres / 1000, noise=False)]


@pytest.mark.parametrize(
    ("ions", "ne", "Te", "Ti", "intensity", "nanometres", "gain"),
    [
        (PENTANE, 0.06, 3, 0.45, 1.2e15, 352.01, 2.253),
        (PENTANE, 0.06, 2.5, 0.65, 2e15, 351.66, 4.160),
        (CH, 0.1, 2, 1, 1e15, 351.71, 4.627),
    ],
)
def test_sbs_through_a_flow_gradient(ions, ne, Te, Ti, intensity, nanometres, gain, agrees):
    flow = (0, 0, lambda x, y, z: 0.9 * z / 1000 - 0.5)
    medium = plasma(ions, ne=ne, Te=Te, Ti=Ti, flow=flow)
    sim = simulation(line(1000, 400), seeded(pf.SBS, nanometres), medium, beam(intensity))
    name = "CH" if ions is CH else "C5H12"
    case = f"SBS through 1 mm of sheared {name} at {Te:g} and {Ti:g} keV"
    agrees(case, seeded_gain(sim, "sbs", WEAK, until=25), gain, rel=0.03)


@pytest.mark.parametrize(
    ("nanometres", "gain"),
    [
        (351.3, 0.579),
        (351.5, 1.744),
        (351.7, 5.638),
        (351.9, 5.189),
        (352.05, 4.779),
        (352.3, 2.76),
    ],
)
def test_sbs_across_both_ion_modes(nanometres, gain, agrees):
    medium = plasma(PENTANE, ne=0.06, Te=3, Ti=0.7)
    sim = simulation(line(800, 320), seeded(pf.SBS, nanometres), medium, beam(1.5e15))
    case = f"SBS in 800 um of C5H12, which has two ion modes, at {nanometres} nm"
    agrees(case, seeded_gain(sim, "sbs", WEAK, until=25), gain, abs=0.2)


@pytest.mark.parametrize(("zones", "within"), [(640, 0.03), (250, 0.05)])
@pytest.mark.parametrize(("nanometres", "gain"), [(540, 1.889), (553.094, 2.661), (566, 3.090)])
def test_srs_through_a_density_gradient(nanometres, gain, zones, within, agrees):
    ramp = plasma(HE, ne=lambda x, y, z: 0.08 + 0.04 * z / 1000)
    sim = simulation(line(1000, zones), seeded(pf.SRS, nanometres), ramp, beam(2e14))
    case = f"SRS through 1 mm of He from 0.08 to 0.12 nc at {nanometres} nm, in {zones} zones"
    agrees(case, seeded_gain(sim, "srs", WEAK, until=10), gain, rel=within)


@pytest.mark.filterwarnings("ignore:SRS is seeded")
@pytest.mark.parametrize(("zones", "within"), [(54, 0.015), (21, 0.03)])
@pytest.mark.parametrize("radians", [-1.5, -0.75, 0.75, 1.5])
def test_the_gain_holds_across_the_envelopes_band(radians, zones, within, agrees):
    """`radians` is how far the seed turns against the envelope in a step."""
    envelope = 1 / (1 / 0.553095 + radians * zones / 84 / (2 * np.pi))
    physics = [pf.SRS(seed=WEAK, wavelength=envelope, seed_wavelength=0.553095, noise=False)]
    sim = simulation(line(84, zones), physics, planes_per_step=1)
    case = f"SRS in 84 um of CH in {zones} zones, with the envelope up to 1.5 / dt from the seed"
    agrees(case, seeded_gain(sim, "srs", WEAK, until=4), 5.12, rel=within)


def test_srs_against_a_vlasov_code(agrees):
    """ADEPT's ions were fixed, and it had no collisions."""
    expected = list(adept.SRS_GAINS.values())
    medium = plasma(HE, Te=3, coulomb_log=1e-3)
    found = []
    for each in adept.SRS_GAINS:
        sim = simulation(line(12, 48), seeded(pf.SRS, each), medium, beam(adept.SRS_INTENSITY))
        found.append(seeded_gain(sim, "srs", WEAK, until=0.6) / 0.012)
    agrees("SRS gain per mm at 3 keV, from 557 to 588 nm, against ADEPT", found, expected, abs=2)


def test_the_rise_of_sbs_against_a_vlasov_code(agrees):
    sim = simulation(line(12, 24), seeded(pf.SBS, 351.7086), laser=beam(2.049e15))
    arrival = 12 / (299.79 * 0.9**0.5)
    found = []
    for time in (0.92, 1.52, 2.32, 3.12, 3.92):
        sim.run(until=arrival + time)
        light = sim.gather("sbs_intensity").sel(z=slice(3, 9)).squeeze()
        found.append(-1000 * np.polyfit(light.z, np.log(light), 1)[0])
    case = "SBS gain per mm in CH, 0.9 to 3.9 ps after the seed arrives, against ADEPT"
    agrees(case, found, [46.6, 58.7, 67.0, 71.3, 73.3], rel=0.06)


def drawn_plasma(random, process, wavelength):
    """One to three species, with a flow and a ramp of density, along 400 um."""
    names = random.choice(["H", "D", "He", "Be", "C", "O", "Ne"], random.integers(1, 4), False)
    ions = {str(name): random.uniform(0.1, 1) for name in names}
    ne, debye = random.uniform((0.05, 0.27), (0.14, 0.6 if process is pf.SBS else 0.5))
    wavenumber = (1 - ne) ** 0.5 + (1 - (ne if process is pf.SBS else 2 * ne**0.5)) ** 0.5
    Te = 511 * ne * (debye / wavenumber) ** 2
    rise, speed, shear = random.uniform(-1, 1, 3) * (0.1, 0.3, 0.15) * (random.random(3) < 0.6)
    return pf.Plasma(
        ne=lambda x, y, z: ne * (1 + rise * (z / 400 - 0.5)),
        Te=Te,
        Ti=Te * 10 ** random.uniform(-1, 0),
        ions=ions,
        flow=(0, 0, lambda x, y, z: speed + shear * (z / 400 - 0.5)),
    )


def settled_gain(sim, name):
    """It runs until the gain has stayed within 0.003 for 10 ps, or with SRS for 1 ps."""
    wait = 10 if name == "sbs" else 1
    sim.run(until=3)
    for _ in range(60):
        gain = seeded_gain(sim, name, WEAK, until=sim.time + wait)
        lately = sim.history[f"{name}_reflectivity"].sel(time=slice(sim.time - wait, None))
        if np.ptp(np.log(lately.values)) < 3e-3:
            return gain
    raise AssertionError("the gain has not settled")


@pytest.mark.parametrize("draw", range(12))
def test_the_default_run_has_the_kinetic_gain_in_any_plasma(draw):
    random = np.random.default_rng(draw)
    process, wavelength = (pf.SRS if draw % 3 == 2 else pf.SBS), (0.351, 0.527)[draw % 2]
    name, grid = process.__name__.lower(), line(400, 256)
    medium = drawn_plasma(random, process, wavelength)

    def lit(intensity, physics=()):
        return simulation(grid, physics, medium, pf.Beam(wavelength, intensity=intensity))

    intensity = 1e15 / float(lit(1e15).gain_spectrum(name).max())
    spectrum = lit(intensity).gain_spectrum(name)
    span = spectrum.wavelength[spectrum > 0.1].values
    for seed in [float(spectrum.idxmax()), *np.linspace(span.min(), span.max(), 6)]:
        sim = lit(intensity, seeded(process, 1000 * seed))
        expected = float(sim.gain_spectrum(name, seed))
        assert settled_gain(sim, name) == pytest.approx(expected, abs=0.03), seed


def test_noise_grows_into_the_spectrum_of_both_ion_modes(tmp_path):
    """Each of 256 zones is a sample of one. The gain is about 1."""
    medium, laser = plasma(PENTANE, ne=0.06, Te=3, Ti=0.7), beam(1.5e15)
    grid = pf.Grid((25600, 100, 150), (256, 1, 48))
    with simulation(grid, [pf.SBS()], medium, laser, directory=tmp_path) as sim:
        expected = sim.estimate()["sbs_spectrum"]
        sim.add(pf.PlaneDump("sbs_entrance", every=pf.Steps(2)))
        sim.run(until=80)
    run = pf.open_run(tmp_path)
    found = run.fabs("sbs", resolution="0.05 nm", between=(5, 80), f_number=0.5).spectrum
    expected = expected.interp(sbs_wavelength=found.wavelength).fillna(0)
    edges = np.linspace(0.3513, 0.3525, 9)
    found, expected = (
        np.histogram(found.wavelength, edges, weights=w)[0] for w in (found, expected)
    )
    np.testing.assert_allclose(found / found.sum(), expected / expected.sum(), rtol=0.1)


@pytest.mark.parametrize("process", [pf.SBS, pf.SRS])
def test_noise_through_a_gradient_gives_the_thermal_power(process, agrees):
    """Each of 16 zones is a sample of one."""
    if process is pf.SBS:
        medium, until = plasma(flow=(0, 0, lambda x, y, z: z / 500 - 0.3)), 80
    else:
        medium, until = plasma(HE, Te=2.5, ne=lambda x, y, z: 0.095 + z / 3e4), 8
    grid, name = pf.Grid((1600, 100, 300), (16, 1, 192)), f"{process.__name__.lower()}_reflectivity"
    sim = simulation(grid, [process()], medium, beam(4e14))
    expected = 16 * float(sim.estimate()[name])  # which is of one mode
    sim.run(until=until)
    case = f"Thermal {process.__name__} through 300 um of a gradient, over the steady estimate"
    agrees(case, mean_after(sim, name, until / 3) / expected, 1, rel=0.1)
