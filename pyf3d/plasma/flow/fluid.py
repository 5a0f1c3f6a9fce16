"""The medium's fields as the flow's kernels see them. csrc/flow/fluid.h gives the layout."""

import math
import operator
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from pyf3d.errors import InputError
from pyf3d.native import core
from pyf3d.parallel.box import Box
from pyf3d.parallel.vectors import aligned_zeros
from pyf3d.plasma import planes
from pyf3d.plasma.constants import ELECTRON_MASS_AMU, ELECTRON_REST_ENERGY, LIGHT_SPEED
from pyf3d.plasma.medium import Medium

AMU = ELECTRON_REST_ENERGY / (ELECTRON_MASS_AMU * LIGHT_SPEED**2)  # keV ps^2 / um^2
VELOCITIES = ("uz", "uy", "ux")


class PlaneMeasures(NamedTuple):
    """A value for each of this rank's parts of planes."""

    faults: np.ndarray
    pace: np.ndarray  # 1/ps
    sums: np.ndarray  # a column for each field


def _zeros(box: Box, place: int) -> np.ndarray:
    """Padded, or the planes that a line along z crosses would all share a set of the cache. For
    the same reason each array starts at its own `place`."""
    zones = planes.zone_count(box)
    width = planes.pitch(box) if zones >= 256 else zones
    start = 5 * planes.LANES * place
    values = aligned_zeros((start + box.shape[0] * width,))[start:]
    return planes.unpadded(values.reshape(-1, width), box)


class Fluid:
    """Not collective. An evolving field is its float32 in the medium, plus `low`: the part that
    rounding to float32 left out, less any lead that the medium has been given. The `background` is
    the deck's plasma, as compact as it came."""

    def __init__(
        self,
        medium: Medium,
        evolving: Iterable[str],
        remembered: Iterable[str],
        isothermal: bool,
        held: bool,
    ) -> None:
        self.medium = medium
        self.held = held
        self._options = (isothermal, held, medium.variant, medium.threads)
        self.names = ["ne", "Te", "Ti", *VELOCITIES]
        self._constants: dict[str, np.ndarray] = {}
        self._bound: tuple[list[np.ndarray], Any] | None = None
        self._ions = self._mixed_ions() if medium.composition else [self._mean_ion()]
        self.background = {
            name: self.high(name).copy() for name in (self.names if held else remembered)
        }
        self.low = {name: _zeros(medium.box, 2 * n) for n, name in enumerate(evolving)}
        for n, name in enumerate(self.low):
            if name != "ne":  # which lives in the light's table
                given, medium.fields[name] = medium.fields[name], _zeros(medium.box, 2 * n + 1)
                medium.fields[name][...] = given
        medium.expand(list(self.low))

    def _mean_ion(self) -> tuple[float, float, float, int]:
        ions = self.medium.plasma.ions
        charge = sum(ion.share * ion.charge for ion in ions)
        exchange = sum(ion.share * ion.charge**2 / ion.mass for ion in ions) / charge**2
        mass = sum(ion.share * ion.mass for ion in ions)
        return AMU * mass, charge, ELECTRON_MASS_AMU * exchange, 0

    def _mixed_ions(self) -> list[tuple[float, float, float, int]]:
        ions, fields = self.medium.plasma.ions, self.medium.fields
        if len(ions) > core.MOST_MATERIALS:
            raise InputError(
                f"The flow carries at most {core.MOST_MATERIALS} species of a composition that "
                f"varies, and this plasma has {len(ions)}. Merge the rarest ones."
            )
        for ion in ions:
            self.names.append(f"share_{ion.symbol}")
            self._constants[self.names[-1]] = np.full((1, 1, 1), ion.share, np.float32)
        species = []
        for ion in ions:
            name = f"charge_{ion.symbol}"
            field = len(self.names) if name in fields else 0
            if field:
                self.names.append(name)
            species.append((AMU * ion.mass, ion.charge, ELECTRON_MASS_AMU / ion.mass, field))
        return species

    def high(self, name: str) -> np.ndarray:
        return self.medium.fields[name] if name in self.medium.fields else self._constants[name]

    def slowest_sound(self) -> float:
        """In um/ps, a bound on that of the background in this rank's box."""
        per_mass = min(charge / mass for mass, charge, *_ in self._ions)
        return math.sqrt(per_mass * max(self.background["Te"].min(), 1e-30))

    def kernels(self) -> Any:
        """Bound to the medium's arrays as they are now."""
        high = [self.high(name) for name in self.names]
        if self._bound is None or not all(map(operator.is_, high, self._bound[0])):
            low = [self.low.get(name) for name in self.names]
            background = [self.background.get(name) for name in self.names]
            shape = self.medium.box.shape
            self._bound = high, core.Fluid(shape, high, low, background, self._ions, *self._options)
        return self._bound[1]

    def survey(self, light: np.ndarray | None, per_length: Iterable[float]) -> PlaneMeasures:
        rows = self.kernels().survey(light, tuple(per_length))
        return PlaneMeasures(
            rows[:, core.FAULTS], rows[:, core.PACE], np.ascontiguousarray(rows[:, core.SUMS :])
        )
