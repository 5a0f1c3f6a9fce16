"""The quantities of a laser-plasma run's history, and the record that tells analysis of them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pyf3d.driver.package import Column
from pyf3d.lpi.waves.table import WAVE_TITLES, Beams, LightWave, PlasmaWave, WaveTable
from pyf3d.plasma.kinetic.linear_damping import bounce_names
from pyf3d.wording import labelled

INCIDENT = Column("incident_power", "incident power", "W")
TRANSMISSION = Column("transmission", "transmission", "1", "T")
REFERENCE = Column("reference_power", "reference power for the shares", "W")
IN_EVERY_HISTORY = (
    Column("time", "time", "ps"),
    INCIDENT,
    TRANSMISSION,
    Column("sbs_reflectivity", "SBS reflectivity", "1", "SBS"),
    Column("srs_reflectivity", "SRS reflectivity", "1", "SRS"),
    Column("absorption", "absorption", "1"),
    Column("side_loss", "lost to the rim and to evanescent light", "1"),
    Column("wave_heating", "given to plasma waves", "1"),
    Column("energy_error", "energy not accounted for, of all that has entered", "1"),
    REFERENCE,
)

STOKES = {"q": "along x less along y", "u": "at 45 degrees less at -45", "v": "left less right"}


def column_of(light: LightWave) -> Column:
    """The power that leaves in a light wave."""
    if isinstance(light.source, Beams):
        return TRANSMISSION
    way = "transmission" if light.carrier.forward else "reflectivity"
    return Column(f"{light.name}_{way}", f"{light.title} {way}", "1")


def process_column(light: LightWave) -> Column:
    """The power that leaves in all the light waves of its process."""
    return column_of(replace(light, number=None))


def lens_column(light: LightWave) -> Column:
    """The part of a backward process's column that goes into the beams' lenses."""
    total = process_column(light)
    return Column(f"{total.name}_in_lens", f"{total.title} into the lens", "1")


def with_reduction(columns: Sequence[Column], reduction: str) -> list[Column]:
    return [
        replace(
            c, title=labelled(c.title, reduction), label=c.label and labelled(c.label, reduction)
        )
        if "_reflectivity" in c.name
        else c
        for c in columns
    ]


def _has_column(light: LightWave, counted: Mapping[str, int]) -> bool:
    """An envelope that is added later counts only in its process's column."""
    at_first = counted.get(light.process, 0)
    return light.number is None or (at_first > 1 and light.number <= at_first)


def bouncing_waves(table: WaveTable) -> dict[tuple[str, str], list[PlasmaWave]]:
    """The plasma waves, by the name and the title of their process. Beams that trade nothing yet
    may be tuned to, so CBET is listed wherever there are several envelopes."""
    found: dict[tuple[str, str], list[PlasmaWave]] = {("cbet", "CBET"): []} if table.pairs else {}
    for wave in table.waves:
        light, of_beams = table.daughter_of(wave), table.couplings_of(wave)[0].of_beams
        own = light.process, light.process_title
        found.setdefault(("cbet", "CBET") if of_beams else own, []).append(wave)
    return found


def bounce_columns(process: str, title: str) -> tuple[Column, Column]:
    number, left = bounce_names(process)
    return (
        Column(number, f"bounce number of {title}", "1"),
        Column(left, f"damping that trapping leaves to {title}", "1"),
    )


def history_columns(
    table: WaveTable, beams: int, counted: Mapping[str, int] | None = None, bounces: bool = True
) -> list[Column]:
    """For this many beams that are told apart. Only processes that are on keep their labels.

    `counted` has how many envelopes each process had when the history began. Without `bounces`, as
    in a run that release 0.1.0 began, there are no columns for the bounce number or the lens.
    """
    lights = [light for light in table.lights if not counted or _has_column(light, counted)]
    totals = {column.name: column for column in map(process_column, table.lights)}
    columns = {c.name: c if c.name in totals else replace(c, label=None) for c in IN_EVERY_HISTORY}
    for column in (*totals.values(), *map(column_of, lights)):
        columns.setdefault(column.name, column)
    powers = [INCIDENT, *totals.values(), REFERENCE]
    by_beam = [
        Column(f"{each.name}_{beam}", f"{each.title} of beams[{beam}]", each.unit)
        for beam in range(beams)
        for each in powers
    ]
    found = [*columns.values(), *by_beam, *_of_envelopes(table, powers)]
    if bounces:
        found += dict.fromkeys(lens_column(one) for one in table.lights if not one.carrier.forward)
        found += (each for process in bouncing_waves(table) for each in bounce_columns(*process))
    return found


def transfer_name(giver: LightWave, taker: LightWave) -> str:
    return f"transfer_{giver.name}_to_{taker.name}"


def _of_envelopes(table: WaveTable, powers: list[Column]) -> list[Column]:
    """Those of the laser's envelopes, if it has several."""
    found = []
    for laser in table.lasers if table.pairs else ():
        found += [
            Column(f"{each.name}_{laser.name}", f"{each.title} of {laser.name}", each.unit)
            for each in powers
        ]
        found += [
            Column(
                f"stokes_{letter}_{laser.name}",
                f"polarisation of {laser.name} at the exit, {meaning}",
                "1",
            )
            for letter, meaning in STOKES.items()
        ]
    for giver, taker in table.pairs:
        found.append(
            Column(transfer_name(giver, taker), f"given by {giver.name} to {taker.name}", "1")
        )
    return found


def _beams_along(light: LightWave, table: WaveTable) -> list[int]:
    """The beams of the laser's envelope along which this light goes, if there is one."""
    source = None if light.lens is None else table.lasers[light.lens].source
    return list(source.numbers) if isinstance(source, Beams) else []


def trapping_record(table: WaveTable) -> list[dict[str, Any]]:
    """For each process: its name and title, and whether all its waves trap."""
    return [
        {"name": name, "title": title, "on": all(wave.trapping for wave in waves)}
        for (name, title), waves in bouncing_waves(table).items()
    ]


def table_record(table: WaveTable, counted: Mapping[str, int]) -> dict[str, Any]:
    """The table of waves as each launch keeps it (io/run-format.md)."""
    lights = [
        {
            "name": light.name,
            "title": light.title,
            "column": column_of(light).name if _has_column(light, counted) else "",
            "process": {
                "name": light.process,
                "title": light.process_title,
                "column": process_column(light).name,
            },
            "wavelength": light.carrier.wavelength,
            "carrier": [light.carrier.kx, light.carrier.ky, light.carrier.direction],
            "beams": _beams_along(light, table),
        }
        for light in table.lights
    ]
    waves = [{"name": w.name, "title": WAVE_TITLES[w.kind], "kind": w.kind} for w in table.waves]
    couplings = [
        {"pump": each.pump.name, "daughter": each.daughter.name, "wave": each.wave.name}
        for each in table.couplings
    ]
    return {
        "light": lights,
        "plasma": waves,
        "couplings": couplings,
        "trapping": trapping_record(table),
    }
