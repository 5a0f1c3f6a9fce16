"""The search for a threshold, on reflectivities whose threshold is known. No simulation runs."""

import math
from pathlib import Path

import numpy as np
import pytest
from scipy.interpolate import PchipInterpolator
from scipy.optimize import brentq

from pyf3d.study.scan.heights import height, lift
from pyf3d.study.scan.results import Mean, combined, threshold
from pyf3d.study.scan.search import Range, Sample, find

LEVEL = 0.01


def search(draw, span, tolerance, random=None, most=100):
    """`draw(value, random)` gives one run's reflectivity and its error."""
    samples = []
    while (found := find(samples, span, LEVEL, tolerance)).wanted and len(samples) < most:
        assert all(span.low <= value <= span.high for value in found.wanted)
        samples += [Sample(value, *draw(value, random)) for value in found.wanted]
    return found, samples


def exactly(curve):
    return lambda value, _: (curve(value), 0.0)


def saturated(linear):
    depleted = 0.02 * np.log1p(linear / 0.02)
    return depleted / (1 + depleted)


def speckled(scatter, drive, span):
    """A model of the noise: the hottest speckle's gain has Gumbel's law, and a burst saturates."""

    def reflectivity(value, luck):
        gain = drive(value) * (10 + scatter * (luck - np.euler_gamma) / 1.283)
        return saturated(LEVEL * np.exp(gain - 10)) + 1e-8

    def draw(value, random):
        found = reflectivity(value, random.gumbel())
        return found, found * 0.4 * scatter * random.lognormal(0, 0.3)

    lucks = -np.log(-np.log((np.arange(20_000) + 0.5) / 20_000))
    truth = brentq(lambda value: reflectivity(value, lucks).mean() - LEVEL, span.low, span.high)
    return draw, span, truth


def stored(name):
    """Real runs of an OMEGA-like beam. A draw is one seed's curve, between its intensities."""
    rows = np.loadtxt(Path(__file__).with_name(name), delimiter=",")
    places = np.log(np.unique(rows[:, 1]))
    logarithms = np.log(rows[:, 2:]).reshape(-1, len(places), 2)
    curves = PchipInterpolator(places, logarithms, axis=1)
    span = Range(rows[:, 1].min(), rows[:, 1].max())

    def draw(value, random):
        return np.exp(random.choice(curves(math.log(value))))

    truth = brentq(lambda u: np.exp(curves(u)[:, 0]).mean() - LEVEL, places[0], places[-1])
    return draw, span, math.exp(truth)


PROBLEMS = {
    "intensity": lambda: (*speckled(0.4, lambda value: value / 2e15, Range(1e15, 5e15)), 0.05),
    "few speckles": lambda: (*speckled(1.2, lambda value: value / 2e15, Range(5e14, 5e15)), 0.1),
    "bandwidth": lambda: (*speckled(0.5, lambda value: 1 / (0.3 + value), Range(0, 4)), 0.1),
    "near an end": lambda: (*speckled(0.4, lambda value: value / 2e15, Range(1e15, 2.1e15)), 0.05),
    "runs in 2D": lambda: (*stored("omega_2d_runs.csv"), 0.1),
    "runs in 3D": lambda: (*stored("omega_narrow_runs.csv"), 0.05),
}


def trials(problem, count):
    """The shares of the searches whose range holds the truth, and that are within the tolerance."""
    draw, span, truth, tolerance = PROBLEMS[problem]()
    random = np.random.default_rng(0)
    found, samples = zip(
        *(search(draw, span, tolerance, random) for _ in range(count)), strict=True
    )
    found = [each for each in found if each.state == "found"]
    assert len(found) >= 0.9 * count  # the rest say that 100 runs were too few
    for each in found:
        half = max(each.most - each.threshold, each.threshold - each.least)
        assert half <= span.allowed(each.threshold, tolerance)
    covered = np.mean([each.least < truth < each.most for each in found])
    near = np.mean([abs(each.threshold / truth - 1) < tolerance for each in found])
    print(f"{problem}: {len(found)} found, {covered:.1%} covered, {near:.1%} within the tolerance")
    return covered, near, np.median(list(map(len, samples)))


def test_the_stated_range_holds_the_truth():
    covered, near, runs = trials("intensity", 50)
    assert covered >= 0.86 and near >= 0.86  # 95%, less three errors of so few trials
    assert runs <= 10  # half of a grid's 7 points and 3 seeds


@pytest.mark.thorough
@pytest.mark.parametrize("problem", PROBLEMS)
def test_the_stated_range_holds_the_truth_19_times_in_20(problem):
    covered, near, runs = trials(problem, 400)
    print(f"in a median of {runs:g} runs")
    assert near >= 0.917  # three errors below 95%
    assert 0.917 <= covered < 0.995  # a range that is never wrong is too wide


def test_any_smooth_curve_is_found_to_its_tolerance():
    random = np.random.default_rng(1)
    for _ in range(40):
        low = random.choice([-1.0, 0.0, 0.2]) * (unit := 10 ** random.uniform(-8, 16))
        span = Range(low, low + unit * random.uniform(1, 6))
        truth = span.low + random.uniform(0.05, 0.95) * (span.high - span.low)
        slope = random.choice([-1, 1]) * 10 ** random.uniform(0, 2) / (span.high - span.low)
        tolerance = 10 ** random.uniform(-3, -1)

        def curve(value, slope=slope, truth=truth):
            return saturated(0.02 * math.expm1(1 / 1.98) * math.exp(slope * (value - truth)))

        found, samples = search(exactly(curve), span, tolerance)
        assert (found.state, found.direction) == ("found", np.sign(slope))
        assert found.least <= truth <= found.most
        assert abs(found.threshold - truth) <= span.allowed(truth, tolerance)
        assert find(samples[::-1], span, LEVEL, tolerance) == found
        assert len(samples) <= 16


@pytest.mark.parametrize("level", [1e-12, 1e-4, LEVEL, 0.5])
def test_heights_are_e_folds_near_the_level_and_bright_seeds_lift_the_mean(level):
    folds = np.array([-0.01, 0, 0.01])
    np.testing.assert_allclose(height(level * np.exp(folds), level), folds, rtol=0.01, atol=1e-12)
    reflectivities = np.append(0, np.geomspace(1e-6 * level, 1.5, 2000))
    heights = height(reflectivities, level)
    assert (np.diff(heights) > 0).all()
    for scatter in (0.2, 0.6):
        lucks = np.random.default_rng(0).gumbel(size=100_000)
        draws = scatter * (lucks - lucks.mean()) / lucks.std() - lift(scatter, level)
        assert np.interp(draws, heights, reflectivities).mean() == pytest.approx(level, rel=0.01)


def test_a_gain_in_proportion_to_the_intensity_is_met_in_the_second_round():
    def tang(intensity):
        return brentq(lambda r: math.log(r * (1 - r) / 1e-9) / (1 - r) - 10 * intensity, 1e-9, 0.9)

    truth = brentq(lambda intensity: tang(intensity) - LEVEL, 1, 2)
    _, samples = search(exactly(tang), Range(0.6, 3.5), 0.05)
    assert samples[2].value < truth < samples[3].value < 1.25 * samples[2].value


@pytest.mark.parametrize(
    ("curve", "span", "truth"),
    [
        (lambda x: 0.2 * (x > 1.7e15), Range(8e14, 4e15), 1.7e15),  # from nothing at all
        (lambda x: 0.02 * math.exp(-((x - 5) ** 2)), Range(1, 20), 5 - math.sqrt(math.log(2))),
        (lambda x: 0.008 + 0.004 * x**2, Range(0, 1), math.sqrt(0.5)),
        (lambda x: LEVEL * math.exp(-3 * x), Range(-2, 1), 0),
    ],
)
def test_a_jump_a_hump_a_gentle_curve_and_a_threshold_at_zero(curve, span, truth):
    found, samples = search(exactly(curve), span, 0.03)
    assert found.state == "found" and found.least <= truth <= found.most
    assert len(samples) <= 16


def test_whole_numbers_stay_whole():
    for slope in (0.3, 5):
        curve = exactly(lambda x, slope=slope: saturated(0.013 * math.exp(slope * (x - 20.4))))
        found, samples = search(curve, Range(8, 64, whole=True), 0.01)
        assert all(sample.value == int(sample.value) for sample in samples)
        assert found.state == "found" and abs(found.threshold - 20.4) < 1


@pytest.mark.parametrize(
    ("curve", "side"),
    [(lambda x: 1e-4 * x, "below"), (lambda x: 0.3 / x, "above"), (lambda x: 0.0, "below")],
)
def test_a_range_with_no_crossing(curve, side):
    found, samples = search(exactly(curve), Range(1, 4), 0.05)
    assert (found.state, math.isnan(found.threshold), len(samples)) == (side, True, 5)


def test_noise_alone_gives_no_threshold():
    random = np.random.default_rng(2)

    def draw(_, random):
        return LEVEL * random.lognormal(-0.125, 0.5), 0.002

    states = [search(draw, Range(1, 4), 0.05, random, most=30)[0].state for _ in range(10)]
    assert "found" not in states


@pytest.mark.thorough
@pytest.mark.parametrize("problem", ["intensity", "runs in 3D"])
def test_no_grid_of_under_twice_the_runs_knows_the_threshold_as_well(problem):
    """A grid is laid without knowing the threshold. As the search's, its range of two errors must
    be within the tolerance and hold the truth."""
    draw, span, truth, tolerance = PROBLEMS[problem]()
    runs = trials(problem, 50)[2]
    random = np.random.default_rng(0)

    def knows(points, seeds):
        shifted = (np.arange(points) + random.uniform(-0.5, 0.5)) / (points - 1)
        places = [span.value(place) for place in np.clip(shifted, 0, 1)]
        means = [combined([Mean(*draw(place, random)) for _ in range(seeds)]) for place in places]
        best, least, most = threshold(places, means, LEVEL)
        return abs(best - truth) < most - least < tolerance * best

    grids = [(int(2 * runs - 1) // seeds, seeds) for seeds in (1, 2, 3, 4)]
    shares = {grid: np.mean([knows(*grid) for _ in range(200)]) for grid in grids}
    print(f"The search takes {runs:g} runs. Grids of points and seeds: {shares}")
    assert max(shares.values()) < 0.917
