"""The GPU against the CPU: on the rig, or with `pytest --device cuda` on a card.

Each plane's shape and each table of waves is compiled anew, so the cases share them where they can.
"""

import numpy as np
import pytest
from support.cases import beam, departure, line, plasma, simulation
from support.ranks import NO_PICTURE, run_script

import pyf3d as pf

pytestmark = [
    pytest.mark.usefixtures("gpu"),
    pytest.mark.filterwarnings("ignore::pyf3d.ModelWarning"),
]
slow, thorough = pytest.mark.slow, pytest.mark.thorough
PLATE = pf.PhasePlate(8)
BACKSCATTER = [pf.Absorption(), pf.SBS(), pf.SRS(waves=1)]

DECK = """
import sys
import numpy as np
import pyf3d as pf

device, name, until = sys.argv[1:]
sim = pf.Simulation(
    pf.Grid((9.6, 8, 18), (12, 10, 12), rim=3),
    pf.Plasma(lambda x, y, z: 0.1 + 1e-3 * np.cos(x / 4), 2, 1, {"C": 1, "H": 1}),
    [pf.Beam(0.351, 2e15, profile=pf.PhasePlate(8))],
    [pf.Absorption(), pf.SBS(), pf.SRS(waves=1)],
    device=device,
    directory=name,
    planes_per_step=1,
)
sim.add(pf.Snapshot(["laser", "srs"], every=pf.Steps(20)))
sim.run(until=int(until) * sim.dt)
"""


def both(run):
    """`run(device)` on the GPU, once every field and every column has matched the CPU's."""
    cpu, cuda = run("cpu"), run("cuda")
    pairs = {name: (cuda.gather(name), cpu.gather(name)) for name in cpu.state}
    pairs |= {name: (cuda.history[name], cpu.history[name]) for name in cpu.history}
    wrong = {}
    for name, (found, expected) in pairs.items():
        if name.startswith(("energy_error", "stokes")):  # differences of terms of order 1
            gap = float(abs(found - expected).max()) * 10
        else:
            gap = departure(found, expected) if np.any(expected) else float(np.any(found))
        if not gap < 1e-4:
            wrong[name] = gap
    assert not wrong
    return cuda


def table_of(sim):
    return sim._solver.plan.table


@pytest.mark.parametrize(
    ("zones", "planes", "varying", "steps"),
    [
        ((12, 10, 8), 1, True, 20),
        pytest.param((12, 10, 13), 3, True, 40, marks=slow),
        pytest.param((40, 30, 4), 1, False, 10, marks=slow),
        pytest.param((14, 11, 7), 2, True, 20, marks=slow),  # by the library's FFT
        pytest.param((1, 1, 20), 1, False, 100, marks=slow),
        pytest.param((96, 1, 40), 4, False, 100, marks=thorough),
        pytest.param((1, 50, 40), 1, True, 100, marks=thorough),
        pytest.param((2000, 6, 3), 1, False, 6, marks=thorough),
        pytest.param((6, 2048, 3), 1, False, 6, marks=thorough),
    ],
)
def test_noisy_backscatter(zones, planes, varying, steps):
    backscatter_matches(zones, planes, varying, steps)


@pytest.mark.parametrize(
    ("zones", "planes", "varying"),
    [
        ((64, 64), 1, False),
        ((64, 64), 1, True),
        ((60, 45), 3, True),
        ((512, 512), 1, False),
        ((2000, 16), 1, False),
        ((16, 4096), 1, False),
        ((34, 21), 2, True),
    ],
)
def test_noisy_backscatter_on_large_planes(gpu, zones, planes, varying):
    if gpu:
        pytest.skip("too long without a card: pass --device cuda")
    backscatter_matches((*zones, 40), planes, varying, 100)


def backscatter_matches(zones, planes, varying, steps):
    def density(x, y, z):
        return 0.1 + 1e-5 * z + (2e-3 * np.cos(x / 5) * np.cos(y / 7) if varying else 0)

    def run(device):
        sim = simulation(
            pf.Grid(np.multiply(zones, (0.8, 0.8, 1.5)), zones, rim=3 * varying),
            BACKSCATTER,
            plasma(ne=density, flow=(10.0, -5.0, 0.2)),
            beam(2e15, profile=PLATE, detuning=1.0),
            planes_per_step=planes,
            device=device,
            random_seed=2**40 + 7,
        )
        sim.step(steps)
        return sim

    assert min(wave.poles for wave in both(run)._solver.plan.responses.values()) > 1


@slow
@pytest.mark.parametrize(("zones", "planes"), [((1, 1, 20), 1), ((6, 4, 11), 2)])
def test_trapping_that_takes_most_of_the_damping(zones, planes):
    def run(device):
        across = 1e-4 * (zones[0] > 1)
        medium = plasma(ne=lambda x, y, z: 0.1 + across * np.cos(x), Te=2.6, flow=(2, -1, 0.5))
        physics = [pf.SBS(0.2, trapping=True, detrapping=0.1), pf.SRS(1e-3, waves=1, trapping=True)]
        grid = pf.Grid(np.multiply(zones, (1, 1, 6)), zones)
        sim = simulation(grid, physics, medium, beam(5e15), planes_per_step=planes, device=device)
        sim.step(128 // planes)
        return sim

    sim = both(run)
    for wave in ("ion_wave", "langmuir_wave"):
        assert float(sim.gather(f"{wave}_slope").min()) < 0.5


@slow
def test_evanescent_light_is_counted():
    def run(device):
        medium = plasma(ne=lambda x, y, z: 0.1 + 0.02 * np.cos(16 * x) * np.cos(14 * y))
        grid = pf.Grid((1.8, 1.5, 6), (12, 10, 6))
        sim = simulation(grid, [], medium, planes_per_step=1, device=device)
        sim.step(12)
        return sim

    assert both(run).history["side_loss"][-1] > 1e-3


@slow
def test_a_moving_wave_stays_out_of_planes_where_it_does_not_exist():
    def run(device):
        medium = plasma(ne=lambda x, y, z: np.where(abs(z - 15) < 4, 1e-7, 0.1), flow=(0, 0, 20))
        sim = simulation(line(30, 20), BACKSCATTER, medium, planes_per_step=1, device=device)
        sim.step(60)
        return sim

    live = both(run)._solver.plan.responses["langmuir_wave"].live
    assert live[0] and live[-1] and not live.all()


@pytest.mark.parametrize(
    ("planes", "smoothing", "zones", "steps"),
    [
        *(pytest.param(m, two, (24, 2, 12), 50, marks=slow) for m in (1, 3) for two in (0, 1)),
        *(pytest.param(m, two, (48, 2, 20), 100, marks=thorough) for m in (1, 3) for two in (0, 1)),
    ],
)
def test_all_the_physics_of_one_envelope(planes, smoothing, zones, steps):
    def run(device):
        physics = [pf.Absorption(langdon=True), pf.SBS(saturation=0.1, trapping=True)]
        physics += [pf.SRS(waves=2), pf.ForwardSRS(), pf.Hydro(), pf.HeatConduction()]
        plate = {"profile": PLATE, "polarisation_smoothing": bool(smoothing)}
        beams = [beam(5e14, angle=(angle, 0), detuning=angle / 6, **plate) for angle in (-4, 4)]
        grid = pf.Grid(np.multiply(zones, (0.25, 2, 1.5)), zones)
        sim = pf.Simulation(grid, plasma(), beams, physics, planes_per_step=planes, device=device)
        sim.step(steps)
        return sim

    sim = both(run)
    assert len(table_of(sim).lasers) == 1 and np.ptp(sim.gather("ne").values) > 0


@slow
@pytest.mark.parametrize("planes", [1, 2])
def test_crossing_beams_with_their_backscatter_and_flow(planes):
    def run(device):
        beams = [
            beam(2e15, profile=PLATE, angle=angle, detuning=detuning, polarisation=polarisation)
            for angle, detuning, polarisation in [
                ((14, 0), 0, "x"),
                ((-14, 3), -3, "left"),
                ((2, 20), 2, "y"),
            ]
        ]
        physics = [pf.Absorption(), pf.CBET(saturation=0.01, trapping=True), pf.SBS(), pf.Hydro()]
        grid = pf.Grid((9.6, 8, 31.5), (12, 10, 7))
        medium = plasma(flow=(0.3, -0.2, 0.05))
        sim = pf.Simulation(grid, medium, beams, physics, planes_per_step=planes, device=device)
        sim.step(24)
        return sim

    sim = both(run)
    assert len(table_of(sim).pairs) == 3 and "laser3_y" in sim.state
    assert sum(wave.between for wave in table_of(sim).waves) == 2  # of one pair
    assert abs(sim.history["transfer_laser1_to_laser2"][-1]) > 1e-4


@slow
def test_a_table_of_waves_that_is_too_long_for_a_kernels_argument():
    def run(device):
        turns = 2 * np.pi * np.arange(12) / 12
        beams = [
            beam(
                2e14,
                angle=(30 * np.cos(turn), 30 * np.sin(turn)),
                detuning=turn,
                polarisation="left",
            )
            for turn in turns
        ]
        sim = pf.Simulation(line(12, 3), plasma(), beams, [pf.CBET()], device=device)
        sim.step(8)
        return sim

    assert len(both(run)._solver.kernels.kernel.packed()) > 4096


@slow
def test_edits_and_changes_reach_the_gpu():
    """The beam is smoothed by SSD, and its step is shortened when its intensity rises."""

    def run(device):
        laser = beam(1e12, profile=PLATE, ssd=pf.SSD("300 GHz"))
        grid = pf.Grid((9.6, 8, 96), (12, 10, 32), rim=3)
        sim = simulation(grid, [pf.SBS(seed=1e-8)], laser=laser, device=device)
        sim.step(6)
        sim.set({"beams[0].intensity": 1e16, "physics[0].seed": 1e-6})
        with sim.edit("ne") as ne:
            ne[:, :, 4] *= 1.01
        with sim.edit("ion_wave") as wave:
            wave[5] = 1e-4
        sim.step(14)
        return sim

    steps = np.diff(both(run).history["time"])
    assert steps[-1] < 0.9 * steps[0]


def test_a_gpu_that_is_too_small_is_refused_without_allocating():
    sim = simulation(pf.Grid((4000, 4000, 4000), (4096, 4096, 2048)), [pf.SBS()], device="cuda")
    with pytest.raises(pf.Error, match=r"needs about .*B of memory on the .* only .* is free"):
        sim.step(1)


@slow
def test_ranks_agree_bit_for_bit_and_checkpoints_move_between_devices(gpu, tmp_path):
    def run(name, *legs):
        for device, ranks, until in legs:
            deck = "\n".join([gpu, NO_PICTURE, DECK])
            run_script(deck, tmp_path, ranks, args=[device, name, str(until)])
        opened = pf.open_run(tmp_path / name)
        assert opened.history.sizes["time"] == 40
        return opened.field("srs", time=float(opened.history.time[-1])), opened.history

    straight, history = run("one", ("cuda", 1, 40))
    cut, other = run("cut", ("cuda", 3, 25), ("cuda", 1, 40))
    np.testing.assert_array_equal(cut, straight)
    assert other.equals(history)
    moved, _ = run("moved", ("cpu", 1, 12), ("cuda", 1, 24), ("cpu", 1, 40))
    assert 0 < departure(moved, straight) < 1e-4
