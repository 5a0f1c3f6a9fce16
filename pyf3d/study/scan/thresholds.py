"""Where each of a scan's curves crosses the level, as numbers and as a sentence."""

import math
from collections.abc import Sequence

from pyf3d.analysis.laser_run import Process
from pyf3d.study.scan import rounds
from pyf3d.study.scan.cases import Scan
from pyf3d.study.scan.curves import Curves, Threshold, means_along, reduction_of
from pyf3d.study.scan.line_fit import CONFIDENCE
from pyf3d.study.scan.results import Result, threshold

ONE_ERROR = 0.68


def _title(process: Process, label: str, reduced: str) -> str:
    words = ", ".join(filter(None, [label, reduced]))
    return f"{process.title} ({words})" if words else process.title


def _where(curves: Curves, best: float, least: float, most: float) -> tuple[str, str]:
    """The threshold and its range, with enough digits to tell them apart."""
    spread = abs(most - least) / abs(best) if best else math.nan
    digits = min(max(3, 1 - math.floor(math.log10(spread))), 12) if 0 < spread < 1 else 3
    ends = " to ".join("?" if math.isnan(end) else f"{end:.{digits}g}" for end in (least, most))
    return f"{curves.name} = {best:.{digits}g} {curves.unit}".rstrip(), ends


def thresholds_of_grid(
    curves: Curves, processes: Sequence[Process], level: float
) -> list[Threshold]:
    found = []
    for process in processes if curves.numeric and len(curves.places) > 1 else ():
        for label, rows in curves.rows.items():
            places, means = means_along(curves, rows, process.name)
            best, least, most = threshold(places, means, level)
            title = _title(process, label, reduction_of(rows))
            state, text = "unfinished", ""
            if not math.isnan(best):
                where, ends = _where(curves, best, least, most)
                low, high = max(p for p in places if p <= best), min(p for p in places if p >= best)
                how = f"interpolated between {low:g} and {high:g}"
                state, text = "found", f"{title} crosses {level:g} at {where} ({ends}), {how}."
            elif means:
                state = "below" if means[0].value < level else "above"
                text = f"{title} stays {state} {level:g}."
            runs = sum(len(row.finished) for row in rows)
            found.append(Threshold(process, label, best, least, most, ONE_ERROR, runs, state, text))
    return found


def _outcome(each: rounds.Progress, scan: Scan, curves: Curves) -> tuple[str, str]:
    """The search's state, and the words that follow its title."""
    found, runs = each.finding, sum(result.state == "finished" for result in each.results)
    if found.state in ("below", "above") and not each.is_waiting:
        low, high = scan.axes[curves.name]
        return found.state, (
            f"stays {found.state} {scan.level:g} in {runs} runs from {curves.name} = {low} to "
            f"{high}. Widen the range."
        )
    where, ends = _where(curves, found.threshold, found.least, found.most)
    way = "rises" if found.direction > 0 else "falls"
    crossing = f"{way} through {scan.level:g} at {where} ({ends}, with {CONFIDENCE:.0%} confidence)"
    if found.state == "found" and not each.is_waiting:
        return "found", f"{crossing}, from {runs} runs."
    if each.is_waiting and runs == len(each.results):
        return (
            "unfinished",
            "is not in these runs, or is not a number there, so it has no threshold.",
        )
    text = f"has NO threshold to {100 * scan.tolerance:g}% after {runs} runs."
    text += "" if math.isnan(found.threshold) else f" So far it {crossing}."
    remedy = " Repeat the search to go on; --runs limits how far it goes."
    return "unfinished", text if each.is_waiting else text + remedy


def thresholds_of_search(
    scan: Scan, results: Sequence[Result], curves: Curves, process: Process
) -> list[Threshold]:
    found = []
    for each in rounds.progress_of(scan, results):
        varied = {name: text for name, text in each.others.items() if len(scan.axes[name]) > 1}
        label = ", ".join(f"{name}={text}" for name, text in varied.items())
        state, words = _outcome(each, scan, curves)
        text = f"{_title(process, label, reduction_of(curves.rows.get(label, [])))} {words}"
        runs = sum(result.state == "finished" for result in each.results)
        best, least, most = each.finding.threshold, each.finding.least, each.finding.most
        if state != "found":  # a reader of the file would take it for the answer
            best = math.nan
        found.append(Threshold(process, label, best, least, most, CONFIDENCE, runs, state, text))
    return found
