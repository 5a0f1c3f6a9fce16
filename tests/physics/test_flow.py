"""The plasma's flow through the public interface, in helium, against theory."""

import warnings

import numpy as np
import pytest
from support.cases import HE, beam, plasma, simulation
from support.flows import HELIUM, POTENTIAL, SOUND, complex_frequency
from support.ranks import ROOT, run_script

import pyf3d as pf
from pyf3d.lpi import deposits

LASER_K = 2 * np.pi / 0.351 * np.sqrt(0.9)
NO_LIGHT = pytest.mark.filterwarnings("ignore:.*refraction is not resolved")


def field(sim, name):
    return sim.gather(name).values.astype(float)


def field_at_exit(sim):
    return sim.gather("laser_exit").values.ravel().astype(complex)


def in_the_dark(grid, physics, medium, **options):
    return simulation(grid, physics, medium, beam(0), **options)


def test_a_free_ion_wave(agrees):
    k = 2 * np.pi / 16
    grid = pf.Grid((16, 1, 75), (16, 1, 1))  # the plasma steps with every third of the light
    sim = in_the_dark(grid, [pf.Hydro(damping=0.1)], plasma(HE))
    with sim.edit("ux") as ux:
        ux[...] = 1e-5 * np.cos(k * grid.x)
    samples = []
    for _ in range(40):
        sim.step(6)
        samples.append(field(sim, "ux").ravel() @ np.cos(k * grid.x))
    found = complex_frequency(np.array(samples), 6 * sim.dt) / (k * SOUND)
    case = "A free ion wave of 16 zones, `damping=0.1`: frequency / k c_s"
    agrees(case, found.imag, 0.995, rel=0.01)
    agrees("The same: growth rate / k c_s", found.real, -0.1, rel=0.1)


def test_filamentation(agrees):
    k = 2 * np.pi / 32
    grid = pf.Grid((32, 1, 600), (16, 1, 40))
    laser = beam(2e15, profile=lambda x, y: np.sqrt(1 + 0.01 * np.cos(k * x)))
    sim = simulation(grid, [pf.Hydro(damping=0.7)], plasma(HE), laser)
    sim.run(until=250)
    intensity = abs(field_at_exit(sim)) ** 2
    ripple = 2 * abs((intensity * np.exp(-1j * k * grid.x)).mean()) / intensity.mean()
    case = "Growth of a 32 um ripple by filamentation, 600 um, 2e15 W/cm^2"
    agrees(case, ripple / 0.01, 6.0, rel=0.05)


def crossed_gain(detuning, flow=0.0):
    """The gain of a probe that heads toward -x, from a pump that heads toward +x."""
    beams = [
        pf.Beam(0.351, intensity=5e14, angle=(2.651, 0)),
        pf.Beam(0.351, intensity=5e9, angle=(-2.651, 0), detuning=detuning),
    ]
    sim = pf.Simulation(
        grid=pf.Grid((8, 1, 200), (32, 1, 12)),
        plasma=plasma(HE, flow=(flow, 0, 0)),
        beams=beams,
        physics=[pf.Hydro(damping=0.1)],
    )
    sim.run(until=170)
    probe = np.fft.fft(field_at_exit(sim))[-1] / 32
    return np.log(abs(probe) ** 2 / 5e9)


def test_crossed_beams(agrees):
    case = "Gain of a probe that crosses a pump of 5e14 W/cm^2 on resonance, 200 um"
    agrees(case, crossed_gain(-0.5806), 4.04, rel=0.1)


def exchange_error(slow_step, share, zones=1):
    """Of the gain at this share of the resonant detuning, relative to that of the damped fluid.

    Light crosses the box in one step of the plasma.
    """
    length, k = slow_step * 299.792458, 2 * np.pi / 4
    angle = np.degrees(np.arcsin(k / 2 / LASER_K))
    beams = [
        pf.Beam(0.351, 1e13, angle=(angle, 0)),
        pf.Beam(0.351, 1e13, angle=(-angle, 0), detuning=-share * k * SOUND),
    ]
    grid = pf.Grid((8, 1, length), (32, 1, 8 * zones))
    sim = pf.Simulation(grid, plasma(HE), beams, [pf.Hydro(damping=0.2)], planes_per_step=8)
    sim.run(until=75)
    powers = []
    for _ in range(2 * zones):
        sim.step(1)
        powers.append(abs(np.fft.fft(field_at_exit(sim))[[1, -1]]) ** 2)
    upper, lower = np.mean(powers, axis=0)
    gain = (lower - upper) / (lower + upper)
    quiver = 1e13 * 0.351**2 / 1.368e18 / np.sqrt(0.9)
    static = LASER_K / 0.9 * 0.1 * 2 * POTENTIAL * quiver / (HELIUM * SOUND**2) * length
    return gain / (static * (1 / (1 - share**2 - 0.4j * share)).imag) - 1


@pytest.mark.parametrize("share", [0.7, 1.3])
def test_the_exchange_beside_the_resonance_is_of_second_order_in_the_slow_step(share, agrees):
    """A lag of half a step would skew it by 5% at the shortest step, and in proportion."""
    steps = np.array([0.125, 0.25, 0.5])
    fine, middle, coarse = errors = [exchange_error(step, share) for step in steps]
    case = "Gain of crossed beams at 0.7 and 1.3 of the resonant detuning, over the fluid's"
    agrees(case, 1 + fine, 1, rel=0.01)
    assert (np.abs(errors) < (share * np.pi / 2 * SOUND * steps) ** 2).all()
    assert round(np.log2((coarse - middle) / (middle - fine))) >= 2


@pytest.mark.slow
@pytest.mark.parametrize("share", [0.7, 1.3])
def test_nor_is_it_skewed_when_the_light_is_sampled_in_one_step_of_four(share):
    assert abs(exchange_error(0.125, share, zones=4)) < 0.006


def test_the_light_scatters_off_a_fast_ripple_as_its_size_says():
    """A speckle's ripple turns by half a radian in a slow step. Extrapolating its last change
    alone would show the light one that is 9% too large."""
    k, turn = 2 * np.pi / 16, 0.5
    length = turn / (k * SOUND) * 299.792458
    grid = pf.Grid((16, 1, length), (16, 1, 1))
    sim = pf.Simulation(grid, plasma(HE), [pf.Beam(0.351, 1e9)], [pf.Hydro(damping=0)])
    with sim.edit("ux") as ux:
        ux[...] = 1e-4 * SOUND * np.sin(k * grid.x)
    sim.step(6)
    seen, present = [], []
    for _ in range(44):
        sim.step(1)
        orders = abs(np.fft.fft(field_at_exit(sim)))
        seen.append(orders[1] / orders[0])
        present.append(abs(np.fft.fft(field(sim, "ne").ravel())[1]) / 16)
    phase = LASER_K / 0.9 * length / 2 * np.linalg.norm(present)
    assert np.linalg.norm(seen) == pytest.approx(phase, rel=0.03)


def test_the_fields_are_of_the_present_though_the_light_sees_them_ahead():
    k = 2 * np.pi / 16
    grid = pf.Grid((16, 1, 75), (16, 1, 1))
    sim = in_the_dark(grid, [pf.Hydro(damping=0)], plasma(HE))
    with sim.edit("ux") as ux:
        ux[...] = 1e-3 * SOUND * np.sin(k * grid.x)
    sim.step(6)
    ripple = -1e-4 * np.sin(k * SOUND * sim.time) * np.cos(k * grid.x)
    np.testing.assert_allclose(field(sim, "ne").ravel() - 0.1, ripple, atol=0.01 * ripple.max())
    per_electron = field(sim, "mass_density") / field(sim, "ne")
    assert np.ptp(per_electron) < 1e-6 * per_electron.mean()


@pytest.mark.slow
def test_a_sonic_flow_takes_the_place_of_the_detuning(agrees):
    agrees(
        "The same, with a sonic flow in place of the detuning",
        crossed_gain(0, -SOUND),
        4.04,
        rel=0.1,
    )


@NO_LIGHT
@pytest.mark.parametrize("axis", range(3))
def test_sods_tube(axis, agrees):
    zones, size = [1, 1, 1], [75.0] * 3
    zones[axis], size[axis] = 200, 1000.0
    grid = pf.Grid(size, zones)

    def sides(left, right):
        return lambda *at: np.where(at[axis] < (500 if axis == 2 else -1), left, right)

    medium = plasma(HE, ne=sides(0.1, 0.0125), Te=sides(2, 1.6), Ti=sides(1, 0.8))
    sim = in_the_dark(grid, [pf.Hydro("adiabatic", damping=0, boundaries="open")], medium)
    speed = np.sqrt(5 / HELIUM)  # sqrt(p / rho) on the left
    sim.run(until=100 / speed)  # the rarefaction's tail is at zone 97, and the shock at 137
    pressure = field(sim, "ne") * (field(sim, "Te") + field(sim, "Ti") / 2) / 0.25
    between = slice(104, 132)
    case = "Sod's tube, along each axis: pressure behind the shock"
    agrees(case, pressure.ravel()[between], 0.29395, rel=0.01)
    flow = field(sim, f"u{'xyz'[axis]}").ravel() / speed
    agrees("The same: speed", flow[between], 0.84119, rel=0.01)


@NO_LIGHT
@pytest.mark.parametrize("boundaries", ["wall", "periodic"])
def test_a_closed_box_keeps_each_of_two_materials(boundaries):
    def blob(x, y, z):
        return 1.0 * ((x - 10) ** 2 + y**2 + (z - 30) ** 2 < 25**2)

    medium = plasma(
        {"He": lambda *at: 1 - blob(*at), "C": blob},
        ne=lambda *at: 0.05 + 0.1 * blob(*at),
        flow=(0.2, -0.1, 0.3),
    )
    grid = pf.Grid((80, 80, 80), (10, 8, 8))
    sim = in_the_dark(grid, [pf.Hydro(damping=0.1, boundaries=boundaries)], medium)

    def masses():
        helium, carbon = 4.0026 * field(sim, "share_He"), 12.011 * field(sim, "share_C")
        assert min(helium.min(), carbon.min()) >= 0
        np.testing.assert_allclose(helium / 4.0026 + carbon / 12.011, 1, rtol=1e-6)
        return [
            (field(sim, "mass_density") * m / (helium + carbon)).sum() for m in (helium, carbon)
        ]

    before, start = masses(), field(sim, "share_C")
    sim.run(until=60)
    np.testing.assert_allclose(masses(), before, rtol=1e-5)
    assert field(sim, "share_C").max() <= 1
    assert abs(field(sim, "share_C") - start).max() > 0.8


def test_mass_density_is_in_grams_per_cubic_centimetre():
    sim = in_the_dark(pf.Grid((1, 1, 10), (1, 1, 2)), [pf.Hydro()], plasma(HE, ne="1e21 cm^-3"))
    assert field(sim, "mass_density") == pytest.approx(5e20 * 4.0026 / 6.02214e23, rel=1e-5)


@pytest.mark.parametrize("mach", [0.8, pytest.param(-1.2, marks=pytest.mark.slow)])
def test_a_beam_bends_downstream(mach, agrees):
    """It turns by the mean of -grad(n) / (2 (1 - n)) per length, with n the linear response."""
    grid = pf.Grid((32, 1, 20), (32, 1, 2))
    medium = plasma(HE, flow=(mach * SOUND, 0, 0))
    laser = beam(2e14, profile=pf.Gaussian(waist=5))
    sim = simulation(grid, [pf.Hydro(damping=0.3)], medium, laser)
    sim.run(until=150)
    k = 2 * np.pi * np.fft.fftfreq(32)
    spectrum = abs(np.fft.fft(field_at_exit(sim))) ** 2
    angle = spectrum @ k / spectrum.sum() / LASER_K

    intensity = 2e14 * np.exp(-2 * grid.x**2 / 25)
    potential = POTENTIAL * intensity * 0.351**2 / 1.368e18 / np.sqrt(0.9)
    response = -0.1 * 2 / (HELIUM * SOUND**2) / (1 - mach**2 + 0.6j * mach * np.sign(k))
    slope = np.fft.ifft(1j * k * response * np.fft.fft(potential)).real
    expected = -20 * (intensity @ slope) / intensity.sum() / (2 * 0.9)
    assert angle * mach > 0
    case = f"Bending of a beam by a flow of Mach {mach}, 20 um, 2e14 W/cm^2, mrad"
    agrees(case, 1e3 * angle, 1e3 * expected, rel=0.05)


def corona():
    return plasma(
        {"H": 1, "C": lambda x, y, z: 1 + z / 100},
        ne=lambda x, y, z: 0.05 * np.exp(z / 100 + 0.1 * np.cos(np.pi * x / 8)),
        Te=lambda x, y, z: 1 - z / 300,
        Ti=0.3,
        flow=(lambda x, y, z: 0.1 * np.sin(np.pi * x / 8), 0, lambda x, y, z: z / 200 - 0.8),
    )


def test_a_held_background_stays_exactly_as_it_is():
    names = ["ne", "Te", "Ti", "ux", "uz", "share_C"]
    for held in (True, False):
        physics = [pf.Hydro(hold_background=held), pf.HeatConduction(flux_limit=0.1)]
        sim = in_the_dark(pf.Grid((16, 1, 100), (8, 1, 10)), physics, corona())
        before = [field(sim, name) for name in names]
        sim.run(until=2)
        for name, values in zip(names, before, strict=True):
            assert (field(sim, name) == values).all() == held, name


def test_light_digs_its_channel_in_a_held_gradient():
    grid = pf.Grid((8, 1, 40), (8, 1, 4))
    medium = plasma(HE, ne=lambda x, y, z: 0.1 + 2e-4 * z)
    laser = beam(1e14, profile=lambda x, y: np.sqrt(1 + 0.5 * np.cos(np.pi * x / 4)))
    sim = simulation(grid, [pf.Hydro(damping=0.5, hold_background=True)], medium, laser)
    sim.run(until=50)
    background = 0.1 + 2e-4 * grid.z[:, None, None]
    quiver = field(sim, "laser_intensity") * 0.351**2 / 1.368e18 / np.sqrt(1 - background)
    expected = -POTENTIAL * quiver * 2 / (HELIUM * SOUND**2)
    found = field(sim, "ne") / background - 1
    assert abs(found).max() < 1e-3
    across = [values - values.mean(axis=2, keepdims=True) for values in (found, expected)]
    np.testing.assert_allclose(*across, atol=0.02 * abs(across[1]).max())


@pytest.mark.parametrize("planes", [20, 40])
def test_holding_an_even_background_changes_nothing_in_long_zones(planes):
    """Those are swept along z once in several steps when the background is held."""
    found, laser = [], beam(profile=pf.PhasePlate(f_number=4))
    for held in (True, False):
        grid, medium = pf.Grid((22, 1, 200), (32, 1, planes)), plasma(HE, flow=(0, 0, 0.2))
        sim = simulation(grid, [pf.Hydro(hold_background=held)], medium, laser)
        sim.run(until=20)
        found.append([field(sim, "ne") - 0.1, field(sim, "ux")])
    for strided, every_step in zip(*found, strict=True):
        assert np.std(strided - every_step) < 0.02 * np.std(every_step)


def test_absorbed_light_becomes_heat():
    grid = pf.Grid((100, 100, 200), (1, 1, 20))
    physics = [pf.Absorption(), pf.Hydro("energy", boundaries="wall")]
    sim = simulation(grid, physics, plasma(HE))

    def joules():
        ne, Te, Ti, uz = (field(sim, name) for name in ("ne", "Te", "Ti", "uz"))
        density = ne * (1.5 * Te + (1.5 * Ti + HELIUM * uz**2 / 2) / 2)
        return density.mean() * 9.049e21 * 2e-6 * 1.602177e-16

    before = joules()
    sim.run(until=40)
    absorbed = (sim.history["absorption"] * sim.history["incident_power"]).sum() * sim.dt * 1e-12
    assert joules() - before == pytest.approx(float(absorbed), rel=0.01)


def test_a_resumed_run_is_the_same_bit_for_bit(tmp_path):
    def make(**options):
        physics = [pf.Absorption(), pf.Hydro("energy", hold_background=True)]
        laser = beam(profile=pf.Gaussian(waist=4))
        return simulation(pf.Grid((16, 1, 100), (16, 1, 10)), physics, corona(), laser, **options)

    whole, first = make(), make(directory=tmp_path)
    whole.run(until=2)
    first.add(pf.Checkpoint(every=0.9))
    first.run(until=0.9)
    first.close()
    second = make(directory=tmp_path)
    second.add(pf.Checkpoint(every=0.9))
    second.run(until=2)
    for name in ("ne", "Te", "Ti", "ux", "uz", "share_C", "laser_intensity"):
        np.testing.assert_array_equal(field(second, name), field(whole, name))
    second.close()


def speckles_in_a_corona(**options):
    physics = [pf.Absorption(), pf.Hydro(hold_background=True), pf.HeatConduction()]
    laser = beam(profile=pf.PhasePlate(f_number=8))
    sim = simulation(pf.Grid((16, 12, 40), (16, 12, 8)), physics, corona(), laser, **options)
    sim.step(64)
    return [sim.gather(name) for name in ("ne", "Te", "ux", "uy", "uz", "share_C")]


@pytest.mark.slow
def test_layouts_agree(tmp_path):
    script = f"""
        import sys
        sys.path.insert(0, {str(ROOT / "tests")!r})
        import numpy as np
        from physics.test_flow import speckles_in_a_corona
        for axis, ranks in zip("xyz", [(2, 1, 1), (1, 2, 1), (1, 1, 2)]):
            fields = speckles_in_a_corona(ranks=ranks)
            if fields[0] is not None:
                np.save(axis, fields)
    """
    run_script(script, tmp_path, 2)
    alone = np.array(speckles_in_a_corona(threads=2))
    assert abs(alone[3]).max() > 1e-4
    np.testing.assert_array_equal(np.load(tmp_path / "z.npy"), alone)
    for axis in "xy":
        np.testing.assert_allclose(np.load(tmp_path / f"{axis}.npy"), alone, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"electrons": "isotherm"}, "Did you mean 'isothermal'"),
        ({"electrons": True}, "electrons cannot be True"),
        ({"damping": -0.1}, "from 0 to 1"),
        ({"damping": float("nan")}, "damping"),
        ({"boundaries": "closed"}, "periodic, open, wall"),
        ({"boundaries": {"r": "wall"}}, "no axis 'r'"),
        ({"boundaries": ("wall", "open")}, "Hydro boundaries"),
        ({"hold_background": "yes"}, "hold_background"),
    ],
)
def test_bad_arguments_are_refused(arguments, words):
    with pytest.raises(pf.Error, match=words):
        pf.Hydro(**arguments)


def test_adiabatic_electrons_cannot_conduct():
    with pytest.raises(pf.Error, match="adiabatic electrons conduct no heat"):
        physics = [pf.Hydro("adiabatic"), pf.HeatConduction()]
        simulation(pf.Grid((1, 1, 10), (1, 1, 5)), physics).step(1)


def test_a_vacuum_is_refused_in_the_deck_and_in_an_edit():
    grid = pf.Grid((1, 1, 10), (1, 1, 5))
    with pytest.raises(pf.Error, match=r"cannot carry a vacuum.*z = 1 um.*floor"):
        simulation(grid, [pf.Hydro()], plasma(ne=lambda x, y, z: 0.1 * (z > 2))).step(1)
    sim = simulation(grid, [pf.Hydro()])
    with pytest.raises(pf.Error, match=r"vacuum.*z = 7 um"), sim.edit("ne") as ne:
        ne[3] = 0
    assert field(sim, "ne") == pytest.approx(0.1)


def test_a_resumed_run_may_switch_the_flow_on_and_off(tmp_path):
    def make(*physics):
        grid = pf.Grid((1, 1, 40), (1, 1, 8))
        return in_the_dark(grid, physics, plasma(HE), directory=tmp_path, allow_changes=["all"])

    with make() as sim:
        with sim.edit("ne") as ne:
            ne[4:] = 0.2
        sim.step(5)
    with make(pf.Hydro()) as sim:
        sim.run(until=4)
        flowed = field(sim, "ne").ravel()
    assert 0.1 < flowed[3] < flowed[4] < 0.2
    with make() as sim:
        sim.run(until=6)
        np.testing.assert_array_equal(field(sim, "ne").ravel(), flowed)


@pytest.mark.parametrize(
    ("later", "change", "words"),
    [
        ([pf.Hydro()], {"ne": 0.11}, "plasma.ne has no effect"),
        ([], {"Ti": 1.5}, "plasma.Ti has no effect"),
        ([pf.Hydro()], {"flow": (0.1, 0, 0)}, "plasma.ux alters only the flow that Landau"),
        ([pf.Hydro(hold_background=True)], {"ne": 0.11}, "plasma.ne alters only the background"),
        ([pf.Hydro()], {"Te": 2.5}, None),  # which does not evolve
    ],
)
def test_a_resume_warns_of_a_change_to_a_field_that_has_evolved(tmp_path, later, change, words):
    def make(physics, **change):
        grid, options = pf.Grid((8, 1, 40), (4, 1, 8)), {"planes_per_step": 1}
        options |= {"directory": tmp_path, "allow_changes": "all"}
        return simulation(grid, physics, plasma(HE, **change), **options)

    with make([pf.Hydro()]) as sim:
        sim.step(2)
    with warnings.catch_warnings(record=True, action="always") as caught:
        resumed = make(later, **change)
        resumed.step(2)
    said = {str(each.message) for each in caught if "The change of" in str(each.message)}
    assert [words in message for message in said] == [True] * bool(words)
    assert field(resumed, "Te") == pytest.approx(change.get("Te", 2))
    for name in ("ne", "Ti", "ux"):
        np.testing.assert_array_equal(field(resumed, name), field(sim, name))


def test_a_negative_temperature_stops_the_run_and_leaves_a_good_checkpoint(tmp_path, monkeypatch):
    def make(**options):
        physics = [pf.Absorption(), pf.Hydro("energy")]
        return simulation(pf.Grid((1, 1, 40), (1, 1, 8)), physics, plasma(HE), **options)

    def chilling(table, waves, *more):
        convert(table, waves, *more)
        table[5, 2] -= 1e3 * (waves.laser.turns * waves.dt > 2)

    convert, sim = deposits.convert, make(directory=tmp_path)
    sim.add(pf.Checkpoint(every=0.5))
    with monkeypatch.context() as patch:
        patch.setattr(deposits, "convert", chilling)
        with pytest.raises(pf.Error, match=r"Ti is -\d.* z = 27.5 um, at t = 2.4"):
            sim.run(until=4)
    sim.close()
    whole = make()
    whole.run(until=4)
    with make(directory=tmp_path) as resumed:
        resumed.run(until=4)
    assert resumed.history.equals(whole.history)
    np.testing.assert_array_equal(field(resumed, "Ti"), field(whole, "Ti"))
