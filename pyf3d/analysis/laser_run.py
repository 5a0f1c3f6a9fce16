"""What the measurements need to know of a laser-plasma run: its settings, beams and waves."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

import xarray as xr
from msgspec import Struct, ValidationError, convert

from pyf3d import units
from pyf3d.analysis.reader import RunReader
from pyf3d.errors import InputError, StorageError, UnknownNameError, suggestion
from pyf3d.plasma.from_file.account import Entry


class Process(Struct, frozen=True):
    """The laser, or a kind of scattering."""

    name: str
    title: str
    column: str  # of the history: the share of the power that leaves in all its waves


class LightWave(Struct, frozen=True):
    name: str  # the names of its fields begin with this
    title: str
    column: str  # of the history: the share of the power that leaves in this wave; or empty
    process: Process
    wavelength: float  # um, in vacuum
    carrier: tuple[float, float, Literal[1, -1]]  # Kx, Ky and the sign of kz
    beams: tuple[int, ...] = ()  # those of the laser's envelope along which it goes


# Histories, feedback files and scans have columns for these, even if the run lacks them.
ALWAYS_LISTED = (
    Process("sbs", "SBS", "sbs_reflectivity"),
    Process("srs", "SRS", "srs_reflectivity"),
)


def processes_of(waves: Iterable[LightWave]) -> list[Process]:
    return list(dict.fromkeys(wave.process for wave in waves))


class Trapping(Struct, frozen=True):
    """Whether a process's plasma waves trap particles."""

    name: str
    title: str
    on: bool


class Waves(Struct, frozen=True):
    """The table's plasma waves and couplings are not read, since no instrument sees them."""

    light: list[LightWave]  # the laser is first
    trapping: tuple[Trapping, ...] = ()

    @property
    def forward(self) -> list[LightWave]:
        return [wave for wave in self.light if wave.carrier[2] > 0]

    @property
    def backward(self) -> list[LightWave]:
        return [wave for wave in self.light if wave.carrier[2] < 0]

    def backscattered(self, given: Any) -> tuple[list[LightWave], str]:
        """The backward waves of a process, or one wave, or "all"; and a title for their light."""
        name = str(given).lower()
        if name == "all" and self.backward:
            return self.backward, "backscattered"
        if found := _named(self.backward, name):
            return found, found[0].title if len(found) == 1 else found[0].process.title
        absent = {each.name: each.title for each in ALWAYS_LISTED} | {"all": "backscatter"}
        if name in absent:
            remedy = "A deck lists pf.SBS() or pf.SRS() in physics."
            raise InputError(f"The run has no {absent[name]}. {remedy}")
        names = [name for wave in self.backward for name in (wave.process.name, wave.name)]
        hint = suggestion(given, [*names, *absent])
        raise UnknownNameError(f"There is no backscatter named {given!r}. {hint}")

    @property
    def lasers(self) -> list[LightWave]:
        return [wave for wave in self.light if wave.process == self.light[0].process]

    def beams(self, given: Any, count: int) -> list[int]:
        """Out of `count`: one by its number; those of an envelope such as "laser2"; or all."""
        if given is None or given == self.light[0].process.name:
            return list(range(count))
        if isinstance(given, str) and not given.isdecimal():
            if found := _named(self.lasers, given.lower()):
                return list(found[0].beams or range(count))
            hint = suggestion(given, [wave.name for wave in self.lasers])
            raise UnknownNameError(f"beam takes a number or an envelope, not {given!r}. {hint}")
        if (number := units.whole(given, "beam", minimum=0)) >= count:
            raise InputError(f"There is no beam {number}: the run has {count}, numbered from 0.")
        return [number]

    def transmitted(self, given: Any) -> list[LightWave]:
        """The forward waves of the laser or of a process, or one wave."""
        if found := _named(self.forward, str(given).lower()):
            return found
        hint = suggestion(given, [process.name for process in processes_of(self.forward)])
        raise UnknownNameError(f"The run transmits no light named {given!r}. {hint}")


def _named(waves: list[LightWave], name: str) -> list[LightWave]:
    return [wave for wave in waves if name in (wave.name.lower(), wave.process.name.lower())]


def _waves_of_first_release(choices: Any, laser_wavelength: Any) -> Waves:
    """Release 0.1.0 recorded no table, but only each scattered wave's name and wavelength.

    The name is that of its process, with a number if the process has several waves.
    """
    laser = Process("laser", "laser", "transmission")
    forward = Process("forward_srs", "forward SRS", "forward_srs_transmission")
    processes = {each.name: each for each in (laser, *ALWAYS_LISTED, forward)}
    wavelengths = {"laser": laser_wavelength} | choices["wavelengths"]
    light = []
    for name, wavelength in convert(wavelengths, dict[str, float]).items():
        process = processes[name.rstrip("0123456789")]
        title = f"{process.title} {name.removeprefix(process.name)}".strip()
        column = process.column.replace(process.name, name)
        way: Literal[1, -1] = 1 if process in (laser, forward) else -1
        light.append(LightWave(name, title, column, process, wavelength, (0.0, 0.0, way)))
    return Waves(light)


def history_and_waves(run: RunReader) -> tuple[xr.Dataset, Waves]:
    """Of a laser-plasma run. The history has each column that the waves name."""
    history = run.history
    if "incident_power" not in history:
        raise InputError(f"The run in {run.directory} is not a laser-plasma run.")
    waves = waves_of(run)
    if not waves.forward:
        raise _damaged(run, "it has no laser")
    for wave in waves.light:
        if not {wave.column or wave.process.column, wave.process.column} <= set(history):
            raise _damaged(run, f"the history has no column for {wave.name!r}")
    return history.assign_attrs(changed_at=[each["time"] for each in run.changes]), waves


def settings_of(run: RunReader) -> dict[str, Any]:
    return next((launch["settings"] for launch in reversed(run.launches)), {})


def reduction_of(run: RunReader) -> str:
    """How a laser-plasma run's grid falls short of three dimensions, if it does."""
    across = sum(zones > 1 for zones in settings_of(run)["grid.zones"][:2])
    return ("1D", "2D", "slab" if run.launches[-1]["records"].get("reduction") else "")[across]


def beam_count(settings: Mapping[str, Any]) -> int:
    return sum(name.startswith("beams[") and name.endswith("]") for name in settings)


def about(title: str, unit: str) -> dict[str, str]:
    """The attributes of a measured array."""
    return {"long_name": title, "units": unit}


def waves_of(run: RunReader) -> Waves:
    """At the latest launch. A run of another physics package has none."""
    launches = run.launches
    try:
        if launches and "waves" in launches[-1]["records"]:
            return convert(launches[-1]["records"]["waves"], Waves)
        if wavelength := settings_of(run).get("beams[0].wavelength"):
            return _waves_of_first_release(launches[-1]["choices"], wavelength)
    except (ValidationError, KeyError, TypeError) as error:
        raise _damaged(run, str(error)) from None
    return Waves([])


class Limit(Struct, frozen=True):
    """How near the run began to physics that the model lacks."""

    title: str
    text: str


def _recorded(run: RunReader, name: str, kind: Any) -> Any:
    """A list or a dict from the latest launch. It is empty if release 0.1.0 made that launch."""
    records: Any = next((launch["records"] for launch in run.launches[-1:]), {})
    try:
        return convert(records[name], kind) if name in records else kind()
    except ValidationError as error:
        raise _damaged(run, str(error), f"record of the {name}") from None


def variables_of(run: RunReader) -> list[Entry]:
    """What the run made of its files' variables."""
    recorded = _recorded(run, "variables", list[dict[str, str]])
    return [Entry(*(each.get(key, "") for key in Entry._fields)) for each in recorded]


def limits_of(run: RunReader) -> list[Limit]:
    return list(_recorded(run, "limits", list[Limit]))


def ranges_of(run: RunReader) -> dict[str, tuple[float, float]]:
    """The least and the most of each of the deck's profiles."""
    return dict(_recorded(run, "ranges", dict[str, tuple[float, float]]))


def _damaged(run: RunReader, fault: str, part: str = "table of waves") -> StorageError:
    return StorageError(
        f"The {part} in the latest launch.json of {run.directory} is damaged: {fault}. "
        "Restore that file from a copy."
    )
