"""Slab boundaries that follow cost: the best cut, when it is worth moving to, and its bits."""

import itertools

import numpy as np
import pytest
from support.ranks import run_script

from pyf3d.lpi.plan.balance import balanced_starts, better_shares


def dearest(costs, starts):
    return np.add.reduceat(costs, starts).max()


def test_no_other_cut_has_a_cheaper_dearest_slab():
    random = np.random.default_rng(0)
    for _ in range(200):
        costs = random.lognormal(0, 1.5, random.integers(1, 10))
        count = int(random.integers(1, len(costs) + 1))
        starts = balanced_starts(costs, count)
        assert (len(starts), starts[0]) == (count, 0)
        assert np.diff([*starts, len(costs)]).min() >= 1
        cuts = itertools.combinations(range(1, len(costs)), count - 1)
        assert dearest(costs, starts) <= 1.002 * min(dearest(costs, [0, *cut]) for cut in cuts)


def test_slabs_move_for_uneven_light_unless_the_plasma_would_lose_more():
    light, even = np.where(np.arange(96) < 32, 4.0, 1.0), [0, 24, 48, 72]
    starts = balanced_starts(np.array(better_shares(light, 0 * light, even)), 4)
    assert dearest(light, starts) == light.sum() / 4
    assert better_shares(light, 0 * light, starts) is None
    assert better_shares(light, np.full(96, 20.0), even) is None
    assert better_shares(light, np.full(96, 20.0), starts) is not None


@pytest.mark.parametrize("layout", [(1, 1, 2), pytest.param((1, 2, 2), marks=pytest.mark.thorough)])
@pytest.mark.slow
def test_moving_the_slabs_changes_no_bit_with_flow_and_conduction_on(tmp_path, layout):
    source = f"""
        import itertools
        import numpy as np
        import pyf3d as pf
        from pyf3d.driver.job import balancing
        from pyf3d.lpi.plan import balance

        def density(x, y, z):  # SRS is cut off beyond a third of the box
            return np.interp(z, [10, 14], [0.1, 0.45]) + 2e-3 * np.cos(x / 3) * np.cos(y / 4)

        def outcome():
            light = [pf.Absorption(), pf.SBS(), pf.SRS(wavelength=0.553)]
            sim = pf.Simulation(
                pf.Grid((12, 9, 36), (16, 12, 24)),
                pf.Plasma(density, 2, 1, "CH", flow=(0.1, -0.2, 0.05)),
                [pf.Beam(0.351, 2e15, profile=pf.PhasePlate(8))],
                [*light, pf.Hydro(), pf.HeatConduction()],
                planes_per_step=2,
                ranks={layout},
            )
            depths = set()
            sim.add(pf.Callback(lambda sim: depths.add(len(sim.state["Te"])), pf.Steps(17)))
            sim.step(60)
            names = ["laser", "sbs", "srs", "ion_wave", "langmuir_wave", "ne", "Te", "ux", "uz"]
            return depths, list(map(sim.gather, names)), sim

        balance.ENOUGH = np.inf
        still, expected, first = outcome()
        # Costs are measured as ever, but the answer is made up, so that the test is not timed.
        slope = np.geomspace(1, 50, 12)
        answers = itertools.cycle([slope.tolist(), slope[::-1].tolist()])
        balance.better_shares = lambda *costs: next(answers)
        costs = balance.better_costs  # only where the callback ends a chunk, however busy the host
        balance.better_costs = lambda w, *more: None if w.laser.turns % 17 else costs(w, *more)
        balance.ENOUGH = balancing.FIRST = balancing.PAYBACK = 0
        moved, found, second = outcome()
        assert len(still) == 1 and moved - still
        assert first.history.equals(second.history)
        if first.rank == 0:
            for one, other in zip(found, expected):
                assert one.any() and np.array_equal(one, other), one.name
    """
    run_script(source, tmp_path, int(np.prod(layout)), timeout=170)
