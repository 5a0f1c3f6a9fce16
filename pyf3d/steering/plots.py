"""The dashboard's three pictures, as PNG files in memory."""

import io
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from pyf3d.driver.console.scales import log_range, log_shades, peaks_kept

if TYPE_CHECKING:
    import xarray as xr

_DECADES, _SPECTRUM_DECADES = 12, 6  # of a logarithmic axis and of a spectrum, at most
_COLOURS = ("#404040", "#1f77b4", "#d62728", "#2ca02c", "#9467bd", "#ff7f0e")


def _axes(wide: bool = False) -> Any:
    """Margins are in inches, and fixed: finding them would double the time of drawing.

    A wide picture has larger letters, since a narrow page shrinks it.
    """
    width, right, dpi = (7.36, 1.0, 125) if wide else (4.6, 0.15, 100)
    figure = Figure(figsize=(width, 2.7), dpi=dpi)
    figure.subplots_adjust(0.8 / width, 0.17, 1 - right / width, 0.89)
    axes = figure.subplots()
    axes.tick_params(labelsize=9)
    axes.ticklabel_format(useOffset=False)
    return axes


def _png(axes: Any, title: str, x: str, y: str) -> bytes:
    # A fixed height, on the side that has no power of ten: moved above one, it would be cut off.
    axes.set_title(
        title, loc="left" if axes.images else "right", y=1.0, fontsize=10, parse_math=False
    )
    axes.set_xlabel(x, fontsize=9, parse_math=False)
    axes.set_ylabel(y, fontsize=9, parse_math=False)
    data = io.BytesIO()
    axes.figure.savefig(data, format="png", pil_kwargs={"compress_level": 1})
    return data.getvalue()


def _with_unit(name: Any, unit: str) -> str:
    return str(name) if unit in ("", "1") else f"{name} ({unit})"


def _label(values: "xr.DataArray") -> str:
    return _with_unit(values.name, values.attrs.get("units", ""))


def _logarithmic(axes: Any, values: np.ndarray, decades: int) -> None:
    positive = values[np.isfinite(values) & (values > 0)]
    if positive.size:
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.1g}"))
        axes.yaxis.set_minor_formatter(NullFormatter())
        top = float(positive.max())
        axes.set_ylim(min(max(float(positive.min()), top / 10**decades), top / 10) / 2, 2 * top)


def history(
    samples: "xr.Dataset", columns: Sequence[Mapping[str, Any]], logarithmic: bool
) -> bytes:
    """The shares that the progress line shows; or, if there are none, the first quantity.

    The first share's parts are drawn too, such as transmission_laser2: their sum hides a transfer.
    """
    time, *others = columns
    shown = [column for column in others if column["label"]] or others[:1]
    names = (f"{column['name']}_[a-z]+[0-9]+" for column in shown[:1])
    parts = [column for name in names for column in others if re.fullmatch(name, column["name"])]
    shown += parts if len(shown) + len(parts) <= len(_COLOURS) else []
    times, *curves = (samples[column["name"]].values for column in (time, *shown))
    axes = _axes()
    for number, (column, curve) in enumerate(zip(shown, curves, strict=True)):
        axes.plot(
            *peaks_kept(times, curve), color=_COLOURS[number % len(_COLOURS)], label=column["title"]
        )
    if logarithmic and curves:
        _logarithmic(axes, np.concatenate(curves), _DECADES)
    axes.set_xlim(left=0)
    axes.grid(alpha=0.3)
    if shown:
        axes.legend(loc="best", fontsize=8)
    is_share = any(column["label"] for column in shown)
    first = _with_unit(shown[0]["name"], shown[0]["unit"]) if shown else ""
    across = _with_unit(time["name"], time["unit"])
    return _png(axes, "History", across, "share of the incident power" if is_share else first)


def field(part: "xr.DataArray", logarithmic: bool) -> bytes:
    """A picture if the slice has two long axes, and else a line."""
    is_complex = part.dtype.kind == "c"
    long = [dim for dim in part.dims if part.sizes[dim] > 1] or [part.dims[0]]
    values = np.abs(part.values) if is_complex else part.values
    values = values.reshape([part.sizes[dim] for dim in long])
    places = [at for name, at in part.coords.items() if at.ndim == 0]
    where = ", ".join(f"{at.name} = {float(at):.4g} {at.attrs['units']}".strip() for at in places)
    title = f"{'modulus of the ' * is_complex}{part.attrs['long_name']} at {where}"
    axes, along = _axes(wide=True), part[long[0]]
    if len(long) == 1:
        axes.plot(along.values, values, color=_COLOURS[1], marker="o" if len(values) == 1 else "")
        axes.grid(alpha=0.3)
        if logarithmic:
            _logarithmic(axes, values, _DECADES)
        return _png(axes, title, _label(along), _label(part))
    across = part[long[1]]
    edges = [
        (c[0] - (c[1] - c[0]) / 2, c[-1] + (c[1] - c[0]) / 2) for c in (along.data, across.data)
    ]
    extent = (*edges[0], *edges[1])
    style: dict[str, Any] = {"origin": "lower", "aspect": "auto", "cmap": "inferno"}
    if logarithmic and 0 < values.max() < np.inf:
        style |= log_shades(*log_range(values))
    image = axes.imshow(values.T, extent=extent, **style)
    bar = axes.figure.colorbar(image, cax=axes.inset_axes((1.012, 0, 0.018, 1)))
    bar.ax.tick_params(labelsize=9)
    bar.set_label(part.attrs["units"], fontsize=9, parse_math=False)
    return _png(axes, title, _label(along), _label(across))


def _power(
    shift: np.ndarray, power: np.ndarray, title: str, label: str, quantity: str = "power per bin"
) -> bytes:
    axes = _axes()
    axes.plot(shift, power, color=_COLOURS[1], linewidth=1)
    _logarithmic(axes, power, _SPECTRUM_DECADES)
    if len(seen := shift[power > power.max(initial=0) / 10**_SPECTRUM_DECADES]) > 1:
        margin = np.ptp(seen) / 4
        axes.set_xlim(max(seen[0] - margin, shift[0]), min(seen[-1] + margin, shift[-1]))
    axes.locator_params(axis="x", nbins=5, min_n_ticks=3)  # a wavelength has many digits
    if not len(shift):
        axes.set(xticks=[], yticks=[])
    axes.grid(alpha=0.3)
    return _png(axes, title, label, quantity)


def frequencies(name: str, spectrum: Mapping[str, Any] | None, time_unit: str) -> bytes:
    """A probe's spectrum, which is empty until the run has taken some steps under its watch."""
    label = _with_unit("frequency shift", f"rad/{time_unit}" if time_unit else "")
    if not spectrum or not len(spectrum["power"]):
        return _power(np.empty(0), np.empty(0), "Spectrum: comes when the run next steps", label)
    about = (f", from {n} {v:.6g}" for n, v in spectrum["about"].items() if isinstance(v, float))
    label += next(about, "")
    return _power(spectrum["shift"], spectrum["power"], f"Spectrum of {name}", label)


def wavelengths(spectrum: "xr.DataArray") -> bytes:
    """That of the light in the lens, which a run with a directory has kept."""
    nm, title = 1e3 * spectrum["wavelength"].values, spectrum.attrs["long_name"]
    return _power(nm, spectrum.values / 1e3, title, "vacuum wavelength (nm)", "power (W/nm)")


def wavenumbers(part: "xr.DataArray") -> bytes:
    """Each wavenumber's part of the slice's mean square, along its last long axis."""
    dim = ([dim for dim in part.dims if part.sizes[dim] > 1] or [part.dims[0]])[-1]
    centres, unit = part[dim].values, part[dim].attrs["units"]
    lines = part.transpose(..., dim).values.reshape(-1, len(centres)).astype(complex)
    power = np.fft.fftshift((abs(np.fft.fft(lines, norm="forward")) ** 2).mean(axis=0))
    spacing = np.ptp(centres) / max(len(centres) - 1, 1) or 1
    k = 2 * np.pi * np.fft.fftshift(np.fft.fftfreq(len(centres), spacing))
    kept = np.isfinite(k) if part.dtype.kind == "c" else k > 0
    label = _with_unit(f"wavenumber along {dim}", f"rad/{unit}" if unit else "")
    return _power(
        k[kept], power[kept], f"Spectrum of the slice of {part.name}", label, "mean square per bin"
    )
