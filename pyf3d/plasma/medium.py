"""The plasma on this rank's zones."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xxhash

from pyf3d.driver.grid import Grid
from pyf3d.errors import InputError
from pyf3d.native import core
from pyf3d.parallel.box import Box
from pyf3d.parallel.decomposition import Decomposition
from pyf3d.parallel.layout import Layout
from pyf3d.parallel.vectors import aligned_zeros
from pyf3d.parallel.world import World
from pyf3d.plasma import planes
from pyf3d.plasma.composition import effective_charges, mixture
from pyf3d.plasma.constants import ELECTRON_REST_ENERGY, critical_density
from pyf3d.plasma.description import Plasma
from pyf3d.plasma.ions import effective_charge
from pyf3d.plasma.kinetic.collisions import (
    FREE_FREE_FIT,
    PHOTON,
    absorption_logarithm,
    collision_rate,
    coulomb_logarithm,
)
from pyf3d.plasma.kinetic.resonance import Resonance, find_resonance
from pyf3d.plasma.kinetic.response import compiled_kinetics
from pyf3d.plasma.quantities import counts_ions
from pyf3d.plasma.sampling import sample_plasma

EVERY_PLANE = slice(None)
CHUNK = 65536  # zones worked on at a time
STATE = ("ne", "Te", "Ti", "uz")
ACROSS = ("ux", "uy")  # which only tilted light feels


@dataclass(frozen=True)
class Conditions:
    """Broadcastable arrays: n/nc, keV, keV, um/ps; the shares and charges that vary; and those
    of ux and uy that are known."""

    ne: np.ndarray
    Te: np.ndarray
    Ti: np.ndarray
    uz: np.ndarray
    composition: Mapping[str, np.ndarray] = field(default_factory=dict)
    across: Mapping[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(cls, values: Mapping[str, np.ndarray]) -> "Conditions":
        ne, Te, Ti, uz = (values[name] for name in STATE)
        ions = {name: each for name, each in values.items() if counts_ions(name)}
        return cls(ne, Te, Ti, uz, ions, {name: values[name] for name in ACROSS if name in values})

    def part(self, index: Any) -> "Conditions":
        values = {name: getattr(self, name) for name in STATE} | {**self.composition, **self.across}
        return self.of({name: v[index] for name, v in values.items()})


def _layout_of(box: Box, world: World) -> Layout:
    """Collective. The layout that gives each rank its box."""
    corners = np.concatenate(world.all_gather(np.array([box.start, box.stop], np.int64)))
    z, y, x = (tuple(np.unique(edges).tolist()) for edges in corners.T)
    return Layout((z, y, x))


class Medium:
    """Collective. `fields` are float32, of length 1 along x or y where they do not vary that way.

    Each plane of a field is contiguous, but planes need not follow one another in memory.
    """

    def __init__(
        self,
        plasma: Plasma,
        grid: Grid,
        wavelength: float,
        box: Box,
        world: World,
        variant: str = "baseline",
        threads: int = 1,
    ) -> None:
        self.plasma, self.grid, self.wavelength, self.world = plasma, grid, wavelength, world
        self.variant, self.threads = variant, threads
        self.critical = critical_density(wavelength)
        # At n = nc and Te = 1 keV: nu_ei / (Z* lnL), and lnL without its floor.
        self._unit_collisions = float(collision_rate(self.critical, 1, "H", 1))
        self._unit_logarithm = float(coulomb_logarithm(1, 1) - np.log(self.critical) / 2)
        self._kinetics = compiled_kinetics(plasma.ions, plasma.relativistic)
        self._expanded: set[str] = set()
        self.edited: set[str] = set()  # fields that the deck does not describe any more
        self._sample(box)

    def _sample(self, box: Box) -> None:
        """Collective. Take the deck's plasma on the zones of `box`."""
        self.fields: dict[str, np.ndarray] = {}
        self._light: np.ndarray | None = None
        self._temperature: np.ndarray | None = None
        self.parts = Decomposition(self.world, _layout_of(box, self.world))
        sampled = sample_plasma(self.plasma, self.grid, self.wavelength, box, self.world)
        self.box = box
        self.fields = sampled.fields
        self.digests = sampled.digests
        self.mesh = sampled.mesh
        self.account = sampled.account
        self._across = sampled.across
        names = (f"{kind}_{ion.symbol}" for kind in ("share", "charge") for ion in self.plasma.ions)
        self.composition = [name for name in names if name in self.fields]  # the ions' fields
        if self.composition and len(self.plasma.ions) > core.MOST_VARYING_SPECIES:
            raise InputError(
                f"ions has {len(self.plasma.ions)} species, but at most "
                f"{core.MOST_VARYING_SPECIES} where shares or charges vary in space. Merge "
                "species of like charge and mass, or leave out traces of heavy ones."
            )
        self.expand(sorted(self._expanded))

    def use(self, parts: Decomposition) -> None:
        """Collective. Follow this decomposition, sampling the deck again if any box has moved."""
        if self.world.maximum(parts.box != self.box):
            self._sample(parts.box)
        self.parts = parts

    @property
    def uniform(self) -> bool:
        """Whether every plane has one value of each field. All ranks give the same answer."""
        return not self._across and all(f.shape[1:] == (1, 1) for f in self.fields.values())

    def ranges(self) -> dict[str, list[float]]:
        """Collective. The least and the most of each field in the whole box."""
        own = np.array([(each.min(), each.max()) for each in self.fields.values()], float)
        ends = np.array(self.world.all_gather(own))
        found = zip(ends[..., 0].min(axis=0), ends[..., 1].max(axis=0), strict=True)
        return {name: [*map(float, pair)] for name, pair in zip(self.fields, found, strict=True)}

    def _differs(self, values: np.ndarray, among: World) -> bool:
        """Collective among those ranks. Whether they hold different values."""
        if among.size == 1:
            return False
        return len(set(among.all_gather(xxhash.xxh3_64_hexdigest((values + 0).tobytes())))) > 1

    def compact(self, name: str) -> None:
        """Collective. Drop the transverse axes along which a field does not vary on any rank.

        An expanded field keeps its shape.
        """
        if name in self._expanded:
            return
        values = self.fields[name]
        self._across.discard(name)
        for axis in (1, 2):
            first = values.take([0], axis)
            varies = self._differs(first, self.parts.lines[axis]) or any(
                (plane != line).any() for plane, line in zip(values, first, strict=True)
            )
            if self.world.maximum(varies):
                self._across.add(name)
            else:
                values = first
        self.fields[name] = values

    def expand(self, names: Iterable[str]) -> None:
        """Give these fields a value for every zone, in arrays that stay where they are until the
        box moves. Every rank must name the same ones."""
        for name in names:
            self._expanded.add(name)
            if planes.zone_count(self.grid) > 1:
                self._across.add(name)
            values = self.fields[name]
            if name == "ne":
                self._hold_density()
            elif values.shape != self.box.shape or not values.flags.writeable:
                self.fields[name] = np.broadcast_to(values, self.box.shape).copy()

    def assign(self, name: str, values: np.ndarray) -> None:
        """Give a field new values on this box: in place if it is expanded. Then `compact` it."""
        self.edited.add(name)
        if name in self._expanded:
            self.fields[name][...] = values
        else:
            self.fields[name] = np.array(values, np.float32, order="C")

    @property
    def width(self) -> int:
        """The length of a row of a table: the pitch, or 1 if that is enough."""
        return 1 if self.uniform else planes.pitch(self.box)

    def new_table(self, rows: int) -> np.ndarray:
        """Zeros, with `rows` values for each zone, or for each plane if that is enough."""
        return aligned_zeros((self.box.shape[0], rows, self.width))

    def zones_of(self, table: np.ndarray) -> np.ndarray:
        """A view of a table as (rows, z, y, x)."""
        zones = table[..., None] if table.shape[-1] == 1 else planes.unpadded(table, self.box)
        return zones.swapaxes(0, 1)

    def slices(self) -> Iterator[slice]:
        step = CHUNK if self.uniform else max(1, CHUNK // planes.zone_count(self.box))
        return (slice(start, start + step) for start in range(0, self.box.shape[0], step))

    def conditions(self, some: slice) -> Conditions:
        names = (*STATE, *self.composition)
        return Conditions.of({name: self.fields[name][some].astype(float) for name in names})

    def ions(self, at: Conditions) -> Any:
        """The deck's species, or their Mixture if it varies."""
        return mixture(self.plasma.ions, at.composition) if at.composition else self.plasma.ions

    def zstar(self) -> float | np.ndarray:
        """Z* = <Z^2> / <Z>: a number, or a float32 array that broadcasts to the box."""
        if not self.composition:
            return effective_charge(self.plasma.ions)
        shapes = (self.fields[name].shape for name in self.composition)
        values = np.empty(np.broadcast_shapes(*shapes), np.float32)
        for some in self.slices():
            values[some] = effective_charges(self.plasma.ions, self.fields, some)
        return values

    def collisions(self, at: Conditions) -> np.ndarray:
        """nu_ei in 1/ps, with the transport logarithm."""
        return collision_rate(at.ne * self.critical, at.Te, self.ions(at), self.plasma.coulomb_log)

    def light_collisions(self, at: Conditions, frequency: Any) -> np.ndarray:
        """nu_ei in 1/ps, for the absorption of light at this share of the laser's frequency."""
        ions = mixture(self.plasma.ions, at.composition)
        fixed = self.plasma.coulomb_log
        logarithm = fixed or absorption_logarithm(ions, at.Te, self.wavelength / frequency)
        return logarithm * collision_rate(at.ne * self.critical, at.Te, ions, 1)

    def langdon_strength(self, at: Conditions) -> np.ndarray:
        """Langdon's alpha for each unit of sum |a|^2."""
        zstar = mixture(self.plasma.ions, at.composition).effective_charge
        return np.asarray(zstar * ELECTRON_REST_ENERGY / np.maximum(at.Te, 1e-9))

    def resonance(self, wave: Any, k: np.ndarray, at: Conditions) -> Resonance:
        """For lines, not volumes: where the ions vary, an ion wave is searched in every zone."""
        rate = self.collisions(at) if wave == "langmuir" else np.zeros(())
        density, tables = at.ne * self.critical, self._kinetics
        ions, relativistic = self.ions(at), self.plasma.relativistic
        return find_resonance(wave, k, density, at.Te, at.Ti, ions, rate, tables, relativistic)

    def for_kernels(self, some: slice = EVERY_PLANE) -> dict[str, Any]:
        """The pf_plasma of csrc/kinetic/coefficients.h, for these of the box's planes."""
        fixed = self.plasma.coulomb_log

        def local(name: str, nominal: float) -> np.ndarray:
            if name in self.fields:
                return self.fields[name][some]
            return np.full((1, 1, 1), nominal, np.float32)

        return {name: self.fields[name][some] for name in (*STATE, *ACROSS)} | {
            "shape": (len(range(self.box.shape[0])[some]), *self.box.shape[1:]),
            "width": self.width,
            "variant": self.variant,
            "threads": self.threads,
            "kinetics": self._kinetics,
            "species": [
                (local(f"share_{s.symbol}", s.share), local(f"charge_{s.symbol}", s.charge))
                for s in self.plasma.ions
            ],
            "mixed": bool(self.composition),
            "collisions": self._unit_collisions,
            "coulomb_log": fixed or self._unit_logarithm,
            "fixed_log": fixed is not None,
            "rest_energy": ELECTRON_REST_ENERGY,
        }

    def _hold_density(self) -> np.ndarray:
        """The light's table with its density row filled, which then serves as the field too."""
        if self._light is None or self._light.shape[2] != self.width:
            self._light = self.new_table(core.MEDIUM_ROWS)
        given, row = self.fields["ne"], self.zones_of(self._light)[core.DENSITY]
        if not np.may_share_memory(given, row):
            row[...] = given
            if given.shape == row.shape or "ne" in self._expanded:
                self.fields["ne"] = row
        return self._light

    def light_table(self, absorbing: bool) -> np.ndarray:
        """The `medium` of csrc/light/rows.h, refilled in place for as long as its shape holds."""
        table = self._hold_density()
        if absorbing:
            photon, fit = PHOTON / self.wavelength, FREE_FREE_FIT.astype(np.float32)
            core.fill_collisions(self.for_kernels(), photon, fit, table)
        else:
            table[:, core.COLLISIONS] = 0
        return table

    def langdon_table(self) -> tuple[np.ndarray, float]:
        """A table as (planes, pitch or 1), and the number that it divides to give Langdon's alpha
        for each unit of sum |a|^2. It is refilled in place for as long as its shape holds.

        Where the ions vary it is Te / Z*. Elsewhere it is Te, and serves as that field too.
        """
        Te = self.fields["Te"]
        flat = all(self.fields[name].shape[1:] == (1, 1) for name in ("Te", *self.composition))
        shape = (self.box.shape[0], 1 if flat else self.width)
        if self._temperature is None or self._temperature.shape != shape:
            self._temperature = aligned_zeros(shape)
        row = self.zones_of(self._temperature[:, None])[0]
        if self.composition:
            for some in self.slices():
                zstar = effective_charges(self.plasma.ions, self.fields, some)
                np.divide(Te[some], zstar, out=row[some])
            return self._temperature, ELECTRON_REST_ENERGY
        if not np.may_share_memory(Te, row):
            row[...] = Te
            if Te.shape == row.shape:
                self.fields["Te"] = row
        return self._temperature, ELECTRON_REST_ENERGY * effective_charge(self.plasma.ions)

    def means_of(self, name: str) -> np.ndarray:
        """Collective in the slab. The mean of a field over each of the box's planes."""
        share = planes.zone_count(self.box) / planes.zone_count(self.grid)
        values = self.fields[name].reshape(self.box.shape[0], -1)
        return self.parts.plane_sums(values.mean(axis=1).astype(float) * share)

    def opacity_ratios(self, frequencies: np.ndarray) -> np.ndarray:
        """Collective in the slab. The free-free logarithm at these shares of the laser's frequency,
        over the laser's, as (frequency, plane). It is that of each plane's mean Te and ions."""
        if self.plasma.coulomb_log or (frequencies == 1).all():
            return np.ones((len(frequencies), 1))
        means = {name: self.means_of(name) for name in ("Te", *self.composition)}
        wavelengths = self.wavelength / np.append(1, frequencies)[:, None]
        found = absorption_logarithm(mixture(self.plasma.ions, means), means["Te"], wavelengths)
        return np.asarray(found[1:] / found[0])

    def plane_means(self) -> np.ndarray:
        """Collective. The mean density of every plane of the grid, as float32 holds it."""
        parts, share = self.parts, planes.zone_count(self.box) / planes.zone_count(self.grid)
        own = np.array([plane.mean(dtype=float) for plane in self.fields["ne"]]) * share
        means = parts.plane_sums(own).astype(np.float32)
        return np.concatenate(parts.lines[0].all_gather(means)).astype(float)

    def axis(self) -> Conditions:
        """Collective. The line x = y = 0."""
        return self.lineout(self.grid.zones[0] // 2, self.grid.zones[1] // 2)

    def lineout(self, i: int, j: int) -> Conditions:
        """Collective. The whole length of the grid at x index i and y index j."""
        box = self.box
        names = (*STATE, *ACROSS, *self.composition)
        own = None
        j, i = j - box.start[1], i - box.start[2]
        if 0 <= j < box.shape[1] and 0 <= i < box.shape[2]:
            fields = (self.fields[name] for name in names)
            own = np.array([np.broadcast_to(f, box.shape)[:, j, i] for f in fields], float)
        pieces = [piece for piece in self.world.all_gather(own) if piece is not None]
        return Conditions.of(dict(zip(names, np.concatenate(pieces, axis=1), strict=True)))
