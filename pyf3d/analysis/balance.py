"""Where the laser's power went, as a table."""

from typing import Any, NamedTuple

from pyf3d.analysis.averaging import window_of
from pyf3d.analysis.laser_run import ALWAYS_LISTED, history_and_waves, processes_of
from pyf3d.analysis.reader import RunReader
from pyf3d.plasma.time_means import Average, mean_share, time_average, watts

_LOSSES = {
    "absorption": "absorbed",
    "wave_heating": "given to plasma waves",
    "side_loss": "lost sideways",
}


class Balance(NamedTuple):
    incident: Average  # W
    shares: dict[str, Average]  # they sum to 1


def power_balance(run: RunReader, between: Any) -> Balance:
    history, waves = history_and_waves(run)
    laser, *forward = processes_of(waves.forward)
    backward = processes_of(waves.backward)
    fates = {laser.column: "transmitted"}
    for process in (*ALWAYS_LISTED, *backward):
        fates[process.column] = f"backscattered by {process.title}"
    for process in forward:
        fates[process.column] = f"scattered forward by {process.title.removeprefix('forward ')}"
    shown_if_zero = [process.column for process in (laser, *backward)]
    times = history["time"].values
    incident = history["incident_power"].values
    window = window_of(between, history)
    powers = {
        title: watts(history, column)
        for column, title in (fates | _LOSSES).items()
        if column in shown_if_zero or (column in history and history[column].any())
    }
    powers["change of the light in the box, less seeds"] = incident - sum(powers.values())
    means = {title: mean_share(history, each, window) for title, each in powers.items()}
    return Balance(time_average(times, incident, window), means)
