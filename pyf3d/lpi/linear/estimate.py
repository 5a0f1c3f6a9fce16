"""`sim.estimate`: the steady solver's input from a problem's axis, and its result labelled."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from pyf3d.driver.grid import Grid
from pyf3d.errors import InputError
from pyf3d.lpi.beams.profiles import PhasePlate
from pyf3d.lpi.crossing.bundles import sines_of
from pyf3d.lpi.linear import steady
from pyf3d.lpi.linear.gain import USUAL_LIGHT, Tilt
from pyf3d.lpi.linear.lasers import Laser
from pyf3d.lpi.linear.lens_gain import LensGain
from pyf3d.lpi.linear.line import LineProblem, LocalGain, axis_of_deck
from pyf3d.lpi.linear.transfer import Transfer, steady_transfer
from pyf3d.lpi.optics import index
from pyf3d.lpi.plan.envelopes import aperture_modes
from pyf3d.lpi.problem import LaserProblem
from pyf3d.lpi.waves.table import BACKWARD, Coupling, LightWave, WaveTable
from pyf3d.parallel.world import World
from pyf3d.plasma.constants import CM2_PER_UM2, JOULES_PER_KEV

if TYPE_CHECKING:
    import xarray as xr

SAMPLES = 401
WATTS_PER_KEV_PER_PS = JOULES_PER_KEV * 1e12


@dataclass(frozen=True, eq=False)
class Band:
    """A process's light in one direction: its continuum, then its seeds. Tables are (frequency,
    stretch)."""

    light: LightWave  # one of its own
    lens: int  # the envelope that it counts for
    frequencies: np.ndarray
    widths: np.ndarray  # that each sample of the continuum stands for
    gain: np.ndarray
    linear: np.ndarray  # (frequency,): the exponent under an undepleted pump
    source: np.ndarray
    depth: np.ndarray
    alpha: np.ndarray
    seed: np.ndarray


def _modes(laser: Laser, wavelengths: np.ndarray) -> np.ndarray:
    """The transverse modes that scatter into an envelope's apertures."""
    size = laser.grid.size
    if not any(isinstance(beam.profile, PhasePlate) for beam in laser.beams):
        return np.ones(wavelengths.shape)
    line = Grid(size, (1, 1, 1))
    modes = np.array([aperture_modes(laser.beams, line, wavelength) for wavelength in wavelengths])
    return modes * laser.power / ((laser.intensity or 1) * size[0] * size[1] * CM2_PER_UM2)


def _thermal(
    axis: LineProblem, laser: Laser, local: LocalGain, frequencies: np.ndarray, gain: np.ndarray
) -> np.ndarray:
    """Te (w_1 / w_r) / (2 pi) a mode, per unit of frequency. Anti-Stokes light is left out."""
    live = local.pole.strength > 0
    if not live.any():
        return np.zeros_like(gain)
    wave = np.interp(local.z, local.z[live], local.pole.frequency[live])
    level = local.between_points(local.at.Te / wave) * WATTS_PER_KEV_PER_PS / (2 * math.pi)
    modes = _modes(laser, axis.problem.wavelength / frequencies) / axis.power
    return np.outer(modes * frequencies * local.frequency**2, level) * (gain > 0)


def _backscatter(table: WaveTable) -> list[Coupling]:
    """The couplings that the estimate takes: the first of each envelope to each backward light."""
    first: dict[tuple[str, str], Coupling] = {}
    for each in table.couplings:
        if each.pump in table.lasers and not each.forward:
            first.setdefault((each.pump.name, each.daughter.name), each)
    return list(first.values())


def _seed_wavelength(light: LightWave, peak: float) -> float:
    given = (light.seed and light.seed.wavelength) or light.carrier.wavelength
    return peak if math.isnan(given) else given


def _direction(axis: LineProblem, light: LightWave) -> tuple[int, Tilt | None]:
    """The envelope nearest to the light's line; and that line's tilt, if it is the light's own."""
    if light.lens is not None or light.seed is None:
        return min(light.lens or 0, len(axis.lasers) - 1), None
    x, y = -index(1.0, axis.conditions.ne[-1]) * np.array(sines_of(light.seed.angle))
    gaps = [math.dist((x, y), laser.tilt) for laser in axis.lasers]
    return gaps.index(min(gaps)), (x, y)


def _band(axis: LineProblem, transfer: Transfer, couplings: list[Coupling]) -> Band:
    light, kind = couplings[0].daughter, couplings[0].wave.kind
    laser = axis.problem.wavelength
    lens, tilt = _direction(axis, light)
    local = LensGain(axis, transfer, kind, BACKWARD, lens, tilt)
    continuum, gain = local.sampled(axis.intensity, SAMPLES)
    left = local.pump_left()
    widths = np.zeros(len(continuum))
    widths[1:] += np.diff(continuum) / 2
    widths[:-1] += np.diff(continuum) / 2
    peak = continuum[(gain @ left).argmax()] if continuum.size else USUAL_LIGHT[kind][1]
    daughters = dict.fromkeys(each.daughter for each in couplings)
    seeded = [each for each in daughters if axis.seeds.get(each.name)]
    lines = np.array([laser / _seed_wavelength(each, laser / peak) for each in seeded])
    if lines.size and lines.min() ** 2 <= axis.conditions.ne.max():
        raise InputError(
            f"The seed of {light.process_title}, at {laser / lines.min():.6g} um, cannot cross the "
            f"box: the density reaches {axis.conditions.ne.max():.3g} nc. Use a shorter wavelength "
            "or box."
        )
    noisy = any(each.wave.noise for each in couplings)
    source = _thermal(axis, axis.lasers[lens], local, continuum, gain) * (widths * noisy)[:, None]
    if lines.size:
        gain = np.concatenate([gain, local.stretches(lines)])
        source = np.pad(source, ((0, len(lines)), (0, 0)))
    frequencies = np.append(continuum, lines)
    gain = gain * axis.intensity
    seeds = np.append(np.zeros(len(continuum)), [axis.seeds[each.name] for each in seeded])
    depth = local.depths(frequencies)
    alpha = local.alphas(frequencies)
    return Band(light, lens, frequencies, widths, gain, gain @ left, source, depth, alpha, seeds)


def _variable(dims: Any, values: Any, title: str, unit: str = "1") -> tuple[Any, ...]:
    return dims, values, {"long_name": title, "units": unit}


def _of_process(bands: dict[Band, np.ndarray], laser: float) -> dict[str, tuple[Any, ...]]:
    """Each band has its light, as (edge, frequency). The gain is that of the best direction."""
    first = next(iter(bands)).light
    name, title, along = first.process, first.process_title, f"{first.process}_wavelength"
    frequencies = np.unique(
        np.concatenate([each.frequencies[: len(each.widths)] for each in bands])
    )
    density, gain = np.zeros(len(frequencies)), np.full(len(frequencies), -np.inf)
    for band, light in bands.items():
        if count := len(band.widths):
            own = band.frequencies[:count]
            density += np.interp(frequencies, own, light[0, :count] / band.widths, 0, 0)
            gain = np.maximum(
                gain, np.interp(frequencies, own, band.linear[:count], -np.inf, -np.inf)
            )
    density *= frequencies**2 / laser
    shares = np.sum([light.sum(axis=1) for light in bands.values()], axis=0)
    return {
        f"{name}_reflectivity": _variable((), shares[0], f"{title} reflectivity"),
        f"{name}_share": _variable("z", shares, f"{title} power over the laser's"),
        along: _variable(along, laser / frequencies[::-1], "vacuum wavelength", "um"),
        f"{name}_spectrum": _variable(along, density[::-1], f"{title} from noise", "1/um"),
        f"{name}_gain": _variable(along, gain[::-1], f"{title} linear gain"),
    }


def _of_envelopes(
    axis: LineProblem, transfer: Transfer, pump: np.ndarray, bands: dict[Band, np.ndarray]
) -> dict[str, tuple[Any, ...]]:
    """As the history has them. Backscatter depletes all the envelopes alike."""
    kept, lasers = pump / (axis.shares @ transfer.left), axis.lasers
    found = {}
    for number, (laser, share) in enumerate(zip(lasers, axis.shares, strict=True)):
        left, name = transfer.left[number] * kept, laser.name
        found[f"incident_power_{name}"] = _variable((), laser.power, f"power of {name}", "W")
        found[f"transmission_{name}"] = _variable((), left[-1], f"transmission of {name}")
        found[f"{name}_share"] = _variable("z", left, f"power of {name} over its own at z = 0")
        for each in {band.light.process: band.light for band in bands}.values():
            own = (
                band for band in bands if (band.lens, band.light.process) == (number, each.process)
            )
            value = sum(bands[band][0].sum() for band in own) / (share or math.inf)
            title = f"{each.process_title} reflectivity of {name}"
            found[f"{each.process}_reflectivity_{name}"] = _variable((), value, title)
    for (i, j), given in transfer.given.items():
        giver, taker = lasers[i].name, lasers[j].name
        value = given @ (kept[1:] + kept[:-1]) / (2 * axis.power)
        found[f"transfer_{giver}_to_{taker}"] = _variable((), value, f"from {giver} to {taker}")
    return found


def _steady_line(axis: LineProblem, transfer: Transfer, bands: list[Band]) -> steady.Line:
    """Its one pump is the sum of the envelopes."""
    within = axis.shares[:, None] * transfer.within
    within /= within.sum(axis=0)
    depths = [line.depths(np.array([line.pump]))[0] for line in transfer.lines]
    alphas = [line.alphas(np.array([line.pump]))[0] for line in transfer.lines]

    def table(name: str) -> np.ndarray:
        parts = [np.zeros((0, within.shape[1])), *(getattr(band, name) for band in bands)]
        return np.ascontiguousarray(np.concatenate(parts).T)

    return steady.Line(
        table("gain"),
        table("source"),
        table("depth"),
        (within * depths).sum(axis=0),
        table("alpha"),
        (within * alphas).sum(axis=0),
        axis.lasers[0].frequency / np.concatenate([[], *(band.frequencies for band in bands)]),
        np.concatenate([[], *(band.seed for band in bands)]),
    )


def backscatter_bands(axis: LineProblem) -> tuple[Transfer, list[Band]]:
    """How the beams trade power, and the light that they scatter back. Not collective."""
    if not axis.intensity:
        raise InputError("The beams have no power, so there is no reflectivity to estimate.")
    directions: dict[tuple[str, int | None], list[Coupling]] = {}
    for each in _backscatter(axis.problem.draft):
        lens = None if each.daughter.lens is None else min(each.daughter.lens, len(axis.lasers) - 1)
        directions.setdefault((each.daughter.process, lens), []).append(each)
    transfer = steady_transfer(axis)
    return transfer, [_band(axis, transfer, couplings) for couplings in directions.values()]


def estimate_variables(
    axis: LineProblem, known: tuple[Transfer, list[Band]] | None = None
) -> dict[str, tuple[Any, ...]]:
    """The variables of the dataset, as plain data. Not collective."""
    transfer, bands = known or backscatter_bands(axis)
    found = steady.solve(_steady_line(axis, transfer, bands))
    variables = {
        "z": _variable("z", transfer.lines[0].edges, "z", "um"),
        "incident_power": _variable((), axis.power, "incident power", "W"),
        "transmission": _variable((), found.pump[-1], "transmission"),
        "absorption": _variable((), found.absorbed, "absorption"),
        "wave_heating": _variable((), found.heating, "given to plasma waves"),
        "sbs_reflectivity": _variable((), 0.0, "SBS reflectivity"),
        "srs_reflectivity": _variable((), 0.0, "SRS reflectivity"),
        "laser_share": _variable("z", found.pump, "laser power over its own at z = 0"),
    }
    ends = np.cumsum([len(band.frequencies) for band in bands], dtype=int)
    lights = dict(zip(bands, np.split(found.light, ends, axis=1), strict=False))
    for process in dict.fromkeys(band.light.process for band in bands):
        own = {band: light for band, light in lights.items() if band.light.process == process}
        variables |= _of_process(own, axis.problem.wavelength)
    if len(axis.lasers) > 1:
        variables |= _of_envelopes(axis, transfer, found.pump, lights)
    return variables


def estimate(problem: LaserProblem, axis: LineProblem | None, world: World) -> "xr.Dataset":
    """Collective. Without an `axis`, it is that of the deck."""
    import xarray as xr

    taken = _backscatter(problem.draft)
    others = (each for each in problem.draft.scatterings if each.is_matched and each not in taken)
    if left := list(dict.fromkeys(each.daughter.title for each in others)):
        world.warn(f"The estimate is of plain backscatter alone: it leaves {', '.join(left)} out.")
    variables = world.on_root(lambda: estimate_variables(axis or axis_of_deck(problem)))
    return xr.Dataset({name: tuple(variable) for name, variable in variables.items()})
