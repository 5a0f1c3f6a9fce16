"""The slow step: the plasma's response to the light.

Each step takes these in turn. First comes Landau damping, by a Fourier transform of each plane.
Then comes a sweep along each axis that has more than one zone, in an order that reverses every
step: the zones move with the fluid, under an acoustic Riemann solver, and what overhangs the fixed
faces is handed on. Last come heating, the light's force, exchange and conduction.

The whole is of second order for nonlinear flow, and of first order in the sources. But for the
light's push, sweeps conserve each species, the momentum and, unless the electrons are isothermal,
the total energy. A ripple of 5e-9 of the mean rings at the right frequency. For an ion wave of 4 um
along x, with damping=0 and steps of 0.25 ps, as shares of the frequency:

    zones a wavelength    numerical damping    error in frequency
    16                    1.2e-4               under 1e-5
    8                     4e-3                 9e-4
    5                     4e-2                 7e-3

With the background held, each step also finds what it would do to the deck's plasma in the dark,
and takes that off: as a difference for velocities and composition, and as a ratio for density and
temperatures. Along an axis where the background is gentle, the same equations are stepped for the
departure alone, as csrc/flow/departure.h says. Only the light's ripples move along z, so zones that
are several times longer than they are wide are swept along z once in 2 or 4 steps.
benchmarks/flow.py measures the cost.
"""

import math
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NoReturn

import numpy as np

from pyf3d.driver.grid import centres
from pyf3d.driver.package import StepError
from pyf3d.driver.registry import Derived, Registry, Stored, grid_axes
from pyf3d.errors import InputError
from pyf3d.plasma import planes
from pyf3d.plasma.composition import mixture
from pyf3d.plasma.flow.description import Hydro
from pyf3d.plasma.flow.fluid import VELOCITIES, Fluid, PlaneMeasures
from pyf3d.plasma.flow.landau import LandauDamping
from pyf3d.plasma.flow.sweeps import Sweeps
from pyf3d.plasma.heat.description import HeatConduction
from pyf3d.plasma.heat.solver import Conduction, bytes_per_zone
from pyf3d.plasma.heat.zones import Zones
from pyf3d.plasma.kinetic import collisions
from pyf3d.plasma.medium import Medium

COURANT = 0.8  # the most zones that c + 2 |u| may cross in a step
# Conduction's step is of first order. With the background held, no steep profile is left to relax.
LONGEST_CONDUCTION, LONGEST_HELD_CONDUCTION = 0.3, 1.0  # ps
STEPS_A_Z_SWEEP = (4, 2, 1)  # with the background held
MOST_STEPS = 100_000  # in one call
FAULT = 1e300  # a pace that stands for an unsound plasma
GRAMS_PER_AMU = 1.66053906892e-24
REAL = np.dtype(np.float32)


def electron_model(hydro: Hydro | None, conduction: HeatConduction | None) -> str:
    """How Te evolves. Refuses a deck that contradicts itself."""
    if hydro and conduction and hydro.electrons == "adiabatic":
        raise InputError(
            'Hydro(electrons="adiabatic") cannot go with HeatConduction, since adiabatic '
            'electrons conduct no heat. Use electrons="energy", or leave HeatConduction out.'
        )
    return hydro.electrons if hydro and not conduction else "energy"


def evolving(
    hydro: Hydro | None, conduction: HeatConduction | None, composition: Iterable[str]
) -> list[str]:
    """The fields that change. `composition` names those that give the ions zone by zone."""
    names = [] if electron_model(hydro, conduction) == "isothermal" else ["Te"]
    return [*names, "ne", "Ti", *VELOCITIES, *composition] if hydro else names


def footprint(
    hydro: Hydro | None,
    conduction: HeatConduction | None,
    species: int,
    full: Collection[str],
    split: bool,
) -> float:
    """Bytes a zone, beyond the medium and the drive.

    `species` counts the fields of a composition that varies. `full` names the deck's fields that
    have a value for every zone. `split`: ranks share planes.
    """
    held = bool(hydro and hydro.hold_background)
    fields = 1 if hydro is None else 7 + species  # with the density's last change
    total = 4.0 * (fields - (electron_model(hydro, conduction) == "isothermal"))
    if held:
        total += 4 * len(full)
    elif hydro and hydro.damping != 0:
        total += 4 * sum(name in full for name in VELOCITIES)
    if conduction:
        total += bytes_per_zone(conduction, held, split)
    return total


class Flow:
    """Collective throughout. It keeps the fields named in `evolving` up to date in the medium, and
    stores them. Make it while the medium still holds the deck's plasma, which is its background.

    `slanted`: whether tilted speckles drive ripples that are only a few zones long along z.
    """

    def __init__(
        self,
        hydro: Hydro | None,
        conduction: HeatConduction | None,
        medium: Medium,
        slanted: bool = False,
    ) -> None:
        self._hydro = hydro
        self._medium = medium
        self._parts = medium.parts
        self._electrons = electron_model(hydro, conduction)
        isothermal = self._electrons == "isothermal"
        held = bool(hydro and hydro.hold_background)
        grid = medium.grid
        across = "open" if grid.rim else "periodic"
        asked = hydro.boundaries[::-1] if hydro else ("auto",) * 3
        self._boundaries = [
            usual if kind == "auto" else kind
            for kind, usual in zip(asked, ("open", across, across), strict=True)
        ]
        spacing = grid.spacing[::-1]
        self._per_length = [(n > 1) / step for n, step in zip(grid.shape, spacing, strict=True)]
        self._steps = 0
        self._longest = math.inf
        if conduction:
            self._longest = LONGEST_HELD_CONDUCTION if held else LONGEST_CONDUCTION

        self.evolving = evolving(hydro, conduction, medium.composition)
        damped = bool(hydro and hydro.damping != 0 and planes.zone_count(grid) > 1)
        if hydro:
            self.check("ne", medium.fields["ne"])
        remembered = VELOCITIES if damped else ()
        self._fluid = fluid = Fluid(medium, self.evolving, remembered, isothermal, held)
        self._sweeps = Sweeps(fluid, self._boundaries, slanted) if hydro else None
        # Its ripples scatter the light, so the density's lead also takes its last change.
        self._changes = {"ne": np.zeros(medium.box.shape, REAL)} if hydro else {}
        self._held_pace = self._survey(None, 0.0)[1] if held else 0.0  # it is stepped too
        self._z_stride = 1
        self._z_owed = 0.0  # ps by which the sweeps along z are behind
        if held and self._per_length[0] and not slanted:
            slower = self._held_pace / self._pace_along_z()
            self._z_stride = next(n for n in STEPS_A_Z_SWEEP if n <= max(slower, 1))
        self._landau = None
        if hydro and damped:
            index = 5 / 3 if not (isothermal or conduction) else 1.0
            self._landau = LandauDamping(fluid, hydro.damping, index)
        self._conduction = None
        if conduction:
            periodic = tuple(kind == "periodic" for kind in self._boundaries)
            zones = Zones(
                conduction,
                grid,
                medium.parts,
                medium.critical,
                medium.plasma.coulomb_log,
                medium.variant,
                medium.threads,
                periodic,
            )
            self._conduction = Conduction(zones)
            self._held = None
            if held:
                zstar = np.array(medium.zstar())
                self._held = fluid.background["Te"], fluid.background["ne"], zstar
        self.notes = self._notes(conduction)

    def _notes(self, conduction: HeatConduction | None) -> list[str]:
        hydro = self._hydro
        notes = []
        if hydro:
            electrons = f"{self._electrons} electrons"
            if self._electrons == "energy":
                electrons = "electrons heated by the light"
            damping = "kinetic" if hydro.damping is None else f"{hydro.damping:g}"
            sides = zip("xyz", self._boundaries[::-1], self._medium.grid.zones, strict=True)
            words = [electrons, f"ion damping {damping if self._landau else 'off'}"]
            words += [f"{axis} {kind}" for axis, kind, zones in sides if zones > 1]
            if hydro.hold_background:
                words.append("background held steady")
            notes.append(f"Flow: {', '.join(words)}")
        if conduction:
            words = [conduction.model]
            words += [f"flux limit {conduction.flux_limit:g}"] if conduction.flux_limit else []
            words += [] if hydro else ["in a plasma that does not move"]
            notes.append(f"Heat conduction: {', '.join(words)}")
        return notes

    def _place(self, index: tuple[int, ...]) -> str:
        grid, start = self._medium.grid, self._parts.box.start
        return ", ".join(
            f"{name} = {centres(grid, axis, start[2 - axis] + index[2 - axis]):g} um"
            for axis, name in enumerate("xyz")
        )

    def check(self, name: str, values: np.ndarray) -> None:
        """Refuse values for a field that are legal in a frozen plasma but cannot flow."""
        if name != "ne" or not self._hydro:
            return
        with self._parts.world.agreeing():
            if not values.min() > 0:
                place = self._place(np.unravel_index(values.argmin(), values.shape))  # type: ignore[arg-type]
                raise InputError(
                    f"Hydro cannot carry a vacuum, and ne = {values.min():g} at {place}. Give the "
                    "plasma a floor there, such as 1e-5 nc, with temperatures above 0."
                )

    def _fault(self, z: int, time: float) -> str:
        """Names the first unsound value in this rank's part of plane z."""
        fields, shape = self._medium.fields, self._parts.box.shape
        names = self._fluid.names[:6]
        values = np.stack([np.broadcast_to(fields[name], shape)[z] for name in names])
        unsound = ~np.isfinite(values)
        if self._hydro:
            unsound[:3] |= values[:3] <= 0
        else:
            unsound[1] |= (values[1] <= 0) & (values[0] != 0)
        field, j, i = np.argwhere(unsound)[0]
        return (
            f"The plasma's {names[field]} is {values[field, j, i]:g} at {self._place((z, j, i))}, "
            f"at t = {time:g} ps. Density and temperatures must stay positive and finite. Smooth "
            "the plasma there or raise its floor, use finer zones, or lower the intensity."
        )

    def _stop(self, message: str | None) -> NoReturn:
        """Raise the first rank's message on all."""
        raise StepError(next(filter(None, self._parts.world.all_gather(message))))

    def _survey(self, light: np.ndarray | None, time: float) -> tuple[PlaneMeasures, float]:
        """Stops the run if the plasma is unsound. Also gives the whole grid's pace."""
        survey = self._fluid.survey(light, self._per_length)
        faults = np.flatnonzero(survey.faults)
        pace = self._parts.world.maximum(
            FAULT if faults.size else min(survey.pace.max(), FAULT / 2)
        )
        if pace == FAULT:
            self._stop(self._fault(int(faults[0]), time) if faults.size else None)
        return survey, pace

    def _pace_along_z(self) -> float:
        survey = self._fluid.survey(None, (self._per_length[0], 0.0, 0.0))
        return self._parts.world.maximum(survey.pace.max())

    def _sweep(self, sweeps: Sweeps, dt: float, light: np.ndarray) -> None:
        """Reversing the axes every other time, and sweeping z in the middle of its stride, makes
        the splitting of second order."""
        axes, stride = sweeps.axes[:: -1 if self._steps % 2 else 1], self._z_stride
        if stride > 1:
            axes = [axis for axis in axes if axis]
            if self._steps % stride == stride // 2:
                duration = self._z_owed + dt * stride / 2
                self._z_owed -= duration
                count = max(0, math.ceil(duration * self._pace_along_z() / COURANT))
                for _ in range(count):
                    sweeps.step(duration / count, light, [0])
            self._z_owed += dt
        sweeps.step(dt, light, axes)

    def _steps_in(self, duration: float, survey: PlaneMeasures, pace: float, time: float) -> int:
        steps = duration * max(pace, self._held_pace) / COURANT if self._sweeps else 0.0
        if steps > MOST_STEPS:
            z = centres(self._medium.grid, 2, self._parts.box.start[0] + survey.pace.argmax())
            message = (
                f"At z = {z:g} um and t = {time:g} ps the flow needs over {MOST_STEPS} steps to "
                f"cover {duration:g} ps. Its temperature or speed there is far out of range for "
                "zones this small. Check them, or use wider zones."
            )
            self._stop(message if survey.pace.max() >= pace else None)
        return max(1, math.ceil(steps), math.ceil(duration / self._longest))

    def _deposit(self, dt: float, drive: np.ndarray) -> None:
        """Heat, the light's push, exchange, and last conduction, which is stiff."""
        medium, kernels = self._medium, self._fluid.kernels()
        heated = self._electrons == "energy"
        rate = collisions.RATE * medium.critical / 1e3**1.5 if heated and self._hydro else 0.0
        offset = collisions.logarithm_offset(medium.critical)
        logarithm = medium.plasma.coulomb_log or 0.0
        force = (drive[3], drive[5], drive[4]) if len(drive) > 4 else (drive[3], None, None)
        kernels.deposit(drive[1] if heated else None, drive[2], force, dt, rate, logarithm, offset)

    def advance(self, duration: float, drive: np.ndarray, time: float) -> None:
        """Take the plasma from `time` to `time + duration`, in ps, in as many steps as it needs.

        `drive` is (planes, 4, pitch): sum |a|^2; the heat to electrons and to ions in keV/ps, and
        the force along z in keV/um, each per critical-density particle. Two more rows may give
        the force along x and y.
        """
        rows = planes.unpadded(drive, self._parts.box).swapaxes(0, 1)
        left = duration
        while left > 0:
            now = time + (duration - left)
            survey, pace = self._survey(rows[0], now)
            dt = left / self._steps_in(left, survey, pace, now)
            if self._landau:
                self._landau.step(dt, survey.sums)
            if self._sweeps:
                self._sweep(self._sweeps, dt, rows[0])
            self._deposit(dt, rows)
            if self._conduction:
                self._survey(None, now + dt)
                fields, zstar = self._medium.fields, self._medium.zstar()
                change = self._conduction.change(fields["Te"], fields["ne"], zstar, dt, self._held)
                self._fluid.kernels().add(self._fluid.names.index("Te"), change)
            self._steps += 1
            left -= dt
        if not self._conduction:  # which keeps Te positive
            self._survey(None, time + duration)

    @contextmanager
    def leading(self, names: Iterable[str], spare: list[np.ndarray]) -> Iterator[None]:
        """Put it around `advance`, to leave these fields of the medium half that advance ahead, by
        extrapolation. `present` gives them as they are. `spare` arrays of the box are used up."""
        kernels, shape = self._fluid.kernels(), self._parts.box.shape
        places = [self._fluid.names.index(name) for name in names if name in self.evolving]
        before = spare + [np.empty(shape, REAL) for _ in places[len(spare) :]]
        for place, values in zip(places, before, strict=False):
            kernels.settle(place, values)
        yield
        for place, values in zip(places, before, strict=False):
            kernels.lead(place, values, self._changes.get(self._fluid.names[place]))

    def present(self, name: str) -> np.ndarray:
        """A field at the time that the flow has reached."""
        values = self._medium.fields[name]
        return values + self._fluid.low[name] if name in self.evolving else values

    def adopt(self, name: str) -> None:
        """Follow an edit of a field. An edit of one share scales them all to a sum of 1."""
        names = [name]
        if name.startswith("share_") and name in self.evolving:
            names = [each for each in self.evolving if each.startswith("share_")]
            total = sum(self._medium.fields[each] for each in names)
            for each in names:
                self._medium.fields[each] /= total
        for each in names:
            if each in self.evolving:
                self._fluid.low[each][...] = 0

    def background_role(self, name: str) -> str:
        """What the deck's values of a field decide once the run has begun, if anything."""
        if self._hydro and self._hydro.hold_background:
            return "the background that is held steady"
        spared = self._landau and name in VELOCITIES
        return "the flow that Landau damping spares" if spared else ""

    def _mass_density(self) -> np.ndarray:
        medium = self._medium
        ions = mixture(medium.plasma.ions, medium.fields)
        per_electron = GRAMS_PER_AMU * medium.critical * ions.mean_mass / ions.mean_charge
        return np.multiply(self.present("ne"), per_electron, dtype=REAL)

    def register(self, registry: Registry) -> None:
        grid, box = self._medium.grid, self._parts.box
        base = box.start[0]

        def read(arrays: dict[str, np.ndarray], name: str, start: int, stop: int) -> np.ndarray:
            return arrays[name][start - base : stop - base]

        def write(arrays: dict[str, np.ndarray], name: str, start: int, rows: np.ndarray) -> None:
            arrays[name][start - base : start - base + len(rows)] = rows

        parts = {"": self._medium.fields, "_low": self._fluid.low, "_change": self._changes}
        # An edited field has the same name, so a resumed run may switch the flow on or off.
        for name in self.evolving:
            for suffix, arrays in parts.items():
                if name in arrays:
                    reader, writer = partial(read, arrays, name), partial(write, arrays, name)
                    registry.add(Stored(name + suffix, grid.shape, REAL, box, reader, writer))
        if self._hydro:
            axes = grid_axes(grid, "um")
            registry.add(
                Derived(
                    "mass_density", "mass density", "g/cm^3", REAL, axes, box, self._mass_density
                )
            )
        registry.components["flow"] = self

    def save_state(self) -> dict[str, Any]:
        return {"steps": self._steps, "z_owed": self._z_owed}

    def restore_state(self, state: dict[str, Any]) -> None:
        self._steps = state["steps"]
        self._z_owed = state.get("z_owed", 0.0)
