"""The link-load model, against a walk of every message, the lower bound and published figures."""

import itertools
import math
import runpy
from collections import Counter

import numpy as np
import pytest
from support.ranks import ROOT

import pyf3d as pf
from pyf3d.placement import Hierarchy, Mapping, Pattern, Phase, Torus, all_to_all_bound, search


@pytest.mark.parametrize(
    ("nxloc", "nyloc", "np_", "nq", "sizes"),
    [
        (320, 96, 32, 32, [7680, 7680]),
        (640, 288, 32, 16, [46080, 92160]),
        (640, 192, 16, 16, [61440, 61440]),
        (160, 96, 64, 32, [1920, 3840]),
    ],
    ids=["Intrepid", "Dawn", "Cielo", "Sequoia"],
)
def test_the_published_message_table(nxloc, nyloc, np_, nq, sizes):
    phases = Pattern.published((np_, nq, 3), (nxloc * np_, nyloc * nq)).phases
    assert [phase.message_bytes for phase in phases] == sizes
    assert sum(phase.repeats for phase in phases) == 8


@pytest.mark.parametrize(("layout", "count"), [((1, 1, 4), 0), ((4, 1, 1), 2), ((2, 2, 1), 4)])
def test_our_round_trip_has_at_most_four_all_to_alls(layout, count):
    phases = Pattern.step(layout, (16, 16, 4), backward=0).phases
    assert sum(phase.repeats for phase in phases if phase.among in ("x", "slab")) == count


def pairs(among, layout):
    cells = [cell[::-1] for cell in itertools.product(*map(range, layout[::-1]))]
    for (a, here), (b, there) in itertools.permutations(enumerate(cells), 2):
        steps = np.subtract(there, here)
        if among[0] in "+-":
            steps["xyz".index(among[1])] -= int(f"{among[0]}1")
            wanted = not (steps[2] or (steps[:2] % layout[:2]).any())
        else:
            wanted = not any(
                steps[i] for i in range(3) if "xyz"[i] not in among.replace("slab", "xy")
            )
        if wanted:
            yield a, b


def walk_torus(machine, here, there, loads):
    for axis, side in enumerate(machine.shape):
        gap = there[axis] - here[axis]
        ways = [gap, gap - side, gap + side] if machine.wraps[axis] else [gap]
        shortest = [way for way in ways if abs(way) == min(map(abs, ways))]
        for way in shortest:
            for hop in range(0, way, 1 if way > 0 else -1):
                node = (*there[:axis], (here[axis] + hop) % side, *here[axis + 1 :])
                loads["XYZ"[axis], (int(way < 0), *node)] += 1 / len(shortest)


def walk_tree(machine, here, there, loads):
    for level, kind in enumerate(["node", "level 1 switch", "level 2 switch"]):
        if here[level:] != there[level:] and level == 2 and machine.dragonfly:
            loads["global", (there[2], here[2])] += 1
        elif here[level:] != there[level:]:
            loads[kind, (0, *here[level:])] += 1
            loads[kind, (1, *there[level:])] += 1


@pytest.mark.parametrize(
    ("machine", "walk"),
    [
        (Torus((4, 3, 2), 2), walk_torus),
        (Torus((5, 1, 6), wraps=(False, True, True)), walk_torus),
        (Torus((6, 4), 3, wraps=False, nodes=[23, 2, 9, 4, 17, 12, 0, 20, 7]), walk_torus),
        (Hierarchy((2, 3, 3), 2, uplinks=(1, 2)), walk_tree),
        (Hierarchy((3, 2, 4), 2, dragonfly=True, nodes=range(23, 3, -1)), walk_tree),
    ],
    ids=lambda given: getattr(given, "__name__", str(given)),
)
def test_loads_are_those_of_walking_every_message(machine, walk):
    layout = (3, 2, 4)
    mapping = Mapping(machine, np.random.default_rng(1).permutation(machine.capacity)[:24])
    nodes = [tuple(row[:-1]) for row in mapping.coordinates.tolist()]
    for among in ("x", "y", "z", "slab", "+x", "-x", "-y", "+z", "-z"):
        loads, messages = Counter(), list(pairs(among, layout))
        for a, b in messages:
            walk(machine, nodes[a], nodes[b], loads)
        found = mapping.predict(Pattern(layout, [Phase("test", among, 1e6, repeats=3)]))
        expected = {kind: np.zeros_like(each) for kind, each in found.loads.items()}
        for (kind, link), count in loads.items():
            expected[kind][link] = 3e6 * count
        for kind in expected:
            assert np.array_equal(found.loads[kind], expected[kind]), (among, kind)
        assert found.hops == pytest.approx(loads.total() / len(messages))
        assert found.time > max(e.max() / found.bandwidths[k] for k, e in expected.items())


def test_time_is_the_busiest_link_or_copy_plus_latency():
    pattern = Pattern((4, 1, 1), [Phase("test", "x", 1000, repeats=2)])
    speeds = {"bandwidth": 1e6, "latency": 1e-5, "node_bandwidth": 1e7}
    thin = Mapping(Hierarchy((2, 2), uplinks=[0.5], **speeds), range(4)).predict(pattern)
    assert thin.time == pytest.approx(2 * (4 * 1000 / 0.5e6 + 3e-5))
    assert (thin.busiest, thin.busiest_bytes) == ("up from level 1 switch (0)", 8000)
    inside = Mapping(Hierarchy((1,), 4, **speeds), range(4)).predict(pattern)
    assert inside.time == pytest.approx(2 * (3 * 1000 / 1e7 + 3e-5))
    assert (inside.hops, inside.busiest) == (0, None)


@pytest.mark.parametrize("wraps", [True, False, (True, False, True)])
@pytest.mark.parametrize("spacing", [(1, 1, 1), (2, 1, 1), (2, 2, 1), (4, 2, 2)])
def test_interleaved_groups_never_beat_the_published_bound(wraps, spacing):
    machine, groups = Torus((8, 4, 4), wraps=wraps, bandwidth=1e8, latency=0), math.prod(spacing)
    places = machine.box().mod((*spacing, 1))
    layout = (128 // groups, 1, groups)
    pattern = Pattern(layout, [Phase("test", "x", 1000)])
    mapping = Mapping(machine, places.map(pf.placement.Box(layout).div((1, 1, groups))))
    bound = all_to_all_bound((8, 4, 4), 1000, 1e8, groups=groups, wraps=wraps)
    assert bound == pytest.approx((4 if machine.wraps[0] else 8) * 1000 * 128 / (4e8 * groups))
    found = mapping.predict(pattern)
    assert found.time >= bound * (1 - 1e-12)
    if groups == 1:
        assert found.time == pytest.approx(bound)
        assert found.bound == pytest.approx(bound)


def test_no_mapping_beats_its_own_bound():
    random, applied = np.random.default_rng(5), 0
    for trial in range(90):
        shape, slots = random.integers(2, 7, 3), int(random.integers(1, 4))
        machine = Torus(shape, slots, wraps=list(random.random(3) < 0.7), latency=0)
        if trial % 3 == 0:
            machine = Hierarchy(shape, slots, dragonfly=bool(trial % 2), latency=0)
        layout = tuple(random.permutation([shape[0] * slots, *shape[1:]]))
        places = machine.box("".join(random.permutation(list("XYZT")))).tilt(1, 0, trial % 4)
        places = random.permutation(machine.capacity) if trial % 5 == 0 else places
        found = Mapping(machine, places).predict(Pattern.published(layout, (64, 64)))
        assert found.time >= found.bound * (1 - 1e-12)
        applied += found.bound > 0.5 * found.time
    assert applied > 30


def test_a_box_with_a_short_cut_round_the_ring_has_no_bound():
    pattern = Pattern((6, 1, 1), [Phase("test", "x", 1000)])
    found = Mapping(Torus((8,), latency=0, bandwidth=1e6), range(6)).predict(pattern)
    assert found.bound == 0
    assert found.time < all_to_all_bound((6,), 1000, 1e6)


@pytest.mark.slow
def test_the_benchmark_states_what_the_model_says_of_the_published_runs():
    script = runpy.run_path(ROOT / "benchmarks" / "published_placements.py")
    rows = [" ".join(line.split()) for line in script["__doc__"].splitlines()]
    for (name, measured, one), (*_, other) in zip(
        script["midplane"]((16, 8)), script["midplane"]((8, 16)), strict=True
    ):
        assert f"{name} {measured} {one:.1f} {other:.1f}" in rows
    for name, measured, model in script["large"]():
        assert f"{name} {measured} {model:.1f}" in rows
    _, planes, default = zip(*script["growing"](), strict=True)
    for name, rates in (("ZYXT", planes), ("XYZT", default)):
        assert f"{name} {' '.join(f'{rate:.1f}' for rate in rates)}" in rows


def test_the_search_finds_the_best_of_all_mappings_of_a_small_machine():
    machine = Hierarchy((2, 3), uplinks=[0.5], nodes=[0, 2, 4, 1, 3, 5])
    pattern = Pattern((1, 2, 3), [Phase("test", "slab", 1e6)])
    best = search(pattern, machine, tries=20).predict(pattern)
    assert (best.hops, best.time) == (2, pytest.approx(1e6 / machine.bandwidth + machine.latency))


def test_the_search_beats_the_array_orders_and_repeats():
    machine, pattern = Torus((8, 8, 8), 4), Pattern.published((16, 8, 16), (4096, 4096))
    best = search(pattern, machine, tries=40)
    orders = [Mapping(machine, order).predict(pattern).time for order in ("XYZT", "TXYZ", "ZYXT")]
    assert best.predict(pattern).time < min(orders)
    assert sorted(best) == list(range(2048))
    assert list(search(pattern, machine, tries=6)) == list(search(pattern, machine, tries=6))


def test_spares_are_the_stragglers_even_round_a_ring():
    cluster = [(x, y) for x in (14, 15, 0, 1) for y in (3, 4, 5) if (x, y) != (14, 3)]
    machine = Torus((16, 16), 2, nodes=[(7, 9), (5, 12), *cluster, (8, 0)])
    pattern = Pattern.step((2, 11, 1), (512, 528, 8))
    assert search(pattern, machine, spares=True, tries=12).idle == [0, 1, 13]
    spread = search(pattern, machine, tries=4)
    assert np.bincount(spread.places // 2).tolist() == [2] * 8 + [1] * 6


def test_slabs_stay_under_one_switch_in_an_allocation_with_holes():
    nodes = [switch * 8 + n for switch, count in enumerate([3, 5, 6, 1, 4]) for n in range(count)]
    machine = Hierarchy((8, 5), 2, uplinks=[1], nodes=nodes)
    best = search(Pattern.step((2, 4, 3), (512, 512, 24)), machine, spares=True, tries=12)
    switches = best.coordinates[:, 1].reshape(3, 8)
    assert sorted(map(tuple, switches)) == [(1,) * 8, (2,) * 8, (4,) * 8]


def test_a_job_that_does_not_suit_the_allocation_is_refused():
    pattern = Pattern.step((1, 2, 3), (8, 8, 8))
    with pytest.raises(pf.Error, match="It takes 3 nodes, or 3 ranks on each"):
        search(pattern, Torus((2,), 2))
    with pytest.raises(pf.Error, match="spares"):
        search(pattern, Torus((8,), 2))
