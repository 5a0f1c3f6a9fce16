"""The lines that close a laser-plasma run: where the power went."""

import math
from typing import TYPE_CHECKING

from pyf3d.lpi.diagnostics.columns import (
    lens_column,
    process_column,
    transfer_name,
    trapping_record,
)
from pyf3d.lpi.waves.table import WaveTable
from pyf3d.plasma.kinetic.linear_damping import verdict
from pyf3d.plasma.stretch import steady_stretch
from pyf3d.plasma.time_means import Average, Window, mean_share, time_weights, watts
from pyf3d.wording import labelled

if TYPE_CHECKING:
    import xarray as xr

DRIFT = 0.05  # between the halves of an average, past which it has not settled
CHANCE = 1.25  # errors of the mean, by which its halves may also differ; a trend gives about 1.7
FILLING = 0.02  # of the power: if more stays in the box, the light has not crossed it yet
_LOSSES = {
    "absorption": "absorbed",
    "wave_heating": "given to plasma waves",
    "side_loss": "lost sideways",
}


def _percent(share: float, error: float = math.nan) -> str:
    bar = f" +/- {100 * error:.2g}" if math.isfinite(error) else ""
    return f"{100 * share:8.3g}{bar} %"


def _unsettled(history: "xr.Dataset", column: str, title: str, mean: Average) -> str:
    start, stop = mean.between
    halves = (start, (start + stop) / 2), ((start + stop) / 2, stop)
    times, incident = history["time"].values, history["incident_power"].values
    if not all(time_weights(times, half) @ incident > 0 for half in halves):
        return f"Not settled: the {title} has too few samples. Run for longer."
    first, second = (mean_share(history, watts(history, column), half).value for half in halves)
    if abs(second - first) <= max(DRIFT * abs(second), CHANCE * mean.error):
        return f"The {title} varies too slowly for its error to be more than rough. Run for longer."
    return (
        f"Not settled: the {title} is {100 * first:.3g} % in the first half of that time and "
        f"{100 * second:.3g} % in the second. Run for longer."
    )


def _balance(table: WaveTable, history: "xr.Dataset", window: Window, reduction: str) -> list[str]:
    def mean(column: str) -> Average:
        return mean_share(history, watts(history, column), window)

    shares = {"transmission": mean("transmission").value}
    rows = {"transmitted": _percent(shares["transmission"])}
    doubts = []
    for light, *_ in list(table.by_process().values())[1:]:
        total = process_column(light)
        share = shares[total.name] = mean(total.name).value
        if light.carrier.forward:
            if share:
                rows[total.title] = _percent(share)
            continue
        quoted = lens_column(light) if lens_column(light).name in history else total
        found = mean(quoted.name)
        rows[labelled(quoted.title, reduction)] = _percent(found.value, found.error)
        if quoted is not total:
            rows[labelled(f"{total.title} at all angles", reduction)] = _percent(share)
        if found._is_doubtful:
            title = labelled(total.title, reduction)
            doubts.append(_unsettled(history, quoted.name, title, found))
    for column, title in _LOSSES.items():
        shares[column] = mean(column).value
        if shares[column]:
            rows[title] = _percent(shares[column])
    if abs(rest := 1 - sum(shares.values())) >= 1e-3:
        rows["change of the light in the box, less seeds"] = _percent(rest)
    if rest > FILLING and not any(each.startswith("Not settled") for each in doubts):
        doubts.append("Not settled: the light in the box is still growing. Run for longer.")
    width = max(map(len, rows))
    return [*(f"  {title:<{width}}  {text}" for title, text in rows.items()), *doubts]


def _by_envelope(
    table: WaveTable, history: "xr.Dataset", window: Window, reduction: str
) -> list[str]:
    """For each of the laser's envelopes, if it has several."""
    weights = time_weights(history["time"].values, window)
    titles = {"transmission": "transmitted"}
    for light in table.scattered:
        own = "" if light.carrier.forward else reduction
        titles[process_column(light).name] = labelled(light.process_title, own)
    found = []
    for laser in table.lasers if table.pairs else ():
        suffix = f"_{laser.name}"
        if incident := weights @ history[f"incident_power{suffix}"].values:
            shares = (
                f"{100 * weights @ watts(history, name, suffix) / incident:.3g} % {title}"
                for name, title in titles.items()
            )
            found.append(f"Of {laser.name}'s {incident:.3g} W: {', '.join(shares)}.")
    for pair in table.pairs:
        if traded := weights @ watts(history, transfer_name(*pair)):
            giver, taker = pair if traded > 0 else pair[::-1]
            found.append(f"By CBET, {giver.name} gives {abs(traded):.3g} W to {taker.name}.")
    return found


def _trapping(table: WaveTable, history: "xr.Dataset", window: Window) -> list[str]:
    """Whether each process's linear damping held."""
    weights = time_weights(history["time"].values, window)
    samples, weights = history.isel(time=weights > 0), weights[weights > 0]
    return [
        line
        for each in trapping_record(table)
        for line in verdict(
            samples, weights / weights.mean(), each["name"], each["title"], each["on"]
        )
    ]


def lines(table: WaveTable, history: "xr.Dataset", reduction: str) -> list[str]:
    window, words = steady_stretch(history)
    incident = time_weights(history["time"].values, window) @ history["incident_power"].values
    if not incident > 0:
        return ["No laser power entered."]
    return [
        f"Of {incident:.3g} W, averaged from {window[0]:.4g} to {window[1]:.4g} ps, {words}:",
        *_balance(table, history, window, reduction),
        f"Energy balances to {abs(float(history['energy_error'].values[-1])):.1e} of what entered.",
        *_by_envelope(table, history, window, reduction),
        *_trapping(table, history, window),
    ]
