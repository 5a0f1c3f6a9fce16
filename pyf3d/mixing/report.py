"""What a mixing run says: its outline, summary and picture, its cautions, and why it stopped."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyf3d.driver.grid import Grid
from pyf3d.driver.picture import thinned
from pyf3d.mixing.fluid import Fluid
from pyf3d.mixing.measures import Layer, Measures
from pyf3d.mixing.settings import Settings
from pyf3d.wording import counted, shape_in_words

if TYPE_CHECKING:
    import xarray as xr

# A run is stopped well before it overflows, so that no checkpoint holds a state beyond saving.
LOWEST_DENSITY = 0.1  # of the light fluid's
LARGEST_ENERGY_ERROR = 0.3
BRISK = 0.1  # zones per step: a slower flow may have little energy to measure an error against
NOTABLE_OVERSHOOT = 0.15  # of the difference between the fluids

HEIGHTS = ("bubble_height", "spike_height", "mixing_width")
ENERGIES = ("released_energy", "kinetic_energy", "dissipated_energy", "filtered_energy")


def outline(fluid: Fluid, layer: Layer, threads: int, variant: str) -> list[str]:
    settings = fluid.settings
    zones = shape_in_words(fluid.decomposition.shape[::-1])
    ranks = shape_in_words(fluid.decomposition.counts[::-1])
    fluids = f"One fluid of density {layer.light:g}"
    if not layer.is_uniform:
        fluids = (
            f"Densities {layer.light:.4g} and {layer.heavy:.4g} (Atwood number {layer.atwood:.3g})"
        )
    methods = zip("zyx", fluid.compact.methods, strict=True)
    split = "".join(f", {method} along {axis}" for axis, method in methods if method != "whole")
    return [
        f"{fluids}, gravity {settings.gravity:g}, viscosity {settings.viscosity:g}, "
        f"diffusivity {settings.diffusivity:g}, filter {settings.filter or 'off'}",
        f"{zones} zones on {ranks} ranks{split}; {counted(threads, 'thread')} each, {variant}",
    ]


def summary(layer: Layer, history: "xr.Dataset") -> list[str]:
    last = {name: float(history[name][-1]) for name in history.data_vars}
    mixed = (
        f"Mixing width {last['mixing_width']:.4g} (bubbles {last['bubble_height']:.3g}, spikes "
        f"{last['spike_height']:.3g}), mixedness {last['mixedness']:.3f}, alpha {last['alpha']:.3g}"
    )
    return [
        *([] if layer.is_uniform else [mixed]),
        f"Energy: {last['released_energy']:.4g} released, {last['kinetic_energy']:.4g} kinetic, "
        f"{last['dissipated_energy']:.4g} lost to viscosity, {last['filtered_energy']:.4g} to the "
        "filter",
        f"Errors: energy {last['energy_error']:.1e}; mass {last['mass_correction']:.1e}, corrected",
    ]


def _draw_history(axes: Any, history: "xr.Dataset", names: tuple[str, ...], label: str) -> None:
    for name in names:
        title = name.removesuffix("_energy").replace("_", " ")
        axes.plot(history["time"].values, history[name].values, label=title)
    axes.set(xlabel="time", ylabel=label, xlim=(0, None))
    axes.grid(alpha=0.3)
    axes.legend(loc="upper left")


def draw(
    density: Any, grid: Grid, layer: Layer, time: float, history: "xr.Dataset", path: Path
) -> None:
    """Not collective. The `density` on a slice through the axis, the growth, and the energy."""
    from matplotlib.figure import Figure

    across = 2 if grid.zones[0] > 1 else 1
    figure = Figure(figsize=(9, 5), layout="constrained")
    panels = figure.subplot_mosaic("ab\nac", width_ratios=(1.15, 1))
    width, depth = grid.size[2 - across], grid.size[2]
    image = panels["a"].imshow(
        density,
        origin="lower",
        aspect="equal" if 0.2 < width / depth < 5 else "auto",
        extent=(-width / 2, width / 2, 0, depth),
        cmap="RdYlBu_r",
        vmin=layer.light,
        vmax=layer.heavy,
    )
    panels["a"].set(xlabel="zyx"[across], ylabel="z", title=f"Density at t = {time:.4g}")
    figure.colorbar(image, ax=panels["a"], pad=0.02, shrink=0.8)
    history = thinned(history)
    _draw_history(panels["b"], history, HEIGHTS, "height")
    _draw_history(panels["c"], history, ENERGIES, "energy")
    figure.savefig(path, dpi=100, format="png")


def instability(fluid: Fluid, old: Measures, new: Measures, energy_error: float) -> str | None:
    """What shows that the step from `old` to `new` has gone wrong."""
    if not math.isfinite(new.mass + new.kinetic + new.dissipating + new.working):
        return "the fields are no longer finite"
    if new.low < min(LOWEST_DENSITY * fluid.bounds[0], old.low):
        return f"the density has fallen to {new.low:.3g}"
    brisk = new.crossing * fluid.integrator.last_step > BRISK
    if brisk and energy_error > LARGEST_ENERGY_ERROR:
        return "the kinetic energy is growing with nothing to drive it"
    return None


def advice(symptom: str, settings: Settings, longest_step: float, step: int, time: float) -> str:
    if not isinstance(settings.dt, str) and settings.dt > longest_step:
        name = "dt"
        remedy = 'The flow has outgrown the fixed step. Use dt="auto"'
    else:
        name = "filter" if settings.filter < 1 else "diffusivity"
        stronger = "use filter=1, " if settings.filter < 1 else ""
        remedy = (
            f"The flow has become finer than the grid resolves. To cure that, {stronger}raise the "
            "viscosity and diffusivity, or start again with more zones"
        )
    return (
        f"The run went unstable at step {step}, t = {time:.6g}: {symptom}. {remedy}. "
        "Its checkpoints are untouched: to resume from one with a change, name the change, as in "
        f"allow_changes=['{name}']."
    )


def overshoot(bounds: list[float], state: Measures, time: float) -> str | None:
    """A warning, if the density has gone notably beyond the fluids' own."""
    light, heavy = bounds
    beyond = max(light - state.low, state.high - heavy)
    if beyond <= max(NOTABLE_OVERSHOOT * (heavy - light), 1e-10 * heavy):
        return None
    return (
        f"At t = {time:.4g} the density runs from {state.low:.3g} to {state.high:.3g}, "
        f"beyond the fluids' {light:.3g} and {heavy:.3g}: the grid does not resolve "
        "the flow. Raise the diffusivity, or use more zones."
    )
