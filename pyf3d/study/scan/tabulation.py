"""All that a scan shows, as tables of words and as sentences, for a terminal or for a page."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from pyf3d.analysis.laser_run import ALWAYS_LISTED, Process
from pyf3d.study.scan.cases import LOG, REFINEMENTS, Scan
from pyf3d.study.scan.convergence import CONVERGED, NOT_CONVERGED, Comparison, comparisons
from pyf3d.study.scan.curves import curves_of
from pyf3d.study.scan.results import LEFT_OUT, Mean, Result, rows_of
from pyf3d.study.scan.thresholds import thresholds_of_grid, thresholds_of_search

MOST_SHOWN = 6  # failures, and warnings
Table = list[list[str]]  # whose first row is its header


def mean_text(mean: Mean | None, reduced: str = "") -> str:
    if not mean:
        return "-"
    return f"{mean.value:.3g} +/- {mean.error:.2g}" + (f" ({reduced})" if reduced else "")


def _conclusion(own: Sequence[Comparison], untested: Sequence[str]) -> str:
    def named(chosen: Sequence[Comparison]) -> str:
        return "; ".join(dict.fromkeys(REFINEMENTS[each.row.refinement] for each in chosen))

    if failed := [each for each in own if each.verdict.word == NOT_CONVERGED]:
        return f"NOT converged. The answer changes: {named(failed)}."
    if doubts := [each for each in own if each.verdict.word != CONVERGED]:
        seeds = [each.verdict.seeds or 0 for each in doubts]
        remedy = f"Repeat with --seeds {max(seeds)}" if all(seeds) else "Use longer runs"
        fewest = min(filter(None, seeds), default=0)
        part = f", or --seeds {fewest} for a part" if fewest and len(set(seeds)) > 1 else ""
        return f"Undecided: {named(doubts)}. {remedy} to settle it all{part}."
    if untested:
        return f"Converged as far as it was tested. Not tested: {'; '.join(untested)}."
    return "Converged."


class Tabulation:
    """It writes nothing."""

    def __init__(self, scan: Scan, directory: Path, results: list[Result]) -> None:
        self.scan = scan
        self.directory = directory
        self.results = results
        self.rows = rows_of(results)
        self.curves = curves_of(scan, self.rows)
        found = [process for result in results for process in result.processes]
        # The files have columns for those listed, and the runs have measured the processes.
        self.listed = list({each.name: each for each in (*ALWAYS_LISTED, *found)}.values())
        self.processes = [p for p in self.listed if any(p.name in row.means for row in self.rows)]
        if search := scan.search:
            self.rows = [row for rows in self.curves.rows.values() for row in rows]
            unknown = Process(search.process, search.process, "")
            process = next((each for each in self.listed if each.name == search.process), unknown)
            self.thresholds = thresholds_of_search(scan, results, self.curves, process)
        else:
            self.thresholds = thresholds_of_grid(self.curves, self.processes, scan.level)
        compared = [*(process.name for process in self.processes), "transmission"]
        self.comparisons = comparisons(self.rows, compared, scan.tolerance)

    @property
    def is_whole(self) -> bool:
        """Whether every case has finished, and every search has ended."""
        if self.scan.search and any(each.state == "unfinished" for each in self.thresholds):
            return False
        return all(each.state in ("finished", *LEFT_OUT) for each in self.results)

    def table(self) -> Table:
        scan = self.scan
        columns = {
            process.name + suffix: process.title + words
            for process in self.processes
            for suffix, words in (("_aperture", " into the lens"), ("", " at all angles"))
        }
        refinement = ["refinement"] if scan.converge else []
        table = [[*scan.axes, *refinement, "seeds", *columns.values(), "transmission"]]
        for row in self.rows:
            first = [*row.point.values(), *([row.refinement or "none"] if scan.converge else [])]
            seeds = f"{len(row.finished)}/{len(row.results)}"
            means = [mean_text(row.means.get(name), row.reduced) for name in columns]
            table.append([*first, seeds, *means, mean_text(row.means.get("transmission"))])
        return table

    def convergence_table(self) -> Table:
        table = [[*self.scan.axes, "refinement", "of", "change", "verdict"]]
        for each in self.comparisons:
            change = each.verdict.change
            size = f"{change.value:+.1%} +/- {change.error:.1%}"
            refinement = REFINEMENTS[each.row.refinement]
            table.append([*each.row.point.values(), refinement, each.name, size, str(each.verdict)])
        return table

    def conclusions(self) -> list[str]:
        """Of the convergence, for each point."""
        lines = []
        for base in (row for row in self.rows if not row.refinement):
            if not (own := [each for each in self.comparisons if each.row.point == base.point]):
                continue
            done = {each.row.refinement for each in own}
            done |= {
                each.case.refinement
                for each in self.results
                if each.case.point == base.point and each.state == "not needed"
            }
            untested = [words for name, words in REFINEMENTS.items() if name not in done]
            words = [f"{name}={value}" for name, value in base.point.items()]
            title = (", ".join(words) or "The deck") + (
                f" ({base.reduced})" if base.reduced else ""
            )
            lines.append(f"{title}: {_conclusion(own, untested)}")
        return lines

    def troubles(self) -> list[str]:
        results = self.results
        failed = [each for each in results if each.state == "failed"]
        lines = [
            f"FAILED {each.case.title}: {each.remark}\n  See {each.case.folder / LOG}"
            for each in failed[:MOST_SHOWN]
        ]
        if len(failed) > MOST_SHOWN:
            lines.append(f"{len(failed) - MOST_SHOWN} more failed: see cases.csv.")
        if unfinished := sum(each.state == "unfinished" for each in results):
            lines.append(f"{unfinished} of the cases have not finished. Repeat the scan to resume.")
        refused = {e.case.refinement: e.remark for e in results if e.state == "not possible"}
        lines += [f"Not tested, {REFINEMENTS[name]}: {why}" for name, why in refused.items()]
        stale = Counter(each.remark for each in results if each.state == "stale")
        lines += [
            f"STALE, and left out: {count} of the cases. {why}" for why, count in stale.items()
        ]
        if stale:
            lines.append(
                "Repeat the scan to bring them up to date, or give --stale to tabulate them anyway."
            )
        alike: dict[str, dict[str, str]] = {}
        for each in results:
            for warning in each.warnings:
                without_numbers = re.sub(r"[-+.\d]+(e[-+]\d+)?", "", warning)
                alike.setdefault(without_numbers, {})[each.case.title] = warning
        for cases in list(alike.values())[:MOST_SHOWN]:
            title, *others = cases
            more = f"; and {len(others)} more" if others else ""
            lines.append(f"Warning ({title}{more}): {cases[title]}")
        return [*lines, "More warnings are in cases.csv."] if len(alike) > MOST_SHOWN else lines
