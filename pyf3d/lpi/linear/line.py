"""A problem along one line parallel to z, which costs the same however large its planes are."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pyf3d import units
from pyf3d.driver.grid import Grid
from pyf3d.errors import InputError
from pyf3d.lpi.beams.description import Beam, check_intensity
from pyf3d.lpi.beams.entrance import Entrance
from pyf3d.lpi.beams.pattern import polarisations_of
from pyf3d.lpi.beams.profiles import has_formula
from pyf3d.lpi.crossing.bundles import SPREAD
from pyf3d.lpi.dimensions import effective_area
from pyf3d.lpi.linear.gain import (
    GainLine,
    Tilt,
    index_along_z,
    langdon_alpha,
    langdon_depths,
    light_left,
    opacity,
)
from pyf3d.lpi.linear.lasers import Ingredient, Laser, coarse_plane, lasers_of
from pyf3d.lpi.linear.lit_plasma import mean_brightness
from pyf3d.lpi.optics import Optics
from pyf3d.lpi.plan.choices import Plan
from pyf3d.lpi.problem import LaserProblem
from pyf3d.lpi.settings import Settings
from pyf3d.lpi.waves.table import FORWARD
from pyf3d.parallel.box import Box
from pyf3d.parallel.world import MPI, World
from pyf3d.plasma.constants import CM2_PER_UM2, LIGHT_SPEED
from pyf3d.plasma.medium import Conditions, Medium

MOST_ZONES = 1 << 16  # sampled along the axis
MOST_POINTS = 384  # of those, at which the gain is evaluated; fewer with over two envelopes
MOST_PATTERN = 1 << 24  # zones in a plane on which a beam's pattern is made to find its power


@dataclass(frozen=True)
class LineProblem:
    problem: LaserProblem
    medium: Medium
    conditions: Conditions
    lasers: list[Laser]
    seeds: dict[str, float]  # their shares, by the light waves of `problem.draft`

    @property
    def intensity(self) -> float:
        """Of all the beams, in W/cm^2."""
        return sum(laser.intensity for laser in self.lasers)

    @property
    def power(self) -> float:
        return sum(laser.power for laser in self.lasers)

    @property
    def shares(self) -> np.ndarray:
        """Of that power, by envelope."""
        powers = np.array([laser.power if self.power else 1.0 for laser in self.lasers])
        return np.asarray(powers / powers.sum())

    def envelope(self, given: Any, name: str) -> int:
        """The place of the one that has this name, or the beam of this number."""
        names = [laser.name for laser in self.lasers]
        if isinstance(given, str):
            return names.index(units.choice(given, names, name))
        number, count = units.whole(given, name, minimum=0), len(self.problem.beams)
        if number >= count:
            raise InputError(
                f"{name} = {number}, but the beams are numbered from 0 to {count - 1}."
            )
        return next(i for i, each in enumerate(self.lasers) if number in each.bundle.beams)

    @property
    def langdon(self) -> float:
        """The intensity that counts in Langdon's factor: 0 if the deck turns that off."""
        return 0.0 if self.problem.absorbing and not self.problem.langdon else self.intensity


def _measured(
    beam: Beam, number: int, intensity: float, power: float, entrance: Entrance | None, world: World
) -> Ingredient:
    """Collective. A beam from a file or a function needs the `entrance`."""
    in_file = entrance.files.polarisations(beam) if entrance else []
    vectors = polarisations_of(beam, in_file, f"beams[{number}]")
    if entrance is None or has_formula(beam.profile):
        return Ingredient(beam, intensity, power, vectors)
    plane = coarse_plane(entrance.optics.grid)
    brightness = mean_brightness(entrance, number, world, plane.y, plane.x)
    spread = entrance.apertures()[number].get("half_width", 0.0) / SPREAD
    return Ingredient(beam, intensity, power, vectors, brightness, spread)


def _as_entering(entrance: Entrance, beams: Sequence[Beam], world: World) -> list[Ingredient]:
    rows = zip(beams, entrance.mean_intensities(beams), entrance.powers(beams), strict=True)
    return [
        _measured(beam, number, intensity, power, entrance, world)
        for number, (beam, intensity, power) in enumerate(rows)
    ]


def _as_described(problem: LaserProblem, medium: Medium, line: Conditions) -> list[Ingredient]:
    grid, beams, found = problem.grid, problem.beams, []
    areas = [area * CM2_PER_UM2 for beam in beams if (area := effective_area(beam, grid))]
    if len(areas) == len(beams):
        for number, (beam, area) in enumerate(zip(beams, areas, strict=True)):
            intensity = beam.intensity if beam.power is None else beam.power / area
            check_intensity(intensity, beam.wavelength, f"The intensity of beams[{number}]")
            found.append(_measured(beam, number, intensity, intensity * area, None, medium.world))
        return found
    if grid.zones[0] * grid.zones[1] > MOST_PATTERN:
        raise InputError(
            f"A beam from a file or a function is surveyed on one plane, of at most {MOST_PATTERN} "
            "zones. Use fewer zones across the box for the survey."
        )
    optics = Optics(
        replace(grid, zones=(*grid.zones[:2], len(line.ne))), medium.wavelength, line.ne
    )
    entrance = Entrance(beams, optics, 0, medium.world, bundles=problem.bundles)
    return _as_entering(entrance, beams, medium.world)


def axis_of_deck(problem: LaserProblem) -> LineProblem:
    """Not collective: this process alone samples the plasma."""
    grid = Grid(problem.grid.size, (1, 1, min(problem.grid.zones[2], MOST_ZONES)))
    alone = World(MPI.COMM_SELF)
    medium = Medium(problem.plasma, grid, problem.wavelength, Box.whole(grid.shape), alone)
    line = medium.lineout(0, 0)
    lasers = lasers_of(problem.grid, problem.bundles, _as_described(problem, medium, line), line.ne)
    return LineProblem(problem, medium, line, lasers, problem.draft.seed_shares({}))


def present_line(plan: Plan, settings: Settings, x: float = 0.0, y: float = 0.0) -> LineProblem:
    """Collective. The plasma through (x, y) in um, and the beams and seeds, as they are now."""
    problem, medium, grid = plan.problem, plan.medium, plan.optics.grid
    for letter, value, length in zip("xy", (x, y), grid.size, strict=False):
        if abs(value) > length / 2:
            raise InputError(
                f"gain_spectrum {letter} = {value:g} um is outside the box, +-{length / 2:g} um."
            )
    line = medium.lineout(int(abs(grid.x - x).argmin()), int(abs(grid.y - y).argmin()))
    beams = _as_entering(plan.entrance, settings.beams, medium.world)
    lasers = lasers_of(problem.grid, plan.entrance.bundles, beams, line.ne)
    return LineProblem(problem, medium, line, lasers, problem.draft.seed_shares(settings.changes))


class LocalGain(GainLine):
    """One process's gain in each stretch of the axis, per W/cm^2 of the pump there. The light
    goes along a laser with the tilt `lens`, which by default is the pump's.

    The stretches lie between `edges`: the box's ends and the points `z`. Arrays over them are
    (frequency, stretch).
    """

    def __init__(
        self, axis: LineProblem, kind: str, direction: int, pump: Laser, lens: Tilt | None = None
    ) -> None:
        super().__init__(
            axis.medium,
            axis.conditions,
            kind,
            pump.frequency,
            absorbing=False,
            most_points=2 * MOST_POINTS // max(len(axis.lasers), 2),
            forward=direction == FORWARD,
            tilt=pump.tilt,
            lens=lens,
        )
        self.edges = np.concatenate([[0], self.z, [axis.medium.grid.size[2]]])
        self.middles = (self.edges[1:] + self.edges[:-1]) / 2
        self.absorbing = axis.problem.absorbing
        self._langdon = axis.langdon
        self.resonant, self.k, self.pole = self._poles

    @property
    def live(self) -> np.ndarray:
        """The points that have a resonance whose light gets out."""
        return self._gets_out(self.resonant, self.pole)

    def between_points(self, values: np.ndarray) -> np.ndarray:
        """The mean in each stretch, of values at the points."""
        padded = np.concatenate([values[..., :1], values, values[..., -1:]], axis=-1)
        return (padded[..., 1:] + padded[..., :-1]) / 2

    def depths(self, frequencies: np.ndarray, always: bool = False) -> np.ndarray:
        """The optical depth of each stretch in weak light: 0 without `Absorption`, unless
        `always`."""
        rate = opacity(self.medium, self.at, frequencies[:, None], self.lens)
        return self.between_points(rate) * np.diff(self.edges) * (self.absorbing or always)

    def alphas(self, frequencies: np.ndarray) -> np.ndarray:
        """Langdon's alpha in each stretch, from light that has the laser's power at z = 0."""
        alpha = langdon_alpha(self.medium, self.at, frequencies[:, None], self.lens)
        return self.between_points(alpha) * self._langdon

    def pump_depths(self, always: bool = False) -> np.ndarray:
        """As `depths`, with Langdon's factor for a pump that is not scattered."""
        pump = np.array([self.pump])
        return langdon_depths(self.depths(pump, always)[0], self.alphas(pump)[0])

    def pump_left(self) -> np.ndarray:
        """The share of the pump that absorption leaves in each stretch."""
        return light_left(self.pump_depths())

    def sampled(self, intensity: float, samples: int) -> tuple[np.ndarray, np.ndarray]:
        """Rising frequencies, close enough to integrate exp(gain) over, and their `stretches`."""
        frequencies = self.spectrum(samples)[0]
        if not frequencies.size:
            return frequencies, np.zeros((0, len(self.edges) - 1))
        local, left = self.stretches(frequencies), self.pump_left() * intensity
        for _ in range(5):
            gains = local @ left
            # Depletion holds the gain that light really gets to about 25.
            gains *= min(1, 25 / max(gains.max(), 1))
            matters = np.maximum(gains[1:], gains[:-1]) > max(gains.max() - 8, 0)
            coarse = np.flatnonzero(matters & (abs(np.diff(gains)) > 0.25))
            if not 0 < coarse.size < 2 * samples:
                break
            added = (frequencies[coarse] + frequencies[coarse + 1]) / 2
            frequencies = np.insert(frequencies, coarse + 1, added)
            local = np.insert(local, coarse + 1, self.stretches(added), axis=0)
        return frequencies, local


def transit_time(axis: LineProblem) -> float:
    """How long the laser takes to cross the box, in ps."""
    slowness = max(
        float(np.mean(1 / index_along_z(1.0, axis.conditions.ne, laser.tilt)))
        for laser in axis.lasers
    )
    return axis.medium.grid.size[2] * slowness / LIGHT_SPEED
