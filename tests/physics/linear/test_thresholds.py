"""Where the model ends: absolute SRS, two-plasmon decay and ion-ion collisions."""

import re

import numpy as np
import pytest
from scipy import constants as si
from scipy.optimize import brentq
from support.cases import CH, HE, beam, line, plasma, simulation
from support.commands import command
from support.ranks import BIN, run_command, run_script

import pyf3d as pf

pytestmark = pytest.mark.filterwarnings("ignore::pyf3d.ModelWarning")
REFUSAL = "times the threshold of absolute SRS"
SCALE = 250  # um: n / (dn/dz) of the ramp, at quarter critical
THRESHOLD = 1720e14 / SCALE ** (4 / 3)
WIDE = pf.Grid((200, 100, 200), (64, 1, 100))


def ramp(x, y, z):
    return 0.1 + z / (4 * SCALE)


def build(intensity, ne=ramp, physics=None, grid=None, **of_beam):
    physics = [pf.SRS()] if physics is None else physics
    sim = simulation(grid or line(200, 200), physics, plasma(ne=ne), beam(intensity, **of_beam))
    assert sim.dt > 0
    return sim


def refusal(*arguments, **more):
    with pytest.raises(pf.Error, match=REFUSAL) as caught:
        build(*arguments, **more)
    return str(caught.value)


def number(pattern, text):
    return float(re.search(pattern.replace("#", r"([-+.\de]*\d)"), text)[1])


def ratio(*arguments, **more):
    return number(f"# {REFUSAL}", refusal(*arguments, **more))


def limits(folder, medium, intensity=1e15, length=200):
    """As a run records them."""
    with simulation(line(length, 200), [], medium, beam(intensity), directory=folder) as sim:
        sim.step(1)
    found = pf.open_run(folder).launches[-1]["records"]["limits"]
    return {each["name"]: each for each in found}


def exact_coupling():
    """The least g^2 at which SRS grows at the turning point of its light, in cold plasma:

        d a = -a'' + x a + g n,   d n = -x n - g a,

    with x in (c^2 L / wp^2)^(1/3). It is solved in k, along a complex line on which waves decay.
    """
    count, reach = 70, 6 * np.exp(0.35j)
    nodes = np.cos(np.pi * np.arange(count + 1) / count)
    signs = np.r_[2, np.ones(count - 1), 2] * (-1) ** np.arange(count + 1)
    one = np.eye(count + 1)
    slope = np.outer(signs, 1 / signs) / (nodes[:, None] - nodes + one)
    slope = 1j * (slope - np.diag(slope.sum(axis=1))) / reach
    well = np.diag((reach * nodes) ** 2 / 2)

    def growth(g):
        matrix = np.block([[well + slope, g * one], [-g * one, well - slope]])
        return min(np.linalg.eigvals(matrix[1:-1, 1:-1]), key=abs).imag

    return brentq(growth, 0.3, 0.7, xtol=1e-4) ** 2


def test_the_threshold_of_absolute_srs_is_that_of_the_mode():
    """g^2 = (k c a wp / 2)^2 (L / (c wp^2))^(4/3), with wp = w_0 / 2 and (k c)^2 = 3 w_0^2 / 4."""
    quiver2 = exact_coupling() * 64 / 3 * (0.351 / (8 * np.pi * SCALE)) ** (4 / 3)
    flux = quiver2 * np.sqrt(0.75) * 1.368e18 / 0.351**2
    assert ratio(1e15) == pytest.approx(1e15 / flux, rel=0.06)


@pytest.mark.parametrize("process", [pf.SRS, pf.ForwardSRS])
def test_a_run_is_refused_only_over_the_threshold(process):
    build(0.98 * THRESHOLD, physics=[process()])
    assert f"{process.__name__}(wavelength=...)" in refusal(1.02 * THRESHOLD, physics=[process()])


def test_a_deck_that_names_its_light_or_has_no_srs_runs():
    build(1e15, physics=[pf.SRS(wavelength=0.56)]).step(2)
    build(1e15, physics=[pf.SBS()]).step(2)


@pytest.mark.parametrize("zones", [30, 200, 3000])
def test_the_box_that_is_offered_will_do(zones):
    length = number("End the box at z = #", refusal(1e15, grid=line(200, zones)))
    assert 0.225 < ramp(0, 0, length) < 0.24
    build(1e15, grid=line(length, zones))
    refusal(1e15, grid=line(length + 16, zones))


def test_the_absorbed_intensity_counts():
    """Against the transmission of a run that ends at the same place."""
    physics = [pf.Absorption(), pf.SRS()]
    text = refusal(1e15, physics=physics)
    to_there = build(1e15, physics=physics[:1], grid=line(number("z = # um, where", text), 100))
    to_there.run(until=1.5)
    left = float(to_there.history["transmission"][-1])
    assert left < 0.9
    assert number(f"# {REFUSAL}", text) == pytest.approx(left * 1e15 / THRESHOLD, rel=0.01)
    build(1.05 * THRESHOLD, physics=physics)


@pytest.mark.parametrize("ne", [0.242, 0.25])
def test_on_a_flat_profile_collisions_set_the_threshold(ne):
    """The growth rate k_0 v_osc / 4 against the damping of either wave, nu_ei / 2."""
    nu_ei = 2.91e-6 * 37 / 7 * ne * 9.049e21 * 7 / 2000**1.5
    quiver = 2 * nu_ei / (np.sqrt(0.75) * 2 * np.pi * si.c / 0.351e-6)
    flux = quiver**2 * np.sqrt(0.75) * 1.368e18 / 0.351**2
    text = refusal(1e14, ne)
    assert number(f"# {REFUSAL}", text) == pytest.approx(1e14 / flux, rel=0.01)
    assert "is flat" in text and "No shorter box" in text


def test_plasma_that_has_no_gentle_quarter_critical_runs():
    for ne in (0.23, 0.3, lambda x, y, z: np.where(z < 100, 0.1, 0.4)):
        build(1e15, ne)


def test_a_gradient_across_the_beam_counts():
    found = ratio(1e15, lambda x, y, z: 0.2 + x / (4 * SCALE), grid=WIDE)
    assert found == pytest.approx(1e15 / THRESHOLD, rel=0.01)


def aside(x, y, z):
    """The ramp, but only beyond about x = 40 um."""
    return 0.1 + z / (4 * SCALE) * (0.5 + 0.5 * np.tanh((x - 30) / 3))


@pytest.mark.parametrize(
    "profile",
    [pf.Gaussian(10), pf.PhasePlate(20, spot=25), lambda x, y: np.exp(-((x / 15) ** 8))],
    ids=["Gaussian", "plate", "function"],
)
def test_only_plasma_that_the_light_meets_counts(profile):
    options = {"grid": WIDE, "profile": profile}
    build(1e15, aside, pointing=(-20, 0), **options)
    found = ratio(1e15, aside, pointing=(65, 0), **options)
    assert found == pytest.approx(1e15 / THRESHOLD, rel=0.05)


def test_a_tilted_beam_is_followed():
    options = {"grid": pf.Grid((200, 100, 200), (512, 1, 50)), "profile": pf.Gaussian(10)}
    build(1e15, aside, pointing=(10, 0), angle=(-15, 0), **options)
    assert (
        45 < number("x = #", refusal(1e15, aside, pointing=(10, 0), angle=(15, 0), **options)) < 60
    )


def test_a_beam_that_has_spread_is_dimmer():
    grid = pf.Grid((60, 60, 200), (64, 64, 100))
    at_focus, spread = (
        ratio(1e15, grid=grid, profile=pf.Gaussian(3, focus=z)) for z in (145, 145 - 80)
    )
    assert at_focus == pytest.approx(1e15 / THRESHOLD, rel=0.01)
    assert spread == pytest.approx(at_focus / (1 + (75 * 0.351 / (9 * np.pi)) ** 2), rel=0.03)


def test_a_set_or_an_edit_that_would_cross_the_threshold_changes_nothing():
    sim, twin = build(0.5 * THRESHOLD), build(0.5 * THRESHOLD)
    for each in (sim, twin):
        each.step(4)
        each.set({"beams[0].intensity": 0.9 * THRESHOLD})
    with pytest.raises(pf.Error, match=REFUSAL):
        sim.set({"beams[0].intensity": 1.8 * THRESHOLD})
    with pytest.raises(pf.Error, match=REFUSAL), sim.edit("ne") as ne:
        ne[...] = 0.2 + ne.z.values[:, None, None] / 2000
    for each in (sim, twin):
        each.step(4)
    assert sim.history.identical(twin.history)
    assert sim.gather("ne").identical(twin.gather("ne"))


def test_a_resumed_run_is_warned_and_may_be_dimmed(tmp_path):
    def resumed(intensity):
        options = {"directory": tmp_path, "allow_changes": ["beams[0].intensity"]}
        sim = simulation(line(200, 50), [pf.SRS()], plasma(ne=ramp), beam(intensity), **options)
        sim.add(pf.Checkpoint())
        return sim

    with resumed(0.5 * THRESHOLD) as sim:
        sim.step(2)
    with resumed(3 * THRESHOLD) as sim:
        with pytest.warns(pf.ModelWarning, match=REFUSAL):
            sim.step(4)
        sim.set({"beams[0].intensity": 2 * THRESHOLD})
        with pytest.raises(pf.Error, match=REFUSAL):
            sim.set({"beams[0].intensity": 2.5 * THRESHOLD})


def test_a_plasma_that_evolves_over_the_threshold_is_warned_of_once():
    squeezed = plasma(HE, ne=0.23, flow=(0, 0, lambda x, y, z: (50 - z) / 40))
    sim = simulation(line(100, 50), [pf.SRS(noise=False), pf.Hydro()], squeezed, beam(2e14))
    with pytest.warns(pf.ModelWarning) as caught:
        sim.run(until=6)
    assert sum("has evolved, the laser meets quarter" in str(each.message) for each in caught) == 1


def test_the_ratios_are_recorded(tmp_path):
    """Simon's threshold is quoted as 81.86 Te / (L lambda) for v_osc in vacuum, 1e14 W/cm^2."""
    through, short = (limits(tmp_path / str(z), plasma(ne=ramp), length=z) for z in (200, 120))
    simon = 81.86e14 * 2 / (SCALE * 0.351) * np.sqrt(0.75)
    for found in (through, short):
        assert found["absolute_srs"]["value"] == pytest.approx(1e15 / THRESHOLD, rel=0.01)
        assert found["two_plasmon_decay"]["value"] == pytest.approx(1e15 / simon, rel=0.01)
    assert "beyond the box" in short["absolute_srs"]["text"]
    assert "beyond the box" not in through["absolute_srs"]["text"]
    assert limits(tmp_path / "flat", plasma(ne=0.22))["absolute_srs"]["value"] is None


def test_ion_collisions_matter_in_gold_and_not_in_helium(tmp_path):
    wall = {"He": lambda x, y, z: 1.0 * (z < 120), "Au": (lambda x, y, z: 1.0 * (z >= 120), 50)}
    gas, gold = (
        limits(tmp_path / str(n), plasma(ions))["ion_collisions"]
        for n, ions in enumerate((HE, wall))
    )
    ions, Ti = 9.049e26 / 2, 1e3 * si.e
    logarithm = 23 - np.log(4 * np.sqrt(4 * ions / 1e6) / 1e3**1.5)
    mass = 4.0026 * si.atomic_mass
    time = 12 * np.pi**1.5 * si.epsilon_0**2 * np.sqrt(mass) * Ti**1.5 / (2 * si.e) ** 4
    path = np.sqrt(Ti / mass) * time / (ions * logarithm)
    assert gas["value"] == pytest.approx(4 * np.pi * np.sqrt(0.9) / 0.351e-6 * path, rel=0.01)
    assert "do not matter" in gas["text"]
    assert gold["value"] < 0.1
    assert "of Au" in gold["text"] and "From z = 120.5 to 199.5 um" in gold["text"]


DECK = f"""
import pyf3d as pf
p = pf.parameters(length=200.0)
sim = pf.Simulation(
    pf.Grid((40, 40, p.length), (8, 1, 40)),
    pf.Plasma(lambda x, y, z: 0.1 + z / 1000 + x / 4000, 2, 1, {CH}),
    pf.Beam(0.351, 1e15, profile=lambda x, y: 1 - (x / 30) ** 2),
    [pf.Absorption(), pf.SRS()],
    directory="run",
)
sim.step(2)
"""


def test_check_and_the_report_give_the_ratios(tmp_path):
    (tmp_path / "deck.py").write_text(DECK)
    with pytest.raises(pf.Error, match=REFUSAL) as caught:
        command(tmp_path, "check", "deck.py", "--no-figure")
    shorter = ["deck.py", "--set", f"length={number('End the box at z = #', str(caught.value))}"]
    status, text = command(tmp_path, "check", *shorter, "--no-figure")
    assert status == 0
    assert run_command([BIN / "pyf3d", "run", *shorter], tmp_path).returncode == 0
    page = pf.open_run(tmp_path / "run").report().read_text()
    for title in ("absolute SRS", "two-plasmon"):
        assert number(f"{title} #", text) == number(f"{title}</td><td>#", page) > 1
    assert "mean free path of C" in text and "mean free path of C" in page


RANKS = """
import pyf3d as pf

def make(intensity, ranks):
    return pf.Simulation(
        pf.Grid((40, 40, 200), (16, 4, 40)),
        pf.Plasma(lambda x, y, z: 0.1 + z / 1000 + x / 4000, 2, 1, "CH"),
        pf.Beam(0.351, intensity, profile=lambda x, y: 1 - (x / 30) ** 2),
        [pf.Absorption(), pf.SRS()],
        ranks=ranks,
    )

def refused(work):
    try:
        work()
    except pf.Error as error:
        return str(error)

from mpi4py.MPI import COMM_WORLD as world

for ranks in {(1, 1, world.size), (world.size, 1, 1)}:
    sim = make(1e13, ranks)
    said = [refused(lambda: make(1e15, ranks).dt)]
    said += [refused(lambda: sim.set({"beams[0].intensity": 2e15}))]
    sim.step(2)
    with open(f"{world.size}-{ranks[0]}-{world.rank}.txt", "w") as file:
        file.write("\\n".join(said))
"""


@pytest.mark.slow
def test_every_rank_of_any_layout_gives_the_same_refusal(tmp_path):
    for ranks in (None, 2):
        run_script(RANKS, tmp_path, ranks)
    said = [path.read_text() for path in tmp_path.glob("?-?-?.txt")]
    assert len(said) == 5 and len(set(said)) == 1 and said[0].count(REFUSAL) == 2
