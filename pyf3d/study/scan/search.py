"""The search for a threshold: what the runs so far show, and where the next ones should be.

It is a function of the runs alone, so a search that is interrupted goes on as it would have.
tests/study/test_search.py measures how often its range holds the truth, and in how many runs.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pyf3d.study.scan.heights import height
from pyf3d.study.scan.line_fit import CONFIDENCE, Bracket, Fit, Runs, bracket_of, by_place, fit_of

WIDE_GAP = 3.0  # e-folds between neighbouring runs, over which a line is only a guess
CLOSE = 2.0  # e-folds from the level, within which a run is worth fitting to
BENT = 3  # a factor between two slopes of the curve, past which no line is even a guess
STRADDLE = 0.05  # of a bracket's width: how far to each side of that guess the next runs go
# The fewest runs, by their scatter in e-folds. Fewer may agree by chance, or miss the rare bright
# seeds on which the mean of R then hangs.
FEWEST_RUNS = {0.2: 8, 0.55: 10, 1.0: 30}
REPEATS = 3  # seeds that must agree, at an end of the range or on each side of a jump
CLEAN_JUMP = 6  # times the most that those seeds may differ
LARGEST_ROUND = 16
# The search stops once its range is narrow, which favours lucky runs. So each look is stricter.
_TAIL = 0.7 * (1 - CONFIDENCE) / 2


class Sample(NamedTuple):
    """Of one run."""

    value: float  # of the parameter
    reflectivity: float
    error: float


@dataclass(frozen=True)
class Range:
    """Of the parameter. Its places run from 0 to 1: in the logarithm, if it is positive."""

    low: float
    high: float
    whole: bool = False  # if the deck takes only whole numbers

    def place(self, value: float) -> float:
        if self.low > 0:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)

    def value(self, place: float) -> float:
        if self.low > 0:
            return float(self.low * (self.high / self.low) ** place)
        return self.low + place * (self.high - self.low)

    def allowed(self, value: float, tolerance: float) -> float:
        """The error that a threshold may have. One near zero has no scale but the range's."""
        least = (self.high - self.low) / 10 if self.low <= 0 <= self.high else 0
        return max(tolerance * max(abs(value), least), float(self.whole))

    def rounded(self, place: float, precision: float) -> float:
        """The value there, with the few digits that put it within `precision` of that place."""
        if not 0 < place < 1:
            return self.low if place <= 0 else self.high
        value = self.value(place)
        step = max(self.value(place + precision) - value, 1e-12 * abs(value), 1e-300)
        digits = -math.floor(math.log10(step))
        return min(max(round(value, min(digits, 0) if self.whole else digits), self.low), self.high)


@dataclass(frozen=True)
class Finding:
    state: str  # "found", "below" or "above" throughout the range, or "searching"
    threshold: float = math.nan
    least: float = math.nan  # with CONFIDENCE; NaN if the runs give no bound
    most: float = math.nan
    direction: int = 0  # 1 if the reflectivity rises through the level, and -1 if it falls
    wanted: list[float] = field(default_factory=list)  # the parameter's values in the next runs


def _runs(samples: Sequence[Sample], span: Range, level: float) -> Runs:
    values, reflectivities, errors = np.array(sorted(samples)).T
    places = np.array([span.place(value) for value in values])
    heights = height(reflectivities, level)
    errors = heights - height(reflectivities - np.nan_to_num(errors) / 100, level)
    return Runs(places, heights, 100 * errors, level)


def _without_crossing(runs: Runs, span: Range) -> Finding | None:
    """Every place is on one side. Look in the middle, and repeat the place nearest to the level.

    None if that place is too near to tell.
    """
    places, heights, counts = by_place(runs)
    nearest = int(np.argmin(abs(heights)))
    wanted = [span.rounded(0.5, 0.02)] if len(runs.places) == 2 else []
    wanted += [span.rounded(places[nearest], 1e-9)] * max(0, REPEATS - int(counts[nearest]))
    if wanted:
        return Finding("searching", wanted=wanted)
    there = runs.heights[runs.places == places[nearest]]
    scatter = max(there.std(ddof=1), runs.errors[runs.places == places[nearest]].mean())
    if abs(heights[nearest]) > 4.3 * scatter / math.sqrt(len(there)):  # Student's, for three
        return Finding("above" if heights[nearest] > 0 else "below")
    return None


def _is_bent(runs: Runs, bracket: Bracket) -> bool:
    """Whether the curve is much flatter to one side of the bracket than across it."""
    heights = by_place(runs)[1]
    slope = bracket.gap / (bracket.right - bracket.left)
    sides = (
        (bracket.left_height - heights[0], bracket.left),
        (heights[-1] - bracket.right_height, 1 - bracket.right),
    )
    return any(bracket.direction * rise + 0.5 < slope * length / BENT for rise, length in sides)


def _narrowing(runs: Runs, bracket: Bracket, span: Range, tolerance: float) -> Finding | None:
    """Close in on a steep crossing. One that stays steep within the tolerance is a jump.

    None if the seeds differ too much to call it one.
    """
    width = bracket.right - bracket.left
    least, most = (span.rounded(place, 1e-9) for place in (bracket.left, bracket.right))
    middle = (least + most) / 2
    if most - least > span.allowed(middle, tolerance):
        shares = (1 / 3, 2 / 3)
        if not _is_bent(runs, bracket):
            share = min(max(bracket.share, 2 * STRADDLE), 1 - 2 * STRADDLE)
            shares = (share - STRADDLE, share + STRADDLE)
        wanted = [span.rounded(bracket.left + width * each, width / 50) for each in shares]
        if inside := [value for value in wanted if least < value < most]:
            return Finding("searching", direction=bracket.direction, wanted=inside)
    sides = [runs.heights[runs.places == place] for place in (bracket.left, bracket.right)]
    if bracket.gap <= WIDE_GAP or max(map(np.ptp, sides)) > bracket.gap / CLEAN_JUMP:
        return None
    wanted = [end for end, side in zip((least, most), sides, strict=True) if len(side) < REPEATS]
    state = "searching" if wanted else "found"
    return Finding(state, middle, least, most, bracket.direction, wanted)


def _from_fit(fit: Fit, runs: Runs, direction: int, span: Range, tolerance: float) -> Finding:
    first, place, last = (fit.place_of(chance, direction) for chance in (_TAIL, 0.5, 1 - _TAIL))
    count = len(runs.places)
    if count >= min(FEWEST_RUNS.values()) and (first > 1 or last < 0):
        return Finding("below" if (first > 1) == (direction > 0) else "above")
    least, best, most = (span.value(p) if abs(p) < 4 else math.nan for p in (first, place, last))
    excess = max(best - least, most - best) / span.allowed(best, tolerance)
    is_bounded = not math.isnan(least + best + most)
    fewest = np.interp(fit.scatter, list(FEWEST_RUNS), list(FEWEST_RUNS.values()))
    if is_bounded and excess <= 1 and count >= fewest:
        return Finding("found", best, least, most, direction)

    # Half of the runs that seem to be needed, since the scatter is itself uncertain.
    needed = (count - 4) * (excess**2 - 1) if is_bounded else 0
    pairs = int(max(1, min(needed / 4, count / 4, LARGEST_ROUND / 2)))
    # To each side, by enough to show the slope through the scatter.
    slope = max(direction * fit.slope, float(np.ptp(runs.heights)) / 4, 1e-6)
    offset = min(max(math.sqrt(fit.scatter), 1.5 * fit.scatter) / slope, 0.25)
    centre = min(max(place, 0.0), 1.0) if math.isfinite(place) else fit.centre
    sides = [side * share for share in (1, 0.3) for side in (-1, 1)]
    offsets = [offset * sides[(count + number) % 4] for number in range(2 * pairs)]
    wanted = [span.rounded(centre + each, offset / 3) for each in offsets]
    return Finding("searching", best, least, most, direction, wanted)


def find(samples: Sequence[Sample], span: Range, level: float, tolerance: float) -> Finding:
    """Where the mean reflectivity over seeds crosses `level`, to the relative `tolerance`."""
    tried = {sample.value for sample in samples}
    if ends := [end for end in (span.low, span.high) if end not in tried]:
        return Finding("searching", wanted=ends)
    runs = _runs(samples, span, level)
    heights = by_place(runs)[1]
    is_one_sided = (heights > 0).all() or (heights <= 0).all()
    if is_one_sided and (finding := _without_crossing(runs, span)):
        return finding
    bracket = bracket_of(runs)
    is_far = abs(heights).min() > CLOSE or _is_bent(runs, bracket)
    is_coarse = not is_one_sided and (len(samples) == 2 or (bracket.gap > WIDE_GAP and is_far))
    if is_coarse and (finding := _narrowing(runs, bracket, span, tolerance)):
        return finding
    return _from_fit(fit_of(runs, bracket), runs, bracket.direction, span, tolerance)
