"""The picture that closes a run: each light wave along the box, and the history."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pyf3d.driver.console.scales import grows, log_range, log_shades, peaks_kept
from pyf3d.driver.grid import Grid
from pyf3d.driver.picture import MOST_PIXELS, axial_slice
from pyf3d.lpi.backends.binding import Kernels
from pyf3d.lpi.diagnostics.columns import lens_column, process_column
from pyf3d.lpi.diagnostics.fields import intensity, light_title
from pyf3d.lpi.waves.state import Waves
from pyf3d.lpi.waves.table import LightWave, WaveTable

if TYPE_CHECKING:
    import xarray as xr

COLOURS = {"laser": "#404040", "sbs": "#1f77b4", "srs": "#d62728", "forward_srs": "#e08a00"}
OTHER = "#2ca02c"
MOST_LASER_PANELS = 3


def _draw_slice(
    axes: Any, grid: Grid, light: LightWave | None, values: np.ndarray, time: float
) -> None:
    """The intensity of a process's light or, with None, the density. `values` is (z, across)."""
    from matplotlib.colors import PowerNorm

    title, unit = (light_title(light), "W/cm$^2$") if light else ("density", "n/n$_c$")
    axes.set_title(f"{title} at {time:.4g} ps", loc="left")
    axes.set_xlabel("z (um)")
    log = light is not None and grows(values)
    if values.shape[1] == 1:
        z = grid.z[:: -(-grid.zones[2] // MOST_PIXELS)]
        axes.plot(z, values[:, 0], color=COLOURS.get(light.process, OTHER) if light else None)
        axes.set(ylabel=unit, xlim=(0, grid.size[2]), ylim=(0 if light else None, None))
        if log:
            low, high = log_range(values)
            axes.set(yscale="log", ylim=(low / 3, 3 * high))
        return
    axis = 0 if grid.zones[0] > 1 else 1
    shades: dict[str, Any] = {"cmap": "viridis"}
    if log:
        shades = log_shades(*log_range(values))
    elif light:
        shades = {"cmap": "inferno", "norm": PowerNorm(0.6, 0, float(values.max()) or 1)}
    image = axes.imshow(
        values.T,
        origin="lower",
        aspect="auto",
        extent=(0, grid.size[2], -grid.size[axis] / 2, grid.size[axis] / 2),
        **shades,
    )
    axes.set_ylabel(f"{'xy'[axis]} (um)")
    axes.figure.colorbar(image, ax=axes, label=unit, pad=0.01)


def _draw_history(axes: Any, table: WaveTable, history: "xr.Dataset", time: float) -> None:
    faintest, brightest = 1e-3, 1.0
    for process, lights in table.by_process().items():
        column = process_column(lights[0])
        times, shares = peaks_kept(history["time"].values, history[column.name].values)
        brightest = max(brightest, float(shares.max()))
        shares = np.where(shares > 0, shares, np.nan)
        colour = COLOURS.get(process, OTHER)
        axes.plot(times, shares, color=colour, label=history[column.name].attrs["long_name"])
        inside = history.get(lens_column(lights[0]).name)
        if inside is not None and not np.allclose(inside, history[column.name], rtol=0.02, atol=0):
            curve = peaks_kept(history["time"].values, inside.values)
            axes.plot(*curve, color=colour, linestyle=":", label="into the lens")
        if np.isfinite(shares).any():
            faintest = min(faintest, float(np.nanquantile(shares, 0.01)))
    axes.set(xlabel="time (ps)", ylabel="share of the incident power", xlim=(0, time or 1))
    if table.scattered:
        axes.set(ylim=(max(faintest, 1e-14), 2 * brightest), yscale="log")
    else:
        axes.set_ylim(0, 1.05 * brightest)
    axes.grid(alpha=0.3)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=3, frameon=False)


def _draw_beams(axes: Any, history: "xr.Dataset", table: WaveTable, count: int) -> None:
    """Each of the laser's envelopes; or each beam, if they share one."""
    labels = {str(i): f"beams[{i}]" for i in range(count)}
    if table.pairs:
        labels = {laser.name: laser.name for laser in table.lasers}
    for suffix, label in labels.items():
        curve = peaks_kept(history["time"].values, history[f"transmission_{suffix}"].values)
        axes.plot(*curve, label=label)
    axes.set(xlabel="time (ps)", ylabel="transmission", xlim=(0, float(history["time"][-1])))
    axes.grid(alpha=0.3)
    axes.legend(loc="best", ncols=min(len(axes.lines), 6))


def draw(
    waves: Waves,
    kernels: Kernels,
    density: np.ndarray | None,
    history: "xr.Dataset",
    beams: int,
    path: Path,
) -> None:
    """Collective. The slices are on the plane through the axis."""
    parts = waves.parts
    slices: list[tuple[LightWave | None, np.ndarray]] = []
    groups = list(waves.table.by_process().values())
    if 1 < len(groups[0]) <= MOST_LASER_PANELS:  # their sum hides what they trade
        groups[1:1] = ([laser] for laser in groups[0])
    for lights in groups:
        values = axial_slice(parts, intensity(kernels, lights, parts.box), waves.device.download)
        slices.append((replace(lights[0], number=None) if lights[1:] else lights[0], values))
    if density is not None:
        slices.append((None, axial_slice(parts, density)))
    if parts.world.rank > 0:
        return
    from matplotlib.figure import Figure

    heights = [1.0] * len(slices) + ([1.7, 1.0] if "transmission_0" in history else [1.7])
    figure = Figure(figsize=(8.5, 2.0 * sum(heights)), layout="constrained")
    panels = list(figure.subplots(len(heights), height_ratios=heights))
    time = float(history["time"][-1])
    for light, values in slices:
        _draw_slice(panels.pop(0), waves.optics.grid, light, values, time)
    _draw_history(panels.pop(0), waves.table, history, time)
    if panels:
        _draw_beams(panels[0], history, waves.table, beams)
    figure.savefig(path, dpi=110, format="png")
