"""The report of a run. What cannot be made from the run is replaced by the reason."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import xarray as xr

from pyf3d.analysis.averaging import window_of
from pyf3d.analysis.balance import power_balance
from pyf3d.analysis.choosing import Instruments
from pyf3d.analysis.instruments.reflectivity import reflectivity
from pyf3d.analysis.laser_run import (
    Process,
    beam_count,
    history_and_waves,
    limits_of,
    processes_of,
    ranges_of,
    reduction_of,
    settings_of,
    variables_of,
    waves_of,
)
from pyf3d.analysis.present import figures
from pyf3d.analysis.present.comparison_figure import HEADER, comparison_figure, notes_of, rows_of
from pyf3d.analysis.present.instrument_figures import FIGURES
from pyf3d.analysis.present.page import Page, listing, paragraph, report_target, subheading, table
from pyf3d.analysis.reader import RunReader
from pyf3d.description import brief
from pyf3d.driver.console.display import without_samples
from pyf3d.errors import Error, ModelWarning, StorageError
from pyf3d.io import durable
from pyf3d.plasma.kinetic.linear_damping import verdict
from pyf3d.plasma.stretch import steady_stretch
from pyf3d.plasma.time_means import Average, time_weights
from pyf3d.wording import labelled

SECTIONS = (
    "Warnings",
    "Power balance",
    "Histories",
    "Backscatter",
    "Beside the measurement",
    "Beam",
    "Slices",
    "Where the model ends",
    "Inputs",
)
MOST_SLICES = 24
MOST_BEAMS = 8
_UNITS = (
    "Numbers are in \u00b5m, ps, keV, W, W/cm\u00b2, \u00b5m/ps, rad/ps, degrees, and shares of "
    "the first beam's critical density."
)
_ENDINGS = {
    "running": "The run is still going, so this report is of what it has saved so far.",
    "stopped": "The run was stopped before its end.",
    "died": "The run died before its end.",
}


def _number(value: Any) -> str:
    return f"{float(value):.4g}" if math.isfinite(value) else "not found"


def _percent(mean: Average) -> str:
    return f"{100 * mean.value:.4g} \u00b1 {100 * mean.error:.2g}"


def _scalars(data: xr.Dataset) -> str:
    single = [each for each in data.values() if not each.ndim and math.isfinite(each)]
    rows = [(a.long_name, _number(a), figures.spelt(a.units).removeprefix("1")) for a in single]
    return table(["quantity", "value", "unit"], rows)


def _with_ranges(stated: dict[str, Any], ranges: dict[str, tuple[float, float]]) -> dict[str, Any]:
    """The settings, with each profile's range. A file is described in full only once."""
    settings = {name: without_samples(value) for name, value in stated.items()}
    files = set()
    for name, ends in ranges.items():
        given = settings.get(f"plasma.{name}", "a profile")
        if isinstance(given, float | int):
            continue
        if str(given).startswith("file "):
            file = given.partition(", origin=")[0]
            given = file if file in files else given
            files.add(file)
        low, high = (f"{end:.4g}" for end in ends)
        span = low if low == high else f"from {low} to {high}"
        settings[f"plasma.{name}"] = f"{span} in the box: {given}"
    return settings


class _Report:
    def __init__(self, run: RunReader, instruments: Instruments, between: Any) -> None:
        self.run = run
        self.instruments = instruments
        self.between = between
        self.history = run.history
        self.page = Page(f"pyf3d run {run.directory.name}", SECTIONS)
        self.settings = settings_of(run)
        self.backward = waves_of(run).backward
        self.cautions: list[str] = []

    @contextmanager
    def part(self, section: str) -> Iterator[list[str]]:
        parts = self.page.sections[section]
        try:
            yield parts
        except Error as error:
            if isinstance(error, StorageError):
                self.cautions.append(str(error))
            if (note := paragraph(f"Not shown: {error}", "note")) not in parts[-1:]:
                parts.append(note)

    def opening(self) -> None:
        time = self.history["time"]
        status = self.run.status
        reached = f", to time {float(time[-1]):.6g} {time.attrs['units']}" if time.size else ""
        text = f"{self.run.directory}: {status} after {time.size:,} steps{reached}".strip()
        self.page.opening.append(paragraph(f"{text}.", "note"))
        self.cautions += [_ENDINGS[status]] if status in _ENDINGS else []

    def balance(self) -> None:
        with self.part("Power balance") as parts:
            incident, shares = power_balance(self.run, self.between)
            error = abs(float(self.history["energy_error"][-1]))
            start, stop = incident.between
            usual = steady_stretch(history_and_waves(self.run)[0]).words
            text = (
                f"Of {incident.value:.4g} W, averaged from {start:.4g} to {stop:.4g} ps"
                f"{f', {usual}' if self.between is None else ''}, with standard errors. Energy "
                f"balances to {error:.1e} of all that entered."
            )
            reduction = reduction_of(self.run)
            rows = [
                (
                    labelled(f"{fate}, at all angles", reduction)
                    if "backscatter" in fate
                    else fate,
                    _percent(share),
                    _number(share.value * incident.value),
                )
                for fate, share in shares.items()
            ]
            parts += [paragraph(text), table(["fate", "share (%)", "power (W)"], rows)]

    def histories(self) -> None:
        parts = self.page.sections["Histories"]
        figure = figures.history_figure(self.history, None, False, self.backward)
        parts.append(self.page.figure(figure, "histories"))
        if "incident_power" not in self.history:
            rows = [(each.attrs["long_name"], _number(each[-1])) for each in self.history.values()]
            parts.append(table(["quantity", "at the end"], rows))

    def measurement(self, section: str, name: str, log: bool = False, **options: Any) -> None:
        with self.part(section) as parts:
            data = self.instruments[name](**options)
            parts.append(self.page.figure(FIGURES[name](data, log), name))
            parts += [_scalars(data)] if section == "Beam" else []

    def backscatter(self, process: Process, has_angles: bool) -> None:
        self.page.sections["Backscatter"].append(subheading(process.title))
        header = ["reflectivity", "mean (%)", "times (ps)", "independent samples"]
        rows = []
        with self.part("Backscatter") as parts:
            try:
                for title, aperture in (("at all angles", False), ("into the lens", True)):
                    mean = reflectivity(self.run, process.name, self.between, aperture)
                    title = labelled(title, mean.reduction)
                    spans = "{:.4g} to {:.4g}".format(*mean.between)
                    rows.append((title, _percent(mean), spans, f"{mean.independent_samples:.3g}"))
            finally:  # the total is shown even if the lens's light was not recorded
                parts.append(table(header, rows[::-1]))
        self.measurement("Backscatter", "fabs", process=process.name, between=self.between)
        if has_angles:
            self.measurement("Backscatter", "nbi", process=process.name, between=self.between)

    def comparisons(self, found: list[xr.Dataset]) -> None:
        for data in found:
            figure = comparison_figure(data, False, with_numbers=False)
            self.page.sections["Beside the measurement"] += [
                subheading(data.attrs["file"]),
                table(HEADER, rows_of(data)),
                paragraph(notes_of(data), "note"),
                self.page.figure(figure, "comparison"),
            ]

    def light(self) -> None:
        has_angles = max(self.settings["grid.zones"][:2]) > 1
        for process in processes_of(self.backward):
            self.backscatter(process, has_angles)
        if has_angles:
            for beam in range(count := min(beam_count(self.settings), MOST_BEAMS)):
                self.page.sections["Beam"] += [subheading(f"beams[{beam}]")] if count > 1 else []
                self.measurement("Beam", "transmitted", log=True, between=self.between, beam=beam)
            self.measurement("Beam", "speckle")

    def slices(self) -> None:
        shown = self.page.sections["Slices"]
        for name in self.run.field_names:
            with self.part("Slices") as parts:
                if "z" not in (field := self.run.field(name)).dims:
                    continue
                if len(shown) >= MOST_SLICES:
                    parts.append(
                        paragraph("The command pyf3d plot draws the other fields.", "note")
                    )
                    break
                if (field := figures.to_draw(field, None)).ndim:
                    parts.append(self.page.figure(figures.field_figure(field, None), name))
        if not shown:
            remedy = "sim.add(pf.Snapshot([...], every=...))"
            shown.append(paragraph(f"The run dumped no fields. A deck asks with {remedy}.", "note"))

    def limits(self) -> None:
        with self.part("Where the model ends") as parts:
            times = self.history["time"].values
            spans = time_weights(times, window_of(self.between, history_and_waves(self.run)[0]))
            for each in waves_of(self.run).trapping:
                parts += map(
                    paragraph, verdict(self.history, spans, each.name, each.title, each.on)
                )
            if limits := limits_of(self.run):
                rows = [(each.title, each.text) for each in limits]
                parts.append(
                    table(["physics that it lacks", "in the deck's plasma and beams"], rows)
                )

    def inputs(self) -> None:
        launches = self.run.launches
        with self.part("Inputs") as parts:
            parts += [paragraph(_UNITS, "note")] if "incident_power" in self.history else []
            settings = _with_ranges(self.settings, ranges_of(self.run))
            for title, values in (("parameter", self.run.parameters), ("setting", settings)):
                rows = [(name, brief(value)) for name, value in values.items() if value is not None]
                parts.append(table([title, "value"], rows))
            earlier = [
                (name, brief(value), _number(span["start"]), _number(span["stop"]))
                for span in self.run.parameter_history
                for name, value in span["parameters"].items()
                if value != launches[-1]["parameters"].get(name)
            ]
            parts.append(table(["earlier parameter", "value", "from", "to"], earlier[:100]))
            changes = [(_number(each["time"]), each["call"]) for each in self.run.changes]
            more = [("", f"and {len(changes) - 100} more")] if len(changes) > 100 else []
            parts.append(table(["time", "change"], changes[:100] + more))
            for latest in launches[-1:]:
                parts.append(table(["file", "checksum"], latest["inputs"].items()))
                read = [(*each[:3], each.unit_in_words) for each in variables_of(self.run)]
                parts.append(table(["file", "variable", "taken for", "unit"], read))
                if deck := latest["deck"]:
                    parts.append(listing(f"The deck, {deck['path']}", deck["text"]))
                versions = ", ".join(map(" ".join, latest["versions"].items()))
                parts.append(paragraph(f"Made with {versions}.", "note"))
            keys = ("written", "host", "ranks", "threads", "resumed_from")
            starts = [[str(launch.get(key) or "") for key in keys] for launch in launches]
            parts.append(table(["launched", "host", "ranks", "threads", "resumed from"], starts))

    def warnings(self, own: list[str]) -> None:
        with self.part("Warnings") as parts:
            given = [each["message"] for each in self.run.warnings]
            parts += [paragraph(m, "warning") for m in dict.fromkeys(self.cautions + given + own)]
            parts += [] if parts else [paragraph("None.")]


def write_report(
    run: RunReader, instruments: Instruments, path: Any, between: Any, comparisons: list[xr.Dataset]
) -> Path:
    target = report_target(run, run.directory, path)
    report = _Report(run, instruments, between)
    if between is not None:
        window_of(between, report.history)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ModelWarning)
        report.opening()
        if report.history.sizes["time"]:
            report.histories()
            if "incident_power" in report.history:
                report.balance()
                report.light()
                report.limits()
        report.comparisons(comparisons)
        report.slices()
        report.inputs()
    report.warnings([str(each.message) for each in caught if each.category is ModelWarning])
    durable.write_bytes(target, report.page.encode())
    return target
