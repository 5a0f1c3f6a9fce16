"""A scan with `--find`: one search for each choice of the other axes, and the cases it wants."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from pyf3d.study.scan.cases import Chosen, Scan, numbers_of
from pyf3d.study.scan.results import Result, quoted
from pyf3d.study.scan.search import Finding, Range, Sample, find


@dataclass(frozen=True)
class Progress:
    """Of one search."""

    others: dict[str, str]  # a value from each of the other axes
    results: list[Result]
    finding: Finding  # from those that have measured the process
    is_waiting: bool  # for runs that have not


def range_of(scan: Scan) -> tuple[Range, str]:
    """With the unit in which its ends were given."""
    assert scan.search
    ends = numbers_of(scan.axes[scan.search.parameter])
    assert ends
    return Range(ends[0][0], ends[0][1], scan.search.whole), ends[1]


def _number(text: str) -> float:
    found = numbers_of([text])
    return found[0][0] if found else math.nan


def _text(value: float) -> str:
    """The shortest that gives this number."""
    if 1e-4 <= abs(value) < 1e6 or not value:
        return np.format_float_positional(value + 0.0, trim="-")
    return np.format_float_scientific(value, trim="-", exp_digits=1).replace("+", "")


def _others(point: dict[str, str], parameter: str) -> dict[str, str]:
    return {name: value for name, value in point.items() if name != parameter}


def progress_of(scan: Scan, results: Sequence[Result]) -> list[Progress]:
    search = scan.search
    assert search
    span, _ = range_of(scan)
    low = scan.axes[search.parameter][0]
    found = []
    for first in (point for point in scan.points() if point[search.parameter] == low):
        others = _others(first, search.parameter)
        own = [each for each in results if _others(each.case.point, search.parameter) == others]
        samples = [
            Sample(_number(each.case.point[search.parameter]), *mean)
            for each in own
            if (mean := quoted(each.means, search.process)) and math.isfinite(mean.value)
        ]
        finding = find(samples, span, scan.level, scan.tolerance)
        found.append(Progress(others, own, finding, len(samples) < len(own)))
    return found


def with_next_runs(scan: Scan, results: Sequence[Result], most: int) -> Scan:
    """Each search that has all its results, and under `most` runs, adds those that it wants."""
    search = scan.search
    assert search
    span, unit = range_of(scan)
    ends = dict(zip((span.low, span.high), scan.axes[search.parameter], strict=True))
    runs = list(search.runs)
    for each in (each for each in progress_of(scan, results) if not each.is_waiting):
        first_seed = 1 + max((result.case.seed for result in each.results), default=-1)
        wanted = each.finding.wanted[: max(0, most - len(each.results))]
        for seed, value in enumerate(wanted, first_seed):
            text = ends.get(value) or f"{_text(value)} {unit}".strip()
            runs.append(Chosen({name: each.others.get(name, text) for name in scan.axes}, seed))
    return replace(scan, search=replace(search, runs=runs))


def with_earlier_runs(scan: Scan, earlier: Scan | None) -> Scan:
    """Those of an earlier search that lie in this one's range, whatever it was looking for."""
    search = scan.search
    if not (search and earlier and earlier.search and set(earlier.axes) == set(scan.axes)):
        return scan
    span, unit = range_of(scan)
    if earlier.search.parameter != search.parameter or range_of(earlier)[1] != unit:
        return scan
    runs = [
        Chosen({name: run.point[name] for name in scan.axes}, run.seed)
        for run in earlier.search.runs
        if span.low <= _number(run.point[search.parameter]) <= span.high
        and all(v in scan.axes[n] for n, v in _others(run.point, search.parameter).items())
    ]
    return replace(scan, search=replace(search, runs=runs))
