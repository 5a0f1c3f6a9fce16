"""Where a noisy reflectivity crosses a level, from runs that each have a seed of their own.

Near the crossing, a run's height (see heights.py) is a straight line in the parameter, plus a bend
of unknown size, plus normal scatter of unknown width. The bend makes distant runs count for little.
The crossing is that of the mean of R over seeds, which the bright seeds lift above the line.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from pyf3d.study.scan.heights import lift

CONFIDENCE = 0.95
BEND = 10.0  # e-folds of R, over which the slope may change by twice itself
SCATTERS = 24  # widths of the scatter that are weighed against each other
LEAST_SCATTER, MOST_SCATTER = 1e-3, 3.0  # e-folds
SKEW = 0.3  # the lift's own error, as a share of half the scatter's variance
NEAR = 4.0  # e-folds from the level, within which a run's bursts set the least scatter


class Runs(NamedTuple):
    """In order of place."""

    places: np.ndarray  # from 0 at the range's low end to 1 at its high end
    heights: np.ndarray  # about ln(R / level)
    errors: np.ndarray  # of the heights, from each run's own bursts
    level: float


class Bracket(NamedTuple):
    """Two neighbouring places, and the mean height at each."""

    left: float
    right: float
    left_height: float
    right_height: float
    direction: int  # 1 if R rises through the level, and -1 if it falls

    @property
    def gap(self) -> float:
        return self.direction * (self.right_height - self.left_height)

    @property
    def share(self) -> float:
        """Of the way from left to right, at which a line between them crosses."""
        return (
            min(max(-self.direction * self.left_height / self.gap, 0), 1) if self.gap > 0 else 0.5
        )


def by_place(runs: Runs) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct places, the height of the mean of R at each, and its number of runs."""
    places, which, counts = np.unique(runs.places, return_inverse=True, return_counts=True)
    return places, np.log(np.bincount(which, np.exp(runs.heights)) / counts), counts


def bracket_of(runs: Runs) -> Bracket:
    """The division of the places into a low side and a high one that the fewest runs go against."""
    places, heights, counts = by_place(runs)
    votes = counts * np.tanh(heights)
    right_less_left = votes.sum() - 2 * np.cumsum(votes)[:-1]
    split = int(np.argmax(abs(right_less_left) * (1 + 1e3 * _straddles(heights, right_less_left))))
    direction = 1 if right_less_left[split] > 0 else -1
    if not _straddles(heights, right_less_left).any():
        direction = 1 if heights[-1] > heights[0] else -1
        split = 0 if direction * heights[0] > 0 else len(places) - 2
    left, right = places[split : split + 2].tolist()
    return Bracket(left, right, float(heights[split]), float(heights[split + 1]), direction)


def _straddles(heights: np.ndarray, direction: np.ndarray) -> np.ndarray:
    return (heights[:-1] * direction <= 0) & (heights[1:] * direction > 0)


@dataclass(frozen=True)
class Fit:
    """A line through `centre` for each width of the scatter, with that width's probability."""

    centre: float
    scatters: np.ndarray
    weights: np.ndarray
    lines: np.ndarray  # the height of the mean of R at the centre, and the slope
    covariances: np.ndarray  # of those two

    @property
    def slope(self) -> float:
        return float(self.weights @ self.lines[:, 1])

    @property
    def scatter(self) -> float:
        """The median."""
        return float(self.scatters[np.searchsorted(np.cumsum(self.weights), 0.5)])

    def chance_above(self, places: np.ndarray) -> np.ndarray:
        """That the mean of R is above the level there."""
        terms = np.array([np.ones(len(places)), places - self.centre])
        variances = np.einsum("ip,sij,jp->sp", terms, self.covariances, terms)
        variances += (SKEW * self.scatters[:, None] ** 2 / 2) ** 2
        return self.weights @ ndtr(self.lines @ terms / np.sqrt(variances))

    def place_of(self, chance: float, direction: int) -> float:
        """The nearest to the centre at which the crossing has been passed with this chance."""
        reach = np.geomspace(1e-7, 2, 120)
        here = self.chance_above(np.array([self.centre]))[0]
        wanted = chance if direction > 0 else 1 - chance
        side = 1 if wanted > here else -1
        places = self.centre + side * direction * np.append(0, reach)
        excess = side * (self.chance_above(places) - wanted)
        if not (excess > 0).any():
            return side * direction * math.inf
        last = int(np.argmax(excess > 0))
        return float(np.interp(0, excess[last - 1 : last + 1], places[last - 1 : last + 1]))


def _fit_about(runs: Runs, centre: float, slope: float, scatter: float) -> Fit:
    """Generalised least squares. `slope` and `scatter`, from the last pass, say what is near."""
    offsets = runs.places - centre
    folds = abs(slope * offsets)
    length = min(BEND / abs(slope), 1.0)
    parabola = folds * abs(offsets) / length
    from_line = abs(runs.heights + lift(np.array(scatter), runs.level))
    farthest = np.maximum(folds, from_line - 3 * scatter)
    rest = farthest * np.maximum(farthest / BEND, abs(offsets)) ** 2

    nearness = 1 / (1 + (farthest / NEAR) ** 6)
    bursts = float(nearness @ runs.errors / nearness.sum())
    scatters = np.geomspace(min(max(bursts, LEAST_SCATTER), 1.0), MOST_SCATTER, SCATTERS)
    precisions = 1 / (scatters[:, None] ** 2 + rest**2)
    terms = np.array([np.ones(len(offsets)), offsets, parabola])
    normal = np.einsum("in,sn,jn->sij", terms, precisions, terms) + np.diag([1e-6, 1e-12, 1])
    covariances = np.linalg.inv(normal)
    best = np.einsum("sij,jn,sn->si", covariances, terms, precisions * runs.heights)
    misfit = (precisions * (runs.heights - best @ terms) ** 2).sum(axis=1) + best[:, 2] ** 2
    evidence = np.log(precisions).sum(axis=1) - np.linalg.slogdet(normal)[1] - misfit
    weights = np.exp((evidence - evidence.max()) / 2)
    lines = best[:, :2] + np.outer(lift(scatters, runs.level), [1, 0])
    return Fit(centre, scatters, weights / weights.sum(), lines, covariances[:, :2, :2])


def fit_of(runs: Runs, bracket: Bracket) -> Fit:
    """It starts from the bracket, and moves half-way to each pass's answer."""
    centre = bracket.left + bracket.share * (bracket.right - bracket.left)
    gentlest = max(float(np.ptp(runs.heights)), 1e-6) / 4
    slope, scatter = 4 * gentlest, 0.5
    for _ in range(8):
        fit = _fit_about(runs, centre, slope, scatter)
        slope = math.sqrt(slope * max(bracket.direction * fit.slope, gentlest))
        scatter = fit.scatter
        found = fit.place_of(0.5, bracket.direction)
        step = min(max((found - centre) / 2, -1 / slope), 1 / slope)
        centre = min(max(centre + step, 0.0), 1.0)
    return fit
