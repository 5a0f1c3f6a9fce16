"""The flow's scheme under a given drive: against a NumPy twin, conservation laws and theory."""

import numpy as np
import pytest
from support.flows import AMU, HELIUM, POTENTIAL, SOUND, Rig, complex_frequency, helium
from support.ranks import ROOT, run_script

import pyf3d as pf
from pyf3d.driver.package import StepError
from pyf3d.native import core
from pyf3d.plasma.composition import mixture
from pyf3d.plasma.flow import sweeps
from pyf3d.plasma.kinetic.collisions import collision_rate
from pyf3d.plasma.kinetic.resonance import find_resonance

VELOCITIES = ("ux", "uy", "uz")


def along(axis, zones, size=None):
    counts, sizes = [1, 1, 1], [1.0, 1.0, 1.0]
    counts[axis], sizes[axis] = zones, size or zones
    return pf.Grid(sizes, counts)


def minmod(a, b):
    return np.where(a * b > 0, np.where(abs(a) < abs(b), a, b), 0)


def outflow(nu, a, b, c, d):
    """The limited fifth-order mean of what leaves a zone, from four successive differences."""
    fifth = (1 - nu) * (c / 2 - (1 + nu) / 6 * (c - b))
    fifth -= (1 - nu**2) * (2 - nu) / 24 * (d - 2 * c + b - (2 + nu) / 5 * (d - 3 * c + 3 * b - a))
    reach = (1 - nu) * (2 - nu)
    near = [0 * c, c, (c - minmod(c - b, d - c)) / 2]
    far = [0 * c, reach * b, reach * (b / 2 + 2 / 3 * minmod(b - a, c - b))]
    least = np.maximum(np.min(near, 0), np.min(far, 0))
    return np.clip(fifth, least, np.minimum(np.max(near, 0), np.max(far, 0)))


def twin_step(ne, Te, Ti, u, v, phi, step, isothermal):
    """One step of helium along a periodic line, in conservation form. Face i is above zone i."""

    def up(q, k=1):
        return np.roll(q, -k)

    def net(flux):
        return flux - up(flux, -1)

    def at_face(q, flux, amount):
        d = up(q) - q
        rising = q + outflow(flux / amount, *(up(d, k) for k in (-2, -1, 0, 1)))
        falling = up(q) - outflow(-flux / up(amount), *(up(d, k) for k in (2, 1, 0, -1)))
        return np.where(flux > 0, rising, falling)

    rho, pe, pi = ne / 2 * HELIUM, ne * Te, ne / 2 * Ti
    sound = np.sqrt(((1 if isothermal else 5 / 3) * pe + 5 / 3 * pi) / rho)
    p, du, push = pe + pi, up(u) - u, (ne + up(ne)) / 2 * (up(phi) - phi)
    dp = up(p) - p + push
    speeds = [c + 2 / 3 * np.maximum(0, -du) for c in (sound, up(sound))]
    low, high = rho * speeds[0], up(rho) * speeds[1]
    rising = outflow(step * speeds[0], *(up(dp, k) + low * up(du, k) for k in (-2, -1, 0, 1)))
    falling = outflow(step * speeds[1], *(high * up(du, k) - up(dp, k) for k in (2, 1, 0, -1)))
    rising = np.clip(rising, -low * sound / 2, low * sound / 2)
    falling = np.clip(falling, -high * up(sound) / 2, high * up(sound) / 2)
    face_u = u + (rising - falling - dp + high * du) / (low + high)
    shift = step * face_u
    slope = (15 * (up(phi) - phi) - (up(phi, 2) - up(phi, -1))) / 12
    face_p = p + rising - low * (face_u - u) + shift / 2 * slope * np.minimum(ne, up(ne))

    width = 1 + net(shift)
    energy = 1.5 * p + rho * (u**2 + v**2) / 2 - net(face_p * shift) - up(push * shift, -1)
    u = u - step * (net(face_p) + up(push, -1)) / rho
    pe = pe * (1 - 2 / 3 * np.log(width) if isothermal else width ** (-2 / 3))
    pi = 2 / 3 * (energy - rho * (u**2 + v**2) / 2) - pe

    mass, pe_flux, pi_flux = (shift * at_face(q / width, shift, width) for q in (rho, pe, pi))
    new_rho, pe, pi = rho - net(mass), pe - net(pe_flux), pi - net(pi_flux)
    velocities = []
    for w in (u, v):
        face = at_face(w, mass, rho)
        velocities.append((rho * w - net(mass * face)) / new_rho)
        pi += (rho * w**2 - net(mass * face**2) - new_rho * velocities[-1] ** 2) / 3
    ne = 2 * new_rho / HELIUM
    return ne, Te if isothermal else pe / ne, 2 * pi / ne, *velocities


@pytest.mark.parametrize("variant", core.variants())
@pytest.mark.parametrize("electrons", ["isothermal", "adiabatic"])
@pytest.mark.parametrize("axis", range(3))
def test_a_step_matches_its_twin(axis, electrons, variant):
    zones = 1301 if electrons == "adiabatic" else 23  # over one stretch, and under
    rig = Rig(
        along(axis, zones), helium(), pf.Hydro(electrons, 0, boundaries="periodic"), variant=variant
    )
    names = ["ne", "Te", "Ti", VELOCITIES[axis], VELOCITIES[axis - 1]]
    noise = np.random.default_rng(axis).uniform(-1, 1, (6, *rig.box.shape))
    for name, mean, values in zip(names, (0.1, 2, 1, 0, 0), noise, strict=False):
        rig.medium.fields[name] = rig.medium.fields[name] * np.ones(rig.box.shape, np.float32)
        rig.edit(name, mean * (1 + 0.2 * values) if mean else 0.1 * values)
    rig.drive[0] = 1e-3 * (1 + noise[5])
    before = [rig[name].ravel() for name in names]
    phi = POTENTIAL * rig.drive[0].ravel().astype(float)
    expected = twin_step(*before, phi, 0.5, electrons == "isothermal")
    rig.run(0.5)
    for name, values in zip(names, expected, strict=True):
        np.testing.assert_allclose(rig[name].ravel(), values, atol=1e-6 * abs(values).max())


def ringing(plasma, hydro, zones=16, light=1e-6, steps=60):
    """s / k of the ion wave, 4 um long, that switching on a ripple of light leaves ringing."""
    rig, k = Rig(along(0, zones, 4), plasma, hydro), np.pi / 2
    rig.drive[0] = light * (1 + np.cos(k * rig.x))
    samples = [(rig.run(0.25)["ux"] * np.sin(k * rig.x)).sum() for _ in range(steps)]
    return complex_frequency(np.array(samples), 0.25) / k


@pytest.mark.parametrize(("zones", "damping"), [(16, 2e-4), (8, 5e-3)])
def test_the_scheme_hardly_damps_or_slows_ion_waves(zones, damping):
    found = ringing(helium(), pf.Hydro(damping=0), zones) / SOUND
    assert found.imag == pytest.approx(1, abs=damping)
    assert 0 < -found.real < damping


def test_a_ripple_below_the_rounding_of_the_mean_still_rings():
    found = ringing(helium(), pf.Hydro(damping=0.1), light=1e-10) / SOUND  # dn/n = 5e-9
    assert found == pytest.approx(-0.1 + 0.995j, abs=1e-3)


@pytest.mark.parametrize(
    "ions", [{"He": 1}, {"C": lambda x, y, z: 1 + 1e-3 * np.cos(np.pi / 2 * x), "H": 1}]
)
def test_the_default_damping_is_kinetic(ions):
    wave = find_resonance("ion", 1.5, 9e20, 2, 1, "".join(ions), 0)
    found = ringing(helium(ions=ions), pf.Hydro(), light=1e-4, steps=24)
    assert -found.real / abs(found) == pytest.approx(wave.damping / wave.frequency, rel=0.03)


@pytest.mark.parametrize("mach", [0.5, 1.0, -1.6])
def test_steady_response_to_light_in_a_transverse_flow(mach):
    k = np.pi / 2
    rig = Rig(along(1, 16, 4), helium(flow=(0, mach * SOUND, 0)), pf.Hydro(damping=0.2))
    rig.drive[0] = 1e-6 * (1 + np.cos(k * rig.y))
    found = 2 * (rig.run(60)["ne"] / 0.1 * np.exp(-1j * k * rig.y)).mean()
    static = -1e-6 * POTENTIAL * 2 / (HELIUM * SOUND**2)
    assert found == pytest.approx(static / (1 - mach**2 + 0.4j * mach), rel=0.02)


def test_narrow_strong_speckles_dig_the_boltzmann_profile():
    rig = Rig(pf.Grid((2.8, 2.8, 1), (4, 4, 1)), helium(Ti=1e-3), pf.Hydro(damping=0.5))
    shape = (1 + np.cos(np.pi / 1.4 * rig.x)) * (1 + np.cos(np.pi / 1.4 * rig.y)) / 4
    for level in np.minimum(1, np.arange(1, 41) / 30):
        rig.drive[0] = level * shape / POTENTIAL
        rig.run(5)
    expected = np.exp(-shape / 2)
    np.testing.assert_allclose(rig["ne"], 0.1 * expected / expected.mean(), rtol=3e-3)


def test_a_strong_shock_in_cold_gas_heats_the_ions():
    """Noh's problem: gas runs into a wall at Mach 200."""
    plasma = helium(Te=1e-4, Ti=1e-4, flow=(0, 0, -1))
    rig = Rig(along(2, 200), plasma, pf.Hydro("adiabatic", 0, boundaries="wall")).run(90)
    behind = slice(8, 26)
    assert rig["ne"][behind].mean() == pytest.approx(0.4, rel=0.01)
    assert rig["Ti"][behind].mean() == pytest.approx(HELIUM / 3, rel=0.01)
    assert rig["Te"][behind].mean() == pytest.approx(1e-4 * 4 ** (2 / 3), rel=0.2)
    assert np.argmax(rig["ne"].ravel() < 0.25) == pytest.approx(30, abs=1)


@pytest.mark.parametrize("electrons", ["isothermal", "adiabatic", "energy"])
@pytest.mark.parametrize("held", [False, True])
def test_violent_flow_stays_positive(electrons, held):
    """Cliffs of up to 10^5 in density, cold ions, and streams that part and collide at Mach 5."""
    random = np.random.default_rng(3)

    def patches(low, high):
        table = random.uniform(low, high, (4, 4))
        return lambda x, y, z: table[(z // 6).astype(int) % 4, (x // 6).astype(int) % 4]

    ne, Ti = patches(-6, -1), patches(-3, 0)
    plasma = helium(
        ne=lambda *at: 10 ** ne(*at),
        Ti=lambda *at: 10 ** Ti(*at),
        flow=[patches(-1.5, 1.5) for _ in range(3)],
    )
    hydro = pf.Hydro(electrons, 0.1, boundaries="periodic", hold_background=held)
    rig = Rig(pf.Grid((24, 1, 24), (24, 1, 24)), plasma, hydro)
    rig.drive[0] = 1e-3 * random.random(rig.box.shape)
    electrons = rig["ne"].sum()
    rig.run(15)
    assert held or rig["ne"].sum() == pytest.approx(electrons, rel=1e-6)
    assert min(rig[name].min() for name in ("ne", "Te", "Ti")) > 0


def rolling(axis, zones, height, drift=0.0):
    """Every field of this plasma rises and falls once along the axis, and is smooth at walls."""

    def wave(at, shape=np.cos):
        return height * shape(2 * np.pi * at[axis] / zones)

    flow = [lambda *at: 0.2 * wave(at)] * 3
    flow[axis] = lambda *at: drift + 0.2 * wave(at, np.sin)
    return helium(
        ne=lambda *at: 0.1 * np.exp(wave(at)),
        Te=lambda *at: 2 * np.exp(-0.5 * wave(at)),
        Ti=lambda *at: np.exp(wave(at)),
        flow=flow,
    )


@pytest.mark.parametrize("variant", core.variants())
@pytest.mark.parametrize("boundaries", ["periodic", "open", "wall"])
@pytest.mark.parametrize("axis", range(3))
def test_a_gentle_background_is_held_exactly(axis, boundaries, variant):
    hydro = pf.Hydro("energy", boundaries=boundaries, hold_background=True)
    rig = Rig(pf.Grid((21, 21, 21), (21, 21, 21)), rolling(axis, 21, 0.03), hydro, variant=variant)
    before = {name: rig[name] for name in rig.medium.fields}
    rig.run(2, 2)
    for name, values in before.items():
        np.testing.assert_array_equal(rig[name], values)


@pytest.mark.parametrize(
    ("axis", "boundaries", "electrons", "light"),
    [
        (0, "periodic", "adiabatic", 1e-5),
        (1, "periodic", "isothermal", 1e-2),
        (2, "wall", "adiabatic", 1e-4),
    ],
)
def test_stepping_the_departure_from_a_gentle_background_is_as_good_as_stepping_both(
    axis, boundaries, electrons, light, monkeypatch
):
    def departures():
        plasma = rolling(axis, 128, 0.38, 0.1 * (boundaries != "wall"))
        hydro = pf.Hydro(electrons, 0, boundaries=boundaries, hold_background=True)
        rig = Rig(along(axis, 128), plasma, hydro)
        before = {name: rig[name] for name in rig.flow.evolving}
        rig.drive[0] = light * (1 + np.cos(2 * np.pi * (rig.x, rig.y, rig.z)[axis] / 64))
        rig.run(60, 600)
        return [rig[name] - values for name, values in before.items()]

    alone = departures()
    monkeypatch.setattr(sweeps, "GENTLE", 0)
    for found, expected in zip(alone, departures(), strict=True):
        assert 0 < np.std(found - expected) < 3e-3 * np.std(expected)


def contents(rig):
    """Each species' ions and electrons, and the energy."""
    ions = mixture(rig.medium.plasma.ions, rig.medium.fields)
    count = rig["ne"] / ions.mean_charge
    energy = 1.5 * (rig["ne"] * rig["Te"] + count * rig["Ti"])
    energy += AMU * ions.mean_mass * count * sum(rig[name] ** 2 for name in VELOCITIES) / 2
    return np.array([(count * ion.share).sum() for ion in ions.species]), energy.sum()


def gold_in_helium():
    def blob(x, y, z):
        return 1.0 * ((x - 1) ** 2 + y**2 + (z - 4) ** 2 < 9)

    return helium(
        ne=lambda *at: 0.1 + 0.2 * blob(*at),
        ions={"He": lambda *at: 1 - blob(*at), "Au": (blob, lambda x, y, z: 45 + x)},
    )


@pytest.mark.parametrize("conduction", [None, pf.HeatConduction()])
def test_a_closed_box_gains_the_heat_that_is_put_in(conduction):
    hydro = pf.Hydro("energy", 0, boundaries="wall")
    rig = Rig(pf.Grid((11, 9, 10), (11, 9, 10)), gold_in_helium(), hydro, conduction)
    rig.drive[1], rig.drive[2] = 0.02 * (rig.x > 0), 0.001 * (rig.y > 0)
    (ions, energy), electrons = contents(rig), rig["ne"].sum()
    new_ions, new_energy = contents(rig.run(10))
    np.testing.assert_allclose(new_ions, ions, rtol=1e-6)
    assert new_energy - energy == pytest.approx(10 * rig.drive[1:3].sum(dtype=float), rel=1e-5)
    assert rig["ne"].sum() == pytest.approx(electrons, rel=1e-4)
    assert 40 <= rig["charge_Au"].min() < rig["charge_Au"].max() <= 50
    assert ((rig["share_Au"] > 1e-3) & (rig["share_Au"] < 0.999)).sum() > 100


def test_landau_damping_turns_motion_into_ion_heat():
    rig = Rig(pf.Grid((8, 8, 1), (16, 16, 1)), helium(flow=(0, 0, 1)), pf.Hydro("adiabatic", 0.2))
    rig.edit("uz", 1 + 0.05 * np.sin(np.pi / 4 * (rig.x + rig.y)))
    energy = contents(rig)[1]
    assert rig.run(60)["uz"].std() < 1e-5
    assert contents(rig)[1] == pytest.approx(energy, rel=1e-6)
    assert rig["Ti"].mean() - 1 == pytest.approx(HELIUM * 0.05**2 / 6, rel=0.01)


@pytest.mark.parametrize("coulomb_log", [7, None])
def test_electrons_and_ions_exchange_heat_at_the_collisional_rate(coulomb_log):
    plasma = helium(ions="CH", Te=0.2, Ti=0.1, coulomb_log=coulomb_log)
    rig = Rig(along(2, 2, 1000), plasma, pf.Hydro("energy")).run(0.1)
    rate = collision_rate(0.1 * rig.medium.critical, 0.2, "CH", coulomb_log)
    per_mass = (36 / 12.011 + 1 / 1.008) / 37 * 5.4858e-4
    assert (rig["Ti"][0] - 0.1) / 0.1 == pytest.approx(2 * 3.5 * rate * per_mass * 0.1, rel=5e-3)
    rig.run(1000, 20)
    np.testing.assert_allclose([rig["Te"], rig["Ti"]], (3.5 * 0.2 + 0.1) / 4.5, rtol=1e-6)


def test_what_damped_waves_leave_heats_and_pushes():
    rig = Rig(along(2, 4), helium(), pf.Hydro())
    rig.drive[1], rig.drive[2], rig.drive[3] = 1.0, 3e-3, 2e-3
    rig.run(5)
    assert (rig["Te"] == 2).all()
    assert rig["Ti"] == pytest.approx(1 + 5 * 2 / 3 * 3e-3 / 0.05)
    assert rig["uz"] == pytest.approx(5 * 2e-3 / (0.05 * HELIUM))


def test_waves_leave_by_an_open_boundary():
    bump = helium(ne=lambda x, y, z: 0.1 + 1e-3 * np.exp(-(x**2) / 9), Ti=1e-6)
    periodic, rimmed = (
        Rig(pf.Grid((40, 1, 1), (40, 1, 1), rim=rim), bump, pf.Hydro(damping=0)).run(130)
        for rim in (0, 4)
    )
    assert np.ptp(periodic["ne"]) > 4e-4
    assert np.ptp(rimmed["ne"]) < 2e-5


def test_a_temperature_below_zero_stops_the_run_with_its_place_and_time():
    rig = Rig(pf.Grid((4, 4, 8), (4, 4, 4)), helium(), pf.Hydro()).run(1)
    rig.drive[2, 2, 1, 3] = -1
    with pytest.raises(StepError, match=r"Ti is -.* x = 1 um, y = -1 um, z = 5 um, at t = 1.25 ps"):
        rig.run(0.25)


def test_a_drive_that_is_not_finite_stops_the_run():
    rig = Rig(along(0, 20), helium(), pf.Hydro())
    rig.drive[3, 0, 0, 19] = np.nan
    with pytest.raises(StepError, match="uz is nan at x = 9 um"):
        rig.run(0.25)


def test_flow_that_would_take_for_ever_is_refused():
    with pytest.raises(StepError, match="far out of range for zones this small"):
        Rig(along(0, 8, 1e-6), helium(), pf.Hydro()).run(1)


LAYOUTS = """
    import itertools, sys
    sys.path.insert(0, sys.argv[1])
    import numpy as np
    import pyf3d as pf
    from support.flows import Rig, helium
    from pyf3d.driver.package import StepError
    from pyf3d.parallel.world import job_world

    grid = pf.Grid((19, 7, 15), (19, 7, 15))
    plasma = helium(
        ne=lambda x, y, z: 0.1 + 0.02 * np.sin(x + z) + 0.003 * y,
        Te=lambda x, y, z: 2 + 0.02 * z,
        flow=(0.2, lambda x, y, z: 0.01 * x, -0.3),
        ions={"H": 1, "C": (lambda x, y, z: 1.0 * (y > 0), lambda x, y, z: 5 + 0.05 * z)},
    )
    whole = (0, 15), (0, 7), (0, 19)
    layouts = [
        ((0, 2, 5, 13, 15), *whole[1:]),
        (whole[0], (0, 3, 7), (0, 13, 19)),
        ((0, 7, 15), whole[1], (0, 1, 19)),
    ]

    gentle = helium(
        ne=lambda x, y, z: 0.1 + 1e-3 * np.sin(x + z) + 1e-4 * y,
        Te=lambda x, y, z: 2 + 1e-3 * z,
        flow=(1e-3, lambda x, y, z: 1e-4 * x, -1e-3),
    )
    # Along x it is steep only between two ranks.
    cliff = helium(ne=lambda x, y, z: np.where(x < 3.5, 0.1, 0.12))

    def run(plasma, hydro, **options):
        rig = Rig(grid, plasma, hydro, **options)
        drive = 1e-3 * np.random.default_rng(0).random((4, *grid.shape))
        rig.drive[...] = drive[:, *rig.box.slices]
        return rig.run(0.2, 2)

    cases = itertools.product([gentle, cliff, plasma], ["periodic", "wall"], [0], [True])
    for plasma, boundary, damping, held in [*cases, (plasma, "open", None, False)]:
        hydro = pf.Hydro("energy", damping, boundaries=boundary, hold_background=held)
        alone = run(plasma, hydro, threads=3)
        for edges in layouts:
            split = run(plasma, hydro, edges=edges, world=job_world())
            slack = 0 if damping == 0 or edges[1:] == whole[1:] else 1e-5
            for name in alone.medium.fields:
                np.testing.assert_allclose(split[name], alone[name][split.box.slices], 0, slack)

    split.drive[2, -1, 0, -1] = -9 * (job_world().rank == 3)
    try:
        split.run(0.1)
    except StepError as error:
        print("x = 9 um, y = -3 um, z = 14.5 um" in str(error))
"""


@pytest.mark.slow
def test_any_layout_and_threads_give_the_same_flow(tmp_path):
    assert run_script(LAYOUTS, tmp_path, 4, args=[ROOT / "tests"]).stdout.count("True") == 4


PERIODIC = pf.Hydro(damping=0, boundaries="periodic")


@pytest.mark.parametrize("variant", core.variants())
@pytest.mark.parametrize("zones", [4, 8])
def test_weak_sound_along_z_keeps_an_eighth_of_its_upwinding_under_tilted_speckles(variant, zones):
    def frequency(slanted):
        rig = Rig(along(2, 24), helium(), PERIODIC, slanted=slanted, variant=variant)
        shape = np.cos(2 * np.pi * rig.z / zones)
        rig.edit("uz", 1e-4 * shape)
        samples = [(rig.run(0.2, 20)["uz"] * shape).sum() for _ in range(40)]
        return complex_frequency(np.array(samples), 0.2)

    found, upwind = frequency(True), frequency(False)
    assert upwind.real < -1e-3 and found.real == pytest.approx(upwind.real / 8, rel=0.1)
    sines = np.sin(2 * np.pi / zones * np.arange(1, 4))
    assert found.imag == pytest.approx(SOUND * sines @ [45, -9, 1] / 30, rel=0.015)  # sixth order


def test_a_shock_under_tilted_speckles_rings_little_and_noise_never_grows():
    def after(slanted, density, duration):
        rig = Rig(along(2, 128), helium(), PERIODIC, slanted=slanted)
        rig.edit("ne", density(rig.z))
        return rig.run(duration)["ne"]

    spared, upwind = (after(on, lambda z: np.where(z < 64, 0.2, 0.05), 30) for on in (True, False))
    assert spared.sum() == pytest.approx(16, rel=1e-6)
    assert spared == pytest.approx(upwind, rel=0.02)
    noise = 0.1 + 1e-3 * np.random.default_rng(0).normal(size=(128, 1, 1))
    assert after(True, lambda z: noise, 1000).std() < 0.7 * noise.std()
