"""A scan's results as curves along one of its axes, and their plot."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from pyf3d.analysis.laser_run import Process
from pyf3d.analysis.present.figures import Figure, literal, new_figure, spelt
from pyf3d.study.scan.cases import REFINEMENTS, Scan, numbers_of
from pyf3d.study.scan.results import Mean, Row, quoted, unit_of


class Threshold(NamedTuple):
    """Where one curve crosses the level. What is not known is NaN."""

    process: Process
    curve: str
    threshold: float
    least: float
    most: float
    confidence: float  # that it lies between those
    runs: int
    state: str
    text: str


@dataclass(frozen=True)
class Curves:
    """The rows along one axis, for each choice of the others."""

    name: str
    unit: str
    places: dict[str, float]  # of each of the axis's values
    numeric: bool
    rows: dict[str, list[Row]]  # by label, in order of place
    are_sampled: bool  # by a search, whose runs scatter about their curve

    def along(self, rows: list[Row]) -> list[float]:
        return [self.places[row.point.get(self.name, "deck")] for row in rows]


def curves_of(scan: Scan, rows: list[Row]) -> Curves:
    """Along the first axis that has several numbers, or else the first that has several values."""
    varied = [name for name, values in scan.axes.items() if len(values) > 1] or list(scan.axes)
    name = next((n for n in varied if numbers_of(scan.axes[n])), next(iter(varied), ""))
    values = scan.axes.get(name, ["deck"])
    if scan.search:
        name = scan.search.parameter
        values = list(dict.fromkeys([*scan.axes[name], *(row.point[name] for row in rows)]))
    numbers = numbers_of(values)
    unit = (numbers[1] or unit_of(name, rows)) if numbers else ""
    places = dict(zip(values, numbers[0] if numbers else range(len(values)), strict=True))
    curves: dict[str, list[Row]] = {}
    for row in sorted(rows, key=lambda row: places[row.point.get(name, "deck")]):
        words = [f"{other}={row.point[other]}" for other in varied if other != name]
        words += [REFINEMENTS[row.refinement]] if row.refinement else []
        curves.setdefault(", ".join(words), []).append(row)
    return Curves(name, unit, places, bool(numbers), curves, bool(scan.search))


def means_along(curves: Curves, rows: list[Row], process: str) -> tuple[list[float], list[Mean]]:
    known = [(row, mean) for row in rows if (mean := quoted(row.means, process))]
    return curves.along([row for row, _ in known]), [mean for _, mean in known]


def _literal(text: str) -> str:
    """Text from the command line may be long, or hold what no font has."""
    return literal(re.sub(r"[^\x20-\U0000d7ff]", "?", text)[:80])


def reduction_of(rows: Sequence[Row]) -> str:
    """Such as "2D", if the rows all have that reduced dimension."""
    kinds = {row.reduced for row in rows if row.finished}
    return kinds.pop() if len(kinds) == 1 else ""


def _draw_process(
    axes: Any, curves: Curves, process: Process, level: float, thresholds: Sequence[Threshold]
) -> None:
    lowest = level
    inside = True
    for number, (label, rows) in enumerate(curves.rows.items()):
        places, means = means_along(curves, rows, process.name)
        if not means:
            continue
        inside &= all(f"{process.name}_aperture" in row.means for row in rows if row.finished)
        if not curves.numeric:  # side by side, so that none hides another
            places = [place + 0.5 * ((number + 0.5) / len(curves.rows) - 0.5) for place in places]
        values, errors = zip(*means, strict=True)
        style = "o-" if curves.numeric and not curves.are_sampled else "o"
        name = _literal(label) or "simulated"
        name += f" ({reduced})" if (reduced := reduction_of(rows)) else ""
        bars = axes.errorbar(places, values, errors, fmt=style, capsize=3, markersize=4, label=name)
        for each in thresholds:
            is_own = (each.process, each.curve) == (process, label)
            if is_own and curves.are_sampled and each.least <= each.most:
                axes.axvspan(each.least, each.most, color=bars[0].get_color(), alpha=0.15, lw=0)
                axes.axvline(each.threshold, color=bars[0].get_color(), linewidth=1)
        known = [row for row in rows if row.estimate.get(process.name) and not curves.are_sampled]
        if steady := [row.estimate[process.name] for row in known]:
            style = "x:" if curves.numeric else "x"
            axes.plot(curves.along(known), steady, style, color=bars[0].get_color(), linewidth=1)
        lowest = min([lowest, *(value for value in (*values, *steady) if value > 0)])
    if curves.are_sampled:
        if any(each.process == process and each.least <= each.most for each in thresholds):
            axes.plot([], [], color="grey", alpha=0.3, linewidth=8, label="threshold's 95% range")
    elif any(row.estimate.get(process.name) for rows in curves.rows.values() for row in rows):
        axes.plot([], [], "x:", color="grey", linewidth=1, label="steady 1D estimate")
    axes.axhline(level, color="grey", linewidth=0.8)
    unit = f" ({spelt(curves.unit)})" if curves.unit else ""
    axes.set(yscale="log", ylim=(max(lowest / 3, 1e-20), 1.5), xlabel=_literal(curves.name + unit))
    where = " into the lens" if inside else ""
    axes.set_ylabel(f"{_literal(process.title)} reflectivity{where} (share of laser)")
    if not curves.numeric:
        axes.set_xticks(list(curves.places.values()), list(map(_literal, curves.places)))
        axes.set_xlim(-0.5, len(curves.places) - 0.5)
    elif 0 < 30 * min(curves.places.values()) < max(curves.places.values()):
        axes.set_xscale("log")
    axes.grid(alpha=0.3)
    if len(curves.rows) <= 12:
        axes.legend(fontsize="small")


def curves_figure(
    curves: Curves, processes: Sequence[Process], level: float, thresholds: Sequence[Threshold]
) -> Figure:
    figure = new_figure(4.4, 5.6 * len(processes))
    for number, process in enumerate(processes, 1):
        axes = figure.add_subplot(1, len(processes), number)
        _draw_process(axes, curves, process, level, thresholds)
    return figure
