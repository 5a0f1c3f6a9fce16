"""What must not change a single bit: ranks, threads, how a run is cut into calls, and looking."""

import numpy as np
import pytest
from support.cases import beam, departure, plasma, simulation
from support.outcomes import differing
from support.ranks import run_script

import pyf3d as pf
from pyf3d.native import core
from pyf3d.parallel.layout import even_layout

pytestmark = pytest.mark.filterwarnings("ignore::pyf3d.ModelWarning")
FIELDS = ["laser", "sbs", "srs", "ion_wave", "langmuir_wave", "laser_exit", "sbs_entrance"]

DECK = """
    import sys
    import numpy as np
    import pyf3d as pf
    from pyf3d.lpi.plan import planner

    planner.THREADED_ZONES = 0

    def bumpy(x, y, z):
        return 0.1 + 1e-5 * z + 2e-3 * np.cos(x / 5) * np.cos(y / 7 + z / 40)

    def cliff(x, y, z):
        return np.clip(0.1 + (z - 40) / 30, 0.1, 0.8)

    both = [pf.Absorption(), pf.SBS(), pf.SRS()]
    everything = [pf.Absorption(langdon=True), pf.SBS(saturation=0.1, trapping=True)]
    everything += [pf.SRS(waves=2), pf.ForwardSRS(), pf.Hydro(), pf.HeatConduction()]
    smoothed = pf.Beam(0.351, 2e15, profile=pf.PhasePlate(8), polarisation_smoothing=True)
    speckled = pf.Beam(0.351, 2e15, profile=pf.PhasePlate(8))
    crossing = [pf.Absorption(), pf.SBS(), pf.SRS(), pf.Hydro()]
    apart = [
        pf.Beam(0.351, 2e15, profile=pf.Gaussian(3, 10), angle=a, pointing=x, detuning=a[0] / 9)
        for a, x in (((12, 0), (0, 0)), ((-9, 0), (0, 0)), ((0, 14), (0, -15)))
    ]
    cases = {
        "crossing": ((16, 24, 14), bumpy, crossing, 1),
        "crossing, long": ((16, 1, 50), bumpy, [pf.SBS(), pf.CBET()], 3),
        "everything": ((16, 24, 22), bumpy, everything, 1),
        "everything, long": ((16, 1, 50), bumpy, everything, 3),
        "classical": ((16, 24, 50), bumpy, both, 1),
        "long": ((16, 24, 50), bumpy, both, 4),
        "automatic": ((32, 1, 449), bumpy, both[:2], "auto"),
        "library": ((14, 22, 47), bumpy, both, 2),
        "cut off": ((16, 24, 50), cliff, [pf.SBS(), pf.SRS(wavelength=0.553)], 1),
        "line": ((1, 1, 10), 0.1, both, 1),
        "thin slabs": ((16, 24, 4), bumpy, both, 1),
        "short last block": ((16, 1, 5), bumpy, both, 2),
    }
    found = {}
    for case, (zones, density, physics, planes) in cases.items():
        beams = [smoothed if physics is everything else speckled]
        if case.startswith("crossing"):
            beams = apart[: 2 + (zones[1] > 1)]
        sim = pf.Simulation(
            pf.Grid((20, 30, 1.5 * zones[2]), zones),
            pf.Plasma(density, 2, 1, "CH", flow=(0.5, -1, lambda x, y, z: 1e-3 * z - 0.04)),
            beams,
            physics,
            planes_per_step=planes,
            threads=int(sys.argv[1]),
        )
        sim.step(70)
        with sim.edit("Te") as Te:
            Te *= 1 + 0.01 * (Te.z > 30)
        sim.step(40)
        fields = {name: sim.gather(name) for name in sim.state}
        for name, values in (fields | dict(sim.history)).items():
            found[case + " " + name] = values
    if sim.rank == 0:
        np.savez(sys.argv[2], **found)
"""


def outcome(folder, ranks, threads):
    run_script(DECK, folder, ranks, args=[str(threads), "out.npz"])
    return dict(np.load(folder / "out.npz"))


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    found = outcome(tmp_path_factory.mktemp("serial"), None, 1)
    assert all(found[name].any() for name in found if name.endswith((" sbs", " srs")))
    return found


@pytest.mark.parametrize(
    ("ranks", "threads"), [(2, 2), pytest.param(3, 1, marks=pytest.mark.thorough)]
)
@pytest.mark.slow
def test_fields_and_history_are_the_same_on_any_ranks_and_threads(serial, tmp_path, ranks, threads):
    found = outcome(tmp_path, ranks, threads)
    assert found.keys() == serial.keys()
    assert differing(found, serial) == []


HALVED = """
    import sys
    import numpy as np
    import pyf3d as pf
    from pyf3d.lpi.plan import planner

    planner.THREADED_ZONES = 0
    threads, across, stop = map(int, sys.argv[1:])
    beams = [
        pf.Beam(0.351, 1e15, profile=pf.PhasePlate(8), angle=(angle, 0), detuning=angle / 8)
        for angle in (12, -12)
    ]
    with pf.Simulation(
        pf.Grid((32, 32, 96), (32, 1, 12)),
        pf.Plasma(lambda x, y, z: 0.06 + 1e-4 * z, 3, 1, "CH"),
        beams,
        [pf.Absorption(), pf.SBS(), pf.ForwardSRS(), pf.Hydro()],
        planes_per_step=2,
        threads=threads,
        ranks=(across, 1, 1) if across else None,
        directory="run",
    ) as sim:
        sim.step(stop)
        found = {name: sim.gather(name) for name in sim.state} | dict(sim.history)
    if sim.rank == 0:
        np.savez("out.npz", **found)
"""


@pytest.mark.slow
def test_beams_that_trade_twice_in_a_zone_do_so_alike_on_any_ranks_and_when_resumed(tmp_path):
    def run(folder, ranks, *args):
        (tmp_path / folder).mkdir(exist_ok=True)
        run_script(HALVED, tmp_path / folder, ranks, args=list(map(str, args)))
        return dict(np.load(tmp_path / folder / "out.npz"))

    straight, split = run("straight", None, 1, 0, 24), run("split", 2, 1, 2, 24)
    run("resumed", None, 2, 0, 11)
    resumed = run("resumed", 2, 1, 0, 24)
    assert abs(straight["ion_wave_laser1_to_laser2_between"]).max() > 1e-4
    assert differing(resumed, straight) == []
    for name in ("laser1", "laser2", "ion_wave_laser1_to_laser2_between", "transmission_1"):
        assert departure(split[name], straight[name]) < 1e-4


EDITED = """
    import sys
    import numpy as np
    import pyf3d as pf

    sim = pf.Simulation(
        pf.Grid((32, 32, 48), tuple(map(int, sys.argv[1:]))),
        pf.Plasma(0.1, 2, lambda x, y, z: 1 + 0.004 * x + 0.001 * z, "CH"),
        [pf.Beam(0.351, 2e15, angle=a, polarisation=(1, 0.3 + 0.4j)) for a in ((12, 0), (0, 14))],
        [pf.SBS()],
        planes_per_step=1,
    )
    sim.step(5)
    for name in [name for name in sim.state if name.startswith("ion_wave")]:
        with sim.edit(name) as wave:
            wave *= 1.1
    sim.step(5)
    found = {name: sim.gather(name) for name in sim.state}
    if sim.rank == 0:
        np.savez("out.npz", **found)
"""


@pytest.mark.slow
@pytest.mark.parametrize("zones", [(1, 1, 2), (32, 32, 48)])
def test_complex_fields_are_read_and_edited_alike_on_slabs_of_any_size(tmp_path, zones):
    """NumPy's complex product can round differently on one zone, and on 32768 zones or more."""

    def run(ranks):
        run_script(EDITED, tmp_path, ranks, args=list(map(str, zones)))
        return dict(np.load(tmp_path / "out.npz"))

    whole, parted = run(None), run(2)
    assert whole["ion_wave1"].all() and whole["laser1"].any()
    assert differing(parted, whole) == []


def noisy(physics=None, **options):
    return simulation(
        pf.Grid((20, 30, 60), (20, 18, 40)),
        physics or [pf.Absorption(), pf.SBS(), pf.SRS()],
        plasma(ne=lambda x, y, z: 0.1 + 2e-3 * np.cos(x / 5), flow=(1, 1, 0)),
        beam(2e15, profile=pf.PhasePlate(8)),
        **options,
    )


@pytest.mark.parametrize("planes", [1, 3])
def test_looking_and_cutting_a_run_into_calls_change_nothing(planes):
    straight, watched = noisy(planes_per_step=planes), noisy(planes_per_step=planes)
    straight.step(75)
    for count in (1, 30, 2, 42):
        watched.step(count)
        for name in watched.state:
            assert np.isfinite(watched.state[name]).all()
    assert watched.history.equals(straight.history)
    for name in FIELDS:
        np.testing.assert_array_equal(watched.gather(name), straight.gather(name))


def test_the_seed_sets_the_noise_and_the_order_of_physics_does_not():
    sims = [noisy(), noisy([pf.SRS(), pf.SBS(), pf.Absorption()]), noisy(random_seed=1)]
    for sim in sims:
        sim.step(20)
    first, reordered, reseeded = (sim.gather("ion_wave") for sim in sims)
    np.testing.assert_array_equal(reordered, first)
    assert departure(reseeded, first) > 1


@pytest.mark.parametrize("variant", core.variants()[:-1])
@pytest.mark.parametrize("planes", [1, 3])
def test_vector_variants_agree_to_rounding(variant, planes, monkeypatch):
    widest, other = noisy(planes_per_step=planes), noisy(planes_per_step=planes)
    widest.step(100)
    monkeypatch.setenv("PYF3D_VECTOR", variant)
    other.step(100)
    for name in FIELDS:
        assert 0 < departure(other.gather(name), widest.gather(name)) < 1e-4


def test_slabs_are_whole_blocks_and_nearly_even():
    random = np.random.default_rng(0)
    for _ in range(2000):
        planes, block = int(random.integers(1, 200)), int(random.integers(1, 12))
        count = int(random.integers(1, -(-planes // block) + 1))
        edges = np.array(even_layout((planes, 1, 1), (1, 1, count), block).edges[0])
        assert (len(edges), edges[0], edges[-1]) == (count + 1, 0, planes)
        assert not (edges[:-1] % block).any()
        assert 1 <= np.diff(edges).min() <= np.diff(edges).max() <= planes / count + block
