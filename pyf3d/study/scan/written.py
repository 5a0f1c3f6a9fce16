"""What a scan writes and prints at its end: its tables, and its plot."""

import math
from collections.abc import Sequence
from typing import Any

from pyf3d.analysis.present.tables import write_csv
from pyf3d.io import durable
from pyf3d.study.scan.cases import numbers_of
from pyf3d.study.scan.curves import curves_figure
from pyf3d.study.scan.results import SHARES, Mean, Result, Row
from pyf3d.study.scan.tabulation import Tabulation

_NONE = Mean(math.nan, math.nan)


def _aligned(table: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]


def _point_cells(point: dict[str, str]) -> list[Any]:
    """Bare numbers as numbers, so that a negative one is not escaped as text."""
    found = [(text, numbers_of([text])) for text in point.values()]
    return [n[0][0] if n and not n[1] and text[0] in "+-" else text for text, n in found]


def _write_tables(found: Tabulation) -> None:
    scan, directory = found.scan, found.directory
    names = [process.name for process in found.listed]
    quantities = [name + suffix for name in names for suffix in ("", "_aperture")] + list(SHARES)
    measured = [name + suffix for name in quantities for suffix in ("", "_error")]

    def cells(means: dict[str, Mean]) -> list[float]:
        return [number for name in quantities for number in means.get(name, _NONE)]

    def of_point(row: Row) -> list[Any]:
        which = [*_point_cells(row.point), row.refinement, len(row.finished)]
        return [*which, *cells(row.means), *map(row.estimate.get, names), row.reduced]

    def of_case(result: Result) -> list[Any]:
        case = result.case
        which = [*_point_cells(case.point), case.refinement, case.seed, result.state]
        remark = result.remark or " ".join(dict.fromkeys(result.warnings))
        return [*which, *cells(result.means), case.folder.relative_to(directory), remark]

    steady = [f"{name}_steady" for name in names]
    header = [*scan.axes, "refinement", "seeds_finished", *measured, *steady, "reduced_to"]
    write_csv(directory / "table.csv", header, map(of_point, found.rows))
    header = [*scan.axes, "refinement", "case_seed", "state", *measured, "folder", "remark"]
    write_csv(directory / "cases.csv", header, map(of_case, found.results))


def _write_thresholds(found: Tabulation) -> None:
    header = ["process", "curve", "level", "parameter", "threshold", "least", "most"]
    header += ["confidence", "runs", "state", "unit"]
    curves = found.curves
    table = []
    for each in found.thresholds:
        which = [each.process.name, each.curve, found.scan.level, curves.name]
        where = [each.threshold, each.least, each.most, each.confidence]
        table.append([*which, *where, each.runs, each.state, curves.unit])
    write_csv(found.directory / "thresholds.csv", header, table)


def _write_convergence(found: Tabulation) -> None:
    header = [*found.scan.axes, "refinement", "of", "change", "change_error", "verdict"]
    table = []
    for each in found.comparisons:
        which = [*_point_cells(each.row.point), each.row.refinement, each.name]
        table.append([*which, *each.verdict.change, str(each.verdict), each.verdict.seeds])
    write_csv(found.directory / "convergence.csv", [*header, "seeds_needed"], table)


def write_results(found: Tabulation) -> str:
    """Write the tables and the plot. Returns what to print."""
    scan, directory = found.scan, found.directory
    _write_tables(found)
    _write_thresholds(found)
    with durable.storage_errors("write in", directory):  # an earlier scan's would mislead
        for name in ("convergence.csv", "threshold.png"):
            (directory / name).unlink(missing_ok=True)
    written = ["table.csv", *(["thresholds.csv"] if found.thresholds else [])]
    parts = [_aligned(found.table()), [each.text for each in found.thresholds if each.text]]
    if scan.converge:
        _write_convergence(found)
        written.append("convergence.csv")
    if found.comparisons:
        title = f"Convergence, to {100 * scan.tolerance:g}%:"
        parts += [[title, *_aligned(found.convergence_table())], found.conclusions()]
    if found.processes:
        figure = curves_figure(found.curves, found.processes, scan.level, found.thresholds)
        with durable.replacing(directory / "threshold.png") as partial:
            figure.savefig(partial, dpi=120, format="png")
        written.append("threshold.png")
    names = " and ".join(filter(None, [", ".join(written[:-1]), written[-1]]))
    parts += [found.troubles(), [f"Wrote {names} in {directory}."]]
    return "\n\n".join("\n".join(lines) for lines in parts if lines)
