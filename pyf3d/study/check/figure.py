"""The figure of `pyf3d check`."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from pyf3d.driver.console.scales import log_range, log_shades
from pyf3d.lpi.beams.aim import profile_of
from pyf3d.lpi.diagnostics.picture import COLOURS, OTHER
from pyf3d.plasma.composition import Mixture
from pyf3d.study.check.survey import Spectrum, Survey

Z = "z (um)"
MOST_LABELS = 6
GAIN_DECADES = 4  # of a map, at most: in a corona the rate falls as the density does
WAVELENGTH = "vacuum wavelength (nm)"


def _pair(axes: Any, z: np.ndarray, left: tuple[str, Any], right: tuple[str, Any]) -> None:
    """Two quantities, each with its own scale from zero. The second keeps to the lower half."""
    for own, (label, values), style in ((axes, left, "k-"), (axes.twinx(), right, "C2--")):
        own.plot(z, np.broadcast_to(values, z.shape), style)
        own.set_ylabel(label, color=style.rstrip("-"))
        own.set_ylim(0, (1.1 if own is axes else 2) * np.max(values) or 1)
    axes.set_xlabel(Z)


def _profiles(row: Any, survey: Survey) -> None:
    local = survey.spectra[0].local
    z, at, ions = local.z, local.at, local.medium.ions(local.at)
    charge = ions.effective_charge if isinstance(ions, Mixture) else local.medium.zstar()
    _pair(row[0], z, ("electron density (n/nc)", at.ne), ("Z* = <Z$^2$>/<Z>", charge))
    row[1].plot(z, at.Te, "k-", label="Te")
    row[1].plot(z, at.Ti, "C2--", label="Ti")
    row[1].set(xlabel=Z, ylabel="temperature (keV)", ylim=(0, 1.1 * max(at.Te.max(), at.Ti.max())))
    row[1].legend()
    for name, style in (("uz", "k-"), ("ux", "C2--"), ("uy", "C4:")):
        row[2].plot(local.medium.grid.z, local.medium.fields[name].ravel(), style, label=name)
    row[2].set(xlabel=Z, ylabel="flow (um/ps)")
    row[2].legend()


def _gains(row: Any, survey: Survey, spectrum: Spectrum) -> None:
    title, colour, local = spectrum.kind._title, COLOURS[spectrum.kind._name], spectrum.local
    row[0].set(xlabel=WAVELENGTH, ylabel="gain exponent")
    row[0].set_title(title + ("" if spectrum.listed else " (not in physics)"), loc="left")
    row[1].set(xlabel=Z, ylabel=WAVELENGTH)
    row[2].set(xlabel=Z, ylabel="gain exponent beyond z")
    if spectrum.peak <= 0:
        row[0].text(0.5, 0.5, "no gain", ha="center", transform=row[0].transAxes)
        return
    shown = np.flatnonzero(spectrum.gain > 0.02 * spectrum.peak)
    some = slice(max(shown[0] - 1, 0), shown[-1] + 2)
    nm, carried = 1000 * spectrum.wavelengths[some], survey.carried(spectrum)[some]
    row[0].plot(nm, spectrum.gain[some], color=colour, label="kinetic")
    if spectrum.listed:
        whole = row[0].get_xaxis_transform()
        band = {"color": colour, "alpha": 0.12, "linewidth": 0, "label": "the envelopes' band"}
        row[0].fill_between(nm, 0, 1, where=carried, transform=whole, **band)
    row[0].set_ylim(0, 1.4 * spectrum.peak)
    row[0].legend(fontsize="small", loc="upper right")

    rates = 1000 * spectrum.stretches[some] / np.diff(local.edges)
    faint, top = log_range(rates)
    shades = log_shades(max(faint, top / 10**GAIN_DECADES), top)
    image = row[1].pcolormesh(local.middles, nm, rates, rasterized=True, **shades)
    row[1].figure.colorbar(image, ax=row[1], label="gain rate (1/mm)", pad=0.02)
    row[2].plot(local.edges, np.append(np.cumsum(spectrum.at_peak[::-1])[::-1], 0), color=colour)
    best = 1000 * spectrum.wavelengths[spectrum.gain.argmax()]
    row[2].set_title(f"at {best:.6g} nm", loc="left")
    for axes in row[:2]:
        axes.ticklabel_format(useOffset=False)
    row[0].locator_params(axis="x", nbins=5)


def _regimes(row: Any, survey: Survey, estimate: dict[str, Any]) -> None:
    for spectrum in survey.spectra:
        style = {"color": COLOURS[spectrum.kind._name], "label": spectrum.kind._title}
        row[0].plot(spectrum.local.z, spectrum.k_debye(), **style)
    row[0].set(xlabel=Z, ylabel=r"$k \lambda_{De}$ of the plasma wave", ylim=(0, None))
    row[0].legend()
    row[1].set(xlabel=Z, ylabel="filamentation figure of merit")
    if (merit := survey.filamentation()) is None:
        row[1].text(0.5, 0.5, "no phase plate", ha="center", transform=row[1].transAxes)
    else:
        row[1].plot(survey.spectra[0].local.z, merit, "k-")
        row[1].axhline(1, color="grey", linestyle=":")
        row[1].set_ylim(0, None)
    for name, lights in survey.plan.table.by_process().items():
        if f"{name}_share" in estimate:
            style = {"color": COLOURS.get(name, OTHER), "label": lights[0].process_title}
            row[2].plot(estimate["z"], estimate[f"{name}_share"], **style)
    row[2].set(xlabel=Z, ylabel="power (share of the laser's)", ylim=(1e-13, 3))
    row[2].set_yscale("log")
    row[2].set_title("steady estimate", loc="left")
    if estimate:
        row[2].legend()


def _crossings(row: Any, survey: Survey, estimate: dict[str, Any]) -> None:
    for each in survey.crossings:
        label = f"{each.probe} from {each.pump}"
        (curve,) = row[0].plot(1e4 * each.shifts, each.gains, label=label)
        row[0].plot(1e4 * each.shift, each.gain, "o", color=curve.get_color())
    row[0].set(xlabel="the probe's wavelength less the pump's (angstrom)", ylabel="gain exponent")
    row[0].set_title("CBET; a dot marks the deck's shift", loc="left")
    z = survey.spectra[0].local.edges
    for laser in survey.axis.lasers:
        walk = laser.walk(z) - laser.walk(profile_of(laser.beams[0])._focus())
        x, y = (walk + laser.beams[0].pointing).T
        (curve,) = row[1].plot(z, x, label=laser.name)
        if y.any():
            row[1].plot(z, y, "--", color=curve.get_color())
        if estimate:
            row[2].plot(z, estimate[f"{laser.name}_share"], color=curve.get_color())
    row[1].set(xlabel=Z, ylabel="x of the axis (um); y is dashed")
    row[2].set(xlabel=Z, ylabel="power over its own at z = 0")
    row[2].set_title("steady estimate", loc="left")
    for axes in row[:2] if len(survey.crossings) <= MOST_LABELS else row[1:2]:
        axes.legend(fontsize="small")


def check_figure(survey: Survey, estimate: dict[str, Any]) -> Figure:
    count = len(survey.spectra) + 2 + bool(survey.crossings)
    figure = Figure(figsize=(13.5, 3.1 * count), layout="constrained")
    first, *middle, last = figure.subplots(count, 3)
    _profiles(first, survey)
    if survey.crossings:
        _crossings(middle.pop(), survey, estimate)
    for row, spectrum in zip(middle, survey.spectra, strict=True):
        _gains(row, survey, spectrum)
    _regimes(last, survey, estimate)
    for axes in figure.axes:
        if axes.get_xlabel() == Z:
            axes.set_xlim(0, survey.axis.problem.grid.size[2])
    return figure
