"""The report of a scan: one page, with a link to each case."""

import os
from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote

from pyf3d.analysis.present.page import REPORT, Page, listing, paragraph, report_target, table
from pyf3d.analysis.run import open_run
from pyf3d.io import durable
from pyf3d.study.scan.cases import LOG, REFINEMENTS, Scan
from pyf3d.study.scan.curves import curves_figure
from pyf3d.study.scan.results import Result, quoted, result_of
from pyf3d.study.scan.tabulation import Table, Tabulation, mean_text

SECTIONS = ("Findings", "What was scanned", "Curves", "Table", "Convergence", "Warnings", "Cases")
_ERRORS = (
    "Powers are shares of the laser's, with standard errors. The error of one seed is that of its "
    "bursts, and leaves out the variation between patterns of speckle."
)


def _typeset(text: str) -> str:
    return text.replace(" +/- ", "\u00a0\u00b1\u00a0")


def _table(rows: Table) -> str:
    return table(rows[0], ([_typeset(cell) for cell in row] for row in rows[1:]))


def _scanned(scan: Scan) -> Table:
    rows = [["what", "value"], ["deck", scan.deck]]
    for name, values in scan.axes.items():
        is_searched = scan.search and scan.search.parameter == name
        rows.append(
            [name, "searched from {} to {}".format(*values) if is_searched else ", ".join(values)]
        )
    rows += [["set in every case", ", ".join(scan.settings)]] if scan.settings else []
    rows.append(
        ["seeds", "a new one for each run" if scan.search else f"{scan.seeds} at each point"]
    )
    if scan.converge:
        rows.append(["refinements", "; ".join(REFINEMENTS[name] for name in scan.refined)])
    times = "{:g} to {:g} ps".format(*scan.between) if scan.between else "each run's own late times"
    rows += [["averaged over", times], ["threshold's reflectivity", f"{scan.level:g}"]]
    if scan.search or scan.converge:
        rows.append(["tolerance", f"{100 * scan.tolerance:g}%"])
    return rows


def _links(result: Result, page: Path) -> str:
    folder = result.case.folder
    places = {"folder": folder, "log": folder / LOG}
    if result.run:
        places = {"report": result.run / REPORT} | places
    links = []
    for word, path in places.items():
        if os.path.exists(path):
            relative = os.path.relpath(os.path.realpath(path), os.path.realpath(page.parent))
            address = quote(os.fsencode(relative)) + ("/" if path == folder else "")
            links.append(f'<a href="{address}">{word}</a>')
    return " ".join(links)


def _cases(found: Tabulation, page: Path) -> str:
    header = ["case", "state", *(f"{each.title} reflectivity" for each in found.processes), "open"]
    lines = ["<tr>" + "".join(f"<th>{escape(word)}</th>" for word in header) + "</tr>"]
    for result in found.results:
        means = [mean_text(quoted(result.means, p.name), result.reduced) for p in found.processes]
        state = f"{result.state}: {result.remark}" if result.remark else result.state
        cells = [escape(cell) for cell in (result.case.title, state, *map(_typeset, means))]
        cells.append(_links(result, page))
        lines.append("<tr>" + "".join(f"<td>{cell}</td>" for cell in cells) + "</tr>")
    return "<table>" + "\n".join(lines) + "</table>"


def _deck(results: Sequence[Result]) -> list[str]:
    """As a case ran it, since the file may have changed or be on another machine."""
    runs = [each.run for each in results if each.run][:1]
    decks = [launch["deck"] for run in runs for launch in open_run(run).launches[-1:]]
    return [listing("The deck", deck["text"]) for deck in decks if deck]


def _page(found: Tabulation, target: Path) -> Page:
    scan = found.scan
    page = Page(f"pyf3d scan {found.directory.name}", SECTIONS)
    finished = sum(each.state == "finished" for each in found.results)
    page.opening.append(paragraph(f"{found.directory}: {finished:,} finished runs.", "note"))
    if not found.is_whole:
        page.opening.append(paragraph("The scan is not complete: see its warnings.", "warning"))
    parts = page.sections
    sentences = [*(each.text for each in found.thresholds if each.text), *found.conclusions()]
    parts["Findings"] += map(paragraph, sentences)
    parts["What was scanned"] += [_table(_scanned(scan)), *_deck(found.results)]
    if found.processes:
        figure = curves_figure(found.curves, found.processes, scan.level, found.thresholds)
        parts["Curves"].append(page.figure(figure, "Reflectivity, with error bars"))
    parts["Table"] += [paragraph(_ERRORS, "note"), _table(found.table())]
    if found.comparisons:
        text = f"The change that each refinement makes, against {100 * scan.tolerance:g}%."
        parts["Convergence"] += [paragraph(text, "note"), _table(found.convergence_table())]
    else:
        text = "No pair of runs has finished." if scan.converge else "It was not tested."
        parts["Convergence"].append(paragraph(f"{text} The option --converge tests it.", "note"))
    troubles = found.troubles()
    if scan.search:
        troubles += [each.text for each in found.thresholds if each.state == "unfinished"]
    parts["Warnings"] += [paragraph(line, "warning") for line in troubles] or [paragraph("None.")]
    text = (
        "Reflectivities are those into the lens, where that is known. The links lead into the "
        "scan's directory, and the option --cases adds one to each run's own report."
    )
    parts["Cases"] += [paragraph(text, "note"), _cases(found, target)]
    return page


def write_report(
    scan: Scan, directory: Path, path: Any, with_stale: bool, with_cases: bool
) -> Path:
    target = report_target(None, directory, path)
    results = [result_of(case, scan.between, with_stale) for case in scan.cases(directory)]
    for each in results if with_cases else ():
        if each.run:
            open_run(each.run).report(between=each.between)
    durable.write_bytes(target, _page(Tabulation(scan, directory, results), target).encode())
    return target
